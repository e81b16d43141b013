/* Taking over another SM's forwarding tables, and living with them. */
#include "sim/sim.h"

#include <infiniband/umad_sm.h>
#include <stdio.h>
#include <string.h>

#define ADOPT "adopt_routes TRUE"
enum { LIDS = 256 };

static unsigned long lft_sets(const struct sim *sim)
{
    return sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT];
}

static uint64_t digest(const struct sim *sim)
{
    uint64_t digest = 0;

    for_each_item (device, &sim->fabric->devices)
        for (unsigned lid = 1; (*device)->type == IB_SWITCH && lid < LIDS; lid++)
            digest = hash_u64(digest ^ device_route(*device, lid));
    return digest;
}

/* Its routes follow one spanning tree, which no engine of ours would give. */
static void run_other_sm(struct sim *sim)
{
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host2"), IB_SM_MASTER, 0);

    foreign_sm_sweep(other);
    foreign_sm_stop(other);
    sim_mark(sim);
}

static void route(struct sim *sim, const char *at, const char *to, unsigned port)
{
    device_set_route(fabric_device(sim->fabric, at), fabric_lid(sim->fabric, to), port);
}

static void settle(struct sim *sim)
{
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void assert_engine(struct sim_sm *sm, const char *engine)
{
    assert_string_equal(sim_sql(sm, "SELECT routing_engine FROM subnet"), engine);
}

static struct sim_sm *switch_over(struct sim *sim)
{
    run_other_sm(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ADOPT);

    assert_engine(sm, "adopted");
    assert_int_equal(lft_sets(sim), 0);
    return sm;
}

static void repairs_patch_the_routes_and_a_restart_keeps_them(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *sm = switch_over(sim);
    uint64_t adopted = digest(sim);

    sim->fabric->watch_for_loops = true;
    fabric_unlink(sim->fabric, "leaf3", 4);
    settle(sim);
    assert_int_not_equal(digest(sim), adopted);
    sim_mark(sim);
    sim_restart(sm);
    settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    fabric_link(sim->fabric, "leaf3", 4, "spine1", 3);
    settle(sim);
    assert_int_equal(digest(sim), adopted);
    fabric_add_host(sim->fabric, "new", 1);
    fabric_link(sim->fabric, "new", 1, "leaf2", 7);
    settle(sim);
    assert_engine(sm, "adopted");
}

static void any_graph_is_adopted_and_repaired(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 4, 3, 1, 2);
    struct sim_sm *sm = switch_over(sim);

    for (unsigned i = 1; i <= 3; i++) {
        char name[32];

        snprintf(name, sizeof(name), "switch%u", 3 * i);
        fabric_unlink(sim->fabric, name, 3);
        settle(sim);
    }
    assert_engine(sm, "adopted");
}

static void a_sentinel_in_a_block_of_its_own_costs_no_write(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 6, 3, 9);
    struct sim_sm *sm = switch_over(sim);

    assert_string_equal(sim_sql(sm, "SELECT max(lid), lft_top FROM ports, subnet"), "63|127");
    sim_mark(sim);
    sim_restart(sm);
    settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    fabric_add_host(sim->fabric, "new", 1);
    fabric_link(sim->fabric, "new", 1, "leaf2", 13);
    settle(sim);
    assert_int_equal(lft_sets(sim), 9);
}

static void routes_between_spines_are_added_only_when_needed(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    run_other_sm(sim);
    route(sim, "spine1", "spine2", IB_NO_ROUTE);
    route(sim, "spine2", "spine1", IB_NO_ROUTE);
    route(sim, "leaf2", "spine2", 4);
    route(sim, "leaf3", "spine2", 4);
    struct sim_sm *sm = sim_add_sm(sim, "host1", ADOPT);

    sim_start(sm);
    sim_settle(sim);
    assert_engine(sm, "adopted");
    assert_int_equal(lft_sets(sim), 0);
    fabric_unlink(sim->fabric, "leaf3", 4);
    sim_settle(sim);
    assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host6"),
                                fabric_end_port(sim->fabric, "spine2"), 0xffff, 0));
    assert_int_equal(
        device_route(fabric_device(sim->fabric, "spine2"), fabric_lid(sim->fabric, "spine1")),
        IB_NO_ROUTE);
}

