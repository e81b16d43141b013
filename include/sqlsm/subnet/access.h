/* Who may talk to whom, by the P_Keys that end ports have been given a slot for. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* Only the low 15 bits of a P_Key count. `claims` may be NULL. */
enum membership claims_membership(const struct pkey_claims *claims, uint16_t pkey);

static inline enum membership port_membership(const struct port *port, uint16_t pkey)
{
    return claims_membership(port->pkeys, pkey);
}

static inline bool memberships_match(enum membership a, enum membership b)
{
    return a != MEMBER_NONE && b != MEMBER_NONE && (a != MEMBER_LIMITED || b != MEMBER_LIMITED);
}

/* Whether their memberships match in some partition. */
bool ports_share_a_key(const struct port *a, const struct port *b);
