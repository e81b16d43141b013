/* The balance of the routes where cables are parallel, missing or slow. */
#include "sqlsm/base/log.h"
#include "support/uneven.h"

#include <string.h>

static unsigned plans;

static void count_plans(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    plans += strstr(line, "routing: planned") != NULL;
}

/* Returns the strain, once a restart has been seen to change nothing. */
static unsigned long route(struct network *net)
{
    assert_true(network_route(net) >= 0);
    struct audit audit = network_audit(net);

    assert_int_equal(audit.unreachable, 0);
    assert_false(audit.credit_loop);
    cow_release(subnet_snapshot(net->subnet));
    network_restart(net);
    assert_int_equal(network_route(net), 0);
    assert_false(subnet_edited(net->subnet));
    return audit.strain;
}

static bool crosses(const struct subnet *subnet, node_id from, unsigned lid, struct port_ref end)
{
    struct port_ref exits[LONGEST_ROUTE + 1], peer = subnet_port(subnet, end)->cable.peer;

    for (int hop = network_walk(subnet, from, lid, exits); hop-- > 0;)
        if (port_ref_equal(exits[hop], end) || port_ref_equal(exits[hop], peer))
            return true;
    return false;
}

static bool crosses_it_or_a_twin(const struct subnet *subnet, node_id from, unsigned lid,
                                 struct port_ref end)
{
    const struct node *node = subnet_node(subnet, end.node);

    for_each_port (port, node)
        if (node->ports[port].cable.peer.node == node->ports[end.port].cable.peer.node &&
            crosses(subnet, from, lid, (struct port_ref){end.node, (uint8_t)port}))
            return true;
    return false;
}

static void assert_only_its_routes_moved(const struct network *net, const struct subnet *before,
                                         struct port_ref end)
{
    for_each_switch (node, before)
        for (unsigned lid = 1; lid < net->next_lid; lid++)
            if (network_exit(before, node->id, lid) != network_exit(net->subnet, node->id, lid))
                assert_true(crosses_it_or_a_twin(before, node->id, lid, end));
}

static void a_parallel_cables_routes_are_spread_over_all_the_ways_left(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 10, 6, 2, 12);
    unsigned long whole = route(net);
    const struct subnet *before = subnet_snapshot(net->subnet);
    uint64_t digest = network_digest(net);

    for (size_t i = 0; i < net->cables.n; i += 29) {
        network_set_cable(net, net->cables.items[i], false);
        assert_in_range(route(net), whole, whole * 6 / 5); /* On its twin they would double it. */
        assert_only_its_routes_moved(net, before, net->cables.items[i]);
        network_set_cable(net, net->cables.items[i], true);
        route(net);
        assert_int_equal(network_digest(net), digest);
    }
    cow_release(before);
    network_free(net);
}

/* Each leaf that turns away from the twin does so for both its hosts, with one block. */
static void a_parallel_cut_is_spread_with_few_blocks_and_a_second_one_no_less(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    uneven_tree(net, 16);
    unsigned long whole = route(net);
    uint64_t digest = network_digest(net);

    for (size_t i = 0; i < 3; i++) {
        network_set_cable(net, net->cables.items[40 + 50 * i], false);
        network_restart(net);
        assert_in_range(network_route(net), 1, 13);
        assert_in_range(route(net), whole, whole * 6 / 5);
    }
    for (size_t i = 0; i < 3; i++) {
        network_set_cable(net, net->cables.items[40 + 50 * i], true);
        assert_in_range(route(net), whole, whole * 6 / 5);
    }
    assert_int_equal(network_digest(net), digest);
    network_free(net);
}

static void a_slow_cable_keeps_its_share_until_it_is_fast_again(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 16, 8, 1, 8);
    unsigned long whole = route(net);
    const struct subnet *before = subnet_snapshot(net->subnet);
    uint64_t digest = network_digest(net);
    struct port_ref end = net->cables.items[37];

    plans = 0;
    for (unsigned lanes = 1; lanes <= 2; lanes++) {
        unsigned left_on_it = 0;

        network_set_cable(net, end, false);
        route(net);
        network_set_cable(net, end, true);
        network_set_lanes(net, end, lanes);
        assert_in_range(route(net), whole, whole * 6 / 5);
        assert_only_its_routes_moved(net, before, end);
        for_each_item (host, &net->hosts)
            left_on_it += network_exit(net->subnet, end.node, network_lid(net, *host)) == end.port;
        assert_in_range(left_on_it, 3 * lanes, 5 * lanes); /* Of 15. */
    }
    network_set_lanes(net, end, 4);
    route(net);
    assert_int_equal(network_digest(net), digest);
    assert_int_equal(plans, 0);
    cow_release(before);
    network_free(net);
}

