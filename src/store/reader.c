#include "sqlsm/store/reader.h"

#include "counters/parts.h"
#include "files.h"
#include "load.h"
#include "schema.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* All zeroes for a file that is not there. */
struct file_stamps {
    struct stat database, log;
};

struct store_reader {
    struct db db;
    char *path;
    struct file_stamps opened;
    bool frozen; /* It reads the files as they were then, and sees no later commit. */
    unsigned version;
    int64_t as_of; /* 0 for now. */
};

static struct file_stamps stamps_of(const char *path)
{
    char *real = file_real_path(path), *log = xasprintf("%s-wal", real);
    struct file_stamps stamps = {0};

    stat(real, &stamps.database);
    stat(log, &stamps.log);
    free(log);
    free(real);
    return stamps;
}

static bool is_unwritten(const struct stat *was, const struct stat *is)
{
    return was->st_size == is->st_size && was->st_mtim.tv_sec == is->st_mtim.tv_sec &&
           was->st_mtim.tv_nsec == is->st_mtim.tv_nsec;
}

static void hold(struct db *db)
{
    if (db->handle && sqlite3_get_autocommit(db->handle)) {
        db_exec(db, "BEGIN");
        db_pragma(db, "user_version");
    }
}

static void hold_and_inspect(struct store_reader *reader)
{
    hold(&reader->db);
    reader->version = schema_version_of(&reader->db);
}

/* With no log beside it the file is whole and nobody is writing, so it needs no locks either. */
static void open_without_log(struct store_reader *reader, const char *path)
{
    char *real = file_real_path(path), *log = xasprintf("%s-wal", real);

    if (access(path, R_OK) == 0 && access(log, F_OK) != 0) {
        db_close(&reader->db);
        db_finish(&reader->db);
        file_open_without_log(&reader->db, real, NULL);
        hold_and_inspect(reader);
        reader->frozen = true;
    }
    free(log);
    free(real);
}

static int open_reader(const char *path, bool untouched, struct store_reader **out, char **error)
{
    struct store_reader *reader = xcalloc(1, sizeof(*reader));

    reader->path = xstrdup(path);
    reader->opened = stamps_of(path);
    if (access(path, R_OK) != 0)
        db_fail(&reader->db, -errno, "%m");
    if (!untouched)
        db_open(&reader->db, path, SQLITE_OPEN_READONLY, NULL);
    else if (reader->opened.log.st_ino)
        file_open_leaving_index(&reader->db, path);
    hold_and_inspect(reader);
    if (reader->db.result || !reader->db.handle)
        open_without_log(reader, path);
    else if (!reader->opened.log.st_ino)
        reader->opened.log = stamps_of(path).log; /* Opening may have made it. */
    if (reader->version == 0)
        db_fail(&reader->db, -EINVAL, "it is empty; sqlsmd has not written to it yet");
    int result = db_finish(&reader->db);

    *error = result ? xasprintf("cannot read the database %s: %s", path, reader->db.error) : NULL;
    *out = result ? NULL : reader;
    if (result)
        store_reader_close(reader);
    return result;
}

int store_reader_open(const char *path, struct store_reader **out, char **error)
{
    return open_reader(path, false, out, error);
}

int store_reader_open_untouched(const char *path, struct store_reader **out, char **error)
{
    return open_reader(path, true, out, error);
}

void store_reader_close(struct store_reader *reader)
{
    if (!reader)
        return;
    db_close(&reader->db);
    free(reader->path);
    free(reader);
}

enum store_file_state store_reader_file_state(const struct store_reader *reader)
{
    struct file_stamps was = reader->opened, is = stamps_of(reader->path);

    if (was.database.st_ino != is.database.st_ino)
        return STORE_FILE_REPLACED;
    bool unwritten = is_unwritten(&was.database, &is.database) && is_unwritten(&was.log, &is.log);

    return was.log.st_ino == is.log.st_ino && (unwritten || !reader->frozen) ? STORE_FILE_FOLLOWED
                                                                             : STORE_FILE_MOVED_ON;
}

/* A backup in a private folder of its own, or NULL. Pass it to remove_copy once it is open. */
static char *make_copy(struct db *db)
{
    const char *parent = getenv("TMPDIR");
    char *folder = xasprintf("%s/sqlsm-XXXXXX", parent && *parent ? parent : "/var/tmp");
    char *copy = NULL;

    if (mkdtemp(folder)) {
        copy = xasprintf("%s/copy", folder);
        file_backup(db, copy, NULL);
    } else {
        db_fail_errno(db, "create", folder);
    }
    free(folder);
    return copy;
}

static void remove_copy(char *copy)
{
    if (!copy)
        return;
    unlink(copy);
    rmdir(dirname(copy));
    free(copy);
}

int store_reader_migrate(struct store_reader *reader)
{
    struct db *db = &reader->db, scratch = {0};

    if (reader->version >= schema_version(NULL))
        return 0;
    char *copy = make_copy(db);

    if (!db->result) {
        file_open_scratch(&scratch, copy, NULL, NULL);
        schema_upgrade(&scratch, reader->version, NULL);
        db_close(&scratch);
        db_fail_like(db, &scratch);
    }
    if (!db->result) {
        db_close(db);
        db_open(&reader->db, copy, SQLITE_OPEN_READONLY, NULL);
        hold_and_inspect(reader);
        reader->frozen = true;
    }
    remove_copy(copy);
    return db_finish(db);
}

