/* The nine calls of UFM's REST API that ib-kubernetes and NVIDIA's infra-controller make. Both
 * take only 200 for success, and the second takes exactly `{}` for "not found". */
#include "commands.h"
#include "queries.h"
#include "routes.h"

#include "sqlsm/base/ib.h"

#include <inttypes.h>
#include <string.h>

enum { GUID_DIGITS = 16, MOST_SL = 15, MTU_2K = 4, MTU_4K = 5 };

static bool takes_no_options(const struct request *request, struct reply *reply)
{
    return request->query.n == 0 ||
           reply_error(reply, STATUS_BAD_REQUEST, "the option \"%s\" is not supported",
                       request->query.items[0].name);
}

/* A report's rows, or NULL, and then the reply says why. */
static json_t *ask(const struct request *request, const char *report, struct reply *reply)
{
    struct session session = query_session(request, reply);
    json_t *rows = NULL;
    int rc = session_open(&session);

    if (rc == QUERY_OK && (rc = session_need_subnet(&session)) == QUERY_OK)
        rc = query_json(request, &session, report, NULL, &rows);
    query_conclude(&session, rc, reply);
    return rows;
}

void ufm_version(const struct request *request, struct reply *reply)
{
    if (takes_no_options(request, reply))
        reply_json(reply, json_pack("{ss}", "ufm_release_version", "sqlsm-" SQLSM_VERSION));
}

void ufm_smconf(const struct request *request, struct reply *reply)
{
    json_t *rows = takes_no_options(request, reply) ? ask(request, "ufm_smconf", reply) : NULL;
    json_t *settings = json_array_get(rows, 0);

    if (settings) {
        json_object_set_new(settings, "m_key_per_port", json_false());
        reply_json(reply, json_incref(settings));
    } else if (rows) {
        reply_error(reply, STATUS_UNAVAILABLE,
                    "no sqlsmd of this release has said which of its keys are set");
    }
    json_decref(rows);
}

void ufm_ports(const struct request *request, struct reply *reply)
{
    const struct field *option = request->query.items;
    json_t *rows;

    if (request->query.n != 1 || strcmp(option->name, "sys_type") != 0 ||
        strcasecmp(option->value, "Computer") != 0)
        reply_error(reply, STATUS_BAD_REQUEST, "only ports?sys_type=Computer is supported");
    else if ((rows = ask(request, "ufm_ports", reply)))
        reply_json(reply, rows);
}

/* ---------------------------------------------------------------- Reading partitions */

struct details {
    bool guids, qos;
};

static bool read_details(const struct request *request, struct details *out, struct reply *reply)
{
    *out = (struct details){0};
    for_each_item (option, &request->query) {
        bool *wanted = strcmp(option->name, "guids_data") == 0 ? &out->guids
                       : strcmp(option->name, "qos_conf") == 0 ? &out->qos
                                                               : NULL;

        if (!wanted)
            return reply_error(reply, STATUS_BAD_REQUEST, "the option \"%s\" is not supported",
                               option->name);
        *wanted = strcasecmp(option->value, "true") == 0;
        if (!*wanted && strcasecmp(option->value, "false") != 0)
            return reply_error(reply, STATUS_BAD_REQUEST, "%s must be true or false", option->name);
    }
    return true;
}

static json_t *as_boolean(json_t *row, const char *column)
{
    return json_boolean(json_integer_value(json_object_get(row, column)));
}

static json_t *partition_of(json_t *row, struct details details)
{
    json_t *partition = json_pack("{sO so}", "partition", json_object_get(row, "partition"),
                                  "ip_over_ib", as_boolean(row, "ip_over_ib"));

    if (details.qos)
        json_object_set_new(partition, "qos_conf",
                            json_pack("{sO sO sO}", "mtu_limit", json_object_get(row, "mtu_limit"),
                                      "service_level", json_object_get(row, "service_level"),
                                      "rate_limit", json_object_get(row, "rate_limit")));
    if (details.guids)
        json_object_set_new(partition, "guids", json_array());
    if (details.guids && json_is_string(json_object_get(row, "membership")))
        json_object_set(partition, "membership", json_object_get(row, "membership"));
    return partition;
}

static const char *pkey_of(json_t *row)
{
    return json_string_value(json_object_get(row, "pkey"));
}

