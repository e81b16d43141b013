/* The routes to one LID form a tree over the switches, so one pass from its leaves counts them. */
#include "sqlsm/query/traffic.h"

enum { NOWHERE = 0 };

/* Switches are numbered from 1. */
struct hop {
    const struct node *node;
    const struct table *lft;
    size_t first_port;
    uint32_t n_ports, n_hosts;
    uint32_t next, waiting, sources; /* For the LID at hand. */
    uint8_t out;
};

struct walk {
    const struct subnet *subnet;
    struct traffic *traffic;
    ARRAY(struct hop) hops;
    uint32_t *hop_of_node, *hop_behind_port, *ready;
};

static struct port_ref live_peer(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet_port(subnet, ref);

    return port && port->cable.live ? port->cable.peer : (struct port_ref){0};
}

static size_t number_switches(struct walk *walk)
{
    size_t n_ports = 0;

    array_push(&walk->hops, (struct hop){0});
    for_each_node (node, walk->subnet) {
        walk->traffic->first_port[node->id] = n_ports;
        if (node->present && node->type == IB_SWITCH) {
            walk->hop_of_node[node->id] = (uint32_t)walk->hops.n;
            array_push(&walk->hops, (struct hop){.node = node,
                                                 .lft = node->ports[0].tables[TABLE_LFT],
                                                 .first_port = n_ports,
                                                 .n_ports = node->n_ports});
        }
        n_ports += node->n_ports + 1u;
    }
    return n_ports;
}

static void follow_cables(struct walk *walk)
{
    for_each_node (node, walk->subnet) {
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};
            uint32_t behind = walk->hop_of_node[live_peer(walk->subnet, ref).node];

            walk->hop_behind_port[walk->traffic->first_port[node->id] + number] = behind;
            if (node_is_host(walk->subnet, node) && node_port_present(node, number) &&
                node->ports[number].lid) {
                array_push(&walk->traffic->hosts, ref);
                walk->hops.items[behind].n_hosts++;
            }
        }
    }
}

static void aim_switches(struct walk *walk, unsigned lid)
{
    struct hop *hops = walk->hops.items;

    for (struct hop *hop = hops + 1; hop < hops + walk->hops.n; hop++) {
        hop->out = table_lft_port(hop->lft, lid);
        hop->next =
            hop->out <= hop->n_ports ? walk->hop_behind_port[hop->first_port + hop->out] : NOWHERE;
        hop->sources = hop->n_hosts;
        hop->waiting = 0;
    }
    for (struct hop *hop = hops + 1; hop < hops + walk->hops.n; hop++)
        hops[hop->next].waiting++;
}

/* Returns how many hosts get through. Switches in a forwarding loop never become ready. */
static uint32_t count_routes(struct walk *walk, struct port_ref target, unsigned lid)
{
    struct port_ref door = live_peer(walk->subnet, target);
    struct hop *hops = walk->hops.items, *last = &hops[walk->hop_of_node[door.node]];
    size_t n_ready = 0;

    aim_switches(walk, lid);
    if (last == hops)
        return door.node != 0; /* Two hosts on one cable. */
    last->sources--;
    for (uint32_t i = 1; i < walk->hops.n; i++)
        if (hops[i].waiting == 0)
            walk->ready[n_ready++] = i;
    while (n_ready) {
        struct hop *hop = &hops[walk->ready[--n_ready]];

        if (hop->next == NOWHERE)
            continue;
        walk->traffic->routes[hop->first_port + hop->out] += hop->sources;
        hops[hop->next].sources += hop->sources;
        if (--hops[hop->next].waiting == 0)
            walk->ready[n_ready++] = hop->next;
    }
    if (last->out != door.port)
        return 0;
    walk->traffic->routes[last->first_port + door.port] += last->sources;
    return last->sources;
}

static void tell_watcher(const struct walk *walk, const struct traffic_watch *watch,
                         struct port_ref target, unsigned lid)
{
    for (size_t i = 0; watch && i < COUNT_OF(watch->ports); i++) {
        struct port_ref out = watch->ports[i];
        const struct hop *hop = &walk->hops.items[walk->hop_of_node[out.node]];
        uint32_t sources = 0;

        if (hop->node)
            sources = hop->out == out.port ? hop->sources : 0;
        else
            sources = !port_ref_equal(out, target);
        if (sources)
            watch->crossed(watch->context, out, lid, sources);
    }
}

static void find_busiest(const struct walk *walk)
{
    struct traffic *traffic = walk->traffic;

    for_each_item (hop, &walk->hops) {
        for (unsigned number = 1; number <= hop->n_ports; number++) {
            struct port_ref ref = {hop->node->id, (uint8_t)number};

            if (walk->hop_behind_port[hop->first_port + number] != NOWHERE &&
                traffic_routes(traffic, ref) > traffic_routes(traffic, traffic->busiest))
                traffic->busiest = ref;
        }
    }
}

void traffic_measure(const struct subnet *subnet, const struct traffic_watch *watch,
                     struct traffic *out)
{
    struct walk walk = {.subnet = subnet, .traffic = out};

    *out = (struct traffic){.first_port = xcalloc(subnet->node_limit, sizeof(size_t))};
    walk.hop_of_node = xcalloc(subnet->node_limit, sizeof(uint32_t));
    size_t n_ports = number_switches(&walk);

    out->routes = xcalloc(n_ports, sizeof(uint64_t));
    walk.hop_behind_port = xcalloc(n_ports, sizeof(uint32_t));
    walk.ready = xcalloc(walk.hops.n, sizeof(uint32_t));
    follow_cables(&walk);

    /* In the order of the tables, which keeps one line of each in the cache. */
    for (unsigned lid = 1; lid <= IB_LID_UNICAST_LAST; lid++) {
        struct port_ref target = subnet_find_lid(subnet, lid);
        const struct node *node = subnet_node(subnet, target.node);

        if (!node_is_host(subnet, node) || !node_port_present(node, target.port))
            continue;
        uint32_t arrived = count_routes(&walk, target, lid);

        out->pairs_connected += lid == node->ports[target.port].lid ? arrived : 0;
        tell_watcher(&walk, watch, target, lid);
    }
    find_busiest(&walk);
    array_free(&walk.hops);
    free(walk.hop_of_node);
    free(walk.hop_behind_port);
    free(walk.ready);
}

void traffic_free(struct traffic *traffic)
{
    array_free(&traffic->hosts);
    free(traffic->first_port);
    free(traffic->routes);
}

bool traffic_crosses(const struct subnet *subnet, struct port_ref source, unsigned lid,
                     struct port_ref out)
{
    struct port_ref at = source;

    if (port_ref_equal(source, subnet_find_lid(subnet, lid)))
        return false;
    for (unsigned hops = 0; hops <= IB_MAX_HOPS && !port_ref_equal(at, out); hops++) {
        const struct node *next = subnet_node(subnet, live_peer(subnet, at).node);

        if (!next || next->type != IB_SWITCH)
            return false;
        at = (struct port_ref){next->id, table_lft_port(next->ports[0].tables[TABLE_LFT], lid)};
    }
    return port_ref_equal(at, out);
}
