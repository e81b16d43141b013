/* One mend: new exits for the switches whose routes in one column meet a closed channel, which are
 * the region. Its cost follows the region's size, not the fabric's. */
#include "mend.h"

#include <string.h>

#define VALLEY_PRICE 1e24    /* Above that of any load. */
#define STRAIN_PRICE 1e12    /* Between the two. */
enum { LONGEST_DETOUR = 2 }; /* Hops that a diversion may add, under RULE_ACYCLIC. */

struct mender mender_new(struct routes *routes)
{
    return (struct mender){.routes = routes,
                           .members = xcalloc(routes->n_switches, sizeof(struct member)),
                           .pins = xcalloc(routes->n_switches, 1),
                           .region = xcalloc(routes->n_switches, sizeof(uint16_t)),
                           .batch = xcalloc(routes->n_switches, sizeof(uint16_t))};
}

void mender_free(struct mender *m)
{
    turns_free(m->turns);
    free(m->members);
    free(m->pins);
    free(m->region);
    free(m->batch);
    array_free(&m->changed);
}

bool mender_gather_turns(struct mender *m)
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

void mend_begin(struct mender *m, uint32_t column)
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

void mend_enlist(struct mender *m, unsigned at)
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
                mend_enlist(m, channel->to);
}

static void count_region(struct mender *m, int sign)
{
    for (uint32_t i = 0; i < m->n_region; i++)
        verify_count_route(m->routes, m->region[i], m->column,
                           sign * m->routes->switches[m->region[i]].sources);
}

