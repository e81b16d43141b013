#include "sqlsm/base/ib.h"
#include "sqlsm/base/text.h"
#include "sqlsm/control/message.h"
#include "values.h"

#include <string.h>

enum { LAST_SL = 15, NOT_GIVEN = -1 };

static const char *const asks[CONTROL_ASKS] = {
    [CONTROL_COMMAND] = "command",
    [CONTROL_SIGHUP] = "sighup",
    [CONTROL_REREAD] = "reread",
    [CONTROL_SHOW] = "show",
};

/* Encoding. Each of these gives NULL for a default, which json_pack's `o*` leaves out. */

static json_t *if_true(bool value)
{
    return value ? json_true() : NULL;
}

static json_t *if_number(int64_t value)
{
    return value ? json_integer(value) : NULL;
}

static json_t *if_text(const char *text, size_t room)
{
    char fitting[COMMAND_TEXT_SIZE];

    text_printable(fitting, room, text, room);
    return *fitting ? json_string(fitting) : NULL;
}

static json_t *partition_json(const struct command_partition *partition)
{
    const struct partition_settings *settings = &partition->settings;
    json_t *members = partition->members.n ? json_array() : NULL;

    for_each_item (member, &partition->members)
        json_array_append_new(members,
                              json_pack("{so* so* so*}", "guid", guid_json(member->guid), "limited",
                                        if_true(member->membership == MEMBER_LIMITED), "index0",
                                        if_true(member->index0)));
    return json_pack("{so* so* so* so* so* so* so* so* so*}", "name",
                     if_text(partition->name, sizeof(partition->name)), "pkey",
                     if_number(partition->pkey), "ipoib", if_true(settings->ipoib), "sl",
                     settings->has_sl ? json_integer(settings->sl) : NULL, "mtu",
                     if_number(settings->mtu), "rate", if_number(settings->rate),
                     "goes_with_last_member", if_true(partition->goes_with_last_member),
                     "may_be_absent", if_true(partition->may_be_absent), "members", members);
}

static bool is_for_partition(enum command_verb verb)
{
    return verb == COMMAND_PARTITION_ADD || verb == COMMAND_PARTITION_REMOVE ||
           verb == COMMAND_PARTITION_SET;
}

static json_t *who_json(const struct command_origin *who)
{
    return json_pack("{sI so* so*}", "uid", (json_int_t)who->uid, "user",
                     if_text(who->user, sizeof(who->user)), "via", guid_json(who->via_guid));
}

struct blob *control_request_encode(const struct control_request *request,
                                    enum control_sender sender)
{
    const struct command *command = &request->command;
    bool is_command = request->ask == CONTROL_COMMAND, by_partner = sender == CONTROL_FROM_PARTNER;

    return line_of(json_pack(
        "{ss* ss* ss* so* so* so* so* so* so* so* so* so*}", "ask",
        is_command ? NULL : asks[request->ask], "verb",
        is_command ? command_verb_name(command->verb) : NULL, "kind",
        request->kind < DOCUMENT_KINDS ? document_kind_name(request->kind) : NULL, "why",
        if_text(command->why, sizeof(command->why)), "login",
        if_text(command->who.login, sizeof(command->who.login)), "force", if_true(command->force),
        "partition",
        is_command && is_for_partition(command->verb) ? partition_json(&command->partition) : NULL,
        "node", guid_json(command->node_guid), "port", if_number(command->port), "change",
        if_number(command->change), "who", by_partner ? who_json(&command->who) : NULL, "files",
        by_partner ? files_json(command->files) : NULL));
}

/* Decoding */

static bool malformed(struct command_result *refusal, const char *why)
{
    char printable[JSON_ERROR_TEXT_LENGTH];

    text_printable(printable, sizeof(printable), why, strlen(why));
    return command_refuse(refusal, COMMAND_INVALID, "the request is malformed: %s", printable);
}

static bool copy_text(char *out, size_t room, const char *text)
{
    size_t size = strlen(text) + 1;

    if (size <= room)
        memcpy(out, text, size);
    return size <= room;
}

static bool read_member(json_t *value, struct command_partition *partition,
                        struct command_result *refusal)
{
    int limited = 0, index0 = 0;
    const char *text;
    json_error_t error;
    uint64_t guid;

    if (json_unpack_ex(value, &error, 0, "{ss s?b s?b !}", "guid", &text, "limited", &limited,
                       "index0", &index0) != 0)
        return malformed(refusal, error.text);
    if (!guid_read(text, &guid) || !guid)
        return malformed(refusal, "a member's guid is no GUID");
    array_push(&partition->members,
               (struct command_member){guid, limited ? MEMBER_LIMITED : MEMBER_FULL, index0});
    return true;
}

static bool is_code(json_int_t code, unsigned meaning(unsigned))
{
    return code == 0 || (code > 0 && code <= UINT8_MAX && meaning((unsigned)code));
}

static bool read_partition(json_t *value, struct command_partition *partition,
                           struct command_result *refusal)
{
    json_int_t pkey = 0, sl = NOT_GIVEN, mtu = 0, rate = 0;
    int ipoib = 0, goes = 0, may_be_absent = 0;
    const char *name = "";
    json_t *members = NULL;
    json_error_t error;

