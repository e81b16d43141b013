/* The LFT manager. Planning is pure and may run on any one thread at a time. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

/* Holds only what makes the next plan faster: a new one gives the same plans. */
struct lft_planner;
NEVER_NULL struct lft_planner *lft_planner_new(void);
void lft_planner_free(struct lft_planner *planner); /* Accepts NULL. */

struct lft_plan {
    struct outbox outbox; /* The blocks that differ, up to lft_top, in waves that form no loop. */
    struct lft_decisions *decisions;
};

/* Routes each LID of each present end port on each present switch. A plan that fails the
 * verifier is logged, and has no writes: the result is then a negative errno. */
int lft_plan(struct lft_planner *planner, const struct subnet *snapshot,
             const struct config *config, struct lft_plan *plan);
/* For a standby, with each state of the master's in turn: makes the next lft_plan as cheap as it
 * would be on the master. */
void lft_follow(struct lft_planner *planner, const struct subnet *snapshot,
                const struct config *config);
/* Puts the plan's nominal routes and notes into the live subnet, editing only what differs. */
void lft_record(struct subnet *subnet, const struct lft_plan *plan, int64_t now_at_ms);
void lft_plan_free(struct lft_plan *plan);

/* Adopting another SM's tables: the option adopt_routes. */
bool lft_is_adopted(const struct subnet *subnet);
/* Whether blocks below a switch's LinearFDBTop are to be read if they are unknown. */
bool lft_reads_unknown_blocks(const struct subnet *subnet, const struct config *config);
/* Before LIDs are planned: drops our routes if another SM's tables are to take their place. */
void lft_forget_overwritten_routes(struct subnet *subnet, const struct config *config);
/* Whatever the option says. If not, *why is the reason, for the caller to free. */
bool lft_could_adopt(const struct subnet *subnet, const struct config *config, char **why);
