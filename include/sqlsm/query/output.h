/* Rows as an aligned table, CSV or JSON. No value can act on a terminal, a spreadsheet or a
 * parser, whatever its bytes. */
#pragma once

#include "sqlsm/query/rows.h"

#include <stdio.h>

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_LINES, /* The bare values, for reports that write another program's file. */
};

/* A table's widths follow LC_CTYPE, which should be a UTF-8 locale. */
NEVER_NULL struct rows *output_new(FILE *file, enum format format, bool header);
void output_close(struct rows *rows); /* Writes what is held back, and frees it. */
