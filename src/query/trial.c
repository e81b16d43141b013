#include "trial.h"

#include "sqlsm/base/status.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/plan/policy.h"
#include "sqlsm/query/compare.h"
#include "stored_policy.h"

#include <string.h>

static bool holds_keys_of_self(struct trial *trial, struct subnet *scratch, struct port_ref ref)
{
    pkey_decide(scratch, trial->in_force, ref, trial->master, trial->session->now_at_ms);
    return subnet_port(scratch, ref)->pkeys != subnet_port(trial->before, ref)->pkeys;
}

/* The master's partner is SELF too. A copy has no status file, but there the partner is the port
 * whose keys the policy in force would not give to a plain one. */
static uint64_t find_partner(struct trial *trial)
{
    struct status_file status;

    if (status_file_read(trial->session->db_file, &status) == 0 && status.partner_guid)
        return status.partner_guid == trial->before->master_guid ? status.guid
                                                                 : status.partner_guid;
    struct subnet *scratch = subnet_fork(trial->before);
    uint64_t partner = 0;

    pkey_sync_partitions(scratch, trial->in_force);
    for_each_node (node, trial->before)
        for_each_port (number, node)
            if (!partner && node->ports[number].pkeys && node_port_present(node, number) &&
                holds_keys_of_self(trial, scratch, (struct port_ref){node->id, (uint8_t)number}))
                partner = node->ports[number].guid;
    cow_release(scratch);
    return partner;
}

int trial_open(struct session *session, enum trial_depth depth, struct trial *trial)
{
    unsigned tables = 1 << TABLE_LFT | 1 << TABLE_MFT | 1 << TABLE_PKEY |
                      (depth == TRIAL_SETTINGS ? 1 << TABLE_SL2VL | 1 << TABLE_VLARB : 0);
    char *error = NULL;

    *trial = (struct trial){.session = session, .depth = depth};
    int rc = session_load(session, tables, &trial->before);

    if (rc != QUERY_OK)
        return rc;
    trial->after = subnet_fork(trial->before);
    trial->master = subnet_find_port(trial->before, trial->before->master_guid);
    if (!trial->master.node)
        return session_fail(session, QUERY_FAILED, "%s does not say where the master is",
                            session->db_file);
    const struct config *defaults = stored_policy_parse(NULL, NULL, NULL);

    trial->in_force = plan_config(defaults, trial->before, &error);
    if (!trial->in_force)
        rc = session_fail(session, QUERY_FAILED, "%s", error);
    else if (depth >= TRIAL_DECISIONS)
        trial->partner_guid = find_partner(trial);
    cow_release(defaults);
    free(error);
    return rc;
}

void trial_close(struct trial *trial)
{
    cow_release(trial->in_force);
    cow_release(trial->after);
    cow_release(trial->before);
}

static void end_joins(struct trial *trial, struct port_ref end_port)
{
    struct sa_writer *writer = sa_writer_new();

    sa_writer_begin(writer, trial->after, trial->in_force, trial->session->now_at_ms);
    sa_port_gone(writer, end_port);
    sa_writer_end(writer);
    sa_writer_free(writer);
}

void trial_cut(struct trial *trial, struct port_ref end)
{
    struct cable cable = subnet_port(trial->after, end)->cable;
    struct port_ref ends[] = {end, cable.peer};

    if (!cable.live)
        return;
    cable.live = false;
    subnet_set_cable(trial->after, end, cable);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        ib_put(subnet_edit_port(trial->after, ends[i])->info, PI_STATE, IB_DOWN);
        if (subnet_port(trial->after, ends[i])->lid)
            end_joins(trial, ends[i]);
    }
}

bool trial_master_has_link(const struct trial *trial)
{
    const struct node *node = subnet_node(trial->after, trial->master.node);

    for_each_port (number, node)
        if (node->ports[number].cable.live &&
            (node->type == IB_SWITCH || number == trial->master.port))
            return true;
    return false;
}

static void count_sets(void *context, const struct outbox *out)
{
    struct trial *trial = context;

    for_each_item (write, &out->writes) {
        trial->sets[write->kind]++;
        trial->links_restarted +=
            write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_STATE) == IB_DOWN;
    }
}

static int rehearse(struct trial *trial, const struct config *config, unsigned stages)
{
    struct plan_scope scope = {0};
    struct plan plan = {.subnet = trial->after,
                        .config = config,
                        .config_before = trial->depth == TRIAL_SETTINGS ? trial->in_force : config,
                        .scope = &scope,
                        .self = trial->master,
                        .partner_guid = trial->partner_guid,
                        .now_at_ms = trial->session->now_at_ms,
                        .observer = {trial, .sets_planned = count_sets}};
    int rc = plan_rehearse(plan, stages);

    plan_scope_free(&scope);
    return rc == 0 ? QUERY_OK
                   : session_fail(trial->session, QUERY_FAILED,
                                  "no safe routes: the daemon would keep its tables");
}

int trial_rehearse(struct trial *trial, const struct config *config)
{
    return rehearse(
        trial, config,
        1 << STAGE_ROUTES | 1 << STAGE_HOST_TABLES |
            (trial->depth >= TRIAL_DECISIONS ? 1 << STAGE_DECIDE | 1 << STAGE_SETUP : 0) |
            (trial->depth == TRIAL_SETTINGS ? 1 << STAGE_QOS : 0));
}

