/* CSV as spreadsheets write it and people mend it: RFC 4180 with any line ending, and spaces around
 * quotes. A quote that is neither doubled nor at the end of its cell stands for itself. */
#pragma once

#include "sqlsm/base/util.h"

struct csv {
    const char *next; /* The text that is left. */
    char separator;
    unsigned line; /* On which the last cell ended; start it at 1. */
    bool row_ended;
};

/* The next cell, for the caller to free; an empty line has one. NULL if a quote is never closed. */
char *csv_cell(struct csv *csv);
