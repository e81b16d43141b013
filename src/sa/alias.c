/* GUIDInfoRecord, and the alias GUIDs that virtual functions ask for with it. */
#include "writer.h"

#include <string.h>

enum {
    GUID_RECORD_SIZE = 72,
    GUIDS_AT = 8,
    GUID_BLOCK = IB_FIELD(16, 8),
    GUIDS_PER_BLOCK = 8,
    GUID_SIZE = 8,
    ONE_GUID = IB_FIELD(0, 64),
    HAS_LID_AND_BLOCK = COMPONENT(0) | COMPONENT(1),
    FIRST_GUID_COMPONENT = 4,
};
#define OPENFABRICS_GUID_BASE ((uint64_t)UMAD_OPENIB_OUI << 40)

static unsigned guid_capacity(const struct port *port)
{
    return MAX((unsigned)ib_get(port->info, PI_GUID_CAP), 1);
}

static unsigned guid_blocks(const struct port *port)
{
    return (guid_capacity(port) + GUIDS_PER_BLOCK - 1) / GUIDS_PER_BLOCK;
}

static uint64_t guid_at(const struct port *port, size_t index)
{
    if (index == 0)
        return port->guid;
    if (!port->aliases || (index + 1) * GUID_SIZE > port->aliases->size)
        return 0;
    return ib_get(port->aliases->bytes + index * GUID_SIZE, ONE_GUID);
}

static void put_block(uint8_t *guids, const struct port *port, unsigned block)
{
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
        ib_put(guids + i * GUID_SIZE, ONE_GUID, guid_at(port, block * GUIDS_PER_BLOCK + i));
}

static void guid_record(uint8_t *record, const struct port *port, unsigned block)
{
    memset(record, 0, GUID_RECORD_SIZE);
    ib_put(record, RECORD_LID, port->lid);
    ib_put(record, GUID_BLOCK, block);
    put_block(record + GUIDS_AT, port, block);
}

static void offer_guids(struct query *query, const struct node *node, unsigned end_port)
{
    uint8_t record[GUID_RECORD_SIZE];

    for (unsigned block = 0; block < guid_blocks(&node->ports[end_port]); block++) {
        guid_record(record, &node->ports[end_port], block);
        query_offer(query, record);
    }
}

static enum sa_status get_guids(struct query *query)
{
    return query_each_end_port(query, offer_guids);
}

static void put_alias(struct sa_writer *writer, struct port_ref ref, unsigned index, uint64_t guid)
{
    const struct port *port = subnet_port(writer->subnet, ref);
    size_t old_size = port->aliases ? port->aliases->size : 0;
    size_t needed = (index / GUIDS_PER_BLOCK + 1) * IB_SMP_DATA_SIZE;
    struct blob *aliases = blob_new(NULL, MAX(old_size, needed));

    if (old_size)
        memcpy(aliases->bytes, port->aliases->bytes, old_size);
    ib_put(aliases->bytes + index * GUID_SIZE, ONE_GUID, guid);
    if (guid_at(port, index))
        mcast_drop_port(writer->mcast, ref, guid_at(port, index));
    subnet_set_aliases(writer->subnet, ref, aliases);
    cow_map_put(&writer->nodes_with_aliases, (struct cow_key){0, ref.node});
}

static bool guid_is_taken(const struct subnet *subnet, uint64_t guid)
{
    return subnet_find_port(subnet, guid).node || subnet_find_node(subnet, guid);
}

/* The same for the same port and index, so that a virtual machine keeps its address. */
static uint64_t invent_guid(const struct query *query, const struct port *port, unsigned index)
{
    uint64_t base = OPENFABRICS_GUID_BASE | (uint64_t)query->config->options.sm_assigned_guid << 32;
    uint64_t number = hash_u64(port->guid + hash_u64(index));

    while (guid_is_taken(query->subnet, base | (number & 0xffffff)))
        number++;
    return base | (number & 0xffffff);
}

/* Sets *shown to what the reply holds at that index: 0 for a GUID that is someone else's. */
static enum sa_status change_alias(struct query *query, struct port_ref ref, unsigned index,
                                   bool delete, uint64_t *shown)
{
    const struct port *port = subnet_port(query->subnet, ref);
    uint64_t held = guid_at(port, index);
    uint64_t asked =
        ib_get(query->record + GUIDS_AT + index % GUIDS_PER_BLOCK * GUID_SIZE, ONE_GUID);

    *shown = delete ? 0 : asked ? asked : held ? held : invent_guid(query, port, index);
    if (*shown == held)
        return SA_OK;
    if (*shown && guid_is_taken(query->subnet, *shown)) {
        *shown = 0;
        return SA_OK;
    }
    if (query->frozen)
        return SA_NO_RESOURCES;
    put_alias(query->writer, ref, index, *shown);
    writer_explain(query->writer, "%s %s alias GUID %u", port_label(query->subnet, ref).text,
                   delete ? "deletes" : "sets", index);
    return SA_OK;
}

