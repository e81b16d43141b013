/* Thinning the counters, and the cap on their file. */
#include "sqlsm/store/counters.h"
#include "support/smq.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

#define START_AT_MS INT64_C(1767225600000)
#define MINUTES(n) ((n)*INT64_C(60000))
#define DAYS(n) MINUTES((n)*INT64_C(1440))

struct scene {
    char folder[32], db_file[64], path[80];
    struct counters *counters;
    int64_t at_ms, words, errors, excused;
    uint64_t random;
};

static int setup(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof(*scene));
    char *error;

    *scene = (struct scene){.folder = "/dev/shm/counters-XXXXXX", .at_ms = START_AT_MS};
    assert_non_null(mkdtemp(scene->folder));
    snprintf(scene->db_file, sizeof(scene->db_file), "%s/db", scene->folder);
    snprintf(scene->path, sizeof(scene->path), "%s.counters", scene->db_file);
    smq_ok(scene->db_file, "touch db; chmod 640 db");
    return counters_open(scene->db_file, &scene->counters, &error);
}

static int teardown(void **state)
{
    struct scene *scene = *state;

    counters_close(scene->counters);
    smq_ok(scene->db_file, "rm db*");
    int rc = remove(scene->folder);

    free(scene);
    return rc;
}

static int64_t number(const struct scene *scene, const char *sql)
{
    sqlite3_stmt *query;
    sqlite3 *db;

    sqlite3_open_v2(scene->path, &db, SQLITE_OPEN_READONLY, NULL);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &query, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    int64_t value = sqlite3_column_int64(query, 0);

    sqlite3_finalize(query);
    sqlite3_close(db);
    return value;
}

static void sweep(struct scene *scene, int64_t ms, uint32_t n_ports, int64_t max_bytes)
{
    struct counters *counters = scene->counters;

    scene->at_ms += ms;
    counters_begin(counters);
    counters_add_sweep(counters, &(struct counter_sweep){.at_ms = scene->at_ms});
    for (uint32_t id = 1; id <= n_ports; id++) {
        struct counter_flow flow = {
            id,   ms, random_below(&scene->random, UINT32_MAX), 0, COUNT_UNKNOWN, COUNT_UNKNOWN,
            false};
        struct counter_rise rise = {.port = id,
                                    .increase = 1 + random_below(&scene->random, 9),
                                    .excuse = random_below(&scene->random, 2) * EXCUSE_REBOOT};

        counters_put_port(counters, &(struct counted_port){.id = id, .node_guid = id});
        counters_add_flow(counters, &flow);
        scene->words += flow.xmit_words;
        if (id > 2)
            continue;
        counters_add_rise(counters, &rise);
        *(rise.excuse ? &scene->excused : &scene->errors) += rise.increase;
    }
    assert_int_equal(counters_commit(counters), 0);
    assert_int_equal(counters_thin(counters, scene->at_ms, max_bytes), 0);
}

static void thinning_keeps_every_sum_and_what_is_unknown(void **state)
{
    struct scene *scene = *state;

    while (scene->at_ms < START_AT_MS + DAYS(37))
        sweep(scene, MINUTES(30), 2, INT32_MAX);
    while (scene->at_ms < START_AT_MS + DAYS(40))
        sweep(scene, MINUTES(5), 2, INT32_MAX);
    assert_int_equal(number(scene, "SELECT sum(xmit_bytes) FROM port_traffic"), 4 * scene->words);
    assert_int_equal(number(scene, "SELECT sum(seconds) FROM port_traffic"), 2 * DAYS(40) / 1000);
    assert_int_equal(number(scene, "SELECT count(xmit_wait) FROM port_traffic"), 0);
    assert_int_equal(number(scene, "SELECT sum(increase) FROM port_errors WHERE excuse IS NULL"),
                     scene->errors);
    assert_int_equal(number(scene, "SELECT sum(increase) FROM port_errors WHERE excuse = 'reboot'"),
                     scene->excused);
    assert_int_equal(number(scene, "SELECT count(*) FROM counter_sweeps"),
                     5 + 33 * 24 + 42 * 6 + 6 * 12);
}

static void the_cap_holds_and_traffic_goes_before_errors(void **state)
{
    struct scene *scene = *state;
    enum { CAP = 256 << 10 };
    const char *size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";

    for (int i = 0; i < 100; i++)
        sweep(scene, MINUTES(1), 200, INT32_MAX);
    assert_true(number(scene, size) > CAP);
    for (int i = 0; i < 20; i++) {
        sweep(scene, MINUTES(1), 200, CAP);
        assert_in_range(number(scene, size), CAP * 3 / 4, CAP);
    }
    assert_int_equal(number(scene, "SELECT sum(increase) FROM port_errors"),
                     scene->errors + scene->excused);
    sweep(scene, MINUTES(1), 200, 1);
    assert_int_equal(number(scene, "SELECT count(*) FROM port_traffic"), 200);
}

static void the_file_has_one_writer_and_the_databases_mode(void **state)
{
    struct scene *scene = *state;
    struct counters *second;
    struct stat file;
    char *error;

    assert_int_equal(stat(scene->path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0640);
    assert_int_not_equal(counters_open(scene->db_file, &second, &error), 0);
    assert_contains(error, "another sqlsm-perfd");
    free(error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(thinning_keeps_every_sum_and_what_is_unknown, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(the_cap_holds_and_traffic_goes_before_errors, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(the_file_has_one_writer_and_the_databases_mode, setup,
                                        teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
