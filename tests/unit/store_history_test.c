/* The past: asking for it, and pruning it. */
#include "support/store_rig.h"

#include <errno.h>
#include <string.h>

enum { N_CHANGES = 16, MS_PER_DAY = 24 * 3600 * 1000 };

struct saved {
    const struct subnet *subnet;
    ARRAY(char *) answers; /* For each view. */
};

static char *whole_view(sqlite3 *db, const char *view)
{
    char *sql = xasprintf("SELECT group_concat(position) FROM schema_help "
                          "WHERE view = '%s' AND position",
                          view);
    char *order = query_text(db, sql);

    free(sql);
    sql = xasprintf("SELECT * FROM %s ORDER BY %s", view, order);
    char *answer = query_text(db, sql);

    free(sql);
    free(order);
    return answer;
}

/* Without `trails`, it leaves out the views that are themselves about the past. */
static struct saved save(struct store_reader *reader, bool trails)
{
    sqlite3 *db = store_reader_db(reader);
    char *views = query_text(db, "SELECT DISTINCT view FROM schema_help");
    struct saved saved = {0};

    for (char *rest = views, *view; (view = strsep(&rest, " "));) {
        bool trail = strstr(view, "history") || strstr(view, "changes") || strstr(view, "loads");

        array_push(&saved.answers, trail && !trails ? NULL : whole_view(db, view));
    }
    free(views);
    return saved;
}

static void forget(struct saved *saved)
{
    for_each_item (answer, &saved->answers)
        free(*answer);
    array_free(&saved->answers);
    cow_release(saved->subnet);
}

static int64_t last_change(struct rig *rig)
{
    return strtoll(rig_query(rig, "SELECT max(id) FROM changes"), NULL, 10);
}

/* A change a day, each of up to three commits. saved[n] is the state after change n. */
static void live_and_save(struct rig *rig, struct saved *saved)
{
    for (int64_t n = 1; n <= N_CHANGES; n++) {
        uint64_t episode = rig->episode;

        rig->now_at_ms += MS_PER_DAY;
        for (unsigned i = random_below(&rig->seed, 3); i < 3 || last_change(rig) < n; i++) {
            rig->episode = episode;
            rig_commit_edits(rig, n == 1 ? 30 : 6);
        }
        struct store_reader *reader = rig_reader(rig);

        saved[n] = save(reader, true);
        saved[n].subnet = subnet_snapshot(rig->live);
        store_reader_close(reader);
    }
}

static void assert_as_saved(struct store_reader *reader, int64_t n, const struct saved *saved,
                            bool trails)
{
    const struct subnet *expected =
        n < N_CHANGES ? subnet_without_bookkeeping(saved->subnet) : cow_retain(saved->subnet);

    assert_int_equal(store_reader_as_of(reader, n), 0);
    struct saved found = save(reader, trails);

    for (size_t i = 0; i < found.answers.n; i++)
        if (found.answers.items[i])
            assert_string_equal(found.answers.items[i], saved->answers.items[i]);
    assert_int_equal(store_reader_load(reader, &found.subnet), 0);
    assert_same_subnet(found.subnet, expected);
    cow_release(expected);
    forget(&found);
}

static void every_view_answers_as_it_once_did_until_that_is_pruned(void **state)
{
    struct rig *rig = *state;
    struct saved saved[N_CHANGES + 1];
    struct store_span span;
    int64_t change;

    live_and_save(rig, saved);
    struct store_reader *reader = rig_reader(rig);

    for (int64_t n = 1; n <= N_CHANGES; n++)
        assert_as_saved(reader, n, &saved[n], true);
    assert_int_equal(store_reader_as_of(reader, N_CHANGES + 1), -ENOENT);
    store_reader_release(reader);

    rig_tidy(rig, (struct store_limits){.history_max_days = 5, .audit_max_days = 10});
    assert_int_equal(store_reader_span(reader, &span), 0);
    assert_int_equal(span.pruned_to, N_CHANGES - 5);
    assert_int_equal(span.audit_pruned_to, N_CHANGES - 10);
    for (int64_t n = span.pruned_to; n <= N_CHANGES; n++)
        assert_as_saved(reader, n, &saved[n], false);
    assert_int_equal(store_reader_as_of(reader, span.pruned_to - 1), -ERANGE);
    assert_int_equal(store_reader_change_at(reader, rig->now_at_ms - 6 * MS_PER_DAY, &change),
                     -ERANGE);
    assert_non_null(strstr(store_reader_error(reader), "pruned; the earliest state is change 11"));
    assert_int_equal(store_reader_change_at(reader, rig->now_at_ms - 5 * MS_PER_DAY, &change), 0);
    assert_int_equal(change, span.pruned_to);
    assert_query(rig, "SELECT count(*) FROM port_past WHERE until <= 11", "0");
    assert_query(rig, "SELECT count(*) FROM changes WHERE id <= 6", "0");
    store_reader_close(reader);
    for (int64_t n = 1; n <= N_CHANGES; n++)
        forget(&saved[n]);
}

