#include "poll.h"

#include "parts.h"
#include "sqlsm/mgr/link.h"

#include <assert.h>
#include <infiniband/umad_sm.h>

static void switch_read(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;
    struct poll *poll = &sm->discovery->poll;
    const uint8_t *info = smp_answer(sm, request, result);
    const struct node *node = subnet_node(sm->subnet, smp_port(request).node);
    /* We cannot clear the bit on a switch that refuses our Sets, and know so. */
    bool clearable = !subnet_find_note(sm->subnet, NOTE_REFUSES_SETS, smp_port(request));

    if (!node) {
        poll->unchanged = NULL;
    } else if (!info || (clearable && ib_get(info, SI_PORT_STATE_CHANGE)) || node->needs_read ||
               link_switch_drifted(node, info)) {
        poll->unchanged = NULL;
        discovery_ask_switch(sm, node->id);
    }
    assert(poll->n_reads > 0);
    if (--poll->n_reads == 0 && poll->unchanged)
        poll->unchanged(sm);
}

static void poll_switch(struct sm *sm, node_id id)
{
    sm->discovery->poll.n_reads++;
    smp_get(sm, (struct port_ref){id, 0}, UMAD_SM_ATTR_SWITCH_INFO, 0, switch_read, 0);
}

bool poll_all_switches(struct sm *sm, void (*unchanged)(struct sm *sm))
{
    sm->discovery->poll.unchanged = unchanged;
    for_each_switch (node, sm->subnet)
        if (node->present)
            poll_switch(sm, node->id);
    return poll_is_running(sm);
}

void poll_switch_with_unarmed_port(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    for (unsigned port = 1; node && node->type == IB_SWITCH && port <= node->n_ports; port++) {
        if (port_state(&node->ports[port]) != IB_INIT || !node->ports[port].cable.live)
            continue;
        /* This is no whole sweep, so it vouches for nothing. */
        sm->discovery->poll.unchanged = NULL;
        poll_switch(sm, id);
        return;
    }
}

bool poll_is_running(const struct sm *sm)
{
    return sm->discovery->poll.n_reads > 0;
}

void poll_forget(struct sm *sm)
{
    sm->discovery->poll.n_reads = 0;
}
