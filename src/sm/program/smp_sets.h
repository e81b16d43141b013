/* The carrier for a round's Sets: sends them as SMPs, through sm->programmer, and puts what each
 * device confirms into the subnet. */
#pragma once

#include "programmer.h"
#include "sqlsm/mgr/link.h"

struct smp_sets {
    /* Says whether the later waves may still be sent. `status` is 0 if no reply came. */
    bool (*failed)(struct sm *sm, const struct write *write, uint16_t status);
    struct link_goal goal;
    bool unrecorded; /* See DISK_NEVER. */
};

/* Takes over the outbox. `sets` must last until the programmer is no longer busy. */
void smp_sets_start(struct sm *sm, struct outbox *out, const struct smp_sets *sets);
