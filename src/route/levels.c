/* Which way is up. */
#include "engine.h"

#include <stdio.h>

uint32_t levels_sample(const struct routes *routes, uint16_t sample[SAMPLED_SWITCHES])
{
    uint32_t n_bearing = 0, n = 0, seen = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        n_bearing += routes->switches[at].sources != 0;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (routes->switches[at].sources && n * n_bearing <= seen++ * SAMPLED_SWITCHES &&
            n < SAMPLED_SWITCHES)
            sample[n++] = (uint16_t)at;
    }
    for (uint32_t at = 0; n == 0 && at < routes->n_switches; at++)
        if (routes->switches[at].live_reached)
            sample[n++] = (uint16_t)at;
    return n;
}

/* Each switch's total distance from the sampled hosts; the caller frees it. */
static uint64_t *measure_remoteness(const struct routes *routes)
{
    uint16_t sample[SAMPLED_SWITCHES], *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint16_t *distance = xcalloc(routes->n_switches, sizeof(*distance));
    uint64_t *remoteness = xcalloc(routes->n_switches, sizeof(*remoteness));

    for (uint32_t i = levels_sample(routes, sample); i-- > 0;) {
        queue[0] = sample[i];
        routes_distances(routes, queue, 1, distance);
        for (uint32_t at = 0; at < routes->n_switches; at++)
            remoteness[at] += (uint64_t)distance[at] * MAX(routes->switches[sample[i]].sources, 1);
    }
    free(queue);
    free(distance);
    return remoteness;
}

unsigned levels_centre(const struct routes *routes)
{
    uint64_t *remoteness = measure_remoteness(routes);
    unsigned centre = 0;

    for (uint32_t at = 1; at < routes->n_switches; at++)
        centre = remoteness[at] < remoteness[centre] ? at : centre;
    free(remoteness);
    return centre;
}

/* A leaf lies farther from the hosts than its neighbours do, whether it has any itself or not. A
 * switch that is nearly full of hosts is a leaf anyway; a spine with a few is none. */
static uint32_t find_leaves(const struct routes *routes, uint16_t *leaves)
{
    uint64_t *remoteness = measure_remoteness(routes);
    unsigned most_hosts = 0;
    uint32_t n = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        most_hosts = MAX(most_hosts, routes->switches[at].sources);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        unsigned hosts = routes->switches[at].sources, neighbours = 0, nearer = 0, farther = 0;

        for_each_channel (channel, routes, at)
            if (channel->state == CHANNEL_OPEN) {
                neighbours++;
                nearer += remoteness[channel->to] < remoteness[at];
                farther += remoteness[channel->to] > remoteness[at];
            }
        if (hosts ? farther == 0 || 2 * hosts > most_hosts : neighbours && nearer == neighbours)
            leaves[n++] = (uint16_t)at;
    }
    free(remoteness);
    return n;
}

unsigned levels_from_hosts(const struct routes *routes, uint16_t *level)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint32_t n = routes_distances(routes, queue, find_leaves(routes, queue), level);
    unsigned top = n ? level[queue[n - 1]] : 0;

    free(queue);
    return top;
}

unsigned levels_from_roots(const struct routes *routes, const bool *is_root, uint16_t *level)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint32_t n = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (is_root[at])
            queue[n++] = (uint16_t)at;
    n = routes_distances(routes, queue, n, level);
    unsigned top = n ? level[queue[n - 1]] : 0;

    for (uint32_t i = 0; i < n; i++)
        level[queue[i]] = (uint16_t)(top - level[queue[i]]);
    free(queue);
    return top;
}

unsigned levels_find(struct job *job, uint16_t *level)
{
    const struct routes *routes = job->routes;
    bool *is_root = xcalloc(routes->n_switches, sizeof(*is_root));
    uint32_t n_roots = 0;

    job->roots_given = roots_mark(routes, job->subnet, job->options->roots, is_root) > 0;
    unsigned top = job->roots_given ? levels_from_roots(routes, is_root, level)
                                    : levels_from_hosts(routes, level);

    for (uint32_t at = 0; at < routes->n_switches; at++)
        n_roots += level[at] == top;
    snprintf(job->remark, sizeof(job->remark), "%u level%s, with %u %s root%s", top + 1,
             top ? "s" : "", n_roots, job->roots_given ? "given" : "automatic",
             n_roots == 1 ? "" : "s");
    free(is_root);
    return top;
}

