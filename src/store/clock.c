/* The table `clock`, which gives steady times their labels. template.c has the same rule in SQL. */
#include "internal.h"

#include <errno.h>

enum {
    JITTER_MS = 250, /* Not worth a row. */
    SLOWDOWN = 10,
};

static bool span_at(struct db *db, int64_t steady_at_ms, struct clock_span *span)
{
    sqlite3_stmt *query = db_query(db, "clock_span", CELLS(cell_int(steady_at_ms)));
    bool found = false;

    for (*span = (struct clock_span){0}; db_step(db, query); found = true)
        *span = (struct clock_span){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                                    sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
    return found;
}

static void put_span(struct db *db, struct clock_span span)
{
    db_run(db, "put_clock_span",
           CELLS(cell_int(span.from_at_ms), cell_int(span.offset_ms), cell_int(span.wall_offset_ms),
                 cell_int((int64_t)span.boot_id)));
}

static int64_t offset_at(struct clock_span span, int64_t steady_at_ms)
{
    int64_t elapsed_ms = MAX(steady_at_ms - span.from_at_ms, 0);

    return MAX(span.wall_offset_ms, span.offset_ms - elapsed_ms * (SLOWDOWN - 1) / SLOWDOWN);
}

int64_t clock_label_at_ms(struct store *store, int64_t steady_at_ms)
{
    struct clock_span span;

    span_at(&store->db, steady_at_ms, &span);
    return steady_at_ms + offset_at(span, steady_at_ms);
}

/* Of the last change, unless the last span began later. */
static int64_t last_steady_at_ms(struct db *db, struct clock_span last)
{
    int64_t label_at_ms = db_number(db, "last_change_at_ms", NULL);
    int64_t slowed_ms = label_at_ms - (last.from_at_ms + last.offset_ms);

    return MAX(last.from_at_ms,
               MIN(label_at_ms - last.wall_offset_ms, last.from_at_ms + slowed_ms * SLOWDOWN));
}

/* Whether the step forward that began `last` has proved a mistake: all its labels still lie ahead,
 * and the clock that made it has gone back, or another agrees with the time before it. */
static bool is_taken_back(struct clock_span before, struct clock_span last,
                          const struct clock_reading *now)
{
    return last.offset_ms > offset_at(before, last.from_at_ms) &&
           last.from_at_ms + last.offset_ms > now->steady_at_ms + now->wall_offset_ms &&
           ((now->boot_id && now->boot_id == last.boot_id) ||
            llabs(now->wall_offset_ms - before.wall_offset_ms) < CLOCK_TOLERANCE_MS);
}

static void take_back_steps(struct db *db, const struct clock_reading *now)
{
    struct clock_span last, before;

    while (span_at(db, INT64_MAX, &last) && now->wall_offset_ms < last.offset_ms - JITTER_MS &&
           span_at(db, last.from_at_ms - 1, &before) && is_taken_back(before, last, now)) {
        char first[CELL_TIME_SIZE];
        int64_t offset_ms = MAX(now->wall_offset_ms, offset_at(before, last.from_at_ms));
        bool whole = offset_ms < before.wall_offset_ms + JITTER_MS;

        if (whole)
            offset_ms = offset_at(before, last.from_at_ms);
        db_run(db, "relabel_changes",
               CELLS(cell_time(first, last.from_at_ms + last.offset_ms),
                     cell_int(offset_ms - last.offset_ms)));
        if (whole)
            db_run(db, "remove_clock_span", CELLS(cell_int(last.from_at_ms)));
        else
            put_span(db, (struct clock_span){last.from_at_ms, offset_ms, offset_ms, last.boot_id});
    }
}

/* Rows from before the table existed have the wall clock for their steady one. */
static void put_first_span(struct db *db, const struct clock_reading *now)
{
    int64_t label_at_ms = db_number(db, "last_change_at_ms", NULL);
    int64_t offset_ms = label_at_ms ? 0 : now->wall_offset_ms;

    put_span(db, (struct clock_span){0, offset_ms, offset_ms, now->boot_id});
    if (label_at_ms > now->since_at_ms)
        put_span(db, (struct clock_span){now->since_at_ms, label_at_ms - now->since_at_ms, 0, 0});
}

bool clock_has_news(struct store *store)
{
    return store->clock.steady_at_ms &&
           (!span_at(&store->db, INT64_MAX, &store->clock_span) ||
            llabs(store->clock.wall_offset_ms - store->clock_span.wall_offset_ms) > JITTER_MS);
}

void clock_record(struct store *store)
{
    const struct clock_reading *now = &store->clock;
    struct db *db = &store->db;

    if (!clock_has_news(store))
        return;
    if (!span_at(db, INT64_MAX, &store->clock_span))
        put_first_span(db, now);
    take_back_steps(db, now);
    if (!clock_has_news(store))
        return;

    struct clock_span last = store->clock_span;
    bool forward = now->wall_offset_ms > offset_at(last, now->steady_at_ms);
    int64_t from_at_ms =
        MAX(forward ? now->since_at_ms : now->steady_at_ms, last_steady_at_ms(db, last) + 1);

    store->clock_span =
        (struct clock_span){from_at_ms, MAX(now->wall_offset_ms, offset_at(last, from_at_ms)),
                            now->wall_offset_ms, now->boot_id};
    put_span(db, store->clock_span);
}

void store_set_clock(struct store *store, struct clock_reading reading)
{
    store->clock = reading;
}

int64_t store_last_steady_at_ms(struct store *store)
{
    struct clock_span last;
    int64_t at_ms =
        span_at(&store->db, INT64_MAX, &last) ? MAX(last_steady_at_ms(&store->db, last), 1) : 0;

    return db_finish(&store->db) == 0 ? at_ms : -EIO;
}

int64_t store_labels_ahead_ms(const struct store *store)
{
    struct clock_span span = store->clock_span;

    return offset_at(span, store->clock.steady_at_ms) - span.wall_offset_ms;
}
