/* The short reports that need C. */
#include "commands.h"

#include "sqlsm/query/export.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int run_export(struct session *session, unsigned tables,
                      void (*write)(const struct subnet *subnet, FILE *file))
{
    const struct subnet *subnet = NULL;
    int rc = session_load(session, tables, &subnet);

    if (rc == QUERY_OK)
        write(subnet, session->file);
    cow_release(subnet);
    return rc;
}

int command_map(struct session *session, const struct report *report)
{
    (void)report;
    return run_export(session, 1 << TABLE_LFT, export_map);
}

int command_slurm(struct session *session, const struct report *report)
{
    (void)report;
    return run_export(session, 0, export_slurm);
}

int command_topology(struct session *session, const struct report *report)
{
    (void)report;
    return run_export(session, 0, export_topology);
}

int command_guid2lid(struct session *session, const struct report *report)
{
    return session_need_subnet(session) == QUERY_OK ? report_run_sql(session, report)
                                                    : QUERY_FAILED;
}

int command_backup(struct session *session, const struct report *report)
{
    (void)report;
    if (session->at)
        return session_fail(session, QUERY_USAGE,
                            "a backup holds all history: use --at when you query it");
    const char *file = session->words.items[1];
    bool piped = strcmp(file, "-") == 0;

    if (!piped && session_allow_file(session, file) != QUERY_OK)
        return QUERY_USAGE;
    if (piped && isatty(fileno(session->file)))
        return session_fail(session, QUERY_USAGE,
                            "a backup is not for a terminal: give a file, or a pipe");
    if (piped ? store_reader_backup_to(session->reader, session->file)
              : store_reader_backup(session->reader, file))
        return session_fail(session, QUERY_FAILED, "%s", store_reader_error(session->reader));
    return QUERY_OK;
}

/* The worst word in the column `level` is the verdict. */
static void judge(struct session *session, sqlite3_stmt *statement, bool row)
{
    static const char *const levels[] = {"ok", "warning", "critical", "unknown"};

    for (int column = 0; row && column < sqlite3_column_count(statement); column++)
        for (enum health level = HEALTH_WARNING; level <= HEALTH_UNKNOWN; level++)
            if (strcmp(sqlite3_column_name(statement, column), "level") == 0 &&
                strcmp(column_text(statement, column), levels[level]) == 0)
                session->verdict = MAX(session->verdict, level);
}

static int judge_row(void *context, sqlite3_stmt *statement, bool row)
{
    struct session *session = context;

    judge(session, statement, row);
    return query_pass_on(session->rows, statement, row);
}

int command_status(struct session *session, const struct report *report)
{
    struct parameters parameters = {0};
    int rc = report_bind(session, report, &parameters);

    if (rc == QUERY_OK)
        rc = query_run(session, report->origin, report->sql, &parameters, judge_row, session);
    parameters_free(&parameters);
    return rc;
}

static int judge_as_problem(void *context, sqlite3_stmt *status, bool row)
{
    enum { ITEM, LEVEL, VALUE };
    struct session *session = context;

    judge(session, status, row);
    if (row) {
        query_pass_value(session->rows, status, LEVEL);
        query_pass_value(session->rows, status, ITEM);
        rows_text(session->rows, NULL);
        query_pass_value(session->rows, status, VALUE);
    }
    return QUERY_OK;
}

int command_overview(struct session *session, const struct report *report)
{
    struct parameters parameters = {0};
    int rc = command_status(session, report);

    if (rc == QUERY_OK)
        rc = report_bind(session, report, &parameters);
    if (rc == QUERY_OK)
        rc = query_run(session, "status", embedded_text(embedded_reports, "status"), &parameters,
                       judge_as_problem, session);
    parameters_free(&parameters);
    return rc;
}
