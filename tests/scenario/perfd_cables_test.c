/* Which cables are blamed, and which are not. */
#include "perfd_rig.h"

#include "sim/command.h"

#include <infiniband/umad_sm.h>

#define BAD "SELECT level, subject FROM problems WHERE kind = 'bad_cable'"
#define WHY "SELECT detail FROM problems WHERE kind = 'bad_cable'"
#define EXCUSES "SELECT DISTINCT excuse FROM port_errors"
#define CONGESTED "SELECT level, subject, detail FROM problems WHERE kind = 'congestion'"
#define TRUNK "warning|leaf1/3 - spine1/1"

static struct device_port *port_of(struct rig *rig, const char *device, unsigned number)
{
    return fabric_port(rig->sim->fabric, device, number);
}

/* What the far end counts as a link dies. */
static void add_burst(struct device_port *port)
{
    port->counters[SYMBOL_ERRORS] += 20000;
    port->counters[INTEGRITY_ERRORS]++;
    port->counters[XMIT_DISCARDS] += 500;
}

static void add_traffic(struct rig *rig)
{
    for_each_item (device, &rig->sim->fabric->devices)
        for (unsigned number = 1; number <= (*device)->n_ports; number++)
            (*device)->ports[number].counters[XMIT_DATA] += 1000;
    rig_sweep(rig);
}

/* 4x EDR may have 1e-12 * 100e9 * 7500 = 750 errors in a window. */
static void errors_are_judged_at_once_against_a_whole_windows_allowance(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    rig_counters(rig, "spine1", 1)[SYMBOL_ERRORS] = 750;
    rig_sweep(rig);
    assert_rows(rig, BAD, "");
    assert_rows(rig, "SELECT verdict, errors FROM cable_verdicts", "ok|750");
    rig_counters(rig, "spine1", 1)[SYMBOL_ERRORS] += 150;
    rig_sweep(rig);
    assert_rows(rig, BAD, TRUNK);
    assert_rows(
        rig, WHY,
        "spine1/1 SymbolErrorCounter +900 (error rate 1.2e-12, limit 1e-12); drain it, then "
        "clean and reseat both ends, or replace it");
    assert_string_equal(rig_sql_at(rig, "30s ago", BAD), "");

    sim_run(rig->sim, SECONDS(7500));
    rig_sweep(rig);
    assert_rows(rig, BAD, "");
    assert_contains(smq_ok(rig->sm->db_path, "smq --csv errors"), "\nbad,leaf1/3 - spine1/1,900,");
    assert_lacks(smq_ok(rig->sm->db_path, "smq --csv errors --since 2026-01-01T01:00"), "leaf1");
}

static void the_allowance_follows_the_speed_and_the_policy(void **state)
{
    struct rig *rig = *state;

    port_set_speed(port_of(rig, "leaf1", 3), NDR, 4);
    port_set_speed(port_of(rig, "spine1", 1), NDR, 4);
    port_set_speed(port_of(rig, "host2", 1), HDR, 2);
    port_set_speed(port_of(rig, "leaf1", 2), HDR, 2);
    rig_start(rig, "");
    rig_counters(rig, "leaf1", 2)[RCV_ERRORS] = 10;
    rig_counters(rig, "leaf1", 3)[RCV_ERRORS] = 100;
    rig_counters(rig, "leaf1", 4)[RCV_ERRORS] = 600;
    rig_sweep(rig);
    assert_rows(rig, "SELECT verdict, cable FROM cable_verdicts",
                "bad|leaf1/3 - spine1/1\nbad|leaf1/2 - host2/1\nok|leaf1/4 - spine2/1");
    sim_set_options(rig->sm, "bad_cable_error_rate 1e-13\nbad_cable_error_rate_hdr 5E-14\n");
    sim_reload(rig->sm);
    sim_settle(rig->sim);
    assert_rows(rig, BAD, "warning|leaf1/4 - spine2/1");
}

