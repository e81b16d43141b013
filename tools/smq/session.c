#include "smq.h"

#include "functions.h"
#include "moment.h"
#include "naming.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

int fail(int code, const char *format, ...)
{
    char message[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    char *safe = printable(message, strlen(message));

    fprintf(stderr, "smq: %s\n", safe);
    free(safe);
    return code;
}

bool parse_up_to(const char *text, int64_t most, int64_t *out)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    char *end;

    errno = 0;
    *out = strtoll(text, &end, hex ? 16 : 10);
    return isdigit((uint8_t)*text) && !*end && !errno && *out <= most;
}

static int go_back(struct session *session)
{
    struct moment moment;
    int rc = moment_find(session, session->at, MOMENT_STATE, session->span.pruned_to, &moment);

    if (rc != SMQ_OK)
        return rc;
    session->change = moment.change;
    if (session->change == 0)
        return fail(SMQ_FAILED, "\"%s\" is before the first change in %s", session->at,
                    session->db_file);
    if (store_reader_as_of(session->reader, session->change) != 0)
        return fail(SMQ_FAILED, "%s", store_reader_error(session->reader));
    return SMQ_OK;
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
    grants_add_functions(session);
    naming_add_function(session);
    path_level_add_function(session);
    return NULL;
}

int session_open(struct session *session)
{
    char *error = session_connect(session);

    if (error) {
        fail(SMQ_NO_DATABASE, "%s", error);
        free(error);
        return SMQ_NO_DATABASE;
    }
    return session->at ? go_back(session) : SMQ_OK;
}

void session_close(struct session *session)
{
    store_reader_close(session->reader);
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

struct output *session_output(const struct session *session)
{
    return output_new(stdout, session->format, session->header);
}

int session_need_subnet(const struct session *session)
{
    return session->change ? SMQ_OK : fail(SMQ_FAILED, "%s holds no subnet yet", session->db_file);
}

int session_load(struct session *session, unsigned tables, const struct subnet **out)
{
    if (session_need_subnet(session) != SMQ_OK)
        return SMQ_FAILED;
    if (store_reader_load_tables(session->reader, tables, out) != 0)
        return fail(SMQ_FAILED, "%s: %s", session->db_file, store_reader_error(session->reader));
    return SMQ_OK;
}
