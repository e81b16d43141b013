/* Carries the steady clock (store/clock.h) over restarts and takeovers, and watches the wall clock.
 *
 * The steady clock is the host's monotonic one plus an epoch. A standby learns the epoch from its
 * master, and <db>.clock keeps it for the next start. Across a reboot only the wall clock knows how
 * long the host was off, and it may be wrong: that time is not counted, so nothing ends early. */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SAVE_INTERVAL_US = 60000000,
    SAVED_DRIFT_MS = 100,
    SLOWEST_READING_MS = 20,
    ANCHOR_WORDS = 5,
};
#define STEP_SHOWN_US (3600 * INT64_C(1000000))

static int64_t uptime_ms(const struct keeper *keeper)
{
    return keeper_now(keeper) / 1000;
}

/* The wall clock less the monotonic one. */
static int64_t read_wall_epoch_ms(const struct keeper *keeper)
{
    int64_t before_ms, wall_at_ms;

    do {
        before_ms = uptime_ms(keeper);
        wall_at_ms = keeper->env.now_at_ms(keeper->env.context);
    } while (uptime_ms(keeper) - before_ms > SLOWEST_READING_MS);
    return wall_at_ms - before_ms;
}

static FILE *open_anchor(const struct keeper *keeper, const char *mode)
{
    char *path = xasprintf("%s.clock", keeper->env.db_file);
    FILE *file = fopen(path, mode);

    free(path);
    return file;
}

static bool read_anchor(const struct keeper *keeper, struct anchor *anchor)
{
    char line[128] = "", *at = line;
    uint64_t words[ANCHOR_WORDS];
    FILE *file = open_anchor(keeper, "re");
    bool whole = file && fgets(line, sizeof(line), file) && strlen(line) == ANCHOR_WORDS * 17UL;

    if (file)
        fclose(file);
    for (size_t i = 0; i < ANCHOR_WORDS; i++)
        words[i] = strtoull(at, &at, 16);
    *anchor = (struct anchor){words[0], words[1], (int64_t)words[2], (int64_t)words[3],
                              (int64_t)words[4]};
    return whole && *at == '\n';
}

/* In place, so that it needs no room on a full disk. Without it, less time is counted. */
static void save_anchor(struct keeper *keeper)
{
    struct timekeeping *time = &keeper->time;
    const struct anchor *now = &time->now;
    FILE *file = open_anchor(keeper, "r+e");

    if (file || (file = open_anchor(keeper, "we"))) {
        fprintf(file,
                "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n",
                now->lineage, now->boot_id, (uint64_t)now->uptime_ms, (uint64_t)now->epoch_ms,
                (uint64_t)now->wall_epoch_ms);
        fclose(file);
    }
    time->saved = *now;
}

void timekeeping_open(struct keeper *keeper)
{
    struct anchor *now = &keeper->time.now, last;

    *now = (struct anchor){.boot_id = keeper->env.boot_id,
                           .uptime_ms = uptime_ms(keeper),
                           .wall_epoch_ms = read_wall_epoch_ms(keeper)};
    now->epoch_ms = now->wall_epoch_ms;
    if (!read_anchor(keeper, &last))
        return;
    if (last.boot_id && last.boot_id == now->boot_id && last.uptime_ms <= now->uptime_ms) {
        *now = last;
        return;
    }
    int64_t by_wall_ms =
        now->uptime_ms + now->wall_epoch_ms - (last.uptime_ms + last.wall_epoch_ms);
    int64_t elapsed_ms = MAX(0, MIN(by_wall_ms, now->uptime_ms));

    now->lineage = last.lineage;
    now->epoch_ms = last.uptime_ms + last.epoch_ms + elapsed_ms - now->uptime_ms;
}

static void tell_store(struct keeper *keeper)
{
    const struct anchor *now = &keeper->time.now;

    store_set_clock(keeper->store,
                    (struct clock_reading){.steady_at_ms = now->uptime_ms + now->epoch_ms,
                                           .wall_offset_ms = now->wall_epoch_ms - now->epoch_ms,
                                           .since_at_ms = keeper->time.since_ms + now->epoch_ms,
                                           .boot_id = now->boot_id});
}

int64_t timekeeping_resume(struct keeper *keeper)
{
    struct anchor *now = &keeper->time.now;
    uint64_t lineage = store_position(keeper->store).lineage;
    int64_t last_at_ms = store_last_steady_at_ms(keeper->store);

    now->uptime_ms = keeper->time.since_ms = uptime_ms(keeper);
    if (!last_at_ms)
        now->epoch_ms = now->wall_epoch_ms;
    else if (last_at_ms > (now->lineage == lineage ? now->uptime_ms + now->epoch_ms : 0))
        now->epoch_ms = last_at_ms - now->uptime_ms;
    now->lineage = lineage;
    tell_store(keeper);
    return now->epoch_ms;
}

int64_t timekeeping_steady_at_ms(const struct keeper *keeper)
{
    return uptime_ms(keeper) + keeper->time.now.epoch_ms;
}

void timekeeping_describe(const struct keeper *keeper, struct notice *notice)
{
    const struct timekeeping *time = &keeper->time;
    bool known = time->now.lineage && time->now.lineage == notice->position.lineage;

    notice->epoch_ms = known ? time->now.epoch_ms : 0;
    notice->wall_epoch_ms = time->now.wall_epoch_ms;
    notice->wall_behind_ms = time->behind_ms;
}

