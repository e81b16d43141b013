/* The queue of alerts. It is in the file, so a restart neither repeats one nor loses one. */
#include "parts.h"

#include "sqlsm/base/log.h"

enum { ALERTS_KEPT = 100000 };

void counters_put_problem(struct counters *counters, const char *level, const char *kind,
                          const char *subject, const char *detail)
{
    db_run(&counters->db, "put_problem",
           CELLS(cell_text(level), cell_text(kind), cell_text(subject), cell_text(detail)));
}

void counters_note_changes(struct counters *counters, int64_t now_at_ms)
{
    char at[CELL_TIME_SIZE];

    db_run(&counters->db, "note_changes", CELLS(cell_time(at, now_at_ms)));
    db_run(&counters->db, "drop_old_alerts", CELLS(cell_int(ALERTS_KEPT)));
}

char *counters_next_alert(struct counters *counters, int64_t after, int64_t *id)
{
    struct db *db = &counters->db;
    sqlite3_stmt *query = db_query(db, "next_alert", CELLS(cell_int(after)));
    char *json = NULL;

    if (db_step(db, query)) {
        *id = sqlite3_column_int64(query, 0);
        json = xasprintf("%s\n", sqlite3_column_text(query, 1));
        sqlite3_reset(query);
    }
    if (db_finish(db) != 0)
        log_error("cannot read the alerts: %s", db->error);
    return json;
}

int counters_note_attempt(struct counters *counters, int64_t id, bool done, unsigned most_attempts)
{
    db_run(&counters->db, "note_attempt",
           CELLS(cell_int(id), cell_int(done), cell_int(most_attempts)));
    return db_finish(&counters->db);
}
