/* A set of turns from one channel into the next that never holds a cycle. */
#pragma once

#include "routes.h"

struct turns;
/* Starts with the turns that the verifier last saw between open channels, which must hold no
 * cycle. */
NEVER_NULL struct turns *turns_new(const struct routes *routes);
void turns_free(struct turns *turns); /* Accepts NULL. */
void turns_clear(struct turns *turns);
void turns_copy(struct turns *turns, const struct turns *from); /* Of the same routes. */
bool turns_has(const struct turns *turns, const struct channel *in, const struct channel *out);

/* Adds the turn unless it would close a cycle; returns whether the set now has it. */
bool turns_add(struct turns *turns, const struct channel *in, const struct channel *out);

/* Turns that were refused on its account stay refused. */
void turns_remove(struct turns *turns, const struct channel *in, const struct channel *out);

/* Finds a shortest path from one switch to another whose turns the set allows, and adds them.
 * `pins` holds a port for each switch that may be left by no other, or 0; the path's are set. */
bool turns_pin_path(struct turns *turns, unsigned from, unsigned home, uint8_t *pins);

/* forest.c: adds those of the one multicast tree, as far as they fit. */
void multicast_add_turns(const struct routes *routes, struct turns *turns);
