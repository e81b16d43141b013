/* Sends an outbox: records the intent durably, sends wave by wave, and puts what each device
 * confirms into the subnet. */
#pragma once

#include "../core.h"
#include "sqlsm/mgr/link.h"

NEVER_NULL struct programmer *programmer_new(void);
void programmer_free(struct programmer *programmer);
void programmer_reset(struct sm *sm); /* After the scheduler has been cancelled. */

struct programmer_hooks {
    /* Says whether the later waves may still be sent. `status` is 0 if no reply came. */
    bool (*failed)(struct sm *sm, const struct write *write, uint16_t status);
    struct link_goal goal;
    bool unrecorded; /* The sentinels are off, so send even if the intent cannot be committed. */
};

enum programmer_outcome {
    PROGRAMMER_BUSY,
    PROGRAMMER_DONE,
    PROGRAMMER_CUT_SHORT, /* By a failure, or by programmer_interrupt. */
    PROGRAMMER_NO_DISK,   /* Nothing was sent. */
};

/* Takes over the outbox, and leaves it empty. */
void programmer_start(struct sm *sm, struct outbox *out, const struct programmer_hooks *hooks);
/* Sends no more, and ends once the Sets in flight have. */
void programmer_interrupt(struct sm *sm);
enum programmer_outcome programmer_outcome(const struct sm *sm);
size_t programmer_backlog(const struct sm *sm); /* Writes not yet answered. */
/* It changes whenever a block may have, so an unchanged one shows that a read raced with no Set. */
uint64_t programmer_stamp(const struct sm *sm);
