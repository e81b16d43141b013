#include "forest.h"

#include "sqlsm/base/sets.h"

#include <string.h>

typedef void tree_turn_visitor(void *context, const struct channel *in, const struct channel *out);

/* Nothing passes through a drained switch, so its hosts get a single cable. */
static bool end_is_usable(const struct routes *routes, unsigned at, unsigned port)
{
    const struct vertex *vertex = &routes->switches[at];

    return !vertex->drained || (vertex->hosts && vertex->way_back == port);
}

bool forest_may_use(const struct routes *routes, unsigned at, const struct channel *channel)
{
    return channel->state == CHANNEL_OPEN && end_is_usable(routes, at, channel->port) &&
           end_is_usable(routes, channel->to, channel->far_port);
}

struct forest forest_new(struct routes *routes)
{
    struct forest forest = {.routes = routes,
                            .has = xcalloc(routes->n_channels, sizeof(*forest.has)),
                            .pieces = xcalloc(routes->n_switches, sizeof(*forest.pieces))};

    sets_separate(forest.pieces, routes->n_switches);
    return forest;
}

void forest_free(struct forest *forest)
{
    turns_free(forest->turns);
    free(forest->has);
    free(forest->pieces);
}

bool forest_joins(const struct forest *forest, unsigned a, unsigned b)
{
    return sets_find(forest->pieces, a) == sets_find(forest->pieces, b);
}

void forest_clear(struct forest *forest)
{
    memset(forest->has, 0, forest->routes->n_channels * sizeof(*forest->has));
    sets_separate(forest->pieces, forest->routes->n_switches);
}

bool forest_joins_all_hosts(const struct forest *forest)
{
    for (uint32_t at = 0, last = NO_SWITCH; at < forest->routes->n_switches; at++) {
        if (!forest->routes->switches[at].sources)
            continue;
        if (last != NO_SWITCH && !forest_joins(forest, last, at))
            return false;
        last = at;
    }
    return true;
}

/* Each turn into or out of one end of a cable, from or to the others that `has` marks there. */
static void visit_turns_at_end(const struct routes *routes, const bool *has,
                               const struct channel *end, tree_turn_visitor *visit, void *context)
{
    const struct channel *in = routes_reverse(routes, end);

    for_each_channel (other, routes, in->to)
        if (other != end && has[channel_index(routes, other)]) {
            visit(context, in, other);
            visit(context, routes_reverse(routes, other), end);
        }
}

struct trial {
    struct turns *turns;
    unsigned n_refused;
    ARRAY(const struct channel *) added; /* In pairs. */
};

static void try_turn(void *context, const struct channel *in, const struct channel *out)
{
    struct trial *trial = context;

    if (turns_has(trial->turns, in, out))
        return;
    if (!turns_add(trial->turns, in, out)) {
        trial->n_refused++;
        return;
    }
    array_push(&trial->added, in);
    array_push(&trial->added, out);
}

/* Adds the cable's turns, unless more than are tolerated would close a cycle. */
static bool add_turns_of_cable(struct forest *forest, const struct channel *channel)
{
    struct trial trial = {.turns = forest->turns};

    visit_turns_at_end(forest->routes, forest->has, channel, try_turn, &trial);
    visit_turns_at_end(forest->routes, forest->has, routes_reverse(forest->routes, channel),
                       try_turn, &trial);
    bool taken = trial.n_refused <= forest->tolerated;

    for (size_t i = 0; !taken && i < trial.added.n; i += 2)
        turns_remove(forest->turns, trial.added.items[i], trial.added.items[i + 1]);
    array_free(&trial.added);
    return taken;
}

bool forest_offer(struct forest *forest, unsigned at, const struct channel *channel)
{
    const struct routes *routes = forest->routes;

    if (!forest_may_use(routes, at, channel) || forest_joins(forest, at, channel->to) ||
        (forest->turns && !add_turns_of_cable(forest, channel)))
        return false;
    sets_unite(forest->pieces, at, channel->to);
    forest->has[channel_index(routes, channel)] = true;
    forest->has[channel_index(routes, routes_reverse(routes, channel))] = true;
    return true;
}

static void visit_turns(const struct routes *routes, const bool *has, tree_turn_visitor *visit,
                        void *context)
{
    for (uint32_t i = 0; i < routes->n_channels; i++)
        if (has[i])
            for_each_channel (out, routes, routes->channels[i].to)
                if (has[channel_index(routes, out)] && out->port != routes->channels[i].far_port)
                    visit(context, &routes->channels[i], out);
}

static void mark_turn(void *routes, const struct channel *in, const struct channel *out)
{
    verify_add_turn(routes, in, out->port);
}

bool forest_fits(struct forest *forest)
{
    struct routes *routes = forest->routes;
    size_t size = routes_turns_size(routes);
    uint64_t *unicast = routes->turns;

    routes->turns = memcpy(xrealloc(NULL, size), unicast, size);
    visit_turns(routes, forest->has, mark_turn, routes);
    turns_free(forest->turns);
    forest->turns = verify_credit_loop(routes, NULL) ? NULL : turns_new(routes);
    free(routes->turns);
    routes->turns = unicast;
    return forest->turns != NULL;
}

void forest_list(const struct forest *forest, cable_ends *cables)
{
    cables->n = 0;
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        for_each_channel (channel, forest->routes, at)
            if (forest->has[channel_index(forest->routes, channel)] && at < channel->to)
                array_push(cables, (struct cable_end){(uint16_t)at, channel->port});
}

static void add_turn(void *turns, const struct channel *in, const struct channel *out)
{
    turns_add(turns, in, out);
}

void multicast_add_turns(const struct routes *routes, struct turns *turns)
{
    bool *has = xcalloc(routes->n_channels, sizeof(*has));

    for_each_item (end, &routes->multicast.cables) {
        const struct channel *channel = routes_channel(routes, end->at, end->port);

        has[channel_index(routes, channel)] = true;
        has[channel_index(routes, routes_reverse(routes, channel))] = true;
    }
    visit_turns(routes, has, add_turn, turns);
    free(has);
}
