#include "sqlsm/base/log.h"
#include "sqlsm/mgr/mcast.h"
#include "sqlsm/route/audit.h"
#include "support/sa_network.h"

enum { FIRST = IB_LID_MULTICAST_FIRST, MOST_NODES = 512 };

struct world {
    struct network *net;
    struct mcast *mcast;
};

static void ignore_group(void *context, const struct mcast_group *group, bool created)
{
    (void)context;
    (void)group;
    (void)created;
}

static struct world world_of(struct network *net, unsigned mlids)
{
    sa_network_equip(net, mlids);
    return (struct world){net, mcast_new(ignore_group, NULL)};
}

static struct world small_tree(const char *options, unsigned mlids)
{
    struct network *net = network_new(options);

    network_tree2(net, 4, 3, 1, 3);
    return world_of(net, mlids);
}

static void world_free(struct world *world)
{
    mcast_free(world->mcast);
    network_free(world->net);
}

static struct mcast *begin(struct world *world)
{
    mcast_begin(world->mcast, world->net->subnet, world->net->config);
    return world->mcast;
}

static void restart(struct world *world)
{
    mcast_free(world->mcast);
    world->mcast = mcast_new(ignore_group, NULL);
}

static struct cow_key group_key(unsigned pkey, unsigned number)
{
    return (struct cow_key){0xff121ab000000000 | pkey << 16, number};
}

/* Returns the MLID, or 0 if the group is not there afterwards. */
static unsigned set_state(struct world *world, struct cow_key key, unsigned host, unsigned state)
{
    node_id id = world->net->hosts.items[host];
    struct mcast_group model = {.pkey = (uint16_t)(key.high >> 16)};
    struct mcast *mcast = begin(world);

    ib_put(model.mgid, AT(0, 8), key.high);
    ib_put(model.mgid, AT(8, 8), key.low);
    if (cow_map_find(world->net->subnet->groups, key) || (state && !mcast_create(mcast, &model)))
        mcast_put_member(mcast, key,
                         (struct mcast_member){.port = {id, 1},
                                               .guid = sa_network_guid(world->net, id),
                                               .join_state = (uint8_t)state});
    mcast_end(mcast);
    const struct mcast_group *group = cow_map_get(world->net->subnet->groups, key);

    return group ? group->mlid : 0;
}

static bool forwards(const struct node *node, unsigned mlid, unsigned port)
{
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    uint32_t block = (mlid - FIRST) / 32 * node_mft_positions(node) + port / 16;

    return table_flags(mft, block) &&
           ib_get(table_block(mft, block), AT(mlid % 32 * 2, 2)) >> port % 16 & 1;
}

/* Follows a packet that enters a node, and counts its arrivals. A loop fails the test. */
static void flood(const struct subnet *subnet, struct port_ref in, unsigned mlid, uint8_t *arrivals)
{
    const struct node *node = subnet_node(subnet, in.node);

    assert_int_equal(arrivals[in.node]++, 0);
    for (unsigned port = 1; node->type == IB_SWITCH && port <= node->n_ports; port++)
        if (port != in.port && node->ports[port].cable.live && forwards(node, mlid, port))
            flood(subnet, node->ports[port].cable.peer, mlid, arrivals);
}

static void assert_no_loop(const struct subnet *subnet, unsigned mlid)
{
    for_each_switch (node, subnet)
        if (node->present)
            flood(subnet, (struct port_ref){node->id, 0}, mlid, (uint8_t[MOST_NODES]){0});
}

