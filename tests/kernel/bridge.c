#include "kernel/bridge.h"
#include "fabric/model.h"
#include "kernel/module/message.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MULTICAST_QPN = 0xffffff,
    GRH_SGID = 8,
    GRH_DGID = 24,
    NEXT_HEADER_IBA = 0x1b,
    RMPP_DATA = 1
};
enum {
    GRH_VERSION = IB_FIELD(0, 4),
    GRH_TRAFFIC_CLASS = IB_FIELD(4, 8),
    GRH_FLOW_LABEL = IB_FIELD(12, 20),
    GRH_NEXT_HEADER = IB_FIELD(48, 8),
    GRH_HOP_LIMIT = IB_FIELD(56, 8),
};

/* A port of one of the kernel's devices. Several can stand for one port of the model. */
struct outlet {
    struct device_port *port; /* NULL once unplugged. */
    uint8_t adapter, number, interfaces;
    struct model_port shown;
};

static struct {
    struct fabric *fabric;
    int channel;
    ARRAY(struct outlet) outlets;
    unsigned n_adapters;
    struct model_message *local_smp; /* That the kernel is waiting for. */
} bridge;

uint32_t bridge_segment_to_lose;

int bridge_open(struct fabric *fabric)
{
    bridge.fabric = fabric;
    if ((bridge.channel = open("/dev/ib_model", O_RDWR | O_CLOEXEC)) < 0)
        err(1, "/dev/ib_model");
    return bridge.channel;
}

static void tell(const struct outlet *outlet, struct model_message *message)
{
    message->adapter = outlet->adapter;
    message->port = outlet->number;
    if (write(bridge.channel, message, sizeof(*message)) < 0)
        err(1, "message %u for %s", message->type, outlet->port->device->name);
}

static void describe(struct device_port *port, struct model_port *state)
{
    memset(state, 0, sizeof(*state));
    state->prefix = htobe64(port_get(port, PI_GID_PREFIX));
    state->capabilities = port_get(port, PI_CAP_MASK);
    state->lid = port_get(port, PI_LID);
    state->lmc = port_get(port, PI_LMC);
    state->sm_lid = port_get(port, PI_SM_LID);
    state->sm_sl = port_get(port, PI_SM_SL);
    state->state = port_get(port, PI_STATE);
    state->physical_state = port_get(port, PI_PHYSICAL_STATE);
    state->subnet_timeout = port_get(port, PI_SUBNET_TIMEOUT);
    state->mtu_cap = port_get(port, PI_MTU_CAP);
    state->mtu = port_get(port, PI_NEIGHBOR_MTU);
    state->vl_cap = port_get(port, PI_VL_CAP);
    state->width = port_get(port, PI_WIDTH_ACTIVE);
    state->reregisters = port->reregisters;
    for (unsigned i = 0; i < MODEL_PKEYS; i++)
        state->pkeys[i] = port_pkey(port, i);
    for (unsigned i = 0; i < MODEL_GUIDS; i += 8)
        memcpy(&state->guids[i], port_block(port, TABLE_GUIDS, i / 8), IB_SMP_DATA_SIZE);
}

static void show(struct outlet *outlet)
{
    static struct model_message message = {.type = MODEL_PORT};

    describe(outlet->port, &message.state);
    if (memcmp((uint8_t *)&message.state, (uint8_t *)&outlet->shown, sizeof(outlet->shown)) == 0)
        return;
    memcpy(&outlet->shown, &message.state, sizeof(outlet->shown));
    tell(outlet, &message);
}

void bridge_show_changes(void)
{
    for_each_item (outlet, &bridge.outlets)
        if (outlet->port)
            show(outlet);
}

static struct outlet *outlet_of(const struct device_port *port, enum model_interface interface)
{
    for_each_item (outlet, &bridge.outlets)
        if (outlet->port == port && outlet->interfaces & interface)
            return outlet;
    return NULL;
}

