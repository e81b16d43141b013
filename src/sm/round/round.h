/* A round: one pass from a cause to its commit, by way of discovery, election, decisions and Sets.
 * A cold start, a pulled cable, a restart and a takeover differ only in how much each step finds.
 *   (1) One runs at a time. What is asked for meanwhile restarts it, or makes the next.
 *   (2) Nothing is written before the role has said, by round_go_on, that we may.
 *   (3) Its decisions are committed before any Set that carries them.
 * docs/architecture.md has the diagram of its states. */
#pragma once

#include "../core.h"
#include "sqlsm/mgr/link.h"

NEVER_NULL struct round *round_new(const struct config *config);
void round_free(struct round *round);

/* Starts on the rows just loaded. The subnet is only read until the election is won. */
void round_resume(struct sm *sm);
/* We no longer lead: drop whatever is under way. */
void round_abandon(struct sm *sm);
/* Asks for a round that plans every node again, and is sure to log its end. */
void round_want_replan(struct sm *sm);
/* Asks for a round, for what has just been edited. */
void round_want(struct sm *sm);

/* Likewise, for commands. If they have changed only P_Keys, it reads and routes nothing. */
void round_want_for_commands(struct sm *sm);

/* reassign_lids holds for the first round, unless another SM has led before it. */
bool round_reassigns_lids(const struct sm *sm);
void round_keep_lids(struct sm *sm);

enum round_news {
    ROUND_WAITS,          /* For an event, or until round_due_us. */
    ROUND_MOVED,          /* Step again. So it is with all that follow. */
    ROUND_BEGAN,          /* It has cancelled every background read. */
    ROUND_NEEDS_ELECTION, /* Call round_go_on if we may write; otherwise it waits. */
    ROUND_LOST_OWN_LINK,
    ROUND_REFUSED_POLICY, /* Logged. It must not go on. */
    ROUND_ENDED_QUIETLY,
    ROUND_ENDED, /* With SUBNET UP, unless sm->unrouted. */
};
enum round_news round_step(struct sm *sm);
enum round_news round_go_on(struct sm *sm);
int64_t round_due_us(struct sm *sm);
void round_job_done(struct sm *sm);

/* Whether the live subnet may be edited and committed for a host now: we are master and sure of
 * it, the policy is applied, and no discovery is half done. */
bool round_accepts_promises(const struct sm *sm);
/* No discovery is under way or asked for, and no Set is, except perhaps for a host's tables. */
bool round_quiet(const struct sm *sm);
bool round_idle(const struct sm *sm);       /* Not even those. */
bool round_is_between(const struct sm *sm); /* None is under way, though one may be asked for. */
uint32_t round_last_concluded(const struct sm *sm); /* Its sm->round_number. */

/* Whether a command may change the policy now: between rounds, on rows that are trusted. */
bool round_may_take_policy(const struct sm *sm);
/* The live subnet has been given a new policy since `before`. Puts `config` in force, and decides
 * what follows, for the next round to send. Adds what the decisions give as causes to `causes`. */
void round_take_policy(struct sm *sm, const struct subnet *before, const struct config *config,
                       char *causes, size_t causes_size);

struct link_goal round_link_goal(struct sm *sm);
