/* From one plan to the next: keep the routes, extend and patch them, and start again only when
 * that fails. */
#include "adoption.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct router {
    struct routes *routes;
    /* The stored form of `routes`. They hold for any subnet that has the same. */
    const struct blob *memory, **nominal;
    /* The live view that the routes were last verified in; 0 for none. */
    uint64_t verified_switches, verified_cables;
    char fault[FAULT_SIZE];
    /* No order of writes is sure to keep a mix of the old and new routes free of credit loops. */
    bool break_first;
    /* What roots_describe_misfit said, and a digest of what it was shown; 0 for nothing. */
    char root_file_misfit[ROUTE_TEXT_SIZE];
    uint64_t root_file_seen;
    struct lid_columns lids;
    struct wanted wanted;
};

struct router *router_new(void)
{
    return xcalloc(1, sizeof(struct router));
}

static void hold_routes(struct router *router, struct routes *routes)
{
    for (uint32_t at = 0; router->routes && at < router->routes->n_switches; at++)
        cow_release(router->nominal[at]);
    free(router->nominal);
    wanted_forget(&router->wanted);
    routes_free(router->routes);
    cow_replace(&router->memory, NULL);
    router->routes = routes;
    router->nominal = routes ? xcalloc(routes->n_switches, sizeof(*router->nominal)) : NULL;
    router->verified_switches = router->verified_cables = 0;
    router->root_file_seen = 0;
    router->fault[0] = '\0';
}

void router_free(struct router *router)
{
    if (router)
        hold_routes(router, NULL);
    free(router);
}

static bool cache_holds(const struct router *router, const struct subnet *subnet)
{
    if (!router->routes || !blob_equal(router->memory, subnet->router_memory))
        return false;
    for (uint32_t at = 0; at < router->routes->n_switches; at++) {
        node_id id = router->routes->switches[at].node;
        const struct node *node = subnet_node(subnet, id);

        if (id && (!node || !blob_equal(node->nominal_routes, router->nominal[at])))
            return false;
    }
    return true;
}

static void recall(struct router *router, const struct subnet *subnet)
{
    if (cache_holds(router, subnet))
        return;
    hold_routes(router, NULL);
    hold_routes(router, memory_decode(subnet));
    for (uint32_t at = 0; router->routes && at < router->routes->n_switches; at++) {
        const struct node *node = routes_node(router->routes, subnet, at);

        router->nominal[at] = node ? cow_retain(node->nominal_routes) : NULL;
    }
}

static uint64_t digest_options(const struct route_options *options)
{
    const struct route_guids *lists[] = {&options->roots, &options->io, &options->compute,
                                         &options->order};
    uint64_t digest =
        hash_bytes(options->count_switch_routes, options->engines, strlen(options->engines));

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t k = 0; k < lists[i]->n; k++)
            digest = hash_u64(digest ^ lists[i]->guids[k]);
        digest = hash_u64(digest + 1);
    }
    return strstr(options->engines, engines[ENGINE_FILE].name) ? digest ^ options->given_digest
                                                               : digest;
}

/* Returns a digest of the cables' states, and in *switches one of what decides the loads. */
static uint64_t digest_view(const struct routes *routes, uint64_t *switches)
{
    uint64_t cables = 1 + routes->reprieves;

    *switches = routes->targets.n;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct vertex *vertex = &routes->switches[at];

        *switches = hash_u64(*switches + 1) ^ ((uint64_t)vertex->sources << 1 | vertex->reached);
        cables = hash_u64(cables + 1) ^ (vertex->drained ? vertex->way_back + 1u : 0);
        for_each_channel (channel, routes, at) {
            struct rate rate = routes->rates[channel_index(routes, channel)];

            if (channel->far_port && (channel->state != CHANNEL_OPEN || rate.live < rate.planned))
                cables = hash_u64(cables + 1) ^
                         ((uint64_t)rate.live << 16 | channel->port << 2 | channel->state);
        }
    }
    return hash_u64(cables ^ hash_u64(*switches));
}

/* New targets get nominal routes beside the others, which stay as they are. */
static bool extend(struct router *router, const struct request *request, uint32_t first)
{
    struct routes *routes = router->routes;
    struct job job = {routes, request->subnet, request->options, .first = first};
    size_t n_targets = routes->targets.n;

    patch_lift(routes);
    routes_view(routes, VIEW_NOMINAL);
    routes->targets.n = first;
    bool good = !verify_all(routes).loops &&
                (routes->rule != RULE_ACYCLIC || !verify_credit_loop(routes, NULL));

    routes->targets.n = n_targets;
    if (!good || !engine_run(&job))
        return false;
    memory_encode_switches(routes, router->nominal);
    patch_lay(routes);
    return true;
}

static void encode_nominal(struct router *router)
{
    patch_lift(router->routes);
    memory_encode_switches(router->routes, router->nominal);
    patch_lay(router->routes);
}

