/* The order of writes. An entry is written only once its whole new route is in place, so a packet
 * follows old entries and then new ones, and cannot circle. Under RULE_UP_DOWN it also waits until
 * no host's old route would run into it and take a turn from down to up. Where multicast has one
 * tree, all turns that may be taken meanwhile are kept in one set without a cycle instead: an entry
 * waits for those that do not fit to fall out of use, and failing that they are taken away. Blocks
 * of different numbers share no route, so each number is ordered by itself. */
#include "turns.h"

#include <string.h>

/* Until this wave, blocks wait to be written whole if any other can go meanwhile. */
enum { PATIENT_WAVES = 8 };
/* If more than one entry in so many stood in the way, as in a new plan, taking them away would stop
 * most traffic for as long as the writes take. A passing credit loop is then the lesser harm. */
enum { ENTRIES_PER_WITHDRAWN = 16 };

struct block_write {
    uint8_t ports[IB_LFT_BLOCK];
    uint32_t block, wave;
    uint16_t at;
};

typedef ARRAY(uint16_t) switch_list;

struct sorter {
    const struct routes *routes;
    bool break_first;
    const struct table **installed; /* By switch, as is `wanted`. */
    const struct table *const *wanted;
    const uint32_t *columns; /* By LID; a blank one for LIDs without a route. */
    switch_list *stale;      /* By block: switches that hold something else. */
    uint32_t block;
    uint64_t *pending, *ready; /* By switch: entries of this block. */
    uint16_t *queue;
    struct turns *turns; /* NULL if they are not kept. */
    uint64_t *withdrawn; /* With `turns`, by block and switch: entries that are blank meanwhile. */
    uint32_t first_wave; /* Of those that put new entries in. */
    ARRAY(struct block_write) writes;
};

static uint64_t *withdrawn_at(const struct sorter *s, unsigned at)
{
    return &s->withdrawn[(size_t)s->block * s->routes->n_switches + at];
}

/* The entry that the switch holds after the waves so far. */
static unsigned present_port(const struct sorter *s, unsigned at, unsigned i)
{
    unsigned lid = s->block * IB_LFT_BLOCK + i;
    uint32_t column = s->columns[lid];

    if (!(s->pending[at] >> i & 1))
        return routes_port(s->routes, at, column);
    if (s->break_first && (column == s->routes->targets.n || s->routes->targets.items[column].host))
        return IB_NO_ROUTE;
    if (s->turns && *withdrawn_at(s, at) >> i & 1)
        return IB_NO_ROUTE;
    return table_lft_port(s->installed[at], lid);
}

/* Whether hosts' routes now come into this switch: by any channel, or only from above. */
static bool hosts_arrive(const struct sorter *s, unsigned start, unsigned i, bool from_above)
{
    uint32_t n = 0;

    s->queue[n++] = (uint16_t)start;
    for (uint32_t done = 0; done < n; done++)
        for_each_channel (channel, s->routes, s->queue[done]) {
            if (channel->state == CHANNEL_DEAD || channel->to == start ||
                (done == 0 && from_above && channel->down) ||
                present_port(s, channel->to, i) != channel->far_port)
                continue;
            if (s->routes->switches[channel->to].sources)
                return true;
            s->queue[n++] = channel->to;
        }
    return false;
}

/* Whether what comes by this channel may go on along the new route. */
static bool new_route_fits(const struct sorter *s, const struct channel *in, uint32_t column)
{
    for (const struct channel *out; in->to != s->routes->targets.items[column].at; in = out) {
        out = routes_exit(s->routes, in->to, column);
        if (out->to == NO_SWITCH)
            break;
        if (!turns_add(s->turns, in, out))
            return false;
    }
    return true;
}

/* A switch from which hosts' routes come in by a turn that the new entry would not allow. */
static unsigned find_misfit_feeder(const struct sorter *s, unsigned at, unsigned i)
{
    for_each_channel (back, s->routes, at)
        if (back->state != CHANNEL_DEAD && present_port(s, back->to, i) == back->far_port &&
            (s->routes->switches[back->to].sources || hosts_arrive(s, back->to, i, false)) &&
            !new_route_fits(s, routes_reverse(s->routes, back),
                            s->columns[s->block * IB_LFT_BLOCK + i]))
            return back->to;
    return NO_SWITCH;
}

