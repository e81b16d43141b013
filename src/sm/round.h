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

/* Starts on the rows just loaded. The subnet is only read until the election is won. */
void round_resume(struct sm *sm);
/* We no longer lead: drop whatever is under way. */
void round_abandon(struct sm *sm);
/* Asks for a round that plans every node again. Only an `announced` one is sure to log. */
void round_want_replan(struct sm *sm, bool announced);
/* Asks for a round, for what has just been edited. */
void round_want(struct sm *sm);

void round_job_done(struct sm *sm);
int64_t round_step(struct sm *sm);
/* No survey is under way or asked for, and no Set is, except perhaps for a host's tables. */
bool round_quiet(const struct sm *sm);
bool round_idle(const struct sm *sm); /* Not even those. */
bool round_is_surveying(const struct sm *sm);
