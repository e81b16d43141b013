/* A clean handover leaves the two databases equal, whatever goes on meanwhile. */
#include "support/ha_scene.h"

#include <stdio.h>

static void keep_hosts_busy(struct sim *sim, uint64_t *random, int64_t duration_us)
{
    for (int64_t end_us = sim_now_us(sim) + duration_us; sim_now_us(sim) < end_us;) {
        char host[16], group[32];

        snprintf(host, sizeof(host), "host%u", 4 + random_below(random, 3));
        snprintf(group, sizeof(group), "ff12:401b:ffff::%u", 1 + random_below(random, 4));
        if (random_below(random, 2))
            host_join(fabric_host(sim->fabric, host), group, 1);
        else
            host_leave(fabric_host(sim->fabric, host), group);
        if (random_below(random, 30) == 0)
            port_retrain(fabric_end_port(sim->fabric, "host2"));
        sim_run(sim, random_below(random, 4000));
    }
}

static void handovers_under_load_never_diverge(void **state)
{
    struct scene s = scene_up(*state, "history_max_mib 1");
    uint64_t random = 1;

    for (unsigned round = 0; round < 12; round++) {
        s.a->commit_us = random_below(&random, 20000);
        s.b->commit_us = random_below(&random, 20000);
        s.sim->connection_us = random_below(&random, 20000);
        keep_hosts_busy(s.sim, &random, MILLISECONDS(30));
        sim_stop(s.a);
        keep_hosts_busy(s.sim, &random, MILLISECONDS(100));
        sim_run_until(s.sim, s.a->life == SIM_DEAD);
        sim_start(s.a);
        while (sim_master(s.sim) != s.a)
            keep_hosts_busy(s.sim, &random, MILLISECONDS(1));
        sim_settle(s.sim);
        assert_int_equal(sim_logged(s.sim, "diverged"), 0);
    }
    scene_assert_led_by(s.a);
}

/* The database writer writes by itself to prune history, or to record a step of the clock. */
static void the_db_writer_writes_nothing_behind_the_last_commit(void **state)
{
    struct scene s = scene_up(*state, NULL);

    s.sim->connection_us = MILLISECONDS(50);
    sim_set_clock(s.a, 0); /* Wakes it in a second, while a join waits for the standby. */
    sim_run(s.sim, MILLISECONDS(920));
    host_join(fabric_host(s.sim->fabric, "host6"), SCENE_GROUP, 1);
    sim_run(s.sim, MILLISECONDS(5));
    sim_stop(s.a);
    sim_run(s.sim, MILLISECONDS(70));
    sim_set_clock(s.a, 60000);
    scene_assert_led_by(s.b);
    sim_start(s.a);
    scene_assert_led_by(s.a);
    assert_int_equal(sim_logged(s.sim, "diverged"), 0);
}

static void a_standby_that_is_left_out_is_let_in_for_a_handover(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (unsigned round = 0; round < 6; round++) {
        sim_run_until(s.sim, s.a->pair.in_step);
        sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
        (round % 2 ? sim_leave : sim_join)(s.sim, "host6", SCENE_GROUP);
        sim_set_connection(s.sim, SIM_CONNECTION_UP);
    }
    sim_run(s.sim, SECONDS(2));
    assert_false(s.a->pair.in_step);
    sim_stop(s.a);
    scene_assert_led_by(s.b);
    assert_int_equal(sim_logged(s.sim, "reading the whole subnet"), 0);
}

static void a_wait_for_the_standby_is_never_blamed_on_the_disk(void **state)
{
    struct scene s = scene_up(*state, "commit_timeout_ms 500");

    sim_set_connection(s.sim, SIM_CONNECTION_STALLED);
    assert_int_equal(sim_join(s.sim, "host6", SCENE_GROUP), 0);
    assert_int_equal(sim_logged(s.sim, "check the disk"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(handovers_under_load_never_diverge),
        sim_test(the_db_writer_writes_nothing_behind_the_last_commit),
        sim_test(a_standby_that_is_left_out_is_let_in_for_a_handover),
        sim_test(a_wait_for_the_standby_is_never_blamed_on_the_disk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
