/* The one way through: survey, elect, decide, commit, program, commit, SUBNET UP. A cold start, a
 * pulled cable, a restart and a takeover differ only in how much each step finds to do. */
#pragma once

#include "core.h"

NEVER_NULL struct round *round_new(void);
void round_free(struct round *round);

/* Asks for serve_plan_tables to be run and sent soon. That alone logs no SUBNET UP. */
void round_want_host_tables(struct sm *sm);

/* Whether the live subnet may be edited and committed for a host now: we are master and sure of
 * it, the policy is applied, and no survey is half done. */
bool round_accepts_promises(const struct sm *sm);
