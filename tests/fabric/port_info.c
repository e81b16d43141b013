/* Gets and Sets of PortInfo. A Set with one bad field changes nothing. */
#include "fabric/model.h"

#define KNOWS_EXTENDED_SPEEDS (1u << 31)

/* Shown only to an SM that says it knows them. */
static const ib_field extended_speeds[] = {
    PI_SPEED_EXT_ACTIVE,  PI_SPEED_EXT_SUPPORTED,  PI_SPEED_EXT_ENABLED,
    PI_SPEED_EXT2_ACTIVE, PI_SPEED_EXT2_SUPPORTED, PI_SPEED_EXT2_ENABLED,
};

void keep_bits(uint8_t *held, const uint8_t *next, const uint8_t *ignored_bits)
{
    for (size_t i = 0; i < IB_SMP_DATA_SIZE; i++)
        held[i] = (held[i] & ignored_bits[i]) | (next[i] & ~ignored_bits[i]);
}

static void copy_fields(uint8_t *to, const uint8_t *from, const ib_field *fields, size_t n)
{
    for (size_t i = 0; i < n; i++)
        ib_put(to, fields[i], ib_get(from, fields[i]));
}

static const char *take_address(const struct device_port *port, const uint8_t *asked, uint8_t *next)
{
    static const ib_field fields[] = {PI_M_KEY,  PI_GID_PREFIX,  PI_LID,
                                      PI_SM_LID, PI_M_KEY_LEASE, PI_M_KEY_PROTECT,
                                      PI_LMC,    PI_SM_SL,       PI_SUBNET_TIMEOUT};
    uint64_t lid = ib_get(asked, PI_LID), sm_lid = ib_get(asked, PI_SM_LID);
    uint64_t lmc = ib_get(asked, PI_LMC);

    if (lid == 0 || lid > IB_LID_UNICAST_LAST || lid % (1u << lmc))
        return "LID";
    if (sm_lid == 0 || sm_lid > IB_LID_UNICAST_LAST)
        return "MasterSMLID";
    if (lmc && port_is_base0(port))
        return "LMC";
    if (ib_get(asked, PI_CLIENT_REREGISTER) && !port_can(port, IB_CAP_CLIENT_REREGISTER))
        return "ClientReregister";
    copy_fields(next, asked, fields, COUNT_OF(fields));
    return NULL;
}

/* 0 is no change, and all ones is whatever the port supports. */
static bool take_enabled(const uint8_t *asked, uint8_t *next, ib_field enabled, ib_field supported)
{
    uint64_t value = ib_get(asked, enabled), all = (1u << IB_FIELD_WIDTH(enabled)) - 1;
    uint64_t usable = value & ib_get(next, supported);

    if (enabled == PI_SPEED_EXT_ENABLED && value == all - 1)
        ib_put(next, enabled, 0);
    else if (usable)
        ib_put(next, enabled, usable);
    else
        return value == 0 || value == all;
    return true;
}

static const char *take_link(const struct device_port *port, const uint8_t *asked, uint8_t *next,
                             bool extended)
{
    static const ib_field fields[] = {PI_NEIGHBOR_MTU, PI_VL_HIGH_LIMIT, PI_PHY_ERROR_THRESHOLD,
                                      PI_OVERRUN_THRESHOLD};
    uint64_t mtu = ib_get(asked, PI_NEIGHBOR_MTU), vls = ib_get(asked, PI_OPERATIONAL_VLS);
    uint64_t down_default = ib_get(asked, PI_DOWN_DEFAULT);

    if (mtu == 0 || mtu > MAX(port_get(port, PI_MTU_CAP), 1))
        return "NeighborMTU";
    if (vls > MAX(port_get(port, PI_VL_CAP), 1))
        return "OperationalVLs";
    if (down_default > PHYSICAL_POLLING)
        return "LinkDownDefaultState";
    if (!take_enabled(asked, next, PI_WIDTH_ENABLED, PI_WIDTH_SUPPORTED))
        return "LinkWidthEnabled";
    if (!take_enabled(asked, next, PI_SPEED_ENABLED, PI_SPEED_SUPPORTED))
        return "LinkSpeedEnabled";
    if (extended && (!take_enabled(asked, next, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_SUPPORTED) ||
                     !take_enabled(asked, next, PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_SUPPORTED)))
        return "LinkSpeedExtEnabled";
    if (vls)
        ib_put(next, PI_OPERATIONAL_VLS, vls);
    if (down_default)
        ib_put(next, PI_DOWN_DEFAULT, down_default);
    copy_fields(next, asked, fields, COUNT_OF(fields));
    return NULL;
}

