/* Requests in flight: windows, deadlines and retries.
 *   (1) Each attempt has a transaction id of its own, so a late reply to an earlier one still
 *       counts, and a duplicate is dropped.
 *   (2) One thread makes every call, and runs the callbacks. A result lasts only for its
 *       callback.
 *   (3) A request is copied, but not its `data`, which must last until `done` or a cancel. */
#pragma once

#include "sqlsm/mad/transport.h"

struct mad_request;

struct mad_result {
    int error; /* 0, -ETIMEDOUT, -EHOSTUNREACH if never sent, or -EREMOTEIO for a bad status. */
    uint16_t status;
    unsigned attempt;  /* Which one was answered, from 0. */
    const void *reply; /* The whole MAD; NULL if none came. */
    size_t length;     /* Of the reply. */
};

typedef void mad_done(void *context, const struct mad_request *request,
                      const struct mad_result *result);

struct mad_request {
    uint32_t target; /* A small number. One target's requests leave in order. */
    uint32_t modifier;
    uint16_t attribute, timeout_ms;
    uint8_t method, retries;
    /* It may collide with others at a target that we cannot name yet, so it gets one more attempt,
     * as soon as it is much later than replies have been. Only for what can be repeated. */
    bool hasty;
    /* The rest means nothing to the scheduler. */
    uint8_t port;
    uint8_t first_key, spent_keys; /* Of the M_Keys: a place, and a bit for each not to be tried. */
    bool by_lid;
    const void *data;
    mad_done *then; /* For a `done` that may ask again before it passes the result on. */
    uint64_t tag;
    mad_done *done; /* Called once, never from within scheduler_submit. It may submit more. */
};

struct scheduler_hooks {
    void *context;
    /* Fills in the address, class, class version and payload of one attempt. The rest of the
     * common header is already there. Returns false if the target cannot be reached. */
    bool (*compose)(void *context, const struct mad_request *request, unsigned attempt,
                    struct ib_address *address, void *packet);
};

enum { SCHEDULER_MAX_WINDOW = 4096, SCHEDULER_MAX_ID = 15 };

struct scheduler;

/* Schedulers that share a transport need different ids, from 1 to SCHEDULER_MAX_ID. */
NEVER_NULL struct scheduler *scheduler_new(unsigned id, const struct transport *transport,
                                           const struct scheduler_hooks *hooks);
void scheduler_free(struct scheduler *scheduler);
void scheduler_set_windows(struct scheduler *scheduler, unsigned overall, unsigned per_target);
/* At most so many MADs in any second, retries included. 0, as at first, is no limit. */
void scheduler_set_rate(struct scheduler *scheduler, unsigned per_second);

void scheduler_submit(struct scheduler *scheduler, const struct mad_request *request);
/* Takes a response or a timed-out send. Returns false if it is not this scheduler's. */
bool scheduler_receive(struct scheduler *scheduler, const struct mad *mad, int64_t now_us);
/* Expires what is overdue and sends what fits. Returns the next deadline, or INT64_MAX. */
int64_t scheduler_step(struct scheduler *scheduler, int64_t now_us);
/* Forgets every request, without calling back. */
void scheduler_cancel(struct scheduler *scheduler);
size_t scheduler_load(const struct scheduler *scheduler); /* Queued or in flight. */
