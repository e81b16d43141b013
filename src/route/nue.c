/* Any graph, on one virtual lane. Each column is a tree of cheapest paths, grown from the target
 * while refusing every turn that would close a cycle of channel dependencies. The turns of one
 * spanning tree are taken first, so a switch that is left without a way on can always escape along
 * that. The idea is from Domke, Hoefler and Matsuoka's Nue. */
#include "engine.h"
#include "turns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SIBLING_PRICE 2.0f
/* Recipes are tried, and their routes refined, until this many offers have been made. */
enum { OFFER_BUDGET = 10000000, REFINING_PASSES = 3 };
/* Then the best is shaved, with half as many offers again: the price of a channel rises
 * steeply once it has CROWDED of the highest strain. */
enum { SHAVING_PASSES = 4 };
#define CROWDED 0.7f
#define SHAVING_PRICE 30.0f
#define SHAVED_BANDWIDTH 0.998 /* The share that shaving must leave. */
/* A plan's merit is its bandwidth, divided by this power of its busiest channel's load. */
#define BUSIEST_WEIGHT 0.08

/* The turns that are taken first decide which are left, and no one start suits every graph. */
static const struct recipe {
    bool from_up_down; /* Starts from up/down routes, instead of from nothing. */
    bool interleaved;  /* One host of each switch in turn, instead of switch after switch. */
    float hop_price;
} recipes[] = {
    {true, false, 0.5f},  {false, false, 1}, {false, true, 0.2f},
    {false, false, 0.1f}, {false, true, 2},  {false, false, 4},
};

struct offer {
    float cost;
    uint32_t channel; /* Towards the target. */
};

struct grower {
    struct routes *routes;
    struct turns *turns;
    float typical_load, hop_price;
    float crowded_strain; /* 0 but while shaving. */
    uint64_t offers_made;
    uint8_t *escape;          /* By switch: its port towards the spanning tree's root. */
    const uint8_t *dimension; /* By channel, while dimension order's turns are to come first. */
    uint32_t column;
    uint16_t *order; /* The switches that have a route, each after its next hop. */
    uint32_t n;
    float *cost;  /* By switch; negative until it has a route. */
    bool *pinned; /* By switch: it must take the spanning tree. */
    uint32_t *flow;
    struct offer *heap;
    uint32_t n_offers;
};

static void push_offer(struct grower *g, struct offer offer)
{
    uint32_t i = g->n_offers++;

    g->offers_made++;
    for (; i > 0 && offer.cost < g->heap[(i - 1) / 2].cost; i = (i - 1) / 2)
        g->heap[i] = g->heap[(i - 1) / 2];
    g->heap[i] = offer;
}

static struct offer pop_offer(struct grower *g)
{
    struct offer best = g->heap[0], last = g->heap[--g->n_offers];
    uint32_t i = 0;

    for (uint32_t child = 1; child < g->n_offers; i = child, child = 2 * i + 1) {
        child += child + 1 < g->n_offers && g->heap[child + 1].cost < g->heap[child].cost;
        if (last.cost <= g->heap[child].cost)
            break;
        g->heap[i] = g->heap[child];
    }
    g->heap[i] = last;
    return best;
}

static bool on_escape_tree(const struct grower *g, unsigned at, const struct channel *channel)
{
    return channel->state == CHANNEL_OPEN &&
           (g->escape[at] == channel->port || g->escape[channel->to] == channel->far_port);
}

/* Its turns go up towards the centre and then down, so up/down routes leave room for them. */
static void plant_escape_tree(struct grower *g)
{
    for (uint32_t at = 0; at < g->routes->n_switches; at++)
        g->escape[at] = routes_highest_exit(g->routes, at)->port;
}

