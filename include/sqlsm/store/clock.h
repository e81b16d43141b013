/* Two clocks. The steady clock counts elapsed time: it starts from the wall clock when a database
 * is made, and is carried over restarts and takeovers. Every time in the subnet is on it, and so is
 * the age of history. The wall clock only gives those times their labels, through the table
 * `clock`:
 *   (1) Labels never run backwards.
 *   (2) They follow a step forward at once, and are corrected if that step is taken back before
 *       true time has reached them.
 *   (3) After any other step back they run at a tenth of the speed until the wall clock is level.
 */
#pragma once

#include "sqlsm/store/store.h"

/* Two wall clocks that differ by less than this are taken to agree. */
enum { CLOCK_TOLERANCE_MS = 2000 };

struct clock_reading {
    int64_t steady_at_ms;
    int64_t wall_offset_ms; /* The wall clock less the steady one, */
    int64_t since_at_ms;    /* as it has been from this steady time on. */
    uint64_t boot_id;       /* Of the host whose wall clock it is; 0 if unknown. */
};

/* The next transaction, or store_tidy, records it if it is news. Until the first call, a label is
 * the steady time itself. */
void store_set_clock(struct store *store, struct clock_reading reading);
/* The latest steady time that the rows know of; 0 if they have never had a reading, or -EIO. */
int64_t store_last_steady_at_ms(struct store *store);
/* How far labels run ahead of the last reading's wall clock, by (3). It reads no row. */
int64_t store_labels_ahead_ms(const struct store *store);
