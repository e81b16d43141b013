/* Links: training, speeds, and what a change of state sets off. */
#include "fabric/built_in.h"
#include "fabric/model.h"

enum { WIDTH_1X = 1, WIDTH_4X = 2, WIDTH_8X = 4, WIDTH_12X = 8, WIDTH_2X = 16 };

static const struct {
    unsigned lanes, bit;
} widths[] = {{12, WIDTH_12X}, {8, WIDTH_8X}, {4, WIDTH_4X}, {2, WIDTH_2X}, {1, WIDTH_1X}};

static const struct {
    ib_field supported, enabled, active;
} speeds[] = {
    {PI_SPEED_SUPPORTED, PI_SPEED_ENABLED, PI_SPEED_ACTIVE},
    {PI_SPEED_EXT_SUPPORTED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_ACTIVE},
    {PI_SPEED_EXT2_SUPPORTED, PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_ACTIVE},
};

void port_enable_all(struct device_port *port)
{
    ib_put(port->info, PI_WIDTH_ENABLED, port_get(port, PI_WIDTH_SUPPORTED));
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        ib_put(port->info, speeds[i].enabled, port_get(port, speeds[i].supported));
}

static void negotiate(struct device_port *port, const struct device_port *peer)
{
    uint64_t common = port_get(port, PI_WIDTH_ENABLED) & port_get(peer, PI_WIDTH_ENABLED);
    size_t widest = 0;

    while (widths[widest].lanes > 1 && !(common & widths[widest].bit))
        widest++;
    ib_put(port->info, PI_WIDTH_ACTIVE, widths[widest].bit);
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        common = port_get(port, speeds[i].enabled) & port_get(peer, speeds[i].enabled);
        while (common & (common - 1))
            common &= common - 1;
        ib_put(port->info, speeds[i].active, common || i ? common : 1);
    }
}

void port_set_state(struct device_port *port, enum ib_port_state state)
{
    bool was_up = port_is_up(port);

    ib_put(port->info, PI_STATE, state);
    if (state == IB_ACTIVE || state == IB_DOWN)
        host_notice(port->host, state == IB_ACTIVE ? HOST_PORT_ACTIVE : HOST_PORT_DOWN);
    if (state == IB_ACTIVE && port->device->fabric->busy && port->peer)
        port_receive_data(port->peer);
    if (was_up == port_is_up(port) || port->device->type != IB_SWITCH || port->device->off)
        return;
    ib_put(port->device->switch_info, SI_PORT_STATE_CHANGE, 1);
    port_raise_trap(end_port_of(port), UMAD_SM_LINK_STATE_CHANGED_TRAP, NULL);
}

void port_receive_data(struct device_port *port)
{
    if (port_get(port, PI_STATE) == IB_ARMED && !port->never_active)
        port_set_state(port, IB_ACTIVE);
}

void port_apply_mtu_and_vls(struct device_port *port)
{
    port->trained_mtu = (unsigned)port_get(port, PI_NEIGHBOR_MTU);
    port->trained_vls = (unsigned)port_get(port, PI_OPERATIONAL_VLS);
}

static bool can_train(const struct device_port *port)
{
    return port && !port->device->off && port_get(port, PI_PHYSICAL_STATE) == PHYSICAL_POLLING;
}

static void come_up(struct device_port *port)
{
    negotiate(port, port->peer);
    port_apply_mtu_and_vls(port);
    ib_put(port->info, PI_PHYSICAL_STATE, PHYSICAL_LINK_UP);
    port_set_state(port, IB_INIT);
}

static void trained(void *context)
{
    struct device_port *port = context;

    if (can_train(port) && can_train(port->peer)) {
        come_up(port);
        come_up(port->peer);
    }
}

