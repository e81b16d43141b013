#include "support/uneven.h"

static void link_twice_to_spines(struct network *net, node_id leaf, size_t first_spine,
                                 size_t skipped_spine, size_t halved_spine)
{
    for (size_t spine = first_spine; spine < net->switches.n; spine++)
        for (unsigned n = spine == halved_spine ? 1 : 2; spine != skipped_spine && n > 0; n--)
            network_link(net, leaf, net->switches.items[spine]);
}

/* One of the spines, once in `odds`; else none. */
static size_t maybe_spine(struct network *net, size_t first_spine, unsigned odds)
{
    uint32_t n_spines = (uint32_t)(net->switches.n - first_spine);

    return first_spine + random_below(&net->random, odds * n_spines);
}

void uneven_tree(struct network *net, unsigned leaves)
{
    enum { SPINES = 9, PORTS = 64 };

    for (unsigned i = 0; i < leaves + SPINES; i++)
        network_add_switch(net, PORTS);
    for (unsigned i = 0; i < leaves; i++) {
        static const unsigned hosts[] = {16, 17, 17, 18, 18, 18, 18, 19};
        size_t skipped = maybe_spine(net, leaves, 3), halved = maybe_spine(net, leaves, 5);

        network_add_hosts(net, net->switches.items[i],
                          hosts[random_below(&net->random, COUNT_OF(hosts))]);
        link_twice_to_spines(net, net->switches.items[i], leaves, skipped, halved);
    }
}

/* Returns the leaves, unit by unit and rail by rail. */
static node_id *add_rail_leaves(struct network *net, unsigned units, unsigned servers, bool gaps)
{
    unsigned n_leaves = units * RAILS;
    node_id *leaves = xcalloc(n_leaves, sizeof(*leaves));

    for (unsigned i = 0; i < n_leaves; i++) {
        uint32_t other = random_below(&net->random, i + 1);

        leaves[i] = leaves[other];
        leaves[other] = network_add_switch(net, 2 * servers);
    }
    for (unsigned unit = 0; unit < units; unit++)
        for (unsigned n = RAILS * (servers - (gaps ? unit % 3 : 0)), i = 0; i < n; i++)
            network_add_hosts(net, leaves[unit * RAILS + i % RAILS], 1);
    return leaves;
}

void uneven_rails(struct network *net, unsigned units, unsigned servers, bool gaps)
{
    unsigned n_leaves = units * RAILS;
    node_id *leaves = add_rail_leaves(net, units, servers, gaps);

    for (unsigned i = 0; i < servers / 2; i++)
        network_add_switch(net, 2 * n_leaves);
    for (unsigned i = 0; i < n_leaves; i++)
        link_twice_to_spines(net, leaves[i], n_leaves, SIZE_MAX,
                             gaps ? maybe_spine(net, n_leaves, 5) : SIZE_MAX);
    free(leaves);
}

void uneven_rail_pods(struct network *net, unsigned pods, unsigned units, unsigned servers,
                      bool gaps)
{
    node_id *leaves = add_rail_leaves(net, pods * units, servers, gaps);
    size_t first_core = net->switches.n;

    for (unsigned i = 0; i < servers * units; i++)
        network_add_switch(net, pods * RAILS);
    for (unsigned group = 0; group < pods * RAILS; group++)
        for (unsigned plane = 0; plane < servers; plane++) {
            node_id spine = network_add_switch(net, 2 * units);

            for (unsigned i = 0; i < units; i++) {
                network_link(net, leaves[(group / RAILS * units + i) * RAILS + group % RAILS],
                             spine);
                if (!gaps || random_below(&net->random, 100))
                    network_link(net, spine, net->switches.items[first_core + plane * units + i]);
            }
        }
    free(leaves);
}

void uneven_grow_after_retiring(struct network *net)
{
    enum { LEAVES = 9, SPINES = 8, HOSTS = 8 };

    network_tree2(net, LEAVES, SPINES, 1, HOSTS);
    network_route(net);
    node_id retired = net->switches.items[--net->switches.n];

    network_set_node(net, retired, false);
    network_route(net);
    subnet_remove_node(net->subnet, retired);
    network_route(net);
    node_id leaf = network_add_switch(net, HOSTS + SPINES);

    network_add_hosts(net, leaf, HOSTS);
    for (unsigned spine = 0; spine < SPINES - 1; spine++)
        network_link(net, leaf, net->switches.items[LEAVES + spine]);
    network_route(net);
}

bool uneven_has_twin(const struct network *net, struct port_ref end)
{
    const struct node *node = subnet_node(net->subnet, end.node);

    for (unsigned port = 1; port <= node->n_ports; port++)
        if (port != end.port &&
            node->ports[port].cable.peer.node == node->ports[end.port].cable.peer.node)
            return true;
    return false;
}
