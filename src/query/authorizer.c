#include "authorizer.h"

#include <string.h>

static bool is_among(const char *name, const char *const *list)
{
    while (*list && strcasecmp(*list, name) != 0)
        list++;
    return *list;
}

/* VACUUM asks for no leave itself, but attaches its new file while it runs. */
static bool is_vacuuming(sqlite3 *db)
{
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));)
        if (sqlite3_stmt_busy(statement) && !sqlite3_stmt_readonly(statement))
            return true;
    return false;
}

static int forbid_new_files(void *context, int action, const char *first, const char *second,
                            const char *database, const char *view)
{
    const struct session *session = context;

    (void)first, (void)second, (void)database, (void)view;
    return action == SQLITE_ATTACH && is_vacuuming(session->db) ? SQLITE_DENY : SQLITE_OK;
}

static bool only_reads(int action, const char *first, const char *second)
{
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
        return true;
    case SQLITE_READ:
        return !is_among(first, (const char *[]){"sqlite_dbpage", NULL});
    case SQLITE_FUNCTION:
        return !is_among(second, (const char *[]){"load_extension", "fts3_tokenizer", NULL});
    case SQLITE_PRAGMA:
        return is_among(first, (const char *[]){"table_info", "table_xinfo", "table_list", NULL});
    case SQLITE_UPDATE:
        /* Asked at the first use of json_each and its like. SQLite lets no user write there. */
        return strcmp(first, "sqlite_master") == 0;
    default:
        return false;
    }
}

static int permit_reads(void *context, int action, const char *first, const char *second,
                        const char *database, const char *view)
{
    const struct session *session = context;

    (void)database, (void)view;
    return session->tables_being_built || only_reads(action, first, second) ? SQLITE_OK
                                                                            : SQLITE_DENY;
}

void authorizer_impose(struct session *session, enum sql_rights rights)
{
    sqlite3_set_authorizer(session->db, rights == SQL_READS_ONLY ? permit_reads : forbid_new_files,
                           session);
}

void authorizer_lift(struct session *session)
{
    sqlite3_set_authorizer(session->db, NULL, NULL);
}
