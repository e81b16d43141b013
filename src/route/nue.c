/* Any graph, on one virtual lane: which starts and prices the routes are grown from, and which
 * result is kept. */
#include "grower.h"

#include <math.h>
#include <stdio.h>

/* Recipes are tried, and their routes refined, until this many offers have been made. */
enum { OFFER_BUDGET = 10000000, REFINING_PASSES = 3 };
/* Then the best is shaved, with half as many offers again: the price of a channel rises
 * steeply once it has CROWDED of the highest strain. */
enum { SHAVING_PASSES = 4 };
#define CROWDED 0.7f
#define SHAVED_BANDWIDTH 0.998 /* The share that shaving must leave. */
/* What is left of those offers goes to polishing, whose gains are too small for the usual sample.
 */
enum { POLISHING_PASSES = 6, POLISHING_FLOWS = 100000 };
#define CROWDED_WHILE_POLISHING 0.87f
#define TOLL_KEPT 0.7f /* From one pass to the next. */
/* A plan's merit is its bandwidth, divided by this power of its busiest channel's load. */
#define BUSIEST_WEIGHT 0.08

/* The turns that are taken first decide which are left, and no one start suits every graph. */
static const struct recipe {
    bool from_up_down; /* Starts from up/down routes, instead of from nothing. */
    bool interleaved;  /* One host of each switch in turn, instead of switch after switch. */
    float hop_price;
} recipes[] = {
    {true, false, 0.5f},  {false, false, 1}, {false, true, 0.2f},
    {false, false, 0.1f}, {false, true, 2},  {false, false, 4},
};

static bool start_from_up_down(struct job *job)
{
    job->routes->rule = RULE_UP_DOWN;
    bool complete = fan_route(job);

    job->routes->rule = RULE_ACYCLIC;
    return complete;
}

struct best {
    struct rows *rows;
    uint64_t *heights; /* They give the escape tree. */
    double merit;
};

static void keep_if_best(const struct routes *routes, double bandwidth, struct best *best)
{
    double merit = bandwidth / pow((double)verify_busiest(routes) + 1, BUSIEST_WEIGHT);

    if (merit <= best->merit)
        return;
    best->merit = merit;
    for (uint32_t at = 0; at < routes->n_switches; at++)
        best->heights[at] = routes->switches[at].height;
    cow_replace(&best->rows, cow_clone(routes->rows));
}

static void restore_best(struct routes *routes, const struct best *best)
{
    cow_replace(&routes->rows, cow_clone(best->rows));
    routes_set_heights(routes, best->heights);
}

static bool can_afford_pass(const struct grower *g, const struct job *job)
{
    uint64_t n_columns = routes_count_without_built_in(g->routes, job->first);

    return g->offers_made + n_columns * g->routes->n_channels / 4 < OFFER_BUDGET;
}

static void refine(struct grower *g, const struct job *job, bool interleaved, struct best *best)
{
    unsigned pass = 0;

    do
        keep_if_best(g->routes, bandwidth_estimate(g->routes), best);
    while (pass++ < REFINING_PASSES && can_afford_pass(g, job) && grower_pass(g, job, interleaved));
}

/* On a large torus, turns that are taken as they come soon block each other. */
static void try_dimension_order(struct grower *g, const struct job *job, struct best *best)
{
    uint8_t *dimension = dimensions_find(g->routes);

    if (!dimension)
        return;
    heights_from_dimensions(g->routes, dimension);
    g->hop_price = 1;
    g->dimension = dimension;
    bool good = grower_pass(g, job, false);

    g->dimension = NULL;
    if (good)
        refine(g, job, false, best);
    free(dimension);
}

