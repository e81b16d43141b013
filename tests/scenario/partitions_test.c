#include "sim/sim.h"
#include "sqlsm/base/text.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>

#define EVERYONE "Default=0x7fff, ipoib: ALL=full;\n"
#define STORED_KEYS                                                                                \
    "SELECT group_concat(idx || ':' || printf('%%x', pkey), ' ') FROM (SELECT * "                  \
    "FROM pkeys WHERE port_guid = '0x%016" PRIx64 "' ORDER BY idx)"

static struct sim_sm *bring_up(struct sim *sim, const char *options, const char *partitions)
{
    if (sim->fabric->devices.n == 0)
        fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", options);

    sim_set_partitions(sm, partitions);
    sim_start(sm);
    sim_settle(sim);
    return sm;
}

static void reload(struct sim_sm *sm, const char *partitions)
{
    sim_mark(sm->sim);
    sim_set_partitions(sm, partitions);
    sim_reload(sm);
    sim_settle(sm->sim);
}

static void restart(struct sim_sm *sm)
{
    sim_mark(sm->sim);
    sim_restart(sm);
    sim_settle(sm->sim);
}

/* As "0:ffff 2:8002". */
static const char *keys_on(const struct device_port *port)
{
    static char text[512];

    text[0] = '\0';
    for (unsigned index = 0; index < IB_PKEY_BLOCK; index++)
        if (port_pkey(port, index) & IB_PKEY_BASE)
            text_append(text, sizeof(text), "%s%u:%x", text[0] ? " " : "", index,
                        port_pkey(port, index));
    return text;
}

/* The device and the rows must both say so. */
#define assert_keys(sm, name, keys)                                                                \
    do {                                                                                           \
        assert_string_equal(keys_on(fabric_end_port((sm)->sim->fabric, name)), keys);              \
        assert_string_equal(sim_sql(sm, STORED_KEYS, fabric_guid((sm)->sim->fabric, name)), keys); \
    } while (0)

static bool delivers(struct sim *sim, const char *from, const char *to, unsigned pkey)
{
    return fabric_delivers(fabric_end_port(sim->fabric, from), fabric_end_port(sim->fabric, to),
                           pkey, 0);
}