/* By P_Key, or NULL, and then the reply says why. `pkey` is 0 for all. */
static json_t *read_partitions(const struct request *request, unsigned pkey, struct details details,
                               struct reply *reply)
{
    struct session session = query_session(request, reply);
    json_t *rows = NULL, *members = NULL, *partitions = json_object(), *row;
    char *only = pkey ? xasprintf("%u", pkey) : NULL;
    int rc = session_open(&session);
    size_t index;

    if (rc == QUERY_OK && (rc = session_need_subnet(&session)) == QUERY_OK)
        rc = query_json(request, &session, "ufm_pkeys", only, &rows);
    if (rc == QUERY_OK && details.guids)
        rc = query_json(request, &session, "ufm_guids", only, &members);
    json_array_foreach(rows, index, row)
    {
        json_object_set_new(partitions, pkey_of(row), partition_of(row, details));
    }
    json_array_foreach(members, index, row)
    {
        json_array_append_new(json_object_get(json_object_get(partitions, pkey_of(row)), "guids"),
                              json_pack("{sO so sO}", "guid", json_object_get(row, "guid"),
                                        "index0", as_boolean(row, "index0"), "membership",
                                        json_object_get(row, "membership")));
    }
    json_decref(rows);
    json_decref(members);
    free(only);
    if (query_conclude(&session, rc, reply))
        return partitions;
    json_decref(partitions);
    return NULL;
}

/* Of those that read_partitions found for one P_Key. NULL if there is none. */
static json_t *only_partition(json_t *partitions)
{
    return json_object_iter_value(json_object_iter(partitions));
}

/* Without the membership bit; 0 if it is none. */
static uint16_t parse_pkey(const char *text)
{
    int64_t number;

    return parse_up_to(text, UINT16_MAX, &number) ? number & IB_PKEY_BASE : 0;
}

void ufm_list_pkeys(const struct request *request, struct reply *reply)
{
    struct details details;
    json_t *partitions;

    if (!read_details(request, &details, reply))
        return;
    if (!details.guids && !details.qos)
        reply_error(reply, STATUS_BAD_REQUEST, "ask for guids_data=true or qos_conf=true");
    else if ((partitions = read_partitions(request, 0, details, reply)))
        reply_json(reply, partitions);
}

void ufm_get_pkey(const struct request *request, struct reply *reply)
{
    uint16_t pkey = parse_pkey(request->rest);
    struct details details;
    json_t *partitions;

    if (!pkey) {
        ufm_unknown(request, reply);
    } else if (read_details(request, &details, reply) &&
               (partitions = read_partitions(request, pkey, details, reply))) {
        json_t *partition = only_partition(partitions);

        reply_json(reply, partition ? json_incref(partition) : json_object());
        json_decref(partitions);
    }
}

void ufm_unknown(const struct request *request, struct reply *reply)
{
    reply_error(reply, STATUS_NOT_FOUND,
                "this call of %s is not among those of UFM's that sqlsm serves; see sqlsm-web(8)",
                request->path);
}

/* ---------------------------------------------------------------- Changing them */

/* Fills in the command from the body. Returns whether to send it; if not, the reply is complete. */
typedef bool command_maker(const struct request *request, json_t *body, struct command *command,
                           struct reply *reply);

static bool read_guids(json_t *body, struct command_member like, struct command *command,
                       struct reply *reply)
{
    json_t *guids = json_object_get(body, "guids"), *guid;
    size_t index;

    if (!json_is_array(guids))
        return reply_error(reply, STATUS_BAD_REQUEST, "guids must be an array");
    json_array_foreach(guids, index, guid)
    {
        const char *text = json_is_string(guid) ? json_string_value(guid) : "";

        if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
            text += 2;
        like.guid = strtoull(text, NULL, 16);
        if (strspn(text, "0123456789abcdefABCDEF") != GUID_DIGITS || text[GUID_DIGITS] ||
            !like.guid)
            return reply_error(reply, STATUS_BAD_REQUEST,
                               "guids[%zu] is not a GUID: a string of 16 hexadecimal digits",
                               index);
        array_push(&command->partition.members, like);
    }
    return true;
}

/* A command can give a partition IPoIB, but not take it away. */
static bool may_lack_ipoib(const struct request *request, uint16_t pkey, struct reply *reply)
{
    json_t *partitions = read_partitions(request, pkey, (struct details){0}, reply);
    bool has_it = json_is_true(json_object_get(only_partition(partitions), "ip_over_ib"));
    bool known = partitions;

    json_decref(partitions);
    return known && (!has_it ||
                     reply_error(reply, STATUS_CONFLICT,
                                 "partition 0x%x has IPoIB, so ip_over_ib cannot be false", pkey));
}

