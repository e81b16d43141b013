/* The switches as an operator sees them: by tier, and by short name. Dead cables and absent nodes
 * count, so that a failure does not move anything. */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct tiered_switch {
    const struct node *node;
    unsigned tier; /* Leaves are 1. */
    unsigned n_hosts;
    struct label name; /* "leaf3" for "MF0;leaf3:MQM8700/U1". It may not be unique. */
};

struct tiers {
    ARRAY(struct tiered_switch) switches; /* By tier, name and GUID. */
    unsigned top;
    uint32_t *position; /* By node id: 1 + its index, or 0. */
};

void tiers_find(const struct subnet *subnet, struct tiers *out);
void tiers_free(struct tiers *tiers);

/* The switch at the other end of a port's cable, or NULL. */
struct tiered_switch *tiers_behind(const struct tiers *tiers, const struct node *node,
                                   unsigned port);
/* The host there, or NULL. An adapter inside the switch itself is no host. */
const struct node *host_behind(const struct subnet *subnet, const struct node *node, unsigned port);
