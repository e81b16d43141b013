/* The light sweep, which finds what no trap has reported: it reads each switch's SwitchInfo, polls
 * the other SMs, and tries again whatever has failed. */
#pragma once

#include "../core.h"

NEVER_NULL struct sweep *sweep_new(void);
void sweep_free(struct sweep *sweep);
void sweep_reset(struct sm *sm);

void sweep_interrupt(struct sm *sm); /* Its reads have been cancelled. */
void sweep_round_ended(struct sm *sm);
int64_t sweep_step(struct sm *sm);
