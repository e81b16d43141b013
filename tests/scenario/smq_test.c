/* smq's command line: SQL, names, moments, history and exit codes. */
#include "sim/sim.h"
#include "sqlsm/base/status.h"
#include "sqlsm/store/store.h"
#include "support/smq.h"

#include <inttypes.h>
#include <string.h>

static struct sim_sm *bring_up(struct sim *sim, const char *options)
{
    fabric_tree2(sim->fabric, 3, 2, 2);
    return sim_bring_up(sim, "host1", options);
}

static int64_t last_change(struct sim_sm *sm)
{
    return sim_sql_int(sm, "SELECT max(id) FROM changes");
}

static void assert_refused(struct sim_sm *sm, const char *command, int code, const char *message)
{
    struct smq_result result = smq_shell(sm->db_path, "%s", command);

    assert_contains(result.err, message);
    assert_string_equal(result.out, "");
    assert_int_equal(result.code, code);
}

static void sql_comes_from_an_argument_or_input_with_bound_values(void **state)
{
    struct sim *sim = *state;
    const char *db = bring_up(sim, NULL)->db_path;

    assert_string_equal(smq_ok(db, "smq 'SELECT type, count(*) AS n FROM nodes GROUP BY 1'"),
                        "type    n\n------  -\nca      6\nswitch  5\n");
    assert_string_equal(
        smq_ok(db, "printf '\\357\\273\\277SELECT 1 AS a;\\r\\nSELECT 2.5 AS b' | smq --json"),
        "[{\"a\":1},\n{\"b\":2.5}]\n");
    assert_string_equal(smq_ok(db, "printf '%%s\\r' '-- Old.' 'SELECT 1 AS a' | smq --json"),
                        "[{\"a\":1}]\n");
    assert_string_equal(smq_ok(db, "smq --json '-- None.\nSELECT 1 WHERE 0'"), "[]\n");
    assert_string_equal(
        smq_ok(db,
               "smq --csv 'SELECT name, ? + 1 AS k, ? AS t FROM ports WHERE port_guid = :g' "
               "g=0X%016" PRIX64 " 0x7ffe \"x'); DROP--\"",
               fabric_guid(sim->fabric, "host2")),
        "name,k,t\nhost2,32767,\"x'); DROP--\"\n");
}

static void mistakes_are_explained_and_nothing_is_written(void **state)
{
    struct sim_sm *sm = bring_up(*state, NULL);

    assert_refused(sm, "smq 'SELECT guid,\n nmae FROM nodes'", 1, "line 2: no such column: nmae");
    assert_refused(sm, "smq 'DELETE FROM change'", 1, "smq only reads");
    assert_refused(sm, "smq 'SELECT :lid'", 2, "no value was given for :lid");
    assert_refused(sm, "smq stauts", 2, "no report \"stauts\"");
    assert_refused(sm, "smq path host1", 2, "usage: smq path SOURCE TARGET");
    assert_refused(sm, "smq nodes --since 1h", 2, "nodes has no --since");
    assert_refused(sm, "smq --sql 'SELECT 1'", 2, "to run your own");
    assert_refused(sm, "smq cable leaf2/1 3", 2, "give one port");
    assert_refused(sm, "smq whatif --remove leaf2/3", 2, "give --cut leaf2/3");
    assert_refused(sm, "smq whatif --engine 'updn;'", 1, "--engine: bad routing_engine");
    assert_refused(sm, "smq members Default --from now --to 2001-01-01", 2, "is after --to");
    assert_refused(sm, "smq --json map", 2, "a format of its own");
    assert_refused(sm, "smq --db nowhere.db nodes", 3, "nowhere.db");
    assert_refused(sm, "smq --frob status", 3, "unknown option --frob");
    assert_refused(sm, "smq nodes >/dev/full", 1, "cannot write");
    assert_contains(smq_ok(sm->db_path, "test ! -e nowhere.db && smq --version"),
                    "smq " SQLSM_VERSION " (schema 2, SQLite 3.");
}

