#include "programmer.h"

#include "../io/journal.h"
#include "../io/smp.h"
#include "../serve/serve.h"
#include "intent.h"
#include "sqlsm/mgr/qos.h"
#include "sqlsm/plan/plan.h"

#include <infiniband/umad_types.h>

/* Few nodes are written at a time, so that a commit finds few half-written tables to copy. */
enum { NODES_AT_ONCE = 256, WRITES_PER_NODE = 4 };

struct node_queue {
    uint32_t first, last; /* Writes, plus one. */
    uint8_t in_flight;
    bool failed, one_by_one;
};

struct programmer {
    struct outbox out;
    struct programmer_hooks hooks;
    enum programmer_outcome outcome;
    bool interrupted, last_wave;
    uint8_t *progress; /* By write: INTENT_ flags. */
    uint32_t *next;    /* By write: the node's next in this wave, plus one. */
    struct node_queue *queues;
    ARRAY(node_id) nodes; /* Of this wave. */
    size_t n_nodes_started, wave_end, n_in_flight, n_answered, first_unanswered;
    uint64_t stamp;
};

struct programmer *programmer_new(void)
{
    struct programmer *programmer = xcalloc(1, sizeof(*programmer));

    programmer->outcome = PROGRAMMER_DONE;
    return programmer;
}

static void release(struct programmer *programmer, enum programmer_outcome outcome)
{
    outbox_free(&programmer->out);
    array_free(&programmer->nodes);
    free(programmer->progress);
    free(programmer->next);
    free(programmer->queues);
    *programmer = (struct programmer){.outcome = outcome, .stamp = programmer->stamp + 1};
}

void programmer_free(struct programmer *programmer)
{
    release(programmer, PROGRAMMER_DONE);
    free(programmer);
}

void programmer_reset(struct sm *sm)
{
    release(sm->programmer, PROGRAMMER_DONE);
}

static void finish(struct sm *sm, enum programmer_outcome outcome)
{
    struct programmer *programmer = sm->programmer;

    for (size_t i = 0; i < programmer->out.writes.n; i++) {
        const struct write *write = &programmer->out.writes.items[i];

        if (programmer->progress[i] == INTENT_NOTED && !programmer->queues[write->node].failed)
            intent_withdraw(sm->subnet, write);
    }
    release(programmer, outcome);
}

static bool confirm(struct sm *sm, const struct write *write, const uint8_t *reply)
{
    struct programmer *programmer = sm->programmer;

    if (!plan_confirm(&programmer->hooks.goal, sm->subnet, write, reply, sm->now_at_ms))
        return false;
    /* A wildcard has covered blocks that the node's later writes are still to change. */
    for (uint32_t later = programmer->queues[write->node].first; write->wildcard && later;
         later = programmer->next[later - 1])
        if (programmer->out.writes.items[later - 1].kind == write->kind)
            qos_apply_sl2vl(sm->subnet, &programmer->out.writes.items[later - 1], BLOCK_DIRTY);
    return true;
}

static mad_done answered;

static void feed_node(struct sm *sm, struct node_queue *queue)
{
    struct programmer *programmer = sm->programmer;

    while (queue->first && !programmer->interrupted &&
           queue->in_flight < (queue->one_by_one ? 1 : WRITES_PER_NODE)) {
        uint32_t index = queue->first - 1;
        const struct write *write = &programmer->out.writes.items[index];

        queue->first = programmer->next[index];
        queue->in_flight++;
        programmer->n_in_flight++;
        programmer->progress[index] |= INTENT_SENT;
        /* The host's joins can overtake the reply. */
        if (write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_CLIENT_REREGISTER))
            serve_port_reregisters(sm, (struct port_ref){write->node, write->port});
        smp_set(sm, write, answered, index);
    }
}

static void feed_another_node(struct sm *sm)
{
    struct programmer *programmer = sm->programmer;

    if (programmer->n_nodes_started < programmer->nodes.n)
        feed_node(sm, &programmer->queues[programmer->nodes.items[programmer->n_nodes_started++]]);
}

static void start_wave(struct sm *sm)
{
    struct programmer *programmer = sm->programmer;
    const struct write *writes = programmer->out.writes.items;
    size_t start = programmer->wave_end, end = start;

    if (programmer->interrupted || programmer->last_wave || start == programmer->out.writes.n) {
        finish(sm, programmer->interrupted || programmer->last_wave ? PROGRAMMER_CUT_SHORT
                                                                    : PROGRAMMER_DONE);
        return;
    }
    programmer->nodes.n = programmer->n_nodes_started = 0;
    for (; end < programmer->out.writes.n && writes[end].wave == writes[start].wave; end++) {
        struct node_queue *queue = &programmer->queues[writes[end].node];

        if (queue->first) {
            programmer->next[queue->last - 1] = (uint32_t)end + 1;
        } else {
            queue->first = (uint32_t)end + 1;
            array_push(&programmer->nodes, writes[end].node);
        }
        queue->last = (uint32_t)end + 1;
        queue->one_by_one |= writes[end].wildcard != 0;
    }
    programmer->wave_end = end;
    for (unsigned i = 0; i < MAX(NODES_AT_ONCE, sm->own_config->options.max_wire_smps); i++)
        feed_another_node(sm);
}