static void write_grh(uint8_t *grh, const struct ib_address *from, const struct device_port *to)
{
    ib_put(grh, GRH_VERSION, 6);
    ib_put(grh, GRH_TRAFFIC_CLASS, from->traffic_class);
    ib_put(grh, GRH_FLOW_LABEL, from->flow_label);
    ib_put(grh, GRH_NEXT_HEADER, NEXT_HEADER_IBA);
    ib_put(grh, GRH_HOP_LIMIT, from->hop_limit);
    memcpy(grh + GRH_SGID, from->gid, IB_GID_SIZE);
    port_gid(to, grh + GRH_DGID);
}

/* The model's driver hook: a MAD that the SMA has left to the host. */
static void mad_arrived(const struct packet *packet)
{
    const struct ib_address *from = &packet->mad.address;
    bool is_smp = mad_is_smp(&packet->header);
    bool directed = packet->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    const struct outlet *outlet = outlet_of(packet->entry, is_smp ? MODEL_SMI : MODEL_GSI);

    if (directed && packet->smp.hop_cnt == 0 && bridge.local_smp) {
        memcpy(bridge.local_smp->packet.payload, packet->bytes, IB_MAD_SIZE);
        bridge.local_smp->packet.length = IB_MAD_SIZE;
        return;
    }
    if (!outlet)
        return;
    struct model_message message = {.type = MODEL_PACKET,
                                    .packet = {.source_qpn = from->qpn,
                                               .destination_qpn = packet->destination_qpn,
                                               .qkey = UMAD_QKEY,
                                               .lid = from->lid,
                                               .pkey_index = from->pkey_index,
                                               .length = IB_MAD_SIZE,
                                               .sl = from->sl,
                                               .path_bits = from->path_bits,
                                               .has_grh = from->has_grh}};
    struct umad_smp *smp = memcpy(message.packet.payload, packet->bytes, IB_MAD_SIZE);

    if (from->has_grh)
        write_grh(message.packet.grh, from, packet->entry);
    if (directed) /* The model has taken the last step of the route, which is the kernel's. */
        smp->hop_ptr = be16toh(smp->status) & UMAD_SMP_DIRECTION ? 1 : smp->hop_cnt;
    tell(outlet, &message);
}

static bool is_segment_to_lose(const struct umad_sa_packet *sa)
{
    return sa->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM && sa->rmpp_hdr.rmpp_type == RMPP_DATA &&
           be32toh(sa->rmpp_hdr.seg_num) == bridge_segment_to_lose;
}

static void send_mad(struct device_port *from, const struct model_packet *sent)
{
    struct mad mad = {.address = {.lid = sent->lid,
                                  .pkey_index = sent->pkey_index,
                                  .qpn = sent->destination_qpn,
                                  .sl = sent->sl,
                                  .path_bits = sent->path_bits,
                                  .has_grh = sent->has_grh,
                                  .traffic_class = ib_get(sent->grh, GRH_TRAFFIC_CLASS),
                                  .flow_label = ib_get(sent->grh, GRH_FLOW_LABEL),
                                  .hop_limit = ib_get(sent->grh, GRH_HOP_LIMIT)},
                      .data = sent->payload,
                      .length = IB_MAD_SIZE};

    if (is_segment_to_lose(mad.data))
        bridge_segment_to_lose = 0;
    else if (sent->source_qpn == 0 || sent->qkey == UMAD_QKEY)
        wire_send(from, packet_new(bridge.fabric, &mad));
}

static void serve_local_smp(const struct outlet *outlet, struct model_message *message)
{
    send_mad(outlet->port, &message->packet);
    message->packet.length = 0;
    bridge.local_smp = message;
    clock_run(&bridge.fabric->clock, 2 * outlet->port->device->service_us);
    while (!message->packet.length && outlet->port->device->smps_held)
        clock_run(&bridge.fabric->clock, outlet->port->device->service_us);
    clock_run(&bridge.fabric->clock, 2);
    bridge.local_smp = NULL;
    bridge_show_changes();
    tell(outlet, message);
}

