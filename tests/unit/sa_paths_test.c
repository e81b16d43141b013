#include "sqlsm/base/log.h"
#include "support/sa_network.h"

enum { NO_ROUTE = -1 };

struct narrowest {
    unsigned mtu, mbps;
};

static void pass(struct narrowest *route, const struct subnet *subnet, struct port_ref end)
{
    const struct port_ref ends[] = {end, subnet_port(subnet, end)->cable.peer};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const struct node *node = subnet_node(subnet, ends[i].node);

        route->mtu = MIN(route->mtu, ib_get(node->ports[ends[i].port].info, PI_MTU_CAP));
        route->mbps = MIN(route->mbps, node_link_rate(node, ends[i].port).mbps);
    }
}

/* The record's MTU and rate bytes, by a walk that shares nothing with the SA's. */
static int expected_path(const struct network *net, node_id from, node_id to)
{
    struct narrowest route = {MTU_4096, UINT32_MAX};
    struct port_ref exit = {from, 1};

    for (unsigned hops = 0; hops < 100; hops++) {
        const struct port *port = subnet_port(net->subnet, exit);

        if (!port || !port->cable.live)
            break;
        pass(&route, net->subnet, exit);
        if (port->cable.peer.node == to)
            return (int)((EXACTLY | route.mtu) << 8 | EXACTLY | ib_rate_code(route.mbps));
        exit.node = port->cable.peer.node;
        exit.port = table_lft_port(subnet_node(net->subnet, exit.node)->ports[0].tables[TABLE_LFT],
                                   network_lid(net, to));
    }
    return NO_ROUTE;
}

static int answered_path(const struct network *net, const struct sa_view *view, node_id from,
                         node_id to)
{
    struct sa_request request =
        sa_request_from(network_lid(net, from), GET, UMAD_SA_ATTR_PATH_REC, PR_BY_GIDS,
                        path_record(sa_network_guid(net, from), sa_network_guid(net, to)));
    struct sa_reply reply;

    sa_read(view, &request, 0, (struct sa_pause){0}, &reply);
    assert_true(reply.length == 0 || reply.packet.mad_hdr.status == 0);
    return reply.length ? (int)ib_get(reply.packet.data, AT(54, 2)) : NO_ROUTE;
}

static void damage(struct network *net, unsigned kind)
{
    node_id host = net->hosts.items[random_below(&net->random, net->hosts.n)];
    struct port_ref cable = network_random_cable(net);
    struct port_ref end = random_below(&net->random, 3) ? cable : (struct port_ref){host, 1};

    if (kind == 0)
        ib_put(subnet_edit_port(net->subnet, end)->info, PI_MTU_CAP, MTU_1024);
    else if (kind == 1)
        ib_put(subnet_edit_port(net->subnet, end)->info, PI_WIDTH_ACTIVE, 1);
    else
        *table_edit_bytes(
            subnet_edit_table(net->subnet, (struct port_ref){cable.node, 0}, TABLE_LFT, 1),
            network_lid(net, host)) = kind == 2 ? cable.port : IB_NO_ROUTE;
}

/* Each view is asked often enough to stop following routes, and must notice each change. */
static void paths_equal_a_walk_of_the_tables_however_often_they_are_asked(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct network *net = network_new(NULL);
        struct sa_writer *writer = sa_writer_new();
        const struct sa_view *view = NULL;

        net->random = seed;
        network_tree3(net, 4);
        sa_network_equip(net, 32);
        network_route(net);
        for (unsigned step = 0; step < 9; step++) {
            const struct subnet *snapshot = subnet_snapshot(net->subnet);

            cow_replace(&view, sa_view_new(view, snapshot, net->config,
                                           (struct port_ref){net->switches.items[0], 0}));
            cow_release(snapshot);
            for (unsigned repeat = 0; repeat < 2; repeat++)
                for_each_item (from, &net->hosts)
                    for_each_item (to, &net->hosts)
                        if (from != to)
                            assert_int_equal(answered_path(net, view, *from, *to),
                                             expected_path(net, *from, *to));
            damage(net, (step + seed) % 4);
        }
        cow_release(view);
        sa_writer_free(writer);
        network_free(net);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_equal_a_walk_of_the_tables_however_often_they_are_asked),
    };

    log_set_level(LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