static bool make_add(const struct request *request, json_t *body, struct command *command,
                     struct reply *reply)
{
    struct command_partition *partition = &command->partition;
    const char *membership = "full";
    int index0 = false, ipoib = true;

    if (json_unpack(body, "{s?b s?b s?s}", "index0", &index0, "ip_over_ib", &ipoib, "membership",
                    &membership) != 0 ||
        (strcmp(membership, "full") != 0 && strcmp(membership, "limited") != 0))
        return reply_error(
            reply, STATUS_BAD_REQUEST,
            "index0 and ip_over_ib must be booleans, and membership full or limited");
    struct command_member like = {.membership = strcmp(membership, "full") == 0 ? MEMBER_FULL
                                                                                : MEMBER_LIMITED,
                                  .index0 = index0};

    command->verb = COMMAND_PARTITION_ADD;
    partition->goes_with_last_member = true;
    partition->settings.ipoib = ipoib;
    if (!read_guids(body, like, command, reply))
        return false;
    if (partition->members.n == 0)
        return reply_error(reply, STATUS_BAD_REQUEST, "guids must hold at least one GUID");
    return ipoib || may_lack_ipoib(request, partition->pkey, reply);
}

static bool make_remove(const struct request *request, json_t *body, struct command *command,
                        struct reply *reply)
{
    (void)request;
    command->verb = COMMAND_PARTITION_REMOVE;
    command->partition.may_be_absent = true;
    if (!read_guids(body, (struct command_member){.membership = MEMBER_FULL}, command, reply))
        return false;
    /* To the daemon, no members would mean the whole partition. */
    if (command->partition.members.n == 0)
        reply_json(reply, json_object());
    return command->partition.members.n;
}

static bool make_qos(const struct request *request, json_t *body, struct command *command,
                     struct reply *reply)
{
    json_int_t mtu_kb, sl;
    double gbps;

    (void)request;
    if (json_unpack(body, "{sI sI sF}", "mtu_limit", &mtu_kb, "service_level", &sl, "rate_limit",
                    &gbps) != 0 ||
        (mtu_kb != 2 && mtu_kb != 4) || sl < 0 || sl > MOST_SL)
        return reply_error(reply, STATUS_BAD_REQUEST,
                           "give mtu_limit (2 or 4), service_level (0 to 15) and rate_limit");
    unsigned rate = ib_rate_code(gbps > 0 && gbps < UINT16_MAX ? (unsigned)(gbps * 1000) : 0);

    if (ib_rate_mbps(rate) != gbps * 1000)
        return reply_error(reply, STATUS_BAD_REQUEST, "InfiniBand has no rate of %g Gb/s", gbps);
    command->verb = COMMAND_PARTITION_SET;
    command->partition.settings = (struct partition_settings){
        .has_sl = true, .sl = sl, .mtu = mtu_kb == 2 ? MTU_2K : MTU_4K, .rate = rate};
    return true;
}

static void change(const struct request *request, const char *const *fields, command_maker *make,
                   struct reply *reply)
{
    json_t *body = takes_no_options(request, reply) ? request_object(request, fields, reply) : NULL;
    const char *pkey = json_string_value(json_object_get(body, "pkey"));
    struct client client = command_client(request);

    snprintf(client.command.why, sizeof(client.command.why), "by UFM's REST API");
    client.command.partition.pkey = pkey ? parse_pkey(pkey) : 0;
    if (body && !client.command.partition.pkey)
        reply_error(reply, STATUS_BAD_REQUEST, "pkey must be a string from 0x0001 to 0x7fff");
    if (client.command.partition.pkey && make(request, body, &client.command, reply))
        command_conclude(&client, client_submit(&client), NULL, reply);
    else
        client_close(&client);
    json_decref(body);
}

void ufm_add_guids(const struct request *request, struct reply *reply)
{
    change(request, (const char *[]){"pkey", "guids", "index0", "ip_over_ib", "membership", NULL},
           make_add, reply);
}

void ufm_remove_guids(const struct request *request, struct reply *reply)
{
    change(request, (const char *[]){"pkey", "guids", NULL}, make_remove, reply);
}

void ufm_set_qos(const struct request *request, struct reply *reply)
{
    change(request, (const char *[]){"pkey", "mtu_limit", "service_level", "rate_limit", NULL},
           make_qos, reply);
}