static void go_down(struct device_port *port)
{
    timer_stop(clock_of(port), &port->training);
    port->trainings++;
    port->counters[LINK_DOWNS] += port_is_up(port) && clock_of(port)->now_us > FABRIC_EPOCH_US;
    if (port_get(port, PI_PHYSICAL_STATE) == PHYSICAL_LINK_UP)
        ib_put(port->info, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
    port_set_state(port, IB_DOWN);
}

void port_retrain(struct device_port *port)
{
    struct fabric *fabric = port->device->fabric;

    if (port->number == 0) {
        negotiate(port, port);
        if (!port_is_base0(port))
            port_set_state(port, IB_INIT);
        return;
    }
    if (!port->peer)
        return;
    go_down(port);
    go_down(port->peer);
    if (fabric->clock.now_us == FABRIC_EPOCH_US || fabric->training_us == 0)
        trained(port);
    else
        timer_start(&fabric->clock, &port->training, fabric->training_us);
}

void port_set_speed(struct device_port *port, enum link_speed fastest, unsigned lanes)
{
    unsigned all = (2u << fastest) - 1, width_bits = 0;
    struct device_port *end = end_port_of(port);
    uint64_t mask = port_get(end, PI_CAP_MASK), mask2 = port_get(end, PI_CAP_MASK2);

    for (size_t i = 0; i < COUNT_OF(widths); i++)
        width_bits |= widths[i].lanes <= lanes ? widths[i].bit : 0;
    ib_put(port->info, PI_WIDTH_SUPPORTED, width_bits);
    ib_put(port->info, PI_SPEED_SUPPORTED, all & 7);
    ib_put(port->info, PI_SPEED_EXT_SUPPORTED, all >> FDR & 15);
    ib_put(port->info, PI_SPEED_EXT2_SUPPORTED, all >> XDR);
    if (port == end) { /* An external port only adds to its switch's abilities. */
        mask &= ~(uint64_t)(IB_CAP_EXTENDED_SPEEDS | IB_CAP_MASK2);
        mask2 = 0;
    }
    mask2 |= (lanes == 2 || fastest >= HDR ? IB_CAP2_WIDTH_2X : 0) |
             (fastest >= HDR ? IB_CAP2_HDR : 0) | (fastest >= NDR ? IB_CAP2_NDR : 0) |
             (fastest >= XDR ? IB_CAP2_XDR | IB_CAP2_EXTENDED_SPEEDS2 : 0);
    mask |= (fastest >= FDR ? IB_CAP_EXTENDED_SPEEDS : 0) | (mask2 ? IB_CAP_MASK2 : 0);
    ib_put(end->info, PI_CAP_MASK, mask);
    ib_put(end->info, PI_CAP_MASK2, mask2);
    port_enable_all(port);
    port_retrain(port);
}

void port_init_link(struct device_port *port)
{
    port->training = (struct timer){.fire = trained, .context = port};
    port_set_speed(port, EDR, 4);
}

void fabric_unlink(struct fabric *fabric, const char *name, unsigned port)
{
    struct device_port *one = fabric_port(fabric, name, port), *other = one->peer;

    if (!other)
        return;
    go_down(one);
    go_down(other);
    one->peer = other->peer = NULL;
}

static void switch_power(struct device *device, bool off)
{
    device->off = off;
    for (unsigned number = 1; number <= device->n_ports; number++) {
        ib_put(device->ports[number].info, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
        port_retrain(&device->ports[number]);
    }
}

void fabric_power_off(struct fabric *fabric, const char *name)
{
    struct device *device = fabric_device(fabric, name);

    switch_power(device, true);
    device_forget(device);
    if (device_built_in(device))
        fabric_power_off(fabric, device_built_in(device)->name);
}

void fabric_power_on(struct fabric *fabric, const char *name)
{
    struct device *device = fabric_device(fabric, name);

    if (device->off)
        switch_power(device, false);
    if (device_built_in(device))
        fabric_power_on(fabric, device_built_in(device)->name);
}

void fabric_reboot(struct fabric *fabric, const char *name)
{
    fabric_power_off(fabric, name);
    fabric_power_on(fabric, name);
}
