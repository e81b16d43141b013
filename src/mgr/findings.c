#include "sqlsm/mgr/findings.h"

#include "sqlsm/base/text.h"
#include "sqlsm/mgr/link.h"
#include "sqlsm/route/audit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { TEXT_SIZE = 1024 };

void findings_add(struct findings *findings, enum note_kind kind, struct port_ref port,
                  uint64_t witness, const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    array_push(findings, (struct finding){kind, port, witness, 0, xstrdup(text)});
}

void findings_free(struct findings *findings)
{
    for_each_item (finding, findings)
        free(finding->text);
    array_free(findings);
}

static void judge_lid(const struct subnet *subnet, struct port_ref ref, struct findings *findings)
{
    const struct port *port = subnet_port(subnet, ref);

    if (!port || port->lid)
        return;
    unsigned lid = (unsigned)ib_get(port->info, PI_LID);

    for (unsigned i = 0; lid && i < 1u << ib_get(port->info, PI_LMC); i++) {
        struct port_ref holder = subnet_find_lid(subnet, lid + i);

        if (holder.node) {
            findings_add(findings, NOTE_DUPLICATE_LID, ref, lid, "it has LID %u, and so has %s",
                         lid + i, port_label(subnet, holder).text);
            return;
        }
    }
    findings_add(findings, NOTE_NO_LID, ref, 0, "the SM has given it no LID");
}

static void judge_cable(const struct subnet *subnet, struct port_ref ref, struct findings *findings)
{
    const struct port *port = subnet_port(subnet, ref);
    struct port_ref peer = port->cable.peer;
    struct ib_link_rate is = node_link_rate(subnet_node(subnet, ref.node), ref.port);
    struct ib_link_rate could = link_enabled_rate(subnet, ref);

    if (MIN(port_state(port), port_state(subnet_port(subnet, peer))) < IB_ACTIVE)
        findings_add(findings, NOTE_PORT_STUCK, ref, port->cable.losses,
                     "the SM has not made the link to %s Active", port_label(subnet, peer).text);
    if (is.mbps && is.mbps < could.mbps)
        findings_add(findings, NOTE_DEGRADED_LINK, ref, is.mbps,
                     "the link to %s runs at %ux %s, and both ends allow %ux %s; check the cable",
                     port_label(subnet, peer).text, is.lanes, is.speed, could.lanes, could.speed);
}

static void judge_ports(const struct subnet *subnet, struct findings *findings)
{
    for_each_node (node, subnet)
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};
            const struct cable *cable = &node->ports[number].cable;

            if (!node_port_present(node, number))
                continue;
            if (node_is_end_port(node, number))
                judge_lid(subnet, ref, findings);
            if (cable->live && port_ref_pack(ref) < port_ref_pack(cable->peer))
                judge_cable(subnet, ref, findings);
        }
}

static void report_lost_route(const struct subnet *subnet, const struct lost_route *lost,
                              struct findings *findings)
{
    char how[64] = "has no entry for it";

    if (lost->how != LOST_NO_ENTRY)
        snprintf(how, sizeof(how), "sends it out of port %u, %s", lost->at.port,
                 lost->how == LOST_IN_LOOP ? "into a loop" : "which does not lead there");
    findings_add(findings, NOTE_UNREACHABLE, lost->destination,
                 port_ref_pack(lost->at) << 16 | lost->lid, "%s has LID %u, and %s %s",
                 port_label(subnet, lost->destination).text, lost->lid,
                 node_label(subnet_node(subnet, lost->at.node)).text, how);
    findings->items[findings->n - 1].pairs = lost->sources;
}

static void report_credit_loop(const struct subnet *subnet, const struct route_audit *audit,
                               struct findings *findings)
{
    char ports[TEXT_SIZE / 2] = "";
    uint64_t witness = 0;

    for_each_item (exit, &audit->credit_loop) {
        text_append(ports, sizeof(ports), "%s%s", *ports ? ", " : "",
                    port_label(subnet, *exit).text);
        witness += hash_u64(port_ref_pack(*exit));
    }
    findings_add(findings, NOTE_CREDIT_LOOP, (struct port_ref){0}, witness,
                 "%sroutes between hosts can deadlock, unless the SM keeps them apart by SL: %s",
                 audit->loop_needs_multicast ? "multicast trees and " : "", ports);
}

/* Half as much again: a third of the bandwidth is lost. */
static bool is_far_above(uint64_t load, uint64_t standard)
{
    return 2 * load > 3 * standard;
}

/* An irregular fabric cannot be loaded evenly, so the standard is what a router can reach. */
static void judge_routes(const struct subnet *subnet, struct findings *findings)
{
    struct route_audit audit = route_audit(subnet);
    uint32_t attainable =
        is_far_above(audit.busiest_load, audit.mean_load) ? route_audit_attainable_load(subnet) : 0;

    for_each_item (lost, &audit.lost)
        report_lost_route(subnet, lost, findings);
    if (audit.credit_loop.n)
        report_credit_loop(subnet, &audit, findings);
    if (attainable && is_far_above(audit.busiest_load, attainable))
        findings_add(findings, NOTE_OVERLOADED_LINK, audit.busiest, 0,
                     "the link to %s carries %" PRIu32 " routes; the mean is %" PRIu32
                     ", and sqlsmd would put at most %" PRIu32 " on any link",
                     port_label(subnet, subnet_port(subnet, audit.busiest)->cable.peer).text,
                     audit.busiest_load, audit.mean_load, attainable);
    route_audit_free(&audit);
}

static void judge_masters(const struct subnet *subnet, struct findings *findings)
{
    unsigned n = 0;

    for_each_entry (entry, subnet->sms)
        n += ((const struct known_sm *)entry->object)->state == IB_SM_MASTER;
    if (n == 0)
        findings_add(findings, NOTE_MASTERS, (struct port_ref){0}, n, "no SM answers as master");
    else if (n > 1)
        findings_add(findings, NOTE_MASTERS, (struct port_ref){0}, n,
                     "%u SMs answer as master; see the view sms, and compare their sm_key", n);
}

void findings_search(const struct subnet *subnet, struct findings *findings)
{
    judge_masters(subnet, findings);
    judge_ports(subnet, findings);
    judge_routes(subnet, findings);
}
