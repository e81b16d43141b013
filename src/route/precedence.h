/* When the turns in use leave a switch no way to a host, one path is given precedence, and the
 * least used of the turns that stand in its way are given up. */
#pragma once

#include "turns.h"

struct place {
    uint32_t column;
    uint16_t at;
};
typedef ARRAY(struct place) places;

/* Refills `turns` with all of `granted`, and with as many of the turns in use as still fit. */
void precedence_apply(const struct routes *routes, const struct turns *granted,
                      struct turns *turns);
/* Adds a path between two switches to `granted`, and applies that. False if `granted` leaves no
 * such path. */
bool precedence_grant(const struct routes *routes, struct turns *granted, struct turns *turns,
                      unsigned from, unsigned home);
/* Lists the entries that lead hosts' routes into a turn that the set lacks. */
void precedence_find_losers(const struct routes *routes, const struct turns *turns, places *losers);
