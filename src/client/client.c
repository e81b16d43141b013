#include "parts.h"
#include "sqlsm/base/text.h"
#include "sqlsm/query/preview.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

static PRINTF_LIKE(3, 0) void set_result(struct client *client, enum command_outcome outcome,
                                         const char *format, va_list arguments)
{
    char text[COMMAND_TEXT_SIZE];

    vsnprintf(text, sizeof(text), format, arguments);
    client->result.outcome = outcome;
    text_printable(client->result.text, sizeof(client->result.text), text, sizeof(text));
}

int client_fail(struct client *client, enum command_outcome outcome, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_result(client, outcome, format, arguments);
    va_end(arguments);
    return CLIENT_FAILED;
}

int client_misused(struct client *client, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_result(client, COMMAND_INVALID, format, arguments);
    va_end(arguments);
    return CLIENT_USAGE;
}

void client_note(struct client *client, const char *format, ...)
{
    char text[4 * COMMAND_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    array_push(&client->notes, printable(text, strlen(text)));
}

int client_fail_as_session(struct client *client, enum command_outcome outcome,
                           const struct session *session)
{
    char *lines = xstrdup(session->error ? session->error : "the query was stopped"), *rest = lines;

    client_fail(client, outcome, "%s", strsep(&rest, "\n"));
    for (const char *line; (line = strsep(&rest, "\n"));)
        client_note(client, "%s", line + strspn(line, " "));
    free(lines);
    return CLIENT_FAILED;
}

static void note_warning(void *client, const char *line)
{
    client_note(client, "%s", line);
}

int client_open_database(struct client *client, struct session *session)
{
    *session = (struct session){.db_file = client->db_file,
                                .now_at_ms = client->now_at_ms,
                                .warn = note_warning,
                                .context = client};
    if (session_open(session) == QUERY_OK)
        return CLIENT_DONE;
    client_fail_as_session(client, COMMAND_UNAVAILABLE, session);
    return access(client->db_file, F_OK) != 0 && errno != EACCES ? CLIENT_NO_DAEMON : CLIENT_FAILED;
}

static void skip_columns(struct rows *rows, const char *const *names, size_t n)
{
    (void)rows, (void)names, (void)n;
}

static void skip_cell(struct rows *rows, const char *text, size_t size, bool is_number)
{
    (void)rows, (void)text, (void)size, (void)is_number;
}

int client_preview(struct client *client)
{
    struct rows nowhere = {.columns = skip_columns, .cell = skip_cell};
    struct session session;
    int rc = client_open_database(client, &session);

    if (rc == CLIENT_DONE) {
        session.rows = client->dry_run && client->effects ? client->effects : &nowhere;
        command_result_free(&client->result);
        client->result = (struct command_result){0};
        client->command.who.uid = getuid();
        if (preview_command(&session, &client->command, &client->result) != QUERY_OK)
            rc = client_fail_as_session(client, COMMAND_UNAVAILABLE, &session);
        else if (client->result.outcome != COMMAND_DONE)
            rc = CLIENT_FAILED;
    }
    session_close(&session);
    return rc;
}

int client_submit(struct client *client)
{
    if (client->command.verb == COMMAND_RELOAD)
        return client_reload(client, CONTROL_ALL_KINDS, false);
    return client->dry_run ? client_preview(client)
                           : client_ask(client, CONTROL_COMMAND, CONTROL_ALL_KINDS, NULL);
}

json_t *client_result_json(const struct client *client)
{
    json_t *object = control_result_json(&client->result), *notes = json_array();

    for_each_item (note, &client->notes)
        json_array_append_new(notes, control_text_json(*note));
    json_object_update_new(object,
                           json_pack("{so sb}", "notes", notes, "dry_run", client->dry_run));
    return object;
}

void client_close(struct client *client)
{
    command_free(&client->command);
    command_result_free(&client->result);
    for_each_item (note, &client->notes)
        free(*note);
    array_free(&client->notes);
}
