/* Gives the planner what it needs from the daemon, and has it decide. */
#include "../discover/discovery.h"
#include "../elect/election.h"
#include "../io/journal.h"
#include "../serve/serve.h"
#include "../serve/split.h"
#include "parts.h"
#include "policy.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/lid.h"

/* The rows may have caught up with the last such top, so each spell of failure has another. */
uint16_t round_top_without_sentinel(const struct sm *sm)
{
    unsigned highest = lid_highest(sm->subnet), sentinel = sm->subnet->lft_top;

    if (sentinel <= highest)
        return (uint16_t)highest;
    return (uint16_t)(highest + (sm->round->disk.n_removals - 1) % (sentinel - highest));
}

static void add_cause(void *sm, const char *text)
{
    journal_add_cause(sm, "%s", text);
}

static void registrations_ended(void *sm, struct port_ref end_port)
{
    serve_announce_again(sm, end_port);
}

struct plan round_plan(struct sm *sm)
{
    struct round *round = sm->round;

    return (struct plan){.subnet = sm->subnet,
                         .config = sm->config,
                         .sa = serve_writer(sm),
                         .scope = &round->scope,
                         .self = sm->self,
                         .partner_guid = sm->pair.partner_guid,
                         .now_at_ms = sm->now_at_ms,
                         .observer = {sm, add_cause, registrations_ended, NULL},
                         .undamp_at_ms = &round->undamp_at_ms,
                         .suggested_lids = sm->suggested_lids,
                         .reassign_lids = round->wanted.new_lids,
                         .durable = journal_durable(sm),
                         .lft_top = round->disk.sentinels_off ? round_top_without_sentinel(sm) : 0,
                         .sa_serves = serve_is_serving(sm) && policy_is_applied(sm),
                         .unrouted = sm->unrouted,
                         .routes = &round->routing.plan};
}

struct link_goal round_link_goal(struct sm *sm)
{
    struct plan plan = round_plan(sm);

    return plan_link_goal(&plan);
}

void round_find_changed(struct sm *sm)
{
    struct round *round = sm->round;

    if (round->wanted.replan)
        cow_replace(&round->scope.converged, NULL);
    round->wanted.replan = false;
    round->failures.retrying |= sm->now_us >= round->failures.retry_at_us;
    round->scope.retried = round->failures.retrying ? round->failures.strikes : NULL;
    plan_scope_find(&round->scope, sm->subnet);
}

static void make_promises(struct sm *sm)
{
    const struct config *before = cow_retain(sm->config);
    bool has_stored_drain = sm->subnet->policy[DOCUMENT_DRAIN] != NULL;

    if (policy_apply(sm)) {
        cow_replace(&sm->round->scope.converged, NULL);
        link_warn_of_unmet_options(sm->subnet, sm->config);
    }
    struct plan plan = round_plan(sm);

    plan.config_before = has_stored_drain || before == sm->config ? before : NULL;
    plan_stage(&plan, STAGE_DECIDE, NULL);
    cow_release(before);
    round_keep_lids(sm);
}

struct telling {
    struct sm *sm;
    char *causes;
    size_t size;
};

static void tell_cause(void *context, const char *text)
{
    const struct telling *telling = context;

    text_append(telling->causes, telling->size, "; %s", text);
}

static void tell_of_registrations(void *context, struct port_ref end_port)
{
    registrations_ended(((const struct telling *)context)->sm, end_port);
}

/* Whether all that the next round would find is what commands have decided of P_Keys. */
static bool differs_only_in_keys(const struct round *round, const struct subnet *subnet)
{
    const struct subnet *converged = round->scope.converged;

    return converged &&
           (subnet->nodes == converged->nodes || subnet->nodes == round->rekeyed_nodes) &&
           subnet->edits.hardware == converged->edits.hardware && subnet->notes == converged->notes;
}

/* A Set of PortInfo needs a fresh read, and a node that has been failing needs a verdict. */
bool round_has_only_keys_to_send(struct sm *sm)
{
    struct round *round = sm->round;
    struct link_goal goal = round_link_goal(sm);
    uint8_t set[IB_SMP_DATA_SIZE];

    if (!differs_only_in_keys(round, sm->subnet) || cow_map_count(round->failures.strikes) ||
        journal_failing(sm))
        return false;
    round->scope.retried = NULL;
    plan_scope_find(&round->scope, sm->subnet);
    for_each_item (id, &round->scope.nodes)
        for_each_port (number, subnet_node(sm->subnet, *id))
            if (link_plan_port(&goal, subnet_node(sm->subnet, *id), number, set))
                return false;
    return true;
}

