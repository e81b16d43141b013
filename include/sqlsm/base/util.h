/* Allocation, growable arrays and hashing. Running out of memory ends the process: the database
 * and the standby make that safer than carrying on with half a plan. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* A growable array; all zeroes is an empty one. Pushing may move the items. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t n, capacity;                                                                        \
    }
#define array_push(array, ...)                                                                     \
    do {                                                                                           \
        (array)->items =                                                                           \
            array_room((array)->items, (array)->n, &(array)->capacity, sizeof(*(array)->items));   \
        (array)->items[(array)->n] = (__VA_ARGS__);                                                \
        (array)->n++;                                                                              \
    } while (0)
#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (array)->n = (array)->capacity = 0)
#define for_each_item(item, array)                                                                 \
    for (__typeof__(*(array)->items) *(item) = (array)->items;                                     \
         (item) && (item) < (array)->items + (array)->n; (item)++)
NEVER_NULL void *array_room(void *items, size_t n, size_t *capacity, size_t item_size);

/* Neither hash is for secrets. Both are stable across releases, so they may be stored. */
uint64_t hash_u64(uint64_t value);
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
