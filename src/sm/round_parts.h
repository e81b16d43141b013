/* Shared by round.c, which orders the steps, and the files that carry them out. */
#pragma once

#include "round.h"
#include "sqlsm/mgr/lft.h"
#include "sqlsm/mgr/link.h"

enum round_phase { ROUND_IDLE, ROUND_SURVEY, ROUND_STAGES, ROUND_FINISHING };

/* Cables between switches come up before routes move onto them, and hosts only once routed. */
enum stage {
    STAGE_SETUP, /* The marks, P_Keys, LIDs and link parameters. */
    STAGE_QOS,
    STAGE_ARM_TRUNKS,
    STAGE_ACTIVATE_TRUNKS,
    STAGE_ROUTES,
    STAGE_HOST_TABLES,
    STAGE_ARM_HOSTS,
    STAGE_ACTIVATE_HOSTS,
    STAGE_REREGISTER,
    STAGES
};

enum round_clock { CLOCK_SURVEY, CLOCK_PLAN, CLOCK_SEND, CLOCK_COMMIT, CLOCKS };

struct routing_job {
    struct sm_job job;
    struct lft_planner *planner;
    const struct subnet *subnet;
    const struct config *config;
    struct lft_plan plan;
    int result;
    bool running, has_plan, obsolete;
};

struct round {
    enum round_phase phase;
    enum stage stage;
    bool stage_started, host_tables_only;
    bool committing, commit_failed;
    bool wanted, replan_all, announced, host_tables_wanted;
    bool decided;         /* The policy has been applied in this mastership. */
    bool unmarked;        /* The disk fails, so the switches must not vouch for the rows. */
    bool retrying;        /* This round tries the nodes that refuse Sets again. */
    bool put_off_by_disk; /* Decisions wait for it. */
    bool clear_committed, has_sent, congestion_started, congestion_committed, was_converged;
    int64_t start_at_us, undamp_at_ms, retry_at_us, attempt_started_us, next_commit_us;
    bool hosts_checked; /* In this attempt, for links that have bounced since the survey. */
    unsigned n_interruptions, n_failed_attempts;
    unsigned n_unmarkings; /* Since the marks were last on and recorded. */

    const struct subnet *converged; /* As the last round left it. */
    ARRAY(node_id) dirty;           /* The nodes to plan. */
    const struct cow_map *strikes;  /* By node: attempts in a row in which a Set failed. */
    const struct cow_map *struck;   /* By node: in this attempt. */
    struct routing_job routing;

    int64_t started_us, clock_us, spent_us[CLOCKS], next_progress_us;
    enum round_clock clock;
    uint64_t reads_before, sets_before;
};

/* round_decide.c */
void round_find_dirty(struct sm *sm);
void round_decide(struct sm *sm);
bool round_refresh_ports(struct sm *sm); /* Returns whether there are any to read. */

/* round_stage.c */
uint16_t round_unmarked_top(const struct sm *sm);
struct link_goal round_link_goal(const struct sm *sm);
void round_plan_stage(struct sm *sm, struct outbox *out);
void round_start_routing(struct sm *sm);
void round_drop_routing(struct round *round);

/* round_failure.c */
bool round_write_failed(struct sm *sm, const struct write *write, uint16_t status);
void round_judge_failures(struct sm *sm); /* At the end of a round. */
bool round_damp_stuck_trunks(struct sm *sm);

/* round_log.c */
void round_start_clocks(struct sm *sm);
void round_charge(struct sm *sm, enum round_clock clock); /* Time counts there from now on. */
void round_log_progress(struct sm *sm);
void round_log_subnet_up(struct sm *sm);
