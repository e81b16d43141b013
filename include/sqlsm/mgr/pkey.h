/* The P_Key manager: which keys each port gets, at which indices, and switch enforcement.
 * Deciding edits the live subnet, and is committed first; planning only turns those claims into
 * Sets. A key that a port keeps stays at its index, since a QP names it by that. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/config/partitions.h"
#include "sqlsm/mgr/outbox.h"

/* Makes subnet->partitions follow the policy, choosing the keys that it leaves open. Call it
 * before pkey_decide. Like pkey_decide, it edits only what differs. */
void pkey_sync_partitions(struct subnet *subnet, const struct config *config);

/* The key, given or chosen, of config->partitions->partitions[rule]; 0 if none was left for it.
 * Only for the live subnet, after pkey_sync_partitions with that configuration. */
uint16_t pkey_of_rule(const struct subnet *subnet, size_t rule);

/* For a new partition: one that no port remembers, if there is any. Files tend to use low keys, so
 * it is the highest. Otherwise it is the one given up longest ago. 0 if all are in use. */
uint16_t pkey_free_key(const struct subnet *subnet);

/* Warns of listed GUIDs that are a node's and not a port's. Call it once for each policy;
 * pkey_decide does the same for a node that it has not met. */
void pkey_check_guids(const struct subnet *subnet, const struct config *config);

/* Updates the claims of one present end port, whose table has been read. Where the port and our
 * memory disagree, memory wins, unless subnet->distrusted. The port counts as SELF if it is `self`.
 * One with a NOTE_KEYS_HELD keeps the claims that it has. */
void pkey_decide(struct subnet *subnet, const struct config *config, struct port_ref end_port,
                 struct port_ref self, int64_t now_at_ms);
/* The same for any end port, with these of the policy's partitions in place of its own. */
void pkey_grant(struct subnet *subnet, const struct config *config, struct port_ref end_port,
                const struct partition_grant *grants, size_t n_grants, int64_t now_at_ms);

/* The keys in an end port's table as new claims; NULL if not all of it has been read. */
const struct pkey_claims *pkey_installed(const struct node *node, unsigned port);
/* Makes the port's claims what its table holds, whatever the policy grants. */
void pkey_keep_installed(struct subnet *subnet, struct port_ref end_port);

/* Adds the blocks that differ, for the node's present end ports and for its switch ports that
 * face one. A port with no claims yet is left alone. */
void pkey_plan(const struct subnet *subnet, const struct config *config, const struct node *node,
               struct outbox *out);
/* Whether that would add nothing for this port. */
bool pkey_is_installed(const struct subnet *subnet, const struct config *config,
                       struct port_ref ref);

/* The enforcement (enum part_enforce) that an external switch port should have, once its planned
 * table is installed. */
unsigned pkey_enforcement(const struct subnet *subnet, const struct config *config,
                          struct port_ref switch_port);

/* Where an end port holds the default partition, for MADs that it sends from QP1. */
uint16_t pkey_default_index(const struct port *port);
