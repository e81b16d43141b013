/* The patch. A mend gives new exits to the switches whose routes in one column meet a closed
 * channel: the region. Its cost follows the region's size, not the fabric's. */
#include "precedence.h"

#include <string.h>

#define VALLEY_PRICE 1e24 /* Above that of any load. */
#define STRAIN_PRICE 1e12 /* Between the two. */
/* Where routes are spread, one may be this much more strained than the best there is. */
#define TOLERATED_STRAIN 1.05f
enum { MOST_GRANTS = 64 }; /* Of precedence, in one repair: beyond that a new plan is as cheap. */

struct member {
    uint64_t visit; /* The rest is valid only if this is the mender's. */
    uint32_t flow;  /* Routes that passed through it before the mend. */
    uint16_t hops;  /* FAR until it has a route. */
    uint8_t old_port;
    bool in_region, carries_hosts;
};

struct mender {
    struct routes *routes;
    struct turns *turns; /* Under RULE_ACYCLIC. */
    uint32_t column;
    unsigned home;  /* The target's switch. */
    unsigned stuck; /* After a mend has failed: a switch that it left without a route. */
    /* The region has a way on through the same switches, by a parallel or a slow cable, which
     * cannot take it all. So a switch may give up an exit that still works. */
    bool spreads;
    const struct channel *slow; /* The one that is being relieved, or NULL. */
    uint64_t visit;
    struct member *members;
    uint16_t *region, *batch;
    uint32_t n_region;
    uint8_t *pins; /* By switch: the only port that it may take in this mend, or 0. */
    places changed;
};

static struct mender mender_new(struct routes *routes)
{
    return (struct mender){.routes = routes,
                           .members = xcalloc(routes->n_switches, sizeof(struct member)),
                           .pins = xcalloc(routes->n_switches, 1),
                           .region = xcalloc(routes->n_switches, sizeof(uint16_t)),
                           .batch = xcalloc(routes->n_switches, sizeof(uint16_t))};
}

static void mender_free(struct mender *m)
{
    turns_free(m->turns);
    free(m->members);
    free(m->pins);
    free(m->region);
    free(m->batch);
    array_free(&m->changed);
}

static void begin_column(struct mender *m, uint32_t column)
{
    m->column = column;
    m->home = m->routes->targets.items[column].at;
    m->visit++;
    m->n_region = 0;
}

static uint8_t entry(const struct mender *m, unsigned at)
{
    return routes_port(m->routes, at, m->column);
}

static void set_entry(const struct mender *m, unsigned at, unsigned port)
{
    routes_set_port(m->routes, at, m->column, port);
}

static struct channel *exit_of(const struct mender *m, unsigned at)
{
    return routes_exit(m->routes, at, m->column);
}

static void enlist(struct mender *m, unsigned at)
{
    if (m->members[at].visit == m->visit || at == m->home)
        return;
    m->members[at] = (struct member){.visit = m->visit,
                                     .flow = m->routes->switches[at].sources,
                                     .hops = FAR,
                                     .old_port = entry(m, at),
                                     .in_region = true};
    m->region[m->n_region++] = (uint16_t)at;
}

static void enlist_upstream(struct mender *m)
{
    for (uint32_t i = 0; i < m->n_region; i++)
        for_each_channel (channel, m->routes, m->region[i])
            if (channel->to != NO_SWITCH && entry(m, channel->to) == channel->far_port)
                enlist(m, channel->to);
}

static void count_region(struct mender *m, int sign)
{
    for (uint32_t i = 0; i < m->n_region; i++)
        verify_count_route(m->routes, m->region[i], m->column,
                           sign * m->routes->switches[m->region[i]].sources);
}

/* A switch outside the region is measured when it is first asked about. */
static unsigned hops_from(struct mender *m, unsigned start)
{
    struct member *member = &m->members[start];
    unsigned hops = 0, at = start;

    if (member->visit == m->visit)
        return member->hops;
    for (; at != m->home && at != NO_SWITCH && hops < m->routes->n_switches; hops++)
        at = exit_of(m, at)->to;
    *member = (struct member){.visit = m->visit, .hops = at == m->home ? (uint16_t)hops : FAR};
    return member->hops;
}

/* Whether hosts may take this channel and the route beyond it. */
static bool admit(struct mender *m, const struct channel *in)
{
    for (const struct channel *out; in->to != m->home; in = out) {
        out = exit_of(m, in->to);
        if (!channel_open(m->routes, out, m->home) ||
            (rule_in_force(m->routes) == RULE_UP_DOWN && is_valley(in, out)) ||
            (m->turns && !turns_add(m->turns, in, out)))
            return false;
    }
    return true;
}

