/* Queues between threads. Any thread may put, and never waits for the one that takes. */
#pragma once

#include "sqlsm/base/util.h"

#include <pthread.h>

struct mail {
    void *items;
    size_t n, capacity;
};

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    size_t item_size;
    struct mail waiting, taken;
    bool closed;
};

#define NO_LIMIT SIZE_MAX

void mailbox_init(struct mailbox *box, size_t item_size);
void mailbox_destroy(struct mailbox *box);

/* Copies the item, unless `limit` are waiting already. One wake may follow many adds. */
bool mailbox_add(struct mailbox *box, const void *item, size_t limit);
void mailbox_wake(struct mailbox *box);
bool mailbox_put(struct mailbox *box, const void *item, size_t limit); /* Adds and wakes. */

/* Everything that is waiting, or nothing after `wait_us`. It lasts until the next take. */
struct mail mailbox_take(struct mailbox *box, int64_t wait_us);

/* A thread that hands each item of its mailbox to a function. */
struct worker {
    struct mailbox box;
    void (*handle)(void *context, void *item);
    void *context;
    pthread_t thread;
};

void thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
/* The mailbox must have been initialised, and may hold items already. */
void worker_start(struct worker *worker, const char *name, void (*handle)(void *, void *),
                  void *context);
void worker_stop(struct worker *worker); /* After the last item. Destroys the mailbox. */
/* Likewise, or false if it has not ended by then. It may be called again. */
bool worker_stop_within(struct worker *worker, unsigned seconds);
