/* The routes as they are stored. Each switch's blob holds its place in the graph, its cables, its
 * targets, its nominal row and its planned rates, and changes only with them. The subnet's blob
 * holds the patch, the slow channels and the rule for multicast. Release 0.1.0's blobs end after
 * the row and the patch. Every number is a base-128 varint, and each blob ends with a checksum. */
#include "engine.h"

#include <string.h>

enum { FORMAT = 1, CHECKSUM_SIZE = 8, SHORTEST_REPEAT = 8, RECENT_BITS = 12 };
enum { MOST_COLUMNS = 1 << 20 };
enum { BUILT_IN = 0x80, HAS_GAPS = 0x100 };              /* Added to a target's offset. */
enum { MAKESHIFT = 1, REPLAN_ADVISED = 2, ADOPTED = 4 }; /* These share a number. */

typedef ARRAY(uint8_t) bytes;

static void put(bytes *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        array_push(out, (uint8_t)(number | 0x80));
    array_push(out, (uint8_t)number);
}

static struct blob *seal(bytes *out)
{
    struct blob *blob = blob_new(NULL, out->n + CHECKSUM_SIZE);

    memcpy(blob->bytes, out->items, out->n);
    ib_put(blob->bytes + out->n, IB_FIELD(0, 64), hash_bytes(FORMAT, out->items, out->n));
    array_free(out);
    return blob;
}

static size_t common_length(const uint8_t *a, const uint8_t *b, size_t most)
{
    size_t length = 0;

    while (length + 32 <= most && memcmp(a + length, b + length, 32) == 0)
        length += 32;
    while (length < most && a[length] == b[length])
        length++;
    return length;
}

static void put_literals(bytes *out, const uint8_t *ports, size_t n)
{
    put(out, n);
    for (size_t i = 0; i < n; i++)
        array_push(out, ports[i]);
}

/* A tree's rows are nearly periodic, so a row is literal stretches between repeats of itself. */
static void put_row(bytes *out, const uint8_t *row, size_t n)
{
    uint32_t recent[1 << RECENT_BITS] = {0};
    size_t literal = 0;

    for (size_t at = 1; at + SHORTEST_REPEAT <= n;) {
        uint64_t word = ib_get(row + at, IB_FIELD(0, 64));
        uint32_t *seen = &recent[word * 0x9e3779b97f4a7c15u >> (64 - RECENT_BITS)];
        size_t from = *seen, length = common_length(row + from, row + at, n - at);

        *seen = (uint32_t)at;
        if (length < SHORTEST_REPEAT) {
            at++;
            continue;
        }
        put_literals(out, row + literal, at - literal);
        put(out, length);
        put(out, at - from);
        literal = at += length;
    }
    put_literals(out, row + literal, n - literal);
}

struct blob *memory_encode(const struct routes *routes)
{
    const uint64_t header[] = {FORMAT,
                               routes->n_switches,
                               routes->targets.n,
                               routes->engine,
                               routes->rule,
                               routes->leaf_width,
                               routes->count_switch_routes,
                               routes->bent,
                               routes->makeshift * MAKESHIFT |
                                   routes->replan_advised * REPLAN_ADVISED |
                                   routes->adopted * ADOPTED,
                               routes->options_digest,
                               routes->judged_closed,
                               routes->patch.n};
    bytes out = {0};

    for (size_t i = 0; i < COUNT_OF(header); i++)
        put(&out, header[i]);
    for_each_item (move, &routes->patch) {
        put(&out, move->at << 2 | move->cause << 1 | move->first);
        if (move->first)
            put(&out, move->column);
        put(&out, move->to);
    }
    put(&out, routes->slow.n);
    for_each_item (slow, &routes->slow) {
        put(&out, slow->at);
        put(&out, slow->port);
        put(&out, slow->rate);
        put(&out, slow->load);
    }
    put(&out, routes->multicast.form);
    put(&out, routes->multicast.cables.n);
    for_each_item (end, &routes->multicast.cables) {
        put(&out, end->at);
        put(&out, end->port);
    }
    return seal(&out);
}

void memory_encode_switches(const struct routes *routes, const struct blob **blobs)
{
    bytes *places = xcalloc(routes->n_switches, sizeof(*places));
    uint8_t *row = xcalloc(routes_row_size(routes), 1);

    for (size_t column = 0; column < routes->targets.n; column++) {
        struct target target = routes->targets.items[column];

        if (target.at == NO_SWITCH)
            continue;
        put(&places[target.at], column + 1);
        put(&places[target.at], target.port);
        put(&places[target.at], target.offset | (is_built_in_adapter(target) ? BUILT_IN : 0) |
                                    (target.has_gaps ? HAS_GAPS : 0));
    }
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        bytes out = {0};

        put(&out, at);
        put(&out, routes->switches[at].height);
        for_each_channel (channel, routes, at) {
            put(&out, channel->far_port << 1 | channel->planned);
            if (channel->far_port)
                put(&out, channel->to == NO_SWITCH ? at : channel->to);
        }
        for_each_item (byte, &places[at])
            array_push(&out, *byte);
        put(&out, 0);
        routes_read_row(routes, at, row);
        put_row(&out, row, routes->targets.n);
        for_each_channel (channel, routes, at)
            if (channel->far_port)
                put(&out, routes->rates[channel_index(routes, channel)].planned);
        cow_replace(&blobs[at], seal(&out));
        array_free(&places[at]);
    }
    free(places);
    free(row);
}

