/* Whatever may be slow runs in a process of its own, forked for it. A process can be held to limits
 * of time and memory whatever it runs, and its crash costs one reply. The server has one thread, so
 * a worker may use all that it inherits. */
#pragma once

#include "message.h"

#include <sys/queue.h>

#include <event2/event.h>

/* Each kind of work has places of its own, so a flood of one holds up no other. */
struct work_limits {
    unsigned at_once, at_once_for_owner;
    unsigned seconds, mebibytes;
    int niceness;
};

enum { MOST_WAITING = 2048 }; /* Past that, the last of the longest queue is skipped. */

enum work_outcome { WORK_DONE, WORK_TIMED_OUT, WORK_FAILED, WORK_SKIPPED };

struct work {
    /* The caller sets these. */
    const struct work_limits *limits;
    const char *owner;
    const char *source; /* Of an owner's work, the sources take turns. */
    struct reply *reply;
    void *context;
    bool (*is_still_wanted)(void *context); /* Asked when work that had to wait gets its turn. */
    void (*run)(void *context);             /* In the worker. It fills the reply. */
    void (*done)(void *context, enum work_outcome outcome); /* It may free the work. */

    /* The pool's own. */
    TAILQ_ENTRY(work) link;
    struct event *deadline;
    size_t rank;
    pid_t pid;
    bool timed_out;
};

struct workers;
NEVER_NULL struct workers *workers_new(struct event_base *base);
void workers_free(struct workers *pool); /* Kills the workers, and skips all work. */
void workers_submit(struct workers *pool, struct work *work); /* `done` may be called at once. */
