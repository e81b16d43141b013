/* Which ports get their turn, and the carrier for their Sets. A port's first failure ends its turn:
 * so a silent port counts one timeout a sweep, and one that lacks the feature hears of it once. */
#include "congestion.h"
#include "../io/journal.h"
#include "programmer.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/cc.h"
#include "sqlsm/mgr/pkey.h"

#include <errno.h>
#include <infiniband/umad_types.h>
#include <inttypes.h>

#define PATIENCE_US (50 * US_PER_MS) /* How long a round waits for the next answer. */
#define BATCH_US US_PER_S            /* How long outcomes gather, to share one change. */
#define FIRST_BACK_OFF_US (2 * US_PER_S)
enum { MOST_DOUBLINGS = 10 };

/* A port that lacks some of its settings. */
struct pending {
    struct cow cow;
    struct port_ref ref;
    unsigned batch; /* The last in which it had a turn. */
    unsigned errors;
    int64_t retry_us; /* After an error; otherwise 0. */
};

struct outcome {
    struct port_ref ref;
    uint32_t block;
    int error;
    uint16_t status;
};

struct congestion {
    struct sm *sm;
    struct scheduler *scheduler;
    struct programmer *programmer;
    const struct table *for_switch, *for_adapter;
    const struct cow_vec *examined; /* The nodes as last looked at: only changes need a look. */
    const struct cow_map *pending_ports; /* By packed port. */
    ARRAY(struct outcome) outcomes;
    enum { STOPPED, RUNNING, SWEEP_PUT_OFF /* Until the batch under way has ended. */ } state;
    unsigned batch;
    int64_t patient_until_us; /* 0 once a round has no reason to wait. */
    int64_t record_us, retry_us;
    int64_t daily_retry_at_ms;
};

static struct cow_key key_of(struct port_ref ref)
{
    return (struct cow_key){0, port_ref_pack(ref)};
}

static struct pending *edit_pending(struct congestion *congestion, struct port_ref ref)
{
    struct cow_entry *entry = cow_map_put(&congestion->pending_ports, key_of(ref));

    if (!entry->object)
        entry->object = cow_new(sizeof(struct pending), NULL);
    struct pending *pending = cow_edit(&entry->object);

    pending->ref = ref;
    return pending;
}

static const struct table *wanted_by(const struct congestion *congestion, const struct node *node)
{
    return node->type == IB_SWITCH ? congestion->for_switch : congestion->for_adapter;
}

static bool is_owed(const struct congestion *congestion, struct port_ref ref)
{
    const struct node *node = subnet_node(congestion->sm->subnet, ref.node);

    return node && node->type != IB_ROUTER && node_port_present(node, ref.port) &&
           !node->ports[ref.port].cc.unavailable &&
           cc_next_block(&node->ports[ref.port], wanted_by(congestion, node), 0) != CC_NO_BLOCK;
}

static bool compose(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet)
{
    const struct sm *sm = ((struct congestion *)context)->sm;
    struct umad_hdr *header = packet;

    (void)attempt;
    if (!sm->may_write)
        return false;
    const struct port *port =
        subnet_port(sm->subnet, (struct port_ref){request->target, request->port});

    if (!port || !port->lid)
        return false;
    *address = (struct ib_address){
        .lid = port->lid,
        .qpn = 1,
        .sl = (uint8_t)sm->config->options.sm_sl,
        .pkey_index = pkey_default_index(subnet_port(sm->subnet, sm->self)),
    };
    header->mgmt_class = UMAD_CLASS_CONG_MGMT;
    header->class_version = CC_CLASS_VERSION;
    cc_fill_set(packet, sm->own_config->options.cc_key, request->data);
    return true;
}

static void answered(void *context, const struct mad_request *request,
                     const struct mad_result *result)
{
    struct congestion *congestion = context;
    const struct write *write = programmer_write(congestion->programmer, request->tag);

    array_push(&congestion->outcomes, (struct outcome){.ref = {write->node, write->port},
                                                       .block = write->block,
                                                       .error = result->error,
                                                       .status = result->status});
    congestion->record_us = MIN(congestion->record_us, congestion->sm->now_us + BATCH_US);
    if (result->reply && congestion->patient_until_us)
        congestion->patient_until_us = congestion->sm->now_us + PATIENCE_US;
    programmer_answered(congestion->programmer, request->tag,
                        result->error ? WRITE_FAILED_PORT : WRITE_CONFIRMED);
}

