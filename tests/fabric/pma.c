/* A node's performance agent. One counter stands behind both attributes, as in some devices. */
#include "fabric/model.h"

enum { CLASS_PORT_INFO = 0x01, PORT_COUNTERS = 0x12, EXTENDED = 0x1d };
enum { DATA = 64, PORT_SELECT = 1 };
enum { CAN_EXTEND = 0x200, CAN_EXTEND_WITHOUT_CASTS = 0x400, CAN_WAIT = 0x1000, CAN_QP1 = 0x8000 };
enum { CAN2_EXTEND_ERRORS = 2 };
enum { SELECT = IB_FIELD(16, 16), SELECT2 = IB_FIELD(144, 8), NOT_A_COUNTER = -1 };
/* What a device leaves in the field of a counter that it lacks is not specified. */
enum { RUBBISH = 0x5a };

/* PortCounters from byte 4 on. `select` counts through CounterSelect, then CounterSelect2. */
static const struct narrow {
    int counter;
    unsigned width, select;
} narrow[] = {
    {SYMBOL_ERRORS, 16, 0}, {LINK_RECOVERIES, 8, 1},        {LINK_DOWNS, 8, 2},
    {RCV_ERRORS, 16, 3},    {RCV_REMOTE_ERRORS, 16, 4},     {RCV_RELAY_ERRORS, 16, 5},
    {XMIT_DISCARDS, 16, 6}, {XMIT_CONSTRAINT_ERRORS, 8, 7}, {RCV_CONSTRAINT_ERRORS, 8, 8},
    {NOT_A_COUNTER, 8, 0},  {INTEGRITY_ERRORS, 4, 9},       {BUFFER_OVERRUNS, 4, 10},
    {QP1_DROPPED, 16, 17},  {VL15_DROPPED, 16, 11},         {XMIT_DATA, 32, 12},
    {RCV_DATA, 32, 13},     {XMIT_PACKETS, 32, 14},         {RCV_PACKETS, 32, 15},
    {XMIT_WAIT, 32, 16},
};

/* PortCountersExtended from byte 8 on, 64 bits each. */
static const enum counter wide[] = {XMIT_DATA,
                                    RCV_DATA,
                                    XMIT_PACKETS,
                                    RCV_PACKETS,
                                    UNICAST_XMIT_PACKETS,
                                    UNICAST_RCV_PACKETS,
                                    MULTICAST_XMIT_PACKETS,
                                    MULTICAST_RCV_PACKETS,
                                    SYMBOL_ERRORS,
                                    LINK_RECOVERIES,
                                    LINK_DOWNS,
                                    RCV_ERRORS,
                                    RCV_REMOTE_ERRORS,
                                    RCV_RELAY_ERRORS,
                                    XMIT_DISCARDS,
                                    XMIT_CONSTRAINT_ERRORS,
                                    RCV_CONSTRAINT_ERRORS,
                                    INTEGRITY_ERRORS,
                                    BUFFER_OVERRUNS,
                                    VL15_DROPPED,
                                    XMIT_WAIT,
                                    QP1_DROPPED};

static uint64_t shown(const struct device_port *port, enum counter counter)
{
    uint32_t mask = port->device->pma_mask;

    return (counter == XMIT_WAIT && !(mask & CAN_WAIT)) ||
                   (counter == QP1_DROPPED && !(mask & CAN_QP1))
               ? RUBBISH
               : port->counters[counter];
}

static void serve_narrow(struct device_port *port, uint8_t *data, bool is_set)
{
    uint64_t selected = is_set ? ib_get(data, SELECT) | ib_get(data, SELECT2) << 16 : 0;
    unsigned bit = 32;

    for (const struct narrow *at = narrow; at < narrow + COUNT_OF(narrow); bit += at++->width) {
        if (at->counter == NOT_A_COUNTER)
            continue;
        if (selected >> at->select & 1)
            port->counters[at->counter] = 0;
        ib_put(data, IB_FIELD(bit, at->width),
               MIN(shown(port, at->counter), (UINT64_C(1) << at->width) - 1));
    }
}

static void serve_wide(const struct device_port *port, uint8_t *data)
{
    const struct device *device = port->device;

    for (unsigned i = 0; i < COUNT_OF(wide); i++) {
        bool has = i < 4 ||
                   (i < 8 ? device->pma_mask & CAN_EXTEND : device->pma_mask2 & CAN2_EXTEND_ERRORS);

        ib_put(data, IB_FIELD(64 + 64 * i, 64), has ? shown(port, wide[i]) : RUBBISH);
    }
}

static unsigned serve(struct device_port *end, struct packet *packet)
{
    struct device *device = end->device;
    unsigned attribute = be16toh(packet->header.attr_id);
    bool is_set = packet->header.method == UMAD_METHOD_SET;
    uint8_t *data = packet->bytes + DATA;
    unsigned number = data[PORT_SELECT];

    if (is_set && attribute != PORT_COUNTERS)
        return violation(end, VIOLATION_FIELD, "a Set of performance attribute 0x%x", attribute);
    if (attribute == CLASS_PORT_INFO) {
        ib_put(data, IB_FIELD(16, 16), device->pma_mask);
        ib_put(data, IB_FIELD(32, 32), device->pma_mask2 << 5 | 18); /* With RespTimeValue. */
        return 0;
    }
    if (device->type == IB_SWITCH
            ? number > device->n_ports || port_is_base0(&device->ports[number])
            : number != end->number)
        return violation(end, VIOLATION_CAPACITY, "the counters of port %u", number);
    if (attribute == PORT_COUNTERS)
        serve_narrow(&device->ports[number], data, is_set);
    else if (attribute == EXTENDED && device->pma_mask & (CAN_EXTEND | CAN_EXTEND_WITHOUT_CASTS))
        serve_wide(&device->ports[number], data);
    else
        return violation(end, VIOLATION_FIELD, "performance attribute 0x%x", attribute);
    return 0;
}

void pma_receive(struct packet *packet)
{
    struct device_port *end = end_port_of(packet->entry);
    enum support support = end->device->performance;

    if (support == IGNORED)
        packet_free(end->device->fabric, packet);
    else
        wire_answer(packet, support == REFUSED ? UNSUPPORTED : serve(end, packet));
}
