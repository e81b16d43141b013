/* smq log: that it has all of `history`, and follows it whatever becomes of the file. */
#include "support/ha_scene.h"
#include "support/smq.h"

static void follow(const char *db, const char *options)
{
    smq_ok(db, "timeout 120 smq %s log -f >followed 2>&1 & echo $! >follower", options);
}

static void wait_for(const char *db, const char *text)
{
    smq_ok(db,
           "for i in $(seq 600); do grep -qs '%s' followed && exit; sleep 0.1; done; "
           "cat followed; exit 1",
           text);
}

static void stop_following(const char *db)
{
    smq_ok(db, "kill $(cat follower)");
}

static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 2);
    return sim_bring_up(sim, "host1", NULL);
}

static void cut_a_cable(struct sim *sim, const char *leaf)
{
    fabric_unlink(sim->fabric, leaf, 3);
    sim_settle(sim);
}

/* The released database has changes to every table. */
static void show_has_every_line_of_history(void **state)
{
    const char *db = bring_up(*state)->db_path;
    char *released = realpath("tests/released/version-1.db.gz", NULL);

    smq_ok(db,
           "zcat '%s' >old.db && export SQLSM_DB=old.db && "
           "smq --json 'SELECT * FROM history' >history.json && "
           "smq --csv --no-header 'SELECT min(change) FROM node_changes UNION SELECT max(change) "
           "FROM history WHERE change > 1 GROUP BY object' >changes && "
           "for n in $(cat changes); do smq --json show $n >show$n.json || exit; done",
           released);
    free(released);
    assert_string_equal(
        smq_ok(db,
               "sqlite3 :memory: \"CREATE TABLE line AS SELECT name, value ->> 'change' AS c, "
               "json_extract(value, '$.object', '$.node_guid', '$.key', '$.old', '$.new', "
               "'$.summary') AS text FROM fsdir('.') f, json_each(iif(name GLOB '*.json', "
               "CAST(data AS TEXT), '[]')) WHERE value ->> 'object' NOTNULL; "
               "SELECT count(*) > 1000, sum(n <> 0) FROM (SELECT sum(iif(name GLOB '*show*', 1, "
               "-1)) AS n FROM line WHERE c IN (SELECT c FROM line WHERE name GLOB '*show*') "
               "GROUP BY c, text)\""),
        "1|0\n");
}

static void log_follows_new_changes(void **state)
{
    const char *db = bring_up(*state)->db_path;

    follow(db, "--json");
    wait_for(db, "change");
    cut_a_cable(*state, "leaf2");
    wait_for(db, "link down");
    stop_following(db);
    wait_for(db, "}]$");
}

static void log_goes_on_with_a_file_that_takes_the_place_of_its_own(void **state)
{
    const char *db = bring_up(*state)->db_path;

    smq_ok(db, "smq backup b.db");
    follow(db, "--db b.db");
    wait_for(db, "cold start");
    smq_ok(db, "rm b.db");
    wait_for(db, "waiting for it");
    cut_a_cable(*state, "leaf2");
    smq_ok(db, "smq backup b.db");
    wait_for(db, "link down");
    stop_following(db);
    assert_string_equal(smq_ok(db, "grep -c 'cold start' followed"), "1\n");
}

static void log_follows_a_daemon_that_starts_later(void **state)
{
    struct sim_sm *sm = bring_up(*state);
    const char *db = sm->db_path;

    sim_kill(sm);
    /* A log that cannot be made stands in for a folder that the reader may not write to. */
    smq_ok(db, "sqlite3 $SQLSM_DB 'PRAGMA wal_checkpoint' >out && ln -s no/where $SQLSM_DB-wal");
    follow(db, "");
    wait_for(db, "cold start");
    smq_ok(db, "rm $SQLSM_DB-wal");
    sim_start(sm);
    cut_a_cable(*state, "leaf2");
    wait_for(db, "link down");
    stop_following(db);
}

static void log_follows_the_winners_history_after_a_split(void **state)
{
    struct scene s = scene_up(*state, NULL);
    struct fabric *fabric = s.sim->fabric;
    const char *db = s.b->db_path;

    fabric_unlink(fabric, "leaf2", 3);
    fabric_unlink(fabric, "leaf2", 4);
    sim_run(s.sim, SECONDS(20));
    for (unsigned n = 0; n < 10; n++) {
        assert_int_equal(sim_join(s.sim, "host4", "ff12:401b:ffff::dead"), 0);
        assert_int_equal(sim_leave(s.sim, "host4", "ff12:401b:ffff::dead"), 0);
    }
    sim_settle(s.sim);
    int64_t losers_last = sim_sql_int(s.b, "SELECT max(id) FROM changes");

    follow(db, "");
    wait_for(db, "::dead");
    fabric_link(fabric, "leaf2", 3, "spine1", 2);
    fabric_link(fabric, "leaf2", 4, "spine2", 2);
    sim_run(s.sim, SECONDS(20));
    assert_int_equal(sim_join(s.sim, "host2", "ff12:401b:ffff::abc"), 0);
    scene_assert_led_by(s.a);
    assert_true(sim_sql_int(s.b, "SELECT max(id) FROM changes") < losers_last);
    wait_for(db, "::abc");
    wait_for(db, "holds another history");
    stop_following(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(show_has_every_line_of_history),
        sim_test(log_follows_new_changes),
        sim_test(log_goes_on_with_a_file_that_takes_the_place_of_its_own),
        sim_test(log_follows_a_daemon_that_starts_later),
        sim_test(log_follows_the_winners_history_after_a_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
