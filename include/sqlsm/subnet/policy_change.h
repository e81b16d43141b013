/* What one change in the history did to the policy, as `revert` needs it. Free it with cow_release.
 */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct policy_change {
    struct cow cow;
    int64_t id;
    const struct blob *cause;
    /* In `policy` and `edits`, only what it replaced or removed, and only what it wrote. */
    const struct subnet *before, *after;
    const struct cow_map *partitions; /* Every partition_edit of just before or just after it. */
    /* The last later change to any of that, or else to the same partitions; 0 if there is none. */
    int64_t later_id;
    const struct blob *later_cause;
    /* If not 0, `later_id` made this key's partition anew, and it has members that it had not. */
    uint16_t remade_key;
};

NEVER_NULL struct policy_change *policy_change_new(void);
