/* The rows of a dry run: figures first, then a row for each thing that they count. */
#include "ports.h"
#include "start.h"

#include "sqlsm/query/compare.h"

#include <string.h>

#define NOT_IN_FILE "unknown: a topology file does not show it"

static const struct {
    const char *figure, *fact;
} change_names[CHANGE_KINDS] = {
    [CHANGE_LID] = {"lids_changed", "lid_changed"},
    [CHANGE_GID_PREFIX] = {"gid_prefixes_changed", "gid_prefix_changed"},
    [CHANGE_KEY_GAINED] = {"keys_gained", "key_gained"},
    [CHANGE_KEY_LOST] = {"keys_lost", "key_lost"},
    [CHANGE_KEY_MOVED] = {"pkey_indices_moved", "pkey_index_moved"},
};

struct account {
    const struct rehearsal *rehearsal;
    struct rows *rows;
    struct start start;
    struct port_changes ports;
    bool live; /* Not a topology file. */
    bool safe;
};

static void figure_if_live(struct account *a, const char *item, uint64_t value)
{
    if (a->live)
        items_figure(a->rows, item, value, NULL);
    else
        items_fact(a->rows, item, NOT_IN_FILE);
}

static void report_holds(struct account *a)
{
    for_each_item (finding, &a->start.verdict.findings) {
        items_fact(a->rows, finding->refuses ? "start_refused" : "policy_held", finding->text);
        a->safe = false;
    }
}

static void report_port_figures(struct account *a)
{
    items_figure(a->rows, change_names[CHANGE_LID].figure, a->ports.counts[CHANGE_LID], NULL);
    items_figure(a->rows, "lids_assigned", a->ports.lids_assigned, NULL);
    figure_if_live(a, "links_restarted", a->start.restarted.n);
    for (enum port_change_kind kind = CHANGE_LID + 1; kind < CHANGE_KINDS; kind++)
        figure_if_live(a, change_names[kind].figure, a->ports.counts[kind]);
    figure_if_live(a, "ports_to_reregister", a->start.reregistered);
    a->safe &= a->live ? !a->ports.disturbing : !a->ports.counts[CHANGE_LID];
}

static void report_port_facts(struct account *a)
{
    for (enum port_change_kind kind = 0; kind < (a->live ? CHANGE_KINDS : CHANGE_LID + 1); kind++)
        for_each_item (change, &a->ports.list)
            if (change->kind == kind)
                items_fact(a->rows, change_names[kind].fact, change->text);
    for (size_t i = 0; a->live && i < a->start.restarted.n; i++) {
        struct port_ref end = a->start.restarted.items[i];
        const struct subnet *after = a->start.after;
        char *cable = xasprintf("%s - %s", port_label(after, end).text,
                                port_label(after, subnet_port(after, end)->cable.peer).text);

        items_fact(a->rows, "link_restarted", cable);
        a->safe &= !port_is_in_use(a->rehearsal->discovered, end);
        free(cable);
    }
}

static void report_sets(struct account *a)
{
    const size_t *sets = a->start.sets;

    items_figure(a->rows, "lft_blocks_to_write", sets[TABLE_LFT], NULL);
    figure_if_live(a, "mft_blocks_to_write", sets[TABLE_MFT]);
    figure_if_live(a, "pkey_blocks_to_write", sets[TABLE_PKEY]);
    figure_if_live(a, "sl2vl_blocks_to_write", sets[TABLE_SL2VL]);
    figure_if_live(a, "vlarb_blocks_to_write", sets[TABLE_VLARB]);
    if (a->start.config->options.congestion_control)
        items_fact(a->rows, "cc_blocks_to_write", "unknown: it depends on the devices' replies");
}

/* The subnet as traffic meets it now: each port at the LID that it holds, whatever is assigned. */
static struct subnet *with_live_lids(const struct subnet *installed)
{
    struct subnet *now = subnet_fork(installed);

    for_each_node (node, installed)
        for_each_port (number, node)
            if (node->ports[number].lid)
                subnet_set_lid(now, (struct port_ref){node->id, (uint8_t)number}, 0, 0);
    for_each_node (node, installed)
        for_each_port (number, node) {
            unsigned lid = (unsigned)ib_get(node->ports[number].info, PI_LID);
            unsigned lmc = (unsigned)ib_get(node->ports[number].info, PI_LMC);
            bool is_free = lid && lid + (1u << lmc) - 1 <= IB_LID_UNICAST_LAST &&
                           node_is_end_port(node, number) && node_port_present(node, number);

            for (unsigned i = 0; is_free && i < 1u << lmc; i++)
                is_free = !subnet_find_lid(now, lid + i).node;
            if (is_free)
                subnet_set_lid(now, (struct port_ref){node->id, (uint8_t)number}, lid, lmc);
        }
    return now;
}

