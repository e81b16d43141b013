/* Between the subnet and the graph: which node is which switch, what state each cable is in, and
 * which LID is at which place. */
#include "routes.h"

#include <string.h>

static const struct node *node_of(const struct routes *routes, const struct subnet *subnet,
                                  unsigned at)
{
    return subnet_node(subnet, routes->switches[at].node);
}

/* By node id; the caller frees it. */
static uint16_t *index_switches(const struct routes *routes, const struct subnet *subnet)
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
    uint16_t *index = index_switches(routes, subnet);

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
            !node_of(routes, subnet, in->to)->present &&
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
    const struct node *node = node_of(routes, subnet, at);
    bool known = true;

    if (!node)
        return true;
    routes->switches[at].live_drained = node->drained;
    for_each_channel (channel, routes, at) {
        const struct cable *cable = &node->ports[channel->port].cable;
        unsigned to = index[cable->peer.node];

        channel->live_state = CHANNEL_DEAD;
        if (!node->present || !cable->live || to == NO_SWITCH || to == at ||
            !node_of(routes, subnet, to)->present)
            continue;
        known &= channel->to == to && channel->far_port == cable->peer.port;
        channel->live_state = cable->drained || cable->damped ? CHANNEL_AVOIDED : CHANNEL_OPEN;
    }
    return known;
}

/* The master's own switch, else any that is present. */
static unsigned home_switch(const struct routes *routes, const struct subnet *subnet,
                            const uint16_t *index)
{
    struct port_ref master = subnet_find_port(subnet, subnet->master_guid);
    unsigned home = index[master.node];

    if (master.node && home == NO_SWITCH)
        home = index[subnet_port(subnet, master)->cable.peer.node];
    if (home != NO_SWITCH && node_of(routes, subnet, home)->present)
        return home;
    for (home = 0; home < routes->n_switches; home++)
        if (routes->switches[home].node && node_of(routes, subnet, home)->present)
            return home;
    return NO_SWITCH;
}

static bool has_live_host(const struct subnet *subnet, const struct node *node)
{
    for_each_port (port, node)
        if (node->ports[port].cable.live &&
            node_is_host(subnet, subnet_node(subnet, node->ports[port].cable.peer.node)))
            return true;
    return false;
}

/* Reaches every switch over as few avoided cables and drained switches as can be. */
static void reach_switches(struct routes *routes, unsigned start)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint32_t n = 0, free_done = 0, dear_done = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        routes->switches[at].live_reached = at == start;
        routes->switches[at].way_back = 0;
    }
    if (start != NO_SWITCH)
        queue[n++] = (uint16_t)start;
    while (dear_done < n) {
        bool dear = free_done == n;
        unsigned at = queue[dear ? dear_done : free_done++];
        uint32_t before = n;

        for_each_channel (channel, routes, at) {
            bool is_free =
                channel->live_state == CHANNEL_OPEN && !routes->switches[at].live_drained;

            if (channel->live_state == CHANNEL_DEAD || !(is_free || dear) ||
                routes->switches[channel->to].live_reached)
                continue;
            routes->switches[channel->to].live_reached = true;
            routes->switches[channel->to].way_back = channel->far_port;
            queue[n++] = channel->to;
            if (dear)
                break;
        }
        dear_done += dear && n == before;
    }
    free(queue);
}

/* Puts back into use whatever lies on the only way from a host's switch to the others. */
static void reprieve(struct routes *routes, const struct subnet *subnet, unsigned at,
                     struct route_plan *plan)
{
    for (bool transit = false; routes->switches[at].way_back; transit = true) {
        struct channel *channel = routes_channel(routes, at, routes->switches[at].way_back);
        const struct node *node = node_of(routes, subnet, at);

        if (transit && routes->switches[at].live_drained) {
            routes->switches[at].live_drained = false;
            routes->reprieves = true;
            array_push(&plan->needed, (struct port_ref){node->id, 0});
        }
        if (channel->live_state == CHANNEL_AVOIDED && node->ports[channel->port].cable.drained)
            array_push(&plan->needed, (struct port_ref){node->id, channel->port});
        routes->reprieves |= channel->live_state == CHANNEL_AVOIDED;
        channel->live_state = routes_reverse(routes, channel)->live_state = CHANNEL_OPEN;
        at = channel->to;
    }
}

/* The first switch that has hosts, and if possible is not drained. The choice must not depend on
 * which SM is master, nor on which hosts are switched on. */
static unsigned first_host_switch(const struct routes *routes)
{
    unsigned first = NO_SWITCH;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (!routes->switches[at].live_reached || routes->switches[at].hosts == 0)
            continue;
        if (!routes->switches[at].live_drained)
            return at;
        first = MIN(first, at);
    }
    return first;
}

static void strand_nobody(struct routes *routes, const struct subnet *subnet,
                          struct route_plan *plan)
{
    unsigned start = first_host_switch(routes);

