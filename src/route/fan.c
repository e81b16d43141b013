/* Shortest paths, under the up/down rule or none, and the choice among them by load. */
#include "engine.h"

#include <math.h>
#include <string.h>

/* Refining stops after this many passes, or once it has weighed this many next hops. */
enum { MOST_PASSES = 10, REFINING_BUDGET = 60000000 };
enum { SHAVING_PASSES = 4, MOST_SHAVING_PASSES = 8 }; /* The later ones only while they help. */
enum { MOST_EXCHANGES = 4 };
/* Shaving relieves the channels that have this much of the highest load. */
#define CROWDED 0.9f
#define SIBLING_PRICE 1000.0f
#define MAIN_PATH_DISCOUNT 5.0f
/* Of sharing a first hop with the next host's routes, which nearly every shift uses together. */
#define SHIFT_PRICE 0.1f

static struct span list_links(struct fan *fan, unsigned at, bool down, uint32_t *n)
{
    const struct routes *routes = fan->routes;
    uint32_t start = *n;

    for_each_channel (channel, routes, at)
        if (channel->state == CHANNEL_OPEN &&
            (routes->rule != RULE_UP_DOWN || channel->down == down))
            fan->links[(*n)++] =
                (struct hop){channel_index(routes, channel), channel->to, channel->port};
    return (struct span){start, *n - start};
}

struct fan *fan_new(const struct routes *routes)
{
    struct fan *fan = xcalloc(1, sizeof(*fan));
    uint32_t n = routes->n_switches, n_links = 0;

    *fan = (struct fan){.routes = routes,
                        .order = xcalloc(n, sizeof(*fan->order)),
                        .hops = xcalloc(n, sizeof(*fan->hops)),
                        .next = xcalloc(routes->n_channels, sizeof(*fan->next)),
                        .spans = xcalloc(n, sizeof(*fan->spans)),
                        .links = xcalloc(routes->n_channels, 2 * sizeof(*fan->links)),
                        .ups = xcalloc(n, sizeof(*fan->ups)),
                        .downs = xcalloc(n, sizeof(*fan->downs)),
                        .by_height = xcalloc(n, sizeof(*fan->by_height))};
    memset(fan->by_height, 0xff, n * sizeof(*fan->by_height));
    for (uint32_t at = 0; at < n; at++) {
        fan->ups[at] = list_links(fan, at, false, &n_links);
        fan->downs[at] = list_links(fan, at, true, &n_links);
        if (routes->rule == RULE_UP_DOWN && routes->switches[at].node &&
            routes->switches[at].height < n)
            fan->by_height[routes->switches[at].height] = (uint16_t)at;
    }
    return fan;
}

void fan_free(struct fan *fan)
{
    free(fan->order);
    free(fan->hops);
    free(fan->next);
    free(fan->spans);
    free(fan->links);
    free(fan->ups);
    free(fan->downs);
    free(fan->by_height);
    free(fan);
}

/* Keeps those of a switch's links that lead nearest, and returns the hops from their far ends. */
static unsigned keep_nearest(struct fan *fan, unsigned at, struct span links, uint32_t *n_next)
{
    const struct hop *link = fan->links + links.start, *end = link + links.n;
    struct hop *next = fan->next + *n_next;
    unsigned nearest = FAR, n = 0;

    for (; link < end; link++) {
        unsigned hops = fan->hops[link->to];

        if (hops < nearest) {
            nearest = hops;
            n = 0;
        }
        next[n] = *link;
        n += hops == nearest;
    }
    fan->spans[at] = (struct span){*n_next, n};
    *n_next += n;
    return nearest;
}

