/* One MLID's tree: keep the installed links that still work, prune those that lead to no member,
 * and graft what is then unconnected by shortest paths. Under the up/down rule each piece of a tree
 * hangs from a top, and can be grafted only by that, or onto a higher one. */
#include "mcast_state.h"

#include <string.h>

enum { WIDTH = IB_MFT_POSITION_PORTS };
enum reach { UNSEEN, SEEN, CONNECTED };

struct tree_builder {
    const struct mcast_graph *graph;
    unsigned index;
    bool up_down;
    uint16_t *want, *members_only;
    /* By switch. */
    uint32_t *sets, *way_back;
    struct rung {
        uint32_t at, way_back;
    } * ladder; /* The switches above a top, nearest first. */
    bool *on_ladder;
    uint8_t *reach;
    uint32_t *queue, n_queued;
    ARRAY(uint32_t) links;
    ARRAY(uint32_t) member_switches;
    bool *has_members;
    size_t n_unconnected; /* Of the member switches. */
};

struct tree_builder *tree_builder_new(const struct mcast_graph *graph)
{
    struct tree_builder *tree = xcalloc(1, sizeof(*tree));
    size_t n = graph->switches.n + 1;

    tree->graph = graph;
    tree->sets = xcalloc(n, sizeof(*tree->sets));
    tree->way_back = xcalloc(n, sizeof(*tree->way_back));
    tree->members_only = xcalloc(graph->n_masks + 1, sizeof(*tree->members_only));
    tree->ladder = xcalloc(n, sizeof(*tree->ladder));
    tree->on_ladder = xcalloc(n, sizeof(*tree->on_ladder));
    tree->reach = xcalloc(n, sizeof(*tree->reach));
    tree->queue = xcalloc(n, sizeof(*tree->queue));
    tree->has_members = xcalloc(n, sizeof(*tree->has_members));
    return tree;
}

void tree_builder_free(struct tree_builder *tree)
{
    free(tree->sets);
    free(tree->way_back);
    free(tree->members_only);
    free(tree->ladder);
    free(tree->on_ladder);
    free(tree->reach);
    free(tree->queue);
    free(tree->has_members);
    array_free(&tree->links);
    array_free(&tree->member_switches);
    free(tree);
}

static bool row_has(const uint16_t *row, uint32_t port)
{
    return row[port / WIDTH] >> port % WIDTH & 1;
}

static uint32_t switch_of(const struct tree_builder *tree, uint32_t port)
{
    return tree->graph->switch_of_mask[port / WIDTH];
}

static bool carries(const struct tree_builder *tree, uint32_t port)
{
    return port != NO_LINK &&
           tree->index < tree->graph->switches.items[switch_of(tree, port)].mlid_cap;
}

static void toggle_link(struct tree_builder *tree, uint32_t port)
{
    uint32_t far = tree->graph->far_end[port];

    tree->want[port / WIDTH] ^= 1u << port % WIDTH;
    tree->want[far / WIDTH] ^= 1u << far % WIDTH;
}

/* How many of a switch's ports are in the tree, and in *any one of them. */
static unsigned degree(const struct tree_builder *tree, uint32_t s, uint32_t *any)
{
    const struct mcast_switch *at = &tree->graph->switches.items[s];
    unsigned n = 0;

    for (uint32_t mask = at->first_mask; mask < at->first_mask + at->n_masks; mask++) {
        if (tree->want[mask]) {
            n += (unsigned)__builtin_popcount(tree->want[mask]);
            *any = mask * WIDTH + (unsigned)__builtin_ctz(tree->want[mask]);
        }
    }
    return n;
}

static bool is_above(const struct tree_builder *tree, uint32_t a, uint32_t b)
{
    const struct mcast_switch *switches = tree->graph->switches.items;

    return switches[a].height != switches[b].height ? switches[a].height > switches[b].height
                                                    : a > b;
}

/* The higher switch that the tree links this one to, or NO_LINK. */
static uint32_t parent_of(const struct tree_builder *tree, uint32_t s)
{
    const struct mcast_graph *graph = tree->graph;
    const struct mcast_switch *at = &graph->switches.items[s];

    for (uint32_t mask = at->first_mask; mask < at->first_mask + at->n_masks; mask++) {
        for (unsigned bits = tree->want[mask] & graph->link_masks[mask]; bits; bits &= bits - 1) {
            uint32_t far = graph->far_end[mask * WIDTH + (unsigned)__builtin_ctz(bits)];

            if (is_above(tree, switch_of(tree, far), s))
                return switch_of(tree, far);
        }
    }
    return NO_LINK;
}