static void assert_exact_tree(const struct subnet *subnet, unsigned mlid)
{
    uint8_t is_member[MOST_NODES] = {0}, arrivals[MOST_NODES] = {0};
    node_id sender = 0;

    for_each_entry (entry, subnet->groups) {
        const struct mcast_group *group = entry->object;

        for (size_t i = 0; group->mlid == mlid && i < group->n_members; i++)
            if (subnet_node(subnet, group->members[i].port.node)->present)
                is_member[sender = group->members[i].port.node] = 1;
    }
    if (sender)
        flood(subnet, (struct port_ref){subnet_node(subnet, sender)->ports[1].cable.peer.node, 0},
              mlid, arrivals);
    for_each_node (node, subnet) {
        unsigned n_ports = 0, n_hosts = 0;

        for (unsigned port = 1; node->type == IB_SWITCH && port <= node->n_ports; port++) {
            if (node->present && forwards(node, mlid, port)) {
                assert_true(node->ports[port].cable.live && arrivals[node->id]);
                n_ports++;
                n_hosts += is_member[node->ports[port].cable.peer.node];
            }
        }
        assert_true(n_ports != 1 || n_hosts == 1);
        if (node->type == IB_CA)
            assert_int_equal(arrivals[node->id], is_member[node->id]);
    }
}

/* Confirms up to `limit` writes, each wave's in a random order. Returns how many were planned. */
static size_t install_plan(struct world *world, void (*plan)(struct mcast *, struct outbox *),
                           size_t limit, unsigned watched_mlids)
{
    struct subnet *subnet = world->net->subnet;
    struct outbox out = {0};

    plan(begin(world), &out);
    mcast_end(world->mcast);
    size_t n = out.writes.n;

    for (size_t i = 0; i < MIN(n, limit); i++) {
        struct write *writes = out.writes.items;
        size_t other = i + random_below(&world->net->random, (uint32_t)(n - i));

        other = writes[other].wave == writes[i].wave ? other : i;
        struct write write = writes[other];

        writes[other] = writes[i];
        table_put(
            subnet_edit_table(subnet, (struct port_ref){write.node, 0}, TABLE_MFT, write.block + 1),
            write.block, write.data, BLOCK_KNOWN);
        for (unsigned mlid = FIRST; mlid < FIRST + watched_mlids; mlid++)
            assert_no_loop(subnet, mlid);
        if (world->net->watch == WATCH_CREDIT_LOOPS)
            assert_false(network_audit(world->net).credit_loop);
    }
    outbox_free(&out);
    return n;
}

static size_t install(struct world *world, size_t limit, unsigned watched_mlids)
{
    return install_plan(world, mcast_plan, limit, watched_mlids);
}

static size_t install_all(struct world *world)
{
    return install(world, SIZE_MAX, 0);
}

static void groups_share_the_emptiest_mlid_of_their_partition(void **state)
{
    struct world world = small_tree("mlid_reserve 0", 4);

    (void)state;
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(set_state(&world, group_key(0x8001, i), 0, 1), FIRST + i);
    assert_int_equal(set_state(&world, group_key(0x8002, 0), 0, 1), FIRST + 3);
    set_state(&world, group_key(0x8001, 0), 1, 1);
    assert_int_equal(set_state(&world, group_key(0x0001, 3), 0, 1), FIRST + 1);
    /* The same port twice is one port, so the tie stands. */
    assert_int_equal(set_state(&world, group_key(0x8001, 4), 5, 1), FIRST + 1);
    assert_int_equal(set_state(&world, group_key(0x8001, 5), 5, 1), FIRST + 2);
    assert_int_equal(set_state(&world, group_key(0x8002, 1), 0, 1), FIRST + 3);
    assert_int_equal(set_state(&world, group_key(0x8003, 0), 0, 1), 0);

    restart(&world);
    set_state(&world, group_key(0x8002, 0), 0, 0);
    assert_int_equal(set_state(&world, group_key(0x8003, 0), 0, 1), 0);
    set_state(&world, group_key(0x8002, 1), 0, 0);
    assert_int_equal(set_state(&world, group_key(0x8003, 0), 0, 1), FIRST + 3);
    world_free(&world);
}