/* A switch that can get there by going only down must: routes may come into it from above. */
bool fan_open(struct fan *fan, unsigned home)
{
    const struct routes *routes = fan->routes;
    uint32_t n_next = 0;

    memset(fan->hops, 0xff, routes->n_switches * sizeof(*fan->hops));
    fan->hops[home] = 0;
    fan->order[0] = (uint16_t)home;
    fan->n = 1;
    for (uint32_t i = 0; i < fan->n; i++) {
        struct span ups = fan->ups[fan->order[i]];

        for (const struct hop *up = fan->links + ups.start; ups.n-- > 0; up++)
            if (fan->hops[up->to] == FAR) {
                fan->hops[up->to] = fan->hops[fan->order[i]] + 1;
                fan->order[fan->n++] = up->to;
            }
    }
    for (uint32_t i = 1; i < fan->n; i++)
        keep_nearest(fan, fan->order[i], fan->downs[fan->order[i]], &n_next);
    for (uint32_t height = routes->n_switches; height-- > 0;) {
        unsigned at = fan->by_height[height];

        if (at == NO_SWITCH || fan->hops[at] != FAR)
            continue;
        unsigned nearest = keep_nearest(fan, at, fan->ups[at], &n_next);

        if (nearest != FAR) {
            fan->hops[at] = (uint16_t)(nearest + 1);
            fan->order[fan->n++] = (uint16_t)at;
        }
    }
    for (uint32_t at = 0; routes->switches[home].sources && at < routes->n_switches; at++)
        if (fan->hops[at] == FAR && routes->switches[at].sources)
            return false;
    return true;
}

struct scales {
    struct routes *routes;
    struct fan *fan;
    float *price; /* By channel. */
    float *cost;  /* By switch: the price of its route. */
    uint32_t *flow;
    float typical_load;
    float crowded_strain;
    float ceiling;                /* Shaving leads no route to this strain, */
    bool must_move;               /* except for the next one, once this is set. */
    struct main_paths main_paths; /* Without a level, shifts are not minded. */
    uint64_t weighed;
};

static void count_column(struct scales *s, uint32_t column, int sign)
{
    struct routes *routes = s->routes;

    for (uint32_t i = s->fan->n; column_counts(routes, column) && i-- > 1;) {
        unsigned at = s->fan->order[i];
        uint32_t flow = s->flow[at] + routes->switches[at].sources;

        if (flow == 0)
            continue;
        const struct channel *out = routes_exit(routes, at, column);
        uint32_t index = channel_index(routes, out);

        s->flow[at] = 0;
        s->flow[out->to] += flow;
        routes->load[index] += (uint32_t)sign * flow;
        s->price[index] = congestion_price(routes, index, s->typical_load);
    }
    s->flow[s->fan->order[0]] = 0;
}

/* A shift takes a switch's hosts to as many hosts in a row, so the nearer two columns are, the more
 * shifts use both. */
static void price_shifts(const struct routes *routes, unsigned at, uint32_t column,
                         float by_port[UINT8_MAX + 1])
{
    const struct target *targets = routes->targets.items;
    unsigned width = routes->switches[at].sources;

    memset(by_port, 0, (routes->switches[at].n_ports + 1u) * sizeof(*by_port));
    by_port[IB_NO_ROUTE] = 0;
    for (unsigned apart = 1; apart < width; apart++) {
        float price = SHIFT_PRICE * (float)(width - apart) / (float)width;

        if (apart <= column)
            by_port[routes_port(routes, at, column - apart)] += price;
        if (column + apart < routes->targets.n && targets[column + apart].host)
            by_port[routes_port(routes, at, column + apart)] += price;
    }
}

/* Ties go round by column, which spreads the routes that carry no load yet. Returns the cheapest
 * hop, and in *lead how much dearer the next is. `by_port` may be NULL. */
static inline const struct hop *cheapest_hop(const struct scales *s, unsigned at, uint32_t column,
                                             const float *by_port, float *lead)
{
    const struct hop *next = s->fan->next + s->fan->spans[at].start;
    unsigned n = s->fan->spans[at].n, k = n > 1 ? column % n : 0, best = k;
    bool has_siblings = n > 1 && s->routes->targets.items[column].offset != 0;
    float least = __FLT_MAX__, second = __FLT_MAX__;

    for (unsigned left = n; left > 0; left--, k = k + 1 < n ? k + 1 : 0) {
        float cost = s->price[next[k].channel] + s->cost[next[k].to];

        if (by_port)
            cost += by_port[next[k].port];
        if (has_siblings && engine_sibling_uses(s->routes, column, at, next[k].port))
            cost += SIBLING_PRICE;
        best = cost < least ? k : best;
        second = MIN(second, MAX(cost, least));
        least = MIN(cost, least);
    }
    *lead = second - least;
    return &next[best];
}

