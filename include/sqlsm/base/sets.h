/* Disjoint sets of the numbers below some n, in an array of n. A set is named by its lowest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline void sets_separate(uint32_t *sets, uint32_t n)
{
    for (uint32_t member = 0; member < n; member++)
        sets[member] = member;
}

static inline uint32_t sets_find(uint32_t *sets, uint32_t member)
{
    while (sets[member] != member)
        member = sets[member] = sets[sets[member]];
    return member;
}

/* False if the two were in one set already. */
static inline bool sets_unite(uint32_t *sets, uint32_t a, uint32_t b)
{
    a = sets_find(sets, a);
    b = sets_find(sets, b);
    sets[a > b ? a : b] = a > b ? b : a;
    return a != b;
}
