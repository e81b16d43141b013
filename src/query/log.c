/* smq log and smq show: changes, each with the lines of history that it wrote. */
#include "commands.h"
#include "lines.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { POLL_US = 250000, BRIEF_LINES = 4 };

struct log {
    struct session *session;
    ARRAY(struct lines *) lines; /* For each node that is wanted, or one for all. */
    sqlite3_stmt *change;        /* Whose lines are being added. */
    const char *nodes;           /* Their GUIDs in JSON, or NULL. */
    const char *node;            /* As `smq show` would take them. */
    ARRAY(char *) guids;
    size_t most_lines; /* About each view, or 0 for all. */
    bool oneline;
    size_t n_changes;
    int64_t seen;
    char seen_at[40];
};

/* A change's query has the columns that come before a line's, and then those that come after. */
enum { N_AFTER_LINE = CHANGE_COLUMNS - CHANGE_WHO };

/* With no `line`, the row has only the change and the `remark`. */
static void add_row(struct log *log, sqlite3_stmt *change, sqlite3_stmt *line, const char *remark)
{
    struct rows *rows = log->session->rows;

    for (int column = 0; column < CHANGE_OBJECT; column++)
        query_pass_value(rows, change, column);
    for (int column = 0; !log->oneline && column < LINE_COLUMNS; column++) {
        if (!line)
            rows_text(rows, column >= LINE_SUMMARY ? remark : NULL);
        else if (column == LINE_TEXT && sqlite3_column_type(line, column) == SQLITE_NULL)
            query_pass_value(rows, line, LINE_SUMMARY);
        else
            query_pass_value(rows, line, column);
    }
    for (int column = 0; column < N_AFTER_LINE; column++)
        query_pass_value(rows, change, CHANGE_OBJECT + column);
}

static void name_columns(struct log *log, sqlite3_stmt *change)
{
    const char *names[CHANGE_COLUMNS];
    size_t n = 0;

    for (int column = 0; column < CHANGE_OBJECT; column++)
        names[n++] = sqlite3_column_name(change, column);
    for (int column = 0; !log->oneline && column < LINE_COLUMNS; column++)
        names[n++] = line_column_names[column];
    for (int column = 0; column < N_AFTER_LINE; column++)
        names[n++] = sqlite3_column_name(change, CHANGE_OBJECT + column);
    rows_columns(log->session->rows, names, n);
}

static void add_history_line(void *context, sqlite3_stmt *line)
{
    struct log *log = context;

    add_row(log, log->change, line, NULL);
}

static int add_lines(struct log *log, sqlite3_stmt *change, int64_t id)
{
    struct lines_read read = {0}, of_one;
    int rc = QUERY_OK;

    log->change = change;
    for (size_t i = 0; rc == QUERY_OK && !log->oneline && i < log->lines.n; i++) {
        rc = lines_read(log->lines.items[i], id, add_history_line, log, &of_one);
        read = (struct lines_read){read.n + of_one.n, read.has_more || of_one.has_more};
    }
    if (rc == QUERY_OK && read.has_more) {
        char *more = xasprintf("... and more: smq show %" PRId64 "%s%s", id, log->node ? " " : "",
                               log->node ? log->node : "");

        add_row(log, change, NULL, more);
        free(more);
    } else if (rc == QUERY_OK && read.n == 0) {
        add_row(log, change, NULL, NULL);
    }
    return log->session->rows->stopped ? QUERY_FAILED : rc;
}

static int add_change(void *context, sqlite3_stmt *change, bool row)
{
    struct log *log = context;

    if (!row) {
        name_columns(log, change);
        return QUERY_OK;
    }
    int64_t id = sqlite3_column_int64(change, CHANGE_ID);

    if (id <= log->session->span.pruned_to)
        return session_fail(log->session, QUERY_FAILED,
                            "what change %" PRId64 " did has been pruned", id);
    if (id >= log->seen) {
        log->seen = id;
        snprintf(log->seen_at, sizeof(log->seen_at), "%s", column_text(change, CHANGE_AT));
    }
    log->n_changes++;
    return add_lines(log, change, id);
}

