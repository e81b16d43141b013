/* What can be read off a node: its role, its abilities and its name. */
#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"
#include "sqlsm/subnet/subnet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A shared SystemImageGUID is not enough: a chassis shares it with its gateways, which do carry
 * traffic. In ibnetdiscover's dumps of Quantum switches, the aggregation node is on the last port
 * and has this device ID. */
bool node_is_built_in(const struct subnet *subnet, const struct node *node)
{
    enum { AGGREGATION_NODE = 0xcf09 };
    uint64_t system = ib_get(node->info, NI_SYSTEM_GUID);

    if (node->type != IB_CA || node->n_ports != 1 || !system || system == node->guid)
        return false;
    struct port_ref place = node->ports[1].cable.peer;
    const struct node *owner = subnet_node(subnet, place.node);

    return owner && owner->type == IB_SWITCH && system == ib_get(owner->info, NI_SYSTEM_GUID) &&
           (place.port == owner->n_ports || ib_get(node->info, NI_DEVICE_ID) == AGGREGATION_NODE);
}

bool node_is_host(const struct subnet *subnet, const struct node *node)
{
    return node && node->type != IB_SWITCH && !node_is_built_in(subnet, node);
}

/* A link in use keeps the MTU that an earlier manager gave it, which may be below MTUCap. */
unsigned port_mtu(const struct port *port)
{
    unsigned capability = (unsigned)ib_get(port->info, PI_MTU_CAP);
    unsigned in_use = (unsigned)ib_get(port->info, PI_NEIGHBOR_MTU);

    return port->cable.live && port_state(port) == IB_ACTIVE && in_use ? MIN(capability, in_use)
                                                                       : capability;
}

uint32_t node_cap_mask(const struct node *node, unsigned port)
{
    return (uint32_t)ib_get(node_end_port(node, port)->info, PI_CAP_MASK);
}

struct ib_link_rate node_link_rate(const struct node *node, unsigned port)
{
    return ib_link_rate(node->ports[port].info, node_end_port(node, port)->info);
}

bool node_has_enhanced_port0(const struct node *node)
{
    return node->type == IB_SWITCH && ib_get(node->switch_info, SI_ENHANCED_PORT0);
}

unsigned node_pkey_capacity(const struct node *node, unsigned port)
{
    if (node_is_end_port(node, port))
        return (unsigned)ib_get(node->info, NI_PARTITION_CAP);
    return (unsigned)ib_get(node->switch_info, SI_ENFORCEMENT_CAP);
}

bool node_is_named(const struct node *node)
{
    static const char maker[] = "Mellanox Technologies";
    size_t length = strnlen((const char *)node->description, sizeof(node->description));

    return node->name || (length && !memmem(node->description, length, maker, strlen(maker)));
}

struct label node_label(const struct node *node)
{
    struct label label, shorter;
    size_t room = sizeof(label.text) - sizeof("/255");

    if (node->name)
        text_printable(label.text, room, node->name->bytes, node->name->size);
    else
        text_printable(label.text, room, node->description, sizeof(node->description));
    if (!label.text[0] || !node_is_named(node))
        snprintf(label.text, room, "0x%016" PRIx64, node->guid);
    return naming_shorten(label.text, shorter.text, room) ? shorter : label;
}

struct label port_label(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);
    struct label label = node ? node_label(node) : (struct label){"unknown"};

    text_append(label.text, sizeof(label.text), "/%u", ref.port);
    return label;
}

struct label port_or_node_label(const struct subnet *subnet, struct port_ref ref)
{
    return ref.port ? port_label(subnet, ref) : node_label(subnet_node(subnet, ref.node));
}
