#include "sweep.h"

#include "congestion.h"
#include "election.h"
#include "journal.h"
#include "programmer.h"
#include "round.h"
#include "serve.h"
#include "smp.h"
#include "sqlsm/mgr/link.h"
#include "survey.h"

#include <infiniband/umad_sm.h>

/* A node that answers a probe and then nothing else would cost a slow survey at every sweep. */
enum { MOST_DOUBLINGS = 5 };
#define EXPIRY_INTERVAL_US (10 * US_PER_S)

struct sweep {
    int64_t last_us, next_expiry_us;
    size_t n_reads;
    bool knock, found_change;
    uint64_t stamp;
    int64_t expired_to_at_ms;      /* Ports that left before this have lost their joins. */
    uint64_t number;               /* Of the latest sweep. */
    const struct cow_map *retries; /* By kind and port. */
};

struct retry {
    struct cow cow;
    unsigned n_failures;
    uint64_t due_sweep;
};

struct sweep *sweep_new(void)
{
    return xcalloc(1, sizeof(struct sweep));
}

void sweep_free(struct sweep *sweep)
{
    cow_release(sweep->retries);
    free(sweep);
}

void sweep_reset(struct sm *sm)
{
    sweep_free(sm->sweep);
    sm->sweep = sweep_new();
}

void sweep_interrupt(struct sm *sm)
{
    if (sm->sweep->n_reads)
        sm->sweep->last_us = 1;
    sm->sweep->n_reads = 0;
}

void sweep_round_ended(struct sm *sm)
{
    sm->sweep->knock = true;
    if (sm->sweep->last_us == 0)
        sm->sweep->last_us = sm->now_us;
}

static void switch_read(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;
    struct sweep *sweep = sm->sweep;
    const uint8_t *info = smp_answer(sm, request, result);
    const struct node *node = subnet_node(sm->subnet, smp_port(request).node);
    /* We cannot clear the bit on a switch that refuses our Sets, and know so. */
    bool clearable = !subnet_find_note(sm->subnet, NOTE_REFUSES_SETS, smp_port(request));

    if (!node) {
        sweep->found_change = true;
    } else if (!info || (clearable && ib_get(info, SI_PORT_STATE_CHANGE)) || node->needs_read ||
               link_switch_drifted(node, info)) {
        sweep->found_change = true;
        survey_ask_switch(sm, node->id);
    }
    if (--sweep->n_reads > 0 || sweep->found_change)
        return;
    if (sweep->stamp == programmer_stamp(sm))
        survey_note_sets(sm, false);
    congestion_start(sm);
}

void sweep_check_unarmed(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    for (unsigned port = 1; node && node->type == IB_SWITCH && port <= node->n_ports; port++) {
        if (port_state(&node->ports[port]) != IB_INIT || !node->ports[port].cable.live)
            continue;
        sm->sweep->found_change = true; /* This is no whole sweep, so it vouches for nothing. */
        sm->sweep->n_reads++;
        smp_get(sm, (struct port_ref){id, 0}, UMAD_SM_ATTR_SWITCH_INFO, 0, switch_read, 0);
        return;
    }
}

bool sweep_is_reading(const struct sm *sm)
{
    return sm->sweep->n_reads > 0;
}

void sweep_retry(struct sm *sm, enum retry_kind kind, struct port_ref ref)
{
    struct sweep *sweep = sm->sweep;
    struct cow_entry *entry =
        cow_map_put(&sweep->retries, (struct cow_key){kind, port_ref_pack(ref)});

    if (!entry->object)
        entry->object = cow_new(sizeof(struct retry), NULL);
    struct retry *retry = cow_edit(&entry->object);

    if (retry->due_sweep <= sweep->number)
        retry->due_sweep = sweep->number + (1u << MIN(retry->n_failures++, MOST_DOUBLINGS));
}

void sweep_retry_soon(struct sm *sm)
{
    const struct cow_map *retries = cow_retain(sm->sweep->retries);

    cow_replace(&sm->sweep->retries, NULL);
    for_each_entry (entry, retries)
        if (entry->key.high != RETRY_SET_ASIDE)
            sweep_retry(sm, (enum retry_kind)entry->key.high, port_ref_unpack(entry->key.low));
    cow_release(retries);
}

