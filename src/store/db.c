#include "db.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Counting allocations takes a lock for each. It can be turned off only before SQLite starts. */
__attribute__((constructor)) static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct cell cell_text(const char *text)
{
    return text ? (struct cell){SQLITE_TEXT, (int64_t)strlen(text), text}
                : (struct cell){.type = SQLITE_NULL};
}

struct cell cell_blob(const void *bytes, size_t size)
{
    return (struct cell){bytes ? SQLITE_BLOB : SQLITE_NULL, (int64_t)size, bytes};
}

struct cell cell_guid(char text[CELL_GUID_SIZE], uint64_t guid)
{
    if (guid == 0)
        return cell_text(NULL);
    memcpy(text, "0x", sizeof("0x"));
    for (size_t at = CELL_GUID_SIZE - 2; at >= 2; at--, guid >>= 4)
        text[at] = "0123456789abcdef"[guid & 15];
    text[CELL_GUID_SIZE - 1] = '\0';
    return cell_text(text);
}

struct cell cell_time(char text[CELL_TIME_SIZE], int64_t at_ms)
{
    const int64_t year_10000_at_ms = 253402300800000;
    time_t seconds = at_ms / 1000;
    struct tm utc;

    if (at_ms == 0)
        return cell_text(NULL);
    if (at_ms < 0 || at_ms >= year_10000_at_ms)
        return cell_int(at_ms);
    size_t used = strftime(text, CELL_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));

    snprintf(text + used, CELL_TIME_SIZE - used, ".%03dZ", (int)(at_ms % 1000));
    return cell_text(text);
}

/* SQLite calls the database corrupt when a read fails with one of these. */
static bool has_failed_read(sqlite3 *handle, int which_file)
{
    sqlite3_file *file = NULL;
    int cause = 0;

    if (handle && sqlite3_file_control(handle, "main", which_file, (void *)&file) == SQLITE_OK &&
        file && file->pMethods)
        file->pMethods->xFileControl(file, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause == EIO || cause == ENXIO || cause == ERANGE;
}

void db_fail(struct db *db, int result, const char *format, ...)
{
    va_list arguments;

    if (db->result)
        return;
    db->unreadable =
        result == -EBADMSG && (has_failed_read(db->handle, SQLITE_FCNTL_FILE_POINTER) ||
                               has_failed_read(db->handle, SQLITE_FCNTL_JOURNAL_POINTER));
    db->result = db->unreadable ? -EIO : result;
    if (db->unreadable) {
        snprintf(db->error, sizeof(db->error), "the disk failed a read");
        return;
    }
    va_start(arguments, format);
    vsnprintf(db->error, sizeof(db->error), format, arguments);
    va_end(arguments);
}

void db_fail_errno(struct db *db, const char *verb, const char *path)
{
    db_fail(db, errno ? -errno : -EIO, "cannot %s %s: %m", verb, path);
}

void db_fail_like(struct db *db, const struct db *other)
{
    if (!other->result || db->result)
        return;
    db_fail(db, other->result, "%s", other->error);
    db->unreadable |= other->unreadable;
}

bool db_check(struct db *db, int sqlite_code)
{
    static const int results[UINT8_MAX + 1] = {
        [SQLITE_FULL] = -ENOSPC,     [SQLITE_BUSY] = -EBUSY,     [SQLITE_LOCKED] = -EBUSY,
        [SQLITE_CORRUPT] = -EBADMSG, [SQLITE_NOTADB] = -EBADMSG, [SQLITE_READONLY] = -EACCES,
        [SQLITE_CANTOPEN] = -EACCES,
    };
    int code = sqlite_code & UINT8_MAX;

    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return db->result == 0;
    if (db->result)
        return false;
    const char *words =
        sqlite3_errcode(db->handle) == code ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code);
    int cause = sqlite3_system_errno(db->handle);

    if (code == SQLITE_BUSY)
        words = "another program holds a lock on the database";
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        db_fail(db, code == SQLITE_IOERR ? -EIO : -cause, "%s (%s)", words, strerror(cause));
    else
        db_fail(db, results[code] ? results[code] : -EIO, "%s", words);
    db->unreadable |= sqlite3_extended_errcode(db->handle) == SQLITE_IOERR_CORRUPTFS;
    return false;
}

int db_finish(struct db *db)
{
    int result = db->result;

    db->result = 0;
    return result;
}

static const char visitor_type[] = "db_visitor";

/* Only C can bind a pointer, so this does nothing in a user's SQL. */
static void call_visitor(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    struct db_visitor *visitor = n_values ? sqlite3_value_pointer(values[0], visitor_type) : NULL;

    (void)context;
    if (visitor)
        visitor->visit(visitor->context, values + 1);
}

