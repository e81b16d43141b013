#include "support/subnet_compare.h"

#include <string.h>

/* From one field up to another. */
#define SAME_SPAN(a, b, first, end)                                                                \
    same(&(a)->first, &(b)->first, (const char *)&(a)->end - (const char *)&(a)->first)

static bool same(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

static bool same_table(const struct table *a, const struct table *b)
{
    for (uint32_t block = 0; block < MAX(a ? a->n_blocks : 0, b ? b->n_blocks : 0); block++)
        if (table_flags(a, block) != table_flags(b, block) ||
            (table_flags(a, block) & BLOCK_KNOWN &&
             !same(table_block(a, block), table_block(b, block), a->block_size)))
            return false;
    return true;
}

static bool same_claims(const struct pkey_claims *a, const struct pkey_claims *b)
{
    size_t n = a ? a->n : 0;

    if (n != (b ? b->n : 0))
        return false;
    for (size_t i = 0; i < n; i++)
        if (a->items[i].key != b->items[i].key ||
            a->items[i].membership != b->items[i].membership ||
            a->items[i].index != b->items[i].index ||
            a->items[i].both_index != b->items[i].both_index ||
            a->items[i].freed != b->items[i].freed)
            return false;
    return true;
}

static bool same_cable(const struct cable *a, const struct cable *b)
{
    return port_ref_equal(a->peer, b->peer) && SAME_SPAN(a, b, live, best_mbps) &&
           a->best_mbps == b->best_mbps && SAME_SPAN(a, b, damped_until_at_ms, lost_at_ms[3]);
}

static const char *port_difference(const struct port *a, const struct port *b)
{
    if (!SAME_SPAN(a, b, guid, cable) || !same(&a->cc, &b->cc, sizeof(a->cc)))
        return "a port's fields";
    if (!same_cable(&a->cable, &b->cable) || !blob_equal(a->drain_reason, b->drain_reason))
        return "a cable";
    if (!same_claims(a->pkeys, b->pkeys) || !blob_equal(a->aliases, b->aliases))
        return "a port's keys or aliases";
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        if (!same_table(a->tables[kind], b->tables[kind]))
            return table_descriptors[kind].name;
    return NULL;
}

static const char *node_difference(const struct node *a, const struct node *b)
{
    const char *difference = NULL;

    if (!a || !b)
        return a == b ? NULL : "which nodes exist";
    if (!SAME_SPAN(a, b, id, name) || !blob_equal(a->name, b->name) ||
        !blob_equal(a->drain_reason, b->drain_reason) ||
        !blob_equal(a->nominal_routes, b->nominal_routes))
        return "a node's fields";
    for (unsigned port = 0; port <= a->n_ports && !difference; port++)
        difference = port_difference(&a->ports[port], &b->ports[port]);
    return difference;
}

/* Records may have zeroes to spare at the end. */
static bool same_record(const struct cow *a, const struct cow *b)
{
    if (!a || !b)
        return a == b;
    const struct cow *longer = a->size > b->size ? a : b;
    size_t size = MIN(a->size, b->size);

    for (size_t at = size; at < longer->size; at++)
        if (((const uint8_t *)longer)[at])
            return false;
    return same(a + 1, b + 1, size - sizeof(*a));
}

static bool same_map(const struct cow_map *a, const struct cow_map *b)
{
    for_each_entry (entry, a) {
        const struct cow_entry *other = cow_map_find(b, entry->key);

        if (!other || other->value != entry->value || !same_record(entry->object, other->object))
            return false;
    }
    return cow_map_count(a) == cow_map_count(b);
}

static bool same_document(const struct document *a, const struct document *b)
{
    if (!a || !b)
        return a == b;
    return blob_equal(a->path, b->path) && blob_equal(a->text, b->text) &&
           blob_equal(a->error, b->error) &&
           same(&a->owner_uid, &b->owner_uid, sizeof(*a) - offsetof(struct document, owner_uid));
}

static const char *index_difference(const struct subnet *a, const struct subnet *b)
{
    for (unsigned lid = 0; lid <= IB_LID_UNICAST_LAST; lid++)
        if (!port_ref_equal(subnet_find_lid(a, lid), subnet_find_lid(b, lid)))
            return "the index of LIDs";
    if (!same_map(a->nodes_by_guid, b->nodes_by_guid) ||
        !same_map(a->ports_by_guid, b->ports_by_guid))
        return "an index of GUIDs";
    return NULL;
}

static bool same_edits(const struct edits *a, const struct edits *b)
{
    for_each_entry (entry, a->hardware) {
        const struct hardware_edit *one = entry->object,
                                   *other = cow_map_get(b->hardware, entry->key);

        if (!other || !SAME_SPAN(one, other, kind, reason) ||
            !blob_equal(one->reason, other->reason))
            return false;
    }
    return cow_map_count(a->hardware) == cow_map_count(b->hardware) &&
           same_map(a->partitions, b->partitions) && same_map(a->members, b->members);
}

const char *subnet_difference(const struct subnet *a, const struct subnet *b)
{
    if (a->node_limit != b->node_limit || !SAME_SPAN(a, b, routing_engine, outdated_files) ||
        !SAME_SPAN(a, b, prefix, distrusted) || !blob_equal(a->outdated_files, b->outdated_files) ||
        a->distrusted != b->distrusted || !blob_equal(a->router_memory, b->router_memory))
        return "the subnet's fields";
    for (node_id id = 0; id < a->node_limit; id++) {
        const char *difference = node_difference(subnet_node(a, id), subnet_node(b, id));

        if (difference)
            return difference;
    }
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (!same_document(a->policy[kind], b->policy[kind]) ||
            !same_document(a->last_load[kind], b->last_load[kind]))
            return document_kind_name(kind);
    return !same_map(a->partitions, b->partitions)         ? "partitions"
           : !same_edits(&a->edits, &b->edits)             ? "edits"
           : !same_map(a->groups, b->groups)               ? "groups"
           : !same_map(a->services, b->services)           ? "services"
           : !same_map(a->subscriptions, b->subscriptions) ? "subscriptions"
           : !same_map(a->sms, b->sms)                     ? "SMs"
           : !same_map(a->imported_lids, b->imported_lids) ? "imported LIDs"
           : !same_map(a->notes, b->notes)                 ? "notes"
                                                           : index_difference(a, b);
}

static void clear_port_bookkeeping(struct port *port)
{
    port->info_dirty = port->reregister = false;
    port->ignored_fields = port->ignored_digest = 0;
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        struct table *table = port->tables[kind] ? cow_edit(&port->tables[kind]) : NULL;

        for (uint32_t block = 0; table && block < table->n_blocks; block++)
            table_set_flags(table, block, table_flags(table, block) & BLOCK_KNOWN);
    }
}

const struct subnet *subnet_without_bookkeeping(const struct subnet *subnet)
{
    struct subnet *live = subnet_fork(subnet);

    live->distrusted = false;
    live->handed_to = 0;
    cow_replace(&live->outdated_files, NULL);
    cow_replace(&live->router_memory, NULL);
    cow_replace(&live->imported_lids, NULL);
    for_each_node (old, subnet) {
        struct node *node = subnet_edit_node(live, old->id);

        node->needs_read = node->switch_info_dirty = false;
        node->switch_ignored_fields = node->switch_ignored_digest = 0;
        cow_replace(&node->nominal_routes, NULL);
        for_each_port (number, node)
            clear_port_bookkeeping(&node->ports[number]);
    }
    const struct subnet *snapshot = subnet_snapshot(live);

    cow_release(live);
    return snapshot;
}
