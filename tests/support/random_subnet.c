#include "support/random_subnet.h"

#include "support/test.h"

#include <stdio.h>
#include <string.h>

/* Zero a third of the time, as most fields mostly are. */
static uint64_t any(uint64_t *seed)
{
    return random_below(seed, 3) ? hash_u64(*seed + 1) >> 8 * random_below(seed, 8) : 0;
}

static bool coin(uint64_t *seed)
{
    return random_below(seed, 2);
}

static int64_t any_time(uint64_t *seed)
{
    return coin(seed) ? 1800000000000 + random_below(seed, 1000000000) : (int64_t)any(seed);
}

static void fill(uint64_t *seed, void *bytes, size_t size)
{
    size_t used = coin(seed) ? size : random_below(seed, size + 1);

    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = i < used ? (uint8_t)any(seed) : 0;
}

static void fill_string(uint64_t *seed, char *text, size_t size)
{
    memset(text, 0, size);
    for (size_t i = random_below(seed, size); i-- > 0;)
        text[i] = (char)(1 + random_below(seed, 255));
}

static const struct blob *any_blob(uint64_t *seed)
{
    struct blob *blob = coin(seed) ? blob_new(NULL, 8 * random_below(seed, 5)) : NULL;

    if (blob)
        fill(seed, blob->bytes, blob->size);
    return blob;
}

static void edit_node(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct node *node = subnet_edit_node(live, ref.node);

    node->present = random_below(seed, 5);
    node->needs_read = coin(seed);
    node->has_switch_info = coin(seed);
    node->switch_info_dirty = coin(seed);
    node->drained = coin(seed);
    node->refuses_sl2vl_wildcard = coin(seed);
    node->switch_ignored_fields = any(seed);
    node->switch_ignored_digest = any(seed);
    fill(seed, node->switch_info, sizeof(node->switch_info));
    ib_put(node->switch_info, SI_LFT_TOP, random_below(seed, 400));
    fill(seed, node->description, sizeof(node->description));
    cow_replace(&node->name, any_blob(seed));
    cow_replace(&node->drain_reason, any_blob(seed));
    cow_replace(&node->nominal_routes, any_blob(seed));
}

static void edit_port(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct port *port = subnet_edit_port(live, ref);

    port->has_info = random_below(seed, 8);
    port->info_dirty = coin(seed);
    port->reregister = coin(seed);
    port->ignored_fields = any(seed);
    port->ignored_digest = any(seed);
    fill(seed, port->info + 8, sizeof(port->info) - 8);
    port->away_since_at_ms = random_below(seed, 4) ? 0 : any_time(seed);
    port->cc.timeouts = any(seed);
    port->cc.unavailable = coin(seed);
    port->cc.flagged_at_ms = any_time(seed);
}

static void edit_addresses(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    uint64_t aliases[3] = {0, hash_u64(++*seed), coin(seed) ? hash_u64(++*seed) : 0};

    ref.port = subnet_node(live, ref.node)->type == IB_SWITCH ? 0 : ref.port;
    subnet_set_port_guid(live, ref, hash_u64(++*seed));
    subnet_set_lid(live, ref, coin(seed) ? 16 * ref.node + 4 * ref.port : 0, random_below(seed, 3));
    subnet_set_aliases(live, ref, coin(seed) ? blob_new(aliases, sizeof(aliases)) : NULL);
}

static void add_node(struct subnet *live, uint64_t *seed)
{
    uint8_t info[IB_NODE_INFO_SIZE], type = IB_CA + random_below(seed, 3);

    fill(seed, info, sizeof(info));
    ib_put(info, NI_TYPE, type);
    ib_put(info, NI_N_PORTS, 1 + random_below(seed, type == IB_SWITCH ? 20 : 2));
    ib_put(info, NI_NODE_GUID, hash_u64(++*seed));
    struct port_ref ref = {subnet_add_node(live, 0, info)->id, type != IB_SWITCH};

    edit_node(live, seed, ref);
    edit_port(live, seed, ref);
    edit_addresses(live, seed, ref);
}

static struct port_ref any_port(struct subnet *live, uint64_t *seed)
{
    const struct node *node;

    while (!(node = subnet_next_node(live, random_below(seed, live->node_limit), 0)))
        if (live->node_limit < 12 || !subnet_next_node(live, 0, 0))
            add_node(live, seed);
    unsigned first = node->type != IB_SWITCH;

    return (struct port_ref){node->id,
                             first + random_below(seed, MIN(node->n_ports + 1 - first, 3))};
}

static void add_or_remove_node(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    if (cow_map_count(live->nodes_by_guid) > 4 + random_below(seed, 6))
        subnet_remove_node(live, ref.node);
    else
        add_node(live, seed);
}

