/* Makes the groups follow the partitions. */
#include "mcast_state.h"

#include "sqlsm/base/log.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/subnet/access.h"
#include "sqlsm/subnet/holdings.h"

#include <string.h>

static void leave_lost_partitions(struct mcast *mcast, struct port_ref ref)
{
    const struct holdings *held = holdings_of(mcast->groups_by_port, ref);
    const struct port *port = subnet_port(mcast->subnet, ref);

    if (held->n == 0)
        return;
    cow_retain(held);
    for (size_t i = held->n; i-- > 0;) {
        const struct mcast_group *group = cow_map_get(mcast->subnet->groups, held->keys[i]);

        if (!group || (port && port_membership(port, group->pkey) != MEMBER_NONE))
            continue;
        log_info("port %s leaves multicast group %s: it is no longer in partition 0x%04x",
                 port_label(mcast->subnet, ref).text, mcast_mgid_text(group->mgid).text,
                 group->pkey & IB_PKEY_BASE);
        mcast_leave_group(mcast, held->keys[i], ref);
    }
    cow_release(held);
}

/* The policy's groups, by MGID. Where two partitions ask for one MGID, the first has it. */
static const struct cow_map *configured_groups(const struct mcast *mcast)
{
    const struct partition_rules *rules = mcast->config->partitions;
    const struct cow_map *groups = NULL;

    for (size_t r = 0; r < rules->n; r++) {
        const struct partition_rule *rule = &rules->partitions[r];
        uint16_t key = rule->n_groups ? pkey_of_rule(mcast->subnet, r) : 0;

        for (size_t g = 0; key && g < rule->n_groups; g++) {
            const struct partition_group *asked = &rule->groups[g];
            struct mcast_group *group = cow_new(sizeof(*group), NULL);

            partition_group_mgid(asked, key, group->mgid);
            if (cow_map_find(groups, mcast_key(group->mgid))) {
                log_warn("partition %s (line %u) asks for multicast group %s, which an earlier "
                         "partition has; give it another MGID",
                         rule->name, rule->line, mcast_mgid_text(group->mgid).text);
                cow_release(group);
                continue;
            }
            group->pkey = key | IB_PKEY_FULL;
            group->qkey = asked->qkey;
            group->flow_label = asked->flow_label;
            group->mtu = asked->mtu;
            group->rate = asked->rate;
            group->packet_life = (uint8_t)mcast->config->options.subnet_timeout;
            group->sl = asked->sl;
            group->traffic_class = asked->traffic_class;
            group->scope = asked->scope;
            group->hop_limit = asked->hop_limit;
            group->configured = true;
            struct cow_entry *entry = cow_map_put(&groups, mcast_key(group->mgid));

            entry->object = group;
            entry->value = cow_map_count(groups) - 1;
        }
    }
    return groups;
}

/* What a host sends with, and asks for in its other IP groups. */
static bool same_for_hosts(const struct mcast_group *a, const struct mcast_group *b)
{
    return a->qkey == b->qkey && a->flow_label == b->flow_label && a->mtu == b->mtu &&
           a->rate == b->rate && a->sl == b->sl && a->traffic_class == b->traffic_class &&
           a->hop_limit == b->hop_limit;
}

static bool same_settings(const struct mcast_group *a, const struct mcast_group *b)
{
    return same_for_hosts(a, b) && a->pkey == b->pkey && a->packet_life == b->packet_life &&
           a->scope == b->scope && a->configured == b->configured;
}

static struct mcast_group *edit_group(struct mcast *mcast, struct cow_key key)
{
    return cow_edit(&cow_map_put(&mcast->subnet->groups, key)->object);
}

/* A member learns a group's settings only by joining. Returns how many cannot be asked to. */
static size_t ask_to_rejoin(struct mcast *mcast, const struct mcast_group *group)
{
    size_t n_untold = 0;

    for (size_t i = 0; i < group->n_members; i++) {
        struct port_ref ref = group->members[i].port;
        const struct node *node = subnet_node(mcast->subnet, ref.node);

        if (mcast->config->options.no_clients_rereg ||
            !(node_cap_mask(node, ref.port) & IB_CAP_CLIENT_REREGISTER))
            n_untold++;
        else if (!node->ports[ref.port].reregister)
            subnet_edit_port(mcast->subnet, ref)->reregister = true;
    }
    return n_untold;
}

/* Hosts create their IP groups with the broadcast group's settings. One that a group did not take
 * from there was its creator's own choice, and stays. */
