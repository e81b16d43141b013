/* The database writer's thread, its disk's delay, and the replication connection. */
#include "sim/process.h"

#include "sqlsm/base/log.h"
#include "sqlsm/store/reader.h"
#include "support/subnet_compare.h"

#define DIAL_US MILLISECONDS(100)
enum { REPORT_US = 20, HEARTBEAT_LIMIT = 256 }; /* A longer frame holds something to write. */

/* An error would stay in the mirror, so it is enough to look now and then, and before a takeover.
 */
static void check_mirror(struct sim_sm *sm, const struct db_writer_event *event)
{
    const struct subnet *fresh = NULL;

    if (sm->disk_state != DISK_SOUND ||
        (event->pair.connected && hash_u64((uint64_t)sim_now_us(sm->sim)) % 8))
        return;
    struct store_reader *reader = sim_borrow_reader(sm);
    const char *difference = store_reader_load(reader, &fresh) == 0
                                 ? subnet_difference(event->subnet, fresh)
                                 : "being readable";

    sim_return_reader(sm, reader);
    cow_release(fresh);
    if (difference)
        sim_fail(sm->sim, "the mirror on %s differs from its rows in %s", sm->port->device->name,
                 difference);
}

static void report(void *context, const struct db_writer_event *event)
{
    if (event->news == DB_WRITER_MIRRORED)
        check_mirror(((struct process *)context)->sm, event);
    struct message *message = message_new(MESSAGE_EVENT, NULL, 0);

    message->event = *event;
    thread_post(context, OWNER, message, REPORT_US);
}

static void tell_partner(const struct process *process, struct message *message)
{
    struct sim_sm *partner = process->sm->partner;

    if (partner && partner->process)
        thread_post(partner->process, SOCKET, message, partner->sim->connection_us);
    else
        message_free(message);
}

static void send_frame(void *context, const void *frame, size_t size)
{
    struct process *process = context;
    struct message *message = message_new(MESSAGE_FRAME, frame, size);

    message->needs_disk = size > HEARTBEAT_LIMIT;
    if (process->sm->sim->connection == SIM_CONNECTION_CLOSED)
        message_free(message);
    else
        tell_partner(process, message);
}

static void close_connection(void *context)
{
    struct process *process = context;

    if (process->connection != UNCONNECTED)
        tell_partner(process, message_new(MESSAGE_CONNECTION_DOWN, NULL, 0));
    process->connection = UNCONNECTED;
}

void writer_thread_submit(void *context, struct db_writer_request *request)
{
    struct process *process = context;
    struct message *message = message_new(MESSAGE_REQUEST, NULL, 0);

    trace_request(process->sm, request);
    message->request = request;
    message->needs_disk = request->verb == DB_WRITER_COMMIT || request->verb == DB_WRITER_LOAD;
    process->sm->commits += request->verb == DB_WRITER_COMMIT && request->changes.n;
    thread_post(process, DB_WRITER, message, 0);
}

static void deliver(struct process *process, struct message *message)
{
    struct db_writer *db_writer = process->sm->db_writer;

    if (message->kind == MESSAGE_REQUEST) {
        db_writer_submit(db_writer, message->request);
        message->request = NULL;
    } else if (message->kind == MESSAGE_CONNECTION_UP) {
        process->connection = CONNECTED;
        db_writer_connected(db_writer);
    } else if (process->connection == CONNECTED && message->kind == MESSAGE_FRAME) {
        db_writer_receive(db_writer, message->bytes, message->size);
    } else if (process->connection == CONNECTED) {
        process->connection = UNCONNECTED;
        db_writer_disconnected(db_writer);
    }
    message_free(message);
}

/* The thread sleeps once for all that is queued, and then does it in no time. */
static void wait_for_disk(struct process *process)
{
    for (struct message *at = process->threads[DB_WRITER].queue; at; at = at->next)
        at->needs_disk = false;
    process->disk_busy_until_us = process->clock->now_us + process->sm->commit_us;
}

static void run_db_writer(void *context)
{
    struct process *process = context;
    struct message *const *queue = &process->threads[DB_WRITER].queue;
    int64_t now_us = process->clock->now_us;

    if (!process_may_run(process))
        return;
    if (now_us >= process->disk_busy_until_us && *queue && (*queue)->needs_disk)
        wait_for_disk(process);
    if (now_us < process->disk_busy_until_us) {
        thread_wake(process, DB_WRITER, process->disk_busy_until_us);
        return;
    }
    while (*queue && !(*queue)->needs_disk) {
        if ((*queue)->kind == MESSAGE_EXIT) {
            db_writer_step(process->sm->db_writer);
            db_writer_say_goodbye(process->sm->db_writer);
            process_end(process->sm, DISK_SOUND);
            return;
        }
        deliver(process, thread_take(process, DB_WRITER));
    }
    int64_t next_us = db_writer_step(process->sm->db_writer);

    thread_wake(process, DB_WRITER, *queue ? now_us : MAX(next_us, now_us + 1));
}

