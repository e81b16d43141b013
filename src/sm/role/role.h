/* What this SM is: discovering, standby or master, and how it goes from one to another.
 *   (1) The fabric alone decides. The replication connection only says when to ask, and whether the
 * rows can be trusted. (2) It alone loads and drops the subnet, and says whether we may write. (3)
 * It drives the rounds, and acts on their news. docs/architecture.md has the diagram of its states.
 */
#pragma once

#include "../core.h"

NEVER_NULL struct role *role_new(void);
void role_free(struct role *role);

/* After a pause long enough for a standby to have given up on us, no Set leaves until we have
 * asked around. Call it with the time in sm->now_us before sending. */
void role_check_lease(struct sm *sm);
bool role_is_rechecking(const struct sm *sm);

void role_loaded(struct sm *sm, const struct db_writer_event *event);
void role_mirrored(struct sm *sm, const struct subnet *subnet); /* Takes over the reference. */
void role_pair_changed(struct sm *sm, const struct pair_state *pair);
void role_take_order(struct sm *sm, const struct mad *mad); /* A Set of SMInfo. */
void role_stop(struct sm *sm);
/* Each returns when it next has work. */
int64_t role_step(struct sm *sm);
int64_t role_step_round(struct sm *sm);
bool role_is_settled(const struct sm *sm);
bool role_is_leading(const struct sm *sm);  /* Master, elected, and not about to hand over. */
bool role_awaits_rows(const struct sm *sm); /* The next that are loaded will be used. */

/* A handover by command. Whatever its rank, the partner then keeps the subnet for as long as it
 * can. Preparing edits the subnet to say so, or returns why there can be none. Commit before the
 * second.
 */
const char *role_prepare_handover(struct sm *sm);
void role_hand_over(struct sm *sm);
bool role_is_leaving(const struct sm *sm);       /* Handing over or stopping. */
bool role_follows_a_master(const struct sm *sm); /* Standby, to one that has answered as master. */
