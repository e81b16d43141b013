/* Plans a round: what is decided, and which Sets follow from that, stage by stage.
 *   (1) It touches no wire, clock, thread or disk. It edits the subnet that it is given, and the
 *       same subnet and policy give the same plan.
 *   (2) A stage is planned from what the earlier ones left, so the caller confirms each stage's
 *       writes before it plans the next. The daemon does so with the devices' replies, and
 *       plan_rehearse as if every device agreed.
 *   (3) Only what differs is edited or sent. */
#pragma once

#include "sqlsm/mgr/lft.h"
#include "sqlsm/mgr/link.h"
#include "sqlsm/sa/sa.h"

/* Cables between switches come up before routes move onto them, and hosts only once routed. */
enum stage {
    STAGE_TAKE_OFFICE, /* What holds whatever the policy, and needs no disk. It sends nothing. */
    STAGE_DECIDE,      /* Names, drains, LIDs, P_Key indices and groups. It sends nothing. */
    STAGE_FREE_SM_LID, /* A port that is Active on our LID, as the last master's, gets another. */
    STAGE_SETUP,       /* LinearFDBTop, P_Keys, LIDs and link parameters. */
    STAGE_QOS,
    STAGE_ARM_TRUNKS,
    STAGE_ACTIVATE_TRUNKS,
    STAGE_ROUTES,
    STAGE_HOST_TABLES, /* Multicast routes and alias GUIDs. */
    STAGE_DISABLE,     /* And enable. Routes have left those cables by now. */
    STAGE_ARM_HOSTS,
    STAGE_ACTIVATE_HOSTS,
    STAGE_REREGISTER,
    STAGES
};

/* The nodes to plan. All zeroes is a valid one, which finds every node. */
struct plan_scope {
    const struct subnet *converged; /* Owned. As the last round left it; NULL to plan everything. */
    const struct cow_map *retried;  /* Borrowed. Keys {0, node}: planned even if unchanged. */
    ARRAY(node_id) nodes;
};
/* Lists the present nodes that differ from `converged`, and the peers of their changed ports. */
void plan_scope_find(struct plan_scope *scope, const struct subnet *subnet);
void plan_scope_free(struct plan_scope *scope);

/* Each of these may be NULL. */
struct plan_observer {
    void *context;
    void (*cause)(void *context, const char *text); /* Of an edit that nobody asked for. */
    void (*registrations_ended)(void *context, struct port_ref end_port);
    void (*sets_planned)(void *context, const struct outbox *out); /* In a rehearsal. */
};

/* Everything here is borrowed. */
struct plan {
    struct subnet *subnet;
    const struct config *config;
    struct sa_writer *sa;
    struct plan_scope *scope;
    struct port_ref self;
    uint64_t partner_guid;
    int64_t now_at_ms;
    struct plan_observer observer;

    int64_t *undamp_at_ms; /* STAGE_TAKE_OFFICE puts the result of cable_undamp here. */

    /* For STAGE_DECIDE: see drain_request's `before`, and lid_plan. */
    const struct config *config_before;
    const struct cow_map *suggested_lids;
    bool reassign_lids;

    /* For the stages that send. */
    const struct subnet *durable;  /* No port hears of a decision that this lacks. NULL: of any. */
    uint16_t lft_top;              /* In place of the subnet's, unless it is 0. */
    bool sa_serves;                /* See link_goal. */
    bool unrouted;                 /* No engine could route it, so no link is made Active. */
    struct port_ref sm_lid_holder; /* For STAGE_FREE_SM_LID; usually node 0. */
    struct lft_plan *routes;       /* For STAGE_ROUTES, which takes its Sets. */
};

/* `out` may be NULL for a stage that sends nothing. */
void plan_stage(const struct plan *plan, enum stage stage, struct outbox *out);
/* In place of STAGE_DECIDE, which includes it, while nothing can be decided. A port's LID and SM
 * LID may be the only sign that it is owed a ClientReregister, and the Sets overwrite them. */
void plan_note_reregistrations(const struct plan *plan);
struct link_goal plan_link_goal(const struct plan *plan);

/* Takes a device's reply to a write into the subnet. False if it shows that the write has failed.
 */
bool plan_confirm(const struct link_goal *goal, struct subnet *subnet, const struct write *write,
                  const uint8_t *reply, int64_t now_at_ms);

/* Runs the stages in `stages` (a bit for each) with no fabric: routes included, and every Set taken
 * as confirmed. It supplies `sa`, `routes` and `unrouted` itself. Returns lft_plan's result. */
int plan_rehearse(struct plan plan, unsigned stages);
