/* Running SQL. Values are always bound, never pasted in. */
#pragma once

#include "sqlsm/query/session.h"

#include "sqlsm/base/embedded.h"

extern const struct embedded_file embedded_queries[], embedded_reports[];
const char *embedded_text(const struct embedded_file *files, const char *name); /* It must exist. */

struct parameter {
    char *name; /* Without its colon; NULL for the next `?`. */
    char *text; /* NULL for an integer. */
    int64_t integer;
    bool is_null, used;
};

/* All zeroes is an empty list. */
struct parameters {
    ARRAY(struct parameter) list;
};

void parameters_text(struct parameters *parameters, const char *name, const char *text);
void parameters_integer(struct parameters *parameters, const char *name, int64_t value);
void parameters_free(struct parameters *parameters);

/* Is called with `row` false before a statement's rows, then once for each. */
typedef int row_handler(void *context, sqlite3_stmt *statement, bool row);

/* Runs each statement of `sql`. `origin` names it in errors. */
int query_run(struct session *session, const char *origin, const char *sql,
              struct parameters *parameters, row_handler *handle, void *context);
row_handler query_pass_on; /* Its context is a struct rows. */

/* These run one of the library's own statements, src/query/queries/NAME.sql. */
int query_named(struct session *session, const char *name, struct parameters *parameters,
                row_handler *handle, void *context);
int query_integer(struct session *session, const char *name, struct parameters *parameters,
                  int64_t *out);

int query_prepare(struct session *session, const char *origin, const char *sql, sqlite3_stmt **out);

void query_pass_value(struct rows *out, sqlite3_stmt *statement, int column);
const char *column_text(sqlite3_stmt *statement, int column); /* "" for NULL. */

/* Runs a user's SQL into the session's rows. The words after the first are VALUE or NAME=VALUE. */
int query_command(struct session *session, const char *sql);
/* The same for a remote user, who may not attach a file, make a TEMP table or end the transaction.
 */
int query_reads_only(struct session *session, const char *sql);
