#include "sim/sim.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>

#define PLAIN "qos TRUE\n"
#define OPTIMIZED PLAIN "use_optimized_slvl TRUE\n"
#define EIGHT_VLS UINT64_C(0x0123456701234567)
#define TWO_VLS UINT64_C(0x0101010101010101)

enum { HOSTS = 4, LEAF_PAIRS = 5 * 6, SPINE_PAIRS = 4 * 5 };

static void build(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 1, 2);
    for_each_item (device, &sim->fabric->devices)
        ib_put((*device)->switch_info, SI_OPTIMIZED_SL2VL, (*device)->type == IB_SWITCH);
}

static unsigned long sl2vl_sets(const struct sim *sim)
{
    return sim->fabric->counters.sets[UMAD_SM_ATTR_SLVL_TABLE];
}

static uint64_t map_on(struct sim *sim, const char *name, unsigned input, unsigned output)
{
    return ib_get(port_block(fabric_port(sim->fabric, name, output), TABLE_SL2VL, input),
                  IB_FIELD(0, 64));
}

static int64_t stored_pairs(struct sim_sm *sm, const char *name)
{
    return sim_sql_int(sm,
                       "SELECT count(*) FROM sl2vl WHERE sl = 0 AND node_guid = '0x%016" PRIx64 "'",
                       fabric_device(sm->sim->fabric, name)->guid);
}

static void assert_stays_quiet(struct sim_sm *sm)
{
    sim_mark(sm->sim);
    sim_reload(sm);
    sim_settle(sm->sim);
    sim_restart(sm);
    sim_run(sm->sim, SECONDS(200));
    assert_int_equal(sm->sim->fabric->counters.all_sets, 0);
    sim_assert_healthy(sm->sim);
}

static void without_the_option_every_pair_gets_a_set(void **state)
{
    struct sim *sim = *state;

    build(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", PLAIN "qos_high_limit 6\nqos_vlarb_low 9:32");
    struct device_port *port = fabric_port(sim->fabric, "leaf2", 1);

    assert_int_equal(sl2vl_sets(sim), HOSTS + 2 * LEAF_PAIRS + SPINE_PAIRS);
    assert_int_equal(map_on(sim, "leaf2", 0, 1), EIGHT_VLS);
    assert_int_equal(stored_pairs(sm, "leaf2"), LEAF_PAIRS);
    assert_int_equal(port_get(port, PI_VL_HIGH_LIMIT), 6);
    assert_memory_equal(port_block(port, TABLE_VLARB, 0), "\1\x20\0\0", 4);
    assert_stays_quiet(sm);
}

static void with_qos_off_no_table_is_touched(void **state)
{
    struct sim *sim = *state;

    build(sim);
    sim_bring_up(sim, "host1", "use_optimized_slvl TRUE");
    assert_int_equal(sl2vl_sets(sim) + sim->fabric->counters.sets[UMAD_SM_ATTR_VL_ARB_TABLE], 0);
}

static void an_optimized_switch_gets_one_set_and_one_more_for_a_narrow_port(void **state)
{
    struct sim *sim = *state;

    build(sim);
    ib_put(fabric_end_port(sim->fabric, "host3")->info, PI_VL_CAP, 2);
    ib_put(fabric_device(sim->fabric, "spine1")->switch_info, SI_ENHANCED_PORT0, 1);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OPTIMIZED);

    assert_int_equal(sl2vl_sets(sim), HOSTS + 3 + 1);
    assert_int_equal(map_on(sim, "leaf2", 3, 1), TWO_VLS);
    assert_int_equal(map_on(sim, "leaf2", 1, 3), EIGHT_VLS);
    assert_int_equal(map_on(sim, "host3", 0, 1), TWO_VLS);
    assert_int_equal(stored_pairs(sm, "leaf2"), 5 * 5);
    assert_int_equal(stored_pairs(sm, "spine1"), 5 * 5);
    assert_stays_quiet(sm);
}

static void a_switch_that_refuses_or_lacks_the_wildcard_gets_pairs(void **state)
{
    struct sim *sim = *state;

    build(sim);
    fabric_device(sim->fabric, "leaf2")->sl2vl_wildcards = REFUSED;
    ib_put(fabric_device(sim->fabric, "spine1")->switch_info, SI_OPTIMIZED_SL2VL, 0);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OPTIMIZED);

    assert_int_equal(sl2vl_sets(sim), HOSTS + 1 + (1 + LEAF_PAIRS) + SPINE_PAIRS);
    assert_int_equal(map_on(sim, "leaf2", 1, 3), EIGHT_VLS);
    assert_stays_quiet(sm);
}

static void a_switch_that_ignores_the_wildcard_gets_pairs(void **state)
{
    struct sim *sim = *state;

    build(sim);
    fabric_device(sim->fabric, "leaf2")->sl2vl_wildcards = IGNORED;
    sim_bring_up(sim, "host1", OPTIMIZED "qos_max_vls 2");
    assert_int_equal(map_on(sim, "leaf2", 1, 3), TWO_VLS);
}

static void rebooted_devices_get_their_tables_again(void **state)
{
    struct sim *sim = *state;

    build(sim);
    sim_bring_up(sim, "host1", OPTIMIZED "qos_max_vls 2");
    fabric_reboot(sim->fabric, "leaf2");
    fabric_reboot(sim->fabric, "host2");
    sim_settle(sim);
    assert_int_equal(map_on(sim, "leaf2", 1, 3), TWO_VLS);
    assert_int_equal(map_on(sim, "host2", 0, 1), TWO_VLS);
    sim_assert_healthy(sim);
}

static void new_options_reach_the_fabric_and_the_history_despite_loss(void **state)
{
    struct sim *sim = *state;

    build(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OPTIMIZED);

    sim->fabric->weather = (struct weather){.loss = 100, .duplicates = 100};
    sim_set_options(sm, OPTIMIZED "qos_swe_max_vls 2");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(map_on(sim, "spine1", 1, 2), TWO_VLS);
    assert_int_equal(map_on(sim, "host2", 0, 1), EIGHT_VLS);
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM history WHERE object = 'sl2vl' "
                                "AND old IS NOT NULL") > 0);
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(without_the_option_every_pair_gets_a_set),
        sim_test(with_qos_off_no_table_is_touched),
        sim_test(an_optimized_switch_gets_one_set_and_one_more_for_a_narrow_port),
        sim_test(a_switch_that_refuses_or_lacks_the_wildcard_gets_pairs),
        sim_test(a_switch_that_ignores_the_wildcard_gets_pairs),
        sim_test(rebooted_devices_get_their_tables_again),
        sim_test(new_options_reach_the_fabric_and_the_history_despite_loss),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
