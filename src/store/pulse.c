#include "sqlsm/store/pulse.h"

#include "files.h"
#include "internal.h"

/* A lock of length 0 covers the whole file, and says nothing. */
enum { LENGTH_UNWRITABLE = 1, LENGTH_AT_BOOT = 2, US_PER_SECOND = 1000000 };

void store_give_pulse(struct store *store, int64_t alive_us, bool status_written)
{
    int64_t length = status_written ? LENGTH_AT_BOOT + alive_us / US_PER_SECOND : LENGTH_UNWRITABLE;

    if (length != store->lock_length)
        lock_resize(store->lock_fd, length);
    store->lock_length = length;
}

struct pulse store_take_pulse(const char *path, int64_t now_us)
{
    char *real = file_real_path(path);
    int64_t length = lock_length(real), age_s = now_us / US_PER_SECOND - (length - LENGTH_AT_BOOT);

    free(real);
    if (length == LENGTH_UNWRITABLE)
        return (struct pulse){.state = PULSE_UNWRITABLE};
    if (length >= LENGTH_AT_BOOT && age_s > PULSE_STALE_S)
        return (struct pulse){PULSE_STALE, age_s};
    return (struct pulse){.state = PULSE_CURRENT};
}
