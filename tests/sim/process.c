/* What the daemon does for the core: its threads, and the signals that it is sent. */
#include "sim/process.h"

#include "../../src/daemon/key_file.h"
#include "fabric/model.h"
#include "sqlsm/base/log.h"

#include <utlist.h>

enum { SA_READ_US = 5 };

int64_t process_now_us(void *process)
{
    return ((struct process *)process)->clock->now_us;
}

int64_t process_now_at_ms(void *process)
{
    const struct sim_sm *sm = ((struct process *)process)->sm;

    return sim_now_at_ms(sm->sim) + sm->clock_error_ms;
}

static void log_failure(char *error)
{
    log_error("%s", error);
    free(error);
}

static struct message *copy_mad(const struct mad *mad)
{
    struct message *message = message_new(MESSAGE_MAD, mad->data, MAX(mad->length, IB_MAD_SIZE));

    message->mad = *mad;
    message->mad.data = message->bytes;
    return message;
}

static void dispatch(struct process *process, const struct mad *mad)
{
    switch (sm_thread_for(mad)) {
    case SM_THREAD_POLL:
        sm_answer_poll(process->sm->core, mad);
        break;
    case SM_THREAD_SA_READ:
        sm_queue_sa_read(process->sm->core, mad);
        thread_wake(process, READER, process->clock->now_us + SA_READ_US);
        break;
    default:
        thread_post(process, OWNER, copy_mad(mad), 0);
    }
}

static int send_mad(void *context, const struct mad *mad, int timeout_ms)
{
    struct process *process = context;
    struct transport wire = agent_transport(process->agent);

    trace_sent(process->sm, mad, timeout_ms);
    return transport_send(&wire, mad, timeout_ms);
}

static void receive(void *context, const struct mad *mad)
{
    struct process *process = context;
    bool may_run = process_may_run(process);

    trace_received(process->sm, mad);
    if (may_run && !process->threads[RECEIVER].queue)
        dispatch(process, mad);
    else
        thread_post(process, RECEIVER, copy_mad(mad), 0);
}

static void run_receiver(void *context)
{
    struct process *process = context;

    for (struct message *at; process_may_run(process) && (at = thread_take(process, RECEIVER));) {
        dispatch(process, &at->mad);
        message_free(at);
    }
}

static void run_reader(void *context)
{
    struct process *process = context;

    if (process_may_run(process) && sm_answer_sa_read(process->sm->core))
        thread_wake(process, READER, process->clock->now_us + SA_READ_US);
}

static void start_job(void *context, struct sm_job *job)
{
    struct process *process = context;
    struct message *message = message_new(MESSAGE_JOB, NULL, 0);

    message->job = job;
    thread_post(process, WORKER, message, process->sm->job_us);
}

static void run_worker(void *context)
{
    struct process *process = context;
    struct message *message = process_may_run(process) ? thread_take(process, WORKER) : NULL;

    if (message) {
        message->job->run(message->job);
        thread_post(process, OWNER, message, 0);
    }
}

const struct config *process_load_config(struct sim_sm *sm, char **error)
{
    const struct config *config = sim_load_config(sm, error);

    if (config && config->options.observe) {
        sm->keys = (struct m_key_ring){.keys = {config->options.m_key}, .n = 1};
    } else if (config && key_file_use(sm->db_path, &sm->keys, config->options.m_key, error) != 0) {
        cow_release(config);
        return NULL;
    }
    return config;
}

static void reload(struct sim_sm *sm)
{
    char *error = NULL;
    const struct config *config = process_load_config(sm, &error);

    sm_reload(sm->core, config, &sm->keys, error, 0);
    cow_release(config);
    free(error);
}

static void deliver(struct sim_sm *sm, struct message *message)
{
    switch (message->kind) {
    case MESSAGE_MAD:
        sm_receive(sm->core, &message->mad);
        break;
    case MESSAGE_EVENT:
        trace_event(sm, &message->event);
        sm->pair = message->event.pair;
        sm_db_writer_event(sm->core, &message->event);
        message->event = (struct db_writer_event){0};
        break;
    case MESSAGE_JOB:
        sm_job_done(sm->core, message->job);
        break;
    case MESSAGE_RELOAD:
        reload(sm);
        break;
    default:
        sm_stop(sm->core);
    }
    message_free(message);
}

static void run_owner(void *context)
{
    struct process *process = context;

    if (!process_may_run(process) || process->sm->owner_stuck)
        return;
    for (struct message *message; (message = thread_take(process, OWNER));)
        deliver(process->sm, message);
    int64_t next_us = sm_step(process->sm->core);

    thread_wake(process, OWNER, MAX(next_us, process->clock->now_us + 1));
}

