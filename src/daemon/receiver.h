/* The thread that reads the wire, and a way for one other thread to read in its place.
 *   (1) One thread reads at a time.
 *   (2) If the other stops without a word, the wire waits no more than RECEIVER_LOAN_US.
 * Passing each batch of replies from thread to thread would take a sixth of a cold start. */
#pragma once

#include "sqlsm/base/util.h"

enum { RECEIVER_LOAN_US = 2000 };

struct receiver_hooks {
    void *context;
    /* Passes on what has arrived. Returns how many messages, or a negative errno. */
    int (*read)(void *context, int wait_ms);
    void (*broken)(void *context, int number); /* Reads have failed for some seconds. */
};

struct receiver;
NEVER_NULL struct receiver *receiver_start(const struct receiver_hooks *hooks);
void receiver_stop(struct receiver *receiver);

/* Reads on the caller's thread, and returns whether anything came. While the receiver is still in a
 * read of its own this returns false at once, and the caller gets the turn after that. */
bool receiver_borrow(struct receiver *receiver, int wait_ms);
void receiver_give_back(struct receiver *receiver);