static bool may_link(const struct tree_builder *tree, uint32_t a, uint32_t b)
{
    return !tree->up_down || parent_of(tree, is_above(tree, a, b) ? b : a) == NO_LINK;
}

static bool add_member(struct tree_builder *tree, const struct subnet *subnet, struct port_ref ref)
{
    const struct port *member = subnet_port(subnet, ref);

    if (member && ref.port != 0 && member->cable.live)
        ref = member->cable.peer;
    uint32_t port = mcast_graph_port(tree->graph, ref);

    if (!carries(tree, port))
        return false;
    uint32_t s = switch_of(tree, port);

    tree->want[port / WIDTH] |= 1u << port % WIDTH;
    if (!tree->has_members[s])
        array_push(&tree->member_switches, s);
    tree->has_members[s] = true;
    return true;
}

static bool add_members(struct tree_builder *tree, const struct mcast *mcast)
{
    bool all = true;

    if (tree->index >= mcast->mlids.uses.n || mcast->config->options.disable_multicast)
        return true;
    for_each_item (key, &mcast->mlids.uses.items[tree->index].groups) {
        const struct mcast_group *group = cow_map_get(mcast->subnet->groups, *key);

        for (size_t i = 0; i < group->n_members; i++)
            all &= add_member(tree, mcast->subnet, group->members[i].port);
    }
    return all;
}

/* Links that are installed at both ends, or else at one: that is what a rebooted switch or an
 * interrupted round leaves. */
static void keep_links(struct tree_builder *tree, const uint16_t *have, bool both_ends)
{
    const struct mcast_graph *graph = tree->graph;

    for (uint32_t mask = 0; mask < graph->n_masks; mask++) {
        for (unsigned bits = have[mask] & graph->link_masks[mask]; bits; bits &= bits - 1) {
            uint32_t near = mask * WIDTH + (unsigned)__builtin_ctz(bits);
            uint32_t far = graph->far_end[near];

            if (carries(tree, near) && carries(tree, far) && row_has(have, far) == both_ends &&
                may_link(tree, switch_of(tree, near), switch_of(tree, far)) &&
                sets_unite(tree->sets, switch_of(tree, near), switch_of(tree, far))) {
                toggle_link(tree, near);
                array_push(&tree->links, near);
            }
        }
    }
}

static void prune_from(struct tree_builder *tree, uint32_t s)
{
    uint32_t port = 0;

    while (!tree->has_members[s] && degree(tree, s, &port) == 1) {
        toggle_link(tree, port);
        s = switch_of(tree, tree->graph->far_end[port]);
    }
}

static void enqueue(struct tree_builder *tree, uint32_t s, enum reach reach)
{
    tree->reach[s] = (uint8_t)reach;
    tree->queue[tree->n_queued++] = s;
    tree->n_unconnected -= tree->has_members[s];
}

/* Queues, as connected, a switch and all that the tree already links it to. */
static void connect_piece(struct tree_builder *tree, uint32_t start)
{
    uint32_t next = tree->n_queued;

    for (enqueue(tree, start, CONNECTED); next < tree->n_queued; next++) {
        const struct mcast_switch *at = &tree->graph->switches.items[tree->queue[next]];

        for (uint32_t mask = at->first_mask; mask < at->first_mask + at->n_masks; mask++) {
            unsigned bits = tree->want[mask] & tree->graph->link_masks[mask];

            for (; bits; bits &= bits - 1) {
                uint32_t port = mask * WIDTH + (unsigned)__builtin_ctz(bits);
                uint32_t s = switch_of(tree, tree->graph->far_end[port]);

                if (tree->reach[s] == UNSEEN)
                    enqueue(tree, s, CONNECTED);
            }
        }
    }
}

static void graft(struct tree_builder *tree, uint32_t s)
{
    connect_piece(tree, s);
    do {
        tree->reach[s] = CONNECTED;
        toggle_link(tree, tree->way_back[s]);
        s = switch_of(tree, tree->graph->far_end[tree->way_back[s]]);
    } while (tree->reach[s] != CONNECTED);
}

