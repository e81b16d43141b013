/* Groups and their members. Every edit of subnet->groups goes through here. */
#include "mcast_state.h"

#include "sqlsm/subnet/holdings.h"

#include <arpa/inet.h>
#include <string.h>

/* IPoIB joins again at once. If that is lost, it tries at least every 19 s. */
enum { RENEWAL_MS = 60000 };

struct mcast *mcast_new(mcast_watcher *watcher, void *context)
{
    struct mcast *mcast = xcalloc(1, sizeof(*mcast));

    mcast->watcher = watcher;
    mcast->watcher_context = context;
    mcast->graph_stale = true;
    return mcast;
}

void mcast_free(struct mcast *mcast)
{
    cow_release(mcast->seen_groups);
    cow_release(mcast->seen_nodes);
    cow_release(mcast->seen_routes);
    array_free(&mcast->undrained);
    cow_release(mcast->groups_by_port);
    cow_release(mcast->provisional_by_port);
    cow_release(mcast->ports_with_new_keys);
    cow_release(mcast->followed_config);
    cow_release(mcast->followed_partitions);
    cow_release(mcast->awaited_groups);
    cow_release(mcast->leftovers);
    mlid_table_free(&mcast->mlids);
    mcast_graph_free(&mcast->graph);
    free(mcast);
}

struct cow_key mcast_key(const uint8_t mgid[IB_GID_SIZE])
{
    return (struct cow_key){ib_get(mgid, IB_FIELD(0, 64)), ib_get(mgid, IB_FIELD(64, 64))};
}

struct mgid_text mcast_mgid_text(const uint8_t mgid[IB_GID_SIZE])
{
    struct mgid_text mgid_text;

    inet_ntop(AF_INET6, mgid, mgid_text.text, sizeof(mgid_text.text));
    return mgid_text;
}

