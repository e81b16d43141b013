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

static int64_t uptime_ms(const struct db_writer *writer)
{
    return db_writer_now(writer) / 1000;
}

/* The wall clock less the monotonic one. */
static int64_t read_wall_epoch_ms(const struct db_writer *writer)
{
    int64_t before_ms, wall_at_ms;

    do {
        before_ms = uptime_ms(writer);
        wall_at_ms = writer->env.now_at_ms(writer->env.context);
    } while (uptime_ms(writer) - before_ms > SLOWEST_READING_MS);
    return wall_at_ms - before_ms;
}

static FILE *open_anchor(const struct db_writer *writer, const char *mode)
{
    char *path = xasprintf("%s.clock", writer->env.db_file);
    FILE *file = fopen(path, mode);

    free(path);
    return file;
}

static bool read_anchor(const struct db_writer *writer, struct anchor *anchor)
{
    char line[128] = "", *at = line;
    uint64_t words[ANCHOR_WORDS];
    FILE *file = open_anchor(writer, "re");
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
static void save_anchor(struct db_writer *writer)
{
    struct timekeeping *time = &writer->time;
    const struct anchor *now = &time->now;
    FILE *file = open_anchor(writer, "r+e");

    if (file || (file = open_anchor(writer, "we"))) {
        fprintf(file,
                "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n",
                now->lineage, now->boot_id, (uint64_t)now->uptime_ms, (uint64_t)now->epoch_ms,
                (uint64_t)now->wall_epoch_ms);
        fclose(file);
    }
    time->saved = *now;
}

void timekeeping_open(struct db_writer *writer)
{
    struct anchor *now = &writer->time.now, last;

    *now = (struct anchor){.boot_id = writer->env.boot_id,
                           .uptime_ms = uptime_ms(writer),
                           .wall_epoch_ms = read_wall_epoch_ms(writer)};
    now->epoch_ms = now->wall_epoch_ms;
    if (!read_anchor(writer, &last))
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

static void tell_store(struct db_writer *writer)
{
    const struct anchor *now = &writer->time.now;

    store_set_clock(writer->store,
                    (struct clock_reading){.steady_at_ms = now->uptime_ms + now->epoch_ms,
                                           .wall_offset_ms = now->wall_epoch_ms - now->epoch_ms,
                                           .since_at_ms = writer->time.since_ms + now->epoch_ms,
                                           .boot_id = now->boot_id});
}

int64_t timekeeping_resume(struct db_writer *writer)
{
    struct anchor *now = &writer->time.now;
    uint64_t lineage = store_position(writer->store).lineage;
    int64_t last_at_ms = store_last_steady_at_ms(writer->store);

    now->uptime_ms = writer->time.since_ms = uptime_ms(writer);
    if (!last_at_ms)
        now->epoch_ms = now->wall_epoch_ms;
    else if (last_at_ms > (now->lineage == lineage ? now->uptime_ms + now->epoch_ms : 0))
        now->epoch_ms = last_at_ms - now->uptime_ms;
    now->lineage = lineage;
    tell_store(writer);
    return now->epoch_ms;
}

int64_t timekeeping_steady_at_ms(const struct db_writer *writer)
{
    return uptime_ms(writer) + writer->time.now.epoch_ms;
}

void timekeeping_describe(const struct db_writer *writer, struct heartbeat *heartbeat)
{
    const struct timekeeping *time = &writer->time;
    bool known = time->now.lineage && time->now.lineage == heartbeat->position.lineage;

    heartbeat->epoch_ms = known ? time->now.epoch_ms : 0;
    heartbeat->wall_epoch_ms = time->now.wall_epoch_ms;
    heartbeat->wall_behind_ms = time->behind_ms;
}

/* A heartbeat can only be late, so the highest difference seen is the truest. It sinks a little
 * each time, since two monotonic clocks drift apart. */
void timekeeping_hear(struct db_writer *writer, bool first)
{
    struct timekeeping *time = &writer->time;
    const struct heartbeat *partner = &writer->partner;
    int64_t lead_ms = (int64_t)(partner->stamp_us / 1000) - uptime_ms(writer);
    int64_t drift_ms = (db_writer_now(writer) - time->drift_us) / 1000000;

    time->partner_lead_ms = first ? lead_ms : MAX(lead_ms, time->partner_lead_ms - drift_ms);
    time->drift_us += drift_ms * 1000000;
    if (writer->intake.session && partner->epoch_ms) {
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

static void watch_wall_clock(struct db_writer *writer)
{
    struct timekeeping *time = &writer->time;
    int64_t step_ms = read_wall_epoch_ms(writer) - time->now.wall_epoch_ms;

    if (llabs(step_ms) > SLOWEST_READING_MS) {
        time->now.wall_epoch_ms += step_ms;
        time->since_ms = time->now.uptime_ms + 1;
        writer->tidy_us = db_writer_now(writer); /* Which records it. */
    }
    if (llabs(step_ms) >= CLOCK_TOLERANCE_MS) {
        time->step_ms = step_ms;
        time->step_shown_until_us = db_writer_now(writer) + STEP_SHOWN_US;
    }
    if (time->step_ms && db_writer_due(writer, time->step_shown_until_us))
        time->step_ms = 0;
    time->now.uptime_ms = uptime_ms(writer);
}

/* Only the side that is behind can be sure: to the other, a slow connection looks the same. */
static int64_t skew_ms(struct db_writer *writer)
{
    struct timekeeping *time = &writer->time;
    const struct heartbeat *partner = &writer->partner;
    int64_t behind_ms = partner->wall_epoch_ms + time->partner_lead_ms - time->now.wall_epoch_ms;
    int64_t enough_ms = time->behind_ms ? CLOCK_TOLERANCE_MS / 2 : CLOCK_TOLERANCE_MS;

    if (!writer->greeted || !partner->wall_epoch_ms || behind_ms < enough_ms)
        time->behind_ms = 0;
    else if (llabs(behind_ms - time->behind_ms) > CLOCK_TOLERANCE_MS / 2)
        time->behind_ms = behind_ms;
    return time->behind_ms ? -time->behind_ms : writer->greeted ? partner->wall_behind_ms : 0;
}

static void describe_trouble(struct db_writer *writer, char *out, size_t size)
{
    int64_t ahead_ms = skew_ms(writer), step_ms = writer->time.step_ms;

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
    if (writer->role == ROLE_LEADING && store_labels_ahead_ms(writer->store) >= CLOCK_TOLERANCE_MS)
        text_append(out, size,
                    "%sis behind the times in the history, which run slow until it has "
                    "caught up",
                    out[0] ? ", and " : "");
}

void timekeeping_step(struct db_writer *writer)
{
    struct timekeeping *time = &writer->time;
    const struct anchor *now = &time->now, *saved = &time->saved;
    char trouble[sizeof(time->trouble)];

    watch_wall_clock(writer);
    tell_store(writer);
    describe_trouble(writer, trouble, sizeof(trouble));
    if (trouble[0] && strcmp(trouble, time->trouble) != 0)
        log_warn("this host's clock %s; only the times shown in the history depend on it; check "
                 "its time service",
                 trouble);
    memcpy(time->trouble, trouble, sizeof(trouble));
    if (writer->role == ROLE_LEADING) /* The first write, or one after damage, starts a lineage. */
        time->now.lineage = store_position(writer->store).lineage;
    if (now->lineage != saved->lineage || now->wall_epoch_ms != saved->wall_epoch_ms ||
        llabs(now->epoch_ms - saved->epoch_ms) > SAVED_DRIFT_MS || writer->role == ROLE_GONE ||
        db_writer_due(writer, saved->uptime_ms * 1000 + SAVE_INTERVAL_US))
        save_anchor(writer);
}