/* Breadth first, from the queue's switch `next` on. Each MLID starts at another port, which spreads
 * the trees over the spines. */
static void grow(struct tree_builder *tree, uint32_t next)
{
    for (uint32_t unused; next < tree->n_queued && tree->n_unconnected; next++) {
        const struct mcast_switch *at = &tree->graph->switches.items[tree->queue[next]];
        uint64_t turn = hash_u64((uint64_t)tree->index << 32 | at->node);

        for (uint32_t i = 0, number = at->n_ports ? turn % at->n_ports : 0; i < at->n_ports; i++) {
            number = number < at->n_ports ? number + 1 : 1;
            uint32_t far = tree->graph->far_end[at->first_mask * WIDTH + number];

            if (!carries(tree, far) || tree->reach[switch_of(tree, far)] != UNSEEN)
                continue;
            uint32_t s = switch_of(tree, far);

            if (tree->up_down &&
                (is_above(tree, s, tree->queue[next]) || parent_of(tree, s) != NO_LINK))
                continue;
            tree->way_back[s] = far;
            if (degree(tree, s, &unused))
                graft(tree, s);
            else
                enqueue(tree, s, SEEN);
        }
    }
}

static void grow_from(struct tree_builder *tree, uint32_t root)
{
    uint32_t next = tree->n_queued;

    connect_piece(tree, root);
    grow(tree, next);
}

static int by_height(const void *a, const void *b, void *tree)
{
    const struct rung *x = a, *y = b;

    if (x->at != y->at)
        return is_above(tree, x->at, y->at) ? 1 : -1;
    return x->way_back < y->way_back ? -1 : 1;
}

/* Lists the cables up from a switch. They are in order of height, so that an MLID prefers the same
 * spine on every leaf, however that is wired. Returns how many, and in *first the preferred. */
static unsigned list_ways_up(struct tree_builder *tree, uint32_t s, struct rung ups[IB_MAX_PORTS],
                             unsigned *first)
{
    const struct mcast_switch *at = &tree->graph->switches.items[s];
    unsigned n = 0;
    bool is_leaf = true;

    for (uint32_t number = 1; number <= at->n_ports; number++) {
        uint32_t far = tree->graph->far_end[at->first_mask * WIDTH + number];

        if (!carries(tree, far))
            continue;
        if (is_above(tree, switch_of(tree, far), s))
            ups[n++] = (struct rung){switch_of(tree, far), far};
        else
            is_leaf = false;
    }
    qsort_r(ups, n, sizeof(*ups), by_height, tree);
    *first = n ? (unsigned)(hash_u64((uint64_t)tree->index << 1 | is_leaf) % n) : 0;
    return n;
}

/* Returns whether this switch above the top has joined more to the tree. What was seen from one
 * that has not leads to nothing, so each switch is searched from once. */
static bool try_rung(struct tree_builder *tree, struct rung rung)
{
    uint32_t next = tree->n_queued, unused;

    tree->way_back[rung.at] = rung.way_back;
    if (tree->reach[rung.at] != UNSEEN)
        return false;
    if (degree(tree, rung.at, &unused))
        graft(tree, rung.at);
    else
        enqueue(tree, rung.at, SEEN);
    grow(tree, next);
    return tree->reach[rung.at] == CONNECTED;
}

/* Raises the tree's top to the nearest switch that has more of the members below it. */
static bool climb(struct tree_builder *tree, uint32_t top)
{
    uint32_t n = 0;
    bool raised = false;

    while (parent_of(tree, top) != NO_LINK)
        top = parent_of(tree, top);
    tree->ladder[n++].at = top;
    for (uint32_t i = 0; i < n && !(raised = i > 0 && try_rung(tree, tree->ladder[i])); i++) {
        struct rung ups[IB_MAX_PORTS];
        unsigned first, n_ups = list_ways_up(tree, tree->ladder[i].at, ups, &first);

        for (unsigned k = 0; k < n_ups; k++) {
            struct rung rung = ups[(first + k) % n_ups];

            if (!tree->on_ladder[rung.at])
                tree->ladder[n++] = rung;
            tree->on_ladder[rung.at] = true;
        }
    }
    while (n > 0)
        tree->on_ladder[tree->ladder[--n].at] = false;
    return raised;
}

