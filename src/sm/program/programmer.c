#include "programmer.h"

#include "intent.h"

#include <assert.h>

struct node_queue {
    uint32_t first, last; /* Writes, plus one. */
    uint8_t in_flight;
    bool failed, one_by_one;
};

struct programmer {
    struct sm *sm;
    struct outbox out;
    struct carrier carrier;
    enum programmer_state state;
    enum { SEND_ALL, SEND_THIS_WAVE, SEND_NO_MORE } limit;
    uint8_t *progress; /* By write: INTENT_ flags. */
    uint32_t *next;    /* By write: the node's next in this wave, plus one. */
    struct node_queue *queues;
    ARRAY(node_id) nodes; /* Of this wave. */
    size_t n_nodes_started, wave_end, n_in_flight, n_answered, first_unanswered;
    uint64_t stamp;
};

struct programmer *programmer_new(struct sm *sm)
{
    struct programmer *programmer = xcalloc(1, sizeof(*programmer));

    programmer->sm = sm;
    return programmer;
}

static void release(struct programmer *programmer, enum programmer_state state)
{
    outbox_free(&programmer->out);
    array_free(&programmer->nodes);
    free(programmer->progress);
    free(programmer->next);
    free(programmer->queues);
    *programmer =
        (struct programmer){.sm = programmer->sm, .state = state, .stamp = programmer->stamp + 1};
}

void programmer_free(struct programmer *programmer)
{
    release(programmer, PROGRAMMER_DONE);
    free(programmer);
}

void programmer_reset(struct programmer *programmer)
{
    if (programmer->state == PROGRAMMER_COMMITTING)
        journal_stop_waiting(programmer->sm, programmer->carrier.committed);
    release(programmer, PROGRAMMER_DONE);
}

static void finish(struct programmer *programmer, enum programmer_state state)
{
    for (size_t i = 0; i < programmer->out.writes.n; i++) {
        const struct write *write = &programmer->out.writes.items[i];

        if (programmer->progress[i] == INTENT_NOTED && !programmer->queues[write->node].failed &&
            subnet_node(programmer->sm->subnet, write->node))
            intent_withdraw(programmer->sm->subnet, write);
    }
    release(programmer, state);
}

static void feed_node(struct programmer *programmer, struct node_queue *queue)
{
    while (queue->first && programmer->limit != SEND_NO_MORE &&
           queue->in_flight < (queue->one_by_one ? 1 : programmer->carrier.writes_per_node)) {
        uint32_t index = queue->first - 1;

        queue->first = programmer->next[index];
        queue->in_flight++;
        programmer->n_in_flight++;
        programmer->progress[index] |= INTENT_SENT;
        programmer->carrier.send(programmer->sm, &programmer->out.writes.items[index], index);
    }
}

static void feed_another_node(struct programmer *programmer)
{
    if (programmer->n_nodes_started < programmer->nodes.n)
        feed_node(programmer,
                  &programmer->queues[programmer->nodes.items[programmer->n_nodes_started++]]);
}

static void start_wave(struct programmer *programmer)
{
    const struct write *writes = programmer->out.writes.items;
    size_t start = programmer->wave_end, end = start;

    if (programmer->limit != SEND_ALL || start == programmer->out.writes.n) {
        finish(programmer, programmer->limit == SEND_ALL ? PROGRAMMER_DONE : PROGRAMMER_CUT_SHORT);
        return;
    }
    programmer->state = PROGRAMMER_SENDING;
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
    for (unsigned i = 0; i < programmer->carrier.nodes_at_once; i++)
        feed_another_node(programmer);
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

void programmer_answered(struct programmer *programmer, size_t index, enum write_fate fate)
{
    const struct write *writes = programmer->out.writes.items;
    struct node_queue *queue = &programmer->queues[writes[index].node];

    assert(programmer->progress[index] & INTENT_SENT && queue->in_flight > 0);
    queue->in_flight--;
    programmer->n_in_flight--;
    programmer->n_answered++;
    queue->failed |= fate != WRITE_CONFIRMED;
    if (fate == WRITE_FAILED_NODE)
        queue->first = 0;
    while (fate == WRITE_FAILED_PORT && queue->first &&
           writes[queue->first - 1].port == writes[index].port)
        queue->first = programmer->next[queue->first - 1];
    release_answered(programmer, index);
    feed_node(programmer, queue);
    if (queue->in_flight == 0)
        feed_another_node(programmer);
    if (programmer->n_in_flight == 0)
        start_wave(programmer);
}

void programmer_committed(struct programmer *programmer, bool durable)
{
    assert(programmer->state == PROGRAMMER_COMMITTING);
    if (durable || programmer->carrier.disk == DISK_NEVER)
        start_wave(programmer);
    else
        finish(programmer, PROGRAMMER_NO_DISK);
}

void programmer_start(struct programmer *programmer, struct outbox *out, struct carrier carrier)
{
    struct sm *sm = programmer->sm;
    size_t n = out->writes.n;

    assert(!programmer_busy(programmer) && sm->state == IB_SM_MASTER);
    programmer->out = *out;
    *out = (struct outbox){0};
    if (n == 0) {
        outbox_free(&programmer->out);
        programmer->state = PROGRAMMER_DONE;
        return;
    }
    programmer->state = PROGRAMMER_COMMITTING;
    programmer->carrier = carrier;
    programmer->stamp++;
    programmer->progress = xcalloc(n, sizeof(*programmer->progress));
    programmer->next = xcalloc(n, sizeof(*programmer->next));
    programmer->queues = xcalloc(sm->subnet->node_limit, sizeof(*programmer->queues));
    /* A block that was dirty already may be so in memory only. */
    if (intent_note(sm->subnet, &programmer->out, programmer->progress) ||
        (journal_failing(sm) && carrier.disk != DISK_FOR_INTENT) ||
        journal_may_hold(sm, intent_is_missing, &programmer->out))
        journal_sync(sm, carrier.committed);
    else
        start_wave(programmer);
}

void programmer_end_with_wave(struct programmer *programmer)
{
    programmer->limit = MAX(programmer->limit, SEND_THIS_WAVE);
}

void programmer_interrupt(struct programmer *programmer)
{
    if (programmer_busy(programmer))
        programmer->limit = SEND_NO_MORE;
}

enum programmer_state programmer_state(const struct programmer *programmer)
{
    return programmer->state;
}

bool programmer_busy(const struct programmer *programmer)
{
    return programmer->state >= PROGRAMMER_COMMITTING;
}

const struct write *programmer_write(const struct programmer *programmer, size_t index)
{
    return &programmer->out.writes.items[index];
}

const struct write *programmer_unsent(const struct programmer *programmer, node_id node,
                                      const struct write *after)
{
    const struct write *writes = programmer->out.writes.items;
    uint32_t next = after ? programmer->next[after - writes] : programmer->queues[node].first;

    return next ? &writes[next - 1] : NULL;
}

size_t programmer_backlog(const struct programmer *programmer)
{
    return programmer->out.writes.n - programmer->n_answered;
}

uint64_t programmer_stamp(const struct programmer *programmer)
{
    return programmer->stamp;
}
