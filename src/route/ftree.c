/* Fat trees. On a whole tree a host's number decides every hop, digit by digit, which keeps shift
 * traffic free of contention. Any other tree is balanced by load. */
#include "engine.h"

#include "sqlsm/base/text.h"

#include <string.h>

/* A graph is no tree if up/down routes are this much longer than the shortest. */
#define MOST_STRETCH 1.03
/* Numbering is dropped if it gives one root this much more than its share of the hosts. */
#define MOST_UNEVEN 1.15
/* A leaf's odd hosts are split up if they would give a cable this much more than its share. */
#define MOST_LOPSIDED 1.3

struct tree {
    struct routes *routes;
    uint16_t *level;
    unsigned top;
    uint32_t *divider;      /* By level: the weight of the digit that chooses there. */
    uint16_t *plane;        /* By switch: the first root above it. */
    uint32_t *number;       /* By channel: the number of the host that is or would be there. */
    bool afresh, *occupied; /* By channel. */
    bool host_ports[IB_MAX_PORTS + 1]; /* Those that hold a host on some leaf. */
    unsigned n_host_ports;
    uint32_t n_leaves;
    /* A leaf's hosts from this one on do not fill a round of its cables. Whole, each would double
     * the load of one cable, so their routes are split over all. */
    unsigned first_odd_host;
    uint16_t *ordinal; /* By switch: how many of its level come before it. */
};

static bool goes_up(const struct tree *tree, unsigned at, const struct channel *channel)
{
    return channel->state == CHANNEL_OPEN && tree->level[channel->to] > tree->level[at];
}

static bool looks_like_a_tree(struct job *job, const uint16_t *level)
{
    const struct routes *routes = job->routes;
    uint32_t n = routes->n_switches, cables = 0, between_leaves = 0;

    for (uint32_t at = 0; at < n; at++)
        for_each_channel (channel, routes, at)
            if (channel->state == CHANNEL_OPEN) {
                cables++;
                between_leaves += level[at] == 0 && level[channel->to] == 0;
            }
    if (n > 2 && 4 * between_leaves > cables)
        return engine_gives_up(job, "it is not a tree: many cables join switches that have hosts");
    uint16_t sample[SAMPLED_SWITCHES], *queue = xcalloc(n, sizeof(*queue));
    uint16_t *distance = xcalloc(n, sizeof(*distance));
    struct fan *fan = fan_new(routes);
    double shortest = 0, lawful = 0;

    for (uint32_t i = levels_sample(routes, sample); i-- > 0;) {
        fan_open(fan, queue[0] = sample[i]);
        routes_distances(routes, queue, 1, distance);
        for (uint32_t at = 0; at < n; at++) {
            double pairs = routes->switches[at].sources * routes->switches[sample[i]].sources;

            shortest += pairs * distance[at];
            lawful += pairs * fan->hops[at];
        }
    }
    fan_free(fan);
    free(queue);
    free(distance);
    return lawful <= MOST_STRETCH * shortest ||
           engine_gives_up(job, "it is not a tree: up/down routes would be long or missing");
}

struct shape {
    unsigned ups, downs, parents;
    unsigned slowest, fastest; /* The rates of its ups. */
};

static struct shape shape_of(const struct tree *tree, unsigned at)
{
    struct shape shape = {0};

    for_each_channel (channel, tree->routes, at) {
        bool up = goes_up(tree, at, channel), repeated = false;

        for (const struct channel *other = channel - channel->port + 1; up && other < channel;
             other++)
            repeated |= other->state == CHANNEL_OPEN && other->to == channel->to;
        unsigned rate = tree->routes->rates[channel_index(tree->routes, channel)].in_view;

        if (up) {
            shape.slowest = shape.ups++ ? MIN(shape.slowest, rate) : rate;
            shape.fastest = MAX(shape.fastest, rate);
        }
        shape.downs += !up && channel->state == CHANNEL_OPEN;
        shape.parents += up && !repeated;
    }
    return shape;
}

