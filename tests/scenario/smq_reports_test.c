/* smq's reports, checked against the devices themselves and against what the daemon then does. */
#include "sim/sim.h"
#include "sqlsm/base/status.h"
#include "sqlsm/base/text.h"
#include "support/smq.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TENANTS "Default=0x7fff, ipoib: ALL=full;\nblue=0x10, ipoib, rate=16: 0x%" PRIx64 "=full;\n"

static void load_partitions(struct sim_sm *sm, const char *blue_member)
{
    char *text = xasprintf(TENANTS, fabric_guid(sm->sim->fabric, blue_member));

    sim_set_partitions(sm, text);
    sim_reload(sm);
    sim_settle(sm->sim);
    free(text);
}

/* The port that a packet for `lid` leaves by after `out`, or NULL at its end. */
static struct device_port *next_port(const struct device_port *out, unsigned lid)
{
    struct device *device = out->peer ? out->peer->device : NULL;

    if (!device || device->type != IB_SWITCH || device_route(device, lid) > device->n_ports)
        return NULL;
    return &device->ports[device_route(device, lid)];
}

static unsigned routes_through(const struct fabric *fabric, const struct device_port *port)
{
    unsigned count = 0;

    for_each_item (from, &fabric->devices) {
        for_each_item (to, &fabric->devices) {
            if (from == to || (*from)->type != IB_CA || (*to)->type != IB_CA)
                continue;
            unsigned lid = fabric_lid(fabric, (*to)->name);

            for (struct device_port *out = &(*from)->ports[1]; out; out = next_port(out, lid))
                count += out == port;
        }
    }
    return count;
}

static unsigned figure(const char *csv, const char *item)
{
    assert_contains(csv, item);
    return (unsigned)strtoul(strstr(csv, item) + strlen(item) + 1, NULL, 10);
}

static void path_follows_the_switches_tables(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;
    char wanted[512] = "";

    fabric_tree3(fabric, 4);
    port_set_speed(fabric_port(fabric, "host16", 1), QDR, 4);
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;
    unsigned lid = fabric_lid(fabric, "host16");

    for (struct device_port *out = fabric_port(fabric, "host2", 1); out; out = next_port(out, lid))
        text_append(wanted, sizeof(wanted), "%s,%u,%s,%u\n", out->device->name, out->number,
                    out->peer->device->name, out->peer->number);
    assert_string_equal(smq_ok(db, "smq --csv --no-header path host2 host16 | cut -d, -f2-5"),
                        wanted);
    assert_contains(smq_ok(db, "smq path leaf1 host16"), "path: 40 Gb/s, MTU 4096");
    assert_contains(smq_ok(db, "smq path host1 spine1"), "path: 100 Gb/s");
    assert_string_equal(smq_ok(db, "smq --no-header path host2 host2"), "");
    fabric_power_off(fabric, "host16");
    sim_settle(sim);
    assert_contains(smq_ok(db, "smq path host2 host16"), "BROKEN");
}

static void link_load_and_cable_count_the_routes_on_the_devices(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;
    unsigned n_links = 0, most = 0, number, routes;
    char name[32];

    fabric_random(fabric, 8, 8, 2);
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;
    const char *rows = smq_ok(db, "smq --csv --no-header balance -n 99 | cut -d, -f1,2,5");
    struct device_port *busiest = NULL;

    for (; sscanf(rows, "%31[^,],%u,%u", name, &number, &routes) == 3;
         rows = strchr(rows, '\n') + 1) {
        assert_int_equal(routes, routes_through(fabric, fabric_port(fabric, name, number)));
        if (n_links++ == 0)
            busiest = fabric_port(fabric, name, number);
        most = MAX(most, routes);
    }
    assert_true(n_links >= 14);
    assert_int_equal(routes_through(fabric, busiest), most);
    unsigned both_ways = most + routes_through(fabric, busiest->peer);

    assert_int_equal(atoi(smq_ok(db, "smq --no-header cable %s %u | awk '{n += $5} END {print n}'",
                                 busiest->device->name, busiest->number)),
                     both_ways);
    assert_int_equal(atoi(smq_ok(db, "smq --no-header cable %s/%u --pairs | sort -u | wc -l",
                                 busiest->device->name, busiest->number)),
                     both_ways);
    assert_string_equal(smq_ok(db, "smq --no-header cable host2 --pairs | wc -l"), "30\n");
}

