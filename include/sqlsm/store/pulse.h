/* How a daemon shows that <db>.status is current: the length of its lock on <db>.lock is the
 * monotonic second at which it last was. That needs no disk and no wall clock, so it is still told
 * truly when the disk is full or hung, or the process frozen. */
#pragma once

#include "sqlsm/store/store.h"

enum { PULSE_STALE_S = 10 };

enum pulse_state {
    PULSE_CURRENT,    /* Or there is none: no daemon, one that is starting, or release 0.1.0's. */
    PULSE_STALE,      /* For `age_s`. */
    PULSE_UNWRITABLE, /* The daemon runs, but cannot write the file. */
};

struct pulse {
    enum pulse_state state;
    int64_t age_s;
};

/* Times are CLOCK_MONOTONIC's. */
void store_give_pulse(struct store *store, int64_t alive_us, bool status_written);
struct pulse store_take_pulse(const char *path, int64_t now_us);

/* The paths of the damaged and replaced files beside a database, and then NULL. The caller frees
 * each, and the list. */
NEVER_NULL char **store_files_set_aside(const char *path);
