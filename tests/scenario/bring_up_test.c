/* Cold starts, on ordinary fabrics and odd ones. */
#include "sim/sim.h"

#include <infiniband/umad_sm.h>

static void a_tree_comes_up_with_each_cable_probed_about_once(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int64_t cables = sim_sql_int(sm, "SELECT count(*) FROM links");

    assert_int_equal(cables, 3 * 54);
    assert_in_range(sim->fabric->counters.gets[UMAD_SM_ATTR_NODE_INFO], cables, cables * 5 / 4);
    assert_int_equal(sim->fabric->counters.refused_states, 0);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
    assert_string_equal(sim_sql(sm, "SELECT count(*) FROM changes WHERE cause LIKE 'cold start%%'"),
                        "1");
}

static void a_settled_fabric_gets_no_set_and_no_commit(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int64_t changes = sim_sql_int(sm, "SELECT count(*) FROM changes");

    sim_mark(sim);
    sim_run(sim, SECONDS(200));
    assert_true(sim->fabric->counters.gets[UMAD_SM_ATTR_LINEAR_FT] > 0);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes"), changes);
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void a_lossy_wire_only_makes_it_slower(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 3, 3, 2, 2);
    sim->fabric->weather = (struct weather){
        .loss = 60, .duplicates = 60, .late_replies = 60, .lateness_us = SECONDS(1)};
    sim_start(sim_add_sm(sim, "host1", NULL));
    sim_run_until(sim, sim_logged(sim, "SUBNET UP"));
    assert_true(sim->fabric->counters.lost > 50);
    sim->fabric->weather = (struct weather){0};
    sim_run(sim, SECONDS(30));
    sim_assert_healthy(sim);
}

static void two_hosts_on_one_cable_come_up_and_notice_a_reboot(void **state)
{
    struct sim *sim = *state;

    fabric_add_host(sim->fabric, "a", 1);
    fabric_add_host(sim->fabric, "b", 2);
    fabric_link(sim->fabric, "a", 1, "b", 2);
    sim_bring_up(sim, "a", NULL);
    fabric_reboot(sim->fabric, "b");
    sim_run(sim, SECONDS(5));
    sim_assert_healthy(sim);
    assert_true(port_is_active(fabric_port(sim->fabric, "b", 2)));
}

static void a_loopback_cable_and_both_ports_of_a_host_are_managed(void **state)
{
    struct sim *sim = *state;

    fabric_add_switch(sim->fabric, "switch", 8);
    fabric_add_host(sim->fabric, "sm", 2);
    fabric_add_host(sim->fabric, "dual", 2);
    fabric_add_router(sim->fabric, "router", 1);
    fabric_link(sim->fabric, "sm", 1, "switch", 1);
    fabric_link(sim->fabric, "sm", 2, "switch", 2);
    fabric_link(sim->fabric, "dual", 1, "switch", 3);
    fabric_link(sim->fabric, "dual", 2, "switch", 4);
    fabric_link(sim->fabric, "router", 1, "switch", 5);
    fabric_link(sim->fabric, "switch", 7, "switch", 8);
    struct sim_sm *sm = sim_bring_up(sim, "sm", NULL);

    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM links"), 6);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static void a_second_rail_is_left_alone(void **state)
{
    struct sim *sim = *state;

    fabric_add_switch(sim->fabric, "rail1", 4);
    fabric_add_switch(sim->fabric, "rail2", 4);
    fabric_add_host(sim->fabric, "a", 2);
    fabric_add_host(sim->fabric, "b", 2);
    for (unsigned rail = 1; rail <= 2; rail++) {
        fabric_link(sim->fabric, "a", rail, rail == 1 ? "rail1" : "rail2", 1);
        fabric_link(sim->fabric, "b", rail, rail == 1 ? "rail1" : "rail2", 2);
    }
    sim_bring_up(sim, "a", NULL);
    assert_int_equal(fabric_device(sim->fabric, "rail2")->n_gets, 0);
    assert_int_equal(port_get(fabric_port(sim->fabric, "b", 2), PI_STATE), IB_INIT);
}

static void the_sm_can_run_on_a_switch(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    device_enhance_port0(fabric_device(sim->fabric, "leaf2"));
    sim_bring_up(sim, "leaf2", NULL);
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void a_silent_node_is_named_once_and_taken_back_when_it_answers(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    fabric_device(sim->fabric, "host4")->silent = true;
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_run(sim, SECONDS(30));
    sim_restart(sm);
    sim_run(sim, SECONDS(30));
    assert_int_equal(sim_logged(sim, "does not answer"), 1);
    assert_int_equal(sim_logged(sim, "leaf2/2: set aside: the node at directed route 0,1,"), 1);
    fabric_device(sim->fabric, "host4")->silent = false;
    sim_run(sim, SECONDS(12));
    sim_assert_healthy(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static void twin_hosts_are_named_once_and_the_rest_comes_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    device_set_guid(fabric_device(sim->fabric, "host6"), fabric_device(sim->fabric, "host2")->guid);
    sim_bring_up(sim, "host1", NULL);
    sim_run(sim, SECONDS(200));
    assert_int_equal(sim_logged(sim, "a duplicate of the one at 0,1,2"), 1);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
    assert_false(port_is_active(fabric_end_port(sim->fabric, "host6")));
    fabric_unlink(sim->fabric, "host2", 1);
    sim_settle(sim);
    assert_true(port_is_active(fabric_end_port(sim->fabric, "host6")));
}

static void one_of_two_twin_switches_gets_all_its_cables(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 2);
    device_set_guid(fabric_device(sim->fabric, "leaf4"), fabric_device(sim->fabric, "leaf3")->guid);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes WHERE kind = 'twin_guid'"), 3);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM links"), 3 * 5);
    assert_int_equal(port_is_active(fabric_end_port(sim->fabric, "host5")) +
                         port_is_active(fabric_end_port(sim->fabric, "host7")),
                     1);
}

