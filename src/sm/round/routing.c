/* Routes are planned from a snapshot, on the worker's thread, while the first stages are sent. */
#include "routing.h"

#include "parts.h"

#include <assert.h>

static void run(struct sm_job *job)
{
    struct routing_job *routing = (struct routing_job *)job;

    routing->result = lft_plan(routing->planner, routing->subnet, routing->config, &routing->plan);
}

void round_start_routing(struct sm *sm)
{
    struct routing_job *routing = &sm->round->routing;

    if (routing->state != ROUTING_IDLE)
        return;
    routing->job.run = run;
    routing->subnet = subnet_snapshot(sm->subnet);
    routing->config = cow_retain(sm->config);
    routing->state = ROUTING_RUNNING;
    sm->env.start_job(sm->env.context, &routing->job);
}

static void follow(struct sm_job *job)
{
    struct routing_job *routing = (struct routing_job *)job;

    lft_follow(routing->planner, routing->subnet, routing->config);
}

bool round_follow_routes(struct sm *sm, const struct subnet *snapshot, const struct config *config)
{
    struct routing_job *routing = &sm->round->routing;

    if (routing->state != ROUTING_IDLE)
        return false;
    routing->job.run = follow;
    routing->subnet = cow_retain(snapshot);
    routing->config = cow_retain(config);
    routing->state = ROUTING_OBSOLETE; /* No round waits for it. */
    sm->env.start_job(sm->env.context, &routing->job);
    return true;
}

void round_drop_routing(struct round *round)
{
    struct routing_job *routing = &round->routing;

    if (routing->state == ROUTING_RUNNING || routing->state == ROUTING_OBSOLETE) {
        routing->state = ROUTING_OBSOLETE;
        return;
    }
    lft_plan_free(&routing->plan);
    routing->plan = (struct lft_plan){0};
    routing->state = ROUTING_IDLE;
    cow_replace(&routing->subnet, NULL);
    cow_replace(&routing->config, NULL);
}

void round_job_done(struct sm *sm)
{
    struct round *round = sm->round;
    bool obsolete = round->routing.state == ROUTING_OBSOLETE;

    assert(obsolete || round->routing.state == ROUTING_RUNNING);
    round->routing.state = ROUTING_READY;
    cow_replace(&round->routing.subnet, NULL);
    if (!obsolete)
        return;
    round_drop_routing(round);
    /* The stage that is under way should not wait for the routes in its turn. */
    if ((round->state == ROUND_PLANNING || round->state == ROUND_SENDING) &&
        round->stage < STAGE_ROUTES)
        round_start_routing(sm);
}
