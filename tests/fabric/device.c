/* One device: how it leaves the factory, and what it holds. */
#include "fabric/model.h"

#include <stdio.h>

#define FIRST_GUID UINT64_C(0x0002c90300000000)
enum { GUID_STRIDE = 0x100, CAP_TRAPS = 1 << 3, CAP_NOTICES = 1 << 22 | 1 << 26 };

static void make_port(struct device *device, struct device_port *port)
{
    port->device = device;
    port->number = (unsigned)(port - device->ports);
    ib_put(port->info, PI_MTU_CAP, 5);
    ib_put(port->info, PI_VL_CAP, 4);
    ib_put(port->info, PI_VLARB_HIGH_CAP, 8);
    ib_put(port->info, PI_VLARB_LOW_CAP, 8);
    ib_put(port->info, PI_STATE, port->number ? IB_DOWN : IB_ACTIVE);
    ib_put(port->info, PI_PHYSICAL_STATE, port->number ? PHYSICAL_POLLING : PHYSICAL_LINK_UP);
    if (port_is_end(port)) {
        ib_put(port->info, PI_GUID_CAP, 32);
        ib_put(port->info, PI_CAP_MASK,
               CAP_TRAPS | CAP_NOTICES | IB_CAP_SL_MAPPING |
                   (port->number ? IB_CAP_CLIENT_REREGISTER : IB_CAP_MULTICAST_TOP));
    }
    port_init_link(port);
    port_init_lease(port);
    if (device->type == IB_CA)
        host_on(port);
}

static void put_guids(struct device *device, uint64_t guid)
{
    device->guid = guid;
    ib_put(device->info, NI_SYSTEM_GUID, guid);
    ib_put(device->info, NI_NODE_GUID, guid);
    for_each_device_port (port, device)
        port->guid = port_is_end(port) ? guid + port->number : 0;
}

struct device *device_new(struct fabric *fabric, const char *name, enum ib_node_type type,
                          unsigned n_ports)
{
    struct device *device = xcalloc(1, sizeof(*device) + (n_ports + 1) * sizeof(device->ports[0]));

    device->fabric = fabric;
    device->index = fabric->devices.n;
    snprintf(device->name, sizeof(device->name), "%s", name);
    memcpy(device->description, device->name, sizeof(device->name));
    device->type = type;
    device->n_ports = n_ports;
    device->cc_table_blocks = device->vl15_buffers = 2;
    device->pma_mask = 0x1200;
    device->service_us = 20;
    device->info[0] = device->info[1] = 1;
    ib_put(device->info, NI_TYPE, type);
    ib_put(device->info, NI_N_PORTS, n_ports);
    ib_put(device->info, NI_PARTITION_CAP, 128);
    ib_put(device->info, NI_DEVICE_ID, type == IB_SWITCH ? 0xcf08 : 0x1017);
    ib_put(device->info, NI_VENDOR_ID, FIRST_GUID >> 40);
    if (type == IB_SWITCH) {
        ib_put(device->switch_info, SI_LFT_CAP, IB_LID_UNICAST_LAST + 1);
        ib_put(device->switch_info, SI_MFT_CAP, 1024);
        ib_put(device->switch_info, SI_ENFORCEMENT_CAP, 32);
        ib_put(device->switch_info, SI_CAN_ENFORCE_IN, 1);
        ib_put(device->switch_info, SI_CAN_ENFORCE_OUT, 1);
    }
    for_each_device_port (port, device)
        make_port(device, port);
    put_guids(device, FIRST_GUID + (device->index + 1) * GUID_STRIDE);
    device_forget(device);
    return device;
}

void device_set_guid(struct device *device, uint64_t guid)
{
    put_guids(device, guid);
    for_each_item (other, &device->fabric->devices)
        if (*other != device && (*other)->guid == guid)
            device->has_twin = (*other)->has_twin = true;
}

void device_enhance_port0(struct device *device)
{
    ib_put(device->switch_info, SI_ENHANCED_PORT0, 1);
    ib_put(device->ports[0].info, PI_STATE, IB_INIT);
}

