#include "planner.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <stdio.h>
#include <string.h>

/* A patch stays until a new plan would have this much more bandwidth. */
#define WORTH_REPLANNING 1.035
/* Under nue, also until its busiest link, though relieved, has this much more than a new plan's. */
#define WORTH_UNCROWDING 1.5f
/* Routes for slower cables stay until their busiest link has this much more than a new plan's. */
#define WORTH_RELIEVING 1.1f
enum { FEWEST_CLOSED_TO_SUSPECT = 4, CABLES_PER_CLOSED_TO_SUSPECT = 100 };

/* A drained switch stays in the graph for its own hosts, and the patch keeps other traffic off it.
 * Where that fails it is left a single cable, which nothing can pass through. */
enum pruning { CLOSED_CABLES, ALL_BUT_ONE_OF_DRAINED };

static bool serves_hosts(const struct vertex *vertex, unsigned port, enum pruning pruning)
{
    return !vertex->live_drained ||
           (vertex->hosts && (pruning == CLOSED_CABLES || port == vertex->way_back));
}

/* Returns whether any more cables were left out. */
static bool leave_out(struct routes *routes, enum pruning pruning)
{
    bool any = false;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (channel->planned &&
                !(channel->live_state == CHANNEL_OPEN &&
                  serves_hosts(&routes->switches[at], channel->port, pruning) &&
                  serves_hosts(&routes->switches[channel->to], channel->far_port, pruning))) {
                channel->planned = false;
                any = true;
            }
    return any;
}

void planner_read_fabric(const struct request *request, struct routes *routes)
{
    topology_cables(routes, request->subnet);
    rates_read(routes, request->subnet);
    topology_targets(routes, request->subnet, request->lids->of);
    topology_reach(routes, request->subnet, request->plan);
}

static struct routes *discovery(const struct request *request, enum engine_id engine)
{
    struct routes *routes = topology_graph(request->subnet);

    if (routes) {
        routes->count_switch_routes = request->options->count_switch_routes;
        routes->engine = (uint8_t)engine;
        planner_read_fabric(request, routes);
    }
    return routes;
}

/* Runs the engine and patches what it made. `why` gets its remark, or the reason for failing. */
static bool attempt(const struct request *request, struct routes *routes, bool keep_heights,
                    char why[FAULT_SIZE])
{
    struct job job = {routes, request->subnet, request->options, .keep_heights = keep_heights};

    patching_drop(routes, false);
    routes_view(routes, VIEW_NOMINAL);
    bool good = engine_run(&job);

    routes_view(routes, VIEW_LIVE);
    if (good && !patching_run(routes, request->subnet, true, why)) {
        routes->makeshift |= routes->engine == ENGINE_FTREE;
        return false;
    }
    snprintf(why, FAULT_SIZE, "%s", job.remark);
    return good;
}

/* Dead cables that belong to the design do not count, nor those of switches that are away: losing
 * a whole switch leaves the rest as even as it was. */
bool planner_patch_is_suspect(struct routes *routes)
{
    uint32_t cables = 0, closed = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (channel->planned && channel->to > at && routes->switches[at].reached &&
                routes->switches[channel->to].reached) {
                cables++;
                closed += channel->state != CHANNEL_OPEN;
            }
    routes->judged_closed = MIN(routes->judged_closed, closed);
    if (routes->engine == ENGINE_FILE ||
        (closed < FEWEST_CLOSED_TO_SUSPECT && !patch_moves_sound_routes(routes)) ||
        closed <= routes->judged_closed + cables / CABLES_PER_CLOSED_TO_SUSPECT)
        return false;
    routes->judged_closed = closed;
    return true;
}

static void copy_heights(struct routes *routes, const struct routes *from, node_id node_limit)
{
    uint64_t *by_node = xcalloc(node_limit, sizeof(*by_node));
    uint64_t *keys = xcalloc(routes->n_switches, sizeof(*keys));

    for (uint32_t at = 0; at < from->n_switches; at++)
        by_node[from->switches[at].node] = from->switches[at].height;
    for (uint32_t at = 0; at < routes->n_switches; at++)
        keys[at] = by_node[routes->switches[at].node];
    routes_set_heights(routes, keys);
    free(by_node);
    free(keys);
}

