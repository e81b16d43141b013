/* What every part of smq shares: the request, the open database, and how to fail. */
#pragma once

#include "output.h"

#include "sqlsm/store/reader.h"

/* Exit codes, which most functions here return. `status` has its own. */
enum { SMQ_OK, SMQ_FAILED, SMQ_USAGE, SMQ_NO_DATABASE };

/* An option that only some reports take, such as --since. */
struct setting {
    const char *name, *value;
    const char *port; /* The second word of --cut X PORT, or NULL. */
};

struct session {
    const char *db_file, *reports_folder;
    const char *at; /* As typed, or NULL for the present. */
    enum format format;
    bool header;
    bool keep_schema; /* A file of an earlier release is not to be read as a migrated copy. */
    ARRAY(const char *) words; /* The report or the SQL, then its arguments. */
    ARRAY(struct setting) settings;
    int64_t now_at_ms;

    struct store_reader *reader;
    sqlite3 *db;
    struct store_span span;
    int64_t change; /* The one that the views answer for. */
};

/* Says why on standard error, and returns `code`. */
PRINTF_LIKE(2, 3) int fail(int code, const char *format, ...);

int session_open(struct session *session);
/* Opens the present afresh, and says nothing. Returns NULL, or an error for the caller to free;
 * `db` is then NULL. */
char *session_connect(struct session *session);
void session_close(struct session *session);
const char *session_setting(const struct session *session, const char *name); /* Or NULL. */
NEVER_NULL struct output *session_output(const struct session *session);
/* For exports: an empty one, written over a good file by a script, would do harm. */
int session_need_subnet(const struct session *session);
/* `tables` has the bit 1 << kind of each enum table_kind that is wanted. */
int session_load(struct session *session, unsigned tables, const struct subnet **out);

/* A number from 0 to `most`, in decimal or with 0x. */
bool parse_up_to(const char *text, int64_t most, int64_t *out);