/* In a cold start the outbox is as large as all the tables, which can grow into its place. */
static void release_answered(struct programmer *programmer, size_t index)
{
    programmer->progress[index] |= INTENT_ANSWERED;
    while (programmer->first_unanswered < programmer->out.writes.n &&
           programmer->progress[programmer->first_unanswered] & INTENT_ANSWERED)
        programmer->first_unanswered++;
    outbox_release_data(&programmer->out, programmer->first_unanswered);
}

/* An Armed port becomes Active by itself when data reaches it, and a retry finds the state that it
 * asks for. A port refuses a change to the state that it is in. */
static bool may_be_there_already(const struct write *write, const struct mad_request *request,
                                 const struct mad_result *result)
{
    return request->method == UMAD_METHOD_SET && write->kind == WRITE_PORT_INFO &&
           ib_get(write->data, PI_STATE) >= IB_ARMED &&
           result->status == UMAD_STATUS_INVALID_ATTR_VALUE;
}

static void answered(void *context, const struct mad_request *request,
                     const struct mad_result *result)
{
    struct sm *sm = context;
    struct programmer *programmer = sm->programmer;
    const struct write *write = &programmer->out.writes.items[request->tag];
    struct node_queue *queue = &programmer->queues[write->node];
    const uint8_t *reply = smp_answer(sm, request, result);
    bool read_back = request->method == UMAD_METHOD_GET;

    if (may_be_there_already(write, request, result)) {
        smp_get_port_info(sm, smp_port(request), answered, request->tag);
        return;
    }
    queue->in_flight--;
    programmer->n_in_flight--;
    programmer->n_answered++;
    if (!reply || !confirm(sm, write, reply)) {
        queue->failed = true;
        if (!sm_lease_is_fresh(sm))
            programmer->interrupted = true;
        else
            programmer->last_wave |= !programmer->hooks.failed(
                sm, write, read_back ? UMAD_STATUS_INVALID_ATTR_VALUE : result->status);
        /* The rest would only time out in turn, or build on a wildcard that was not taken. */
        if (!result->reply || write->wildcard)
            queue->first = 0;
    }
    release_answered(programmer, request->tag);
    feed_node(sm, queue);
    if (queue->in_flight == 0)
        feed_another_node(sm);
    if (programmer->n_in_flight == 0)
        start_wave(sm);
}

static void intent_committed(struct sm *sm, bool durable)
{
    if (durable || sm->programmer->hooks.unrecorded)
        start_wave(sm);
    else
        finish(sm, PROGRAMMER_NO_DISK);
}

void programmer_start(struct sm *sm, struct outbox *out, const struct programmer_hooks *hooks)
{
    struct programmer *programmer = sm->programmer;
    size_t n = out->writes.n;

    programmer->out = *out;
    *out = (struct outbox){0};
    if (n == 0) {
        outbox_free(&programmer->out);
        programmer->outcome = PROGRAMMER_DONE;
        return;
    }
    programmer->outcome = PROGRAMMER_BUSY;
    programmer->hooks = *hooks;
    programmer->stamp++;
    programmer->progress = xcalloc(n, sizeof(*programmer->progress));
    programmer->next = xcalloc(n, sizeof(*programmer->next));
    programmer->queues = xcalloc(sm->subnet->node_limit, sizeof(*programmer->queues));
    paths_note_sets(sm, true);
    /* A block that was in doubt already may be so in memory only. */
    if (intent_note(sm->subnet, &programmer->out, programmer->progress) || journal_failing(sm) ||
        journal_may_hold(sm, intent_is_missing, &programmer->out))
        journal_sync(sm, intent_committed);
    else
        start_wave(sm);
}

void programmer_interrupt(struct sm *sm)
{
    sm->programmer->interrupted = sm->programmer->outcome == PROGRAMMER_BUSY;
}

enum programmer_outcome programmer_outcome(const struct sm *sm)
{
    return sm->programmer->outcome;
}

size_t programmer_backlog(const struct sm *sm)
{
    return sm->programmer->out.writes.n - sm->programmer->n_answered;
}

uint64_t programmer_stamp(const struct sm *sm)
{
    return sm->programmer->stamp;
}
