/* The quiet pass. The other SM takes the traps and clears PortStateChange, so only the cables
 * themselves can show a change. One end of each is read, and one LFT block of each switch. */
#include "parts.h"
#include "sqlsm/mgr/link.h"

#include <infiniband/umad_sm.h>

static void expect(struct sm *sm, bool as_stored)
{
    sm->observer->n_reads--;
    sm->observer->walk_wanted |= !as_stored;
}

static void probed(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct port_ref peer = subnet_port(sm->subnet, smp_port(request))->cable.peer;

    expect(sm, info && ib_get(info, NI_LOCAL_PORT) == peer.port &&
                   ib_get(info, NI_NODE_GUID) == subnet_node(sm->subnet, peer.node)->guid);
}

static void port_read(void *context, const struct mad_request *request,
                      const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct port_ref ref = smp_port(request);
    const struct port *port = subnet_port(sm->subnet, ref);
    bool as_stored =
        info ? !link_port_differs(port, info) : result->error == -EREMOTEIO && !port->cable.live;

    expect(sm, as_stored);
    /* An adapter is known by its LID, but a switch's external port does not say whose it is. */
    if (as_stored && port->cable.live && subnet_node(sm->subnet, ref.node)->type == IB_SWITCH) {
        sm->observer->n_reads++;
        smp_probe(sm, ref, probed, 0);
    }
}

static void sample_read(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *data = smp_answer(sm, request, result);
    const struct table *lft = subnet_port(sm->subnet, smp_port(request))->tables[TABLE_LFT];

    expect(sm, data && table_holds(lft, (uint32_t)request->tag, data));
}

/* Switches start at different blocks, so that one pass sees a LID rerouted everywhere. */
static void sample_routes(struct sm *sm, const struct node *node)
{
    uint32_t n_blocks = (uint32_t)ib_get(node->switch_info, SI_LFT_TOP) / IB_LFT_BLOCK + 1;
    uint32_t block = (node->id + sm->observer->n_checks) % n_blocks;

    if (!table_certain(node->ports[0].tables[TABLE_LFT], block))
        return;
    sm->observer->n_reads++;
    smp_get_block(sm, (struct port_ref){node->id, 0}, TABLE_LFT, block, sample_read, block);
}

static bool is_checked(const struct subnet *subnet, const struct node *node, unsigned port)
{
    const struct cable *cable = &node->ports[port].cable;

    if (!node_port_present(node, port))
        return false;
    if (node->type != IB_SWITCH || !cable->live)
        return true;
    return subnet_node(subnet, cable->peer.node)->type == IB_SWITCH &&
           port_ref_pack((struct port_ref){node->id, (uint8_t)port}) < port_ref_pack(cable->peer);
}

void check_start(struct sm *sm)
{
    sm->observer->n_checks++;
    for_each_node (node, sm->subnet) {
        if (node->present && node->type == IB_SWITCH)
            sample_routes(sm, node);
        for (unsigned port = 1; port <= node->n_ports; port++) {
            if (!is_checked(sm->subnet, node, port))
                continue;
            sm->observer->n_reads++;
            smp_get_port_info(sm, (struct port_ref){node->id, (uint8_t)port}, port_read, 0);
        }
    }
}
