/* A topology file as the subnet that a discovery would find. */
#include "sqlsm/rehearsal/rehearsal.h"

#include "sqlsm/base/log.h"
#include "sqlsm/subnet/reach.h"

#include <string.h>

/* What the file does not say, as most hardware has it. */
enum { MTU_4096 = 5, EIGHT_VLS = 4, PKEYS = 128, SWITCH_PORT_PKEYS = 32, MLIDS = 1024 };
enum { WIDTH_4X = 2, SPEED_SDR = 1, PHYSICAL_POLLING = 2, PHYSICAL_LINK_UP = 5 };
/* For nodes that have no GUID: the bit that marks an EUI-64 as locally administered. */
#define LOCAL_GUID UINT64_C(0x0200000000000000)

static node_id id_of(const struct topology_file *file, const struct topology_file_node *node)
{
    return (node_id)(node - file->nodes) + 1;
}

static void fill_port(struct port *port, const struct topology_file_port *given, bool up)
{
    port->has_info = true;
    ib_put(port->info, PI_LID, given->lid);
    ib_put(port->info, PI_LMC, given->lmc);
    ib_put(port->info, PI_CAP_MASK, IB_CAP_EXTENDED_SPEEDS | IB_CAP_MASK2);
    ib_put(port->info, PI_CAP_MASK2, IB_CAP2_EXTENDED_SPEEDS2);
    ib_put(port->info, PI_STATE, !up ? IB_DOWN : given->lid ? IB_ACTIVE : IB_INIT);
    ib_put(port->info, PI_PHYSICAL_STATE, up ? PHYSICAL_LINK_UP : PHYSICAL_POLLING);
    ib_put(port->info, PI_MTU_CAP, MTU_4096);
    ib_put(port->info, PI_NEIGHBOR_MTU, MTU_4096);
    ib_put(port->info, PI_VL_CAP, EIGHT_VLS);
    ib_put(port->info, PI_OPERATIONAL_VLS, EIGHT_VLS);
}

/* The router leaves out an unlisted spine whose cables are slower than the roots'. */
static void put_rate(uint8_t *info, const struct topology_file_port *port)
{
    static const struct {
        const char *name;
        ib_field field;
        unsigned code;
    } speeds[] = {{"DDR", PI_SPEED_ACTIVE, 2},     {"QDR", PI_SPEED_ACTIVE, 4},
                  {"FDR10", PI_SPEED_ACTIVE, 4},   {"FDR", PI_SPEED_EXT_ACTIVE, 1},
                  {"EDR", PI_SPEED_EXT_ACTIVE, 2}, {"HDR", PI_SPEED_EXT_ACTIVE, 4},
                  {"NDR", PI_SPEED_EXT_ACTIVE, 8}, {"XDR", PI_SPEED_EXT2_ACTIVE, 1}};
    static const uint8_t width_of_lanes[] = {WIDTH_4X, 1, 16, [4] = WIDTH_4X, [8] = 4, [12] = 8};

    ib_put(info, PI_WIDTH_ACTIVE, width_of_lanes[port->lanes]);
    ib_put(info, PI_SPEED_ACTIVE, SPEED_SDR);
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        if (strcmp(port->speed, speeds[i].name) == 0)
            ib_put(info, speeds[i].field, speeds[i].code);
}

static void fill_end_port(struct subnet *subnet, struct port_ref ref, uint64_t guid)
{
    struct table *pkeys = subnet_edit_table(subnet, ref, TABLE_PKEY, PKEYS / IB_PKEY_BLOCK);

    for (uint32_t block = 0; block < pkeys->n_blocks; block++)
        table_set_flags(pkeys, block, BLOCK_KNOWN);
    ib_put(pkeys->bytes, IB_FIELD(0, 16), IB_PKEY_FULL | IB_PKEY_DEFAULT);
    subnet_set_port_guid(subnet, ref, guid);
}

