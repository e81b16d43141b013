#include "sqlsm/mgr/lft.h"

#include "sqlsm/base/log.h"
#include "sqlsm/route/router.h"

#include <stdio.h>
#include <string.h>

struct lft_planner {
    struct router *router;
    const struct lft_dump *dump; /* Digesting it on every round would be slow. */
    uint64_t dump_digest;
    /* For lft_follow: a subnet with the routes that the router holds, and the master's last. */
    const struct subnet *followed;
    const struct blob *masters_memory;
};

struct lft_decisions {
    struct route_plan routes;
};

struct lft_planner *lft_planner_new(void)
{
    struct lft_planner *planner = xcalloc(1, sizeof(*planner));

    planner->router = router_new();
    return planner;
}

void lft_planner_free(struct lft_planner *planner)
{
    if (!planner)
        return;
    router_free(planner->router);
    cow_release(planner->dump);
    cow_release(planner->followed);
    cow_release(planner->masters_memory);
    free(planner);
}

static void read_dumped_table(const void *dump, const struct subnet *subnet,
                              const struct node *node, uint8_t *lft)
{
    const struct lft_dump_switch *table = lft_dump_find(dump, node->guid);

    for (size_t i = 0; table && i < table->n_routes; i++) {
        const struct lft_dump_route *route = &table->routes[i];
        const struct port *port = subnet_port(subnet, subnet_find_port(subnet, route->port_guid));
        unsigned lid = port ? port->lid + route->lid % (1u << port->lmc) : route->lid;

        if ((port || !route->port_guid) && lid <= IB_LID_UNICAST_LAST)
            lft[lid] = route->port;
    }
}

static uint64_t digest_dump(const struct lft_dump *dump)
{
    uint64_t digest = 0;

    for (size_t i = 0; dump && i < dump->n_switches; i++) {
        const struct lft_dump_switch *table = &dump->switches[i];

        digest = hash_u64(digest ^ table->guid);
        for (size_t k = 0; k < table->n_routes; k++)
            digest = hash_u64(hash_u64(digest ^ table->routes[k].port_guid) ^
                              (table->routes[k].lid << 8 | table->routes[k].port));
    }
    return digest;
}

static struct route_options options_from(struct lft_planner *planner, const struct config *config)
{
    if (planner->dump != config->lft_dump) {
        cow_replace(&planner->dump, cow_retain(config->lft_dump));
        planner->dump_digest = digest_dump(planner->dump);
    }
    return (struct route_options){
        .engines = config->options.routing_engine ? config->options.routing_engine : "auto",
        .count_switch_routes = config->options.port_profile_switch_nodes,
        .adopt = config->options.adopt_routes,
        .roots = {config->root_guids.n, config->root_guids.guids},
        .io = {config->io_guids.n, config->io_guids.guids},
        .compute = {config->cn_guids.n, config->cn_guids.guids},
        .order = {config->routing_order.n, config->routing_order.guids},
        .given_table = planner->dump ? read_dumped_table : NULL,
        .given = planner->dump,
        .given_digest = planner->dump_digest,
    };
}

static void add_write(void *outbox_, const struct route_write *write)
{
    struct outbox *outbox = outbox_;
    struct port_ref ref = {write->node, 0};

    outbox->wave = write->wave;
    if (write->table)
        outbox_add_block(outbox, ref, write->table, write->block);
    else
        outbox_add(outbox, ref, TABLE_LFT, write->block, write->ports);
}

static size_t blocks_of_blank_switches(const struct subnet *subnet)
{
    size_t n_switches = 0;

    for_each_switch (node, subnet)
        n_switches += node->present && !node->ports[0].tables[TABLE_LFT];
    return n_switches * (subnet->lft_top / IB_LFT_BLOCK + 1u);
}

