#include "sqlsm/base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_die(void *allocated)
{
    if (!allocated) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size)
{
    return or_die(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *old, size_t size)
{
    return or_die(realloc(old, MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return or_die(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    char *text = NULL;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_die(length < 0 ? NULL : text);
}

void *array_room(void *items, size_t n, size_t *capacity, size_t item_size)
{
    if (n < *capacity)
        return items;
    *capacity = MAX(8, 2 * n);
    return or_die(reallocarray(items, *capacity, item_size));
}

/* Multiplications by large odd numbers carry each bit up, and the shifts bring it down again. */
uint64_t hash_u64(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 29) * 0xd6e8feb86659fd93u;
    return value ^ value >> 32;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = hash_u64(seed + size + 1);

    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;

        for (size_t j = i; j < MIN(size, i + 8); j++)
            word = word << 8 | at[j];
        hash = hash_u64(hash ^ word) + 1;
    }
    return hash;
}
