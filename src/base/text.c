#include "sqlsm/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_KNOWN_WORD = 63 };

/* Controls, and the marks that reorder or break a line on a terminal. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable character at `at`, or 0. */
static size_t printable_length(const uint8_t *at, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? *at : *at & (0xffu >> (length + 1));

    if (length == 0 || length > size || *at > 0xf4)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;

    return code < smallest[length] || code > 0x10ffff || surrogate || is_control(code) ? 0 : length;
}

void text_printable(char *out, size_t out_size, const void *bytes, size_t size)
{
    const uint8_t *at = bytes, *end = at + strnlen(bytes, size);
    size_t used = 0;

    while (at < end) {
        size_t length = printable_length(at, (size_t)(end - at));

        if (used + (length ? length : 4) >= out_size)
            break;
        if (length)
            memcpy(out + used, at, length);
        else
            snprintf(out + used, 5, "\\x%02x", *at);
        used += length ? length : 4;
        at += length ? length : 1;
    }
    out[used] = '\0';
}

void text_append(char *out, size_t out_size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out + used, out_size - used, format, arguments);
    va_end(arguments);
}

unsigned text_slips(const char *typed, const char *known)
{
    size_t row[LONGEST_KNOWN_WORD + 1] = {0}, length = strlen(typed), n = strlen(known);
    size_t most = length < 5 ? 1 : 2;

    if (n > LONGEST_KNOWN_WORD || MAX(length, n) - MIN(length, n) > most)
        return TEXT_UNLIKE;
    for (size_t j = 0; j <= n; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= n; j++) {
            size_t changed = diagonal + (strncasecmp(typed, &known[j - 1], 1) != 0);

            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[n] <= most ? (unsigned)row[n] : TEXT_UNLIKE;
}
