/* Repair and planned work, on the device model, which looks for loops after every Set. */
#include "sim/sim.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>

#define DRAIN_FILE "/etc/drain.conf"
#define BROADCAST "ff12:401b:ffff::ffff:ffff"

static struct sim_sm *bring_up(struct sim *sim)
{
    struct sim_sm *sm = sim_bring_up(sim, "host1", "drain_file " DRAIN_FILE);

    sim->fabric->watch_for_loops = true;
    sim_mark(sim);
    return sm;
}

static uint64_t digest(const struct sim *sim)
{
    uint64_t digest = 0;

    for_each_item (device, &sim->fabric->devices)
        for (unsigned lid = 1; (*device)->type == IB_SWITCH && lid < 256; lid++)
            digest = hash_u64(digest ^ device_route(*device, lid));
    return digest;
}

static unsigned routes_through(struct sim *sim, const char *name, unsigned port)
{
    unsigned n = 0;

    for (unsigned lid = 1; lid < 256; lid++)
        n += device_route(fabric_device(sim->fabric, name), lid) == port;
    return n;
}

static void settle(struct sim *sim)
{
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void drain(struct sim_sm *sm, const char *text)
{
    sim_set_file(sm, DRAIN_FILE, text);
    sim_reload(sm);
    settle(sm->sim);
}

static void relink(struct sim *sim, const struct device_port *a, const struct device_port *b)
{
    fabric_link(sim->fabric, a->device->name, a->number, b->device->name, b->number);
}

static void a_cable_that_returns_after_a_restart_gets_its_tables_back(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    struct sim_sm *sm = bring_up(sim);
    struct device_port *end = fabric_port(sim->fabric, "leaf8", 5), *peer = end->peer;
    uint64_t before = digest(sim);

    fabric_unlink(sim->fabric, "leaf8", 5);
    settle(sim);
    assert_in_range(sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT], 1, 25);
    sim_mark(sim);
    sim_restart(sm);
    settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    relink(sim, end, peer);
    settle(sim);
    assert_int_equal(digest(sim), before);
    assert_int_equal(sim_logged(sim, "routing: planned"), 0);
}

static void failures_at_once_and_their_return_never_form_a_loop(void **state)
{
    struct sim *sim = *state;
    struct device_port *ends[4], *peers[COUNT_OF(ends)];

    fabric_tree3(sim->fabric, 6);
    bring_up(sim);
    uint64_t before = digest(sim);

    for (unsigned i = 0; i < COUNT_OF(ends); i++) {
        char name[16];

        snprintf(name, sizeof(name), i % 2 ? "leaf%u" : "middle%u", 2 + 4 * i);
        ends[i] = fabric_port(sim->fabric, name, 4 + i % 3);
        peers[i] = ends[i]->peer;
        fabric_unlink(sim->fabric, name, ends[i]->number);
    }
    fabric_power_off(sim->fabric, "middle18");
    settle(sim);
    fabric_power_off(sim->fabric, "leaf12");
    for (unsigned i = 0; i < COUNT_OF(ends); i++) {
        relink(sim, ends[i], peers[i]);
        settle(sim);
    }
    fabric_power_on(sim->fabric, "middle18");
    fabric_power_on(sim->fabric, "leaf12");
    settle(sim);
    assert_int_equal(digest(sim), before);
}

static void a_flapping_cable_is_left_out_until_it_has_been_steady(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *sm = bring_up(sim);
    uint64_t before = digest(sim);

    for (unsigned i = 0; i < 3; i++) {
        assert_int_equal(digest(sim), before);
        fabric_unlink(sim->fabric, "leaf2", 4);
        settle(sim);
        fabric_link(sim->fabric, "leaf2", 4, "spine1", 2);
        settle(sim);
    }
    assert_int_equal(routes_through(sim, "leaf2", 4) + routes_through(sim, "spine1", 2), 0);
    assert_string_equal(sim_sql(sm, "SELECT state FROM cables WHERE state <> 'live'"), "damped");
    sim_restart(sm);
    settle(sim);
    assert_int_equal(routes_through(sim, "leaf2", 4), 0);
    sim_run(sim, SECONDS(61));
    assert_int_equal(digest(sim), before);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM cables WHERE state <> 'live'"), 0);
}

