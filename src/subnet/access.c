#include "sqlsm/subnet/access.h"

static enum membership claim_membership(const struct pkey_claim *claim)
{
    return claim->index == PKEY_NO_INDEX ? MEMBER_NONE : claim->membership;
}

static bool memberships_match(enum membership a, enum membership b)
{
    return a != MEMBER_NONE && b != MEMBER_NONE && (a != MEMBER_LIMITED || b != MEMBER_LIMITED);
}

enum membership port_membership(const struct port *port, uint16_t pkey)
{
    size_t low = 0, high = port->pkeys ? port->pkeys->n : 0;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct pkey_claim *claim = &port->pkeys->items[middle];

        if (claim->key == (pkey & IB_PKEY_BASE))
            return claim_membership(claim);
        if (claim->key < (pkey & IB_PKEY_BASE))
            low = middle + 1;
        else
            high = middle;
    }
    return MEMBER_NONE;
}

bool ports_match_on(const struct port *a, const struct port *b, uint16_t pkey)
{
    return memberships_match(port_membership(a, pkey), port_membership(b, pkey));
}

uint16_t ports_shared_key(const struct port *a, const struct port *b, unsigned limit)
{
    for (size_t i = a->pkeys ? a->pkeys->n : 0; i-- > 0;) {
        const struct pkey_claim *claim = &a->pkeys->items[i];

        if (claim->key < limit &&
            memberships_match(claim_membership(claim), port_membership(b, claim->key)))
            return claim->key;
    }
    return 0;
}
