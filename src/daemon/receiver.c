#include "receiver.h"

#include "clock.h"
#include "mailbox.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    WAIT_MS = 100,
    MOST_FAILURES = 20, /* In a row, WAIT_MS apart: the device has gone. */
};

struct receiver {
    struct receiver_hooks hooks;
    pthread_t thread;
    pthread_mutex_t reading;
    _Atomic int64_t lent_until_us;
    struct mailbox given_back;
    _Atomic bool stopping;
};

static void *receive(void *argument)
{
    struct receiver *receiver = argument;

    for (unsigned failures = 0; !receiver->stopping;) {
        int64_t lent_us = receiver->lent_until_us - clock_now_us(NULL);

        if (lent_us > 0) {
            mailbox_take(&receiver->given_back, lent_us);
            continue;
        }
        pthread_mutex_lock(&receiver->reading);
        int rc = receiver->hooks.read(receiver->hooks.context, WAIT_MS);

        pthread_mutex_unlock(&receiver->reading);
        failures = rc < 0 ? failures + 1 : 0;
        if (failures == MOST_FAILURES)
            receiver->hooks.broken(receiver->hooks.context, -rc);
        if (failures)
            usleep(WAIT_MS * 1000);
    }
    return NULL;
}

struct receiver *receiver_start(const struct receiver_hooks *hooks)
{
    struct receiver *receiver = xcalloc(1, sizeof(*receiver));

    receiver->hooks = *hooks;
    pthread_mutex_init(&receiver->reading, NULL);
    mailbox_init(&receiver->given_back, sizeof(char));
    thread_start(&receiver->thread, "receiver", receive, receiver);
    return receiver;
}

void receiver_stop(struct receiver *receiver)
{
    receiver->stopping = true;
    pthread_join(receiver->thread, NULL);
    mailbox_destroy(&receiver->given_back);
    pthread_mutex_destroy(&receiver->reading);
    free(receiver);
}

bool receiver_borrow(struct receiver *receiver, int wait_ms)
{
    receiver->lent_until_us = clock_now_us(NULL) + RECEIVER_LOAN_US;
    if (pthread_mutex_trylock(&receiver->reading) != 0)
        return false;
    int n = receiver->hooks.read(receiver->hooks.context, wait_ms);

    pthread_mutex_unlock(&receiver->reading);
    if (n <= 0)
        receiver_give_back(receiver);
    return n > 0;
}

void receiver_give_back(struct receiver *receiver)
{
    if (atomic_exchange(&receiver->lent_until_us, 0))
        mailbox_put(&receiver->given_back, &(char){0}, 1);
}
