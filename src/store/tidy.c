/* Checkpoints, and pruning. A horizon moves first, which makes the states before it an error to
 * ask for; then their rows are swept up, a few at a time. */
#include "internal.h"
#include "schema.h"
#include "sqlsm/base/log.h"

enum {
    ROWS_PER_STEP = 1000,
    CHECKPOINT_RETRY_MS = 1000,
    PAGES_PER_MIB = 256,
    LONG_LOG_PAGES = 256 * PAGES_PER_MIB,
    /* What a reader must hold back, for so many seconds or pages, to be worth a warning. */
    HELD_TRIES = 30,
    HELD_LOG_PAGES = 16 * PAGES_PER_MIB,
    MS_PER_DAY = 24 * 3600 * 1000,
};

static void checkpoint(struct store *store, int mode)
{
    int pages = 0, copied = 0;

    /* The log must not be moved into a file that has become another's. */
    store_look_over(store);
    if (db_finish(&store->db) != 0 || !store->db.handle || store->damaged || store->refused)
        return;
    int code = sqlite3_wal_checkpoint_v2(store->db.handle, "main", mode, &pages, &copied);
    bool held = code == SQLITE_OK && copied < pages, moved = copied != store->log_copied_pages;

    store->checkpoint_due = code != SQLITE_OK || copied < pages;
    store->tried_at_pages = store->log_pages;
    store->log_held_tries = !held ? 0 : moved ? 1 : store->log_held_tries + 1;
    store->log_copied_pages = copied;
    store_note_checkpoint(store, !store->checkpoint_due);
    if (code != SQLITE_OK && code != SQLITE_BUSY) {
        log_warn("%s: cannot move the log into the database: %s", store->path,
                 sqlite3_errstr(code));
    } else if (copied < pages && pages >= MAX(LONG_LOG_PAGES, 2 * store->warned_at_pages)) {
        store->warned_at_pages = pages;
        log_warn("%s-wal has reached %d MiB, and grows until a reader ends its transaction; find "
                 "it with `fuser %s`",
                 store->path, pages / PAGES_PER_MIB, store->path);
    }
}

void log_checkpoint(struct store *store)
{
    checkpoint(store, SQLITE_CHECKPOINT_PASSIVE);
}

void log_checkpoint_and_empty(struct store *store)
{
    checkpoint(store, SQLITE_CHECKPOINT_TRUNCATE);
}

bool store_log_is_held(const struct store *store)
{
    return store->log_held_tries >= HELD_TRIES ||
           (store->log_held_tries > 1 &&
            store->log_pages - store->log_copied_pages >= HELD_LOG_PAGES);
}

void log_checkpoint_if_long(struct store *store)
{
    if (store->log_pages - store->tried_at_pages > 64 * PAGES_PER_MIB)
        log_checkpoint(store);
}

static int rows_changed(struct db *db)
{
    return db->result ? 0 : sqlite3_changes(db->handle);
}

static int sweep_past(struct db *db, const char *table, int64_t until, int limit)
{
    char *template = sql_section(sql_file(embedded_statements, "statements"), "sweep_past");
    char *sql = schema_expand(db, template, table, 0);
    sqlite3_stmt *statement = db_prepare(db, sql);

    db_bind(db, statement, CELLS(cell_int(until), cell_int(limit)));
    db_step(db, statement);
    sqlite3_finalize(statement);
    free(sql);
    free(template);
    return rows_changed(db);
}

/* Returns whether it has finished. Touches go first, so that `history` shows no half of an edit. */
static bool sweep(struct db *db, enum retention retention, int64_t from, int64_t to)
{
    int left = ROWS_PER_STEP;

    for (const struct sql_table *sql_table = sql_tables;
         sql_table < sql_tables + SQL_TABLES && left; sql_table++) {
        if (sql_table->retention != retention)
            continue;
        db_run(db, "sweep_touches",
               CELLS(cell_int(from), cell_int(to), cell_text(sql_table->name), cell_int(left)));
        left -= rows_changed(db);
        if (left)
            left -= sweep_past(db, sql_table->name, to, left);
    }
    if (left == 0)
        return false;
    db_run(db, "sweep_changes", CELLS(cell_int(from), cell_int(to)));
    if (retention == KEEP_AUDIT)
        db_run(db, "sweep_texts", NULL);
    return true;
}

/* Returns whether there was anything to do. */
static bool prune(struct store *store, enum retention retention, unsigned max_days,
                  unsigned max_mib, int64_t now_at_ms)
{
    struct db *db = &store->db;
    struct cell audit = cell_int(retention == KEEP_AUDIT);
    int64_t pruned_to = db_number(db, "pruned_to", CELLS(audit));
    int64_t swept_to = db_number(db, "swept_to", CELLS(audit));

    if (swept_to == pruned_to && (max_days || max_mib)) {
        int64_t oldest_at_ms =
            max_days ? clock_label_at_ms(store, now_at_ms - (int64_t)max_days * MS_PER_DAY) : 0;
        int64_t excess = max_mib ? store->ledger.history_bytes - ((int64_t)max_mib << 20) : 0;
        char oldest[CELL_TIME_SIZE];
        int64_t next = db_number(
            db, "next_horizon",
            CELLS(cell_int(pruned_to), cell_time(oldest, MAX(oldest_at_ms, 0)), cell_int(excess)));

        pruned_to = MAX(pruned_to, next);
    }
    if (swept_to == pruned_to)
        return false;
    transaction_need(store);
    if (sweep(db, retention, swept_to, pruned_to))
        swept_to = pruned_to;
    db_run(db, "set_horizon", CELLS(audit, cell_int(pruned_to), cell_int(swept_to)));
    return true;
}

struct pruning {
    const struct store_limits *limits;
    int64_t now_at_ms;
    bool pruned;
};

static int prune_some(struct store *store, void *context)
{
    struct pruning *step = context;
    const struct store_limits *limits = step->limits;

    if (clock_has_news(store))
        transaction_need(store);
    step->pruned = prune(store, KEEP_HISTORY, limits->history_max_days, limits->history_max_mib,
                         step->now_at_ms) ||
                   prune(store, KEEP_AUDIT, limits->audit_max_days, 0, step->now_at_ms);
    return transaction_end(store);
}

static bool prune_step(struct store *store, const struct store_limits *limits, int64_t now_at_ms)
{
    struct pruning step = {.limits = limits, .now_at_ms = now_at_ms};

    if (store_attempt(store, prune_some, &step) == 0)
        return step.pruned;
    log_warn("%s: cannot prune history: %s", store->path, store_error(store));
    return false;
}

bool store_tidy(struct store *store, const struct store_limits *limits, int64_t now_at_ms)
{
    bool more = limits && !store->damaged && prune_step(store, limits, now_at_ms);
    /* Under a reader, trying costs time in proportion to the log. */
    bool just_tried = llabs(now_at_ms - store->checkpoint_blocked_at_ms) < CHECKPOINT_RETRY_MS;
    bool long_log = store->log_pages - store->tried_at_pages > 4 * PAGES_PER_MIB;

    if (store->checkpoint_due && !just_tried && (!more || long_log)) {
        log_checkpoint(store);
        if (store->checkpoint_due)
            store->checkpoint_blocked_at_ms = now_at_ms;
    }
    store_share_again(store);
    if (store->damaged && store->leading && limits)
        store_commit(store, NULL, 0);
    return more;
}
