/* Cables, hosts and switches that come and go under a running SM. */
#include "sim/sim.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <stdio.h>

#define ROUTES "SELECT group_concat(switch_guid || lid || ':' || port) FROM routes"
#define LAST_CAUSE "SELECT cause FROM changes WHERE cause LIKE 'link%%' ORDER BY id DESC LIMIT 1"

static void a_cut_costs_reads_at_its_two_ends_only(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 6, 3, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "sweep_interval 0");

    sim_mark(sim);
    fabric_unlink(sim->fabric, "leaf3", 5);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
    assert_int_equal(sim_logged(sim, "link down: "), 1);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause IN "
                                     "('link down: leaf3/5 - spine2/3', "
                                     "'link down: spine2/3 - leaf3/5')"),
                     1);
    assert_int_equal(fabric_device(sim->fabric, "leaf5")->n_gets, 0);
    assert_int_equal(fabric_device(sim->fabric, "host8")->n_gets, 0);
    assert_int_equal(sim->fabric->counters.traps, sim->fabric->counters.represses);
}

static void a_host_that_leaves_costs_a_block_a_switch_and_returns_to_the_same_tables(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    char *before = xstrdup(sim_sql(sm, ROUTES));

    sim_mark(sim);
    fabric_power_off(sim->fabric, "host20");
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT], 45);
    assert_string_equal(sim_sql(sm, LAST_CAUSE), "link down: leaf7/2 - host20/1");
    fabric_power_on(sim->fabric, "host20");
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_string_equal(sim_sql(sm, ROUTES), before);
    free(before);
}

static void the_sweep_finds_what_no_trap_reported(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    sim_bring_up(sim, "host1", NULL);
    sim->fabric->weather.trap_loss = 1000;
    fabric_unlink(sim->fabric, "leaf1", 3);
    fabric_reboot(sim->fabric, "leaf3");
    sim_run(sim, SECONDS(15));
    sim_assert_healthy(sim);
}

static void a_dead_switch_is_routed_around_without_waiting_for_a_timeout(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 8, 3, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_mark(sim);
    fabric_power_off(sim->fabric, "spine1");
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_in_range(sm->subnet_up_us - sim->marked_us, 0, MILLISECONDS(100));
    fabric_power_on(sim->fabric, "spine1");
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void a_switch_that_falls_silent_keeps_its_hosts_joins(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "away_grace_period 100");

    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), 0);
    fabric_device(sim->fabric, "leaf3")->silent = true;
    sim_run(sim, SECONDS(40));
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM nodes"), 8);
    fabric_device(sim->fabric, "leaf3")->silent = false;
    sim_run(sim, SECONDS(15));
    sim_assert_healthy(sim);
    assert_int_equal(fabric_end_port(sim->fabric, "host5")->reregisters, 1);

    fabric_device(sim->fabric, "leaf3")->silent = true;
    sim_run(sim, SECONDS(200));
    fabric_device(sim->fabric, "leaf3")->silent = false;
    sim_run(sim, SECONDS(15));
    sim_assert_healthy(sim);
    assert_int_equal(fabric_end_port(sim->fabric, "host5")->reregisters, 2);
}

static void nothing_is_recorded_while_our_own_cable_is_out(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    sim_mark(sim);
    fabric_unlink(sim->fabric, "host1", 1);
    sim_run(sim, SECONDS(30));
    assert_int_equal(sm_state(sm->core), IB_SM_DISCOVERING);
    assert_int_equal(sm->commits, 0);
    fabric_link(sim->fabric, "host1", 1, "leaf1", 1);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
}

static void two_hosts_that_swap_cables_keep_their_lids(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    unsigned lid = fabric_lid(sim->fabric, "host3");

    sim->fabric->training_us = 1;
    fabric_unlink(sim->fabric, "host3", 1);
    fabric_unlink(sim->fabric, "host5", 1);
    fabric_link(sim->fabric, "host3", 1, "leaf3", 1);
    fabric_link(sim->fabric, "host5", 1, "leaf2", 1);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host3"), lid);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static bool swap_at_clearing(void *context, const struct device_port *from, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    struct fabric *fabric = context;

    (void)from;
    if (smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != UMAD_SM_ATTR_SWITCH_INFO)
        return true;
    fabric->tap = NULL;
    fabric_unlink(fabric, "host3", 1);
    fabric_unlink(fabric, "host4", 1);
    fabric_link(fabric, "host3", 1, "leaf2", 2);
    fabric_link(fabric, "host4", 1, "leaf2", 1);
    return true;
}

