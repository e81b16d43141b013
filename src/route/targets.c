/* Which LID is at which place. */
#include "routes.h"

#include <string.h>

static struct port_ref occupant(const struct subnet *subnet, const struct node *node, unsigned port)
{
    struct port_ref peer = node->ports[port].cable.peer;

    if (port == 0)
        return (struct port_ref){node->id, 0};
    return peer.node && subnet_node(subnet, peer.node)->type != IB_SWITCH ? peer
                                                                          : (struct port_ref){0};
}

struct port_ref topology_occupant(const struct routes *routes, const struct subnet *subnet,
                                  struct target target)
{
    return occupant(subnet, routes_node(routes, subnet, target.at), target.port);
}

/* The columns of one place are chained in order of offset. */
struct chains {
    uint32_t *first, *next; /* By channel, and by column. */
};

static void chain_places(const struct routes *routes, struct chains *chains)
{
    chains->first = xrealloc(NULL, routes->n_channels * sizeof(*chains->first));
    memset(chains->first, 0xff, routes->n_channels * sizeof(*chains->first));
    chains->next = xcalloc(routes->targets.n, sizeof(*chains->next));
    for (size_t column = routes->targets.n; column-- > 0;) {
        struct target target = routes->targets.items[column];

        if (target.at == NO_SWITCH)
            continue;
        uint32_t *first = &chains->first[routes->switches[target.at].first + target.port];

        chains->next[column] = *first;
        *first = (uint32_t)column;
    }
}

static enum role_change give_role(struct routes *routes, struct target *target, bool host)
{
    if (target->host == host)
        return ROLES_SAME;
    if (host)
        return ROLES_MORE_HOSTS;
    target->host = false;
    routes->switches[target->at].hosts -= target->offset == 0;
    return ROLES_FEWER_HOSTS;
}

static enum role_change fill_place(struct routes *routes, const struct subnet *subnet,
                                   const struct chains *chains, struct target target,
                                   uint32_t *column_of_lid)
{
    const struct node *node = routes_node(routes, subnet, target.at);
    struct port_ref ref = occupant(subnet, node, target.port);
    const struct node *owner = subnet_node(subnet, ref.node);
    const struct port *port = &owner->ports[ref.port];
    bool here = port->lid && node_port_present(owner, ref.port) &&
                (target.port == 0 || node->ports[target.port].cable.live);
    uint32_t column = chains->first[routes->switches[target.at].first + target.port];
    enum role_change change = ROLES_SAME;

    for (uint32_t old = column; old != NO_COLUMN; old = chains->next[old])
        change |= give_role(routes, &routes->targets.items[old], target.host);
    for (unsigned offset = 0; offset < 1u << port->lmc; offset++) {
        if (here && port->lid + offset <= IB_LID_UNICAST_LAST)
            column_of_lid[port->lid + offset] =
                column != NO_COLUMN ? column : (uint32_t)routes->targets.n;
        if (column != NO_COLUMN) {
            column = chains->next[column];
            continue;
        }
        target.offset = (uint8_t)offset;
        array_push(&routes->targets, target);
        routes->switches[target.at].hosts += target.host && offset == 0;
    }
    return change;
}

/* Built-in adapters come last, so that the other columns, whose numbers break ties, are the same
 * with them as without. */
enum role_change topology_targets(struct routes *routes, const struct subnet *subnet,
                                  uint32_t *column_of_lid)
{
    struct chains chains = {0};
    ARRAY(struct target) built_in = {0};
    enum role_change change = ROLES_SAME;

    memset(column_of_lid, 0xff, (IB_LID_UNICAST_LAST + 1) * sizeof(*column_of_lid));
    chain_places(routes, &chains);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            struct target target = {.at = (uint16_t)at, .port = channel->port};
            const struct node *node =
                subnet_node(subnet, topology_occupant(routes, subnet, target).node);

            target.host = node_is_host(subnet, node);
            if (target.host)
                change |= fill_place(routes, subnet, &chains, target, column_of_lid);
            else if (node)
                array_push(&built_in, target);
        }
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (routes->switches[at].node)
            fill_place(routes, subnet, &chains, (struct target){.at = (uint16_t)at}, column_of_lid);
    for_each_item (target, &built_in)
        change |= fill_place(routes, subnet, &chains, *target, column_of_lid);
    array_free(&built_in);
    free(chains.first);
    free(chains.next);
    return change;
}
