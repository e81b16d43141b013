/* One request to the query library: what is asked, the open database, and where the answer goes.
 * The library prints nothing and keeps no state outside a session, so each thread may have its own.
 * A session answers for one instant, and its reports may leave TEMP tables: open one per request.
 *
 *     struct session session = {.db_file = path, .now_at_ms = now, .rows = rows};
 *
 *     array_push(&session.words, "problems");
 *     if (report_answer(&session, catalogue_find(&catalogue, "problems")) != QUERY_OK)
 *         complain(session.error);
 *     session_close(&session);
 */
#pragma once

#include "sqlsm/query/rows.h"
#include "sqlsm/store/reader.h"

#include <signal.h>

/* What most functions here return. They are smq's exit codes too. */
enum { QUERY_OK, QUERY_FAILED, QUERY_USAGE, QUERY_NO_DATABASE };

enum health { HEALTHY, HEALTH_WARNING, HEALTH_CRITICAL, HEALTH_UNKNOWN };

/* An option that only some reports take, such as --since. */
struct setting {
    const char *name, *value;
    const char *port; /* The second word of --cut X PORT, or NULL. */
};

struct session {
    /* The caller sets these. Texts are borrowed. */
    const char *db_file;
    const char *at; /* A moment as typed, or NULL for the present. */
    int64_t now_at_ms;
    ARRAY(const char *) words; /* The report or the SQL, then its arguments. */
    ARRAY(struct setting) settings;
    bool may_use_files; /* Arguments may name files of this host. Not for a remote user. */
    struct rows *rows;
    FILE *file;                                    /* For a report with a format of its own. */
    void (*warn)(void *context, const char *line); /* May be NULL. The line is printable. */
    void *context;
    const volatile sig_atomic_t *stop; /* Ends --follow, which is refused if this is NULL. */

    /* Why it failed, or NULL: printable lines, of which an indented one adds to the one before. */
    char *error;
    enum health verdict; /* Of a report that judges, such as `status`. */

    /* The library's own. */
    bool keep_schema; /* A file of an earlier release is not to be read as a migrated copy. */
    struct store_reader *reader;
    sqlite3 *db;
    struct store_span span;
    int64_t change;         /* The one that the views answer for. */
    int64_t at_ms;          /* And the time. */
    char *counters_trouble; /* Why <db>.counters cannot be read, or NULL. */
    const struct computed *table_wanted;
    unsigned tables_being_built;
};

int session_open(struct session *session);
void session_close(struct session *session); /* Frees the lists and the error too. */

/* The rest is for writing reports. */

/* Adds a line to the error, and returns `code`. */
PRINTF_LIKE(3, 4) int session_fail(struct session *session, int code, const char *format, ...);
PRINTF_LIKE(2, 3) void session_warn(const struct session *session, const char *format, ...);

/* Opens the present afresh. Returns NULL, or an error for the caller to free; `db` is then NULL. */
char *session_connect(struct session *session);
/* Makes a session that is in the present answer as of a moment. `use` has moment.h's flags. */
int session_go_back(struct session *session, const char *at, unsigned use);
const char *session_setting(const struct session *session, const char *name); /* Or NULL. */
/* Call it before opening a file that an argument names. */
int session_allow_file(struct session *session, const char *path);
/* For exports: an empty one, written over a good file by a script, would do harm. */
int session_need_subnet(struct session *session);
/* `tables` has the bit 1 << kind of each enum table_kind that is wanted. */
int session_load(struct session *session, unsigned tables, const struct subnet **out);

/* A number from 0 to `most`, in decimal or with 0x. */
bool parse_up_to(const char *text, int64_t most, int64_t *out);