/* False unless all the switches of each level are cabled alike. */
static bool find_dividers(struct tree *tree)
{
    tree->divider[0] = 1;
    for (unsigned level = 0; level <= tree->top; level++) {
        struct shape first = {0};

        for (uint32_t at = 0, seen = 0; at < tree->routes->n_switches; at++) {
            if (tree->level[at] != level)
                continue;
            struct shape shape = shape_of(tree, at);

            tree->ordinal[at] = (uint16_t)seen;
            first = seen++ ? first : shape;
            if (memcmp(&shape, &first, sizeof(shape)) != 0 || (level == 0 && shape.downs) ||
                shape.slowest != shape.fastest)
                return false;
        }
        tree->divider[level + 1] = tree->divider[level] * MAX(first.parents, 1);
        if (tree->divider[level + 1] > tree->routes->n_switches)
            return false;
    }
    return true;
}

static void find_planes(struct tree *tree)
{
    for (unsigned level = tree->top + 1; level-- > 0;)
        for (uint32_t at = 0; at < tree->routes->n_switches; at++) {
            if (tree->level[at] != level)
                continue;
            tree->plane[at] = level == tree->top ? (uint16_t)at : NO_SWITCH;
            for_each_channel (channel, tree->routes, at)
                if (goes_up(tree, at, channel))
                    tree->plane[at] = MIN(tree->plane[at], tree->plane[channel->to]);
        }
}

/* Room for as many hosts as a leaf has, or is likely to get. */
static unsigned choose_leaf_width(const struct tree *tree)
{
    unsigned most = 1, fewest = IB_MAX_PORTS, ups = 0;

    for (uint32_t at = 0; at < tree->routes->n_switches; at++)
        if (tree->level[at] == 0) {
            most = MAX(most, tree->routes->switches[at].sources);
            fewest = MIN(fewest, tree->routes->switches[at].sources);
            ups = shape_of(tree, at).ups;
        }
    return most == fewest ? most : MAX(most, ups);
}

/* Empty ports keep numbers for the hosts that may come: those that hold hosts on other leaves if
 * the leaves are cabled alike, and else all of them. */
static void number_leaf(struct tree *tree, unsigned at)
{
    const struct routes *routes = tree->routes;
    bool full = tree->afresh && routes->switches[at].sources == routes->leaf_width;
    uint32_t number = tree->n_leaves++ * routes->leaf_width;

    for_each_channel (channel, routes, at)
        if (full ? tree->occupied[channel_index(routes, channel)]
            : tree->n_host_ports == routes->leaf_width ? tree->host_ports[channel->port]
                                                       : !channel->far_port)
            tree->number[channel_index(routes, channel)] = number++;
}

/* Numbers the leaves one subtree after another. */
static void number_below(struct tree *tree, unsigned at, bool *done)
{
    const struct routes *routes = tree->routes;

    done[at] = true;
    if (tree->level[at] == 0)
        number_leaf(tree, at);
    for (;;) {
        unsigned child = NO_SWITCH;

        for_each_channel (channel, routes, at)
            if (channel->state == CHANNEL_OPEN && tree->level[channel->to] < tree->level[at] &&
                !done[channel->to])
                child = MIN(child, channel->to);
        if (child == NO_SWITCH)
            return;
        number_below(tree, child, done);
    }
}

static bool is_leaf_host(const struct tree *tree, struct target target)
{
    return target.host && tree->level[target.at] == 0;
}

static unsigned find_first_odd_host(const struct tree *tree)
{
    unsigned width = tree->routes->leaf_width, ups = 0;

    for (uint32_t at = 0; !ups && at < tree->routes->n_switches; at++)
        ups = tree->level[at] == 0 ? shape_of(tree, at).ups : 0;
    if (!ups || width < ups || width % ups == 0)
        return width;
    unsigned even = width - width % ups;

    return even + ups > MOST_LOPSIDED * width ? even : width;
}

static void number_hosts(struct tree *tree)
{
    struct routes *routes = tree->routes;
    bool *done = xcalloc(routes->n_switches, sizeof(*done));

    if (tree->afresh)
        routes->leaf_width = (uint8_t)choose_leaf_width(tree);
    tree->first_odd_host = find_first_odd_host(tree);
    tree->occupied = xcalloc(routes->n_channels, sizeof(*tree->occupied));
    for_each_item (target, &routes->targets)
        if (is_leaf_host(tree, *target)) {
            tree->occupied[routes->switches[target->at].first + target->port] = true;
            tree->n_host_ports += !tree->host_ports[target->port];
            tree->host_ports[target->port] = true;
        }
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (tree->level[at] == tree->top && !done[at])
            number_below(tree, at, done);
    free(tree->occupied);
    free(done);
}

