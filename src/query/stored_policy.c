#include "stored_policy.h"

#include "sqlsm/plan/policy.h"

#include <string.h>

static struct document *no_such_file(void *context, const char *path)
{
    (void)context, (void)path;
    return document_new();
}

const struct config *stored_policy_parse_all(const char *const texts[DOCUMENT_KINDS])
{
    const struct document *policy[DOCUMENT_KINDS];
    char *error = NULL;
    const struct config *own = config_load(&(struct config_source){.read = no_such_file}, &error);

    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++) {
        struct document *document = document_new();

        if (texts[kind])
            cow_replace(&document->text, blob_new(texts[kind], strlen(texts[kind])));
        policy[kind] = document;
    }
    const struct config *config = own ? config_with_policy(own, policy, &error) : NULL;

    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(policy[kind]);
    cow_release(own);
    free(error);
    return config;
}

const struct config *stored_policy_parse(const char *options, const char *partitions,
                                         const char *qos_policy)
{
    const char *texts[DOCUMENT_KINDS] = {[DOCUMENT_OPTIONS] = options,
                                         [DOCUMENT_PARTITIONS] = partitions,
                                         [DOCUMENT_QOS_POLICY] = qos_policy};

    return stored_policy_parse_all(texts);
}

const struct config *stored_policy_config(const struct subnet *subnet)
{
    char *error = NULL;
    const struct config *own = config_load(&(struct config_source){.read = no_such_file}, &error);
    const struct config *config = own ? plan_config(own, subnet, &error) : NULL;

    cow_release(own);
    free(error);
    return config;
}

const char *value_text(sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);

    return text ? text : "";
}

struct partition_port stored_policy_port(sqlite3_value *guid, sqlite3_value *type)
{
    struct partition_port port = {.guid = strtoull(value_text(guid), NULL, 16), .type = IB_CA};

    if (strcmp(value_text(type), "switch") == 0)
        port.type = IB_SWITCH;
    else if (strcmp(value_text(type), "router") == 0)
        port.type = IB_ROUTER;
    return port;
}
