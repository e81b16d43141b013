#include "sqlsm/query/session.h"

#include "computed.h"
#include "diagnosis.h"
#include "functions.h"

#include "sqlsm/query/moment.h"
#include "sqlsm/query/naming.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

static PRINTF_LIKE(1, 0) char *printable_line(const char *format, va_list arguments)
{
    char line[4096];

    vsnprintf(line, sizeof(line), format, arguments);
    return printable(line, strlen(line));
}

int session_fail(struct session *session, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *line = printable_line(format, arguments), *before = session->error;

    va_end(arguments);
    session->error = xasprintf("%s%s%s", before ? before : "", before ? "\n" : "", line);
    free(before);
    free(line);
    return code;
}

void session_warn(const struct session *session, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *line = printable_line(format, arguments);

    va_end(arguments);
    if (session->warn)
        session->warn(session->context, line);
    free(line);
}

bool parse_up_to(const char *text, int64_t most, int64_t *out)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    char *end;

    errno = 0;
    *out = strtoll(text, &end, hex ? 16 : 10);
    return isdigit((uint8_t)*text) && !*end && !errno && *out <= most;
}

int session_go_back(struct session *session, const char *at, unsigned use)
{
    struct moment moment;
    int rc = moment_find(session, at, use, session->span.pruned_to, &moment);

    if (rc != QUERY_OK)
        return rc;
    session->at = at;
    session->change = moment.change;
    if (session->change == 0)
        return session_fail(session, QUERY_FAILED, "\"%s\" is before the first change in %s",
                            session->at, session->db_file);
    session->at_ms = moment.at_ms;
    if (store_reader_as_of(session->reader, session->change) != 0 ||
        store_reader_counters_as_of(session->reader, session->at_ms) != 0)
        return session_fail(session, QUERY_FAILED, "%s", store_reader_error(session->reader));
    return QUERY_OK;
}

char *session_connect(struct session *session)
{
    char *error = NULL;

    store_reader_close(session->reader);
    session->db = NULL;
    if (store_reader_open(session->db_file, &session->reader, &error) != 0)
        return error;
    if ((!session->keep_schema && store_reader_migrate(session->reader) != 0) ||
        store_reader_span(session->reader, &session->span) != 0)
        return xasprintf("%s: %s", session->db_file, store_reader_error(session->reader));
    session->db = store_reader_db(session->reader);
    session->change = session->span.last_change;
    session->at_ms = session->now_at_ms;
    free(session->counters_trouble);
    session->counters_trouble =
        session->keep_schema ? NULL : store_reader_attach_counters(session->reader);
    diagnosis_add_function(session);
    computed_offer_tables(session);
    grants_add_functions(session);
    naming_add_function(session);
    partition_file_add_function(session);
    path_level_add_function(session);
    return NULL;
}

int session_open(struct session *session)
{
    char *error = session_connect(session);

    if (error) {
        session_fail(session, QUERY_NO_DATABASE, "%s", error);
        free(error);
        return QUERY_NO_DATABASE;
    }
    return session->at ? session_go_back(session, session->at, MOMENT_STATE) : QUERY_OK;
}

void session_close(struct session *session)
{
    store_reader_close(session->reader);
    free(session->error);
    free(session->counters_trouble);
    array_free(&session->words);
    array_free(&session->settings);
}

const char *session_setting(const struct session *session, const char *name)
{
    for (size_t i = session->settings.n; i-- > 0;)
        if (strcmp(session->settings.items[i].name, name) == 0)
            return session->settings.items[i].value;
    return NULL;
}

int session_allow_file(struct session *session, const char *path)
{
    if (session->may_use_files)
        return QUERY_OK;
    return session_fail(session, QUERY_USAGE, "%s: a file can be named only to smq", path);
}

int session_need_subnet(struct session *session)
{
    return session->change
               ? QUERY_OK
               : session_fail(session, QUERY_FAILED, "%s holds no subnet yet", session->db_file);
}

int session_load(struct session *session, unsigned tables, const struct subnet **out)
{
    if (session_need_subnet(session) != QUERY_OK)
        return QUERY_FAILED;
    if (store_reader_load_tables(session->reader, tables, out) != 0)
        return session_fail(session, QUERY_FAILED, "%s: %s", session->db_file,
                            store_reader_error(session->reader));
    return QUERY_OK;
}
