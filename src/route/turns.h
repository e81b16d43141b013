/* A set of turns from one channel into the next that never holds a cycle. */
#pragma once

#include "routes.h"

struct turns;
/* Starts with the turns that the verifier last saw, which must hold no cycle. */
NEVER_NULL struct turns *turns_new(const struct routes *routes);
void turns_free(struct turns *turns); /* Accepts NULL. */

/* Adds the turn unless it would close a cycle; returns whether the set now has it. */
bool turns_add(struct turns *turns, const struct channel *in, const struct channel *out);
/* Every turn in the set leads to a channel of higher rank. Adding a turn may change the ranks. */
uint32_t turns_rank(const struct turns *turns, const struct channel *channel);