static bool entry_ready(const struct sorter *s, unsigned at, unsigned i, bool mind_turns)
{
    const struct routes *routes = s->routes;
    uint32_t column = s->columns[s->block * IB_LFT_BLOCK + i];
    bool valley = false;

    if (column == routes->targets.n || routes->targets.items[column].at == at)
        return true;
    const struct target target = routes->targets.items[column];
    const struct channel *first = routes_exit(routes, at, column), *in = first;

    while (!(s->pending[in->to] >> i & 1) && in->to != target.at) {
        const struct channel *out = routes_exit(routes, in->to, column);

        valley |= is_valley(in, out);
        in = out;
    }
    if (s->pending[in->to] >> i & 1)
        return false;
    if (!mind_turns || !target.host)
        return true;
    if (s->turns)
        return find_misfit_feeder(s, at, i) == NO_SWITCH;
    return (first->down && !valley) || !hosts_arrive(s, at, i, !valley);
}

/* Returns how many switches have an entry ready, and in *whole how many have all of theirs. */
static size_t find_ready(struct sorter *s, bool mind_turns, size_t *whole)
{
    size_t some = 0;

    *whole = 0;
    for_each_item (at, &s->stale[s->block]) {
        s->ready[*at] = 0;
        for (uint64_t left = s->pending[*at]; left; left &= left - 1)
            if (entry_ready(s, *at, (unsigned)__builtin_ctzll(left), mind_turns))
                s->ready[*at] |= left & -left;
        some += s->ready[*at] != 0;
        *whole += s->ready[*at] == s->pending[*at];
    }
    return some;
}

static void write_block(struct sorter *s, uint16_t at, uint32_t wave)
{
    struct block_write write = {.block = s->block, .wave = wave, .at = at};

    memcpy(write.ports, table_block(s->wanted[at], s->block), IB_LFT_BLOCK);
    for (uint64_t left = s->pending[at]; left; left &= left - 1)
        write.ports[__builtin_ctzll(left)] =
            (uint8_t)present_port(s, at, (unsigned)__builtin_ctzll(left));
    array_push(&s->writes, write);
}

/* Takes away the nearest old entries that bring hosts' routes to a switch. Returns whether there
 * were any. */
static bool withdraw_upstream(struct sorter *s, unsigned start, unsigned i, bool *touched)
{
    bool any = false;
    uint32_t n = 0;

    s->queue[n++] = (uint16_t)start;
    for (uint32_t done = 0; done < n; done++) {
        unsigned at = s->queue[done];

        if (s->pending[at] >> i & 1) {
            *withdrawn_at(s, at) |= UINT64_C(1) << i;
            any = touched[at] = true;
            continue;
        }
        for_each_channel (back, s->routes, at)
            if (back->state != CHANNEL_DEAD && present_port(s, back->to, i) == back->far_port)
                s->queue[n++] = back->to;
    }
    return any;
}

/* Each entry that is marked ready waits for an old one, which in turn waits for it. Returns whether
 * this wave has been spent on taking those away. */
static bool withdraw_misfits(struct sorter *s, uint32_t wave)
{
    bool *touched = xcalloc(s->routes->n_switches, sizeof(*touched)), any = false;

    for_each_item (at, &s->stale[s->block])
        for (uint64_t left = s->ready[*at]; left; left &= left - 1) {
            unsigned i = (unsigned)__builtin_ctzll(left), feeder = find_misfit_feeder(s, *at, i);

            any |= feeder != NO_SWITCH && withdraw_upstream(s, feeder, i, touched);
        }
    for_each_item (at, &s->stale[s->block])
        if (touched[*at])
            write_block(s, *at, wave);
    free(touched);
    return any;
}

