/* A round's decisions. The daemon commits them before any device hears of them. */
#include "decide.h"

#include "causes.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/drain.h"
#include "sqlsm/mgr/lid.h"
#include "sqlsm/mgr/pkey.h"

#include <string.h>

static void tell_cause(const struct plan *plan, const char *text)
{
    if (plan->observer.cause)
        plan->observer.cause(plan->observer.context, text);
}

static void end_registrations(const struct plan *plan, struct port_ref end_port)
{
    sa_writer_begin(plan->sa, plan->subnet, plan->config, plan->now_at_ms);
    sa_port_gone(plan->sa, end_port);
    sa_writer_end(plan->sa);
    if (plan->observer.registrations_ended)
        plan->observer.registrations_ended(plan->observer.context, end_port);
}

static uint16_t lid_at(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet ? subnet_port(subnet, ref) : NULL;

    return port ? port->lid : 0;
}

/* A stranger's SA began with nothing, so what a port of its subnet had with us ended there. Our
 * partner carried on from our rows, and says itself what has ended. */
static void end_registrations_with_strangers(const struct plan *plan)
{
    const struct subnet *subnet = plan->subnet;
    uint16_t last_master = lid_at(subnet, subnet_find_port(subnet, subnet->master_guid));
    uint16_t partner = lid_at(subnet, subnet_find_port(subnet, plan->partner_guid));
    uint16_t own = lid_at(subnet, plan->self);

    for_each_node (node, subnet) {
        for_each_port (number, node) {
            const struct port *port = &node->ports[number];
            uint64_t sm_lid = ib_get(port->info, PI_SM_LID);

            if (port->lid && node_port_present(node, number) && sm_lid && sm_lid != last_master &&
                sm_lid != partner && sm_lid != own)
                end_registrations(plan, (struct port_ref){node->id, (uint8_t)number});
        }
    }
}

static void watch_rates(const struct plan *plan)
{
    const struct cow_vec *nodes = cow_retain(plan->subnet->nodes);

    if (plan->scope->converged)
        cable_watch_rates(plan->subnet, plan->scope->converged, plan->now_at_ms);
    if (nodes != plan->subnet->nodes)
        tell_cause(plan, "a cable between switches has changed its rate");
    cow_release(nodes);
}

static void undamp_cables(const struct plan *plan)
{
    const struct cow_vec *nodes = cow_retain(plan->subnet->nodes);
    const struct cow_map *notes = cow_retain(plan->subnet->notes);

    *plan->undamp_at_ms = cable_undamp(plan->subnet, plan->now_at_ms);
    if (nodes != plan->subnet->nodes)
        tell_cause(plan, "a cable that was flapping is used again");
    else if (notes != plan->subnet->notes)
        tell_cause(plan, "a cable has stopped flapping");
    cow_release(nodes);
    cow_release(notes);
}

/* Every host is owed a ClientReregister by a new master. The SM LID that it holds is no guide: it
 * may be ours from a time that these rows know nothing of. */
void plan_take_office(const struct plan *plan)
{
    struct subnet *subnet = plan->subnet;
    uint64_t own_guid = subnet_port(subnet, plan->self)->guid;

    watch_rates(plan);
    undamp_cables(plan);
    /* Hosts that are never asked to join again would be left without IPoIB for good. */
    if (subnet->distrusted && !plan->config->options.no_clients_rereg)
        end_registrations_with_strangers(plan);
    if (subnet->master_guid == own_guid)
        return;
    subnet->master_guid = own_guid;
    subnet_owe_reregistration(subnet);
}

static void apply_name(const struct plan *plan, const struct node *node)
{
    const char *name = node_names_find(plan->config->node_names, node->guid);

    if (name ? !node->name || strcmp(name, (const char *)node->name->bytes) != 0 : !!node->name)
        cow_replace(&subnet_edit_node(plan->subnet, node->id)->name,
                    name ? blob_new(name, strlen(name)) : NULL);
}

static void retire(void *context, node_id id)
{
    const struct plan *plan = context;
    const struct node *node = subnet_node(plan->subnet, id);
    char *cause = xasprintf("retired: %s", node_label(node).text);

    tell_cause(plan, cause);
    free(cause);
    for_each_port (port, node)
        if (node->ports[port].lid)
            end_registrations(plan, (struct port_ref){id, (uint8_t)port});
    subnet_remove_node(plan->subnet, id);
}

