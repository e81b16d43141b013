/* A port has one request out at a time, and its first failure ends its turn: so a silent port
 * counts one timeout a sweep, and one that lacks the feature hears of it once. */
#include "congestion.h"
#include "../io/journal.h"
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
struct debt {
    struct cow cow;
    struct port_ref ref;
    bool due;  /* To be asked once the intent is durable. */
    bool busy; /* A request is out, or its outcome is yet to be recorded. */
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
    const struct table *for_switch, *for_adapter;
    const struct cow_vec *examined; /* The nodes as last looked at: only changes need a look. */
    const struct cow_map *debts;    /* By packed port. */
    ARRAY(struct outcome) outcomes;
    bool running, syncing, launch_wanted;
    int64_t patient_until_us; /* 0 once a round has no reason to wait. */
    int64_t record_us, retry_us;
    int64_t daily_retry_at_ms;
};

static struct cow_key debt_key(struct port_ref ref)
{
    return (struct cow_key){0, port_ref_pack(ref)};
}

static struct debt *edit_debt(struct congestion *congestion, struct port_ref ref)
{
    struct cow_entry *entry = cow_map_put(&congestion->debts, debt_key(ref));

    if (!entry->object)
        entry->object = cow_new(sizeof(struct debt), NULL);
    struct debt *debt = cow_edit(&entry->object);

    debt->ref = ref;
    return debt;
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

static mad_done answered;

static void ask(struct congestion *congestion, struct port_ref ref, uint32_t from_block)
{
    const struct options *options = &congestion->sm->config->options;
    const struct node *node = subnet_node(congestion->sm->subnet, ref.node);
    const struct table *want = node ? wanted_by(congestion, node) : NULL;
    int block = want ? cc_next_block(&node->ports[ref.port], want, from_block) : CC_NO_BLOCK;

    if (block == CC_NO_BLOCK)
        return;
    scheduler_submit(congestion->scheduler,
                     &(struct mad_request){.target = ref.node,
                                           .port = ref.port,
                                           .method = UMAD_METHOD_SET,
                                           .attribute = cc_attribute(node->type, block),
                                           .modifier = cc_modifier(block),
                                           .timeout_ms = (uint16_t)options->transaction_timeout,
                                           .retries = (uint8_t)options->transaction_retries,
                                           .data = table_block(want, block),
                                           .tag = block,
                                           .done = answered});
}

static void answered(void *context, const struct mad_request *request,
                     const struct mad_result *result)
{
    struct congestion *congestion = context;
    struct outcome outcome = {.ref = {request->target, request->port},
                              .block = (uint32_t)request->tag,
                              .error = result->error,
                              .status = result->status};

    array_push(&congestion->outcomes, outcome);
    congestion->record_us = MIN(congestion->record_us, congestion->sm->now_us + BATCH_US);
    if (result->reply && congestion->patient_until_us)
        congestion->patient_until_us = congestion->sm->now_us + PATIENCE_US;
    if (result->error == 0)
        ask(congestion, outcome.ref, outcome.block + 1);
}

struct congestion *congestion_new(struct sm *sm)
{
    struct congestion *congestion = xcalloc(1, sizeof(*congestion));

