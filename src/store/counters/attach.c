/* <db>.counters on a reader's connection. */
#include "parts.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Runs the statements of counters.sql that begin with `start`, making TEMP what they create. */
static void make_temporary(struct db *db, const char *start)
{
    char *heading = xasprintf("\nCREATE %s ", start);

    for (const char *at = sql_file(embedded_schema, "counters"); (at = strstr(at, heading));) {
        at += strlen("\nCREATE ");
        char *sql = xasprintf("CREATE TEMP %.*s", (int)(strstr(at, ";\n") - at), at);

        db_exec(db, sql);
        free(sql);
    }
    free(heading);
}

static void attach_file(struct db *db, const char *path)
{
    sqlite3_stmt *attach = db_prepare(db, "ATTACH ? AS counters");

    db_bind(db, attach, CELLS(cell_text(path)));
    db_step(db, attach);
    sqlite3_finalize(attach);
    if (db_pragma(db, "counters.application_id") != COUNTERS_APPLICATION_ID)
        db_fail(db, -EINVAL, "it is not a database of port counters");
    if (db_pragma(db, "counters.user_version") != COUNTERS_VERSION)
        db_fail(db, -EPROTO, "a later sqlsm-perfd wrote it");
}

char *counters_attach(struct db *db, const char *db_file)
{
    char *path = counters_path(db_file), *trouble = NULL;
    bool exists = access(path, F_OK) == 0;

    if (exists)
        attach_file(db, path);
    if (db_finish(db) != 0)
        trouble = xasprintf("cannot read %s: %s", path, db->error);
    if (!exists || trouble) {
        make_temporary(db, "TABLE");
        make_temporary(db, "VIEW");
    }
    free(path);
    return trouble;
}

void counters_as_of(struct db *db, int64_t at_ms)
{
    char at[CELL_TIME_SIZE] = "";

    if (sqlite3_table_column_metadata(db->handle, "temp", "sweep", NULL, NULL, NULL, NULL, NULL,
                                      NULL) == SQLITE_OK)
        return;
    cell_time(at, at_ms);

    char *sql =
        xasprintf("CREATE TEMP VIEW sweep AS SELECT * FROM counters.sweep WHERE at <= '%s';"
                  "CREATE TEMP VIEW alert AS SELECT * FROM counters.alert WHERE at <= '%s';",
                  at, at);

    db_exec(db, sql);
    make_temporary(db, "VIEW");
    /* The last values are the present's, so the past has none. */
    db_exec(db, "DROP VIEW temp.port_counters;"
                "CREATE TEMP VIEW port_counters AS SELECT * FROM counters.port_counters WHERE 0");
    free(sql);
}