static void write_wave(struct sorter *s, uint32_t wave)
{
    switch_list *stale = &s->stale[s->block];
    size_t whole, kept = 0;

    if (find_ready(s, s->turns || s->routes->rule == RULE_UP_DOWN, &whole) == 0) {
        find_ready(s, false, &whole);
        if (s->turns && withdraw_misfits(s, wave))
            return;
    }
    for_each_item (at, stale) {
        if (s->ready[*at] == s->pending[*at] ||
            (s->ready[*at] && (whole == 0 || wave >= PATIENT_WAVES))) {
            s->pending[*at] &= ~s->ready[*at];
            write_block(s, *at, wave);
        }
        if (s->pending[*at])
            stale->items[kept++] = *at;
    }
    stale->n = kept;
}

/* Writes the block without the routes that must go first. Returns whether it is then done. */
static bool break_routes(struct sorter *s, uint16_t at, const uint8_t *wanted)
{
    bool breaks = false, done = true;

    for (unsigned i = 0; i < IB_LFT_BLOCK; i++) {
        breaks |=
            present_port(s, at, i) != table_lft_port(s->installed[at], s->block * IB_LFT_BLOCK + i);
        done &= present_port(s, at, i) == wanted[i];
    }
    if (breaks || done)
        write_block(s, at, 0);
    return done;
}

/* Returns the entries that are pending on any switch. */
static uint64_t find_pending(struct sorter *s)
{
    uint64_t any = 0;

    for_each_item (at, &s->stale[s->block]) {
        const uint8_t *ports = table_block(s->wanted[*at], s->block);

        for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
            if (ports[i] != table_lft_port(s->installed[*at], s->block * IB_LFT_BLOCK + i))
                s->pending[*at] |= UINT64_C(1) << i;
        any |= s->pending[*at];
    }
    return any;
}

/* Adds the turns of an installed route. At one that does not fit, the last old entry on the way is
 * withdrawn: returns whether one was. */
static bool admit_old_route(struct sorter *s, unsigned at, unsigned i)
{
    const struct channel *in = NULL;
    unsigned last_old = NO_SWITCH;

    for (uint32_t hops = 0; hops < s->routes->n_switches; hops++, at = in->to) {
        const struct channel *out = routes_channel(s->routes, at, present_port(s, at, i));

        last_old = s->pending[at] >> i & 1 ? at : last_old;
        if (out->state == CHANNEL_DEAD)
            break;
        if (in && last_old != NO_SWITCH && !turns_add(s->turns, in, out)) {
            *withdrawn_at(s, last_old) |= UINT64_C(1) << i;
            return true;
        }
        in = out;
    }
    return false;
}

/* Returns how many entries of the block have to be withdrawn. */
static size_t admit_old_routes(struct sorter *s)
{
    const struct routes *routes = s->routes;
    size_t n = 0;

    for (uint64_t left = find_pending(s); left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctzll(left);
        uint32_t column = s->columns[s->block * IB_LFT_BLOCK + i];

        if (column < routes->targets.n && routes->targets.items[column].host)
            for (uint32_t at = 0; at < routes->n_switches; at++)
                n += routes->switches[at].sources && admit_old_route(s, at, i);
    }
    memset(s->pending, 0, routes->n_switches * sizeof(*s->pending));
    return n;
}

/* The new routes' turns and the tree's come first, and then as many of the old ones as fit. */
static void keep_turns(struct sorter *s, uint32_t n_blocks)
{
    const struct routes *routes = s->routes;
    size_t n_withdrawn = 0, most = routes->targets.n * routes->n_switches / ENTRIES_PER_WITHDRAWN;

    s->turns = turns_new(routes);
    s->withdrawn = xcalloc((size_t)n_blocks * routes->n_switches, sizeof(*s->withdrawn));
    multicast_add_turns(routes, s->turns);
    most = MAX(most, IB_LFT_BLOCK);
    for (s->block = 0; s->block < n_blocks && n_withdrawn <= most; s->block++)
        n_withdrawn += admit_old_routes(s);
    if (n_withdrawn > most) {
        turns_free(s->turns);
        s->turns = NULL;
    }
    s->first_wave = s->turns && n_withdrawn;
}

static void order_block(struct sorter *s)
{
    switch_list *stale = &s->stale[s->block];
    size_t kept = 0;

    find_pending(s);
    for_each_item (at, stale) {
        if (s->first_wave && break_routes(s, *at, table_block(s->wanted[*at], s->block)))
            s->pending[*at] = 0;
        else
            stale->items[kept++] = *at;
    }
    stale->n = kept;
    for (uint32_t wave = s->first_wave; stale->n; wave++)
        write_wave(s, wave);
    array_free(stale);
}

