#include "routes.h"

#include <string.h>

struct routes *routes_new(uint32_t n_switches)
{
    struct routes *routes = xcalloc(1, sizeof(*routes));

    routes->n_switches = n_switches;
    routes->switches = xcalloc(n_switches, sizeof(*routes->switches));
    return routes;
}

void routes_free(struct routes *routes)
{
    if (!routes)
        return;
    free(routes->switches);
    free(routes->channels);
    free(routes->rates);
    cow_release(routes->rows);
    free(routes->load);
    free(routes->turns);
    array_free(&routes->targets);
    array_free(&routes->patch);
    array_free(&routes->slow);
    array_free(&routes->multicast.cables);
    free(routes);
}

void routes_make_channels(struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        struct vertex *vertex = &routes->switches[at];

        vertex->first = routes->n_channels;
        routes->n_channels += vertex->n_ports + 1u;
        routes->turn_words = MAX(routes->turn_words, vertex->n_ports / 64u + 1);
    }
    routes->channels = xcalloc(routes->n_channels, sizeof(*routes->channels));
    routes->rates = xcalloc(routes->n_channels, sizeof(*routes->rates));
    routes->load = xcalloc(routes->n_channels, sizeof(*routes->load));
    routes->turns = xcalloc((size_t)routes->n_channels * routes->turn_words, sizeof(uint64_t));
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for (unsigned port = 0; port <= routes->switches[at].n_ports; port++)
            *routes_channel(routes, at, port) =
                (struct channel){.to = NO_SWITCH, .port = (uint8_t)port};
}

uint32_t routes_count_without_built_in(const struct routes *routes, uint32_t first)
{
    uint32_t n = 0;

    for (uint32_t column = first; column < routes->targets.n; column++)
        n += !is_built_in_adapter(routes->targets.items[column]);
    return n;
}

bool routes_have_siblings(const struct routes *routes)
{
    for_each_item (target, &routes->targets)
        if (target->offset)
            return true;
    return false;
}

static int by_key(const void *a, const void *b, void *keys_)
{
    const uint64_t *keys = keys_;
    uint16_t x = *(const uint16_t *)a, y = *(const uint16_t *)b;

    return keys[x] != keys[y] ? (keys[x] < keys[y] ? -1 : 1) : x - y;
}

void routes_set_heights(struct routes *routes, const uint64_t *keys)
{
    uint16_t *order = xcalloc(routes->n_switches, sizeof(*order));

    for (uint32_t at = 0; at < routes->n_switches; at++)
        order[at] = (uint16_t)at;
    qsort_r(order, routes->n_switches, sizeof(*order), by_key, (void *)keys);
    for (uint32_t i = 0; i < routes->n_switches; i++)
        routes->switches[order[i]].height = (uint16_t)i;
    free(order);
    routes_orient(routes);
}

void routes_orient(struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            channel->down = channel->to != NO_SWITCH &&
                            routes->switches[channel->to].height < routes->switches[at].height;
}

const struct channel *routes_highest_exit(const struct routes *routes, unsigned at)
{
    const struct channel *exit = routes_channel(routes, at, 0);
    unsigned highest = routes->switches[at].height;

    for_each_channel (channel, routes, at)
        if (channel->planned && routes->switches[channel->to].height > highest) {
            highest = routes->switches[channel->to].height;
            exit = channel;
        }
    return exit;
}

static void view_rates(struct routes *routes, enum view view)
{
    struct rate *rates = routes->rates;
    uint16_t fastest = 1;

    for (uint32_t i = 0; i < routes->n_channels; i++)
        fastest = MAX(fastest, routes->channels[i].to == NO_SWITCH ? 0 : rates[i].planned);
    for (uint32_t i = 0; i < routes->n_channels; i++) {
        uint16_t rate = view == VIEW_LIVE && rates[i].live ? rates[i].live : rates[i].planned;

        rates[i].in_view = rate ? rate : fastest;
    }
    routes->fastest_rate = fastest;
}

void routes_view(struct routes *routes, enum view view)
{
    view_rates(routes, view);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        struct vertex *vertex = &routes->switches[at];
        bool planned = routes->n_switches == 1 || vertex->live_reached;

        for_each_channel (channel, routes, at) {
            if (view == VIEW_LIVE || channel->to == NO_SWITCH)
                channel->state = channel->live_state;
            else
                channel->state = channel->planned ? CHANNEL_OPEN : CHANNEL_AVOIDED;
            planned |= channel->planned;
        }
        vertex->reached = view == VIEW_LIVE ? vertex->live_reached : vertex->node != 0;
        vertex->drained = view == VIEW_LIVE && vertex->live_drained;
        vertex->sources = vertex->reached && planned ? vertex->hosts : 0;
    }
}

uint32_t routes_distances(const struct routes *routes, uint16_t *queue, uint32_t n,
                          uint16_t *distance)
{
    memset(distance, 0xff, routes->n_switches * sizeof(*distance));
    for (uint32_t i = 0; i < n; i++)
        distance[queue[i]] = 0;
    for (uint32_t i = 0; i < n; i++)
        for_each_channel (channel, routes, queue[i])
            if (channel->state == CHANNEL_OPEN && distance[channel->to] == FAR) {
                distance[channel->to] = distance[queue[i]] + 1;
                queue[n++] = channel->to;
            }
    return n;
}
