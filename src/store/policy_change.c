/* Reads out of the history what one change did to the policy. */
#include "load.h"

#include <inttypes.h>

static const struct blob *cause_of(struct db *db, int64_t id)
{
    sqlite3_stmt *query = db_query(db, "cause_of_change", CELLS(cell_int(id)));
    const struct blob *cause = NULL;

    while (db_step(db, query)) {
        const void *text = sqlite3_column_text(query, 0);

        cow_replace(&cause, blob_new(text, sqlite3_column_bytes(query, 0)));
    }
    return cause;
}

static const struct subnet *versions_with(struct db *db, const char *column, int64_t id)
{
    char *condition = xasprintf("%s = %" PRId64, column, id);
    const struct subnet *rows = load_policy_versions(db, condition);

    free(condition);
    return rows;
}

static const struct cow_map *partitions_around(struct db *db, int64_t id)
{
    char *versions = xasprintf("(SELECT *, NULL AS until FROM main.edited_partition UNION ALL "
                               "SELECT * FROM main.edited_partition_past) "
                               "WHERE since <= %" PRId64 " AND ifnull(until >= %" PRId64 ", true)",
                               id, id);
    struct row *row = xcalloc(1, sizeof(*row));
    const struct cow_map *rows = NULL;

    for (row_select(row, db, versions, "since"); row_next(row);) {
        struct partition_edit *edit = cow_new(sizeof(*edit), NULL);

        sql_tables[SQL_EDITED_PARTITION].columns(row, edit);
        cow_replace(&cow_map_put(&rows, (struct cow_key){0, edit->key})->object, edit);
    }
    free(row);
    free(versions);
    return rows;
}

static void find_later_change(struct db *db, struct policy_change *change)
{
    change->later_id = db_number(db, "later_policy_change", CELLS(cell_int(change->id)));
    sqlite3_stmt *remade = db_query(db, "remade_partition", CELLS(cell_int(change->id)));

    while (db_step(db, remade)) {
        change->remade_key = (uint16_t)sqlite3_column_int(remade, 0);
        change->later_id = sqlite3_column_int64(remade, 1);
    }
    change->later_cause = cause_of(db, change->later_id);
}

const struct policy_change *load_policy_change(struct db *db, int64_t id)
{
    struct policy_change *change = policy_change_new();

    change->id = id;
    if (id > db_number(db, "pruned_to", CELLS(cell_int(true))))
        change->cause = cause_of(db, id);
    if (change->cause) {
        change->before = versions_with(db, "until", id);
        change->after = versions_with(db, "since", id);
        change->partitions = partitions_around(db, id);
        find_later_change(db, change);
    }
    if (change->cause && !db->result)
        return change;
    cow_release(change);
    return NULL;
}