/* The router's memory has no history. */
int trial_rebuild_router_memory(struct trial *trial)
{
    if (trial->before->router_memory)
        return QUERY_OK;
    int rc = rehearse(trial, trial->in_force, 1 << STAGE_ROUTES | 1 << STAGE_HOST_TABLES);

    if (trial->sets[TABLE_LFT] && subnet_is_observed(trial->before))
        session_warn(trial->session,
                     "another SM routes this subnet; these figures start from the routes that "
                     "sqlsmd would plan, which differ in %zu blocks",
                     trial->sets[TABLE_LFT]);
    else if (trial->sets[TABLE_LFT])
        session_warn(trial->session,
                     "the routes of that moment were planned again, and differ in %zu blocks",
                     trial->sets[TABLE_LFT]);
    memset(trial->sets, 0, sizeof(trial->sets));
    cow_replace(&trial->before, subnet_snapshot(trial->after));
    return rc;
}

static bool is_new(const struct trial *trial, const struct note *note)
{
    return !subnet_find_note(trial->before, note->kind, note->port);
}

static char *describe(const struct subnet *subnet, const struct note *note)
{
    if (!subnet_node(subnet, note->port.node))
        return xstrdup(note->text);
    return xasprintf("%s: %s", port_or_node_label(subnet, note->port).text, note->text);
}

char *trial_shortfall(const struct trial *trial)
{
    for_each_entry (entry, trial->after->notes) {
        const struct note *note = entry->object;

        if (note->port.node && is_new(trial, note) &&
            (note->kind == NOTE_DRAIN_UNMET || note->kind == NOTE_DISABLE_UNMET ||
             note->kind == NOTE_PKEY_TABLE_FULL))
            return describe(trial->after, note);
    }
    return NULL;
}

/* Each is named for its kind, as in `smq problems`. */
static void report_notes(const struct trial *trial)
{
    for_each_entry (entry, trial->after->notes) {
        const struct note *note = entry->object;

        if (!is_new(trial, note))
            continue;
        char *text = describe(trial->after, note);

        items_fact(trial->session->rows, note_kind_name(note->kind), text);
        free(text);
    }
}

static size_t count_joins(const struct subnet *subnet)
{
    size_t n = 0;

    for_each_entry (entry, subnet->groups) {
        const struct mcast_group *group = entry->object;

        for (size_t i = 0; i < group->n_members; i++) {
            struct port_ref port = group->members[i].port;

            n += group->members[i].join_state &&
                 node_port_present(subnet_node(subnet, port.node), port.port);
        }
    }
    return n;
}

static size_t count_new_lids(const struct subnet *before, const struct subnet *after)
{
    size_t n = 0;

    for_each_node (node, after)
        for_each_port (number, node) {
            const struct port *old = &subnet_node(before, node->id)->ports[number];

            n += old->lid &&
                 (old->lid != node->ports[number].lid || old->lmc != node->ports[number].lmc);
        }
    return n;
}

static size_t excess(size_t a, size_t b)
{
    return a - MIN(a, b);
}

static void report_hosts(const struct trial *trial, const struct traffic *traffic,
                         const struct subnet *lacking, const char *item)
{
    for_each_item (host, &traffic->hosts)
        if (!node_port_present(subnet_node(lacking, host->node), host->port))
            items_fact(trial->session->rows, item, port_label(lacking, *host).text);
}

void trial_report(const struct trial *trial)
{
    const struct subnet *before = trial->before, *after = trial->after;
    struct rows *rows = trial->session->rows;
    struct route_changes routes = compare_routes(before, after);
    struct traffic old, new;

    traffic_measure(before, NULL, &old);
    traffic_measure(after, NULL, &new);
    items_figure(rows, "lost_hosts", excess(old.hosts.n, new.hosts.n), NULL);
    items_figure(rows, "lost_pairs", excess(old.pairs_connected, new.pairs_connected), NULL);
    items_figure(rows, "lft_blocks_to_write", trial->sets[TABLE_LFT], NULL);
    items_figure(rows, "lft_entries_changed", routes.entries, NULL);
    items_figure(rows, "switches_rerouted", routes.switches, NULL);
    items_busiest_link(rows, "busiest_link_before", before, &old);
    items_busiest_link(rows, "busiest_link_after", before, &new);
    items_figure(rows, "mft_blocks_to_write", trial->sets[TABLE_MFT], NULL);
    items_figure(rows, "multicast_trees_changed", compare_trees(before, after), NULL);
    items_figure(rows, "multicast_joins_lost", excess(count_joins(before), count_joins(after)),
                 NULL);
    items_figure(rows, "pkey_blocks_to_write", trial->sets[TABLE_PKEY], NULL);
    items_figure(rows, "keys_gained", compare_keys(after, before, NULL, NULL), NULL);
    items_figure(rows, "keys_lost", compare_keys(before, after, NULL, NULL), NULL);
    if (trial->depth == TRIAL_SETTINGS) {
        items_figure(rows, "lids_changed", count_new_lids(before, after), NULL);
        items_figure(rows, "links_restarted", trial->links_restarted, NULL);
        items_figure(rows, "ports_to_set", trial->sets[WRITE_PORT_INFO], NULL);
        items_figure(rows, "qos_blocks_to_write",
                     trial->sets[TABLE_SL2VL] + trial->sets[TABLE_VLARB], NULL);
    }
    items_fact(rows, "engine", after->routing_engine);
    report_notes(trial);
    report_hosts(trial, &old, after, "host_lost");
    report_hosts(trial, &new, before, "host_regained");
    compare_keys(after, before, rows, "key_gained");
    compare_keys(before, after, rows, "key_lost");
    traffic_free(&old);
    traffic_free(&new);
}
