/* Text from the fabric or a user. */
#pragma once

#include "sqlsm/base/util.h"

/* Copies up to `size` bytes, stopping at a NUL, as valid UTF-8 without control characters: any
 * other byte becomes \xNN. The result is cut to fit `out`, and never longer than 4 * size. */
void text_printable(char *out, size_t out_size, const void *bytes, size_t size);

/* Appends to the string in `out`, cutting what does not fit. */
PRINTF_LIKE(3, 4) void text_append(char *out, size_t out_size, const char *format, ...);

/* The letters that were added, dropped or changed if `typed` was meant for `known`, in any letter
 * case; TEXT_UNLIKE if that is too many for a slip of the hand. */
enum { TEXT_UNLIKE = 3 };
unsigned text_slips(const char *typed, const char *known);