/* The counter has 8 bits, so it would fill before it reached any link's allowance of errors. */
static void a_link_that_keeps_retraining_is_bad(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    rig_counters(rig, "spine1", 1)[LINK_RECOVERIES] = 9;
    rig_sweep(rig);
    assert_rows(rig, BAD, "");
    rig_counters(rig, "spine1", 1)[LINK_RECOVERIES]++;
    rig_sweep(rig);
    assert_rows(rig, BAD, TRUNK);
    assert_contains(rig_sql(rig, WHY), "spine1/1 LinkErrorRecoveryCounter +10 (10 in 125 minutes)");
    sim_set_options(rig->sm, "bad_cable_recoveries 11\n");
    sim_reload(rig->sm);
    sim_settle(rig->sim);
    assert_rows(rig, BAD, "");
    sim_run(rig->sim, SECONDS(8 * 3600));
    rig_counters(rig, "spine1", 1)[LINK_RECOVERIES] += 30;
    rig_sweep(rig);
    assert_rows(rig, BAD, "");
}

static void a_threshold_is_stored_only_if_set_and_a_bad_one_is_refused(void **state)
{
    static const char *const bad[] = {"0", "12", "-1e-12", "nan", "1e-12x", "1e-400"};
    static const char stored[] =
        "SELECT text GLOB '*bad_cable*', error_rate FROM policy, thresholds "
        "WHERE kind = 'options'";
    struct rig *rig = *state;

    rig_start(rig, "bad_cable_error_rate 0.000000000001");
    assert_rows(rig, stored, "0|1.0e-12");
    sim_set_options(rig->sm, "bad_cable_error_rate\t2.5e-13  # stricter\r\n");
    sim_reload(rig->sm);
    sim_settle(rig->sim);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char *options = xasprintf("bad_cable_error_rate %s\n", bad[i]);

        sim_mark(rig->sim);
        sim_set_options(rig->sm, options);
        sim_reload(rig->sm);
        sim_settle(rig->sim);
        assert_true(sim_logged(rig->sim, "valid values are 1e-20 to 1e-3"));
        free(options);
    }
    assert_rows(rig, stored, "1|2.5e-13");
}

static void errors_of_a_long_gap_are_spread_over_it(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    sim_run(rig->sim, SECONDS(8 * 3600));
    rig_counters(rig, "leaf1", 3)[SYMBOL_ERRORS] = 2000;
    rig_sweep(rig);
    assert_rows(rig, "SELECT verdict, errors FROM cable_verdicts", "ok|2000");
}

static void two_link_downs_in_a_day_are_bad(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    for (int times = 0; times < 2; times++) {
        assert_rows(rig, BAD, "");
        sim_run(rig->sim, SECONDS(3600));
        port_retrain(port_of(rig, "leaf1", 3));
        port_retrain(port_of(rig, "host3", 1));
        rig_sweep(rig);
    }
    assert_rows(rig, BAD, TRUNK "\nwarning|leaf2/1 - host3/1");
    assert_contains(rig_sql(rig, WHY), "host3/1 LinkDownedCounter +2 (2 in a day)");
    sim_run(rig->sim, SECONDS(23 * 3600));
    rig_sweep(rig);
    assert_rows(rig, BAD, "");
}

static void a_rebooting_host_or_switch_leaves_its_cables_blameless(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;

    rig_start(rig, "");
    for (int times = 0; times < 3; times++) {
        add_traffic(rig);
        fabric_power_off(fabric, "host3");
        add_burst(port_of(rig, "leaf2", 1));
        port_raise_trap(
            port_of(rig, "leaf2", 0), UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP,
            (uint8_t[54]){[2] = 0, [3] = (uint8_t)fabric_lid(fabric, "leaf2"), [4] = 1});
        if (times) {
            rig_sweep(rig);
            rig_restart(rig);
            assert_rows(rig, BAD, "");
        }
        fabric_power_on(fabric, "host3");
        fabric_reboot(fabric, "spine2");
        add_burst(port_of(rig, "leaf1", 4));
        rig_sweep(rig);
        port_retrain(port_of(rig, "host3", 1)); /* The driver takes over. */
        rig_sweep(rig);
        sim_run(rig->sim, SECONDS(3600));
    }
    rig_sweep(rig);
    assert_rows(rig, "SELECT kind FROM notes", "flow_control");
    assert_rows(rig, EXCUSES, "reboot");
    assert_rows(rig, BAD, "");
    assert_rows(rig, CONGESTED, "");
    rig_counters(rig, "leaf2", 1)[SYMBOL_ERRORS] += 1000;
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf2/1 - host3/1");
}