static uint32_t blocks_of(const struct node *node, uint32_t n_blocks)
{
    uint32_t capacity = (uint32_t)ib_get(node->switch_info, SI_LFT_CAP);

    return capacity ? MIN(n_blocks, (capacity - 1) / IB_LFT_BLOCK + 1) : n_blocks;
}

/* Lists the known blocks that are stale, and returns whether any block is unknown. */
static bool compare_table(struct sorter *s, unsigned at, uint32_t n_blocks)
{
    const struct table *lft = s->installed[at];
    bool unknown = false;

    for (uint32_t block = 0; block < n_blocks; block++)
        if (!(table_flags(lft, block) & BLOCK_KNOWN))
            unknown = true;
        else if (!table_certain(lft, block) || !table_same_block(lft, s->wanted[at], block))
            array_push(&s->stale[block], (uint16_t)at);
    return unknown;
}

/* An unknown block counts as blank. It has to wait its turn only if a known one of its number is
 * changing too, which spares a cold start all ordering. */
static void send_unknown(struct sorter *s, unsigned at, uint32_t n_blocks, route_write_sink *sink,
                         void *context)
{
    for (uint32_t block = 0; block < n_blocks; block++) {
        if (table_flags(s->installed[at], block) & BLOCK_KNOWN)
            continue;
        if (s->stale[block].n)
            array_push(&s->stale[block], (uint16_t)at);
        else
            sink(context, &(struct route_write){s->routes->switches[at].node, block, 0,
                                                table_block(s->wanted[at], block), s->wanted[at]});
    }
}

static void send_in_waves(const struct sorter *s, route_write_sink *sink, void *context)
{
    size_t sent = 0;

    for (uint32_t wave = 0; sent < s->writes.n; wave++)
        for_each_item (write, &s->writes)
            if (write->wave == wave) {
                sink(context, &(struct route_write){s->routes->switches[write->at].node,
                                                    write->block, wave, write->ports, NULL});
                sent++;
            }
}

void order_writes(const struct routes *routes, const struct subnet *subnet,
                  const struct lid_columns *lids, const struct wanted *wanted, bool break_first,
                  route_write_sink *sink, void *context)
{
    uint32_t n = routes->n_switches;
    struct sorter s = {.routes = routes,
                       .break_first = break_first,
                       .first_wave = break_first,
                       .installed = xcalloc(n, sizeof(*s.installed)),
                       .wanted = wanted->tables.items,
                       .columns = wanted->columns,
                       .stale = xcalloc(lids->n_blocks, sizeof(*s.stale)),
                       .pending = xcalloc(n, sizeof(*s.pending)),
                       .ready = xcalloc(n, sizeof(*s.ready)),
                       .queue = xcalloc(n, sizeof(*s.queue))};
    uint32_t *unknown_among = xcalloc(n, sizeof(*unknown_among)); /* By switch: blocks, or 0. */

    for (uint32_t at = 0; at < n; at++) {
        const struct node *node = subnet_node(subnet, routes->switches[at].node);

        if (!node || !routes->switches[at].reached)
            continue;
        s.installed[at] = node->ports[0].tables[TABLE_LFT];
        uint32_t n_blocks = blocks_of(node, lids->n_blocks);

        unknown_among[at] = compare_table(&s, at, n_blocks) ? MIN(n_blocks, lids->n_blocks_due) : 0;
    }
    for (uint32_t at = 0; at < n; at++)
        send_unknown(&s, at, unknown_among[at], sink, context);
    if (routes->multicast.form == MULTICAST_ONE_TREE && !break_first)
        keep_turns(&s, lids->n_blocks);
    for (s.block = 0; s.block < lids->n_blocks; s.block++)
        order_block(&s);
    send_in_waves(&s, sink, context);
    free(unknown_among);
    free(s.installed);
    free(s.stale);
    free(s.pending);
    free(s.ready);
    free(s.queue);
    turns_free(s.turns);
    free(s.withdrawn);
    array_free(&s.writes);
}
