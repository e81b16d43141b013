/* What the files of the multicast manager share. An MLID's `index` counts from 0xC000. */
#pragma once

#include "sqlsm/base/sets.h"
#include "sqlsm/mgr/mcast.h"
#include "sqlsm/route/multicast.h"

enum {
    MLID_LIMIT = IB_LID_PERMISSIVE - IB_LID_MULTICAST_FIRST,
    MLID_BLOCKS = (MLID_LIMIT + IB_MFT_BLOCK - 1) / IB_MFT_BLOCK,
    MGID_SCOPES = 16,
};

struct mlid_use {
    ARRAY(struct cow_key) groups; /* None if the MLID is free. */
    uint16_t key;                 /* The low 15 bits of their P_Key. */
    uint32_t n_ports;
    uint32_t n_solicited[MGID_SCOPES]; /* IPv6 solicited-node groups. */
};

struct mlid_table {
    ARRAY(struct mlid_use) uses;       /* By index, up to the highest in use. */
    const struct cow_map *memberships; /* {index, packed port} to a count. */
};

/* The present switches, with their ports numbered in one range so that port p is bit p % 16 of
 * mask p / 16: an MLID's masks on all switches are then one row of uint16_t. */
struct mcast_switch {
    node_id node;
    uint32_t first_mask, n_masks;
    uint32_t n_ports, mlid_cap;
    uint16_t height; /* Under MULTICAST_UP_DOWN. */
};
#define NO_LINK UINT32_MAX
struct mcast_graph {
    ARRAY(struct mcast_switch) switches; /* By node id. */
    enum multicast_form form;
    uint32_t n_masks;
    uint32_t *switch_of_mask;
    uint16_t *link_masks; /* The ports that lead to another switch. */
    uint32_t *far_end;    /* By port: NO_LINK unless trees may use its cable. */
    node_id node_limit;
    uint32_t *switch_of_node; /* NO_LINK for any other node. */
};

/* A bit for each MLID of an MFT block, in `dirty` and `partial`. */
struct mft_block_state {
    uint32_t dirty;   /* Its tree may differ from what is installed. */
    uint32_t partial; /* Its tree leaves out a member that it cannot reach. */
    bool unsure;      /* A switch may not be certain to hold this block. */
};

struct mcast {
    mcast_watcher *watcher;
    void *watcher_context;
    struct subnet *subnet; /* Borrowed, as is the configuration. */
    const struct config *config;

    /* The state that everything below describes. */
    const struct cow_map *seen_groups;
    const struct cow_vec *seen_nodes;
    const struct blob *seen_routes;
    bool seen_disabled, seen_distrusted;

    struct mlid_table mlids;
    const struct cow_map *groups_by_port;      /* Holdings. */
    const struct cow_map *provisional_by_port; /* Counts of memberships. */
    size_t n_proxies;
    int64_t next_expiry_at_ms;

    const struct cow_map *ports_with_new_keys;
    const struct config *followed_config; /* NULL if a configured group is missing. */
    const struct cow_map *followed_partitions;
    const struct cow_map *awaited_groups; /* The configured ones, while any lacks an MLID. */

    struct mcast_graph graph;
    bool graph_stale, new_switch;
    /* Until the next plan: ports that have been undrained, with port 0 for a whole switch. A tree
     * that would use one if it were new is built anew, and so is every tree after `respread`. */
    ARRAY(struct port_ref) undrained;
    bool respread;
    bool rule_changed; /* Since the installed trees were last seen to keep to it. */
    unsigned mlid_cap;
    struct mft_block_state blocks[MLID_BLOCKS];
    const struct cow_map *leftovers; /* {0, node id} to whether its MFT must be wiped. */
};

/* mcast.c */
void mcast_delete(struct mcast *mcast, struct cow_key key);
bool mcast_group_alive(const struct mcast_group *group);
/* With all of the port's GUIDs. The group need not exist any more. */
void mcast_leave_group(struct mcast *mcast, struct cow_key key, struct port_ref ref);

/* mcast_lid.c. These keep mcast->mlids, and mark the trees that change. */
int mlid_choose(const struct mcast *mcast, const struct mcast_group *group); /* Or -ENOSPC. */
void mlid_add_group(struct mcast *mcast, const struct mcast_group *group);
bool mlid_remove_group(struct mcast *mcast, const struct mcast_group *group); /* The last? */
void mlid_count_member(struct mcast *mcast, const struct mcast_group *group, struct port_ref port,
                       int change);
void mlid_table_free(struct mlid_table *table);

/* mcast_policy.c */
void mcast_create_awaited(struct mcast *mcast);

/* mcast_graph.c */
void mcast_graph_build(struct mcast_graph *graph, const struct subnet *subnet);
void mcast_graph_free(struct mcast_graph *graph);
/* The number of a present switch's port, else NO_LINK. */
uint32_t mcast_graph_port(const struct mcast_graph *graph, struct port_ref ref);
struct port_ref mcast_graph_ref(const struct mcast_graph *graph, uint32_t port);

/* mcast_tree.c */
struct tree_builder;
NEVER_NULL struct tree_builder *tree_builder_new(const struct mcast_graph *graph);
void tree_builder_free(struct tree_builder *builder);
/* Fills the row `want`, keeping what it can of `have`, which may be NULL. Returns false if it
 * leaves a member out. */
bool tree_build(struct tree_builder *builder, const struct mcast *mcast, unsigned index,
                const uint16_t *have, uint16_t *want);
bool tree_keeps_rule(const struct tree_builder *builder, const uint16_t *row);

/* mcast_watch.c */
void mcast_watch_fabric(struct mcast *mcast);
void mcast_mark_all_dirty(struct mcast *mcast);

static inline uint16_t mft_mask(const struct table *mft, uint32_t block, unsigned entry)
{
    if (!mft || block >= mft->n_blocks)
        return 0;
    return (uint16_t)ib_get(table_block(mft, block) + 2 * entry, IB_FIELD(0, 16));
}