static void forget_port(struct device_port *port)
{
    static const ib_field zeroed[] = {
        PI_M_KEY,
        PI_LID,
        PI_SM_LID,
        PI_M_KEY_LEASE,
        PI_M_KEY_PROTECT,
        PI_LMC,
        PI_SM_SL,
        PI_VL_HIGH_LIMIT,
        PI_VL_STALL_COUNT,
        PI_HOQ_LIFE,
        PI_ENFORCE_IN,
        PI_ENFORCE_OUT,
        PI_VIOLATIONS,
        PI_SUBNET_TIMEOUT,
        PI_PHY_ERROR_THRESHOLD,
        PI_OVERRUN_THRESHOLD,
    };
    uint8_t *info = port->info;
    bool is_adapter = port->device->type != IB_SWITCH;

    for (size_t i = 0; i < COUNT_OF(zeroed); i++)
        ib_put(info, zeroed[i], 0);
    ib_put(info, PI_GID_PREFIX, port_is_end(port) ? DEFAULT_PREFIX : 0);
    ib_put(info, PI_NEIGHBOR_MTU, is_adapter ? ib_get(info, PI_MTU_CAP) : 1);
    ib_put(info, PI_OPERATIONAL_VLS, is_adapter ? ib_get(info, PI_VL_CAP) : 1);
    ib_put(info, PI_DOWN_DEFAULT, PHYSICAL_POLLING);
    port_enable_all(port);
    if (port->number == 0 && !port_is_base0(port))
        ib_put(info, PI_STATE, IB_INIT);
    for (unsigned kind = 0; kind < TABLE_KINDS; kind++) {
        free(port->tables[kind].bytes);
        port->tables[kind] = (struct device_table){0};
    }
    port_forget_traps(port);
    timer_stop(clock_of(port), &port->lease);
}

void device_forget(struct device *device)
{
    for_each_device_port (port, device) {
        forget_port(port);
        memset(port->counters, 0, sizeof(port->counters));
    }
    ib_put(device->switch_info, SI_LFT_TOP, 0);
    ib_put(device->switch_info, SI_MFT_TOP, 0);
    ib_put(device->switch_info, SI_LIFE_TIME, 0);
    device->boots++;
    device->smps_held = 0;
    device->busy_until_us = 0;
}

void device_free(struct device *device)
{
    for_each_device_port (port, device) {
        while (port->agents) {
            if (port->agents->orphaned)
                port->agents->orphaned(port->agents->context);
            agent_close(port->agents);
        }
        forget_port(port);
    }
    free(device);
}

void fabric_describe(struct fabric *fabric, const char *name, const char *text)
{
    struct device *device = fabric_device(fabric, name);
    uint8_t notice[IB_SMP_DATA_SIZE] = {0};

    memset(device->description, 0, sizeof(device->description));
    memcpy(device->description, text, strnlen(text, sizeof(device->description)));
    for_each_device_port (port, device) {
        if (!port_is_end(port))
            continue;
        ib_put(notice, NOTICE_LID, port_get(port, PI_LID));
        ib_put(notice, NOTICE_144_FLAGS_VALID, 1);
        ib_put(notice, NOTICE_144_CAP_MASK, port_get(port, PI_CAP_MASK));
        ib_put(notice, NOTICE_144_FLAGS, 1);
        port_raise_trap(port, UMAD_SM_LOCAL_CHANGES_TRAP, notice + NOTICE_DETAILS);
    }
}

uint64_t port_get(const struct device_port *port, ib_field field)
{
    return ib_get(port->info, field);
}

bool port_is_up(const struct device_port *port)
{
    return port_get(port, PI_STATE) >= IB_INIT;
}

bool port_is_active(const struct device_port *port)
{
    return port_get(port, PI_STATE) == IB_ACTIVE || port_is_base0(port);
}

bool port_has_lid(const struct device_port *end, unsigned lid)
{
    unsigned base = (unsigned)port_get(end, PI_LID), lmc = (unsigned)port_get(end, PI_LMC);

    return base && lid >> lmc == base >> lmc;
}

