#include "tile.h"

#include <string.h>

/* A channel, as the next step of a route. */
struct way {
    /* The route is in order unless it rises from there: the lower switch that the channel leads
     * to, or one of the two stand-ins after the switches. */
    uint32_t judge;
    bool rises, ends;
};

/* Leaves that are cabled alike, port for port. In most tiles they have the same entries too, and
 * the first is then followed for all. No route passes through one, as all its cables rise. */
struct twins {
    ARRAY(uint16_t) leaves;
    uint32_t sources; /* Of them all. */
    bool alike;       /* In this tile. */
    /* By port, for the tiles in which they were alike: how many columns left by it, and turns. */
    uint32_t *columns;
    uint64_t *turns;
};

struct tile_sweep {
    struct routes *routes;
    uint16_t *by_height;
    struct way *ways; /* By channel. */
    /* By switch, a bit for each column: the route rises from it, ends in it, or brings it flow. */
    uint64_t *rises, *ends, *fed;
    uint32_t (*flows)[TILE];
    struct twins *twins;
    size_t n_twins;
    bool *followed; /* By switch: as one of its twins, in this tile. */
    const uint8_t *ports;
    uint64_t counted, to_hosts;
};

static struct way way_of(const struct routes *routes, unsigned at, const struct channel *channel)
{
    const uint32_t never_rises = routes->n_switches, always_rises = never_rises + 1;

    if (channel->state == CHANNEL_DEAD && routes->switches[at].reached)
        return (struct way){.judge = always_rises};
    if (channel->to == NO_SWITCH)
        return (struct way){.judge = never_rises, .ends = true};
    unsigned here = routes->switches[at].height, there = routes->switches[channel->to].height;

    if (here == there || channel->down != (there < here))
        return (struct way){.judge = always_rises};
    return (struct way){channel->down ? channel->to : never_rises, .rises = !channel->down};
}

static int by_height(const void *a, const void *b, void *switches_)
{
    const struct vertex *switches = switches_;

    return switches[*(const uint16_t *)a].height - switches[*(const uint16_t *)b].height;
}

/* 0 unless it is a leaf. */
static uint64_t digest_cabling(const struct routes *routes, unsigned at)
{
    uint64_t digest = 0;

    for_each_channel (channel, routes, at) {
        if (channel->to != NO_SWITCH &&
            routes->switches[channel->to].height <= routes->switches[at].height)
            return 0;
        digest = hash_u64(digest + 1) ^ (channel->to << 2 | channel->state);
    }
    return digest;
}

static bool are_twins(const struct tile_sweep *sweep, unsigned a, unsigned b)
{
    const struct routes *routes = sweep->routes;
    const struct vertex *x = &routes->switches[a], *y = &routes->switches[b];
    bool same = x->n_ports == y->n_ports;

    for (unsigned port = 0; same && port <= x->n_ports; port++) {
        struct way p = sweep->ways[x->first + port], q = sweep->ways[y->first + port];

        same = p.judge == q.judge && p.rises == q.rises && p.ends == q.ends &&
               routes_channel(routes, a, port)->to == routes_channel(routes, b, port)->to;
    }
    return same;
}

static void add_twin(const struct routes *routes, struct twins *twins, unsigned at)
{
    size_t n_ports = routes->switches[at].n_ports + 1u;

    if (twins->leaves.n == 0) {
        twins->columns = xcalloc(n_ports, sizeof(*twins->columns));
        twins->turns = xcalloc(n_ports * routes->turn_words, sizeof(*twins->turns));
    }
    array_push(&twins->leaves, (uint16_t)at);
    twins->sources += routes->switches[at].sources;
}

static void find_twins(struct tile_sweep *sweep)
{
    const struct cow_map *places = NULL; /* In `twins`, plus one. */

    for (uint32_t at = 0; at < sweep->routes->n_switches; at++) {
        uint64_t digest = digest_cabling(sweep->routes, at);

        if (!digest)
            continue;
        struct cow_entry *place = cow_map_put(&places, (struct cow_key){0, digest});

        place->value = place->value ? place->value : ++sweep->n_twins;
        struct twins *twins = &sweep->twins[place->value - 1];

        if (twins->leaves.n == 0 || are_twins(sweep, twins->leaves.items[0], at))
            add_twin(sweep->routes, twins, at);
    }
    cow_release(places);
}

