/* Shared by round.c, which orders the steps, and the files that carry them out. */
#pragma once

#include "../program/smp_sets.h"
#include "round.h"
#include "sqlsm/plan/plan.h"

enum round_state {
    ROUND_IDLE,
    ROUND_DISCOVERING,
    ROUND_CLEARING,       /* The same, with the intent to clear PortStateChange committed. */
    ROUND_PLANNING,       /* `stage` is next. */
    ROUND_CHECKING_HOSTS, /* Before STAGE_ARM_HOSTS, for links that have bounced. */
    ROUND_SENDING,
    ROUND_FINISHING,
    ROUND_SETTING_CONGESTION,
    ROUND_CONCLUDING,
};

/* One for the hosts' tables has only STAGE_HOST_TABLES, and logs nothing. One for keys has
 * STAGE_SETUP before that: commands have changed P_Keys, and nothing else has changed. */
enum round_kind {
    ROUND_FOR_SUBNET,
    ROUND_FOR_KEYS,
    ROUND_FOR_HOST_TABLES,
    ROUND_FOR_HOST_TABLES_ONLY, /* Nothing else had changed, so it leaves the subnet converged. */
};

/* The round's latest commit. No state is left while one is pending. */
enum round_commit { COMMIT_DONE, COMMIT_PENDING, COMMIT_FAILED };

enum routing_state { ROUTING_IDLE, ROUTING_RUNNING, ROUTING_OBSOLETE, ROUTING_READY };

/* While it is running or obsolete, the worker owns all but `state`. */
struct routing_job {
    struct sm_job job;
    enum routing_state state;
    struct lft_planner *planner;
    const struct subnet *subnet;
    const struct config *config;
    struct lft_plan plan;
    int result;
};

/* Nodes on which Sets fail. */
struct round_failures {
    const struct cow_map *strikes; /* By node: attempts in a row in which a Set failed. */
    const struct cow_map *struck;  /* By node: in this attempt. */
    unsigned n_attempts;           /* That failed, in this round. */
    int64_t retry_at_us;           /* When those nodes are next tried. */
    bool retrying;                 /* This round tries them. */
};

enum round_clock { CLOCK_DISCOVERY, CLOCK_PLAN, CLOCK_SEND, CLOCK_COMMIT, CLOCKS };

struct round_costs {
    int64_t started_us, clock_us, spent_us[CLOCKS], next_progress_us;
    enum round_clock clock;
    uint64_t reads_before, sets_before;
};

struct round {
    enum round_state state;
    enum round_kind kind;
    enum stage stage;
    enum round_commit commit;

    /* What has been asked for. Each is cleared by the step that carries it out. */
    struct {
        bool round, keys, replan, announcement, new_lids;
    } wanted;
    int64_t start_at_us, undamp_at_ms;
    uint32_t last_concluded;

    /* An attempt runs from a discovery to the end of the stages, or until it is cut short. */
    int64_t attempt_started_us, next_commit_us;
    unsigned n_interruptions;

    /* What a failing disk has left to be made good. */
    struct {
        bool delays_decisions;
        bool sentinels_off;  /* The switches must not vouch for the rows. */
        unsigned n_removals; /* Since the sentinels were last on and recorded. */
    } disk;

    struct port_ref sm_lid_holder; /* Whose LID we are taking, until it has given that up. */
    uint16_t sm_lid_refused;       /* A LID that its holder has failed to give up in this round. */

    struct plan_scope scope;
    /* The nodes of scope.converged, with what commands have since decided of P_Keys; or NULL. */
    const struct cow_vec *rekeyed_nodes;
    struct smp_sets sets;
    struct routing_job routing;
    struct round_failures failures;
    struct round_costs costs;
};

/* decide.c */
struct plan round_plan(struct sm *sm);
uint16_t round_top_without_sentinel(const struct sm *sm);
void round_find_changed(struct sm *sm);
void round_decide(struct sm *sm);
bool round_has_only_keys_to_send(struct sm *sm); /* If so, the scope has been found. */
bool round_refresh_ports(struct sm *sm);         /* Returns whether there are any to read. */

/* sm_lid.c */
void round_take_sm_lid(struct sm *sm); /* Before deciding. */
/* After deciding. True if our LID has changed or its holder is being read: then decide again. */
bool round_guard_sm_lid(struct sm *sm);
/* After STAGE_FREE_SM_LID. False if the LID is not ours to take yet, which needs another attempt.
 */
bool round_judge_sm_lid(struct sm *sm, bool interrupted);

/* routing.c */
void round_start_routing(struct sm *sm); /* Unless it is running, or has a plan. */
void round_drop_routing(struct round *round);

/* failure.c */
bool round_write_failed(struct sm *sm, const struct write *write, uint16_t status);
void round_judge_failures(struct sm *sm); /* At the end of a round. */
bool round_damp_stuck_trunks(struct sm *sm);

/* log.c */
void round_start_clocks(struct sm *sm);
void round_charge(struct sm *sm, enum round_clock clock); /* Time counts there from now on. */
void round_log_progress(struct sm *sm);
void round_log_end(struct sm *sm);
