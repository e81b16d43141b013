/* How the live cables differ from a plan, with one difference for each thing to put right. */
#pragma once

#include "sqlsm/config/cabling_plan.h"
#include "sqlsm/subnet/subnet.h"

struct miscabling {
    const char *kind;       /* See docs/smq.md. */
    char *expected, *found; /* Either may be NULL for nothing. */
    bool is_down;           /* It is missing, but remembered: it has been there. */
};

struct cabling_verdict {
    ARRAY(struct miscabling) differences;
    ARRAY(char *) remarks; /* Replaced hardware, and what the plan does not cover. */
};

struct cabling_verdict cabling_compare(const struct cabling_plan *plan,
                                       const struct subnet *subnet);
void cabling_verdict_free(struct cabling_verdict *verdict);
