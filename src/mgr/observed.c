#include "sqlsm/mgr/observed.h"

#include "sqlsm/mgr/mcast.h"
#include "sqlsm/mgr/pkey.h"

#include <stdio.h>
#include <string.h>

/* Stands where the name of our engine would. */
static const char other_engine[] = "another SM";

bool subnet_is_observed(const struct subnet *subnet)
{
    return strcmp(subnet->routing_engine, other_engine) == 0;
}

bool observed_note_is_found_by_walk(enum note_kind kind)
{
    return kind == NOTE_TWIN_GUID || kind == NOTE_SILENT_NODE || kind == NOTE_TOO_FAR ||
           kind == NOTE_FLAPPING_CABLE || kind == NOTE_GROUPS_UNKNOWN;
}

void observed_begin(struct subnet *subnet)
{
    if (subnet_is_observed(subnet))
        return;
    snprintf(subnet->routing_engine, sizeof(subnet->routing_engine), "%s", other_engine);
    subnet->distrusted = true;
    cow_replace(&subnet->groups, NULL);
    cow_replace(&subnet->services, NULL);
    cow_replace(&subnet->subscriptions, NULL);
    cow_replace(&subnet->router_memory, NULL);
    for_each_switch (node, subnet)
        cow_replace(&subnet_edit_node(subnet, node->id)->nominal_routes, NULL);
}

void observed_forget(struct subnet *subnet)
{
    if (!subnet_is_observed(subnet))
        return;
    const struct cow_map *notes = cow_retain(subnet->notes);
    /* Keys that are claimed would not be chosen for the partitions that the file gives none. */
    bool never_managed = !subnet->policy[DOCUMENT_OPTIONS];

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind != NOTE_FLAPPING_CABLE)
            subnet_clear_note(subnet, note->kind, note->port);
    }
    cow_release(notes);
    subnet->routing_engine[0] = '\0';
    subnet->master_guid = 0;
    subnet->lft_top = 0;
    cow_replace(&subnet->groups, NULL);
    if (never_managed)
        cow_replace(&subnet->partitions, NULL);
    for_each_node (old, subnet) {
        struct node *node = subnet_edit_node(subnet, old->id);

        for_each_port (number, node) {
            if (never_managed)
                cow_replace(&node->ports[number].pkeys, NULL);
            for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
                cow_replace(&node->ports[number].tables[kind], NULL);
        }
    }
}

bool observed_ports_differ(const struct node *old, const struct node *node)
{
    if (!old || old->present != node->present ||
        memcmp(old->switch_info, node->switch_info, sizeof(node->switch_info)) != 0)
        return true;
    for_each_port (number, node) {
        const struct port *was = &old->ports[number], *is = &node->ports[number];

        if (was->cable.live != is->cable.live || was->cable.losses != is->cable.losses ||
            !port_ref_equal(was->cable.peer, is->cable.peer) || was->guid != is->guid ||
            memcmp(was->info, is->info, sizeof(is->info)) != 0)
            return true;
    }
    return false;
}

static bool is_present_end_port(const struct node *node, unsigned port)
{
    return node_is_end_port(node, port) && node_port_present(node, port);
}

static bool holds_its_lid(const struct port *port)
{
    return port->lid == ib_get(port->info, PI_LID) && port->lmc == ib_get(port->info, PI_LMC);
}

/* Of two present ports with one LID, the one that was seen with it first keeps it. */
static void take_lid(struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet_port(subnet, ref);

    if (!port || port->lid)
        return;
    unsigned lid = (unsigned)ib_get(port->info, PI_LID), lmc = (unsigned)ib_get(port->info, PI_LMC);

    if (!lid || lid + (1u << lmc) - 1 > IB_LID_UNICAST_LAST)
        return;
    for (unsigned i = 0; i < 1u << lmc; i++) {
        struct port_ref holder = subnet_find_lid(subnet, lid + i);

        if (holder.node && node_port_present(subnet_node(subnet, holder.node), holder.port))
            return;
        if (holder.node)
            subnet_set_lid(subnet, holder, 0, 0);
    }
    subnet_set_lid(subnet, ref, lid, lmc);
}

