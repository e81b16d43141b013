#include "sqlsm/query/query.h"

#include "authorizer.h"
#include "computed.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

void parameters_text(struct parameters *parameters, const char *name, const char *text)
{
    array_push(&parameters->list, (struct parameter){.name = name ? xstrdup(name) : NULL,
                                                     .text = text ? xstrdup(text) : NULL,
                                                     .is_null = !text});
}

void parameters_integer(struct parameters *parameters, const char *name, int64_t value)
{
    array_push(&parameters->list,
               (struct parameter){.name = name ? xstrdup(name) : NULL, .integer = value});
}

void parameters_free(struct parameters *parameters)
{
    for_each_item (parameter, &parameters->list) {
        free(parameter->name);
        free(parameter->text);
    }
    array_free(&parameters->list);
}

/* `name` is as SQLite gives it: NULL for `?`, else `?2` or `:lid`. */
static struct parameter *find_parameter(struct parameters *parameters, const char *name)
{
    long position = name && isdigit((uint8_t)name[1]) ? strtol(name + 1, NULL, 10) : 0;

    for_each_item (parameter, &parameters->list) {
        if (parameter->name ? name && strcmp(parameter->name, name + 1) == 0
            : name          ? --position == 0
                            : !parameter->used)
            return parameter;
    }
    return NULL;
}

static int bind_all(struct session *session, sqlite3_stmt *statement, const char *origin,
                    struct parameters *parameters)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        struct parameter *parameter = find_parameter(parameters, name);

        if (!parameter)
            return session_fail(session, QUERY_USAGE, "%s: no value was given for %s", origin,
                                name ? name : "a ?");
        parameter->used = true;
        if (parameter->text)
            sqlite3_bind_text(statement, i, parameter->text, -1, SQLITE_TRANSIENT);
        else if (!parameter->is_null)
            sqlite3_bind_int64(statement, i, parameter->integer);
    }
    return QUERY_OK;
}

static void point_at(struct session *session, const char *line, const char *fault)
{
    enum { CONTEXT = 60 };
    const char *from = line + MAX(0, fault - line - CONTEXT);
    char *before = printable(from, (size_t)(fault - from));
    char *after = printable(fault, MIN(strcspn(fault, "\r\n"), CONTEXT));

    session_fail(session, QUERY_FAILED, "  %s%s", before, after);
    session_fail(session, QUERY_FAILED, "  %*s^", (int)strlen(before), "");
    free(before);
    free(after);
}

static int explain_error(struct session *session, const char *origin, const char *sql,
                         const char *statement)
{
    sqlite3 *db = session->db;
    const char *message = sqlite3_errmsg(db), *line = sql, *hint = "";
    int offset = sqlite3_error_offset(db), line_number = 1;

    /* For a fault inside a view, it counts from the start of that view's own text. */
    if (offset > (int)strlen(statement))
        offset = -1;
    const char *fault = statement + (offset >= 0 ? (size_t)offset : strspn(statement, " \t\r\n"));

    for (const char *at = sql; at < fault; at++) {
        if (*at == '\n') {
            line = at + 1;
            line_number++;
        }
    }
    if (strstr(message, "no such table") || strstr(message, "no such column"))
        hint = "; `smq schema` lists the views and their columns";
    else if (sqlite3_errcode(db) == SQLITE_READONLY || strstr(message, "cannot modify"))
        hint = "; smq only reads";
    else if (sqlite3_errcode(db) == SQLITE_AUTH)
        hint = "; SQL may only read here";
    session_fail(session, QUERY_FAILED, "%s, line %d: %s%s", origin, line_number, message, hint);
    if (offset >= 0)
        point_at(session, line, fault);
    return QUERY_FAILED;
}

/* Returns -1 for an error of SQLite's. */
static int step_all(sqlite3_stmt *statement, row_handler *handle, void *context)
{
    int step = sqlite3_step(statement), rc = QUERY_OK;

    if ((step == SQLITE_ROW || step == SQLITE_DONE) && sqlite3_column_count(statement))
        rc = handle(context, statement, false);
    while (rc == QUERY_OK && step == SQLITE_ROW) {
        rc = handle(context, statement, true);
        step = sqlite3_step(statement);
    }
    return rc == QUERY_OK && step != SQLITE_DONE ? -1 : rc;
}

/* Builds the computed tables that the statement needs. Returns -1 for an error of SQLite's. */
static int prepare(struct session *session, const char *sql, sqlite3_stmt **out, const char **next)
{
    int rc = QUERY_OK;

    while (rc == QUERY_OK) {
        session->table_wanted = NULL;
        if (sqlite3_prepare_v2(session->db, sql, -1, out, next) == SQLITE_OK)
            break;
        session->tables_being_built++;
        rc = session->table_wanted ? computed_build(session, session->table_wanted) : -1;
        session->tables_being_built--;
    }
    return rc;
}

int query_run(struct session *session, const char *origin, const char *sql,
              struct parameters *parameters, row_handler *handle, void *context)
{
    const char *next = sql;
    int rc = QUERY_OK;

