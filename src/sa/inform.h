/* InformInfo. A subscription's key is its packed port and its number among that port's. */
#pragma once

#include "query.h"

enum {
    INFORM_FIRST_LID = IB_FIELD(128, 16),
    INFORM_LAST_LID = IB_FIELD(144, 16),
    INFORM_IS_GENERIC = IB_FIELD(176, 8),
    INFORM_SUBSCRIBE = IB_FIELD(184, 8),
    INFORM_TYPE = IB_FIELD(192, 16),
    INFORM_TRAP = IB_FIELD(208, 16),
    INFORM_QPN = IB_FIELD(224, 24),
    INFORM_PRODUCER = IB_FIELD(264, 24),
    INFORM_ANY = 0xffff,
    INFORM_ANY_PRODUCER = 0xffffff,
};

/* A subscription outlasts the master that took it. This gives the address to use from `own`. */
struct ib_address subscription_address(const struct subscription *subscription,
                                       const struct port *own);

/* Bad M_Key, P_Key and Q_Key: only a trusted requester may subscribe, and must name them. */
static inline bool trap_is_secret(uint64_t number)
{
    return number >= 256 && number <= 259;
}
