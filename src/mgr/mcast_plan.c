/* Turns the trees that may have changed into MFT blocks. A half-written fabric has no loop: after
 * the first wave each tree is part of the old one, and during the second part of the new one. */
#include "mcast_state.h"

#include <string.h>

struct plan {
    struct mcast *mcast;
    struct tree_builder *builder;
    uint16_t *have, *want; /* One block of MLIDs: IB_MFT_BLOCK rows of masks. */
    struct outbox *cuts, rest;
    unsigned n_wiped_blocks;
    bool moves_unlawful_tree;
    const struct cow_map *still_wiping;
};

static const struct table *mft_of(const struct plan *plan, const struct mcast_switch *at)
{
    return subnet_node(plan->mcast->subnet, at->node)->ports[0].tables[TABLE_MFT];
}

static bool must_wipe(const struct mcast *mcast, node_id node)
{
    const struct cow_entry *verdict = cow_map_find(mcast->leftovers, (struct cow_key){0, node});

    return verdict && verdict->value;
}

static void load_block(struct plan *plan, unsigned block)
{
    struct mcast_graph *graph = &plan->mcast->graph;
    size_t n_cells = (size_t)IB_MFT_BLOCK * graph->n_masks + 1;

    if (!plan->builder) {
        plan->builder = tree_builder_new(graph);
        plan->have = xcalloc(n_cells, sizeof(*plan->have));
        plan->want = xcalloc(n_cells, sizeof(*plan->want));
    }
    for_each_item (at, &graph->switches) {
        const struct table *mft = mft_of(plan, at);

        for (uint32_t position = 0; position < at->n_masks; position++)
            for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++)
                plan->have[entry * graph->n_masks + at->first_mask + position] =
                    mft_mask(mft, block * at->n_masks + position, entry);
    }
    memcpy(plan->want, plan->have, IB_MFT_BLOCK * graph->n_masks * sizeof(*plan->want));
}

static bool uses_undrained(const struct mcast *mcast, const uint16_t *row)
{
    for_each_item (ref, &mcast->undrained) {
        uint32_t port = mcast_graph_port(&mcast->graph, *ref), mask = port / IB_MFT_POSITION_PORTS;

        if (port == NO_LINK)
            continue;
        const struct mcast_switch *at =
            &mcast->graph.switches.items[mcast->graph.switch_of_mask[mask]];

        if (ref->port && row[mask] >> port % IB_MFT_POSITION_PORTS & 1)
            return true;
        for (uint32_t i = 0; !ref->port && i < at->n_masks; i++)
            if (row[mask + i])
                return true;
    }
    return false;
}

/* Otherwise a drain of each spine in turn would leave all trees on the first few. */
static bool build_tree(struct plan *plan, unsigned index, const uint16_t *have, uint16_t *want)
{
    const struct mcast *mcast = plan->mcast;

    if (mcast->respread || mcast->undrained.n) {
        bool complete = tree_build(plan->builder, mcast, index, NULL, want);

        if (mcast->respread || uses_undrained(mcast, want))
            return complete;
    }
    return tree_build(plan->builder, mcast, index, have, want);
}

/* A tree stays dirty until it is seen to be installed, since its Sets may fail. */
static void build_trees(struct plan *plan, unsigned block)
{
    struct mft_block_state *state = &plan->mcast->blocks[block];
    size_t n_masks = plan->mcast->graph.n_masks;

    for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++) {
        uint16_t *have = plan->have + entry * n_masks, *want = plan->want + entry * n_masks;
        uint32_t bit = 1u << entry;

        if (!(state->dirty & bit))
            continue;
        state->partial &= ~bit;
        if (!build_tree(plan, block * IB_MFT_BLOCK + entry, have, want))
            state->partial |= bit;
        if (memcmp(have, want, n_masks * sizeof(*want)) == 0)
            state->dirty &= ~bit;
        else if (plan->mcast->rule_changed && !tree_keeps_rule(plan->builder, have))
            plan->moves_unlawful_tree = true;
    }
}

/* `at` is the block's place in the switch's table. */
static void write_masks(struct plan *plan, node_id node, uint32_t at, uint32_t mask, bool anyway)
{
    const struct mcast_graph *graph = &plan->mcast->graph;
    uint8_t whole[IB_SMP_DATA_SIZE] = {0}, cut[IB_SMP_DATA_SIZE] = {0};
    uint16_t links = graph->link_masks[mask], lost = 0, gained = 0;

    for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++) {
        uint16_t have = plan->have[entry * graph->n_masks + mask];
        uint16_t want = plan->want[entry * graph->n_masks + mask];

        lost |= have & ~want;
        gained |= want & ~have;
        ib_put(whole + 2 * entry, IB_FIELD(0, 16), want);
        ib_put(cut + 2 * entry, IB_FIELD(0, 16), want & (have | ~links));
    }
    if (!lost && !gained && !anyway)
        return;
    if (lost & links)
        outbox_add(plan->cuts, (struct port_ref){node, 0}, TABLE_MFT, at, cut);
    if (!(lost & links) || gained & links)
        outbox_add(&plan->rest, (struct port_ref){node, 0}, TABLE_MFT, at, whole);
}

