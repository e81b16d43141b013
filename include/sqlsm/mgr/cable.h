/* Cables that flap, which the routes should avoid. All its state is in the subnet's cables and
 * notes, so it outlasts a restart. Times are on the steady clock (store/clock.h). */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* Marks a live cable dead, counts the loss, and damps it if it flaps. One that cannot be damped,
 * such as a host's, gets a note instead; for a host's, damp_level counts losses in close
 * succession. */
void cable_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms);
/* The same where the routes are another SM's, so that nothing can be damped. */
void cable_seen_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms);

/* A cable between switches whose rate differs from `before` has retrained. That counts as one loss,
 * however often this is called, and the cable is damped if its rate flaps. */
void cable_watch_rates(struct subnet *subnet, const struct subnet *before, int64_t now_at_ms);

/* Ends the damping and the notes that have run out. Returns when the next will, or 0. */
int64_t cable_undamp(struct subnet *subnet, int64_t now_at_ms);
