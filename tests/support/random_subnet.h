/* Subnets that make no sense as fabrics, but give every stored field a value. */
#pragma once

#include "sqlsm/subnet/subnet.h"

void random_subnet_edit(struct subnet *live, uint64_t *seed, unsigned n_edits);
