/* Each rise is counted once, and what is not known is not shown as zero. */
#include "perfd_rig.h"

#include <sqlite3.h>

#define RISES                                                                                      \
    "SELECT name, port, counter, increase, at_least FROM port_errors "                             \
    "JOIN known_nodes ON guid = node_guid WHERE counter <> 'LinkDownedCounter' ORDER BY at, 1, 3"
#define OF(name) " JOIN known_nodes ON guid = node_guid WHERE name = '" name "' AND port = 1 "
#define LAST_TRAFFIC(name)                                                                         \
    "SELECT xmit_bytes, rcv_bytes, xmit_wait, at_least, round(seconds) FROM port_traffic" OF(      \
        name) "ORDER BY at DESC LIMIT 1"
#define PROBLEMS "SELECT level, kind, subject FROM problems"

static void a_rise_is_counted_once_across_restarts_clears_and_reboots(void **state)
{
    struct rig *rig = *state;
    uint64_t *errors = &rig_counters(rig, "host2", 1)[SYMBOL_ERRORS];

    *errors = 40;
    rig_start(rig, "");
    assert_rows(rig, RISES, "");
    *errors += 5;
    rig_restart(rig);
    rig_sweep(rig);
    rig_restart(rig);
    rig_sweep(rig);
    *errors = 3;
    rig_sweep(rig);
    fabric_reboot(rig->sim->fabric, "host2");
    *errors = 2;
    rig_sweep(rig);
    assert_rows(rig, RISES,
                "host2|1|SymbolErrorCounter|5|0\nhost2|1|SymbolErrorCounter|3|0\n"
                "host2|1|SymbolErrorCounter|2|0");
    assert_string_equal(rig_sql_at(rig, "90s ago", "SELECT sum(increase) FROM port_errors"), "5");
    assert_int_equal(rig->sim->fabric->counters.sets[COUNTED_PMA(PMA_PORT_COUNTERS)], 0);
}

static void a_replaced_adapter_brings_no_rise_and_leaves_its_history(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    rig_sweep(rig);
    assert_rows(rig, PROBLEMS, "warning|bad_cable|leaf1/2 - host2/1");
    fabric_unlink(rig->sim->fabric, "host2", 1);
    fabric_add_host(rig->sim->fabric, "spare", 1)->ports[1].counters[RCV_ERRORS] = 20000;
    fabric_link(rig->sim->fabric, "spare", 1, "leaf1", 2);
    rig_counters(rig, "leaf1", 2)[SYMBOL_ERRORS] = 30000;
    rig_sweep(rig);
    rig_sweep(rig);
    assert_rows(rig, RISES, "host2|1|PortRcvErrors|9000|0\nleaf1|2|SymbolErrorCounter|30000|0");
    assert_lacks(rig_sql(rig, PROBLEMS), "bad_cable");
}

static void each_device_is_read_as_its_class_port_info_allows(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;
    static const char *const hosts[] = {"host2", "host3", "host4"};

    fabric_device(fabric, "host2")->pma_mask = 0;
    fabric_device(fabric, "host3")->pma_mask = 0x1400;
    fabric_device(fabric, "host4")->pma_mask = 0x9200;
    fabric_device(fabric, "host4")->pma_mask2 = 2;
    device_enhance_port0(fabric_device(fabric, "spine1"));
    rig_start(rig, "");
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        for (unsigned counter = 0; counter < COUNTERS; counter++)
            rig_counters(rig, hosts[i], 1)[counter] = counter + 1;
    sim_mark(rig->sim);
    rig_sweep(rig);
#define VALUES(name) "SELECT c.* FROM port_counters c" OF(name)
    assert_contains(rig_sql(rig, VALUES("host2")), "|1|2|3|4|5|6|7|8|9|10|11|12|||15|16|17|18||||");
    assert_contains(rig_sql(rig, VALUES("host3")),
                    "|1|2|3|4|5|6|7|8|9|10|11|12||14|15|16|17|18||||");
    assert_contains(rig_sql(rig, VALUES("host4")),
                    "|1|2|3|4|5|6|7|8|9|10|11|12|13|14|15|16|17|18|19|20|21|22");
    assert_rows(rig, "SELECT count(*) FROM port_counters WHERE port = 0", "1");
    assert_int_equal(fabric->counters.gets[COUNTED_PMA(PMA_CLASS_PORT_INFO)], 0);

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        rig_counters(rig, hosts[i], 1)[XMIT_DATA] += 10000000000;
        rig_counters(rig, hosts[i], 1)[RCV_DATA] += 25;
        rig_counters(rig, hosts[i], 1)[XMIT_WAIT] += 5000000000;
    }
    rig_sweep(rig);
    assert_rows(rig, LAST_TRAFFIC("host2"), "17179869120|100||1|60.0");
    assert_rows(rig, LAST_TRAFFIC("host3"), "40000000000|100|4294967281|1|60.0");
    assert_rows(rig, LAST_TRAFFIC("host4"), "40000000000|100|5000000000|0|60.0");
    rig_sweep(rig);
    assert_rows(rig, LAST_TRAFFIC("host2"), "|0||1|60.0");
}

