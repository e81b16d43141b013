/* Follows the fabric, and marks the trees that each change may concern. */
#include "mcast_state.h"

#include "sqlsm/base/log.h"
#include "sqlsm/subnet/holdings.h"

#include <string.h>

static const struct table *mft_of(const struct node *node)
{
    return node->ports[0].tables[TABLE_MFT];
}

static uint32_t mft_blocks(const struct table *mft, const struct node *node)
{
    return mft ? MIN(mft->n_blocks, MLID_BLOCKS * node_mft_positions(node)) : 0;
}

void mcast_mark_all_dirty(struct mcast *mcast)
{
    size_t n_in_use = (mcast->mlids.uses.n + IB_MFT_BLOCK - 1) / IB_MFT_BLOCK;

    for (size_t block = 0; block < MAX(n_in_use, 1); block++)
        mcast->blocks[block] = (struct mft_block_state){.dirty = UINT32_MAX, .unsure = true};
}

static void mark_trees_through(struct mcast *mcast, const struct node *node, unsigned port)
{
    const struct table *mft = mft_of(node);
    unsigned positions = node_mft_positions(node);

    for (uint32_t at = port / IB_MFT_POSITION_PORTS; at < mft_blocks(mft, node); at += positions)
        for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++)
            if (mft_mask(mft, at, entry) >> port % IB_MFT_POSITION_PORTS & 1)
                mcast->blocks[at / positions].dirty |= 1u << entry;
}

static void watch_table(struct mcast *mcast, const struct table *old, const struct node *node)
{
    const struct table *mft = mft_of(node);
    uint32_t n_blocks = old == mft ? 0 : MAX(mft_blocks(old, node), mft_blocks(mft, node));

    for (uint32_t at = 0; at < n_blocks; at++) {
        struct mft_block_state *block = &mcast->blocks[at / node_mft_positions(node)];

        if (table_certain(mft, at) && table_holds(old, at, table_block(mft, at)))
            continue;
        block->unsure |= table_flags(old, at) != table_flags(mft, at) && !table_certain(mft, at);
        for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++)
            if (mft_mask(old, at, entry) != mft_mask(mft, at, entry))
                block->dirty |= 1u << entry;
    }
}

static bool in_graph(const struct node *node)
{
    return node && node->type == IB_SWITCH && node->present && node->has_switch_info;
}

/* Without MulticastFDBTop, a switch forwards by whatever an earlier master left anywhere in its
 * table. One that has no LinearFDBTop has had no master since it booted, and is spared the wipe.
 * The verdict is kept because our own Sets destroy the evidence. Block 0 is written last. */
static void judge_leftovers(struct mcast *mcast, const struct node *node)
{
    struct cow_key key = {0, node->id};
    const struct cow_entry *verdict = cow_map_find(mcast->leftovers, key);
    bool has_top =
        node_cap_mask(node, 0) & IB_CAP_MULTICAST_TOP && mcast->config->options.use_mfttop;
    bool written = table_flags(mft_of(node), 0) & BLOCK_KNOWN && !mcast->subnet->distrusted;
    bool managed = ib_get(node->switch_info, SI_LFT_TOP) != 0;

    if (!in_graph(node) || has_top || (written && verdict && !verdict->value))
        cow_map_remove(&mcast->leftovers, key);
    else if (!written && (!verdict || !managed))
        cow_map_put(&mcast->leftovers, key)->value = managed;
}

static void watch_switch(struct mcast *mcast, const struct node *old, const struct node *node)
{
    watch_table(mcast, old ? mft_of(old) : NULL, node);
    mcast->graph_stale |= old && old->nominal_routes != node->nominal_routes;
    judge_leftovers(mcast, node);
    if (!in_graph(old) || !in_graph(node) ||
        ib_get(old->switch_info, SI_MFT_CAP) != ib_get(node->switch_info, SI_MFT_CAP)) {
        mcast->graph_stale |= in_graph(old) || in_graph(node);
        if (in_graph(node)) {
            watch_table(mcast, NULL, node);
            mcast->new_switch = true;
        }
        return;
    }
    mcast->graph_stale |= old->drained != node->drained;
    if (old->drained && !node->drained)
        array_push(&mcast->undrained, (struct port_ref){node->id, 0});
    for (unsigned number = 1; number <= node->n_ports; number++) {
        const struct cable *was = &old->ports[number].cable, *is = &node->ports[number].cable;

        if (was->live != is->live || !port_ref_equal(was->peer, is->peer)) {
            mark_trees_through(mcast, node, number);
            mcast->graph_stale = true;
        }
        if (was->drained && !is->drained)
            array_push(&mcast->undrained, (struct port_ref){node->id, (uint8_t)number});
        mcast->graph_stale |= was->drained != is->drained || was->damped != is->damped;
    }
}

