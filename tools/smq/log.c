/* smq log and smq show: changes, each with the lines of history that it wrote. */
#include "commands.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* `log` shows a few lines about each view, out of the first few hundred: a change may have
 * millions. */
enum { LINES_PER_VIEW = 4, LINES_READ = 200, POLL_US = 250000 };
enum { CHANGE_ID, CHANGE_AT, CHANGE_SM, CHANGE_CAUSE, CHANGE_COLUMNS };
enum { LINE_OBJECT, LINE_NODE, LINE_NODE_GUID, LINE_SUMMARY = 6, LINE_COLUMNS };

struct log {
    struct session *session;
    struct output *out;  /* NULL for the form that people read. */
    sqlite3_stmt *lines; /* Kept, since `history` costs more to prepare than to run. */
    const char *node;
    bool brief;
    size_t n_changes;
    int64_t seen;
    char seen_at[40];
};

static volatile sig_atomic_t interrupted;

static PRINTF_LIKE(1, 2) void print_line(const char *format, ...)
{
    char line[8192];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    char *safe = printable(line, strlen(line));

    puts(safe);
    free(safe);
}

/* With no `line`, the row has only the change and the `remark`. */
static void print_row(struct log *log, sqlite3_stmt *change, sqlite3_stmt *line, const char *remark)
{
    if (!log->out && line) {
        const char *node = column_text(line, LINE_NODE);

        node = *node ? node : column_text(line, LINE_NODE_GUID);
        print_line("    %-17s %s%s%s", column_text(line, LINE_OBJECT), node, *node ? "  " : "",
                   column_text(line, LINE_SUMMARY));
    } else if (!log->out && remark) {
        print_line("    %s", remark);
    } else if (log->out) {
        for (int column = 0; column < CHANGE_COLUMNS; column++)
            query_print_value(log->out, change, column);
        for (int column = 0; column < LINE_COLUMNS; column++) {
            if (line)
                query_print_value(log->out, line, column);
            else
                output_text(log->out, column == LINE_SUMMARY ? remark : NULL);
        }
    }
}

static void name_columns(struct log *log, sqlite3_stmt *change)
{
    const char *names[CHANGE_COLUMNS + LINE_COLUMNS];

    for (int i = 0; i < CHANGE_COLUMNS + LINE_COLUMNS; i++)
        names[i] = i < CHANGE_COLUMNS ? sqlite3_column_name(change, i)
                                      : sqlite3_column_name(log->lines, i - CHANGE_COLUMNS);
    output_columns(log->out, names, COUNT_OF(names));
}

static bool has_room(const struct cow_map **shown, const char *view)
{
    struct cow_key key = {0, hash_bytes(0, view, strlen(view))};

    return cow_map_put(shown, key)->value++ < LINES_PER_VIEW;
}

static int print_lines(struct log *log, sqlite3_stmt *change, int64_t id)
{
    const struct cow_map *shown = NULL;
    size_t n_read = 0, n_shown = 0;

    sqlite3_bind_int64(log->lines, sqlite3_bind_parameter_index(log->lines, ":change"), id);
    while (!ferror(stdout) && sqlite3_step(log->lines) == SQLITE_ROW) {
        if (++n_read > LINES_READ && log->brief)
            break;
        if (!log->brief || has_room(&shown, column_text(log->lines, LINE_OBJECT))) {
            print_row(log, change, log->lines, NULL);
            n_shown++;
        }
    }
    cow_release(shown);
    if (sqlite3_reset(log->lines) != SQLITE_OK)
        return fail(SMQ_FAILED, "change %" PRId64 ": %s", id, sqlite3_errmsg(log->session->db));
    char *more = xasprintf("... and more: smq show %" PRId64 "%s%s", id, log->node ? " " : "",
                           log->node ? log->node : "");

    if (n_read == 0 || n_shown < n_read)
        print_row(log, change, NULL, n_read ? more : NULL);
    free(more);
    return SMQ_OK;
}