/* Prices that suit the mean leave a few channels far above the rest, the more so after damage. */
static void shave_best(struct grower *g, const struct job *job, struct best *best)
{
    restore_best(g->routes, best);
    verify_all(g->routes);
    double least_bandwidth = SHAVED_BANDWIDTH * bandwidth_estimate(g->routes);

    g->hop_price = 1;
    g->offers_made = OFFER_BUDGET / 2;
    for (unsigned pass = 0; pass < SHAVING_PASSES && can_afford_pass(g, job); pass++) {
        g->crowded_strain = CROWDED * verify_busiest(g->routes);
        if (!grower_pass(g, job, pass % 2))
            break;
        double bandwidth = bandwidth_estimate(g->routes);

        if (bandwidth >= least_bandwidth)
            keep_if_best(g->routes, bandwidth, best);
    }
}

/* Adds each channel's harm to its toll, in units of the mean, and returns the bandwidth. */
static double raise_tolls(const struct routes *routes, float *tolls)
{
    float *harm = xcalloc(routes->n_channels, sizeof(*harm)), sum = 0, n = 0;
    double bandwidth = bandwidth_sample(routes, POLISHING_FLOWS, harm);

    for (uint32_t i = 0; i < routes->n_channels; i++) {
        sum += harm[i];
        n += (float)(harm[i] > 0);
    }
    for (uint32_t i = 0; sum > 0 && i < routes->n_channels; i++)
        tolls[i] = TOLL_KEPT * tolls[i] + harm[i] * n / sum;
    free(harm);
    return bandwidth;
}

/* Even loads are not yet the most bandwidth: one more route costs more on a channel whose flows
 * nothing else holds back. So each gets a toll for what its flows would lose. Tolls would draw a
 * port's LIDs onto one path. */
static void polish_best(struct grower *g, const struct job *job, struct best *best)
{
    if (!can_afford_pass(g, job) || routes_have_siblings(g->routes))
        return;
    float *tolls = xcalloc(g->routes->n_channels, sizeof(*tolls));

    restore_best(g->routes, best);
    verify_all(g->routes);
    double least_bandwidth = raise_tolls(g->routes, tolls);

    best->merit = 0;
    keep_if_best(g->routes, least_bandwidth, best);
    g->tolls = tolls;
    g->crowded_strain = CROWDED_WHILE_POLISHING * verify_busiest(g->routes);
    for (unsigned pass = 0;
         pass < POLISHING_PASSES && can_afford_pass(g, job) && grower_pass(g, job, pass % 2);
         pass++) {
        double bandwidth = raise_tolls(g->routes, tolls);

        if (bandwidth >= least_bandwidth)
            keep_if_best(g->routes, bandwidth, best);
    }
    g->tolls = NULL;
    free(tolls);
}

/* However large the fabric, both kinds of recipe get one try, unless dimension order suits it. */
static bool try_recipes(struct grower *g, struct job *job)
{
    struct routes *routes = g->routes;
    struct best best = {.heights = xcalloc(routes->n_switches, sizeof(*best.heights))};

    try_dimension_order(g, job, &best);
    size_t n_due = best.rows ? 0 : 2;

    heights_from_centre(routes);
    for (size_t i = 0; i < COUNT_OF(recipes) && (i < n_due || can_afford_pass(g, job)); i++) {
        const struct recipe *recipe = &recipes[i];

        engine_start_afresh(routes);
        g->hop_price = recipe->hop_price;
        if (recipe->from_up_down ? start_from_up_down(job)
                                 : grower_pass(g, job, recipe->interleaved))
            refine(g, job, recipe->interleaved, &best);
    }
    bool found = best.rows != NULL;

    if (found) {
        shave_best(g, job, &best);
        polish_best(g, job, &best);
        restore_best(routes, &best);
    }
    cow_release(best.rows);
    free(best.heights);
    return found;
}

bool nue_route(struct job *job)
{
    struct grower g = grower_new(job->routes);
    bool good = job->first ? grower_pass(&g, job, false) : try_recipes(&g, job);

    snprintf(job->remark, sizeof(job->remark), "balanced paths without a cycle of turns");
    grower_free(&g);
    return good || engine_gives_up(job, "some hosts have no route between them");
}
