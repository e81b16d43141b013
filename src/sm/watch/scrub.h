/* The scrub reads everything back at a gentle pace. What differs from the rows is recorded as
 * drift, and the next round repairs it like any other difference.
 *   (1) It sends no Set, and drops a burst of reads that a round has overlapped.
 *   (2) What drifts again straight after its repair is noted, and left alone. */
#pragma once

#include "../core.h"

NEVER_NULL struct scrub *scrub_new(void);
void scrub_free(struct scrub *scrub);
void scrub_reset(struct sm *sm);

void scrub_interrupt(struct sm *sm); /* Its reads have been cancelled. */
/* A node announces a new description only by a trap, and one that was sent while we were not master
 * is lost. This has them all read as soon as the subnet is up. Call it before a round begins. */
void scrub_want_names(struct sm *sm);
void scrub_round_ended(struct sm *sm);
int64_t scrub_step(struct sm *sm);

/* One whole pass from the start, as fast as the wire allows, whatever scrub_rate is. */
void scrub_hurry(struct sm *sm);
bool scrub_is_hurrying(const struct sm *sm);
