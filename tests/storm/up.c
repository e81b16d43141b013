/* Whenever an SM says that the subnet is up, no LID is held twice, no port lacks a route and no
 * link is left short of Active, unless a problem names the node. Devices may have changed a moment
 * ago, so this goes by what they last told that SM; only a clash that it was bound to find is
 * looked for on the devices themselves. */
#include "storm/world.h"

static bool is_named(const struct subnet *subnet, node_id id)
{
    for_each_entry (entry, subnet->notes)
        if (((const struct note *)entry->object)->port.node == id)
            return true;
    return false;
}

static bool is_routed(const struct subnet *subnet, const struct node *from, struct port_ref to)
{
    for (node_id hops = 0; hops < subnet->node_limit && from->type == IB_SWITCH; hops++) {
        unsigned exit =
            table_lft_port(from->ports[0].tables[TABLE_LFT], subnet_port(subnet, to)->lid);

        if (is_named(subnet, from->id))
            return true;
        if (exit == 0)
            return from->id == to.node;
        if (exit > from->n_ports || !from->ports[exit].cable.live)
            return false;
        if (port_ref_equal(from->ports[exit].cable.peer, to))
            return true;
        from = subnet_node(subnet, from->ports[exit].cable.peer.node);
    }
    return false;
}

static const char *fault_of(const struct subnet *subnet, const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    struct port_ref ref = {node->id, (uint8_t)number};

    if (port->cable.live && is_named(subnet, port->cable.peer.node))
        return NULL;
    if (port->cable.live && port_state(port) != IB_ACTIVE && !port->cable.damped)
        return "is not Active";
    if (!node_is_end_port(node, number))
        return NULL;
    if (!port_ref_equal(subnet_find_lid(subnet, ib_get(port->info, PI_LID)), ref))
        return "has a LID that is not its own";
    for_each_switch (from, subnet)
        if (from->present && !is_routed(subnet, from, ref))
            return "has no route";
    return NULL;
}

static void check_clash(struct storm *storm, const struct sim_sm *sm)
{
    const struct subnet *subnet = sm_subnet(sm->core);

    for (unsigned i = 0; i < 2; i++) {
        struct port_ref ref = subnet_find_port(subnet, storm->clashing[i]->guid);

        if (!ref.node || !node_port_present(subnet_node(subnet, ref.node), ref.port) ||
            is_named(subnet, ref.node))
            return;
    }
    uint64_t lid = port_get(storm->clashing[0], PI_LID);

    if (lid && lid == port_get(storm->clashing[1], PI_LID))
        sim_fail(storm->sim, "SUBNET UP, while %s and %s share a LID",
                 storm->clashing[0]->device->name, storm->clashing[1]->device->name);
    storm->clashing[0] = NULL;
}

void up_check(void *context, struct sim_sm *sm)
{
    struct storm *storm = context;
    const struct subnet *subnet = sm_subnet(sm->core);

    /* A failing disk holds new ports back, and is a critical problem itself. */
    if (has_trouble(storm, TROUBLE_DISK) && !storm->over)
        return;
    if (storm->clashing[0])
        check_clash(storm, sm);
    for_each_node (node, subnet) {
        for_each_port (number, node) {
            if (!node_port_present(node, number) || is_named(subnet, node->id))
                continue;
            const char *fault = fault_of(subnet, node, number);

            if (fault)
                sim_fail(storm->sim, "SUBNET UP, while %s %s and no problem says so",
                         port_label(subnet, (struct port_ref){node->id, (uint8_t)number}).text,
                         fault);
        }
    }
}
