/* The owner's side of the SA: writes in batches, each committed before anyone hears of it. */
#include "parts.h"

#include "../io/journal.h"

#include "sqlsm/base/log.h"
#include "sqlsm/subnet/holdings.h"

#include <assert.h>
#include <string.h>

enum { WRITES_PER_PORT = 4096, WRITES_TOTAL = 65536, BATCH_LIMIT = 4096 };

struct serve *serve_new(struct sm *sm)
{
    struct serve *serve = xcalloc(1, sizeof(*serve));

    serve->readers = readers_new();
    serve->writer = sa_writer_new();
    serve->writes = sa_queue_new(WRITES_PER_PORT, WRITES_TOTAL);
    serve->reporter = sa_reporter_new(SCHEDULER_REPORTS, &sm->env.transport);
    return serve;
}

void serve_free(struct serve *serve)
{
    readers_free(serve->readers);
    sa_writer_free(serve->writer);
    sa_queue_free(serve->writes);
    sa_reporter_free(serve->reporter);
    array_free(&serve->answers);
    cow_release(serve->view);
    cow_release(serve->prepared);
    cow_release(serve->announced_nodes);
    cow_release(serve->ports_gone);
    free(serve);
}

static struct sa_writer *begin_writing(struct sm *sm)
{
    sa_writer_begin(sm->serve->writer, sm->subnet, sm->config, sm->now_at_ms);
    return sm->serve->writer;
}

void serve_stop(struct sm *sm)
{
    struct serve *serve = sm->serve;

    readers_publish(serve->readers, NULL);
    cow_replace(&serve->view, NULL);
    cow_replace(&serve->announced_nodes, NULL);
    cow_replace(&serve->ports_gone, NULL);
    sa_queue_clear(serve->writes);
    array_free(&serve->answers);
    serve->committing = serve->tables_wanted = false;
    serve->n_group_events = 0;
    sa_writer_free(serve->writer);
    serve->writer = sa_writer_new();
    sa_reporter_free(serve->reporter);
    serve->reporter = sa_reporter_new(SCHEDULER_REPORTS, &sm->env.transport);
}

void serve_start(struct sm *sm, const struct subnet *snapshot)
{
    struct serve *serve = sm->serve;

    /* Besides keeping the indexes current, this lets go of the tables of older snapshots. */
    sa_writer_end(begin_writing(sm));
    if (!serve->view)
        cow_replace(&serve->announced_nodes, cow_retain(snapshot->nodes));
    cow_replace(&serve->view, sa_view_new(serve->view ? serve->view : serve->prepared, snapshot,
                                          sm->config, sm->self));
    cow_replace(&serve->prepared, NULL);
    readers_publish(serve->readers, serve->view);
}

void serve_prepare(struct sm *sm, const struct subnet *snapshot)
{
    struct serve *serve = sm->serve;

    cow_replace(&serve->prepared, sa_view_new(serve->prepared, snapshot, sm->config, sm->self));
}

bool serve_is_serving(const struct sm *sm)
{
    return sm->serve->view != NULL;
}

void serve_publish(struct sm *sm, const struct subnet *snapshot)
{
    if (serve_is_serving(sm))
        serve_start(sm, snapshot);
}

void serve_receive(struct sm *sm, const struct mad *mad)
{
    struct serve *serve = sm->serve;

    if (mad->timed_out || !sa_is_write(mad->data)) {
        scheduler_receive(sa_reporter_scheduler(serve->reporter), mad, sm->now_us);
        return;
    }
    if (sm->state != IB_SM_MASTER || !sm->subnet || mad->length < SA_HEADER_SIZE)
        return;
    struct sa_request request = serve_request_of(mad, sm->env.now_us(sm->env.context));

    request.pkey = sa_pkey_at(subnet_port(sm->subnet, sm->self), mad->address.pkey_index);
    if (!sa_queue_push(serve->writes, serve_source_of(sm->subnet, &request), &request))
        log_warn("dropped an SA request from LID %u: too many are waiting", request.address.lid);
}

static void send_answers(struct sm *sm)
{
    for_each_item (answer, &sm->serve->answers)
        transport_send(&sm->env.transport,
                       &(struct mad){.address = answer->address,
                                     .data = &answer->packet,
                                     .length = sizeof(answer->packet)},
                       0);
}

static void report_groups(struct serve *serve)
{
    struct sa_group_events *events = sa_writer_events(serve->writer);

    if (serve->n_group_events == 0)
        return;
    for (size_t i = 0; serve->view && i < serve->n_group_events; i++)
        sa_report_group(serve->reporter, serve->view, &events->list.items[i]);
    events->list.n -= serve->n_group_events;
    memmove(events->list.items, events->list.items + serve->n_group_events,
            events->list.n * sizeof(*events->list.items));
}

/* If the commit failed, hosts hear nothing and ask again. */
static void batch_committed(struct sm *sm, bool durable)
{
    struct serve *serve = sm->serve;

    if (!serve->committing)
        return;
    if (durable && sm->may_write) {
        send_answers(sm);
        report_groups(serve);
    }
    array_free(&serve->answers);
    serve->committing = false;
    serve->tables_wanted |= serve->tables_touched;
}