static void sum_flows(struct mender *m)
{
    for (uint32_t i = m->n_region; i-- > 0;) {
        unsigned at = m->region[i], next = exit_of(m, at)->to;

        if (next != NO_SWITCH && m->members[next].visit == m->visit)
            m->members[next].flow += m->members[at].flow;
    }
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

static bool admit_turn(struct mender *m, const struct channel *in, const struct channel *out)
{
    return !(rule_in_force(m->routes) == RULE_UP_DOWN && is_valley(in, out)) &&
           (!m->turns || turns_add(m->turns, in, out));
}

/* Whether hosts may take this channel and the route beyond it. */
static bool admit(struct mender *m, const struct channel *in)
{
    for (const struct channel *out; in->to != m->home; in = out) {
        out = exit_of(m, in->to);
        if (!channel_open(m->routes, out, m->home) || !admit_turn(m, in, out))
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

static const struct channel *take_cheapest(struct exit_offer *offers, unsigned *n)
{
    unsigned best = 0;

    for (unsigned i = 1; i < *n; i++)
        best = offers[i].price < offers[best].price ? i : best;
    const struct channel *channel = offers[best].channel;

    offers[best] = offers[--*n];
    return channel;
}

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

static bool exit_is_lost_twin(const struct mender *m, unsigned at)
{
    const struct channel *exit = exit_of(m, at);

    if (exit->state == CHANNEL_OPEN)
        return false;
    for_each_channel (twin, m->routes, at)
        if (twin->to == exit->to && twin->state == CHANNEL_OPEN)
            return true;
    return false;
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
    if (m->slow || exit_is_lost_twin(m, at))
        penalize_strained(m, at, offers, n);
    while (n > 0) {
        const struct channel *exit = take_cheapest(offers, &n);

        if (admit(m, exit)) {
            set_entry(m, at, exit->port);
            m->members[at].hops = (uint16_t)hops;
            return true;
        }
    }
    return false;
}

/* Grows shortest lawful routes into the region until every source has one, and counts their load.
 * While one round chooses, each choice stands for all the traffic that is likely to follow it. */
static bool grow_for_hosts(struct mender *m)
{
    struct routes *routes = m->routes;
    unsigned waiting = 0, longest = 0;

    sum_flows(m);
    for (uint32_t i = 0; i < m->n_region; i++)
        waiting += routes->switches[m->region[i]].sources != 0;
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
    mend_begin(m, m->column);
    for (uint32_t i = 0; i < n; i++)
        mend_enlist(m, m->region[i]);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (m->pins[at] && m->pins[at] != entry(m, at))
            mend_enlist(m, at);
    return true;
}

bool mend_region(struct mender *m)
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

void mend_trace(struct mender *m, unsigned at, uint32_t column)
{
    mend_begin(m, column);
    mend_enlist(m, at);
    enlist_upstream(m);
    sum_flows(m);
}

/* Whether the hosts' routes that come into a switch of the region may leave it by this channel. */
static bool admit_arrivals(struct mender *m, unsigned at, const struct channel *out)
{
    for_each_channel (back, m->routes, at)
        if (back->to != NO_SWITCH && entry(m, back->to) == back->far_port &&
            m->members[back->to].flow && !admit_turn(m, routes_reverse(m->routes, back), out))
            return false;
    return true;
}

static const struct channel *find_diversion(struct mender *m, unsigned at, float ceiling)
{
    const struct channel *old = exit_of(m, at);
    unsigned most_hops = hops_from(m, old->to) + (m->turns ? LONGEST_DETOUR : 0), n = 0;
    struct exit_offer offers[IB_MAX_PORTS];

    for_each_channel (channel, m->routes, at)
        if (channel != old && channel_open(m->routes, channel, m->home) &&
            hops_from(m, channel->to) <= most_hops &&
            verify_peak(m->routes, channel, m->column, m->members[at].flow) <= ceiling)
            offers[n++] = (struct exit_offer){channel, price(m, at, channel)};
    while (n > 0) {
        const struct channel *exit = take_cheapest(offers, &n);

        if (admit(m, exit) && admit_arrivals(m, at, exit))
            return exit;
    }
    return NULL;
}

void mend_divert(struct mender *m, const struct channel *crowded, float ceiling)
{
    struct routes *routes = m->routes;
    uint16_t at = m->region[0];
    int flow = (int)m->members[at].flow;

    verify_count_route(routes, at, m->column, -flow);
    const struct channel *exit = find_diversion(m, at, ceiling);

    verify_count_route(routes, at, m->column, flow);
    if (!exit)
        return;
    array_push(&routes->patch, (struct move){m->column, routes_reverse(routes, crowded)->to,
                                             crowded->port, crowded->port, .first = true});
    array_push(&routes->patch, (struct move){m->column, at, entry(m, at), .to = exit->port});
    array_push(&m->changed, (struct place){m->column, at});
    count_region(m, -1);
    set_entry(m, at, exit->port);
    count_region(m, 1);
}

void mend_undo(struct mender *m, const struct move *moves, size_t n)
{
    mend_begin(m, moves[0].column);
    for (size_t i = 0; column_is_routed(m->routes, m->column) && i < n; i++)
        mend_enlist(m, moves[i].at);
    enlist_upstream(m);
    count_region(m, -1);
    for (size_t i = 0; i < n; i++) {
        set_entry(m, moves[i].at, moves[i].from);
        array_push(&m->changed, (struct place){m->column, moves[i].at});
    }
    count_region(m, 1);
}

void mend_blanks(struct routes *routes, uint32_t first)
{
    struct mender m = mender_new(routes);
    bool *has_blank = xcalloc(routes->targets.n, sizeof(*has_blank));

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_column_by_port (column, routes, at, IB_NO_ROUTE, first)
            has_blank[column] = true;
    for (uint32_t column = first; column < routes->targets.n; column++) {
        if (!has_blank[column] || !column_is_routed(routes, column))
            continue;
        mend_begin(&m, column);
        for (uint32_t at = 0; at < routes->n_switches; at++)
            if (entry(&m, at) == IB_NO_ROUTE)
                mend_enlist(&m, at);
        enlist_upstream(&m);
        connect_rest(&m);
    }
    free(has_blank);
    mender_free(&m);
}