static void a_sixty_fourth_is_kept_for_partitions_that_hold_none(void **state)
{
    struct world world = small_tree(NULL, 130);

    (void)state;
    for (unsigned i = 0; i < 200; i++)
        assert_int_equal(set_state(&world, group_key(0x8001, i), 0, 1), FIRST + (i < 128 ? i : 0));
    assert_int_equal(set_state(&world, group_key(0x8002, 0), 0, 1), FIRST + 128);
    assert_int_equal(set_state(&world, group_key(0x8002, 1), 0, 1), FIRST + 128);
    assert_int_equal(set_state(&world, group_key(0x8003, 0), 0, 1), FIRST + 129);
    assert_int_equal(mcast_top(world.mcast), FIRST + 129);
    world_free(&world);
}

static void solicited_node_groups_share_by_partition_and_scope(void **state)
{
    struct world world = small_tree("consolidate_ipv6_snm_req TRUE", 64);
    static const struct {
        struct cow_key mgid;
        unsigned index;
    } groups[] = {
        {{0xff12601bffff0000, 0x1ff000001}, 0}, {{0xff12601bffff0000, 0x1ffabcdef}, 0},
        {{0xff12601b80010000, 0x1ff000001}, 1}, {{0xff15601bffff0000, 0x1ff000001}, 2},
        {{0xff12601bffff0000, 0x000000001}, 3}, {{0xff15601bffff0000, 0x1ff000002}, 2},
    };

    (void)state;
    for (unsigned i = 0; i < COUNT_OF(groups); i++)
        assert_int_equal(set_state(&world, groups[i].mgid, i, 1), FIRST + groups[i].index);
    assert_int_equal(cow_map_count(world.net->subnet->groups), COUNT_OF(groups));
    world_free(&world);
}

static void a_join_only_adds_to_the_tree(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_tree3(net, 6);
    struct world world = world_of(net, 32);

    for (unsigned i = 0; i < net->hosts.n; i++) {
        const struct subnet *before = subnet_snapshot(net->subnet);

        set_state(&world, group_key(0xffff, 0), i * 23 % net->hosts.n, 1);
        assert_in_range(install_all(&world), 1, i ? 5 : net->switches.n);
        assert_exact_tree(net->subnet, FIRST);
        for_each_switch (node, before)
            for_each_port (port, node)
                assert_true(!forwards(node, FIRST, port) ||
                            forwards(subnet_node(net->subnet, node->id), FIRST, port));
        cow_release(before);
    }
    world_free(&world);
}

static void set_drained(struct subnet *subnet, struct port_ref end, bool drained, bool damped)
{
    struct cable cable = subnet_port(subnet, end)->cable;

    cable.drained = drained;
    cable.damped = damped;
    subnet_set_cable(subnet, end, cable);
}

static unsigned uplink_in_use(const struct world *world, node_id leaf)
{
    unsigned found = 0;

    for (unsigned port = 4; port <= 6; port++) {
        if (forwards(subnet_node(world->net->subnet, leaf), FIRST, port)) {
            assert_int_equal(found, 0);
            found = port;
        }
    }
    return found;
}

static void trees_leave_drained_and_damped_cables_but_strand_nobody(void **state)
{
    struct world world = small_tree(NULL, 32);
    struct subnet *subnet = world.net->subnet;
    node_id leaf = world.net->switches.items[0];

    (void)state;
    set_state(&world, group_key(0xffff, 0), 0, 1);
    set_state(&world, group_key(0xffff, 0), 11, 1);
    install_all(&world);
    unsigned first = uplink_in_use(&world, leaf);

    set_drained(subnet, (struct port_ref){leaf, first}, true, false);
    install(&world, SIZE_MAX, 1);
    unsigned second = uplink_in_use(&world, leaf);

    assert_int_not_equal(second, first);
    subnet_edit_node(subnet, subnet_node(subnet, leaf)->ports[second].cable.peer.node)->drained =
        true;
    install(&world, SIZE_MAX, 1);
    unsigned third = uplink_in_use(&world, leaf);

    assert_int_equal(first + second + third, 4 + 5 + 6);
    set_drained(subnet, (struct port_ref){leaf, third}, false, true);
    install(&world, SIZE_MAX, 1);
    assert_int_not_equal(uplink_in_use(&world, leaf), third);
    assert_exact_tree(subnet, FIRST);
    assert_int_equal(install_all(&world), 0);
    world_free(&world);
}