/* Dimension after dimension, and within one never through the lowest switch of a ring. */
static void add_dimension_order(struct grower *g, unsigned at)
{
    const struct routes *routes = g->routes;

    for_each_channel (back, routes, at)
        for_each_channel (out, routes, at) {
            if (back->state != CHANNEL_OPEN || out->state != CHANNEL_OPEN || back->to == out->to)
                continue;
            const struct channel *in = routes_reverse(routes, back);
            unsigned from = g->dimension[channel_index(routes, in)];
            unsigned to = g->dimension[channel_index(routes, out)];

            if (from < to || (from == to && !is_valley(in, out)))
                turns_add(g->turns, in, out);
        }
}

/* Starts again from the turns that are in use, which frees those that were only tried. */
static void gather_turns(struct grower *g)
{
    struct routes *routes = g->routes;

    verify_all(routes);
    turns_free(g->turns);
    g->turns = turns_new(routes);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (back, routes, at)
            for_each_channel (out, routes, at)
                if (back != out && on_escape_tree(g, at, back) && on_escape_tree(g, at, out))
                    turns_add(g->turns, routes_reverse(routes, back), out);
    for (uint32_t at = 0; g->dimension && at < routes->n_switches; at++)
        add_dimension_order(g, at);
}

static void settle(struct grower *g, unsigned at, float cost)
{
    const struct routes *routes = g->routes;
    bool has_siblings = routes->targets.items[g->column].offset != 0;

    g->cost[at] = cost;
    g->order[g->n++] = (uint16_t)at;
    for_each_channel (back, routes, at) {
        if (back->state != CHANNEL_OPEN || g->cost[back->to] >= 0 ||
            (g->pinned[back->to] && !(g->pinned[at] && on_escape_tree(g, at, back))))
            continue;
        uint32_t index = channel_index(routes, routes_reverse(routes, back));
        float price = g->hop_price + congestion_price(routes, index, g->typical_load);

        if (g->crowded_strain > 0)
            price +=
                SHAVING_PRICE * MAX(channel_strain(routes, index, 0) / g->crowded_strain - 1, 0);
        if (has_siblings && engine_sibling_uses(routes, g->column, back->to, back->far_port))
            price += SIBLING_PRICE;
        push_offer(g, (struct offer){cost + price, index});
    }
}

static void grow(struct grower *g, unsigned home)
{
    struct routes *routes = g->routes;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        g->cost[at] = -1;
        if (at != home)
            routes_set_port(routes, at, g->column, IB_NO_ROUTE);
    }
    g->n = g->n_offers = 0;
    settle(g, home, 0);
    while (g->n_offers && g->n < routes->n_switches) {
        struct offer offer = pop_offer(g);
        const struct channel *channel = &routes->channels[offer.channel];
        unsigned at = routes_reverse(routes, channel)->to;

        if (g->cost[at] >= 0 ||
            (channel->to != home &&
             !turns_add(g->turns, channel, routes_exit(routes, channel->to, g->column))))
            continue;
        routes_set_port(routes, at, g->column, channel->port);
        settle(g, at, offer.cost);
    }
}

static unsigned escape_parent(const struct grower *g, unsigned at)
{
    return routes_channel(g->routes, at, g->escape[at])->to;
}

/* Pins the spanning tree's path between two switches; false if it was pinned already. */
static bool pin_escape(struct grower *g, unsigned from, unsigned home)
{
    bool fresh = !g->pinned[from];

    for (unsigned at = home; at != NO_SWITCH; at = escape_parent(g, at))
        g->flow[at] = 1;
    for (; from != NO_SWITCH && !g->flow[from]; from = escape_parent(g, from))
        g->pinned[from] = true;
    for (unsigned at = home, met = false; at != NO_SWITCH; at = escape_parent(g, at)) {
        g->pinned[at] |= !met;
        met |= at == from;
        g->flow[at] = 0;
    }
    return fresh;
}