static void retrain(struct sim *sim, unsigned lanes)
{
    struct device_port *port = fabric_port(sim->fabric, "leaf2", 5);

    port_set_speed(port, EDR, lanes);
    port_retrain(port);
    settle(sim);
}

static void a_slow_cable_is_relieved_and_a_flapping_rate_moves_nothing(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 6, 4, 4);
    struct sim_sm *sm = bring_up(sim);
    uint64_t whole = digest(sim);
    unsigned through = routes_through(sim, "leaf2", 5);

    retrain(sim, 1);
    assert_in_range(routes_through(sim, "leaf2", 5), 1, through - 3);
    uint64_t relieved = digest(sim);

    sim_restart(sm);
    sim_run(sim, SECONDS(45));
    assert_int_equal(digest(sim), relieved);
    retrain(sim, 4);
    assert_int_equal(digest(sim), whole);
    sim_run(sim, SECONDS(45));
    retrain(sim, 1);
    assert_int_equal(sim_logged(sim, "keeps changing its rate"), 1);
    uint64_t damped = digest(sim);

    for (unsigned i = 0; i < 5; i++) {
        sim_run(sim, SECONDS(45));
        assert_int_equal(digest(sim), damped);
        retrain(sim, i % 2 ? 1 : 4);
        assert_int_equal(digest(sim), damped);
    }
    sim_run(sim, SECONDS(61));
    assert_int_equal(digest(sim), whole);
}

static void unicast_and_multicast_leave_what_is_drained(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 3, 2);
    struct sim_sm *sm = bring_up(sim);
    uint64_t before = digest(sim);

    assert_int_equal(sim_join(sim, "host1", BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host6", BROADCAST), 0);
    settle(sim);
    unsigned mlid = (unsigned)sim_sql_int(sm, "SELECT mlid FROM mcast_groups WHERE members = 2");

    for (unsigned spine = 1; spine <= 3; spine++)
        for (unsigned whole = 0; whole <= 1; whole++) {
            char text[64];

            snprintf(text, sizeof(text),
                     whole ? "switch spine%u firmware" : "cable spine%u/1 frayed", spine);
            drain(sm, text);
            assert_true(port_is_active(fabric_port(sim->fabric, "leaf1", 2 + spine)));
            assert_int_equal(routes_through(sim, "leaf1", 2 + spine), whole); /* The spine's LID. */
            assert_false(device_multicasts(fabric_device(sim->fabric, "leaf1"), mlid, 2 + spine));
        }
    drain(sm, "switch spine1\nswitch spine2\nswitch spine3\nswitch spine9\n");
    assert_int_equal(sim_logged(sim, "spine1 is drained, but stays in use"), 1);
    assert_int_equal(sim_logged(sim, DRAIN_FILE ":4: no such node"), 1);
    drain(sm, "");
    assert_int_equal(digest(sim), before);
}

static void a_swapped_switch_inherits_the_routes_and_the_old_one_can_be_retired(void **state)
{
    struct sim *sim = *state;
    char text[64];

    fabric_tree2(sim->fabric, 4, 2, 2);
    struct sim_sm *sm = bring_up(sim);
    struct device *old = fabric_device(sim->fabric, "spine2");
    unsigned through = routes_through(sim, "leaf3", 4), lid = fabric_lid(sim->fabric, "spine2");

    for (unsigned leaf = 1; leaf <= 4; leaf++)
        fabric_unlink(sim->fabric, "spine2", leaf);
    settle(sim);
    sim_restart(sm);
    settle(sim);
    fabric_add_switch(sim->fabric, "spare", old->n_ports);
    for (unsigned leaf = 1; leaf <= 4; leaf++) {
        snprintf(text, sizeof(text), "leaf%u", leaf);
        fabric_link(sim->fabric, "spare", leaf, text, 4);
    }
    settle(sim);
    assert_int_equal(routes_through(sim, "leaf3", 4), through);
    uint64_t before = digest(sim);

    drain(sm, "retire spine2 swapped");
    assert_int_equal(subnet_find_lid(sm_subnet(sm->core), lid).node, 0);
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM history WHERE node_guid = '0x%016" PRIx64 "'",
                            old->guid) > 0);
    sim_restart(sm);
    settle(sim);
    assert_int_equal(digest(sim), before);
    assert_int_equal(sim_logged(sim, "routing: planned"), 0);
}