static void a_drained_leaf_is_not_reached_through_more_that_is_drained(void **state)
{
    (void)state;
    for (unsigned sound = 4; sound <= 6; sound++) {
        struct world world = small_tree(NULL, 32);
        struct subnet *subnet = world.net->subnet;
        node_id leaf = world.net->switches.items[0];
        unsigned frayed = 4 + sound % 3, to_drained_spine = 4 + 5 + 6 - sound - frayed;
        node_id spine = subnet_node(subnet, leaf)->ports[to_drained_spine].cable.peer.node;

        set_state(&world, group_key(0xffff, 0), 0, 1);
        set_state(&world, group_key(0xffff, 0), 11, 1);
        install_all(&world);
        subnet_edit_node(subnet, leaf)->drained = true;
        subnet_edit_node(subnet, spine)->drained = true;
        set_drained(subnet, (struct port_ref){leaf, frayed}, true, false);
        install_all(&world);
        assert_int_equal(uplink_in_use(&world, leaf), sound);
        assert_exact_tree(subnet, FIRST);
        world_free(&world);
    }
}

static void leftovers_are_wiped_only_where_nothing_else_hides_them(void **state)
{
    struct world world = small_tree(NULL, 128);
    struct subnet *subnet = world.net->subnet;
    const node_id *switches = world.net->switches.items;

    (void)state;
    /* Switch 0 has a MulticastFDBTop; 1 has none but is fresh; 2 has none and has had a master. */
    for (unsigned i = 0; i < 3; i++) {
        struct node *node = subnet_edit_node(subnet, switches[i]);

        ib_put(node->switch_info, SI_LFT_TOP, i == 1 ? 0 : 99);
        ib_put(node->ports[0].info, PI_CAP_MASK, i == 0 ? IB_CAP_MULTICAST_TOP : 0);
    }
    set_state(&world, group_key(0xffff, 0), 0, 1);
    ib_put(subnet_edit_node(subnet, switches[1])->switch_info, SI_LFT_TOP, 99);
    assert_int_equal(install(&world, 1, 0), world.net->switches.n + 3);
    assert_int_equal(install_all(&world), world.net->switches.n + 2);
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(
            table_certain(subnet_node(subnet, switches[i])->ports[0].tables[TABLE_MFT], 3), i == 2);
    restart(&world);
    assert_int_equal(install_all(&world), 0);

    subnet->distrusted = true;
    assert_int_equal(install_all(&world), 3);
    world_free(&world);
}

static void do_something(struct world *world)
{
    struct network *net = world->net;
    struct port_ref cable = network_random_cable(net);
    node_id a_switch = net->switches.items[1 + random_below(&net->random, net->switches.n - 1)];
    uint32_t dice = random_below(&net->random, 16);

    if (dice < 10)
        set_state(world, group_key(0x8001 + dice % 2, random_below(&net->random, 5)),
                  random_below(&net->random, net->hosts.n), dice < 6);
    else if (dice < 13)
        network_set_cable(net, cable, !subnet_port(net->subnet, cable)->cable.live);
    else if (dice == 13)
        set_drained(net->subnet, cable, random_below(&net->random, 2), false);
    else if (dice == 14)
        cow_replace(&subnet_edit_node(net->subnet, a_switch)->ports[0].tables[TABLE_MFT], NULL);
    else
        network_set_node(net, a_switch, random_below(&net->random, 3));
}

