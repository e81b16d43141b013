/* Who may talk to whom, by the P_Keys that end ports have been given a slot for. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* Only the low 15 bits of a P_Key count here. */
enum membership port_membership(const struct port *port, uint16_t pkey);
/* Both hold the key, and at least one as a full member. */
bool ports_match_on(const struct port *a, const struct port *b, uint16_t pkey);
/* The highest key below `limit` that they match on, or 0. So the default key comes first. */
uint16_t ports_shared_key(const struct port *a, const struct port *b, unsigned limit);
