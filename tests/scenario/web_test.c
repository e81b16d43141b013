/* The real sqlsm-web, on the database of a simulated subnet. tests/ibsim/web_test.sh has TLS, the
 * counters and the changes, which need the other real programs. */
#include "sim/sim.h"
#include "web_rig.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEYS "m_key 0x5ec2e75ec2e70001\nsm_key 0x5ec2e75ec2e70002\ncc_key 0x5ec2e75ec2e70003\n"
#define ENDLESS "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "

#define assert_reply(call, wanted_status, part)                                                    \
    do {                                                                                           \
        struct response response_ = (call);                                                        \
                                                                                                   \
        assert_contains(response_.body, part);                                                     \
        assert_int_equal(response_.status, wanted_status);                                         \
    } while (0)

static struct sim_sm *bring_up(struct sim *sim, const char *options)
{
    fabric_tree2(sim->fabric, 2, 2, 2);
    return sim_bring_up(sim, "host1", options);
}

static struct response console(const struct web *web, const char *sql)
{
    char *body = xasprintf("{'sql': '%s'}", sql);
    struct response response = web_post(web, "/api/sql", body);

    free(body);
    return response;
}

static void assert_as_smq(const struct web *web, const char *db, const char *path,
                          const char *words)
{
    assert_string_equal(web_get(web, path).body, smq_ok(db, "smq %s", words));
}

static void it_does_not_start_if_anybody_could_come_in(void **state)
{
    static const char *const cases[][2] = {
        {"", "say who may come in"},
        {"--anonymous --users users", "not both"},
        {"--anonymous --listen 0.0.0.0:0", "loopback address only"},
        {"--anonymous --listen [::]:0 --cert c --key k", "loopback address only"},
        {"--users users --listen 0.0.0.0:0", "needs TLS"},
        {"--users users --cert c", "go together"},
        {"--users users --listen 7472", "an address and a port"},
        {"--users users --add-user ann:root", "viewer or admin"},
        {"--users users --add-user ann:admin </dev/null", "give a password"},
    };
    const char *db = bring_up(*state, "")->db_path;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct smq_result result = smq_shell(db, "timeout 60 sqlsm-web %s", cases[i][0]);

        assert_contains(result.err, cases[i][1]);
        assert_int_equal(result.code, 2);
    }
}

static void reports_are_those_of_smq_and_touch_no_file(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, "");
    const char *db = sm->db_path;
    struct web web = web_start(db, "--anonymous");

    fabric_describe(sim->fabric, "host2", "=<b>\"x\\y\"\r\nSet-Cookie: \xff");
    sim_settle(sim);
    assert_as_smq(&web, db, "/api/v1/nodes", "--json nodes");
    assert_as_smq(&web, db, "/api/v1/nodes?at=1&format=csv", "--csv --at 1 nodes");
    assert_as_smq(&web, db, "/api/v1/path?arg=host1&arg=host3%2F1", "--json path host1 host3/1");
    assert_as_smq(&web, db, "/api/v1/log?limit=1", "--json log --limit 1");
    assert_as_smq(&web, db, "/api/v1/ufm_pkeys", "--json ufm_pkeys");
    assert_as_smq(&web, db, "/api/v1/whatif?drain=leaf1/3", "--json whatif --drain leaf1/3");
    assert_as_smq(&web, db, "/api/v1/cable?arg=leaf1/3&pairs", "--json cable leaf1/3 --pairs");
    assert_reply(web_get(&web, "/api/v1/cable?arg=leaf1/3&pairs=false"), 400, "takes no value");
    assert_as_smq(&web, db, "/metrics", "port_metrics && smq metrics");
    assert_contains(web_get(&web, "/metrics").body, "hca=\"=<b>\\\"x\\\\y\\\"\\\\x0d\\\\x0aSet-");
    assert_contains(web_get(&web, "/api/v1/status").head, "Sqlsm-Verdict: ");
    assert_lacks(console(&web, "SELECT 1 AS [a\\r\\nSet-Cookie: b]").head, "\nSet-Cookie");

    assert_reply(web_get(&web, "/api/v1/backup?arg=copy"), 404, "no report");
    assert_reply(web_get(&web, "/api/v1/bundle"), 404, "no report");
    assert_reply(web_get(&web, "/api/v1/verify?arg=web.log"), 404, "no report");
    assert_reply(web_get(&web, "/api/v1/whatif?partitions=web.log"), 400, "not an option");
    assert_reply(web_get(&web, "/api/v1/log?follow"), 400, "not an option");
    assert_reply(web_get(&web, "/api/v1/nodes?db=x"), 400, "not an option");
    assert_reply(web_get(&web, "/api/v1/nodes?limit=1"), 400, "has no --limit");
    assert_reply(web_get(&web, "/api/v1/nodes%00x"), 400, "NUL");
    assert_reply(web_get(&web, "/api/v1/host?arg=%ff%0a"), 422, "\\\\xff\\\\x0a");
    assert_reply(web_get(&web, "/../web.log"), 404, "nothing at");
    assert_reply(web_post(&web, "/api/v1/nodes", "{}"), 405, "takes GET");
    assert_reply(web_post(&web, "/api/command", "{'words': ['sweep']}"), 403, "only an admin");
    web_stop(&web);

    assert_contains(smq_ok(db, "smq backup 0x0002C90300a1b2c3.db && smq --db 0x0002C*.db metrics"),
                    "\nsqlsm_cables{state=\"live\",subnet=\"0x0002c90300a1b2c3\"} 8\n");
    assert_contains(smq_ok(db, "smq metrics rail2"), "\nsqlsm_cable_losses{subnet=\"rail2\"} 0\n");
}