static void assert_cut_is_foretold(struct sim_sm *sm, const char *name, unsigned number)
{
    struct sim *sim = sm->sim;
    char *foretold = xstrdup(smq_ok(sm->db_path, "smq --csv whatif --cut %s %u", name, number));
    int64_t before = sim_sql_int(sm, "SELECT max(id) FROM changes");

    sim_mark(sim);
    fabric_unlink(sim->fabric, name, number);
    sim_settle(sim);
    assert_true(figure(foretold, "lft_blocks_to_write") > 0);
    assert_int_equal(figure(foretold, "lft_blocks_to_write"),
                     sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT]);
    assert_int_equal(
        figure(foretold, "lft_entries_changed"),
        sim_sql_int(sm,
                    "SELECT count(*) FROM history WHERE object = 'routes' AND change > %" PRId64,
                    before));
    assert_int_equal(
        figure(foretold, "busiest_link_after"),
        atoi(smq_ok(sm->db_path, "smq --no-header 'SELECT max(routes) FROM link_load'")));
    free(foretold);
}

static void whatif_cut_equals_what_the_daemon_then_does(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    char *then = xstrdup(smq_ok(sm->db_path, "smq whatif --cut leaf2/4"));
    int64_t whole = sim_sql_int(sm, "SELECT max(id) FROM changes");

    assert_cut_is_foretold(sm, "leaf2", 4);
    assert_cut_is_foretold(sm, "middle5", 5);
    assert_cut_is_foretold(sm, "leaf7", 1);
    assert_string_equal(smq_ok(sm->db_path, "smq --at %" PRId64 " whatif --cut leaf2/4", whole),
                        then);
    free(then);
}

static void whatif_names_the_hosts_and_keys_at_stake(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    const char *db = sm->db_path, *answer;

    load_partitions(sm, "host3");
    answer = smq_ok(db, "smq --csv whatif --remove leaf2");
    assert_int_equal(figure(answer, "lost_pairs"), 6 * 5 - 4 * 3);
    assert_contains(answer, "host_lost,,host4/1");
    assert_int_equal(figure(smq_ok(db, "smq --csv whatif --remove spine1"), "lost_pairs"), 0);
    assert_contains(smq_ok(db, "smq --csv whatif --engine updn"), "engine,,updn");
    assert_contains(smq_shell(db, "smq whatif --engine nonesuch").err, "nonesuch");
    assert_contains(smq_shell(db, "smq whatif --cut leaf1 1").err, "cuts off the master");
    assert_contains(smq_shell(db, "echo 'x=1: who;' >bad; smq whatif --partitions bad").err,
                    "bad:1");
    answer = smq_ok(db, "echo '" TENANTS "' >new && smq --csv whatif --partitions new",
                    fabric_guid(sim->fabric, "host5"));
    assert_contains(answer, "key_gained,,\"host5/1: 0x0010 blue, full\"");
    assert_contains(answer, "key_lost,,\"host3/1: 0x0010 blue, full\"");
    unsigned blocks = figure(answer, "pkey_blocks_to_write");

    sim_mark(sim);
    load_partitions(sm, "host5");
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_PKEY_TABLE], blocks);
}

static void whatif_judges_a_partitions_file_as_the_daemon_would(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    load_partitions(sm, "host3");
    struct smq_result result = smq_shell(sm->db_path, ": >new; smq whatif --partitions new");

    assert_int_equal(result.code, 1);
    assert_contains(result.err, "new is empty");
    result = smq_shell(sm->db_path, "echo 'a=1: %#" PRIx64 ";' >new; smq whatif --partitions new",
                       fabric_device(sim->fabric, "host2")->guid);
    assert_contains(result.err, "new:1: 0x");
    assert_contains(result.err, "is the node GUID of host2");
}

