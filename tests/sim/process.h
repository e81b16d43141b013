/* One run of the daemon. Each of its threads is a queue and a timer. */
#pragma once

#include "sim/sim.h"
#include "sqlsm/ha/db_writer.h"

enum message_kind {
    MESSAGE_MAD,
    MESSAGE_EVENT,
    MESSAGE_JOB,
    MESSAGE_RELOAD,
    MESSAGE_STOP,
    MESSAGE_REQUEST,
    MESSAGE_EXIT,
    MESSAGE_FRAME,
    MESSAGE_CONNECTION_UP,
    MESSAGE_CONNECTION_DOWN,
};

struct message {
    struct message *prev, *next;
    enum message_kind kind;
    int64_t due_us;
    bool needs_disk;
    struct mad mad;
    struct db_writer_event event;
    struct db_writer_request *request;
    struct sm_job *job;
    size_t size;
    _Alignas(8) uint8_t bytes[];
};

struct thread {
    struct timer timer;
    struct message *queue;
};

enum thread_name { RECEIVER, OWNER, READER, WORKER, DB_WRITER, SOCKET, DIALER, THREADS };
enum connection { UNCONNECTED, CONNECTING, CONNECTED };

struct process {
    struct sim_sm *sm;
    struct clock *clock;
    struct agent *agent;
    struct thread threads[THREADS];
    enum connection connection;
    int64_t disk_busy_until_us;
};

/* thread.c */
NEVER_NULL struct message *message_new(enum message_kind kind, const void *bytes, size_t size);
void message_free(struct message *message);
void thread_wake(struct process *process, enum thread_name name,
                 int64_t at_us); /* At the latest. */
void thread_post(struct process *process, enum thread_name name, struct message *message,
                 int64_t delay_us);
/* The next message that is due. If there is none, the thread wakes when there is. */
struct message *thread_take(struct process *process, enum thread_name name);
bool process_may_run(struct process *process); /* If so, the log is now its own. */
bool process_has_work(const struct process *process);

/* process.c */
void process_end(struct sim_sm *sm, enum disk_fault how); /* DISK_SOUND is a clean exit. */
/* The options, with their M_Key safely in the key file. */
const struct config *process_load_config(struct sim_sm *sm, char **error);
int64_t process_now_us(void *process);
int64_t process_now_at_ms(void *process);

/* writer_thread.c */
bool writer_thread_start(struct process *process, const struct config *config);
void writer_thread_end(struct process *process);
void writer_thread_submit(void *process, struct db_writer_request *request);

/* sim.c */
void sim_print_line(const struct sim_line *line);

/* trace.c */
void trace_sent(const struct sim_sm *sm, const struct mad *mad, int timeout_ms);
void trace_received(const struct sim_sm *sm, const struct mad *mad);
void trace_request(const struct sim_sm *sm, const struct db_writer_request *request);
void trace_event(struct sim_sm *sm, const struct db_writer_event *event);
void trace_milestone(const struct sim_sm *sm, enum sm_milestone milestone);

/* files.c */
void sim_drop_reader(struct sim_sm *sm);
/* NULL on failure, with the cause in *error. */
const struct config *sim_load_config(struct sim_sm *sm, char **error);