/* Starts again from the members and what can be kept of `have`. Returns a switch of the tree. */
static uint32_t plant(struct tree_builder *tree, const uint16_t *have)
{
    size_t n_switches = tree->graph->switches.n;
    uint32_t root = tree->member_switches.items[0];

    memcpy(tree->want, tree->members_only, tree->graph->n_masks * sizeof(*tree->want));
    sets_separate(tree->sets, (uint32_t)n_switches);
    tree->links.n = 0;
    if (have) {
        keep_links(tree, have, true);
        keep_links(tree, have, false);
    }
    for_each_item (link, &tree->links) {
        prune_from(tree, switch_of(tree, *link));
        prune_from(tree, switch_of(tree, tree->graph->far_end[*link]));
    }
    for_each_item (link, &tree->links)
        if (row_has(tree->want, *link))
            root = switch_of(tree, *link);
    memset(tree->reach, UNSEEN, n_switches);
    tree->n_queued = 0;
    tree->n_unconnected = tree->member_switches.n;
    return root;
}

/* Climbing may end below a dead cable. Then the tree is hung afresh from each highest switch. */
static bool connect_up_down(struct tree_builder *tree, const uint16_t *have)
{
    uint32_t root = plant(tree, have);

    grow_from(tree, root);
    while (tree->n_unconnected && climb(tree, root))
        continue;
    for (uint32_t top = 0; tree->n_unconnected && top < tree->graph->switches.n; top++) {
        struct rung ups[IB_MAX_PORTS];
        unsigned first;

        if (!carries(tree, tree->graph->switches.items[top].first_mask * WIDTH) ||
            list_ways_up(tree, top, ups, &first))
            continue;
        plant(tree, NULL);
        grow_from(tree, top);
        prune_from(tree, top);
    }
    return tree->n_unconnected == 0;
}

static bool connect_any_way(struct tree_builder *tree, const uint16_t *have)
{
    size_t n_pieces = 0;

    grow_from(tree, plant(tree, have));
    for_each_item (s, &tree->member_switches) {
        if (tree->reach[*s] == UNSEEN) {
            grow_from(tree, *s);
            n_pieces++;
        }
    }
    return n_pieces == 0;
}

/* The router promises a top above all hosts, but not above a member on a spine's own port. */
static bool connect_members(struct tree_builder *tree, const uint16_t *have)
{
    memcpy(tree->members_only, tree->want, tree->graph->n_masks * sizeof(*tree->want));
    tree->up_down = tree->graph->form == MULTICAST_UP_DOWN;
    if (tree->up_down && connect_up_down(tree, have))
        return true;
    tree->up_down = false;
    return connect_any_way(tree, have);
}

bool tree_build(struct tree_builder *tree, const struct mcast *mcast, unsigned index,
                const uint16_t *have, uint16_t *want)
{
    tree->index = index;
    tree->want = memset(want, 0, tree->graph->n_masks * sizeof(*want));
    bool complete = add_members(tree, mcast);

    if (tree->member_switches.n > 1)
        complete &= connect_members(tree, have);
    for_each_item (s, &tree->member_switches)
        tree->has_members[*s] = false;
    tree->member_switches.n = 0;
    return complete;
}

/* A switch that has been away may send down a link that the switch below no longer has, and which
 * is then that one's second to a higher switch. */
bool tree_keeps_rule(const struct tree_builder *tree, const uint16_t *row)
{
    const struct mcast_graph *graph = tree->graph;

    for (uint32_t mask = 0, last_child = NO_LINK; mask < graph->n_masks; mask++)
        for (unsigned bits = row[mask] & graph->link_masks[mask]; bits; bits &= bits - 1) {
            uint32_t far = graph->far_end[mask * WIDTH + (unsigned)__builtin_ctz(bits)];
            uint32_t s = graph->switch_of_mask[mask];

            if (far == NO_LINK || !row_has(row, far))
                return false;
            if (graph->form != MULTICAST_UP_DOWN || !is_above(tree, switch_of(tree, far), s))
                continue;
            if (s == last_child)
                return false;
            last_child = s;
        }
    return true;
}
