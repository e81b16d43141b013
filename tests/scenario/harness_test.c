/* The harness's own checks can fail. */
#include "sim/sim.h"

#include <string.h>

static void assert_complains(const char *fault, const char *words)
{
    assert_non_null(fault);
    assert_non_null(strstr(fault, words));
}

static void rows_that_differ_from_the_devices_are_noticed(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "qos TRUE");

    port_block(fabric_port(sim->fabric, "leaf2", 1), TABLE_SL2VL, 3)[0] ^= 1;
    assert_complains(sim_check_rows(sm), "leaf2/1 does not hold");
    port_block(fabric_end_port(sim->fabric, "host2"), TABLE_PKEY, 0)[3] = 7;
    assert_complains(sim_check_rows(sm), "pkeys:");
    device_set_route(fabric_device(sim->fabric, "spine1"), fabric_lid(sim->fabric, "host1"), 2);
    assert_complains(sim_check_rows(sm), "routes:");
    port_retrain(fabric_port(sim->fabric, "spine1", 1));
    assert_complains(sim_check_rows(sm), "ports:");
    fabric_unlink(sim->fabric, "host4", 1);
    assert_complains(sim_check_rows(sm), "nodes:");
}

static void a_lost_join_and_a_broken_tree_are_noticed(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_back_up(sm, "before");
    assert_int_equal(sim_join(sim, "host2", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    assert_null(sim_check_joins(sm));

    memset(port_block(fabric_port(sim->fabric, "leaf2", 0), TABLE_MFT, 0), 0, IB_SMP_DATA_SIZE);
    assert_complains(sim_check_joins(sm), "does not get from");
    sim_kill(sm);
    sim_restore(sm, "before");
    assert_complains(sim_check_joins(sm), "no row says so");
}

static void copies_that_differ_are_noticed(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *a = sim_add_sm(sim, "host1", NULL), *b = sim_add_sm(sim, "host3", NULL);

    sim_pair(a, b);
    sim_start(a);
    sim_start(b);
    sim_settle(sim);
    assert_null(sim_check_copies(a, b));

    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
    assert_complains(sim_check_copies(a, b), "is only in");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(rows_that_differ_from_the_devices_are_noticed),
        sim_test(a_lost_join_and_a_broken_tree_are_noticed),
        sim_test(copies_that_differ_are_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