struct tile_sweep *tile_sweep_new(struct routes *routes)
{
    const uint32_t n = routes->n_switches;
    struct tile_sweep *sweep = xcalloc(1, sizeof(*sweep));

    *sweep = (struct tile_sweep){.routes = routes,
                                 .by_height = xcalloc(n, sizeof(*sweep->by_height)),
                                 .ways = xcalloc(routes->n_channels, sizeof(*sweep->ways)),
                                 .rises = xcalloc(n + 2, sizeof(*sweep->rises)),
                                 .ends = xcalloc(n, sizeof(*sweep->ends)),
                                 .fed = xcalloc(n, sizeof(*sweep->fed)),
                                 .flows = xcalloc(n, sizeof(*sweep->flows)),
                                 .twins = xcalloc(n, sizeof(*sweep->twins)),
                                 .followed = xcalloc(n, sizeof(*sweep->followed))};
    sweep->rises[n + 1] = UINT64_MAX;
    for (uint32_t at = 0; at < n; at++) {
        sweep->by_height[at] = (uint16_t)at;
        for (unsigned port = 0; port <= routes->switches[at].n_ports; port++)
            sweep->ways[routes->switches[at].first + port] =
                way_of(routes, at, routes_channel(routes, at, port));
    }
    qsort_r(sweep->by_height, n, sizeof(*sweep->by_height), by_height, routes->switches);
    find_twins(sweep);
    return sweep;
}

static void give_share(struct routes *routes, const struct twins *twins, unsigned at)
{
    const struct vertex *leaf = &routes->switches[at];

    for (size_t port = 0; port <= leaf->n_ports; port++)
        routes->load[leaf->first + port] += twins->columns[port] * leaf->sources;
    for (size_t word = 0; leaf->sources && word < (leaf->n_ports + 1u) * routes->turn_words; word++)
        routes->turns[(size_t)leaf->first * routes->turn_words + word] |= twins->turns[word];
}

void tile_sweep_end(struct tile_sweep *sweep)
{
    if (!sweep)
        return;
    for (struct twins *twins = sweep->twins; twins < sweep->twins + sweep->n_twins; twins++) {
        for_each_item (at, &twins->leaves)
            give_share(sweep->routes, twins, *at);
        array_free(&twins->leaves);
        free(twins->columns);
        free(twins->turns);
    }
    free(sweep->twins);
    free(sweep->followed);
    free(sweep->by_height);
    free(sweep->ways);
    free(sweep->rises);
    free(sweep->ends);
    free(sweep->fed);
    free(sweep->flows);
    free(sweep);
}

/* Returns the columns that are routed. */
static uint64_t read_targets(struct tile_sweep *sweep, uint32_t first)
{
    const struct routes *routes = sweep->routes;
    uint64_t routed = 0;

    memset(sweep->ends, 0, routes->n_switches * sizeof(*sweep->ends));
    sweep->counted = sweep->to_hosts = 0;
    for (uint32_t i = 0; i < TILE && first + i < routes->targets.n; i++) {
        struct target target = routes->targets.items[first + i];

        if (!column_is_routed(routes, first + i))
            continue;
        routed |= UINT64_C(1) << i;
        sweep->ends[target.at] |= UINT64_C(1) << i;
        sweep->counted |= (uint64_t)column_counts(routes, first + i) << i;
        sweep->to_hosts |= (uint64_t)target.host << i;
    }
    return routed;
}

/* Call it after every lower switch. Returns the columns in which its route is out of order. */
static uint64_t read_switch(struct tile_sweep *sweep, unsigned at)
{
    const struct vertex *vertex = &sweep->routes->switches[at];
    const struct way *ways = sweep->ways + vertex->first;
    const uint8_t *ports = sweep->ports + at * TILE;
    uint64_t rises = 0, ends = 0, out_of_order = 0, at_home = sweep->ends[at];

#pragma GCC unroll 64
    for (unsigned i = 0; i < TILE; i++) {
        const struct way *way = &ways[ports[i] <= vertex->n_ports ? ports[i] : 0];

        rises |= (uint64_t)way->rises << i;
        ends |= (uint64_t)way->ends << i;
        out_of_order |= sweep->rises[way->judge] & UINT64_C(1) << i;
    }
    sweep->rises[at] = rises & ~at_home;
    sweep->ends[at] = ends | at_home;
    return out_of_order & ~at_home;
}

