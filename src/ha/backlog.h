/* A queue of consecutive changesets, which owns their bytes. All zeroes is an empty one. */
#pragma once

#include "sqlsm/store/replica.h"

struct backlog {
    ARRAY(struct store_changeset) changesets;
    size_t bytes;
};

/* Takes over changeset.bytes, which came from malloc. */
void backlog_add(struct backlog *backlog, struct store_changeset changeset);
/* How many changesets lie before `position`, or -1 if none starts or ends there. */
long backlog_find(const struct backlog *backlog, struct store_position position);
void backlog_forget(struct backlog *backlog, size_t n); /* The first n. */
void backlog_clear(struct backlog *backlog);