static void ports_get_their_keys_and_switches_enforce_them(void **state)
{
    struct sim *sim = *state;
    char policy[256];

    fabric_tree2(sim->fabric, 2, 2, 2);
    snprintf(policy, sizeof(policy),
             "blue=0x10: %#" PRIx64 "=full,\n%#" PRIx64 ";\nwires=0x20: ALL_SWITCHES;",
             fabric_guid(sim->fabric, "host2"), fabric_guid(sim->fabric, "host3"));
    struct sim_sm *sm = bring_up(sim, NULL, policy);

    assert_keys(sm, "host1", "0:ffff");
    assert_keys(sm, "host2", "0:7fff 1:8010");
    assert_keys(sm, "host3", "0:7fff 1:10");
    assert_keys(sm, "spine1", "0:7fff 1:20");
    assert_string_equal(keys_on(fabric_port(sim->fabric, "leaf2", 1)), "0:7fff 1:10");
    assert_true(port_get(fabric_port(sim->fabric, "leaf2", 1), PI_ENFORCE_IN));
    assert_true(port_get(fabric_port(sim->fabric, "leaf2", 1), PI_ENFORCE_OUT));
    assert_false(port_get(fabric_port(sim->fabric, "leaf2", 3), PI_ENFORCE_IN));
    assert_true(delivers(sim, "host2", "host3", 0x8010));
    assert_false(delivers(sim, "host2", "host4", 0x8010));
    assert_string_equal(sim_sql(sm, "SELECT membership FROM partition_members WHERE name = 'blue' "
                                    "ORDER BY port_guid"),
                        "full\nlimited");
    sim_assert_healthy(sim);

    reload(sm, policy);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    restart(sm);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void a_host_moved_to_anothers_switch_port_does_not_inherit_its_keys(void **state)
{
    struct sim *sim = *state;
    char policy[128];

    fabric_tree2(sim->fabric, 2, 2, 2);
    snprintf(policy, sizeof(policy), EVERYONE "blue=0x10: %#" PRIx64 "=full;",
             fabric_guid(sim->fabric, "host3"));
    bring_up(sim, NULL, policy);
    fabric_unlink(sim->fabric, "host3", 1);
    fabric_unlink(sim->fabric, "host4", 1);
    fabric_link(sim->fabric, "host4", 1, "leaf2", 1);
    fabric_link(sim->fabric, "host3", 1, "spine1", 3);
    sim_settle(sim);
    assert_string_equal(keys_on(fabric_port(sim->fabric, "leaf2", 1)), "0:ffff");
    assert_string_equal(keys_on(fabric_port(sim->fabric, "spine1", 3)), "0:ffff 1:8010");
    sim_assert_healthy(sim);
}

static void a_host_port_that_becomes_a_link_between_switches_stops_enforcing(void **state)
{
    struct sim *sim = *state;

    bring_up(sim, NULL, EVERYONE);
    fabric_unlink(sim->fabric, "host4", 1);
    fabric_link(sim->fabric, "leaf2", 2, "spine1", 3);
    sim_settle(sim);
    assert_false(port_get(fabric_port(sim->fabric, "leaf2", 2), PI_ENFORCE_IN));
    assert_false(port_get(fabric_port(sim->fabric, "leaf2", 2), PI_ENFORCE_OUT));
}

static void a_rebooted_switch_enforces_again(void **state)
{
    struct sim *sim = *state;

    bring_up(sim, NULL, EVERYONE "a=1: ALL=full;");
    fabric_reboot(sim->fabric, "leaf2");
    sim_settle(sim);
    assert_string_equal(keys_on(fabric_port(sim->fabric, "leaf2", 1)), "0:ffff 1:8001");
    assert_string_equal(keys_on(fabric_port(sim->fabric, "leaf2", 0)), "0:ffff 1:8001");
    assert_true(port_get(fabric_port(sim->fabric, "leaf2", 1), PI_ENFORCE_IN));
}

static void a_key_returns_to_its_index_after_a_restart_and_a_reboot(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL, EVERYONE "a=1: ALL=full; b=2: ALL=full;");

    reload(sm, EVERYONE "b=2: ALL;");
    assert_keys(sm, "host3", "0:ffff 2:2");
    restart(sm);
    fabric_reboot(sim->fabric, "host3");
    sim_settle(sim);
    assert_keys(sm, "host3", "0:ffff 2:2");
    reload(sm, EVERYONE "c=3: ALL; a=1: ALL;");
    assert_keys(sm, "host3", "0:ffff 1:1 3:3");
    assert_int_equal(sim_logged(sim, "reusing"), 0);
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM history WHERE object = 'pkeys'") > 0);
}

static void a_takeover_writes_no_key_and_remembers_the_indices(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *a = sim_add_sm(sim, "host1", "sm_priority 5");
    struct sim_sm *b = sim_add_sm(sim, "host4", NULL);

    sim_pair(a, b);
    sim_set_partitions(a, "a=1: ALL; b=2: ALL;");
    sim_start(a);
    sim_start(b);
    sim_settle(sim);
    reload(a, "b=2: ALL;");
    sim_mark(sim);
    sim_kill(a);
    sim_settle(sim);
    assert_ptr_equal(sim_master(sim), b);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    assert_keys(b, "host4", "0:ffff 2:2");
    reload(b, "c=3: ALL; a=1: ALL;");
    assert_keys(b, "host3", "0:7fff 1:1 3:3");
}

