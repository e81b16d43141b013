/* What this SM is: discovering, standby or master, and how it goes from one to another. The fabric
 * alone decides; the replication link only says when to ask, and whether the rows can be trusted.
 */
#pragma once

#include "core.h"

NEVER_NULL struct role *role_new(void);
void role_free(struct role *role);

/* Drops everything, waits for our own link, loads the rows and holds an election. */
void role_start_over(struct sm *sm);
/* For the round, whenever its survey is complete: moves the election on. It may end the round.
 * Returns sm->may_write. */
bool role_elect(struct sm *sm);

/* After a pause long enough for a standby to have given up on us, no Set leaves until we have
 * asked around. Call role_check_lease with the time in sm->now_us before sending. */
void role_check_lease(struct sm *sm);
bool role_lease_is_fresh(const struct sm *sm);
bool role_is_paused(const struct sm *sm);

void role_loaded(struct sm *sm, const struct keeper_event *event);
void role_pair_changed(struct sm *sm, const struct pair_state *pair);
void role_take_order(struct sm *sm, const struct mad *mad); /* A Set of SMInfo. */
void role_subnet_up(struct sm *sm);
void role_stop(struct sm *sm);
/* Stops at once, with no handover. */
void role_halt(struct sm *sm, enum sm_milestone milestone);
int64_t role_step(struct sm *sm);
bool role_is_settled(const struct sm *sm);
bool role_is_leading(const struct sm *sm); /* Master, elected, and not about to hand over. */
