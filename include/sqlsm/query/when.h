/* Moments, as people type them. */
#pragma once

#include "sqlsm/base/util.h"

struct when {
    bool is_change;
    bool is_now;
    int64_t value;     /* A change's number, or Unix time in milliseconds. */
    int64_t length_ms; /* A date alone lasts a day, and any other time has no length. */
};

/* Reads `1234` (a change), `now`, `2h ago`, `1 day 30 min ago`, `@1700000000`, or ISO 8601 from
 * `2025-03-01` to `2025-03-01T14:05:09.250+01:00`. A time with no zone is UTC. */
bool when_parse(const char *text, int64_t now_at_ms, struct when *out);
