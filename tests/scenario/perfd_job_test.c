/* smq job reports what was counted on a cable only while the job's routes crossed it. */
#include "perfd_rig.h"

#include "support/job.h"

struct uplink {
    unsigned port, other_port;
    char bad[64];
};

/* Of leaf1: the one that host2 and host4 use, both ways. */
static struct uplink start(struct rig *rig)
{
    struct uplink uplink;

    rig_start(rig, "");
    uplink.port = (unsigned)sim_sql_int(rig->sm,
                                        "SELECT port FROM routes JOIN nodes ON guid = switch_guid "
                                        "WHERE name = 'leaf1' AND routes.lid = %u",
                                        fabric_lid(rig->sim->fabric, "host4"));
    uplink.other_port = 7 - uplink.port;
    snprintf(uplink.bad, sizeof(uplink.bad), "warning,bad_cable,leaf1/%u - spine%u/1", uplink.port,
             uplink.port - 2);
    rig_sweep(rig);
    return uplink;
}

static long now_s(struct rig *rig)
{
    sim_run(rig->sim, SECONDS(2));
    return (long)(sim_now_at_ms(rig->sim) / 1000);
}

static void a_bad_cable_is_found_on_the_path_and_in_the_period(void **state)
{
    struct rig *rig = *state;
    struct uplink uplink = start(rig);
    long before = now_s(rig);

    assert_string_equal(job_ask(rig->sm, "host[2,4]"), "");
    rig_counters(rig, "leaf1", uplink.port)[SYMBOL_ERRORS] += 5000;
    rig_sweep(rig);
    long after = now_s(rig);

    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[2,4]"), uplink.bad);
    assert_contains(job_ask(rig->sm, "host[2,4] from=@%ld to=@%ld", before, after), uplink.bad);
    assert_string_equal(job_ask(rig->sm, "host[2,4] at=@%ld", before), "");
    assert_string_equal(job_ask(rig->sm, "host[2,4] since=@%ld", after), "");
    assert_string_equal(job_ask(rig->sm, "host[1,3] since=@%ld", before), "");
}

static void errors_from_before_a_reroute_onto_a_cable_are_not_the_jobs(void **state)
{
    struct rig *rig = *state;
    struct uplink uplink = start(rig);
    long before = now_s(rig);

    rig_counters(rig, "leaf1", uplink.port)[SYMBOL_ERRORS] += 5000;
    rig_sweep(rig);
    now_s(rig);
    fabric_unlink(rig->sim->fabric, "leaf1", uplink.other_port);
    sim_settle(rig->sim);
    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[1,3] since=@%ld", before), "routes moved");
    assert_lacks(job_ask(rig->sm, "host[1,3] since=@%ld", before), uplink.bad);
    rig_counters(rig, "leaf1", uplink.port)[SYMBOL_ERRORS] += 5000;
    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[1,3] since=@%ld", before), uplink.bad);
    assert_contains(job_ask(rig->sm, "host[1,3] since=@%ld", before), "SymbolErrorCounter +5000");
}

static void congestion_is_found_on_the_path(void **state)
{
    struct rig *rig = *state;
    struct uplink uplink = start(rig);
    long before = now_s(rig);

    rig_counters(rig, "leaf1", uplink.port)[XMIT_DISCARDS] += 5000;
    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[2,4] since=@%ld", before), "warning,congestion,leaf1/");
    assert_string_equal(job_ask(rig->sm, "host[1,3] since=@%ld", before), "");
}

static void a_saturated_counter_does_not_pass_for_no_congestion(void **state)
{
    struct rig *rig = *state;

    rig_counters(rig, "leaf2", 2)[XMIT_DISCARDS] = UINT16_MAX;
    rig_counters(rig, "leaf1", 2)[XMIT_WAIT] = UINT32_MAX;
    start(rig);
    assert_string_equal(job_ask(rig->sm, "host[2,4]"),
                        "unknown,unread_counters,leaf1/2,\"its count of discards or of waiting is "
                        "saturated, and may hide congestion; so are those of 1 more ports on "
                        "these routes\"\n");
    assert_string_equal(job_ask(rig->sm, "host[1,3]"), "");
}

static void times_without_counters_are_said(void **state)
{
    struct rig *rig = *state;

    start(rig);
    long before = now_s(rig);

    assert_contains(job_ask(rig->sm, "host[2,4] since=1"), "counters start at");
    assert_contains(job_ask(rig->sm, "host[2,4] since=@%ld", before), "no counters were read in");
    sim_run(rig->sim, SECONDS(3600));
    assert_contains(job_ask(rig->sm, "host[2,4]"), "no counters have been read since");
    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[2,4] since=@%ld", before), "62 minutes apart");
}

static void a_port_that_was_not_read_is_unknown(void **state)
{
    struct rig *rig = *state;

    start(rig);
    long before = now_s(rig);

    fabric_device(rig->sim->fabric, "host4")->performance = IGNORED;
    rig_sweep(rig);
    assert_string_equal(job_ask(rig->sm, "host[2,4]"),
                        "unknown,unread_counters,leaf2/2 - host4/1,host4/1 does not answer\n");
    assert_string_equal(job_ask(rig->sm, "host[2,3] since=@%ld", before), "");
    fabric_device(rig->sim->fabric, "host4")->performance = SUPPORTED;
    rig_sweep(rig);
    assert_contains(job_ask(rig->sm, "host[2,4] since=@%ld", before), "unread_counters,some ports");
}

static int teardown(void **state)
{
    job_forget();
    return rig_teardown(state);
}

#define job_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(a_bad_cable_is_found_on_the_path_and_in_the_period),
        job_test(errors_from_before_a_reroute_onto_a_cable_are_not_the_jobs),
        job_test(congestion_is_found_on_the_path),
        job_test(a_saturated_counter_does_not_pass_for_no_congestion),
        job_test(times_without_counters_are_said),
        job_test(a_port_that_was_not_read_is_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