unsigned levels_most_hosts(const struct routes *routes, const uint16_t *level)
{
    uint32_t *hosts = xcalloc(routes->n_switches, sizeof(*hosts));
    unsigned best = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (level[at] != FAR)
            hosts[level[at]] += routes->switches[at].sources;
    for (uint32_t i = 1; i < routes->n_switches; i++)
        best = hosts[i] > hosts[best] ? i : best;
    free(hosts);
    return best;
}

/* Marks and counts the switches that lie above this one. */
static uint32_t mark_cone(const struct routes *routes, const uint16_t *level, unsigned apex,
                          uint16_t *queue, uint16_t *cone_of)
{
    uint32_t n = 0;

    cone_of[queue[n++] = (uint16_t)apex] = (uint16_t)(apex + 1);
    for (uint32_t i = 0; i < n; i++)
        for_each_channel (channel, routes, queue[i])
            if (channel->state == CHANNEL_OPEN && level[channel->to] > level[queue[i]] &&
                cone_of[channel->to] != apex + 1)
                cone_of[queue[n++] = channel->to] = (uint16_t)(apex + 1);
    return n;
}

/* The leaf that has the most switches above it. */
static unsigned widest_leaf(const struct routes *routes, const uint16_t *level, uint16_t *queue,
                            uint16_t *cone_of)
{
    unsigned hub = NO_SWITCH;

    for (uint32_t at = 0, widest = 0; at < routes->n_switches; at++) {
        uint32_t width = level[at] == 0 ? mark_cone(routes, level, at, queue, cone_of) : 0;

        hub = width > widest ? at : hub;
        widest = MAX(widest, width);
    }
    return hub;
}

/* Under given roots the lowest switches may hang below the leaves, and lifting one would draw the
 * leaves' traffic through it. So this is the switch with the most roots above it and the fewest
 * others, and is never below the leaves. */
static unsigned nearest_under_roots(const struct routes *routes, const uint16_t *level,
                                    uint16_t *queue, uint16_t *cone_of)
{
    unsigned hub = NO_SWITCH, top = 0, leaves = levels_most_hosts(routes, level);
    uint32_t most_roots = 0, narrowest = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        top = level[at] == FAR ? top : MAX(top, level[at]);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (level[at] == FAR || level[at] < leaves)
            continue;
        uint32_t width = mark_cone(routes, level, at, queue, cone_of), roots = 0;

        for (uint32_t i = 0; i < width; i++)
            roots += level[queue[i]] == top;
        if (roots > most_roots || (roots == most_roots && width < narrowest)) {
            hub = at;
            most_roots = roots;
            narrowest = width;
        }
    }
    return hub;
}

/* Spines have no up/down route between them. So one leaf, the hub, is lifted above everything, and
 * the switches over it hang from it upside down. A tree's shortest paths all stay lawful, and the
 * hub joins what they do not. */
void heights_from_levels(struct routes *routes, const uint16_t *level, bool roots_given)
{
    uint32_t n = routes->n_switches;
    uint16_t *queue = xcalloc(n, sizeof(*queue)), *cone_of = xcalloc(n, sizeof(*cone_of));
    uint64_t *keys = xcalloc(n, sizeof(*keys));
    unsigned hub = roots_given ? nearest_under_roots(routes, level, queue, cone_of)
                               : widest_leaf(routes, level, queue, cone_of);

    for (uint32_t at = 0; at < n; at++) {
        keys[at] = level[at] == FAR ? 0 : level[at] + 1u;
        cone_of[at] = 0;
    }
    for (uint32_t i = hub == NO_SWITCH ? 0 : mark_cone(routes, level, hub, queue, cone_of);
         i-- > 0;)
        keys[queue[i]] = 2u * FAR - level[queue[i]];
    routes_set_heights(routes, keys);
    free(queue);
    free(cone_of);
    free(keys);
}

void heights_from_job(struct job *job)
{
    uint16_t *level = xcalloc(job->routes->n_switches, sizeof(*level));

    levels_find(job, level);
    heights_from_levels(job->routes, level, job->roots_given);
    free(level);
}

void heights_from_centre(struct routes *routes)
{
    uint32_t n = routes->n_switches;
    uint16_t *queue = xcalloc(n, sizeof(*queue)), *distance = xcalloc(n, sizeof(*distance));
    uint64_t *keys = xcalloc(n, sizeof(*keys));

    queue[0] = (uint16_t)levels_centre(routes);
    routes_distances(routes, queue, 1, distance);
    for (uint32_t at = 0; at < n; at++)
        keys[at] = FAR - distance[at];
    routes_set_heights(routes, keys);
    free(queue);
    free(distance);
    free(keys);
}
