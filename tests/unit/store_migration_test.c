/* The database of the first release, opened by this build. */
#include "support/config_files.h"
#include "support/store_rig.h"

#include <string.h>
#include <unistd.h>

/* `db` is migrated, `released` is as it was, and `fresh` is new from this build. */
static int migrate_version_1(void **state)
{
    struct rig *rig = *state = rig_new(1);
    char *top = getcwd(NULL, 0);

    rig_close(rig);
    assert_true(rig_shell(rig,
                          "mv db fresh && rm db* && zcat %s/tests/released/version-1.db.gz >db && "
                          "cp db released",
                          top));
    free(top);
    rig_reopen(rig);
    assert_true(rig_shell(rig, "test -f db.before-v2 && ! ls | grep damaged"));
    return 0;
}

static sqlite3 *open_beside(const struct rig *rig, const char *name)
{
    char *path = xasprintf("%s/%s", rig->folder, name);
    sqlite3 *db;

    assert_int_equal(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL), SQLITE_OK);
    free(path);
    return db;
}

static sqlite3 *open_with_other(const struct rig *rig, const char *other)
{
    sqlite3 *db = open_beside(rig, "db");
    char *attach = xasprintf("ATTACH '%s/%s' AS other", rig->folder, other);

    free(query_text(db, attach));
    free(attach);
    return db;
}

static void assert_no_rows(sqlite3 *db, const char *sql)
{
    char *rows = query_text(db, sql);

    if (*rows)
        fail_msg("%.2000s\ncomes from\n%s", rows, sql);
    free(rows);
}

/* Each row of `maker` is a query that must find nothing. Returns how many there were. */
static unsigned assert_none_finds_rows(sqlite3 *db, const char *maker)
{
    sqlite3_stmt *queries;
    unsigned n = 0;

    if (sqlite3_prepare_v2(db, maker, -1, &queries, NULL) != SQLITE_OK)
        fail_msg("%s", sqlite3_errmsg(db));
    for (; sqlite3_step(queries) == SQLITE_ROW; n++)
        assert_no_rows(db, (const char *)sqlite3_column_text(queries, 0));
    assert_int_equal(sqlite3_finalize(queries), SQLITE_OK);
    return n;
}

static void every_row_of_every_table_and_view_is_still_there(void **state)
{
    sqlite3 *db = open_with_other(*state, "released");
    unsigned compared = assert_none_finds_rows(
        db, "SELECT printf('SELECT %s FROM other.%s EXCEPT SELECT %s FROM main.%s',"
            "              list, name, list, name) "
            "FROM (SELECT s.name, group_concat(printf('\"%w\"', c.name)) AS list FROM "
            "other.sqlite_schema s "
            "      JOIN pragma_table_info(s.name, 'other') c"
            "      WHERE s.name NOT IN ('explanation', 'schema_help')"
            "          AND s.name NOT GLOB '*_edit' AND s.name NOT GLOB '*_diff' "
            "GROUP BY s.name)");

    assert_true(compared > 80);
    sqlite3_close(db);
}

static void what_it_held_can_be_read_now_and_at_every_change(void **state)
{
    struct rig *rig = *state;
    struct store_reader *reader = rig_reader(rig);
    struct store_span span;

    assert_query(rig, "SELECT count(*) FROM mcast_members", "10");
    assert_query(rig, "SELECT timeouts FROM cc_ports WHERE unavailable ORDER BY 1", "0 4");
    assert_query(rig,
                 "SELECT drain_reason FROM node WHERE drained UNION "
                 "SELECT cable_drain_reason FROM port WHERE cable_drained",
                 "firmware update new optic on Friday");
    assert_int_equal(store_reader_span(reader, &span), 0);
    assert_true(span.last_change > 50);
    for (int64_t change = 1; change <= span.last_change; change += 7) {
        const struct subnet *then;

        if (store_reader_as_of(reader, change) || store_reader_load(reader, &then))
            fail_msg("%s", store_reader_error(reader));
        assert_non_null(subnet_next_node(then, 0, 0));
        cow_release(then);
    }
    store_reader_close(reader);
}

/* `query` has a %s, or several of %1$s, for the schema. */
static void assert_same_in_both(sqlite3 *db, const char *query)
{
    char *ours = xasprintf(query, "main"), *theirs = xasprintf(query, "other");
    char *sql = xasprintf("SELECT 'only migrated:', * FROM (%1$s EXCEPT %2$s) UNION ALL "
                          "SELECT 'only fresh:', * FROM (%2$s EXCEPT %1$s)",
                          ours, theirs);

    assert_no_rows(db, sql);
    free(sql);
    free(ours);
    free(theirs);
}

