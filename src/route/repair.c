/* The course of a repair: which entries are broken, and what gives way if they cannot be mended. */
#include "mend.h"

enum { MOST_GRANTS = 64 }; /* Of precedence, in one repair: beyond that a new plan is as cheap. */

static int by_column(const void *a, const void *b)
{
    const struct place *x = a, *y = b;

    return x->column != y->column ? (x->column < y->column ? -1 : 1) : x->at - y->at;
}

/* Lists the entries that name a closed channel, looking only at switches that have one. */
static void find_breaks(const struct routes *routes, places *breaks)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            if (!routes->switches[at].reached || !channel->far_port ||
                channel_open(routes, channel, NO_SWITCH))
                continue;
            for_each_column_by_port (column, routes, at, channel->port, 0) {
                unsigned home = routes->targets.items[column].at;

                if (column_is_routed(routes, column) && home != at &&
                    !channel_open(routes, channel, home))
                    array_push(breaks, (struct place){column, (uint16_t)at});
            }
        }
    if (breaks->n)
        qsort(breaks->items, breaks->n, sizeof(*breaks->items), by_column);
}

static bool mend_all(struct mender *m, const places *breaks)
{
    for (size_t i = 0; i < breaks->n;) {
        for (mend_begin(m, breaks->items[i].column);
             i < breaks->n && breaks->items[i].column == m->column; i++)
            mend_enlist(m, breaks->items[i].at);
        if (!mend_region(m))
            return false;
    }
    return true;
}

/* The routes that lose a turn come last, so that a mend without a cause follows one that has one.
 */
static bool mend_breaks_and_losers(struct mender *m)
{
    places breaks = {0}, losers = {0};

    find_breaks(m->routes, &breaks);
    bool good = mend_all(m, &breaks);

    if (good) {
        precedence_find_losers(m->routes, m->turns, &losers);
        good = mend_all(m, &losers);
    }
    array_free(&breaks);
    array_free(&losers);
    return good;
}

/* Gives each switch that is stuck a path. `tree_first` grants the multicast tree before those. */
static bool mend_by_precedence(struct mender *m, bool tree_first)
{
    struct turns *granted = turns_new(m->routes);
    bool good = false;

    turns_clear(granted);
    if (tree_first) {
        multicast_add_turns(m->routes, granted);
        precedence_apply(m->routes, granted, m->turns);
        good = mend_breaks_and_losers(m);
    }
    for (unsigned n = 0; !good && n < MOST_GRANTS &&
                         precedence_grant(m->routes, granted, m->turns, m->stuck, m->home);
         n++)
        good = mend_breaks_and_losers(m);
    turns_free(granted);
    return good;
}

/* With `tree_first` the routes leave room for the multicast tree, and make way if none fits. */
static bool mend_breaks(struct mender *m, const places *breaks, bool tree_first)
{
    struct routes *routes = m->routes;

    if (!tree_first)
        return breaks->n == 0 ||
               (mender_gather_turns(m) && (mend_all(m, breaks) || (routes->rule == RULE_ACYCLIC &&
                                                                   mend_by_precedence(m, false))));
    if (!mender_gather_turns(m))
        return false;
    multicast_choose(routes, SEARCH_BRIEFLY);
    if (routes->multicast.may_deadlock)
        return mend_by_precedence(m, true);
    multicast_add_turns(routes, m->turns);
    return mend_all(m, breaks) || mend_by_precedence(m, true);
}

bool repair_routes(struct routes *routes, bool tree_first)
{
    struct mender m = mender_new(routes);
    places breaks = {0};

    relief_forget_changed_rates(routes);
    bool retraced = patch_undo_needless(&m);
    size_t n_kept = routes->patch.n;

    find_breaks(routes, &breaks);
    bool good = mend_breaks(&m, &breaks, tree_first);

    if (good)
        relief_for_slow_channels(&m);
    if (good && (!retraced || routes->patch.n > n_kept))
        relief_for_crowded_channels(&m);
    /* Any new loop or dead end has one of these entries on it. */
    for_each_item (place, &m.changed)
        if (good && routes->switches[place->at].reached && column_is_routed(routes, place->column))
            good = verify_route(routes, place->at, place->column);
    array_free(&breaks);
    mender_free(&m);
    return good;
}
