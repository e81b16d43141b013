/* Cables that flap where no route can avoid them, and hosts that merely reboot. */
#include "sim/sim.h"
#include "support/smq.h"

#define FLAPPING "SELECT count(*) FROM notes WHERE kind = 'flapping_cable'"

static struct sim_sm *bring_up(struct sim *sim, unsigned n_spines)
{
    fabric_tree2(sim->fabric, 2, n_spines, 2);
    return sim_bring_up(sim, "host1", "scrub_rate 0");
}

static void bounce(struct sim *sim, const char *device, unsigned port, unsigned times,
                   int64_t apart_us)
{
    while (times--) {
        port_retrain(fabric_port(sim->fabric, device, port));
        sim_run(sim, apart_us);
    }
}

static void a_flapping_host_cable_is_a_warning_until_it_has_been_steady(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, 2);

    bounce(sim, "host3", 1, 5, SECONDS(5));
    assert_contains(smq_ok(sm->db_path, "smq --csv problems"),
                    "warning,flapping_cable,host3/1,\"the cable to leaf2/1 was lost three times");
    assert_contains(smq_ok(sm->db_path, "smq --csv host host3"), "flapping cable,PROBLEM");
    assert_int_equal(sim_logged(sim, "leaf2/1 - host3/1 was lost three times"), 1);
    sim_restart(sm);
    sim_run(sim, SECONDS(14 * 60));
    assert_int_equal(sim_sql_int(sm, FLAPPING), 1);
    sim_run(sim, SECONDS(90));
    assert_int_equal(sim_sql_int(sm, FLAPPING), 0);
    assert_string_equal(sim_sql(sm, "SELECT cause FROM changes ORDER BY id DESC LIMIT 1"),
                        "a cable has stopped flapping");
}

static void so_is_one_that_drops_every_few_minutes(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, 2);

    bounce(sim, "host3", 1, 9, SECONDS(180));
    assert_int_equal(sim_sql_int(sm, FLAPPING), 0);
    bounce(sim, "host3", 1, 1, SECONDS(180));
    assert_int_equal(sim_sql_int(sm, FLAPPING), 1);
}

static void so_is_a_switchs_only_cable(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, 1);

    bounce(sim, "leaf2", 3, 4, SECONDS(5));
    assert_int_equal(sim_sql_int(sm, FLAPPING), 1);
}

static void a_host_that_reboots_now_and_then_is_no_problem(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, 2);

    for (unsigned boot = 0; boot < 5; boot++) {
        bounce(sim, "host3", 1, 4, SECONDS(45));
        sim_run(sim, SECONDS(20 * 60));
    }
    assert_int_equal(sim_sql_int(sm, "SELECT max(losses) FROM cables"), 20);
    assert_int_equal(sim_logged(sim, "was lost"), 0);
    assert_string_equal(smq_ok(sm->db_path, "smq --no-header problems"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_flapping_host_cable_is_a_warning_until_it_has_been_steady),
        sim_test(so_is_one_that_drops_every_few_minutes),
        sim_test(so_is_a_switchs_only_cable),
        sim_test(a_host_that_reboots_now_and_then_is_no_problem),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
