/* The light sweep, which finds what no trap has reported: it reads each switch's SwitchInfo, polls
 * the other SMs, and tries again whatever has failed. */
#pragma once

#include "core.h"

NEVER_NULL struct sweep *sweep_new(void);
void sweep_free(struct sweep *sweep);
void sweep_reset(struct sm *sm);

enum retry_kind {
    RETRY_SET_ASIDE, /* The node behind the port; the sweep finds these by their notes. */
    RETRY_PORT,
    RETRY_DESCRIPTION,
};
/* Asks for it again at the next sweep, and after twice as many sweeps each time that it fails. */
void sweep_retry(struct sm *sm, enum retry_kind kind, struct port_ref ref);
void sweep_retry_soon(struct sm *sm); /* Starts every back-off afresh. */

void sweep_interrupt(struct sm *sm); /* Its reads have been cancelled. */
void sweep_round_ended(struct sm *sm);
/* Within a round: if the node is a switch with a port in Init, sees whether any has changed. */
void sweep_check_unarmed(struct sm *sm, node_id id);
bool sweep_is_reading(const struct sm *sm);
int64_t sweep_step(struct sm *sm);