static void the_partner_is_self_once_it_has_proved_the_key(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *a = sim_add_sm(sim, "host1", "sm_priority 5");
    struct sim_sm *b = sim_add_sm(sim, "host4", NULL);

    sim_pair(a, b);
    sim_set_partitions(a, "a=1: SELF=full;");
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    sim_start(a);
    sim_start(b);
    sim_run(sim, SECONDS(10));
    assert_keys(a, "host4", "0:7fff");
    sim_set_connection(sim, SIM_CONNECTION_UP);
    sim_run(sim, SECONDS(5));
    assert_keys(a, "host4", "0:ffff 1:8001");
}

static void keys_that_another_manager_placed_stay_put(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    ib_put(port_block(fabric_end_port(sim->fabric, "host3"), TABLE_PKEY, 0) + 2 * 5,
           IB_FIELD(0, 16), 0x8002);
    struct sim_sm *sm = bring_up(sim, NULL, EVERYONE "a=1: ALL; b=2: ALL;");

    assert_keys(sm, "host3", "0:ffff 5:2 6:1");
}

static void a_small_table_reuses_an_index_and_then_overflows_alone(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    ib_put(fabric_device(sim->fabric, "host3")->info, NI_PARTITION_CAP, 2);
    struct sim_sm *sm = bring_up(sim, NULL, EVERYONE "a=1: ALL;");

    reload(sm, EVERYONE "b=2: ALL; c=3: ALL;");
    assert_keys(sm, "host3", "0:ffff 1:2");
    assert_keys(sm, "host4", "0:ffff 2:2 3:3");
    assert_int_equal(sim_logged(sim, "reusing"), 1);
    assert_int_equal(sim_logged(sim, "table full"), 1);
    sim_assert_healthy(sim);
}

static void the_sm_still_serves_when_indx0_moves_its_default_key(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, "congestion_control TRUE", EVERYONE "a=1, indx0: ALL;");

    assert_keys(sm, "host1", "0:1 1:ffff");
    assert_int_equal(sim_path(sim, "host3", "host2", 0xffff)->status, 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM cc_ports WHERE timeouts"), 0);
}

static void a_chosen_key_survives_a_restart_with_the_rules_reordered(void **state)
{
    struct sim_sm *sm = bring_up(*state, NULL, EVERYONE "x: ALL; y: ALL=full;");

    sim_set_partitions(sm, EVERYONE "z: ALL; y: ALL=full;");
    restart(sm);
    assert_keys(sm, "host3", "0:ffff 2:8002 3:3");
}

static void a_slip_keeps_the_last_good_policy_even_across_a_restart(void **state)
{
    static const char *const slips[] = {EVERYONE "a=1, ipoib, mtu=4096: ALL;", "", "# none\n",
                                        NULL};
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL, "a=1: ALL;");

    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        reload(sm, slips[i]);
        assert_int_equal(sim->fabric->counters.all_sets, 0);
        assert_true(sim_logged(sim, i == 0 ? SIM_PARTITIONS ":2" : SIM_PARTITIONS) > 0);
        assert_string_equal(sim_sql(sm, "SELECT text FROM policy_loads WHERE NOT accepted AND "
                                        "change = (SELECT max(id) FROM changes)"),
                            slips[i] ? slips[i] : "");
        assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM policy_loads WHERE NOT accepted"),
                         2 * i + 1);
        restart(sm);
        assert_int_equal(sim->fabric->counters.all_sets, 0);
        assert_keys(sm, "host3", "0:7fff 1:1");
    }
    fabric_add_host(sim->fabric, "newcomer", 1);
    fabric_link(sim->fabric, "newcomer", 1, "leaf2", 5);
    sim_settle(sim);
    assert_keys(sm, "newcomer", "0:7fff 1:1");
}

static void a_slip_with_no_good_policy_behind_it_stops_the_start(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL, "a=1, ipoib, mtu=4096: ALL;");

    assert_int_equal(sm->reached[SM_FAILED], 1);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_true(sim_logged(sim, SIM_PARTITIONS ":1") > 0);
}

