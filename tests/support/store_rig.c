#include "support/store_rig.h"

#include "support/store_digest.h"

#include <stdio.h>
#include <string.h>

struct rig *rig_new(uint64_t seed)
{
    struct rig *rig = xcalloc(1, sizeof(*rig));

    *rig = (struct rig){.folder = "/tmp/sqlsm-store-XXXXXX",
                        .disk = fault_vfs_new(seed),
                        .live = subnet_new(),
                        .seed = hash_u64(seed),
                        .now_at_ms = RIG_START_AT_MS};
    assert_non_null(mkdtemp(rig->folder));
    snprintf(rig->path, sizeof(rig->path), "%s/db", rig->folder);
    rig_reopen(rig);
    assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
    return rig;
}

void rig_free(struct rig *rig)
{
    rig_close(rig);
    fault_vfs_free(rig->disk);
    assert_true(rig_shell(rig, "rm -rf %s", rig->folder));
    cow_release(rig->live);
    free(rig->answer);
    free(rig);
}

int rig_setup(void **state)
{
    *state = rig_new(1);
    return 0;
}

int rig_teardown(void **state)
{
    rig_free(*state);
    return 0;
}

void rig_close(struct rig *rig)
{
    store_close(rig->store);
    rig->store = NULL;
}

void rig_reopen(struct rig *rig)
{
    const struct subnet *loaded;
    char *error;

    rig_close(rig);
    if (store_open(rig->path, fault_vfs_name(rig->disk), rig->migrations, &rig->store, &error))
        fail_msg("%s", error);
    if (store_load(rig->store, &loaded))
        fail_msg("%s", store_error(rig->store));
    cow_release(loaded);
}

void rig_assert_refused(struct rig *rig, int result, const char *words)
{
    struct store *store;
    char *error;

    assert_int_equal(store_open(rig->path, fault_vfs_name(rig->disk), NULL, &store, &error),
                     result);
    assert_null(store);
    if (!strstr(error, rig->path) || !strstr(error, words))
        fail_msg("%s", error);
    free(error);
}

int rig_try_commit(struct rig *rig, const char *cause)
{
    struct store_change change = {subnet_snapshot(rig->live), (char *)cause, rig->now_at_ms += 1000,
                                  ++rig->episode, NULL};
    int result = store_commit(rig->store, &change, 1);

    cow_release(change.subnet);
    return result;
}

void rig_commit(struct rig *rig, const char *cause)
{
    if (rig_try_commit(rig, cause))
        fail_msg("%s", store_error(rig->store));
}

void rig_commit_edits(struct rig *rig, unsigned n_edits)
{
    random_subnet_edit(rig->live, &rig->seed, n_edits);
    rig_commit(rig, "random edits");
}

void rig_tidy(struct rig *rig, struct store_limits limits)
{
    for (unsigned steps = 0; store_tidy(rig->store, &limits, rig->now_at_ms); steps++)
        assert_true(steps < 10000);
}

uint64_t rig_digest(struct rig *rig)
{
    return store_digest(rig->store);
}

void assert_same_subnet(const struct subnet *a, const struct subnet *b)
{
    const char *difference = subnet_difference(a, b);

    if (difference)
        fail_msg("the subnets differ in %s", difference);
}

struct store_reader *rig_reader(const struct rig *rig)
{
    struct store_reader *reader;
    char *error;

    if (store_reader_open(rig->path, &reader, &error))
        fail_msg("%s", error);
    return reader;
}

void rig_assert_holds(struct rig *rig, const struct subnet *expected)
{
    struct store_reader *reader = rig_reader(rig);
    const struct subnet *loaded;

    if (store_reader_load(reader, &loaded))
        fail_msg("%s", store_reader_error(reader));
    assert_same_subnet(loaded, expected);
    cow_release(loaded);
    store_reader_close(reader);
}

static int add_row(void *context, int n, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < n; i++)
        fprintf(context, "%s%s", i ? "|" : ftell(context) ? " " : "", values[i] ? values[i] : "");
    return 0;
}

char *query_text(sqlite3 *db, const char *sql)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (sqlite3_exec(db, sql, add_row, out, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    fclose(out);
    return text;
}

const char *rig_query(struct rig *rig, const char *sql)
{
    struct store_reader *reader = rig_reader(rig);

    free(rig->answer);
    rig->answer = query_text(store_reader_db(reader), sql);
    store_reader_close(reader);
    return rig->answer;
}

bool rig_shell(const struct rig *rig, const char *format, ...)
{
    char command[1024];
    int used = snprintf(command, sizeof(command), "cd %s || exit; ", rig->folder);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command + used, sizeof(command) - used, format, arguments);
    va_end(arguments);
    return system(command) == 0;
}
