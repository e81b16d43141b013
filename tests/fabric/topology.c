/* Whole fabrics of common shapes. */
#include "fabric/model.h"
#include "support/test.h"

#include <stdio.h>

enum { FREE_PORTS = 2 };

/* Adds switches <name>1 and up, and returns the index of the first. */
static size_t add_switches(struct fabric *fabric, const char *name, unsigned n, unsigned n_ports)
{
    char numbered[32];

    for (unsigned i = 1; i <= n; i++) {
        snprintf(numbered, sizeof(numbered), "%s%u", name, i);
        fabric_add_switch(fabric, numbered, n_ports + FREE_PORTS);
    }
    return fabric->devices.n - n;
}

static unsigned first_free_port(const struct device *device)
{
    unsigned number = 1;

    while (number <= device->n_ports && device->ports[number].peer)
        number++;
    return number;
}

static void join(struct fabric *fabric, size_t one, size_t other)
{
    const struct device *a = fabric->devices.items[one], *b = fabric->devices.items[other];

    fabric_link(fabric, a->name, first_free_port(a), b->name, first_free_port(b));
}

static void add_hosts(struct fabric *fabric, size_t first_switch, unsigned switches, unsigned each)
{
    char name[32];

    for (unsigned i = 0; i < switches * each; i++) {
        snprintf(name, sizeof(name), "host%u", i + 1);
        join(fabric, fabric_add_host(fabric, name, 1)->index, first_switch + i / each);
    }
}

void fabric_tree2(struct fabric *fabric, unsigned leaves, unsigned spines, unsigned hosts_per_leaf)
{
    size_t leaf = add_switches(fabric, "leaf", leaves, hosts_per_leaf + spines);
    size_t spine = add_switches(fabric, "spine", spines, leaves);

    add_hosts(fabric, leaf, leaves, hosts_per_leaf);
    for (unsigned i = 0; i < leaves * spines; i++)
        join(fabric, leaf + i / spines, spine + i % spines);
}

void fabric_tree3(struct fabric *fabric, unsigned radix)
{
    unsigned half = radix / 2, per_level = radix * half;
    size_t leaf = add_switches(fabric, "leaf", per_level, radix);
    size_t middle = add_switches(fabric, "middle", per_level, radix);
    size_t spine = add_switches(fabric, "spine", half * half, radix);

    add_hosts(fabric, leaf, per_level, half);
    for (unsigned i = 0; i < per_level; i++)
        for (unsigned up = 0; up < half; up++)
            join(fabric, leaf + i, middle + i / half * half + up);
    for (unsigned i = 0; i < per_level; i++)
        for (unsigned up = 0; up < half; up++)
            join(fabric, middle + i, spine + i % half * half + up);
}

void fabric_torus(struct fabric *fabric, unsigned x, unsigned y, unsigned z, unsigned hosts_each)
{
    const unsigned sizes[] = {x, y, z}, strides[] = {1, x, x * y}, n = x * y * z;
    size_t first = add_switches(fabric, "switch", n, hosts_each + 2 * COUNT_OF(sizes));

    add_hosts(fabric, first, n, hosts_each);
    for (size_t axis = 0; axis < COUNT_OF(sizes); axis++) {
        for (unsigned i = 0; i < n; i++) {
            unsigned at = i / strides[axis] % sizes[axis];

            if (at + 1 < sizes[axis])
                join(fabric, first + i, first + i + strides[axis]);
            else if (sizes[axis] > 2)
                join(fabric, first + i, first + i - at * strides[axis]);
        }
    }
}

static bool has_room(const struct fabric *fabric, size_t index)
{
    const struct device *device = fabric->devices.items[index];

    return first_free_port(device) + FREE_PORTS <= device->n_ports;
}

void fabric_random(struct fabric *fabric, unsigned switches, unsigned more_cables,
                   unsigned hosts_each)
{
    size_t first = add_switches(fabric, "switch", switches, hosts_each + 6);

    add_hosts(fabric, first, switches, hosts_each);
    for (unsigned i = 1; i < switches; i++) {
        size_t parent;

        do
            parent = first + random_below(&fabric->random, i);
        while (!has_room(fabric, parent));
        join(fabric, first + i, parent);
    }
    for (unsigned i = 0; i < more_cables; i++) {
        size_t one = first + random_below(&fabric->random, switches);
        size_t other = first + random_below(&fabric->random, switches);

        if (one != other && has_room(fabric, one) && has_room(fabric, other))
            join(fabric, one, other);
    }
}