/* A notice can only be late, so the highest difference seen is the truest. It sinks a little each
 * time, since two monotonic clocks drift apart. */
void timekeeping_hear(struct keeper *keeper, bool first)
{
    struct timekeeping *time = &keeper->time;
    const struct notice *partner = &keeper->partner;
    int64_t lead_ms = (int64_t)(partner->stamp_us / 1000) - uptime_ms(keeper);
    int64_t drift_ms = (keeper_now(keeper) - time->drift_us) / 1000000;

    time->partner_lead_ms = first ? lead_ms : MAX(lead_ms, time->partner_lead_ms - drift_ms);
    time->drift_us += drift_ms * 1000000;
    if (keeper->intake.session && partner->epoch_ms) {
        time->now.epoch_ms = partner->epoch_ms + time->partner_lead_ms;
        time->now.lineage = partner->position.lineage;
    }
}

static void put_duration(char *out, size_t size, int64_t ms)
{
    int64_t seconds = (llabs(ms) + 500) / 1000;

    if (seconds < 120)
        text_append(out, size, "%" PRId64 " s", seconds);
    else if (seconds < 7200)
        text_append(out, size, "%" PRId64 " minutes", (seconds + 30) / 60);
    else if (seconds < 2 * 86400L)
        text_append(out, size, "%" PRId64 " hours", (seconds + 1800) / 3600);
    else
        text_append(out, size, "%" PRId64 " days", (seconds + 43200) / 86400);
}

static void watch_wall_clock(struct keeper *keeper)
{
    struct timekeeping *time = &keeper->time;
    int64_t step_ms = read_wall_epoch_ms(keeper) - time->now.wall_epoch_ms;

    if (llabs(step_ms) > SLOWEST_READING_MS) {
        time->now.wall_epoch_ms += step_ms;
        time->since_ms = time->now.uptime_ms + 1;
        keeper->tidy_us = keeper_now(keeper); /* Which records it. */
    }
    if (llabs(step_ms) >= CLOCK_TOLERANCE_MS) {
        time->step_ms = step_ms;
        time->step_shown_until_us = keeper_now(keeper) + STEP_SHOWN_US;
    }
    if (time->step_ms && keeper_due(keeper, time->step_shown_until_us))
        time->step_ms = 0;
    time->now.uptime_ms = uptime_ms(keeper);
}

/* Only the side that is behind can be sure: to the other, a slow link looks the same. */
static int64_t skew_ms(struct keeper *keeper)
{
    struct timekeeping *time = &keeper->time;
    const struct notice *partner = &keeper->partner;
    int64_t behind_ms = partner->wall_epoch_ms + time->partner_lead_ms - time->now.wall_epoch_ms;
    int64_t enough_ms = time->behind_ms ? CLOCK_TOLERANCE_MS / 2 : CLOCK_TOLERANCE_MS;

    if (!keeper->connected || !partner->wall_epoch_ms || behind_ms < enough_ms)
        time->behind_ms = 0;
    else if (llabs(behind_ms - time->behind_ms) > CLOCK_TOLERANCE_MS / 2)
        time->behind_ms = behind_ms;
    return time->behind_ms ? -time->behind_ms : keeper->connected ? partner->wall_behind_ms : 0;
}

static void describe_trouble(struct keeper *keeper, char *out, size_t size)
{
    int64_t ahead_ms = skew_ms(keeper), step_ms = keeper->time.step_ms;

    out[0] = '\0';
    if (step_ms) {
        text_append(out, size, "was stepped %s by ", step_ms > 0 ? "forward" : "back");
        put_duration(out, size, step_ms);
    }
    if (ahead_ms) {
        text_append(out, size, "%sis ", out[0] ? ", and " : "");
        put_duration(out, size, ahead_ms);
        text_append(out, size, " %s the partner's", ahead_ms > 0 ? "ahead of" : "behind");
    }
    if (keeper->role == ROLE_LEADING && store_labels_ahead_ms(keeper->store) >= CLOCK_TOLERANCE_MS)
        text_append(out, size,
                    "%sis behind the times in the history, which run slow until it has "
                    "caught up",
                    out[0] ? ", and " : "");
}

void timekeeping_step(struct keeper *keeper)
{
    struct timekeeping *time = &keeper->time;
    const struct anchor *now = &time->now, *saved = &time->saved;
    char trouble[sizeof(time->trouble)];

    watch_wall_clock(keeper);
    tell_store(keeper);
    describe_trouble(keeper, trouble, sizeof(trouble));
    if (trouble[0] && strcmp(trouble, time->trouble) != 0)
        log_warn("this host's clock %s; only the times shown in the history depend on it; check "
                 "its time service",
                 trouble);
    memcpy(time->trouble, trouble, sizeof(trouble));
    if (keeper->role == ROLE_LEADING) /* The first write, or one after damage, starts a lineage. */
        time->now.lineage = store_position(keeper->store).lineage;
    if (now->lineage != saved->lineage || now->wall_epoch_ms != saved->wall_epoch_ms ||
        llabs(now->epoch_ms - saved->epoch_ms) > SAVED_DRIFT_MS || keeper->role == ROLE_GONE ||
        keeper_due(keeper, saved->uptime_ms * 1000 + SAVE_INTERVAL_US))
        save_anchor(keeper);
}
