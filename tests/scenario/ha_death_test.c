/* The master dies at every step of a piece of work, and the standby finishes it. A step is a Set, a
 * reply to a host, or a commit on its way: submitted, on one disk, or on both. */
#include "support/ha_scene.h"

#include <infiniband/umad_types.h>

struct progress {
    const struct device_port *master;
    unsigned long sent;
};

static bool count_sent(void *context, const struct device_port *from, const struct mad *mad)
{
    struct progress *progress = context;
    const struct umad_hdr *header = mad->data;

    progress->sent += from == progress->master && (header->method == UMAD_METHOD_SET ||
                                                   header->mgmt_class == UMAD_CLASS_SUBN_ADM);
    return true;
}

/* Kills the master at its nth step from now. Returns false if it had fewer left. */
static bool kill_at_step(struct scene s, unsigned nth)
{
    struct progress progress = {s.a->port, 0};
    int64_t until_us = sim_now_us(s.sim) + SECONDS(2);
    uint64_t last = 0;
    unsigned steps = 0;

    s.sim->fabric->tap = count_sent;
    s.sim->fabric->tap_context = &progress;
    while (steps <= nth && sim_step(s.sim, until_us)) {
        uint64_t now = 1 + progress.sent + s.a->commits + fault_vfs_writes(s.a->disk) +
                       fault_vfs_writes(s.b->disk);

        steps += now != last;
        last = now;
    }
    s.sim->fabric->tap = NULL;
    sim_cut_power(s.a);
    return steps > nth;
}

/* Then the old master returns, and takes the subnet back. */
static void assert_the_standby_finishes(struct scene s, bool was_in_step)
{
    sim_mark(s.sim);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    scene_assert_led_by(s.b);
    if (was_in_step)
        assert_int_equal(sim_logged(s.sim, "may have done more than we know"), 0);
    sim_start(s.a);
    sim_run_until(s.sim, s.a->reached[SM_SUBNET_UP]);
    scene_assert_led_by(s.a);
    sim_mark(s.sim);
}

static void the_master_dies_at_every_step_of_a_bring_up(void **state)
{
    unsigned nth = 0;

    (void)state;
    for (bool midway = true; midway; nth++) {
        struct sim *sim = sim_new(nth);
        struct scene s = {.sim = sim};

        fabric_tree2(sim->fabric, 1, 1, 3);
        s.a = sim_add_sm(sim, "host1", "sm_priority 1");
        s.b = sim_add_sm(sim, "host2", NULL);
        sim_pair(s.a, s.b);
        sim_start(s.a);
        sim_start(s.b);
        sim_run_until(sim, s.a->reached[SM_BECAME_MASTER]);
        midway = kill_at_step(s, nth);
        assert_the_standby_finishes(s, false);
        sim_assert_passes(sim, sim_check_violations(sim));
        sim_free(sim);
    }
    assert_true(nth > 15);
}

static void the_master_dies_at_every_step_of_a_repair(void **state)
{
    struct scene s = scene_up(*state, NULL);
    unsigned nth = 0;

    s.sim->fabric->watch_for_loops = true;
    for (bool midway = true; midway; nth++) {
        fabric_unlink(s.sim->fabric, "leaf3", 3);
        midway = kill_at_step(s, nth);
        assert_the_standby_finishes(s, true);
        fabric_link(s.sim->fabric, "leaf3", 3, "spine1", 3);
        sim_run(s.sim, SECONDS(400)); /* Or the cable would be damped as flapping. */
        sim_settle(s.sim);
    }
    assert_true(nth > 8);
}

static void the_master_dies_at_every_step_of_a_burst_of_joins(void **state)
{
    static const char *const hosts[] = {"host2", "host4", "host5", "host6"};
    static const char *const groups[] = {"ff12:401b:ffff::1", "ff12:401b:ffff::2"};
    struct scene s = scene_up(*state, NULL);
    unsigned nth = 0;

    for (bool midway = true; midway; nth++) {
        const struct host_group *joins[COUNT_OF(hosts) * COUNT_OF(groups)];
        int64_t acknowledged = 0;

        for (size_t i = 0; i < COUNT_OF(joins); i++)
            joins[i] = host_join(fabric_host(s.sim->fabric, hosts[i / 2]), groups[i % 2], 1);
        midway = kill_at_step(s, nth);
        sim_run(s.sim, MILLISECONDS(5));
        for (size_t i = 0; i < COUNT_OF(joins); i++)
            acknowledged += joins[i]->joined;
        assert_true(sim_sql_int(s.b, "SELECT count(*) - 3 FROM mcast_members") >= acknowledged);
        assert_the_standby_finishes(s, true);
        assert_int_equal(sim_sql_int(s.b, "SELECT count(*) - 3 FROM mcast_members"),
                         COUNT_OF(joins));
        for (size_t i = 0; i < COUNT_OF(joins); i++)
            host_leave(joins[i]->host, groups[i % 2]);
        sim_run(s.sim, SECONDS(60));
    }
    assert_true(nth > 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_master_dies_at_every_step_of_a_bring_up),
        sim_test(the_master_dies_at_every_step_of_a_repair),
        sim_test(the_master_dies_at_every_step_of_a_burst_of_joins),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
