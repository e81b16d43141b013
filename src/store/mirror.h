/* A standby's subnet in memory, which follows the rows at the cost of what changes in them.
 *   (1) Applying a changeset only notes its keys. Catching up takes out what has been deleted, and
 *       then runs the ordinary loader on the rows with those keys.
 *   (2) So a new column needs nothing here, nor does a new table of records, of bookkeeping or of
 *       a device. Any other table needs a case in `forget_row`; until then a deletion from it costs
 *       a whole load. */
#pragma once

#include "keys.h"
#include "sqlsm/store/replica.h"

/* All zeroes is none. */
struct mirror {
    const struct subnet *subnet;
    struct touched_rows touched;    /* Since `subnet`, */
    struct store_position position; /* and up to here. */
};

/* Keeps a reference to a subnet that has just been loaded. With NULL, there is no mirror. */
void mirror_reset(struct mirror *mirror, const struct subnet *loaded, struct store_position at);
void mirror_end(struct mirror *mirror);
bool mirror_is_at(const struct mirror *mirror, struct store_position position);
/* Each of these leaves no mirror if it fails. */
void mirror_note(struct mirror *mirror, const struct store_changeset *applied);
void mirror_catch_up(struct mirror *mirror, struct db *db); /* Inside a transaction. */
