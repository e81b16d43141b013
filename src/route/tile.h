/* The verifier's short cut, for 64 columns at a time. Where every switch's route only rises and
 * then only falls, by the switches' heights, it has no loop, and flows can be added up in order of
 * height. That is found out from the entries, and any other column is left to the caller. */
#pragma once

#include "routes.h"

enum { TILE = 64 };

struct tile_sweep;
/* It holds for as long as the graph and its view stay as they are. */
NEVER_NULL struct tile_sweep *tile_sweep_new(struct routes *routes);
/* Only now are the loads and turns complete. Frees the sweep, which may be NULL. */
void tile_sweep_end(struct tile_sweep *sweep);
/* `ports` has TILE entries for each switch, from column `first` on. Adds to the loads and turns,
 * and returns a bit for each column that it has dealt with: none has a dead end, loop or valley. */
uint64_t tile_sweep(struct tile_sweep *sweep, uint32_t first, const uint8_t *ports);
