/* Says in words what a load of the policy files has done, for the history. */
#pragma once

#include "sqlsm/plan/plan.h"

struct causes_before {
    const struct cow_vec *nodes;
    const struct cow_map *partitions;
};

/* Call these before and after the subnet follows the policy. The second frees `before`. */
struct causes_before causes_remember(const struct plan *plan);
void causes_tell(const struct plan *plan, struct causes_before before);