/* Once `bad` is set, every number reads as 0. */
struct reader {
    const uint8_t *at, *end;
    bool bad;
};

static struct reader unseal(const struct blob *blob)
{
    if (blob->size < CHECKSUM_SIZE)
        return (struct reader){.bad = true};
    size_t size = blob->size - CHECKSUM_SIZE;

    return (struct reader){blob->bytes, blob->bytes + size,
                           ib_get(blob->bytes + size, IB_FIELD(0, 64)) !=
                               hash_bytes(FORMAT, blob->bytes, size)};
}

static uint64_t get(struct reader *in, uint64_t most)
{
    uint64_t number = 0;

    for (unsigned shift = 0; !in->bad && in->at < in->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ & 0x80)
            continue;
        if (number <= most)
            return number;
        break;
    }
    in->bad = true;
    return 0;
}

static void get_row(struct reader *in, uint8_t *row, size_t n)
{
    for (size_t at = 0; !in->bad;) {
        size_t length = get(in, n - at);

        if ((in->bad |= length > (size_t)(in->end - in->at)))
            return;
        memcpy(row + at, in->at, length);
        in->at += length;
        if ((at += length) == n)
            return;
        size_t end = at + get(in, n - at), back = get(in, at), from = at - back;

        for (in->bad |= back == 0; !in->bad && at < end; at += length) {
            length = MIN(at - from, end - at);
            memcpy(row + at, row + from, length);
        }
    }
}

static void get_switch(struct reader *in, struct routes *routes, unsigned at, uint8_t *row)
{
    struct vertex *vertex = &routes->switches[at];

    vertex->height = (uint16_t)get(in, UINT16_MAX);
    for_each_channel (channel, routes, at) {
        uint64_t far = get(in, IB_MAX_PORTS << 1 | 1);
        unsigned to = far >> 1 ? (unsigned)get(in, routes->n_switches - 1) : at;

        channel->far_port = (uint8_t)(far >> 1);
        if (to == at || !routes->switches[to].node)
            continue;
        channel->to = (uint16_t)to;
        channel->planned = far & 1;
    }
    for (uint64_t column; (column = get(in, routes->targets.n));) {
        struct target *target = &routes->targets.items[column - 1];

        in->bad |= target->at != NO_SWITCH;
        target->at = (uint16_t)at;
        target->port = (uint8_t)get(in, vertex->n_ports);
        uint64_t offset = get(in, HAS_GAPS | UINT8_MAX);

        target->offset = offset % BUILT_IN;
        target->host = target->port != 0 && !(offset & BUILT_IN);
        target->has_gaps = offset & HAS_GAPS;
        vertex->hosts += target->host && target->offset == 0;
    }
    get_row(in, row, routes->targets.n);
    routes_write_row(routes, at, row);
    if (in->at == in->end)
        return;
    for_each_channel (channel, routes, at)
        if (channel->far_port)
            routes->rates[channel_index(routes, channel)].planned = (uint16_t)get(in, UINT16_MAX);
}

static bool makes_sense(const struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (channel->to != NO_SWITCH &&
                (routes_reverse(routes, channel)->to != at ||
                 routes_reverse(routes, channel)->far_port != channel->port))
                return false;
    for (uint32_t column = 0; column < routes->targets.n; column++) {
        struct target target = routes->targets.items[column];

        if (target.at != NO_SWITCH && routes_port(routes, target.at, column) != target.port)
            return false;
    }
    return true;
}

static bool get_switches(struct routes *routes, const struct subnet *subnet)
{
    struct reader *readers = xcalloc(routes->n_switches, sizeof(*readers));
    uint8_t *row = xcalloc(routes_row_size(routes), 1);
    bool good = true;

    memset(row, IB_NO_ROUTE, routes_row_size(routes));
    for_each_switch (node, subnet) {
        if (!node->nominal_routes)
            continue;
        struct reader in = unseal(node->nominal_routes);
        uint64_t at = get(&in, routes->n_switches - 1);

        good &= !in.bad && !routes->switches[at].node;
        routes->switches[at] = (struct vertex){.node = node->id, .n_ports = node->n_ports};
        readers[at] = in;
    }
    routes_make_channels(routes);
    routes_make_columns(routes, 0);
    for (uint32_t at = 0; good && at < routes->n_switches; at++)
        if (routes->switches[at].node) {
            get_switch(&readers[at], routes, at, row);
            good = !readers[at].bad && readers[at].at == readers[at].end;
        }
    free(readers);
    free(row);
    return good;
}