static void take_lids(struct subnet *subnet)
{
    for_each_node (node, subnet)
        for_each_port (port, node)
            if (is_present_end_port(node, port) && node->ports[port].lid &&
                !holds_its_lid(&node->ports[port]))
                subnet_set_lid(subnet, (struct port_ref){node->id, (uint8_t)port}, 0, 0);
    for_each_node (node, subnet)
        for_each_port (port, node)
            if (is_present_end_port(node, port))
                take_lid(subnet, (struct port_ref){node->id, (uint8_t)port});
}

static bool claims_match(const struct pkey_claims *a, const struct pkey_claims *b)
{
    if (!a || a->n != b->n)
        return false;
    for (size_t i = 0; i < a->n; i++)
        if (a->items[i].key != b->items[i].key || a->items[i].index != b->items[i].index ||
            a->items[i].membership != b->items[i].membership ||
            a->items[i].both_index != b->items[i].both_index)
            return false;
    return true;
}

static void take_keys(struct subnet *subnet, struct port_ref ref)
{
    const struct pkey_claims *claims = pkey_installed(subnet_node(subnet, ref.node), ref.port);

    if (claims && !claims_match(subnet_port(subnet, ref)->pkeys, claims))
        cow_replace(&subnet_edit_port(subnet, ref)->pkeys, cow_retain(claims));
    cow_release(claims);
}

/* Its name is known only to the other SM's file. */
static void put_partition(struct subnet *subnet, uint16_t key)
{
    static const uint8_t link_local[IB_GID_SIZE] = {0xff, 0x12};
    const struct partition *old = cow_map_get(subnet->partitions, (struct cow_key){0, key});
    const struct mcast_group *broadcast = mcast_broadcast_group(subnet->groups, link_local, key);
    uint8_t sl = broadcast ? broadcast->sl : 0;

    if (old && old->ipoib == (broadcast != NULL) && old->sl == sl)
        return;
    struct partition *partition = old ? cow_clone(old) : cow_new(sizeof(*partition), NULL);

    partition->key = key;
    partition->ipoib = broadcast != NULL;
    partition->sl = sl;
    if (!old && key == IB_PKEY_DEFAULT)
        snprintf(partition->name, sizeof(partition->name), "Default");
    else if (!old)
        snprintf(partition->name, sizeof(partition->name), "0x%04x", key);
    cow_replace(&cow_map_put(&subnet->partitions, (struct cow_key){0, key})->object, partition);
}

static void take_partitions(struct subnet *subnet)
{
    const struct cow_map *old = cow_retain(subnet->partitions);
    bool *used = xcalloc(IB_PKEY_BASE + 1, sizeof(*used));

    for_each_node (node, subnet)
        for_each_port (port, node)
            if (is_present_end_port(node, port))
                take_keys(subnet, (struct port_ref){node->id, (uint8_t)port});
    for_each_node (node, subnet)
        for_each_port (port, node) {
            const struct pkey_claims *claims = node->ports[port].pkeys;

            for (size_t i = 0; claims && i < claims->n; i++)
                used[claims->items[i].key] |= claims->items[i].membership != MEMBER_NONE;
        }
    for (unsigned key = 1; key <= IB_PKEY_BASE; key++)
        if (used[key])
            put_partition(subnet, (uint16_t)key);
    for_each_entry (entry, old)
        if (!used[entry->key.low] && !((const struct partition *)entry->object)->key_chosen)
            cow_map_remove(&subnet->partitions, entry->key);
    cow_release(old);
    free(used);
}

static void take_node(struct subnet *subnet, const struct config *config, const struct node *node)
{
    const char *name = node_names_find(config->node_names, node->guid);
    const struct blob *blob = name ? blob_new(name, strlen(name)) : NULL;
    uint64_t top = ib_get(node->switch_info, SI_LFT_TOP);

    if (node->present && top <= IB_LID_UNICAST_LAST)
        subnet->lft_top = MAX(subnet->lft_top, (uint16_t)top);
    if (!blob_equal(blob, node->name))
        cow_replace(&subnet_edit_node(subnet, node->id)->name, cow_retain(blob));
    cow_release(blob);
}

void observed_interpret(struct subnet *subnet, const struct config *config, struct port_ref self)
{
    const struct port *own = subnet_port(subnet, self);

    if (own)
        subnet->prefix = ib_get(own->info, PI_GID_PREFIX);
    subnet->lft_top = 0;
    for_each_node (node, subnet)
        take_node(subnet, config, node);
    take_lids(subnet);
    take_partitions(subnet);
}