static void a_node_goes_by_any_of_its_names(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL);
    struct fabric *fabric = sim->fabric;

    fabric_describe(fabric, "host3", "gpu7.example.org mlx5_0");
    fabric_describe(fabric, "host4", "gpu70 mlx5_0");
    fabric_describe(fabric, "host5", "gpu70 mlx5_1");
    fabric_describe(fabric, "leaf2", "MF0;rack2:MQM8700/U1");
    fabric_describe(fabric, "leaf3", "Quantum Mellanox Technologies");
    sim_settle(sim);
    assert_string_equal(
        smq_ok(sm->db_path,
               "for name in GPU7 'gpu70 mlx5_1' %u 0x%" PRIx64 " %016" PRIx64
               " rack2/1; do smq --csv --no-header ports \"$name\" | cut -d, -f1,2; "
               "done",
               fabric_lid(fabric, "host2"), fabric_guid(fabric, "host6"),
               fabric_device(fabric, "host1")->guid),
        "gpu7.example.org mlx5_0,1\ngpu70 mlx5_1,1\nhost2,1\nhost6,1\nhost1,1\n"
        "\"MF0;rack2:MQM8700/U1\",1\n");
    assert_lacks(smq_ok(sm->db_path, "smq path host1 host6 && smq cable host6"), "Mellanox");
    fabric_describe(fabric, "host5", "gpu70 mlx5_0");
    sim_settle(sim);
    assert_refused(sm, "smq host gpu70", 1, "gpu70 mlx5_0\n  0x");
    assert_refused(sm, "smq host spin", 1, "these are like it");
    assert_refused(sm, "smq switch host1", 1, "not a switch");
    assert_refused(sm, "smq cable leaf1 99", 1, "has no port 99");
}

static void hostile_descriptions_stay_text_in_every_report(void **state)
{
    struct sim *sim = *state;
    const char *db = bring_up(sim, NULL)->db_path;

    fabric_describe(sim->fabric, "host3", "=cmd|'x',\"y\"\033[2J\n\xff\\");
    fabric_describe(sim->fabric, "leaf2", "\"]; </td>&<b>\\N\nSwitchName=x\033");
    sim_settle(sim);
    const char *text = smq_ok(db, "for r in nodes log map slurm topology 'cable spine1 2'; do "
                                  "smq $r || exit; done");

    assert_null(strpbrk(text, "\033\xff"));
    assert_lacks(text, "\nSwitchName=x");
    assert_contains(smq_ok(db, "smq --csv nodes"),
                    "\n\"'=cmd|'x',\"\"y\"\"\\x1b[2J\\x0a\\xff\\\",ca");
    assert_string_equal(smq_ok(db,
                               "smq --json nodes >nodes.json && sqlite3 :memory: \"SELECT "
                               "count(*) FROM json_each(CAST(readfile('nodes.json') AS TEXT))\""),
                        "11\n");
    assert_contains(smq_ok(db, "smq map | dot -Tsvg"), "&lt;/td&gt;&amp;&lt;b&gt;\\N");
}

static void every_report_answers_for_the_past_as_it_did_then(void **state)
{
    static const char every_report[] =
        "for r in nodes ports links 'switch leaf1' partitions 'pkeys host3' mcast 'sl2vl leaf1' cc "
        "'host host3' 'path host1 host3' 'cable leaf1 3' balance problems slurm topology map "
        "guid2lid 'members Default' log 'log leaf1'; do smq %s $r >report || exit; "
        "grep -v '^    [a-z]' report || :; done"; /* Which few lines `log` picks may differ. */
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, "qos TRUE\ncongestion_control TRUE");

    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    char *at = xasprintf("--at %s", sim_sql(sm, "SELECT max(at) FROM changes"));
    char *then = xstrdup(smq_ok(sm->db_path, every_report, ""));

    fabric_unlink(sim->fabric, "leaf1", 3);
    fabric_power_off(sim->fabric, "host3");
    fabric_describe(sim->fabric, "host4", "renamed");
    sim_set_partitions(sm, "Default=0x7fff: ALL=full; blue=0x10, ipoib: ALL;");
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(smq_ok(sm->db_path, every_report, at), then);
    free(then);
    free(at);
    assert_refused(sm, "smq --at 999 nodes", 1, "there is no change 999");
    assert_refused(sm, "smq --at 1971-01-01 nodes", 1, "before the first change");
    assert_refused(sm, "smq --at teatime nodes", 2, "cannot read \"teatime\"");
}

