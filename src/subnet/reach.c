#include "sqlsm/subnet/reach.h"

struct reach_step *subnet_reach(const struct subnet *subnet, struct port_ref self)
{
    struct reach_step *steps = xcalloc(subnet->node_limit, sizeof(*steps));
    node_id *queue = xcalloc(subnet->node_limit, sizeof(*queue));
    size_t head = 0, tail = 0;

    if (subnet_node(subnet, self.node)) {
        steps[self.node].reached = true;
        queue[tail++] = self.node;
    }
    while (head < tail) {
        const struct node *node = subnet_node(subnet, queue[head++]);

        for (unsigned port = 1; port <= node->n_ports && steps[node->id].hops < IB_MAX_HOPS;
             port++) {
            const struct cable *cable = &node->ports[port].cable;

            if (!cable->live || steps[cable->peer.node].reached ||
                (node->type != IB_SWITCH && port != self.port) ||
                subnet_node(subnet, cable->peer.node)->type != IB_SWITCH)
                continue;
            steps[cable->peer.node] = (struct reach_step){
                {node->id, (uint8_t)port}, (uint8_t)(steps[node->id].hops + 1), true};
            queue[tail++] = cable->peer.node;
        }
    }
    free(queue);
    return steps;
}

/* Whether an SMP can be sent out of this port. */
static bool forwards(const struct subnet *subnet, const struct reach_step *steps,
                     struct port_ref self, struct port_ref ref)
{
    const struct reach_step *step = &steps[ref.node];

    return step->reached && step->hops < IB_MAX_HOPS &&
           (port_ref_equal(ref, self) || subnet_node(subnet, ref.node)->type == IB_SWITCH);
}

/* Returns whether the port makes its node present. */
static bool update_port(struct subnet *subnet, const struct reach_step *steps, struct port_ref self,
                        struct port_ref ref, int64_t now_at_ms)
{
    const struct node *node = subnet_node(subnet, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct cable cable = port->cable;
    bool cabled = cable.live &&
                  (forwards(subnet, steps, self, ref) || forwards(subnet, steps, self, cable.peer));
    bool reached =
        node->type == IB_SWITCH ? steps[ref.node].reached : cabled || port_ref_equal(ref, self);

    if (port->guid && reached != (port->away_since_at_ms == 0))
        subnet_edit_port(subnet, ref)->away_since_at_ms = reached ? 0 : MAX(now_at_ms, 1);
    if (cable.live && !cabled) {
        cable.live = false;
        subnet_set_cable(subnet, ref, cable);
    }
    return reached;
}

void subnet_update_presence(struct subnet *subnet, struct port_ref self, int64_t now_at_ms)
{
    struct reach_step *steps = subnet_reach(subnet, self);

    for_each_node (node, subnet) {
        bool present = false;
        /* Of a switch that SMPs pass through, only port 0 can change. */
        bool keeps_cables = node->type == IB_SWITCH &&
                            forwards(subnet, steps, self, (struct port_ref){node->id, 0});

        for_each_port (port, node) {
            present |= update_port(subnet, steps, self, (struct port_ref){node->id, (uint8_t)port},
                                   now_at_ms);
            if (keeps_cables)
                break;
        }
        if (present != node->present)
            subnet_edit_node(subnet, node->id)->present = present;
    }
    free(steps);
}
