/* The decisions of a round, which are committed before any device hears of them, and the nodes
 * that they and the survey have touched. */
#include "election.h"
#include "journal.h"
#include "policy.h"
#include "round_parts.h"
#include "serve.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/drain.h"
#include "sqlsm/mgr/lid.h"
#include "sqlsm/mgr/pkey.h"
#include "survey.h"

#include <string.h>

struct search {
    const struct subnet *subnet;
    bool *dirty;
};

/* A port's plan depends on its peer, so a change marks both. */
static void mark_changed(void *context, size_t id, const void *old_node, const void *new_node)
{
    struct search *search = context;
    const struct node *old = old_node, *node = new_node;

    if (!node)
        return;
    search->dirty[id] = true;
    for (unsigned number = 1; old && number <= node->n_ports; number++) {
        const struct port *port = &node->ports[number];

        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a copy has the same padding. */
        if (port->cable.live && memcmp(port, &old->ports[number], sizeof(*port)) != 0)
            search->dirty[port->cable.peer.node] = true;
    }
}

void round_find_dirty(struct sm *sm)
{
    struct round *round = sm->round;
    struct search search = {sm->subnet, xcalloc(sm->subnet->node_limit, sizeof(bool))};

    if (round->replan_all)
        cow_replace(&round->converged, NULL);
    round->replan_all = false;
    cow_vec_diff(round->converged ? round->converged->nodes : NULL, sm->subnet->nodes, mark_changed,
                 &search);
    if (sm->now_us >= round->retry_at_us || round->retrying) {
        round->retrying = true;
        for_each_entry (entry, round->strikes)
            search.dirty[entry->key.low] = true;
    }
    round->dirty.n = 0;
    for (node_id id = 1; id < sm->subnet->node_limit; id++) {
        const struct node *node = search.dirty[id] ? subnet_node(sm->subnet, id) : NULL;

        if (node && node->present)
            array_push(&round->dirty, id);
    }
    free(search.dirty);
}

static void apply_name(struct sm *sm, const struct node *node)
{
    const char *name = node_names_find(sm->config->node_names, node->guid);

    if (name ? !node->name || strcmp(name, (const char *)node->name->bytes) != 0 : !!node->name)
        cow_replace(&subnet_edit_node(sm->subnet, node->id)->name,
                    name ? blob_new(name, strlen(name)) : NULL);
}

static void retire(void *context, node_id id)
{
    struct sm *sm = context;

    journal_add_cause(sm, "retired: %s", node_label(subnet_node(sm->subnet, id)).text);
    survey_remove_node(sm, id);
}

static void decide_for_node(struct sm *sm, node_id id, uint16_t sm_lid)
{
    const struct node *node = subnet_node(sm->subnet, id);

    for_each_port (number, node) {
        struct port_ref ref = {id, (uint8_t)number};
        const struct port *port = &node->ports[number];

        if (!node_is_end_port(node, number) || !node_port_present(node, number))
            continue;
        /* Both SMs of a pair are SELF, so that a takeover moves no key. */
        pkey_decide(sm->subnet, sm->config, ref,
                    port->guid == sm->pair.partner_guid ? ref : sm->self, sm->now_at_ms);
        bool can_be_told = node_cap_mask(node, number) & IB_CAP_CLIENT_REREGISTER;
        /* Linux forgets its groups at a new LID as well. */
        bool owed = can_be_told && !sm->config->options.no_clients_rereg &&
                    (port->reregister || ib_get(port->info, PI_SM_LID) != sm_lid ||
                     (port->lid && ib_get(port->info, PI_LID) != port->lid));

        if (owed != port->reregister)
            subnet_edit_port(sm->subnet, ref)->reregister = owed;
    }
}

static uint16_t own_lid(const struct subnet *subnet, struct port_ref self)
{
    const struct port *port = subnet ? subnet_port(subnet, self) : NULL;

    return port ? port->lid : 0;
}

