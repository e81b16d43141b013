/* Which live cables the routes should avoid: those that flap, and those under planned work. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* Marks a live cable dead, counts the loss, and damps it if it flaps. */
void cable_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms);

/* Ends the damping that has run out. Returns when the next will, or 0. */
int64_t cable_undamp(struct subnet *subnet, int64_t now_at_ms);

/* Makes the `drained` marks follow the drain file, and calls `retire` for each missing node that
 * it retires, which must remove the node. Edits only what differs. */
void cable_apply_drain(struct subnet *subnet, const struct config *config, int64_t now_at_ms,
                       void (*retire)(void *context, node_id node), void *context);