static int print_change(void *context, sqlite3_stmt *change, bool row)
{
    struct log *log = context;

    if (!row) {
        if (log->out)
            name_columns(log, change);
        return SMQ_OK;
    }
    int64_t id = sqlite3_column_int64(change, CHANGE_ID);

    if (id <= log->session->span.pruned_to)
        return fail(SMQ_FAILED, "what change %" PRId64 " did has been pruned", id);
    if (id >= log->seen) {
        log->seen = id;
        snprintf(log->seen_at, sizeof(log->seen_at), "%s", column_text(change, CHANGE_AT));
    }
    if (!log->out) {
        fputs(log->n_changes ? "\n" : "", stdout);
        print_line("change %" PRId64 "  %s  by %s", id, column_text(change, CHANGE_AT),
                   column_text(change, CHANGE_SM));
        print_line("  %s", column_text(change, CHANGE_CAUSE));
    }
    log->n_changes++;
    return print_lines(log, change, id);
}

static void interrupt(int signal_number)
{
    interrupted = signal_number;
}

static int keep_oldest(void *context, sqlite3_stmt *change, bool row)
{
    struct log *log = context;

    if (row)
        log->seen = sqlite3_column_int64(change, CHANGE_ID);
    return SMQ_OK;
}

/* 0 if there is no such file. */
static ino_t inode_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Oldest first, like tail. Holding the read transaction would keep the daemon's WAL growing. */
static int follow(struct log *log, const struct report *report, struct parameters *arguments)
{
    const char *path = log->session->db_file;
    ino_t followed = inode_of(path);

    log->seen = log->session->change + 1;
    int rc = query_run(log->session, report->origin, report->sql, arguments, keep_oldest, log);

    store_reader_release(log->session->reader);
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    while (rc == SMQ_OK && !interrupted) {
        struct parameters parameters = {0};

        parameters_integer(&parameters, "seen", log->seen);
        parameters_text(&parameters, "seen_at", log->seen_at);
        parameters_text(&parameters, "node", log->node);
        rc = query_named(log->session, "changes_since", &parameters, print_change, log);
        parameters_free(&parameters);
        if (fflush(stdout) != 0)
            return SMQ_FAILED;
        /* The file that is open would stay silent for ever. */
        if (inode_of(path) != followed)
            return fail(SMQ_FAILED, "%s has been removed or replaced; follow it afresh", path);
        usleep(POLL_US);
    }
    return rc;
}

static int print_changes(struct log *log, const struct report *report)
{
    struct session *session = log->session;
    struct parameters arguments = {0};
    int rc = report_bind(session, report, &arguments);

    for_each_item (argument, &arguments.list)
        if (strcmp(argument->name, "node") == 0)
            log->node = argument->text;
    if (rc == SMQ_OK)
        rc = query_prepare(session, log->node ? "lines_of_node" : "lines_of_change", &log->lines);
    if (rc == SMQ_OK && log->node)
        sqlite3_bind_text(log->lines, sqlite3_bind_parameter_index(log->lines, ":node"), log->node,
                          -1, SQLITE_STATIC);
    log->out = session->format == FORMAT_TABLE ? NULL : session_output(session);
    if (rc == SMQ_OK && session_setting(session, "follow"))
        rc = follow(log, report, &arguments);
    else if (rc == SMQ_OK)
        rc = query_run(session, report->origin, report->sql, &arguments, print_change, log);
    if (log->out)
        output_close(log->out);
    sqlite3_finalize(log->lines);
    parameters_free(&arguments);
    return rc;
}

int command_log(struct session *session, const struct report *report)
{
    struct log log = {.session = session, .brief = true};

    if (session->at && session_setting(session, "follow"))
        return fail(SMQ_USAGE, "the past cannot be followed: give --at or --follow");
    return print_changes(&log, report);
}

int command_show(struct session *session, const struct report *report)
{
    struct log log = {.session = session};
    int rc = print_changes(&log, report);

    if (rc == SMQ_OK && log.n_changes == 0)
        return fail(SMQ_FAILED, "there is no change at %s", session->words.items[1]);
    return rc;
}
