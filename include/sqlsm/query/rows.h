/* Where a query's rows go. The caller supplies it: output.h has one that writes text, and another
 * is a struct that starts with this one. */
#pragma once

#include "sqlsm/base/util.h"

struct rows {
    /* Starts a result. One with the same columns as the last continues it. */
    void (*columns)(struct rows *rows, const char *const *names, size_t n);
    /* The next cell; a row ends with its last column. `text` is NULL for SQL's NULL. It is
     * borrowed, ends with a NUL at `size`, and may hold any bytes. */
    void (*cell)(struct rows *rows, const char *text, size_t size, bool is_number);
    void (*flush)(struct rows *rows); /* No more will come for a while. May be NULL. */
    bool stopped;                     /* Set by the receiver; the query then fails, unexplained. */
};

void rows_columns(struct rows *rows, const char *const *names, size_t n);
void rows_bytes(struct rows *rows, const char *text, size_t size);
void rows_text(struct rows *rows, const char *text); /* Accepts NULL. */
void rows_number(struct rows *rows, const char *digits);
void rows_integer(struct rows *rows, int64_t value);
void rows_flush(struct rows *rows);

/* A printable copy of any text, for the caller to free. */
NEVER_NULL char *printable(const char *text, size_t size);
