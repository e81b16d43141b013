#include "commands.h"

#include "allowed.h"
#include "queries.h"
#include "routes.h"

#include <string.h>

_Static_assert((int)USER_NAME_SIZE <= (int)COMMAND_LOGIN_SIZE, "the history has the whole login");

struct client command_client(const struct request *request)
{
    struct client client = {.db_file = request->db_file,
                            .now_at_ms = query_now_at_ms(),
                            .patience_s = COMMAND_PATIENCE_S};

    memcpy(client.command.who.login, request->login.name, USER_NAME_SIZE);
    return client;
}

static int status_of(enum command_outcome outcome)
{
    switch (outcome) {
    case COMMAND_DONE:
        return STATUS_OK;
    case COMMAND_UNCONFIRMED:
        return STATUS_BAD_GATEWAY;
    case COMMAND_IN_DOUBT:
        return STATUS_TIMEOUT;
    case COMMAND_INVALID:
        return STATUS_BAD_REQUEST;
    case COMMAND_NOT_FOUND:
        return STATUS_NOT_FOUND;
    case COMMAND_CONFLICT:
    case COMMAND_NEEDS_FORCE:
        return STATUS_CONFLICT;
    default:
        return STATUS_UNAVAILABLE;
    }
}

void command_conclude(struct client *client, int code, json_t *extra, struct reply *reply)
{
    const struct command_result *result = &client->result;
    json_t *object = client_result_json(client);
    /* What a guard objects to, or what would stay undone, is part of a preview. */
    bool previewed = client->dry_run && (result->outcome == COMMAND_NEEDS_FORCE ||
                                         result->outcome == COMMAND_UNCONFIRMED);

    reply->head.status = previewed ? STATUS_OK : status_of(result->outcome);
    if (code != CLIENT_DONE && result->outcome == COMMAND_DONE)
        reply->head.status = STATUS_INTERNAL_ERROR;
    json_object_set_new(object, reply->head.status == STATUS_OK ? "message" : "error",
                        json_string(result->text));
    if (extra && reply->head.status == STATUS_OK)
        json_object_update(object, extra);
    reply_json(reply, object);
    json_decref(extra);
    client_close(client);
}

static int refuse(struct client *client, const char *why)
{
    command_refuse(&client->result, COMMAND_INVALID, "%s", why);
    return CLIENT_USAGE;
}

static int run_words(struct client *client, json_t *words)
{
    size_t n = json_array_size(words);
    char **texts = xcalloc(n + 1, sizeof(*texts));
    struct client_words read = {0};
    int code = CLIENT_DONE;

    for (size_t i = 0; i < n && code == CLIENT_DONE; i++)
        if (!(texts[i] = (char *)json_string_value(json_array_get(words, i))))
            code = refuse(client, "each of the words must be a string");
    if (code == CLIENT_DONE)
        code = client_read_words(client, texts, n, &read);
    if (code == CLIENT_DONE &&
        (read.help || read.version || read.list.n == 0 || !allowed_command(read.list.items[0])))
        code = refuse(client, "the commands that are served here are partition, drain, undrain, "
                              "retire, disable, enable, revert and sweep");
    if (code == CLIENT_DONE)
        code = client_run_words(client, &read);
    array_free(&read.list);
    free((void *)texts);
    return code;
}

static int run_body(struct client *client, json_t *body)
{
    json_t *words = NULL;
    const char *why = "";
    int dry_run = false, force = false;

    if (json_unpack(body, "{so s?s s?b s?b}", "words", &words, "why", &why, "dry_run", &dry_run,
                    "force", &force) != 0 ||
        !json_is_array(words))
        return refuse(client, "give the array words, and if you like the string why, and the "
                              "booleans dry_run and force");
    if (strlen(why) >= COMMAND_WHY_SIZE)
        return refuse(client, "the reason is longer than 255 bytes");
    memcpy(client->command.why, why, strlen(why) + 1);
    client->dry_run = dry_run;
    client->command.force = force;
    return run_words(client, words);
}

void api_command(const struct request *request, struct reply *reply)
{
    json_t *body =
        request_object(request, (const char *[]){"words", "why", "dry_run", "force", NULL}, reply);

    if (!body)
        return;
    struct client client = command_client(request);
    struct json_rows effects = json_rows_new();

    client.effects = &effects.rows;
    int code = run_body(&client, body);
    json_t *extra = json_pack("{so sb}", "rows", json_rows_finish(&effects), "disruptive",
                              client.result.outcome == COMMAND_NEEDS_FORCE);

    command_conclude(&client, code, extra, reply);
    json_decref(body);
}
