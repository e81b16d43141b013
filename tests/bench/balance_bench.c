/* The routes on fabrics that are uneven, slow in places, or large tori, by the tests' own judge.
 * usage: balance_bench */
#include "sqlsm/base/log.h"
#include "support/uneven.h"

#include <stdio.h>

enum { PERMUTATIONS = 100, SAMPLED_CABLES = 100 };

static void judge(const struct network *net, const char *what, unsigned shift_step)
{
    struct audit audit = network_audit(net);

    printf("%-48s %9.3f %6.3f %7lu %8.0f %5s\n", what, network_bandwidth(net, PERMUTATIONS),
           network_shift_bandwidth(net, shift_step), audit.strain, net->plan_seconds * 1000,
           audit.credit_loop || audit.unreachable ? "NO" : "yes");
}

enum harm { CUT, CUT_IF_PARALLEL, SLOW_DOWN };

static void harm_each_cable(struct network *net, const char *what, enum harm harm)
{
    double before = (double)network_audit(net).strain, worst = 0, blocks = 0, n = 0;

    for (size_t i = 0; i < net->cables.n; i += net->cables.n / SAMPLED_CABLES + 1) {
        struct port_ref end = net->cables.items[i];

        if (harm == CUT_IF_PARALLEL && !uneven_has_twin(net, end))
            continue;
        network_set_cable(net, end, harm == SLOW_DOWN);
        network_set_lanes(net, end, harm == SLOW_DOWN ? 1 : 4);
        blocks += (double)network_route(net);
        double after = (double)network_audit(net).strain;

        worst = MAX(worst, after);
        n++;
        network_set_cable(net, end, true);
        network_set_lanes(net, end, 4);
        network_route(net);
    }
    printf("  %s: at worst %.2f times the strain, for %.0f blocks on average\n", what,
           worst / before, blocks / n);
}

static void judge_trees(void)
{
    struct network *net = network_new(NULL);

    uneven_tree(net, 31);
    network_route(net);
    judge(net, "31 uneven leaves, two cables to each of 9 spines", 1);
    harm_each_cable(net, "a parallel cable cut", CUT_IF_PARALLEL);
    network_free(net);

    network_tree2(net = network_new(NULL), 16, 8, 1, 8);
    network_route(net);
    judge(net, "Two-level tree of radix 16", 1);
    harm_each_cable(net, "a cable at 1x", SLOW_DOWN);
    network_free(net);

    network_tree2(net = network_new(NULL), 16, 8, 1, 8);
    for_each_item (end, &net->cables)
        if (subnet_port(net->subnet, *end)->cable.peer.node >= net->switches.items[16 + 4])
            network_set_lanes(net, *end, 2);
    network_route(net);
    judge(net, "The same, with half of the spines at half rate", 1);
    network_free(net);

    uneven_grow_after_retiring(net = network_new(NULL));
    judge(net, "9 leaves, 8 spines; one retired, a leaf added", 1);
    network_free(net);
}

static void judge_rails(const char *what, unsigned levels, bool gaps)
{
    struct network *net = network_new(NULL);

    if (levels == 2)
        uneven_rails(net, 4, 32, gaps);
    else
        uneven_rail_pods(net, 2, 4, 16, gaps);
    network_route(net);
    judge(net, what, RAILS);
    printf("  a ring in every rail: at most %u flows on a link\n",
           network_shift_contention(net, RAILS));
    network_free(net);
}

int main(void)
{
    struct network *net;

    log_set_level(LEVEL_ERROR);
    printf("%-48s %9s %6s %7s %8s %5s\n", "", "bandwidth", "shift", "strain", "plan ms", "sound");
    judge_trees();
    judge_rails("8 rails, 128 servers; shifts within the rails", 2, false);
    judge_rails("The same, lacking some servers and cables", 2, true);
    judge_rails("8 rails, 128 servers, on three levels", 3, false);
    judge_rails("The same, lacking some servers and cables", 3, true);
    network_torus(net = network_new(NULL), 4, 4, 4, 4);
    network_route(net);
    judge(net, "4 x 4 x 4 torus, 256 hosts", 1);
    harm_each_cable(net, "a cable cut", CUT);
    network_free(net);
    network_torus(net = network_new(NULL), 10, 10, 10, 1);
    network_route(net);
    judge(net, "10 x 10 x 10 torus, 1,000 hosts", 7);
    network_free(net);
    return 0;
}