static void take_plan(struct router *router, const struct request *request, struct routes *routes,
                      const char *reason, const char *story)
{
    hold_routes(router, routes);
    encode_nominal(router);
    if (!request->options->is_trial)
        log_info("routing: planned %u switches, as %s: %s", routes->n_switches, reason, story);
}

/* Brings the routes up to date, or says why they must be planned again. */
static const char *update(struct router *router, const struct request *request)
{
    struct routes *routes = router->routes;
    const struct subnet *subnet = request->subnet;

    if (!routes)
        return subnet->router_memory ? "the stored routes cannot be read" : "none was planned yet";
    if (routes->options_digest != digest_options(request->options))
        return "the routing options have changed";
    if (routes->adopted && !request->options->adopt)
        return "adopt_routes has been turned off";
    if (!topology_cables(routes, subnet))
        return "a switch or cable is new";
    enum rate_news rates = rates_read(routes, subnet);
    uint32_t first_new = (uint32_t)routes->targets.n;
    enum role_change roles = topology_targets(routes, subnet, router->lids.of);

    if (roles & ROLES_MORE_HOSTS)
        return "a host has the place of a switch's own adapter";
    if (!topology_reach(routes, subnet, request->plan))
        return "a cable is back that the routes were planned without";
    if (routes->targets.n > first_new && !extend(router, request, first_new))
        return "a new host does not fit the routes";
    /* A new plan rewrites every table under running jobs, so the operator picks the moment. */
    if (roles & ROLES_FEWER_HOSTS)
        routes->replan_advised = routes->n_switches > 1 && routes->engine != ENGINE_FILE;
    if (roles & ROLES_FEWER_HOSTS || rates != RATES_AS_PLANNED) {
        router->verified_switches = router->verified_cables = 0;
        encode_nominal(router);
    }
    routes_view(routes, VIEW_LIVE);
    uint64_t switches, cables = digest_view(routes, &switches);

    if (cables == router->verified_cables)
        return NULL;
    if (!patching_run(routes, subnet, switches != router->verified_switches, router->fault))
        return "the routes cannot be patched";
    if (routes->adopted) /* The operator picks the moment to give those up. */
        return NULL;
    char story[STORY_SIZE];
    bool worn = planner_patch_is_suspect(routes);
    struct routes *better =
        worn || (rates == RATES_FASTER && routes->engine != ENGINE_FILE)
            ? planner_better(request, routes, worn ? BY_BANDWIDTH : BY_BUSIEST, story)
            : NULL;

    if (better)
        take_plan(router, request, better,
                  worn ? "repairs have worn the balance down" : "cables have become faster", story);
    return NULL;
}

static void report_nominal(const struct router *router, const struct subnet *subnet,
                           struct route_plan *plan)
{
    const struct blob **wanted = xcalloc(subnet->node_limit, sizeof(*wanted));

    for (uint32_t at = 0; at < router->routes->n_switches; at++)
        wanted[router->routes->switches[at].node] = router->nominal[at];
    for_each_switch (node, subnet)
        if (!blob_equal(node->nominal_routes, wanted[node->id]))
            array_push(&plan->nominal,
                       (struct nominal_routes){node->id, cow_retain(wanted[node->id])});
    free(wanted);
}

static void report_trouble(struct router *router, const struct subnet *subnet,
                           struct route_plan *plan)
{
    const struct routes *routes = router->routes;
    const struct node *example = NULL;
    unsigned cut_off = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct node *node = routes_node(routes, subnet, at);

        if (node && node->present && !routes->switches[at].reached && cut_off++ == 0)
            example = node;
    }
    if (example)
        text_append(plan->trouble, sizeof(plan->trouble),
                    "%u switches, such as %s, have no live cable to the rest and are not routed. ",
                    cut_off, node_label(example).text);
    if (router->fault[0])
        text_append(plan->trouble, sizeof(plan->trouble),
                    "the %s engine's routes can deadlock under load; routing_engine auto avoids "
                    "that. They have %s",
                    engines[routes->engine].name, router->fault);
}

/* This searches the whole graph, which a mere repair must not pay for. */
static void report_root_file(struct router *router, const struct request *request)
{
    struct routes *routes = router->routes;
    uint64_t seen = routes->targets.n;

    if (request->options->roots.n == 0)
        return;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct node *node = routes_node(routes, request->subnet, at);

        seen = hash_u64(seen + 1) ^ (node ? node->id << 1 | node->drained : 0);
    }
    if (seen != router->root_file_seen) {
        routes_view(routes, VIEW_NOMINAL);
        roots_describe_misfit(routes, request->subnet, request->options->roots,
                              router->root_file_misfit);
        routes_view(routes, VIEW_LIVE);
        router->root_file_seen = seen;
    }
    memcpy(request->plan->root_file_misfit, router->root_file_misfit, ROUTE_TEXT_SIZE);
}

static bool any_switch_present(const struct subnet *subnet)
{
    for_each_switch (node, subnet)
        if (node->present)
            return true;
    return false;
}