static void churn_routes(struct rig *rig, node_id id, uint32_t n_blocks)
{
    struct table *lft = subnet_edit_table(rig->live, (struct port_ref){id, 0}, TABLE_LFT, n_blocks);

    for (uint32_t block = 0; block < n_blocks; block++) {
        ++*table_edit_bytes(lft, block * IB_LFT_BLOCK);
        table_set_flags(lft, block, BLOCK_KNOWN);
    }
    rig_commit(rig, "churn");
}

/* Each line starts where the one before for that key ended, and the last is the present. */
static void history_replays_to_the_present(void **state)
{
    struct rig *rig = *state;

    for (unsigned i = 0; i < 100; i++) {
        rig->episode -= i && random_below(&rig->seed, 2);
        rig_commit_edits(rig, 10);
    }
    struct node *node = subnet_edit_node(rig->live, subnet_next_node(rig->live, 0, IB_SWITCH)->id);

    node->present = true;
    ib_put(node->switch_info, SI_LFT_TOP, 300);
    churn_routes(rig, node->id, 5);
    assert_query(rig,
                 "SELECT count(*) > 1000, sum(old IS NOT before) FROM (SELECT old, lag(new) OVER "
                 "(PARTITION BY object, node_guid, key ORDER BY change) AS before FROM history "
                 "WHERE object IN ('routes', 'mft', 'pkeys', 'vlarb', 'links', 'pkey_claims'))",
                 "1|0");
    assert_query(rig,
                 "SELECT count(*) > 0, sum(new IS NOT 'port ' || port) FROM routes LEFT JOIN "
                 "(SELECT node_guid, key, new, max(change) FROM history GROUP BY 1, 2) "
                 "ON node_guid = switch_guid AND key = 'lid ' || lid",
                 "1|0");
}

static void times_find_their_changes(void **state)
{
    struct rig *rig = *state;
    struct store_reader *reader = rig_reader(rig);
    int64_t change;

    assert_int_equal(store_reader_change_at(reader, RIG_START_AT_MS, &change), -ERANGE);
    store_reader_release(reader);
    for (unsigned i = 0; i < 3; i++)
        rig_commit_edits(rig, 20);
    assert_int_equal(store_reader_change_at(reader, RIG_START_AT_MS + 999, &change), -ERANGE);
    assert_non_null(strstr(store_reader_error(reader), "before the first change"));
    const int64_t times[][2] = {{1000, 1}, {1999, 1}, {2000, 2}, {INT64_MAX / 2, 3}};

    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_int_equal(store_reader_change_at(reader, RIG_START_AT_MS + times[i][0], &change), 0);
        assert_int_equal(change, times[i][1]);
    }
    store_reader_close(reader);
}

static void route_churn_stays_within_its_size_and_evicts_no_audit(void **state)
{
    const char *const audit =
        "SELECT * FROM membership_history, (SELECT count(text) FROM "
        "policy_loads), (SELECT count(*) FROM history WHERE object LIKE 'part%')";
    const struct store_limits limits = {.history_max_mib = 1};
    struct rig *rig = *state;

    for (unsigned i = 0; i < 10; i++)
        rig_commit_edits(rig, 40);
    char *before = xstrdup(rig_query(rig, audit));
    node_id id = subnet_next_node(rig->live, 0, IB_SWITCH)->id;

    for (unsigned i = 0; i < 60; i++) {
        churn_routes(rig, id, 700);
        if (i >= 30)
            rig_tidy(rig, limits);
        if (i != 29)
            continue;
        /* One step is small, however much is due. */
        assert_true(store_tidy(rig->store, &limits, rig->now_at_ms));
        assert_query(rig, "SELECT count(*) >= 27 * 700 FROM lft_block_past", "1");
    }
    assert_query(rig,
                 "SELECT sum(pgsize) BETWEEN 800e3 AND 1200e3 FROM dbstat "
                 "WHERE name LIKE 'lft_block_past%'",
                 "1");
    assert_true(strlen(before) > 100);
    assert_query(rig, audit, before);
    free(before);
}

static void with_no_limits_nothing_is_pruned(void **state)
{
    struct rig *rig = *state;

    for (unsigned i = 0; i < 5; i++)
        rig_commit_edits(rig, 20);
    uint64_t digest = rig_digest(rig);

    rig->now_at_ms += INT64_C(10000) * MS_PER_DAY;
    rig_tidy(rig, (struct store_limits){0});
    rig_tidy(rig, (struct store_limits){UINT32_MAX, UINT32_MAX, UINT32_MAX});
    assert_false(store_tidy(rig->store, NULL, rig->now_at_ms));
    assert_int_equal(rig_digest(rig), digest);

    rig_tidy(rig, (struct store_limits){1, 0, 1});
    assert_query(rig, "SELECT id FROM changes", "4 5");
    rig_assert_holds(rig, rig->live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(every_view_answers_as_it_once_did_until_that_is_pruned),
        rig_test(history_replays_to_the_present),
        rig_test(times_find_their_changes),
        rig_test(route_churn_stays_within_its_size_and_evicts_no_audit),
        rig_test(with_no_limits_nothing_is_pruned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
