#include "fabric/model.h"

static bool is_usable(const struct device_port *port)
{
    return !port->device->silent && !port->never_active &&
           (!port->device->has_twin || port_is_active(port));
}

static bool is_crossable(const struct device_port *port)
{
    return port->peer && port_is_up(port) && is_usable(port) && is_usable(port->peer);
}

static void look_through(struct reach *reach, const struct device_port *port)
{
    if (!is_crossable(port))
        return;
    struct device_port *far = port->peer, **entry = &reach->entries[far->device->index];

    if (far != reach->sm && (!*entry || far->device->type != IB_SWITCH))
        array_push(&reach->ends, end_port_of(far));
    if (!*entry)
        *entry = far;
}

struct reach fabric_reach(struct device_port *sm)
{
    struct reach reach = {.sm = sm};

    reach.entries = xcalloc(sm->device->fabric->devices.n, sizeof(*reach.entries));
    reach.entries[sm->device->index] = sm;
    array_push(&reach.ends, sm);
    if (sm->number)
        look_through(&reach, sm);
    for (size_t i = 0; i < reach.ends.n; i++) {
        const struct device *device = reach.ends.items[i]->device;

        for (unsigned number = 1; device->type == IB_SWITCH && number <= device->n_ports; number++)
            look_through(&reach, &device->ports[number]);
    }
    return reach;
}

void reach_free(struct reach *reach)
{
    array_free(&reach->ends);
    free(reach->entries);
}

static bool sends_through(const struct reach *reach, const struct device_port *port)
{
    return port == reach->sm ||
           (port->device->type == IB_SWITCH && reach->entries[port->device->index]);
}

bool reach_has_cable(const struct reach *reach, const struct device_port *port)
{
    return is_crossable(port) && (sends_through(reach, port) || sends_through(reach, port->peer));
}

bool reach_has_port(const struct reach *reach, const struct device_port *port)
{
    return sends_through(reach, port) || reach_has_cable(reach, port);
}
