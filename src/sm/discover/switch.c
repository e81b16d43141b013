/* A visit to one switch: who it is, whether it still holds what we stored, then its ports. */
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/link.h"

#include <infiniband/umad_sm.h>
#include <string.h>

enum memory { AS_STORED, REBOOTED, TAMPERED };

static unsigned unicast_or_zero(uint64_t lid)
{
    return lid <= IB_LID_UNICAST_LAST ? (unsigned)lid : 0;
}

/* A Set that was under way may have left either the stored value or the decided one. */
static enum memory judge(unsigned found, uint64_t stored, unsigned decided)
{
    if (found == unicast_or_zero(stored) || (found && found == decided))
        return AS_STORED;
    return found ? TAMPERED : REBOOTED;
}

static enum memory judge_switch(const struct sm *sm, const struct node *node,
                                const uint8_t *switch_info, const uint8_t *port_info)
{
    const struct subnet *subnet = sm->subnet;
    const struct port *port = &node->ports[0];
    const struct port *master = subnet_port(subnet, subnet_find_port(subnet, subnet->master_guid));
    enum memory top = judge(unicast_or_zero(ib_get(switch_info, SI_LFT_TOP)),
                            ib_get(node->switch_info, SI_LFT_TOP), subnet->lft_top);
    enum memory lid =
        judge(unicast_or_zero(ib_get(port_info, PI_LID)), ib_get(port->info, PI_LID), port->lid);
    enum memory sm_lid = judge(unicast_or_zero(ib_get(port_info, PI_SM_LID)),
                               ib_get(port->info, PI_SM_LID), master ? master->lid : 0);

    if (!node->has_switch_info || !port->has_info)
        return AS_STORED;
    return top == REBOOTED || lid == REBOOTED ? REBOOTED : MAX(top, MAX(lid, sm_lid));
}

static void forget_tables(struct sm *sm, node_id id)
{
    struct node *node = subnet_edit_node(sm->subnet, id);

    for_each_port (port, node)
        for (unsigned kind = 0; kind < TABLE_KINDS; kind++)
            cow_replace(&node->ports[port].tables[kind], NULL);
}

static void rebooted(struct sm *sm, node_id id)
{
    struct label name = node_label(subnet_node(sm->subnet, id));

    log_info("switch %s has rebooted: its tables will be written again", name.text);
    journal_add_cause(sm, "switch rebooted: %s", name.text);
    discovery_port_restarted(sm, (struct port_ref){id, 0});
    forget_tables(sm, id);
}

/* One switch may have been meddled with. Several mean that another manager has been at work. */
void discovery_suspect(struct sm *sm, node_id id, const char *sign)
{
    struct visit *visit = discovery_visit(sm, id);
    struct label name = node_label(subnet_node(sm->subnet, id));

    if (visit->suspect || sm->discovery->read_everything)
        return;
    visit->suspect = true;
    log_warn("switch %s: %s; reading it in full", name.text, sign);
    if (++sm->discovery->n_suspects > 1) {
        discovery_distrust(sm, "the switches do not hold what is stored");
        return;
    }
    journal_add_cause(sm, "drift: %s: %s", name.text, sign);
    discovery_mark_node_dirty(sm, id);
    discovery_want(sm, id, VISIT_PORTS | VISIT_PROBE_ALL);
}

static void judge_identity(struct sm *sm, node_id id, const uint8_t *port_info)
{
    struct visit *visit = discovery_visit(sm, id);
    enum memory memory =
        judge_switch(sm, subnet_node(sm->subnet, id), visit->switch_info, port_info);

    /* Another manager's multicast routes may lie anywhere in the table, which is then wiped. */
    if (memory == TAMPERED)
        cow_replace(&subnet_edit_node(sm->subnet, id)->ports[0].tables[TABLE_MFT], NULL);
    if (memory == REBOOTED) {
        rebooted(sm, id);
        visit->current |= VISIT_PORTS;
    } else if (memory == TAMPERED && sm->discovery->is_first) {
        discovery_distrust(sm, "another manager has been at work");
    } else if (memory == TAMPERED) {
        discovery_suspect(sm, id, "its LinearFDBTop, LID or SM LID has been changed");
    }
    const struct node *node = subnet_node(sm->subnet, id);

    if (memory == AS_STORED && node->has_switch_info && !node->switch_info_dirty &&
        ib_get(node->switch_info, SI_LFT_TOP) == ib_get(visit->switch_info, SI_LFT_TOP) &&
        link_switch_drifted(node, visit->switch_info)) {
        char *what = link_describe_switch_drift(node, visit->switch_info);

        log_warn("drift: %s: %s has been changed behind our back; repairing it",
                 node_label(node).text, what);
        journal_add_cause(sm, "drift: %s: %s repaired", node_label(node).text, what);
        free(what);
    }
}

