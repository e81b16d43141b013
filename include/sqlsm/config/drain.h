/* The drain file: hardware under planned work, and missing hardware to forget.
 *     cable  NODE/PORT  [REASON]     either end names the cable
 *     switch NODE       [REASON]
 *     retire NODE       [REASON]     a missing node
 *     retire NODE/PORT  [REASON]     a missing cable
 * NODE is a GUID or a name, which is quoted if it holds a space. */
#pragma once

#include "sqlsm/base/cow.h"

enum drain_kind { DRAIN_CABLE, DRAIN_SWITCH, DRAIN_RETIRE_NODE, DRAIN_RETIRE_CABLE };

struct drain_entry {
    enum drain_kind kind;
    uint64_t guid;      /* A node's or a port's; 0 if `name` is set. */
    const char *name;   /* A node description, or a name from the node-name map; or NULL. */
    unsigned port;      /* For the cable kinds: 1 to 254. */
    const char *reason; /* Printable, and "" if none was given. */
    unsigned line;
};

struct drain_list {
    struct cow cow;
    size_t n;
    const struct drain_entry *entries; /* In the file's order. */
};
