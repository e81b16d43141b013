/* Reports. Most are a .sql file, built in or in the site's folder, that starts like this:
 *     -- What it shows, in one line.
 *     -- usage: path SOURCE:node TARGET:node [--limit N]
 * docs/smq.md has the rest. A few are written in C. */
#pragma once

#include "query.h"

struct report {
    char *name, *summary, *usage;
    char *origin; /* For messages. */
    char *sql;    /* NULL if it is all C. */
    int (*run)(struct session *session, const struct report *report);
    bool needs_no_database;
};

struct catalogue {
    ARRAY(struct report) reports; /* By name. */
};

/* A site's report replaces a built-in one of its name. */
int catalogue_load(const char *site_folder, struct catalogue *out);
const struct report *catalogue_find(const struct catalogue *catalogue, const char *name);
void catalogue_free(struct catalogue *catalogue);

/* Refuses options that the usage line lacks, and the wrong number of arguments. */
int report_check_usage(const struct session *session, const struct report *report);
/* The usage line without its types, for the caller to free. */
NEVER_NULL char *report_usage(const struct report *report);
/* Makes the arguments into parameters, as the usage line says. */
int report_bind(struct session *session, const struct report *report, struct parameters *out);
int report_run_sql(struct session *session, const struct report *report);

/* The whole of a text file without its byte order mark, or NULL with errno set. */
char *read_text(FILE *file);