static void take_external(const struct device_port *port, const uint8_t *asked, uint8_t *next)
{
    static const ib_field fields[] = {PI_VL_STALL_COUNT, PI_HOQ_LIFE};
    const uint8_t *can = port->device->switch_info;

    copy_fields(next, asked, fields, COUNT_OF(fields));
    ib_put(next, PI_ENFORCE_IN, ib_get(asked, PI_ENFORCE_IN) & ib_get(can, SI_CAN_ENFORCE_IN));
    ib_put(next, PI_ENFORCE_OUT, ib_get(asked, PI_ENFORCE_OUT) & ib_get(can, SI_CAN_ENFORCE_OUT));
}

/* Returns the name of an illegal field, if there is one. */
static const char *take_fields(const struct device_port *port, const uint8_t *asked, uint8_t *next,
                               bool extended)
{
    uint64_t state = ib_get(asked, PI_STATE), physical = ib_get(asked, PI_PHYSICAL_STATE);
    const char *illegal = port_is_end(port) ? take_address(port, asked, next) : NULL;

    if (state == IB_INIT || state > IB_ACTIVE || (state && port_is_base0(port)))
        return "PortState";
    if (physical > PHYSICAL_DISABLED || (physical && port->number == 0))
        return "PortPhysicalState";
    if (!port_is_end(port))
        take_external(port, asked, next);
    return illegal || port_is_base0(port) ? illegal : take_link(port, asked, next, extended);
}

static bool may_become(const struct device_port *port, uint64_t state)
{
    uint64_t now = port_get(port, PI_STATE);

    if (state == IB_ARMED)
        return now == IB_INIT;
    if (state == IB_ACTIVE)
        return now == IB_ARMED && !port->never_active &&
               (port->number == 0 || port_get(port->peer, PI_STATE) >= IB_ARMED);
    return state != now;
}

static unsigned set_port_info(struct device_port *port, const uint8_t *asked, bool extended,
                              struct device_port **restarts)
{
    uint64_t state = ib_get(asked, PI_STATE), physical = ib_get(asked, PI_PHYSICAL_STATE);
    uint64_t lid = port_get(port, PI_LID), prefix = port_get(port, PI_GID_PREFIX);
    bool reregister = port_is_end(port) && ib_get(asked, PI_CLIENT_REREGISTER);
    uint8_t next[IB_SMP_DATA_SIZE];

    memcpy(next, port->info, sizeof(next));
    const char *illegal = take_fields(port, asked, next, extended);

    if (illegal)
        return violation(port, VIOLATION_FIELD, "a Set of PortInfo has an illegal %s", illegal);
    if (!may_become(port, state)) {
        port->device->fabric->counters.refused_states++;
        return BAD_VALUE;
    }
    keep_bits(port->info, next, port->ignored_bits);
    if (port->device->fabric->lenient_in_init && port_get(port, PI_STATE) == IB_INIT)
        port_apply_mtu_and_vls(port);
    port->reregisters += reregister;
    if (reregister || lid != port_get(port, PI_LID) || prefix != port_get(port, PI_GID_PREFIX))
        host_notice(port->host, HOST_REREGISTER);
    if (ib_get(port->ignored_bits, PI_PHYSICAL_STATE))
        physical = 0;
    if (physical)
        ib_put(port->info, PI_PHYSICAL_STATE, physical);
    if (physical || state == IB_DOWN)
        *restarts = port;
    else if (state)
        port_set_state(port, (enum ib_port_state)state);
    return 0;
}

unsigned serve_port_info(struct device_port *entry, struct umad_smp *smp, bool hide_m_key,
                         struct device_port **restarts)
{
    struct device *device = entry->device;
    uint32_t modifier = be32toh(smp->attr_mod), number = modifier & ~KNOWS_EXTENDED_SPEEDS;
    bool is_set = smp->method == UMAD_METHOD_SET, extended = modifier & KNOWS_EXTENDED_SPEEDS;
    bool is_switch = device->type == IB_SWITCH;

    if (number == 0 && !is_switch)
        number = entry->number;
    if (number > device->n_ports || (is_set && !is_switch && number != entry->number))
        return violation(entry, VIOLATION_CAPACITY, "PortInfo of port %u", number);
    struct device_port *port = &device->ports[number];

    if (extended && !port_can(port, IB_CAP_EXTENDED_SPEEDS))
        return is_set ? violation(port, VIOLATION_FIELD, "modifier bit 31 without extended speeds")
                      : BAD_VALUE;
    uint64_t reregister = is_set && ib_get(smp->data, PI_CLIENT_REREGISTER);
    unsigned status = is_set ? set_port_info(port, smp->data, extended, restarts) : 0;

    memcpy(smp->data, port->info, sizeof(smp->data));
    ib_put(smp->data, PI_LOCAL_PORT, entry->number);
    ib_put(smp->data, PI_CLIENT_REREGISTER, reregister);
    if (*restarts)
        ib_put(smp->data, PI_STATE, IB_DOWN);
    for (size_t i = 0; !extended && i < COUNT_OF(extended_speeds); i++)
        ib_put(smp->data, extended_speeds[i], 0);
    if (hide_m_key)
        ib_put(smp->data, PI_M_KEY, 0);
    return status;
}