static void add_node(struct subnet *subnet, node_id id, const struct topology_file_node *given)
{
    uint64_t own_guid = LOCAL_GUID | (uint64_t)id << 8, guid = given->guid ? given->guid : own_guid;
    uint8_t info[IB_NODE_INFO_SIZE] = {0};

    ib_put(info, NI_TYPE, given->type);
    ib_put(info, NI_N_PORTS, given->n_ports);
    ib_put(info, NI_NODE_GUID, guid);
    ib_put(info, NI_SYSTEM_GUID, given->system_guid ? given->system_guid : guid);
    ib_put(info, NI_PARTITION_CAP, PKEYS);
    ib_put(info, NI_DEVICE_ID, given->device_id);
    ib_put(info, NI_VENDOR_ID, given->vendor_id);
    struct node *node = subnet_add_node(subnet, id, info);

    memcpy(node->description, given->description,
           strnlen(given->description, sizeof(node->description)));
    node->present = true;
    node->has_switch_info = given->type == IB_SWITCH;
    if (node->has_switch_info) {
        ib_put(node->switch_info, SI_LFT_CAP, IB_LID_UNICAST_LAST + 1);
        ib_put(node->switch_info, SI_MFT_CAP, MLIDS);
        ib_put(node->switch_info, SI_ENFORCEMENT_CAP, SWITCH_PORT_PKEYS);
        ib_put(node->switch_info, SI_ENHANCED_PORT0, given->enhanced_port0);
    }
    for_each_port (number, given) {
        const struct topology_file_port *port = &given->ports[number];
        struct port_ref ref = {id, (uint8_t)number};
        bool up = number == 0 || port->peer;

        if (!up && given->type != IB_SWITCH)
            continue;
        fill_port(subnet_edit_port(subnet, ref), port, up);
        put_rate(subnet_edit_port(subnet, ref)->info, port);
        if ((given->type == IB_SWITCH) == (number == 0))
            fill_end_port(subnet, ref, port->guid ? port->guid : own_guid + number);
    }
}

static struct port_ref first_end_port(const struct subnet *subnet)
{
    for_each_node (node, subnet)
        for_each_port (number, node)
            if (node->ports[number].guid)
                return (struct port_ref){node->id, (uint8_t)number};
    return (struct port_ref){0};
}

static void warn_of_unreachable(const struct subnet *subnet, struct port_ref self)
{
    size_t n = 0;
    const struct node *example = NULL;

    for_each_node (node, subnet)
        if (!node->present && n++ == 0)
            example = node;
    if (example)
        log_warn("%zu of the file's nodes, such as %s, cannot be reached from %s and are left out",
                 n, node_label(example).text, port_label(subnet, self).text);
}

struct subnet *rehearsal_subnet_of_file(const struct topology_file *file, uint64_t own_guid,
                                        int64_t now_at_ms, struct port_ref *self)
{
    struct subnet *subnet = subnet_new();
    const struct topology_file_node *end = file->nodes + file->n_nodes;

    for (const struct topology_file_node *node = file->nodes; node < end; node++)
        add_node(subnet, id_of(file, node), node);
    for (const struct topology_file_node *node = file->nodes; node < end; node++)
        for_each_port (number, node) {
            const struct topology_file_port *port = &node->ports[number];

            if (port->peer && port->peer >= node)
                subnet_connect(subnet, (struct port_ref){id_of(file, node), (uint8_t)number},
                               (struct port_ref){id_of(file, port->peer), port->peer_port});
        }
    *self = subnet_find_port(subnet, own_guid ? own_guid : file->origin_port_guid);
    if (!self->node && !own_guid)
        *self = first_end_port(subnet);
    if (!self->node) {
        cow_release(subnet);
        return NULL;
    }
    subnet->distrusted = true;
    subnet_update_presence(subnet, *self, now_at_ms);
    warn_of_unreachable(subnet, *self);
    return subnet;
}
