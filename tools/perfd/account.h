/* From readings to rises: what is new since the last sweep, and whether the cable is to blame. */
#pragma once

#include "pma.h"

/* What the subnet's database says of a port. All zeroes if it no longer knows the port. */
struct port_facts {
    bool is_switch;
    bool live, settling; /* Of its cable. It is settling in Init and Armed. */
    bool drained;        /* Or disabled by a command: either way, it may be worked on. */
    uint32_t peer;       /* The far end's id. */
    uint32_t losses;
    uint32_t link_settings; /* An adapter's MTU and VLs while it is Active; else 0. */
    unsigned mbps, bytes_per_tick;
};

struct port_news {
    struct reading reading;
    struct port_facts facts;
    bool is_new; /* Never seen before this sweep. */
};

/* Both of these compare `news` with `ports`, which have the same order and length. */

/* Whether the reading shows a fall of the link that the last one did not. */
bool account_link_fell(const struct counted_port *port, const struct reading *reading);
/* Writes the sweep within the caller's transaction, and brings `ports` up to date. */
void account_sweep(struct counters *counters, counted_ports *ports, const struct port_news *news,
                   const struct counter_sweep *sweep);
