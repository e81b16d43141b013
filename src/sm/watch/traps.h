/* Traps: each is repressed, and becomes a request to read near where it came from.
 *   (1) No trap edits the subnet: the discovery reads what is true, so a false one costs only
 *       reads. Traps 129 to 131 leave a note, by way of notes.h.
 *   (2) None is needed: the light sweep and the scrub find whatever change a lost one told of.
 *   (3) Without a subnet, as on a standby, a trap is only repressed. */
#pragma once

#include "../core.h"

NEVER_NULL struct traps *traps_new(void);
void traps_free(struct traps *traps);

void traps_receive(struct sm *sm, const struct mad *mad);
int64_t traps_step(struct sm *sm);
bool traps_idle(const struct sm *sm);