/* What was tried at the last sweep, and has not failed since, has worked. */
static void ask_for_retries(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;
    const struct cow_map *retries = cow_retain(sweep->retries);

    for_each_entry (entry, retries) {
        uint64_t due_sweep = ((const struct retry *)entry->object)->due_sweep;
        struct port_ref ref = port_ref_unpack(entry->key.low);
        const struct node *node = subnet_node(sm->subnet, ref.node);

        if (!node || !node->present ||
            (entry->key.high == RETRY_SET_ASIDE ? !survey_is_set_aside(sm->subnet, ref)
                                                : due_sweep < sweep->number))
            cow_map_remove(&sweep->retries, entry->key);
        else if (due_sweep == sweep->number && entry->key.high == RETRY_PORT)
            survey_ask_port(sm, ref);
        else if (due_sweep == sweep->number && entry->key.high == RETRY_DESCRIPTION)
            survey_ask_description(sm, ref);
    }
    cow_release(retries);
}

static void knocked(void *context, const struct mad_request *request,
                    const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct cow_key key = {RETRY_SET_ASIDE, port_ref_pack(smp_port(request))};
    const struct retry *retry = cow_map_get(sm->sweep->retries, key);

    if (!info || survey_meets_twin(sm, info)) {
        cow_map_remove(&sm->sweep->retries, key);
    } else if (!retry || retry->due_sweep <= sm->sweep->number) {
        sweep_retry(sm, RETRY_SET_ASIDE, smp_port(request));
        survey_ask_port(sm, smp_port(request));
    }
}

static void knock(struct sm *sm)
{
    sm->sweep->knock = false;
    for_each_entry (entry, sm->subnet->notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_SILENT_NODE || note->kind == NOTE_TWIN_GUID ||
            note->kind == NOTE_TOO_FAR)
            smp_probe(sm, note->port, knocked, 0);
    }
}

static void start(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;

    sweep->last_us = sm->now_us;
    sweep->number++;
    sweep->found_change = false;
    sweep->stamp = programmer_stamp(sm);
    if (!election_is_polling(sm))
        election_poll(sm, true);
    ask_for_retries(sm);
    if (sm->own_config->options.force_heavy_sweep) {
        survey_ask_all(sm, SURVEY_WALK);
        return;
    }
    for_each_switch (node, sm->subnet) {
        if (!node->present)
            continue;
        sweep->n_reads++;
        smp_get(sm, (struct port_ref){node->id, 0}, UMAD_SM_ATTR_SWITCH_INFO, 0, switch_read, 0);
    }
    if (sweep->n_reads == 0)
        congestion_start(sm);
    knock(sm);
}

/* A port that is out of reach may still be running, so it keeps its joins for a long time. */
static void expire_absent_ports(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;
    int64_t cutoff_at_ms = sm->now_at_ms - sm->config->options.away_grace_period * INT64_C(1000);

    sweep->next_expiry_us = sm->now_us + EXPIRY_INTERVAL_US;
    journal_aside_begin(sm);
    for_each_node (node, sm->subnet) {
        for (unsigned number = node->type != IB_SWITCH; number <= node->n_ports; number++) {
            int64_t away_at_ms = node->ports[number].away_since_at_ms;
            struct port_ref ref = {node->id, (uint8_t)number};

            if (away_at_ms > sweep->expired_to_at_ms && away_at_ms <= cutoff_at_ms) {
                serve_port_gone(sm, ref);
                subnet_edit_port(sm->subnet, ref)->reregister = true;
            }
            if (number == 0)
                break;
        }
    }
    journal_aside_end(sm, "ports have been out of reach for %u s",
                      sm->config->options.away_grace_period);
    sweep->expired_to_at_ms = cutoff_at_ms;
}

int64_t sweep_step(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;
    int64_t interval_us = sm->own_config->options.sweep_interval * US_PER_S;

    if (!sm->may_write || !round_quiet(sm) || sweep->last_us == 0 || sweep->n_reads)
        return NEVER;
    if (sm->now_us >= sweep->next_expiry_us && !journal_failing(sm))
        expire_absent_ports(sm);
    if (interval_us && sm->now_us >= sweep->last_us + interval_us)
        start(sm);
    else if (sweep->knock)
        knock(sm);
    return interval_us ? sweep->last_us + interval_us : NEVER;
}
