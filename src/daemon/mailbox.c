#include "mailbox.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void mailbox_init(struct mailbox *box, size_t item_size)
{
    *box = (struct mailbox){.item_size = item_size};
    pthread_mutex_init(&box->lock, NULL);
    pthread_cond_init(&box->filled, NULL);
}

void mailbox_destroy(struct mailbox *box)
{
    free(box->waiting.items);
    free(box->taken.items);
    pthread_cond_destroy(&box->filled);
    pthread_mutex_destroy(&box->lock);
}

bool mailbox_add(struct mailbox *box, const void *item, size_t limit)
{
    struct mail *mail = &box->waiting;

    pthread_mutex_lock(&box->lock);
    bool fits = mail->n < limit;
    if (fits) {
        mail->items = array_room(mail->items, mail->n, &mail->capacity, box->item_size);
        memcpy((char *)mail->items + mail->n++ * box->item_size, item, box->item_size);
    }
    pthread_mutex_unlock(&box->lock);
    return fits;
}

void mailbox_wake(struct mailbox *box)
{
    pthread_cond_signal(&box->filled);
}

bool mailbox_put(struct mailbox *box, const void *item, size_t limit)
{
    bool added = mailbox_add(box, item, limit);

    mailbox_wake(box);
    return added;
}

/* Called with the lock held. */
static struct mail swap_mail(struct mailbox *box)
{
    struct mail full = box->waiting;

    box->waiting = box->taken;
    box->waiting.n = 0;
    box->taken = full;
    return full;
}

struct mail mailbox_take(struct mailbox *box, int64_t wait_us)
{
    pthread_mutex_lock(&box->lock);
    if (box->waiting.n == 0 && wait_us > 0) {
        struct timespec until;

        clock_gettime(CLOCK_MONOTONIC, &until);
        int64_t nanoseconds = until.tv_nsec + wait_us * 1000;
        until.tv_sec += nanoseconds / 1000000000;
        until.tv_nsec = nanoseconds % 1000000000;
        pthread_cond_clockwait(&box->filled, &box->lock, CLOCK_MONOTONIC, &until);
    }
    struct mail mail = swap_mail(box);
    pthread_mutex_unlock(&box->lock);
    return mail;
}

void thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    int number = pthread_create(thread, NULL, run, argument);

    if (number != 0) {
        fprintf(stderr, "sqlsmd: cannot start a thread: %s\n", strerror(number));
        abort();
    }
    pthread_setname_np(*thread, name);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct mailbox *box = &worker->box;
    struct mail mail;

    do {
        pthread_mutex_lock(&box->lock);
        while (box->waiting.n == 0 && !box->closed)
            pthread_cond_wait(&box->filled, &box->lock);
        mail = swap_mail(box);
        pthread_mutex_unlock(&box->lock);
        for (size_t i = 0; i < mail.n; i++)
            worker->handle(worker->context, (char *)mail.items + i * box->item_size);
    } while (mail.n > 0);
    return NULL;
}

void worker_start(struct worker *worker, const char *name, void (*handle)(void *, void *),
                  void *context)
{
    worker->handle = handle;
    worker->context = context;
    thread_start(&worker->thread, name, work, worker);
}

static void close_mailbox(struct mailbox *box)
{
    pthread_mutex_lock(&box->lock);
    box->closed = true;
    pthread_mutex_unlock(&box->lock);
    mailbox_wake(box);
}

void worker_stop(struct worker *worker)
{
    close_mailbox(&worker->box);
    pthread_join(worker->thread, NULL);
    mailbox_destroy(&worker->box);
}

bool worker_stop_within(struct worker *worker, unsigned seconds)
{
    enum { POLLS_PER_S = 1000 };

    close_mailbox(&worker->box);
    for (unsigned polls = 0; pthread_tryjoin_np(worker->thread, NULL) != 0; polls++) {
        if (polls >= seconds * POLLS_PER_S)
            return false;
        usleep(1000000 / POLLS_PER_S);
    }
    mailbox_destroy(&worker->box);
    return true;
}
