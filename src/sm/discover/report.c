/* Says what a discovery has found, by comparing the subnet with how it was before. */
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/link.h"

#include <string.h>

enum { MAX_LINES = 100 };

struct report {
    struct sm *sm;
    bool quiet; /* Everything is new, so a list would say nothing. */
    unsigned n_lines;
};

static void tell(struct report *report, const char *event, struct port_ref a, struct port_ref b)
{
    struct sm *sm = report->sm;
    bool host_first = subnet_node(sm->subnet, a.node)->type != IB_SWITCH;
    struct label first = port_label(sm->subnet, host_first ? b : a);
    struct label second = port_label(sm->subnet, host_first ? a : b);

    if (report->quiet)
        return;
    journal_add_cause(sm, "%s: %s - %s", event, first.text, second.text);
    if (report->n_lines++ < MAX_LINES)
        log_info("%s: %s - %s", event, first.text, second.text);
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
    if (was->live && !(same && is->live) && is_first_end(ref, was->peer) &&
        !(same && link_was_restarted(report->sm->discovery->before, report->sm->config, ref)))
        tell(report, lost || !same ? "link down" : "out of reach", ref, was->peer);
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

static void report_note(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct report *report = context;
    const struct note *note = new ? new->object : NULL;

    if (old || !note || !discovery_is_set_aside(report->sm->subnet, note->port))
        return;
    struct label port = port_label(report->sm->subnet, note->port);

    log_error("%s: set aside: %s", port.text, note->text);
    journal_add_cause(report->sm, "set aside: the node behind %s", port.text);
}

void discovery_report(struct sm *sm)
{
    const struct subnet *before = sm->discovery->before, *now = subnet_snapshot(sm->subnet);
    struct report report = {sm, .quiet = before->master_guid == 0};

    cow_vec_diff(before->nodes, now->nodes, report_node, &report);
    cow_map_diff(before->notes, now->notes, report_note, &report);
    if (report.n_lines > MAX_LINES)
        log_info("and %u more changes of links: see `smq log`", report.n_lines - MAX_LINES);
    cow_release(now);
}