/* Valleys at different switches soon close a cycle between them, so they are drawn to the highest
 * one whatever its load. */
static double price(const struct mender *m, unsigned at, const struct channel *first)
{
    double sum = 0, valleys = 0, flow = m->members[at].flow;

    for (const struct channel *in = first;; in = exit_of(m, in->to)) {
        uint32_t index = channel_index(m->routes, in);
        double strain = (m->routes->load[index] + flow) * channel_slowness(m->routes, index) - flow;

        sum += strain * strain;
        if (in->to == m->home)
            break;
        if (m->routes->bent && is_valley(in, exit_of(m, in->to)))
            valleys += FAR - m->routes->switches[in->to].height;
    }
    if (valleys > 0)
        return valleys * VALLEY_PRICE;
    return first->port == m->members[at].old_port ? -1 : sum;
}

struct exit_offer {
    const struct channel *channel;
    double price;
};

/* A sum of strains would forgive one bad channel for the sake of others that are idle. */
static void penalize_strained(const struct mender *m, unsigned at, struct exit_offer *offers,
                              unsigned n)
{
    float peaks[IB_MAX_PORTS], least = __FLT_MAX__;

    for (unsigned i = 0; i < n; i++) {
        peaks[i] = verify_peak(m->routes, offers[i].channel, m->column, m->members[at].flow);
        least = MIN(least, peaks[i]);
    }
    for (unsigned i = 0; i < n; i++)
        if (peaks[i] > TOLERATED_STRAIN * least)
            offers[i].price += STRAIN_PRICE * peaks[i];
}

/* Takes the old exit if it will do, else the cheapest, among lawful routes of exactly `hops`. */
static bool choose_lawful_exit(struct mender *m, unsigned at, unsigned hops)
{
    struct exit_offer offers[IB_MAX_PORTS];
    unsigned n = 0;

    for_each_channel (channel, m->routes, at)
        if (channel_open(m->routes, channel, m->home) && hops_from(m, channel->to) + 1 == hops &&
            (!m->pins[at] || m->pins[at] == channel->port))
            offers[n++] = (struct exit_offer){channel, price(m, at, channel)};
    if (m->spreads)
        penalize_strained(m, at, offers, n);
    while (n > 0) {
        unsigned best = 0;

        for (unsigned i = 1; i < n; i++)
            best = offers[i].price < offers[best].price ? i : best;
        if (admit(m, offers[best].channel)) {
            set_entry(m, at, offers[best].channel->port);
            m->members[at].hops = (uint16_t)hops;
            return true;
        }
        offers[best] = offers[--n];
    }
    return false;
}

/* Grows shortest lawful routes into the region until every source has one, and counts their load.
 * While one round chooses, each choice stands for all the traffic that is likely to follow it. */
static bool grow_for_hosts(struct mender *m)
{
    struct routes *routes = m->routes;
    unsigned waiting = 0, longest = 0;

    for (uint32_t i = m->n_region; i-- > 0;) {
        unsigned at = m->region[i], next = exit_of(m, at)->to;

        waiting += routes->switches[at].sources != 0;
        if (next != NO_SWITCH && m->members[next].visit == m->visit)
            m->members[next].flow += m->members[at].flow;
    }
    for (uint32_t i = 0; waiting && i < m->n_region; i++)
        for_each_channel (channel, routes, m->region[i])
            if (channel_open(routes, channel, m->home) && hops_from(m, channel->to) != FAR)
                longest = MAX(longest, hops_from(m, channel->to));
    for (unsigned hops = 1; waiting && hops <= longest + 1; hops++) {
        uint32_t n = 0;

        for (uint32_t i = 0; i < m->n_region; i++) {
            unsigned at = m->region[i];

            if (m->members[at].hops != FAR || !choose_lawful_exit(m, at, hops))
                continue;
            verify_count_route(routes, at, m->column, (int)m->members[at].flow);
            m->batch[n++] = (uint16_t)at;
            longest = MAX(longest, hops);
        }
        while (n > 0) {
            unsigned at = m->batch[--n];
            int sources = routes->switches[at].sources;

            verify_count_route(routes, at, m->column, sources - (int)m->members[at].flow);
            waiting -= sources != 0;
        }
    }
    return waiting == 0;
}

