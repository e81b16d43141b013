/* Versions of the subnet, and the indexes that must follow its nodes and ports. */
#include "sqlsm/subnet/subnet.h"

#include <assert.h>
#include <string.h>

static void subnet_children(const void *object, void (*visit)(const void *))
{
    const struct subnet *subnet = object;
    const void *children[] = {
        subnet->last_snapshot,  subnet->nodes_by_guid,
        subnet->ports_by_guid,  subnet->ports_by_lid,
        subnet->nodes,          subnet->partitions,
        subnet->groups,         subnet->services,
        subnet->subscriptions,  subnet->sms,
        subnet->imported_lids,  subnet->service_keys,
        subnet->notes,          subnet->router_memory,
        subnet->rule_keys,      subnet->edits.partitions,
        subnet->edits.members,  subnet->edits.hardware,
        subnet->outdated_files,
    };

    for (size_t i = 0; i < COUNT_OF(children); i++)
        visit(children[i]);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++) {
        visit(subnet->policy[kind]);
        visit(subnet->last_load[kind]);
    }
}

static void node_children(const void *object, void (*visit)(const void *))
{
    const struct node *node = object;

    visit(node->name);
    visit(node->drain_reason);
    visit(node->nominal_routes);
    for (const struct port *port = node->ports; port <= node->ports + node->n_ports; port++) {
        visit(port->drain_reason);
        visit(port->pkeys);
        visit(port->aliases);
        for (size_t kind = 0; kind < TABLE_KINDS; kind++)
            if (port->tables[kind])
                visit(port->tables[kind]);
    }
}

struct subnet *subnet_new(void)
{
    struct subnet *subnet = cow_new(sizeof(*subnet), subnet_children);

    subnet->node_limit = 1;
    return subnet;
}

static struct subnet *copy_of(const struct subnet *from)
{
    struct subnet *copy = cow_clone(from);

    cow_replace(&copy->last_snapshot, NULL);
    return copy;
}

struct subnet *subnet_fork(const struct subnet *from)
{
    struct subnet *live = copy_of(from);

    live->last_snapshot = copy_of(from);
    return live;
}

/* The last snapshot shares everything, so any edit has changed a pointer or a value here. */
bool subnet_edited(const struct subnet *live)
{
    size_t start = offsetof(struct subnet, nodes_by_guid);

    return !live->last_snapshot ||
           memcmp((const char *)live + start, (const char *)live->last_snapshot + start,
                  sizeof(*live) - start) != 0;
}

const struct subnet *subnet_snapshot(struct subnet *live)
{
    if (subnet_edited(live))
        cow_replace(&live->last_snapshot, copy_of(live));
    cow_retain(live->last_snapshot);
    return live->last_snapshot;
}

/* Unique in the process, as forks of one subnet are compared too. */
static uint64_t new_edition(void)
{
    static _Atomic uint64_t last;

    return ++last;
}

struct node *subnet_edit_node(struct subnet *subnet, node_id id)
{
    struct node *node = cow_edit(cow_vec_slot(&subnet->nodes, id));

    node->edition = new_edition();
    return node;
}

struct port *subnet_edit_port(struct subnet *subnet, struct port_ref ref)
{
    struct node *node = subnet_edit_node(subnet, ref.node);

    assert(ref.port <= node->n_ports);
    return &node->ports[ref.port];
}

struct table *subnet_edit_table(struct subnet *subnet, struct port_ref ref, enum table_kind kind,
                                uint32_t n_blocks)
{
    if (kind != TABLE_LFT || ref.port != 0)
        return table_edit(&subnet_edit_port(subnet, ref)->tables[kind], kind, n_blocks);
    struct node *same_edition = cow_edit(cow_vec_slot(&subnet->nodes, ref.node));

    return table_edit(&same_edition->ports[0].tables[kind], kind, n_blocks);
}

const struct node *subnet_next_node(const struct subnet *subnet, node_id after, unsigned type)
{
    for (node_id id = after + 1; id < subnet->node_limit; id++) {
        const struct node *node = subnet_node(subnet, id);

        if (node && (type == 0 || node->type == type))
            return node;
    }
    return NULL;
}

static struct cow_key guid_key(uint64_t guid)
{
    return (struct cow_key){0, guid};
}

node_id subnet_find_node(const struct subnet *subnet, uint64_t node_guid)
{
    const struct cow_entry *entry = cow_map_find(subnet->nodes_by_guid, guid_key(node_guid));

    return entry ? (node_id)entry->value : 0;
}

struct port_ref subnet_find_port(const struct subnet *subnet, uint64_t port_or_alias_guid)
{
    const struct cow_entry *entry =
        cow_map_find(subnet->ports_by_guid, guid_key(port_or_alias_guid));

    return port_ref_unpack(entry ? entry->value : 0);
}

struct port_ref subnet_find_lid(const struct subnet *subnet, unsigned lid)
{
    uint64_t packed = 0;

    if (subnet->ports_by_lid && lid < subnet->ports_by_lid->size / sizeof(packed))
        memcpy(&packed, subnet->ports_by_lid->bytes + lid * sizeof(packed), sizeof(packed));
    return port_ref_unpack(packed);
}

struct node *subnet_add_node(struct subnet *subnet, node_id id, const uint8_t *node_info)
{
    size_t n_ports = ib_get(node_info, NI_N_PORTS);
    struct node *node = cow_new(sizeof(*node) + (n_ports + 1) * sizeof(struct port), node_children);

