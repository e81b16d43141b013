/* Where the installed forwarding tables send host-to-host routes. A host is a present adapter or
 * router port with a LID, unless it is built into a switch. A route is one host's way to one LID of
 * another. */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct traffic {
    ARRAY(struct port_ref) hosts;
    uint64_t pairs_connected; /* Ordered pairs of hosts, judged by base LID. */
    struct port_ref busiest;  /* Of the ports between switches; node 0 if none carries a route. */
    size_t *first_port;       /* By node id, into `routes`. */
    uint64_t *routes;
};

/* Hears of each LID that `sources` hosts reach by leaving through a watched port. */
struct traffic_watch {
    struct port_ref ports[2];
    void (*crossed)(void *context, struct port_ref out, unsigned lid, uint32_t sources);
    void *context;
};

/* `watch` may be NULL. */
void traffic_measure(const struct subnet *subnet, const struct traffic_watch *watch,
                     struct traffic *out);
void traffic_free(struct traffic *traffic);

/* How many routes leave through the port. */
static inline uint64_t traffic_routes(const struct traffic *traffic, struct port_ref ref)
{
    return ref.node ? traffic->routes[traffic->first_port[ref.node] + ref.port] : 0;
}

/* Whether the route from `source` to `lid` leaves through `out`. */
bool traffic_crosses(const struct subnet *subnet, struct port_ref source, unsigned lid,
                     struct port_ref out);
