/* The short reports that need C. */
#include "commands.h"

#include "export.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int refuse_formats(const struct session *session, const struct report *report)
{
    if (session->format != FORMAT_TABLE)
        return fail(SMQ_USAGE, "%s writes a format of its own, not CSV or JSON", report->name);
    return SMQ_OK;
}

static int run_export(struct session *session, const struct report *report, unsigned tables,
                      void (*write)(const struct subnet *subnet, FILE *file))
{
    const struct subnet *subnet = NULL;
    int rc = refuse_formats(session, report);

    if (rc == SMQ_OK && (rc = session_load(session, tables, &subnet)) == SMQ_OK)
        write(subnet, stdout);
    cow_release(subnet);
    return rc;
}

int command_map(struct session *session, const struct report *report)
{
    return run_export(session, report, 1 << TABLE_LFT, export_map);
}

int command_slurm(struct session *session, const struct report *report)
{
    return run_export(session, report, 0, export_slurm);
}

int command_topology(struct session *session, const struct report *report)
{
    return run_export(session, report, 0, export_topology);
}

int command_guid2lid(struct session *session, const struct report *report)
{
    if (refuse_formats(session, report) != SMQ_OK)
        return SMQ_USAGE;
    session->format = FORMAT_LINES;
    return session_need_subnet(session) == SMQ_OK ? report_run_sql(session, report) : SMQ_FAILED;
}

int command_backup(struct session *session, const struct report *report)
{
    if (refuse_formats(session, report) != SMQ_OK)
        return SMQ_USAGE;
    if (session->at)
        return fail(SMQ_USAGE, "a backup holds all history: use --at when you query it");
    const char *file = session->words.items[1];
    bool piped = strcmp(file, "-") == 0;

    if (piped && isatty(STDOUT_FILENO))
        return fail(SMQ_USAGE, "a backup is not for a terminal: give a file, or a pipe");
    if (piped ? store_reader_backup_to(session->reader, stdout)
              : store_reader_backup(session->reader, file))
        return fail(SMQ_FAILED, "%s", store_reader_error(session->reader));
    return SMQ_OK;
}

struct status {
    struct output *out;
    enum health health;
};

/* The worst word in the column `level` is the exit code. */
static int print_status(void *context, sqlite3_stmt *statement, bool row)
{
    static const char *const levels[] = {"ok", "warning", "critical", "unknown"};
    struct status *status = context;

    for (int column = 0; row && column < sqlite3_column_count(statement); column++)
        for (enum health level = HEALTH_WARNING; level <= HEALTH_UNKNOWN; level++)
            if (strcmp(sqlite3_column_name(statement, column), "level") == 0 &&
                strcmp(column_text(statement, column), levels[level]) == 0)
                status->health = MAX(status->health, level);
    return query_print(status->out, statement, row);
}

int command_status(struct session *session, const struct report *report)
{
    struct status status = {session_output(session), HEALTHY};
    struct parameters parameters = {0};
    int rc = report_bind(session, report, &parameters);

    if (rc == SMQ_OK)
        rc = query_run(session, report->origin, report->sql, &parameters, print_status, &status);
    output_close(status.out);
    parameters_free(&parameters);
    return rc == SMQ_OK ? (int)status.health : HEALTH_UNKNOWN;
}
