/* Which switches can be reached, and what must stay in use so that no host is stranded. */
#include "routes.h"

/* The master's own switch, else any that is present. */
static unsigned home_switch(const struct routes *routes, const struct subnet *subnet,
                            const uint16_t *index)
{
    struct port_ref master = subnet_find_port(subnet, subnet->master_guid);
    unsigned home = index[master.node];

    if (master.node && home == NO_SWITCH)
        home = index[subnet_port(subnet, master)->cable.peer.node];
    if (home != NO_SWITCH && routes_node(routes, subnet, home)->present)
        return home;
    for (home = 0; home < routes->n_switches; home++)
        if (routes->switches[home].node && routes_node(routes, subnet, home)->present)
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
        const struct node *node = routes_node(routes, subnet, at);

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
        const struct node *node = routes_node(routes, subnet, at);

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

bool topology_reach(struct routes *routes, const struct subnet *subnet, struct route_plan *plan)
{
    uint16_t *index = topology_index(routes, subnet);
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