static int keep_oldest(void *context, sqlite3_stmt *change, bool row)
{
    struct log *log = context;

    if (row)
        log->seen = sqlite3_column_int64(change, CHANGE_ID);
    return QUERY_OK;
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
    return QUERY_OK;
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
        return session_fail(session, QUERY_FAILED, "%s", store_reader_error(session->reader));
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

static int add_new_changes(struct log *log)
{
    struct parameters parameters = {0};

    parameters_integer(&parameters, "seen", log->seen);
    parameters_text(&parameters, "seen_at", log->seen_at);
    parameters_text(&parameters, "node_all", log->nodes);
    int rc = query_named(log->session, "changes_since", &parameters, add_change, log);

    parameters_free(&parameters);
    rows_flush(log->session->rows);
    return log->session->rows->stopped ? QUERY_FAILED : rc;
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
        session_warn(session, "%s has been removed or replaced; following what is there now",
                     session->db_file);
    for_each_item (lines, &log->lines)
        lines_forget_statements(*lines);
    char *error = session_connect(session);

    if (error && was_open)
        session_warn(session, "%s; waiting for it", error);
    free(error);
    return session->db != NULL;
}

/* A standby that loses a split gets the winner's history in place of its own. */
static int follow_once(struct log *log, const struct report *report, struct parameters *arguments,
                       struct thread *thread)
{
    bool had_history = thread->change != 0;
    int rc = look_at_history(log, thread);

    if (rc == QUERY_OK && !thread->unbroken && had_history)
        session_warn(log->session, "%s holds another history now; going on from its latest changes",
                     log->session->db_file);
    if (rc == QUERY_OK && !thread->unbroken && thread->change)
        rc = start_following(log, report, arguments);
    if (rc == QUERY_OK)
        rc = add_new_changes(log);
    /* Holding the read transaction would keep the daemon's WAL growing. */
    store_reader_release(log->session->reader);
    return rc;
}

/* Oldest first, like tail. */
static int follow(struct log *log, const struct report *report, struct parameters *arguments)
{
    struct thread thread = {0};
    int rc = QUERY_OK;

    while (rc == QUERY_OK && !*log->session->stop) {
        if (keep_up_with_file(log))
            rc = follow_once(log, report, arguments, &thread);
        usleep(POLL_US);
    }
    return rc;
}

static int keep_guid(void *context, sqlite3_stmt *guid, bool row)
{
    struct log *log = context;

    if (row)
        array_push(&log->guids, xstrdup(column_text(guid, 0)));
    return QUERY_OK;
}

static int open_lines(struct log *log, struct parameters *arguments)
{
    int rc = query_run(log->session, "log", "SELECT value FROM json_each(:node_all)", arguments,
                       keep_guid, log);

    for_each_item (argument, &arguments->list) {
        if (strcmp(argument->name, "node_all") == 0)
            log->nodes = argument->text;
        if (strcmp(argument->name, log->guids.n > 1 ? "node_name" : "node") == 0)
            log->node = argument->text;
    }
    for (size_t i = 0; i < MAX(log->guids.n, 1); i++)
        array_push(&log->lines, lines_new(log->session, log->guids.n ? log->guids.items[i] : NULL,
                                          log->most_lines));
    return rc;
}

static void close_lines(struct log *log)
{
    for_each_item (lines, &log->lines)
        lines_free(*lines);
    for_each_item (guid, &log->guids)
        free(*guid);
    array_free(&log->lines);
    array_free(&log->guids);
}

static int add_changes(struct log *log, const struct report *report)
{
    struct session *session = log->session;
    struct parameters arguments = {0};
    int rc = report_bind(session, report, &arguments);

    if (rc == QUERY_OK)
        rc = open_lines(log, &arguments);
    if (rc == QUERY_OK && session_setting(session, "follow"))
        rc = follow(log, report, &arguments);
    else if (rc == QUERY_OK)
        rc = query_run(session, report->origin, report->sql, &arguments, add_change, log);
    close_lines(log);
    parameters_free(&arguments);
    return rc;
}

int command_log(struct session *session, const struct report *report)
{
    struct log log = {.session = session,
                      .most_lines = BRIEF_LINES,
                      .oneline = session_setting(session, "oneline")};

    if ((session->at || session_setting(session, "to")) && session_setting(session, "follow"))
        return session_fail(session, QUERY_USAGE,
                            "the past cannot be followed: give %s or --follow",
                            session->at ? "--at" : "--to");
    if (!session->stop && session_setting(session, "follow"))
        return session_fail(session, QUERY_USAGE, "only smq can follow the log");
    return add_changes(&log, report);
}

int command_show(struct session *session, const struct report *report)
{
    const char *limit = session_setting(session, "limit");
    int64_t most = 0;

    if (limit && (!parse_up_to(limit, INT32_MAX, &most) || most == 0))
        return session_fail(session, QUERY_USAGE,
                            "the limit must be a whole number from 1, not \"%s\"", limit);
    struct log log = {.session = session, .most_lines = (size_t)most};
    int rc = add_changes(&log, report);

    if (rc == QUERY_OK && log.n_changes == 0)
        return session_fail(session, QUERY_FAILED, "there is no change at %s",
                            session->words.items[1]);
    return rc;
}
