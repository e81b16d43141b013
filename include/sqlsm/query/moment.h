/* Which change a moment means, in this database. */
#pragma once

#include "sqlsm/query/session.h"

enum {
    MOMENT_STATE = 1,       /* The state at that moment is wanted, so one in a gap is refused. */
    MOMENT_LAST_OF_DAY = 2, /* It ends a period, so a date alone includes its day. */
};

struct moment {
    int64_t change; /* The one in force; 0 before the first. */
    int64_t at_ms;  /* The time itself; for a change's number, when that was complete. */
    bool in_gap;    /* Nothing is known of that time, and `change` is only the last before it. */
};

/* `use` has MOMENT_ flags. It is an error if the moment is yet to come, or if history no longer
 * reaches back to it, which is to the end of change `pruned_to`. */
int moment_find(struct session *session, const char *text, unsigned use, int64_t pruned_to,
                struct moment *out);