/* Returns whether a route to a host goes on from there, and so takes a turn. */
static bool feed(struct tile_sweep *sweep, unsigned at, unsigned i, uint32_t flow)
{
    if (sweep->ends[at] >> i & 1)
        return false;
    sweep->flows[at][i] += flow;
    sweep->fed[at] |= UINT64_C(1) << i;
    return sweep->to_hosts >> i & 1;
}

/* Call it for the columns in which all that feed the switch have passed their flow on. */
static void pass_flows_on(struct tile_sweep *sweep, unsigned at, uint64_t columns)
{
    struct routes *routes = sweep->routes;
    const uint32_t first = routes->switches[at].first, sources = routes->switches[at].sources;

    columns &= sources ? sweep->counted : sweep->fed[at];
    sweep->fed[at] &= ~columns;
    for (; columns; columns &= columns - 1) {
        unsigned i = (unsigned)__builtin_ctzll(columns);
        uint32_t channel = first + sweep->ports[at * TILE + i],
                 flow = sources + sweep->flows[at][i];
        const struct channel *out = &routes->channels[channel];
        unsigned next = out->to;

        sweep->flows[at][i] = 0;
        routes->load[channel] += flow;
        if (feed(sweep, next, i, flow))
            verify_add_turn(routes, out, sweep->ports[next * TILE + i]);
    }
}

/* Returns the columns in which their routes are out of order. */
static uint64_t read_twins(struct tile_sweep *sweep, struct twins *twins)
{
    const unsigned first = twins->leaves.items[0];

    twins->alike = true;
    for_each_item (at, &twins->leaves)
        twins->alike = twins->alike && !sweep->ends[*at] &&
                       memcmp(sweep->ports + *at * TILE, sweep->ports + first * TILE, TILE) == 0;
    uint64_t out_of_order = twins->alike ? read_switch(sweep, first) : 0;

    for_each_item (at, &twins->leaves) {
        sweep->followed[*at] = twins->alike;
        if (twins->alike) {
            sweep->rises[*at] = sweep->rises[first];
            sweep->ends[*at] = sweep->ends[first];
        }
    }
    return out_of_order;
}

static void pass_flows_of_twins(struct tile_sweep *sweep, struct twins *twins, uint64_t columns)
{
    const struct routes *routes = sweep->routes;
    const unsigned first = twins->leaves.items[0];

    for (columns &= sweep->rises[first] & sweep->counted; columns; columns &= columns - 1) {
        unsigned i = (unsigned)__builtin_ctzll(columns), port = sweep->ports[first * TILE + i];
        unsigned next = routes_channel(routes, first, port)->to,
                 turn = sweep->ports[next * TILE + i];

        twins->columns[port]++;
        if (feed(sweep, next, i, twins->sources))
            twins->turns[port * routes->turn_words + turn / 64] |= UINT64_C(1) << turn % 64;
    }
}

uint64_t tile_sweep(struct tile_sweep *sweep, uint32_t first, const uint8_t *ports)
{
    const uint16_t *lowest = sweep->by_height, *end = lowest + sweep->routes->n_switches;
    uint64_t in_order = read_targets(sweep, first);

    sweep->ports = ports;
    for (struct twins *twins = sweep->twins; twins < sweep->twins + sweep->n_twins; twins++)
        in_order &= ~read_twins(sweep, twins);
    for (const uint16_t *at = lowest; in_order && at < end; at++)
        if (!sweep->followed[*at])
            in_order &= ~read_switch(sweep, *at);
    for (struct twins *twins = sweep->twins; twins < sweep->twins + sweep->n_twins; twins++)
        if (twins->alike && twins->sources)
            pass_flows_of_twins(sweep, twins, in_order);
    for (const uint16_t *at = lowest; in_order && at < end; at++)
        if (!sweep->followed[*at])
            pass_flows_on(sweep, *at, in_order & sweep->rises[*at]);
    for (const uint16_t *at = end; in_order && at-- > lowest;)
        pass_flows_on(sweep, *at, in_order & ~sweep->rises[*at] & ~sweep->ends[*at]);
    return in_order;
}