static void a_switch_that_lacks_a_route_to_the_sm_gets_one(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    run_other_sm(sim);
    route(sim, "spine2", "host1", IB_NO_ROUTE);
    route(sim, "spine2", "host6", IB_NO_ROUTE);
    struct sim_sm *sm = sim_add_sm(sim, "host1", ADOPT);
    struct device *spine = fabric_device(sim->fabric, "spine2");

    sim_start(sm);
    sim_settle(sim);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(lft_sets(sim), 1);
    assert_int_equal(device_route(spine, fabric_lid(sim->fabric, "host1")), 1);
    assert_int_equal(device_route(spine, fabric_lid(sim->fabric, "host6")), IB_NO_ROUTE);
    fabric_unlink(sim->fabric, "leaf3", 3);
    sim_settle(sim);
    assert_int_equal(device_route(spine, fabric_lid(sim->fabric, "host6")), 3);
    sim_assert_passes(sim, fabric_check_no_credit_loop(sm->port));
}

static void a_host_that_came_up_between_the_managers_is_added(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 3);
    run_other_sm(sim);
    fabric_add_host(sim->fabric, "new", 1);
    fabric_link(sim->fabric, "new", 1, "leaf1", 6);
    assert_engine(sim_bring_up(sim, "host1", ADOPT), "adopted");
    assert_int_equal(lft_sets(sim), 6);
}

static void a_standby_keeps_them_too(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 3);
    run_other_sm(sim);
    struct sim_sm *first = sim_add_sm(sim, "host1", ADOPT "\nsm_priority 5");
    struct sim_sm *second = sim_add_sm(sim, "host9", NULL);

    sim_pair(first, second);
    sim_start(first);
    settle(sim);
    sim_start(second);
    settle(sim);
    sim_kill(first);
    sim_run_until(sim, sim_master(sim) == second);
    settle(sim);
    assert_engine(second, "adopted");
    assert_int_equal(lft_sets(sim), 0);
}

static void they_are_rebalanced_only_when_that_is_written(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *sm = switch_over(sim);

    sim->fabric->watch_for_loops = true;
    sim_set_options(sm, "");
    sim_reload(sm);
    settle(sim);
    assert_int_equal(lft_sets(sim), 0);
    assert_true(sim_logged(sim, "does not set adopt_routes"));
    sim_set_options(sm, "adopt_routes FALSE");
    sim_reload(sm);
    settle(sim);
    assert_engine(sm, "ftree");
    assert_int_not_equal(lft_sets(sim), 0);
}

static void a_second_switch_over_adopts_again(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ADOPT);

    assert_engine(sm, "ftree");
    assert_false(sim_logged(sim, "not adopted"));
    sim_kill(sm);
    run_other_sm(sim);
    sim_start(sm);
    settle(sim);
    assert_engine(sm, "adopted");
    assert_int_equal(lft_sets(sim), 0);
}

static void a_crash_at_any_stage_of_the_switch_over_moves_no_route(void **state)
{
    (void)state;
    for (unsigned steps = 50, done = 0; !done; steps += 61) {
        struct sim *sim = sim_new(steps);

        fabric_tree2(sim->fabric, 3, 2, 2);
        run_other_sm(sim);
        struct sim_sm *sm = sim_add_sm(sim, "host1", ADOPT);

        sim_start(sm);
        for (unsigned i = 0; i < steps && !sm->reached[SM_SUBNET_UP]; i++)
            sim_step(sim, sim_now_us(sim) + SECONDS(1));
        done = sm->reached[SM_SUBNET_UP];
        sim_restart(sm);
        settle(sim);
        assert_engine(sm, "adopted");
        assert_int_equal(lft_sets(sim), 0);
        sim_free(sim);
    }
}

/* Takes away each spine's routes to the hosts that nobody reaches through it. */
static void leave_gaps(struct sim *sim)
{
    for_each_item (device, &sim->fabric->devices) {
        bool idle = strncmp((*device)->name, "spine", 5) == 0;

        for (unsigned port = 1; idle && port <= (*device)->n_ports; port++)
            for (unsigned lid = 1; (*device)->ports[port].peer && lid < LIDS; lid++) {
                const struct device_port *far = (*device)->ports[port].peer;

                idle &= device_route(far->device, lid) != far->number ||
                        lid == fabric_lid(sim->fabric, (*device)->name);
            }
        for (unsigned lid = 1; idle && lid < LIDS; lid++)
            if (lid != fabric_lid(sim->fabric, (*device)->name) &&
                lid != fabric_lid(sim->fabric, "host1"))
                device_set_route(*device, lid, IB_NO_ROUTE);
    }
}