static void whatif_counts_both_sms_of_a_pair_as_self(void **state)
{
    static const char more_for_self[] = "echo 'a=1: SELF; b=2: SELF;' >new && "
                                        "smq --csv whatif --partitions new | grep ^key_ | sort";
    static const char gains[] = "key_gained,,\"host1/1: 0x0002 b, limited\"\n"
                                "key_gained,,\"host4/1: 0x0002 b, limited\"\n";
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *a = sim_add_sm(sim, "host1", "sm_priority 5");
    struct sim_sm *b = sim_add_sm(sim, "host4", NULL);
    struct status_file status = {.role = "standby",
                                 .replication = "in step",
                                 .guid = b->port->guid,
                                 .partner_guid = a->port->guid};

    sim_pair(a, b);
    sim_set_partitions(a, "a=1: SELF;");
    sim_start(a);
    sim_start(b);
    sim_settle(sim);
    assert_int_equal(figure(smq_ok(a->db_path, "smq --csv whatif --cut leaf2 3"), "keys_lost"), 0);
    assert_string_equal(
        smq_ok(a->db_path, "smq backup copy && export SQLSM_DB=copy && %s", more_for_self), gains);

    /* Here the partner's keys do not give it away. */
    sim_set_partitions(a, "Default=0x7fff: ALL=full; a=1: ALL;");
    sim_reload(a);
    sim_settle(sim);
    assert_int_equal(status_file_write(b->db_path, &status), 0);
    assert_string_equal(smq_ok(b->db_path, "%s | grep 0x0002", more_for_self), gains);
}

/* The index must repeat the view's words, and nothing else would show that they have parted. */
static void troubled_cables_are_found_without_reading_every_port(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 1, 1, 2);
    assert_contains(smq_ok(sim_bring_up(sim, "host1", NULL)->db_path,
                           "smq 'EXPLAIN QUERY PLAN SELECT * FROM cables WHERE troubled'"),
                    "port_with_troubled_cable");
}

static void host_explains_why_there_is_no_ipoib(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 3);
    port_set_speed(fabric_port(sim->fabric, "host3", 1), QDR, 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    load_partitions(sm, "host3");
    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    assert_int_not_equal(sim_join(sim, "host3", "ff12:401b:8010::ffff:ffff"), 0);
    sim_settle(sim);
    const char *answer = smq_ok(sm->db_path, "smq --csv host host3");

    assert_contains(answer, "active, 4x QDR, 40 Gb/s, MTU 4096, on leaf1/3");
    assert_contains(answer, "ok,\"Default 0x7fff: 10 Gb/s, MTU 2048; joined");
    assert_contains(answer, "PROBLEM,\"blue 0x0010: 100 Gb/s, MTU 2048; the port cannot join");
    assert_contains(answer, "last refusal,PROBLEM");
    assert_contains(smq_ok(sm->db_path, "smq --csv partitions"), "blue,0x0010,1,0,0,\"100 Gb/s");
    assert_contains(smq_ok(sm->db_path, "smq --csv mcast"),
                    ",0,0xffff,Default,1,10.0,2048,0,policy");
    load_partitions(sm, "host4");
    assert_contains(smq_ok(sm->db_path, "smq --csv pkeys host3"),
                    "1,1,0x0010,blue,none,remembered");
}

static void a_limited_member_and_its_remembered_second_slot_are_shown(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "allow_both_pkeys TRUE");

    for (int load = 0; load < 2; load++) {
        sim_set_partitions(sm, load ? "a=1: ALL;" : "a=1: ALL=both;");
        sim_reload(sm);
        sim_settle(sim);
        assert_contains(smq_ok(sm->db_path, "smq --csv pkeys host3"),
                        load ? "installed\n1,2,0x0001,a,none,remembered\n"
                             : "installed\n1,2,0x0001,a,limited,installed\n");
    }
    const char *answer = smq_ok(sm->db_path, "smq host host3");

    assert_contains(answer, "index 0; it can reach only the full members: 1\n");
    assert_contains(answer, "index 1; it can reach only the full members: 0\n");
}

