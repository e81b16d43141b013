#include "sqlsm/query/rows.h"

#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void rows_columns(struct rows *rows, const char *const *names, size_t n)
{
    rows->columns(rows, names, n);
}

void rows_bytes(struct rows *rows, const char *text, size_t size)
{
    rows->cell(rows, text, size, false);
}

void rows_text(struct rows *rows, const char *text)
{
    rows->cell(rows, text, text ? strlen(text) : 0, false);
}

void rows_number(struct rows *rows, const char *digits)
{
    rows->cell(rows, digits, strlen(digits), true);
}

void rows_integer(struct rows *rows, int64_t value)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRId64, value);
    rows_number(rows, digits);
}

void rows_flush(struct rows *rows)
{
    if (rows->flush)
        rows->flush(rows);
}

char *printable(const char *text, size_t size)
{
    size_t room = 4 * size + 1;
    char *copy = xcalloc(room, 1), *end = copy;

    for (size_t at = 0; at < size; at++) {
        text_printable(end, room - (size_t)(end - copy), text + at, size - at);
        end += strlen(end);
        at += strnlen(text + at, size - at);
        if (at < size)
            end = stpcpy(end, "\\x00");
    }
    return copy;
}
