/* What becomes of the routes as the fabric changes. */
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/drain.h"
#include "support/network.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SEEDS = 16 };

static unsigned plans, warnings;

static void count_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)site;
    plans += strstr(line, "routing: planned") != NULL;
    warnings += level == LEVEL_WARN;
}

static struct network *routed_tree(unsigned radix)
{
    struct network *net = network_new(NULL);

    network_tree3(net, radix);
    network_route(net);
    plans = warnings = 0;
    return net;
}

static void assert_restart_changes_nothing(struct network *net)
{
    cow_release(subnet_snapshot(net->subnet));
    network_restart(net);
    assert_int_equal(network_route(net), 0);
    assert_false(subnet_edited(net->subnet));
}

/* Every entry that changes must have had a route that is now broken. */
static long repair_sparingly(struct network *net)
{
    const struct subnet *before = subnet_snapshot(net->subnet);
    struct port_ref exits[LONGEST_ROUTE + 1];
    long blocks = network_route(net);

    for_each_switch (node, before)
        for (unsigned lid = 1; lid < net->next_lid; lid++)
            if (network_exit(before, node->id, lid) != network_exit(net->subnet, node->id, lid))
                assert_true(network_walk(before, node->id, lid, exits) < 0);
    cow_release(before);
    network_assert_sound(net);
    return blocks;
}

static void a_cut_moves_only_what_crossed_it_and_spreads_that(void **state)
{
    struct network *net = routed_tree(12);
    uint64_t digest = network_digest(net);

    (void)state;
    for (size_t i = 0; i < net->cables.n; i += net->cables.n / 4 + 1) {
        network_set_cable(net, net->cables.items[i], false);
        long blocks = repair_sparingly(net);

        assert_in_range(blocks, 1, 120);
        assert_in_range(network_audit(net).busiest, 426, 426 * 5 / 4);
        assert_restart_changes_nothing(net);
        network_set_cable(net, net->cables.items[i], true);
        assert_int_equal(network_route(net), blocks);
        assert_int_equal(network_digest(net), digest);
    }
    assert_int_equal(plans, 0);
    network_free(net);
}

static void failures_that_return_last_first_retrace_their_tables(void **state)
{
    struct network *net = routed_tree(8);
    node_id spine = net->switches.items[net->switches.n - 1];
    struct port_ref cuts[6];
    uint64_t digests[COUNT_OF(cuts)], whole = network_digest(net);

    (void)state;
    network_set_node(net, spine, false);
    repair_sparingly(net);
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        digests[i] = network_digest(net);
        network_set_cable(net, cuts[i] = net->cables.items[i * 33], false);
        repair_sparingly(net);
    }
    for (size_t i = COUNT_OF(cuts); i-- > 0;) {
        assert_restart_changes_nothing(net);
        network_set_cable(net, cuts[i], true);
        network_route(net);
        assert_int_equal(network_digest(net), digests[i]);
    }
    network_set_node(net, spine, true);
    network_route(net);
    assert_int_equal(network_digest(net), whole);
    assert_int_equal(plans, 0);
    network_free(net);
}

static unsigned entries_changed(const struct network *net, const struct subnet *before)
{
    unsigned n = 0;

    for_each_switch (node, before)
        for (unsigned lid = 1; lid < net->next_lid; lid++)
            n += network_exit(before, node->id, lid) != network_exit(net->subnet, node->id, lid);
    return n;
}

/* On a torus, a third of the cuts leave some switch no way on within the turns that are in use. */
static void a_graph_is_patched_even_where_other_routes_must_make_way(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 4, 4, 4, 1);
    network_route(net);
    const struct subnet *whole = subnet_snapshot(net->subnet);

    net->watch = WATCH_FORWARDING_LOOPS;
    plans = 0;
    for (size_t i = 0; i < net->cables.n; i += 5) {
        network_set_cable(net, net->cables.items[i], false);
        network_route(net);
        network_assert_sound(net);
        assert_in_range(entries_changed(net, whole), 0, net->switches.n * net->next_lid / 8);
        assert_restart_changes_nothing(net);
        network_set_cable(net, net->cables.items[i], true);
        network_route(net);
        assert_int_equal(entries_changed(net, whole), 0);
    }
    assert_int_equal(plans, 0);
    cow_release(whole);
    network_free(net);
}