static void a_cable_that_was_slow_from_the_start_is_replaced_without_a_new_plan(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 8, 4, 1, 4);
    network_set_lanes(net, net->cables.items[5], 1);
    assert_in_range(route(net), 28, 40);
    plans = 0;
    network_set_lanes(net, net->cables.items[5], 4);
    assert_int_equal(route(net), 28);
    assert_true(network_shift_bandwidth(net, 1) == 1);
    assert_int_equal(plans, 0);
    network_free(net);
}

static void set_spine_lanes(struct network *net, node_id spine, unsigned lanes)
{
    for_each_item (end, &net->cables)
        if (subnet_port(net->subnet, *end)->cable.peer.node == spine)
            network_set_lanes(net, *end, lanes);
}

static void a_slower_spine_carries_less_and_more_once_it_is_faster(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 8, 3, 1, 9);
    set_spine_lanes(net, net->switches.items[8], 1);
    assert_in_range(route(net), 252, 280); /* 9 * 63 routes a leaf, over 2.25 cables. */
    set_spine_lanes(net, net->switches.items[8], 4);
    assert_int_equal(route(net), 189);
    network_free(net);
}

static void a_fabric_that_slows_down_as_a_whole_keeps_its_routes(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    uneven_tree(net, 5);
    route(net);
    for_each_item (end, &net->cables)
        network_set_lanes(net, *end, 1);
    assert_int_equal(network_route(net), 0);
    network_free(net);
}

static void rates_that_change_among_failures_leave_sound_tables(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 6; seed++) {
        struct network *net = network_new(seed == 3 ? "lmc 1" : NULL);

        net->random = seed;
        if (seed % 3 == 0)
            network_tree2(net, 5, 3, 2, 3);
        else if (seed % 3 == 1)
            network_tree3(net, 4);
        else
            network_torus(net, 3, 3, 2, 1);
        route(net);
        net->watch = seed % 3 == 0 ? WATCH_CREDIT_LOOPS : WATCH_NOTHING;
        for (unsigned step = 0; step < 20; step++) {
            struct port_ref end = net->cables.items[random_below(&net->random, 5) * 6];
            unsigned dice = random_below(&net->random, 5);

            if (dice < 3)
                network_set_lanes(net, end, 1u << dice);
            else
                network_set_cable(net, end, dice == 3);
            route(net);
        }
        network_free(net);
    }
}

static void shifts_keep_their_bandwidth_on_uneven_leaves(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    uneven_tree(net, 16);
    route(net);
    assert_true(network_shift_bandwidth(net, 7) > 0.82);
    network_free(net);
}

static void traffic_within_rails_is_balanced(void **state)
{
    (void)state;
    for (unsigned gaps = 0; gaps <= 1; gaps++) {
        struct network *net = network_new(NULL);

        uneven_rails(net, 3, 16, gaps);
        route(net);
        assert_int_equal(network_shift_contention(net, RAILS), 1);
        assert_true(network_shift_bandwidth(net, RAILS) >= (gaps ? 0.95 : 1));
        network_free(net);
    }
}

static void traffic_within_rails_is_balanced_on_three_levels(void **state)
{
    (void)state;
    for (unsigned gaps = 0; gaps <= 1; gaps++) {
        struct network *net = network_new(NULL);

        uneven_rail_pods(net, 2, 2, 6, gaps);
        route(net);
        assert_true(network_shift_bandwidth(net, RAILS) >= (gaps ? 0.9 : 1));
        network_free(net);
    }
}

static void a_tree_that_grows_after_losing_a_spine_stays_even(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    uneven_grow_after_retiring(net);
    assert_int_equal(route(net), 88);
    network_free(net);
}

