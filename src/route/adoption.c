#include "adoption.h"

#include <stdio.h>
#include <string.h>

static const struct table *installed(const struct routes *routes, const struct subnet *subnet,
                                     unsigned at)
{
    const struct node *node = routes_node(routes, subnet, at);

    return node ? node->ports[0].tables[TABLE_LFT] : NULL;
}

static uint8_t installed_port(const struct table *lft, unsigned lid)
{
    return table_certain(lft, lid / IB_LFT_BLOCK) ? table_lft_port(lft, lid) : IB_NO_ROUTE;
}

/* By column: its LID, if its own switch delivers that; else 0. The caller frees it. */
static uint16_t *find_delivered(const struct routes *routes, const struct request *request,
                                uint32_t *n_lids, uint32_t *n_delivered)
{
    uint16_t *lids = xcalloc(routes->targets.n, sizeof(*lids));

    *n_lids = *n_delivered = 0;
    for (unsigned lid = 1; lid <= IB_LID_UNICAST_LAST; lid++) {
        uint32_t column = request->lids->of[lid];

        if (column == NO_COLUMN)
            continue;
        struct target target = routes->targets.items[column];

        ++*n_lids;
        if (routes->switches[target.at].live_reached &&
            installed_port(installed(routes, request->subnet, target.at), lid) == target.port) {
            lids[column] = (uint16_t)lid;
            ++*n_delivered;
        }
    }
    return lids;
}

/* What the other SM has not routed goes last, where an engine can add it. The columns of a place
 * must stay in order of offset, so they go together. Returns how many come first. */
static uint32_t put_delivered_first(struct routes *routes, uint16_t *lids)
{
    bool *lacks = xcalloc(routes->n_channels, sizeof(*lacks));
    struct target *targets = routes->targets.items;
    ARRAY(struct target) last = {0};
    uint32_t n = 0;

    for (uint32_t column = 0; column < routes->targets.n; column++)
        lacks[routes->switches[targets[column].at].first + targets[column].port] |= !lids[column];
    for (uint32_t column = 0; column < routes->targets.n; column++) {
        if (lacks[routes->switches[targets[column].at].first + targets[column].port]) {
            array_push(&last, targets[column]);
        } else {
            lids[n] = lids[column];
            targets[n++] = targets[column];
        }
    }
    for (size_t i = 0; i < last.n; i++)
        targets[n + i] = last.items[i];
    array_free(&last);
    free(lacks);
    return n;
}

static void copy_entries(struct routes *routes, const struct subnet *subnet, const uint16_t *lids)
{
    engine_start_afresh(routes);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct table *lft = installed(routes, subnet, at);

        for (uint32_t column = 0; column < routes->targets.n; column++) {
            uint8_t port = installed_port(lft, lids[column]);

            routes->targets.items[column].has_gaps |=
                port == IB_NO_ROUTE && routes->switches[at].live_reached;
            if (routes->targets.items[column].at != at &&
                routes_channel(routes, at, port)->state == CHANNEL_OPEN)
                routes_set_port(routes, at, column, port);
        }
    }
}

/* Blanks are filled in afterwards, which would hide that hosts have no route now. */
static bool joins_all_hosts(const struct routes *routes, const struct subnet *subnet,
                            char why[STORY_SIZE])
{
    for (uint32_t at = 0; at < routes->n_switches; at++)
        for (uint32_t column = 0; routes->switches[at].sources && column < routes->targets.n;
             column++) {
            struct target target = routes->targets.items[column];

            if (!target.host || verify_route(routes, at, column))
                continue;
            snprintf(why, STORY_SIZE, "the route from %s to %s does not arrive",
                     node_label(routes_node(routes, subnet, at)).text,
                     port_label(subnet, topology_occupant(routes, subnet, target)).text);
            return false;
        }
    return true;
}

/* Up/down is the better rule to live under, since its repairs can be written with no credit loop
 * in between. Its engine routes the hosts that come later. */
static void choose_rule(struct routes *routes, const struct request *request)
{
    struct job job = {routes, request->subnet, request->options, .first = 0};

    heights_from_job(&job);
    verify_all(routes);
    routes->engine = routes->valleys ? ENGINE_NUE : ENGINE_UPDN;
    routes->rule = (uint8_t)engines[routes->engine].rule;
}

static bool take_tables(struct routes *routes, const struct request *request, const uint16_t *lids,
                        char why[STORY_SIZE])
{
    copy_entries(routes, request->subnet, lids);
    if (!joins_all_hosts(routes, request->subnet, why))
        return false;
    mend_blanks(routes, 0);
    choose_rule(routes, request);
    return patching_run(routes, request->subnet, true, why);
}

