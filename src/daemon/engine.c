#include "engine.h"

#include "clock.h"
#include "db_writer_thread.h"
#include "mailbox.h"
#include "receiver.h"
#include "sqlsm/base/heap.h"
#include "sqlsm/base/log.h"
#include "sqlsm/config/guid2lid.h"

#include <errno.h>
#include <infiniband/umad_types.h>
#include <string.h>

enum {
    REQUESTS_WAITING = 32768, /* For the owner. Answers to its own requests are never dropped. */
    POLLS_WAITING = 256,
    RECEIVE_BURST = 64,
    MANY_SMPS = 64,
    WIRE_WAIT_US = 1000, /* The least that libibumad can wait. */
    LONGEST_SLEEP_US = 1000000,
};

struct packet {
    struct mad mad;
    void *table; /* All of an SA's long reply, on the heap; else NULL. */
    _Alignas(uint64_t) uint8_t data[IB_MAD_SIZE];
};

struct event {
    enum {
        EVENT_MAD,
        EVENT_DB_WRITER,
        EVENT_JOB_DONE,
        EVENT_RELOAD,
        EVENT_REREAD,
        EVENT_COMMAND,
        EVENT_STOP
    } kind;
    union {
        struct packet packet;
        struct db_writer_event db_writer;
        struct sm_job *job;
        struct {
            const struct config *config;
            struct m_key_ring keys;
            char *error;
            int64_t uid;
            enum document_kind kind;
        } reload;
        struct {
            const struct command *what;
            sm_command_done *done;
            void *context;
        } command;
    };
};

struct engine {
    const struct config *config; /* The first one. */
    struct local_port port;
    struct db_writer_thread *db_writer;
    struct wire *wire;
    struct sm *sm;
    engine_listener *listener;
    void *context;
    engine_relay *relay;
    void *relay_context;

    struct mailbox events;
    struct worker polls, sa_reads, jobs;
    struct receiver *receiver;
    pthread_t owner;
    uint64_t m_key; /* The owner's. */
    _Atomic bool finished;
    _Atomic int64_t last_step_us;
};

static void post(struct engine *engine, const struct event *event)
{
    mailbox_put(&engine->events, event, NO_LIMIT);
}

static void pack(struct packet *packet, const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    packet->mad = *mad;
    packet->table = NULL;
    memcpy(packet->data, mad->data, IB_MAD_SIZE);
    if (mad->length > IB_MAD_SIZE && (header->method & UMAD_METHOD_RESP_MASK))
        packet->table = memcpy(xcalloc(1, mad->length), mad->data, mad->length);
    else
        packet->mad.length = MIN(mad->length, IB_MAD_SIZE);
}

static const struct mad *unpack(struct packet *packet)
{
    packet->mad.data = packet->table ? packet->table : packet->data;
    return &packet->mad;
}

static enum sm_thread sort_mad(struct engine *engine, const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;
    bool awaited = mad->timed_out || (header->method & UMAD_METHOD_RESP_MASK);
    enum sm_thread thread = sm_thread_for(mad);
    struct event event;

    if (thread == SM_THREAD_SA_READ) {
        sm_queue_sa_read(engine->sm, mad);
        return thread;
    }
    event.kind = EVENT_MAD;
    pack(&event.packet, mad);
    if (thread == SM_THREAD_POLL)
        mailbox_put(&engine->polls.box, &event.packet, POLLS_WAITING);
    else if (!mailbox_add(&engine->events, &event, awaited ? NO_LIMIT : REQUESTS_WAITING))
        log_warn("requests arrive faster than they are served: dropped one from LID %u",
                 mad->address.lid);
    return thread;
}

/* Takes all that has arrived before waking another thread, which makes its batches larger. */
static int receive_burst(void *context, int wait_ms)
{
    struct engine *engine = context;
    unsigned threads = 0;
    struct mad mad;
    int rc = 0, n = 0;

    for (; n < RECEIVE_BURST && (rc = wire_receive(engine->wire, n ? 0 : wait_ms, &mad)) == 0; n++)
        threads |= 1u << sort_mad(engine, &mad);
    if (threads & 1u << SM_THREAD_SA_READ)
        mailbox_put(&engine->sa_reads.box, &(char){0}, 1);
    if (threads & 1u << SM_THREAD_OWNER)
        mailbox_wake(&engine->events);
    return rc == 0 || rc == -EAGAIN ? n : rc;
}

