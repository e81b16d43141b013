#include "fabric/foreign.h"

#include "fabric/model.h"

static void write_sm_info(struct foreign_sm *sm, uint8_t *data)
{
    memset(data, 0, IB_SMP_DATA_SIZE);
    sm->activity += !sm->stuck;
    ib_put(data, SMI_GUID, sm->port->guid);
    ib_put(data, SMI_SM_KEY, sm->sm_key);
    ib_put(data, SMI_ACTIVITY, sm->activity);
    ib_put(data, SMI_PRIORITY, sm->priority);
    ib_put(data, SMI_STATE, sm->state);
}

static unsigned take_order(struct foreign_sm *sm, const struct umad_smp *smp)
{
    uint32_t order = be32toh(smp->attr_mod);

    if (order < IB_HANDOVER || order > IB_DISCOVER)
        return BAD_VALUE;
    sm->orders[order]++;
    memcpy(sm->last_order, smp->data, sizeof(sm->last_order));
    if (sm->refuses_orders ||
        ib_get(smp->data, SMI_STATE) != (order == IB_ACKNOWLEDGE ? IB_SM_STANDBY : IB_SM_MASTER))
        return BAD_VALUE;
    if (order == IB_HANDOVER)
        sm->state = IB_SM_MASTER;
    return 0;
}

static void receive(void *context, const struct mad *mad)
{
    struct foreign_sm *sm = context;
    const struct umad_smp *smp = mad->data;
    unsigned status = 0;

    if (mad->timed_out || !mad_is_smp(mad->data))
        return;
    if (smp->method == UMAD_METHOD_GET_RESP) {
        sm->answered = true;
        sm->status = be16toh(smp->status) & ~UMAD_SMP_DIRECTION;
        memcpy(sm->answer, smp->data, sizeof(sm->answer));
        return;
    }
    sm->polls += smp->method == UMAD_METHOD_GET;
    sm->traps += smp->method == UMAD_METHOD_TRAP;
    if (sm->silent)
        return;
    struct packet *reply = packet_new(sm->port->device->fabric, mad);

    if (smp->method == UMAD_METHOD_TRAP) {
        reply->smp.method = UMAD_METHOD_TRAP_REPRESS;
        reply->smp.mkey = htobe64(sm->m_key);
        wire_send(sm->port, reply);
        return;
    }
    if (smp->method == UMAD_METHOD_SET)
        status = take_order(sm, smp);
    write_sm_info(sm, reply->smp.data);
    reply->entry = sm->port;
    wire_answer(reply, status);
}

struct foreign_sm *foreign_sm_start(struct device_port *port, enum ib_sm_state state,
                                    unsigned priority)
{
    struct foreign_sm *sm = xcalloc(1, sizeof(*sm));

    *sm = (struct foreign_sm){.port = port, .state = state, .priority = priority, .sm_key = 1};
    sm->agent = agent_open(port, true, receive, sm);
    sm->agent->watched = false;
    sm->agent->orphaned = free;
    return sm;
}

void foreign_sm_stop(struct foreign_sm *sm)
{
    agent_close(sm->agent);
    free(sm);
}

/* The port of the previous node on the way from the SM, or NULL at the SM. */
static struct device_port *previous(const struct reach *reach, const struct device_port *port)
{
    if (end_port_of(port) == reach->sm)
        return NULL;
    return (port->device->type == IB_SWITCH ? reach->entries[port->device->index] : port)->peer;
}

void foreign_sm_send(struct foreign_sm *sm, const struct device_port *to, unsigned method,
                     unsigned attribute, uint32_t modifier, const uint8_t *data)
{
    struct reach reach = fabric_reach(sm->port);
    struct umad_smp smp = {.base_version = 1,
                           .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                           .class_version = 1,
                           .method = method,
                           .tid = htobe64(++sm->next_tid),
                           .attr_id = htobe16(attribute),
                           .attr_mod = htobe32(modifier),
                           .mkey = htobe64(sm->m_key),
                           .dr_slid = IB_LID_PERMISSIVE,
                           .dr_dlid = IB_LID_PERMISSIVE};
    struct mad mad = {{.lid = IB_LID_PERMISSIVE}, &smp, sizeof(smp), false};

    sm->answered = false;
    if (data)
        memcpy(smp.data, data, sizeof(smp.data));
    if (reach_has_port(&reach, to)) {
        for (const struct device_port *at = to; (at = previous(&reach, at)); smp.hop_cnt++) {
            memmove(smp.initial_path + 2, smp.initial_path + 1, IB_MAX_HOPS - 1);
            smp.initial_path[1] = at->number;
        }
        agent_send(sm->agent, packet_new(sm->port->device->fabric, &mad), 1000);
    }
    reach_free(&reach);
}

