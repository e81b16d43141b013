/* Opening <db>.counters for writing, and its transactions. */
#include "../files.h"
#include "parts.h"

#include "sqlsm/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <time.h>
#include <unistd.h>

/* A collector that could write the database's folder could plant a file there for the daemon to put
 * its keys in. So one with a user of its own has a folder of its own. Returns NULL if there is
 * none. */
static char *own_folder(const char *db_file, struct stat *found)
{
    char *real = file_real_path(db_file), *folder = xasprintf("%s/counters.d", dirname(real));

    free(real);
    if (stat(folder, found) == 0 && S_ISDIR(found->st_mode))
        return folder;
    free(folder);
    return NULL;
}

char *counters_path(const char *db_file)
{
    char *real = file_real_path(db_file), *folder = own_folder(db_file, &(struct stat){0});
    char *path = folder ? xasprintf("%s/%s.counters", folder, basename(real))
                        : xasprintf("%s.counters", real);

    free(folder);
    free(real);
    return path;
}

void counters_exec(struct counters *counters, const char *name)
{
    char *sql = sql_section(sql_file(embedded_statements, counters->db.statements), name);

    db_exec(&counters->db, sql);
    free(sql);
}

/* Whoever may read the subnet's database may read this one. SQLite gives the log the same mode.
 * What root makes is for the collector's user to go on with. */
static void create_like(const char *path, const char *db_file)
{
    struct stat like, folder_is;
    int fd = stat(db_file, &like) ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return;
    char *folder = own_folder(db_file, &folder_is);
    uid_t owner = folder ? folder_is.st_uid : like.st_uid;

    free(folder);
    if (fchmod(fd, like.st_mode & 0666) != 0 ||
        fchown(fd, geteuid() ? (uid_t)-1 : owner, like.st_gid) != 0)
        log_warn("cannot give %s the group and mode of %s: %m", path, db_file);
    close(fd);
}

static void create_schema(struct db *db)
{
    char *marks = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                            COUNTERS_APPLICATION_ID, COUNTERS_VERSION);

    db_exec(db, "PRAGMA auto_vacuum = INCREMENTAL; BEGIN");
    db_exec(db, sql_file(embedded_schema, "counters"));
    db_exec(db, marks);
    free(marks);
}

static void connect_to(struct counters *counters, const char *path, const char *db_file)
{
    struct db *db = &counters->db;

    create_like(path, db_file);
    file_require_writable(db, path);
    db_open(db, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    int64_t application = db_pragma(db, "application_id"), version = db_pragma(db, "user_version");

    if (db_pragma(db, "page_count") == 0)
        create_schema(db);
    else if (application != COUNTERS_APPLICATION_ID)
        db_fail(db, -EINVAL, "it is not a database of port counters; move it away");
    else if (version != COUNTERS_VERSION)
        db_fail(db, -EPROTO, "a later sqlsm-perfd wrote it; upgrade, or move it away");
    /* A power cut may undo the last sweeps, whole. Their rises are then counted by the next. */
    db_exec(db,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
            "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -32768");
    counters_exec(counters, "scratch");
    /* Without the log's files, a reader would need permission to make them. */
    if (!db->result)
        sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
}

/* The tables that every sweep reads. Checking the history too would take minutes. */
static void check_pages(struct db *db)
{
    sqlite3_stmt *check = db_prepare(
        db, "SELECT 1 FROM pragma_quick_check('counted_port') WHERE quick_check <> 'ok' UNION ALL "
            "SELECT 1 FROM pragma_quick_check('sweep') WHERE quick_check <> 'ok'");

    if (db_step(db, check))
        db_fail(db, -EBADMSG, "its pages are damaged");
    sqlite3_finalize(check);
}

static void begin_afresh(struct counters *counters, const char *path, const char *db_file)
{
    struct db *db = &counters->db;
    char *aside = file_dated_name(path, "damaged", time(NULL) * INT64_C(1000));

    log_error("%s: %s; setting it aside as %s, and beginning a new one", path, db->error, aside);
    db_close(db);
    db_finish(db);
    file_move_database(db, path, aside);
    connect_to(counters, path, db_file);
    free(aside);
}

int counters_open(const char *db_file, struct counters **out, char **error)
{
    struct counters *counters = xcalloc(1, sizeof(*counters));
    struct db *db = &counters->db;
    char *path = counters_path(db_file), *lock = xasprintf("%s.lock", path);

    db->statements = "counter_statements";
    create_like(lock, db_file);
    counters->lock = lock_take(db, path);
    free(lock);
    bool taken = db->result == -EBUSY;

    if (!db->result)
        connect_to(counters, path, db_file);
    check_pages(db);
    if (db->result == -EBADMSG)
        begin_afresh(counters, path, db_file);
    int result = db_finish(db);

    *error = result ? xasprintf("cannot write %s: %s", path,
                                taken ? "another sqlsm-perfd is using it" : db->error)
                    : NULL;
    *out = result ? NULL : counters;
    if (result)
        counters_close(counters);
    free(path);
    return result;
}

void counters_close(struct counters *counters)
{
    if (!counters)
        return;
    db_close(&counters->db);
    if (counters->lock >= 0)
        close(counters->lock);
    free(counters);
}

const char *counters_error(const struct counters *counters)
{
    return counters->db.error;
}

void counters_begin(struct counters *counters)
{
    db_exec(&counters->db, "BEGIN IMMEDIATE");
    db_run(&counters->db, "forget_problems", NULL);
    counters->last_port = db_number(&counters->db, "last_port", NULL);
}

int counters_commit(struct counters *counters)
{
    db_exec(&counters->db, "COMMIT");
    db_rollback(&counters->db);
    return db_finish(&counters->db);
}