static void a_torus_stays_free_of_credit_loops_as_cables_fail(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 3, 3, 2, 1);
    bring_up(sim);
    uint64_t before = digest(sim);
    struct device_port *end = fabric_port(sim->fabric, "switch5", 2), *peer = end->peer;

    fabric_unlink(sim->fabric, "switch5", 2);
    settle(sim);
    fabric_power_off(sim->fabric, "switch9");
    settle(sim);
    fabric_power_on(sim->fabric, "switch9");
    relink(sim, end, peer);
    settle(sim);
    assert_int_equal(digest(sim), before);
}

static void the_old_multicast_tree_closes_no_loop_with_new_routes(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 4, 3, 1, 1);
    struct sim_sm *sm = bring_up(sim);
    for_each_item (device, &sim->fabric->devices)
        if ((*device)->type != IB_SWITCH)
            host_join(fabric_host(sim->fabric, (*device)->name), BROADCAST, 1);
    settle(sim);
    for (unsigned port = 2; port <= 5; port++) {
        char text[64];

        snprintf(text, sizeof(text), "cable switch1/%u", port);
        drain(sm, text);
        drain(sm, "");
    }
    assert_true(sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT] > 0);
}

static void a_returning_spine_has_no_old_branches_when_its_cables_become_active(void **state)
{
    struct sim *sim = *state;
    struct device_port *peers[3];

    fabric_tree2(sim->fabric, COUNT_OF(peers), 2, 2);
    struct sim_sm *sm = bring_up(sim);

    assert_int_equal(sim_join(sim, "host1", BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host6", BROADCAST), 0);
    settle(sim);
    unsigned mlid = (unsigned)sim_sql_int(sm, "SELECT mlid FROM mcast_groups WHERE members = 2");
    struct device *spine = fabric_device(sim->fabric, "spine1");

    spine = device_multicasts(spine, mlid, 1) ? spine : fabric_device(sim->fabric, "spine2");
    for (unsigned i = 0; i < COUNT_OF(peers); i++) {
        peers[i] = spine->ports[i + 1].peer;
        fabric_unlink(sim->fabric, spine->name, i + 1);
    }
    settle(sim);
    assert_true(device_multicasts(spine, mlid, 1));
    for (unsigned i = 0; i < COUNT_OF(peers); i++)
        relink(sim, &spine->ports[i + 1], peers[i]);
    sim_run_until(sim, port_is_active(&spine->ports[1]));
    assert_false(device_multicasts(spine, mlid, 1));
    settle(sim);
}

static void a_single_run_fails_if_no_engine_can_route(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "once TRUE\nrouting_engine dor,no_fallback");

    sim_start(sm);
    sim_run(sim, SECONDS(20));
    assert_true(sm->reached[SM_FAILED] && !sm->reached[SM_STOPPED]);
}

static void a_broken_dump_of_tables_leaves_a_first_start_to_the_next_engine(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "routing_engine file\nlfts_file /lfts");

    sim_set_file(sm, "/lfts", "0x0001 001\n");
    sim_start(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_true(sim_logged(sim, "/lfts:1: a route comes before"));
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM policy_loads WHERE error NOTNULL"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_broken_dump_of_tables_leaves_a_first_start_to_the_next_engine),
        sim_test(the_old_multicast_tree_closes_no_loop_with_new_routes),
        sim_test(a_returning_spine_has_no_old_branches_when_its_cables_become_active),
        sim_test(a_single_run_fails_if_no_engine_can_route),
        sim_test(a_cable_that_returns_after_a_restart_gets_its_tables_back),
        sim_test(failures_at_once_and_their_return_never_form_a_loop),
        sim_test(a_flapping_cable_is_left_out_until_it_has_been_steady),
        sim_test(a_slow_cable_is_relieved_and_a_flapping_rate_moves_nothing),
        sim_test(unicast_and_multicast_leave_what_is_drained),
        sim_test(a_swapped_switch_inherits_the_routes_and_the_old_one_can_be_retired),
        sim_test(a_torus_stays_free_of_credit_loops_as_cables_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