static void send_write(struct sm *sm, const struct write *write, size_t index)
{
    const struct options *options = &sm->config->options;
    const struct node *node = subnet_node(sm->subnet, write->node);

    if (index == 0)
        sm->congestion->patient_until_us = sm->now_us + PATIENCE_US;
    scheduler_submit(
        sm->congestion->scheduler,
        &(struct mad_request){.target = write->node,
                              .port = write->port,
                              .method = UMAD_METHOD_SET,
                              .attribute = node ? cc_attribute(node->type, write->block) : 0,
                              .modifier = cc_modifier(write->block),
                              .timeout_ms = (uint16_t)options->transaction_timeout,
                              .retries = (uint8_t)options->transaction_retries,
                              .data = write->data,
                              .tag = index,
                              .done = answered});
}

static void committed(struct sm *sm, bool durable)
{
    programmer_committed(sm->congestion->programmer, durable);
}

struct congestion *congestion_new(struct sm *sm)
{
    struct congestion *congestion = xcalloc(1, sizeof(*congestion));

    congestion->sm = sm;
    congestion->programmer = programmer_new(sm);
    congestion->scheduler = scheduler_new(SCHEDULER_CONGESTION, &sm->env.transport,
                                          &(struct scheduler_hooks){congestion, compose});
    congestion->record_us = congestion->retry_us = congestion->daily_retry_at_ms = NEVER;
    return congestion;
}

void congestion_free(struct congestion *congestion)
{
    programmer_free(congestion->programmer);
    scheduler_free(congestion->scheduler);
    cow_release(congestion->for_switch);
    cow_release(congestion->for_adapter);
    cow_release(congestion->examined);
    cow_release(congestion->pending_ports);
    array_free(&congestion->outcomes);
    free(congestion);
}

static void back_off(struct congestion *congestion, struct pending *pending, unsigned status)
{
    const struct sm *sm = congestion->sm;
    int64_t wait_us = FIRST_BACK_OFF_US << MIN(pending->errors, (unsigned)MOST_DOUBLINGS);

    pending->errors++;
    pending->retry_us = sm->now_us + wait_us;
    congestion->retry_us = MIN(congestion->retry_us, pending->retry_us);
    log_warn("port 0x%016" PRIx64 " (%s) refused its congestion control settings with status "
             "0x%04x; check the cc_ options against what it can do; trying again in %" PRId64 " s",
             subnet_port(sm->subnet, pending->ref)->guid, port_label(sm->subnet, pending->ref).text,
             status, wait_us / US_PER_S);
}

static void record_outcome(struct congestion *congestion, const struct outcome *outcome)
{
    struct sm *sm = congestion->sm;
    const struct node *node = subnet_node(sm->subnet, outcome->ref.node);
    struct pending *pending = edit_pending(congestion, outcome->ref);

    if (!node)
        return;
    if (outcome->error == 0 || outcome->error == -EREMOTEIO)
        cc_note_reply(sm->subnet, outcome->ref, wanted_by(congestion, node), outcome->block,
                      outcome->status);
    else if (outcome->error == -ETIMEDOUT && congestion->state != STOPPED &&
             cc_reachable(sm->subnet, sm->self, outcome->ref))
        cc_note_timeout(sm->subnet, outcome->ref, sm->now_at_ms);
    if (!is_owed(congestion, outcome->ref))
        cow_map_remove(&congestion->pending_ports, key_of(outcome->ref));
    else if (outcome->error == -EREMOTEIO)
        back_off(congestion, pending, outcome->status);
}

static void record_outcomes(struct congestion *congestion)
{
    struct sm *sm = congestion->sm;

    if (congestion->outcomes.n && sm->subnet && sm->state == IB_SM_MASTER) {
        journal_aside_begin(sm);
        for_each_item (outcome, &congestion->outcomes)
            record_outcome(congestion, outcome);
        journal_aside_end(sm, "congestion control");
        journal_sync(sm, NULL);
    }
    array_free(&congestion->outcomes);
    congestion->record_us = NEVER;
}

