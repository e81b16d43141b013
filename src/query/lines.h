/* A change's lines of `history`. That view has so many parts that opening them all costs far more
 * than a small change's lines do, so this reads only the parts for the tables that it touched. */
#pragma once

#include "sqlsm/query/session.h"

enum { LINE_OBJECT, LINE_SUMMARY = 6, LINE_TEXT, LINE_COLUMNS };
extern const char *const line_column_names[LINE_COLUMNS];

struct lines;

/* `node` is NULL, or the GUID of the only node that is wanted; it must last. No more than `most`
 * lines about each view are read, or all if that is 0: a change may have millions. */
NEVER_NULL struct lines *lines_new(struct session *session, const char *node, size_t most);
void lines_forget_statements(struct lines *lines); /* Before the session's database is closed. */
void lines_free(struct lines *lines);

struct lines_read {
    size_t n;
    bool has_more; /* Some were left out for brevity. */
};

typedef void line_handler(void *context, sqlite3_stmt *line);
int lines_read(struct lines *lines, int64_t change, line_handler *handle, void *context,
               struct lines_read *out);