/* The column's own load is not in the prices: flows to one host never compete with each other. */
static void choose_column(struct scales *s, uint32_t column)
{
    const struct fan *fan = s->fan;
    const struct target target = s->routes->targets.items[column];
    bool minds_shifts = s->main_paths.level && target.host;

    s->cost[fan->order[0]] = 0;
    for (uint32_t i = 1; i < fan->n; i++) {
        unsigned at = fan->order[i];
        float lead, by_port[UINT8_MAX + 1];
        const struct hop *best = cheapest_hop(s, at, column, NULL, &lead);

        if (minds_shifts && lead < SHIFT_PRICE && s->routes->switches[at].sources > 1) {
            price_shifts(s->routes, at, column, by_port);
            best = cheapest_hop(s, at, column, by_port, &lead);
        }
        routes_set_port(s->routes, at, column, best->port);
        s->cost[at] = s->price[best->channel] + s->cost[best->to];
        s->weighed += is_built_in_adapter(target) ? 0 : fan->spans[at].n;
    }
}

static void choose_along_main_path(struct scales *s, uint32_t column)
{
    const struct target target = s->routes->targets.items[column];
    uint32_t path[LONGEST_MAIN_PATH];
    unsigned n =
        s->main_paths.level && target.host ? main_paths_next(&s->main_paths, target.at, path) : 0;

    for (unsigned i = 0; i < n; i++)
        s->price[path[i]] -= MAIN_PATH_DISCOUNT;
    choose_column(s, column);
    for (unsigned i = 0; i < n; i++)
        s->price[path[i]] = congestion_price(s->routes, path[i], s->typical_load);
}

static void shave_switch(struct scales *s, unsigned at, uint32_t column, uint32_t flow)
{
    struct routes *routes = s->routes;
    const struct hop *next = s->fan->next + s->fan->spans[at].start;

    verify_count_route(routes, at, column, -(int)flow);
    const struct channel *old = routes_exit(routes, at, column);
    float peak_now = verify_peak(routes, old, column, flow);
    float least = s->must_move ? __FLT_MAX__ : MIN(peak_now, s->ceiling);

    for (unsigned k = 0; k < s->fan->spans[at].n; k++) {
        float peak = verify_peak(routes, &routes->channels[next[k].channel], column, flow);

        if (peak < least && peak != peak_now) {
            least = peak;
            s->must_move = false;
            routes_set_port(routes, at, column, next[k].port);
        }
    }
    verify_count_route(routes, at, column, (int)flow);
}

/* Whole columns are too coarse to even out the very busiest channels, so there they are split. A
 * port with several LIDs is left alone, to keep its paths apart. */
static void shave_column(struct scales *s, uint32_t column)
{
    struct routes *routes = s->routes;
    const struct target *targets = routes->targets.items;

    if (targets[column].offset || (column + 1 < routes->targets.n && targets[column + 1].offset))
        return;
    for (uint32_t i = s->fan->n; i-- > 1;) {
        unsigned at = s->fan->order[i];
        uint32_t flow = s->flow[at] + routes->switches[at].sources;

        if (flow && s->fan->spans[at].n > 1 &&
            verify_peak(routes, routes_exit(routes, at, column), column, 0) > s->crowded_strain)
            shave_switch(s, at, column, flow);
        s->flow[at] = 0;
        s->flow[routes_exit(routes, at, column)->to] += flow;
    }
    s->flow[s->fan->order[0]] = 0;
}

/* A switch's own hosts put this much on one of its cables, however evenly they are routed. */
static float least_possible_peak(const struct routes *routes)
{
    float peak = 0, hosts = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        hosts += (float)routes->switches[at].sources;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        float own = routes->switches[at].sources, capacity = 0;

        for_each_channel (channel, routes, at)
            if (channel->state == CHANNEL_OPEN)
                capacity += 1 / channel_slowness(routes, channel_index(routes, channel));
        if (capacity > 0)
            peak = MAX(peak, own * (hosts - own) / capacity);
    }
    return peak;
}

enum pass { FIRST_PASS, REFINE, SHAVE };