static void members_follows_a_name_or_a_key_when_they_part(void **state)
{
    static const char spells[] = "smq --csv --no-header members %s | cut -d, -f1,3,4,7 | "
                                 "sed 's/,[^,]*Z$/,ended/'";
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    char *text = xasprintf("red=0x10: %#" PRIx64 "=full; blue=0x11: %#" PRIx64 ";",
                           fabric_guid(sim->fabric, "host4"), fabric_guid(sim->fabric, "host5"));

    load_partitions(sm, "host3");
    load_partitions(sm, "host4");
    sim_set_partitions(sm, text);
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(smq_ok(sm->db_path, spells, "red"), "host4,red,0x0010,\n");
    assert_string_equal(smq_ok(sm->db_path, spells, "BLUE"),
                        "host3,blue,0x0010,ended\nhost4,blue,0x0010,ended\nhost5,blue,0x0011,\n");
    assert_string_equal(smq_ok(sm->db_path, spells, "0x10"),
                        "host3,blue,0x0010,ended\nhost4,blue,0x0010,ended\nhost4,red,0x0010,\n");
    free(text);
}

static void members_tells_who_was_in_a_partition_when(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    load_partitions(sm, "host3");
    int64_t first = sim_sql_int(sm, "SELECT max(id) FROM changes");

    load_partitions(sm, "host4");
    int64_t second = sim_sql_int(sm, "SELECT max(id) FROM changes");
    const char *answer = smq_ok(sm->db_path, "smq members blue --to %" PRId64, first);

    assert_contains(answer, "host3");
    assert_contains(answer, SIM_PARTITIONS);
    assert_lacks(answer, "host4");
    answer = smq_ok(sm->db_path, "smq members 0x8010 --from %" PRId64, second);
    assert_contains(answer, "host4");
    assert_lacks(answer, "host3");
    assert_int_equal(smq_shell(sm->db_path, "smq members green").code, 1);
}

static void a_cable_that_has_always_been_slow_is_a_warning_but_an_older_spine_is_not(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 4, 1);
    port_set_speed(fabric_port(sim->fabric, "spine1", 3), EDR, 1);
    for (unsigned port = 1; port <= 4; port++)
        port_set_speed(fabric_port(sim->fabric, "spine2", port), FDR, 4);
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;

    assert_string_equal(smq_ok(db, "smq --no-header --csv problems | grep warning | cut -d, -f2,3"),
                        "slower_than_peers,leaf3/2 - spine1/3\n");
    assert_int_equal(smq_shell(db, "smq status").code, 1);
}

static void problems_finds_each_kind_of_trouble(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 4, 4, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_string_equal(smq_ok(sm->db_path, "smq --no-header problems"), "");
    sim_set_file(sm, "/etc/sqlsm/drain.conf", "cable leaf4/5 new optics\n");
    load_partitions(sm, "host5");
    fabric_unlink(fabric, "leaf1", 4);
    fabric_unlink(fabric, "host5", 1);
    port_set_speed(fabric_port(fabric, "leaf3", 4), EDR, 1);
    fabric_add_host(fabric, "mute", 1)->silent = true;
    fabric_link(fabric, "mute", 1, "leaf1", 8);
    sim_run(sim, SECONDS(30));
    fabric_add_host(fabric, "spare", 1);
    fabric_link(fabric, "spare", 1, "leaf2", 2);
    for (int flap = 0; flap < 4; flap++) {
        port_retrain(fabric_port(fabric, "leaf2", 6));
        sim_run(sim, SECONDS(3));
    }
    const char *answer = smq_ok(sm->db_path, "smq --csv problems");

    assert_contains(answer, "warning,missing_cable,leaf1/4 - spine1/1");
    assert_contains(answer,
                    "warning,slower_than_before,leaf3/4 - spine1/3,\"25 Gb/s; it has run at 100");
    assert_contains(answer, "notice,slower_than_peers,leaf3/4 - spine1/3");
    assert_contains(answer, "warning,flapping_cable,leaf2/6 - spine3/2");
    assert_contains(answer, "notice,drained_cable,leaf4/5 - spine2/4,new optics");
    assert_contains(answer, "warning,replaced_adapter,spare/1");
    assert_contains(answer, "warning,silent_node,leaf1/8");
    assert_contains(smq_ok(sm->db_path, "smq host spare"), "host5 (0x");
    assert_contains(smq_ok(sm->db_path, "smq --csv switch leaf1/4"), "spine1,1,0,dead");
    assert_contains(smq_ok(sm->db_path, "smq metrics"), "\nsqlsm_cables{state=\"dead\"} 1\n");
    assert_contains(smq_ok(sm->db_path, "smq map"), "1 dead");
}