static void the_console_only_reads_and_has_limits(void **state)
{
    static const char *const refused[] = {"COMMIT; VACUUM INTO `made`",
                                          "ATTACH `web.log` AS other",
                                          "CREATE TEMP TABLE t (a)",
                                          "DELETE FROM node",
                                          "PRAGMA writable_schema = 1",
                                          "SELECT load_extension(`x`)",
                                          "SELECT fts3_tokenizer(`x`)",
                                          "SELECT * FROM pragma_database_list",
                                          "SELECT 1 FROM daemon; DELETE FROM daemon"};
    const char *db = bring_up(*state, "")->db_path;
    struct web web = web_start(db, "--anonymous");

    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_reply(console(&web, refused[i]), 422, "not authorized");
    assert_int_equal(smq_shell(db, "smq \"COMMIT; VACUUM INTO 'made'\"").code, 1);
    smq_ok(db, "test ! -e made && smq \"ATTACH '%s' AS other; CREATE TEMP TABLE t (a)\"", db);

    /* SQLite places this fault far beyond the end of the statement. */
    assert_string_equal(
        smq_shell(db,
                  "smq 'CREATE TEMP VIEW v AS WITH c AS (SELECT /*%300s*/ none) SELECT * FROM c; "
                  "SELECT * FROM v' 2>&1 | wc -l",
                  "")
            .out,
        "1\n");

    assert_reply(console(&web, "SELECT count(*) AS n FROM link_load, json_each(`[1]`) "
                               "WHERE NOT EXISTS (SELECT 1 FROM problems)"),
                 200, "[{\"n\":8}]");
    assert_reply(web_post(&web, "/api/sql",
                          "{'sql': 'SELECT ? AS a FROM subnet', 'args': ['-x'], 'at': '1', "
                          "'format': 'csv'}"),
                 200, "a\n'-x\n");
    assert_reply(web_post(&web, "/api/sql", "{'sql': 'SELECT 1', 'db': 'x'}"), 400,
                 "not supported");
    assert_reply(console(&web, ENDLESS "i FROM n"), 422, "limit of 100000 rows");
    assert_reply(console(&web, ENDLESS "printf(`%.*c`, 1000000, `x`) FROM n"), 422, "of 64 MiB");
    assert_reply(console(&web, "SELECT zeroblob(400000000)"), 422, "too big");

    /* Neither as many slow queries as may run, nor silent clients, hold up a report. */
    struct pollfd slow[5];
    int silent[600];

    /* They all come at once, and one whose request is yet to be read is not silent. */
    kill(web.pid, SIGSTOP);
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        slow[i] = (struct pollfd){
            web_send(&web, "POST", "/api/sql", "{'sql': '" ENDLESS "max(i) FROM n'}"), POLLIN, 0};
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = web_connect(&web);
    kill(web.pid, SIGCONT);
    assert_reply(web_get(&web, "/api/v1/pulse"), 200, "\"change\":");
    assert_int_equal(poll(&slow[4], 1, 0), 0);
    assert_int_equal(read(silent[0], &(char){0}, 1), 0);
    web_stop(&web);
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        close(silent[i]);
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        close(slow[i].fd);
}

