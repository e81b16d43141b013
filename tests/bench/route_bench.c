/* CPU time of the LFT manager on a three-level fat tree, from subnet to ordered writes.
 * usage: route_bench [RADIX] */
#include "sqlsm/base/log.h"
#include "support/network.h"

#include <stdio.h>
#include <sys/resource.h>

static void step(struct network *net, const char *what)
{
    long blocks = network_route(net);

    printf("%-32s %9.1f ms %9ld blocks\n", what, net->plan_seconds * 1000, blocks);
}

static void cut_and_return(struct network *net, struct port_ref end, const char *what)
{
    network_set_cable(net, end, false);
    step(net, what);
    network_set_cable(net, end, true);
    step(net, "  and back");
}

int main(int argc, char **argv)
{
    unsigned radix = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 36;
    struct rusage usage;

    if (radix < 4 || radix > 56 || radix % 2) {
        fputs("usage: route_bench [RADIX], an even number from 4 to 56\n", stderr);
        return 2;
    }
    struct network *net = network_new(NULL);

    log_set_level(LEVEL_WARN);
    network_tree3(net, radix);
    printf("%zu hosts, %zu switches\n", net->hosts.n, net->switches.n);
    step(net, "full plan");
    cut_and_return(net, net->cables.items[net->cables.n / 4], "leaf cable cut");
    cut_and_return(net, net->cables.items[net->cables.n - 1], "spine cable cut");
    step(net, "no change");
    cut_and_return(net, (struct port_ref){net->hosts.items[net->hosts.n / 2], 1}, "host down");
    network_set_node(net, net->switches.items[net->switches.n / 2], false);
    step(net, "middle switch down");
    network_restart(net);
    step(net, "restart");
    network_set_node(net, net->switches.items[net->switches.n / 2], true);
    step(net, "middle switch back");
    network_add_hosts(net, net->switches.items[1], 1);
    step(net, "new host");
    size_t stored = net->subnet->router_memory->size;

    for_each_switch (node, net->subnet)
        stored += node->nominal_routes->size;
    getrusage(RUSAGE_SELF, &usage);
    printf("stored routes %zu KiB, peak memory %ld MiB\n", stored / 1024, usage.ru_maxrss / 1024);
    network_free(net);
    return 0;
}
