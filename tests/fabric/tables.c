/* Gets and Sets of table blocks. */
#include "fabric/model.h"

enum { SL2VL_ALL_OUTPUTS = 1 << 16, SL2VL_ALL_INPUTS = 1 << 17, SL2VL_SIZE = 8 };
enum { GUID_SIZE = 8, VLARB_BLOCKS = 4 };

/* The block that an SMP names. `port` is NULL if the device has no such block. */
struct place {
    struct device_port *port;
    enum table_kind kind;
    uint32_t block;
    size_t size; /* Bytes that the device has room for; the rest read as zero. */
};

static struct place place(struct device_port *port, enum table_kind kind, uint32_t block,
                          uint64_t bytes_before, uint64_t bytes_in_all)
{
    if (bytes_before >= bytes_in_all)
        return (struct place){.kind = kind};
    return (struct place){port, kind, block,
                          MIN(bytes_in_all - bytes_before, table_block_size(kind))};
}

/* A switch's port by number; an adapter has only the one that the SMP came in by. */
static struct device_port *numbered(struct device_port *entry, uint32_t number)
{
    struct device *device = entry->device;

    if (device->type != IB_SWITCH)
        return number == 0 ? entry : NULL;
    return number <= device->n_ports ? &device->ports[number] : NULL;
}

static struct place find_mft(struct device_port *end, uint32_t modifier)
{
    unsigned position = modifier >> 28, block = modifier & 0x0fffffff;
    unsigned positions = end->device->n_ports / IB_MFT_POSITION_PORTS + 1;

    return place(position < positions ? end : NULL, TABLE_MFT, block * positions + position,
                 (uint64_t)block * IB_SMP_DATA_SIZE,
                 2 * ib_get(end->device->switch_info, SI_MFT_CAP));
}

static struct place find_sl2vl(struct device_port *entry, uint32_t modifier)
{
    struct device_port *out = numbered(entry, modifier & 0xff);
    bool exists = out && numbered(entry, modifier >> 8) && !port_is_base0(out) &&
                  port_can(out, IB_CAP_SL_MAPPING);

    return place(exists ? out : NULL, TABLE_SL2VL, modifier >> 8, 0, SL2VL_SIZE);
}

static struct place find_vlarb(struct device_port *entry, uint32_t modifier)
{
    struct device_port *port = numbered(entry, modifier & 0xffff);
    uint32_t block = (modifier >> 16) - 1;

    if (!port || port_is_base0(port) || block >= VLARB_BLOCKS || port_get(port, PI_VL_CAP) <= 1)
        return (struct place){.kind = TABLE_VLARB};
    return place(port, TABLE_VLARB, block, block % 2 * IB_SMP_DATA_SIZE,
                 2 * port_get(port, block < 2 ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP));
}

static bool find_block(struct device_port *entry, const struct umad_smp *smp, struct place *found)
{
    struct device_port *end = end_port_of(entry), *port;
    uint32_t modifier = be32toh(smp->attr_mod), low = modifier & 0xffff;

    switch (be16toh(smp->attr_id)) {
    case UMAD_SM_ATTR_LINEAR_FT:
        *found = place(end, TABLE_LFT, modifier, (uint64_t)modifier * IB_LFT_BLOCK,
                       ib_get(end->device->switch_info, SI_LFT_CAP));
        return true;
    case UMAD_SM_ATTR_MCAST_FT:
        *found = find_mft(end, modifier);
        return true;
    case UMAD_SM_ATTR_PKEY_TABLE:
        port = numbered(entry, modifier >> 16);
        *found = place(port, TABLE_PKEY, low, (uint64_t)low * IB_SMP_DATA_SIZE,
                       port ? 2 * port_pkey_capacity(port) : 0);
        return true;
    case UMAD_SM_ATTR_SLVL_TABLE:
        *found = find_sl2vl(entry, modifier);
        return true;
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        *found = find_vlarb(entry, modifier);
        return true;
    case UMAD_SM_ATTR_GUID_INFO:
        *found = place(end, TABLE_GUIDS, modifier, (uint64_t)modifier * IB_SMP_DATA_SIZE,
                       GUID_SIZE * port_get(end, PI_GUID_CAP));
        return true;
    default:
        return false;
    }
}