int lft_plan(struct lft_planner *planner, const struct subnet *snapshot,
             const struct config *config, struct lft_plan *plan)
{
    struct route_options options = options_from(planner, config);

    cow_replace(&planner->followed, NULL);
    *plan = (struct lft_plan){.decisions = xcalloc(1, sizeof(*plan->decisions))};
    int rc = router_plan(planner->router, snapshot, &options, &plan->decisions->routes);

    if (plan->decisions->routes.not_adopted[0])
        log_warn("routing: the tables on the switches are not adopted, and will be replaced: %s",
                 plan->decisions->routes.not_adopted);
    if (rc != 0) {
        log_error("routing: %s", plan->decisions->routes.trouble);
        return rc;
    }
    outbox_make_room(&plan->outbox, blocks_of_blank_switches(snapshot));
    router_writes(planner->router, snapshot, add_write, &plan->outbox);
    return 0;
}

static void record_routes(struct subnet *subnet, const struct route_plan *routes)
{
    for_each_item (nominal, &routes->nominal)
        if (subnet_node(subnet, nominal->node))
            cow_replace(&subnet_edit_node(subnet, nominal->node)->nominal_routes,
                        cow_retain(nominal->routes));
    if (!blob_equal(subnet->router_memory, routes->memory))
        cow_replace(&subnet->router_memory, cow_retain(routes->memory));
}

static void drop_write(void *context, const struct route_write *write)
{
    (void)context, (void)write;
}

/* Plans for `snapshot` as if it held the routes of `before`. */
static void follow_from(struct lft_planner *planner, const struct subnet *before,
                        const struct subnet *snapshot, const struct route_options *options)
{
    struct subnet *subnet = subnet_fork(snapshot);
    struct route_plan plan = {0};

    cow_replace(&subnet->router_memory, cow_retain(before->router_memory));
    for_each_switch (node, snapshot) {
        const struct node *old = subnet_node(before, node->id);
        const struct blob *routes = old ? old->nominal_routes : NULL;

        if (!blob_equal(routes, node->nominal_routes))
            cow_replace(&subnet_edit_node(subnet, node->id)->nominal_routes, cow_retain(routes));
    }
    if (router_plan(planner->router, subnet, options, &plan) == 0 && plan.memory) {
        router_writes(planner->router, subnet, drop_write, NULL);
        record_routes(subnet, &plan);
    }
    route_plan_free(&plan);
    cow_replace(&planner->followed, subnet);
}

static bool same_routes(const struct subnet *a, const struct subnet *b)
{
    for_each_switch (node, a)
        if (!blob_equal(node->nominal_routes, subnet_node(b, node->id)->nominal_routes))
            return false;
    return blob_equal(a->router_memory, b->router_memory);
}

/* Making the master's repair again costs as little as it did there, while reading its result means
 * verifying every route. That is left for when the two differ, as after changes that we saw as one.
 */
void lft_follow(struct lft_planner *planner, const struct subnet *snapshot,
                const struct config *config)
{
    struct route_options options = options_from(planner, config);
    bool has_followed = planner->followed != NULL;

    options.is_trial = true;
    if (has_followed)
        follow_from(planner, planner->followed, snapshot, &options);
    if (!has_followed || (planner->masters_memory != snapshot->router_memory &&
                          !same_routes(planner->followed, snapshot)))
        follow_from(planner, snapshot, snapshot, &options);
    cow_replace(&planner->masters_memory, cow_retain(snapshot->router_memory));
}

static bool is_needed(const struct route_plan *routes, struct port_ref ref)
{
    for_each_item (needed, &routes->needed)
        if (port_ref_equal(*needed, ref))
            return true;
    return false;
}

static void note_unmet_drains(struct subnet *subnet, const struct route_plan *routes,
                              int64_t now_at_ms)
{
    const struct cow_map *notes = cow_retain(subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_DRAIN_UNMET && note->port.node && !is_needed(routes, note->port))
            subnet_clear_note(subnet, NOTE_DRAIN_UNMET, note->port);
    }
    cow_release(notes);
    for_each_item (ref, &routes->needed) {
        const struct node *node = subnet_node(subnet, ref->node);

        if (node && subnet_note(subnet, NOTE_DRAIN_UNMET, *ref, now_at_ms,
                                "drained, but still in use: some host has no other way"))
            log_warn("%s is drained, but stays in use: some host has no other way, and would be "
                     "cut off by the work",
                     port_or_node_label(subnet, *ref).text);
    }
}

