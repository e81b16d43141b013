/* The verifier. It believes nothing that an engine says, and only follows the entries. */
#include "tile.h"

#include <string.h>

/* One switch in the column being followed. */
struct step {
    uint32_t channel, flow;
    uint16_t next, feeders;
    uint8_t port;
    bool down;
};

static void blame(struct verdict *verdict, uint64_t *count, unsigned at, uint32_t column)
{
    ++*count;
    verdict->at = (uint16_t)at;
    verdict->column = column;
}

/* A route's last switch leads to the spare step after the others. */
static void read_column(const struct routes *routes, uint32_t column, const uint8_t *ports,
                        struct step *restrict steps, struct verdict *verdict)
{
    const uint32_t n = routes->n_switches, counts = column_counts(routes, column);
    const unsigned home = routes->targets.items[column].at;

    for (uint32_t at = 0; at < n; at++) {
        const struct channel *out = routes_channel(routes, at, at == home ? 0 : ports[at * TILE]);
        struct step *step = &steps[at];

        step->channel = channel_index(routes, out);
        step->flow = counts * routes->switches[at].sources;
        step->next = MIN(out->to, (uint16_t)n);
        step->port = out->port;
        step->down = out->down;
        steps[step->next].feeders++;
        if (out->state == CHANNEL_DEAD && at != home && routes->switches[at].reached) {
            blame(verdict, &verdict->dead_ends, at, column);
            verdict->blanks += !out->far_port;
        }
    }
}

/* Each switch passes its flow on once all that feed it have; those that never can are on a loop. */
static void follow_column(struct routes *routes, uint32_t column, struct step *restrict steps,
                          struct verdict *verdict)
{
    const uint32_t n = routes->n_switches, turn_words = routes->turn_words;
    const bool to_host = routes->targets.items[column].host;
    uint32_t *restrict load = routes->load, passed = 0;
    uint64_t *restrict turns = routes->turns;

    for (uint32_t start = 0; start < n; start++)
        for (uint32_t at = start; at <= start && steps[at].feeders == 0; at = steps[at].next) {
            const struct step *step = &steps[at];
            struct step *next = &steps[step->next];

            passed++;
            next->feeders--;
            if (step->flow == 0 || step->next == n)
                continue;
            next->flow += step->flow;
            load[step->channel] += step->flow;
            if (next->next == n || !to_host)
                continue;
            turns[step->channel * turn_words + next->port / 64] |= UINT64_C(1) << next->port % 64;
            if (step->down && !next->down)
                routes->valleys += step->flow;
        }
    for (uint32_t at = 0; passed < n && at < n; at++) {
        if (steps[at].feeders)
            blame(verdict, &verdict->loops, at, column);
        steps[at].feeders = 0;
    }
}

struct verdict verify_all(struct routes *routes)
{
    struct verdict verdict = {0};
    struct step *steps = xcalloc(routes->n_switches + 1, sizeof(*steps));
    uint8_t *tile = xcalloc(routes->n_switches, TILE);
    struct tile_sweep *sweep = routes->rule == RULE_UP_DOWN ? tile_sweep_new(routes) : NULL;

    memset(routes->load, 0, routes->n_channels * sizeof(*routes->load));
    memset(routes->turns, 0, routes_turns_size(routes));
    routes->valleys = 0;
    for (uint32_t first = 0; first < routes->targets.n; first += TILE) {
        for (uint32_t at = 0; at < routes->n_switches; at++)
            memcpy(tile + at * TILE, routes_page(routes, at, first) + first % PAGE_BYTES, TILE);
        uint64_t done = sweep ? tile_sweep(sweep, first, tile) : 0;

        for (uint32_t i = 0; i < TILE && first + i < routes->targets.n; i++) {
            if (done >> i & 1 || !column_is_routed(routes, first + i))
                continue;
            read_column(routes, first + i, tile + i, steps, &verdict);
            follow_column(routes, first + i, steps, &verdict);
        }
    }
    tile_sweep_end(sweep);
    free(steps);
    free(tile);
    return verdict;
}

bool verify_route(const struct routes *routes, unsigned at, uint32_t column)
{
    for (uint32_t hops = 0; at != routes->targets.items[column].at; hops++) {
        const struct channel *out = routes_exit(routes, at, column);

        if (out->state == CHANNEL_DEAD || hops == routes->n_switches)
            return false;
        at = out->to;
    }
    return true;
}

void verify_count_route(struct routes *routes, unsigned at, uint32_t column, int sources)
{
    const struct target target = routes->targets.items[column];
    const struct channel *in = NULL;

    if (sources == 0 || !column_counts(routes, column))
        return;
    for (uint32_t hops = 0; at != target.at && hops < routes->n_switches; hops++) {
        const struct channel *out = routes_exit(routes, at, column);

        if (out->to == NO_SWITCH)
            return;
        routes->load[channel_index(routes, out)] += (uint32_t)sources;
        if (in && target.host && is_valley(in, out))
            routes->valleys += sources;
        in = out;
        at = out->to;
    }
}

/* The lowest port from `port` on that routes take after this channel; 0 if there is none. */
static unsigned next_turn(const struct routes *routes, uint32_t channel, unsigned port)
{
    for (; port < routes->turn_words * 64; port = (port | 63) + 1) {
        uint64_t word = routes->turns[channel * routes->turn_words + port / 64] >> port % 64;

        if (word)
            return port + (unsigned)__builtin_ctzll(word);
    }
    return 0;
}

uint32_t verify_credit_loop(const struct routes *routes, uint32_t *cycle)
{
    enum { UNSEEN, ON_PATH, CLEARED };
    uint8_t *mark = xcalloc(routes->n_channels, 1), *tried = xcalloc(routes->n_channels, 1);
    uint32_t *path = xcalloc(routes->n_channels, sizeof(*path)), length = 0;

    for (uint32_t root = 0; root < routes->n_channels && length == 0; root++) {
        uint32_t depth = mark[root] == UNSEEN;

        for (path[0] = root; depth > 0 && length == 0;) {
            uint32_t at = path[depth - 1];
            unsigned port = next_turn(routes, at, tried[at] + 1u);

            mark[at] = port ? ON_PATH : CLEARED;
            tried[at] = (uint8_t)port;
            if (port == 0) {
                depth--;
                continue;
            }
            uint32_t next = routes->switches[routes->channels[at].to].first + port;

            if (mark[next] == UNSEEN)
                path[depth++] = next;
            if (mark[next] != ON_PATH)
                continue;
            for (length = 1; path[depth - length] != next;)
                length++;
            if (cycle)
                memcpy(cycle, path + depth - length, length * sizeof(*cycle));
        }
    }
    free(mark);
    free(tried);
    free(path);
    return length;
}

float verify_busiest(const struct routes *routes)
{
    float busiest = 0;

    for (uint32_t i = 0; i < routes->n_channels; i++)
        busiest = MAX(busiest, channel_strain(routes, i, 0));
    return busiest;
}

float verify_peak(const struct routes *routes, const struct channel *first, uint32_t column,
                  uint32_t more)
{
    float peak = 0;

    for (const struct channel *out = first;; out = routes_exit(routes, out->to, column)) {
        peak = MAX(peak, channel_strain(routes, channel_index(routes, out), more));
        if (out->to == routes->targets.items[column].at)
            return peak;
    }
}