static void trees_stay_exact_through_random_changes(void **state)
{
    enum { MLIDS = 4 };

    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct network *net = network_new("mlid_reserve 1");

        net->random = seed;
        if (seed % 2)
            network_random(net, 14, 2, 2);
        else
            network_tree2(net, 9, 3, 2, 2);
        struct world world = world_of(net, MLIDS);

        for (unsigned step = 0; step < 150; step++) {
            do_something(&world);
            if (step % 7 == 0) {
                install(&world, random_below(&net->random, 4), 0);
                continue;
            }
            install_all(&world);
            for (unsigned mlid = FIRST; mlid < FIRST + MLIDS; mlid++)
                assert_exact_tree(net->subnet, mlid);
            if (step % 30 == 29)
                restart(&world);
            assert_int_equal(install_all(&world), 0);
        }
        world_free(&world);
    }
}

static void no_half_written_tree_has_a_loop(void **state)
{
    struct network *net = network_new(NULL);

    (void)state;
    network_torus(net, 3, 3, 2, 1);
    struct world world = world_of(net, 32);

    for (unsigned host = 0; host < net->hosts.n; host++)
        set_state(&world, group_key(0xffff, host % 2), host, 1);
    for (unsigned step = 0; step < 40; step++) {
        for_each_item (end, &net->cables)
            set_drained(net->subnet, *end, random_below(&net->random, 3) == 0, false);
        assert_true(install(&world, SIZE_MAX, 2) > 0);
        assert_exact_tree(net->subnet, FIRST);
    }
    world_free(&world);
}

static void route_and_install(struct world *world)
{
    assert_true(network_route(world->net) >= 0);
    install_all(world);
}

static struct network *shape_of_seed(unsigned seed)
{
    struct network *net = network_new("mlid_reserve 0");

    net->random = seed;
    if (seed % 4 == 0)
        network_tree2(net, 6, 4, 1, 1);
    else if (seed % 4 == 1)
        network_tree3(net, 4);
    else if (seed % 4 == 2)
        network_torus(net, 4, 3, 1, 1);
    else
        network_random(net, 12, 2, 1);
    return net;
}

/* Every third port joins each group but the first, which all join. */
static void join_groups(struct world *world, unsigned n_groups)
{
    for (unsigned group = 0; group < n_groups; group++)
        for (unsigned host = 0; host < world->net->hosts.n; host++)
            if (group == 0 || host == group || random_below(&world->net->random, 3) == 0)
                set_state(world, group_key(0xffff, group), host, 1);
}

static void harm_or_heal(struct network *net)
{
    struct port_ref cable = network_random_cable(net);
    node_id id = net->switches.items[random_below(&net->random, (uint32_t)net->switches.n)];
    unsigned dice = random_below(&net->random, 10);

    if (dice < 3)
        network_set_cable(net, cable, false);
    else if (dice == 3)
        set_drained(net->subnet, cable, !subnet_port(net->subnet, cable)->cable.drained, false);
    else if (dice == 4)
        subnet_edit_node(net->subnet, id)->drained ^= true;
    else
        network_set_node(net, id, dice > 5 || id == net->switches.items[0]);
}

static void trees_close_no_credit_loop_with_the_routes(void **state)
{
    enum { MLIDS = 6 };

    (void)state;
    for (unsigned seed = 0; seed < 12; seed++) {
        struct world world = world_of(shape_of_seed(seed), MLIDS);

        network_route(world.net);
        join_groups(&world, MLIDS);
        for (unsigned step = 0; step < 25; step++) {
            route_and_install(&world);
            network_assert_sound(world.net);
            for (unsigned mlid = FIRST; mlid < FIRST + MLIDS; mlid++)
                assert_exact_tree(world.net->subnet, mlid);
            if (step % 3 == 0) {
                network_restart(world.net);
                restart(&world);
            }
            assert_int_equal(network_route(world.net), 0);
            assert_int_equal(install_all(&world), 0);
            harm_or_heal(world.net);
        }
        world_free(&world);
    }
}