static void other_sites_and_names_are_refused(void **state)
{
    static const char *const foreign[] = {
        "Origin: http://127.0.0.1:81\r\n", "Origin: null\r\n", "Sec-Fetch-Site: same-site\r\n",
        "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n"};
    struct web web = web_start(bring_up(*state, "")->db_path, "--anonymous --host sm.example");

    assert_contains(web_get(&web, "/none").head, "Content-Security-Policy: default-src 'none';");
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        web.headers = foreign[i];
        assert_reply(console(&web, "SELECT 1"), 403, "another site");
        assert_reply(web_get(&web, "/api/whoami"), 403, "another site");
    }
    assert_int_not_equal(web_get(&web, "/").status, 403); /* A link. */
    web.headers = "Content-Type: text/plain\r\n";
    assert_reply(console(&web, "SELECT 1"), 415, "application/json");
    web.headers = "Origin: https://sm.example\r\nSec-Fetch-Site: same-origin\r\n";
    web.host = "sm.example";
    assert_reply(console(&web, "SELECT 1"), 200, "[{");
    web.headers = NULL;
    web.host = "localhost.example";
    assert_reply(web_get(&web, "/api/whoami"), 403, "not known as");
    web_stop(&web);
}

static void logins_follow_the_file_and_guesses_lock_nobody_out(void **state)
{
    const char *db = bring_up(*state, "")->db_path;
    char *by_token = xasprintf(
        "Authorization: Basic %.64s\r\n",
        smq_ok(db, "printf 'a: b\\r\\n' | sqlsm-web --users users --add-user ann:admin && "
                   "sqlsm-web --users users --add-token bot:viewer"));
    struct web web = web_start(db, "--users users");
    static const char *const guesses[] = {"ann:a", "ann:", "bot:", "nobody:a: b", ":"};
    int wrong[COUNT_OF(guesses) + 2];

    assert_string_equal(smq_ok(db, "stat -c %%a users; grep -c 'a: b' users; true"), "600\n0\n");
    assert_contains(web_get(&web, "/").head, "WWW-Authenticate: Basic");
    assert_int_equal(web_get(&web, "/metrics").status, 401);
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        web.headers = web_login(guesses[i]);
        wrong[i] = web_send(&web, "GET", "/api/whoami", NULL);
    }
    web.headers = web_login("ann:a: b");
    wrong[COUNT_OF(guesses)] = web_send(&web, "GET", "/ufmRestV3/app/ufm_version", NULL);
    assert_reply(web_get(&web, "/api/whoami"), 200, "{\"name\":\"ann\",\"role\":\"admin\",");
    assert_reply(web_post(&web, "/api/command", "{'words': ['reload']}"), 400, "served here");
    assert_reply(web_post(&web, "/api/command", "{'words': ['--db', 'x', 'sweep']}"), 400, "--db");
    assert_reply(web_post(&web, "/api/command", "{'words': ['sweep']}"), 503, "\"error\"");

    web.headers = by_token;
    wrong[COUNT_OF(guesses) + 1] = web_send(&web, "GET", "/metrics", NULL);
    assert_reply(web_get(&web, "/ufmRestV3/app/ufm_version"), 200, "ufm_release_version");
    assert_reply(web_post(&web, "/ufmRestV3/resources/pkeys", "{}"), 403, "only an admin");

    web.headers = web_login("ann:a: b");
    smq_ok(db, "sed -i s/:admin:/:viewer:/ users");
    assert_reply(web_get(&web, "/api/whoami"), 200, "viewer");
    smq_ok(db, "echo secret >>users");
    assert_reply(web_get(&web, "/api/whoami"), 503, "cannot be checked");
    assert_contains(smq_ok(db, "cat web.log"), "users:3: expected NAME:ROLE");
    smq_ok(db, "sed -i /secret/d users && echo new | sqlsm-web --users users --add-user ann:admin");
    assert_int_equal(web_get(&web, "/api/whoami").status, 401);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(web_receive(wrong[i]).status, 401);
    web_stop(&web);
    smq_ok(db, "grep -q 'wrong password from uid %u for ann' web.log", getuid());
    free(by_token);
}

