/* The channels are kept in a topological order, so most turns are judged by comparing two ranks.
 * A turn against the order costs a search of the channels that lie between its two. */
#include "turns.h"

#include <string.h>

/* Steps of searching, after which the order is left as it is: this bounds a plan's time. */
#define SEARCH_BUDGET UINT64_C(400000000)

struct turns {
    const struct routes *routes;
    uint64_t *taken, *refused; /* Laid out as the verifier's. */
    uint32_t *rank, *by_rank, *found;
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
    memcpy(turns->taken, routes->turns, n_words * sizeof(uint64_t));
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

/* Marks what `from` leads to below the rank of `goal`. True, with nothing marked, if that includes
 * the goal. */
static bool leads_to(struct turns *turns, uint32_t from, uint32_t goal)
{
    uint32_t n = 0, next[IB_MAX_PORTS + 1];

    turns->is_found[turns->found[n++] = from] = true;
    for (uint32_t done = 0; done < n && !turns->is_found[goal]; done++)
        for (unsigned i = followers(turns, turns->found[done], next); i-- > 0; turns->steps++)
            if (!turns->is_found[next[i]] && turns->rank[next[i]] <= turns->rank[goal])
                turns->is_found[turns->found[n++] = next[i]] = true;
    if (!turns->is_found[goal])
        return false;
    while (n > 0)
        turns->is_found[turns->found[--n]] = false;
    return true;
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
    turns->steps += high - low;
}

bool turns_add(struct turns *turns, const struct channel *in, const struct channel *out)
{
    uint32_t from = channel_index(turns->routes, in), to = channel_index(turns->routes, out);
    size_t word = (size_t)from * turns->routes->turn_words + out->port / 64;
    uint64_t bit = UINT64_C(1) << out->port % 64;

    if (turns->rank[from] > turns->rank[to]) {
        if (turns->refused[word] & bit || turns->steps > SEARCH_BUDGET ||
            leads_to(turns, to, from)) {
            turns->refused[word] |= bit;
            return false;
        }
        move_found_last(turns, turns->rank[to], turns->rank[from]);
    }
    turns->taken[word] |= bit;
    return true;
}

uint32_t turns_rank(const struct turns *turns, const struct channel *channel)
{
    return turns->rank[channel_index(turns->routes, channel)];
}