struct ambush {
    struct rig *rig;
    unsigned asked;
};

/* Once host3 has answered, and before its switch's port is read. */
static bool shut_down_mid_sweep(void *context, const struct device_port *from,
                                const struct mad *mad)
{
    struct ambush *ambush = context;
    struct fabric *fabric = ambush->rig->sim->fabric;
    const struct umad_hdr *header = mad->data;

    (void)from;
    if (header->mgmt_class != UMAD_CLASS_PERF_MGMT ||
        mad->address.lid != fabric_lid(fabric, "leaf2") || ((const uint8_t *)mad->data)[65] != 1)
        return true;
    if (++ambush->asked == 2) {
        sim_freeze(ambush->rig->sm);
        fabric_power_off(fabric, "host3");
        add_burst(port_of(ambush->rig, "leaf2", 1));
    }
    return ambush->asked > 1;
}

static void a_shutdown_in_the_middle_of_a_sweep_is_not_blamed(void **state)
{
    struct rig *rig = *state;
    struct ambush ambush = {rig, 0};

    rig_start(rig, "");
    rig->sim->fabric->tap = shut_down_mid_sweep;
    rig->sim->fabric->tap_context = &ambush;
    rig_sweep(rig);
    rig->sim->fabric->tap = NULL;
    sim_thaw(rig->sm);
    assert_rows(rig, EXCUSES, "not back yet");
}

static void our_own_link_restarts_are_not_blamed(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    for (unsigned vls = 1; vls <= 3; vls++) {
        char *options = xasprintf("scrub_rate 0\nmax_op_vls %u", vls);

        sim_set_options(rig->sm, options);
        sim_reload(rig->sm);
        add_burst(port_of(rig, "leaf2", 1));
        rig_sweep(rig);
        free(options);
    }
    assert_rows(rig, "SELECT max(LinkDownedCounter) >= 3 FROM port_counters", "1");
    assert_rows(rig, EXCUSES, "link restart");
    assert_rows(rig, BAD, "");
}

static void an_end_that_never_answers_does_not_excuse_for_ever(void **state)
{
    struct rig *rig = *state;

    fabric_device(rig->sim->fabric, "host3")->performance = IGNORED;
    rig_start(rig, "");
    port_retrain(port_of(rig, "host3", 1));
    rig_sweep(rig);
    rig_sweep(rig);
    assert_rows(rig, EXCUSES, "presumed reboot");
    add_burst(port_of(rig, "leaf2", 1));
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf2/1 - host3/1");
}

static void work_on_a_drained_cable_is_not_blamed(void **state)
{
    struct rig *rig = *state;

    rig->sm = sim_add_sm(rig->sim, "host1", NULL);
    sim_set_file(rig->sm, "/drain", "cable leaf1/3\n");
    rig_start(rig, "drain_file /drain");
    for (int times = 0; times < 2; times++) {
        port_retrain(port_of(rig, "leaf1", 3));
        rig_sweep(rig);
    }
    assert_rows(rig, EXCUSES, "drained");
    add_burst(port_of(rig, "leaf1", 3));
    rig_sweep(rig);
    assert_rows(rig, BAD, "notice|leaf1/3 - spine1/1");
}

static void a_cable_that_is_replaced_while_drained_starts_afresh(void **state)
{
    struct rig *rig = *state;

    rig->sm = sim_add_sm(rig->sim, "host1", NULL);
    sim_set_file(rig->sm, "/drain", "cable leaf1/3\n");
    rig_start(rig, "drain_file /drain");
    add_burst(port_of(rig, "leaf1", 3));
    add_burst(port_of(rig, "leaf2", 3));
    port_raise_trap(port_of(rig, "spine1", 0), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                    (uint8_t[54]){[3] = (uint8_t)fabric_lid(rig->sim->fabric, "spine1"), [4] = 1});
    rig_sweep(rig);
    rig_sweep(rig);
    assert_rows(rig, "SELECT subject FROM problems WHERE detail LIKE '%drain it%'",
                "leaf2/3 - spine1/2");

    port_retrain(port_of(rig, "leaf1", 3));
    port_retrain(port_of(rig, "leaf2", 3));
    rig_sweep(rig);
    rig_counters(rig, "leaf1", 3)[SYMBOL_ERRORS]++;
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf2/3 - spine1/2");
    assert_contains(smq_ok(rig->sm->db_path, "smq --csv errors"), "\nbad,leaf1/3 - spine1/1,");

    add_burst(port_of(rig, "leaf1", 3));
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf2/3 - spine1/2\nnotice|leaf1/3 - spine1/1");
}

