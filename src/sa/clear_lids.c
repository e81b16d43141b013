/* Following a route costs a cache miss in each switch's LFT. Once a block of LIDs has been asked
 * for often, it is cheaper to follow all routes to them once, and remember those that hold no
 * surprise. One thread fills a block, while others may be reading it. */
#include "view.h"

#include <stdatomic.h>

enum { ASKS_BEFORE_LEARNING = 256, MTU_BITS = 8 };

struct lid_block {
    _Atomic uint32_t asks;
    _Atomic uint32_t cables[IB_LFT_BLOCK]; /* Rate steps, then the MTU; 0 unless it is clear. */
};

struct clear_lids {
    struct cow cow;
    unsigned n_blocks;
    struct lid_block blocks[];
};

struct lesson {
    const struct sa_view *view;
    ARRAY(node_id) starts;
    uint32_t *last_walk; /* By node. */
    uint32_t walk, first_walk_to_lid;
    unsigned lid, mtu, rate_steps;
    struct port_ref host;
};

struct clear_lids *clear_lids_new(unsigned top_lid)
{
    unsigned n_blocks = top_lid / IB_LFT_BLOCK + 1;
    struct clear_lids *clear = cow_new(sizeof(*clear) + n_blocks * sizeof(struct lid_block), NULL);

    clear->n_blocks = n_blocks;
    return clear;
}

static bool is_wide_enough(const struct lesson *lesson, const struct route_port *port)
{
    return port->mtu >= lesson->mtu && port->rate_steps >= lesson->rate_steps;
}

/* A walk may stop at a switch that an earlier one to the same LID has passed. */
static bool is_clear_from(struct lesson *lesson, node_id id)
{
    const struct route_node *node = cow_vec_get(lesson->view->route_nodes, id);

    for (lesson->walk++; lesson->last_walk[id] < lesson->first_walk_to_lid;) {
        unsigned exit = route_node_exit(node, lesson->lid);

        lesson->last_walk[id] = lesson->walk;
        if (exit > node->n_ports)
            return false;
        const struct route_port *out = &node->ports[exit];

        id = out->peer;
        node = cow_vec_get(lesson->view->route_nodes, id);
        if (!node || out->drops_an_sl || !is_wide_enough(lesson, out) ||
            !is_wide_enough(lesson, &node->ports[out->peer_port]))
            return false;
        if (!node->is_switch)
            return port_ref_equal((struct port_ref){id, out->peer_port}, lesson->host);
    }
    return lesson->last_walk[id] != lesson->walk;
}

static uint32_t learn_lid(struct lesson *lesson, unsigned lid)
{
    struct port_ref ref = subnet_find_lid(lesson->view->subnet, lid);
    const struct route_node *host = cow_vec_get(lesson->view->route_nodes, ref.node);
    const struct route_port *own = host && !host->is_switch ? &host->ports[ref.port] : NULL;
    const struct route_node *leaf =
        own ? cow_vec_get(lesson->view->switches_with_hosts, own->peer) : NULL;

    if (!leaf || own->drops_an_sl || own->rate_steps == NO_RATE)
        return 0;
    lesson->lid = lid;
    lesson->host = ref;
    lesson->mtu = MIN(own->mtu, leaf->ports[own->peer_port].mtu);
    lesson->rate_steps = MIN(own->rate_steps, leaf->ports[own->peer_port].rate_steps);
    lesson->first_walk_to_lid = lesson->walk + 1;
    for_each_item (start, &lesson->starts)
        if (!is_clear_from(lesson, *start))
            return 0;
    return lesson->rate_steps << MTU_BITS | lesson->mtu;
}

static void learn_block(const struct sa_view *view, unsigned block)
{
    struct lesson lesson = {.view = view};

    lesson.last_walk = xcalloc(view->subnet->node_limit, sizeof(*lesson.last_walk));
    for (node_id id = 1; id < view->subnet->node_limit; id++)
        if (cow_vec_get(view->switches_with_hosts, id))
            array_push(&lesson.starts, id);
    for (unsigned i = 0; i < IB_LFT_BLOCK; i++)
        atomic_store_explicit(&view->clear_lids->blocks[block].cables[i],
                              learn_lid(&lesson, block * IB_LFT_BLOCK + i), memory_order_relaxed);
    array_free(&lesson.starts);
    free(lesson.last_walk);
}

static uint32_t cable_if_clear(const struct sa_view *view, unsigned lid)
{
    if (lid / IB_LFT_BLOCK >= view->clear_lids->n_blocks)
        return 0;
    struct lid_block *block = &view->clear_lids->blocks[lid / IB_LFT_BLOCK];
    uint32_t cable = atomic_load_explicit(&block->cables[lid % IB_LFT_BLOCK], memory_order_relaxed);

    if (!cable &&
        atomic_fetch_add_explicit(&block->asks, 1, memory_order_relaxed) == ASKS_BEFORE_LEARNING)
        learn_block(view, lid / IB_LFT_BLOCK);
    return cable;
}

bool view_clear_route(const struct sa_view *view, unsigned lid_a, unsigned lid_b,
                      struct route *route)
{
    uint32_t a = cable_if_clear(view, lid_a), b = cable_if_clear(view, lid_b);

    *route = (struct route){
        .mtu = MIN(a % (1 << MTU_BITS), b % (1 << MTU_BITS)),
        .mbps = (MIN(a, b) >> MTU_BITS) * RATE_STEP_MBPS,
    };
    return a && b;
}
