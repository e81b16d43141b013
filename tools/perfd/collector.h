/* One sweep, from the subnet's database to the counters'. All that lasts between sweeps is in the
 * latter, and is written with the rises, so each is counted once whenever the process dies. */
#pragma once

#include "sweep.h"

struct collector_settings {
    const char *db_file;
    uint64_t port_guid; /* The local port that `outside` sends from. */
    int64_t interval_ms, max_bytes;
    bool clears_saturated;
};

struct collector;

/* It borrows all three. */
NEVER_NULL struct collector *collector_new(const struct collector_settings *settings,
                                           const struct outside *outside,
                                           struct counters *counters);
void collector_free(struct collector *collector);

/* Returns 0, or a negative errno with *error for the caller to free: -ENODEV if `receive` failed.
 */
int collector_sweep(struct collector *collector, struct counter_sweep *out, char **error);