static void cables_swapped_between_probe_and_clearing_keep_their_lids(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "scrub_rate 0");
    unsigned lid = fabric_lid(sim->fabric, "host3");

    sim->fabric->training_us = 1;
    sim->fabric->tap = swap_at_clearing;
    sim->fabric->tap_context = sim->fabric;
    sim->fabric->weather.trap_loss = 1000;
    fabric_unlink(sim->fabric, "host3", 1);
    fabric_unlink(sim->fabric, "host4", 1);
    fabric_link(sim->fabric, "host3", 1, "leaf2", 1);
    fabric_link(sim->fabric, "host4", 1, "leaf2", 2);
    sim_run(sim, SECONDS(30));
    assert_null(sim->fabric->tap);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host3"), lid);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static void a_host_that_returns_with_a_smaller_p_key_table_comes_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    sim_bring_up(sim, "host1", NULL);
    fabric_power_off(sim->fabric, "host3");
    sim_settle(sim);
    ib_put(fabric_device(sim->fabric, "host3")->info, NI_PARTITION_CAP, 32);
    fabric_power_on(sim->fabric, "host3");
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void a_new_description_costs_no_set(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_mark(sim);
    fabric_describe(sim->fabric, "host3", "gpu17 mlx5_0");
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_string_equal(sim_sql(sm, "SELECT cause FROM changes ORDER BY id DESC LIMIT 1"),
                        "renamed: host3 to gpu17 mlx5_0");
}

static void a_flood_of_traps_is_repressed_and_damped(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    sim_bring_up(sim, "host1", NULL);
    sim_mark(sim);
    for (unsigned i = 0; i < 1000; i++) {
        port_raise_trap(fabric_end_port(sim->fabric, "leaf2"), 128, NULL);
        sim_run(sim, MILLISECONDS(5));
    }
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.represses, 1000);
    assert_in_range(sim->fabric->counters.gets[UMAD_SM_ATTR_SWITCH_INFO], 1, 200);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 0);
}

static void a_link_that_flaps_without_end_does_not_stop_a_bring_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 4);
    sim->fabric->training_us = MILLISECONDS(3);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_start(sm);
    for (unsigned i = 0; i < 2000 && !port_is_active(fabric_end_port(sim->fabric, "host16")); i++) {
        port_retrain(fabric_port(sim->fabric, "host7", 1));
        sim_run(sim, MILLISECONDS(5));
    }
    assert_true(port_is_active(fabric_end_port(sim->fabric, "host16")));
    sim_run(sim, SECONDS(60));
    sim_assert_healthy(sim);
}

/* Hosts that are booting lose their links again and again, here always at the worst moment. */
static bool drop_link_at_set(void *context, const struct device_port *from, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    struct sim *sim = context;

    (void)from;
    if (smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
        smp->hop_cnt != 4)
        return true;
    unsigned number = smp->initial_path[4];

    if (fabric_port(sim->fabric, "leaf2", number)->peer && number < 40) {
        char next[32];

        fabric_unlink(sim->fabric, "leaf2", number);
        snprintf(next, sizeof(next), "host%u", 40 + number + 1);
        fabric_link(sim->fabric, next, 1, "leaf2", number + 1);
    }
    return true;
}

static void hosts_that_come_and_go_do_not_hold_up_a_repair(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 40);
    for (unsigned number = 1; number <= 40; number++)
        fabric_unlink(sim->fabric, "leaf2", number);
    sim->fabric->training_us = MILLISECONDS(100);
    sim_bring_up(sim, "host1", NULL);
    sim->fabric->tap = drop_link_at_set;
    sim->fabric->tap_context = sim;
    fabric_link(sim->fabric, "host41", 1, "leaf2", 1);
    sim_run(sim, SECONDS(1));
    fabric_unlink(sim->fabric, "leaf3", 41);
    sim_run(sim, SECONDS(4));
    for (unsigned number = 1; number <= 40; number++)
        assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host1"),
                                    fabric_port(sim->fabric, "leaf3", number)->peer, 0xffff, 0));
    sim_run(sim, SECONDS(100));
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_cut_costs_reads_at_its_two_ends_only),
        sim_test(a_host_that_leaves_costs_a_block_a_switch_and_returns_to_the_same_tables),
        sim_test(the_sweep_finds_what_no_trap_reported),
        sim_test(a_dead_switch_is_routed_around_without_waiting_for_a_timeout),
        sim_test(a_switch_that_falls_silent_keeps_its_hosts_joins),
        sim_test(nothing_is_recorded_while_our_own_cable_is_out),
        sim_test(two_hosts_that_swap_cables_keep_their_lids),
        sim_test(cables_swapped_between_probe_and_clearing_keep_their_lids),
        sim_test(a_host_that_returns_with_a_smaller_p_key_table_comes_up),
        sim_test(a_new_description_costs_no_set),
        sim_test(a_flood_of_traps_is_repressed_and_damped),
        sim_test(a_link_that_flaps_without_end_does_not_stop_a_bring_up),
        sim_test(hosts_that_come_and_go_do_not_hold_up_a_repair),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