static bool is_clearly_better(const struct routes *routes, const struct routes *than,
                              enum yardstick yardstick)
{
    if (yardstick == BY_BUSIEST)
        return WORTH_RELIEVING * verify_busiest(routes) < verify_busiest(than);
    if (routes->engine == ENGINE_NUE &&
        WORTH_UNCROWDING * verify_busiest(routes) < verify_busiest(than))
        return true;
    return bandwidth_estimate(routes) > WORTH_REPLANNING * bandwidth_estimate(than);
}

struct routes *planner_better(const struct request *request, const struct routes *patched,
                              enum yardstick yardstick, char story[STORY_SIZE])
{
    struct request trial = *request;
    char why[FAULT_SIZE];

    trial.lids = xcalloc(1, sizeof(*trial.lids));
    struct routes *routes = discovery(&trial, patched->engine);

    routes->makeshift = patched->makeshift;
    routes->replan_advised = patched->replan_advised && patched->rule == RULE_UP_DOWN;
    copy_heights(routes, patched, request->subnet->node_limit);
    leave_out(routes, CLOSED_CABLES);
    if (attempt(&trial, routes, true, why) && is_clearly_better(routes, patched, yardstick)) {
        memcpy(request->lids->of, trial.lids->of, sizeof(trial.lids->of));
        snprintf(story, STORY_SIZE, "%s, on the cables in use: %s", engines[routes->engine].name,
                 why);
    } else {
        routes_free(routes);
        routes = NULL;
    }
    free(trial.lids);
    return routes;
}

/* The remembered topology comes first, so that a returning cable finds its routes waiting.
 * Makeshift routes leave the closed cables out instead: the return of one then brings the tree
 * back. */
static struct routes *try_engine(const struct request *request, enum engine_id engine,
                                 bool *makeshift, char story[STORY_SIZE])
{
    struct routes *routes = discovery(request, engine);
    char why[FAULT_SIZE], better_story[STORY_SIZE];

    routes->makeshift = *makeshift;
    if (!*makeshift && attempt(request, routes, false, why)) {
        struct routes *better = planner_patch_is_suspect(routes)
                                    ? planner_better(request, routes, BY_BANDWIDTH, better_story)
                                    : NULL;

        if (!better) {
            text_append(story, STORY_SIZE, "%s: %s", engines[engine].name, why);
            return routes;
        }
        text_append(story, STORY_SIZE, "%s", better_story);
        routes_free(routes);
        return better;
    }
    *makeshift = routes->makeshift;
    if (((leave_out(routes, CLOSED_CABLES) || *makeshift) &&
         attempt(request, routes, false, why)) ||
        (leave_out(routes, ALL_BUT_ONE_OF_DRAINED) && attempt(request, routes, false, why))) {
        text_append(story, STORY_SIZE, "%s, on the cables in use: %s", engines[engine].name, why);
        return routes;
    }
    text_append(story, STORY_SIZE, "not %s (%s); ", engines[engine].name, why);
    routes_free(routes);
    return NULL;
}

struct routes *planner_plan(const struct request *request, char story[STORY_SIZE])
{
    struct engine_list choices = engine_list_read(request->options->engines);
    bool makeshift = false;

    story[0] = '\0';
    for (unsigned i = 0; i < choices.n; i++) {
        struct routes *routes = try_engine(request, choices.ids[i], &makeshift, story);

        if (routes && i > 0 && choices.n_named > 0)
            log_warn("routing: %s cannot route this fabric, so %s does; add no_fallback to "
                     "routing_engine to forbid that",
                     engines[choices.ids[0]].name, engines[choices.ids[i]].name);
        if (routes)
            return routes;
    }
    return NULL;
}
