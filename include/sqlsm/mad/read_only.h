/* The one place that keeps a program that only looks from changing anything. It passes the methods
 * that are known to be reads, and refuses all else with -EPERM: Sets and Deletes of any class,
 * traps, reports, and every response. */
#pragma once

#include "sqlsm/mad/transport.h"

enum read_only_exception {
    READ_ONLY_NO_EXCEPTION,
    READ_ONLY_CLEARS_COUNTERS, /* Set of PortCounters and PortCountersExtended, and no other. */
};

struct read_only {
    struct transport inner;
    enum read_only_exception exception;
};

/* `gate` must outlive the result. */
struct transport read_only_transport(struct read_only *gate);
