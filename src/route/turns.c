/* The channels are kept in a topological order, so most turns are judged by comparing two ranks.
 * A turn against the order costs a search of the channels that lie between its two. */
#include "turns.h"

#include <string.h>

/* Steps of searching, after which the order is left as it is: this bounds a plan's time. */
#define SEARCH_BUDGET UINT64_C(400000000)

struct turns {
    const struct routes *routes;
    uint64_t *taken, *refused; /* Laid out as the verifier's. */
    uint32_t *rank, *by_rank, *found, n_found;
    bool *is_found;
    uint64_t steps;
};

/* Lists the channels that may follow this one; returns how many. */
static unsigned followers(const struct turns *turns, uint32_t channel, uint32_t *out)
{
    const struct routes *routes = turns->routes;
    unsigned n = 0;

    for (unsigned i = 0; i < routes->turn_words; i++)
        for (uint64_t word = turns->taken[channel * routes->turn_words + i]; word; word &= word - 1)
            out[n++] = routes->switches[routes->channels[channel].to].first + i * 64 +
                       (unsigned)__builtin_ctzll(word);
    return n;
}

static void sort_channels(struct turns *turns)
{
    uint32_t n_channels = turns->routes->n_channels, n = 0, next[IB_MAX_PORTS + 1];
    uint32_t *waiting = xcalloc(n_channels, sizeof(*waiting));

    for (uint32_t channel = 0; channel < n_channels; channel++)
        for (unsigned i = followers(turns, channel, next); i-- > 0;)
            waiting[next[i]]++;
    for (uint32_t channel = 0; channel < n_channels; channel++)
        if (waiting[channel] == 0 && turns->routes->channels[channel].to != NO_SWITCH)
            turns->by_rank[n++] = channel;
    for (uint32_t rank = 0; rank < n; rank++) {
        turns->rank[turns->by_rank[rank]] = rank;
        for (unsigned i = followers(turns, turns->by_rank[rank], next); i-- > 0;)
            if (--waiting[next[i]] == 0)
                turns->by_rank[n++] = next[i];
    }
    free(waiting);
}

static size_t word_of(const struct turns *turns, const struct channel *in,
                      const struct channel *out)
{
    return (size_t)channel_index(turns->routes, in) * turns->routes->turn_words + out->port / 64;
}

static uint64_t bit_of(const struct channel *out)
{
    return UINT64_C(1) << out->port % 64;
}

static void forget_channel(struct turns *turns, unsigned at, const struct channel *out)
{
    for_each_channel (back, turns->routes, at)
        if (back->to != NO_SWITCH)
            turns->taken[word_of(turns, routes_reverse(turns->routes, back), out)] &= ~bit_of(out);
}

struct turns *turns_new(const struct routes *routes)
{
    struct turns *turns = xcalloc(1, sizeof(*turns));
    size_t n = routes->n_channels, n_words = n * routes->turn_words;

    *turns = (struct turns){.routes = routes,
                            .taken = xcalloc(n_words, sizeof(uint64_t)),
                            .refused = xcalloc(n_words, sizeof(uint64_t)),
                            .rank = xcalloc(n, sizeof(uint32_t)),
                            .by_rank = xcalloc(n, sizeof(uint32_t)),
                            .found = xcalloc(n, sizeof(uint32_t)),
                            .is_found = xcalloc(n, sizeof(bool))};
    memcpy(turns->taken, routes->turns, routes_turns_size(routes));
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (out, routes, at)
            if (out->to != NO_SWITCH && out->state != CHANNEL_OPEN)
                forget_channel(turns, at, out);
    sort_channels(turns);
    return turns;
}

void turns_free(struct turns *turns)
{
    if (!turns)
        return;
    free(turns->taken);
    free(turns->refused);
    free(turns->rank);
    free(turns->by_rank);
    free(turns->found);
    free(turns->is_found);
    free(turns);
}

/* The order stays: it suits an empty set as well as any. */
void turns_clear(struct turns *turns)
{
    memset(turns->taken, 0, routes_turns_size(turns->routes));
    memset(turns->refused, 0, routes_turns_size(turns->routes));
}

void turns_copy(struct turns *turns, const struct turns *from)
{
    memcpy(turns->taken, from->taken, routes_turns_size(turns->routes));
    memcpy(turns->refused, from->refused, routes_turns_size(turns->routes));
    memcpy(turns->rank, from->rank, turns->routes->n_channels * sizeof(*turns->rank));
    memcpy(turns->by_rank, from->by_rank, turns->routes->n_channels * sizeof(*turns->by_rank));
}

bool turns_has(const struct turns *turns, const struct channel *in, const struct channel *out)
{
    return turns->taken[word_of(turns, in, out)] & bit_of(out);
}

