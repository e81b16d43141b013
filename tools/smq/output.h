/* Rows as an aligned table, CSV or JSON. No value can act on a terminal, a spreadsheet or a
 * parser, whatever its bytes. */
#pragma once

#include "sqlsm/base/util.h"

#include <stdio.h>

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_LINES, /* The bare values, for reports that write another program's file. */
};

struct output;

NEVER_NULL struct output *output_new(FILE *file, enum format format, bool header);
void output_close(struct output *out); /* Writes what is held back, and frees it. */

/* Starts a result. One with the same columns as the last continues it. */
void output_columns(struct output *out, const char *const *names, size_t n);

/* The next cell. A row ends with its last column. */
void output_bytes(struct output *out, const char *text, size_t size);
void output_text(struct output *out, const char *text); /* Accepts NULL. */
void output_number(struct output *out, const char *digits);
void output_integer(struct output *out, int64_t value);

/* A printable copy of any text, for the caller to free. */
NEVER_NULL char *printable(const char *text, size_t size);
