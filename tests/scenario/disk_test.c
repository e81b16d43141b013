/* A disk that fails or stalls must not take the fabric down. */
#include "sim/sim.h"

static unsigned top_of(const struct sim *sim, const char *name)
{
    return (unsigned)ib_get(fabric_device(sim->fabric, name)->switch_info, SI_LFT_TOP);
}

static void carry_on_without_a_disk(struct sim *sim)
{
    sim_mark(sim);
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_run(sim, SECONDS(10));
    sim_assert_passes(sim, fabric_check(fabric_end_port(sim->fabric, "host1")));
    assert_true(sim_logged(sim, "check the disk"));
    assert_int_equal(top_of(sim, "leaf1"), 11);
    assert_int_equal(sim_path(sim, "host2", "host3", 0)->status, 0);
    assert_int_not_equal(sim_join(sim, "host2", IPOIB_BROADCAST), 0);

    fabric_add_host(sim->fabric, "newcomer", 1);
    fabric_link(sim->fabric, "newcomer", 1, "leaf2", 5);
    sim_run(sim, SECONDS(10));
    assert_int_equal(fabric_lid(sim->fabric, "newcomer"), 0);
}

static void a_stalled_disk_stops_promises_but_not_repairs(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int64_t usual_us = sm->commit_us;

    sm->commit_us = SECONDS(60);
    carry_on_without_a_disk(sim);
    sm->commit_us = usual_us;
    sim_run(sim, SECONDS(60));
    sim_assert_healthy(sim);
    assert_int_equal(top_of(sim, "leaf1"), 63);
}

static void after_a_crash_the_missing_sentinels_give_the_stale_rows_away(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int64_t usual_us = sm->commit_us;

    sm->commit_us = SECONDS(600);
    carry_on_without_a_disk(sim);
    sim_kill(sm);
    sm->commit_us = usual_us;
    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    sim_assert_healthy(sim);
    assert_int_equal(sim_logged(sim, "reading the whole subnet"), 1);
}

static void routes_do_not_lead_into_a_new_switch_that_is_left_down(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sm->commit_us = SECONDS(600);
    fabric_add_switch(sim->fabric, "spare", 8);
    fabric_link(sim->fabric, "spare", 1, "leaf1", 6);
    fabric_link(sim->fabric, "spare", 2, "leaf2", 6);
    sim_run(sim, SECONDS(30));
    assert_int_equal(fabric_lid(sim->fabric, "spare"), 0);
    for (unsigned port = 1; port <= 4; port++)
        assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host1"),
                                    fabric_port(sim->fabric, "leaf2", port)->peer, 0xffff, 0));
}

static void p_keys_that_waited_for_the_disk_are_sent_once_it_is_back(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct device_port *host = fabric_end_port(sim->fabric, "host3");

    sim_set_disk(sm, DISK_FAILING);
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; blue=0x10: ALL=full;");
    sim_reload(sm);
    sim_run(sim, SECONDS(10));
    assert_int_equal(port_pkey(host, 1), 0);
    sim_set_disk(sm, DISK_SOUND);
    sim_run(sim, SECONDS(10));
    assert_int_equal(port_pkey(host, 1), 0x8010);
    sim_assert_healthy(sim);
}

static void a_start_without_rows_or_disk_leaves_a_running_fabric_running(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_kill(sm);
    sim_remove_database(sm);
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_BECAME_MASTER] == 2);
    sim_set_disk(sm, DISK_FAILING);
    sim_run(sim, SECONDS(30));
    sim_assert_passes(sim, fabric_check(fabric_end_port(sim->fabric, "host1")));
    sim_set_disk(sm, DISK_SOUND);
    sim_run(sim, SECONDS(10));
    sim_assert_healthy(sim);
}

static void a_disk_that_fails_twice_does_not_vouch_for_stale_rows(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_set_disk(sm, DISK_FAILING);
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_run(sim, SECONDS(5));
    sim_set_disk(sm, DISK_SOUND);
    int64_t n_links = sim_sql_int(sm, "SELECT count(*) FROM links");
    unsigned stored_top = top_of(sim, "leaf1");

    sim_run_until(sim, sim_sql_int(sm, "SELECT count(*) FROM links") < n_links);
    sim_set_disk(sm, DISK_FAILING);
    sim_run(sim, SECONDS(5));
    fabric_unlink(sim->fabric, "leaf3", 3);
    sim_run(sim, SECONDS(5));
    assert_int_not_equal(top_of(sim, "leaf1"), stored_top);
    sim_kill(sm);
    sim_set_disk(sm, DISK_SOUND);
    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    /* Only an SM that distrusts its rows reads the tables of a host that has not changed. */
    assert_true(fabric_device(sim->fabric, "host2")->n_gets > 4);
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_stalled_disk_stops_promises_but_not_repairs),
        sim_test(after_a_crash_the_missing_sentinels_give_the_stale_rows_away),
        sim_test(routes_do_not_lead_into_a_new_switch_that_is_left_down),
        sim_test(p_keys_that_waited_for_the_disk_are_sent_once_it_is_back),
        sim_test(a_start_without_rows_or_disk_leaves_a_running_fabric_running),
        sim_test(a_disk_that_fails_twice_does_not_vouch_for_stale_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
