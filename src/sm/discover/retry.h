/* What could not be read, or was left behind, is asked for again: at the next light sweep, and
 * after twice as many sweeps each time that it fails. */
#pragma once

#include "../core.h"

enum retry_kind {
    RETRY_SET_ASIDE, /* The node behind the port. These are found by their notes. */
    RETRY_PORT,
    RETRY_DESCRIPTION,
};
void retry_later(struct sm *sm, enum retry_kind kind, struct port_ref ref);
void retry_soon(struct sm *sm); /* Starts every back-off afresh. */

void retry_at_sweep(struct sm *sm); /* Counts a sweep, and asks for what is due. */
/* Probes each node that was set aside, and asks for a discovery of those that answer and are due.
 */
void retry_set_aside(struct sm *sm);
