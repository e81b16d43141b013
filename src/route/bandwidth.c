/* What the routes give to random traffic: each host sends to one other, and flows share a channel
 * evenly. */
#include "routes.h"

#include <string.h>

enum { USUAL_FLOWS = 20000 };
enum { FULLY_SAMPLED_HOSTS = 313 }; /* Fewer get as many permutations as these: usually 64. */

/* Adds `more` flows along a route, and returns by how much its worst channel then slows each. */
static float share_route(const struct routes *routes, unsigned at, uint32_t column, uint16_t *flows,
                         unsigned more)
{
    float most = 1;

    while (at != routes->targets.items[column].at) {
        const struct channel *out = routes_exit(routes, at, column);
        uint16_t *here = &flows[channel_index(routes, out)];

        *here += more;
        most = MAX(most, (float)*here * channel_slowness(routes, channel_index(routes, out)));
        at = out->to;
    }
    return most;
}

static void add_harm(const struct routes *routes, unsigned at, uint32_t column,
                     const uint16_t *flows, float most, float *harm)
{
    while (at != routes->targets.items[column].at) {
        uint32_t index = channel_index(routes, routes_exit(routes, at, column));
        float with_one_more = (float)(flows[index] + 1) * channel_slowness(routes, index);

        if (with_one_more > most)
            harm[index] += 1 / most - 1 / with_one_more;
        at = routes->channels[index].to;
    }
}

double bandwidth_sample(const struct routes *routes, uint32_t n_flows, float *harm)
{
    const struct target *targets = routes->targets.items;
    uint32_t *hosts = xcalloc(routes->targets.n, sizeof(*hosts)), n = 0;
    uint16_t *flows = xcalloc(routes->n_channels, sizeof(*flows));
    uint64_t seed = 0, n_sent = 0;
    double sum = 0;

    for (uint32_t column = 0; column < routes->targets.n; column++)
        if (targets[column].host && targets[column].offset == 0 &&
            routes->switches[targets[column].at].sources)
            hosts[n++] = column;
    for (; n > 0 && n_sent < (uint64_t)n_flows * MIN(n, FULLY_SAMPLED_HOSTS) / FULLY_SAMPLED_HOSTS;
         n_sent += n) {
        for (uint32_t i = n - 1; i > 0; i--) {
            uint32_t j = (uint32_t)(hash_u64(++seed) % (i + 1)), host = hosts[i];

            hosts[i] = hosts[j];
            hosts[j] = host;
        }
        memset(flows, 0, routes->n_channels * sizeof(*flows));
        for (uint32_t i = 0; i < n; i++)
            share_route(routes, targets[hosts[i]].at, hosts[(i + 1) % n], flows, 1);
        for (uint32_t i = 0; i < n; i++) {
            float most = share_route(routes, targets[hosts[i]].at, hosts[(i + 1) % n], flows, 0);

            sum += 1.0 / most;
            if (harm)
                add_harm(routes, targets[hosts[i]].at, hosts[(i + 1) % n], flows, most, harm);
        }
    }
    free(hosts);
    free(flows);
    return n_sent ? sum / (double)n_sent : 1;
}

double bandwidth_estimate(const struct routes *routes)
{
    return bandwidth_sample(routes, USUAL_FLOWS, NULL);
}
