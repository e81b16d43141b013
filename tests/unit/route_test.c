/* The engines, through the LFT manager. */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "support/network.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static char logged[8192];

static void keep_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    text_append(logged, sizeof(logged), "%s\n", line);
}

static void route_soundly(struct network *net, const char *engine)
{
    logged[0] = '\0';
    assert_true(network_route(net) > 0);
    assert_string_equal(net->subnet->routing_engine, engine);
    network_assert_sound(net);
}

static void forget_cables(struct network *net, unsigned n)
{
    while (n-- > 0)
        subnet_forget_cable(net->subnet, network_random_cable(net));
}

static void assert_shifts_are_free(const struct network *net)
{
    for (unsigned shift = 1; shift < net->hosts.n; shift++)
        assert_int_equal(network_shift_contention(net, shift), 1);
}

static void shift_traffic_is_free_of_contention_on_whole_trees(void **state)
{
    (void)state;
    for (unsigned shape = 0; shape < 3; shape++) {
        struct network *net = network_new(NULL);

        if (shape == 0)
            network_tree3(net, 8);
        else
            network_tree2(net, 7, 6 / shape, shape, 6);
        route_soundly(net, "ftree");
        assert_non_null(strstr(logged, "a whole tree"));
        assert_shifts_are_free(net);
        network_free(net);
    }
}

static void a_host_that_comes_late_gets_the_routes_of_its_place(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree3(net, 6);
    struct port_ref host = {net->hosts.items[13], 1};
    struct port_ref place = subnet_port(net->subnet, host)->cable.peer;

    subnet_forget_cable(net->subnet, host);
    network_route(net);
    subnet_connect(net->subnet, host, place);
    assert_int_equal(network_route(net), net->switches.n);
    assert_shifts_are_free(net);
    network_free(net);
}

static void a_tree_that_boots_host_by_host_ends_up_well_balanced(void **state)
{
    struct network *net = network_new(NULL);
    struct port_ref places[128];

    (void)state;
    network_tree3(net, 8);
    for (size_t i = 1; i < net->hosts.n; i++) {
        places[i] = subnet_port(net->subnet, (struct port_ref){net->hosts.items[i], 1})->cable.peer;
        subnet_forget_cable(net->subnet, places[i]);
    }
    network_route(net);
    logged[0] = '\0';
    for (size_t i = 1; i < net->hosts.n; i++) {
        size_t next = i * 37 % net->hosts.n;

        subnet_connect(net->subnet, (struct port_ref){net->hosts.items[next], 1}, places[next]);
        assert_int_equal(network_route(net), net->switches.n);
    }
    assert_string_equal(logged, "");
    network_assert_sound(net);
    assert_shifts_are_free(net);
    network_free(net);
}

static void a_damaged_tree_keeps_short_and_even_routes(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree3(net, 8);
    forget_cables(net, 12);
    route_soundly(net, "ftree");
    struct audit audit = network_audit(net);

    assert_true(audit.mean_hops < 3.7); /* 3.69 on the whole tree. */
    assert_in_range(audit.busiest, 124, 2 * 124);
    assert_true(network_bandwidth(net, 20) > 0.5);
    network_free(net);
}

static void hosts_on_spines_reach_each_other_without_a_credit_loop(void **state)
{
    static const char *const engines[][2] = {{"", "ftree"}, {"routing_engine updn", "updn"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        struct network *net = network_new(engines[i][0]);

        network_tree3(net, 8);
        for (size_t at = 32; at < net->switches.n; at += 5)
            network_add_hosts(net, net->switches.items[at], 1);
        route_soundly(net, engines[i][1]);
        assert_non_null(strstr(logged, "3 levels, with 16 automatic roots"));
        network_free(net);
    }
}

static void every_safe_engine_routes_any_graph(void **state)
{
    static const char *const options[] = {"", "routing_engine nue,no_fallback\nlmc 1",
                                          "routing_engine updn,no_fallback"};

    (void)state;
    for (unsigned seed = 0; seed < 45; seed++) {
        struct network *net = network_new(options[seed % 3]);

        net->random = seed;
        network_random(net, 2 + seed / 3, 1 + seed % 2, 0);
        for_each_item (id, &net->switches)
            network_add_hosts(net, *id, random_below(&net->random, 2));
        forget_cables(net, 1);
        assert_true(network_route(net) > 0);
        network_assert_sound(net);
        network_free(net);
    }
}

static void a_torus_gets_nue_which_beats_up_down(void **state)
{
    struct network *net = network_new("routing_engine updn");

    (void)state;
    network_torus(net, 4, 4, 3, 2);
    route_soundly(net, "updn");
    double bandwidth = network_bandwidth(net, 50);
    unsigned long busiest = network_audit(net).busiest;

    network_configure(net, NULL, NULL);
    route_soundly(net, "nue");
    assert_non_null(strstr(logged, "not ftree (it is not a tree"));
    assert_true(network_bandwidth(net, 50) > bandwidth);
    assert_true(network_audit(net).busiest < busiest);
    network_free(net);
}

static void a_credit_loop_is_sent_only_for_a_named_engine_and_is_shown(void **state)
{
    struct network *net = network_new("routing_engine minhop");

    (void)state;
    network_torus(net, 5, 1, 1, 1);
    logged[0] = '\0';
    network_route(net);
    assert_true(network_audit(net).credit_loop);
    assert_int_equal(network_audit(net).unreachable, 0);
    assert_non_null(strstr(logged, "a credit loop: 0x0000000000000100/2 -> 0x0000000000000300/3"));
    network_restart(net);
    network_route(net);
    assert_non_null(subnet_find_note(net->subnet, NOTE_ROUTING, (struct port_ref){0}));
    network_configure(net, NULL, NULL);
    route_soundly(net, "nue");
    assert_null(subnet_find_note(net->subnet, NOTE_ROUTING, (struct port_ref){0}));
    network_free(net);
}

static void the_list_of_engines_is_tried_in_order(void **state)
{
    struct network *net = network_new("routing_engine dfsssp,ftree,no_fallback");

    (void)state;
    network_torus(net, 3, 3, 1, 1);
    logged[0] = '\0';
    assert_int_equal(network_route(net), -ENETUNREACH);
    assert_non_null(strstr(logged, "no engine \"dfsssp\""));
    assert_non_null(subnet_find_note(net->subnet, NOTE_ROUTING, (struct port_ref){0}));
    network_configure(net, "routing_engine ftree,updn,no_fallback", NULL);
    route_soundly(net, "updn");
    network_configure(net, "routing_engine file", NULL);
    route_soundly(net, "nue");
    assert_non_null(strstr(logged, "file cannot route this fabric, so nue does"));
    network_free(net);
}

static void given_roots_are_the_top_of_the_tree(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 3, 2, 1, 2);
    network_configure(net, "root_guid_file file", "0xa00\n0xb00\n");
    route_soundly(net, "ftree");
    assert_non_null(strstr(logged, "2 levels, with 2 given roots"));
    network_free(net);
}