void round_take_policy(struct sm *sm, const struct subnet *before, const struct config *config,
                       char *causes, size_t causes_size) /* NOLINT: `telling` writes to it. */
{
    const struct config *old = cow_retain(sm->config);
    bool new_files = config_files(config) != config_files(old);
    struct plan_scope scope = {.converged = new_files ? NULL : cow_retain(before)};
    struct telling telling = {sm, causes, causes_size};

    /* It may have withdrawn what a switch would not take, and its answer should be up to date. */
    if (before->edits.hardware != sm->subnet->edits.hardware &&
        sm->round->failures.retry_at_us != NEVER)
        sm->round->failures.retry_at_us = sm->now_us;
    policy_put_in_force(sm, config);
    struct plan plan = round_plan(sm);

    plan.scope = &scope;
    plan.config_before = new_files ? old : config;
    /* An edit has said what it does. What a file's new lines do shows only now. */
    plan.observer = (struct plan_observer){&telling, new_files ? tell_cause : NULL,
                                           tell_of_registrations, NULL};
    plan_stage(&plan, STAGE_DECIDE, NULL);
    cow_replace(&sm->round->rekeyed_nodes,
                !new_files && before->edits.hardware == sm->subnet->edits.hardware &&
                        differs_only_in_keys(sm->round, before)
                    ? cow_retain(sm->subnet->nodes)
                    : NULL);
    if (new_files) {
        link_warn_of_unmet_options(sm->subnet, config);
        round_want_replan(sm);
    }
    plan_scope_free(&scope);
    cow_release(old);
}

void round_decide(struct sm *sm)
{
    struct round *round = sm->round;
    struct plan plan = round_plan(sm);

    plan_stage(&plan, STAGE_TAKE_OFFICE, NULL);
    election_record(sm);
    if (round->disk.delays_decisions && !journal_failing(sm))
        cow_replace(&round->scope.converged, NULL);
    round->disk.delays_decisions = journal_failing(sm);
    /* Rows that may be out of date must not be sent as they are. Whatever is decided in their
     * place reaches no port until it is on disk. */
    if (!journal_failing(sm) || (sm->subnet->distrusted && !policy_is_applied(sm)))
        make_promises(sm);
    else
        plan_note_reregistrations(&plan);
    /* It promises nothing, and goes by SM LIDs that the Sets overwrite even if the disk fails. */
    split_follow_partner(sm);
    round_find_changed(sm);
}

/* Port 0 is read with the switch's identity. A Set that went astray over a moved cable is usually
 * put right later, but nothing would enable the wrong switch's port again. */
static bool refresh_switch_then_port(struct sm *sm, struct port_ref ref)
{
    return discovery_refresh(sm, (struct port_ref){ref.node, 0}) || discovery_refresh(sm, ref);
}

/* A Set of PortInfo writes every field, so it must start from what the port says now. */
bool round_refresh_ports(struct sm *sm)
{
    struct link_goal goal = round_link_goal(sm);
    uint8_t set[IB_SMP_DATA_SIZE];
    bool reading = false;

    goal.sa_serves = true;
    for_each_entry (entry, sm->subnet->notes)
        if (disable_needs_set(sm->subnet, entry->object))
            reading |= refresh_switch_then_port(sm, ((const struct note *)entry->object)->port);
    for_each_item (id, &sm->round->scope.nodes) {
        const struct node *node = subnet_node(sm->subnet, *id);

        for_each_port (number, node) {
            const struct port *port = &node->ports[number];

            if (!node_port_present(node, number) ||
                (port->read_in_round == sm->round_number && !port->info_dirty))
                continue;
            if (port->info_dirty || (port->cable.live && port_state(port) != IB_ACTIVE) ||
                (number == 0 && node_has_enhanced_port0(node) && port_state(port) != IB_ACTIVE) ||
                link_plan_port(&goal, node, number, set))
                reading |= discovery_refresh(sm, (struct port_ref){*id, (uint8_t)number});
        }
    }
    return reading;
}