static void problems_shows_twins_and_drift(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 3, 2, 2);
    device_set_guid(fabric_device(fabric, "host6"), fabric_device(fabric, "host2")->guid);
    fabric_device(fabric, "host3")->ignored_tables = 1 << TABLE_VLARB;
    struct sim_sm *sm = sim_add_sm(sim, "host1", "qos TRUE");

    sim_start(sm);
    sim_settle(sim);
    device_set_route(fabric_device(fabric, "leaf1"), fabric_lid(fabric, "host4"), 1);
    sim_run(sim, SECONDS(150));
    const char *answer = smq_ok(sm->db_path, "smq --csv problems");

    assert_contains(answer, "warning,twin_guid,leaf3/2,");
    assert_contains(answer, "notice,drift,leaf1/0,");
    assert_contains(answer, "warning,drift_uncured,host3/1,");
    assert_contains(smq_ok(sm->db_path, "smq --csv host host2"), "twin guid,PROBLEM,");
    assert_lacks(smq_ok(sm->db_path, "smq --csv host host4"), "PROBLEM");
    fabric_unlink(fabric, "host6", 1);
    sim_settle(sim);
    assert_lacks(smq_ok(sm->db_path, "smq --csv problems"), "twin_guid");
}

static void host_blames_silence_but_not_drift_that_was_repaired(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 3, 2, 2);
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;

    ib_put(fabric_port(fabric, "host3", 1)->info, PI_SM_LID, 99);
    fabric_device(fabric, "host4")->silent = true;
    port_retrain(fabric_port(fabric, "host4", 1));
    sim_run(sim, SECONDS(150));
    assert_contains(smq_ok(db, "smq --csv host host3"), "drift,ok,");
    assert_contains(smq_ok(db, "smq --csv host host4"), "silent node,PROBLEM,");
    assert_lacks(smq_ok(db, "smq --csv host host5"), "PROBLEM");
}

static void planned_work_is_no_warning_but_bad_policy_is(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    ib_put(fabric_device(sim->fabric, "host4")->info, NI_PARTITION_CAP, 1);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    fabric_power_off(sim->fabric, "spine2");
    sim_settle(sim);
    assert_contains(smq_ok(sm->db_path, "smq --csv problems"), "warning,missing_switch,spine2");
    sim_set_file(sm, "/etc/sqlsm/drain.conf", "switch spine2 new fans\n");
    sim_reload(sm);
    sim_settle(sim);
    assert_lacks(smq_ok(sm->db_path, "smq --csv problems"), "warning");
    for (int load = 0; load < 2; load++) {
        sim_set_partitions(sm, load ? "nonsense" : "Default=0x7fff, ipoib: ALL; red=0x11: ALL;");
        sim_reload(sm);
        sim_settle(sim);
    }
    const char *answer = smq_ok(sm->db_path, "smq --csv problems");

    assert_contains(answer, "notice,drained_switch,spine2,new fans");
    assert_contains(answer, "notice,missing_broadcast_group,red 0x0011");
    assert_contains(answer, "warning,pkey_table_full,host4/1");
    assert_contains(answer, "warning,policy_refused," SIM_PARTITIONS);
}