void db_open(struct db *db, const char *path, int flags, const char *vfs)
{
    /* Some builds of SQLite take any name that starts with "file:" for a URI. */
    char *name = xasprintf("%s%s", path[0] == '/' || flags & SQLITE_OPEN_URI ? "" : "./", path);

    if (!db->result)
        db_check(db, sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, vfs));
    if (!db->result)
        sqlite3_busy_timeout(db->handle, 2000);
    if (!db->result)
        db_check(db, sqlite3_create_function(db->handle, "sqlsm_visit", -1,
                                             SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, call_visitor,
                                             NULL, NULL));
    db_exec(db, "PRAGMA temp_store = MEMORY");
    free(name);
}

void db_close(struct db *db)
{
    for_each_item (prepared, &db->prepared)
        sqlite3_finalize(prepared->statement);
    array_free(&db->prepared);
    sqlite3_close_v2(db->handle);
    db->handle = NULL;
}

static bool usable(struct db *db)
{
    if (!db->handle)
        db_fail(db, -EIO, "the database is not open");
    return db->result == 0;
}

void db_exec(struct db *db, const char *sql)
{
    if (usable(db))
        db_check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

void db_rollback(struct db *db)
{
    if (db->handle && !sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
}

sqlite3_stmt *db_prepare(struct db *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int code = usable(db) ? sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL) : SQLITE_OK;

    if (code == SQLITE_ERROR) /* A table or column of ours is missing. */
        db_fail(db, -EBADMSG, "%s", sqlite3_errmsg(db->handle));
    db_check(db, code);
    return statement;
}

int64_t db_pragma(struct db *db, const char *name)
{
    char *sql = xasprintf("PRAGMA %s", name);
    sqlite3_stmt *statement = db_prepare(db, sql);
    int64_t value = db_step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sqlite3_finalize(statement);
    free(sql);
    return value;
}

void db_bind(struct db *db, sqlite3_stmt *statement, const struct cell *cells)
{
    for (int at = 1; statement && cells && cells->type; at++, cells++) {
        int code;

        if (cells->type == SQLITE_INTEGER)
            code = sqlite3_bind_int64(statement, at, cells->number);
        else if (cells->type == SQLITE_TEXT)
            code = sqlite3_bind_text(statement, at, cells->bytes, (int)cells->number, NULL);
        else if (cells->type == SQLITE_BLOB)
            code = sqlite3_bind_blob64(statement, at, cells->bytes, cells->number, NULL);
        else
            code = sqlite3_bind_null(statement, at);
        if (code != SQLITE_OK)
            db_check(db, code);
    }
}

bool db_step(struct db *db, sqlite3_stmt *statement)
{
    int code = statement && !db->result ? sqlite3_step(statement) : SQLITE_DONE;

    if (code == SQLITE_ROW)
        return true;
    db_check(db, code);
    sqlite3_reset(statement);
    return false;
}

void db_visit(struct db *db, const char *table, const char *columns, struct db_visitor visitor)
{
    char *sql = xasprintf("SELECT count(sqlsm_visit(?, %s)) FROM %s", columns, table);
    sqlite3_stmt *statement = db_prepare(db, sql);

    if (statement)
        db_check(db, sqlite3_bind_pointer(statement, 1, &visitor, visitor_type, NULL));
    db_step(db, statement);
    sqlite3_finalize(statement);
    free(sql);
}

static sqlite3_stmt *named(struct db *db, const char *name)
{
    for_each_item (prepared, &db->prepared)
        if (strcmp(prepared->name, name) == 0)
            return prepared->statement;
    const char *file = db->statements ? db->statements : "statements";
    char *sql = sql_section(sql_file(embedded_statements, file), name);
    sqlite3_stmt *statement = db_prepare(db, sql);

    free(sql);
    if (statement)
        array_push(&db->prepared, (struct db_prepared){name, statement});
    return statement;
}

sqlite3_stmt *db_query(struct db *db, const char *name, const struct cell *cells)
{
    sqlite3_stmt *statement = named(db, name);

    db_bind(db, statement, cells);
    return statement;
}

int64_t db_number(struct db *db, const char *name, const struct cell *cells)
{
    sqlite3_stmt *statement = db_query(db, name, cells);
    int64_t number = 0;

    while (db_step(db, statement))
        number = sqlite3_column_int64(statement, 0);
    return number;
}

void db_run(struct db *db, const char *name, const struct cell *cells)
{
    db_number(db, name, cells);
}

const char *sql_file(const struct embedded_file *files, const char *name)
{
    while (strcmp(files->name, name) != 0)
        files++;
    return files->text;
}

char *sql_section(const char *text, const char *name)
{
    char *heading = xasprintf("-- name: %s\n", name);
    const char *start = strstr(text, heading);

    assert(start);
    start += strlen(heading);
    free(heading);
    const char *end = strstr(start, "-- name: ");

    return xasprintf("%.*s", (int)(end ? (size_t)(end - start) : strlen(start)), start);
}