static void with_no_file_everyone_is_in_the_default_partition_with_ipoib(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL, NULL);

    reload(sm, "");
    assert_keys(sm, "host3", "0:ffff");
    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    sim_settle(sim);

    /* That is a good policy too, so a first file with a slip leaves the fabric its manager. */
    sim_set_partitions(sm, "a=1, ipoib, mtu=4096: ALL;");
    restart(sm);
    assert_ptr_equal(sim_master(sim), sm);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM policy_loads WHERE NOT accepted"), 1);
}

static void a_node_guid_is_warned_of_once(void **state)
{
    struct sim *sim = *state;
    char policy[128];

    fabric_tree2(sim->fabric, 2, 2, 2);
    snprintf(policy, sizeof(policy), "a=1: %#" PRIx64 ";",
             fabric_device(sim->fabric, "host3")->guid);
    bring_up(sim, NULL, policy);
    fabric_reboot(sim->fabric, "host4");
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "is the node GUID of host3"), 1);
}

static void a_node_guid_is_warned_of_when_its_node_arrives_and_at_each_load(void **state)
{
    struct sim *sim = *state;
    char policy[128];

    fabric_tree2(sim->fabric, 2, 2, 2);
    snprintf(policy, sizeof(policy), "a=1: %#" PRIx64 ";",
             fabric_add_host(sim->fabric, "newcomer", 2)->guid);
    struct sim_sm *sm = bring_up(sim, NULL, policy);

    fabric_link(sim->fabric, "newcomer", 1, "leaf2", 5);
    fabric_link(sim->fabric, "newcomer", 2, "leaf1", 5);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "is the node GUID of newcomer"), 1);
    reload(sm, policy);
    assert_int_equal(sim_logged(sim, SIM_PARTITIONS ":1: 0x"), 1);
}

static void a_crash_at_any_step_of_a_reload_leaves_no_key_of_it_behind(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL, EVERYONE "a=1: ALL;");
    bool finished = false;

    for (unsigned steps = 1; !finished; steps += 1 + steps / 8) {
        sim_mark(sim);
        sim_set_partitions(sm, EVERYONE "b=2: ALL;");
        sim_reload(sm);
        for (unsigned i = 0; i < steps && !sm->reached[SM_SUBNET_UP]; i++)
            sim_step(sim, INT64_MAX);
        finished = sm->reached[SM_SUBNET_UP];
        sim_set_partitions(sm, EVERYONE "a=1: ALL;");
        restart(sm);
        assert_keys(sm, "host3", "0:ffff 1:1");
        assert_string_equal(keys_on(fabric_port(sim->fabric, "leaf2", 1)), "0:ffff 1:1");
        sim_assert_healthy(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(ports_get_their_keys_and_switches_enforce_them),
        sim_test(a_host_moved_to_anothers_switch_port_does_not_inherit_its_keys),
        sim_test(a_host_port_that_becomes_a_link_between_switches_stops_enforcing),
        sim_test(a_rebooted_switch_enforces_again),
        sim_test(a_key_returns_to_its_index_after_a_restart_and_a_reboot),
        sim_test(a_takeover_writes_no_key_and_remembers_the_indices),
        sim_test(the_partner_is_self_once_it_has_proved_the_key),
        sim_test(keys_that_another_manager_placed_stay_put),
        sim_test(a_small_table_reuses_an_index_and_then_overflows_alone),
        sim_test(the_sm_still_serves_when_indx0_moves_its_default_key),
        sim_test(a_chosen_key_survives_a_restart_with_the_rules_reordered),
        sim_test(a_slip_keeps_the_last_good_policy_even_across_a_restart),
        sim_test(a_slip_with_no_good_policy_behind_it_stops_the_start),
        sim_test(with_no_file_everyone_is_in_the_default_partition_with_ipoib),
        sim_test(a_node_guid_is_warned_of_once),
        sim_test(a_node_guid_is_warned_of_when_its_node_arrives_and_at_each_load),
        sim_test(a_crash_at_any_step_of_a_reload_leaves_no_key_of_it_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
