/* How good the default engine's routes are, by the tests' own judge.
 * usage: quality_bench */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "support/network.h"

#include <inttypes.h>
#include <stdio.h>

enum { PERMUTATIONS = 200 };

static void judge(struct network *net, const char *what)
{
    long blocks = network_route(net);
    struct audit audit = network_audit(net);

    printf("%-44s %-6s %9.3f %8lu %7ld %12lu %6s\n", what, net->subnet->routing_engine,
           network_bandwidth(net, PERMUTATIONS), audit.busiest, blocks, audit.unreachable,
           audit.credit_loop ? "yes" : "no");
}

static void cut_until(struct network *net, size_t *n_cut, unsigned percent)
{
    while (*n_cut < net->cables.n * percent / 100) {
        struct port_ref end = network_random_cable(net);

        *n_cut += subnet_port(net->subnet, end)->cable.live;
        network_set_cable(net, end, false);
    }
}

static void judge_and_damage(struct network *net, const char *what)
{
    size_t n_cut = 0;

    judge(net, what);
    cut_until(net, &n_cut, 2);
    judge(net, "  2% of the cables between switches cut");
    cut_until(net, &n_cut, 10);
    judge(net, "  10%");
    network_free(net);
}

static void list_all_spines_but_one(struct network *net, size_t n_spines)
{
    char list[1024] = "";

    for (size_t i = net->switches.n - n_spines + 1; i < net->switches.n; i++)
        text_append(list, sizeof(list), "0x%" PRIx64 "\n",
                    subnet_node(net->subnet, net->switches.items[i])->guid);
    network_configure(net, "root_guid_file file", list);
}

int main(void)
{
    struct network *net;

    log_set_level(LEVEL_ERROR);
    printf("%-44s %-6s %9s %8s %7s %12s %6s\n", "", "engine", "bandwidth", "busiest", "blocks",
           "unreachable", "loop");
    network_tree3(net = network_new(NULL), 12);
    judge_and_damage(net, "Three-level tree of radix 12, 432 hosts");
    network_tree3(net = network_new(NULL), 12);
    network_add_built_in_adapters(net);
    judge_and_damage(net, "The same, with an adapter in each switch");
    network_tree2(net = network_new(NULL), 36, 18, 1, 18);
    judge_and_damage(net, "Two-level tree of radix 36, 648 hosts");
    network_tree2(net = network_new(NULL), 36, 18, 1, 18);
    list_all_spines_but_one(net, 18);
    judge_and_damage(net, "The same, root_guid_file lacking a spine");
    network_torus(net = network_new(NULL), 4, 4, 4, 4);
    judge_and_damage(net, "4 x 4 x 4 torus, 256 hosts");
    network_torus(net = network_new(NULL), 4, 4, 4, 4);
    network_add_built_in_adapters(net);
    judge_and_damage(net, "The same, with an adapter in each switch");
    network_torus(net = network_new(NULL), 8, 8, 1, 4);
    judge_and_damage(net, "8 x 8 torus, 256 hosts");
    network_random(net = network_new(NULL), 64, 4, 8);
    judge_and_damage(net, "64 switches cabled at random, 512 hosts");
    return 0;
}