static uint32_t number_of(const struct tree *tree, struct target target)
{
    if (!target.host)
        return target.at + target.offset;
    if (!is_leaf_host(tree, target))
        return target.at + target.port + target.offset;
    return tree->number[tree->routes->switches[target.at].first + target.port] + target.offset;
}

/* No two hosts may have one number, and no root far more than its share of them. */
static bool numbers_are_even(const struct tree *tree)
{
    const struct routes *routes = tree->routes;
    uint32_t n_roots = tree->divider[tree->top], n_hosts = 0, most = 0;
    uint32_t *hosts = xcalloc(n_roots, sizeof(*hosts));
    bool *taken = xcalloc((size_t)tree->n_leaves + 1, IB_MAX_PORTS), clash = false;

    for_each_item (target, &routes->targets)
        if (is_leaf_host(tree, *target) && target->offset == 0) {
            uint32_t number = number_of(tree, *target), here = ++hosts[number % n_roots];

            most = MAX(most, here);
            n_hosts++;
            clash |= taken[number];
            taken[number] = true;
        }
    free(hosts);
    free(taken);
    uint32_t share = (n_hosts + n_roots - 1) / n_roots;

    return !clash && most <= MOST_UNEVEN * share;
}

struct sort_key {
    const struct tree *tree;
    uint8_t *cable; /* By channel: how many earlier cables join the same two switches. */
};

static int by_plane(const void *a, const void *b, void *context)
{
    const struct sort_key *key = context;
    const struct hop *x = a, *y = b;

    if (key->cable[x->channel] != key->cable[y->channel])
        return key->cable[x->channel] - key->cable[y->channel];
    if (key->tree->plane[x->to] != key->tree->plane[y->to])
        return key->tree->plane[x->to] - key->tree->plane[y->to];
    return x->to - y->to;
}

/* The same digit must mean the same plane on every switch, however its ports are wired. */
static void sort_links(const struct tree *tree, struct fan *fan)
{
    const struct routes *routes = tree->routes;
    struct sort_key key = {tree, xcalloc(routes->n_channels, 1)};

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        for_each_channel (channel, routes, at)
            for (const struct channel *other = channel - channel->port + 1; other < channel;
                 other++)
                key.cable[channel_index(routes, channel)] +=
                    other->state == CHANNEL_OPEN && other->to == channel->to;
        qsort_r(fan->links + fan->ups[at].start, fan->ups[at].n, sizeof(struct hop), by_plane,
                &key);
        qsort_r(fan->links + fan->downs[at].start, fan->downs[at].n, sizeof(struct hop), by_plane,
                &key);
    }
    free(key.cable);
}

static bool is_odd_host(const struct tree *tree, struct target target)
{
    return is_leaf_host(tree, target) &&
           (number_of(tree, target) - target.offset) % tree->routes->leaf_width >=
               tree->first_odd_host;
}

/* The odd hosts are numbered apart, so that the others still start each leaf at its first cable. */
static uint32_t digit_of(const struct tree *tree, struct target target, unsigned level)
{
    uint32_t number = number_of(tree, target), width = tree->routes->leaf_width;

    if (!is_leaf_host(tree, target))
        return number / tree->divider[level];
    uint32_t leaves_before = (number - target.offset) / width;

    if (is_odd_host(tree, target))
        return number - (leaves_before + 1) * tree->first_odd_host;
    return (number - leaves_before * (width - tree->first_odd_host)) / tree->divider[level];
}

static void split_odd_host(const struct tree *tree, const struct fan *fan, uint32_t column)
{
    uint32_t digit = digit_of(tree, tree->routes->targets.items[column], 0);
    uint32_t n_odd = tree->routes->leaf_width - tree->first_odd_host;

    for (uint32_t k = 1; k < fan->n; k++) {
        unsigned at = fan->order[k];
        struct span span = fan->spans[at];

        routes_set_port(tree->routes, at, column,
                        fan->next[span.start + (digit + tree->ordinal[at] * n_odd) % span.n].port);
    }
}