/* Gives a turn to the ports whose back-off is over and, at a sweep, to those that have none. */
static void give_turns(struct congestion *congestion, bool is_sweep)
{
    struct sm *sm = congestion->sm;
    bool put_off = congestion->state == SWEEP_PUT_OFF;
    struct outbox out = {0};

    if (programmer_busy(congestion->programmer)) {
        congestion->state = SWEEP_PUT_OFF;
        return;
    }
    const struct cow_map *pending_ports = cow_retain(congestion->pending_ports);

    congestion->state = RUNNING;
    congestion->retry_us = NEVER;
    for_each_entry (entry, pending_ports) {
        const struct pending *pending = entry->object;
        struct port_ref ref = pending->ref;
        bool due =
            pending->retry_us || (is_sweep && !(put_off && pending->batch == congestion->batch));

        if (!is_owed(congestion, ref)) {
            cow_map_remove(&congestion->pending_ports, entry->key);
        } else if (pending->retry_us > sm->now_us) {
            congestion->retry_us = MIN(congestion->retry_us, pending->retry_us);
        } else if (due && cc_reachable(sm->subnet, sm->self, ref)) {
            struct pending *turn = edit_pending(congestion, ref);

            turn->batch = congestion->batch + 1;
            turn->retry_us = 0;
            cc_plan(sm->subnet, ref, wanted_by(congestion, subnet_node(sm->subnet, ref.node)),
                    &out);
        }
    }
    cow_release(pending_ports);
    congestion->batch++;
    programmer_start(
        congestion->programmer, &out,
        (struct carrier){send_write, committed, SCHEDULER_MAX_WINDOW, 1, DISK_FOR_INTENT});
}

static void examine_node(void *context, size_t id, const void *old, const void *new)
{
    struct congestion *congestion = context;
    const struct node *node = new;

    (void)old;
    if (!node)
        return;
    for_each_port (number, node) {
        struct port_ref ref = {(node_id)id, (uint8_t)number};

        if (!node_is_end_port(node, number))
            break;
        congestion->daily_retry_at_ms =
            MIN(congestion->daily_retry_at_ms, cc_retry_at_ms(&node->ports[number]));
        if (is_owed(congestion, ref))
            edit_pending(congestion, ref);
    }
}

static void examine_changes(struct congestion *congestion)
{
    const struct cow_vec *nodes = cow_retain(congestion->sm->subnet->nodes);

    cow_vec_diff(congestion->examined, nodes, examine_node, congestion);
    cow_replace(&congestion->examined, nodes);
}

/* Forgets the past of every port whose retry time is no later than `by_at_ms`. */
static void try_afresh(struct subnet *subnet, int64_t by_at_ms)
{
    for_each_node (node, subnet)
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};

            if (cc_retry_at_ms(subnet_port(subnet, ref)) <= by_at_ms)
                cc_try_afresh(subnet, ref);
        }
}

static void retry_daily(struct congestion *congestion)
{
    struct sm *sm = congestion->sm;

    journal_aside_begin(sm);
    try_afresh(sm->subnet, sm->now_at_ms);
    journal_aside_end(sm, "congestion control: daily retry of silent ports");
    journal_sync(sm, NULL);
    congestion->daily_retry_at_ms = NEVER;
    cow_replace(&congestion->examined, NULL);
    examine_changes(congestion);
}

static void forget_all(struct congestion *congestion)
{
    congestion_stop(congestion->sm);
    cow_replace(&congestion->examined, NULL);
    cow_replace(&congestion->pending_ports, NULL);
}

static void follow_options(struct congestion *congestion)
{
    const struct cc_options *options = &congestion->sm->config->options.cc;
    const struct table *for_switch = cc_wanted(options, IB_SWITCH);
    const struct table *for_adapter = cc_wanted(options, IB_CA);

    if (!table_equal(for_switch, congestion->for_switch) ||
        !table_equal(for_adapter, congestion->for_adapter)) {
        forget_all(congestion);
        cow_replace(&congestion->for_switch, cow_retain(for_switch));
        cow_replace(&congestion->for_adapter, cow_retain(for_adapter));
    }
    cow_release(for_switch);
    cow_release(for_adapter);
}

