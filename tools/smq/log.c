/* smq log and smq show: changes, each with the lines of history that it wrote. */
#include "commands.h"
#include "lines.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { POLL_US = 250000 };
enum { CHANGE_ID, CHANGE_AT, CHANGE_SM, CHANGE_CAUSE, CHANGE_COLUMNS };

struct log {
    struct session *session;
    struct output *out; /* NULL for the form that people read. */
    struct lines *lines;
    sqlite3_stmt *change; /* Whose lines are being printed. */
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
                                      : line_column_names[i - CHANGE_COLUMNS];
    output_columns(log->out, names, COUNT_OF(names));
}

static void print_history_line(void *context, sqlite3_stmt *line)
{
    struct log *log = context;

    print_row(log, log->change, line, NULL);
}

static int print_lines(struct log *log, sqlite3_stmt *change, int64_t id)
{
    struct lines_read read;

    log->change = change;
    int rc = lines_read(log->lines, id, print_history_line, log, &read);

    if (rc == SMQ_OK && read.has_more) {
        char *more = xasprintf("... and more: smq show %" PRId64 "%s%s", id, log->node ? " " : "",
                               log->node ? log->node : "");

        print_row(log, change, NULL, more);
        free(more);
    } else if (rc == SMQ_OK && read.n == 0) {
        print_row(log, change, NULL, NULL);
    }
    return ferror(stdout) ? SMQ_FAILED : rc;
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

/* Which history is being followed: its last change, and the random id of that change's term. */
struct thread {
    int64_t change, term_id;
    bool unbroken; /* The history has only grown since the look before. */
};

static int keep_thread(void *context, sqlite3_stmt *statement, bool row)
{
    if (row)
        *(struct thread *)context =
            (struct thread){sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1),
                            sqlite3_column_int(statement, 2)};
    return SMQ_OK;
}

static int look_at_history(struct log *log, struct thread *thread)
{
    struct parameters parameters = {0};

    parameters_integer(&parameters, "change", thread->change);
    parameters_integer(&parameters, "term_id", thread->term_id);
    int rc = query_named(log->session, "history_thread", &parameters, keep_thread, thread);

    parameters_free(&parameters);
    return rc;
}

static int start_following(struct log *log, const struct report *report,
                           struct parameters *arguments)
{
    struct session *session = log->session;

    if (store_reader_span(session->reader, &session->span) != 0)
        return fail(SMQ_FAILED, "%s", store_reader_error(session->reader));
    for_each_item (argument, &arguments->list)
        if (strcmp(argument->name, "pruned_to") == 0)
            argument->integer = session->span.pruned_to;
    log->seen = session->span.last_change + 1;
    log->seen_at[0] = '\0';
    int rc = query_run(session, report->origin, report->sql, arguments, keep_oldest, log);

    /* A change's number means nothing in another history. */
    for_each_item (argument, &arguments->list)
        argument->is_null |= strcmp(argument->name, "since") == 0;
    return rc;
}

static int print_new_changes(struct log *log)
{
    struct parameters parameters = {0};

    parameters_integer(&parameters, "seen", log->seen);
    parameters_text(&parameters, "seen_at", log->seen_at);
    parameters_text(&parameters, "node", log->node);
    int rc = query_named(log->session, "changes_since", &parameters, print_change, log);

    parameters_free(&parameters);
    return fflush(stdout) == 0 ? rc : SMQ_FAILED;
}

/* The file that is open would stay silent for ever. Returns false while there is none to read. */
static bool keep_up_with_file(struct log *log)
{
    struct session *session = log->session;
    bool was_open = session->db != NULL;
    enum store_file_state state =
        was_open ? store_reader_file_state(session->reader) : STORE_FILE_MOVED_ON;

    if (state == STORE_FILE_FOLLOWED)
        return true;
    if (state == STORE_FILE_REPLACED)
        fail(SMQ_OK, "%s has been removed or replaced; following what is there now",
             session->db_file);
    lines_forget_statements(log->lines);
    char *error = session_connect(session);

    if (error && was_open)
        fail(SMQ_OK, "%s; waiting for it", error);
    free(error);
    return session->db != NULL;
}

/* A standby that loses a split gets the winner's history in place of its own. */
static int follow_once(struct log *log, const struct report *report, struct parameters *arguments,
                       struct thread *thread)
{
    bool had_history = thread->change != 0;
    int rc = look_at_history(log, thread);

    if (rc == SMQ_OK && !thread->unbroken && had_history)
        fail(SMQ_OK, "%s holds another history now; going on from its latest changes",
             log->session->db_file);
    if (rc == SMQ_OK && !thread->unbroken && thread->change)
        rc = start_following(log, report, arguments);
    if (rc == SMQ_OK)
        rc = print_new_changes(log);
    /* Holding the read transaction would keep the daemon's WAL growing. */
    store_reader_release(log->session->reader);
    return rc;
}

/* Oldest first, like tail. */
static int follow(struct log *log, const struct report *report, struct parameters *arguments)
{
    struct thread thread = {0};
    int rc = SMQ_OK;

    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    while (rc == SMQ_OK && !interrupted) {
        if (keep_up_with_file(log))
            rc = follow_once(log, report, arguments, &thread);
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
    log->lines = lines_new(session, log->node, log->brief);
    log->out = session->format == FORMAT_TABLE ? NULL : session_output(session);
    if (rc == SMQ_OK && session_setting(session, "follow"))
        rc = follow(log, report, &arguments);
    else if (rc == SMQ_OK)
        rc = query_run(session, report->origin, report->sql, &arguments, print_change, log);
    if (log->out)
        output_close(log->out);
    lines_free(log->lines);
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