static void reached(void *context, enum sm_milestone milestone)
{
    struct engine *engine = context;

    if (milestone == SM_STOPPED || milestone == SM_FAILED)
        engine->finished = true;
    engine->listener(engine->context, milestone, milestone == SM_M_KEY_SETTLED ? engine->m_key : 0);
}

static void wire_broken(void *context, int number)
{
    struct engine *engine = context;

    log_error("cannot receive from %s port %u: %s; was the adapter reset or removed?",
              engine->port.device, engine->port.number, strerror(number));
    reached(engine, SM_FAILED);
}

static void answer_poll(void *context, void *item)
{
    sm_answer_poll(((struct engine *)context)->sm, unpack(item));
}

static void answer_sa_reads(void *context, void *item)
{
    struct engine *engine = context;

    (void)item;
    while (!engine->finished && sm_answer_sa_read(engine->sm))
        continue;
}

static void run_job(void *context, void *item)
{
    struct sm_job *job = *(struct sm_job **)item;

    job->run(job);
    post(context, &(struct event){.kind = EVENT_JOB_DONE, .job = job});
}

static void start_job(void *context, struct sm_job *job)
{
    mailbox_put(&((struct engine *)context)->jobs.box, &job, NO_LIMIT);
}

static void to_db_writer(void *context, struct db_writer_request *request)
{
    db_writer_thread_submit(((struct engine *)context)->db_writer, request);
}

static void from_db_writer(void *context, const struct db_writer_event *event)
{
    struct engine *engine = context;

    if (event->news == DB_WRITER_ASKED || event->news == DB_WRITER_REPLIED)
        engine->relay(engine->relay_context, event);
    else
        post(engine, &(struct event){.kind = EVENT_DB_WRITER, .db_writer = *event});
}

static void drop_event(struct event *event)
{
    if (event->kind == EVENT_MAD) {
        free(event->packet.table);
    } else if (event->kind == EVENT_DB_WRITER) {
        db_writer_event_drop(&event->db_writer);
    } else if (event->kind == EVENT_RELOAD || event->kind == EVENT_REREAD) {
        cow_release(event->reload.config);
        free(event->reload.error);
    } else if (event->kind == EVENT_COMMAND) {
        event->command.done(
            event->command.context,
            &(struct command_result){.outcome = COMMAND_UNAVAILABLE,
                                     .text = "sqlsmd is stopping; nothing was changed"});
    }
}

static void deliver(struct engine *engine, struct event *event)
{
    switch (event->kind) {
    case EVENT_MAD:
        sm_receive(engine->sm, unpack(&event->packet));
        drop_event(event);
        break;
    case EVENT_DB_WRITER:
        sm_db_writer_event(engine->sm, &event->db_writer);
        break;
    case EVENT_JOB_DONE:
        sm_job_done(engine->sm, event->job);
        break;
    case EVENT_RELOAD:
        engine->m_key = event->reload.keys.keys[0];
        sm_reload(engine->sm, event->reload.config, &event->reload.keys, event->reload.error,
                  event->reload.uid);
        drop_event(event);
        break;
    case EVENT_REREAD:
        engine->m_key = event->reload.keys.keys[0];
        sm_files_reread(engine->sm, event->reload.config, &event->reload.keys, event->reload.kind);
        drop_event(event);
        break;
    case EVENT_COMMAND:
        sm_command(engine->sm, event->command.what, event->command.done, event->command.context);
        break;
    case EVENT_STOP:
        sm_stop(engine->sm);
        break;
    }
}

/* Amid many SMPs the next event is nearly always a reply, so the owner waits on the wire itself. */
static struct mail await_events(struct engine *engine, int64_t wait_us)
{
    if (sm_smps_outstanding(engine->sm) < MANY_SMPS || (wait_us > 0 && wait_us < WIRE_WAIT_US))
        receiver_give_back(engine->receiver);
    else if (receiver_borrow(engine->receiver, wait_us > 0 ? WIRE_WAIT_US / 1000 : 0))
        wait_us = 0;
    return mailbox_take(&engine->events, MIN(wait_us, LONGEST_SLEEP_US));
}

static void *own(void *argument)
{
    struct engine *engine = argument;

    while (!engine->finished) {
        heap_follow_growth();
        int64_t wake_us = sm_step(engine->sm), now_us = clock_now_us(NULL);

        engine->last_step_us = now_us;
        if (engine->finished)
            break;

        struct mail mail = await_events(engine, wake_us - now_us);
        for (size_t i = 0; i < mail.n; i++)
            deliver(engine, (struct event *)mail.items + i);
    }
    return NULL;
}