static uint64_t pairs_unreachable(const struct traffic *traffic)
{
    uint64_t n = traffic->hosts.n;

    return n ? n * (n - 1) - traffic->pairs_connected : 0;
}

static void report_adoption(struct account *a)
{
    const struct subnet *after = a->start.after;
    struct subnet *trial = subnet_fork(after);
    bool offered = a->rehearsal->discovered->distrusted && !a->start.config->options.adopt_routes;
    char *why = NULL;

    for_each_switch (node, after) {
        const struct node *now = subnet_node(a->rehearsal->installed, node->id);

        cow_replace(&subnet_edit_node(trial, node->id)->ports[0].tables[TABLE_LFT],
                    cow_retain(now->ports[0].tables[TABLE_LFT]));
    }
    if (lft_is_adopted(after) || lft_could_adopt(trial, a->start.config, &why))
        items_figure(a->rows, "routes_adoptable", 1,
                     offered ? "to keep them, set adopt_routes TRUE" : NULL);
    else
        items_figure(a->rows, "routes_adoptable", 0, why);
    free(why);
    cow_release(trial);
}

static void report_routes(struct account *a)
{
    const struct subnet *after = a->start.after;
    struct subnet *now = with_live_lids(a->live ? a->rehearsal->installed : after);
    struct traffic old = {0}, new;

    traffic_measure(after, NULL, &new);
    if (a->live)
        traffic_measure(now, NULL, &old);
    items_figure(a->rows, "hosts", new.hosts.n, NULL);
    figure_if_live(a, "unreachable_pairs_before", pairs_unreachable(&old));
    items_figure(a->rows, "unreachable_pairs_after", pairs_unreachable(&new), NULL);
    if (a->live)
        items_busiest_link(a->rows, "busiest_link_before", now, &old);
    else
        items_fact(a->rows, "busiest_link_before", NOT_IN_FILE);
    items_busiest_link(a->rows, "busiest_link_after", after, &new);
    figure_if_live(a, "lft_entries_changed", compare_routes(now, after).entries);
    if (a->live)
        report_adoption(a);
    items_fact(a->rows, "engine", a->start.routed ? after->routing_engine : "none");
    a->safe &= a->start.routed && new.pairs_connected >= old.pairs_connected;
    traffic_free(&old);
    traffic_free(&new);
    cow_release(now);
}

static void report_lost_features(struct account *a)
{
    char *lost = config_lost_features(a->rehearsal->config), *rest = NULL;

    for (char *name = lost ? strtok_r(lost, ";", &rest) : NULL; name;
         name = strtok_r(NULL, ";", &rest))
        items_fact(a->rows, "feature_lost", name + strspn(name, " "));
    a->safe &= !lost;
    free(lost);
}

/* What cannot be read is not managed, and loses the routes that it has now. */
static bool endangers_jobs(enum note_kind kind)
{
    return kind == NOTE_SILENT_NODE || kind == NOTE_TWIN_GUID || kind == NOTE_TOO_FAR ||
           kind == NOTE_NO_LID || kind == NOTE_ROUTING;
}

static void report_notes(struct account *a)
{
    const struct subnet *after = a->start.after;

    for_each_entry (entry, after->notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_POLICY_HELD)
            continue;
        char *text = xasprintf("%s: %s%s%s", note_kind_name(note->kind),
                               note->port.node ? port_label(after, note->port).text : "",
                               note->port.node ? ": " : "", note->text);

        items_fact(a->rows, "problem", text);
        a->safe &= !endangers_jobs(note->kind);
        free(text);
    }
}

bool rehearsal_report(const struct rehearsal *rehearsal, struct rows *rows)
{
    struct account a = {rehearsal, rows, .live = rehearsal->installed != NULL};
    char *error = NULL;

    items_start(rows);
    if ((a.safe = start_play(rehearsal, &a.start, &error))) {
        a.ports = port_changes_find(rehearsal->discovered, a.start.after);
        report_holds(&a);
        report_port_figures(&a);
        report_sets(&a);
        report_routes(&a);
        report_lost_features(&a);
        report_notes(&a);
        report_port_facts(&a);
    } else {
        items_fact(rows, "start_refused", error);
    }
    free(error);
    port_changes_free(&a.ports);
    start_free(&a.start);
    return a.safe;
}
