/* The real clocks, in the form that the core and the database writer take them. `unused` may be
 * NULL. */
#pragma once

#include <stdint.h>
#include <time.h>

/* It runs on while the host is suspended, so that leases run out. */
static inline int64_t clock_now_us(void *unused)
{
    struct timespec now;

    (void)unused;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t clock_now_at_ms(void *unused)
{
    struct timespec now;

    (void)unused;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
