/* Any graph, on one virtual lane. Each column is a tree of cheapest paths, grown from the target
 * while refusing every turn that would close a cycle of channel dependencies. The turns of one
 * spanning tree are taken first, so a switch that is left without a way on can always escape along
 * that. The idea is from Domke, Hoefler and Matsuoka's Nue. */
#include "engine.h"
#include "turns.h"

#include <stdio.h>
#include <string.h>

#define HOP_PRICE 1.0f
#define SIBLING_PRICE 2.0f

struct offer {
    float cost;
    uint32_t channel; /* Towards the target. */
};

struct grower {
    struct routes *routes;
    struct turns *turns;
    float typical_load;
    uint8_t *escape; /* By switch: its port towards the spanning tree's root. */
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

static void plant_escape_tree(struct grower *g)
{
    const struct routes *routes = g->routes;
    uint16_t *distance = xcalloc(routes->n_switches, sizeof(*distance));

    g->order[0] = (uint16_t)levels_centre(routes);
    uint32_t n = routes_distances(routes, g->order, 1, distance);

    for (uint32_t i = 1; i < n; i++)
        for_each_channel (channel, routes, g->order[i])
            if (channel->state == CHANNEL_OPEN && distance[channel->to] < distance[g->order[i]])
                g->escape[g->order[i]] = channel->port;
    for (uint32_t i = 0; i < n; i++)
        for_each_channel (back, routes, g->order[i])
            for_each_channel (out, routes, g->order[i])
                if (back != out && on_escape_tree(g, g->order[i], back) &&
                    on_escape_tree(g, g->order[i], out))
                    turns_add(g->turns, routes_reverse(routes, back), out);
    free(distance);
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
        float price = HOP_PRICE + congestion_price(routes->load[index], g->typical_load);

        if (has_siblings && engine_sibling_uses(routes, g->column, back->to, back->far_port))
            price += SIBLING_PRICE;
        push_offer(g, (struct offer){cost + price, index});
    }
}

static void grow(struct grower *g, unsigned home)
{
    const struct routes *routes = g->routes;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        g->cost[at] = -1;
        if (at != home)
            *routes_entry(routes, at, g->column) = IB_NO_ROUTE;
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
        *routes_entry(routes, at, g->column) = channel->port;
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

/* Later on the escape tree is gone, but another host on the same switch has turns to share. */
static bool copy_neighbour(struct routes *routes, uint32_t column, uint32_t n_settled)
{
    unsigned home = routes->targets.items[column].at;

    for (uint32_t other = 0; other < n_settled; other++) {
        if (routes->targets.items[other].at != home || routes->targets.items[other].port == 0)
            continue;
        for (uint32_t at = 0; at < routes->n_switches; at++)
            if (at != home)
                *routes_entry(routes, at, column) = *routes_entry(routes, at, other);
        return true;
    }
    return false;
}

bool nue_route(struct job *job)
{
    struct routes *routes = job->routes;
    uint32_t n = routes->n_switches;
    struct grower g = {.routes = routes,
                       .turns = turns_new(routes),
                       .typical_load = engine_typical_load(routes),
                       .escape = xcalloc(n, sizeof(*g.escape)),
                       .order = xcalloc(n, sizeof(*g.order)),
                       .cost = xcalloc(n, sizeof(*g.cost)),
                       .pinned = xcalloc(n, sizeof(*g.pinned)),
                       .flow = xcalloc(n, sizeof(*g.flow)),
                       .heap = xcalloc(routes->n_channels, sizeof(*g.heap))};
    bool good = true;

    if (job->first == 0)
        plant_escape_tree(&g);
    for (uint32_t i = 0; good && i < job->n_columns; i++) {
        struct target target = routes->targets.items[job->columns[i]];

        if (target.port && routes->switches[target.at].sources)
            good = route_column(&g, job->columns[i]) ||
                   copy_neighbour(routes, job->columns[i], job->first);
    }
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
