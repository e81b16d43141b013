/* A start, played on a copy of the subnet. */
#pragma once

#include "sqlsm/plan/policy.h"
#include "sqlsm/rehearsal/rehearsal.h"

struct start {
    struct subnet *after;
    const struct config *config; /* In force afterwards. */
    /* Where this holds back for want of a file, the rest shows a start that went on without it. */
    struct hold_verdict verdict;
    bool routed;
    size_t sets[WRITE_SWITCH_INFO + 1]; /* By kind of write. */
    ARRAY(struct port_ref) restarted;   /* The adapter's end of each link. */
    size_t reregistered;
};

/* False if the stored policy cannot be used; the caller then frees *error. Either way it calls
 * start_free. */
bool start_play(const struct rehearsal *rehearsal, struct start *start, char **error);
void start_free(struct start *start);