static void log_show_and_diff_tell_what_a_cut_did(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL);
    const char *db = sm->db_path;
    int64_t whole = last_change(sm);
    unsigned lid = fabric_lid(sim->fabric, "host3");
    unsigned was = device_route(fabric_device(sim->fabric, "leaf1"), lid), other = was == 3 ? 4 : 3;

    fabric_unlink(sim->fabric, "leaf1", was);
    sim_settle(sim);
    int64_t cut = last_change(sm);
    char *shown = xasprintf("leaf1  lid %u: port %u -> %u\n", lid, was, other);
    char *differs = xasprintf("routes,leaf1,lid %u,port %u,port %u\n", lid, was, other);

    fabric_link(sim->fabric, "leaf1", was, was == 3 ? "spine1" : "spine2", 1);
    sim_settle(sim);
    assert_contains(smq_ok(db, "smq show %" PRId64, cut), shown);
    assert_contains(smq_ok(db, "smq --csv diff %" PRId64 " %" PRId64, whole, cut), differs);
    assert_contains(smq_ok(db, "smq --csv diff %" PRId64 " %" PRId64, last_change(sm), cut),
                    differs);
    assert_lacks(smq_ok(db, "smq --csv diff %" PRId64, whole), "routes");
    const char *log = smq_ok(db, "smq log --since %" PRId64 " leaf1", whole);

    assert_true(strstr(log, "link up") && strstr(log, "link up") < strstr(log, "link down"));
    assert_lacks(log, "change 1 ");
    assert_string_equal(smq_ok(db, "smq log --since %" PRId64 " host6", whole), "");
    assert_string_equal(smq_ok(db, "smq log -n 1 | grep -c ^change"), "1\n");
    free(shown);
    free(differs);
}

static void a_pruned_moment_is_an_error_but_membership_is_kept(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL);
    struct store_limits limits = {.history_max_days = 1};
    struct store *store;
    char *error = NULL;

    for (unsigned leaf = 0; leaf < 2; leaf++) {
        fabric_unlink(sim->fabric, leaf ? "leaf3" : "leaf2", 3);
        sim_settle(sim);
    }
    sim_kill(sm);
    assert_int_equal(store_open(sm->db_path, NULL, NULL, &store, &error), 0);
    while (store_tidy(store, &limits, sim_now_at_ms(sim) + 3 * INT64_C(86400000)))
        ;
    store_close(store);
    assert_refused(sm, "smq --at 1 nodes", 1, "pruned");
    assert_refused(sm, "smq diff 1", 1, "pruned");
    assert_refused(sm, "smq show 1", 1, "pruned");
    assert_contains(smq_ok(sm->db_path, "smq members Default --from 1 --to 2"), "host6");
}

static void assert_status(struct sim_sm *sm, const struct status_file *status, int code,
                          const char *text)
{
    assert_int_equal(status_file_write(sm->db_path, status), 0);
    struct smq_result result = smq_shell(sm->db_path, "smq status");

    assert_contains(result.out, text);
    assert_int_equal(result.code, code);
}

static void status_exits_by_health(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, NULL);
    struct status_file status = {.role = "master", .replication = "off", .subnet_up = true};

    status.guid = status.master_guid = sm->port->guid;
    assert_status(sm, &status, 0, "switches 5, adapters 6");
    strcpy(status.replication, "catching up");
    status.lag = 12;
    assert_status(sm, &status, 1, "catching up, lag 12");
    strcpy(status.replication, "in step");
    status.disk_failing = true;
    assert_status(sm, &status, 2, "commits are failing");
    status.disk_failing = false;
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_settle(sim);
    assert_status(sm, &status, 1, "leaf2/3");
    sim_kill(sm);
    assert_status(sm, &status, 2, "not running");
    assert_int_equal(smq_shell(sm->db_path, "smq backup b.db && smq --db b.db status").code, 3);
    assert_int_equal(smq_shell(sm->db_path, "smq --db none.db status").code, 3);
}

static void a_standby_with_no_copy_says_so_and_exports_nothing(void **state)
{
    struct sim *sim = *state;
    struct status_file status = {.role = "standby", .replication = "off"};

    status.master_guid = bring_up(sim, "sm_priority 9")->port->guid;
    struct sim_sm *standby = sim_add_sm(sim, "host2", NULL);

    sim_start(standby);
    sim_settle(sim);
    assert_status(standby, &status, 0, "does not follow the master");
    assert_refused(standby, "smq slurm", 1, "holds no subnet yet");
    assert_refused(standby, "smq guid2lid", 1, "holds no subnet yet");
}

