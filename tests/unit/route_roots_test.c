/* A root_guid_file that no longer fits its fabric. */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "support/network.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const engines[] = {"routing_engine ftree,no_fallback\nroot_guid_file file",
                                      "routing_engine updn,no_fallback\nroot_guid_file file"};

static uint64_t guid_of(const struct network *net, size_t nth_switch)
{
    return subnet_node(net->subnet, net->switches.items[nth_switch])->guid;
}

/* Lists the switches from `first` up to but not including `end`, and routes. */
static void route_with_roots(struct network *net, const char *options, size_t first, size_t end)
{
    char list[1024] = "";

    for (size_t i = first; i < end; i++)
        text_append(list, sizeof(list), "0x%" PRIx64 "\n", guid_of(net, i));
    network_configure(net, options, list);
    assert_true(network_route(net) >= 0);
    network_assert_sound(net);
}

static const char *warning(const struct network *net)
{
    const struct note *note = subnet_find_note(net->subnet, NOTE_ROOT_FILE, (struct port_ref){0});

    return note ? note->text : "";
}

static void assert_warns(const struct network *net, const char *words, uint64_t guid)
{
    char text[128];

    snprintf(text, sizeof(text), "%s: 0x%016" PRIx64, words, guid);
    if (!strstr(warning(net), text))
        fail_msg("\"%s\" is not in \"%s\"", text, warning(net));
}

/* Routes between hosts on other switches that pass through this one. */
static unsigned routes_through(const struct network *net, node_id id)
{
    unsigned n = 0;

    for_each_item (from, &net->hosts)
        for_each_item (to, &net->hosts) {
            struct port_ref exits[LONGEST_ROUTE + 1];
            node_id leaf = subnet_node(net->subnet, *from)->ports[1].cable.peer.node;

            for (int hop = network_walk(net->subnet, leaf, network_lid(net, *to), exits);
                 --hop > 0;)
                n += exits[hop].node == id;
        }
    return n;
}

static void an_unlisted_spine_takes_its_share_and_is_named(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2 * COUNT_OF(engines); i++) {
        struct network *net = network_new(NULL);
        size_t n_spines = i % 2 ? 9 : 4;

        if (i % 2)
            network_tree3(net, 6);
        else
            network_tree2(net, 6, 4, 1, 4);
        size_t end = net->switches.n;

        route_with_roots(net, engines[i / 2], end - n_spines, end);
        uint64_t all_listed = network_digest(net);

        assert_string_equal(warning(net), "");
        for (size_t unlisted = 1; unlisted < n_spines; unlisted++) {
            route_with_roots(net, engines[i / 2], end - n_spines, end - unlisted);
            assert_int_equal(network_digest(net), all_listed);
            assert_warns(net, "drain them to keep traffic off", guid_of(net, end - unlisted));
        }
        network_free(net);
    }
}

static void one_that_is_drained_needs_no_listing(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 4, 3, 1, 3);
    route_with_roots(net, engines[0], 4, 6);
    subnet_edit_node(net->subnet, net->switches.items[6])->drained = true;
    network_route(net);
    assert_string_equal(warning(net), "");
    assert_int_equal(routes_through(net, net->switches.items[6]), 0);
    network_free(net);
}

static void a_slower_one_carries_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        struct network *net = network_new(NULL);

        network_tree2(net, 4, 3, 1, 4);
        for_each_item (end, &net->cables) {
            struct cable cable = subnet_port(net->subnet, *end)->cable;

            cable.best_mbps = cable.peer.node == net->switches.items[6] ? 56000 : 200000;
            subnet_set_cable(net->subnet, *end, cable);
        }
        route_with_roots(net, engines[i], 4, 6);
        assert_int_equal(routes_through(net, net->switches.items[6]), 0);
        assert_int_equal(network_audit(net).busiest, 16 * 12 / 4 / 2);
        assert_warns(net, "if that is meant", guid_of(net, 6));
        network_free(net);
    }
}

static void a_switch_below_the_leaves_carries_nothing_between_them(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2 * COUNT_OF(engines); i++) {
        struct network *net = network_new(NULL);

        network_tree2(net, 6, 3, 1, 3);
        node_id edge = network_add_switch(net, 4);

        network_link(net, edge, net->switches.items[0]);
        network_link(net, edge, net->switches.items[1]);
        network_add_hosts(net, edge, i % 2);
        route_with_roots(net, engines[i / 2], 6, 9);
        assert_int_equal(routes_through(net, edge), 0);
        assert_string_equal(warning(net), "");
        network_free(net);
    }
}

static void a_spare_that_inherits_the_routes_is_named_too(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree2(net, 4, 3, 1, 3);
    route_with_roots(net, engines[0], 4, 7);
    node_id old = net->switches.items[6], spare = network_add_switch(net, 5);

    for (uint8_t port = 1; port <= 4; port++)
        subnet_connect(net->subnet, (struct port_ref){spare, port},
                       subnet_port(net->subnet, (struct port_ref){old, port})->cable.peer);
    network_set_node(net, old, false);
    network_route(net);
    assert_warns(net, "drain them to keep traffic off", guid_of(net, 7));
    assert_warns(net, "no switch of this fabric", guid_of(net, 6));
    network_free(net);
}

static void an_adapter_stands_for_its_switch(void **state)
{
    struct network *net = network_new(NULL), *twin = network_new(NULL);
    char list[32];

    (void)state;
    network_torus(net, 4, 3, 1, 1);
    network_torus(twin, 4, 3, 1, 1);
    route_with_roots(twin, engines[1], 7, 8);
    snprintf(list, sizeof(list), "0x%" PRIx64 "\n",
             subnet_node(net->subnet, net->hosts.items[7])->ports[1].guid);
    network_configure(net, engines[1], list);
    network_route(net);
    assert_int_equal(network_digest(net), network_digest(twin));
    assert_string_equal(warning(net), "");
    network_free(net);
    network_free(twin);
}

/* On a ring, up/down routes pass through every switch but the one farthest from the root. */
static void a_single_root_stays_at_the_top(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 6, 1, 1, 1);
    route_with_roots(net, engines[1], 1, 2);
    for (size_t i = 0; i < net->switches.n; i++)
        assert_int_equal(routes_through(net, net->switches.items[i]) == 0, i == 4);
    network_free(net);
}

static void a_list_for_another_fabric_is_set_aside(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 4, 4, 1, 1);
    network_configure(net, "root_guid_file file", "0xabc\n");
    network_route(net);
    assert_string_equal(net->subnet->routing_engine, "nue");
    assert_warns(net, "the roots are found automatically", 0xabc);
    network_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unlisted_spine_takes_its_share_and_is_named),
        cmocka_unit_test(one_that_is_drained_needs_no_listing),
        cmocka_unit_test(a_slower_one_carries_nothing),
        cmocka_unit_test(a_switch_below_the_leaves_carries_nothing_between_them),
        cmocka_unit_test(a_spare_that_inherits_the_routes_is_named_too),
        cmocka_unit_test(an_adapter_stands_for_its_switch),
        cmocka_unit_test(a_single_root_stays_at_the_top),
        cmocka_unit_test(a_list_for_another_fabric_is_set_aside),
    };

    log_set_level(LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
