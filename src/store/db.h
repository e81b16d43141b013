/* A connection whose first failure sticks: until db_finish, every later call does nothing. So a
 * piece of work reads straight through, and is checked once. */
#pragma once

#include "sqlsm/base/embedded.h"
#include "sqlsm/base/util.h"

#include <sqlite3.h>

extern const struct embedded_file embedded_schema[], embedded_migrations[], embedded_statements[];

/* A value to bind. It borrows its bytes. */
struct cell {
    int type;       /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL */
    int64_t number; /* Or the size of `bytes`. */
    const void *bytes;
};

static inline struct cell cell_int(int64_t number)
{
    return (struct cell){SQLITE_INTEGER, number, NULL};
}
struct cell cell_text(const char *text); /* NULL is NULL. */
struct cell cell_blob(const void *bytes, size_t size);
enum { CELL_GUID_SIZE = 19, CELL_TIME_SIZE = 25 };
struct cell cell_guid(char text[CELL_GUID_SIZE], uint64_t guid); /* 0 is NULL. */
/* ISO 8601. 0 is NULL, and a time that has no such form stays a number. */
struct cell cell_time(char text[CELL_TIME_SIZE], int64_t at_ms);

#define CELLS(...)                                                                                 \
    (const struct cell[])                                                                          \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

struct db_prepared {
    const char *name;
    sqlite3_stmt *statement;
};

struct db {
    sqlite3 *handle;
    int result;      /* A negative errno; -EBADMSG if the file is damaged. */
    bool unreadable; /* The last failure was the disk's, on a read. */
    char error[768];
    const char *statements; /* The file of its named statements, if not statements.sql. */
    ARRAY(struct db_prepared) prepared;
};

void db_open(struct db *db, const char *path, int flags, const char *vfs);
void db_close(struct db *db); /* Keeps `result` and `error`. */
int db_finish(struct db *db); /* Returns the result, and clears it. */
PRINTF_LIKE(3, 4) void db_fail(struct db *db, int result, const char *format, ...);
void db_fail_errno(struct db *db, const char *verb, const char *path);
void db_fail_like(struct db *db, const struct db *other);
bool db_check(struct db *db, int sqlite_code); /* Returns whether all is well so far. */

void db_exec(struct db *db, const char *sql);
void db_rollback(struct db *db); /* Works after a failure too. */
int64_t db_pragma(struct db *db, const char *name);

struct db_visitor {
    void (*visit)(void *context, sqlite3_value **columns);
    void *context;
};
/* Shows it every row of a table, in no promised order. With few columns, that takes half the time
 * of stepping through them. */
void db_visit(struct db *db, const char *table, const char *columns, struct db_visitor visitor);
sqlite3_stmt *db_prepare(struct db *db, const char *sql); /* The caller finalizes it. */
/* `cells` may be NULL, and ends with a cell of type 0. */
void db_bind(struct db *db, sqlite3_stmt *statement, const struct cell *cells);
/* Whether there is a row. After the last, the statement is reset. Accepts NULL. */
bool db_step(struct db *db, sqlite3_stmt *statement);

/* These run a statement of statements.sql, which is prepared once. `name` must last. */
sqlite3_stmt *db_query(struct db *db, const char *name, const struct cell *cells);
void db_run(struct db *db, const char *name, const struct cell *cells);
/* The first value of the last row, or 0. */
int64_t db_number(struct db *db, const char *name, const struct cell *cells);

/* The text of an embedded file; and the part of a text under "-- name: NAME", to be freed. */
const char *sql_file(const struct embedded_file *files, const char *name);
NEVER_NULL char *sql_section(const char *text, const char *name);