/* The moves do not say what they replace: see lay_patch. */
static void get_patch(struct reader *in, struct routes *routes)
{
    struct move move = {0};

    for (uint64_t left = get(in, UINT32_MAX); left > 0 && !in->bad; left--) {
        uint64_t head = get(in, (routes->n_switches - 1) << 2 | 3);

        move.at = (uint16_t)(head >> 2);
        move.cause = head & 2;
        move.first = head & 1;
        in->bad |= routes->patch.n == 0 && !move.first;
        if (move.first)
            move.column = (uint32_t)get(in, MOST_COLUMNS);
        move.to = (uint8_t)get(in, IB_NO_ROUTE);
        array_push(&routes->patch, move);
    }
}

static bool lay_patch(struct routes *routes)
{
    for_each_item (move, &routes->patch) {
        if (move->column >= routes->targets.n)
            return false;
        move->from = routes_port(routes, move->at, move->column);
        routes_set_port(routes, move->at, move->column, move->to);
    }
    return true;
}

static void get_slow_channels(struct reader *in, struct routes *routes)
{
    for (uint64_t left = get(in, UINT32_MAX); left > 0 && !in->bad; left--) {
        struct slow_channel slow = {.at = (uint16_t)get(in, routes->n_switches - 1)};

        slow.port = (uint8_t)get(in, IB_MAX_PORTS);
        slow.rate = (uint16_t)get(in, UINT16_MAX);
        slow.load = (uint32_t)get(in, UINT32_MAX);
        array_push(&routes->slow, slow);
    }
}

static void get_multicast(struct reader *in, struct routes *routes)
{
    routes->multicast.form = (uint8_t)get(in, MULTICAST_FORMS - 1);
    for (uint64_t left = get(in, routes->n_switches); left > 0 && !in->bad; left--) {
        struct cable_end end = {.at = (uint16_t)get(in, routes->n_switches - 1)};

        end.port = (uint8_t)get(in, IB_MAX_PORTS);
        array_push(&routes->multicast.cables, end);
    }
}

/* What the subnet's own blob holds, or NULL. */
static struct routes *decode_subnet_blob(const struct subnet *subnet, uint32_t *n_columns)
{
    if (!subnet->router_memory)
        return NULL;
    struct reader in = unseal(subnet->router_memory);
    uint64_t format = get(&in, FORMAT), n_switches = get(&in, NO_SWITCH);

    *n_columns = (uint32_t)get(&in, MOST_COLUMNS);
    if (format != FORMAT || n_switches == 0 || *n_columns == 0)
        return NULL;
    struct routes *routes = routes_new((uint32_t)n_switches);

    routes->engine = (uint8_t)get(&in, ENGINES - 1);
    routes->rule = (uint8_t)get(&in, RULES - 1);
    routes->leaf_width = (uint8_t)get(&in, IB_MAX_PORTS);
    routes->count_switch_routes = get(&in, 1);
    routes->bent = get(&in, routes->rule == RULE_UP_DOWN);
    uint64_t flags = get(&in, MAKESHIFT | REPLAN_ADVISED | ADOPTED);

    routes->makeshift = flags & MAKESHIFT;
    routes->replan_advised = flags & REPLAN_ADVISED;
    routes->adopted = flags & ADOPTED;
    routes->options_digest = get(&in, UINT64_MAX);
    routes->judged_closed = (uint32_t)get(&in, UINT32_MAX);
    get_patch(&in, routes);
    if (in.at != in.end) {
        get_slow_channels(&in, routes);
        get_multicast(&in, routes);
    }
    if (!in.bad && in.at == in.end)
        return routes;
    routes_free(routes);
    return NULL;
}

struct routes *memory_decode(const struct subnet *subnet)
{
    uint32_t n_columns = 0;
    struct routes *routes = decode_subnet_blob(subnet, &n_columns);

    if (!routes)
        return NULL;
    while (routes->targets.n < n_columns)
        array_push(&routes->targets, (struct target){.at = NO_SWITCH});
    if (!get_switches(routes, subnet) || !lay_patch(routes) || !makes_sense(routes)) {
        routes_free(routes);
        return NULL;
    }
    routes_orient(routes);
    return routes;
}

/* Only the first two numbers of a switch's blob are read, and its checksum is left to the router.
 */
struct multicast_rule route_multicast_rule(const struct subnet *subnet)
{
    uint32_t n_columns = 0;
    struct routes *routes = decode_subnet_blob(subnet, &n_columns);
    struct multicast_rule rule = {.form = routes ? routes->multicast.form : MULTICAST_ANY};

    if (!routes)
        return rule;
    if (rule.form == MULTICAST_UP_DOWN)
        rule.heights = xcalloc(subnet->node_limit, sizeof(*rule.heights));
    for_each_switch (node, subnet) {
        const struct blob *blob = node->nominal_routes;

        if (!blob)
            continue;
        struct reader in = {blob->bytes, blob->bytes + blob->size, false};

        routes->switches[get(&in, routes->n_switches - 1)].node = node->id;
        if (rule.heights)
            rule.heights[node->id] = (uint16_t)get(&in, UINT16_MAX);
    }
    for_each_item (end, &routes->multicast.cables)
        if (routes->switches[end->at].node)
            array_push(&rule.cables, (struct port_ref){routes->switches[end->at].node, end->port});
    routes_free(routes);
    return rule;
}
