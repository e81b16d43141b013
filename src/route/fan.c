/* Shortest paths, under the up/down rule or none, and the choice among them by load. */
#include "engine.h"

#include <string.h>

/* Refining stops after this many passes, or once it has weighed this many next hops. */
enum { MOST_PASSES = 10, SHAVING_PASSES = 4, REFINING_BUDGET = 60000000 };
/* Shaving relieves the channels that have this much of the highest load. */
#define CROWDED 0.9
#define SIBLING_PRICE 1000.0f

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
    uint32_t crowded_load;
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
        s->price[index] = congestion_price(routes->load[index], s->typical_load);
    }
    s->flow[s->fan->order[0]] = 0;
}

/* The column's own load is not in the prices: flows to one host never compete with each other.
 * Ties go round by column, which spreads the routes that carry no load yet. */
static void choose_column(struct scales *s, uint32_t column)
{
    const struct fan *fan = s->fan;
    bool has_siblings = s->routes->targets.items[column].offset != 0;
    bool uses_budget = !is_built_in_adapter(s->routes->targets.items[column]);

    s->cost[fan->order[0]] = 0;
    for (uint32_t i = 1; i < fan->n; i++) {
        unsigned at = fan->order[i], n = fan->spans[at].n, k = n > 1 ? column % n : 0, best = k;
        const struct hop *next = fan->next + fan->spans[at].start;
        float least = __FLT_MAX__;

        for (unsigned left = n; left > 0; left--, k = k + 1 < n ? k + 1 : 0) {
            float cost = s->price[next[k].channel] + s->cost[next[k].to];

            if (has_siblings && n > 1 && engine_sibling_uses(s->routes, column, at, next[k].port))
                cost += SIBLING_PRICE;
            best = cost < least ? k : best;
            least = MIN(cost, least);
        }
        *routes_entry(s->routes, at, column) = next[best].port;
        s->cost[at] = s->price[next[best].channel] + s->cost[next[best].to];
        s->weighed += uses_budget ? n : 0;
    }
}

static uint32_t peak_load(const struct routes *routes, const struct channel *out, uint32_t column)
{
    uint32_t peak = 0;

    for (;; out = routes_exit(routes, out->to, column)) {
        peak = MAX(peak, routes->load[channel_index(routes, out)]);
        if (out->to == routes->targets.items[column].at)
            return peak;
    }
}

static void shave_switch(struct scales *s, unsigned at, uint32_t column, uint32_t flow)
{
    struct routes *routes = s->routes;
    const struct hop *next = s->fan->next + s->fan->spans[at].start;

    verify_count_route(routes, at, column, -(int)flow);
    uint32_t least = peak_load(routes, routes_exit(routes, at, column), column);

    for (unsigned k = 0; k < s->fan->spans[at].n; k++) {
        uint32_t peak = peak_load(routes, &routes->channels[next[k].channel], column);

        if (peak < least) {
            least = peak;
            *routes_entry(routes, at, column) = next[k].port;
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
            peak_load(routes, routes_exit(routes, at, column), column) > s->crowded_load)
            shave_switch(s, at, column, flow);
        s->flow[at] = 0;
        s->flow[routes_exit(routes, at, column)->to] += flow;
    }
    s->flow[s->fan->order[0]] = 0;
}

enum pass { FIRST_PASS, REFINE, SHAVE };

static bool balance_pass(struct scales *s, const uint32_t *columns, uint32_t n, enum pass pass)
{
    s->crowded_load = (uint32_t)(CROWDED * verify_busiest(s->routes));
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
        if (pass == REFINE)
            count_column(s, columns[i], -1);
        choose_column(s, columns[i]);
        count_column(s, columns[i], 1);
    }
    return true;
}

bool fan_balance(struct routes *routes, struct fan *fan, const uint32_t *columns, uint32_t n,
                 bool shave)
{
    struct scales s = {.routes = routes,
                       .fan = fan,
                       .price = xcalloc(routes->n_channels, sizeof(float)),
                       .cost = xcalloc(routes->n_switches, sizeof(float)),
                       .flow = xcalloc(routes->n_switches, sizeof(uint32_t)),
                       .typical_load = engine_typical_load(routes)};

    for (uint32_t i = 0; i < routes->n_channels; i++)
        s.price[i] = congestion_price(routes->load[i], s.typical_load);
    bool complete = balance_pass(&s, columns, n, FIRST_PASS);
    unsigned passes = 1;

    for (; complete && passes < MOST_PASSES && s.weighed < REFINING_BUDGET; passes++)
        balance_pass(&s, columns, n, REFINE);
    for (unsigned i = 0; complete && shave && i < MIN(passes, SHAVING_PASSES); i++)
        balance_pass(&s, columns, n, SHAVE);
    free(s.price);
    free(s.cost);
    free(s.flow);
    return complete;
}

bool fan_route(struct job *job)
{
    struct fan *fan = fan_new(job->routes);
    bool complete = fan_balance(job->routes, fan, job->columns, job->n_listed, false) &&
                    fan_balance(job->routes, fan, job->columns + job->n_listed,
                                job->n_columns - job->n_listed, true);

    fan_free(fan);
    return complete || engine_gives_up(job, "some hosts have no up/down route between them");
}
