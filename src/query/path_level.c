/* The QoS level that the SA would give a path. */
#include "functions.h"
#include "stored_policy.h"

#include "sqlsm/base/text.h"
#include "sqlsm/query/query.h"

enum { END_GUID, END_TYPE, END_DESCRIPTION, END_PORT, END_VALUES };
enum { PKEY, MASTER_GUID, SOURCE, TARGET = SOURCE + END_VALUES, N_VALUES = TARGET + END_VALUES };

struct policy {
    struct session *session;
    bool read;
    const struct config *config; /* NULL if there is no QoS policy. */
};

static int parse_texts(void *context, sqlite3_stmt *texts, bool row)
{
    struct policy *policy = context;
    const struct subnet *subnet = NULL;
    bool has_edits = row && sqlite3_column_int(texts, 3);

    if (has_edits && session_load(policy->session, 0, &subnet) == QUERY_OK)
        cow_replace(&policy->config, stored_policy_config(subnet));
    else if (row)
        cow_replace(&policy->config,
                    stored_policy_parse(column_text(texts, 0),
                                        (const char *)sqlite3_column_text(texts, 1),
                                        column_text(texts, 2)));
    cow_release(subnet);
    return QUERY_OK;
}

static struct qos_port end_of(sqlite3_value **end, sqlite3_value *master_guid)
{
    struct qos_port port = {stored_policy_port(end[END_GUID], end[END_TYPE]),
                            value_text(end[END_DESCRIPTION]),
                            (unsigned)sqlite3_value_int(end[END_PORT])};

    port.port.is_self = port.port.guid == strtoull(value_text(master_guid), NULL, 16);
    return port;
}

static void path_level(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    struct policy *policy = sqlite3_user_data(call);
    struct parameters none = {0};
    char json[128] = "";

    (void)n_values;
    if (!policy->read)
        query_named(policy->session, "path_policy", &none, parse_texts, policy);
    policy->read = true;
    struct qos_query query = {.source = end_of(values + SOURCE, values[MASTER_GUID]),
                              .destination = end_of(values + TARGET, values[MASTER_GUID])};
    const struct qos_level *level =
        qos_policy_level(policy->config ? policy->config->qos_policy : NULL, &query);

    text_append(json, sizeof(json), "{\"allows_key\":%d",
                qos_level_allows_pkey(level, (uint16_t)sqlite3_value_int(values[PKEY])));
    if (level && level->has_sl)
        text_append(json, sizeof(json), ",\"sl\":%u", level->sl);
    if (level && level->has_mtu)
        text_append(json, sizeof(json), ",\"mtu\":%u", ib_mtu_bytes(level->mtu));
    if (level && level->has_rate)
        text_append(json, sizeof(json), ",\"mbps\":%u", ib_rate_mbps(level->rate));
    text_append(json, sizeof(json), "}");
    sqlite3_result_text(call, json, -1, SQLITE_TRANSIENT);
}

static void free_policy(void *context)
{
    struct policy *policy = context;

    cow_release(policy->config);
    free(policy);
}

void path_level_add_function(struct session *session)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));

    policy->session = session;
    sqlite3_create_function_v2(session->db, "path_level", N_VALUES, SQLITE_UTF8, policy, path_level,
                               NULL, NULL, free_policy);
}
