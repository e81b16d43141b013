/* Finds the dimensions of a torus from its cables alone. Opposite sides of a square run the same
 * way, and chains of such make up a slab: all the cables between two layers. Two slabs that meet
 * at a switch and share no square are in one dimension. A missing cable spoils few squares. */
#include "engine.h"

#include "sqlsm/base/sets.h"

enum { MOST_DIMENSIONS = 6, MOST_NEIGHBOURS = 2 * MOST_DIMENSIONS, BITS_PER_DIMENSION = 10 };

struct corner {
    const struct channel *sides[MOST_NEIGHBOURS]; /* The first channel to each neighbour. */
    unsigned n;
};

struct survey {
    const struct routes *routes;
    struct corner *corners;         /* By switch. */
    uint32_t *slabs, *dimensions;   /* Sets of channels, each named by its lowest. */
    const struct cow_map *crossing; /* Pairs of slabs that share a square. */
};

static uint32_t set_of(const struct survey *survey, uint32_t *sets, const struct channel *channel)
{
    return sets_find(sets, channel_index(survey->routes, channel));
}

static void unite(const struct survey *survey, uint32_t *sets, const struct channel *a,
                  const struct channel *b)
{
    sets_unite(sets, channel_index(survey->routes, a), channel_index(survey->routes, b));
}

static void put_in_one_slab(struct survey *survey, const struct channel *a, const struct channel *b)
{
    unite(survey, survey->slabs, a, b);
    unite(survey, survey->dimensions, a, b);
}

static const struct channel *side_between(const struct survey *survey, unsigned from, unsigned to)
{
    const struct corner *corner = &survey->corners[from];

    for (unsigned i = 0; i < corner->n; i++)
        if (corner->sides[i]->to == to)
            return corner->sides[i];
    return NULL;
}

static bool list_sides(struct survey *survey, unsigned at)
{
    struct corner *corner = &survey->corners[at];

    for_each_channel (channel, survey->routes, at) {
        if (channel->state != CHANNEL_OPEN)
            continue;
        const struct channel *twin = side_between(survey, at, channel->to);

        put_in_one_slab(survey, channel, routes_reverse(survey->routes, channel));
        if (twin)
            put_in_one_slab(survey, channel, twin);
        else if (corner->n == MOST_NEIGHBOURS)
            return false;
        else
            corner->sides[corner->n++] = channel;
    }
    return true;
}

/* The side that lies opposite `a` in a square with `b`, or NULL. */
static const struct channel *opposite(const struct survey *survey, unsigned at,
                                      const struct channel *a, const struct channel *b)
{
    const struct corner *far = &survey->corners[b->to];

    for (unsigned i = 0; i < far->n && !side_between(survey, a->to, b->to); i++) {
        unsigned across = far->sides[i]->to;

        if (across != at && side_between(survey, a->to, across) &&
            !side_between(survey, at, across))
            return far->sides[i];
    }
    return NULL;
}

enum stage { FIND_SLABS, FIND_CROSSINGS, JOIN_SLABS, STAGES };

static void survey_pair(struct survey *survey, enum stage stage, unsigned at,
                        const struct channel *a, const struct channel *b)
{
    struct cow_key slabs = {set_of(survey, survey->slabs, a), set_of(survey, survey->slabs, b)};
    const struct channel *side = stage == JOIN_SLABS ? NULL : opposite(survey, at, a, b);

    if (stage == FIND_SLABS && side)
        put_in_one_slab(survey, a, side);
    else if (side)
        cow_map_put(&survey->crossing, slabs);
    else if (stage == JOIN_SLABS && !cow_map_find(survey->crossing, slabs))
        unite(survey, survey->dimensions, a, b);
}

static void survey_corner(struct survey *survey, enum stage stage, unsigned at)
{
    const struct corner *corner = &survey->corners[at];

    for (unsigned i = 0; i < corner->n; i++)
        for (unsigned k = 0; k < corner->n; k++)
            if (i != k)
                survey_pair(survey, stage, at, corner->sides[i], corner->sides[k]);
}

static uint8_t *number_dimensions(struct survey *survey)
{
    const struct routes *routes = survey->routes;
    uint8_t *dimension = xcalloc(routes->n_channels, 1);
    uint32_t n = 0, sizes[UINT8_MAX + 1] = {0}, smallest = UINT32_MAX;

    for (uint32_t i = 0; i < routes->n_channels; i++) {
        uint32_t first = set_of(survey, survey->dimensions, &routes->channels[i]);

        if (routes->channels[i].state != CHANNEL_OPEN)
            continue;
        dimension[i] = first == i ? (uint8_t)n++ : dimension[first];
        sizes[dimension[i]]++;
    }
    for (uint32_t i = 0; i < MIN(n, MOST_DIMENSIONS); i++)
        smallest = MIN(smallest, sizes[i]);
    /* Any graph may have a few squares by chance. */
    if (n > 1 && n <= MOST_DIMENSIONS && 2 * smallest > routes->n_switches)
        return dimension;
    free(dimension);
    return NULL;
}

uint8_t *dimensions_find(const struct routes *routes)
{
    struct survey survey = {routes, xcalloc(routes->n_switches, sizeof(struct corner)),
                            xcalloc(routes->n_channels, sizeof(uint32_t)),
                            xcalloc(routes->n_channels, sizeof(uint32_t)), NULL};
    bool sparse = true;

    sets_separate(survey.slabs, routes->n_channels);
    sets_separate(survey.dimensions, routes->n_channels);
    for (uint32_t at = 0; sparse && at < routes->n_switches; at++)
        sparse = list_sides(&survey, at);
    for (enum stage stage = 0; sparse && stage < STAGES; stage++)
        for (uint32_t at = 0; at < routes->n_switches; at++)
            survey_corner(&survey, stage, at);
    uint8_t *dimension = sparse ? number_dimensions(&survey) : NULL;

    free(survey.corners);
    free(survey.slabs);
    free(survey.dimensions);
    cow_release(survey.crossing);
    return dimension;
}

void heights_from_dimensions(struct routes *routes, const uint8_t *dimension)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint16_t *distance = xcalloc(routes->n_switches, sizeof(*distance));
    uint64_t *keys = xcalloc(routes->n_switches, sizeof(*keys));

    queue[0] = (uint16_t)levels_centre(routes);
    keys[queue[0]] = UINT64_MAX;
    for (uint32_t i = 0, n = routes_distances(routes, queue, 1, distance); i < n; i++)
        for_each_channel (channel, routes, queue[i]) {
            unsigned shift = BITS_PER_DIMENSION * dimension[channel_index(routes, channel)];

            if (channel->state == CHANNEL_OPEN && distance[channel->to] > distance[queue[i]])
                keys[channel->to] = MAX(keys[channel->to], keys[queue[i]] - (UINT64_C(1) << shift));
        }
    routes_set_heights(routes, keys);
    free(queue);
    free(distance);
    free(keys);
}
