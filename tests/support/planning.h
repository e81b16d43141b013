/* What a pure manager needs around it: a configuration, some hardware, and Sets that succeed. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"
#include "support/test.h"

/* Either text may be NULL. The test fails if one is refused. */
NEVER_NULL const struct config *planning_config(const char *options, const char *partitions);
/* Present, with every port Active on 8 VLs. Its GUID is 0x100 times its id, plus the port. */
node_id planning_add_node(struct subnet *subnet, enum ib_node_type type, unsigned n_ports);
/* Confirms every write and frees the outbox. Returns how many were of that kind. */
size_t planning_confirm(struct subnet *subnet, struct outbox *out, enum table_kind kind);