static void wider_counters_after_new_firmware_are_no_rise(void **state)
{
    struct rig *rig = *state;
    struct device *host = fabric_device(rig->sim->fabric, "host2");

    host->ports[1].counters[RCV_ERRORS] = 1000000;
    rig_start(rig, "");
    host->performance = IGNORED;
    rig_sweep(rig);
    host->performance = SUPPORTED;
    host->pma_mask2 = 2;
    rig_sweep(rig);
    host->ports[1].counters[RCV_ERRORS]++;
    rig_sweep(rig);
    assert_rows(rig, RISES, "host2|1|PortRcvErrors|1|0");
}

static void a_saturated_counter_is_at_least_and_is_cleared_only_on_request(void **state)
{
    struct rig *rig = *state;
    uint64_t *counters = rig_counters(rig, "leaf1", 3);

    counters[SYMBOL_ERRORS] = 65530;
    counters[VL15_DROPPED] = 7;
    rig_start(rig, "");
    counters[SYMBOL_ERRORS] += 1000;
    rig_sweep(rig);
    rig_sweep(rig);
    assert_rows(rig, RISES, "leaf1|3|SymbolErrorCounter|5|1");
    assert_rows(rig, PROBLEMS, "warning|saturated_counter|leaf1/3");
    assert_rows(rig, "SELECT verdict, evidence FROM cable_verdicts",
                "unknown|leaf1/3 is saturated, and may hide errors: SymbolErrorCounter; "
                "leaf1/3 SymbolErrorCounter at least +5");

    rig->settings.clears_saturated = true;
    rig_restart(rig);
    rig_sweep(rig);
    assert_int_equal(counters[SYMBOL_ERRORS], 0);
    assert_int_equal(counters[VL15_DROPPED], 7);
    assert_rows(rig, PROBLEMS, "");
    counters[SYMBOL_ERRORS] = 70000;
    rig_restart(rig);
    rig_sweep(rig);
    assert_contains(rig_sql(rig, RISES), "|5|1\nleaf1|3|SymbolErrorCounter|65535|1");
}

static void silent_agents_are_unknown_and_hold_up_nobody(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;

    fabric_add_switch(fabric, "wide", 64);
    fabric_link(fabric, "wide", 1, "leaf1", 5);
    rig_start(rig, "");
    fabric_device(fabric, "wide")->performance = IGNORED;
    fabric_device(fabric, "host3")->performance = IGNORED;
    fabric_device(fabric, "host4")->performance = REFUSED;
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = rig_counters(rig, "host3", 1)[RCV_ERRORS] = 4;
    rig_sweep(rig);
    assert_int_equal(rig->last.n_unread, 66);
    assert_in_range(rig->last.took_ms, 0, 3000);
    assert_rows(rig, RISES, "host2|1|PortRcvErrors|4|0");
    assert_rows(rig, LAST_TRAFFIC("host3"), "");
    assert_rows(rig, PROBLEMS,
                "warning|unread_counters|host3\nwarning|unread_counters|host4\n"
                "warning|unread_counters|wide");
    assert_rows(rig, "SELECT verdict FROM cable_verdicts WHERE cable LIKE '%host3%'", "unknown");

    fabric_device(fabric, "host3")->performance = SUPPORTED;
    rig_sweep(rig);
    assert_rows(rig, RISES, "host2|1|PortRcvErrors|4|0\nhost3|1|PortRcvErrors|4|0");
    assert_in_range(atoi(rig_sql(rig, "SELECT seconds FROM port_traffic" OF("host3"))), 120, 125);
}

static void lost_and_doubled_replies_change_no_sum(void **state)
{
    struct rig *rig = *state;
    uint64_t random = 1, planted = 0;

    rig_start(rig, "");
    rig->sim->fabric->weather = (struct weather){
        .loss = 250, .duplicates = 100, .late_replies = 100, .lateness_us = SECONDS(1)};
    for (int round = 0; round < 30; round++) {
        for_each_item (device, &rig->sim->fabric->devices) {
            unsigned more = random_below(&random, 3);

            (*device)->ports[1].counters[RCV_RELAY_ERRORS] += more;
            planted += more;
        }
        if (round % 7 == 0)
            rig_restart(rig);
        rig_sweep(rig);
    }
    assert_rows(rig, "SELECT max(unread) > 0 FROM counter_sweeps", "1");
    rig->sim->fabric->weather = (struct weather){0};
    rig_sweep(rig);
    assert_int_equal(atoi(rig_sql(rig, "SELECT sum(increase) FROM port_errors")), planted);
}

static void limited_members_are_asked_with_the_full_default_key(void **state)
{
    struct rig *rig = *state;

    rig->sm = sim_add_sm(rig->sim, "host1", NULL);
    sim_set_partitions(rig->sm, "Default=0x7fff: ALL=limited, SELF=full;\n"
                                "first=0x10, indx0: SELF=full;\n");
    rig_start(rig, "");
    assert_int_equal(port_pkey(rig->sm->port, 0), 0x8010);
    assert_int_equal(rig->last.n_unread, 0);
}

