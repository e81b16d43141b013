/* Following the installed routes through a view. */
#pragma once

#include "query.h"

enum { LARGEST_MTU = 5, RATE_STEP_MBPS = 500, NO_RATE = UINT16_MAX };

struct route_port {
    node_id peer; /* 0 unless the cable is live. */
    uint16_t rate_steps;
    uint8_t peer_port;
    uint8_t mtu : 7;
    uint8_t drops_an_sl : 1; /* From some input port. */
};

struct route_node {
    struct cow cow;
    const struct table *lft; /* The snapshot keeps it alive. */
    uint8_t n_ports;
    bool is_switch;
    struct route_port ports[];
};

static inline unsigned route_node_exit(const struct route_node *node, unsigned lid)
{
    return table_lft_port(node->lft, lid);
}

struct route {
    unsigned mtu, mbps;   /* The smallest along it, both ends included. The MTU is a code. */
    uint16_t dropped_sls; /* A bit for each SL that some port maps to VL 15. */
};

/* Returns false if a packet from `from` to `lid` does not arrive at `to`. */
bool view_follow_route(const struct sa_view *view, struct port_ref from, struct port_ref to,
                       unsigned lid, struct route *route);

/* Remembers which hosts' LIDs are clear: every host's route to them arrives, drops no SL, and is
 * nowhere narrower than their own cable. It is filled in by whoever reads, and lasts as long as
 * the routes. */
NEVER_NULL struct clear_lids *clear_lids_new(unsigned top_lid);
/* The route in both directions between two different ports, if both LIDs are known to be clear. */
bool view_clear_route(const struct sa_view *view, unsigned lid_a, unsigned lid_b,
                      struct route *route);

/* An end port that is up, as paths need it. */
struct end_port {
    uint64_t guid;
    const struct pkey_claims *pkeys; /* The snapshot keeps them alive. */
    struct port_ref ref;
    uint16_t lid, cap_mask2;
    uint8_t lmc, default_membership;
};

/* Call the first for each node that differs (either may be NULL), then the second. */
void end_ports_update(const struct end_ports **slot, const struct node *old,
                      const struct node *new);
void end_ports_finish(const struct end_ports **slot);
/* These give NULL for no match. The port at any LID of its range is the same object. */
const struct end_port *view_port_at_lid(const struct sa_view *view, unsigned lid);
const struct end_port *view_port_at_gid(const struct sa_view *view, const uint8_t *gid);
const struct end_port *view_next_port(const struct sa_view *view, const struct end_port *after);

static inline enum membership end_port_membership(const struct end_port *port, uint16_t pkey)
{
    return (pkey & IB_PKEY_BASE) == IB_PKEY_DEFAULT ? port->default_membership
                                                    : claims_membership(port->pkeys, pkey);
}