    node->id = id ? id : subnet->node_limit;
    node->edition = new_edition();
    node->guid = ib_get(node_info, NI_NODE_GUID);
    node->type = (uint8_t)ib_get(node_info, NI_TYPE);
    node->n_ports = (uint8_t)n_ports;
    memcpy(node->info, node_info, sizeof(node->info));
    subnet->node_limit = MAX(subnet->node_limit, node->id + 1);
    cow_replace(cow_vec_slot(&subnet->nodes, node->id), node);
    cow_map_put(&subnet->nodes_by_guid, guid_key(node->guid))->value = node->id;
    return node;
}

void subnet_remove_node(struct subnet *subnet, node_id id)
{
    const struct node *node = subnet_edit_node(subnet, id);

    for (unsigned number = 0; number <= node->n_ports; number++) {
        struct port_ref ref = {id, (uint8_t)number};

        subnet_forget_cable(subnet, ref);
        subnet_set_lid(subnet, ref, 0, 0);
        subnet_set_port_guid(subnet, ref, 0);
        subnet_set_aliases(subnet, ref, NULL);
        for (unsigned kind = 0; kind < NOTE_KINDS; kind++)
            subnet_clear_note(subnet, kind, ref);
    }
    cow_map_remove(&subnet->nodes_by_guid, guid_key(node->guid));
    cow_replace(cow_vec_slot(&subnet->nodes, id), NULL);
}

static void index_guid(struct subnet *subnet, struct port_ref ref, uint64_t guid, bool add)
{
    if (guid && add)
        cow_map_put(&subnet->ports_by_guid, guid_key(guid))->value = port_ref_pack(ref);
    else if (guid && port_ref_equal(subnet_find_port(subnet, guid), ref))
        cow_map_remove(&subnet->ports_by_guid, guid_key(guid));
}

void subnet_set_port_guid(struct subnet *subnet, struct port_ref ref, uint64_t guid)
{
    struct port *port = subnet_edit_port(subnet, ref);

    index_guid(subnet, ref, port->guid, false);
    port->guid = guid;
    index_guid(subnet, ref, guid, true);
}

static void index_aliases(struct subnet *subnet, struct port_ref ref, const struct port *port,
                          bool add)
{
    for (size_t at = 0; port->aliases && at + 8 <= port->aliases->size; at += 8) {
        uint64_t alias = ib_get(port->aliases->bytes + at, IB_FIELD(0, 64));

        if (alias != port->guid)
            index_guid(subnet, ref, alias, add);
    }
}

void subnet_set_aliases(struct subnet *subnet, struct port_ref ref, const struct blob *aliases)
{
    struct port *port = subnet_edit_port(subnet, ref);

    index_aliases(subnet, ref, port, false);
    cow_replace(&port->aliases, aliases);
    index_aliases(subnet, ref, port, true);
}

static void index_lids(struct subnet *subnet, const struct port *port, uint64_t owner)
{
    size_t end = port->lid + (1u << port->lmc), step = 1024 * sizeof(owner);

    if (port->lid == 0)
        return;
    if (!subnet->ports_by_lid)
        subnet->ports_by_lid = blob_new(NULL, 0);
    struct blob *index = cow_edit(&subnet->ports_by_lid);

    if (end * sizeof(owner) > index->size) {
        size_t size = (end * sizeof(owner) / step + 1) * step;

        index = cow_resize(&subnet->ports_by_lid, sizeof(*index) + size + 1);
        index->size = size;
    }
    for (size_t lid = port->lid; lid < end; lid++)
        memcpy(index->bytes + lid * sizeof(owner), &owner, sizeof(owner));
}

void subnet_set_lid(struct subnet *subnet, struct port_ref ref, unsigned lid, unsigned lmc)
{
    struct port *port = subnet_edit_port(subnet, ref);

    index_lids(subnet, port, 0);
    port->lid = (uint16_t)lid;
    port->lmc = (uint8_t)(lid ? lmc : 0);
    index_lids(subnet, port, port_ref_pack(ref));
}

void subnet_forget_cable(struct subnet *subnet, struct port_ref end)
{
    struct port_ref ends[] = {end, subnet_port(subnet, end)->cable.peer};

    for (size_t i = 0; ends[1].node && i < COUNT_OF(ends); i++) {
        struct port *port = subnet_edit_port(subnet, ends[i]);

        port->cable = (struct cable){0};
        cow_replace(&port->drain_reason, NULL);
    }
}

void subnet_set_cable(struct subnet *subnet, struct port_ref end, struct cable cable)
{
    struct port_ref peer = cable.peer;

    subnet_edit_port(subnet, end)->cable = cable;
    cable.peer = end;
    subnet_edit_port(subnet, peer)->cable = cable;
}

void subnet_connect(struct subnet *subnet, struct port_ref a, struct port_ref b)
{
    if (!port_ref_equal(subnet_port(subnet, a)->cable.peer, b)) {
        subnet_forget_cable(subnet, a);
        subnet_forget_cable(subnet, b);
    }
    struct cable cable = subnet_port(subnet, a)->cable;

    cable.peer = b;
    cable.live = true;
    subnet_set_cable(subnet, a, cable);
}

void subnet_owe_reregistration(struct subnet *subnet)
{
    for_each_node (node, subnet)
        for_each_port (port, node)
            if (node->ports[port].guid && !node->ports[port].reregister)
                subnet_edit_node(subnet, node->id)->ports[port].reregister = true;
}