/* Their routes to each other turn at one leaf, and must find another when that one fails. */
static void hosts_on_spines_do_not_make_any_failure_dear(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 6, 4, 1, 4);
    for (size_t at = 6; at < net->switches.n; at++)
        network_add_hosts(net, net->switches.items[at], 1);
    net->switches.items[0] = net->switches.items[1];
    network_route(net);
    uint64_t digest = network_digest(net);

    net->watch = WATCH_CREDIT_LOOPS;
    plans = 0;
    for (size_t i = 0; i <= net->cables.n; i++)
        for (unsigned live = 0; live <= 1; live++) {
            if (i < net->cables.n)
                network_set_cable(net, net->cables.items[i], live);
            else
                network_set_node(net, 1, live);
            network_route(net);
            network_assert_sound(net);
            assert_restart_changes_nothing(net);
            assert_int_equal(network_digest(net) == digest, live);
        }
    assert_int_equal(plans, 0);
    network_free(net);
}

static void hosts_come_and_go_at_one_block_per_switch(void **state)
{
    (void)state;
    for (unsigned shape = 0; shape < 2; shape++) {
        struct network *net = network_new(NULL);

        if (shape == 0)
            network_tree3(net, 6);
        else
            network_torus(net, 3, 3, 2, 2);
        network_route(net);
        network_set_cable(net, net->cables.items[3], false);
        network_route(net);
        uint64_t digest = network_digest(net);

        network_set_node(net, net->hosts.items[7], false);
        assert_int_equal(repair_sparingly(net), net->switches.n);
        network_set_node(net, net->hosts.items[7], true);
        network_route(net);
        assert_int_equal(network_digest(net), digest);
        network_add_hosts(net, net->switches.items[net->switches.n - 1], 1);
        assert_int_equal(repair_sparingly(net), net->switches.n);
        assert_restart_changes_nothing(net);
        network_free(net);
    }
}

static void retire(void *subnet, node_id id)
{
    subnet_remove_node(subnet, id);
}

PRINTF_LIKE(2, 3) static long drain(struct network *net, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    const struct config *before = cow_retain(net->config);

    network_configure(net, "drain_file file", text);
    drain_apply(net->subnet, &(struct drain_request){net->config, before, 1, retire, net->subnet});
    cow_release(before);
    return network_route(net);
}

/* A planner that has just started must do as the one that has been running. */
static void route_beside_a_new_planner(struct network *net)
{
    struct network twin = {
        .subnet = subnet_fork(net->subnet), .config = net->config, .planner = lft_planner_new()};
    long blocks = network_route(net);

    assert_true(blocks >= 0);
    assert_int_equal(network_route(&twin), blocks);
    assert_int_equal(network_digest(&twin), network_digest(net));
    network_assert_sound(net);
    cow_release(subnet_snapshot(twin.subnet));
    lft_planner_free(twin.planner);
    twin.planner = lft_planner_new();
    assert_int_equal(network_route(&twin), 0);
    assert_false(subnet_edited(twin.subnet));
    lft_planner_free(twin.planner);
    cow_release(twin.subnet);
}

/* Never the SM's. */
static node_id random_switch(struct network *net)
{
    return net->switches.items[1 + random_below(&net->random, (uint32_t)net->switches.n - 1)];
}

/* Cables and switches fail and return at random, several at a time. */
static void storm(struct network *net, unsigned rounds)
{
    network_route(net);
    uint64_t digest = network_digest(net);

    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned events = 1 + random_below(&net->random, 3); events > 0; events--) {
            unsigned kind = random_below(&net->random, 12);

            if (kind < 4)
                network_set_cable(net, network_random_cable(net), false);
            else
                network_set_node(net, random_switch(net), kind > 4);
        }
        route_beside_a_new_planner(net);
    }
    for_each_item (id, &net->switches)
        network_set_node(net, *id, true);
    network_route(net);
    assert_int_equal(network_digest(net), digest);
}

static bool has_free_port(const struct network *net, node_id id)
{
    const struct node *node = subnet_node(net->subnet, id);

    for (unsigned port = 1; port <= node->n_ports; port++)
        if (!node->ports[port].cable.peer.node)
            return true;
    return false;
}