/* A switch that carries no host's route needs no lawful one, and is better left as it was. */
static void release_idle(struct mender *m)
{
    for (uint32_t i = 0; i < m->n_region; i++)
        for (unsigned at = m->region[i];
             m->routes->switches[m->region[i]].sources && m->members[at].visit == m->visit &&
             m->members[at].in_region && !m->members[at].carries_hosts;
             at = exit_of(m, at)->to)
            m->members[at].carries_hosts = true;
    for (uint32_t i = 0; i < m->n_region; i++) {
        struct member *member = &m->members[m->region[i]];

        if (!member->carries_hosts) {
            member->hops = FAR;
            set_entry(m, m->region[i], member->old_port);
        }
    }
}

/* From the least disturbing to the most. */
enum resort { KEEP, REPLACE_CLOSED, REPLACE_OPEN, KEEP_AVOIDED, TAKE_AVOIDED, RESORTS };

static const struct channel *any_exit(struct mender *m, unsigned at, enum resort resort)
{
    const struct channel *old = exit_of(m, at), *best = NULL;
    bool old_open = channel_open(m->routes, old, m->home);
    uint64_t best_cost = UINT64_MAX;

    if (resort == KEEP || resort == KEEP_AVOIDED)
        return (resort == KEEP ? old_open : old->state != CHANNEL_DEAD) &&
                       hops_from(m, old->to) != FAR
                   ? old
                   : NULL;
    if (resort == REPLACE_CLOSED && old_open)
        return NULL;
    for_each_channel (channel, m->routes, at) {
        if (resort == TAKE_AVOIDED ? channel->state == CHANNEL_DEAD
                                   : !channel_open(m->routes, channel, m->home))
            continue;
        uint64_t hops = hops_from(m, channel->to);
        uint64_t cost =
            hops << 32 | (uint32_t)hash_u64((uint64_t)m->column << 24 | at << 8 | channel->port);

        if (hops != FAR && cost < best_cost) {
            best = channel;
            best_cost = cost;
        }
    }
    return best;
}

/* Gives the rest of the region any route at all, changing as few entries as it can. */
static void connect_rest(struct mender *m)
{
    for (enum resort resort = KEEP; resort < RESORTS;) {
        bool singly = resort == REPLACE_OPEN || resort == TAKE_AVOIDED, waiting = false;
        uint32_t n = 0;

        for (uint32_t i = 0; i < m->n_region && !(singly && n); i++) {
            unsigned at = m->region[i];

            if (m->members[at].hops != FAR || !m->routes->switches[at].reached)
                continue;
            const struct channel *channel = any_exit(m, at, resort);

            waiting = true;
            if (channel) {
                set_entry(m, at, channel->port);
                m->batch[n++] = (uint16_t)at;
            }
        }
        for (uint32_t i = 0; i < n; i++)
            m->members[m->batch[i]].hops = (uint16_t)hops_from(m, exit_of(m, m->batch[i])->to) + 1;
        resort = !waiting ? RESORTS : n ? KEEP : resort + 1;
    }
}

static void record_mend(struct mender *m)
{
    struct routes *routes = m->routes;
    size_t start = routes->patch.n;
    bool moved = false;

    for (uint32_t i = 0; i < m->n_region; i++) {
        uint16_t at = m->region[i];
        struct move move = {m->column, at, m->members[at].old_port, entry(m, at),
                            .first = routes->patch.n == start};

        const struct channel *old = routes_channel(routes, at, move.from);

        move.cause =
            routes->switches[at].reached && (old == m->slow || !channel_open(routes, old, m->home));
        if (move.from == move.to && !move.cause)
            continue;
        moved |= move.from != move.to;
        array_push(&routes->patch, move);
        array_push(&m->changed, (struct place){m->column, at});
    }
    if (!moved)
        routes->patch.n = start;
}

/* Puts the region back as it was. If a stuck switch can get through by turning others aside, they
 * are pinned to that path and join the region. */
static bool widen_region(struct mender *m)
{
    struct routes *routes = m->routes;
    uint32_t n = m->n_region;
    unsigned stuck = NO_SWITCH;

    for (uint32_t i = 0; i < n; i++) {
        unsigned at = m->region[i];

        if (m->members[at].hops != FAR)
            verify_count_route(routes, at, m->column, -routes->switches[at].sources);
        else if (routes->switches[at].sources && stuck == NO_SWITCH)
            stuck = at;
    }
    for (uint32_t i = 0; i < n; i++)
        set_entry(m, m->region[i], m->members[m->region[i]].old_port);
    count_region(m, 1);
    m->stuck = stuck;
    if (!m->turns || m->slow || m->pins[stuck] ||
        !turns_pin_path(m->turns, stuck, m->home, m->pins))
        return false;
    begin_column(m, m->column);
    for (uint32_t i = 0; i < n; i++)
        enlist(m, m->region[i]);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (m->pins[at] && m->pins[at] != entry(m, at))
            enlist(m, at);
    return true;
}

