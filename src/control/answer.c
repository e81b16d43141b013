#include "sqlsm/base/text.h"
#include "sqlsm/control/message.h"
#include "values.h"

#include <string.h>

void control_answer_free(struct control_answer *answer)
{
    command_result_free(&answer->result);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(answer->files[kind]);
    for_each_item (flag, &answer->flags) {
        free(flag->name);
        free(flag->value);
    }
    array_free(&answer->flags);
    free(answer->folder);
    *answer = (struct control_answer){0};
}

json_t *control_result_json(const struct command_result *result)
{
    json_t *ports = json_array();

    for_each_item (port, &result->unconfirmed)
        json_array_append_new(ports,
                              json_pack("{so so? si so}", "name", control_text_json(port->label),
                                        "node_guid", guid_json(port->node_guid), "port", port->port,
                                        "reason", control_text_json(port->reason)));
    return json_pack(
        "{so? ss so so? so? sI so}", "change", result->change ? json_integer(result->change) : NULL,
        "outcome", command_outcome_name(result->outcome), "message",
        control_text_json(result->text), "pkey",
        result->pkey ? json_sprintf("0x%04x", result->pkey) : NULL, "on_standby",
        result->standby == COMMAND_NO_PAIR ? NULL
                                           : json_boolean(result->standby == COMMAND_ON_STANDBY),
        "absent", (json_int_t)result->n_absent, "unconfirmed", ports);
}

static json_t *string_as_bytes(const char *text)
{
    return bytes_json(text, text ? strlen(text) : 0);
}

struct blob *control_answer_encode(const struct control_answer *answer)
{
    json_t *value = control_result_json(&answer->result);
    json_t *flags = answer->flags.n ? json_array() : NULL;

    for_each_item (flag, &answer->flags)
        json_array_append_new(
            flags, json_pack("[oo]", string_as_bytes(flag->name), string_as_bytes(flag->value)));
    json_object_update_new(value,
                           json_pack("{so* so* so*}", "files", files_json(answer->files), "folder",
                                     string_as_bytes(answer->folder), "flags", flags));
    return line_of(value);
}

static void copy_printable(char *out, size_t room, const char *text)
{
    text_printable(out, room, text, strlen(text));
}

static bool read_port(json_t *value, struct command_result *result)
{
    struct command_port port = {0};
    const char *label, *reason;
    int number;

    if (json_unpack(value, "{ss si ss}", "name", &label, "port", &number, "reason", &reason) != 0 ||
        !guid_read(json_string_value(json_object_get(value, "node_guid")), &port.node_guid))
        return false;
    port.port = (uint8_t)number;
    copy_printable(port.label, sizeof(port.label), label);
    copy_printable(port.reason, sizeof(port.reason), reason);
    array_push(&result->unconfirmed, port);
    return true;
}

static bool read_result(json_t *value, struct command_result *result)
{
    const char *outcome, *text, *pkey = json_string_value(json_object_get(value, "pkey"));
    json_t *ports = json_object_get(value, "unconfirmed");
    json_t *on_standby = json_object_get(value, "on_standby");

    if (json_unpack(value, "{ss ss}", "outcome", &outcome, "message", &text) != 0)
        return false;
    while (result->outcome < COMMAND_OUTCOMES &&
           strcmp(outcome, command_outcome_name(result->outcome)) != 0)
        result->outcome++;
    if (result->outcome == COMMAND_OUTCOMES) /* A later release's. */
        result->outcome = COMMAND_IN_DOUBT;
    copy_printable(result->text, sizeof(result->text), text);
    result->change = json_integer_value(json_object_get(value, "change"));
    result->n_absent = (size_t)json_integer_value(json_object_get(value, "absent"));
    result->pkey = pkey ? (uint16_t)strtoul(pkey, NULL, 16) : 0;
    if (json_is_boolean(on_standby))
        result->standby = json_is_true(on_standby) ? COMMAND_ON_STANDBY : COMMAND_NOT_ON_STANDBY;
    for (size_t i = 0; i < json_array_size(ports); i++)
        if (!read_port(json_array_get(ports, i), result))
            return false;
    return true;
}

static char *bytes_as_string(json_t *value)
{
    const struct blob *blob = NULL;

    bytes_read(json_string_value(value), &blob);
    char *text = xstrdup(blob_text(blob));

    cow_release(blob);
    return text;
}

bool control_answer_decode(const void *text, size_t size, struct control_answer *out)
{
    json_t *value = json_loadb(size ? text : "", size, 0, NULL);
    json_t *flags = json_object_get(value, "flags"), *folder = json_object_get(value, "folder");

    *out = (struct control_answer){.folder = folder ? bytes_as_string(folder) : NULL};
    for (size_t i = 0; i < json_array_size(flags); i++) {
        json_t *flag = json_array_get(flags, i);

        array_push(&out->flags, (struct control_flag){bytes_as_string(json_array_get(flag, 0)),
                                                      bytes_as_string(json_array_get(flag, 1))});
    }
    bool good =
        read_result(value, &out->result) && files_read(json_object_get(value, "files"), out->files);

    json_decref(value);
    return good;
}