char *store_reader_attach_counters(struct store_reader *reader)
{
    char *trouble = counters_attach(&reader->db, reader->path);

    db_finish(&reader->db);
    return trouble;
}

int store_reader_counters_as_of(struct store_reader *reader, int64_t at_ms)
{
    counters_as_of(&reader->db, at_ms);
    return db_finish(&reader->db);
}

const char *store_reader_error(const struct store_reader *reader)
{
    return reader->db.error;
}

sqlite3 *store_reader_db(struct store_reader *reader)
{
    return reader->db.handle;
}

void store_reader_release(struct store_reader *reader)
{
    if (reader->as_of)
        schema_as_of(&reader->db, 0);
    if (!sqlite3_get_autocommit(reader->db.handle))
        db_exec(&reader->db, "COMMIT");
    db_rollback(&reader->db);
    db_finish(&reader->db);
    reader->as_of = 0;
}

static struct store_span span_of(struct db *db)
{
    struct store_span span = {.last_change = db_number(db, "last_change", NULL)};

    span.pruned_to = db_number(db, "pruned_to", CELLS(cell_int(false)));
    span.audit_pruned_to = db_number(db, "pruned_to", CELLS(cell_int(true)));
    return span;
}

int store_reader_span(struct store_reader *reader, struct store_span *span)
{
    *span = span_of(&reader->db);
    return db_finish(&reader->db);
}

static void require_kept(struct db *db, struct store_span span, int64_t change)
{
    int64_t pruned_to = MAX(span.pruned_to, span.audit_pruned_to), first = MAX(pruned_to, 1);

    if (change >= first)
        return;
    sqlite3_stmt *query = db_query(db, "time_of_change", CELLS(cell_int(first)));

    while (db_step(db, query))
        db_fail(db, -ERANGE, "%s; the earliest state is change %" PRId64 ", at %s",
                pruned_to ? "that history has been pruned" : "that is before the first change",
                first, sqlite3_column_text(query, 0));
    db_fail(db, -ERANGE, "there has been no change yet");
}

int store_reader_change_at(struct store_reader *reader, int64_t at_ms, int64_t *change)
{
    char at[CELL_TIME_SIZE];
    struct cell time = cell_time(at, at_ms);

    /* A time past the year 9999 is a number, which SQL puts before all text. */
    if (time.type == SQLITE_INTEGER && at_ms > 0)
        time = cell_text("A");
    *change = db_number(&reader->db, "change_at", CELLS(time));
    require_kept(&reader->db, span_of(&reader->db), *change);
    return db_finish(&reader->db);
}

int store_reader_as_of(struct store_reader *reader, int64_t change)
{
    struct db *db = &reader->db;

    hold(db);
    struct store_span span = span_of(db);

    if (reader->version != schema_version(NULL))
        db_fail(db, -EPROTO, "its schema is version %u, and this program reads the past of %u",
                reader->version, schema_version(NULL));
    if (change < 1 || change > span.last_change)
        db_fail(db, -ENOENT, "there is no change %" PRId64 "; the last is %" PRId64, change,
                span.last_change);
    require_kept(db, span, change);
    if (!db->result) {
        reader->as_of = change;
        schema_as_of(db, change);
    }
    return db_finish(db);
}

int store_reader_load_tables(struct store_reader *reader, unsigned kinds, const struct subnet **out)
{
    hold(&reader->db);
    bool is_past = reader->as_of && reader->as_of < db_number(&reader->db, "last_change", NULL);

    *out = load_subnet(&reader->db, (kinds & LOAD_TABLES) | LOAD_POLICY | LOAD_STATE |
                                        (is_past ? 0 : LOAD_BOOKKEEPING));
    return db_finish(&reader->db);
}

int store_reader_load(struct store_reader *reader, const struct subnet **out)
{
    return store_reader_load_tables(reader, LOAD_TABLES, out);
}

int store_reader_policy_change(struct store_reader *reader, int64_t id,
                               const struct policy_change **out)
{
    hold(&reader->db);
    *out = load_policy_change(&reader->db, id);
    return db_finish(&reader->db);
}

int store_reader_backup(struct store_reader *reader, const char *path)
{
    if (access(path, F_OK) == 0)
        db_fail(&reader->db, -EEXIST, "%s exists already", path);
    else
        file_backup(&reader->db, path, NULL);
    return db_finish(&reader->db);
}

int store_reader_backup_to(struct store_reader *reader, FILE *stream)
{
    struct db *db = &reader->db;
    char *copy = make_copy(db), bytes[1 << 16];
    FILE *file = db->result ? NULL : fopen(copy, "re");

    if (!file && !db->result)
        db_fail_errno(db, "read", copy);
    remove_copy(copy);
    while (file && !db->result && !feof(file)) {
        size_t size = fread(bytes, 1, sizeof(bytes), file);

        if (ferror(file) || fwrite(bytes, 1, size, stream) != size)
            db_fail_errno(db, "pass on", "the backup");
    }
    if (file)
        fclose(file);
    return db_finish(db);
}

bool store_daemon_alive(const char *path)
{
    char *real = file_real_path(path);
    bool alive = lock_is_held(real);

    free(real);
    return alive;
}