static bool mend(struct mender *m)
{
    bool for_hosts = m->routes->targets.items[m->column].host;

    if (m->turns)
        memset(m->pins, 0, m->routes->n_switches);
    for (;;) {
        enlist_upstream(m);
        count_region(m, -1);
        if (!for_hosts || grow_for_hosts(m))
            break;
        if (!widen_region(m))
            return false;
    }
    if (for_hosts)
        release_idle(m);
    connect_rest(m);
    if (!for_hosts)
        count_region(m, 1);
    record_mend(m);
    return true;
}

static void undo_mend(struct mender *m, const struct move *moves, size_t n)
{
    begin_column(m, moves[0].column);
    for (size_t i = 0; column_is_routed(m->routes, m->column) && i < n; i++)
        enlist(m, moves[i].at);
    enlist_upstream(m);
    count_region(m, -1);
    for (size_t i = 0; i < n; i++) {
        set_entry(m, moves[i].at, moves[i].from);
        array_push(&m->changed, (struct place){m->column, moves[i].at});
    }
    count_region(m, 1);
}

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

static struct slow_channel *find_slow(const struct routes *routes, unsigned at, unsigned port)
{
    for_each_item (slow, &routes->slow)
        if (slow->at == at && slow->port == port)
            return slow;
    return NULL;
}

/* One that closes or changes its rate is forgotten, so that its mends go once it is open. */
static void forget_changed_slow_channels(struct routes *routes)
{
    size_t kept = 0;

    for_each_item (slow, &routes->slow) {
        const struct channel *channel = routes_channel(routes, slow->at, slow->port);

        if (rates_is_slow(routes, slow->at, channel) &&
            routes->rates[channel_index(routes, channel)].live == slow->rate)
            routes->slow.items[kept++] = *slow;
    }
    routes->slow.n = kept;
}

static bool a_cause_has_gone(const struct routes *routes, size_t start)
{
    for (size_t i = start, end = end_of_mend(routes, start); i < end; i++) {
        const struct move *move = &routes->patch.items[i];

        if (move->cause &&
            channel_open(routes, routes_channel(routes, move->at, move->from),
                         routes->targets.items[move->column].at) &&
            !find_slow(routes, move->at, move->from))
            return true;
    }
    return false;
}

bool patch_moves_sound_routes(const struct routes *routes)
{
    for (size_t start = 0; start < routes->patch.n; start = end_of_mend(routes, start))
        if (!has_cause(routes, start))
            return true;
    return false;
}

/* Later mends of the same column were built on an undone one, and go with it: so a column is
 * always put back to a state that it once had. A mend without a cause made way for an earlier one,
 * and goes with any of those. */
static void undo_needless_mends(struct mender *m)
{
    struct routes *routes = m->routes;
    struct move *moves = routes->patch.items;
    size_t *undo_from = xrealloc(NULL, routes->targets.n * sizeof(*undo_from)), kept = 0;
    bool any_needless = false;

    memset(undo_from, 0xff, routes->targets.n * sizeof(*undo_from));
    for (size_t start = 0; start < routes->patch.n; start = end_of_mend(routes, start))
        if (a_cause_has_gone(routes, start) || (any_needless && !has_cause(routes, start))) {
            undo_from[moves[start].column] = MIN(undo_from[moves[start].column], start);
            any_needless = true;
        }
    for (size_t i = routes->patch.n, end = i; i-- > 0;) {
        if (moves[i].first && i >= undo_from[moves[i].column])
            undo_mend(m, moves + i, end - i);
        end = moves[i].first ? i : end;
    }
    for (size_t i = 0; i < routes->patch.n; i++)
        if (i < undo_from[moves[i].column])
            moves[kept++] = moves[i];
    routes->patch.n = kept;
    free(undo_from);
}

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

static bool exit_has_twin(const struct mender *m, unsigned at)
{
    const struct channel *exit = exit_of(m, at);

    for_each_channel (channel, m->routes, at)
        if (channel != exit && channel->to == exit->to && channel_open(m->routes, channel, m->home))
            return true;
    return false;
}