static void edit_cable(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct port_ref peer = any_port(live, seed);

    if (port_ref_equal(ref, peer)) {
        subnet_forget_cable(live, ref);
        return;
    }
    subnet_connect(live, ref, peer);
    struct cable cable = subnet_port(live, ref)->cable;

    cable.live = random_below(seed, 4);
    cable.drained = coin(seed);
    cable.damped = coin(seed);
    cable.damp_level = any(seed);
    cable.losses = any(seed);
    cable.best_mbps = any(seed);
    cable.damped_until_at_ms = any_time(seed);
    for (size_t i = 0; i < COUNT_OF(cable.lost_at_ms); i++)
        cable.lost_at_ms[i] = any_time(seed);
    subnet_set_cable(live, ref, cable);
    cow_replace(&subnet_edit_port(live, ref)->drain_reason, any_blob(seed));
}

static void edit_table(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    static const unsigned flags[] = {0, 1, 1, 1, 1, 1, 2, 3, 5, 7};
    bool is_switch = subnet_node(live, ref.node)->type == IB_SWITCH;
    enum table_kind kind =
        is_switch && coin(seed) ? random_below(seed, 2) : 2 + random_below(seed, TABLE_KINDS - 2);
    uint32_t length = 1 + random_below(seed, kind == TABLE_VLARB ? 4 : 6);
    bool alike = coin(seed);
    uint8_t bytes[256];

    ref.port = kind <= TABLE_MFT ? 0 : ref.port;
    if (random_below(seed, 10) == 0) {
        cow_replace(&subnet_edit_port(live, ref)->tables[kind], NULL);
        return;
    }
    struct table *table = subnet_edit_table(live, ref, kind, length);

    for (uint32_t block = 0; block < length; block++) {
        if (block == 0 || !alike)
            fill(seed, bytes, table->block_size);
        if (alike || coin(seed))
            table_put(table, block, bytes, flags[random_below(seed, COUNT_OF(flags))]);
    }
}

static void edit_claims(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct pkey_claims *claims = cow_new(sizeof(*claims) + 4 * sizeof(claims->items[0]), NULL);

    for (unsigned key = 1; key <= 4; key++) {
        if (coin(seed))
            continue;
        struct pkey_claim *claim = &claims->items[claims->n++];

        claim->key = key;
        claim->membership = random_below(seed, 4);
        claim->index = (int32_t)random_below(seed, 3) - 1;
        claim->both_index = (int32_t)random_below(seed, 2) - 1;
        claim->freed = claim->membership ? 0 : key;
    }
    ref.port = subnet_node(live, ref.node)->type == IB_SWITCH ? 0 : ref.port;
    cow_replace(&subnet_edit_port(live, ref)->pkeys, claims);
}

/* A new record under the key; or, now and then, none, and scratch space to fill in vain. */
static void *replace_record(const struct cow_map **map, uint64_t *seed, struct cow_key key,
                            size_t size)
{
    static uint64_t scratch[128];

    if (random_below(seed, 4) == 0) {
        cow_map_remove(map, key);
        return memset(scratch, 0, sizeof(scratch));
    }
    struct cow_entry *entry = cow_map_put(map, key);

    entry->value = any(seed);
    cow_replace(&entry->object, cow_new(size, NULL));
    return cow_edit(&entry->object);
}

static struct cow_key any_key(uint64_t *seed)
{
    return (struct cow_key){hash_u64(random_below(seed, 2)), hash_u64(random_below(seed, 3))};
}

/* Field by field, to leave the padding zero. */
static void set_ref(struct port_ref *to, struct port_ref from)
{
    to->node = from.node;
    to->port = from.port;
}

static void edit_partition(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct cow_key key = {0, 1 + random_below(seed, 4)};
    struct partition *partition = replace_record(&live->partitions, seed, key, sizeof(*partition));

    (void)ref;
    partition->key = key.low;
    partition->key_chosen = coin(seed);
    partition->ipoib = coin(seed);
    partition->sl = any(seed);
    fill_string(seed, partition->name, sizeof(partition->name));
}

static void edit_group(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct cow_key key = any_key(seed);
    struct mcast_group *group =
        replace_record(&live->groups, seed, key, sizeof(*group) + 4 * sizeof(group->members[0]));

    ib_put(group->mgid, IB_FIELD(0, 64), key.high);
    ib_put(group->mgid, IB_FIELD(64, 64), key.low);
    fill(seed, &group->mlid,
         offsetof(struct mcast_group, configured) - offsetof(struct mcast_group, mlid));
    group->configured = coin(seed);
    for (uint64_t i = 0; i < 4; i++) {
        if (coin(seed))
            continue;
        struct mcast_member *member = &group->members[group->n_members++];

        set_ref(&member->port, ref);
        member->guid = i << 62;
        member->join_state = random_below(seed, 3);
        member->proxy = coin(seed);
        member->linger_until_at_ms = any_time(seed);
    }
}

