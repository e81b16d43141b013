#include "sim/process.h"

#include <string.h>
#include <utlist.h>

struct message *message_new(enum message_kind kind, const void *bytes, size_t size)
{
    struct message *message = xcalloc(1, sizeof(*message) + size);

    message->kind = kind;
    message->size = size;
    if (size)
        memcpy(message->bytes, bytes, size);
    return message;
}

void message_free(struct message *message)
{
    db_writer_event_drop(&message->event);
    if (message->request)
        db_writer_request_free(message->request);
    free(message);
}

void thread_wake(struct process *process, enum thread_name name, int64_t at_us)
{
    struct timer *timer = &process->threads[name].timer;

    if (at_us != INT64_MAX && (!timer->place || at_us < timer->at_us))
        timer_start(process->clock, timer, at_us - process->clock->now_us);
}

void thread_post(struct process *process, enum thread_name name, struct message *message,
                 int64_t delay_us)
{
    message->due_us = process->clock->now_us + delay_us;
    DL_APPEND(process->threads[name].queue, message);
    thread_wake(process, name, message->due_us);
}

struct message *thread_take(struct process *process, enum thread_name name)
{
    struct message *first = process->threads[name].queue;

    if (first && first->due_us > process->clock->now_us) {
        thread_wake(process, name, first->due_us);
        return NULL;
    }
    if (first)
        DL_DELETE(process->threads[name].queue, first);
    return first;
}

bool process_may_run(struct process *process)
{
    process->sm->sim->speaker = process->sm;
    return process->sm->life == SIM_RUNNING;
}

bool process_has_work(const struct process *process)
{
    for (unsigned name = OWNER; name <= DB_WRITER; name++)
        for (const struct message *at = process->threads[name].queue; at; at = at->next)
            if (at->kind != MESSAGE_MAD && at->kind != MESSAGE_FRAME)
                return true;
    return false;
}