static void follow_broadcast_group(struct mcast *mcast, const struct cow_map *before,
                                   const struct mcast_group *group)
{
    const struct mcast_group *was = mcast_broadcast_group(before, group->mgid, group->pkey);
    const struct mcast_group *is =
        mcast_broadcast_group(mcast->subnet->groups, group->mgid, group->pkey);

    if (!was || !is || same_for_hosts(was, is))
        return;
    struct mcast_group *edited = edit_group(mcast, mcast_key(group->mgid));

#define FOLLOW(field) (edited->field = edited->field == was->field ? is->field : edited->field)
    FOLLOW(qkey);
    FOLLOW(flow_label);
    FOLLOW(mtu);
    FOLLOW(rate);
    FOLLOW(sl);
    FOLLOW(traffic_class);
    FOLLOW(hop_limit);
#undef FOLLOW
    ask_to_rejoin(mcast, edited);
}

/* A group that is no longer asked for lasts as long as a host's own would. */
static void update_group(struct mcast *mcast, struct cow_key key, const struct mcast_group *group,
                         const struct mcast_group *asked)
{
    if (!asked) {
        if (!group->configured)
            return;
        struct mcast_group *edited = edit_group(mcast, key);

        edited->configured = false;
        if (!mcast_group_alive(edited))
            mcast_delete(mcast, key);
    } else if ((asked->pkey ^ group->pkey) & IB_PKEY_BASE) {
        mcast_delete(mcast, key);
    } else if (!same_settings(group, asked)) {
        size_t n_untold = same_for_hosts(group, asked) ? 0 : ask_to_rejoin(mcast, group);

        if (n_untold)
            log_warn("multicast group %s has new settings; %zu of its members cannot be told to "
                     "reregister and keep the old ones, so restart their interfaces",
                     mcast_mgid_text(group->mgid).text, n_untold);
        size_t start = offsetof(struct mcast_group, pkey);

        memcpy((char *)edit_group(mcast, key) + start, (const char *)asked + start,
               offsetof(struct mcast_group, n_members) - start);
    }
}

static bool create_if_missing(struct mcast *mcast, const struct mcast_group *asked)
{
    return cow_map_find(mcast->subnet->groups, mcast_key(asked->mgid)) ||
           mcast_create(mcast, asked) == 0;
}

/* In the file's order, but each partition's first group before anyone's second, so that one
 * partition's long list cannot lock out the next. Returns whether all exist. */
static bool create_missing_groups(struct mcast *mcast, const struct cow_map *configured)
{
    size_t n = cow_map_count(configured);
    const struct mcast_group **in_order = xcalloc(n + 1, sizeof(*in_order));
    bool complete = true;

    for_each_entry (entry, configured)
        in_order[entry->value] = entry->object;
    for (size_t i = 0; in_order[i]; i++)
        if (i == 0 || in_order[i]->pkey != in_order[i - 1]->pkey)
            create_if_missing(mcast, in_order[i]);
    for (size_t i = 0; in_order[i]; i++) {
        if (create_if_missing(mcast, in_order[i]))
            continue;
        log_error("multicast group %s cannot be created: other partitions hold all %u MLIDs; "
                  "raise mlid_reserve, or use fewer partitions with groups",
                  mcast_mgid_text(in_order[i]->mgid).text, mcast->mlid_cap);
        complete = false;
    }
    free(in_order);
    return complete;
}

/* No round follows a host's leave, and another host would soon take the MLID that it freed. */
void mcast_create_awaited(struct mcast *mcast)
{
    if (mcast->awaited_groups && create_missing_groups(mcast, mcast->awaited_groups))
        cow_replace(&mcast->awaited_groups, NULL);
}

void mcast_follow_policy(struct mcast *mcast)
{
    cow_replace(&mcast->awaited_groups, NULL);
    for_each_entry (entry, mcast->ports_with_new_keys)
        leave_lost_partitions(mcast, port_ref_unpack(entry->key.low));
    cow_replace(&mcast->ports_with_new_keys, NULL);
    if (mcast->followed_config == mcast->config &&
        mcast->followed_partitions == mcast->subnet->partitions)
        return;
    const struct cow_map *configured = configured_groups(mcast);
    const struct cow_map *groups = cow_retain(mcast->subnet->groups);

    for_each_entry (entry, groups)
        update_group(mcast, entry->key, entry->object, cow_map_get(configured, entry->key));
    for_each_entry (entry, groups) {
        const struct mcast_group *group = cow_map_get(mcast->subnet->groups, entry->key);

        if (group && !group->configured && mcast_is_ip_group(group->mgid))
            follow_broadcast_group(mcast, groups, group);
    }
    bool complete = create_missing_groups(mcast, configured);

    cow_replace(&mcast->followed_config, complete ? cow_retain(mcast->config) : NULL);
    cow_replace(&mcast->followed_partitions, cow_retain(mcast->subnet->partitions));
    mcast->awaited_groups = complete ? NULL : cow_retain(configured);
    cow_release(groups);
    cow_release(configured);
}
