/* A multicast packet may enter a switch by any cable of its tree, and leaves by all the others. So
 * each pair of them is a turn, and those must close no cycle with the turns of hosts' routes.
 * Under the up/down rule that holds for any tree that hangs from one top. Otherwise all groups
 * share one spanning tree, whose turns are checked. */
#include "turns.h"

#include <string.h>

/* Nothing passes through a drained switch, so its hosts get a single cable. */
static bool end_is_usable(const struct routes *routes, unsigned at, unsigned port)
{
    const struct vertex *vertex = &routes->switches[at];

    return !vertex->drained || (vertex->hosts && vertex->way_back == port);
}

static bool is_usable(const struct routes *routes, unsigned at, const struct channel *channel)
{
    return channel->state == CHANNEL_OPEN && end_is_usable(routes, at, channel->port) &&
           end_is_usable(routes, channel->to, channel->far_port);
}

static bool is_top(const struct routes *routes, unsigned at)
{
    for_each_channel (channel, routes, at)
        if (!channel->down && is_usable(routes, at, channel))
            return false;
    return routes->switches[at].reached;
}

static bool has_top_above_all_hosts(const struct routes *routes)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint32_t *seen_from = xcalloc(routes->n_switches, sizeof(*seen_from)); /* A top, plus one. */
    uint32_t wanted = 0, found = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        wanted += routes->switches[at].sources != 0;
    for (uint32_t top = 0; found < wanted && top < routes->n_switches; top++) {
        queue[0] = (uint16_t)top;
        found = 0;
        for (uint32_t i = 0, n = is_top(routes, top); i < n; i++) {
            found += routes->switches[queue[i]].sources != 0;
            for_each_channel (channel, routes, queue[i])
                if (channel->down && seen_from[channel->to] <= top &&
                    is_usable(routes, queue[i], channel)) {
                    seen_from[channel->to] = top + 1;
                    queue[n++] = channel->to;
                }
        }
    }
    free(queue);
    free(seen_from);
    return found == wanted;
}

struct forest {
    struct routes *routes;
    bool *has;           /* By channel. */
    uint16_t *sets;      /* By switch: another of its piece, or itself if it names the piece. */
    struct turns *turns; /* If not NULL, a cable is taken only if its turns fit, */
    unsigned tolerated;  /* but for so many. */
};

static void forest_clear(struct forest *forest)
{
    memset(forest->has, 0, forest->routes->n_channels * sizeof(*forest->has));
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        forest->sets[at] = (uint16_t)at;
}

static unsigned piece_of(const struct forest *forest, unsigned at)
{
    while (forest->sets[at] != at)
        at = forest->sets[at] = forest->sets[forest->sets[at]];
    return at;
}

