#include "queries.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static void warn(void *reply, const char *line)
{
    reply_encoded_header(reply, "Sqlsm-Warning", line);
}

int64_t query_now_at_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

struct session query_session(const struct request *request, struct reply *reply)
{
    return (struct session){.db_file = request->db_file,
                            .now_at_ms = query_now_at_ms(),
                            .warn = warn,
                            .context = reply};
}

bool query_conclude(struct session *session, int code, struct reply *reply)
{
    if (code == QUERY_OK)
        reply_header(reply, "Sqlsm-Change", "%" PRId64, session->change);
    else
        reply_error(reply,
                    code == QUERY_USAGE         ? STATUS_BAD_REQUEST
                    : code == QUERY_NO_DATABASE ? STATUS_UNAVAILABLE
                                                : STATUS_UNPROCESSABLE,
                    "%s", session->error ? session->error : "the query failed");
    session_close(session);
    return code == QUERY_OK;
}

static json_t *json_text(const char *text, size_t size)
{
    char *shown = printable(text, size);
    json_t *value = json_string(shown);

    free(shown);
    return value;
}

static void keep_columns(struct rows *rows, const char *const *names, size_t n)
{
    struct json_rows *it = (struct json_rows *)rows;

    json_array_clear(it->columns);
    it->n_cells = 0;
    for (size_t i = 0; i < n; i++)
        json_array_append_new(it->columns, json_text(names[i], strlen(names[i])));
}

static void keep_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    struct json_rows *it = (struct json_rows *)rows;
    size_t column = it->n_cells++ % json_array_size(it->columns);

    if (column == 0)
        json_array_append_new(it->array, json_object());
    json_object_set_new(json_array_get(it->array, json_array_size(it->array) - 1),
                        json_string_value(json_array_get(it->columns, column)),
                        !text       ? json_null()
                        : is_number ? json_loadb(text, size, JSON_DECODE_ANY, NULL)
                                    : json_text(text, size));
}

struct json_rows json_rows_new(void)
{
    return (struct json_rows){.rows = {.columns = keep_columns, .cell = keep_cell},
                              .array = json_array(),
                              .columns = json_array()};
}

json_t *json_rows_finish(struct json_rows *rows)
{
    json_decref(rows->columns);
    return rows->array;
}

int query_json(const struct request *request, struct session *session, const char *name,
               const char *argument, json_t **out)
{
    const struct report *report = catalogue_find(request->catalogue, name);
    struct json_rows rows = json_rows_new();

    session->words.n = 0;
    array_push(&session->words, name);
    if (argument)
        array_push(&session->words, argument);
    session->rows = &rows.rows;
    int rc = report->run(session, report);
    json_t *array = json_rows_finish(&rows);

    session->rows = NULL;
    if (rc == QUERY_OK)
        *out = array;
    else
        json_decref(array);
    return rc;
}
