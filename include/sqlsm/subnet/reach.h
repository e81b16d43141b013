/* What the SM can reach over live cables. Only switches forward. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* How the SM's own node, or a switch, is reached. */
struct reach_step {
    struct port_ref from; /* The port on the way there that faces it; node 0 for our own. */
    uint8_t hops;
    bool reached;
};

/* Shortest ways from `self`, by node id, for the caller to free. It has node_limit entries. */
NEVER_NULL struct reach_step *subnet_reach(const struct subnet *subnet, struct port_ref self);

/* Makes `present` and `away_since_at_ms` say what can be reached from `self`. Cables beyond reach
 * stop being live, which counts as no loss. Edits only what differs. */
void subnet_update_presence(struct subnet *subnet, struct port_ref self, int64_t now_at_ms);