static void read_ports(struct sm *sm, node_id id)
{
    struct visit *visit = discovery_visit(sm, id);
    const struct node *node = subnet_node(sm->subnet, id);
    enum port_read usual = visit->current & VISIT_PROBE_ALL ? READ_AND_PROBE
                           : visit->changed                 ? READ_AFTER_CHANGE
                                                            : READ_PLAIN;
    /* Like switches are cabled alike: starting at one port, they would all probe one neighbour. */
    unsigned start = (unsigned)(hash_u64(node->guid) % node->n_ports);

    for (unsigned i = 0; i < node->n_ports; i++) {
        struct port_ref ref = {id, (uint8_t)((start + i) % node->n_ports + 1)};

        if (port_set_has(&visit->to_check, ref.port))
            discovery_read_port(sm, ref, READ_AND_PROBE);
        else if (visit->current & VISIT_PORTS)
            discovery_read_port(sm, ref, usual);
    }
    visit->to_check = (struct port_set){0};
}

static void port0_read(void *context, const struct mad_request *request,
                       const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = discovery_answer(sm, request, result);
    node_id id = smp_port(request).node;
    struct visit *visit = discovery_visit(sm, id);

    if (!info)
        return;
    if (!sm->observes)
        judge_identity(sm, id, info);
    link_read_switch(sm->subnet, id, visit->switch_info);
    discovery_take_port(sm, (struct port_ref){id, 0}, info, READ_PLAIN);
    bool unread = subnet_node(sm->subnet, id)->needs_read;

    /* A change after our own clearing has a trap and a discovery of its own. */
    if (!visit->cleared && (unread || ib_get(visit->switch_info, SI_PORT_STATE_CHANGE))) {
        visit->current |= visit->changed ? 0 : VISIT_PORTS;
        visit->changed = true;
        if (!unread)
            subnet_edit_node(sm->subnet, id)->needs_read = true;
    }
    visit->begun |= visit->current;
    read_ports(sm, id);
    if (visit->current & VISIT_SAMPLE)
        discovery_sample(sm, id);
}

static void switch_info_read(void *context, const struct mad_request *request,
                             const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = discovery_answer(sm, request, result);
    struct port_ref ref = smp_port(request);

    if (!info)
        return;
    memcpy(discovery_visit(sm, ref.node)->switch_info, info, IB_SWITCH_INFO_SIZE);
    sm->discovery->n_reads++;
    smp_get_port_info(sm, ref, port0_read, 0);
}

static void read_switch_info(struct sm *sm, node_id id)
{
    sm->discovery->n_reads++;
    smp_get(sm, (struct port_ref){id, 0}, UMAD_SM_ATTR_SWITCH_INFO, 0, switch_info_read, 0);
}

static void node_info_read(void *context, const struct mad_request *request,
                           const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = discovery_answer(sm, request, result);
    struct port_ref ref = smp_port(request);

    if (info && ib_get(info, NI_NODE_GUID) == subnet_node(sm->subnet, ref.node)->guid) {
        discovery_take_node_info(sm, ref.node, info);
        read_switch_info(sm, ref.node);
    } else if (info) {
        discovery_failed(sm, ref);
    }
}