    congestion->sm = sm;
    congestion->scheduler = scheduler_new(SCHEDULER_CONGESTION, &sm->env.transport,
                                          &(struct scheduler_hooks){congestion, compose});
    congestion->record_us = congestion->retry_us = congestion->daily_retry_at_ms = NEVER;
    return congestion;
}

void congestion_free(struct congestion *congestion)
{
    scheduler_free(congestion->scheduler);
    cow_release(congestion->for_switch);
    cow_release(congestion->for_adapter);
    cow_release(congestion->examined);
    cow_release(congestion->debts);
    array_free(&congestion->outcomes);
    free(congestion);
}

static void back_off(struct congestion *congestion, struct debt *debt, unsigned status)
{
    const struct sm *sm = congestion->sm;
    int64_t wait_us = FIRST_BACK_OFF_US << MIN(debt->errors, (unsigned)MOST_DOUBLINGS);

    debt->errors++;
    debt->retry_us = sm->now_us + wait_us;
    congestion->retry_us = MIN(congestion->retry_us, debt->retry_us);
    log_warn("port 0x%016" PRIx64 " (%s) refused its congestion control settings with status "
             "0x%04x; check the cc_ options against what it can do; trying again in %" PRId64 " s",
             subnet_port(sm->subnet, debt->ref)->guid, port_label(sm->subnet, debt->ref).text,
             status, wait_us / US_PER_S);
}

static void record_outcome(struct congestion *congestion, const struct outcome *outcome)
{
    struct sm *sm = congestion->sm;
    const struct node *node = subnet_node(sm->subnet, outcome->ref.node);
    struct debt *debt = edit_debt(congestion, outcome->ref);

    if (outcome->error)
        debt->busy = false;
    if (!node)
        return;
    if (outcome->error == 0 || outcome->error == -EREMOTEIO)
        cc_note_reply(sm->subnet, outcome->ref, wanted_by(congestion, node), outcome->block,
                      outcome->status);
    else if (outcome->error == -ETIMEDOUT && congestion->running &&
             cc_reachable(sm->subnet, sm->self, outcome->ref))
        cc_note_timeout(sm->subnet, outcome->ref, sm->now_at_ms);
    if (!is_owed(congestion, outcome->ref))
        cow_map_remove(&congestion->debts, debt_key(outcome->ref));
    else if (outcome->error == -EREMOTEIO)
        back_off(congestion, debt, outcome->status);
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

static bool intent_is_durable(const struct congestion *congestion, struct port_ref ref)
{
    const struct subnet *durable = journal_durable(congestion->sm);
    const struct node *node = durable ? subnet_node(durable, ref.node) : NULL;

    return !node || !cc_contradicts(&node->ports[ref.port], wanted_by(congestion, node));
}

static void launch(struct congestion *congestion)
{
    const struct cow_map *debts = cow_retain(congestion->debts);

    for_each_entry (entry, debts) {
        const struct debt *seen = entry->object;

        if (!seen->due || !is_owed(congestion, seen->ref) ||
            !intent_is_durable(congestion, seen->ref))
            continue;
        struct debt *debt = edit_debt(congestion, seen->ref);

        debt->due = false;
        debt->busy = true;
        debt->retry_us = 0;
        ask(congestion, debt->ref, 0);
        congestion->patient_until_us = congestion->sm->now_us + PATIENCE_US;
    }
    cow_release(debts);
    congestion->launch_wanted = false;
}

static void intent_committed(struct sm *sm, bool durable)
{
    sm->congestion->syncing = false;
    sm->congestion->launch_wanted = durable && sm->congestion->running;
}

/* Gives a turn to the ports whose back-off is over and, at a sweep, to those that have none. */
static void give_turns(struct congestion *congestion, bool is_sweep)
{
    struct sm *sm = congestion->sm;
    const struct cow_map *debts = cow_retain(congestion->debts);
    bool needs_intent = false;

    congestion->retry_us = NEVER;
    for_each_entry (entry, debts) {
        const struct debt *debt = entry->object;
        struct port_ref ref = debt->ref;

        if (debt->busy)
            continue;
        if (!is_owed(congestion, ref)) {
            cow_map_remove(&congestion->debts, entry->key);
        } else if (debt->retry_us > sm->now_us) {
            congestion->retry_us = MIN(congestion->retry_us, debt->retry_us);
        } else if ((is_sweep || debt->retry_us) && cc_reachable(sm->subnet, sm->self, ref)) {
            cc_make_changes_dirty(sm->subnet, ref,
                                  wanted_by(congestion, subnet_node(sm->subnet, ref.node)));
            needs_intent |= !intent_is_durable(congestion, ref);
            edit_debt(congestion, ref)->due = true;
            congestion->launch_wanted = true;
        }
    }
    cow_release(debts);
    if (needs_intent) {
        congestion->syncing = true;
        journal_sync(sm, intent_committed);
    }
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
            edit_debt(congestion, ref);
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
    cow_replace(&congestion->debts, NULL);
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
    congestion->running = true;
    record_outcomes(congestion);
    examine_changes(congestion);
    if (congestion->daily_retry_at_ms <= sm->now_at_ms)
        retry_daily(congestion);
    give_turns(congestion, true);
}

void congestion_stop(struct sm *sm)
{
    struct congestion *congestion = sm->congestion;

    if (!congestion->running)
        return;
    congestion->running = congestion->syncing = congestion->launch_wanted = false;
    congestion->patient_until_us = 0;
    scheduler_cancel(congestion->scheduler);
    record_outcomes(congestion);

    const struct cow_map *debts = cow_retain(congestion->debts);

    for_each_entry (entry, debts) {
        struct debt *debt = edit_debt(congestion, port_ref_unpack(entry->key.low));

        debt->busy = debt->due = false;
    }
    cow_release(debts);
}

void congestion_port_returned(struct sm *sm, struct port_ref end_port)
{
    struct congestion *congestion = sm->congestion;
    size_t kept = 0;

    /* What it said before it went away no longer holds. */
    if (cow_map_find(congestion->debts, debt_key(end_port))) {
        for_each_item (outcome, &congestion->outcomes)
            if (!port_ref_equal(outcome->ref, end_port))
                congestion->outcomes.items[kept++] = *outcome;
        congestion->outcomes.n = kept;
        cow_map_remove(&congestion->debts, debt_key(end_port));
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
    int64_t next_us = MIN(congestion->record_us, congestion->retry_us);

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

    if (!congestion->running)
        return NEVER;
    bool was_progressing = congestion_progressing(sm);

    if (congestion->daily_retry_at_ms <= sm->now_at_ms) {
        retry_daily(congestion);
        give_turns(congestion, true);
    } else if (congestion->retry_us <= sm->now_us) {
        give_turns(congestion, false);
    }
    if (congestion->launch_wanted && !congestion->syncing && sm->may_write)
        launch(congestion);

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

    return congestion->syncing || congestion->launch_wanted || congestion->patient_until_us;
}
