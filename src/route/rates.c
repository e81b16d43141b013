/* How fast the cables are. The nominal routes are for the rates that the fabric was built with, and
 * the patch answers for a cable that falls short of its own. */
#include "engine.h"

static uint16_t in_units(uint32_t mbps)
{
    return (uint16_t)MIN(mbps / RATE_UNIT_MBPS, UINT16_MAX);
}

static struct rate *rate_of(const struct routes *routes, const struct channel *channel)
{
    return &routes->rates[channel_index(routes, channel)];
}

/* One end may have been read before the link retrained, so the slower is believed. */
static void read_live_rates(struct routes *routes, const struct subnet *subnet, unsigned at)
{
    const struct node *node = routes_node(routes, subnet, at);

    for_each_channel (channel, routes, at) {
        uint16_t *live = &rate_of(routes, channel)->live;

        *live = 0;
        if (channel->live_state == CHANNEL_DEAD)
            continue;
        *live = in_units(node_link_rate(node, channel->port).mbps);
        if (channel->to < at) {
            uint16_t *far = &rate_of(routes, routes_reverse(routes, channel))->live;

            *live = *far = *live && *far ? MIN(*live, *far) : MAX(*live, *far);
        }
    }
}

static uint16_t best_rate(const struct routes *routes, const struct subnet *subnet, unsigned at,
                          const struct channel *channel)
{
    const struct node *node = routes_node(routes, subnet, at);

    return MAX(in_units(node->ports[channel->port].cable.best_mbps),
               rate_of(routes, channel)->live);
}

static int fastest_first(const void *a, const void *b)
{
    return *(const uint16_t *)b - *(const uint16_t *)a;
}

/* What at least half of a switch's cables have reached. */
static uint16_t usual_rate(const struct routes *routes, const struct subnet *subnet, unsigned at)
{
    uint16_t rates[IB_MAX_PORTS + 1] = {0};
    size_t n = 0;

    for_each_channel (channel, routes, at)
        if (channel->to != NO_SWITCH)
            n += (rates[n] = best_rate(routes, subnet, at, channel)) != 0;
    qsort(rates, n, sizeof(*rates), fastest_first);
    return rates[n ? (n - 1) / 2 : 0];
}

/* A cable that is slower than is usual on both its switches is taken for faulty, even if it has
 * never been faster: replacing it then needs no new plan. Routes that are given stay as given. */
static void plan_unknown_rates(struct routes *routes, const struct subnet *subnet, bool as_they_are)
{
    uint16_t *usual = xcalloc(routes->n_switches, sizeof(*usual));

    for (uint32_t at = 0; at < routes->n_switches; at++)
        usual[at] = usual_rate(routes, subnet, at);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            struct rate *rate = rate_of(routes, channel);

            if (channel->to == NO_SWITCH || rate->planned)
                continue;
            uint16_t expected = MIN(usual[at], usual[channel->to]);

            rate->planned =
                as_they_are ? rate->live : MAX(best_rate(routes, subnet, at, channel), expected);
        }
    free(usual);
}

enum rate_news rates_read(struct routes *routes, const struct subnet *subnet)
{
    bool first_known = false, faster = false;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        read_live_rates(routes, subnet, at);
    for (struct rate *rate = routes->rates; rate < routes->rates + routes->n_channels; rate++) {
        first_known |= rate->live && !rate->planned;
        if (rate->planned && rate->live > rate->planned) {
            rate->planned = rate->live;
            faster = true;
        }
    }
    if (first_known)
        plan_unknown_rates(routes, subnet, routes->adopted || routes->engine == ENGINE_FILE);
    return faster ? RATES_FASTER : first_known ? RATES_FIRST_KNOWN : RATES_AS_PLANNED;
}

static bool has_healthier_channel(const struct routes *routes, unsigned at, struct rate than)
{
    for_each_channel (channel, routes, at) {
        const struct rate *rate = rate_of(routes, channel);

        if (channel->state == CHANNEL_OPEN &&
            (uint32_t)rate->live * than.planned > (uint32_t)than.live * rate->planned)
            return true;
    }
    return false;
}

bool rates_is_slow(const struct routes *routes, unsigned at, const struct channel *channel)
{
    struct rate rate = *rate_of(routes, channel);

    return rate.live && rate.live < rate.planned && channel_open(routes, channel, NO_SWITCH) &&
           (has_healthier_channel(routes, at, rate) ||
            has_healthier_channel(routes, channel->to, rate));
}
