/* What a standby has ready, and how soon it may serve. */
#include "support/ha_scene.h"

/* The switches take so long that a takeover's checks of them outlast its polls. */
static void slow_switches_down(struct sim *sim)
{
    for_each_item (device, &sim->fabric->devices)
        if ((*device)->type == IB_SWITCH)
            (*device)->service_us = MILLISECONDS(60);
}

static void the_sa_answers_before_the_switches_are_checked(void **state)
{
    struct scene s = scene_up(*state, NULL);
    struct host *host = fabric_host(s.sim->fabric, "host5");

    slow_switches_down(s.sim);
    sim_kill(s.a);
    sim_run_until(s.sim, sm_state(s.b->core) == IB_SM_MASTER);
    host->sa_lid = (uint16_t)fabric_lid(s.sim->fabric, "host3");
    assert_int_equal(sim_path(s.sim, "host5", "host6", 0)->status, 0);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
    assert_int_equal(s.sim->fabric->counters.all_sets, 0);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    scene_assert_led_by(s.b);
}

/* Its replication connection is still open. Deposing it would make every host join again twice. */
static void a_paused_master_may_wake_until_the_switches_are_checked(void **state)
{
    struct scene s = scene_up(*state, NULL);

    slow_switches_down(s.sim);
    sim_freeze(s.a);
    sim_run_until(s.sim, sim_logged(s.sim, "has fallen silent"));
    sim_run(s.sim, MILLISECONDS(300));
    sim_thaw(s.a);
    scene_assert_led_by(s.a);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
    assert_int_equal(s.sim->fabric->counters.all_sets, 0);
}

/* Every poll is lost, by either route, and only a discovery finds the way round. */
static void a_master_behind_a_cut_route_is_not_taken_for_dead(void **state)
{
    struct scene s = scene_up(*state, NULL);
    int64_t until_us = sim_now_us(s.sim) + SECONDS(5);

    s.a->job_us = SECONDS(3);
    sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
    fabric_unlink(s.sim->fabric, "leaf1", 3);
    fabric_unlink(s.sim->fabric, "leaf1", 4);
    fabric_link(s.sim->fabric, "leaf1", 5, "spine2", 4);
    while (sim_step(s.sim, until_us))
        assert_int_not_equal(sm_state(s.b->core), IB_SM_MASTER);
    assert_int_equal(sim_logged(s.sim, "has fallen silent"), 1);
}

static void a_standby_that_has_followed_repairs_writes_no_route(void **state)
{
    struct scene s = scene_up(*state, NULL);

    fabric_unlink(s.sim->fabric, "leaf3", 3);
    sim_settle(s.sim);
    fabric_unlink(s.sim->fabric, "host6", 1);
    sim_run(s.sim, MILLISECONDS(50));
    fabric_link(s.sim->fabric, "leaf3", 3, "spine1", 3);
    sim_settle(s.sim);
    sim_mark(s.sim);
    sim_kill(s.a);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    scene_assert_led_by(s.b);
    scene_assert_nothing_reprogrammed(s.sim, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(the_sa_answers_before_the_switches_are_checked),
        sim_test(a_paused_master_may_wake_until_the_switches_are_checked),
        sim_test(a_master_behind_a_cut_route_is_not_taken_for_dead),
        sim_test(a_standby_that_has_followed_repairs_writes_no_route),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
