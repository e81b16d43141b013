#include "start.h"

#include "sqlsm/mgr/pkey.h"
#include "sqlsm/mgr/unknown_guids.h"

#include <string.h>

static void count_sets(void *context, const struct outbox *out)
{
    struct start *start = context;

    for_each_item (write, &out->writes) {
        start->sets[write->kind]++;
        if (write->kind != WRITE_PORT_INFO)
            continue;
        start->reregistered += ib_get(write->data, PI_CLIENT_REREGISTER);
        if (ib_get(write->data, PI_STATE) == IB_DOWN)
            array_push(&start->restarted, (struct port_ref){write->node, write->port});
    }
}

/* So that the counts show what the file's absence would cost. */
static void do_without_held_files(const struct config *own, struct hold_verdict *verdict)
{
    for_each_item (finding, &verdict->findings)
        for (enum document_kind kind = 0; kind < DOCUMENT_KINDS; kind++) {
            if (strcmp(finding->subject, document_kind_name(kind)) != 0)
                continue;
            struct document *load = cow_clone(own->documents[kind]);

            cow_replace(&load->error, NULL);
            cow_replace(&verdict->loads[kind], load);
            if (kind == DOCUMENT_PARTITIONS)
                verdict->key_ports.n = verdict->unconfirmed_ports.n = 0;
        }
}

static void load_policy(const struct rehearsal *rehearsal, const struct config *stored,
                        struct start *start)
{
    uint64_t own_guid = subnet_port(start->after, rehearsal->self)->guid;
    bool takeover = plan_keeps_stored_policy(rehearsal->discovered, rehearsal->config, own_guid);
    struct hold_case what = {.occasion = takeover ? HOLD_TAKEOVER : HOLD_START,
                             .own = rehearsal->config,
                             .in_force = stored,
                             .kept_kinds =
                                 plan_outdated_files(rehearsal->discovered, rehearsal->config),
                             .sm_guids = {own_guid, rehearsal->partner_guid},
                             .drops_m_key = rehearsal->drops_m_key};

    start->verdict = hold_judge(start->after, &what);
    do_without_held_files(rehearsal->config, &start->verdict);
    plan_follow_verdict(start->after, &what, &start->verdict, rehearsal->now_at_ms,
                        &(struct plan_observer){0});
}

bool start_play(const struct rehearsal *rehearsal, struct start *start, char **error)
{
    const struct subnet *discovered = rehearsal->discovered;
    const struct config *stored = plan_config(rehearsal->config, discovered, error);
    struct plan_scope scope = {0};

    *start = (struct start){.after = subnet_fork(discovered)};
    if (!stored)
        return false;
    struct plan plan = {.subnet = start->after,
                        .config = stored,
                        .config_before = discovered->policy[DOCUMENT_DRAIN] ? stored : NULL,
                        .scope = &scope,
                        .self = rehearsal->self,
                        .partner_guid = rehearsal->partner_guid,
                        .now_at_ms = rehearsal->now_at_ms,
                        .observer = {start, .sets_planned = count_sets},
                        .suggested_lids = rehearsal->suggested_lids,
                        .reassign_lids = rehearsal->config->options.reassign_lids};

    plan_rehearse(plan, 1 << STAGE_TAKE_OFFICE);
    load_policy(rehearsal, stored, start);
    plan.config = start->config = plan_config(rehearsal->config, start->after, error);
    if (start->config) {
        link_warn_of_unmet_options(start->after, start->config);
        pkey_check_guids(start->after, start->config);
        unknown_guids_warn(start->after, start->config, rehearsal->suggested_lids);
        start->routed = plan_rehearse(plan, (1 << STAGES) - (1 << STAGE_DECIDE)) == 0;
    }
    plan_scope_free(&scope);
    cow_release(stored);
    return start->config != NULL;
}

void start_free(struct start *start)
{
    cow_release(start->after);
    cow_release(start->config);
    hold_verdict_free(&start->verdict);
    array_free(&start->restarted);
}
