/* Taking routes off open channels that have too many: those that have become slow, and those that
 * the mends have crowded. */
#include "mend.h"

/* How far above the unpatched routes' busiest channel mends may load one. Each step closer costs
 * blocks on switches that the failure itself leaves alone. */
#define TWIN_CEILING 1.2f
#define ACYCLIC_CEILING 1.3f
enum { MOST_CROWDED = 64 }; /* Channels that one repair relieves. */

static struct slow_channel *find_slow(const struct routes *routes, unsigned at, unsigned port)
{
    for_each_item (slow, &routes->slow)
        if (slow->at == at && slow->port == port)
            return slow;
    return NULL;
}

bool relief_lasts_for_slow(const struct routes *routes, unsigned at, unsigned port)
{
    return find_slow(routes, at, port) != NULL;
}

void relief_forget_changed_rates(struct routes *routes)
{
    size_t kept = 0;

    for_each_item (slow, &routes->slow) {
        const struct channel *channel = routes_channel(routes, slow->at, slow->port);

        if (rates_is_slow(routes, slow->at, channel) &&
            routes->rates[channel_index(routes, channel)].live == slow->rate)
            routes->slow.items[kept++] = *slow;
    }
    routes->slow.n = kept;
}

/* A partial cut: each route over the channel stays, or takes a way that is less strained. */
static void relieve_slow(struct mender *m, unsigned at, const struct channel *channel)
{
    const struct routes *routes = m->routes;

    m->slow = channel;
    for (uint32_t column = 0; column < routes->targets.n; column++)
        if (routes_port(routes, at, column) == channel->port &&
            routes->targets.items[column].host && column_is_routed(routes, column)) {
            mend_begin(m, column);
            mend_enlist(m, at);
            mend_region(m);
        }
    m->slow = NULL;
}

/* New hosts and other repairs may load a slow channel again. */
void relief_for_slow_channels(struct mender *m)
{
    struct routes *routes = m->routes;
    bool any = false;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            if (!rates_is_slow(routes, at, channel))
                continue;
            uint32_t index = channel_index(routes, channel);
            const struct slow_channel *slow = find_slow(routes, at, channel->port);

            if ((slow && (float)routes->load[index] <= TOLERATED_STRAIN * (float)slow->load) ||
                !mender_gather_turns(m))
                continue;
            any = true;
            if (!slow)
                array_push(&routes->slow,
                           (struct slow_channel){(uint16_t)at, routes->rates[index].live,
                                                 channel->port, 0});
            relieve_slow(m, at, channel);
        }
    for_each_item (slow, &routes->slow)
        if (any)
            slow->load = routes->load[routes->switches[slow->at].first + slow->port];
}

bool relief_lasts_for_crowded(const struct routes *routes, const struct channel *channel)
{
    if (channel->state != CHANNEL_OPEN)
        return false;
    for_each_channel (twin, routes, routes_reverse(routes, channel)->to)
        if (twin->to == channel->to && twin->planned && twin->state != CHANNEL_OPEN)
            return true;
    return false;
}

/* One switch's entry for a host, whose routes cross the crowded channel. */
struct feeder {
    uint32_t column, flow;
    uint32_t block_flow; /* With those for the host's neighbours, which mostly share its block. */
    uint16_t at, home;
};
typedef ARRAY(struct feeder) feeders;

static int by_entry(const void *a, const void *b)
{
    const struct feeder *x = a, *y = b;

    if (x->at != y->at)
        return x->at - y->at;
    return x->home != y->home ? x->home - y->home : x->column < y->column ? -1 : 1;
}

static int most_for_a_block_first(const void *a, const void *b)
{
    const struct feeder *x = a, *y = b;

    return x->block_flow == y->block_flow ? by_entry(a, b) : x->block_flow > y->block_flow ? -1 : 1;
}

