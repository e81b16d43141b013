/* One parser for each policy file. Each returns a new object even if it fails the reader. */
#pragma once

#include "bundle.h"
#include "reader.h"
#include "sqlsm/config/config.h"

NEVER_NULL const struct partition_rules *partitions_parse(struct reader *reader,
                                                          const struct options *options);
/* NULL for a file that holds no policy. */
const struct qos_policy *qos_policy_parse(struct reader *reader,
                                          const struct partition_rules *partitions);
NEVER_NULL const struct drain_list *drain_parse(struct reader *reader);
NEVER_NULL const struct node_names *node_names_parse(struct reader *reader);
NEVER_NULL const struct lft_dump *lft_dump_parse(struct reader *reader);
struct guid_list guid_list_parse(struct reader *reader, void *bundle); /* Which owns the list. */
