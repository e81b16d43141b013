/* Keeping the file small. Folding sweeps together keeps every sum. */
#include "parts.h"

#include "sqlsm/base/log.h"

#define MINUTES(n) ((n)*INT64_C(60000))
#define HOURS(n) MINUTES(60 * (n))
#define DAYS(n) HOURS(24 * (n))

/* The coarsest first, so that nothing is folded twice after a long stop. */
static const struct tier {
    int64_t age_ms, grain_ms;
} tiers[] = {{DAYS(35), DAYS(1)}, {DAYS(2), HOURS(1)}, {HOURS(6), MINUTES(10)}};

/* Returns whether there was a run to fold. */
static bool fold_oldest_run(struct counters *counters, const struct tier *tier, int64_t now_at_ms)
{
    struct db *db = &counters->db;
    sqlite3_stmt *query = db_query(
        db, "run_to_fold", CELLS(cell_int(tier->grain_ms), cell_int(now_at_ms - tier->age_ms)));
    int64_t first = 0, last = 0, ms = 0;

    while (db_step(db, query)) {
        first = sqlite3_column_int64(query, 0);
        last = sqlite3_column_int64(query, 1);
        ms = sqlite3_column_int64(query, 2);
    }
    if (!first)
        return false;
    db_exec(db, "BEGIN IMMEDIATE");
    if (first < last) {
        db_run(db, "fold_flows", CELLS(cell_int(first), cell_int(last)));
        db_run(db, "fold_rises", CELLS(cell_int(first), cell_int(last), cell_int(ms)));
        db_run(db, "drop_flows", CELLS(cell_int(first), cell_int(last)));
        db_run(db, "drop_rises", CELLS(cell_int(first), cell_int(last)));
        db_run(db, "drop_sweeps", CELLS(cell_int(first), cell_int(last - 1)));
        counters_exec(counters, "keep_folded");
    }
    db_run(db, "mark_folded", CELLS(cell_int(last), cell_int(ms), cell_int(tier->grain_ms)));
    db_exec(db, "COMMIT");
    return true;
}

/* Traffic goes before errors, which take less room and tell more. The latest sweep stays. */
static bool drop_oldest(struct db *db)
{
    int64_t last = db_number(db, "last_sweep", NULL), flow = db_number(db, "oldest_flow", NULL);
    int64_t first = db_number(db, "oldest_sweep", NULL);

    if (flow && flow < last) {
        db_run(db, "drop_flows", CELLS(cell_int(flow), cell_int(flow)));
    } else if (first < last) {
        db_run(db, "drop_rises", CELLS(cell_int(first), cell_int(first)));
        db_run(db, "drop_sweeps", CELLS(cell_int(first), cell_int(first)));
    }
    return first < last;
}

static void keep_under(struct db *db, int64_t max_bytes)
{
    int64_t max_pages = max_bytes / MAX(db_pragma(db, "page_size"), 1);
    bool fits = true;

    if (db_pragma(db, "page_count") <= max_pages)
        return;
    while (fits && db_pragma(db, "page_count") - db_pragma(db, "freelist_count") > max_pages)
        fits = drop_oldest(db);
    db_exec(db, "PRAGMA incremental_vacuum");
    if (!fits && !db->result)
        log_warn("one sweep alone takes more than --max-mib, so no history is kept; raise it");
}

int counters_thin(struct counters *counters, int64_t now_at_ms, int64_t max_bytes)
{
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        while (fold_oldest_run(counters, &tiers[i], now_at_ms))
            continue;
    keep_under(&counters->db, max_bytes);
    db_rollback(&counters->db);
    return db_finish(&counters->db);
}
