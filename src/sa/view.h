/* Following the installed routes through a view. */
#pragma once

#include "query.h"

struct route {
    unsigned mtu, mbps;   /* The smallest along it, both ends included. The MTU is a code. */
    uint16_t dropped_sls; /* A bit for each SL that some port maps to VL 15. */
};

/* Returns false if a packet from `from` to `lid` does not arrive at `to`. */
bool view_follow_route(const struct sa_view *view, struct port_ref from, struct port_ref to,
                       unsigned lid, struct route *route);
