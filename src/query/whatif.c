/* smq whatif: makes a change to a copy of the subnet, and plans for it as the daemon would. */
#include "commands.h"

#include "sqlsm/base/status.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/plan/plan.h"
#include "sqlsm/query/compare.h"
#include "sqlsm/query/naming.h"
#include "sqlsm/subnet/reach.h"

#include <string.h>

struct trial {
    struct session *session;
    const struct subnet *before;
    struct subnet *after;
    const struct config *in_force;
    struct port_ref master;
    size_t blocks[TABLE_KINDS];
};

static struct document *with_engine(const struct document *options, const char *engine)
{
    static const char option[] = "routing_engine";
    struct document *changed = cow_clone(options);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);

    for (const char *line = options->text ? (const char *)options->text->bytes : ""; *line;) {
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
    if (!config)
        session_fail(trial->session, QUERY_FAILED, "%s", error);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(policy[kind]);
    cow_release(own);
    free(error);
    return config;
}

static void cut(struct trial *trial, struct port_ref end)
{
    struct port_ref ends[] = {end, subnet_port(trial->after, end)->cable.peer};

    if (!subnet_port(trial->after, end)->cable.live)
        return;
    cable_lost(trial->after, end, trial->session->now_at_ms);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        ib_put(subnet_edit_port(trial->after, ends[i])->info, PI_STATE, IB_DOWN);
}

static int cut_named(struct trial *trial, const struct setting *setting)
{
    struct named_nodes nodes = {0};
    struct port_ref end;
    int rc = naming_find_ports(trial->session, setting->value, setting->port, &nodes);

    for_each_item (named, &nodes.list)
        if (rc == QUERY_OK &&
            (rc = naming_live_cable(trial->session, trial->before, named, &end)) == QUERY_OK)
            cut(trial, end);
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
        cut(trial, (struct port_ref){node->id, (uint8_t)number});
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

static bool has_live_cable(const struct subnet *subnet, struct port_ref end_port)
{
    const struct node *node = subnet_node(subnet, end_port.node);

    for_each_port (number, node)
        if (node->ports[number].cable.live && (node->type == IB_SWITCH || number == end_port.port))
            return true;
    return false;
}

static int damage(struct trial *trial)
{
    int rc = QUERY_OK;

    for_each_item (setting, &trial->session->settings) {
        if (rc == QUERY_OK && strcmp(setting->name, "cut") == 0)
            rc = cut_named(trial, setting);
        else if (rc == QUERY_OK && strcmp(setting->name, "remove") == 0)
            rc = remove_named(trial, setting->value);
    }
    if (rc == QUERY_OK && !has_live_cable(trial->after, trial->master))
        return session_fail(
            trial->session, QUERY_FAILED,
            "that cuts off the master at %s, which then writes nothing: the tables stay "
            "as they are until a standby takes over",
            port_label(trial->before, trial->master).text);
    if (rc == QUERY_OK)
        subnet_update_presence(trial->after, trial->master, trial->session->now_at_ms);
    return rc;
}

static bool holds_keys_of_self(struct trial *trial, struct subnet *scratch, struct port_ref ref)
{
    pkey_decide(scratch, trial->in_force, ref, trial->master, trial->session->now_at_ms);
    return subnet_port(scratch, ref)->pkeys != subnet_port(trial->before, ref)->pkeys;
}

/* The master's partner is SELF too. A copy has no status file, but there the partner is the port
 * whose keys the policy in force would not give to a plain one. */
static struct port_ref find_partner(struct trial *trial)
{
    struct status_file status;

    if (status_file_read(trial->session->db_file, &status) == 0 && status.partner_guid)
        return subnet_find_port(trial->before, status.partner_guid == trial->before->master_guid
                                                   ? status.guid
                                                   : status.partner_guid);
    struct subnet *scratch = subnet_fork(trial->before);
    struct port_ref partner = {0};

    pkey_sync_partitions(scratch, trial->in_force);
    for_each_node (node, trial->before)
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};

            if (!partner.node && node->ports[number].pkeys && node_port_present(node, number) &&
                holds_keys_of_self(trial, scratch, ref))
                partner = ref;
        }
    cow_release(scratch);
    return partner;
}

static void count_blocks(void *context, const struct outbox *out)
{
    struct trial *trial = context;

    for_each_item (write, &out->writes)
        if (write->kind < TABLE_KINDS)
            trial->blocks[write->kind]++;
}

/* Only the tables of these stages have been loaded. */
static int rehearse(struct trial *trial, const struct config *config, unsigned stages)
{
    const struct port *partner =
        stages & 1 << STAGE_DECIDE ? subnet_port(trial->before, find_partner(trial)) : NULL;
    struct plan_scope scope = {0};
    struct plan plan = {.subnet = trial->after,
                        .config = config,
                        .config_before = config,
                        .scope = &scope,
                        .self = trial->master,
                        .partner_guid = partner ? partner->guid : 0,
                        .now_at_ms = trial->session->now_at_ms,
                        .observer = {trial, .sets_planned = count_blocks}};

    memset(trial->blocks, 0, sizeof(trial->blocks));
    int rc = plan_rehearse(plan, stages);

    plan_scope_free(&scope);
    return rc == 0 ? QUERY_OK
                   : session_fail(trial->session, QUERY_FAILED,
                                  "no safe routes: the daemon would keep its tables");
}

