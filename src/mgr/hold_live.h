/* What the live ports hold, whoever gave it to them. */
#pragma once

#include "sqlsm/mgr/hold.h"

/* The value of a PortInfo field on most live adapters' ports. False if none is live. */
bool live_port_value(const struct subnet *subnet, ib_field field, uint64_t *value);

enum live_keys { LIVE_ALL_KEYS, LIVE_KEYS_OF_COMMANDS };
/* Fills in the verdict's key_ports and counts: where what->in_force differs from the live keys. */
void live_compare_keys(const struct subnet *subnet, const struct hold_case *what,
                       enum live_keys keys, struct hold_verdict *verdict);

/* A port that is not live cannot show which keys it has lost since the policy was stored. So it
 * gets only what this host's file grants too: with no file, a limited default key. What
 * commands have granted counts as confirmed, unless the verdict has key_ports. */
void live_find_unconfirmed(const struct subnet *subnet, const struct hold_case *what,
                           struct hold_verdict *verdict);
void live_withhold_keys(struct subnet *subnet, const struct hold_case *what,
                        const struct hold_verdict *verdict, int64_t now_at_ms);