static void reached(void *context, enum sm_milestone milestone)
{
    struct process *process = context;
    struct sim_sm *sm = process->sm;
    char *error;

    trace_milestone(sm, milestone);
    sm->reached[milestone]++;
    if (milestone == SM_SUBNET_UP)
        sm->subnet_up_us = process->clock->now_us;
    if (milestone == SM_SUBNET_UP && sm->sim->said_up)
        sm->sim->said_up(sm->sim->said_up_context, sm);
    if (milestone == SM_M_KEY_SETTLED &&
        key_file_settle(sm->db_path, &sm->keys, sm->keys.keys[0], &error) != 0)
        log_failure(error);
    if (milestone == SM_STOPPED || milestone == SM_FAILED)
        thread_post(process, DB_WRITER, message_new(MESSAGE_EXIT, NULL, 0), 0);
}

static void start_core(struct process *process, const struct config *config)
{
    static void (*const runs[])(void *) = {[RECEIVER] = run_receiver,
                                           [OWNER] = run_owner,
                                           [READER] = run_reader,
                                           [WORKER] = run_worker};
    struct sim_sm *sm = process->sm;

    for (size_t name = 0; name < COUNT_OF(runs); name++)
        process->threads[name].timer = (struct timer){.fire = runs[name], .context = process};
    process->agent = agent_open(sm->port, !config->options.observe, receive, process);
    process->agent->watched = true;
    struct sm_env env = {.context = process,
                         .transport = {send_mad, process},
                         .now_us = process_now_us,
                         .now_at_ms = process_now_at_ms,
                         .to_db_writer = writer_thread_submit,
                         .start_job = start_job,
                         .reached = reached,
                         .port_guid = sm->port->guid,
                         .port = sm->port->number};

    sm->process = process;
    sm->life = SIM_RUNNING;
    sm->core = sm_new(&env, config, &sm->keys);
    thread_wake(process, OWNER, process->clock->now_us);
}

void sim_start(struct sim_sm *sm)
{
    char *error = NULL;

    if (sm->life != SIM_DEAD)
        sim_fail(sm->sim, "the SM on %s is already running", sm->port->device->name);
    sim_remark(sm->sim, "start %s", sm->port->device->name);
    sm->sim->speaker = sm;
    const struct config *config =
        key_file_read(sm->db_path, &sm->keys, &error) == 0 ? process_load_config(sm, &error) : NULL;
    struct process *process = xcalloc(1, sizeof(*process));

    process->sm = sm;
    process->clock = &sm->sim->fabric->clock;
    if (config && writer_thread_start(process, config)) {
        start_core(process, config);
    } else {
        if (error)
            log_failure(error);
        sm->reached[SM_FAILED]++;
        free(process);
    }
    cow_release(config);
}

void process_end(struct sim_sm *sm, enum disk_fault how)
{
    struct process *process = sm->process;

    if (!process)
        return;
    sim_remark(sm->sim, "%s on %s",
               how == DISK_SOUND  ? "exit"
               : how == DISK_KILL ? "kill"
                                  : "power cut",
               sm->port->device->name);
    sm->sim->speaker = sm;
    sim_drop_reader(sm);
    sm_free(sm->core);
    if (how != DISK_SOUND)
        fault_vfs_set(sm->disk, how);
    writer_thread_end(process);
    fault_vfs_set(sm->disk, sm->disk_state);
    agent_close(process->agent);
    for (struct thread *thread = process->threads; thread < process->threads + THREADS; thread++) {
        struct message *message, *next;

        timer_stop(process->clock, &thread->timer);
        LL_FOREACH_SAFE (thread->queue, message, next)
            message_free(message);
    }
    free(process);
    sm->process = NULL;
    sm->core = NULL;
    sm->life = SIM_DEAD;
    sm->owner_stuck = false;
    sm->pair = (struct pair_state){0};
}

void sim_kill(struct sim_sm *sm)
{
    process_end(sm, DISK_KILL);
}

void sim_cut_power(struct sim_sm *sm)
{
    process_end(sm, DISK_POWER_CUT);
    sm->power_cuts++;
}

void sim_restart(struct sim_sm *sm)
{
    sim_kill(sm);
    sim_start(sm);
}

static struct process *signalled(struct sim_sm *sm, const char *signal)
{
    if (!sm->process)
        sim_fail(sm->sim, "no SM on %s to %s", sm->port->device->name, signal);
    sim_remark(sm->sim, "%s %s", signal, sm->port->device->name);
    return sm->process;
}

void sim_stop(struct sim_sm *sm)
{
    thread_post(signalled(sm, "stop"), OWNER, message_new(MESSAGE_STOP, NULL, 0), 0);
}

void sim_reload(struct sim_sm *sm)
{
    thread_post(signalled(sm, "reload"), OWNER, message_new(MESSAGE_RELOAD, NULL, 0), 0);
}

void sim_freeze(struct sim_sm *sm)
{
    signalled(sm, "freeze");
    sm->life = SIM_FROZEN;
}

void sim_thaw(struct sim_sm *sm)
{
    struct process *process = signalled(sm, "thaw");
    unsigned first = random_below(&sm->sim->fabric->random, THREADS);

    sm->life = SIM_RUNNING;
    sm->owner_stuck = false;
    for (unsigned i = 0; i < THREADS; i++)
        thread_wake(process, (first + i) % THREADS, process->clock->now_us + i);
}
