/* The verifier's short cut, against following every column; and rows of more than one page. */
#include "../../src/route/routes.h"
#include "sqlsm/base/log.h"
#include "support/network.h"

#include <string.h>

enum { SEEDS = 30 };

static struct routes *live_routes(const struct network *net)
{
    struct routes *routes = memory_decode(net->subnet);
    struct lid_columns *lids = xcalloc(1, sizeof(*lids));
    struct route_plan plan = {0};

    assert_non_null(routes);
    assert_true(topology_cables(routes, net->subnet));
    topology_targets(routes, net->subnet, lids->of);
    assert_true(topology_reach(routes, net->subnet, &plan));
    routes_view(routes, VIEW_LIVE);
    route_plan_free(&plan);
    free(lids);
    return routes;
}

/* The same wrong entry in every switch below some other, so that twins stay alike. */
static void harm_twins(struct routes *a, struct routes *b, uint64_t *random, uint64_t n_harms)
{
    while (n_harms--) {
        unsigned above = random_below(random, a->n_switches), port = random_below(random, 12);
        uint32_t column = random_below(random, (uint32_t)a->targets.n);

        for_each_channel (channel, a, above)
            if (channel->down && channel->to != NO_SWITCH) {
                routes_set_port(a, channel->to, column, port);
                routes_set_port(b, channel->to, column, port);
            }
    }
}

static void both_ways_give_the_same_verdict_loads_and_turns(void **state)
{
    struct verdict faults = {0};
    int64_t valleys = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct network *net = network_new(seed % 2 ? "port_profile_switch_nodes TRUE" : NULL);

        net->random = seed;
        /* Only the larger has tiles in which the leaves of a pod forward alike. */
        network_tree3(net, seed % 4 < 2 ? 6 : 10);
        network_route(net);
        if (seed % 3 == 1)
            network_set_cable(net, network_random_cable(net), false);
        if (seed % 3 == 2)
            network_set_node(net, net->switches.items[net->switches.n - seed], false);
        struct routes *quick = live_routes(net), *slow = live_routes(net);

        assert_int_equal(quick->rule, RULE_UP_DOWN);
        slow->rule = RULE_NONE;
        for (uint64_t harm = 0; harm < (seed % 4 < 2 ? 10 * seed : seed / 2); harm++) {
            unsigned at = random_below(&net->random, quick->n_switches);
            uint32_t column = random_below(&net->random, (uint32_t)quick->targets.n);
            unsigned port = random_below(&net->random, 10);

            routes_set_port(quick, at, column, port);
            routes_set_port(slow, at, column, port);
        }
        harm_twins(quick, slow, &net->random, seed);
        struct verdict found = verify_all(quick), expected = verify_all(slow);

        assert_int_equal(found.dead_ends, expected.dead_ends);
        assert_int_equal(found.loops, expected.loops);
        assert_int_equal(found.blanks, expected.blanks);
        assert_int_equal(quick->valleys, slow->valleys);
        assert_memory_equal(quick->load, slow->load, slow->n_channels * sizeof(*slow->load));
        assert_memory_equal(quick->turns, slow->turns, slow->n_channels * sizeof(*slow->turns));
        faults.dead_ends += expected.dead_ends;
        faults.loops += expected.loops;
        valleys += slow->valleys;
        routes_free(quick);
        routes_free(slow);
        network_free(net);
    }
    assert_true(faults.dead_ends && faults.loops && valleys);
}

static size_t count_pages(const struct subnet *subnet)
{
    const struct cow_map *pages = NULL;

    for_each_switch (node, subnet) {
        const struct table *lft = node->ports[0].tables[TABLE_LFT];

        for (uint32_t index = 0; index * LFT_PAGE_BLOCKS < lft->n_blocks; index++)
            cow_map_put(&pages, (struct cow_key){0, (uintptr_t)table_lft_page(lft, index)});
    }
    size_t n = cow_map_count(pages);

    cow_release(pages);
    return n;
}

static void tables_of_several_pages_are_shared_repaired_and_extended(void **state)
{
    enum { LEAVES = 12, SPINES = 4 };
    struct network *net = network_new("lmc 4");

    (void)state;
    net->lmc = 4;
    network_tree2(net, LEAVES, SPINES, 4, 16);
    assert_true(network_route(net) > 0);
    network_assert_sound(net);
    assert_int_equal(net->subnet->lft_top / PAGE_BYTES, 3);
    assert_in_range(count_pages(net->subnet), 4, 4 * (LEAVES + SPINES) * 3 / 4);
    uint64_t whole = network_digest(net);

    network_set_node(net, net->hosts.items[100], false);
    assert_int_equal(network_route(net), LEAVES + SPINES);
    network_set_cable(net, net->cables.items[0], false);
    assert_true(network_route(net) > 0);
    network_assert_sound(net);
    network_restart(net);
    assert_int_equal(network_route(net), 0);
    network_set_node(net, net->hosts.items[100], true);
    network_set_cable(net, net->cables.items[0], true);
    network_route(net);
    assert_int_equal(network_digest(net), whole);
    network_add_hosts(net, net->switches.items[1], 1);
    assert_true(network_route(net) > 0);
    network_assert_sound(net);
    network_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ways_give_the_same_verdict_loads_and_turns),
        cmocka_unit_test(tables_of_several_pages_are_shared_repaired_and_extended),
    };

    log_set_level(LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
