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
    struct routes *routes;
    const struct table **installed; /* By switch. */
    uint32_t *columns;              /* By LID; a blank one for LIDs without a route. */
    switch_list *stale;             /* By block: switches that hold something else. */
    uint32_t block;
    uint64_t *pending, *ready; /* By switch: entries of this block. */
    uint16_t *queue;
    ARRAY(struct block_write) writes;
};

static void wanted_block(const struct sorter *s, unsigned at, uint32_t block, uint8_t *ports)
{
    const uint8_t *row = routes_entry(s->routes, at, 0);
    const uint32_t *columns = s->columns + block * IB_LFT_BLOCK;

#pragma GCC unroll 16
    for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
        ports[i] = row[columns[i]];
}

/* The entry that the switch holds after the waves so far. */
static unsigned present_port(const struct sorter *s, unsigned at, unsigned i)
{
    unsigned lid = s->block * IB_LFT_BLOCK + i;

    return s->pending[at] >> i & 1 ? s->installed[at]->bytes[lid]
                                   : *routes_entry(s->routes, at, s->columns[lid]);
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
    if (!mind_turns || target.port == 0 || (first->down && !valley))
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

static void write_wave(struct sorter *s, uint32_t wave)
{
    switch_list *stale = &s->stale[s->block];
    size_t whole, kept = 0;

    if (find_ready(s, s->routes->rule == RULE_UP_DOWN, &whole) == 0)
        find_ready(s, false, &whole);
    for_each_item (at, stale) {
        struct block_write write = {.block = s->block, .wave = wave, .at = *at};

        if (s->ready[*at] == s->pending[*at] ||
            (s->ready[*at] && (whole == 0 || wave >= PATIENT_WAVES))) {
            s->pending[*at] &= ~s->ready[*at];
            wanted_block(s, *at, s->block, write.ports);
            for (uint64_t left = s->pending[*at]; left; left &= left - 1)
                write.ports[__builtin_ctzll(left)] =
                    (uint8_t)present_port(s, *at, (unsigned)__builtin_ctzll(left));
            array_push(&s->writes, write);
        }
        if (s->pending[*at])
            stale->items[kept++] = *at;
    }
    stale->n = kept;
}

static void order_block(struct sorter *s, uint32_t first_wave)
{
    for_each_item (at, &s->stale[s->block]) {
        const uint8_t *old = table_block(s->installed[*at], s->block);
        uint8_t ports[IB_LFT_BLOCK];

        wanted_block(s, *at, s->block, ports);
        for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
            s->pending[*at] |= (uint64_t)(old[i] != ports[i]) << i;
    }
    for (uint32_t wave = first_wave; s->stale[s->block].n; wave++)
        write_wave(s, wave);
    array_free(&s->stale[s->block]);
}

/* Nothing is known of what an unknown block would break, so it goes at once. Returns whether any
 * did. */
static bool compare_table(struct sorter *s, const struct node *node, unsigned at, uint32_t n_blocks,
                          route_write_sink *sink, void *context)
{
    const struct table *lft = s->installed[at];
    uint32_t capacity = (uint32_t)ib_get(node->switch_info, SI_LFT_CAP);
    bool sent = false, stale = false;

    if (capacity)
        n_blocks = MIN(n_blocks, (capacity - 1) / IB_LFT_BLOCK + 1);
    for (uint32_t block = 0; block < n_blocks; block++) {
        uint8_t ports[IB_LFT_BLOCK];

        wanted_block(s, at, block, ports);
        if (!(table_flags(lft, block) & BLOCK_KNOWN)) {
            sink(context, node->id, block, 0, ports);
            sent = true;
        } else if (!table_certain(lft, block) ||
                   memcmp(table_block(lft, block), ports, IB_LFT_BLOCK) != 0) {
            array_push(&s->stale[block], (uint16_t)at);
            stale = true;
        }
    }
    s->routes->switches[at].changed = sent || stale;
    return sent;
}

static void send_in_waves(const struct sorter *s, route_write_sink *sink, void *context)
{
    size_t sent = 0;

    for (uint32_t wave = 0; sent < s->writes.n; wave++)
        for_each_item (write, &s->writes)
            if (write->wave == wave) {
                sink(context, s->routes->switches[write->at].node, write->block, wave,
                     write->ports);
                sent++;
            }
}

void order_writes(struct routes *routes, const struct subnet *subnet,
                  const struct lid_columns *lids, route_write_sink *sink, void *context)
{
    uint32_t n = routes->n_switches, n_lids = lids->n_blocks * IB_LFT_BLOCK;
    struct sorter s = {.routes = routes,
                       .installed = xcalloc(n, sizeof(*s.installed)),
                       .columns = xcalloc(n_lids, sizeof(*s.columns)),
                       .stale = xcalloc(lids->n_blocks, sizeof(*s.stale)),
                       .pending = xcalloc(n, sizeof(*s.pending)),
                       .ready = xcalloc(n, sizeof(*s.ready)),
                       .queue = xcalloc(n, sizeof(*s.queue))};
    bool sent = false;

    for (uint32_t lid = 0; lid < n_lids; lid++)
        s.columns[lid] = MIN(lids->of[lid], (uint32_t)routes->targets.n);
    for (uint32_t at = 0; at < n; at++) {
        const struct node *node = subnet_node(subnet, routes->switches[at].node);

        if (!routes->switches[at].reached || !routes->switches[at].changed)
            continue;
        s.installed[at] = node->ports[0].tables[TABLE_LFT];
        sent |= compare_table(&s, node, at, lids->n_blocks, sink, context);
    }
    for (s.block = 0; s.block < lids->n_blocks; s.block++)
        order_block(&s, sent);
    send_in_waves(&s, sink, context);
    free(s.installed);
    free(s.columns);
    free(s.stale);
    free(s.pending);
    free(s.ready);
    free(s.queue);
    array_free(&s.writes);
}
