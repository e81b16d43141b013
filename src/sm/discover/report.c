/* Says what a discovery has found, by comparing the subnet with how it was before. */
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/naming.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/link.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_LINES = 100 };

struct report {
    struct sm *sm;
    unsigned n_lines;
};

static bool is_present(const struct node *node)
{
    return node && node->present;
}

static bool came_or_went(const struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    return node && node->type == IB_SWITCH &&
           node->present != is_present(subnet_node(sm->discovery->before, id));
}

/* `node` is as `subnet` has it. */
static unsigned count_cables(const struct subnet *subnet, const struct node *node,
                             enum ib_node_type type)
{
    unsigned n = 0;

    for (unsigned port = 1; port <= node->n_ports; port++) {
        const struct cable *cable = &node->ports[port].cable;
        const struct node *peer = cable->live ? subnet_node(subnet, cable->peer.node) : NULL;

        n += peer && (type == IB_SWITCH ? peer->type == IB_SWITCH : node_is_host(subnet, peer));
    }
    return n;
}

/* A switch that comes or goes stands for its cables. If it hung on one, that may be the fault. */
static bool goes_without_saying(const struct sm *sm, struct port_ref end, struct port_ref peer)
{
    if (!came_or_went(sm, end.node))
        return false;
    const struct subnet *with =
        subnet_node(sm->subnet, end.node)->present ? sm->subnet : sm->discovery->before;
    const struct node *far = subnet_node(with, peer.node);

    return !far || far->type != IB_SWITCH || came_or_went(sm, peer.node) ||
           count_cables(with, subnet_node(with, end.node), IB_SWITCH) > 1;
}

static void tell(struct report *report, const char *event, struct port_ref a, struct port_ref b)
{
    struct sm *sm = report->sm;
    bool host_first = subnet_node(sm->subnet, a.node)->type != IB_SWITCH;
    struct label first = port_label(sm->subnet, host_first ? b : a);
    struct label second = port_label(sm->subnet, host_first ? a : b);

    if (!goes_without_saying(sm, a, b) && !goes_without_saying(sm, b, a))
        journal_add_cause(sm, "%s: %s - %s", event, first.text, second.text);
    if (report->n_lines++ < MAX_LINES)
        log_info("%s: %s - %s", event, first.text, second.text);
}

/* Everything is new, so a list would say nothing. */
static bool is_first_sight(const struct sm *sm)
{
    return sm->discovery->before->master_guid == 0;
}

static bool is_first_end(struct port_ref end, struct port_ref peer)
{
    return port_ref_pack(end) < port_ref_pack(peer);
}

static void report_port(struct report *report, const struct node *old, const struct node *node,
                        unsigned port)
{
    static const struct cable none;
    const struct cable *was = old ? &old->ports[port].cable : &none, *is = &node->ports[port].cable;
    struct port_ref ref = {node->id, (uint8_t)port};
    bool same = port_ref_equal(was->peer, is->peer), lost = is->losses != was->losses;

    if (is->live)
        link_record_rate(report->sm->subnet, ref);
    if (is_first_sight(report->sm))
        return;
    if (was->live && !(same && is->live) && is_first_end(ref, was->peer) &&
        !(same && link_was_restarted(report->sm->discovery->before, report->sm->config, ref)))
        tell(report,
             lost || !same                               ? "link down"
             : disable_was_ours(report->sm->subnet, ref) ? "link disabled"
                                                         : "out of reach",
             ref, was->peer);
    if (is->live && is_first_end(ref, is->peer) && (!was->live || !same || lost))
        tell(report, was->live && same ? "link bounced" : "link up", ref, is->peer);
}

static void report_node(void *context, size_t id, const void *old_node, const void *new_node)
{
    struct report *report = context;
    const struct node *old = old_node, *node = new_node;

    (void)id;
    if (!node)
        return;
    for_each_port (port, node)
        report_port(report, old, node, port);
    if (old && old->present && memcmp(old->description, node->description, IB_SMP_DATA_SIZE) != 0)
        journal_add_cause(report->sm, "renamed: %s to %s", node_label(old).text,
                          node_label(node).text);
}

static void report_switch(struct sm *sm, const struct node *old, const struct node *node)
{
    unsigned n = node->present ? count_cables(sm->subnet, node, IB_CA)
                               : count_cables(sm->discovery->before, old, IB_CA);
    const char *event = !node->present ? "lost" : old ? "is back" : "added";
    char *text = xasprintf(n == 0   ? "switch %s %s"
                           : n == 1 ? "switch %s %s, with %u host"
                                    : "switch %s %s, with %u hosts",
                           node_label(node).text, event, n);

    journal_add_cause(sm, "%s", text);
    log_info("%s", text);
    free(text);
}

/* The GUIDs are the ports', as partitions list those. */
static void report_replacement(struct sm *sm, const struct node *node, unsigned port)
{
    const struct subnet *before = sm->discovery->before;
    const struct port *place = subnet_port(before, node->ports[port].cable.peer);
    const struct node *old = place ? subnet_node(before, place->cable.peer.node) : NULL;

    if (!node->ports[port].cable.live || !old || !node_is_host(before, old) ||
        is_present(subnet_node(sm->subnet, old->id)))
        return;
    struct label host = node_label(old), now = node_label(node);
    bool renamed = node_is_named(node) && !naming_same_host(host.text, now.text);

    journal_add_cause(
        sm, "adapter of %.*s replaced: old GUID 0x%016" PRIx64 ", new GUID 0x%016" PRIx64 "%s%s",
        (int)strcspn(host.text, " "), host.text, old->ports[place->cable.peer.port].guid,
        node->ports[port].guid, renamed ? ", named " : "", renamed ? now.text : "");
}

/* What happened to a whole node says more than its cables do, and so comes first. */
static void report_headline(void *context, size_t id, const void *old_node, const void *new_node)
{
    struct sm *sm = context;
    const struct node *node = new_node;

    if (came_or_went(sm, (node_id)id))
        report_switch(sm, old_node, node);
    else if (!old_node && node_is_host(sm->subnet, node))
        for_each_port (port, node)
            report_replacement(sm, node, port);
}

static void report_note(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct report *report = context;
    const struct note *note = new ? new->object : NULL;

    if (old || !note || !discovery_note_sets_aside(note))
        return;
    struct label port = port_label(report->sm->subnet, note->port);

    log_error("%s: set aside: %s", port.text, note->text);
    journal_add_cause(report->sm, "set aside: the node behind %s", port.text);
}

void discovery_report(struct sm *sm)
{
    const struct subnet *before = sm->discovery->before, *now = subnet_snapshot(sm->subnet);
    struct report report = {.sm = sm};

    if (!is_first_sight(sm))
        cow_vec_diff(before->nodes, now->nodes, report_headline, sm);
    cow_vec_diff(before->nodes, now->nodes, report_node, &report);
    cow_map_diff(before->notes, now->notes, report_note, &report);
    if (report.n_lines > MAX_LINES)
        log_info("and %u more changes of links: see `smq log`", report.n_lines - MAX_LINES);
    cow_release(now);
}