static void the_migrated_schema_equals_a_fresh_one(void **state)
{
    sqlite3 *db = open_with_other(*state, "fresh");

    /* ALTER TABLE leaves its own spacing, so tables are compared by their parts. */
    assert_same_in_both(
        db, "SELECT type, name, tbl_name, iif(type = 'table', NULL, sql) FROM %s.sqlite_schema s");
    assert_same_in_both(db, "SELECT name, wr, strict FROM pragma_table_list WHERE schema = '%s'");
    assert_same_in_both(db, "SELECT s.name, c.* FROM %1$s.sqlite_schema s "
                            "JOIN pragma_table_xinfo(s.name, '%1$s') c WHERE s.type = 'table'");
    assert_same_in_both(db, "SELECT s.name, k.* FROM %1$s.sqlite_schema s "
                            "JOIN pragma_foreign_key_list(s.name, '%1$s') k");
    assert_same_in_both(db, "SELECT * FROM %s.wire_field");
    assert_same_in_both(db, "SELECT * FROM %s.explanation");
    sqlite3_close(db);
}

static int abort_on_conflict(void *context, int kind, sqlite3_changeset_iter *change)
{
    const char *table;

    (void)context;
    sqlite3changeset_op(change, &table, &(int){0}, &(int){0}, NULL);
    print_error("conflict %d in %s: does the migration update every old row?\n", kind, table);
    return SQLITE_CHANGESET_ABORT;
}

static void a_changeset_applies_to_every_migrated_row(void **state)
{
    struct rig *rig = *state;
    sqlite3_session *session;
    void *changes;
    int size;

    rig_close(rig);
    assert_true(rig_shell(rig, "cp db standby"));
    sqlite3 *master = open_beside(rig, "db"), *standby = open_beside(rig, "standby");

    sqlite3_db_config(master, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(standby, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    assert_int_equal(sqlite3session_create(master, "main", &session), SQLITE_OK);
    assert_int_equal(sqlite3session_attach(session, NULL), SQLITE_OK);
    char *deletes =
        query_text(master, "SELECT 'DELETE FROM ' || name || ';' FROM main.sqlite_schema s "
                           "WHERE type = 'table'");

    free(query_text(master, deletes));
    assert_int_equal(sqlite3session_changeset(session, &size, &changes), SQLITE_OK);
    assert_int_equal(sqlite3changeset_apply(standby, size, changes, NULL, abort_on_conflict, NULL),
                     SQLITE_OK);
    assert_none_finds_rows(standby, "SELECT 'SELECT * FROM ' || name FROM main.sqlite_schema s "
                                    "WHERE type = 'table'");
    free(deletes);
    sqlite3_free(changes);
    sqlite3session_delete(session);
    sqlite3_close(master);
    sqlite3_close(standby);
}

/* A pair compares this text across releases. See option_is_stored_only_if_set. */
static void its_options_are_stored_as_it_stored_them(void **state)
{
    sqlite3 *db = open_beside(*state, "released");
    char *stored = query_text(db, "SELECT text FROM policy WHERE kind = 'options'"), *error;
    const struct config *config = config_from_files((const char *[]){"conf", stored, NULL}, &error);

    assert_string_equal(config->documents[DOCUMENT_OPTIONS]->text->bytes, stored);
    cow_release(config);
    free(stored);
    sqlite3_close(db);
}

/* As 0.1.0 left it once an options file had been given for the partitions, in force or not. */
static void keys_that_strayed_into_it_are_hidden(void **state)
{
    struct rig *rig = *state;

    rig_close(rig);
    assert_true(rig_shell(
        rig, "rm db* && cp released db && printf 'm_key 0x5ec2e7\\n' >text && "
             "sum=$(sha256sum <text | head -c 64) && error=\"no ':' after 'm_key 0x5ec2e7'\" && "
             "set=\"SET sha256 = '$sum', raw_error = readfile('error'), "
             "error = CAST(readfile('error') AS TEXT) WHERE kind = 'partitions'\" && "
             "echo \"$error\" >error && sqlite3 db '.dbconfig enable_trigger off' "
             "\"INSERT INTO document_text VALUES ('$sum', readfile('text'));"
             "UPDATE document $set; UPDATE document_past $set\" >output"));
    rig_reopen(rig);
    assert_query(rig, "SELECT DISTINCT text, error FROM policy_loads WHERE kind = 'partitions'",
                 "m_key ********\n|no ':' after 'm_key ********'\n");
    assert_true(rig_shell(rig, "sqlite3 db .dump >dump && grep -q document_past dump && "
                               "! grep -i -e 5ec2e7 -e 356563326537 dump"));
}

#define migrated_test(test) cmocka_unit_test_setup_teardown(test, migrate_version_1, rig_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        migrated_test(every_row_of_every_table_and_view_is_still_there),
        migrated_test(what_it_held_can_be_read_now_and_at_every_change),
        migrated_test(the_migrated_schema_equals_a_fresh_one),
        migrated_test(its_options_are_stored_as_it_stored_them),
        migrated_test(keys_that_strayed_into_it_are_hidden),
        migrated_test(a_changeset_applies_to_every_migrated_row),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
