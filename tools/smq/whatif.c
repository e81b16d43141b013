/* smq whatif: makes a change to a copy of the subnet, and plans for it as the daemon would. */
#include "commands.h"
#include "naming.h"
#include "traffic.h"

#include "sqlsm/base/status.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/plan/plan.h"
#include "sqlsm/subnet/reach.h"

#include <string.h>

struct trial {
    struct session *session;
    const struct subnet *before;
    struct subnet *after;
    const struct config *in_force;
    struct port_ref master;
    size_t lft_switches, lft_entries, blocks[TABLE_KINDS];
    struct output *out;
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
        fail(SMQ_FAILED, "%s", error);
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
    struct named_node named;
    struct port_ref end;
    int rc = naming_find_port(trial->session, setting->value, setting->port, &named);

    if (rc == SMQ_OK && (rc = naming_live_cable(trial->before, &named, &end)) == SMQ_OK)
        cut(trial, end);
    return rc;
}

static int remove_named(struct trial *trial, const char *name)
{
    struct named_node named;
    int rc = naming_find(trial->session, name, &named);

    if (rc != SMQ_OK)
        return rc;
    if (named.port_typed)
        return fail(SMQ_USAGE, "--remove takes a whole node; for one cable, give --cut %s", name);
    const struct node *node =
        subnet_node(trial->before, subnet_find_node(trial->before, named.guid));

    if (!node->present)
        return fail(SMQ_FAILED, "%s is already missing", name);
    for (unsigned number = 1; number <= node->n_ports; number++)
        cut(trial, (struct port_ref){node->id, (uint8_t)number});
    return SMQ_OK;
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
    int rc = SMQ_OK;

    for_each_item (setting, &trial->session->settings) {
        if (rc == SMQ_OK && strcmp(setting->name, "cut") == 0)
            rc = cut_named(trial, setting);
        else if (rc == SMQ_OK && strcmp(setting->name, "remove") == 0)
            rc = remove_named(trial, setting->value);
    }
    if (rc == SMQ_OK && !has_live_cable(trial->after, trial->master))
        return fail(SMQ_FAILED,
                    "that cuts off the master at %s, which then writes nothing: the tables stay "
                    "as they are until a standby takes over",
                    port_label(trial->before, trial->master).text);
    if (rc == SMQ_OK)
        subnet_update_presence(trial->after, trial->master, trial->session->now_at_ms);
    return rc;
}

static void count_route_changes(struct trial *trial)
{
    for_each_switch (node, trial->after) {
        const struct table *old = subnet_node(trial->before, node->id)->ports[0].tables[TABLE_LFT];
        const struct table *new = node->ports[0].tables[TABLE_LFT];

        if (old == new)
            continue;
        trial->lft_switches++;
        for (unsigned lid = 0; lid < new->n_blocks *IB_LFT_BLOCK; lid++)
            trial->lft_entries += table_lft_port(old, lid) != table_lft_port(new, lid);
    }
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
    return rc == 0 ? SMQ_OK : fail(SMQ_FAILED, "no safe routes: the daemon would keep its tables");
}

/* The router's memory has no history, so a past subnet is first given routes of its own. */
static int rebuild_router_memory(struct trial *trial)
{
    int rc = rehearse(trial, trial->in_force, 1 << STAGE_ROUTES);

    if (trial->blocks[TABLE_LFT])
        fail(SMQ_OK, "the routes of that moment were planned again, and differ in %zu blocks",
             trial->blocks[TABLE_LFT]);
    cow_replace(&trial->before, subnet_snapshot(trial->after));
    return rc;
}

static void print_figure(struct trial *trial, const char *item, uint64_t value, const char *detail)
{
    output_text(trial->out, item);
    output_integer(trial->out, (int64_t)value);
    output_text(trial->out, detail);
}

static void print_fact(struct trial *trial, const char *item, const char *detail)
{
    output_text(trial->out, item);
    output_text(trial->out, NULL);
    output_text(trial->out, detail);
}

static void print_busiest(struct trial *trial, const char *item, const struct traffic *traffic)
{
    struct port_ref out = traffic->busiest;
    char ends[2 * sizeof(struct label) + 8] = "";

    if (out.node)
        text_append(ends, sizeof(ends), "%s -> %s", port_label(trial->before, out).text,
                    port_label(trial->before, subnet_port(trial->before, out)->cable.peer).text);
    print_figure(trial, item, traffic_routes(traffic, out), out.node ? ends : NULL);
}

/* What the port really holds: a key that did not fit its table is no key. */
static enum membership held(const struct pkey_claim *claim)
{
    return claim && claim->index != PKEY_NO_INDEX ? claim->membership : MEMBER_NONE;
}

static int by_key(const void *key, const void *claim)
{
    return *(const uint16_t *)key - ((const struct pkey_claim *)claim)->key;
}