static void assert_hosts_are_joined(struct sim_sm *sm, unsigned n_hosts)
{
    struct fabric *fabric = sm->sim->fabric;
    char from[32], to[32];

    for (unsigned pair = 0; pair < n_hosts * n_hosts; pair++) {
        snprintf(from, sizeof(from), "host%u", pair / n_hosts + 1);
        snprintf(to, sizeof(to), "host%u", pair % n_hosts + 1);
        assert_true(
            strcmp(from, to) == 0 ||
            fabric_delivers(fabric_end_port(fabric, from), fabric_end_port(fabric, to), 0xffff, 0));
    }
    sim_assert_passes(sm->sim, fabric_check_no_credit_loop(sm->port));
    sim_assert_passes(sm->sim, sim_check_violations(sm->sim));
}

static void random_faults_never_part_the_hosts_of_tables_with_gaps(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct sim *sim = sim_new(seed);
        char name[32];

        fabric_tree3(sim->fabric, 4);
        run_other_sm(sim);
        uint64_t whole = digest(sim);

        leave_gaps(sim);
        assert_int_not_equal(digest(sim), whole);
        struct sim_sm *sm = sim_add_sm(sim, "host1", ADOPT);

        sim_start(sm);
        sim_settle(sim);
        assert_int_equal(lft_sets(sim), 0);
        sim->fabric->watch_for_loops = true;
        for (uint64_t i = 0; i < 8; i++) {
            uint64_t dice = hash_u64(seed << 8 | i);

            snprintf(name, sizeof(name), "middle%u", (unsigned)(dice % 8 + 1));
            struct device_port *end = fabric_port(sim->fabric, name, dice / 8 % 4 + 1);
            struct device_port *far = end->peer;

            fabric_unlink(sim->fabric, name, end->number);
            sim_settle(sim);
            assert_hosts_are_joined(sm, 16);
            sim_restart(sm);
            sim_mark(sim);
            sim_settle(sim);
            assert_int_equal(lft_sets(sim), 0);
            fabric_link(sim->fabric, name, end->number, far->device->name, far->number);
            sim_settle(sim);
            assert_hosts_are_joined(sm, 16);
        }
        assert_engine(sm, "adopted");
        sim_free(sim);
    }
}

static void assert_refused(struct sim *sim, const char *reason)
{
    struct sim_sm *sm = sim_bring_up(sim, "host1", ADOPT);

    assert_int_equal(sim_sql_int(sm, "SELECT routing_engine = 'adopted' FROM subnet"), 0);
    assert_int_equal(sim_logged(sim, reason), 1);
}

static void a_route_that_does_not_arrive_is_refused(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 3);
    run_other_sm(sim);
    route(sim, "leaf4", "host4", IB_NO_ROUTE);
    assert_refused(sim, "will be replaced: the route from leaf4 to host4/1 does not arrive");
}

static void a_credit_loop_is_refused(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 1);
    run_other_sm(sim);
    /* Detours that turn up again at leaf1 and at leaf2, in opposite directions. */
    route(sim, "leaf3", "host2", 2);
    route(sim, "spine1", "host2", 1);
    route(sim, "leaf1", "host2", 3);
    route(sim, "spine2", "host2", 2);
    route(sim, "leaf4", "host1", 3);
    route(sim, "spine2", "host1", 2);
    route(sim, "leaf2", "host1", 2);
    assert_refused(sim, "will be replaced: a credit loop: ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(repairs_patch_the_routes_and_a_restart_keeps_them),
        sim_test(any_graph_is_adopted_and_repaired),
        sim_test(a_sentinel_in_a_block_of_its_own_costs_no_write),
        sim_test(routes_between_spines_are_added_only_when_needed),
        sim_test(a_switch_that_lacks_a_route_to_the_sm_gets_one),
        sim_test(a_host_that_came_up_between_the_managers_is_added),
        sim_test(a_standby_keeps_them_too),
        sim_test(they_are_rebalanced_only_when_that_is_written),
        sim_test(a_second_switch_over_adopts_again),
        cmocka_unit_test(a_crash_at_any_stage_of_the_switch_over_moves_no_route),
        cmocka_unit_test(random_faults_never_part_the_hosts_of_tables_with_gaps),
        sim_test(a_route_that_does_not_arrive_is_refused),
        sim_test(a_credit_loop_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
