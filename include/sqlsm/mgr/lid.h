/* The LID manager.
 *   (1) Ranges never overlap, and each starts on a multiple of 2^LMC.
 *   (2) A port keeps its stored LID, else a valid one that it already has. If the subnet is
 *       distrusted, the one that it has comes first.
 *   (3) A port that is away keeps its LIDs until they run out.
 *   (4) lft_top, the sentinel, lies above every LID, at the end of a block. A reboot or another
 *       manager resets it, which is how a resuming SM can tell. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* `suggested` maps {0, port GUID} to the LID that an earlier manager gave. Each is kept in
 * imported_lids until that port has a LID, or another port has that one. */
void lid_import(struct subnet *subnet, const struct config *config,
                const struct cow_map *suggested);

/* Gives each present end port its LIDs, and sets lft_top. Imported LIDs are handed to others last.
 * With `afresh`, no LID is kept, whoever gave it. Edits only what differs. */
void lid_plan(struct subnet *subnet, const struct config *config, struct port_ref self, bool afresh,
              int64_t now_at_ms);

/* Gives a port that has LIDs a free range in their place, and keeps lft_top above it. */
void lid_move(struct subnet *subnet, struct port_ref ref, unsigned lid);

unsigned lid_last_routable(const struct subnet *subnet); /* By every switch. */
unsigned lid_highest(const struct subnet *subnet);       /* Reserved ones included. */