static void count_column(struct grower *g)
{
    struct routes *routes = g->routes;

    for (uint32_t i = g->n; i-- > 1;) {
        unsigned at = g->order[i];
        const struct channel *out = routes_exit(routes, at, g->column);
        uint32_t flow = g->flow[at] + routes->switches[at].sources;

        g->flow[at] = 0;
        g->flow[out->to] += flow;
        routes->load[channel_index(routes, out)] += flow;
    }
    g->flow[g->order[0]] = 0;
}

static bool route_column(struct grower *g, uint32_t column)
{
    const struct routes *routes = g->routes;
    unsigned home = routes->targets.items[column].at;

    g->column = column;
    memset(g->pinned, 0, routes->n_switches * sizeof(*g->pinned));
    for (bool stuck = true; stuck;) {
        bool pinned_more = false;

        grow(g, home);
        stuck = false;
        for (uint32_t at = 0; at < routes->n_switches; at++)
            if (g->cost[at] < 0 && routes->switches[at].sources) {
                stuck = true;
                pinned_more |= pin_escape(g, at, home);
            }
        if (stuck && !pinned_more)
            return false;
    }
    count_column(g);
    return true;
}

/* Adopted routes may leave no room for the escape tree, but another host on the same switch has
 * turns to share. */
static bool copy_neighbour(struct routes *routes, uint32_t column, uint32_t n_settled)
{
    unsigned home = routes->targets.items[column].at;

    for (uint32_t other = 0; other < n_settled; other++) {
        if (routes->targets.items[other].at != home || !routes->targets.items[other].host)
            continue;
        for (uint32_t at = 0; at < routes->n_switches; at++)
            if (at != home)
                routes_set_port(routes, at, column, routes_port(routes, at, other));
        return true;
    }
    return false;
}

static bool is_grown(const struct routes *routes, uint32_t column)
{
    struct target target = routes->targets.items[column];

    return target.host && routes->switches[target.at].sources;
}

/* Routes each column, in place of whatever it had. The listed ones keep their order. */
static bool route_pass(struct grower *g, const struct job *job, bool interleaved)
{
    struct routes *routes = g->routes;

    gather_turns(g);
    for (unsigned port = 0; port <= (interleaved ? IB_MAX_PORTS : 0); port++)
        for (uint32_t i = 0; i < job->n_columns; i++) {
            uint32_t column = job->columns[i];
            unsigned turn =
                interleaved && i >= job->n_listed ? routes->targets.items[column].port : 0;

            if (turn != port || !is_grown(routes, column))
                continue;
            for (uint32_t at = 0; at < routes->n_switches; at++)
                verify_count_route(routes, at, column, -routes->switches[at].sources);
            if (!route_column(g, column) && !copy_neighbour(routes, column, job->first))
                return false;
        }
    return true;
}

static bool start_from_up_down(struct job *job)
{
    job->routes->rule = RULE_UP_DOWN;
    bool complete = fan_route(job);

    job->routes->rule = RULE_ACYCLIC;
    return complete;
}

struct best {
    struct rows *rows;
    uint64_t *heights; /* They give the escape tree. */
    double merit;
};

double nue_merit(const struct routes *routes)
{
    return verify_bandwidth(routes) / pow((double)verify_busiest(routes) + 1, BUSIEST_WEIGHT);
}

static void keep_if_best(const struct routes *routes, struct best *best)
{
    double merit = nue_merit(routes);

    if (merit <= best->merit)
        return;
    best->merit = merit;
    for (uint32_t at = 0; at < routes->n_switches; at++)
        best->heights[at] = routes->switches[at].height;
    cow_replace(&best->rows, cow_clone(routes->rows));
}

static void restore_best(struct routes *routes, const struct best *best)
{
    cow_replace(&routes->rows, cow_clone(best->rows));
    routes_set_heights(routes, best->heights);
}

static bool can_afford_pass(const struct grower *g, const struct job *job)
{
    uint64_t n_columns = routes_count_without_built_in(g->routes, job->first);

    return g->offers_made + n_columns * g->routes->n_channels / 4 < OFFER_BUDGET;
}

