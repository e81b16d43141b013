/* A node-name map, as OpenSM and infiniband-diags read it: lines of `GUID "name"`. */
#pragma once

#include "sqlsm/base/cow.h"

enum { NODE_NAME_SIZE = 256 };

struct node_name {
    uint64_t guid;
    const char *name; /* Printable, not empty, and shorter than NODE_NAME_SIZE. */
};

struct node_names {
    struct cow cow;
    size_t n;
    const struct node_name *entries; /* Sorted by GUID; no GUID twice. */
};

const char *node_names_find(const struct node_names *names, uint64_t node_guid); /* Or NULL. */