static void twins_back_to_back_are_not_taken_for_a_loopback(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    device_set_guid(fabric_add_switch(sim->fabric, "twin", 5),
                    fabric_device(sim->fabric, "leaf2")->guid);
    fabric_link(sim->fabric, "leaf2", 4, "twin", 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_string_equal(sim_sql(sm, "SELECT kind, port FROM notes"), "twin_guid|4");
}

static void both_ends_get_the_lesser_mtu_and_vls(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct device_port *old = fabric_end_port(sim->fabric, "host3");

    ib_put(old->info, PI_MTU_CAP, 3);
    ib_put(old->info, PI_VL_CAP, 2);
    port_set_speed(fabric_port(sim->fabric, "leaf1", 2), XDR, 4);
    port_set_speed(fabric_end_port(sim->fabric, "host2"), XDR, 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_int_equal(port_get(old->peer, PI_NEIGHBOR_MTU), 3);
    assert_int_equal(port_get(old->peer, PI_OPERATIONAL_VLS), 2);
    assert_int_equal(port_get(old->peer, PI_HOQ_LIFE), 16);
    assert_int_equal(port_get(fabric_port(sim->fabric, "leaf1", 3), PI_HOQ_LIFE), 18);
    assert_string_equal(sim_sql(sm, "SELECT speed, mbps FROM ports WHERE description = 'host2'"),
                        "XDR|800000");
}

static void fewer_vls_restart_the_hosts_links_our_own_included(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct device_port *port = fabric_end_port(sim->fabric, "host3");
    unsigned trainings = port->trainings;

    sim_set_options(sm, "max_op_vls 2");
    sim_reload(sm);
    sim_run(sim, SECONDS(30));
    sim_assert_healthy(sim);
    assert_int_equal(port_get(port, PI_OPERATIONAL_VLS), 2);
    assert_true(port->trainings > trainings);
}

static void a_field_that_is_not_kept_is_not_asked_for_again(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    ib_put(fabric_port(sim->fabric, "leaf2", 1)->ignored_bits, PI_HOQ_LIFE, ~0u);
    ib_put(fabric_device(sim->fabric, "leaf2")->switch_ignored_bits, SI_LIFE_TIME, ~0u);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_mark(sim);
    sim_restart(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    sim_set_options(sm, "leaf_head_of_queue_lifetime 12");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 4);
}

static void a_node_that_refuses_sets_holds_up_nobody_and_is_tried_again(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    fabric_device(sim->fabric, "host3")->sets = IGNORED;
    sim_start(sim_add_sm(sim, "host1", NULL));
    sim_run(sim, SECONDS(40));
    assert_true(port_is_active(fabric_end_port(sim->fabric, "host4")));
    assert_false(port_is_active(fabric_end_port(sim->fabric, "host3")));
    assert_int_equal(sim_logged(sim, "(host3) does not take a Set"), 1);
    fabric_device(sim->fabric, "host3")->sets = SUPPORTED;
    sim_run(sim, SECONDS(100));
    sim_assert_healthy(sim);
}

static void routes_avoid_a_cable_that_never_becomes_active(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    fabric_port(sim->fabric, "leaf2", 3)->never_active = true;
    sim_start(sim_add_sm(sim, "host1", NULL));
    sim_run(sim, SECONDS(100));
    sim_assert_passes(sim, fabric_check_reachable(fabric_end_port(sim->fabric, "host1")));
    assert_int_equal(sim_logged(sim, "leaf2/3 does not become Active"), 1);
}

static void a_host_that_reboots_while_routes_are_planned_comes_up_with_its_p_keys(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);
    struct device_port *host = fabric_end_port(sim->fabric, "host4");

    sim_set_partitions(sm, "Default=0x7fff: ALL=limited, SELF=full; blue=0x10: ALL=full;");
    sm->job_us = SECONDS(5);
    sim_start(sm);
    sim_run_until(sim, fabric_lid(sim->fabric, "host4"));
    sim_run(sim, SECONDS(1));
    fabric_reboot(sim->fabric, "host4");
    sim_run_until(sim, port_is_active(host));
    assert_int_equal(port_pkey(host, 0), 0x7fff);
    assert_int_equal(port_pkey(host, 1), 0x8010);
}

static void a_port_that_cannot_be_read_does_not_cost_its_whole_switch(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct device *leaf = fabric_device(sim->fabric, "leaf1");

    ib_put(leaf->info, NI_N_PORTS, leaf->n_ports + 1);
    sim_start(sim_add_sm(sim, "host1", NULL));
    sim_settle(sim);
    sim_assert_passes(sim, fabric_check(fabric_end_port(sim->fabric, "host1")));
    assert_int_equal(sim_logged(sim, "leaf1/7 refuses"), 1);
    sim->fabric->violations[VIOLATION_CAPACITY] = 0;
}

static void a_linear_fdb_top_that_makes_no_sense_is_not_sent_back(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    ib_put(fabric_device(sim->fabric, "leaf2")->switch_info, SI_LFT_TOP, 0xffff);
    sim_bring_up(sim, "host1", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_tree_comes_up_with_each_cable_probed_about_once),
        sim_test(a_settled_fabric_gets_no_set_and_no_commit),
        sim_test(a_lossy_wire_only_makes_it_slower),
        sim_test(two_hosts_on_one_cable_come_up_and_notice_a_reboot),
        sim_test(a_loopback_cable_and_both_ports_of_a_host_are_managed),
        sim_test(a_second_rail_is_left_alone),
        sim_test(the_sm_can_run_on_a_switch),
        sim_test(a_silent_node_is_named_once_and_taken_back_when_it_answers),
        sim_test(twin_hosts_are_named_once_and_the_rest_comes_up),
        sim_test(one_of_two_twin_switches_gets_all_its_cables),
        sim_test(twins_back_to_back_are_not_taken_for_a_loopback),
        sim_test(both_ends_get_the_lesser_mtu_and_vls),
        sim_test(fewer_vls_restart_the_hosts_links_our_own_included),
        sim_test(a_field_that_is_not_kept_is_not_asked_for_again),
        sim_test(a_node_that_refuses_sets_holds_up_nobody_and_is_tried_again),
        sim_test(routes_avoid_a_cable_that_never_becomes_active),
        sim_test(a_host_that_reboots_while_routes_are_planned_comes_up_with_its_p_keys),
        sim_test(a_port_that_cannot_be_read_does_not_cost_its_whole_switch),
        sim_test(a_linear_fdb_top_that_makes_no_sense_is_not_sent_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