static void do_random_work(struct network *net)
{
    node_id a = random_switch(net), b = random_switch(net);
    struct port_ref end = network_random_cable(net);
    struct cable cable =
        subnet_port(net->subnet, end) ? subnet_port(net->subnet, end)->cable : (struct cable){0};
    unsigned kind = random_below(&net->random, 9);

    if (kind == 0 && has_free_port(net, a)) {
        network_add_hosts(net, a, 1);
    } else if (kind == 1 && a != b && has_free_port(net, a) && has_free_port(net, b)) {
        network_link(net, a, b);
    } else if (kind == 2 && cable.peer.node) {
        subnet_forget_cable(net->subnet, end);
    } else if (kind == 3) {
        subnet_edit_node(net->subnet, a)->drained ^= true;
    } else if (kind == 4 && !subnet_node(net->subnet, a)->present) {
        subnet_remove_node(net->subnet, a);
        for_each_item (id, &net->switches)
            *id = *id == a ? net->switches.items[0] : *id;
    } else if (kind < 7 && cable.peer.node) {
        cable.drained ^= true;
        subnet_set_cable(net->subnet, end, cable);
    } else {
        network_set_node(net, a, kind == 7);
    }
    network_set_node(net, net->switches.items[0], true);
}

static void any_mix_of_growth_drains_and_retirement_gives_sound_tables(void **state)
{
    static const char *const options[] = {"", "routing_engine updn",
                                          "lmc 1\nport_profile_switch_nodes TRUE"};

    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct network *net = network_new(options[seed / 3 % 3]);

        net->random = seed;
        net->watch = WATCH_FORWARDING_LOOPS;
        if (seed % 3 == 0)
            network_tree3(net, 4);
        else if (seed % 3 == 1)
            network_tree2(net, 4, 3, 1, 2);
        else
            network_random(net, 7, 2, 1);
        for (unsigned round = 0; round < 25; round++) {
            do_random_work(net);
            route_beside_a_new_planner(net);
        }
        network_free(net);
    }
}

static void no_half_written_state_has_a_loop(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct network *net = network_new(NULL);

        net->random = seed;
        net->watch = seed % 4 < 2 ? WATCH_CREDIT_LOOPS : WATCH_FORWARDING_LOOPS;
        if (seed % 4 == 0)
            network_tree3(net, seed % 8 ? 6 : 4);
        else if (seed % 4 == 1)
            network_tree2(net, 6, 4, 1 + seed / 4 % 2, 3);
        else if (seed % 4 == 2)
            network_torus(net, 3, 3, 1, 2);
        else
            network_random(net, 9, 2, 1);
        for (size_t at = net->switches.n - 3; seed % 3 == 1 && at < net->switches.n; at++)
            network_add_hosts(net, net->switches.items[at], 1);
        storm(net, 10);
        network_free(net);
    }
}

static void wear_and_compare(struct network *net, unsigned usually_dead)
{
    ARRAY(struct port_ref) dead = {0};

    for (unsigned i = 0; i < 100; i++) {
        if (dead.n < usually_dead || (dead.n < 2 * usually_dead && random_below(&net->random, 2))) {
            array_push(&dead, network_random_cable(net));
            network_set_cable(net, dead.items[dead.n - 1], false);
        } else {
            struct port_ref *back = &dead.items[random_below(&net->random, (uint32_t)dead.n)];

            network_set_cable(net, *back, true);
            *back = dead.items[--dead.n];
        }
        network_route(net);
        network_assert_sound(net);
    }
    double worn = network_bandwidth(net, 100);

    for_each_item (end, &dead)
        if (!subnet_port(net->subnet, *end)->cable.live)
            subnet_forget_cable(net->subnet, *end);
    cow_replace(&net->subnet->router_memory, NULL);
    network_route(net);
    assert_true(worn > 0.95 * network_bandwidth(net, 100));
    array_free(&dead);
    network_free(net);
}

static void a_hundred_failures_and_repairs_leave_the_bandwidth_of_a_new_plan(void **state)
{
    struct network *torus = network_new(NULL);

    (void)state;
    wear_and_compare(routed_tree(8), 15);
    network_torus(torus, 6, 6, 1, 2);
    network_route(torus);
    wear_and_compare(torus, 2);
}

static void a_new_switch_on_a_missing_ones_cables_inherits_its_routes(void **state)
{
    struct network *net = routed_tree(6);
    const struct subnet *before = subnet_snapshot(net->subnet);
    const struct node *old = subnet_node(before, net->switches.items[20]);

    (void)state;
    network_set_node(net, old->id, false);
    network_route(net);
    node_id heir = network_add_switch(net, old->n_ports);

    for (unsigned port = 1; port < old->n_ports; port++) {
        subnet_connect(net->subnet, (struct port_ref){heir, (uint8_t)port},
                       old->ports[port].cable.peer);
        network_route(net);
        network_assert_sound(net);
    }
    for_each_switch (node, before)
        for_each_item (host, &net->hosts)
            assert_int_equal(
                network_exit(net->subnet, node == old ? heir : node->id, network_lid(net, *host)),
                network_exit(before, node->id, network_lid(net, *host)));
    assert_int_equal(drain(net, "retire 0x%" PRIx64 "\n", old->guid), 0);
    assert_restart_changes_nothing(net);
    assert_int_equal(plans, 0);
    cow_release(before);
    network_free(net);
}

