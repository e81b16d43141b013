#include "fabric/built_in.h"

#include <stdio.h>

enum { AGGREGATION_NODE = 0xcf09 };

struct device *fabric_add_built_in(struct fabric *fabric, const char *switch_name)
{
    const struct device *owner = fabric_device(fabric, switch_name);
    char name[sizeof(owner->name)];

    snprintf(name, sizeof(name), "%s-sharp", switch_name);
    struct device *adapter = fabric_add_host(fabric, name, 1);

    ib_put(adapter->info, NI_SYSTEM_GUID, ib_get(owner->info, NI_SYSTEM_GUID));
    ib_put(adapter->info, NI_DEVICE_ID, AGGREGATION_NODE);
    snprintf((char *)adapter->description, sizeof(adapter->description),
             "Mellanox Technologies Aggregation Node");
    fabric_link(fabric, switch_name, owner->n_ports, name, 1);
    return adapter;
}

void fabric_add_all_built_in(struct fabric *fabric)
{
    for (size_t i = 0; i < fabric->devices.n; i++)
        if (fabric->devices.items[i]->type == IB_SWITCH)
            fabric_add_built_in(fabric, fabric->devices.items[i]->name);
}

bool device_is_built_in(const struct device *device)
{
    return ib_get(device->info, NI_DEVICE_ID) == AGGREGATION_NODE;
}

struct device *device_built_in(const struct device *owner)
{
    const struct device_port *far = owner->ports[owner->n_ports].peer;

    return far && device_is_built_in(far->device) ? far->device : NULL;
}
