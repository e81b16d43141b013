#include "sqlsm/route/audit.h"

#include "routes.h"

#include <assert.h>
#include <string.h>

enum fate { UNTRIED, ON_PATH, ARRIVES, FAILS };

struct auditor {
    const struct subnet *subnet;
    struct routes *routes;
    uint16_t *lid_of_column; /* 0 for one that no Active host has. */
    uint8_t *fates;          /* By switch, for the column being followed. */
    uint16_t *path;
    struct route_audit audit;
};

static const struct node *node_at(const struct auditor *auditor, unsigned at)
{
    const struct node *node = routes_node(auditor->routes, auditor->subnet, at);

    assert(node);
    return node;
}

static void find_hosts(struct auditor *auditor, const uint32_t *column_of_lid)
{
    struct routes *routes = auditor->routes;

    for (uint32_t at = 0; at < routes->n_switches; at++) {
        routes->switches[at].sources = 0;
        for_each_channel (channel, routes, at)
            if (port_state(&node_at(auditor, at)->ports[channel->port]) != IB_ACTIVE)
                channel->state = CHANNEL_DEAD;
    }
    for (unsigned lid = 1; lid <= IB_LID_UNICAST_LAST; lid++) {
        uint32_t column = column_of_lid[lid];

        if (column == NO_COLUMN || !routes->targets.items[column].host ||
            port_state(subnet_port(auditor->subnet, subnet_find_lid(auditor->subnet, lid))) !=
                IB_ACTIVE)
            continue;
        auditor->lid_of_column[column] = (uint16_t)lid;
        routes->switches[routes->targets.items[column].at].sources +=
            routes->targets.items[column].offset == 0;
    }
}

static void copy_tables(struct auditor *auditor)
{
    struct routes *routes = auditor->routes;

    routes_make_columns(routes, 0);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct node *node = node_at(auditor, at);
        uint64_t top = ib_get(node->switch_info, SI_LFT_TOP);

        for (uint32_t column = 0; column < routes->targets.n; column++) {
            unsigned lid = auditor->lid_of_column[column];

            routes_set_port(routes, at, column,
                            lid && lid <= top
                                ? table_lft_port(node->ports[0].tables[TABLE_LFT], lid)
                                : IB_NO_ROUTE);
        }
    }
}

static bool is_unread(const struct node *node, unsigned lid)
{
    return lid <= ib_get(node->switch_info, SI_LFT_TOP) &&
           !(table_flags(node->ports[0].tables[TABLE_LFT], lid / IB_LFT_BLOCK) & BLOCK_KNOWN);
}

static enum fate follow(struct auditor *auditor, unsigned at, uint32_t column,
                        struct lost_route *lost)
{
    const struct routes *routes = auditor->routes;
    const struct target target = routes->targets.items[column];
    enum fate fate;
    size_t n = 0;

    while ((fate = auditor->fates[at]) == UNTRIED) {
        const struct channel *out = routes_exit(routes, at, column);

        auditor->fates[at] = ON_PATH;
        auditor->path[n++] = (uint16_t)at;
        if (out->state == CHANNEL_DEAD) {
            bool home = at == target.at && out->port == target.port;

            fate = home || is_unread(node_at(auditor, at), lost->lid) ? ARRIVES : FAILS;
            break;
        }
        at = out->to;
    }
    if (fate != ARRIVES && !lost->at.node) {
        lost->at = (struct port_ref){routes->switches[at].node, routes_port(routes, at, column)};
        lost->how = fate == ON_PATH                ? LOST_IN_LOOP
                    : lost->at.port == IB_NO_ROUTE ? LOST_NO_ENTRY
                                                   : LOST_WRONG_PORT;
    }
    fate = fate == ARRIVES ? ARRIVES : FAILS;
    while (n > 0)
        auditor->fates[auditor->path[--n]] = (uint8_t)fate;
    return fate;
}

static void find_lost_routes(struct auditor *auditor, uint32_t column)
{
    const struct routes *routes = auditor->routes;
    struct lost_route lost = {.lid = auditor->lid_of_column[column]};

    memset(auditor->fates, UNTRIED, routes->n_switches);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        unsigned sources = routes->switches[at].sources - (at == routes->targets.items[column].at);

        if (sources && follow(auditor, at, column, &lost) == FAILS)
            lost.sources += sources;
    }
    lost.destination = subnet_find_lid(auditor->subnet, lost.lid);
    if (lost.sources)
        array_push(&auditor->audit.lost, lost);
}

static void weigh_links(struct auditor *auditor)
{
    const struct routes *routes = auditor->routes;
    struct route_audit *audit = &auditor->audit;
    uint64_t sum = 0, n = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        for_each_channel (channel, routes, at) {
            uint32_t load = routes->load[channel_index(routes, channel)];

            if (channel->state == CHANNEL_DEAD)
                continue;
            sum += load;
            n++;
            if (load > audit->busiest_load) {
                audit->busiest_load = load;
                audit->busiest = (struct port_ref){routes->switches[at].node, channel->port};
            }
        }
    audit->mean_load = n ? (uint32_t)(sum / n) : 0;
}

static unsigned mlids_in_force(const struct node *node)
{
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    unsigned n =
        mft ? (mft->n_blocks - 1) / node_mft_positions(node) * IB_MFT_BLOCK + IB_MFT_BLOCK : 0;
    unsigned top = (unsigned)ib_get(node->switch_info, SI_MFT_TOP);

    if (top && node_cap_mask(node, 0) & IB_CAP_MULTICAST_TOP)
        n = MIN(n, top < IB_LID_MULTICAST_FIRST ? 0 : top - IB_LID_MULTICAST_FIRST + 1);
    return MIN(n, IB_LID_PERMISSIVE - IB_LID_MULTICAST_FIRST);
}

