#include "sqlsm/subnet/access.h"

static enum membership claim_membership(const struct pkey_claim *claim)
{
    return claim->index == PKEY_NO_INDEX ? MEMBER_NONE : claim->membership;
}

enum membership claims_membership(const struct pkey_claims *claims, uint16_t pkey)
{
    size_t low = 0, high = claims ? claims->n : 0;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct pkey_claim *claim = &claims->items[middle];

        if (claim->key == (pkey & IB_PKEY_BASE))
            return claim_membership(claim);
        if (claim->key < (pkey & IB_PKEY_BASE))
            low = middle + 1;
        else
            high = middle;
    }
    return MEMBER_NONE;
}

bool ports_share_a_key(const struct port *a, const struct port *b)
{
    for (size_t i = a->pkeys ? a->pkeys->n : 0; i-- > 0;) {
        const struct pkey_claim *claim = &a->pkeys->items[i];

        if (memberships_match(claim_membership(claim), port_membership(b, claim->key)))
            return true;
    }
    return false;
}
