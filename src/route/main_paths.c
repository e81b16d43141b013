/* Balancing by load alone gives each leaf's hosts their spines in any order, and a shift that spans
 * two leaves then meets a spine twice. Here every leaf deals its hosts out in the same order, as
 * far as its cables allow. That suits any order of the leaves, and so each rail too. */
#include "engine.h"

struct claim {
    float own, of_switch; /* How full the cable would be, and how full all to that switch are. */
    const struct channel *up;
};

static float fullness(const struct main_paths *paths, const struct channel *up, unsigned more)
{
    uint32_t index = channel_index(paths->routes, up);

    return (float)(paths->n_paths[index] + more) * channel_slowness(paths->routes, index);
}

static bool comes_first(struct claim a, struct claim b)
{
    if (a.own != b.own)
        return a.own < b.own;
    return a.of_switch != b.of_switch ? a.of_switch < b.of_switch : a.up->to < b.up->to;
}

static const struct channel *next_way_up(const struct main_paths *paths, unsigned at)
{
    struct claim best = {0};

    for_each_channel (up, paths->routes, at) {
        if (up->state != CHANNEL_OPEN || paths->level[up->to] <= paths->level[at])
            continue;
        struct claim claim = {fullness(paths, up, 1), 0, up};

        if (best.up && claim.own > best.own)
            continue;
        for_each_channel (twin, paths->routes, at)
            if (twin->to == up->to)
                claim.of_switch += fullness(paths, twin, 0);
        if (!best.up || comes_first(claim, best))
            best = claim;
    }
    return best.up;
}

unsigned main_paths_next(struct main_paths *paths, unsigned home,
                         uint32_t channels[LONGEST_MAIN_PATH])
{
    const struct channel *up;
    unsigned n = 0;

    for (unsigned at = home; n < LONGEST_MAIN_PATH && (up = next_way_up(paths, at)); at = up->to) {
        paths->n_paths[channel_index(paths->routes, up)]++;
        channels[n++] = channel_index(paths->routes, routes_reverse(paths->routes, up));
    }
    return n;
}