static enum sa_status change_aliases(struct query *query, bool delete)
{
    struct port_ref ref = sa_port_at_lid(query->subnet, ib_get(query->record, RECORD_LID));
    const struct port *port = subnet_port(query->subnet, ref);
    unsigned block = (unsigned)ib_get(query->record, GUID_BLOCK), first = block * GUIDS_PER_BLOCK;
    unsigned chosen = query->mask >> FIRST_GUID_COMPONENT & 0xff;
    uint8_t record[GUID_RECORD_SIZE];

    if (!query_has(query, HAS_LID_AND_BLOCK))
        return SA_INSUFFICIENT_COMPONENTS;
    if (!port)
        return SA_NO_RECORDS;
    if (!port_ref_equal(ref, query->requester) && !(query->trusted && query_sees_port(query, ref)))
        return SA_DENIED;
    if (block >= guid_blocks(port) || (block == 0 && chosen & 1) ||
        chosen >> MIN(guid_capacity(port) - first, GUIDS_PER_BLOCK))
        return SA_INVALID;
    guid_record(record, port, block);
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
        uint64_t shown;

        if (!(chosen >> i & 1))
            continue;
        enum sa_status status = change_alias(query, ref, first + i, delete, &shown);

        if (status)
            return status;
        ib_put(record + GUIDS_AT + i * GUID_SIZE, ONE_GUID, shown);
    }
    query_add(query, record);
    return SA_OK;
}

static enum sa_status set_aliases(struct query *query)
{
    return change_aliases(query, false);
}

static enum sa_status delete_aliases(struct query *query)
{
    return change_aliases(query, true);
}

const struct record_type guid_record_type = {
    .attribute = UMAD_SA_ATTR_GUID_INFO_REC,
    .size = GUID_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64, 0},
    .unmatched = COMPONENT(0) | COMPONENT(2) | COMPONENT(3),
    .get = get_guids,
    .set = set_aliases,
    .delete = delete_aliases,
};

static void watch_node(void *context, size_t id, const void *old, const void *new)
{
    struct sa_writer *writer = context;
    const struct node *node = new;
    unsigned last = !node || node->type == IB_SWITCH ? 0 : node->n_ports;

    (void)old;
    for (unsigned number = 0; node && number <= last; number++)
        if (node->ports[number].aliases)
            cow_map_put(&writer->nodes_with_aliases, (struct cow_key){0, id});
}

void aliases_watch(struct sa_writer *writer)
{
    cow_vec_diff(writer->seen_nodes, writer->subnet->nodes, watch_node, writer);
    cow_replace(&writer->seen_nodes, cow_retain(writer->subnet->nodes));
}

/* They are free to move to another host. The blank ones stay, to clear the port if it returns. */
void aliases_drop_port(struct sa_writer *writer, struct port_ref ref)
{
    const struct port *port = subnet_port(writer->subnet, ref);
    struct blob *blank = port && port->aliases ? blob_new(NULL, port->aliases->size) : NULL;

    if (blank && !blob_equal(blank, port->aliases))
        subnet_set_aliases(writer->subnet, ref, blank);
    else
        cow_release(blank);
}

static void plan_port(const struct node *node, unsigned number, struct outbox *out)
{
    const struct port *port = &node->ports[number];
    uint8_t guids[IB_SMP_DATA_SIZE] = {0};

    if (!port->aliases || !node_port_present(node, number))
        return;
    for (unsigned block = 0; block < MIN(port->aliases->size / sizeof(guids), guid_blocks(port));
         block++) {
        put_block(guids, port, block);
        if (!table_holds(port->tables[TABLE_GUIDS], block, guids))
            outbox_add(out, (struct port_ref){node->id, (uint8_t)number}, TABLE_GUIDS, block,
                       guids);
    }
}

void aliases_plan(struct sa_writer *writer, struct outbox *out)
{
    const struct cow_map *unfinished = NULL;

    for_each_entry (entry, writer->nodes_with_aliases) {
        const struct node *node = subnet_node(writer->subnet, (node_id)entry->key.low);
        size_t n_before = out->writes.n;

        for (unsigned number = 0; node && number <= node->n_ports; number++)
            plan_port(node, number, out);
        if (out->writes.n > n_before)
            cow_map_put(&unfinished, entry->key);
    }
    cow_replace(&writer->nodes_with_aliases, unfinished);
}