/* Routes columns whose targets are all on the fan's switch. */
static void route_by_number(const struct tree *tree, const struct fan *fan, const uint32_t *columns,
                            uint32_t n)
{
    struct routes *routes = tree->routes;
    uint32_t *digits = xcalloc((size_t)(tree->top + 1) * n, sizeof(*digits));

    for (unsigned level = 0; level <= tree->top; level++)
        for (uint32_t i = 0; i < n; i++)
            digits[level * n + i] = digit_of(tree, routes->targets.items[columns[i]], level);
    for (uint32_t k = 1; k < fan->n; k++) {
        unsigned at = fan->order[k], choices = fan->spans[at].n;
        const struct hop *next = fan->next + fan->spans[at].start;
        const uint32_t *digit = digits + tree->level[at] * n;
        uint8_t *page = NULL;

        for (uint32_t i = 0, port = 0; i < n; i++) {
            if (i == 0 || (choices > 1 && digit[i] != digit[i - 1]))
                port = next[digit[i] % choices].port;
            if (i == 0 || columns[i] / PAGE_BYTES != columns[i - 1] / PAGE_BYTES)
                page = routes_edit_page(routes, at, columns[i]);
            page[columns[i] % PAGE_BYTES] = (uint8_t)port;
        }
    }
    for (uint32_t i = 0; i < n; i++)
        if (is_odd_host(tree, routes->targets.items[columns[i]]))
            split_odd_host(tree, fan, columns[i]);
    free(digits);
}

static bool route_whole_tree(struct job *job, const struct tree *tree)
{
    const struct target *targets = job->routes->targets.items;
    struct fan *fan = fan_new(job->routes);

    sort_links(tree, fan);
    bool complete = fan_balance(job->routes, fan, job->columns, job->n_listed, false, NULL);

    for (uint32_t i = job->n_listed, end = i; complete && i < job->n_columns; i = end) {
        unsigned home = targets[job->columns[i]].at;

        while (end < job->n_columns && targets[job->columns[end]].at == home)
            end++;
        complete = fan_open(fan, home);
        route_by_number(tree, fan, job->columns + i, end - i);
        if (end < job->n_columns && job->columns[end] / PAGE_BYTES != job->columns[i] / PAGE_BYTES)
            routes_share_page(job->routes, job->columns[i]);
    }
    fan_free(fan);
    return complete || engine_gives_up(job, "some hosts have no up/down route between them");
}

bool ftree_route(struct job *job)
{
    struct routes *routes = job->routes;
    struct tree tree = {.routes = routes,
                        .afresh = job->first == 0,
                        .level = xcalloc(routes->n_switches, sizeof(*tree.level)),
                        .divider = xcalloc(routes->n_switches + 1, sizeof(*tree.divider)),
                        .plane = xcalloc(routes->n_switches, sizeof(*tree.plane)),
                        .ordinal = xcalloc(routes->n_switches, sizeof(*tree.ordinal)),
                        .number = xcalloc(routes->n_channels, sizeof(*tree.number))};
    bool good = true;

    tree.top = levels_find(job, tree.level);
    bool whole = (tree.afresh || routes->leaf_width) &&
                 levels_most_hosts(routes, tree.level) == 0 && find_dividers(&tree);

    if (whole) {
        find_planes(&tree);
        number_hosts(&tree);
    }
    if (tree.afresh) {
        whole = whole && numbers_are_even(&tree);
        routes->leaf_width = whole ? routes->leaf_width : 0;
    }
    if (tree.afresh && !job->keep_heights) {
        heights_from_levels(routes, tree.level, job->roots_given);
        good = job->roots_given || looks_like_a_tree(job, tree.level);
    }
    /* A port's further LIDs must be kept apart, which leaves no room to mind shifts. */
    job->level = tree.afresh && !routes_have_siblings(routes) ? tree.level : NULL;
    good = good && (whole ? route_whole_tree(job, &tree) : fan_route(job));
    if (good)
        text_append(job->remark, sizeof(job->remark), "; %s",
                    whole ? "a whole tree, routed by host number"
                          : "an uneven tree, balanced by load");
    job->level = NULL;
    free(tree.level);
    free(tree.divider);
    free(tree.plane);
    free(tree.ordinal);
    free(tree.number);
    return good;
}
