/* Virtual time. Timers due at the same moment fire in the order in which they were started. */
#pragma once

#include "sqlsm/base/util.h"

#define MILLISECONDS(n) ((int64_t)(n)*1000)
#define SECONDS(n) ((int64_t)(n)*1000000)

/* Lives inside its owner, who stops it before freeing it. */
struct timer {
    void (*fire)(void *context);
    void *context;
    int64_t at_us;
    uint64_t order;
    size_t place; /* In the heap, from 1; 0 while stopped. */
};

struct clock {
    int64_t now_us;
    uint64_t started;
    ARRAY(struct timer *) heap;
};

void timer_start(struct clock *clock, struct timer *timer, int64_t delay_us); /* Or restart. */
void timer_stop(struct clock *clock, struct timer *timer);

/* Fires the next timer if it is due by `until_us`. Otherwise moves to then, and returns false. */
bool clock_step(struct clock *clock, int64_t until_us);
void clock_run(struct clock *clock, int64_t duration_us);
