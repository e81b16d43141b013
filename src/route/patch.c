/* The patch as a list of mends: which of them are still needed, and taking them off the rows. */
#include "mend.h"

#include <string.h>

static size_t end_of_mend(const struct routes *routes, size_t start)
{
    while (++start < routes->patch.n && !routes->patch.items[start].first)
        continue;
    return start;
}

static bool has_cause(const struct routes *routes, size_t start)
{
    for (size_t i = start, end = end_of_mend(routes, start); i < end; i++)
        if (routes->patch.items[i].cause)
            return true;
    return false;
}

/* The channel that a mend has diverted routes from; NULL for any other mend. */
static const struct channel *crowded_channel(const struct routes *routes, size_t start)
{
    const struct move *move = &routes->patch.items[start];

    return move->from == move->to && !move->cause ? routes_channel(routes, move->at, move->from)
                                                  : NULL;
}

static bool a_cause_has_gone(const struct routes *routes, size_t start)
{
    for (size_t i = start, end = end_of_mend(routes, start); i < end; i++) {
        const struct move *move = &routes->patch.items[i];

        if (move->cause &&
            channel_open(routes, routes_channel(routes, move->at, move->from),
                         routes->targets.items[move->column].at) &&
            !relief_lasts_for_slow(routes, move->at, move->from))
            return true;
    }
    return false;
}

bool patch_moves_sound_routes(const struct routes *routes)
{
    for (size_t start = 0; start < routes->patch.n; start = end_of_mend(routes, start))
        if (!has_cause(routes, start) && !crowded_channel(routes, start))
            return true;
    return false;
}

/* A mend without a cause made way for an earlier one, and goes with any of those. */
static bool is_needless(const struct routes *routes, size_t start, bool after_needless)
{
    const struct channel *crowded = crowded_channel(routes, start);

    if (crowded && routes->rule != RULE_ACYCLIC)
        return !relief_lasts_for_crowded(routes, crowded);
    return a_cause_has_gone(routes, start) || (after_needless && !has_cause(routes, start));
}

/* Later mends of the same column were built on an undone one, and go with it: so a column is
 * always put back to a state that it once had. */
bool patch_undo_needless(struct mender *m)
{
    struct routes *routes = m->routes;
    struct move *moves = routes->patch.items;
    size_t *undo_from = xrealloc(NULL, routes->targets.n * sizeof(*undo_from)), kept = 0;
    bool any_needless = false, retraced = true;

    memset(undo_from, 0xff, routes->targets.n * sizeof(*undo_from));
    for (size_t start = 0; start < routes->patch.n; start = end_of_mend(routes, start))
        if (is_needless(routes, start, any_needless)) {
            undo_from[moves[start].column] = MIN(undo_from[moves[start].column], start);
            any_needless = true;
        }
    for (size_t i = routes->patch.n, end = i; i-- > 0;) {
        if (moves[i].first && i >= undo_from[moves[i].column])
            mend_undo(m, moves + i, end - i);
        end = moves[i].first ? i : end;
    }
    for (size_t i = 0; i < routes->patch.n; i++)
        if (i < undo_from[moves[i].column]) {
            retraced &= kept == i;
            moves[kept++] = moves[i];
        }
    routes->patch.n = kept;
    free(undo_from);
    return retraced;
}

void patch_lift(struct routes *routes)
{
    for (size_t i = routes->patch.n; i-- > 0;) {
        const struct move *move = &routes->patch.items[i];

        routes_set_port(routes, move->at, move->column, move->from);
    }
}

void patch_lay(struct routes *routes)
{
    for_each_item (move, &routes->patch)
        routes_set_port(routes, move->at, move->column, move->to);
}

static float busiest_at_planned_rates(const struct routes *routes)
{
    float busiest = 0;

    for (uint32_t i = 0; i < routes->n_channels; i++) {
        uint16_t rate = routes->rates[i].planned ? routes->rates[i].planned : routes->fastest_rate;

        busiest =
            MAX(busiest, (float)routes->load[i] * ((float)routes->fastest_rate / (float)rate));
    }
    return busiest;
}

void patch_note_recount(struct routes *routes)
{
    routes->unpatched_busiest = routes->patch.n ? 0 : busiest_at_planned_rates(routes);
}

float patch_busiest_without(struct routes *routes)
{
    if (routes->unpatched_busiest == 0) {
        patch_lift(routes);
        verify_all(routes);
        routes->unpatched_busiest = busiest_at_planned_rates(routes);
        patch_lay(routes);
        verify_all(routes);
    }
    return routes->unpatched_busiest;
}
