/* How a fabric is meant to be cabled: from an ibnetdiscover file, or a spreadsheet's CSV with both
 * ends of a cable on each row. Adapters that are built into switches are left out. */
#pragma once

#include "sqlsm/base/cow.h"

struct planned_node {
    const char *name; /* "" if the plan has only a GUID. A host's may stand for several adapters. */
    uint64_t guid;    /* A node's or a port's; 0 if the plan has only a name. */
    uint8_t type;     /* enum ib_node_type; 0 if the plan does not say. */
};

struct planned_end {
    size_t node;
    uint8_t port; /* 0 for any. */
};

struct planned_cable {
    struct planned_end ends[2];
    unsigned line;
};

struct cabling_plan {
    struct cow cow;
    size_t n_nodes, n_cables;
    const struct planned_node *nodes;
    const struct planned_cable *cables; /* A spreadsheet may list one twice, once from each end. */
    bool is_whole;                      /* A spreadsheet may be about one part of the fabric. */
};

/* Free the result with cow_release. On failure it is NULL, and the caller frees *error, which names
 * the file, the line and the cause. */
const struct cabling_plan *cabling_plan_read(const char *path, char **error);
const struct cabling_plan *cabling_plan_parse(const char *path, const struct blob *text,
                                              char **error);