static void the_lids_of_one_port_take_different_paths(void **state)
{
    (void)state;
    for (unsigned shape = 0; shape < 3; shape++) {
        struct network *net = network_new(shape < 2 ? "lmc 2" : "lmc 2\nrouting_engine nue");

        network_tree2(net, 4, 5, 1, 5);
        if (shape == 1)
            subnet_forget_cable(net->subnet, net->cables.items[1]);
        route_soundly(net, shape < 2 ? "ftree" : "nue");
        for (size_t i = 5; i < net->hosts.n; i++) {
            unsigned exits = 0, lid = network_lid(net, net->hosts.items[i]);

            for (unsigned offset = 0; offset < 4; offset++)
                exits |= 1u << network_exit(net->subnet, net->switches.items[0], lid + offset);
            assert_int_equal(__builtin_popcount(exits), 4);
        }
        network_free(net);
    }
}

/* The first host of each leaf would otherwise have the same spine. */
static void listed_hosts_are_spread_over_separate_links(void **state)
{
    static const char *const options[] = {"io_guid_file file", "guid_routing_order_file file",
                                          "cn_guid_file file"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct network *net = network_new(NULL);
        char list[1024] = "";
        unsigned exits = 0;

        network_tree2(net, 5, 4, 1, 4);
        for (size_t k = 0; k < net->hosts.n; k++)
            if ((k % 4 == 0 && k > 0) == (i < 2))
                text_append(list, sizeof(list), "0x%" PRIx64 "\n",
                            subnet_node(net->subnet, net->hosts.items[k])->guid + (i == 0));
        network_configure(net, options[i], list);
        route_soundly(net, "ftree");
        for (size_t k = 4; k < net->hosts.n; k += 4)
            exits |= 1u << network_exit(net->subnet, net->switches.items[0],
                                        network_lid(net, net->hosts.items[k]));
        assert_int_equal(__builtin_popcount(exits), 4);
        network_free(net);
    }
}

static void dump_tables(const struct network *net, char *text, size_t size)
{
    text[0] = '\0';
    for_each_switch (node, net->subnet) {
        text_append(text, size,
                    "Unicast lids [0x0-0x3f] of switch Lid %u guid 0x%016" PRIx64 " ('x'):\n",
                    node->ports[0].lid, node->guid);
        for (unsigned lid = 1; lid < net->next_lid; lid++)
            text_append(text, size, "0x%04x %03u\n", lid, network_exit(net->subnet, node->id, lid));
    }
}

static uint8_t *entry(struct network *net, node_id at, unsigned lid)
{
    return table_edit_bytes(subnet_edit_table(net->subnet, (struct port_ref){at, 0}, TABLE_LFT, 1),
                            lid);
}

