/* Traps: each is repressed, and becomes a request to read near where it came from. None is
 * needed: the light sweep finds whatever a lost one would have told. */
#pragma once

#include "../core.h"

NEVER_NULL struct traps *traps_new(void);
void traps_free(struct traps *traps);

void traps_receive(struct sm *sm, const struct mad *mad);
int64_t traps_step(struct sm *sm);
bool traps_idle(const struct sm *sm);