static bool names_missing_port(const struct place *at, const uint8_t *data)
{
    unsigned n_ports = at->port->device->n_ports, positions = n_ports / IB_MFT_POSITION_PORTS + 1;

    for (unsigned i = 0; at->kind == TABLE_LFT && i < IB_LFT_BLOCK; i++)
        if (data[i] > n_ports && data[i] != IB_NO_ROUTE)
            return true;
    if (at->kind != TABLE_MFT || at->block % positions != positions - 1)
        return false;
    for (unsigned i = 0; i < IB_MFT_BLOCK; i++)
        if (ib_get(data, IB_FIELD(16 * i, 16)) >> n_ports % IB_MFT_POSITION_PORTS > 1)
            return true;
    return false;
}

static void write_block(const struct place *at, const uint8_t *data)
{
    struct device *device = at->port->device;
    size_t read_only = at->kind == TABLE_GUIDS && at->block == 0 ? GUID_SIZE : 0;

    if (device->ignored_tables & 1u << at->kind)
        return;
    memcpy(port_block(at->port, at->kind, at->block) + read_only, data + read_only,
           at->size - read_only);
    if (at->kind == TABLE_LFT && device->fabric->watch_for_loops)
        watch_lft_block(device, at->block);
}

bool is_sl2vl_wildcard(const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) == UMAD_SM_ATTR_SLVL_TABLE &&
           be32toh(smp->attr_mod) & (SL2VL_ALL_OUTPUTS | SL2VL_ALL_INPUTS);
}

static unsigned serve_wildcard(struct device_port *entry, const struct umad_smp *smp)
{
    struct device *device = entry->device;
    uint32_t modifier = be32toh(smp->attr_mod);

    if (smp->method != UMAD_METHOD_SET || !ib_get(device->switch_info, SI_OPTIMIZED_SL2VL))
        return violation(entry, VIOLATION_FIELD, "an SL2VL wildcard that the device cannot take");
    if (device->sl2vl_wildcards == REFUSED)
        return BAD_VALUE;
    for (unsigned in = 0; in <= device->n_ports; in++) {
        for (unsigned out = 0; out <= device->n_ports; out++) {
            struct place at = find_sl2vl(entry, in << 8 | out);

            if (at.port && (modifier & SL2VL_ALL_INPUTS || in == (modifier >> 8 & 0xff)) &&
                (modifier & SL2VL_ALL_OUTPUTS || out == (modifier & 0xff)))
                write_block(&at, smp->data);
        }
    }
    return 0;
}

unsigned serve_table(struct device_port *entry, struct umad_smp *smp)
{
    struct place at;

    if (is_sl2vl_wildcard(smp))
        return serve_wildcard(entry, smp);
    if (!find_block(entry, smp, &at))
        return UNSUPPORTED;
    if (!at.port)
        return violation(entry, VIOLATION_CAPACITY, "no %s block has modifier 0x%x",
                         table_descriptors[at.kind].name, be32toh(smp->attr_mod));
    if (smp->method == UMAD_METHOD_SET) {
        if (names_missing_port(&at, smp->data))
            return violation(entry, VIOLATION_CAPACITY,
                             "%s block %u names a port that is not there",
                             table_descriptors[at.kind].name, at.block);
        write_block(&at, smp->data);
    } else {
        memset(smp->data, 0, sizeof(smp->data));
        memcpy(smp->data, port_block(at.port, at.kind, at.block), at.size);
    }
    if (at.kind == TABLE_GUIDS && at.block == 0)
        ib_put(smp->data, IB_FIELD(0, 64), at.port->guid);
    memset(smp->data + at.size, 0, sizeof(smp->data) - at.size);
    return 0;
}