static size_t first_member_not_below(const struct mcast_group *group, uint64_t guid)
{
    size_t low = 0, high = group->n_members;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (group->members[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct mcast_member *mcast_find_member(const struct mcast_group *group, uint64_t guid)
{
    size_t at = first_member_not_below(group, guid);

    return at < group->n_members && group->members[at].guid == guid ? &group->members[at] : NULL;
}

static void expect_expiry(struct mcast *mcast, int64_t at_ms)
{
    if (at_ms && (!mcast->next_expiry_at_ms || at_ms < mcast->next_expiry_at_ms))
        mcast->next_expiry_at_ms = at_ms;
}

static void count_provisional(struct mcast *mcast, struct port_ref ref, int change)
{
    const struct port *port = subnet_port(mcast->subnet, ref);
    bool any = (cow_map_put(&mcast->provisional_by_port, port_ref_key(ref))->value += change) != 0;

    if (!any)
        cow_map_remove(&mcast->provisional_by_port, port_ref_key(ref));
    if (port && port->renewing != any)
        subnet_edit_port(mcast->subnet, ref)->renewing = any;
}

static void index_member(struct mcast *mcast, const struct mcast_group *group,
                         const struct mcast_member *member)
{
    holdings_add(&mcast->groups_by_port, member->port, mcast_key(group->mgid));
    mlid_count_member(mcast, group, member->port, 1);
    mcast->n_proxies += member->proxy;
    expect_expiry(mcast, member->linger_until_at_ms);
    if (member->provisional) {
        count_provisional(mcast, member->port, 1);
        expect_expiry(mcast, member->lapses_at_ms);
    }
}

static void unindex_member(struct mcast *mcast, const struct mcast_group *group,
                           const struct mcast_member *member)
{
    holdings_remove(&mcast->groups_by_port, member->port, mcast_key(group->mgid));
    mlid_count_member(mcast, group, member->port, -1);
    mcast->n_proxies -= member->proxy;
    if (member->provisional)
        count_provisional(mcast, member->port, -1);
}

static void index_all_groups(struct mcast *mcast)
{
    mlid_table_free(&mcast->mlids);
    cow_replace(&mcast->groups_by_port, NULL);
    cow_replace(&mcast->provisional_by_port, NULL);
    cow_replace(&mcast->followed_config, NULL);
    cow_replace(&mcast->awaited_groups, NULL);
    mcast->n_proxies = 0;
    mcast->next_expiry_at_ms = 0;
    for_each_entry (entry, mcast->subnet->groups) {
        const struct mcast_group *group = entry->object;

        mlid_add_group(mcast, group);
        for (size_t i = 0; i < group->n_members; i++) {
            index_member(mcast, group, &group->members[i]);
            cow_map_put(&mcast->ports_with_new_keys, port_ref_key(group->members[i].port));
        }
    }
    mcast_mark_all_dirty(mcast);
}

void mcast_begin(struct mcast *mcast, struct subnet *subnet, const struct config *config)
{
    mcast->subnet = subnet;
    mcast->config = config;
    if (subnet->groups != mcast->seen_groups)
        index_all_groups(mcast);
    /* Holding on to the groups would make each edit copy one. */
    cow_replace(&mcast->seen_groups, NULL);
    mcast_watch_fabric(mcast);
}

void mcast_end(struct mcast *mcast)
{
    mcast->seen_groups = cow_retain(mcast->subnet->groups);
    mcast->subnet = NULL;
    mcast->config = NULL;
}

bool mcast_same_settings(const struct mcast_group *a, const struct mcast_group *b)
{
    return a->pkey == b->pkey && a->qkey == b->qkey && a->flow_label == b->flow_label &&
           a->mtu == b->mtu && a->rate == b->rate && a->packet_life == b->packet_life &&
           a->sl == b->sl && a->traffic_class == b->traffic_class && a->hop_limit == b->hop_limit;
}

int mcast_create(struct mcast *mcast, const struct mcast_group *model)
{
    const struct mcast_group *old = cow_map_get(mcast->subnet->groups, mcast_key(model->mgid));

    if (old && mcast_same_settings(old, model))
        return 0;
    if (old)
        mcast_delete(mcast, mcast_key(model->mgid));
    int index = mlid_choose(mcast, model);

    if (index < 0)
        return index;
    struct mcast_group *group = cow_new(sizeof(*group), NULL);

    memcpy(group->mgid, model->mgid, sizeof(*group) - offsetof(struct mcast_group, mgid));
    group->mlid = (uint16_t)(IB_LID_MULTICAST_FIRST + index);
    group->n_members = 0;
    cow_map_put(&mcast->subnet->groups, mcast_key(group->mgid))->object = group;
    mlid_add_group(mcast, group);
    mcast->watcher(mcast->watcher_context, group, true);
    return 0;
}

void mcast_delete(struct mcast *mcast, struct cow_key key)
{
    const struct mcast_group *group = cow_map_get(mcast->subnet->groups, key);

    mcast->watcher(mcast->watcher_context, group, false);
    for (size_t i = 0; i < group->n_members; i++)
        unindex_member(mcast, group, &group->members[i]);
    bool freed = mlid_remove_group(mcast, group);

    cow_map_remove(&mcast->subnet->groups, key);
    if (freed)
        mcast_create_awaited(mcast);
}

bool mcast_group_alive(const struct mcast_group *group)
{
    for (size_t i = 0; !group->configured && i < group->n_members; i++)
        if (group->members[i].join_state & MCAST_FULL_STATES ||
            group->members[i].linger_until_at_ms)
            return true;
    return group->configured;
}

bool mcast_only_lingers(const struct mcast_group *group)
{
    for (size_t i = 0; !group->configured && i < group->n_members; i++)
        if (group->members[i].join_state & MCAST_FULL_STATES)
            return false;
    return !group->configured;
}

void mcast_put_member(struct mcast *mcast, struct cow_key key, struct mcast_member member)
{
    const void **slot = &cow_map_put(&mcast->subnet->groups, key)->object;
    struct mcast_group *group = cow_edit(slot);
    size_t at = first_member_not_below(group, member.guid);
    bool was_in = at < group->n_members && group->members[at].guid == member.guid;
    bool is_in = member.join_state || member.linger_until_at_ms;
    size_t n_after = group->n_members - at - was_in;

    if (is_in)
        index_member(mcast, group, &member);
    if (was_in)
        unindex_member(mcast, group, &group->members[at]);
    if (is_in && !was_in)
        group = cow_resize(slot, sizeof(*group) + (group->n_members + 1) * sizeof(member));
    memmove(group->members + at + is_in, group->members + at + was_in, n_after * sizeof(member));
    group->n_members = at + is_in + n_after;
    if (is_in)
        group->members[at] = member;
    if (!mcast_group_alive(group))
        mcast_delete(mcast, key);
}

static void drop_member(struct mcast *mcast, struct cow_key key, struct port_ref port,
                        uint64_t guid)
{
    const struct mcast_group *group = cow_map_get(mcast->subnet->groups, key);
    const struct mcast_member *member = group ? mcast_find_member(group, guid) : NULL;

    if (member && port_ref_equal(member->port, port))
        mcast_put_member(mcast, key, (struct mcast_member){.guid = guid});
}

void mcast_leave_group(struct mcast *mcast, struct cow_key key, struct port_ref ref)
{
    const struct port *port = subnet_port(mcast->subnet, ref);
    const struct mcast_group *group = cow_retain(cow_map_get(mcast->subnet->groups, key));
    bool only_own_guid = group && port && !port->aliases && mcast_find_member(group, port->guid);

    for (size_t i = 0; group && !only_own_guid && i < group->n_members; i++)
        if (port_ref_equal(group->members[i].port, ref))
            drop_member(mcast, key, ref, group->members[i].guid);
    cow_release(group);
    if (only_own_guid)
        drop_member(mcast, key, ref, port->guid);
}

void mcast_drop_port(struct mcast *mcast, struct port_ref port, uint64_t guid)
{
    const struct holdings *held = holdings_of(mcast->groups_by_port, port);

    if (held->n == 0)
        return;
    cow_retain(held);
    for (size_t i = held->n; i-- > 0;)
        if (guid)
            drop_member(mcast, held->keys[i], port, guid);
        else
            mcast_leave_group(mcast, held->keys[i], port);
    cow_release(held);
}

static void await_renewal(struct mcast *mcast, struct cow_key key, struct port_ref ref,
                          uint64_t guid, int64_t now_at_ms)
{
    const struct mcast_member *held =
        mcast_find_member(cow_map_get(mcast->subnet->groups, key), guid);

    /* A port knows nothing of what another has joined on its behalf. */
    if (!held || !port_ref_equal(held->port, ref) || !held->join_state || held->proxy)
        return;
    struct mcast_member member = *held;

    member.provisional = member.join_state;
    member.lapses_at_ms = now_at_ms + RENEWAL_MS;
    mcast_put_member(mcast, key, member);
}

void mcast_make_provisional(struct mcast *mcast, struct port_ref ref, int64_t now_at_ms)
{
    const struct holdings *held = holdings_of(mcast->groups_by_port, ref);

    if (held->n == 0)
        return;
    const struct port *port = subnet_port(mcast->subnet, ref);
    const struct blob *aliases = port->aliases;
    uint64_t own_guid = port->guid;

    cow_retain(held);
    for (size_t i = 0; i < held->n; i++) {
        await_renewal(mcast, held->keys[i], ref, own_guid, now_at_ms);
        for (size_t at = 0; aliases && at < aliases->size; at += sizeof(own_guid))
            await_renewal(mcast, held->keys[i], ref, ib_get(aliases->bytes + at, IB_FIELD(0, 64)),
                          now_at_ms);
    }
    cow_release(held);
}

/* Returns whether that has changed the member. */
static bool expire_member(struct mcast *mcast, struct mcast_member *member, int64_t now_at_ms)
{
    bool lingered = member->linger_until_at_ms && member->linger_until_at_ms <= now_at_ms;
    bool lapsed = member->provisional && member->lapses_at_ms <= now_at_ms;

    if (lingered)
        member->linger_until_at_ms = 0;
    if (lapsed) {
        const struct port *port = subnet_port(mcast->subnet, member->port);

        /* A port that may never have had the Set has forgotten nothing. */
        if (port->reregistered_at_ms >= member->lapses_at_ms - RENEWAL_MS)
            member->join_state &= ~member->provisional;
        member->provisional = 0;
    }
    expect_expiry(mcast, member->linger_until_at_ms);
    if (member->provisional)
        expect_expiry(mcast, member->lapses_at_ms);
    return lingered || lapsed;
}

void mcast_expire(struct mcast *mcast, int64_t now_at_ms)
{
    if (!mcast->next_expiry_at_ms || now_at_ms < mcast->next_expiry_at_ms)
        return;
    const struct cow_map *groups = cow_retain(mcast->subnet->groups);

    mcast->next_expiry_at_ms = 0;
    for_each_entry (entry, groups) {
        const struct mcast_group *group = entry->object;

        for (size_t i = group->n_members; i-- > 0;) {
            struct mcast_member member = group->members[i];

            /* The group ends with its last full member. */
            if (expire_member(mcast, &member, now_at_ms) &&
                cow_map_find(mcast->subnet->groups, entry->key))
                mcast_put_member(mcast, entry->key, member);
        }
    }
    cow_release(groups);
}

int64_t mcast_next_expiry_at_ms(const struct mcast *mcast)
{
    return mcast->next_expiry_at_ms;
}

size_t mcast_memberships(const struct mcast *mcast, struct port_ref port)
{
    return holdings_of(mcast->groups_by_port, port)->n;
}

size_t mcast_proxy_memberships(const struct mcast *mcast)
{
    return mcast->n_proxies;
}