static void cut_trees(void *world)
{
    install_plan(world, mcast_plan_cuts, SIZE_MAX, 0);
}

/* Failures must not pile up under nue, since the writes of a new plan are exempt. */
static void fail_and_mend(struct world *world, unsigned how)
{
    struct network *net = world->net;
    struct port_ref end = network_random_cable(net);

    for (unsigned mended = 0; mended <= 1; mended++) {
        if (how == 0)
            set_drained(net->subnet, end, !mended, false);
        else if (how == 1 || end.node == net->switches.items[0])
            network_set_cable(net, end, mended);
        else
            network_set_node(net, end.node, mended);
        if (!mended)
            route_and_install(world);
    }
}

static void no_write_of_a_repair_closes_a_credit_loop(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 8; seed++) {
        struct world world = world_of(shape_of_seed(seed), 3);
        struct network *net = world.net;

        net->watch = WATCH_CREDIT_LOOPS;
        network_route(net);
        join_groups(&world, 3);
        install_all(&world);
        net->before_writes = cut_trees;
        net->context = &world;
        for (unsigned step = 0; step < 24; step++) {
            if (seed % 4 < 2)
                harm_or_heal(net);
            else
                fail_and_mend(&world, step % 3);
            route_and_install(&world);
        }
        world_free(&world);
    }
}

static void a_returning_spine_loses_its_old_branches_before_routes_use_it(void **state)
{
    struct world world = world_of(shape_of_seed(0), 1);
    struct network *net = world.net;
    node_id spine = 0;

    (void)state;
    network_route(net);
    join_groups(&world, 1);
    install_all(&world);
    for (size_t i = 6; i < net->switches.n; i++)
        if (forwards(subnet_node(net->subnet, net->switches.items[i]), FIRST, 2))
            spine = net->switches.items[i];
    network_set_node(net, spine, false);
    route_and_install(&world);
    network_set_node(net, spine, true);
    net->before_writes = cut_trees;
    net->context = &world;
    network_route(net);
    for (unsigned port = 1; port <= 6; port++)
        assert_false(forwards(subnet_node(net->subnet, spine), FIRST, port));
    world_free(&world);
}

static void assert_nothing_is_cut(void *world)
{
    assert_int_equal(install_plan(world, mcast_plan_cuts, SIZE_MAX, 0), 0);
}

/* The branch would get no packets for as long as the LFT writes take. */
static void the_first_drain_after_a_start_cuts_no_tree_ahead_of_the_routes(void **state)
{
    (void)state;
    for (unsigned restarted = 0; restarted <= 1; restarted++) {
        struct world world = small_tree("mlid_reserve 0", 1);
        struct network *net = world.net;
        node_id leaf = net->switches.items[1];

        network_route(net);
        join_groups(&world, 1);
        install_all(&world);
        if (restarted) {
            restart(&world);
            assert_int_equal(install_all(&world), 0);
        }
        unsigned uplink = uplink_in_use(&world, leaf);

        net->before_writes = assert_nothing_is_cut;
        net->context = &world;
        set_drained(net->subnet, (struct port_ref){leaf, (uint8_t)uplink}, true, false);
        assert_true(network_route(net) > 0);
        install_all(&world);
        assert_int_not_equal(uplink_in_use(&world, leaf), uplink);
        world_free(&world);
    }
}

static bool warns_of_credit_loop(const struct subnet *subnet)
{
    return subnet_find_note(subnet, NOTE_CREDIT_LOOP, (struct port_ref){0}) != NULL;
}