static void sort_feeders(struct feeder *list, size_t n)
{
    qsort(list, n, sizeof(*list), by_entry);
    for (size_t i = 0, end = 0; i < n;) {
        uint32_t sum = 0;

        for (; end < n && list[end].at == list[i].at && list[end].home == list[i].home; end++)
            sum += list[end].flow;
        for (; i < end; i++)
            list[i].block_flow = sum;
    }
    qsort(list, n, sizeof(*list), most_for_a_block_first);
}

static void find_feeders(struct mender *m, const struct channel *crowded, feeders *list)
{
    const struct routes *routes = m->routes;
    unsigned start = routes_reverse(routes, crowded)->to;

    for_each_column_by_port (column, routes, start, crowded->port, 0) {
        if (!routes->targets.items[column].host || !column_is_routed(routes, column))
            continue;
        mend_trace(m, start, column);
        for (const uint16_t *at = m->region; at < m->region + m->n_region; at++)
            if (m->members[*at].flow)
                array_push(
                    list, (struct feeder){column, m->members[*at].flow, 0, *at, (uint16_t)m->home});
    }
    if (list->n)
        sort_feeders(list->items, list->n);
}

static bool still_crosses(const struct routes *routes, const struct feeder *feeder,
                          const struct channel *channel)
{
    for (unsigned at = feeder->at; at != feeder->home;
         at = routes_exit(routes, at, feeder->column)->to)
        if (routes_exit(routes, at, feeder->column) == channel)
            return true;
    return false;
}

/* Where the other ways are full as well, routes still move to one that is less crowded. */
static void relieve_crowded(struct mender *m, const struct channel *crowded, float ceiling)
{
    uint32_t index = channel_index(m->routes, crowded);
    feeders list = {0};

    find_feeders(m, crowded, &list);
    for (unsigned pass = 0; pass < 2; pass++)
        for_each_item (feeder, &list) {
            float strain = channel_strain(m->routes, index, 0);

            if (strain <= ceiling || !still_crosses(m->routes, feeder, crowded))
                continue;
            mend_trace(m, feeder->at, feeder->column);
            if (m->members[feeder->at].flow)
                mend_divert(m, crowded, pass == 0 ? ceiling : strain / TOLERATED_STRAIN);
        }
    array_free(&list);
}

/* On a tree, mends spread out by themselves, but for those that a parallel cable takes over. */
static void find_candidates(const struct routes *routes, cable_ends *ends)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            if (routes->rule == RULE_ACYCLIC && channel->state == CHANNEL_OPEN)
                array_push(ends, (struct cable_end){(uint16_t)at, channel->port});
            if (routes->rule == RULE_ACYCLIC || !channel->planned || channel->state == CHANNEL_OPEN)
                continue;
            for_each_channel (twin, routes, at)
                if (twin->to == channel->to && twin->state == CHANNEL_OPEN)
                    array_push(ends, (struct cable_end){(uint16_t)at, twin->port});
        }
}

static float strain_at(const struct routes *routes, struct cable_end end)
{
    return channel_strain(routes, routes->switches[end.at].first + end.port, 0);
}

void relief_for_crowded_channels(struct mender *m)
{
    struct routes *routes = m->routes;
    float factor = routes->rule == RULE_ACYCLIC ? ACYCLIC_CEILING : TWIN_CEILING;
    cable_ends ends = {0};

    if (routes->patch.n)
        find_candidates(routes, &ends);
    float ceiling = ends.n ? factor * patch_busiest_without(routes) : 0;

    for (unsigned n = 0; ends.n && n < MOST_CROWDED && mender_gather_turns(m); n++) {
        struct cable_end *worst = ends.items;

        for_each_item (end, &ends)
            worst = strain_at(routes, *end) > strain_at(routes, *worst) ? end : worst;
        if (strain_at(routes, *worst) <= ceiling)
            break;
        relieve_crowded(m, routes_channel(routes, worst->at, worst->port), ceiling);
        ceiling = MAX(ceiling, strain_at(routes, *worst)); /* The busiest is what counts. */
        *worst = ends.items[--ends.n];
    }
    array_free(&ends);
}