static bool adopt(struct routes *routes, const struct request *request, char story[STORY_SIZE])
{
    uint32_t n_lids, n_delivered, n_targets = (uint32_t)routes->targets.n;
    uint16_t *lids = find_delivered(routes, request, &n_lids, &n_delivered);
    struct job rest = {routes, request->subnet, request->options,
                       .first = put_delivered_first(routes, lids)};
    bool good = rest.first > 0 && 2 * n_delivered > n_lids;

    topology_targets(routes, request->subnet, request->lids->of);
    routes_view(routes, VIEW_NOMINAL);
    routes->targets.n = rest.first;
    if (n_delivered && !good)
        snprintf(story, STORY_SIZE, "they route only %u of the %u LIDs", n_delivered, n_lids);
    good = good && take_tables(routes, request, lids, story);
    routes->targets.n = n_targets;
    free(lids);
    if (good && rest.first < n_targets && !engine_run(&rest)) {
        snprintf(story, STORY_SIZE, "the %u LIDs that they lack cannot be added: %s",
                 n_lids - n_delivered, rest.remark);
        return false;
    }
    routes_view(routes, VIEW_LIVE);
    if (!good || !patching_run(routes, request->subnet, true, story))
        return false;
    snprintf(story, STORY_SIZE, "adopted from the switches: %s routes to %u of the %u LIDs",
             routes->rule == RULE_UP_DOWN ? "up/down" : "loop-free", n_delivered, n_lids);
    return true;
}

struct routes *adoption_plan(const struct request *request, char story[STORY_SIZE])
{
    struct routes *routes = topology_graph(request->subnet);

    story[0] = '\0';
    routes->adopted = true;
    planner_read_fabric(request, routes);
    /* The other SM knew nothing of our drains, so those are left to the patch. */
    for (uint32_t i = 0; i < routes->n_channels; i++)
        routes->channels[i].planned &= routes->channels[i].live_state != CHANNEL_DEAD;
    if (adopt(routes, request, story))
        return routes;
    routes_free(routes);
    return NULL;
}

struct gap_finder {
    struct routes *routes;
    const struct table **tables; /* By switch, as is `needed`. */
    bool *needed;
    node_id sm_switch;
    route_gaps *gaps;
};

static bool needs_route(const struct gap_finder *f, unsigned at, bool to_host, unsigned lid)
{
    const struct vertex *vertex = &f->routes->switches[at];

    return vertex->reached && ((to_host && vertex->sources) || vertex->node == f->sm_switch ||
                               !table_certain(f->tables[at], lid / IB_LFT_BLOCK) ||
                               table_lft_port(f->tables[at], lid) != IB_NO_ROUTE);
}

/* A port that has been away, or has a new LID, is routed in full, as is the SM's. */
static void open_column(struct gap_finder *f, uint32_t column, unsigned lid, bool is_sm)
{
    struct routes *routes = f->routes;
    struct target target = routes->targets.items[column];
    bool in_full = is_sm || table_lft_port(f->tables[target.at], lid) != target.port;

    memset(f->needed, in_full, routes->n_switches * sizeof(*f->needed));
    f->needed[target.at] = true;
    for (uint32_t start = 0; start < routes->n_switches; start++)
        if (needs_route(f, start, target.host, lid))
            for (unsigned at = start; !f->needed[at]; at = routes_exit(routes, at, column)->to)
                f->needed[at] = true;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (f->needed[at])
            continue;
        array_push(f->gaps, (struct move){.column = column,
                                          .at = (uint16_t)at,
                                          .from = routes_port(routes, at, column)});
        routes_set_port(routes, at, column, IB_NO_ROUTE);
    }
}

void adoption_open_gaps(struct routes *routes, const struct subnet *subnet,
                        const struct lid_columns *lids, route_gaps *gaps)
{
    struct port_ref sm = subnet_find_port(subnet, subnet->master_guid);
    const struct port *sm_port = subnet_port(subnet, sm);
    struct gap_finder f = {.routes = routes,
                           .tables = xcalloc(routes->n_switches, sizeof(*f.tables)),
                           .needed = xcalloc(routes->n_switches, sizeof(*f.needed)),
                           .sm_switch = sm_port && sm.port ? sm_port->cable.peer.node : sm.node,
                           .gaps = gaps};

    for (uint32_t at = 0; at < routes->n_switches; at++)
        f.tables[at] = installed(routes, subnet, at);
    for (unsigned lid = 1; lid < lids->n_blocks * IB_LFT_BLOCK; lid++)
        if (lids->of[lid] != NO_COLUMN && routes->targets.items[lids->of[lid]].has_gaps)
            open_column(&f, lids->of[lid], lid, sm_port && lid == sm_port->lid);
    free(f.needed);
    free(f.tables);
}

void adoption_close_gaps(struct routes *routes, route_gaps *gaps)
{
    for_each_item (gap, gaps)
        routes_set_port(routes, gap->at, gap->column, gap->from);
    array_free(gaps);
}
