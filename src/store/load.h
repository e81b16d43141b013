/* From rows to a subnet. On a connection that answers as of a change, it is that one's. */
#pragma once

#include "columns.h"

enum { /* What to load, besides the bits 1 << enum table_kind. */
       LOAD_TABLES = (1 << TABLE_KINDS) - 1,
       LOAD_POLICY = 1 << TABLE_KINDS,
       LOAD_STATE = LOAD_POLICY << 1, /* Nodes, ports and records. The tables need it. */
       LOAD_BOOKKEEPING = LOAD_STATE << 1,
       LOAD_ALL = 2 * LOAD_BOOKKEEPING - 1,
};

/* Returns a snapshot, or NULL after a failure. Call it inside a transaction. */
const struct subnet *load_subnet(struct db *db, unsigned parts);

void load_require_known_kinds(struct db *db); /* Of notes and policy. It works on every schema. */
