/* Another vendor's subnet manager, which does what a test tells it to. */
#pragma once

#include "fabric/fabric.h"

struct foreign_sm {
    struct device_port *port;
    /* What its SMInfo says. HANDOVER makes it master; nothing else changes by itself. */
    enum ib_sm_state state;
    unsigned priority;
    uint64_t sm_key; /* 1 at first. */
    uint64_t m_key;  /* In what it sends. */
    bool silent, refuses_orders;
    bool stuck; /* Its ActCount stands still. */

    /* What it has been sent. */
    unsigned polls, traps, orders[IB_DISCOVER + 1];
    uint8_t last_order[IB_SM_INFO_SIZE];

    /* The answer to its last request. */
    bool answered;
    unsigned status;
    uint8_t answer[IB_SMP_DATA_SIZE];

    /* The model's own. */
    struct agent *agent;
    uint32_t activity, next_tid;
};

NEVER_NULL struct foreign_sm *foreign_sm_start(struct device_port *port, enum ib_sm_state state,
                                               unsigned priority);
void foreign_sm_stop(struct foreign_sm *sm); /* Frees it. */

/* Send SMInfo by a shortest directed route; let time pass for the answer. */
void foreign_sm_poll(struct foreign_sm *sm, const struct device_port *to);
void foreign_sm_poll_by_name(struct foreign_sm *sm,
                             const struct device_port *to); /* Its own too. */
void foreign_sm_order(struct foreign_sm *sm, const struct device_port *to, enum ib_sm_order order);
/* Any SMP likewise. `data` may be NULL. */
void foreign_sm_send(struct foreign_sm *sm, const struct device_port *to, unsigned method,
                     unsigned attribute, uint32_t modifier, const uint8_t *data);

/* Leaves what it can reach as OpenSM with no configuration would, at once and uncounted: valid LIDs
 * kept, itself as everyone's SM, LinearFDBTop at the highest LID, routes along one spanning tree,
 * no multicast, only the default P_Key, all ports Active and PortStateChange clear. */
void foreign_sm_sweep(struct foreign_sm *sm);