static void trees_close_no_credit_loop_with_adopted_routes(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 12; seed++) {
        struct world world = world_of(shape_of_seed(4 * seed + 2 + seed % 2), 1);
        struct network *net = world.net;

        network_route(net);
        cow_replace(&net->subnet->router_memory, NULL);
        network_configure(net, "mlid_reserve 0\nadopt_routes TRUE", NULL);
        assert_int_equal(network_route(net), 0);
        join_groups(&world, 1);
        for (unsigned cuts = 0; cuts < 4; cuts++) {
            route_and_install(&world);
            assert_string_equal(net->subnet->routing_engine, "adopted");
            assert_exact_tree(net->subnet, FIRST);
            network_assert_sound(net);
            assert_false(warns_of_credit_loop(net->subnet));
            network_restart(net);
            assert_int_equal(network_route(net), 0);
            assert_int_equal(install_all(&world), 0);
            network_set_cable(net, network_random_cable(net), false);
        }
        world_free(&world);
    }
}

/* Without routes there is no rule, so these are shortest-path trees, as another SM's may be. */
static void the_audit_finds_a_loop_that_trees_close_and_a_plan_ends_it(void **state)
{
    struct world world = world_of(shape_of_seed(2), 8);

    (void)state;
    join_groups(&world, 8);
    install_all(&world);
    network_route(world.net);
    assert_true(network_audit(world.net).credit_loop);
    struct route_audit audit = route_audit(world.net->subnet);

    assert_true(audit.credit_loop.n > 0 && audit.loop_needs_multicast);
    route_audit_free(&audit);
    install(&world, SIZE_MAX, 8);
    audit = route_audit(world.net->subnet);
    assert_int_equal(audit.credit_loop.n, 0);
    route_audit_free(&audit);
    world_free(&world);
}

static uint64_t digest_trees(const struct subnet *subnet)
{
    uint64_t digest = 0;

    for_each_switch (node, subnet)
        digest += hash_bytes(node->guid, table_block(node->ports[0].tables[TABLE_MFT], 0),
                             IB_SMP_DATA_SIZE);
    return digest;
}

static void trees_return_to_what_is_undrained(void **state)
{
    struct world world = world_of(shape_of_seed(0), 32);
    struct subnet *subnet = world.net->subnet;

    (void)state;
    network_route(world.net);
    join_groups(&world, 24);
    install_all(&world);
    uint64_t digest = digest_trees(subnet);

    for (size_t spine = 6; spine < world.net->switches.n; spine++)
        for (unsigned step = 0; step < 4; step++) {
            node_id id = world.net->switches.items[spine];

            if (step < 2)
                subnet_edit_node(subnet, id)->drained = step == 0;
            else
                set_drained(subnet, (struct port_ref){id, 3}, step == 2, false);
            route_and_install(&world);
            if (step != 2) /* No tree may have had that cable. */
                assert_int_equal(digest_trees(subnet) == digest, step % 2);
        }
    world_free(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_share_the_emptiest_mlid_of_their_partition),
        cmocka_unit_test(a_sixty_fourth_is_kept_for_partitions_that_hold_none),
        cmocka_unit_test(solicited_node_groups_share_by_partition_and_scope),
        cmocka_unit_test(a_join_only_adds_to_the_tree),
        cmocka_unit_test(trees_leave_drained_and_damped_cables_but_strand_nobody),
        cmocka_unit_test(a_drained_leaf_is_not_reached_through_more_that_is_drained),
        cmocka_unit_test(leftovers_are_wiped_only_where_nothing_else_hides_them),
        cmocka_unit_test(trees_stay_exact_through_random_changes),
        cmocka_unit_test(no_half_written_tree_has_a_loop),
        cmocka_unit_test(trees_close_no_credit_loop_with_the_routes),
        cmocka_unit_test(no_write_of_a_repair_closes_a_credit_loop),
        cmocka_unit_test(the_first_drain_after_a_start_cuts_no_tree_ahead_of_the_routes),
        cmocka_unit_test(a_returning_spine_loses_its_old_branches_before_routes_use_it),
        cmocka_unit_test(trees_close_no_credit_loop_with_adopted_routes),
        cmocka_unit_test(the_audit_finds_a_loop_that_trees_close_and_a_plan_ends_it),
        cmocka_unit_test(trees_return_to_what_is_undrained),
    };

    log_set_level(LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