/* 108 would take shortest paths round every ring, and so a second lane. */
static void a_torus_is_routed_dimension_by_dimension(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 6, 6, 4, 1);
    assert_in_range(route(net), 108, 200);
    network_free(net);
}

static void cut_at_random(struct network *net, unsigned n)
{
    while (n > 0) {
        struct port_ref end = network_random_cable(net);

        n -= subnet_port(net->subnet, end)->cable.live;
        network_set_cable(net, end, false);
    }
}

/* The patch alone leaves over 1,700 on the busiest link, and a plan that is not shaved 1,152. */
static void a_crowded_link_on_a_damaged_torus_is_relieved(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 4, 4, 4, 4);
    network_route(net);
    cut_at_random(net, 3);
    network_route(net);
    cut_at_random(net, 16);
    assert_in_range(route(net), 576, 1100);
    network_free(net);
}

static void the_worst_cuts_of_a_torus_are_relieved_until_they_are_mended(void **state)
{
    /* The mends alone leave 394, 220 and 212. */
    static const struct {
        size_t cable;
        unsigned long busiest;
    } cuts[] = {{16, 250}, {13, 160}, {64, 160}};
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 4, 4, 3, 2);
    unsigned long whole = route(net);
    uint64_t digest = network_digest(net);

    plans = 0;
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        network_set_cable(net, net->cables.items[cuts[i].cable], false);
        assert_in_range(route(net), whole, cuts[i].busiest);
        network_set_cable(net, net->cables.items[cuts[i].cable], true);
        route(net);
        assert_int_equal(network_digest(net), digest);
    }
    assert_int_equal(plans, 0);
    network_free(net);
}

/* The mends alone double its busiest link. */
static void a_damaged_random_graph_is_relieved_without_a_new_plan(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    net->random = 9;
    network_random(net, 32, 4, 4);
    unsigned long whole = route(net);

    plans = 0;
    cut_at_random(net, 12);
    assert_in_range(route(net), whole, whole * 3 / 2);
    assert_int_equal(plans, 0);
    network_free(net);
}

/* With even loads alone it has 0.272. */
static void a_random_graph_is_polished_for_bandwidth(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    net->random = 1;
    network_random(net, 24, 2, 4);
    route(net);
    assert_true(network_bandwidth(net, 400) > 0.274);
    network_free(net);
}

static void routes_are_exchanged_where_no_one_move_helps(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    uneven_tree(net, 11);
    assert_in_range(route(net), 1, 226); /* Single moves end at 227. */
    network_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parallel_cables_routes_are_spread_over_all_the_ways_left),
        cmocka_unit_test(a_parallel_cut_is_spread_with_few_blocks_and_a_second_one_no_less),
        cmocka_unit_test(a_slow_cable_keeps_its_share_until_it_is_fast_again),
        cmocka_unit_test(a_cable_that_was_slow_from_the_start_is_replaced_without_a_new_plan),
        cmocka_unit_test(a_slower_spine_carries_less_and_more_once_it_is_faster),
        cmocka_unit_test(a_fabric_that_slows_down_as_a_whole_keeps_its_routes),
        cmocka_unit_test(rates_that_change_among_failures_leave_sound_tables),
        cmocka_unit_test(shifts_keep_their_bandwidth_on_uneven_leaves),
        cmocka_unit_test(traffic_within_rails_is_balanced),
        cmocka_unit_test(traffic_within_rails_is_balanced_on_three_levels),
        cmocka_unit_test(a_tree_that_grows_after_losing_a_spine_stays_even),
        cmocka_unit_test(a_torus_is_routed_dimension_by_dimension),
        cmocka_unit_test(a_crowded_link_on_a_damaged_torus_is_relieved),
        cmocka_unit_test(the_worst_cuts_of_a_torus_are_relieved_until_they_are_mended),
        cmocka_unit_test(a_damaged_random_graph_is_relieved_without_a_new_plan),
        cmocka_unit_test(a_random_graph_is_polished_for_bandwidth),
        cmocka_unit_test(routes_are_exchanged_where_no_one_move_helps),
    };

    log_set_sink(count_plans, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