void foreign_sm_poll(struct foreign_sm *sm, const struct device_port *to)
{
    foreign_sm_send(sm, to, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0, NULL);
}

void foreign_sm_poll_by_name(struct foreign_sm *sm, const struct device_port *to)
{
    uint8_t data[IB_SMP_DATA_SIZE];

    write_sm_info(sm, data);
    foreign_sm_send(sm, to, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0, data);
}

void foreign_sm_order(struct foreign_sm *sm, const struct device_port *to, enum ib_sm_order order)
{
    uint8_t data[IB_SMP_DATA_SIZE];

    write_sm_info(sm, data);
    foreign_sm_send(sm, to, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, order, data);
}

/* Returns the highest LID. */
static unsigned assign_lids(const struct reach *reach)
{
    bool *taken = xcalloc(IB_LID_PERMISSIVE + 1, sizeof(*taken));
    unsigned next = 1, top = 0;

    for_each_item (end, &reach->ends) {
        uint64_t lid = port_get(*end, PI_LID);

        if (lid > IB_LID_UNICAST_LAST || taken[lid])
            ib_put((*end)->info, PI_LID, 0);
        taken[lid] = true;
    }
    for_each_item (end, &reach->ends) {
        while (taken[next])
            next++;
        if (!port_get(*end, PI_LID))
            ib_put((*end)->info, PI_LID, next++);
        ib_put((*end)->info, PI_LMC, 0);
        top = MAX(top, (unsigned)port_get(*end, PI_LID));
    }
    free(taken);
    return top;
}

static void clear_table(struct device_port *port, enum table_kind kind)
{
    free(port->tables[kind].bytes);
    port->tables[kind] = (struct device_table){0};
}

static void activate(const struct reach *reach, struct device_port *port)
{
    const struct device_port *peer = port->number ? port->peer : port;

    clear_table(port, TABLE_PKEY);
    if (port->number ? !reach_has_cable(reach, port) : port_is_base0(port))
        return;
    ib_put(port->info, PI_NEIGHBOR_MTU,
           MIN(port_get(port, PI_MTU_CAP), port_get(peer, PI_MTU_CAP)));
    ib_put(port->info, PI_OPERATIONAL_VLS,
           MIN(port_get(port, PI_VL_CAP), port_get(peer, PI_VL_CAP)));
    port_apply_mtu_and_vls(port);
    ib_put(port->info, PI_STATE, IB_ACTIVE);
}

/* Every LID goes toward the SM, until the branch that holds it is passed. */
static void reset_switch(const struct reach *reach, struct device *device, unsigned top)
{
    clear_table(&device->ports[0], TABLE_LFT);
    clear_table(&device->ports[0], TABLE_MFT);
    ib_put(device->switch_info, SI_LFT_TOP, top);
    ib_put(device->switch_info, SI_PORT_STATE_CHANGE, 0);
    for (unsigned number = 1; number <= device->n_ports; number++)
        activate(reach, &device->ports[number]);
    for_each_item (end, &reach->ends)
        device_set_route(device, port_get(*end, PI_LID), reach->entries[device->index]->number);
}

void foreign_sm_sweep(struct foreign_sm *sm)
{
    struct reach reach = fabric_reach(sm->port);
    unsigned top = assign_lids(&reach);

    for_each_item (end, &reach.ends) {
        ib_put((*end)->info, PI_SM_LID, port_get(sm->port, PI_LID));
        activate(&reach, *end);
        if ((*end)->number == 0)
            reset_switch(&reach, (*end)->device, top);
    }
    for_each_item (end, &reach.ends) {
        for (const struct device_port *at = *end; at; at = previous(&reach, at))
            if (at->device->type == IB_SWITCH)
                device_set_route(at->device, port_get(*end, PI_LID), at->number);
    }
    for_each_item (end, &reach.ends)
        host_notice((*end)->host, HOST_REREGISTER);
    reach_free(&reach);
}