/* Marks what `from` leads to, up to the rank of `goal`, and returns whether that includes it. */
static bool leads_to(struct turns *turns, uint32_t from, uint32_t goal)
{
    uint32_t next[IB_MAX_PORTS + 1];

    while (turns->n_found > 0)
        turns->is_found[turns->found[--turns->n_found]] = false;
    turns->is_found[turns->found[turns->n_found++] = from] = true;
    for (uint32_t done = 0; done < turns->n_found && !turns->is_found[goal]; done++)
        for (unsigned i = followers(turns, turns->found[done], next); i-- > 0; turns->steps++)
            if (!turns->is_found[next[i]] && turns->rank[next[i]] <= turns->rank[goal])
                turns->is_found[turns->found[turns->n_found++] = next[i]] = true;
    return turns->is_found[goal];
}

/* Moves the marked channels to the end of a range of ranks, keeping their order. */
static void move_found_last(struct turns *turns, uint32_t low, uint32_t high)
{
    uint32_t n_found = 0, kept = low;

    for (uint32_t rank = low; rank <= high; rank++) {
        uint32_t channel = turns->by_rank[rank];

        if (turns->is_found[channel])
            turns->found[n_found++] = channel;
        else
            turns->by_rank[kept++] = channel;
        turns->is_found[channel] = false;
    }
    memcpy(turns->by_rank + kept, turns->found, n_found * sizeof(*turns->found));
    for (uint32_t rank = low; rank <= high; rank++)
        turns->rank[turns->by_rank[rank]] = rank;
    turns->n_found = 0;
    turns->steps += high - low;
}

static bool allows(struct turns *turns, const struct channel *in, const struct channel *out)
{
    uint32_t from = channel_index(turns->routes, in), to = channel_index(turns->routes, out);
    uint64_t *refused = &turns->refused[word_of(turns, in, out)];

    if (turns->rank[from] < turns->rank[to])
        return true;
    if (!(*refused & bit_of(out)) && (turns->steps > SEARCH_BUDGET || leads_to(turns, to, from)))
        *refused |= bit_of(out);
    return !(*refused & bit_of(out));
}

bool turns_add(struct turns *turns, const struct channel *in, const struct channel *out)
{
    uint32_t from = channel_index(turns->routes, in), to = channel_index(turns->routes, out);

    if (!allows(turns, in, out))
        return false;
    if (turns->rank[from] > turns->rank[to])
        move_found_last(turns, turns->rank[to], turns->rank[from]);
    turns->taken[word_of(turns, in, out)] |= bit_of(out);
    return true;
}

void turns_remove(struct turns *turns, const struct channel *in, const struct channel *out)
{
    turns->taken[word_of(turns, in, out)] &= ~bit_of(out);
}

/* One channel of a path, in a breadth-first search. The first stands for the start. */
struct stride {
    const struct channel *channel;
    uint32_t previous;
    uint16_t at;
};

static bool path_visits(const struct stride *strides, uint32_t last, unsigned at)
{
    for (; last > 0; last = strides[last].previous)
        if (strides[last].at == at)
            return true;
    return strides[0].at == at;
}

static bool take_path(struct turns *turns, const struct stride *strides, uint32_t last,
                      uint8_t *pins)
{
    for (uint32_t i = last; strides[i].previous > 0; i = strides[i].previous)
        if (!turns_add(turns, strides[strides[i].previous].channel, strides[i].channel))
            return false;
    for (uint32_t i = last; i > 0; i = strides[i].previous)
        pins[strides[strides[i].previous].at] = strides[i].channel->port;
    return true;
}

bool turns_pin_path(struct turns *turns, unsigned from, unsigned home, uint8_t *pins)
{
    const struct routes *routes = turns->routes;
    struct stride *strides = xcalloc(routes->n_channels + 1, sizeof(*strides));
    bool *seen = xcalloc(routes->n_channels, sizeof(*seen)), found = false;
    uint32_t n = 0;

    strides[n++].at = (uint16_t)from;
    for (uint32_t i = 0; i < n && !found; i++) {
        unsigned at = strides[i].at;

        if (at == home) {
            found = take_path(turns, strides, i, pins);
            continue;
        }
        for_each_channel (out, routes, at)
            if (!seen[channel_index(routes, out)] && channel_open(routes, out, home) &&
                (!pins[at] || pins[at] == out->port) && !path_visits(strides, i, out->to) &&
                (i == 0 || allows(turns, strides[i].channel, out))) {
                seen[channel_index(routes, out)] = true;
                strides[n++] = (struct stride){out, i, out->to};
            }
    }
    free(strides);
    free(seen);
    return found;
}
