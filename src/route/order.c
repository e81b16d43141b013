/* The order of writes. An entry is written only once its whole new route is in place, so a packet
 * follows old entries and then new ones, and cannot circle. Under RULE_UP_DOWN it also waits until
 * no host's old route would run into it and take a turn from down to up. Blocks of different
 * numbers share no route, so each number is ordered by itself. */
#include "routes.h"

#include <string.h>

/* Until this wave, blocks wait to be written whole if any other can go meanwhile. */
enum { PATIENT_WAVES = 8 };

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
    ARRAY(struct block_write) writes;
};

/* The entry that the switch holds after the waves so far. */
static unsigned present_port(const struct sorter *s, unsigned at, unsigned i)
{
    unsigned lid = s->block * IB_LFT_BLOCK + i;
    uint32_t column = s->columns[lid];

    if (!(s->pending[at] >> i & 1))
        return routes_port(s->routes, at, column);
    if (s->break_first && (column == s->routes->targets.n || s->routes->targets.items[column].host))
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
    if (!mind_turns || !target.host || (first->down && !valley))
        return true;
    return !hosts_arrive(s, at, i, !valley);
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

static void write_wave(struct sorter *s, uint32_t wave)
{
    switch_list *stale = &s->stale[s->block];
    size_t whole, kept = 0;

    if (find_ready(s, s->routes->rule == RULE_UP_DOWN, &whole) == 0)
        find_ready(s, false, &whole);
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

/* Writes the block with its changing routes to hosts taken away. Returns whether it is then done.
 */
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

static void order_block(struct sorter *s)
{
    switch_list *stale = &s->stale[s->block];
    size_t kept = 0;

    for_each_item (at, stale) {
        const uint8_t *ports = table_block(s->wanted[*at], s->block);

        for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
            if (ports[i] != table_lft_port(s->installed[*at], s->block * IB_LFT_BLOCK + i))
                s->pending[*at] |= UINT64_C(1) << i;
        if (s->break_first && break_routes(s, *at, ports))
            s->pending[*at] = 0;
        else
            stale->items[kept++] = *at;
    }
    stale->n = kept;
    for (uint32_t wave = s->break_first; stale->n; wave++)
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
    for (s.block = 0; s.block < lids->n_blocks; s.block++)
        order_block(&s);
    send_in_waves(&s, sink, context);
    free(unknown_among);
    free(s.installed);
    free(s.stale);
    free(s.pending);
    free(s.ready);
    free(s.queue);
    array_free(&s.writes);
}