static void answer_waiting(struct sm *sm, struct sa_writer *writer, bool may_promise)
{
    struct serve *serve = sm->serve;
    struct sa_request request;
    struct sa_reply reply;

    for (unsigned n = 0; n < BATCH_LIMIT && sa_queue_pop(serve->writes, &request); n++) {
        if (serve_is_stale(sm->config, &request, sm->now_us))
            continue;
        if (may_promise)
            sa_write(writer, &request, &reply);
        else
            sa_write_nothing_new(writer, journal_durable(sm), &request, &reply);
        if (reply.length)
            array_push(&serve->answers, (struct answer){request.address, reply.packet});
    }
}

static void run_batch(struct sm *sm)
{
    struct serve *serve = sm->serve;

    assert(sm->may_write && !serve->committing && !serve->answers.n);
    journal_aside_begin(sm);
    const struct subnet *before = subnet_snapshot(sm->subnet);
    struct sa_writer *writer = begin_writing(sm);

    answer_waiting(sm, writer, true);
    sa_expire(writer);
    sa_writer_end(writer);
    serve->tables_touched =
        sm->subnet->groups != before->groups || sm->subnet->nodes != before->nodes;
    cow_release(before);
    journal_aside_end(sm, "%s", sa_writer_cause(writer).text);
    serve->n_group_events = sa_writer_events(writer)->list.n;
    serve->committing = true;
    journal_sync(sm, batch_committed);
}

static void refuse_new_promises(struct sm *sm)
{
    struct sa_writer *writer = begin_writing(sm);

    answer_waiting(sm, writer, false);
    sa_writer_end(writer);
    send_answers(sm);
    array_free(&sm->serve->answers);
}

static int64_t next_expiry_us(const struct sm *sm)
{
    int64_t at_ms = sa_next_expiry_at_ms(sm->serve->writer);

    return at_ms ? sm->now_us + (at_ms - sm->now_at_ms) * US_PER_MS : NEVER;
}

/* Whatever keeps a batch from starting ends with an event, and so with another step. */
static int64_t step_writes(struct sm *sm, bool may_promise)
{
    struct serve *serve = sm->serve;

    if (serve->committing || !may_promise)
        return NEVER;
    if (journal_failing(sm)) {
        while (sa_queue_length(serve->writes))
            refuse_new_promises(sm);
        return NEVER;
    }
    if (!sa_queue_length(serve->writes) && !sa_writer_events(serve->writer)->list.n &&
        next_expiry_us(sm) > sm->now_us)
        return next_expiry_us(sm);
    if (!journal_idle(sm))
        return NEVER;
    run_batch(sm);
    return sm->now_us;
}

int64_t serve_step(struct sm *sm, bool may_promise)
{
    int64_t writes_us = step_writes(sm, may_promise);
    int64_t reports_us = scheduler_step(sa_reporter_scheduler(sm->serve->reporter), sm->now_us);

    return MIN(writes_us, reports_us);
}

bool serve_idle(const struct sm *sm)
{
    return !sm->serve->committing && sa_queue_length(sm->serve->writes) == 0;
}

static const struct port *port_in_service(const struct node *node, unsigned number)
{
    if (!node || number > node->n_ports || !node_port_present(node, number) ||
        !node->ports[number].lid)
        return NULL;
    return number == 0 || port_state(&node->ports[number]) == IB_ACTIVE ? &node->ports[number]
                                                                        : NULL;
}

static void announce_node(void *context, size_t id, const void *old, const void *new)
{
    struct serve *serve = context;
    const struct node *node = new ? new : old;
    unsigned last = node->type == IB_SWITCH ? 0 : node->n_ports;

    for (unsigned number = 0; number <= last; number++) {
        const struct port *was = port_in_service(old, number), *is = port_in_service(new, number);
        struct cow_key key = port_ref_key((struct port_ref){(node_id)id, (uint8_t)number});
        bool stayed = was && is && was->guid == is->guid && !cow_map_find(serve->ports_gone, key);

        if (was && !stayed)
            sa_report_port(serve->reporter, serve->view, was, false);
        if (is && !stayed)
            sa_report_port(serve->reporter, serve->view, is, true);
    }
}

void serve_subnet_up(struct sm *sm)
{
    struct serve *serve = sm->serve;

    if (!serve->view)
        return;
    const struct subnet *subnet = serve->view->subnet;

    if (cow_map_count(subnet->subscriptions))
        cow_vec_diff(serve->announced_nodes, subnet->nodes, announce_node, serve);
    cow_replace(&serve->announced_nodes, cow_retain(subnet->nodes));
    cow_replace(&serve->ports_gone, NULL);
}

void serve_forward_trap(struct sm *sm, const uint8_t notice[IB_SMP_DATA_SIZE])
{
    if (sm->serve->view)
        sa_report_trap(sm->serve->reporter, sm->serve->view, notice);
}

void serve_announce_again(struct sm *sm, struct port_ref end_port)
{
    cow_map_put(&sm->serve->ports_gone, port_ref_key(end_port));
}

void serve_port_gone(struct sm *sm, struct port_ref end_port)
{
    struct sa_writer *writer = begin_writing(sm);

    sa_port_gone(writer, end_port);
    sa_writer_end(writer);
    serve_announce_again(sm, end_port);
}

void serve_port_reregisters(struct sm *sm, struct port_ref end_port)
{
    struct sa_writer *writer = begin_writing(sm);

    sa_port_reregisters(writer, end_port);
    sa_writer_end(writer);
}

struct sa_writer *serve_writer(const struct sm *sm)
{
    return sm->serve->writer;
}

bool serve_wants_tables(const struct sm *sm)
{
    return sm->serve->tables_wanted;
}

void serve_tables_planned(struct sm *sm)
{
    sm->serve->tables_wanted = false;
}
