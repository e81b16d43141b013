#include "pma.h"

#include "sqlsm/base/ib.h"

#define AT(byte, width) IB_FIELD(8 * (byte), width)
#define SELECT(bit) IB_FIELD(31 - (bit), 1)
#define SELECT2(bit) IB_FIELD(151 - (bit), 1)

enum { CAP_MASK = AT(2, 16), CAP_MASK2 = AT(4, 27), PORT_SELECT = AT(1, 8) };
enum {
    CAP_EXTENDED = 1 << 9,
    CAP_EXTENDED_WITHOUT_CASTS = 1 << 10,
    CAP_XMIT_WAIT = 1 << 12,
    CAP_QP1_DROPPED = 1 << 15,
    CAP2_EXTENDED_ERRORS = 1 << 1,
};

static const struct layout {
    ib_field narrow, select, wide; /* In PortCounters, twice; in PortCountersExtended. */
    enum ability wide_if, exists_if;
} layouts[COUNTERS] = {
    [SYMBOL_ERRORS] = {AT(4, 16), SELECT(0), AT(72, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [LINK_RECOVERIES] = {AT(6, 8), SELECT(1), AT(80, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [LINK_DOWNS] = {AT(7, 8), SELECT(2), AT(88, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [RCV_ERRORS] = {AT(8, 16), SELECT(3), AT(96, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [RCV_REMOTE_ERRORS] = {AT(10, 16), SELECT(4), AT(104, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [RCV_RELAY_ERRORS] = {AT(12, 16), SELECT(5), AT(112, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [XMIT_DISCARDS] = {AT(14, 16), SELECT(6), AT(120, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [XMIT_CONSTRAINT_ERRORS] = {AT(16, 8), SELECT(7), AT(128, 64), HAS_EXTENDED_ERRORS,
                                HAS_COUNTERS},
    [RCV_CONSTRAINT_ERRORS] = {AT(17, 8), SELECT(8), AT(136, 64), HAS_EXTENDED_ERRORS,
                               HAS_COUNTERS},
    [INTEGRITY_ERRORS] = {AT(19, 4), SELECT(9), AT(144, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [BUFFER_OVERRUNS] = {IB_FIELD(156, 4), SELECT(10), AT(152, 64), HAS_EXTENDED_ERRORS,
                         HAS_COUNTERS},
    [VL15_DROPPED] = {AT(22, 16), SELECT(11), AT(160, 64), HAS_EXTENDED_ERRORS, HAS_COUNTERS},
    [QP1_DROPPED] = {AT(20, 16), SELECT2(1), AT(176, 64), HAS_EXTENDED_ERRORS, HAS_QP1_DROPPED},
    [XMIT_WAIT] = {AT(40, 32), SELECT2(0), AT(168, 64), HAS_EXTENDED_ERRORS, HAS_XMIT_WAIT},
    [XMIT_DATA] = {AT(24, 32), SELECT(12), AT(8, 64), HAS_EXTENDED, HAS_COUNTERS},
    [RCV_DATA] = {AT(28, 32), SELECT(13), AT(16, 64), HAS_EXTENDED, HAS_COUNTERS},
    [XMIT_PACKETS] = {AT(32, 32), SELECT(14), AT(24, 64), HAS_EXTENDED, HAS_COUNTERS},
    [RCV_PACKETS] = {AT(36, 32), SELECT(15), AT(32, 64), HAS_EXTENDED, HAS_COUNTERS},
    [UNICAST_XMIT_PACKETS] = {0, 0, AT(40, 64), HAS_CAST_PACKETS, HAS_CAST_PACKETS},
    [UNICAST_RCV_PACKETS] = {0, 0, AT(48, 64), HAS_CAST_PACKETS, HAS_CAST_PACKETS},
    [MULTICAST_XMIT_PACKETS] = {0, 0, AT(56, 64), HAS_CAST_PACKETS, HAS_CAST_PACKETS},
    [MULTICAST_RCV_PACKETS] = {0, 0, AT(64, 64), HAS_CAST_PACKETS, HAS_CAST_PACKETS},
};

uint32_t pma_abilities(const uint8_t *class_port_info)
{
    uint64_t mask = ib_get(class_port_info, CAP_MASK), mask2 = ib_get(class_port_info, CAP_MASK2);
    bool extended = mask & (CAP_EXTENDED | CAP_EXTENDED_WITHOUT_CASTS);

    return HAS_COUNTERS | (extended ? HAS_EXTENDED : 0) |
           (mask & CAP_EXTENDED ? HAS_CAST_PACKETS : 0) |
           (extended && mask2 & CAP2_EXTENDED_ERRORS ? HAS_EXTENDED_ERRORS : 0) |
           (mask & CAP_XMIT_WAIT ? HAS_XMIT_WAIT : 0) |
           (mask & CAP_QP1_DROPPED ? HAS_QP1_DROPPED : 0);
}

void pma_select_port(uint8_t *data, unsigned number)
{
    ib_put(data, PORT_SELECT, number);
}

static bool is_source(const struct layout *layout, uint32_t abilities, unsigned attribute)
{
    return abilities & layout->exists_if &&
           attribute ==
               (abilities & layout->wide_if ? PMA_PORT_COUNTERS_EXTENDED : PMA_PORT_COUNTERS);
}

void pma_take(struct reading *reading, unsigned attribute, const uint8_t *data)
{
    for (unsigned counter = 0; counter < COUNTERS; counter++) {
        const struct layout *layout = &layouts[counter];

        if (!is_source(layout, reading->abilities, attribute))
            continue;
        ib_field field = attribute == PMA_PORT_COUNTERS ? layout->narrow : layout->wide;
        uint64_t most = MIN(UINT64_MAX >> (64 - IB_FIELD_WIDTH(field)), (uint64_t)INT64_MAX);
        uint64_t value = ib_get(data, field);

        reading->values[counter] = (int64_t)MIN(value, most);
        reading->saturated |= (uint32_t)(value >= most) << counter;
    }
}

uint32_t pma_select_counters(uint8_t *data, uint32_t abilities, uint32_t counters)
{
    uint32_t selected = 0;

    for (unsigned counter = 0; counter < COUNTERS; counter++) {
        if (counters >> counter & 1 && is_source(&layouts[counter], abilities, PMA_PORT_COUNTERS)) {
            ib_put(data, layouts[counter].select, 1);
            selected |= 1u << counter;
        }
    }
    return selected;
}

/* SwitchX, Switch-IB and Switch-IB 2 count 32 bytes on each lane, and Quantum switches 8 for the
 * whole port (NVIDIA's ibdiagnet manual, "Congestion Assessment on InfiniBand Links"). The shorter
 * tick stands for any other device, so that waiting is not overstated. */
unsigned pma_bytes_per_tick(const uint8_t *node_info, unsigned lanes)
{
    uint64_t device = ib_get(node_info, NI_DEVICE_ID);
    bool is_before_quantum = ib_get(node_info, NI_VENDOR_ID) == 0x2c9 &&
                             (device == 0xc738 || device == 0xcb20 || device == 0xcf08);

    return is_before_quantum ? 32 * lanes : 8;
}