    while (rc == QUERY_OK && *next) {
        const char *start = next;
        sqlite3_stmt *statement = NULL;

        rc = prepare(session, start, &statement, &next);
        if (statement && (rc = bind_all(session, statement, origin, parameters)) == QUERY_OK)
            rc = step_all(statement, handle, context);
        if (rc < 0)
            rc = explain_error(session, origin, sql, start);
        sqlite3_finalize(statement);
    }
    return rc;
}

const char *column_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}

static void pass_blob(struct rows *out, const uint8_t *bytes, size_t size)
{
    char *hex = xcalloc(size + 1, 2);

    for (size_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    rows_text(out, hex);
    free(hex);
}

void query_pass_value(struct rows *out, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_NULL) {
        rows_text(out, NULL);
    } else if (type == SQLITE_INTEGER) {
        rows_integer(out, sqlite3_column_int64(statement, column));
    } else if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column))) {
        rows_number(out, column_text(statement, column));
    } else if (type == SQLITE_BLOB) {
        const uint8_t *bytes = sqlite3_column_blob(statement, column);

        pass_blob(out, bytes, (size_t)sqlite3_column_bytes(statement, column));
    } else {
        const char *text = column_text(statement, column);

        rows_bytes(out, text, (size_t)sqlite3_column_bytes(statement, column));
    }
}

int query_pass_on(void *context, sqlite3_stmt *statement, bool row)
{
    int n = sqlite3_column_count(statement);

    if (row) {
        for (int i = 0; i < n; i++)
            query_pass_value(context, statement, i);
        return ((struct rows *)context)->stopped ? QUERY_FAILED : QUERY_OK;
    }
    const char **names = xcalloc((size_t)n, sizeof(*names));

    for (int i = 0; i < n; i++)
        names[i] = sqlite3_column_name(statement, i);
    rows_columns(context, names, (size_t)n);
    free(names);
    return QUERY_OK;
}

const char *embedded_text(const struct embedded_file *files, const char *name)
{
    while (files->name && strcmp(files->name, name) != 0)
        files++;
    assert(files->name);
    return files->text;
}

int query_named(struct session *session, const char *name, struct parameters *parameters,
                row_handler *handle, void *context)
{
    return query_run(session, name, embedded_text(embedded_queries, name), parameters, handle,
                     context);
}

int query_prepare(struct session *session, const char *origin, const char *sql, sqlite3_stmt **out)
{
    int rc = prepare(session, sql, out, NULL);

    return rc < 0 ? explain_error(session, origin, sql, sql) : rc;
}

static int keep_integer(void *context, sqlite3_stmt *statement, bool row)
{
    *(int64_t *)context = row ? sqlite3_column_int64(statement, 0) : 0;
    return QUERY_OK;
}

int query_integer(struct session *session, const char *name, struct parameters *parameters,
                  int64_t *out)
{
    return query_named(session, name, parameters, keep_integer, out);
}

/* Whether `sql` has the parameter :NAME, @NAME or $NAME. */
static bool mentions(const char *sql, const char *name)
{
    for (const char *at = strstr(sql, name); *name && at; at = strstr(at + 1, name))
        if (at > sql && strchr(":@$", at[-1]) && !isalnum((uint8_t)at[strlen(name)]))
            return true;
    return false;
}

/* A value takes the type that the views would give it: 0x8001 is a number, but a GUID is text. */
static void add_argument(struct parameters *parameters, const char *sql, const char *word)
{
    enum { GUID_LENGTH = 18 };
    const char *equals = strchr(word, '='), *start = word + (*word == ':');
    char *name = equals ? xasprintf("%.*s", (int)(equals - start), start) : NULL;
    bool named = name && mentions(sql, name);
    char *value = xstrdup(named ? equals + 1 : word);
    int64_t number;
    bool is_guid = strlen(value) == GUID_LENGTH && strncasecmp(value, "0x", 2) == 0 &&
                   strspn(value + 2, "0123456789abcdefABCDEF") == GUID_LENGTH - 2;
    bool padded = value[0] == '0' && isdigit((uint8_t)value[1]);

    for (char *at = value; is_guid && *at; at++)
        *at = (char)tolower((uint8_t)*at);
    if (!is_guid && !padded && parse_up_to(value + (*value == '-'), INT64_MAX, &number))
        parameters_integer(parameters, named ? name : NULL, *value == '-' ? -number : number);
    else
        parameters_text(parameters, named ? name : NULL, value);
    free(name);
    free(value);
}

static int run_users_sql(struct session *session, const char *sql, enum sql_rights rights)
{
    struct parameters parameters = {0};

    for (size_t i = 1; i < session->words.n; i++)
        add_argument(&parameters, sql, session->words.items[i]);
    authorizer_impose(session, rights);
    int rc = query_run(session, "SQL", sql, &parameters, query_pass_on, session->rows);

    authorizer_lift(session);
    for (size_t i = 0; rc == QUERY_OK && i < parameters.list.n; i++)
        if (!parameters.list.items[i].used)
            rc = session_fail(session, QUERY_USAGE, "the SQL has no parameter for \"%s\"",
                              session->words.items[i + 1]);
    parameters_free(&parameters);
    return rc;
}

int query_command(struct session *session, const char *sql)
{
    return run_users_sql(session, sql, SQL_WRITES_NO_FILE);
}

int query_reads_only(struct session *session, const char *sql)
{
    return run_users_sql(session, sql, SQL_READS_ONLY);
}