static void command_port(struct rig *rig, enum command_verb verb, const char *device, unsigned port)
{
    struct command command = sim_hardware_command(rig->sim, verb, device, port);

    command.force = true;
    sim_command_done(rig->sm, command);
}

/* A sweep sees host2's cable disabled. That of host3 is back before the next. */
static void a_hosts_cable_that_is_replaced_while_disabled_starts_afresh(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    add_burst(port_of(rig, "leaf1", 2));
    add_burst(port_of(rig, "host3", 1));
    add_burst(port_of(rig, "host4", 1));
    port_raise_trap(port_of(rig, "leaf1", 0), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                    (uint8_t[54]){[3] = (uint8_t)fabric_lid(rig->sim->fabric, "leaf1"), [4] = 2});
    rig_sweep(rig);
    command_port(rig, COMMAND_DISABLE, "host2", 1);
    add_burst(port_of(rig, "leaf1", 2));
    rig_sweep(rig);
    assert_rows(rig, "SELECT count(*) FROM problems WHERE kind = 'bad_cable'", "3");

    command_port(rig, COMMAND_ENABLE, "host2", 1);
    command_port(rig, COMMAND_DISABLE, "leaf2", 1);
    add_burst(port_of(rig, "leaf2", 1));
    command_port(rig, COMMAND_ENABLE, "leaf2", 1);
    rig_sweep(rig);
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf2/2 - host4/1");
    assert_string_equal(
        rig_sql_at(rig, "150s ago", "SELECT count(*) FROM problems WHERE kind = 'bad_cable'"), "3");
    assert_contains(smq_ok(rig->sm->db_path, "smq --csv errors"), "\nbad,leaf1/2 - host2/1,20001,");

    add_burst(port_of(rig, "host2", 1));
    rig_sweep(rig);
    assert_rows(rig, BAD, "warning|leaf1/2 - host2/1\nwarning|leaf2/2 - host4/1");
}

static void traps_and_flapping_need_no_counters(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;

    rig->sm = sim_bring_up(rig->sim, "host1", "scrub_rate 0");
    port_raise_trap(port_of(rig, "leaf1", 0), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                    (uint8_t[54]){[3] = (uint8_t)fabric_lid(fabric, "leaf1"), [4] = 3});
    for (int times = 0; times < 3; times++) {
        port_retrain(port_of(rig, "leaf2", 4));
        port_retrain(port_of(rig, "host2", 1));
        sim_run(rig->sim, SECONDS(5));
    }
    assert_rows(rig, "SELECT cable, faults FROM cable_verdicts WHERE verdict = 'bad' ORDER BY 1",
                "leaf1/2 - host2/1|flaps: lost three times in a minute\n"
                "leaf1/3 - spine1/1|leaf1/3 reports too many link errors (trap 129)\n"
                "leaf2/4 - spine2/2|flaps, and is kept out of the routes");
}

static void a_link_below_what_its_ports_allow_is_found(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;

    port_set_speed(port_of(rig, "host4", 1), QDR, 4); /* An older adapter is no fault. */
    for (unsigned end = 0; end < 2; end++) {
        ib_put(port_of(rig, end ? "leaf1" : "spine1", end ? 3 : 1)->info, PI_WIDTH_ACTIVE, 1);
        ib_put(port_of(rig, end ? "leaf2" : "host3", 1)->info, PI_SPEED_EXT_ACTIVE, 1);
    }
    rig_start(rig, "");
    port_set_speed(fabric_port(fabric, "host2", 1), FDR, 4);
    rig_sweep(rig);
    assert_rows(rig, "SELECT verdict, cable, faults FROM cable_verdicts",
                "bad|leaf1/2 - host2/1|runs at 4x FDR, 56 Gb/s, where it has run at 100\n"
                "bad|leaf1/3 - spine1/1|runs at 1x EDR, 25 Gb/s, where both ports allow 100\n"
                "slow|leaf2/1 - host3/1|runs at 4x FDR, 56 Gb/s, where both ports allow 100");
    assert_contains(rig_sql(rig, BAD), "notice|leaf2/1 - host3/1");
}

