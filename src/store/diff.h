/* The rows in which two snapshots differ. Whatever they share costs nothing. */
#pragma once

#include "columns.h"

/* One of the two objects may be missing. The rows may yet turn out to be equal. */
typedef void diff_found(void *context, enum sql_table_id id, const struct place *old,
                        const struct place *new);

void diff_subnets(const struct subnet *old, const struct subnet *new, diff_found *found,
                  void *context);
