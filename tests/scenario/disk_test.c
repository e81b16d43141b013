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

static void after_a_crash_the_missing_marks_give_the_stale_rows_away(void **state)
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_stalled_disk_stops_promises_but_not_repairs),
        sim_test(after_a_crash_the_missing_marks_give_the_stale_rows_away),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