static void sl2vl_cc_and_schema_show_what_is_set(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    fabric_device(sim->fabric, "host3")->congestion_control = REFUSED;
    fabric_add_switch(sim->fabric, "edge", 4);
    fabric_add_host(sim->fabric, "dual", 2);
    fabric_link(sim->fabric, "edge", 1, "leaf2", 6);
    fabric_link(sim->fabric, "dual", 1, "edge", 2);
    fabric_link(sim->fabric, "dual", 2, "edge", 3);
    const char *db = sim_bring_up(sim, "host1",
                                  "qos TRUE\nqos_sl2vl 0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,15\n"
                                  "congestion_control TRUE\ncc_sw_cong_setting_control_map 0x1f\n"
                                  "cc_sw_cong_setting_threshold 0xa")
                         ->db_path;

    assert_string_equal(smq_ok(db, "smq --csv --no-header sl2vl leaf1/3"),
                        "3,0-6,\"0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,15\"\n");
    assert_contains(smq_ok(db, "smq cc leaf1"), "Threshold=10");
    assert_string_equal(smq_ok(db, "smq --csv --no-header cc dual/2 | cut -d, -f1,2"), "dual,2\n");
    assert_contains(smq_ok(db, "smq cc | grep host3"), "unavailable: not supported");
    assert_contains(smq_ok(db, "smq --csv schema routes"), "routes,lid,Destination LID.");
    assert_contains(smq_shell(db, "smq schema route").err, "no view \"route\"");
}

static void exports_describe_the_fabric(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 2, 2, 5);
    fabric_add_host(fabric, "login", 1);
    fabric_link(fabric, "login", 1, "spine2", 3);
    const char *db = sim_bring_up(sim, "host1", "lmc 1")->db_path;
    unsigned lid = fabric_lid(fabric, "login");
    uint64_t guid = fabric_guid(fabric, "login");
    char *entry = xasprintf("0x%016" PRIx64 " 0x%04x 0x%04x\n\n", guid, lid, lid + 1);
    char *cable =
        xasprintf("[3]\t\"H-%016" PRIx64 "\"[1](%" PRIx64 ") \t\t# \"login\" lid %u 4xEDR\n",
                  fabric_device(fabric, "login")->guid, guid, lid);

    assert_string_equal(smq_ok(db, "smq slurm | grep -v '^#'"),
                        "SwitchName=leaf1 Nodes=host[1-5]\n"
                        "SwitchName=leaf2 Nodes=host[6-10]\n"
                        "SwitchName=spine1 Switches=leaf[1-2]\n"
                        "SwitchName=spine2.hosts Nodes=login\n"
                        "SwitchName=spine2 Switches=leaf[1-2],spine2.hosts\n");
    assert_contains(smq_ok(db, "smq guid2lid"), entry);
    assert_contains(smq_ok(db, "smq topology"), cable);
    free(entry);
    free(cable);
}

static void a_torus_gets_a_root_for_slurm(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 3, 3, 1, 1);
    assert_contains(smq_ok(sim_bring_up(sim, "host1", NULL)->db_path, "smq slurm"),
                    "SwitchName=whole.fabric Switches=switch[1-9]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(path_follows_the_switches_tables),
        sim_test(link_load_and_cable_count_the_routes_on_the_devices),
        sim_test(whatif_cut_equals_what_the_daemon_then_does),
        sim_test(whatif_names_the_hosts_and_keys_at_stake),
        sim_test(whatif_judges_a_partitions_file_as_the_daemon_would),
        sim_test(whatif_counts_both_sms_of_a_pair_as_self),
        sim_test(troubled_cables_are_found_without_reading_every_port),
        sim_test(host_explains_why_there_is_no_ipoib),
        sim_test(a_limited_member_and_its_remembered_second_slot_are_shown),
        sim_test(members_follows_a_name_or_a_key_when_they_part),
        sim_test(members_tells_who_was_in_a_partition_when),
        sim_test(a_cable_that_has_always_been_slow_is_a_warning_but_an_older_spine_is_not),
        sim_test(problems_finds_each_kind_of_trouble),
        sim_test(problems_shows_twins_and_drift),
        sim_test(host_blames_silence_but_not_drift_that_was_repaired),
        sim_test(planned_work_is_no_warning_but_bad_policy_is),
        sim_test(sl2vl_cc_and_schema_show_what_is_set),
        sim_test(exports_describe_the_fabric),
        sim_test(a_torus_gets_a_root_for_slurm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
