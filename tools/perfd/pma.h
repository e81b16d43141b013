/* The attributes of a performance management agent (PMA). Each `data` starts at PMA_DATA. */
#pragma once

#include "sqlsm/store/counters.h"

enum {
    PMA_CLASS_PORT_INFO = 0x01,
    PMA_PORT_COUNTERS = 0x12,
    PMA_PORT_COUNTERS_EXTENDED = 0x1d,
};
enum { PMA_VERSION = 1, PMA_DATA = 64 };

/* What ClassPortInfo offers. The bits are stored. */
enum ability {
    HAS_COUNTERS = 1, /* PortCounters, as every agent does: so 0 means not asked yet. */
    HAS_EXTENDED = 2,
    HAS_CAST_PACKETS = 4,
    HAS_EXTENDED_ERRORS = 8,
    HAS_XMIT_WAIT = 16,
    HAS_QP1_DROPPED = 32,
    HAS_ANY_EXTENDED = HAS_EXTENDED | HAS_CAST_PACKETS | HAS_EXTENDED_ERRORS,
};

/* One port in one sweep. */
struct reading {
    uint16_t lid;
    uint8_t number;
    enum read_outcome outcome;
    uint32_t abilities;
    uint32_t saturated;     /* A bit for each enum counter. */
    uint64_t guid_to_check; /* If not 0, the LID is read only if this port GUID still has it. */
    int64_t at_ms;
    int64_t values[COUNTERS];
};

uint32_t pma_abilities(const uint8_t *class_port_info);
void pma_select_port(uint8_t *data, unsigned number);
/* Takes the counters for which this attribute is the device's widest source. */
void pma_take(struct reading *reading, unsigned attribute, const uint8_t *data);
/* For a Set of PortCounters: selects those of `counters` that it is the source of, and returns
 * them.
 */
uint32_t pma_select_counters(uint8_t *data, uint32_t abilities, uint32_t counters);
/* What a link could have sent in one tick of PortXmitWait. */
unsigned pma_bytes_per_tick(const uint8_t *node_info, unsigned lanes);
