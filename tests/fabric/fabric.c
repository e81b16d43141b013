/* The fabric as a whole: its devices by name, its dice and its record of violations. */
#include "fabric/model.h"
#include "support/test.h"

#include <stdio.h>
#include <uthash.h>

struct name {
    struct device *device;
    UT_hash_handle hh;
};

struct fabric *fabric_new(uint64_t seed)
{
    struct fabric *fabric = xcalloc(1, sizeof(*fabric));

    fabric->clock.now_us = FABRIC_EPOCH_US;
    fabric->random = hash_u64(seed);
    fabric->hop_us = 1;
    fabric->training_us = MILLISECONDS(20);
    fabric->weather.lateness_us = MILLISECONDS(500);
    return fabric;
}

void fabric_free(struct fabric *fabric)
{
    struct name *name = fabric->names;

    HASH_CLEAR(hh, fabric->names);
    for (struct name *next; name; name = next) {
        next = name->hh.next;
        free(name);
    }
    for_each_item (timer, &fabric->clock.heap)
        (*timer)->place = 0;
    fabric->clock.heap.n = 0;
    fabric->closing = true;
    for_each_item (device, &fabric->devices)
        device_free(*device);
    while (fabric->packets)
        packet_free(fabric, fabric->packets);
    array_free(&fabric->devices);
    array_free(&fabric->clock.heap);
    free(fabric);
}

void fabric_reset_counters(struct fabric *fabric)
{
    fabric->counters = (struct fabric_counters){0};
    for_each_item (device, &fabric->devices)
        (*device)->n_gets = (*device)->n_sets = 0;
}

static _Noreturn void misused(const char *what, const char *name)
{
    fprintf(stderr, "device model: %s: %s\n", name, what);
    abort();
}

static struct device *add(struct fabric *fabric, const char *text, enum ib_node_type type,
                          unsigned n_ports)
{
    struct name *name;

    HASH_FIND_STR(fabric->names, text, name);
    if (name)
        misused("the name is taken", text);
    struct device *device = device_new(fabric, text, type, n_ports);

    array_push(&fabric->devices, device);
    name = xcalloc(1, sizeof(*name));
    name->device = device;
    HASH_ADD_KEYPTR(hh, fabric->names, device->name, strlen(device->name), name);
    return device;
}

struct device *fabric_add_switch(struct fabric *fabric, const char *name, unsigned n_ports)
{
    return add(fabric, name, IB_SWITCH, n_ports);
}

struct device *fabric_add_host(struct fabric *fabric, const char *name, unsigned n_ports)
{
    return add(fabric, name, IB_CA, n_ports);
}

struct device *fabric_add_router(struct fabric *fabric, const char *name, unsigned n_ports)
{
    return add(fabric, name, IB_ROUTER, n_ports);
}

struct device *fabric_device(const struct fabric *fabric, const char *name)
{
    struct name *found;

    HASH_FIND_STR(fabric->names, name, found);
    if (!found)
        misused("no such device", name);
    return found->device;
}

struct device_port *fabric_port(const struct fabric *fabric, const char *name, unsigned port)
{
    struct device *device = fabric_device(fabric, name);

    if (port > device->n_ports || (port == 0 && device->type != IB_SWITCH))
        misused("no such port", name);
    return &device->ports[port];
}

struct device_port *fabric_end_port(const struct fabric *fabric, const char *name)
{
    return end_port_of(fabric_port(fabric, name, 1));
}

unsigned fabric_lid(const struct fabric *fabric, const char *name)
{
    return (unsigned)port_get(fabric_end_port(fabric, name), PI_LID);
}

uint64_t fabric_guid(const struct fabric *fabric, const char *name)
{
    return fabric_end_port(fabric, name)->guid;
}

void fabric_link(struct fabric *fabric, const char *a, unsigned a_port, const char *b,
                 unsigned b_port)
{
    struct device_port *one = fabric_port(fabric, a, a_port);
    struct device_port *other = fabric_port(fabric, b, b_port);

    if (one->peer || other->peer || one == other || !a_port || !b_port)
        misused("the port is not free", one->peer || !a_port ? a : b);
    one->peer = other;
    other->peer = one;
    port_retrain(one);
}

bool fabric_chance(struct fabric *fabric, unsigned per_mille)
{
    return per_mille && random_below(&fabric->random, 1000) < per_mille;
}

unsigned violation(const struct device_port *port, enum violation kind, const char *format, ...)
{
    struct fabric *fabric = port->device->fabric;
    char what[192];
    va_list arguments;

    if (fabric->violations[kind]++)
        return BAD_VALUE;
    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    snprintf(fabric->first_violation[kind], sizeof(fabric->first_violation[kind]),
             "at %.6f s, %s/%u: %s", (double)fabric->clock.now_us / 1e6, port->device->name,
             port->number, what);
    return BAD_VALUE;
}

const char *complain(struct fabric *fabric, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fabric->complaint, sizeof(fabric->complaint), format, arguments);
    va_end(arguments);
    return fabric->complaint;
}