static bool is_present_end_port(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);

    return node_is_end_port(node, ref.port) && node_port_present(node, ref.port);
}

static void note_reregistration(const struct plan *plan, struct port_ref ref, uint16_t sm_lid)
{
    const struct node *node = subnet_node(plan->subnet, ref.node);
    const struct port *port = &node->ports[ref.port];
    bool can_be_told = node_cap_mask(node, ref.port) & IB_CAP_CLIENT_REREGISTER;
    /* Linux forgets its groups at a new LID as well (drivers/infiniband/core/multicast.c). */
    bool owed = can_be_told && !plan->config->options.no_clients_rereg &&
                (port->reregister || ib_get(port->info, PI_SM_LID) != sm_lid ||
                 (port->lid && ib_get(port->info, PI_LID) != port->lid));

    if (owed != port->reregister)
        subnet_edit_port(plan->subnet, ref)->reregister = owed;
}

void plan_note_reregistrations(const struct plan *plan)
{
    uint16_t sm_lid = lid_at(plan->subnet, plan->self);

    for_each_item (id, &plan->scope->nodes)
        for_each_port (number, subnet_node(plan->subnet, *id))
            if (is_present_end_port(plan->subnet, (struct port_ref){*id, (uint8_t)number}))
                note_reregistration(plan, (struct port_ref){*id, (uint8_t)number}, sm_lid);
}

static void decide_for_node(const struct plan *plan, node_id id)
{
    uint16_t sm_lid = lid_at(plan->subnet, plan->self);

    for_each_port (number, subnet_node(plan->subnet, id)) {
        struct port_ref ref = {id, (uint8_t)number};

        if (!is_present_end_port(plan->subnet, ref))
            continue;
        /* Both SMs of a pair are SELF, so that a takeover moves no key. */
        pkey_decide(plan->subnet, plan->config, ref,
                    subnet_port(plan->subnet, ref)->guid == plan->partner_guid ? ref : plan->self,
                    plan->now_at_ms);
        note_reregistration(plan, ref, sm_lid);
    }
}

/* Names, drains and LIDs. Each looks at every node. */
static void decide_for_hardware(const struct plan *plan)
{
    struct subnet *subnet = plan->subnet;
    struct plan_scope *scope = plan->scope;

    plan_scope_find(scope, subnet);
    for_each_item (id, &scope->nodes)
        apply_name(plan, subnet_node(subnet, *id));
    drain_apply(subnet, &(struct drain_request){.config = plan->config,
                                                .before = plan->config_before,
                                                .now_at_ms = plan->now_at_ms,
                                                .retire = retire,
                                                .context = (void *)plan});
    if (!scope->converged)
        lid_import(subnet, plan->config, plan->suggested_lids);
    lid_plan(subnet, plan->config, plan->self, plan->reassign_lids, plan->now_at_ms);
    /* Every port holds the SM's LID. */
    if (lid_at(scope->converged, plan->self) != lid_at(subnet, plan->self))
        cow_replace(&scope->converged, NULL);
}

static bool only_partitions_are_edited(const struct plan *plan)
{
    const struct subnet *old = plan->scope->converged, *now = plan->subnet;

    return old && plan->config_before == plan->config && old->nodes == now->nodes &&
           old->edits.hardware == now->edits.hardware && !edits_same(&old->edits, &now->edits);
}

void plan_decide(const struct plan *plan)
{
    struct subnet *subnet = plan->subnet;
    struct plan_scope *scope = plan->scope;
    struct causes_before before = causes_remember(plan);

    if (!only_partitions_are_edited(plan))
        decide_for_hardware(plan);
    pkey_sync_partitions(subnet, plan->config);
    plan_scope_find(scope, subnet);
    for_each_item (id, &scope->nodes)
        decide_for_node(plan, *id);
    sa_writer_begin(plan->sa, subnet, plan->config, plan->now_at_ms);
    sa_follow_policy(plan->sa);
    /* A first bring-up goes on to edit every node, and would hold each one more time. */
    if (!subnet->router_memory)
        sa_forget_nodes(plan->sa);
    sa_writer_end(plan->sa);
    subnet->prefix = plan->config->options.subnet_prefix;
    subnet->distrusted = false;
    causes_tell(plan, before);
}
