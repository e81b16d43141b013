/* Carries packets by directed route or through the switches' tables. A packet's whole way is found
 * when it leaves; it is lost if its last link drops before it arrives. */
#include "fabric/model.h"
#include "support/test.h"

enum { MAX_LID_HOPS = 256, VL_DROP = 15 };

struct trip {
    unsigned lid, sl, pkey;
    bool is_data; /* Not an SMP: it needs Active links, a P_Key and a data VL. */
    bool is_real; /* A packet, not a check. */
    unsigned hops;
    bool refused_pkey;
};

bool mad_is_smp(const struct umad_hdr *header)
{
    return header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
           header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
}

bool mad_is_response(const struct umad_hdr *header)
{
    return header->method & UMAD_METHOD_RESP_MASK || header->method == UMAD_METHOD_TRAP_REPRESS;
}

static void arrive(void *context)
{
    struct packet *packet = context;
    struct device_port *entry = packet->entry;
    struct device *device = entry->device;
    const struct umad_hdr *header = &packet->header;
    bool is_answer = header->method & UMAD_METHOD_RESP_MASK;

    if (device->off || packet->boots != device->boots ||
        (packet->crossed && packet->trainings != entry->trainings) ||
        (device->silent && mad_is_smp(header)))
        packet_free(device->fabric, packet);
    else if (!is_answer && header->mgmt_class == UMAD_CLASS_CONG_MGMT)
        cc_receive(packet);
    else if (!is_answer && header->mgmt_class == UMAD_CLASS_PERF_MGMT)
        pma_receive(packet);
    else if (is_answer || !mad_is_smp(header) || header->method == UMAD_METHOD_TRAP ||
             be16toh(header->attr_id) == UMAD_SM_ATTR_SM_INFO)
        kernel_receive(packet);
    else
        sma_receive(packet);
}

struct packet *packet_new(struct fabric *fabric, const struct mad *mad)
{
    size_t beyond = mad->length > IB_MAD_SIZE ? mad->length - IB_MAD_SIZE : 0;
    struct packet *packet = xcalloc(1, sizeof(*packet) + beyond);
    uint8_t *bytes = (uint8_t *)packet + offsetof(struct packet, bytes);

    packet->mad = *mad;
    packet->mad.data = memcpy(bytes, mad->data, mad->length);
    packet->source_qpn = !mad_is_smp(&packet->header);
    DL_APPEND(fabric->packets, packet);
    return packet;
}

void packet_free(struct fabric *fabric, struct packet *packet)
{
    DL_DELETE(fabric->packets, packet);
    free(packet);
}

/* Crosses one cable of a directed route. `at` is where the SMP is; `first` if it starts there. */
static struct device_port *hop(struct device_port *at, unsigned exit, bool first, bool is_request)
{
    struct device *device = at->device;

    if (exit == 0 || exit > device->n_ports || (device->type != IB_SWITCH && !first)) {
        if (is_request)
            violation(at, VIOLATION_ROUTE, "a directed route cannot go on by port %u", exit);
        return NULL;
    }
    return port_is_up(&device->ports[exit]) ? device->ports[exit].peer : NULL;
}

static struct device_port *follow_path(struct device_port *at, struct umad_smp *smp)
{
    bool is_request = !(be16toh(smp->status) & UMAD_SMP_DIRECTION);

    for (unsigned i = 1; at && i <= smp->hop_cnt; i++) {
        uint8_t *way_back = &smp->return_path[smp->hop_cnt + 1 - i];
        unsigned exit = is_request ? smp->initial_path[i] : *way_back;

        if (!is_request && at->device->garbles_return_path)
            *way_back = (uint8_t)(exit + 64);
        at = hop(at, exit, i == 1, is_request);
        if (at && is_request)
            smp->return_path[i] = at->number;
    }
    smp->hop_ptr = is_request ? smp->hop_cnt + 1 : 0;
    return at;
}

static bool enforcement_stops(const struct device_port *port, ib_field direction, struct trip *trip)
{
    /* A switch lets a limited member's packets through to and from that member. */
    unsigned pkey = trip->pkey | (direction == PI_ENFORCE_IN ? IB_PKEY_FULL : 0);

    trip->refused_pkey = port_get(port, direction) && port_match_pkey(port, pkey) < 0;
    return trip->refused_pkey;
}

static struct device_port *cross(struct device_port *out, unsigned in, struct trip *trip)
{
    if (!port_is_up(out) || ++trip->hops > MAX_LID_HOPS)
        return NULL;
    if (trip->is_data &&
        (!port_is_active(out) || port_get(out->peer, PI_STATE) < IB_ARMED ||
         port_vl(out, in, trip->sl) == VL_DROP || enforcement_stops(out, PI_ENFORCE_OUT, trip) ||
         enforcement_stops(out->peer, PI_ENFORCE_IN, trip)))
        return NULL;
    if (trip->is_data && trip->is_real)
        port_receive_data(out->peer);
    return out->peer;
}