static bool balance_pass(struct scales *s, const uint32_t *columns, uint32_t n, enum pass pass)
{
    for (uint32_t i = 0, open = NO_SWITCH; i < n; i++) {
        const struct target target = s->routes->targets.items[columns[i]];

        if (pass != FIRST_PASS && !column_counts(s->routes, columns[i]))
            continue;
        if (target.at != open && !fan_open(s->fan, open = target.at))
            return false;
        if (pass == SHAVE) {
            shave_column(s, columns[i]);
            continue;
        }
        if (pass == REFINE) {
            count_column(s, columns[i], -1);
            choose_column(s, columns[i]);
        } else {
            choose_along_main_path(s, columns[i]);
        }
        count_column(s, columns[i], 1);
    }
    return true;
}

/* No one move helps any more, but an exchange may: some routes leave the busiest channel whatever
 * that does to another, and fewer come back. */
static bool exchange_routes(struct scales *s, const uint32_t *columns, uint32_t n)
{
    float busiest = verify_busiest(s->routes);
    struct routes *routes = s->routes;
    struct rows *rows = cow_clone(routes->rows);
    size_t size = routes->n_channels * sizeof(*routes->load);
    uint32_t *load = memcpy(xrealloc(NULL, size), routes->load, size);

    s->crowded_strain = nextafterf(busiest, 0);
    s->ceiling = busiest;
    s->must_move = true;
    balance_pass(s, columns, n, SHAVE);
    bool helped = verify_busiest(routes) < busiest;

    if (!helped) {
        cow_replace(&routes->rows, cow_retain(rows));
        memcpy(routes->load, load, size);
    }
    cow_release(rows);
    free(load);
    return helped;
}

/* Splitting costs bandwidth, so it spares what is no worse than the busiest channel must be. */
static void shave_busiest(struct scales *s, const uint32_t *columns, uint32_t n, unsigned passes)
{
    float least = least_possible_peak(s->routes), before = 0;

    for (unsigned i = 0; i < passes; i++) {
        float busiest = verify_busiest(s->routes);

        if (busiest <= least)
            return;
        if (i >= SHAVING_PASSES && busiest >= before) {
            for (unsigned k = 0; k < MOST_EXCHANGES && exchange_routes(s, columns, n); k++)
                continue;
            return;
        }
        before = busiest;
        s->crowded_strain = MAX(CROWDED * busiest, least);
        balance_pass(s, columns, n, SHAVE);
    }
}

bool fan_balance(struct routes *routes, struct fan *fan, const uint32_t *columns, uint32_t n,
                 bool shave, const uint16_t *level)
{
    struct scales s = {
        .routes = routes,
        .fan = fan,
        .price = xcalloc(routes->n_channels, sizeof(float)),
        .cost = xcalloc(routes->n_switches, sizeof(float)),
        .flow = xcalloc(routes->n_switches, sizeof(uint32_t)),
        .ceiling = __FLT_MAX__,
        .typical_load = engine_typical_load(routes),
        .main_paths = {routes, level, xcalloc(routes->n_channels, sizeof(uint32_t))}};

    for (uint32_t i = 0; i < routes->n_channels; i++)
        s.price[i] = congestion_price(routes, i, s.typical_load);
    bool complete = balance_pass(&s, columns, n, FIRST_PASS);
    unsigned passes = 1;

    for (; complete && passes < MOST_PASSES && s.weighed < REFINING_BUDGET; passes++)
        balance_pass(&s, columns, n, REFINE);
    if (complete && shave)
        shave_busiest(&s, columns, n, MIN(passes, MOST_SHAVING_PASSES));
    free(s.price);
    free(s.cost);
    free(s.flow);
    free(s.main_paths.n_paths);
    return complete;
}

bool fan_route(struct job *job)
{
    struct fan *fan = fan_new(job->routes);
    bool complete = fan_balance(job->routes, fan, job->columns, job->n_listed, false, NULL) &&
                    fan_balance(job->routes, fan, job->columns + job->n_listed,
                                job->n_columns - job->n_listed, true, job->level);

    fan_free(fan);
    return complete || engine_gives_up(job, "some hosts have no up/down route between them");
}
