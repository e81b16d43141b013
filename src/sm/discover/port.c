/* What a port's state says about its link, compared with the stored one. */
#include "../program/congestion.h"
#include "../serve/serve.h"
#include "parts.h"
#include "retry.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/link.h"
#include "sqlsm/mgr/sm_lid.h"

#include <errno.h>
#include <infiniband/umad_types.h>

/* Linux rejoins when its link comes back (ulp/ipoib/ipoib_verbs.c), and a host that has rebooted
 * has lost its tables. */
void discovery_port_restarted(struct sm *sm, struct port_ref end_port)
{
    if (sm->observes || !subnet_port(sm->subnet, end_port)->lid)
        return;
    serve_port_gone(sm, end_port);
    /* Until the port itself says so, the news may be another switch's, read over a moved cable. */
    subnet_edit_port(sm->subnet, end_port)->reregister = true;
    congestion_port_returned(sm, end_port);
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        if (table_descriptors[kind].read_before_planning)
            discovery_mark_table_dirty(sm, end_port, kind);
        else if (table_descriptors[kind].lost_with_link &&
                 subnet_port(sm->subnet, end_port)->tables[kind])
            cow_replace(&subnet_edit_port(sm->subnet, end_port)->tables[kind], NULL);
    }
}

static void restart_host_behind(struct sm *sm, struct port_ref ref)
{
    struct port_ref peer = subnet_port(sm->subnet, ref)->cable.peer;

    if (peer.node && subnet_node(sm->subnet, peer.node)->type != IB_SWITCH)
        discovery_port_restarted(sm, peer);
}

bool discovery_has_active_port(const struct node *node)
{
    for (unsigned port = 1; port <= node->n_ports; port++)
        if (port_state(&node->ports[port]) == IB_ACTIVE)
            return true;
    return false;
}

/* For a port that we can send through: a switch's, or our own. */
static void follow_link(struct sm *sm, struct port_ref ref, enum ib_port_state was,
                        enum port_read how)
{
    const struct port *port = subnet_port(sm->subnet, ref);
    enum ib_port_state state = port_state(port);
    bool live = port->cable.live, bounced = state == IB_INIT && was > IB_INIT;
    /* In Init there is no telling whether it has been down in between. */
    bool maybe_bounced = state == IB_INIT && was == IB_INIT && how == READ_AFTER_CHANGE &&
                         !discovery_has_probed(sm, ref);

    if ((state <= IB_DOWN && was > IB_DOWN) || bounced || maybe_bounced)
        restart_host_behind(sm, ref);
    if (state <= IB_DOWN) {
        discovery_take_back(sm, ref);
        discovery_lose_cable(sm, ref);
        return;
    }
    if (bounced)
        discovery_cable_bounced(sm, ref);
    /* The switch's change may be a host's reboot that the last Sets have covered up. */
    if (live && state > IB_INIT && how != READ_PLAIN && discovery_visit(sm, ref.node)->changed &&
        (paths_carried_sets(sm) || sm->discovery->is_first))
        discovery_sample_host(sm, subnet_port(sm->subnet, ref)->cable.peer);
    if (how == READ_AND_PROBE || bounced ||
        (live ? maybe_bounced || (state > was && how == READ_AFTER_CHANGE)
              : !discovery_is_set_aside(sm->subnet, ref)))
        discovery_probe(sm, ref);
}

static bool names_another_master(const struct sm *sm, const struct port *port, const uint8_t *info)
{
    const struct subnet *subnet = sm->subnet;
    const struct port *master = subnet_port(subnet, subnet_find_port(subnet, subnet->master_guid));
    uint64_t sm_lid = ib_get(info, PI_SM_LID);

    return port->has_info && ib_get(info, PI_STATE) == IB_ACTIVE &&
           sm_lid != ib_get(port->info, PI_SM_LID) && !(master && sm_lid == master->lid);
}