static bool is_deaf(const struct sim_sm *sm)
{
    const struct sim *sim = sm->sim;

    return sim->connection == SIM_CONNECTION_STALLED ||
           sim->connection ==
               (sm == sim->sms.items[0] ? SIM_CONNECTION_FIRST_DEAF : SIM_CONNECTION_SECOND_DEAF);
}

/* The kernel's part: it goes on while the process is frozen. */
static void run_socket(void *context)
{
    struct process *process = context;
    struct message *message;

    while (!is_deaf(process->sm) && (message = thread_take(process, SOCKET)))
        thread_post(process, DB_WRITER, message, 0);
}

static bool can_connect(const struct sim_sm *sm)
{
    return sm->life == SIM_RUNNING && sm->process->connection == UNCONNECTED &&
           !sm->process->threads[SOCKET].queue;
}

static void accept_connection(struct process *process)
{
    process->connection = CONNECTING;
    thread_post(process, DB_WRITER, message_new(MESSAGE_CONNECTION_UP, NULL, 0), 0);
}

static void run_dialer(void *context)
{
    struct process *process = context;
    struct sim_sm *sm = process->sm;

    if (!sm->partner)
        return;
    if (sm->sim->connection == SIM_CONNECTION_UP && can_connect(sm) && can_connect(sm->partner)) {
        accept_connection(process);
        accept_connection(sm->partner->process);
    }
    thread_wake(process, DIALER, process->clock->now_us + DIAL_US);
}

bool writer_thread_start(struct process *process, const struct config *config)
{
    struct sim_sm *sm = process->sm;
    struct db_writer_env env = {.context = process,
                                .now_us = process_now_us,
                                .now_at_ms = process_now_at_ms,
                                .report = report,
                                .send_frame = send_frame,
                                .close_connection = close_connection,
                                .db_file = sm->db_path,
                                .vfs = sm->vfs ? sm->vfs : fault_vfs_name(sm->disk),
                                .migrations = sm->migrations,
                                .port_guid = sm->port->guid,
                                .boot_id = hash_u64(sm->port->guid) + sm->power_cuts};
    char *error = NULL;

    process->threads[DB_WRITER].timer = (struct timer){.fire = run_db_writer, .context = process};
    process->threads[SOCKET].timer = (struct timer){.fire = run_socket, .context = process};
    process->threads[DIALER].timer = (struct timer){.fire = run_dialer, .context = process};
    if (db_writer_open(&env, config, &sm->db_writer, &error) != 0) {
        log_error("%s", error);
        free(error);
        return false;
    }
    thread_wake(process, DB_WRITER, process->clock->now_us);
    thread_wake(process, DIALER, process->clock->now_us + MILLISECONDS(2));
    return true;
}

void writer_thread_end(struct process *process)
{
    close_connection(process);
    db_writer_close(process->sm->db_writer);
    process->sm->db_writer = NULL;
}

void sim_set_disk(struct sim_sm *sm, enum disk_fault fault)
{
    static const char *const names[] = {"is sound", "hiccups", "fails", "is full"};

    sim_remark(sm->sim, "the disk of %s %s", sm->port->device->name, names[fault]);
    sm->disk_state = fault == DISK_HICCUP ? DISK_SOUND : fault;
    fault_vfs_set(sm->disk, fault);
}

void sim_set_clock(struct sim_sm *sm, int64_t error_ms)
{
    sim_remark(sm->sim, "the clock of %s is off by %lld ms", sm->port->device->name,
               (long long)error_ms);
    sm->clock_error_ms = error_ms;
    if (sm->process) /* The daemon's database writer runs each second. */
        thread_wake(sm->process, DB_WRITER, sm->process->clock->now_us + SECONDS(1));
}

void sim_set_connection(struct sim *sim, enum sim_connection_state state)
{
    static const char *const names[] = {"up", "closed", "stalled", "stalled towards the first SM",
                                        "stalled towards the second SM"};

    sim_remark(sim, "the replication connection is %s", names[state]);
    sim->connection = state;
    for_each_item (sm, &sim->sms) {
        struct process *process = (*sm)->process;

        if (process && state == SIM_CONNECTION_CLOSED)
            thread_post(process, SOCKET, message_new(MESSAGE_CONNECTION_DOWN, NULL, 0), 0);
        else if (process)
            thread_wake(process, SOCKET, process->clock->now_us);
    }
}