static void watch_node(void *context, size_t id, const void *old_node, const void *new_node)
{
    struct mcast *mcast = context;
    const struct node *old = old_node, *node = new_node;

    if (node_differs_only_in_lft(old, node))
        return;
    if (old && (!node || old->n_ports != node->n_ports || old->type != node->type)) {
        mcast->graph_stale = mcast->new_switch = true;
        old = NULL;
    }
    if (!node) {
        cow_map_remove(&mcast->leftovers, (struct cow_key){0, id});
        return;
    }
    if (node->type == IB_SWITCH)
        watch_switch(mcast, old, node);
    for_each_port (number, node) {
        struct port_ref ref = {node->id, (uint8_t)number};

        if ((!old || old->ports[number].pkeys != node->ports[number].pkeys) &&
            mcast_memberships(mcast, ref))
            cow_map_put(&mcast->ports_with_new_keys, port_ref_key(ref));
    }
}

static bool same_heights(const struct mcast_graph *old, const struct mcast_graph *graph)
{
    for_each_item (at, &old->switches) {
        uint32_t s = at->node < graph->node_limit ? graph->switch_of_node[at->node] : NO_LINK;

        if (s != NO_LINK && graph->switches.items[s].height != at->height)
            return false;
    }
    return true;
}

/* A tree must move if the graph gives up one of its cables, if it may now reach further, or if the
 * rule has changed. */
static void rebuild_graph(struct mcast *mcast)
{
    struct mcast_graph old = mcast->graph;

    mcast_graph_build(&mcast->graph, mcast->subnet);
    for (uint32_t was = 0; was < old.n_masks * IB_MFT_POSITION_PORTS; was++) {
        if (old.far_end[was] == NO_LINK)
            continue;
        struct port_ref ref = mcast_graph_ref(&old, was);
        const struct node *node = subnet_node(mcast->subnet, ref.node);
        uint32_t is = mcast_graph_port(&mcast->graph, ref);

        if (node && (is == NO_LINK || mcast->graph.far_end[is] == NO_LINK))
            mark_trees_through(mcast, node, ref.port);
    }
    for (size_t block = 0; block < MLID_BLOCKS; block++)
        mcast->blocks[block].dirty |= mcast->blocks[block].partial;
    mcast->respread |= old.form == MULTICAST_ONE_TREE && mcast->graph.form == MULTICAST_UP_DOWN;
    bool other_rule = old.form != mcast->graph.form || !same_heights(&old, &mcast->graph);

    mcast->rule_changed |= other_rule || mcast->graph.form == MULTICAST_ONE_TREE;
    if (other_rule || mcast->undrained.n)
        mcast_mark_all_dirty(mcast);
    mcast_graph_free(&old);
    mcast->graph_stale = false;
}

static void find_mlid_cap(struct mcast *mcast)
{
    mcast->mlid_cap = MLID_LIMIT;
    for_each_item (at, &mcast->graph.switches) {
        if (at->mlid_cap && at->mlid_cap < mcast->mlids.uses.n)
            log_warn("switch %s holds %u MLIDs, but %zu are in use; the groups above its limit "
                     "do not reach the hosts behind it",
                     node_label(subnet_node(mcast->subnet, at->node)).text, at->mlid_cap,
                     mcast->mlids.uses.n);
        if (at->mlid_cap)
            mcast->mlid_cap = MIN(mcast->mlid_cap, at->mlid_cap);
    }
}

void mcast_forget_nodes(struct mcast *mcast)
{
    cow_replace(&mcast->seen_nodes, NULL);
}

void mcast_watch_fabric(struct mcast *mcast)
{
    cow_vec_diff(mcast->seen_nodes, mcast->subnet->nodes, watch_node, mcast);
    cow_replace(&mcast->seen_nodes, cow_retain(mcast->subnet->nodes));
    if (mcast->seen_routes != mcast->subnet->router_memory) {
        cow_replace(&mcast->seen_routes, cow_retain(mcast->subnet->router_memory));
        mcast->graph_stale = true;
    }
    if (mcast->seen_distrusted != mcast->subnet->distrusted)
        for_each_switch (node, mcast->subnet)
            judge_leftovers(mcast, node);
    mcast->seen_distrusted = mcast->subnet->distrusted;
    if (mcast->new_switch || mcast->seen_disabled != mcast->config->options.disable_multicast)
        mcast_mark_all_dirty(mcast);
    mcast->rule_changed |= mcast->new_switch; /* Its trees may be from before. */
    mcast->new_switch = false;
    mcast->seen_disabled = mcast->config->options.disable_multicast;
    if (mcast->graph_stale) {
        rebuild_graph(mcast);
        find_mlid_cap(mcast);
    }
}