static void retiring_missing_hardware_moves_nothing(void **state)
{
    struct network *net = routed_tree(6);
    node_id leaf = net->switches.items[5];
    uint64_t guid = subnet_node(net->subnet, leaf)->guid;
    unsigned lid = network_lid(net, leaf);

    (void)state;
    assert_int_equal(drain(net, "retire 0x%" PRIx64 "\n", guid), 0);
    assert_int_equal(warnings, 1);
    network_set_node(net, leaf, false);
    network_set_cable(net, net->cables.items[0], false);
    network_route(net);
    assert_int_equal(drain(net, "retire 0x%" PRIx64 "\nretire 0x100/4\n", guid), 0);
    assert_int_equal(subnet_find_lid(net->subnet, lid).node, 0);
    assert_int_equal(subnet_port(net->subnet, net->cables.items[0])->cable.peer.node, 0);
    network_add_hosts(net, net->switches.items[1], 1);
    repair_sparingly(net);
    network_set_cable(net, net->cables.items[30], false);
    repair_sparingly(net);
    assert_restart_changes_nothing(net);
    assert_int_equal(plans, 0);
    network_free(net);
}

static unsigned entries_into(const struct network *net, node_id id)
{
    unsigned n = 0;

    for_each_port (port, subnet_node(net->subnet, id)) {
        struct port_ref peer = subnet_node(net->subnet, id)->ports[port].cable.peer;

        for (unsigned lid = 1; peer.node && lid < net->next_lid; lid++)
            n += lid != network_lid(net, id) &&
                 network_exit(net->subnet, peer.node, lid) == peer.port;
    }
    return n;
}

static void routes_leave_what_is_drained_and_come_back(void **state)
{
    struct network *net = routed_tree(6);
    uint64_t digest = network_digest(net);
    node_id middle = net->switches.items[25];

    (void)state;
    net->watch = WATCH_CREDIT_LOOPS;
    drain(net, "cable 0x100/4 frayed\nswitch 0x%x firmware\n", middle * 0x100);
    network_assert_sound(net);
    assert_int_equal(entries_into(net, middle), 0);
    for (unsigned lid = 1; lid < net->next_lid; lid++)
        assert_int_not_equal(network_exit(net->subnet, 1, lid), 4);
    assert_string_equal(subnet_node(net->subnet, middle)->drain_reason->bytes, "firmware");
    assert_restart_changes_nothing(net);
    drain(net, "\n");
    assert_int_equal(network_digest(net), digest);
    assert_int_equal(plans + warnings, 0);
    network_free(net);
}

static void a_drain_that_would_strand_a_host_is_noted_and_not_followed(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 3, 2, 1, 2);
    network_route(net);
    uint64_t digest = network_digest(net);

    drain(net, "switch 0xa00\nswitch 0xb00\n");
    network_assert_sound(net);
    assert_int_equal(entries_into(net, 11), 0);
    assert_non_null(subnet_find_note(net->subnet, NOTE_DRAIN_UNMET, (struct port_ref){10, 0}));
    drain(net, "cable 0x400/3\ncable 0x400/4\n");
    network_assert_sound(net);
    assert_int_equal(cow_map_count(net->subnet->notes), 1);
    drain(net, "cable 0x200/1\n");
    assert_non_null(subnet_find_note(net->subnet, NOTE_DRAIN_UNMET, (struct port_ref){0}));
    drain(net, "\n");
    assert_int_equal(cow_map_count(net->subnet->notes), 0);
    assert_int_equal(network_digest(net), digest);
    network_free(net);
}

static void lose_thrice(struct network *net, struct port_ref end, int64_t at_ms, int64_t apart_ms)
{
    for (unsigned i = 0; i < 3; i++) {
        assert_false(subnet_port(net->subnet, end)->cable.damped);
        cable_lost(net->subnet, end, at_ms + i * apart_ms);
        network_set_cable(net, end, true);
    }
}