static void write_block(struct plan *plan, unsigned block)
{
    struct mcast *mcast = plan->mcast;
    bool in_use = block * IB_MFT_BLOCK < mcast->mlids.uses.n;

    mcast->blocks[block].unsure = false;
    for_each_item (at, &mcast->graph.switches) {
        const struct table *mft = mft_of(plan, at);
        bool wipe = block < plan->n_wiped_blocks && must_wipe(mcast, at->node);

        for (uint32_t i = 0; i < at->n_masks && block * IB_MFT_BLOCK < at->mlid_cap; i++) {
            uint32_t place = block * at->n_masks + i;
            bool needed =
                in_use || wipe || table_flags(mft, place) ||
                (block == 0 && cow_map_find(mcast->leftovers, (struct cow_key){0, at->node}));
            bool unsure = needed && !table_certain(mft, place);

            write_masks(plan, at->node, place, at->first_mask + i, unsure);
            mcast->blocks[block].unsure |= unsure;
            if (wipe && unsure)
                cow_map_put(&plan->still_wiping, (struct cow_key){0, at->node});
        }
    }
}

static unsigned blocks_to_wipe(struct mcast *mcast)
{
    unsigned n_mlids = 0;

    if (cow_map_count(mcast->leftovers) == 0)
        return 0;
    for_each_item (at, &mcast->graph.switches)
        if (must_wipe(mcast, at->node))
            n_mlids = MAX(n_mlids, at->mlid_cap);
    return (n_mlids + IB_MFT_BLOCK - 1) / IB_MFT_BLOCK;
}

static void forget_finished_wipes(struct plan *plan)
{
    for_each_item (at, &plan->mcast->graph.switches)
        if (must_wipe(plan->mcast, at->node) &&
            !cow_map_find(plan->still_wiping, (struct cow_key){0, at->node}))
            cow_map_remove(&plan->mcast->leftovers, (struct cow_key){0, at->node});
}

static void plan_free(struct plan *plan)
{
    if (plan->builder)
        tree_builder_free(plan->builder);
    outbox_free(&plan->rest);
    cow_release(plan->still_wiping);
    free(plan->have);
    free(plan->want);
}

/* What is left of such a tree is part of the old one and of the new, so it suits both routes. */
static void cut_unlawful_trees(struct plan *plan, unsigned block)
{
    const struct mcast_graph *graph = &plan->mcast->graph;

    for (unsigned entry = 0; entry < IB_MFT_BLOCK; entry++) {
        uint16_t *have = plan->have + entry * graph->n_masks;
        uint16_t *want = plan->want + entry * graph->n_masks;

        if (tree_keeps_rule(plan->builder, have))
            continue;
        build_tree(plan, block * IB_MFT_BLOCK + entry, have, want);
        for (uint32_t mask = 0; mask < graph->n_masks; mask++)
            want[mask] = have[mask] & (want[mask] | ~graph->link_masks[mask]);
    }
    for_each_item (at, &graph->switches)
        for (uint32_t i = 0; i < at->n_masks; i++)
            write_masks(plan, at->node, block * at->n_masks + i, at->first_mask + i, false);
}

void mcast_plan_cuts(struct mcast *mcast, struct outbox *out)
{
    struct plan plan = {.mcast = mcast, .cuts = out};
    size_t n_before = out->writes.n;

    if (!mcast->rule_changed || mcast->graph.form == MULTICAST_ANY)
        return;
    for (unsigned block = 0; block < MLID_BLOCKS; block++)
        if (mcast->blocks[block].dirty) {
            load_block(&plan, block);
            cut_unlawful_trees(&plan, block);
        }
    mcast->rule_changed = out->writes.n > n_before; /* Those Sets may fail. */
    plan_free(&plan);
}

void mcast_plan(struct mcast *mcast, struct outbox *out)
{
    size_t n_before = out->writes.n;
    struct plan plan = {.mcast = mcast, .cuts = out, .n_wiped_blocks = blocks_to_wipe(mcast)};

    for (unsigned block = MLID_BLOCKS; block-- > 0;) {
        const struct mft_block_state *state = &mcast->blocks[block];

        if (!state->dirty && !state->unsure && block >= plan.n_wiped_blocks)
            continue;
        load_block(&plan, block);
        build_trees(&plan, block);
        write_block(&plan, block);
    }
    mcast->undrained.n = 0;
    mcast->respread = false;
    mcast->rule_changed = plan.moves_unlawful_tree;
    if (out->writes.n > n_before && plan.rest.writes.n)
        outbox_next_wave(out);
    for_each_item (write, &plan.rest.writes)
        outbox_add(out, (struct port_ref){write->node, 0}, TABLE_MFT, write->block, write->data);
    if (plan.n_wiped_blocks)
        forget_finished_wipes(&plan);
    plan_free(&plan);
}