static int64_t owner_alive_us(void *engine)
{
    return engine_last_step_us(engine);
}

int engine_open(const struct config *config, const struct local_port *port, engine_relay *relay,
                void *relay_context, struct engine **out, char **error)
{
    struct engine *engine = xcalloc(1, sizeof(*engine));
    int rc;

    engine->config = cow_retain(config);
    engine->port = *port;
    engine->relay = relay;
    engine->relay_context = relay_context;
    engine->last_step_us = clock_now_us(NULL);
    mailbox_init(&engine->events, sizeof(struct event));
    rc = db_writer_thread_start(config, port->guid, from_db_writer, owner_alive_us, engine,
                                &engine->db_writer, error);
    if (rc != 0)
        engine_close(engine);
    *out = rc == 0 ? engine : NULL;
    return rc;
}

static void suggest_lid(void *sm, uint64_t port_guid, unsigned lid)
{
    sm_suggest_lid(sm, port_guid, lid);
}

int engine_take_port(struct engine *engine, char **error)
{
    if (engine->config->options.observe)
        return wire_open_read_only(&engine->port, READ_ONLY_NO_EXCEPTION, &engine->wire, error);
    return wire_open(&engine->port, &engine->wire, error);
}

void engine_start(struct engine *engine, const struct m_key_ring *keys, engine_listener *listener,
                  void *context)
{
    const struct sm_env env = {
        .context = engine,
        .transport = wire_transport(engine->wire),
        .now_us = clock_now_us,
        .now_at_ms = clock_now_at_ms,
        .to_db_writer = to_db_writer,
        .start_job = start_job,
        .reached = reached,
        .port_guid = engine->port.guid,
        .port = engine->port.number,
    };
    engine->listener = listener;
    engine->context = context;
    engine->m_key = keys->keys[0];
    engine->last_step_us = clock_now_us(NULL);
    engine->sm = sm_new(&env, engine->config, keys);
    guid2lid_read(engine->config, suggest_lid, engine->sm);

    mailbox_init(&engine->polls.box, sizeof(struct packet));
    mailbox_init(&engine->sa_reads.box, sizeof(char));
    mailbox_init(&engine->jobs.box, sizeof(struct sm_job *));
    worker_start(&engine->polls, "polls", answer_poll, engine);
    worker_start(&engine->sa_reads, "sa", answer_sa_reads, engine);
    worker_start(&engine->jobs, "job", run_job, engine);
    engine->receiver = receiver_start(&(struct receiver_hooks){engine, receive_burst, wire_broken});
    thread_start(&engine->owner, "owner", own, engine);
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    if (engine->sm)
        pthread_join(engine->owner, NULL);
    if (engine->wire && !engine->config->options.observe)
        wire_resign(engine->wire);
    db_writer_thread_stop(engine->db_writer);
    if (engine->sm) {
        receiver_stop(engine->receiver);
        worker_stop(&engine->polls);
        worker_stop(&engine->sa_reads);
        worker_stop(&engine->jobs);
        sm_free(engine->sm);
    }

    struct mail mail = mailbox_take(&engine->events, 0);
    for (size_t i = 0; i < mail.n; i++)
        drop_event((struct event *)mail.items + i);
    mailbox_destroy(&engine->events);
    wire_free(engine->wire);
    cow_release(engine->config);
    free(engine);
}

void engine_reload(struct engine *engine, const struct config *config,
                   const struct m_key_ring *keys, char *error, int64_t uid)
{
    post(engine,
         &(struct event){.kind = EVENT_RELOAD, .reload = {config, *keys, error, .uid = uid}});
}

void engine_files_reread(struct engine *engine, const struct config *config,
                         const struct m_key_ring *keys, enum document_kind kind)
{
    post(engine, &(struct event){.kind = EVENT_REREAD, .reload = {config, *keys, .kind = kind}});
}

void engine_command(struct engine *engine, const struct command *command, sm_command_done *done,
                    void *context)
{
    post(engine, &(struct event){.kind = EVENT_COMMAND, .command = {command, done, context}});
}

void engine_tell_db_writer(struct engine *engine, struct db_writer_request *request)
{
    to_db_writer(engine, request);
}

void engine_ask_to_stop(struct engine *engine)
{
    post(engine, &(struct event){.kind = EVENT_STOP});
}

int64_t engine_last_step_us(const struct engine *engine)
{
    return engine->last_step_us;
}