/* IPoIB's traffic goes where the switches' tables and the P_Keys let it. */
static void send_data(struct device_port *from, struct model_message *message)
{
    struct model_packet *packet = &message->packet;
    unsigned lid = packet->lid, pkey = port_pkey(from, packet->pkey_index);

    packet->lid = port_get(from, PI_LID) | packet->path_bits;
    for_each_item (outlet, &bridge.outlets) {
        struct device_port *to = outlet->port;

        if (!to || !(outlet->interfaces & MODEL_GSI) || port_match_pkey(to, pkey) < 0)
            continue;
        if (packet->destination_qpn == MULTICAST_QPN
                ? to == from || !fabric_multicasts(from, to, lid)
                : !port_has_lid(to, lid) || !fabric_delivers(from, to, pkey, packet->sl))
            continue;
        packet->pkey_index = port_match_pkey(to, pkey);
        packet->path_bits = lid & ((1u << port_get(to, PI_LMC)) - 1);
        tell(outlet, message);
    }
}

static void change_capabilities(struct device_port *port, const struct model_capabilities *change)
{
    uint64_t old = port_get(port, PI_CAP_MASK), mask = (old | change->set) & ~change->clear;

    ib_put(port->info, PI_CAP_MASK, mask);
    if (mask != old)
        port_raise_trap(port, UMAD_SM_LOCAL_CHANGES_TRAP, NULL);
}

static void serve(struct model_message *message)
{
    for_each_item (outlet, &bridge.outlets) {
        if (outlet->adapter != message->adapter || outlet->number != message->port || !outlet->port)
            continue;
        if (message->type == MODEL_CAPABILITIES)
            change_capabilities(outlet->port, &message->capabilities);
        else if (message->type == MODEL_LOCAL_SMP)
            serve_local_smp(outlet, message);
        else if (message->packet.source_qpn > 1)
            send_data(outlet->port, message);
        else if (outlet->interfaces & (message->packet.source_qpn ? MODEL_GSI : MODEL_SMI))
            send_mad(outlet->port, &message->packet);
        return;
    }
}

void bridge_serve(void)
{
    static struct model_message message;

    while (read(bridge.channel, &message, sizeof(message)) > 0)
        serve(&message);
    if (errno != EAGAIN)
        err(1, "/dev/ib_model");
}

static void add_device(struct device *adapter, unsigned n_ports, unsigned interfaces)
{
    struct model_message message = {
        .type = MODEL_PLUG,
        .plug = {.guid = htobe64(adapter->guid), .n_ports = n_ports, .interfaces = interfaces}};
    bool smi_only = interfaces == MODEL_SMI;

    snprintf(message.plug.name, sizeof(message.plug.name), "%s%s", adapter->name,
             smi_only ? "_smi" : "");
    memcpy(message.plug.description, adapter->description, sizeof(adapter->description));
    for (unsigned number = 1; number <= n_ports; number++) {
        struct device_port *port = &adapter->ports[smi_only ? 1 : number];

        port->driver = mad_arrived;
        array_push(&bridge.outlets, (struct outlet){.port = port,
                                                    .adapter = bridge.n_adapters,
                                                    .number = number,
                                                    .interfaces = interfaces});
        show(&bridge.outlets.items[bridge.outlets.n - 1]);
    }
    tell(&bridge.outlets.items[bridge.outlets.n - 1], &message);
    bridge.n_adapters++;
}

void bridge_plug(struct device *adapter, unsigned planes)
{
    add_device(adapter, adapter->n_ports, planes ? MODEL_GSI : MODEL_SMI | MODEL_GSI);
    if (planes)
        add_device(adapter, planes, MODEL_SMI);
}

void bridge_unplug(const struct device *adapter)
{
    for_each_item (outlet, &bridge.outlets) {
        if (!outlet->port || outlet->port->device != adapter)
            continue;
        if (outlet->number == 1)
            tell(outlet, &(struct model_message){.type = MODEL_UNPLUG});
        change_capabilities(outlet->port, &(struct model_capabilities){.clear = IB_CAP_IS_SM});
        outlet->port = NULL;
    }
}