static bool joins_all_hosts(const struct forest *forest)
{
    for (uint32_t at = 0, piece = NO_SWITCH; at < forest->routes->n_switches; at++) {
        if (!forest->routes->switches[at].sources)
            continue;
        if (piece != NO_SWITCH && piece != piece_of(forest, at))
            return false;
        piece = piece_of(forest, at);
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

static void offer_cable(struct forest *forest, unsigned at, const struct channel *channel)
{
    const struct routes *routes = forest->routes;

    if (!is_usable(routes, at, channel) || piece_of(forest, at) == piece_of(forest, channel->to) ||
        (forest->turns && !add_turns_of_cable(forest, channel)))
        return;
    forest->sets[piece_of(forest, at)] = (uint16_t)piece_of(forest, channel->to);
    forest->has[channel_index(routes, channel)] = true;
    forest->has[channel_index(routes, routes_reverse(routes, channel))] = true;
}

static void offer_present_tree(struct forest *forest)
{
    for_each_item (end, &forest->routes->multicast.cables)
        offer_cable(forest, end->at, routes_channel(forest->routes, end->at, end->port));
}

static void offer_nominal_tree(struct forest *forest)
{
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        offer_cable(forest, at, routes_highest_exit(forest->routes, at));
}

static void offer_all_cables(struct forest *forest)
{
    offer_present_tree(forest);
    offer_nominal_tree(forest);
    for (uint32_t at = 0; at < forest->routes->n_switches; at++)
        for_each_channel (channel, forest->routes, at)
            offer_cable(forest, at, channel);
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

/* Judges the whole forest in one search, which is much cheaper than turn by turn. If it fits,
 * `turns` is set, for further cables. */
static bool forest_fits(struct forest *forest)
{
    struct routes *routes = forest->routes;
    size_t size = (size_t)routes->n_channels * routes->turn_words * sizeof(*routes->turns);
    uint64_t *unicast = routes->turns;

    routes->turns = memcpy(xrealloc(NULL, size), unicast, size);
    visit_turns(routes, forest->has, mark_turn, routes);
    forest->turns = verify_credit_loop(routes, NULL) ? NULL : turns_new(routes);
    free(routes->turns);
    routes->turns = unicast;
    return forest->turns != NULL;
}

/* The nominal tree if it will do, else as much of the present one as will. */
static bool grow_fitting_tree(struct forest *forest)
{
    forest_clear(forest);
    offer_nominal_tree(forest);
    if (joins_all_hosts(forest) && forest_fits(forest))
        return true;
    forest_clear(forest);
    offer_present_tree(forest);
    offer_nominal_tree(forest);
    if (!forest_fits(forest)) {
        forest_clear(forest);
        forest->turns = turns_new(forest->routes);
    }
    offer_all_cables(forest);
    return joins_all_hosts(forest);
}

static void choose_one_tree(struct routes *routes)
{
    struct forest forest = {.routes = routes,
                            .has = xcalloc(routes->n_channels, sizeof(*forest.has)),
                            .sets = xcalloc(routes->n_switches, sizeof(*forest.sets))};

    routes->multicast.may_deadlock = !grow_fitting_tree(&forest);
    /* The fewer turns conflict, the fewer routes have to make way. */
    while (!joins_all_hosts(&forest) && forest.tolerated < 4 * IB_MAX_PORTS) {
        forest.tolerated = 2 * forest.tolerated + 1;
        offer_all_cables(&forest);
    }
    turns_free(forest.turns);
    routes->multicast.cables.n = 0;
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (forest.has[channel_index(routes, channel)] && at < channel->to)
                array_push(&routes->multicast.cables,
                           (struct cable_end){(uint16_t)at, channel->port});
    free(forest.has);
    free(forest.sets);
}

static void list_cables_of_drained_switches(struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct vertex *vertex = &routes->switches[at];

        if (vertex->drained && is_usable(routes, at, routes_channel(routes, at, vertex->way_back)))
            array_push(&routes->multicast.cables,
                       (struct cable_end){(uint16_t)at, vertex->way_back});
    }
}

void multicast_choose(struct routes *routes)
{
    enum rule rule = rule_in_force(routes);
    enum multicast_form form =
        rule == RULE_NONE ? MULTICAST_ANY
        : rule == RULE_UP_DOWN && !routes->reprieves && has_top_above_all_hosts(routes)
            ? MULTICAST_UP_DOWN
            : MULTICAST_ONE_TREE;

    if (form != MULTICAST_ONE_TREE || routes->multicast.form != form)
        routes->multicast.cables.n = 0;
    routes->multicast.form = (uint8_t)form;
    routes->multicast.may_deadlock = false;
    if (form == MULTICAST_UP_DOWN)
        list_cables_of_drained_switches(routes);
    if (form != MULTICAST_ONE_TREE)
        return;
    if (rule == RULE_UP_DOWN) /* Its repairs do not keep the turns. */
        verify_all(routes);
    choose_one_tree(routes);
}

void multicast_visit_turns(const struct routes *routes, tree_turn_visitor *visit, void *context)
{
    bool *has = xcalloc(routes->n_channels, sizeof(*has));

    for_each_item (end, &routes->multicast.cables) {
        const struct channel *channel = routes_channel(routes, end->at, end->port);

        has[channel_index(routes, channel)] = true;
        has[channel_index(routes, routes_reverse(routes, channel))] = true;
    }
    visit_turns(routes, has, visit, context);
    free(has);
}

void multicast_rule_free(struct multicast_rule *rule)
{
    free(rule->heights);
    array_free(&rule->cables);
}