static void congestion_is_a_finding_of_its_own(void **state)
{
    struct rig *rig = *state;
    struct device *old = fabric_device(rig->sim->fabric, "leaf2");

    ib_put(old->info, NI_VENDOR_ID, 0x2c9);
    ib_put(old->info, NI_DEVICE_ID, 0xcf08);
    ib_put(fabric_device(rig->sim->fabric, "leaf1")->info, NI_DEVICE_ID, 0xd2f0);
    fabric_device(rig->sim->fabric, "leaf1")->pma_mask2 = 2;
    rig_start(rig, "");
    /* A minute at 100 Gb/s is 750 GB. */
    rig_counters(rig, "leaf1", 3)[XMIT_WAIT] = 375000000000 / 8;
    rig_counters(rig, "leaf1", 4)[XMIT_WAIT] = 75000000000 / 8;
    rig_counters(rig, "leaf2", 2)[XMIT_WAIT] = 225000000000 / 128;
    rig_counters(rig, "leaf2", 2)[XMIT_DISCARDS] = 60000;
    rig_counters(rig, "leaf2", 3)[XMIT_DISCARDS] = 400;
    port_retrain(port_of(rig, "leaf2", 3));
    rig_sweep(rig);
    assert_rows(rig, "SELECT level, subject, substr(detail, 1, instr(detail, ';')) FROM problems",
                "warning|leaf2/2|towards host4/1, waited to send for 30% of the time, discarded "
                "60000 packets in ten minutes;\n"
                "notice|leaf1/3|towards spine1/1, waited to send for 50% of the time;");
    assert_contains(smq_shell(rig->sm->db_path, "smq --csv status").out, "congested 2");
    for (int minutes = 0; minutes < 10; minutes++)
        rig_sweep(rig);
    assert_rows(rig, CONGESTED, "");
    assert_rows(rig,
                "UPDATE judged_period SET from_ms = 0; SELECT discards FROM congested_ports "
                "WHERE discards",
                "60000");
}

static void waiting_that_comes_in_waves_is_added_up_whole(void **state)
{
    struct rig *rig = *state;

    ib_put(fabric_device(rig->sim->fabric, "leaf1")->info, NI_DEVICE_ID, 0xd2f0);
    fabric_device(rig->sim->fabric, "leaf1")->pma_mask2 = 2;
    rig_start(rig, "");
    /* 30% of a minute at 100 Gb/s, and then 16%. */
    rig_counters(rig, "leaf1", 3)[XMIT_WAIT] += 225000000000 / 8;
    rig_sweep(rig);
    rig_counters(rig, "leaf1", 3)[XMIT_WAIT] += 120000000000 / 8;
    rig_sweep(rig);
    assert_rows(rig, "SELECT port, wait_percent FROM congested_ports", "3|23");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(errors_are_judged_at_once_against_a_whole_windows_allowance),
        rig_test(the_allowance_follows_the_speed_and_the_policy),
        rig_test(a_link_that_keeps_retraining_is_bad),
        rig_test(a_threshold_is_stored_only_if_set_and_a_bad_one_is_refused),
        rig_test(errors_of_a_long_gap_are_spread_over_it),
        rig_test(two_link_downs_in_a_day_are_bad),
        rig_test(a_rebooting_host_or_switch_leaves_its_cables_blameless),
        rig_test(a_shutdown_in_the_middle_of_a_sweep_is_not_blamed),
        rig_test(our_own_link_restarts_are_not_blamed),
        rig_test(an_end_that_never_answers_does_not_excuse_for_ever),
        rig_test(work_on_a_drained_cable_is_not_blamed),
        rig_test(a_cable_that_is_replaced_while_drained_starts_afresh),
        rig_test(a_hosts_cable_that_is_replaced_while_disabled_starts_afresh),
        rig_test(traps_and_flapping_need_no_counters),
        rig_test(a_link_below_what_its_ports_allow_is_found),
        rig_test(congestion_is_a_finding_of_its_own),
        rig_test(waiting_that_comes_in_waves_is_added_up_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
