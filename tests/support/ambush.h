/* Makes something happen just as an SM sends a certain SMP, which is how a scenario tells a race
 * without depending on timing. It takes the fabric's tap until it has sprung, which it does once.
 */
#pragma once

#include "sim/sim.h"

#include <infiniband/umad_sm.h>

struct ambush {
    unsigned method, attribute;
    const char *target; /* The device that the directed route leads to; NULL for any. */
    unsigned state;     /* The PortState that a Set asks for; 0 for any. */
    void (*spring)(struct fabric *fabric); /* Before the SMP leaves. May be NULL. */
    bool loses_smp;

    struct fabric *fabric;
    bool sprung;
};

void ambush_lay(struct sim *sim, struct ambush *ambush);
/* Lays it, and runs until it has sprung. The SMP is then on its way. */
void ambush_await(struct sim *sim, struct ambush *ambush);