/* The whole file is searched, so this covers every table that SQL could name. */
static void no_key_is_there_to_be_seen(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, KEYS "congestion_control TRUE\nroot_guid_file /etc/roots");
    struct web web = web_start(sm->db_path, "--anonymous");

    sim_set_file(sm, "/etc/roots", KEYS);
    sim_set_partitions(sm, "# SM_Key: 0x5ec2e75ec2e70002\nsm_key=0x10: ALL;\nDefault=0x7fff: ALL;");
    sim_reload(sm);
    sim_settle(sim);
    sim_set_partitions(sm, KEYS);
    sim_reload(sm);
    sim_settle(sim);
    assert_reply(console(&web, "SELECT text FROM policy_loads WHERE NOT accepted"), 200,
                 "m_key ******************\\n");
    assert_reply(console(&web, "SELECT pkey FROM partitions WHERE name = `sm_key`"), 200, ":16}");
    assert_string_equal(
        smq_ok(sm->db_path,
               "cat \"$SQLSM_DB\" \"$SQLSM_DB\"-wal \"$SQLSM_DB\".status | LC_ALL=C "
               "grep -aciP '5ec2e75ec2e7|\\x5e\\xc2\\xe7\\x5e|\\xe7\\xc2\\x5e\\xe7'; true"),
        "0\n");
    assert_string_equal(
        web_get(&web, "/ufmRest/app/smconf").body,
        "{\"subnet_prefix\":\"0xfe80000000000000\",\"m_key\":\"0xffffffffffffffff\","
        "\"sm_key\":\"0xffffffffffffffff\",\"sa_key\":\"0x0000000000000001\","
        "\"m_key_per_port\":false}");
    web_stop(&web);
}

static void ufm_lists_what_the_file_grants(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim, "");
    struct web web = web_start(sm->db_path, "--anonymous");
    char port[160];

    assert_contains(web_get(&web, "/ufmRest/app/smconf").body,
                    "\"m_key\":\"0x0000000000000000\",\"sm_key\":\"0x0000000000000001\"");
    assert_string_equal(web_get(&web, "/ufmRest/resources/pkeys/?guids_data=true").body,
                        "{\"0x7fff\":{\"partition\":\"management\",\"ip_over_ib\":true,"
                        "\"guids\":[],\"membership\":\"full\"}}");
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=limited;\n"
                           "open, ipoib, indx0, mtu=5, rate=16: 0xAB00000000000001=full;");
    sim_reload(sm);
    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
    assert_string_equal(
        web_get(&web, "/ufmRest/resources/pkeys/0x0001?guids_data=true&qos_conf=true").body,
        "{\"partition\":\"open\",\"ip_over_ib\":true,"
        "\"qos_conf\":{\"mtu_limit\":4,\"service_level\":0,\"rate_limit\":100.0},"
        "\"guids\":[{\"guid\":\"ab00000000000001\",\"index0\":true,\"membership\":\"full\"}]}");
    assert_reply(web_get(&web, "/ufmRest/resources/pkeys/0x7fff?guids_data=true"), 200, "limited");
    assert_string_equal(web_get(&web, "/ufmRest/resources/pkeys/0xa3").body, "{}");

    const char *ports = web_get(&web, "/ufmRest/resources/ports?sys_type=Computer").body;

    snprintf(port, sizeof(port), "{\"guid\":\"%016" PRIx64 "\",",
             fabric_guid(sim->fabric, "host3"));
    assert_contains(ports, port);
    assert_contains(ports, "\"host3\",\"physical_state\":\"Link Up\",\"logical_state\":\"Active\"");
    assert_contains(ports, "\"host4\",\"physical_state\":\"Down\",\"logical_state\":\"Down\"");
    assert_lacks(ports, "leaf1");
    assert_reply(web_get(&web, "/ufmRest/resources/ports?sys_type=Switch"), 400, "Computer");
    assert_reply(web_get(&web, "/ufmRest/resources/pkeys?port_info=true"), 400, "not supported");
    assert_reply(web_get(&web, "/ufmRest/resources/systems"), 404, "not among");
    assert_reply(web_get(&web, "/ufmRest/resources/pkeys/0x1/guids"), 404, "not among");
    web_stop(&web);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(it_does_not_start_if_anybody_could_come_in),
        sim_test(reports_are_those_of_smq_and_touch_no_file),
        sim_test(the_console_only_reads_and_has_limits),
        sim_test(other_sites_and_names_are_refused),
        sim_test(logins_follow_the_file_and_guesses_lock_nobody_out),
        sim_test(no_key_is_there_to_be_seen),
        sim_test(ufm_lists_what_the_file_grants),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