/* A tree whose routes no longer go up and then down. */
static bool is_unruly(const struct routes *routes)
{
    return routes->bent || (routes->makeshift && routes->rule != RULE_UP_DOWN);
}

static struct routes *plan_afresh(const struct request *request, char story[STORY_SIZE])
{
    if (request->options->adopt && !request->subnet->router_memory) {
        struct routes *routes = adoption_plan(request, story);

        if (routes)
            return routes;
        snprintf(request->plan->not_adopted, ROUTE_TEXT_SIZE, "%s", story);
    }
    return planner_plan(request, story);
}

bool router_could_adopt(const struct subnet *subnet, const struct route_options *options,
                        char why[ROUTE_TEXT_SIZE])
{
    struct route_plan plan = {0};
    const struct request request = {subnet, options, &plan, xcalloc(1, sizeof(*request.lids))};
    char story[STORY_SIZE] = "";
    struct routes *routes = any_switch_present(subnet) ? adoption_plan(&request, story) : NULL;
    bool could = routes != NULL;

    snprintf(why, ROUTE_TEXT_SIZE, "%s", could ? "" : story);
    routes_free(routes);
    route_plan_free(&plan);
    free(request.lids);
    return could;
}

int router_plan(struct router *router, const struct subnet *subnet,
                const struct route_options *options, struct route_plan *plan)
{
    const struct request request = {subnet, options, plan, &router->lids};

    if (!any_switch_present(subnet)) {
        hold_routes(router, NULL);
        return 0;
    }
    recall(router, subnet);
    bool was_unruly = router->routes && is_unruly(router->routes);
    bool was_makeshift = router->routes && router->routes->makeshift;
    const char *reason = update(router, &request);

    if (reason) {
        char story[STORY_SIZE];

        hold_routes(router, NULL);
        struct routes *routes = plan_afresh(&request, story);

        if (!routes) {
            snprintf(plan->trouble, sizeof(plan->trouble),
                     "no engine can route the fabric, so the tables stay as they are: %schange "
                     "routing_engine",
                     story);
            return -ENETUNREACH;
        }
        take_plan(router, &request, routes, reason, story);
    }
    struct routes *routes = router->routes;

    router->break_first =
        was_unruly || is_unruly(routes) || (reason && (was_makeshift || routes->makeshift));
    if (routes->rule == RULE_NONE && !router->verified_cables)
        patching_run(routes, subnet, true, router->fault);
    routes->options_digest = digest_options(options);
    uint64_t cables = digest_view(routes, &router->verified_switches);

    if (cables != router->verified_cables)
        cow_replace(&router->memory, memory_encode(routes));
    router->verified_cables = cables;
    plan->memory = cow_retain(router->memory);
    plan->engine = routes->adopted ? ROUTE_ADOPTED : engines[routes->engine].name;
    plan->multicast_may_deadlock = routes->multicast.may_deadlock;
    plan->replan_advised = routes->replan_advised;
    report_nominal(router, subnet, plan);
    report_root_file(router, &request);
    report_trouble(router, subnet, plan);
    return 0;
}

void route_plan_free(struct route_plan *plan)
{
    for_each_item (nominal, &plan->nominal)
        cow_release(nominal->routes);
    cow_release(plan->memory);
    array_free(&plan->nominal);
    array_free(&plan->needed);
    *plan = (struct route_plan){0};
}

/* Where the highest LID ends a block, the sentinel lies in the next, which the other SM never
 * wrote. No LID is in it, so it need not be written until one is. */
static uint32_t blocks_in_use(const struct lid_columns *lids)
{
    unsigned lid = lids->n_blocks * IB_LFT_BLOCK - 1;

    while (lid && lids->of[lid] == NO_COLUMN)
        lid--;
    return lid / IB_LFT_BLOCK + 1;
}

void router_writes(struct router *router, const struct subnet *subnet, route_write_sink *sink,
                   void *context)
{
    struct routes *routes = router->routes;
    struct lid_columns *lids = &router->lids;
    route_gaps gaps = {0};

    if (!routes)
        return;
    lids->n_blocks = MIN(subnet->lft_top, IB_LID_UNICAST_LAST) / IB_LFT_BLOCK + 1u;
    for (unsigned lid = 0; lid < lids->n_blocks * IB_LFT_BLOCK; lid++)
        if (lids->of[lid] != NO_COLUMN &&
            (lid > subnet->lft_top ||
             !routes->switches[routes->targets.items[lids->of[lid]].at].reached))
            lids->of[lid] = NO_COLUMN;
    lids->n_blocks_due = routes->adopted ? blocks_in_use(lids) : lids->n_blocks;
    if (routes->adopted)
        adoption_open_gaps(routes, subnet, lids, &gaps);
    wanted_update(&router->wanted, routes, lids);
    order_writes(routes, subnet, lids, &router->wanted, router->break_first, sink, context);
    adoption_close_gaps(routes, &gaps);
    routes_share_pages(routes);
}