/* Counts the keys that a port holds in `has` and not in `lacks`, and prints them if named. */
static size_t compare_keys(struct trial *trial, const struct subnet *has,
                           const struct subnet *lacks, struct port_ref ref, const char *item)
{
    static const char *const words[] = {"", "limited", "full", "both"};
    const struct pkey_claims *own = subnet_port(has, ref)->pkeys;
    const struct pkey_claims *other = subnet_port(lacks, ref)->pkeys;
    size_t count = 0;

    for (size_t i = 0; own && own != other && i < own->n; i++) {
        const struct pkey_claim *claim = &own->items[i];
        const struct pkey_claim *match =
            other ? bsearch(&claim->key, other->items, other->n, sizeof(*claim), by_key) : NULL;
        const struct partition *partition =
            cow_map_get(has->partitions, (struct cow_key){0, claim->key});

        if (held(claim) == MEMBER_NONE || held(claim) == held(match))
            continue;
        count++;
        if (item) {
            char *text = xasprintf("%s: 0x%04x %s, %s", port_label(has, ref).text, claim->key,
                                   partition ? partition->name : "", words[claim->membership]);

            print_fact(trial, item, text);
            free(text);
        }
    }
    return count;
}

static size_t compare_all_keys(struct trial *trial, const struct subnet *has,
                               const struct subnet *lacks, const char *item)
{
    size_t count = 0;

    for_each_node (node, has)
        for_each_port (number, node)
            count +=
                compare_keys(trial, has, lacks, (struct port_ref){node->id, (uint8_t)number}, item);
    return count;
}

static void print_verdict(struct trial *trial)
{
    static const char *const columns[] = {"item", "value", "detail"};
    const struct subnet *before = trial->before, *after = trial->after;
    struct traffic old, new;

    traffic_measure(before, NULL, &old);
    traffic_measure(after, NULL, &new);
    trial->out = session_output(trial->session);
    output_columns(trial->out, columns, COUNT_OF(columns));
    print_figure(trial, "lost_hosts", old.hosts.n - new.hosts.n, NULL);
    print_figure(trial, "lost_pairs",
                 old.pairs_connected - MIN(old.pairs_connected, new.pairs_connected), NULL);
    print_figure(trial, "lft_blocks_to_write", trial->blocks[TABLE_LFT], NULL);
    print_figure(trial, "lft_entries_changed", trial->lft_entries, NULL);
    print_figure(trial, "switches_rerouted", trial->lft_switches, NULL);
    print_busiest(trial, "busiest_link_before", &old);
    print_busiest(trial, "busiest_link_after", &new);
    print_figure(trial, "pkey_blocks_to_write", trial->blocks[TABLE_PKEY], NULL);
    print_figure(trial, "keys_gained", compare_all_keys(trial, after, before, NULL), NULL);
    print_figure(trial, "keys_lost", compare_all_keys(trial, before, after, NULL), NULL);
    print_fact(trial, "engine", after->routing_engine);
    for_each_item (host, &old.hosts)
        if (!node_port_present(subnet_node(after, host->node), host->port))
            print_fact(trial, "host_lost", port_label(before, *host).text);
    compare_all_keys(trial, after, before, "key_gained");
    compare_all_keys(trial, before, after, "key_lost");
    output_close(trial->out);
    traffic_free(&old);
    traffic_free(&new);
}

static int run_trial(struct trial *trial)
{
    const struct config *config = trial_config(trial, session_setting(trial->session, "engine"),
                                               session_setting(trial->session, "partitions"));
    int rc = config ? damage(trial) : SMQ_FAILED;
    unsigned stages = 1 << STAGE_ROUTES;

    if (rc == SMQ_OK && session_setting(trial->session, "partitions")) {
        pkey_check_guids(trial->after, config);
        stages |= 1 << STAGE_DECIDE | 1 << STAGE_SETUP;
    }
    if (rc == SMQ_OK && (rc = rehearse(trial, config, stages)) == SMQ_OK) {
        count_route_changes(trial);
        print_verdict(trial);
    }
    cow_release(config);
    return rc;
}

int command_whatif(struct session *session, const struct report *report)
{
    struct trial trial = {.session = session};
    int rc;

    if (session->settings.n == 0)
        return fail(SMQ_USAGE, "say what changes; usage: smq %s", report->usage);
    if ((rc = session_load(session, 1 << TABLE_LFT | 1 << TABLE_PKEY, &trial.before)) != SMQ_OK)
        return rc;
    trial.after = subnet_fork(trial.before);
    trial.master = subnet_find_port(trial.before, trial.before->master_guid);
    if (!trial.master.node)
        rc = fail(SMQ_FAILED, "%s does not say where the master is", session->db_file);
    else if (!(trial.in_force = trial_config(&trial, NULL, NULL)))
        rc = SMQ_FAILED;
    if (rc == SMQ_OK && !trial.before->router_memory)
        rc = rebuild_router_memory(&trial);
    if (rc == SMQ_OK)
        rc = run_trial(&trial);
    cow_release(trial.in_force);
    cow_release(trial.after);
    cow_release(trial.before);
    return rc;
}
