/* What the files of this folder share. */
#pragma once

#include "../db.h"
#include "sqlsm/store/counters.h"

enum { COUNTERS_APPLICATION_ID = 0x73717063, COUNTERS_VERSION = 1 }; /* "sqpc" */

struct counters {
    struct db db;
    int lock;
    int64_t sweep;     /* The one that was added last. */
    int64_t last_port; /* The highest id in the file. */
};

/* Beside the file that `db_file` leads to, or in the folder counters.d if one is there. The caller
 * frees it. */
NEVER_NULL char *counters_path(const char *db_file);
/* Runs a section of counter_statements.sql that holds several statements. */
void counters_exec(struct counters *counters, const char *name);

/* Makes the views of counters.sql answer on a reader's connection, with no rows if there is no file
 * or it cannot be read. Returns NULL, or why not, for the caller to free. */
char *counters_attach(struct db *db, const char *db_file);
/* Hides what was read after this time. */
void counters_as_of(struct db *db, int64_t at_ms);