static void a_backup_is_whole_and_overwrites_nothing(void **state)
{
    struct sim_sm *sm = bring_up(*state, NULL);
    char *live = xstrdup(smq_ok(sm->db_path, "smq ports"));

    assert_string_equal(smq_ok(sm->db_path, "smq backup copy.db && smq --db copy.db ports"), live);
    assert_refused(sm, "smq backup copy.db", 1, "copy.db");
    assert_string_equal(smq_ok(sm->db_path, "mkdir tmp && TMPDIR=tmp smq backup - | cat >piped && "
                                            "rmdir tmp && test ! -e ./- && cmp piped copy.db && "
                                            "smq --db piped ports"),
                        live);
    assert_refused(sm, "smq backup - >/dev/full", 1, "No space left");
    assert_refused(sm, "TMPDIR=nowhere smq backup -", 1, "nowhere");
    free(live);
}

static void a_file_of_the_first_release_is_read_and_left_as_it_is(void **state)
{
    const char *db = bring_up(*state, NULL)->db_path;
    char *released = realpath("tests/released/version-1.db.gz", NULL);

    smq_ok(db, "zcat '%s' >old.db && cp old.db same.db && mkdir tmp", released);
    free(released);
    assert_string_equal(
        smq_ok(db, "export SQLSM_DB=old.db TMPDIR=tmp; smq --at 2 nodes >nodes && smq log >log && "
                   "smq --no-header 'SELECT count(*) > 0, count(*) - count(node_name) "
                   "FROM membership_history'"),
        "1  0\n");
    assert_string_equal(smq_ok(db, "smq --db old.db backup back.db && cmp old.db same.db && "
                                   "rmdir tmp && sqlite3 back.db 'PRAGMA user_version'"),
                        "1\n");
    assert_contains(smq_shell(db, "smq --db old.db 'DELETE FROM change'").err, "smq only reads");
}

static void the_tables_of_smq_itself_are_explained(void **state)
{
    const char *db = bring_up(*state, NULL)->db_path;

    smq_ok(db, "for t in problems daemon link_load; do smq --csv \"SELECT * FROM $t\" >rows && "
               "smq --csv --no-header schema $t >help && "
               "test \"$(sed 1d help | cut -d, -f2 | paste -sd,)\" = \"$(sed 1q rows)\" || "
               "{ cat help rows; exit 1; }; done");
    assert_contains(smq_ok(db, "smq --csv schema"), "\nproblems,level,");
}

static void a_site_adds_reports_of_its_own(void **state)
{
    struct sim_sm *sm = bring_up(*state, NULL);
    const char *db = sm->db_path;

    smq_ok(db, "printf '\\357\\273\\277-- Its kind.\\r\\n-- Usage: kind WHO:node [N:integer]\\r\\n"
               "SELECT type, :n AS n FROM nodes WHERE guid = :who' >kind.sql");
    assert_string_equal(smq_ok(db, "SQLSM_REPORTS=. smq --csv kind leaf1 4"), "type,n\nswitch,4\n");
    assert_contains(smq_ok(db, "smq --reports . --csv --db none reports"),
                    "\nkind,Its kind.,WHO [N]\n");
    assert_contains(smq_ok(db, "smq --sql path"), "WITH RECURSIVE");
    assert_refused(sm, "smq --reports . kind leaf1 four", 2, "whole number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(sql_comes_from_an_argument_or_input_with_bound_values),
        sim_test(mistakes_are_explained_and_nothing_is_written),
        sim_test(a_node_goes_by_any_of_its_names),
        sim_test(hostile_descriptions_stay_text_in_every_report),
        sim_test(every_report_answers_for_the_past_as_it_did_then),
        sim_test(log_show_and_diff_tell_what_a_cut_did),
        sim_test(a_pruned_moment_is_an_error_but_membership_is_kept),
        sim_test(status_exits_by_health),
        sim_test(a_standby_with_no_copy_says_so_and_exports_nothing),
        sim_test(a_backup_is_whole_and_overwrites_nothing),
        sim_test(a_file_of_the_first_release_is_read_and_left_as_it_is),
        sim_test(the_tables_of_smq_itself_are_explained),
        sim_test(a_site_adds_reports_of_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
