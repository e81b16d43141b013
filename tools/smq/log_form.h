/* The rows of `log` and `show` as people read them: a heading for each change, then its lines. */
#pragma once

#include "sqlsm/query/rows.h"

#include <stdio.h>

NEVER_NULL struct rows *log_form_new(FILE *file);
void log_form_close(struct rows *rows);
