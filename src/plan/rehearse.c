/* A round with no fabric, in which every device does as it is told. */
#include "sqlsm/plan/plan.h"

#include <string.h>

static void assume_confirmed(const struct plan *plan, const struct link_goal *goal,
                             struct write write)
{
    uint8_t set[IB_SMP_DATA_SIZE], reply[IB_SMP_DATA_SIZE];

    if (write.kind != WRITE_PORT_INFO) {
        plan_confirm(goal, plan->subnet, &write, write.data, plan->now_at_ms);
        return;
    }
    /* A link that restarts ends up as it was, with the new values. */
    write.data = memcpy(set, write.data, sizeof(set));
    if (ib_get(set, PI_STATE) == IB_DOWN)
        ib_put(set, PI_STATE, IB_STATE_UNCHANGED);
    link_expect_reply(subnet_port(plan->subnet, (struct port_ref){write.node, write.port}), set,
                      reply);
    plan_confirm(goal, plan->subnet, &write, reply, plan->now_at_ms);
}

static void rehearse_stage(const struct plan *plan, enum stage stage)
{
    struct outbox out = {0};

    plan_stage(plan, stage, &out);
    struct link_goal goal = plan_link_goal(plan);

    if (plan->observer.sets_planned)
        plan->observer.sets_planned(plan->observer.context, &out);
    for_each_item (write, &out.writes)
        assume_confirmed(plan, &goal, *write);
    outbox_free(&out);
}

static int route(const struct plan *plan)
{
    struct lft_planner *planner = lft_planner_new();
    const struct subnet *snapshot = subnet_snapshot(plan->subnet);
    int rc = lft_plan(planner, snapshot, plan->config, plan->routes);

    lft_planner_free(planner);
    cow_release(snapshot);
    return rc;
}

int plan_rehearse(struct plan plan, unsigned stages)
{
    struct lft_plan routes = {0};
    int64_t undamp_at_ms;
    int rc = 0;

    plan.sa = sa_writer_new();
    plan.routes = &routes;
    plan.undamp_at_ms = &undamp_at_ms;
    /* As the daemon's has, it must have seen a drain in order to move trees back when that ends. */
    if (stages >> STAGE_HOST_TABLES & 1) {
        sa_writer_begin(plan.sa, plan.subnet, plan.config, plan.now_at_ms);
        sa_writer_end(plan.sa);
    }
    for (enum stage stage = 0; stage < STAGES; stage++) {
        if (stage == STAGE_SETUP && stages >> stage) {
            plan_scope_find(plan.scope, plan.subnet);
            rc = route(&plan);
            plan.unrouted = rc != 0;
        }
        if (stages >> stage & 1)
            rehearse_stage(&plan, stage);
        plan.sa_serves |= stage == STAGE_ROUTES; /* As in a round. */
    }
    lft_plan_free(&routes);
    sa_writer_free(plan.sa);
    return rc;
}
