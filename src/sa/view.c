/* A view keeps what a path needs of each node in a few cache lines: following a route through
 * struct port would spend its time waiting for memory. */
#include "view.h"

#include "writer.h"

#include <string.h>

enum { DROP_VL = 15, SLS = 16 };

static uint16_t dropped_sls(const struct table *sl2vl, uint32_t input)
{
    uint16_t dropped = 0;

    for (unsigned sl = 0; table_flags(sl2vl, input) & BLOCK_KNOWN && sl < SLS; sl++)
        if ((table_block(sl2vl, input)[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf) == DROP_VL)
            dropped |= 1u << sl;
    return dropped;
}

static bool drops_an_sl(const struct table *sl2vl)
{
    uint8_t full_nibbles = 0;

    for (size_t i = 0; sl2vl && i < (size_t)sl2vl->n_blocks * sl2vl->block_size; i++) {
        uint8_t pairs = sl2vl->bytes[i] & sl2vl->bytes[i] >> 1;

        full_nibbles |= pairs & pairs >> 2;
    }
    return full_nibbles & 0x11;
}

/* A base port 0 may report no MTU or rate: it then limits nothing. */
static struct route_port describe_port(const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    unsigned mtu = port_mtu(port);
    unsigned mbps = node_link_rate(node, number).mbps;

    return (struct route_port){
        .peer = port->cable.live ? port->cable.peer.node : 0,
        .peer_port = port->cable.peer.port,
        .rate_steps = mbps ? (uint16_t)(mbps / RATE_STEP_MBPS) : NO_RATE,
        .mtu = ib_mtu_bytes(mtu) ? mtu
               : number          ? 1
                                 : LARGEST_MTU,
        .drops_an_sl = drops_an_sl(port->tables[TABLE_SL2VL]),
    };
}

static struct route_node *describe_node(const struct node *node)
{
    struct route_node *compact =
        cow_new(sizeof(*compact) + (node->n_ports + 1) * sizeof(struct route_port), NULL);

    compact->lft = node->ports[0].tables[TABLE_LFT];
    compact->n_ports = node->n_ports;
    compact->is_switch = node->type == IB_SWITCH;
    for_each_port (number, node)
        compact->ports[number] = describe_port(node, number);
    return compact;
}

static bool same_routes(const struct route_node *a, const struct route_node *b)
{
    if (!a || !b)
        return a == b;
    return a->cow.size == b->cow.size &&
           memcmp(&a->cow + 1, &b->cow + 1, a->cow.size - sizeof(a->cow)) == 0;
}

static bool has_hosts(const struct subnet *subnet, const struct node *node)
{
    for (unsigned number = 1; node->type == IB_SWITCH && number <= node->n_ports; number++) {
        const struct cable *cable = &node->ports[number].cable;

        if (cable->live && subnet_node(subnet, cable->peer.node)->type != IB_SWITCH)
            return true;
    }
    return false;
}

static void follow_lft(struct sa_view *view, const struct node *node)
{
    struct route_node *compact = cow_clone(cow_vec_get(view->route_nodes, node->id));

    compact->lft = node->ports[0].tables[TABLE_LFT];
    cow_replace(cow_vec_slot(&view->route_nodes, node->id), compact);
    if (cow_vec_get(view->switches_with_hosts, node->id))
        cow_replace(cow_vec_slot(&view->switches_with_hosts, node->id), cow_retain(compact));
    cow_replace(&view->clear_lids, NULL);
}

static void update_node(void *context, size_t id, const void *old, const void *new)
{
    struct sa_view *view = context;
    const struct node *node = new;

    if (node_differs_only_in_lft(old, node) && node->present) {
        follow_lft(view, node);
        return;
    }
    struct route_node *compact = node && node->present ? describe_node(node) : NULL;

    end_ports_update(&view->end_ports, old, node);
    if (same_routes(compact, cow_vec_get(view->route_nodes, id))) {
        cow_release(compact);
        return;
    }
    cow_replace(cow_vec_slot(&view->route_nodes, id), compact);
    cow_replace(cow_vec_slot(&view->switches_with_hosts, id),
                compact && has_hosts(view->subnet, node) ? cow_retain(compact) : NULL);
    cow_replace(&view->clear_lids, NULL);
}

static void view_children(const void *object, void (*visit)(const void *))
{
    const struct sa_view *view = object;

    visit(view->subnet);
    visit(view->config);
    visit(view->route_nodes);
    visit(view->switches_with_hosts);
    visit(view->clear_lids);
    visit(view->end_ports);
}

const struct sa_view *sa_view_new(const struct sa_view *previous, const struct subnet *snapshot,
                                  const struct config *config, struct port_ref self)
{
    struct sa_view *view = cow_new(sizeof(*view), view_children);

    view->subnet = cow_retain(snapshot);
    view->config = cow_retain(config);
    view->self = self;
    if (previous) {
        view->end_ports = cow_retain(previous->end_ports);
        view->route_nodes = cow_retain(previous->route_nodes);
        view->switches_with_hosts = cow_retain(previous->switches_with_hosts);
        if (previous->subnet->ports_by_lid == snapshot->ports_by_lid)
            view->clear_lids = cow_retain(previous->clear_lids);
    }
    cow_vec_diff(previous ? previous->subnet->nodes : NULL, snapshot->nodes, update_node, view);
    end_ports_finish(&view->end_ports);
    if (!view->clear_lids)
        view->clear_lids = clear_lids_new(snapshot->lft_top);
    return view;
}

bool view_follow_route(const struct sa_view *view, struct port_ref from, struct port_ref to,
                       unsigned lid, struct route *route)
{
    unsigned mtu = LARGEST_MTU, rate_steps = NO_RATE;
    struct port_ref at = from;

    route->dropped_sls = 0;
    for (unsigned hops = 0; hops <= IB_MAX_HOPS + 1; hops++) {
        const struct route_node *node = cow_vec_get(view->route_nodes, at.node);

        if (!node)
            return false;
        unsigned exit = node->is_switch ? route_node_exit(node, lid) : at.port;

        if (exit > node->n_ports)
            return false;
        const struct route_port *in = &node->ports[at.port], *out = &node->ports[exit];

        mtu = MIN(mtu, (unsigned)MIN(in->mtu, out->mtu));
        rate_steps = MIN(rate_steps, MIN(in->rate_steps, out->rate_steps));
        if (node->is_switch ? exit == 0 : hops > 0 || port_ref_equal(from, to)) {
            route->mtu = mtu;
            route->mbps = rate_steps == NO_RATE ? 0 : rate_steps * RATE_STEP_MBPS;
            return at.node == to.node && exit == to.port;
        }
        if (out->drops_an_sl)
            route->dropped_sls |=
                dropped_sls(subnet_node(view->subnet, at.node)->ports[exit].tables[TABLE_SL2VL],
                            node->is_switch ? at.port : 0);
        at = (struct port_ref){out->peer, out->peer_port};
    }
    return false;
}
