#include "tile.h"

#include <string.h>

/* A channel, as the next step of a route. */
struct way {
    /* The route is in order unless it rises from there: the lower switch that the channel leads
     * to, or one of the two stand-ins after the switches. */
    uint32_t judge;
    bool rises, ends;
};

struct tile_sweep {
    struct routes *routes;
    uint16_t *by_height;
    struct way *ways; /* By channel. */
    /* By switch, a bit for each column: the route rises from it, ends in it, or brings it flow. */
    uint64_t *rises, *ends, *fed;
    uint32_t (*flows)[TILE];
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
                                 .flows = xcalloc(n, sizeof(*sweep->flows))};
    sweep->rises[n + 1] = UINT64_MAX;
    for (uint32_t at = 0; at < n; at++) {
        sweep->by_height[at] = (uint16_t)at;
        for (unsigned port = 0; port <= routes->switches[at].n_ports; port++)
            sweep->ways[routes->switches[at].first + port] =
                way_of(routes, at, routes_channel(routes, at, port));
    }
    qsort_r(sweep->by_height, n, sizeof(*sweep->by_height), by_height, routes->switches);
    return sweep;
}

void tile_sweep_free(struct tile_sweep *sweep)
{
    if (!sweep)
        return;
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
        if (sweep->ends[next] >> i & 1)
            continue;
        sweep->flows[next][i] += flow;
        sweep->fed[next] |= UINT64_C(1) << i;
        if (sweep->to_hosts >> i & 1)
            verify_add_turn(routes, out, sweep->ports[next * TILE + i]);
    }
}

uint64_t tile_sweep(struct tile_sweep *sweep, uint32_t first, const uint8_t *ports)
{
    const uint16_t *lowest = sweep->by_height, *end = lowest + sweep->routes->n_switches;
    uint64_t in_order = read_targets(sweep, first);

    sweep->ports = ports;
    for (const uint16_t *at = lowest; in_order && at < end; at++)
        in_order &= ~read_switch(sweep, *at);
    for (const uint16_t *at = lowest; in_order && at < end; at++)
        pass_flows_on(sweep, *at, in_order & sweep->rises[*at]);
    for (const uint16_t *at = end; in_order && at-- > lowest;)
        pass_flows_on(sweep, *at, in_order & ~sweep->rises[*at] & ~sweep->ends[*at]);
    return in_order;
}
