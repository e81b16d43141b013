#include "grower.h"

#include <string.h>

#define SIBLING_PRICE 2.0f
#define CROWDING_PRICE 30.0f

struct offer {
    float cost;
    uint32_t channel; /* Towards the target. */
};

struct grower grower_new(struct routes *routes)
{
    uint32_t n = routes->n_switches;

    return (struct grower){.routes = routes,
                           .typical_load = engine_typical_load(routes),
                           .hop_price = 1,
                           .escape = xcalloc(n, sizeof(uint8_t)),
                           .order = xcalloc(n, sizeof(uint16_t)),
                           .cost = xcalloc(n, sizeof(float)),
                           .pinned = xcalloc(n, sizeof(bool)),
                           .flow = xcalloc(n, sizeof(uint32_t)),
                           .heap = xcalloc(routes->n_channels, sizeof(struct offer))};
}

void grower_free(struct grower *g)
{
    turns_free(g->turns);
    free(g->escape);
    free(g->order);
    free(g->cost);
    free(g->pinned);
    free(g->flow);
    free(g->heap);
}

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

        if (g->tolls)
            price += g->tolls[index];
        if (g->crowded_strain > 0)
            price +=
                CROWDING_PRICE * MAX(channel_strain(routes, index, 0) / g->crowded_strain - 1, 0);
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

bool grower_pass(struct grower *g, const struct job *job, bool interleaved)
{
    struct routes *routes = g->routes;

    plant_escape_tree(g);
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