static void the_file_engine_follows_its_file_unless_that_loops(void **state)
{
    struct network *net = network_new(NULL);
    char text[4096];

    (void)state;
    network_tree2(net, 3, 2, 1, 2);
    network_route(net);
    unsigned lid = network_lid(net, net->hosts.items[5]);

    *entry(net, net->switches.items[0], lid) ^= 3 ^ 4;
    uint64_t digest = network_digest(net);

    dump_tables(net, text, sizeof(text));
    network_route(net);
    network_configure(net, "routing_engine file\nlfts_file file", text);
    route_soundly(net, "file");
    assert_int_equal(network_digest(net), digest);

    struct port_ref up = {net->switches.items[0], *entry(net, net->switches.items[0], lid)};
    struct port_ref down = subnet_port(net->subnet, up)->cable.peer;

    *entry(net, down.node, lid) = down.port;
    dump_tables(net, text, sizeof(text));
    network_configure(net, "routing_engine file\nlfts_file file", text);
    route_soundly(net, "ftree");
    assert_non_null(strstr(logged, "2 on a forwarding loop"));
    network_free(net);
}

static void tables_follow_guids_and_not_the_order_of_discovery(void **state)
{
    (void)state;
    for (unsigned shape = 0; shape < 2; shape++) {
        struct network *net = network_new(NULL), *mirror = network_new(NULL);

        if (shape == 0)
            network_tree3(net, 6);
        else
            network_random(net, 12, 2, 2);
        forget_cables(net, 2);
        node_id limit = net->subnet->node_limit;

        for_each_node (node, net->subnet) {
            struct node *copy = subnet_add_node(mirror->subnet, limit - node->id, node->info);

            copy->present = true;
            for_each_port (port, node) {
                copy->ports[port] = node->ports[port];
                if (node->ports[port].cable.peer.node)
                    copy->ports[port].cable.peer.node = limit - node->ports[port].cable.peer.node;
            }
        }
        mirror->subnet->lft_top = net->subnet->lft_top;
        assert_int_equal(network_route(net), network_route(mirror));
        assert_int_equal(network_digest(net), network_digest(mirror));
        network_free(net);
        network_free(mirror);
    }
}

static void odd_little_fabrics_are_routed(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    subnet_connect(net->subnet, (struct port_ref){planning_add_node(net->subnet, IB_CA, 1), 1},
                   (struct port_ref){planning_add_node(net->subnet, IB_CA, 1), 1});
    assert_int_equal(network_route(net), 0);

    node_id only = network_add_switch(net, 254);

    route_soundly(net, "ftree");
    network_link(net, only, only);
    network_add_hosts(net, only, 250);
    subnet_set_lid(net->subnet, (struct port_ref){net->hosts.items[0], 1}, 0, 0);
    route_soundly(net, "ftree");
    network_link(net, only, network_add_switch(net, 2));
    network_add_hosts(net, net->switches.items[1], 1);
    route_soundly(net, "ftree");
    network_free(net);
}

static void routes_to_switches_weigh_only_if_asked(void **state)
{
    unsigned long busiest[2];

    (void)state;
    for (unsigned asked = 0; asked < 2; asked++) {
        struct network *net =
            network_new(asked ? "routing_engine minhop\nport_profile_switch_nodes TRUE"
                              : "routing_engine minhop");
        node_id near = network_add_switch(net, 8), far = network_add_switch(net, 16);
        unsigned long lids_by_port[3] = {0};

        network_link(net, near, far);
        network_link(net, near, far);
        network_add_hosts(net, near, 1);
        network_add_hosts(net, far, 1);
        /* Columns go by GUID, so these take every other turn, and ties put them on one cable. */
        for (unsigned i = 0; i < 4; i++) {
            network_link(net, far, network_add_switch(net, 1));
            network_link(net, near, network_add_switch(net, 1));
        }
        route_soundly(net, "minhop");
        for (unsigned lid = 1; lid < net->next_lid; lid++)
            if (network_exit(net->subnet, near, lid) < COUNT_OF(lids_by_port))
                lids_by_port[network_exit(net->subnet, near, lid)]++;
        busiest[asked] = MAX(lids_by_port[1], lids_by_port[2]);
        network_free(net);
    }
    assert_int_equal(busiest[0], 5);
    assert_int_equal(busiest[1], 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shift_traffic_is_free_of_contention_on_whole_trees),
        cmocka_unit_test(a_host_that_comes_late_gets_the_routes_of_its_place),
        cmocka_unit_test(a_tree_that_boots_host_by_host_ends_up_well_balanced),
        cmocka_unit_test(a_damaged_tree_keeps_short_and_even_routes),
        cmocka_unit_test(hosts_on_spines_reach_each_other_without_a_credit_loop),
        cmocka_unit_test(every_safe_engine_routes_any_graph),
        cmocka_unit_test(a_torus_gets_nue_which_beats_up_down),
        cmocka_unit_test(a_credit_loop_is_sent_only_for_a_named_engine_and_is_shown),
        cmocka_unit_test(the_list_of_engines_is_tried_in_order),
        cmocka_unit_test(given_roots_are_the_top_of_the_tree),
        cmocka_unit_test(the_lids_of_one_port_take_different_paths),
        cmocka_unit_test(listed_hosts_are_spread_over_separate_links),
        cmocka_unit_test(the_file_engine_follows_its_file_unless_that_loops),
        cmocka_unit_test(tables_follow_guids_and_not_the_order_of_discovery),
        cmocka_unit_test(odd_little_fabrics_are_routed),
        cmocka_unit_test(routes_to_switches_weigh_only_if_asked),
    };

    log_set_sink(keep_line, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
