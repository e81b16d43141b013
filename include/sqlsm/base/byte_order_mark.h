/* The mark that some editors put at the start of a UTF-8 file. */
#pragma once

#include <string.h>

/* How many bytes to skip: 0 if the text does not start with one. */
static inline size_t byte_order_mark_length(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";

    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}