void discovery_start_visit(struct sm *sm, node_id id, bool identified)
{
    struct visit *visit = discovery_visit(sm, id);
    const struct node *node = subnet_node(sm->subnet, id);

    visit->current = visit->wanted | (node->has_switch_info ? 0 : VISIT_PORTS);
    visit->begun |= visit->current;
    visit->wanted = 0;
    visit->pass = sm->discovery->pass;
    if (node->type != IB_SWITCH) {
        discovery_read_port(sm, sm->self, READ_AND_PROBE);
    } else if (identified) {
        read_switch_info(sm, id);
    } else {
        sm->discovery->n_reads++;
        smp_get(sm, (struct port_ref){id, 0}, UMAD_SM_ATTR_NODE_INFO, 0, node_info_read, 0);
    }
}

static bool has_to_clear(const struct sm *sm, const struct node *node)
{
    const struct visit *visit =
        node->id < sm->discovery->visits.n ? sm->discovery->visits.items[node->id] : NULL;

    return node->present && node->needs_read && visit && visit->changed && !visit->cleared;
}

bool discovery_has_to_clear(const struct sm *sm)
{
    for_each_switch (node, sm->subnet)
        if (has_to_clear(sm, node))
            return true;
    return false;
}

bool discovery_clears_known_switch(const struct sm *sm)
{
    for_each_switch (node, sm->subnet)
        if (has_to_clear(sm, node) && (subnet_node(sm->discovery->before, node->id) ||
                                       subnet_node(journal_durable(sm), node->id)))
            return true;
    return false;
}

/* A cable in Init that was swapped after its probe looks the same, and the clearing has wiped the
 * only sign. A new switch has all its cables in Init, so there it is left to the scrub; the replies
 * to a port's Sets show if it has gone down. */
static void read_after_clearing(struct sm *sm, struct port_ref ref)
{
    const struct port *port = subnet_port(sm->subnet, ref);

    if (port_state(port) != IB_INIT || !port->cable.live) {
        discovery_read_port(sm, ref, READ_PLAIN);
    } else if (subnet_node(sm->discovery->before, ref.node)) {
        port_set_put(&discovery_visit(sm, ref.node)->probed, ref.port, false);
        discovery_read_port(sm, ref, READ_AND_PROBE);
    }
}

static void cleared(void *context, const struct mad_request *request,
                    const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    const struct node *node = subnet_node(sm->subnet, smp_port(request).node);

    sm->discovery->n_reads--;
    if (!node)
        return;
    if (!info) {
        /* It may refuse our key, and yet be read. The sweep comes back to it. */
        discovery_want(sm, node->id, VISIT_PORTS);
        return;
    }
    /* This Set has put the sentinel back, so with no link to lose only its LID can show a reboot.
     */
    if (!discovery_has_active_port(node) && ib_get(node->ports[0].info, PI_LID))
        discovery_want(sm, node->id, 0);
    link_read_switch(sm->subnet, node->id, info);
    node = subnet_node(sm->subnet, smp_port(request).node);
    for (unsigned port = 1; port <= node->n_ports; port++)
        read_after_clearing(sm, (struct port_ref){node->id, (uint8_t)port});
}

void discovery_clear(struct sm *sm, uint16_t lft_top)
{
    for_each_switch (node, sm->subnet) {
        if (!has_to_clear(sm, node))
            continue;
        struct visit *visit = discovery_visit(sm, node->id);

        memcpy(visit->switch_info, node->switch_info, IB_SWITCH_INFO_SIZE);
        /* The bit is cleared by writing 1 (OpenSM's osm_state_mgr.c). */
        ib_put(visit->switch_info, SI_PORT_STATE_CHANGE, 1);
        ib_put(visit->switch_info, SI_LFT_TOP,
               lft_top ? lft_top : unicast_or_zero(ib_get(node->switch_info, SI_LFT_TOP)));
        visit->clearing =
            (struct write){.data = visit->switch_info, .node = node->id, .kind = WRITE_SWITCH_INFO};
        visit->cleared = true;
        visit->pass = sm->discovery->pass;
        sm->discovery->n_reads++;
        paths_note_sets(sm, true);
        smp_set(sm, &visit->clearing, cleared, 0);
    }
}