/* The router's memory has no history, so a past subnet is first given routes of its own. */
static int rebuild_router_memory(struct trial *trial)
{
    bool observed = subnet_is_observed(trial->before);

    /* An engine plans afresh, and its gain is over the tables that are really there. */
    if (observed && session_setting(trial->session, "engine"))
        return QUERY_OK;
    int rc = rehearse(trial, trial->in_force, 1 << STAGE_ROUTES);

    if (trial->blocks[TABLE_LFT] && observed)
        session_warn(trial->session,
                     "another SM routes this subnet; these figures start from the routes that "
                     "sqlsmd would plan, which differ in %zu blocks",
                     trial->blocks[TABLE_LFT]);
    else if (trial->blocks[TABLE_LFT])
        session_warn(trial->session,
                     "the routes of that moment were planned again, and differ in %zu blocks",
                     trial->blocks[TABLE_LFT]);
    cow_replace(&trial->before, subnet_snapshot(trial->after));
    return rc;
}

static void add_verdict(struct trial *trial)
{
    const struct subnet *before = trial->before, *after = trial->after;
    struct rows *rows = trial->session->rows;
    struct route_changes routes = compare_routes(before, after);
    struct traffic old, new;

    traffic_measure(before, NULL, &old);
    traffic_measure(after, NULL, &new);
    items_start(rows);
    items_figure(rows, "lost_hosts", old.hosts.n - new.hosts.n, NULL);
    items_figure(rows, "lost_pairs",
                 old.pairs_connected - MIN(old.pairs_connected, new.pairs_connected), NULL);
    items_figure(rows, "lft_blocks_to_write", trial->blocks[TABLE_LFT], NULL);
    items_figure(rows, "lft_entries_changed", routes.entries, NULL);
    items_figure(rows, "switches_rerouted", routes.switches, NULL);
    items_busiest_link(rows, "busiest_link_before", before, &old);
    items_busiest_link(rows, "busiest_link_after", before, &new);
    items_figure(rows, "pkey_blocks_to_write", trial->blocks[TABLE_PKEY], NULL);
    items_figure(rows, "keys_gained", compare_keys(after, before, NULL, NULL), NULL);
    items_figure(rows, "keys_lost", compare_keys(before, after, NULL, NULL), NULL);
    items_fact(rows, "engine", after->routing_engine);
    for_each_item (host, &old.hosts)
        if (!node_port_present(subnet_node(after, host->node), host->port))
            items_fact(rows, "host_lost", port_label(before, *host).text);
    compare_keys(after, before, rows, "key_gained");
    compare_keys(before, after, rows, "key_lost");
    traffic_free(&old);
    traffic_free(&new);
}

static int run_trial(struct trial *trial)
{
    const struct config *config = trial_config(trial, session_setting(trial->session, "engine"),
                                               session_setting(trial->session, "partitions"));
    int rc = config ? damage(trial) : QUERY_FAILED;
    unsigned stages = 1 << STAGE_ROUTES;

    if (rc == QUERY_OK && session_setting(trial->session, "partitions")) {
        pkey_check_guids(trial->after, config);
        stages |= 1 << STAGE_DECIDE | 1 << STAGE_SETUP;
    }
    if (rc == QUERY_OK && (rc = rehearse(trial, config, stages)) == QUERY_OK)
        add_verdict(trial);
    cow_release(config);
    return rc;
}

int command_whatif(struct session *session, const struct report *report)
{
    struct trial trial = {.session = session};
    const char *partitions = session_setting(session, "partitions");
    int rc;

    if (session->settings.n == 0)
        return session_fail(session, QUERY_USAGE, "say what changes; usage: smq %s", report->usage);
    if (partitions && session_allow_file(session, partitions) != QUERY_OK)
        return QUERY_USAGE;
    if ((rc = session_load(session, 1 << TABLE_LFT | 1 << TABLE_PKEY, &trial.before)) != QUERY_OK)
        return rc;
    trial.after = subnet_fork(trial.before);
    trial.master = subnet_find_port(trial.before, trial.before->master_guid);
    if (!trial.master.node)
        rc = session_fail(session, QUERY_FAILED, "%s does not say where the master is",
                          session->db_file);
    else if (!(trial.in_force = trial_config(&trial, NULL, NULL)))
        rc = QUERY_FAILED;
    if (rc == QUERY_OK && !trial.before->router_memory)
        rc = rebuild_router_memory(&trial);
    if (rc == QUERY_OK)
        rc = run_trial(&trial);
    cow_release(trial.in_force);
    cow_release(trial.after);
    cow_release(trial.before);
    return rc;
}