static void with_no_sm_of_ours_a_moved_lid_is_not_taken_for_the_old_port(void **state)
{
    struct rig *rig = *state;
    struct fabric *fabric = rig->sim->fabric;
    struct device_port *loser = fabric_port(fabric, "host3", 1),
                       *taker = fabric_port(fabric, "host4", 1);

    taker->counters[RCV_ERRORS] = 9000;
    rig_start(rig, "");
    sim_kill(rig->sm);
    unsigned lid = (unsigned)port_get(loser, PI_LID);

    ib_put(loser->info, PI_LID, 0);
    ib_put(taker->info, PI_LID, lid);
    device_set_route(fabric_device(fabric, "leaf2"), lid, 2);
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 4;
    rig_sweep(rig);
    assert_rows(rig, RISES, "host2|1|PortRcvErrors|4|0");
    assert_rows(rig, PROBLEMS, "warning|unread_counters|host3\nwarning|unread_counters|host4");
}

static void old_counters_and_a_bad_file_are_said_to_be_so(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    rig_sweep(rig);
    sim_run(rig->sim, SECONDS(3 * 3600));
    assert_rows(rig, PROBLEMS,
                "warning|bad_cable|leaf1/2 - host2/1\nwarning|stale_counters|sqlsm-perfd");
    assert_contains(smq_shell(rig->sm->db_path, "smq --csv status").out, "counters,warning");
    assert_contains(smq_ok(rig->sm->db_path, "smq --csv errors"), "unknown,every cable");

    counters_close(rig->counters);
    rig->counters = NULL;
    smq_ok(rig->sm->db_path,
           "rm \"$SQLSM_DB\".counters-*; yes | head -c 9000 >\"$SQLSM_DB.counters\"");
    assert_contains(rig_sql(rig, "SELECT kind, detail FROM problems"),
                    "stale_counters|cannot read");
    rig_restart(rig);
    rig_sweep(rig);
    assert_int_equal(sim_logged(rig->sim, "setting it aside"), 1);
    assert_rows(rig, PROBLEMS, "");
}

static void a_clock_that_is_set_back_keeps_the_order_and_the_rises(void **state)
{
    struct rig *rig = *state;

    rig->clock_error_ms = 3600000;
    rig_start(rig, "");
    rig->clock_error_ms = 0;
    rig_counters(rig, "host2", 1)[RCV_ERRORS] = 9000;
    rig_sweep(rig);
    assert_rows(rig, PROBLEMS, "warning|bad_cable|leaf1/2 - host2/1");
    assert_rows(rig, "SELECT min(seconds) FROM port_traffic", "60.0");
}

static void a_sweep_that_cannot_be_stored_is_counted_by_the_next(void **state)
{
    struct rig *rig = *state;
    sqlite3 *other;
    char *error;

    rig_start(rig, "");
    char *path = xasprintf("%s.counters", rig->sm->db_path);

    sqlite3_open(path, &other);
    sqlite3_exec(other,
                 "CREATE TRIGGER fail AFTER INSERT ON rise BEGIN SELECT raise(FAIL, 'no'); END",
                 NULL, NULL, NULL);
    rig_counters(rig, "host4", 1)[RCV_ERRORS] = 4;
    assert_int_not_equal(collector_sweep(rig->collector, &rig->last, &error), 0);
    assert_contains(error, ".counters: no");
    sqlite3_exec(other, "DROP TRIGGER fail", NULL, NULL, NULL);
    sqlite3_close(other);
    rig_sweep(rig);
    assert_rows(rig, RISES, "host4|1|PortRcvErrors|4|0");
    free(error);
    free(path);
}

static void every_column_of_the_views_is_explained(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    assert_rows(
        rig,
        "SELECT 1 FROM cable_verdicts, congested_ports;"
        "SELECT v.name, c.name FROM (SELECT name FROM counters.sqlite_schema WHERE type = "
        "'view' UNION VALUES ('cable_verdicts'), ('congested_ports'), ('judged_period')) v, "
        "pragma_table_info(v.name) c WHERE (v.name, c.cid + 1, c.name) NOT IN "
        "(SELECT view, position, name FROM own_tables WHERE position)",
        "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_rise_is_counted_once_across_restarts_clears_and_reboots),
        rig_test(a_replaced_adapter_brings_no_rise_and_leaves_its_history),
        rig_test(each_device_is_read_as_its_class_port_info_allows),
        rig_test(wider_counters_after_new_firmware_are_no_rise),
        rig_test(a_saturated_counter_is_at_least_and_is_cleared_only_on_request),
        rig_test(silent_agents_are_unknown_and_hold_up_nobody),
        rig_test(lost_and_doubled_replies_change_no_sum),
        rig_test(limited_members_are_asked_with_the_full_default_key),
        rig_test(with_no_sm_of_ours_a_moved_lid_is_not_taken_for_the_old_port),
        rig_test(old_counters_and_a_bad_file_are_said_to_be_so),
        rig_test(a_clock_that_is_set_back_keeps_the_order_and_the_rises),
        rig_test(a_sweep_that_cannot_be_stored_is_counted_by_the_next),
        rig_test(every_column_of_the_views_is_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
