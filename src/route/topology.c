/* Between the subnet and the graph: which node is which switch, and each cable's state. */
#include "routes.h"

#include <string.h>

uint16_t *topology_index(const struct routes *routes, const struct subnet *subnet)
{
    uint16_t *index = xrealloc(NULL, subnet->node_limit * sizeof(*index));

    memset(index, 0xff, subnet->node_limit * sizeof(*index));
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (routes->switches[at].node)
            index[routes->switches[at].node] = (uint16_t)at;
    return index;
}

static int by_guid(const void *a, const void *b)
{
    uint64_t x = (*(const struct node *const *)a)->guid, y = (*(const struct node *const *)b)->guid;

    return (x > y) - (x < y);
}

struct routes *topology_graph(const struct subnet *subnet)
{
    ARRAY(const struct node *) nodes = {0};
    bool *taken = xcalloc(subnet->node_limit, sizeof(*taken));

    for_each_switch (node, subnet)
        if ((taken[node->id] = node->present))
            array_push(&nodes, node);
    for (size_t i = 0; i < nodes.n; i++)
        for_each_port (port, nodes.items[i]) {
            const struct node *peer =
                subnet_node(subnet, nodes.items[i]->ports[port].cable.peer.node);

            if (peer && peer->type == IB_SWITCH && !taken[peer->id] && nodes.n < NO_SWITCH) {
                taken[peer->id] = true;
                array_push(&nodes, peer);
            }
        }
    free(taken);
    if (nodes.n == 0)
        return NULL;
    qsort(nodes.items, nodes.n, sizeof(*nodes.items), by_guid);
    struct routes *routes = routes_new((uint32_t)nodes.n);

    for (size_t at = 0; at < nodes.n; at++)
        routes->switches[at] =
            (struct vertex){.node = nodes.items[at]->id, .n_ports = nodes.items[at]->n_ports};
    routes_make_channels(routes);
    uint16_t *index = topology_index(routes, subnet);

    for (size_t at = 0; at < nodes.n; at++)
        for_each_channel (channel, routes, at) {
            struct port_ref peer = nodes.items[at]->ports[channel->port].cable.peer;

            channel->planned = index[peer.node] != NO_SWITCH && index[peer.node] != at;
            channel->to = channel->planned ? index[peer.node] : NO_SWITCH;
            channel->far_port = channel->planned ? peer.port : 0;
        }
    free(index);
    array_free(&nodes);
    return routes;
}

/* The missing switch on whose cables this one sits, port for port. */
static unsigned predecessor(const struct routes *routes, const struct subnet *subnet,
                            const uint16_t *index, const struct node *heir)
{
    for_each_port (port, heir) {
        const struct cable *cable = &heir->ports[port].cable;

        if (!cable->live || index[cable->peer.node] == NO_SWITCH)
            continue;
        const struct channel *in =
            routes_channel(routes, index[cable->peer.node], cable->peer.port);

        if (in->to != NO_SWITCH && in->far_port == port &&
            !routes_node(routes, subnet, in->to)->present &&
            routes->switches[in->to].n_ports == heir->n_ports)
            return in->to;
    }
    return NO_SWITCH;
}

/* An heir may be cabled only to other heirs, so this goes round until nobody is left. */
static bool seat_heirs(struct routes *routes, const struct subnet *subnet, uint16_t *index)
{
    bool waiting = true, seated = true;

    while (waiting && seated) {
        waiting = seated = false;
        for_each_switch (node, subnet) {
            if (!node->present || index[node->id] != NO_SWITCH)
                continue;
            unsigned at = predecessor(routes, subnet, index, node);

            waiting |= at == NO_SWITCH;
            if (at == NO_SWITCH)
                continue;
            index[routes->switches[at].node] = NO_SWITCH;
            index[node->id] = (uint16_t)at;
            routes->switches[at].node = node->id;
            seated = true;
        }
    }
    return !waiting;
}

static bool read_cables(struct routes *routes, const struct subnet *subnet, const uint16_t *index,
                        unsigned at)
{
    const struct node *node = routes_node(routes, subnet, at);
    bool known = true;

    if (!node)
        return true;
    routes->switches[at].live_drained = node->drained;
    for_each_channel (channel, routes, at) {
        const struct cable *cable = &node->ports[channel->port].cable;
        unsigned to = index[cable->peer.node];

        channel->live_state = CHANNEL_DEAD;
        if (!node->present || !cable->live || to == NO_SWITCH || to == at ||
            !routes_node(routes, subnet, to)->present)
            continue;
        known &= channel->to == to && channel->far_port == cable->peer.port;
        channel->live_state = cable->drained || cable->damped ? CHANNEL_AVOIDED : CHANNEL_OPEN;
    }
    return known;
}

bool topology_cables(struct routes *routes, const struct subnet *subnet)
{
    uint16_t *index = topology_index(routes, subnet);
    bool known = seat_heirs(routes, subnet, index);

    for (uint32_t at = 0; known && at < routes->n_switches; at++)
        known = read_cables(routes, subnet, index, at);
    free(index);
    return known;
}
