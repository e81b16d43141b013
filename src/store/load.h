/* From rows to a subnet. On a connection that answers as of a change, it is that one's. */
#pragma once

#include "keys.h"
#include "sqlsm/subnet/policy_change.h"

enum { /* What to load, besides the bits 1 << enum table_kind. */
       LOAD_TABLES = (1 << TABLE_KINDS) - 1,
       LOAD_POLICY = 1 << TABLE_KINDS,
       LOAD_STATE = LOAD_POLICY << 1, /* Nodes, ports and records. The tables need it. */
       LOAD_BOOKKEEPING = LOAD_STATE << 1,
       LOAD_ALL = 2 * LOAD_BOOKKEEPING - 1,
};

/* No fabric gets near this, and a damaged row must not make us allocate for billions. */
enum { LOAD_MAX_NODE_ID = 1 << 28 };

/* Returns a snapshot, or NULL after a failure. Call it inside a transaction. */
const struct subnet *load_subnet(struct db *db, unsigned parts);
/* Likewise with LOAD_ALL, but sooner. `db` is a plain connection to `path`. */
const struct subnet *load_whole_file(struct db *db, const char *path, const char *vfs);

/* For the mirror: reads those rows again, over what the subnet has of them. */
void load_touched(struct db *db, struct subnet *subnet, const struct touched_rows *touched);
struct cow_key load_group_key(struct row *member);
size_t load_member_place(const struct mcast_group *group,
                         uint64_t guid); /* Or where it would be. */

/* The documents and edits, live or past, whose `since` and `until` meet a condition in SQL. */
NEVER_NULL const struct subnet *load_policy_versions(struct db *db, const char *condition);
/* NULL after a failure, or if there is no such change, or no longer. */
const struct policy_change *load_policy_change(struct db *db, int64_t id);

void load_require_known_kinds(struct db *db); /* Of notes and policy. It works on every schema. */