static void edit_service(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct service *service =
        replace_record(&live->services, seed, any_key(seed), sizeof(*service));

    set_ref(&service->port, ref);
    service->expires_at_ms = any_time(seed);
    service->has_service_key = coin(seed);
    fill(seed, service->record, sizeof(service->record));
    memset(service->record + 32, 0, 16);
}

static void edit_subscription(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct subscription *subscription =
        replace_record(&live->subscriptions, seed, any_key(seed), sizeof(*subscription));

    set_ref(&subscription->port, ref);
    fill(seed, &subscription->address, offsetof(struct ib_address, has_grh));
    subscription->pkey = subscription->address.pkey_index;
    subscription->address.pkey_index = subscription->address.path_bits =
        subscription->address.gid_index = 0;
    subscription->address.has_grh = coin(seed);
    fill(seed, subscription->address.gid, IB_GID_SIZE);
    fill(seed, subscription->inform_info, sizeof(subscription->inform_info));
}

static void edit_sm(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct cow_key key = {0, any_key(seed).low};
    struct known_sm *sm = replace_record(&live->sms, seed, key, sizeof(*sm));

    sm->guid = key.low;
    set_ref(&sm->port, ref);
    sm->priority = random_below(seed, 16);
    sm->state = random_below(seed, 4);
}

static void edit_note(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    enum note_kind kind = random_below(seed, NOTE_KINDS);

    if (kind == NOTE_ROUTING)
        ref = (struct port_ref){0};
    struct note *note = replace_record(
        &live->notes, seed, (struct cow_key){kind, port_ref_pack(ref)}, sizeof(*note) + 40);

    note->kind = kind;
    set_ref(&note->port, ref);
    note->noted_at_ms = any_time(seed);
    fill_string(seed, note->text, 40);
}

static void edit_whole(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct document *document = random_below(seed, 4) ? document_new() : NULL;

    (void)ref;
    if (document) {
        document->path = any_blob(seed);
        document->text = any_blob(seed);
        document->error = any_blob(seed);
        document->owner_uid = (int64_t)random_below(seed, 3) - 1;
        document->loaded_by_uid = (int64_t)random_below(seed, 3) - 1;
        document->modified_at_ms = any_time(seed);
        document->loaded_at_ms = any_time(seed);
    }
    cow_replace(&(coin(seed) ? live->policy : live->last_load)[random_below(seed, 3)], document);
    cow_replace(&live->router_memory, any_blob(seed));
    snprintf(live->routing_engine, sizeof(live->routing_engine), "engine%u", random_below(seed, 3));
    live->master_guid = any(seed);
    live->prefix = any(seed);
    live->lft_top = any(seed);
    live->distrusted = coin(seed);
    live->handed_to = any(seed);
    cow_replace(&live->outdated_files, any_blob(seed));
}

static void edit_by_command(struct subnet *live, uint64_t *seed, struct port_ref ref)
{
    struct cow_key key = {0, 1 + random_below(seed, 4)};
    struct partition_edit *partition =
        replace_record(&live->edits.partitions, seed, key, sizeof(*partition));

    partition->key = key.low;
    partition->settings.ipoib = coin(seed);
    partition->settings.has_sl = coin(seed);
    partition->settings.sl = any(seed);
    partition->settings.mtu = any(seed);
    partition->settings.rate = any(seed);
    partition->goes_with_last_member = coin(seed);
    fill_string(seed, partition->name, sizeof(partition->name));

    key.high = hash_u64(1 + random_below(seed, 3));
    struct member_edit *member = replace_record(&live->edits.members, seed, key, sizeof(*member));

    member->guid = key.high;
    member->key = key.low;
    member->membership = MEMBER_LIMITED + coin(seed);
    member->index0_rank = any(seed);

    struct hardware_edit *hardware = hardware_edit_new();

    hardware->kind = random_below(seed, HARDWARE_EDIT_KINDS);
    hardware->node_guid = key.high;
    hardware->port = ref.port % 2;
    hardware->automatic = coin(seed);
    hardware->reason = blob_new("bent", random_below(seed, 5));
    key = hardware_edit_key(hardware->kind, hardware->node_guid, hardware->port);
    cow_replace(&cow_map_put(&live->edits.hardware, key)->object, hardware);
    if (random_below(seed, 4) == 0)
        cow_map_remove(&live->edits.hardware, key);
}

void random_subnet_edit(struct subnet *live, uint64_t *seed, unsigned n_edits)
{
    static void (*const edits[])(struct subnet *, uint64_t *, struct port_ref) = {
        add_or_remove_node, edit_node,      edit_port,         edit_port,       edit_addresses,
        edit_cable,         edit_table,     edit_table,        edit_table,      edit_table,
        edit_claims,        edit_partition, edit_group,        edit_sm,         edit_service,
        edit_note,          edit_whole,     edit_subscription, edit_by_command,
    };

    while (n_edits--) {
        struct port_ref ref = any_port(live, seed);

        edits[random_below(seed, COUNT_OF(edits))](live, seed, ref);
    }
}
