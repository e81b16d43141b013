/* What multicast trees must keep to, so that they close no credit loop with each other or with the
 * routes between hosts. The router decides it with each plan, and stores it with the routes. */
#pragma once

#include "sqlsm/subnet/subnet.h"

enum multicast_form {                     /* The numbers are stored. */
                      MULTICAST_ANY,      /* The engine promises nothing, or there are no routes. */
                      MULTICAST_UP_DOWN,  /* A tree leaves each switch by at most one cable to a
                                             higher switch. */
                      MULTICAST_ONE_TREE, /* Every tree is a part of `cables`. */
                      MULTICAST_FORMS,
};

struct multicast_rule {
    enum multicast_form form;
    uint16_t *heights; /* Under MULTICAST_UP_DOWN, by node id; else NULL. */
    /* One end of each. Under MULTICAST_UP_DOWN, the cables by which to reach drained switches. */
    ARRAY(struct port_ref) cables;
};

/* For the routes that the subnet holds, which may be older than its cables. */
struct multicast_rule route_multicast_rule(const struct subnet *subnet);
void multicast_rule_free(struct multicast_rule *rule);