static void a_flapping_cable_is_damped_for_a_growing_time(void **state)
{
    struct network *net = routed_tree(4);
    struct port_ref end = net->cables.items[0];
    uint64_t digest = network_digest(net);

    (void)state;
    lose_thrice(net, end, 1000000, 31000);
    lose_thrice(net, (struct port_ref){net->hosts.items[0], 1}, 1000000, 1000);
    /* Neither is damped. The host's has a note, until it has been steady for 15 minutes. */
    assert_int_equal(cable_undamp(net->subnet, 1100000), 1002000 + 900000);
    assert_false(subnet_port(net->subnet, end)->cable.damped);
    lose_thrice(net, end, 2000000, 1000);
    assert_int_equal(cable_undamp(net->subnet, 2003000), 2002000 + 60000);
    assert_true(network_route(net) > 0);
    assert_int_equal(cable_undamp(net->subnet, 2062000), 0);
    network_route(net);
    assert_int_equal(network_digest(net), digest);
    lose_thrice(net, end, 3000000, 1000);
    assert_int_equal(cable_undamp(net->subnet, 3003000), 3002000 + 120000);

    /* It is used after all if the leaf's other cable fails, and that one is then never damped. */
    network_set_cable(net, net->cables.items[1], false);
    network_route(net);
    network_assert_sound(net);
    cable_undamp(net->subnet, 4000000);
    lose_thrice(net, end, 5000000, 1000);
    assert_int_equal(cable_undamp(net->subnet, 5003000), 5002000 + 900000);
    assert_false(subnet_port(net->subnet, end)->cable.damped);
    network_free(net);
}

/* With a good checksum, so that the damage reaches the decoder. */
static void damage(const struct blob **slot, uint64_t *random)
{
    struct blob *blob = cow_edit(slot);
    size_t size = blob->size - sizeof(uint64_t);

    blob->bytes[random_below(random, (uint32_t)size)] ^= (uint8_t)(1u << random_below(random, 8));
    ib_put(blob->bytes + size, IB_FIELD(0, 64), hash_bytes(1, blob->bytes, size));
}

static void damaged_stored_routes_never_give_bad_tables(void **state)
{
    struct network *net = routed_tree(4);

    (void)state;
    network_set_cable(net, net->cables.items[2], false);
    network_route(net);
    struct subnet *good = net->subnet;

    for (unsigned i = 0; i < SEEDS * 40; i++) {
        node_id id = net->switches.items[random_below(&net->random, (uint32_t)net->switches.n)];

        net->subnet = subnet_fork(good);
        damage(i % 3 ? &subnet_edit_node(net->subnet, id)->nominal_routes
                     : &net->subnet->router_memory,
               &net->random);
        assert_true(network_route(net) >= 0);
        network_assert_sound(net);
        cow_release(net->subnet);
    }
    assert_in_range(plans, 1, SEEDS * 40 - 1);
    net->subnet = good;
    network_free(net);
}

static void only_dirty_or_wrong_blocks_are_written_again(void **state)
{
    struct network *net = routed_tree(8);
    struct table *lft = subnet_edit_table(net->subnet, (struct port_ref){1, 0}, TABLE_LFT, 0);

    (void)state;
    table_set_flags(lft, 0, BLOCK_KNOWN | BLOCK_DIRTY);
    *table_edit_bytes(lft, net->subnet->lft_top) = 1;
    assert_int_equal(network_route(net), 2);
    network_assert_sound(net);
    cow_replace(&subnet_edit_port(net->subnet, (struct port_ref){1, 0})->tables[TABLE_LFT], NULL);
    assert_int_equal(network_route(net), 4);
    network_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_moves_only_what_crossed_it_and_spreads_that),
        cmocka_unit_test(failures_that_return_last_first_retrace_their_tables),
        cmocka_unit_test(a_graph_is_patched_even_where_other_routes_must_make_way),
        cmocka_unit_test(hosts_on_spines_do_not_make_any_failure_dear),
        cmocka_unit_test(hosts_come_and_go_at_one_block_per_switch),
        cmocka_unit_test(any_mix_of_growth_drains_and_retirement_gives_sound_tables),
        cmocka_unit_test(no_half_written_state_has_a_loop),
        cmocka_unit_test(a_hundred_failures_and_repairs_leave_the_bandwidth_of_a_new_plan),
        cmocka_unit_test(a_new_switch_on_a_missing_ones_cables_inherits_its_routes),
        cmocka_unit_test(retiring_missing_hardware_moves_nothing),
        cmocka_unit_test(routes_leave_what_is_drained_and_come_back),
        cmocka_unit_test(a_drain_that_would_strand_a_host_is_noted_and_not_followed),
        cmocka_unit_test(a_flapping_cable_is_damped_for_a_growing_time),
        cmocka_unit_test(damaged_stored_routes_never_give_bad_tables),
        cmocka_unit_test(only_dirty_or_wrong_blocks_are_written_again),
    };

    log_set_sink(count_line, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
