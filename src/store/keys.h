/* Which rows of the subnet's tables some changesets have touched. */
#pragma once

#include "columns.h"

/* All zeroes is an empty one. */
struct touched_rows {
    struct row_keys of[SQL_TABLES];
    size_t n;
};

/* The changeset has been applied, so it is sound. False if a key is not of a form known here. */
bool touched_add_changeset(struct touched_rows *touched, const void *bytes, size_t size);
/* Leaves each key once, in the order in which to load them. */
void touched_sort(struct touched_rows *touched);
void touched_free(struct touched_rows *touched);