    if (start == NO_SWITCH)
        return;
    routes->reprieves |= routes->switches[start].live_drained;
    routes->switches[start].live_drained = false;
    reach_switches(routes, start);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct node *node = node_of(routes, subnet, at);

        if (!routes->switches[at].live_reached || routes->switches[at].hosts == 0)
            continue;
        reprieve(routes, subnet, at, plan);
        if (node->drained && has_live_host(subnet, node))
            array_push(&plan->needed, (struct port_ref){node->id, 0});
    }
}

static bool uses_unplanned_cable(const struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at)
            if (channel->live_state == CHANNEL_OPEN && !channel->planned &&
                !routes->switches[at].live_drained && !routes->switches[channel->to].live_drained)
                return true;
    return false;
}

bool topology_cables(struct routes *routes, const struct subnet *subnet)
{
    uint16_t *index = index_switches(routes, subnet);
    bool known = seat_heirs(routes, subnet, index);

    for (uint32_t at = 0; known && at < routes->n_switches; at++)
        known = read_cables(routes, subnet, index, at);
    free(index);
    return known;
}

bool topology_reach(struct routes *routes, const struct subnet *subnet, struct route_plan *plan)
{
    uint16_t *index = index_switches(routes, subnet);
    bool avoiding = false;

    reach_switches(routes, home_switch(routes, subnet, index));
    free(index);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        avoiding |= routes->switches[at].live_drained;
        for_each_channel (channel, routes, at) {
            if (!routes->switches[at].live_reached)
                channel->live_state = CHANNEL_DEAD;
            avoiding |= channel->live_state == CHANNEL_AVOIDED;
        }
    }
    plan->needed.n = 0;
    routes->reprieves = false;
    if (avoiding)
        strand_nobody(routes, subnet, plan);
    return !uses_unplanned_cable(routes);
}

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
    return occupant(subnet, node_of(routes, subnet, target.at), target.port);
}

/* The columns of one place are chained in order of offset. */
struct places {
    uint32_t *first, *next; /* By channel, and by column. */
};

static void chain_places(const struct routes *routes, struct places *places)
{
    places->first = xrealloc(NULL, routes->n_channels * sizeof(*places->first));
    memset(places->first, 0xff, routes->n_channels * sizeof(*places->first));
    places->next = xcalloc(routes->targets.n, sizeof(*places->next));
    for (size_t column = routes->targets.n; column-- > 0;) {
        struct target target = routes->targets.items[column];

        if (target.at == NO_SWITCH)
            continue;
        uint32_t *first = &places->first[routes->switches[target.at].first + target.port];

        places->next[column] = *first;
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

static enum role_change topology_place(struct routes *routes, const struct subnet *subnet,
                                       const struct places *places, struct target target,
                                       uint32_t *column_of_lid)
{
    const struct node *node = node_of(routes, subnet, target.at);
    struct port_ref ref = occupant(subnet, node, target.port);
    const struct node *owner = subnet_node(subnet, ref.node);
    const struct port *port = &owner->ports[ref.port];
    bool here = port->lid && node_port_present(owner, ref.port) &&
                (target.port == 0 || node->ports[target.port].cable.live);
    uint32_t column = places->first[routes->switches[target.at].first + target.port];
    enum role_change change = ROLES_SAME;

    for (uint32_t old = column; old != NO_COLUMN; old = places->next[old])
        change |= give_role(routes, &routes->targets.items[old], target.host);
    for (unsigned offset = 0; offset < 1u << port->lmc; offset++) {
        if (here && port->lid + offset <= IB_LID_UNICAST_LAST)
            column_of_lid[port->lid + offset] =
                column != NO_COLUMN ? column : (uint32_t)routes->targets.n;
        if (column != NO_COLUMN) {
            column = places->next[column];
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
    struct places places = {0};
    ARRAY(struct target) built_in = {0};
    enum role_change change = ROLES_SAME;

    memset(column_of_lid, 0xff, (IB_LID_UNICAST_LAST + 1) * sizeof(*column_of_lid));
    chain_places(routes, &places);
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            struct target target = {.at = (uint16_t)at, .port = channel->port};
            const struct node *node =
                subnet_node(subnet, topology_occupant(routes, subnet, target).node);

            target.host = node_is_host(subnet, node);
            if (target.host)
                change |= topology_place(routes, subnet, &places, target, column_of_lid);
            else if (node)
                array_push(&built_in, target);
        }
    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (routes->switches[at].node)
            topology_place(routes, subnet, &places, (struct target){.at = (uint16_t)at},
                           column_of_lid);
    for_each_item (target, &built_in)
        change |= topology_place(routes, subnet, &places, *target, column_of_lid);
    array_free(&built_in);
    free(places.first);
    free(places.next);
    return change;
}
