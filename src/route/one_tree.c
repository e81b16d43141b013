/* Finds a spanning tree whose turns close no cycle with those of hosts' routes. */
#include "forest.h"

/* A search ends after about so many offers of a cable. */
static const size_t offer_budgets[] = {[SEARCH_BRIEFLY] = 20000, [SEARCH_THOROUGHLY] = 4000000};
enum { MOST_TRIES_PER_SWITCH = 100 };

static void offer_present_tree(struct forest *forest)
{
    for_each_item (end, &forest->routes->multicast.cables)
        forest_offer(forest, end->at, routes_channel(forest->routes, end->at, end->port));
}

static void offer_nominal_tree(struct forest *forest)
{
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        forest_offer(forest, at, routes_highest_exit(forest->routes, at));
}

static void offer_all_cables(struct forest *forest)
{
    offer_present_tree(forest);
    offer_nominal_tree(forest);
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        for_each_channel (channel, forest->routes, at)
            forest_offer(forest, at, channel);
}

/* The nominal tree if it will do, else as much of the present one as will. */
static bool grow_fitting_tree(struct forest *forest)
{
    turns_free(forest->turns);
    forest->turns = NULL;
    forest_clear(forest);
    offer_nominal_tree(forest);
    if (forest_joins_all_hosts(forest) && forest_fits(forest))
        return true;
    forest_clear(forest);
    offer_present_tree(forest);
    offer_nominal_tree(forest);
    if (!forest_fits(forest)) {
        forest_clear(forest);
        forest->turns = turns_new(forest->routes);
    }
    offer_all_cables(forest);
    return forest_joins_all_hosts(forest);
}

struct search {
    struct forest *forest;
    struct turns *unicast;
    cable_ends usable;
    cable_ends best, gaps; /* The largest forest so far, and the cables between its pieces. */
    uint64_t seed;
};

static const struct channel *channel_at(const struct search *s, struct cable_end end)
{
    return routes_channel(s->forest->routes, end.at, end.port);
}

static void offer_shuffled(struct search *s, cable_ends *cables)
{
    for (size_t left = cables->n; left > 0; left--) {
        struct cable_end *pick = &cables->items[hash_u64(++s->seed) % left], end = *pick;

        *pick = cables->items[left - 1];
        cables->items[left - 1] = end;
        forest_offer(s->forest, end.at, channel_at(s, end));
    }
}

/* One that is only as large is taken too, or the search would soon be stuck. */
static void keep_if_largest(struct search *s)
{
    cable_ends cables = {0};

    forest_list(s->forest, &cables);
    if (cables.n >= s->best.n) {
        forest_list(s->forest, &s->best);
        s->gaps.n = 0;
        for_each_item (end, &s->usable)
            if (!forest_joins(s->forest, end->at, channel_at(s, *end)->to))
                array_push(&s->gaps, *end);
    }
    array_free(&cables);
}

/* Engines that avoid credit loops mostly leave room for the shortest paths from some one switch. */
static void grow_from_root(struct forest *forest, unsigned root)
{
    uint16_t *queue = xcalloc(forest->routes->n_switches, sizeof(*queue));

    queue[0] = (uint16_t)root;
    for (uint32_t i = 0, n = 1; i < n; i++)
        for_each_channel (channel, forest->routes, queue[i])
            if (forest_offer(forest, queue[i], channel))
                queue[n++] = channel->to;
    free(queue);
}

/* A cable that did not fit comes first, and those that stood in its way drop out. */
static void vary_best(struct search *s)
{
    if (s->gaps.n) {
        struct cable_end gap = s->gaps.items[hash_u64(++s->seed) % s->gaps.n];

        forest_offer(s->forest, gap.at, channel_at(s, gap));
    }
    offer_shuffled(s, &s->best);
}

/* Where the groups have a tree already, variations of it come before the roots: they move less. */
static bool search_fitting_tree(struct forest *forest, size_t budget)
{
    const struct routes *routes = forest->routes;
    struct search s = {forest, .unicast = turns_new(routes)};

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (forest_may_use(routes, at, channel) && at < channel->to)
                array_push(&s.usable, (struct cable_end){(uint16_t)at, channel->port});
    size_t tries = MIN(budget / (s.usable.n + 1), MOST_TRIES_PER_SWITCH * routes->n_switches);
    size_t first_root = routes->multicast.cables.n ? MIN(routes->n_switches, tries / 4) : 0;

    for (size_t i = 0; i < tries && !forest_joins_all_hosts(forest); i++) {
        keep_if_largest(&s);
        forest_clear(forest);
        turns_copy(forest->turns, s.unicast);
        if (i >= first_root && i - first_root < routes->n_switches)
            grow_from_root(forest, (unsigned)(i - first_root));
        else
            vary_best(&s);
        offer_shuffled(&s, &s.usable);
    }
    turns_free(s.unicast);
    array_free(&s.usable);
    array_free(&s.best);
    array_free(&s.gaps);
    return forest_joins_all_hosts(forest);
}

/* The fewer turns conflict, the fewer routes have to make way. */
static void grow_conflicting_tree(struct forest *forest)
{
    grow_fitting_tree(forest);
    while (!forest_joins_all_hosts(forest) && forest->tolerated < 4 * IB_MAX_PORTS) {
        forest->tolerated = 2 * forest->tolerated + 1;
        offer_all_cables(forest);
    }
}

void one_tree_choose(struct routes *routes, enum tree_search search)
{
    struct forest forest = forest_new(routes);

    routes->multicast.may_deadlock =
        !grow_fitting_tree(&forest) && !search_fitting_tree(&forest, offer_budgets[search]);
    if (routes->multicast.may_deadlock)
        grow_conflicting_tree(&forest);
    forest_list(&forest, &routes->multicast.cables);
    forest_free(&forest);
}