/* An empty text takes the note away. */
static void advise(struct subnet *subnet, enum note_kind kind, const char *text, int64_t now_at_ms)
{
    const struct port_ref nowhere = {0};

    if (!text[0] && subnet_find_note(subnet, kind, nowhere))
        subnet_clear_note(subnet, kind, nowhere);
    if (text[0] && subnet_note(subnet, kind, nowhere, now_at_ms, "%s", text))
        log_warn("routing: %s", text);
}

void lft_record(struct subnet *subnet, const struct lft_plan *plan, int64_t now_at_ms)
{
    const struct route_plan *routes = &plan->decisions->routes;
    const struct port_ref nowhere = {0};

    if (!routes->trouble[0] && subnet_find_note(subnet, NOTE_ROUTING, nowhere))
        subnet_clear_note(subnet, NOTE_ROUTING, nowhere);
    if (routes->trouble[0] &&
        subnet_note(subnet, NOTE_ROUTING, nowhere, now_at_ms, "%s", routes->trouble) &&
        routes->memory)
        log_warn("routing: %s", routes->trouble);
    if (!routes->memory)
        return;
    record_routes(subnet, routes);
    snprintf(subnet->routing_engine, sizeof(subnet->routing_engine), "%s", routes->engine);
    note_unmet_drains(subnet, routes, now_at_ms);
    advise(subnet, NOTE_ROOT_FILE, routes->root_file_misfit, now_at_ms);
    advise(subnet, NOTE_CREDIT_LOOP,
           routes->multicast_may_deadlock
               ? "no multicast tree reaches all hosts without closing a credit loop with the "
                 "routes between them; mend what is down, let sqlsmd plan the routes if they are "
                 "adopted, or give multicast an SL that maps to a lane of its own"
               : "",
           now_at_ms);
    advise(subnet, NOTE_REPLAN_ADVISED,
           routes->replan_advised
               ? "the routes were planned with the switches' own adapters taken for hosts, and a "
                 "new plan may be better balanced; at a quiet time, make any change to "
                 "routing_engine (auto to ftree,auto, say) and reload, which rewrites the tables"
               : "",
           now_at_ms);
}

void lft_plan_free(struct lft_plan *plan)
{
    if (plan->decisions)
        route_plan_free(&plan->decisions->routes);
    free(plan->decisions);
    outbox_free(&plan->outbox);
    plan->decisions = NULL;
}

bool lft_is_adopted(const struct subnet *subnet)
{
    return strcmp(subnet->routing_engine, ROUTE_ADOPTED) == 0;
}

bool lft_reads_unknown_blocks(const struct subnet *subnet, const struct config *config)
{
    return lft_is_adopted(subnet) ||
           (config->options.adopt_routes && (subnet->distrusted || !subnet->router_memory));
}

/* A subnet is also distrusted after our own crash, but then the switches hold our sentinel. */
void lft_forget_overwritten_routes(struct subnet *subnet, const struct config *config)
{
    if (!config->options.adopt_routes || !subnet->distrusted)
        return;
    for_each_switch (node, subnet) {
        uint64_t top = ib_get(node->switch_info, SI_LFT_TOP);

        if (node->present && top && top != subnet->lft_top)
            cow_replace(&subnet->router_memory, NULL);
    }
}

bool lft_could_adopt(const struct subnet *subnet, const struct config *config, char **why)
{
    struct lft_planner *planner = lft_planner_new();
    struct route_options options = options_from(planner, config);
    char text[ROUTE_TEXT_SIZE];
    bool could = router_could_adopt(subnet, &options, text);

    *why = could ? NULL : xstrdup(text[0] ? text : "the switches hold no routes");
    lft_planner_free(planner);
    return could;
}
