/* The light sweep, which finds what no trap has reported: it reads each switch's SwitchInfo,
 * polls the other SMs, and tries again whatever has failed.
 *   (1) It starts only on a master whose first round has ended, and while round_quiet holds.
 *   (2) What it finds, it asks a discovery to read. It also ends the registrations of
 *       ports that have been away for too long. */
#pragma once

#include "../core.h"

NEVER_NULL struct sweep *sweep_new(void);
void sweep_free(struct sweep *sweep);
void sweep_reset(struct sm *sm);

void sweep_interrupt(struct sm *sm); /* Its reads have been cancelled. */
void sweep_round_ended(struct sm *sm);
int64_t sweep_step(struct sm *sm);
