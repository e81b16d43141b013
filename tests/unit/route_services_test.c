/* Routing of fabrics whose switches have adapters of their own. */
#include "sqlsm/base/log.h"
#include "support/network.h"

enum shape { WHOLE_TREE, DAMAGED_TREE, TWO_LEVELS, TORUS, SHAPES };

static struct network *build(enum shape shape, const char *options, bool built_in)
{
    struct network *net = network_new(options);

    if (shape == TORUS)
        network_torus(net, 4, 3, 2, 2);
    else if (shape == TWO_LEVELS)
        network_tree2(net, 6, 3, 2, 5);
    else
        network_tree3(net, 6);
    for (unsigned i = 0; shape == DAMAGED_TREE && i < 5; i++)
        subnet_forget_cable(net->subnet, network_random_cable(net));
    if (built_in)
        network_add_built_in_adapters(net);
    return net;
}

static node_id adapter_of(const struct network *net, node_id owner)
{
    const struct node *node = subnet_node(net->subnet, owner);

    return node->ports[node->n_ports].cable.peer.node;
}

static void assert_same_host_routes(const struct network *a, const struct network *b)
{
    assert_string_equal(a->subnet->routing_engine, b->subnet->routing_engine);
    for_each_item (at, &a->switches)
        for_each_item (host, &a->hosts)
            assert_int_equal(network_exit(a->subnet, *at, network_lid(a, *host)),
                             network_exit(b->subnet, *at, network_lid(b, *host)));
}

static bool is_noted(const struct network *net, enum note_kind kind)
{
    return subnet_find_note(net->subnet, kind, (struct port_ref){0}) != NULL;
}

static void hosts_get_the_same_routes_and_repairs_as_without_them(void **state)
{
    static const char *const options[] = {"", "lmc 1", "routing_engine updn", "routing_engine nue",
                                          "port_profile_switch_nodes TRUE"};

    (void)state;
    for (unsigned i = 0; i < SHAPES * COUNT_OF(options); i++) {
        struct network *plain = build(i % SHAPES, options[i / SHAPES], false);
        struct network *net = build(i % SHAPES, options[i / SHAPES], true);

        for (unsigned cuts = 0; cuts < 3; cuts++) {
            struct port_ref end = network_random_cable(net);

            network_route(plain);
            network_route(net);
            network_assert_sound(net);
            assert_same_host_routes(plain, net);
            network_set_cable(plain, end, false);
            network_set_cable(net, end, false);
            network_restart(net);
        }
        network_free(plain);
        network_free(net);
    }
}

static void a_list_of_compute_nodes_does_not_put_them_first(void **state)
{
    struct network *plain = build(TWO_LEVELS, NULL, false), *net = build(TWO_LEVELS, NULL, true);

    (void)state;
    network_configure(plain, "cn_guid_file file", "0x200\n0x300\n");
    network_configure(net, "cn_guid_file file", "0x200\n0x300\n");
    network_route(plain);
    network_route(net);
    assert_same_host_routes(plain, net);
    network_free(plain);
    network_free(net);
}

static void those_that_appear_late_move_no_route(void **state)
{
    (void)state;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct network *plain = build(shape, NULL, false), *net = build(shape, NULL, false);

        network_route(plain);
        network_route(net);
        network_add_built_in_adapters(net);
        network_route(net);
        network_assert_sound(net);
        assert_same_host_routes(plain, net);
        assert_false(is_noted(net, NOTE_REPLAN_ADVISED));
        network_free(plain);
        network_free(net);
    }
}

static void a_drained_spine_is_free_and_its_adapter_is_still_reached(void **state)
{
    struct network *net = build(TWO_LEVELS, NULL, true);
    struct port_ref spine = {net->switches.items[7], 0};

    (void)state;
    network_route(net);
    subnet_edit_node(net->subnet, spine.node)->drained = true;
    assert_true(network_route(net) > 0);
    network_assert_sound(net);
    assert_null(subnet_find_note(net->subnet, NOTE_DRAIN_UNMET, spine));
    for (size_t leaf = 0; leaf < 6; leaf++)
        for_each_item (host, &net->hosts) {
            struct port_ref exit = {net->switches.items[leaf], 0};

            exit.port = (uint8_t)network_exit(net->subnet, exit.node, network_lid(net, *host));
            assert_int_not_equal(subnet_port(net->subnet, exit)->cable.peer.node, spine.node);
        }
    network_free(net);
}

/* Without a SystemImageGUID on the switch, its adapter passes for a host. */
static void disguise(struct network *net, bool as_hosts)
{
    for_each_item (id, &net->switches) {
        struct node *node = subnet_edit_node(net->subnet, *id);

        ib_put(node->info, NI_SYSTEM_GUID, as_hosts ? 0 : node->guid);
    }
}

/* That is how version 1 of the database holds them. */
static void routes_that_took_them_for_hosts_stay_until_the_operator_asks(void **state)
{
    (void)state;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct network *net = build(shape, NULL, true), *plain = build(shape, NULL, false);
        struct port_ref end = net->cables.items[7];

        disguise(net, true);
        network_route(net);
        uint64_t whole = network_digest(net);

        network_set_cable(net, end, false);
        network_route(net);
        disguise(net, false);
        for (unsigned restarts = 0; restarts < 2; restarts++) {
            network_restart(net);
            assert_int_equal(network_route(net), 0);
            assert_true(is_noted(net, NOTE_REPLAN_ADVISED));
        }
        network_set_cable(net, end, true);
        network_route(net);
        assert_int_equal(network_digest(net), whole);

        network_configure(net, "routing_engine ftree,auto", NULL);
        network_route(net);
        network_route(plain);
        assert_same_host_routes(plain, net);
        assert_false(is_noted(net, NOTE_REPLAN_ADVISED));
        network_free(net);
        network_free(plain);
    }
}

static void hosts_that_take_their_places_get_routes_without_a_credit_loop(void **state)
{
    struct network *net = build(TORUS, NULL, true);

    (void)state;
    network_route(net);
    for_each_item (id, &net->switches)
        ib_put(subnet_edit_node(net->subnet, adapter_of(net, *id))->info, NI_SYSTEM_GUID, 0);
    network_route(net);
    network_assert_sound(net);
    network_free(net);
}

static void a_gateway_of_the_same_chassis_is_a_host(void **state)
{
    struct network *net = build(TWO_LEVELS, NULL, true);
    const struct node *leaf = subnet_node(net->subnet, net->switches.items[0]);
    struct node *gateway = subnet_edit_node(net->subnet, net->hosts.items[0]);

    (void)state;
    assert_false(node_is_host(net->subnet, subnet_node(net->subnet, adapter_of(net, leaf->id))));
    ib_put(gateway->info, NI_SYSTEM_GUID, leaf->guid);
    assert_true(node_is_host(net->subnet, gateway));
    ib_put(gateway->info, NI_DEVICE_ID, 0xcf09);
    assert_false(node_is_host(net->subnet, gateway));
    network_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_get_the_same_routes_and_repairs_as_without_them),
        cmocka_unit_test(a_list_of_compute_nodes_does_not_put_them_first),
        cmocka_unit_test(those_that_appear_late_move_no_route),
        cmocka_unit_test(a_drained_spine_is_free_and_its_adapter_is_still_reached),
        cmocka_unit_test(routes_that_took_them_for_hosts_stay_until_the_operator_asks),
        cmocka_unit_test(hosts_that_take_their_places_get_routes_without_a_credit_loop),
        cmocka_unit_test(a_gateway_of_the_same_chassis_is_a_host),
    };

    log_set_level(LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
