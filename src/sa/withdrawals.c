#include "sqlsm/sa/withdrawals.h"

#include "writer.h"

#include <endian.h>
#include <string.h>

enum kind { MEMBERSHIP = 1, SERVICE, SUBSCRIPTION };

struct entry {
    uint64_t kind, key_high, key_low;
    uint64_t guid; /* The member's, or else the port's. */
    uint64_t join_state;
};

struct listing {
    const struct subnet *now;
    bool may_reregister;
    ARRAY(struct entry) entries;
};

bool sa_registry_take(struct sa_registry *registry, const struct subnet *subnet)
{
    struct sa_registry old = *registry;

    *registry = subnet
                    ? (struct sa_registry){cow_retain(subnet->groups), cow_retain(subnet->services),
                                           cow_retain(subnet->subscriptions)}
                    : (struct sa_registry){0};
    bool changed = memcmp(&old, registry, sizeof(old)) != 0;

    cow_release(old.groups);
    cow_release(old.services);
    cow_release(old.subscriptions);
    return changed;
}

static const struct port *port_in_reach(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet_port(subnet, ref);

    return port && node_port_present(subnet_node(subnet, ref.node), ref.port) ? port : NULL;
}

static void add(struct listing *listing, enum kind kind, struct cow_key key, uint64_t guid,
                uint8_t join_state)
{
    array_push(&listing->entries, (struct entry){htobe64(kind), htobe64(key.high), htobe64(key.low),
                                                 htobe64(guid), htobe64(join_state)});
}

static void list_leaves(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct listing *listing = context;
    const struct mcast_group *group = old ? old->object : NULL;

    for (size_t i = 0; group && i < group->n_members; i++) {
        const struct mcast_member *was = &group->members[i];
        const struct mcast_member *is = new ? mcast_find_member(new->object, was->guid) : NULL;
        uint8_t left = was->join_state & ~(is ? is->join_state : 0);

        if (!left || !port_in_reach(listing->now, was->port))
            continue;
        if (was->proxy || !listing->may_reregister ||
            !(node_cap_mask(subnet_node(listing->now, was->port.node), was->port.port) &
              IB_CAP_CLIENT_REREGISTER))
            add(listing, MEMBERSHIP, old->key, was->guid, left);
    }
}

static void list_record(struct listing *listing, enum kind kind, struct cow_key key,
                        struct port_ref ref)
{
    const struct port *port = port_in_reach(listing->now, ref);

    if (port)
        add(listing, kind, key, port->guid, 0);
}

static void list_service(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    if (!new)
        list_record(context, SERVICE, old->key, ((const struct service *)old->object)->port);
}

static void list_subscription(void *context, const struct cow_entry *old,
                              const struct cow_entry *new)
{
    if (!new)
        list_record(context, SUBSCRIPTION, old->key,
                    ((const struct subscription *)old->object)->port);
}

const struct blob *sa_list_withdrawals(const struct sa_registry *before, const struct subnet *now,
                                       const struct config *config)
{
    struct listing listing = {.now = now, .may_reregister = !config->options.no_clients_rereg};

    cow_map_diff(before->groups, now->groups, list_leaves, &listing);
    cow_map_diff(before->services, now->services, list_service, &listing);
    cow_map_diff(before->subscriptions, now->subscriptions, list_subscription, &listing);
    const struct blob *list =
        blob_new(listing.entries.items, listing.entries.n * sizeof(struct entry));

    array_free(&listing.entries);
    return list;
}

/* `guid` is 0 for any. */
static bool follows_another_sm(const struct subnet *subnet, struct port_ref ref, uint64_t guid,
                               uint16_t sm_lid)
{
    const struct port *port = port_in_reach(subnet, ref);

    return port && (!guid || port->guid == guid) && ib_get(port->info, PI_SM_LID) != sm_lid;
}

static bool withdraw(struct sa_writer *writer, struct entry entry, uint16_t sm_lid)
{
    const struct subnet *subnet = writer->subnet;
    struct cow_key key = {be64toh(entry.key_high), be64toh(entry.key_low)};
    uint64_t kind = be64toh(entry.kind), guid = be64toh(entry.guid);
    const struct mcast_group *group = kind == MEMBERSHIP ? cow_map_get(subnet->groups, key) : NULL;
    const struct mcast_member *held = group ? mcast_find_member(group, guid) : NULL;
    const struct service *service = kind == SERVICE ? cow_map_get(subnet->services, key) : NULL;
    const struct subscription *subscription =
        kind == SUBSCRIPTION ? cow_map_get(subnet->subscriptions, key) : NULL;

    if (held && follows_another_sm(subnet, held->port, 0, sm_lid)) {
        struct mcast_member member = *held;

        member.join_state &= ~be64toh(entry.join_state);
        member.provisional &= member.join_state;
        mcast_put_member(writer->mcast, key, member);
    } else if (service && follows_another_sm(subnet, service->port, guid, sm_lid)) {
        service_remove(writer, key);
    } else if (subscription && follows_another_sm(subnet, subscription->port, guid, sm_lid)) {
        subscription_remove(writer, subscription->port, key);
    } else {
        return false;
    }
    return true;
}

bool sa_apply_withdrawals(struct sa_writer *writer, const struct blob *list, uint16_t sm_lid)
{
    struct entry entry;
    bool any = false;

    for (size_t at = 0; at + sizeof(entry) <= list->size; at += sizeof(entry)) {
        memcpy(&entry, list->bytes + at, sizeof(entry));
        any |= withdraw(writer, entry, sm_lid);
    }
    return any;
}
