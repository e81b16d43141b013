/* A storm: a fabric, a pair of SMs, busy hosts and a run of disasters, all drawn from one seed.
 * When it is over, everything that the product promises is checked. */
#pragma once

#include "sim/sim.h"

/* Takes a new sim, and its seed. Fails the test if a promise is broken. Returns a digest of all
 * that happened. */
uint64_t storm_run(struct sim *sim);

/* Makes storms faster. Call it before anything uses SQLite, in a program with one thread. */
void storm_prepare(void);
