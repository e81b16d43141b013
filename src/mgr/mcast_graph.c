/* The switches, and the cables that trees may use: those that the router names, every sound one
 * unless all trees must share those, and of the rest just enough to keep the fabric in one piece.
 */
#include "mcast_state.h"

#include <string.h>

/* A cable's grade counts what is drained of it and its two switches; damping outweighs all three.
 */
enum { CABLE_SOUND = 0, CABLE_DAMPED = 4, CABLE_GRADES = 2 * CABLE_DAMPED };

static uint32_t *new_no_links(size_t n)
{
    return memset(xcalloc(n + 1, sizeof(uint32_t)), 0xff, n * sizeof(uint32_t));
}

uint32_t mcast_graph_port(const struct mcast_graph *graph, struct port_ref ref)
{
    if (ref.node >= graph->node_limit || graph->switch_of_node[ref.node] == NO_LINK)
        return NO_LINK;
    const struct mcast_switch *at = &graph->switches.items[graph->switch_of_node[ref.node]];

    return ref.port <= at->n_ports ? at->first_mask * IB_MFT_POSITION_PORTS + ref.port : NO_LINK;
}

struct port_ref mcast_graph_ref(const struct mcast_graph *graph, uint32_t port)
{
    const struct mcast_switch *at =
        &graph->switches.items[graph->switch_of_mask[port / IB_MFT_POSITION_PORTS]];

    return (struct port_ref){at->node, (uint8_t)(port - at->first_mask * IB_MFT_POSITION_PORTS)};
}

static void number_ports(struct mcast_graph *graph, const struct subnet *subnet)
{
    graph->node_limit = subnet->node_limit;
    graph->switch_of_node = new_no_links(subnet->node_limit);
    for_each_switch (node, subnet) {
        if (!node->present || !node->has_switch_info)
            continue;
        graph->switch_of_node[node->id] = (uint32_t)graph->switches.n;
        array_push(&graph->switches,
                   (struct mcast_switch){
                       .node = node->id,
                       .first_mask = graph->n_masks,
                       .n_masks = node_mft_positions(node),
                       .n_ports = node->n_ports,
                       .mlid_cap = MIN((uint32_t)ib_get(node->switch_info, SI_MFT_CAP), MLID_LIMIT),
                   });
        graph->n_masks += node_mft_positions(node);
    }
    graph->switch_of_mask = new_no_links(graph->n_masks);
    graph->link_masks = xcalloc(graph->n_masks + 1, sizeof(uint16_t));
    graph->far_end = new_no_links((size_t)graph->n_masks * IB_MFT_POSITION_PORTS);
    for (uint32_t s = 0; s < graph->switches.n; s++)
        for (uint32_t i = 0; i < graph->switches.items[s].n_masks; i++)
            graph->switch_of_mask[graph->switches.items[s].first_mask + i] = s;
}

static unsigned grade_of(const struct node *node, const struct cable *cable,
                         const struct node *peer)
{
    return (cable->damped ? CABLE_DAMPED : 0) + cable->drained + node->drained + peer->drained;
}

struct candidate {
    uint32_t near, far;
    unsigned grade;
};

static void use_cable(struct mcast_graph *graph, uint32_t *sets, struct candidate cable)
{
    uint32_t a = graph->switch_of_mask[cable.near / IB_MFT_POSITION_PORTS];
    uint32_t b = graph->switch_of_mask[cable.far / IB_MFT_POSITION_PORTS];

    if (!graph->switches.items[a].mlid_cap || !graph->switches.items[b].mlid_cap)
        return;
    if (sets_unite(sets, a, b) ||
        (cable.grade == CABLE_SOUND && graph->form != MULTICAST_ONE_TREE)) {
        graph->far_end[cable.near] = cable.far;
        graph->far_end[cable.far] = cable.near;
    }
}

static void follow_rule(struct mcast_graph *graph, uint32_t *sets, const struct subnet *subnet)
{
    struct multicast_rule rule = route_multicast_rule(subnet);

    graph->form = rule.form;
    for_each_item (at, &graph->switches)
        at->height = rule.heights ? rule.heights[at->node] : 0;
    for_each_item (end, &rule.cables) {
        uint32_t near = mcast_graph_port(graph, *end);
        const struct cable *cable = near == NO_LINK ? NULL : &subnet_port(subnet, *end)->cable;
        uint32_t far = cable && cable->live ? mcast_graph_port(graph, cable->peer) : NO_LINK;

        if (far != NO_LINK)
            use_cable(graph, sets, (struct candidate){near, far, CABLE_SOUND});
    }
    multicast_rule_free(&rule);
}

void mcast_graph_build(struct mcast_graph *graph, const struct subnet *subnet)
{
    ARRAY(struct candidate) cables = {0};

    *graph = (struct mcast_graph){0};
    number_ports(graph, subnet);
    uint32_t *sets = xcalloc(graph->switches.n + 1, sizeof(*sets));

    sets_separate(sets, (uint32_t)graph->switches.n);
    for (uint32_t s = 0; s < graph->switches.n; s++) {
        const struct node *node = subnet_node(subnet, graph->switches.items[s].node);

        for (unsigned number = 1; number <= node->n_ports; number++) {
            const struct cable *cable = &node->ports[number].cable;
            uint32_t near = graph->switches.items[s].first_mask * IB_MFT_POSITION_PORTS + number;
            uint32_t far = cable->live ? mcast_graph_port(graph, cable->peer) : NO_LINK;

            if (far == NO_LINK)
                continue;
            graph->link_masks[near / IB_MFT_POSITION_PORTS] |= 1u << near % IB_MFT_POSITION_PORTS;
            if (node->id < cable->peer.node)
                array_push(
                    &cables,
                    (struct candidate){
                        near, far, grade_of(node, cable, subnet_node(subnet, cable->peer.node))});
        }
    }
    follow_rule(graph, sets, subnet);
    for (unsigned grade = 0; grade < CABLE_GRADES; grade++)
        for_each_item (cable, &cables)
            if (cable->grade == grade)
                use_cable(graph, sets, *cable);
    free(sets);
    array_free(&cables);
}

void mcast_graph_free(struct mcast_graph *graph)
{
    array_free(&graph->switches);
    free(graph->switch_of_mask);
    free(graph->link_masks);
    free(graph->far_end);
    free(graph->switch_of_node);
}