static bool mend_all(struct mender *m, const places *breaks)
{
    for (size_t i = 0; i < breaks->n;) {
        m->spreads = false;
        for (begin_column(m, breaks->items[i].column);
             i < breaks->n && breaks->items[i].column == m->column; i++) {
            enlist(m, breaks->items[i].at);
            m->spreads |= exit_has_twin(m, breaks->items[i].at);
        }
        if (!mend(m))
            return false;
    }
    return true;
}

/* Under RULE_ACYCLIC, before the first mend. False if the turns in use hold a cycle. */
static bool gather_turns(struct mender *m)
{
    if (m->turns || rule_in_force(m->routes) != RULE_ACYCLIC)
        return true;
    if (m->changed.n)
        verify_all(m->routes);
    if (verify_credit_loop(m->routes, NULL))
        return false;
    m->turns = turns_new(m->routes);
    return true;
}

/* A partial cut: each route over the channel stays, or takes a way that is less strained. A mend
 * that fails leaves its column as it was. */
static void relieve(struct mender *m, unsigned at, const struct channel *channel)
{
    const struct routes *routes = m->routes;

    m->spreads = true;
    m->slow = channel;
    for (uint32_t column = 0; column < routes->targets.n; column++)
        if (routes_port(routes, at, column) == channel->port &&
            routes->targets.items[column].host && column_is_routed(routes, column)) {
            begin_column(m, column);
            enlist(m, at);
            mend(m);
        }
    m->slow = NULL;
}

/* New hosts and other repairs may load a slow channel again. */
static void relieve_slow_channels(struct mender *m)
{
    struct routes *routes = m->routes;
    bool any = false;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            if (!rates_is_slow(routes, at, channel))
                continue;
            uint32_t index = channel_index(routes, channel);
            const struct slow_channel *slow = find_slow(routes, at, channel->port);

            if ((slow && (float)routes->load[index] <= TOLERATED_STRAIN * (float)slow->load) ||
                !gather_turns(m))
                continue;
            any = true;
            if (!slow)
                array_push(&routes->slow,
                           (struct slow_channel){(uint16_t)at, routes->rates[index].live,
                                                 channel->port, 0});
            relieve(m, at, channel);
        }
    for_each_item (slow, &routes->slow)
        if (any)
            slow->load = routes->load[routes->switches[slow->at].first + slow->port];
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

static void grant_turn(void *turns, const struct channel *in, const struct channel *out)
{
    turns_add(turns, in, out);
}

/* Gives each switch that is stuck a path. `tree_first` grants the multicast tree before those. */
static bool mend_by_precedence(struct mender *m, bool tree_first)
{
    struct turns *granted = turns_new(m->routes);
    bool good = false;

    turns_clear(granted);
    if (tree_first) {
        multicast_visit_turns(m->routes, grant_turn, granted);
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
               (gather_turns(m) && (mend_all(m, breaks) || (routes->rule == RULE_ACYCLIC &&
                                                            mend_by_precedence(m, false))));
    if (!gather_turns(m))
        return false;
    multicast_choose(routes);
    if (routes->multicast.may_deadlock)
        return mend_by_precedence(m, true);
    multicast_visit_turns(routes, grant_turn, m->turns);
    return mend_all(m, breaks) || mend_by_precedence(m, true);
}

bool repair_routes(struct routes *routes, bool tree_first)
{
    struct mender m = mender_new(routes);
    places breaks = {0};

    forget_changed_slow_channels(routes);
    undo_needless_mends(&m);
    find_breaks(routes, &breaks);
    bool good = mend_breaks(&m, &breaks, tree_first);

    if (good)
        relieve_slow_channels(&m);
    /* Any new loop or dead end has one of these entries on it. */
    for_each_item (place, &m.changed)
        if (good && routes->switches[place->at].reached && column_is_routed(routes, place->column))
            good = verify_route(routes, place->at, place->column);
    array_free(&breaks);
    mender_free(&m);
    return good;
}

void repair_blanks(struct routes *routes, uint32_t first)
{
    struct mender m = mender_new(routes);
    bool *has_blank = xcalloc(routes->targets.n, sizeof(*has_blank));

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_column_by_port (column, routes, at, IB_NO_ROUTE, first)
            has_blank[column] = true;
    for (uint32_t column = first; column < routes->targets.n; column++) {
        if (!has_blank[column] || !column_is_routed(routes, column))
            continue;
        begin_column(&m, column);
        for (uint32_t at = 0; at < routes->n_switches; at++)
            if (entry(&m, at) == IB_NO_ROUTE)
                enlist(&m, at);
        enlist_upstream(&m);
        connect_rest(&m);
    }
    free(has_blank);
    mender_free(&m);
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
