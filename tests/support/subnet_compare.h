/* Comparing subnets, with none of the store's code. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* The first thing in which they differ, volatile fields aside, or NULL. It compares whole structs,
 * so that it notices a new field that the store does not know of. */
const char *subnet_difference(const struct subnet *a, const struct subnet *b);
/* A snapshot without what has no history. */
NEVER_NULL const struct subnet *subnet_without_bookkeeping(const struct subnet *subnet);