/* Returns the port by which the packet enters its destination. */
static struct device_port *follow_tables(struct device_port *from, struct trip *trip)
{
    if (trip->is_data && !port_is_active(from))
        return NULL;
    if (port_has_lid(from, trip->lid))
        return from;
    struct device_port *at = from->number ? cross(from, 0, trip) : from;

    while (at && at->device->type == IB_SWITCH) {
        struct device_port *out = device_forward(at->device, trip->lid);

        if (out && out->number == 0)
            break;
        at = out ? cross(out, at->number, trip) : NULL;
    }
    return at && port_has_lid(end_port_of(at), trip->lid) ? at : NULL;
}

bool fabric_delivers(struct device_port *from, struct device_port *to, unsigned pkey, unsigned sl)
{
    int index = port_match_pkey(from, pkey | IB_PKEY_FULL);

    if (index < 0)
        return false;
    struct trip trip = {.lid = (unsigned)port_get(to, PI_LID),
                        .sl = sl,
                        .pkey = port_pkey(from, (unsigned)index),
                        .is_data = true};
    struct device_port *entry = follow_tables(from, &trip);

    return entry && end_port_of(entry) == to && port_match_pkey(to, trip.pkey) >= 0;
}

static unsigned path_mask(const struct device_port *end)
{
    return (1u << port_get(end, PI_LMC)) - 1;
}

/* Finds the way, and turns the address round for the receiver. */
static struct device_port *route_by_lid(struct device_port *from, struct packet *packet,
                                        struct trip *trip)
{
    struct ib_address *address = &packet->mad.address;

    *trip = (struct trip){.lid = address->lid,
                          .sl = address->sl,
                          .pkey = port_pkey(from, address->pkey_index),
                          .is_data = !mad_is_smp(&packet->header),
                          .is_real = true};
    struct device_port *entry = follow_tables(from, trip);

    if (!entry)
        return NULL;
    struct device_port *end = end_port_of(entry);
    int index = trip->is_data ? port_match_pkey(end, trip->pkey) : 0;

    trip->refused_pkey = index < 0;
    if (index < 0)
        return NULL;
    packet->destination_qpn = address->qpn;
    address->qpn = packet->source_qpn;
    address->lid = port_get(from, PI_LID) | (address->path_bits & path_mask(from));
    address->path_bits = trip->lid & path_mask(end);
    address->pkey_index = index;
    if (address->has_grh)
        port_gid(from, address->gid);
    return entry;
}

static void launch(struct fabric *fabric, struct packet *packet, int64_t delay_us)
{
    if (packet->crossed && packet->header.method & UMAD_METHOD_RESP_MASK &&
        fabric_chance(fabric, fabric->weather.late_replies))
        delay_us += random_below(&fabric->random, (uint32_t)fabric->weather.lateness_us + 1);
    packet->timer = (struct timer){.fire = arrive, .context = packet};
    timer_start(&fabric->clock, &packet->timer, delay_us);
}

static struct packet *duplicate(struct fabric *fabric, const struct packet *packet)
{
    struct packet *copy = packet_new(fabric, &packet->mad);

    copy->entry = packet->entry;
    copy->crossed = packet->crossed;
    copy->trainings = packet->trainings;
    copy->boots = packet->boots;
    copy->destination_qpn = packet->destination_qpn;
    return copy;
}

void wire_send(struct device_port *end, struct packet *packet)
{
    struct fabric *fabric = end->device->fabric;
    struct trip trip = {.hops = packet->smp.hop_cnt};
    struct device_port *entry = packet->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE
                                    ? follow_path(end, &packet->smp)
                                    : route_by_lid(end, packet, &trip);

    if (!entry || end->device->off) {
        ++*(trip.refused_pkey ? &fabric->counters.pkey_drops : &fabric->counters.unroutable);
        packet_free(fabric, packet);
        return;
    }
    if (trip.hops && fabric_chance(fabric, fabric->weather.loss)) {
        fabric->counters.lost++;
        packet_free(fabric, packet);
        return;
    }
    int64_t delay_us = 1 + trip.hops * fabric->hop_us + (int64_t)packet->mad.length / IB_MAD_SIZE;

    packet->entry = entry;
    packet->crossed = trip.hops > 0;
    packet->trainings = entry->trainings;
    packet->boots = entry->device->boots;
    launch(fabric, packet, delay_us);
    if (trip.hops && fabric_chance(fabric, fabric->weather.duplicates))
        launch(fabric, duplicate(fabric, packet), delay_us);
}

void wire_answer(struct packet *request, unsigned status)
{
    struct device_port *end = end_port_of(request->entry);
    struct fabric *fabric = end->device->fabric;
    bool directed = request->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;

    request->header.method = UMAD_METHOD_GET_RESP;
    request->header.status = htobe16(status | (directed ? UMAD_SMP_DIRECTION : 0));
    request->source_qpn = request->destination_qpn;
    if (fabric->reply_tap && !fabric->reply_tap(fabric->tap_context, end, &request->mad))
        packet_free(fabric, request);
    else
        wire_send(end, request);
}
