/* Reports and the console, as smq answers them. */
#include "allowed.h"
#include "queries.h"
#include "routes.h"

#include "sqlsm/query/naming.h"
#include "sqlsm/query/output.h"

#include <string.h>

enum { MOST_REPORT_ROWS = 1000000, MOST_CONSOLE_ROWS = 100000, MOST_MIB = 64 };

/* Passes rows on to the reply, and stops the query at the limits. */
struct bounded_rows {
    struct rows rows, *out;
    struct session *session;
    json_t *columns;
    size_t n_cells, n_rows, most_rows, bytes, name_bytes;
};

static void bounded_columns(struct rows *rows, const char *const *names, size_t n)
{
    struct bounded_rows *it = (struct bounded_rows *)rows;

    json_array_clear(it->columns);
    it->n_cells = it->name_bytes = 0;
    for (size_t i = 0; i < n; i++) {
        char *name = printable(names[i], strlen(names[i]));

        it->name_bytes += strlen(name);
        json_array_append_new(it->columns, json_string(name));
        free(name);
    }
    rows_columns(it->out, names, n);
}

static void bounded_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    struct bounded_rows *it = (struct bounded_rows *)rows;

    if (rows->stopped)
        return;
    if (it->n_cells++ % json_array_size(it->columns) == 0) {
        it->n_rows++;
        it->bytes += it->name_bytes;
    }
    it->bytes += size;
    if (it->n_rows > it->most_rows)
        rows->stopped = session_fail(it->session, QUERY_FAILED,
                                     "the answer is over the limit of %zu rows", it->most_rows);
    else if (it->bytes > (size_t)MOST_MIB << 20)
        rows->stopped = session_fail(it->session, QUERY_FAILED,
                                     "the answer is over the limit of %d MiB", MOST_MIB);
    else
        it->out->cell(it->out, text, size, is_number);
}

/* Runs a report, or else SQL, in an open session. */
static int answer(struct session *session, const struct report *report, const char *sql,
                  enum format format, struct reply *reply)
{
    struct bounded_rows bounded = {.rows = {.columns = bounded_columns, .cell = bounded_cell},
                                   .out = output_new(reply->body, format, true),
                                   .session = session,
                                   .columns = json_array(),
                                   .most_rows = report ? MOST_REPORT_ROWS : MOST_CONSOLE_ROWS};

    session->rows = &bounded.rows;
    int rc = report ? report->run(session, report) : query_reads_only(session, sql);
    char *columns = json_dumps(bounded.columns, JSON_COMPACT);

    output_close(bounded.out);
    session->rows = NULL;
    if (format == FORMAT_CSV)
        reply_type(reply, "text/csv; charset=utf-8");
    else if (ftell(reply->body) == REPLY_BODY_AT)
        fputs("[]\n", reply->body);
    reply_encoded_header(reply, "Sqlsm-Columns", columns);
    free(columns);
    json_decref(bounded.columns);
    return bounded.rows.stopped ? QUERY_FAILED : rc;
}

static int choose_format(struct session *session, const char *name, enum format *out)
{
    *out = strcasecmp(name, "csv") == 0 ? FORMAT_CSV : FORMAT_JSON;
    return *out == FORMAT_CSV || strcasecmp(name, "json") == 0
               ? QUERY_OK
               : session_fail(session, QUERY_USAGE, "the format must be json or csv");
}

static int take_field(struct session *session, const struct field *field, enum format *format)
{
    if (strcmp(field->name, "format") == 0)
        return choose_format(session, field->value, format);
    if (strcmp(field->name, "arg") == 0)
        array_push(&session->words, field->value);
    else if (strcmp(field->name, "at") == 0)
        session->at = field->value;
    else if (allowed_flag(field->name) && *field->value && strcmp(field->value, "true") != 0)
        return session_fail(session, QUERY_USAGE, "%s takes no value, or true", field->name);
    else if (allowed_option(field->name) || allowed_flag(field->name))
        array_push(&session->settings, (struct setting){field->name, field->value, NULL});
    else
        return session_fail(session, QUERY_USAGE,
                            "\"%s\" is not an option that is served here; a report's arguments "
                            "are each given as arg=VALUE",
                            field->name);
    return QUERY_OK;
}

void api_report(const struct request *request, struct reply *reply)
{
    const struct report *report =
        allowed_report(request->rest) ? catalogue_find(request->catalogue, request->rest) : NULL;
    struct session session = query_session(request, reply);
    enum format format = FORMAT_JSON;
    int rc = QUERY_OK;

    if (!report) {
        reply_error(reply, STATUS_NOT_FOUND, "no report \"%s\" is served here", request->rest);
        return;
    }
    array_push(&session.words, report->name);
    for_each_item (field, &request->query)
        rc = rc ? rc : take_field(&session, field, &format);
    if (rc == QUERY_OK && (rc = report_open(&session, report)) == QUERY_OK)
        rc = answer(&session, report, NULL, format, reply);
    if (report->traits & REPORT_MONITOR)
        reply_header(reply, "Sqlsm-Verdict", "%d", session.verdict);
    query_conclude(&session, rc, reply);
}

static int run_console(struct session *session, json_t *body, struct reply *reply)
{
    const char *given = NULL, *format_name = "json";
    json_t *values = NULL, *value;
    enum format format;
    size_t index;

    if (json_unpack(body, "{ss s?s s?s s?o}", "sql", &given, "at", &session->at, "format",
                    &format_name, "args", &values) != 0 ||
        (values && !json_is_array(values)))
        return session_fail(session, QUERY_USAGE,
                            "give the string sql, and if you like the strings at and format, and "
                            "the array args");
    array_push(&session->words, given);
    json_array_foreach(values, index, value)
    {
        if (!json_is_string(value))
            return session_fail(session, QUERY_USAGE, "each of args must be a string");
        array_push(&session->words, json_string_value(value));
    }
    char *sql = xstrdup(given);
    int rc = choose_format(session, format_name, &format);

    naming_lower_guids(sql);
    if (rc == QUERY_OK && (rc = session_open(session)) == QUERY_OK) {
        sqlite3_limit(session->db, SQLITE_LIMIT_LENGTH, MOST_MIB << 20);
        rc = answer(session, NULL, sql, format, reply);
    }
    free(sql);
    return rc;
}

void api_sql(const struct request *request, struct reply *reply)
{
    json_t *body =
        request_object(request, (const char *[]){"sql", "at", "format", "args", NULL}, reply);
    struct session session = query_session(request, reply);

    if (body)
        query_conclude(&session, run_console(&session, body, reply), reply);
    json_decref(body);
}

void api_whoami(const struct request *request, struct reply *reply)
{
    const struct login *login = &request->login;

    reply_json(reply, json_pack("{ss? ss ss}", "name", *login->name ? login->name : NULL, "role",
                                user_role_name(login->role), "version", SQLSM_VERSION));
}