static unsigned multicast_mask(const struct node *node, unsigned index, unsigned position)
{
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    uint32_t block = index / IB_MFT_BLOCK * node_mft_positions(node) + position;

    if (!(table_flags(mft, block) & BLOCK_KNOWN))
        return 0;
    return (unsigned)ib_get(table_block(mft, block) + index % IB_MFT_BLOCK * 2, IB_FIELD(0, 16));
}

/* The live cables to other switches on which a switch sends an MLID. Returns how many. */
static unsigned multicast_exits(const struct auditor *auditor, unsigned at, unsigned index,
                                const struct channel *exits[IB_MAX_PORTS])
{
    const struct node *node = node_at(auditor, at);
    unsigned n = 0;

    for (unsigned position = 0; position < node_mft_positions(node); position++)
        for (unsigned bits = multicast_mask(node, index, position); bits; bits &= bits - 1) {
            unsigned port = position * IB_MFT_POSITION_PORTS + (unsigned)__builtin_ctz(bits);
            const struct channel *exit = routes_channel(auditor->routes, at, port);

            if (exit->state != CHANNEL_DEAD)
                exits[n++] = exit;
        }
    return n;
}

/* A packet leaves a switch by every port of its mask but the one that it came in by. */
static void add_multicast_turns(const struct auditor *auditor, unsigned at)
{
    const struct channel *ins[IB_MAX_PORTS], *outs[IB_MAX_PORTS];

    for (unsigned index = mlids_in_force(node_at(auditor, at)); index-- > 0;)
        for (unsigned i = multicast_exits(auditor, at, index, ins); i-- > 0;) {
            if (index >= mlids_in_force(node_at(auditor, ins[i]->to)))
                continue;
            for (unsigned k = multicast_exits(auditor, ins[i]->to, index, outs); k-- > 0;)
                if (outs[k]->port != ins[i]->far_port)
                    verify_add_turn(auditor->routes, ins[i], outs[k]->port);
        }
}

static void find_credit_loop(struct auditor *auditor)
{
    const struct routes *routes = auditor->routes;
    uint32_t *cycle = xcalloc(routes->n_channels, sizeof(*cycle));
    uint32_t length = verify_credit_loop(routes, cycle);

    if (length == 0) {
        for (uint32_t at = 0; at < routes->n_switches; at++)
            add_multicast_turns(auditor, at);
        length = verify_credit_loop(routes, cycle);
        auditor->audit.loop_needs_multicast = length != 0;
    }
    for (uint32_t i = 0; i < length; i++) {
        unsigned at = routes->channels[cycle[(i + length - 1) % length]].to;

        array_push(&auditor->audit.credit_loop,
                   (struct port_ref){routes->switches[at].node, routes->channels[cycle[i]].port});
    }
    free(cycle);
}

struct route_audit route_audit(const struct subnet *subnet)
{
    struct auditor auditor = {.subnet = subnet, .routes = topology_graph(subnet)};
    struct routes *routes = auditor.routes;
    struct route_plan unused = {0};

    if (!routes)
        return auditor.audit;
    uint32_t *column_of_lid = xcalloc(IB_LID_UNICAST_LAST + 1, sizeof(*column_of_lid));

    topology_cables(routes, subnet);
    topology_targets(routes, subnet, column_of_lid);
    topology_reach(routes, subnet, &unused);
    routes_view(routes, VIEW_LIVE);
    auditor.lid_of_column = xcalloc(routes->targets.n, sizeof(*auditor.lid_of_column));
    auditor.fates = xcalloc(routes->n_switches, sizeof(*auditor.fates));
    auditor.path = xcalloc(routes->n_switches, sizeof(*auditor.path));
    find_hosts(&auditor, column_of_lid);
    copy_tables(&auditor);
    for (uint32_t column = 0; column < routes->targets.n; column++)
        if (auditor.lid_of_column[column])
            find_lost_routes(&auditor, column);
    verify_all(routes);
    weigh_links(&auditor);
    find_credit_loop(&auditor);
    free(column_of_lid);
    free(auditor.lid_of_column);
    free(auditor.fates);
    free(auditor.path);
    route_plan_free(&unused);
    routes_free(routes);
    return auditor.audit;
}

void route_audit_free(struct route_audit *audit)
{
    array_free(&audit->lost);
    array_free(&audit->credit_loop);
}

static void install(void *subnet, const struct route_write *write)
{
    struct port_ref ref = {write->node, 0};
    uint32_t n_blocks = write->table ? write->table->n_blocks : write->block + 1;

    table_put(subnet_edit_table(subnet, ref, TABLE_LFT, n_blocks), write->block, write->ports,
              BLOCK_KNOWN);
}

uint32_t route_audit_attainable_load(const struct subnet *subnet)
{
    struct subnet *trial = subnet_fork(subnet);
    struct router *router = router_new();
    struct route_plan plan = {0};
    struct route_audit audit = {0};

    cow_replace(&trial->router_memory, NULL);
    for_each_switch (node, subnet)
        cow_replace(&subnet_edit_node(trial, node->id)->ports[0].tables[TABLE_LFT], NULL);
    const struct subnet *blank = subnet_snapshot(trial);

    if (router_plan(router, blank, &(struct route_options){.engines = "auto", .is_trial = true},
                    &plan) == 0) {
        router_writes(router, blank, install, trial);
        audit = route_audit(trial);
    }
    route_audit_free(&audit);
    route_plan_free(&plan);
    router_free(router);
    cow_release(blank);
    cow_release(trial);
    return audit.busiest_load;
}
