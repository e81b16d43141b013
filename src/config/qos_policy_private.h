#pragma once

#include "sqlsm/config/qos_policy.h"

/* Sorted, and apart from each other. */
struct qos_ranges {
    size_t n;
    const struct qos_range *items;
};

enum { QOS_NODE_SELF = 1 << 0 }; /* The other bits are 1 << enum ib_node_type. */

struct qos_group {
    struct qos_ranges guids;
    unsigned node_types;
    size_t n_port_names, n_partitions;
    const char *const *port_names; /* `DESCRIPTION/Pn`, sorted. */
    const size_t *partitions;
};

struct qos_groups {
    size_t n;
    const struct qos_group *const *items;
};

/* A query must meet each criterion that is not empty. */
struct qos_rule {
    struct qos_groups sources, destinations;
    struct qos_ranges pkeys, service_ids, classes;
    bool either_end; /* One of `sources` and `destinations` is enough. */
    const struct qos_level *level;
};

struct qos_policy {
    struct cow cow;
    const struct partition_rules *partitions;
    size_t n_rules;
    const struct qos_rule *rules;
    const struct qos_level *default_level;
};

bool qos_ranges_hold(struct qos_ranges ranges, uint64_t value);
int qos_compare_names(const void *left, const void *right); /* Of pointers to strings. */
