/* Which groups use which MLID, and which one a new group gets. */
#include "mcast_state.h"

#include <errno.h>
#include <string.h>

enum { DEFAULT_RESERVE_SHARE = 64 };

static unsigned index_of(const struct mcast_group *group)
{
    return group->mlid - IB_LID_MULTICAST_FIRST;
}

static unsigned scope_of(const struct mcast_group *group)
{
    return group->mgid[1] % MGID_SCOPES;
}

/* ff1S:601b:PPPP::1:ffXX:XXXX */
static bool is_solicited_node(const struct mcast_group *group)
{
    struct cow_key mgid = mcast_key(group->mgid);

    return (mgid.high & 0xfff0ffff0000ffff) == 0xff10601b00000000 && mgid.low >> 24 == 0x1ff;
}

int mlid_choose(const struct mcast *mcast, const struct mcast_group *group)
{
    const struct options *options = &mcast->config->options;
    const struct mlid_use *uses = mcast->mlids.uses.items;
    bool consolidate = options->consolidate_ipv6_snm_req && is_solicited_node(group);
    int cap = (int)mcast->mlid_cap, n_known = MIN((int)mcast->mlids.uses.n, cap);
    int reserve = options->mlid_reserve < 0 ? cap / DEFAULT_RESERVE_SHARE : options->mlid_reserve;
    int n_free = cap - n_known, first_free = n_known, emptiest = -ENOSPC;

    for (int index = 0; index < n_known; index++) {
        const struct mlid_use *use = &uses[index];

        if (use->groups.n == 0) {
            first_free = MIN(first_free, index);
            n_free++;
        } else if (use->key == (group->pkey & IB_PKEY_BASE)) {
            if (consolidate && use->n_solicited[scope_of(group)])
                return index;
            if (emptiest < 0 || use->n_ports < uses[emptiest].n_ports)
                emptiest = index;
        }
    }
    return n_free > (emptiest < 0 ? 0 : reserve) ? first_free : emptiest;
}

void mlid_add_group(struct mcast *mcast, const struct mcast_group *group)
{
    while (mcast->mlids.uses.n <= index_of(group)) {
        mcast->blocks[mcast->mlids.uses.n / IB_MFT_BLOCK].unsure |=
            mcast->mlids.uses.n % IB_MFT_BLOCK == 0;
        array_push(&mcast->mlids.uses, (struct mlid_use){0});
    }
    struct mlid_use *use = &mcast->mlids.uses.items[index_of(group)];

    array_push(&use->groups, mcast_key(group->mgid));
    use->key = group->pkey & IB_PKEY_BASE;
    use->n_solicited[scope_of(group)] += is_solicited_node(group);
}

bool mlid_remove_group(struct mcast *mcast, const struct mcast_group *group)
{
    struct mlid_table *table = &mcast->mlids;
    struct mlid_use *use = &table->uses.items[index_of(group)];
    struct cow_key key = mcast_key(group->mgid);

    for_each_item (listed, &use->groups)
        if (memcmp(listed, &key, sizeof(key)) == 0)
            *listed = use->groups.items[--use->groups.n];
    use->n_solicited[scope_of(group)] -= is_solicited_node(group);
    if (use->groups.n)
        return false;
    array_free(&use->groups);
    while (table->uses.n && table->uses.items[table->uses.n - 1].groups.n == 0)
        table->uses.n--;
    return true;
}

void mlid_count_member(struct mcast *mcast, const struct mcast_group *group, struct port_ref port,
                       int change)
{
    unsigned index = index_of(group);
    struct cow_key key = {index, port_ref_pack(port)};
    uint64_t count = cow_map_put(&mcast->mlids.memberships, key)->value += change;

    if (count == 0)
        cow_map_remove(&mcast->mlids.memberships, key);
    if (count == (change > 0)) {
        mcast->mlids.uses.items[index].n_ports += change;
        mcast->blocks[index / IB_MFT_BLOCK].dirty |= 1u << index % IB_MFT_BLOCK;
    }
}

void mlid_table_free(struct mlid_table *table)
{
    for_each_item (use, &table->uses)
        array_free(&use->groups);
    array_free(&table->uses);
    cow_replace(&table->memberships, NULL);
}

uint16_t mcast_top(const struct mcast *mcast)
{
    size_t n_blocks = (mcast->mlids.uses.n + IB_MFT_BLOCK - 1) / IB_MFT_BLOCK;

    /* Groups may be older than the switch that lowered the cap. */
    return (uint16_t)(IB_LID_UNICAST_LAST +
                      MAX(MIN(n_blocks * IB_MFT_BLOCK, mcast->mlid_cap), mcast->mlids.uses.n));
}
