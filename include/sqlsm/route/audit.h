/* Judges the LFTs that the switches hold, whoever wrote them. Only routes between hosts' Active
 * ports count, and a block that has not been read is given the benefit of the doubt. The search for
 * a credit loop takes in the MFTs too. */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct lost_route {
    struct port_ref destination;
    unsigned lid;
    struct port_ref at; /* Where one of its routes fails: the switch, and the port that it names. */
    enum { LOST_NO_ENTRY, LOST_WRONG_PORT, LOST_IN_LOOP } how;
    uint64_t sources; /* The hosts that cannot reach it. */
};

struct route_audit {
    ARRAY(struct lost_route) lost;
    ARRAY(struct port_ref) credit_loop; /* The exits of one, with all routes taken as on one VL. */
    bool loop_needs_multicast;          /* The unicast routes alone have none. */
    struct port_ref busiest;            /* Between switches; node 0 if there is no such link. */
    uint32_t busiest_load, mean_load;   /* In routes. */
};

struct route_audit route_audit(const struct subnet *subnet);
void route_audit_free(struct route_audit *audit);
/* The busiest_load that our own router would give this subnet; 0 if it finds no routes. */
uint32_t route_audit_attainable_load(const struct subnet *subnet);