static void take_own_port(struct sm *sm, const uint8_t *info)
{
    const struct port *port = subnet_port(sm->subnet, sm->self);
    enum ib_port_state state = (enum ib_port_state)ib_get(info, PI_STATE);

    /* While our link was down, however briefly, another SM may have taken over. */
    sm->discovery->own_link_lost |=
        state <= IB_DOWN ||
        (!sm->observes && !sm->discovery->is_first && state == IB_INIT && port_state(port) > state);
    if (names_another_master(sm, port, info) ||
        (sm->subnet->master_guid == port->guid && sm_lid_has_left(sm->subnet, port, info)))
        discovery_distrust(sm, "another manager has been at work");
    /* Whatever happened while we were cut off, no trap has told us, and no bit need show it. */
    if (sm->discovery->is_first && state == IB_INIT && port->read_in_round == 0)
        discovery_walk_now(sm);
}

void discovery_take_port(struct sm *sm, struct port_ref ref, const uint8_t *info,
                         enum port_read how)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);
    enum ib_port_state was = port_state(&node->ports[ref.port]);
    enum ib_port_state state = (enum ib_port_state)ib_get(info, PI_STATE);
    bool is_switch = node->type == IB_SWITCH, is_own = ref.port && port_ref_equal(ref, sm->self);

    if (is_own)
        take_own_port(sm, info);
    /* The reading that ended its joins may have been another host's, over a moved cable. */
    if (!is_switch && was == IB_INIT && state == IB_ACTIVE &&
        node->ports[ref.port].read_in_round == sm->round_number)
        subnet_edit_port(sm->subnet, ref)->reregister = true;
    link_read_port(sm->subnet, ref, info);
    subnet_edit_port(sm->subnet, ref)->read_in_round = sm->round_number;
    if (ref.port == 0)
        return;
    /* A host that was left in Init may have rebooted since, and would look just the same. */
    bool unwatched = how == READ_AFTER_CHANGE || sm->discovery->is_first;

    if (!is_switch && (state < was || (state == IB_INIT && was == IB_INIT && unwatched))) {
        discovery_port_restarted(sm, ref);
        subnet_edit_port(sm->subnet, ref)->reregister = state > IB_INIT;
    }
    /* A reboot can hide behind a Set that has put our sentinel back; it cannot keep a link up. */
    if (is_switch && was == IB_ACTIVE && state < was &&
        !discovery_has_active_port(subnet_node(sm->subnet, ref.node))) {
        discovery_mark_node_dirty(sm, ref.node);
        discovery_read_port(sm, (struct port_ref){ref.node, 0}, READ_PLAIN);
    }
    if (is_switch || is_own)
        follow_link(sm, ref, was, how);
    else if (state < was && how == READ_PLAIN)
        discovery_want_port(sm, ref);
}

/* A switch may count a port that it does not let us read, which is no reason to give up the rest.
 */
static bool take_refusal(struct sm *sm, struct port_ref ref, const struct mad_result *result)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);
    uint8_t down[IB_SMP_DATA_SIZE] = {0};

    if (result->error != -EREMOTEIO || result->status == UMAD_STATUS_BUSY || !node ||
        node_is_end_port(node, ref.port) || port_state(&node->ports[ref.port]) > IB_DOWN)
        return false;
    if (!node->ports[ref.port].has_info) {
        log_warn("%s refuses to be read (status 0x%04x), and counts as down",
                 port_label(sm->subnet, ref).text, result->status);
        ib_put(down, PI_STATE, IB_DOWN);
        link_read_port(sm->subnet, ref, down);
    }
    subnet_edit_port(sm->subnet, ref)->read_in_round = sm->round_number;
    retry_later(sm, RETRY_PORT, ref);
    sm->discovery->n_reads--;
    return true;
}

static void port_read(void *context, const struct mad_request *request,
                      const struct mad_result *result)
{
    struct sm *sm = context;

    if (take_refusal(sm, smp_port(request), result))
        return;
    const uint8_t *info = discovery_answer(sm, request, result);

    if (info)
        discovery_take_port(sm, smp_port(request), info, (enum port_read)request->tag);
}

void discovery_read_port(struct sm *sm, struct port_ref ref, enum port_read how)
{
    sm->discovery->n_reads++;
    smp_get_port_info(sm, ref, port_read, how);
}

bool discovery_refresh(struct sm *sm, struct port_ref ref)
{
    const struct port *port = subnet_port(sm->subnet, ref);

    if (port->read_in_round == sm->round_number && !port->info_dirty)
        return false;
    if (ref.port == 0)
        discovery_want(sm, ref.node, 0);
    else
        discovery_read_port(sm, ref, READ_PLAIN);
    return true;
}
