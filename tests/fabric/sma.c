/* A node's subnet management agent: its small buffer, the M_Key, and the node's own attributes. */
#include "fabric/model.h"

enum { M_KEY_VIOLATIONS = IB_FIELD(352, 16) };

static void lease_expired(void *context)
{
    struct device_port *port = context;

    ib_put(port->info, PI_M_KEY_PROTECT, 0);
}

void port_init_lease(struct device_port *port)
{
    port->lease = (struct timer){.fire = lease_expired, .context = port};
}

static void refuse_m_key(struct device_port *end)
{
    uint64_t lease_s = port_get(end, PI_M_KEY_LEASE);

    end->device->fabric->counters.m_key_refusals++;
    ib_put(end->info, M_KEY_VIOLATIONS, MIN(port_get(end, M_KEY_VIOLATIONS) + 1, 0xffff));
    if (lease_s && !end->lease.place)
        timer_start(clock_of(end), &end->lease, SECONDS(lease_s));
    port_raise_trap(end, UMAD_SM_BAD_MKEY_TRAP, NULL);
}

static unsigned set_switch_info(struct device_port *port0, const uint8_t *asked)
{
    struct device *device = port0->device;
    uint8_t next[IB_SMP_DATA_SIZE];
    unsigned top = (unsigned)ib_get(asked, SI_LFT_TOP),
             mft_top = (unsigned)ib_get(asked, SI_MFT_TOP);

    memcpy(next, device->switch_info, sizeof(next));
    if (top >= ib_get(next, SI_LFT_CAP))
        return violation(port0, VIOLATION_CAPACITY, "LinearFDBTop %u is past the table", top);
    if (port_can(port0, IB_CAP_MULTICAST_TOP)) {
        if (mft_top && (mft_top < IB_LID_UNICAST_LAST ||
                        mft_top > IB_LID_UNICAST_LAST + ib_get(next, SI_MFT_CAP)))
            return violation(port0, VIOLATION_CAPACITY, "MulticastFDBTop 0x%x", mft_top);
        ib_put(next, SI_MFT_TOP, mft_top);
    }
    ib_put(next, SI_LFT_TOP, top);
    ib_put(next, SI_LIFE_TIME, ib_get(asked, SI_LIFE_TIME));
    if (ib_get(asked, SI_PORT_STATE_CHANGE))
        ib_put(next, SI_PORT_STATE_CHANGE, 0);
    keep_bits(device->switch_info, next, device->switch_ignored_bits);
    return 0;
}

static unsigned serve_switch_info(struct device_port *end, struct umad_smp *smp)
{
    if (end->device->type != IB_SWITCH)
        return violation(end, VIOLATION_CAPACITY, "SwitchInfo of something else than a switch");
    unsigned status = smp->method == UMAD_METHOD_SET ? set_switch_info(end, smp->data) : 0;

    memcpy(smp->data, end->device->switch_info, sizeof(smp->data));
    return status;
}

static unsigned serve_identity(const struct device_port *entry, struct umad_smp *smp)
{
    if (smp->method == UMAD_METHOD_SET)
        return violation(entry, VIOLATION_FIELD, "Set of a read-only attribute");
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_NODE_DESC) {
        memcpy(smp->data, entry->device->description, sizeof(smp->data));
        return 0;
    }
    memset(smp->data, 0, sizeof(smp->data));
    memcpy(smp->data, entry->device->info, IB_NODE_INFO_SIZE);
    ib_put(smp->data, NI_PORT_GUID, end_port_of(entry)->guid);
    ib_put(smp->data, NI_LOCAL_PORT, entry->number);
    return 0;
}

/* A link that restarts may take the reply with it. */
static void answer_port_info(struct packet *packet, bool hide_m_key)
{
    struct fabric *fabric = packet->entry->device->fabric;
    struct device_port *restarts = NULL;
    unsigned status = serve_port_info(packet->entry, &packet->smp, hide_m_key, &restarts);
    bool before_reply = restarts && fabric_chance(fabric, 500);

    if (before_reply)
        port_retrain(restarts);
    wire_answer(packet, status);
    if (restarts && !before_reply)
        port_retrain(restarts);
}

/* Returns false if the SMP gets no answer, and so still is the caller's. */
static bool answer(struct packet *packet)
{
    struct device_port *entry = packet->entry, *end = end_port_of(entry);
    struct device *device = entry->device;
    struct umad_smp *smp = &packet->smp;
    unsigned attribute = be16toh(smp->attr_id);
    uint64_t m_key = port_get(end, PI_M_KEY), protection = port_get(end, PI_M_KEY_PROTECT);
    bool keyed = !m_key || be64toh(smp->mkey) == m_key, is_get = smp->method == UMAD_METHOD_GET;

    if (!keyed && (!is_get || protection >= 2)) {
        if (smp->method != UMAD_METHOD_TRAP_REPRESS)
            refuse_m_key(end);
        return false;
    }
    if (keyed)
        timer_stop(clock_of(end), &end->lease);
    if (smp->method == UMAD_METHOD_TRAP_REPRESS) {
        trap_repressed(end, be64toh(smp->tid));
        return false;
    }
    ++*(is_get ? &device->n_gets : &device->n_sets);
    enum support fate = attribute == device->failing_attribute ? device->failing
                        : is_get                               ? SUPPORTED
                                                               : device->sets;

    if (fate == IGNORED)
        return false;

    if (!is_get && smp->method != UMAD_METHOD_SET)
        wire_answer(packet, UMAD_STATUS_METHOD_NOT_SUPPORTED);
    else if (fate == REFUSED)
        wire_answer(packet, BAD_VALUE);
    else if (attribute == UMAD_SM_ATTR_NODE_DESC || attribute == UMAD_SM_ATTR_NODE_INFO)
        wire_answer(packet, serve_identity(entry, smp));
    else if (attribute == UMAD_SM_ATTR_SWITCH_INFO)
        wire_answer(packet, serve_switch_info(end, smp));
    else if (attribute == UMAD_SM_ATTR_PORT_INFO)
        answer_port_info(packet, !keyed && protection == 1);
    else if (is_sl2vl_wildcard(smp) && device->sl2vl_wildcards == IGNORED)
        return false;
    else
        wire_answer(packet, serve_table(entry, smp));
    return true;
}

static void serve(void *context)
{
    struct packet *packet = context;
    struct device *device = packet->entry->device;
    bool same_boot = packet->boots == device->boots;

    device->smps_held -= same_boot;
    if (!same_boot || !answer(packet))
        packet_free(device->fabric, packet);
}

void sma_receive(struct packet *packet)
{
    struct device *device = packet->entry->device;
    struct fabric *fabric = device->fabric;

    /* The driver serves its own port's SMPs, which need no buffer. */
    if (packet->crossed && device->smps_held > device->vl15_buffers) {
        fabric->counters.vl15_drops++;
        packet_free(fabric, packet);
        return;
    }
    device->smps_held++;
    device->busy_until_us = MAX(device->busy_until_us, fabric->clock.now_us) + device->service_us;
    packet->timer.fire = serve;
    timer_start(&fabric->clock, &packet->timer, device->busy_until_us - fabric->clock.now_us);
}