static void make_promises(struct sm *sm)
{
    struct round *round = sm->round;
    struct subnet *subnet = sm->subnet;
    const struct config *before = cow_retain(sm->config);
    bool has_stored_drain = subnet->policy[DOCUMENT_DRAIN] != NULL;

    if (policy_apply(sm)) {
        round->replan_all = true;
        link_warn_of_unmet_options(subnet, sm->config);
    }
    round_find_dirty(sm);
    for_each_item (id, &round->dirty)
        apply_name(sm, subnet_node(subnet, *id));
    drain_apply(subnet, &(struct drain_request){
                            .config = sm->config,
                            .before = has_stored_drain || before == sm->config ? before : NULL,
                            .now_at_ms = sm->now_at_ms,
                            .retire = retire,
                            .context = sm,
                        });
    cow_release(before);
    lid_plan(subnet, sm->config, sm->self, sm->suggested_lids, sm->reassign_lids, sm->now_at_ms);
    sm->reassign_lids = false;
    round->replan_all |= own_lid(round->converged, sm->self) != own_lid(subnet, sm->self);
    pkey_sync_partitions(subnet, sm->config);
    round_find_dirty(sm);
    for_each_item (id, &round->dirty)
        decide_for_node(sm, *id, own_lid(subnet, sm->self));
    serve_follow_policy(sm);
    subnet->prefix = sm->config->options.subnet_prefix;
    subnet->distrusted = false;
    round->decided = true;
}

static uint16_t lid_of(const struct subnet *subnet, uint64_t port_guid)
{
    return own_lid(subnet, subnet_find_port(subnet, port_guid));
}

/* A stranger's SA began with nothing, so what a port of its subnet had with us ended there. Our
 * partner carried on from our rows, and says itself what has ended. */
static void end_registrations_with_strangers(struct sm *sm)
{
    const struct subnet *subnet = sm->subnet;
    uint16_t last_master = lid_of(subnet, subnet->master_guid);
    uint16_t partner = lid_of(subnet, sm->pair.partner_guid), own = own_lid(subnet, sm->self);

    for_each_node (node, subnet) {
        for_each_port (number, node) {
            const struct port *port = &node->ports[number];
            uint64_t sm_lid = ib_get(port->info, PI_SM_LID);

            if (port->lid && node_port_present(node, number) && sm_lid && sm_lid != last_master &&
                sm_lid != partner && sm_lid != own)
                serve_port_gone(sm, (struct port_ref){node->id, (uint8_t)number});
        }
    }
}

/* Every host is owed a ClientReregister by a new master. The SM LID that it holds is no guide: it
 * may be ours from a time that these rows know nothing of. */
static void take_office(struct sm *sm)
{
    if (sm->subnet->master_guid == sm->env.port_guid)
        return;
    sm->subnet->master_guid = sm->env.port_guid;
    for_each_node (node, sm->subnet)
        for_each_port (port, node)
            if (node->ports[port].guid && !node->ports[port].reregister)
                subnet_edit_node(sm->subnet, node->id)->ports[port].reregister = true;
}

void round_decide(struct sm *sm)
{
    struct round *round = sm->round;
    const struct cow_vec *nodes = cow_retain(sm->subnet->nodes);
    const struct cow_map *notes = cow_retain(sm->subnet->notes);

    round->undamp_at_ms = cable_undamp(sm->subnet, sm->now_at_ms);
    if (nodes != sm->subnet->nodes)
        journal_add_cause(sm, "a cable that was flapping is used again");
    else if (notes != sm->subnet->notes)
        journal_add_cause(sm, "a cable has stopped flapping");
    cow_release(nodes);
    cow_release(notes);
    if (sm->subnet->distrusted)
        end_registrations_with_strangers(sm);
    take_office(sm);
    election_record(sm);
    round->replan_all |= round->put_off_by_disk && !journal_failing(sm);
    round->put_off_by_disk = journal_failing(sm);
    if (!round->put_off_by_disk)
        make_promises(sm);
    round_find_dirty(sm);
}

/* A Set of PortInfo writes every field, so it must start from what the port says now. */
bool round_refresh_ports(struct sm *sm)
{
    struct link_goal goal = round_link_goal(sm);
    uint8_t set[IB_SMP_DATA_SIZE];
    bool reading = false;

    goal.sa_serves = true;
    for_each_item (id, &sm->round->dirty) {
        const struct node *node = subnet_node(sm->subnet, *id);

        for_each_port (number, node) {
            const struct port *port = &node->ports[number];

            if (!node_port_present(node, number) ||
                (port->read_in_round == sm->round_number && !port->info_doubt))
                continue;
            if (port->info_doubt || (port->cable.live && port_state(port) != IB_ACTIVE) ||
                (number == 0 && node_has_enhanced_port0(node) && port_state(port) != IB_ACTIVE) ||
                link_plan_port(&goal, node, number, set))
                reading |= survey_refresh(sm, (struct port_ref){*id, (uint8_t)number});
        }
    }
    return reading;
}
