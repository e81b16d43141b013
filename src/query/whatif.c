/* smq whatif: the changes that its flags ask for, as a trial. */
#include "commands.h"

#include "sqlsm/config/edited.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/plan/command.h"
#include "sqlsm/query/compare.h"
#include "sqlsm/query/naming.h"
#include "sqlsm/subnet/reach.h"
#include "trial.h"

#include <string.h>

static struct document *with_engine(const struct document *options, const char *engine)
{
    static const char option[] = "routing_engine";
    struct document *changed = cow_clone(options);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);

    for (const char *line = blob_text(options->text); *line;) {
        size_t length = strcspn(line, "\n");

        if (strncmp(line, option, strlen(option)) != 0)
            fprintf(stream, "%.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
    fprintf(stream, "%s %s,no_fallback\n", option, engine);
    fclose(stream);
    cow_replace(&changed->text, blob_new(text, size));
    free(text);
    return changed;
}

/* The stored policy, but for what the arguments (which may be NULL) replace. */
static const struct config *trial_config(const struct trial *trial, const char *engine,
                                         const char *partitions)
{
    struct config_override flags[] = {{"routing_engine", engine ? engine : "auto", "--engine"},
                                      {"partition_config_file", partitions, "--partitions"}};
    struct config_source source = {.overrides = flags,
                                   .n_overrides = 1 + (partitions != NULL),
                                   .now_at_ms = trial->session->now_at_ms};
    const struct document *policy[DOCUMENT_KINDS];
    char *error = NULL;
    const struct config *own = config_load(&source, &error), *config = NULL;
    const struct document *given = own && partitions ? own->documents[DOCUMENT_PARTITIONS] : NULL;

    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        policy[kind] =
            trial->before->policy[kind] ? cow_retain(trial->before->policy[kind]) : document_new();
    if (own && engine)
        cow_replace(&policy[DOCUMENT_OPTIONS],
                    with_engine(policy[DOCUMENT_OPTIONS], own->options.routing_engine));
    if (given)
        cow_replace(&policy[DOCUMENT_PARTITIONS], cow_retain(given));
    if (given && given->error)
        error = xstrdup((const char *)given->error->bytes);
    else if (given && !given->text)
        error = xasprintf("%s: no such file", partitions);
    else if (given && !own->partitions->from_file && trial->in_force->partitions->from_file)
        error = xasprintf("%s is empty: the daemon would refuse it, and keep the partitions in "
                          "force",
                          partitions);
    else if (own)
        config = config_with_policy(own, policy, &error);
    if (config && given && config->documents[DOCUMENT_PARTITIONS]->error) {
        error = xstrdup((const char *)config->documents[DOCUMENT_PARTITIONS]->error->bytes);
        cow_replace(&config, NULL);
    }
    if (config && (error = config_clash_with_edits(config, &trial->after->edits)))
        cow_replace(&config, NULL);
    if (config)
        cow_replace(&config, config_with_edits(config, &trial->after->edits));
    else
        session_fail(trial->session, QUERY_FAILED, "%s", error);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(policy[kind]);
    cow_release(own);
    free(error);
    return config;
}

static int cut_named(struct trial *trial, const struct setting *setting)
{
    struct named_nodes nodes = {0};
    struct port_ref end;
    int rc = naming_find_ports(trial->session, setting->value, setting->port, &nodes);

    for_each_item (named, &nodes.list)
        if (rc == QUERY_OK &&
            (rc = naming_live_cable(trial->session, trial->before, named, &end)) == QUERY_OK)
            trial_cut(trial, end);
    array_free(&nodes.list);
    return rc;
}

static int remove_node(struct trial *trial, const char *name, const struct named_node *named)
{
    if (named->port_typed)
        return session_fail(trial->session, QUERY_USAGE,
                            "--remove takes a whole node; for one cable, give --cut %s", name);
    const struct node *node =
        subnet_node(trial->before, subnet_find_node(trial->before, named->guid));

    if (!node->present)
        return session_fail(trial->session, QUERY_FAILED, "%s is already missing", name);
    for (unsigned number = 1; number <= node->n_ports; number++)
        trial_cut(trial, (struct port_ref){node->id, (uint8_t)number});
    return QUERY_OK;
}

static int remove_named(struct trial *trial, const char *name)
{
    struct named_nodes nodes = {0};
    int rc = naming_find(trial->session, name, NAMING_PRESENT, &nodes);

    for_each_item (named, &nodes.list)
        if (rc == QUERY_OK)
            rc = remove_node(trial, name, named);
    array_free(&nodes.list);
    return rc;
}

/* It is marked at once, since STAGE_DECIDE would also renumber a subnet that another SM manages. */
static int drain(struct trial *trial, const struct named_node *named)
{
    struct command order = {
        .verb = COMMAND_DRAIN, .node_guid = named->guid, .port = (uint8_t)MAX(named->port, 0)};
    struct port_ref ref = {subnet_find_node(trial->after, named->guid), order.port};
    struct command_result result = {0};
    const struct config *config =
        plan_command(trial->after,
                     &(struct command_case){.command = &order, .config = trial->in_force}, &result);

    if (!config)
        return session_fail(trial->session, QUERY_FAILED, "%s", result.text);
    struct cable cable = subnet_port(trial->after, ref)->cable;

    cable.drained = true;
    if (ref.port)
        subnet_set_cable(trial->after, ref, cable);
    else
        subnet_edit_node(trial->after, ref.node)->drained = true;
    cow_release(config);
    return QUERY_OK;
}

static int drain_named(struct trial *trial, const struct setting *setting)
{
    struct named_nodes nodes = {0};
    int rc = setting->port
                 ? naming_find_ports(trial->session, setting->value, setting->port, &nodes)
                 : naming_find(trial->session, setting->value, NAMING_PRESENT, &nodes);

    for_each_item (named, &nodes.list)
        if (rc == QUERY_OK)
            rc = drain(trial, named);
    array_free(&nodes.list);
    return rc;
}

static int damage(struct trial *trial)
{
    int rc = QUERY_OK;

    for_each_item (setting, &trial->session->settings) {
        if (rc == QUERY_OK && strcmp(setting->name, "cut") == 0)
            rc = cut_named(trial, setting);
        else if (rc == QUERY_OK && strcmp(setting->name, "remove") == 0)
            rc = remove_named(trial, setting->value);
        else if (rc == QUERY_OK && strcmp(setting->name, "drain") == 0)
            rc = drain_named(trial, setting);
    }
    if (rc == QUERY_OK && !trial_master_has_link(trial))
        return session_fail(
            trial->session, QUERY_FAILED,
            "that cuts off the master at %s, which then writes nothing: the tables stay "
            "as they are until a standby takes over",
            port_label(trial->before, trial->master).text);
    if (rc == QUERY_OK)
        subnet_update_presence(trial->after, trial->master, trial->session->now_at_ms);
    return rc;
}

static int run_trial(struct trial *trial, const char *engine, const char *partitions)
{
    const struct config *config = trial_config(trial, engine, partitions);
    int rc = config ? damage(trial) : QUERY_FAILED;

    if (rc == QUERY_OK && partitions)
        pkey_check_guids(trial->after, config);
    if (rc == QUERY_OK && (rc = trial_rehearse(trial, config)) == QUERY_OK) {
        items_start(trial->session->rows);
        trial_report(trial);
    }
    cow_release(config);
    return rc;
}

int command_whatif(struct session *session, const struct report *report)
{
    const char *engine = session_setting(session, "engine");
    const char *partitions = session_setting(session, "partitions");
    struct trial trial;

    if (session->settings.n == 0)
        return session_fail(session, QUERY_USAGE, "say what changes; usage: smq %s", report->usage);
    if (partitions && session_allow_file(session, partitions) != QUERY_OK)
        return QUERY_USAGE;
    int rc = trial_open(session, partitions ? TRIAL_DECISIONS : TRIAL_ROUTES, &trial);

    /* An engine plans afresh, and its gain is over the tables that are really there. */
    if (rc == QUERY_OK && !(engine && subnet_is_observed(trial.before)))
        rc = trial_rebuild_router_memory(&trial);
    if (rc == QUERY_OK)
        rc = run_trial(&trial, engine, partitions);
    trial_close(&trial);
    return rc;
}
