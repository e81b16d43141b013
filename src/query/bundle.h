/* A bundle being made: its files are held in memory until all are ready. */
#pragma once

#include "redact.h"

#include "sqlsm/config/own_options.h"
#include "sqlsm/query/report.h"

struct bundle_file {
    char *name, *text;
    size_t size;
    FILE *stream; /* While it is being written. */
};

struct bundle {
    struct session *session;
    struct redactor redactor;
    const struct subnet *subnet; /* NULL if there is none to be had. */
    const struct config *policy; /* Likewise. */
    struct own_options own_options;
    ARRAY(struct bundle_file *) files;
};

NEVER_NULL FILE *bundle_add_file(struct bundle *bundle, const char *name);
void bundle_write_redacted(struct bundle *bundle, FILE *file, const char *text, enum redaction how);

/* Reads `policy` and `own_options`, and teaches the redactor what they hold. */
void bundle_read_policy(struct bundle *bundle);
void bundle_add_policy(struct bundle *bundle);
void bundle_add_topology(struct bundle *bundle);
