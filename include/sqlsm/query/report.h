/* Reports. Most are a .sql file, built in or in the site's folder, that starts like this:
 *     -- What it shows, in one line.
 *     -- usage: path SOURCE:node TARGET:node [--limit N]
 * docs/smq.md has the rest. A few are written in C. */
#pragma once

#include "sqlsm/query/query.h"

enum report_trait {
    REPORT_LINES = 1,      /* Its rows are the lines of a text, and not for a table. */
    REPORT_OWN_FORMAT = 2, /* It has no CSV or JSON. Unless it is lines, it writes to `file`. */
    REPORT_CHANGES = 4,    /* Its rows have the columns of enum change_column. */
    REPORT_NO_DATABASE = 8,
    REPORT_FILE_AS_IT_IS = 16, /* A database of an earlier release is not migrated for it. */
    REPORT_MONITOR = 32,       /* If it fails, the health is unknown. */
};

/* A change, then one of its lines of history. With no object, the summary is a remark or NULL.
 * With --oneline a change has one row, without the columns from CHANGE_OBJECT to CHANGE_TEXT. */
enum change_column {
    CHANGE_ID,
    CHANGE_AT,
    CHANGE_SM,
    CHANGE_CAUSE,
    CHANGE_OBJECT,
    CHANGE_NODE,
    CHANGE_NODE_GUID,
    CHANGE_KEY,
    CHANGE_OLD,
    CHANGE_NEW,
    CHANGE_SUMMARY,
    CHANGE_TEXT, /* The summary, with the far end of a link by its name. */
    CHANGE_WHO,
    CHANGE_WHY,
    CHANGE_SM_NAME,
    CHANGE_COLUMNS
};

struct report {
    char *name, *summary, *usage;
    char *origin; /* For messages. */
    char *sql;    /* NULL if it is all C. */
    int (*run)(struct session *session, const struct report *report);
    unsigned traits;
    const struct catalogue *catalogue; /* That lists it. */
};

struct catalogue {
    ARRAY(struct report) reports; /* By name. */
};

/* A site's report replaces a built-in one of its name; NULL is the usual folder. The session only
 * hears of trouble: the catalogue outlives it, may be shared by threads, and must not move. */
int catalogue_load(struct session *session, const char *site_folder, struct catalogue *out);
void catalogue_load_built_in(struct catalogue *out); /* For running them, not for listing. */
const struct report *catalogue_find(const struct catalogue *catalogue, const char *name);
void catalogue_free(struct catalogue *catalogue);

/* Checks the session's words and settings against the usage line, opens it, and runs the report. */
int report_answer(struct session *session, const struct report *report);
/* All of that but `run`. */
int report_open(struct session *session, const struct report *report);
/* The usage line without its types, for the caller to free. */
NEVER_NULL char *report_usage(const struct report *report);
/* Makes the arguments into parameters, as the usage line says. */
int report_bind(struct session *session, const struct report *report, struct parameters *out);
int report_run_sql(struct session *session, const struct report *report);

/* The whole of a text file without its byte order mark, or NULL with errno set. */
char *query_read_text(FILE *file);