static void refine(struct grower *g, const struct job *job, bool interleaved, struct best *best)
{
    unsigned pass = 0;

    do
        keep_if_best(g->routes, best);
    while (pass++ < REFINING_PASSES && can_afford_pass(g, job) && route_pass(g, job, interleaved));
}

/* On a large torus, turns that are taken as they come soon block each other. */
static void try_dimension_order(struct grower *g, const struct job *job, struct best *best)
{
    uint8_t *dimension = dimensions_find(g->routes);

    if (!dimension)
        return;
    heights_from_dimensions(g->routes, dimension);
    plant_escape_tree(g);
    g->hop_price = 1;
    g->dimension = dimension;
    bool good = route_pass(g, job, false);

    g->dimension = NULL;
    if (good)
        refine(g, job, false, best);
    free(dimension);
}

/* Prices that suit the mean leave a few channels far above the rest, the more so after damage. */
static void shave_best(struct grower *g, const struct job *job, struct best *best)
{
    restore_best(g->routes, best);
    plant_escape_tree(g);
    verify_all(g->routes);
    double least_bandwidth = SHAVED_BANDWIDTH * verify_bandwidth(g->routes);

    g->hop_price = 1;
    g->offers_made = OFFER_BUDGET / 2;
    for (unsigned pass = 0; pass < SHAVING_PASSES && can_afford_pass(g, job); pass++) {
        g->crowded_strain = CROWDED * verify_busiest(g->routes);
        if (!route_pass(g, job, pass % 2))
            break;
        if (verify_bandwidth(g->routes) >= least_bandwidth)
            keep_if_best(g->routes, best);
    }
}

/* However large the fabric, both kinds of recipe get one try, unless dimension order suits it. */
static bool try_recipes(struct grower *g, struct job *job)
{
    struct routes *routes = g->routes;
    struct best best = {.heights = xcalloc(routes->n_switches, sizeof(*best.heights))};

    try_dimension_order(g, job, &best);
    size_t n_due = best.rows ? 0 : 2;

    heights_from_centre(routes);
    plant_escape_tree(g);
    for (size_t i = 0; i < COUNT_OF(recipes) && (i < n_due || can_afford_pass(g, job)); i++) {
        const struct recipe *recipe = &recipes[i];

        engine_start_afresh(routes);
        g->hop_price = recipe->hop_price;
        if (recipe->from_up_down ? start_from_up_down(job)
                                 : route_pass(g, job, recipe->interleaved))
            refine(g, job, recipe->interleaved, &best);
    }
    bool found = best.rows != NULL;

    if (found) {
        shave_best(g, job, &best);
        restore_best(routes, &best);
    }
    cow_release(best.rows);
    free(best.heights);
    return found;
}

bool nue_route(struct job *job)
{
    struct routes *routes = job->routes;
    uint32_t n = routes->n_switches;
    struct grower g = {.routes = routes,
                       .typical_load = engine_typical_load(routes),
                       .hop_price = 1,
                       .escape = xcalloc(n, sizeof(*g.escape)),
                       .order = xcalloc(n, sizeof(*g.order)),
                       .cost = xcalloc(n, sizeof(*g.cost)),
                       .pinned = xcalloc(n, sizeof(*g.pinned)),
                       .flow = xcalloc(n, sizeof(*g.flow)),
                       .heap = xcalloc(routes->n_channels, sizeof(*g.heap))};

    if (job->first)
        plant_escape_tree(&g);
    bool good = job->first ? route_pass(&g, job, false) : try_recipes(&g, job);

    snprintf(job->remark, sizeof(job->remark), "balanced paths without a cycle of turns");
    turns_free(g.turns);
    free(g.escape);
    free(g.order);
    free(g.cost);
    free(g.pinned);
    free(g.flow);
    free(g.heap);
    return good || engine_gives_up(job, "some hosts have no route between them");
}