void port_gid(const struct device_port *port, uint8_t gid[IB_GID_SIZE])
{
    ib_put(gid, IB_FIELD(0, 64), port_get(port, PI_GID_PREFIX));
    ib_put(gid, IB_FIELD(64, 64), port->guid);
}

uint8_t *port_block(struct device_port *port, enum table_kind kind, uint32_t block)
{
    struct device_table *table = &port->tables[kind];
    size_t size = table_block_size(kind), had = table->n_blocks * size;

    if (block >= table->n_blocks) {
        table->n_blocks = block + 1 + block / 4;
        table->bytes = xrealloc(table->bytes, table->n_blocks * size);
        memset(table->bytes + had, kind == TABLE_LFT ? IB_NO_ROUTE : 0,
               table->n_blocks * size - had);
        if (!had && kind == TABLE_PKEY)
            table->bytes[0] = table->bytes[1] = 0xff;
        if (!had && kind == TABLE_GUIDS)
            ib_put(table->bytes, IB_FIELD(0, 64), port->guid);
    }
    return table->bytes + block * size;
}

unsigned port_pkey_capacity(const struct device_port *port)
{
    return (unsigned)(port_is_end(port) ? ib_get(port->device->info, NI_PARTITION_CAP)
                                        : ib_get(port->device->switch_info, SI_ENFORCEMENT_CAP));
}

unsigned port_pkey(const struct device_port *port, unsigned index)
{
    const struct device_table *table = &port->tables[TABLE_PKEY];

    if (index >= table->n_blocks * IB_PKEY_BLOCK)
        return index ? 0 : 0xffff;
    return (unsigned)ib_get(table->bytes + 2 * index, IB_FIELD(0, 16));
}

int port_match_pkey(const struct device_port *port, unsigned pkey)
{
    int found = -1;

    for (unsigned i = 0, n = port_pkey_capacity(port); i < n && pkey & IB_PKEY_BASE; i++) {
        unsigned held = port_pkey(port, i);

        if ((held ^ pkey) & IB_PKEY_BASE)
            continue;
        if (held & IB_PKEY_FULL)
            return (int)i;
        if (pkey & IB_PKEY_FULL)
            found = (int)i;
    }
    return found;
}

unsigned port_vl(const struct device_port *out, unsigned in, unsigned sl)
{
    const struct device_table *table = &out->tables[TABLE_SL2VL];

    return in < table->n_blocks ? (unsigned)ib_get(table->bytes + 8 * in, IB_FIELD(4 * sl, 4)) : 0;
}

unsigned device_route(const struct device *device, unsigned lid)
{
    const struct device_table *lft = &device->ports[0].tables[TABLE_LFT];

    return lid < lft->n_blocks * IB_LFT_BLOCK ? lft->bytes[lid] : IB_NO_ROUTE;
}

struct device_port *device_forward(struct device *device, unsigned lid)
{
    unsigned port = device_route(device, lid);

    if (lid > ib_get(device->switch_info, SI_LFT_TOP) || port > device->n_ports)
        return NULL;
    return &device->ports[port];
}

void device_set_route(struct device *device, unsigned lid, unsigned port)
{
    port_block(&device->ports[0], TABLE_LFT, lid / IB_LFT_BLOCK)[lid % IB_LFT_BLOCK] = port;
}

bool device_multicasts(const struct device *device, unsigned mlid, unsigned port)
{
    const struct device_table *mft = &device->ports[0].tables[TABLE_MFT];
    unsigned entry = mlid - IB_LID_MULTICAST_FIRST, positions = device->n_ports / 16 + 1;
    unsigned block = entry / IB_MFT_BLOCK * positions + port / 16;

    if (block >= mft->n_blocks)
        return false;
    return ib_get(mft->bytes + block * IB_SMP_DATA_SIZE, IB_FIELD(entry % IB_MFT_BLOCK * 16, 16)) >>
               port % 16 &
           1;
}