    if (json_unpack_ex(value, &error, 0, "{s?s s?I s?b s?I s?I s?I s?b s?b s?o !}", "name", &name,
                       "pkey", &pkey, "ipoib", &ipoib, "sl", &sl, "mtu", &mtu, "rate", &rate,
                       "goes_with_last_member", &goes, "may_be_absent", &may_be_absent, "members",
                       &members) != 0)
        return malformed(refusal, error.text);
    if (!copy_text(partition->name, sizeof(partition->name), name))
        return malformed(refusal, "the partition's name is too long");
    if (pkey < 0 || pkey > UINT16_MAX || sl < NOT_GIVEN || sl > LAST_SL ||
        !is_code(mtu, ib_mtu_bytes) || !is_code(rate, ib_rate_mbps))
        return malformed(refusal, "pkey, sl, mtu or rate is out of range");
    /* Read as no members, an empty list would remove the whole partition. */
    if (members && (!json_array_size(members) || json_array_size(members) > COMMAND_MAX_MEMBERS))
        return malformed(refusal, "members must be an array of 1 to 65536");
    partition->pkey = (uint16_t)pkey;
    partition->settings = (struct partition_settings){
        .ipoib = ipoib, .has_sl = sl != NOT_GIVEN, .sl = MAX(sl, 0), .mtu = mtu, .rate = rate};
    partition->goes_with_last_member = goes;
    partition->may_be_absent = may_be_absent;
    for (size_t i = 0; i < json_array_size(members); i++)
        if (!read_member(json_array_get(members, i), partition, refusal))
            return false;
    return true;
}

static bool read_who(json_t *value, struct command_origin *who)
{
    const char *user = "", *via = NULL;
    json_int_t uid = 0;
    bool good = json_unpack(value, "{sI s?s s?s !}", "uid", &uid, "user", &user, "via", &via) == 0;

    who->uid = uid;
    return good && copy_text(who->user, sizeof(who->user), user) && guid_read(via, &who->via_guid);
}

static bool read_names(const char *ask, const char *verb, const char *kind,
                       struct control_request *out, struct command_result *refusal)
{
    enum command_verb *found = &out->command.verb;

    while (out->ask < CONTROL_ASKS && strcmp(ask, asks[out->ask]) != 0)
        out->ask++;
    if (out->ask == CONTROL_ASKS || (out->ask == CONTROL_COMMAND) != (verb != NULL))
        return malformed(refusal, "it needs either a verb, or an ask that this release knows");
    while (verb && *found < COMMAND_VERBS && strcmp(verb, command_verb_name(*found)) != 0)
        ++*found;
    if (*found == COMMAND_VERBS)
        return malformed(refusal, "this release has no such verb");
    if (!verb)
        *found = COMMAND_RELOAD;
    out->kind = kind ? kind_named(kind) : CONTROL_ALL_KINDS;
    return !kind || out->kind < DOCUMENT_KINDS || malformed(refusal, "there is no such kind");
}

static bool read_request(json_t *value, enum control_sender sender, struct control_request *out,
                         struct command_result *refusal)
{
    const char *ask = asks[CONTROL_COMMAND], *verb = NULL, *kind = NULL, *node = NULL;
    const char *why = "", *login = "";
    json_t *partition = NULL, *who = NULL, *files = NULL;
    struct command *command = &out->command;
    json_int_t port = 0, change = 0;
    json_error_t error;
    int force = 0;

    if (json_unpack_ex(value, &error, 0, "{s?s s?s s?s s?s s?s s?b s?o s?s s?I s?I s?o s?o !}",
                       "ask", &ask, "verb", &verb, "kind", &kind, "why", &why, "login", &login,
                       "force", &force, "partition", &partition, "node", &node, "port", &port,
                       "change", &change, "who", &who, "files", &files) != 0)
        return malformed(refusal, error.text);
    if (sender == CONTROL_FROM_CLIENT && (who || files))
        return malformed(refusal, "a client may not say who it is, or supply files");
    if (!read_names(ask, verb, kind, out, refusal))
        return false;
    if (sender == CONTROL_FROM_PARTNER &&
        (!verb || !read_who(who, &command->who) || !files_read(files, command->files)))
        return malformed(refusal, "verb, who or files is wrong");
    if (!copy_text(command->why, sizeof(command->why), why) ||
        !copy_text(command->who.login, sizeof(command->who.login), login))
        return malformed(refusal, "why or login is too long");
    if (!guid_read(node, &command->node_guid) || port < 0 || port > IB_MAX_PORTS || change < 0)
        return malformed(refusal, "node, port or change is out of range");
    if (is_for_partition(command->verb) != (partition != NULL))
        return malformed(refusal, "a partition goes with the partition verbs, and no others");
    command->force = force;
    command->port = (uint8_t)port;
    command->change = change;
    return !partition || read_partition(partition, &command->partition, refusal);
}

bool control_request_decode(const void *text, size_t size, enum control_sender sender,
                            struct control_request *out, struct command_result *refusal)
{
    json_error_t error;
    json_t *value = json_loadb(size ? text : "", size, JSON_REJECT_DUPLICATES, &error);

    *out = (struct control_request){0};
    bool good = value ? read_request(value, sender, out, refusal) : malformed(refusal, error.text);

    if (!good)
        command_free(&out->command);
    json_decref(value);
    return good;
}
