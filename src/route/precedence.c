#include "precedence.h"

typedef void turn_visitor(void *context, struct place place, const struct channel *in,
                          const struct channel *out);

/* Each turn of hosts' routes, once for each column that takes it, up to any closed channel. */
static void visit_turns(const struct routes *routes, turn_visitor *visit, void *context)
{
    uint32_t *seen_in = xcalloc(routes->n_switches, sizeof(*seen_in)); /* A column, plus one. */

    for (uint32_t column = 0; column < routes->targets.n; column++) {
        const struct target target = routes->targets.items[column];

        if (!target.host || !column_is_routed(routes, column))
            continue;
        for (uint32_t source = 0; source < routes->n_switches; source++)
            for (unsigned at = source;
                 routes->switches[source].sources && at != target.at && seen_in[at] <= column;) {
                const struct channel *in = routes_exit(routes, at, column);

                seen_in[at] = column + 1;
                if (!channel_open(routes, in, target.at) || in->to == target.at)
                    break;
                const struct channel *out = routes_exit(routes, in->to, column);

                if (channel_open(routes, out, target.at))
                    visit(context, (struct place){column, (uint16_t)at}, in, out);
                at = in->to;
            }
    }
    free(seen_in);
}

struct turn_use {
    const struct channel *in, *out;
    uint32_t n_columns;
};

struct census {
    const struct routes *routes;
    uint32_t *n_columns; /* By channel and next port. */
    ARRAY(struct turn_use) uses;
};

static uint32_t *count_of(const struct census *census, const struct channel *in,
                          const struct channel *out)
{
    size_t row = (size_t)channel_index(census->routes, in) * census->routes->turn_words * 64;

    return &census->n_columns[row + out->port];
}

static void count_turn(void *context, struct place place, const struct channel *in,
                       const struct channel *out)
{
    struct census *census = context;

    (void)place;
    if ((*count_of(census, in, out))++ == 0)
        array_push(&census->uses, (struct turn_use){in, out, 0});
}

static int most_used_first(const void *a, const void *b)
{
    const struct turn_use *x = a, *y = b;

    if (x->n_columns != y->n_columns)
        return x->n_columns > y->n_columns ? -1 : 1;
    return x->in != y->in ? (x->in < y->in ? -1 : 1) : x->out->port - y->out->port;
}

static void add_turns_in_use(const struct routes *routes, struct turns *turns)
{
    size_t n_turns = (size_t)routes->n_channels * routes->turn_words * 64;
    struct census census = {routes, .n_columns = xcalloc(n_turns, sizeof(uint32_t))};

    visit_turns(routes, count_turn, &census);
    for_each_item (use, &census.uses)
        use->n_columns = *count_of(&census, use->in, use->out);
    if (census.uses.n)
        qsort(census.uses.items, census.uses.n, sizeof(*census.uses.items), most_used_first);
    for_each_item (use, &census.uses)
        turns_add(turns, use->in, use->out);
    free(census.n_columns);
    array_free(&census.uses);
}

void precedence_apply(const struct routes *routes, const struct turns *granted, struct turns *turns)
{
    turns_copy(turns, granted);
    add_turns_in_use(routes, turns);
}

bool precedence_grant(const struct routes *routes, struct turns *granted, struct turns *turns,
                      unsigned from, unsigned home)
{
    uint8_t *pins = xcalloc(routes->n_switches, 1);
    bool found = turns_pin_path(granted, from, home, pins);

    free(pins);
    if (found)
        precedence_apply(routes, granted, turns);
    return found;
}

struct search {
    const struct turns *turns;
    places *losers;
};

static void note_loser(void *context, struct place place, const struct channel *in,
                       const struct channel *out)
{
    struct search *search = context;

    if (!turns_has(search->turns, in, out))
        array_push(search->losers, place);
}

void precedence_find_losers(const struct routes *routes, const struct turns *turns, places *losers)
{
    visit_turns(routes, note_loser, &(struct search){turns, losers});
}