void congestion_start(struct sm *sm)
{
    struct congestion *congestion = sm->congestion;
    const struct options *options = &sm->config->options;

    if (!options->congestion_control) {
        forget_all(congestion);
        return;
    }
    follow_options(congestion);
    scheduler_set_windows(congestion->scheduler,
                          MIN(options->cc_max_outstanding_mads, (unsigned)SCHEDULER_MAX_WINDOW), 1);
    congestion->state = RUNNING;
    record_outcomes(congestion);
    examine_changes(congestion);
    if (congestion->daily_retry_at_ms <= sm->now_at_ms)
        retry_daily(congestion);
    give_turns(congestion, true);
}

void congestion_stop(struct sm *sm)
{
    struct congestion *congestion = sm->congestion;

    if (congestion->state == STOPPED)
        return;
    congestion->state = STOPPED;
    congestion->patient_until_us = 0;
    scheduler_cancel(congestion->scheduler);
    programmer_reset(congestion->programmer);
    record_outcomes(congestion);
}

void congestion_port_returned(struct sm *sm, struct port_ref end_port)
{
    struct congestion *congestion = sm->congestion;
    size_t kept = 0;

    /* What it said before it went away no longer holds. */
    if (cow_map_find(congestion->pending_ports, key_of(end_port))) {
        for_each_item (outcome, &congestion->outcomes)
            if (!port_ref_equal(outcome->ref, end_port))
                congestion->outcomes.items[kept++] = *outcome;
        congestion->outcomes.n = kept;
        cow_map_remove(&congestion->pending_ports, key_of(end_port));
    }
    cc_try_afresh(sm->subnet, end_port);
}

void congestion_options_changed(struct sm *sm)
{
    forget_all(sm->congestion);
    try_afresh(sm->subnet, NEVER);
}

void congestion_receive(struct sm *sm, const struct mad *mad)
{
    scheduler_receive(sm->congestion->scheduler, mad, sm->now_us);
}

static int64_t next_deadline(const struct congestion *congestion)
{
    const struct sm *sm = congestion->sm;
    int64_t next_us = congestion->record_us;

    if (!programmer_busy(congestion->programmer) && sm->may_write)
        next_us =
            MIN(next_us, congestion->state == SWEEP_PUT_OFF ? sm->now_us : congestion->retry_us);
    if (congestion->patient_until_us)
        next_us = MIN(next_us, congestion->patient_until_us);
    if (congestion->daily_retry_at_ms != NEVER)
        next_us =
            MIN(next_us, sm->now_us + (congestion->daily_retry_at_ms - sm->now_at_ms) * US_PER_MS);
    return next_us;
}

int64_t congestion_step(struct sm *sm)
{
    struct congestion *congestion = sm->congestion;

    if (congestion->state == STOPPED)
        return NEVER;
    bool was_progressing = congestion_progressing(sm);

    if (congestion->daily_retry_at_ms <= sm->now_at_ms) {
        retry_daily(congestion);
        give_turns(congestion, true);
    } else if (!programmer_busy(congestion->programmer) && sm->may_write &&
               (congestion->state == SWEEP_PUT_OFF || congestion->retry_us <= sm->now_us)) {
        give_turns(congestion, congestion->state == SWEEP_PUT_OFF);
    }

    int64_t next_us = scheduler_step(congestion->scheduler, sm->now_us);
    bool finished = scheduler_load(congestion->scheduler) == 0;
    bool lapsed = congestion->patient_until_us && congestion->patient_until_us <= sm->now_us;

    if (finished || lapsed || congestion->record_us <= sm->now_us)
        record_outcomes(congestion);
    if (finished || lapsed)
        congestion->patient_until_us = 0;
    /* A round may be waiting for this. */
    if (was_progressing && !congestion_progressing(sm))
        return sm->now_us;
    return MIN(next_us, next_deadline(congestion));
}

bool congestion_progressing(const struct sm *sm)
{
    const struct congestion *congestion = sm->congestion;

    return programmer_state(congestion->programmer) == PROGRAMMER_COMMITTING ||
           congestion->patient_until_us;
}
