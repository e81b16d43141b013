/* Forwarding loops and credit loops. A channel is a switch's output port; one waits for another if
 * some route leaves by the first and then by the second. */
#include "fabric/built_in.h"
#include "fabric/model.h"

enum { TRACED_MLIDS = 256 };
enum mark { UNSEEN, ON_PATH, DONE };

struct channel {
    uint64_t waits_for[4]; /* By port number of the next switch. */
    enum mark mark;
};

struct graph {
    struct channel **channels; /* By device, then port. */
    unsigned *traced;          /* By device: the last LID whose route passed it. */
};

/* Where a data packet leaves for another switch, if it does. */
static const struct device_port *onward(struct device *device, unsigned lid)
{
    const struct device_port *out = device_forward(device, lid);

    return out && out->number && port_is_active(out) && !port_is_end(out->peer) ? out : NULL;
}

static struct channel *channel_of(const struct graph *graph, const struct device_port *out)
{
    struct channel **of_device = &graph->channels[out->device->index];

    if (!*of_device)
        *of_device = xcalloc(out->device->n_ports + 1, sizeof(**of_device));
    return &(*of_device)[out->number];
}

static void trace(const struct graph *graph, struct device *from, unsigned lid)
{
    const struct device_port *out = onward(from, lid), *next;

    for (; out && graph->traced[out->device->index] != lid; out = next) {
        graph->traced[out->device->index] = lid;
        next = onward(out->peer->device, lid);
        if (next)
            channel_of(graph, out)->waits_for[next->number / 64] |= UINT64_C(1)
                                                                    << next->number % 64;
    }
}

/* Returns a channel on a cycle that can be reached from this one. */
static const struct device_port *find_cycle(const struct graph *graph,
                                            const struct device_port *out)
{
    struct channel *channel = channel_of(graph, out);
    const struct device_port *found = NULL;

    if (channel->mark != UNSEEN)
        return channel->mark == ON_PATH ? out : NULL;
    channel->mark = ON_PATH;
    for (unsigned next = 1; next <= IB_MAX_PORTS && !found; next++)
        if (channel->waits_for[next / 64] >> next % 64 & 1)
            found = find_cycle(graph, &out->peer->device->ports[next]);
    channel->mark = DONE;
    return found;
}

static void trace_all(const struct graph *graph, const struct fabric *fabric,
                      struct device_port *const *ends, size_t n)
{
    ARRAY(struct device *) sources = {0};
    bool *is_source = xcalloc(fabric->devices.n, sizeof(*is_source));

    for (size_t i = 0; i < n; i++) {
        const struct device_port *facing = port_is_active(ends[i]) ? ends[i]->peer : NULL;

        if (facing && !device_is_built_in(ends[i]->device) && !port_is_end(facing) &&
            !is_source[facing->device->index]) {
            is_source[facing->device->index] = true;
            array_push(&sources, facing->device);
        }
    }
    for (size_t i = 0; i < n; i++) {
        bool is_host = ends[i]->number && !device_is_built_in(ends[i]->device);
        unsigned base = is_host ? (unsigned)port_get(ends[i], PI_LID) : 0;

        for (unsigned lid = base; port_has_lid(ends[i], lid); lid++)
            for_each_item (source, &sources)
                trace(graph, *source, lid);
    }
    array_free(&sources);
    free(is_source);
}

static bool is_multicast_trunk(const struct device_port *out, unsigned mlid)
{
    uint64_t top = ib_get(out->device->switch_info, SI_MFT_TOP);

    return (!top || mlid <= top) && device_multicasts(out->device, mlid, out->number) &&
           port_is_active(out) && !port_is_end(out->peer);
}

/* A copy waits for every port of the next switch's mask, but the one that it came in by. */
static void trace_multicast(const struct graph *graph, const struct device *device)
{
    unsigned n_mlids =
        device->ports[0].tables[TABLE_MFT].n_blocks * IB_MFT_BLOCK / (device->n_ports / 16 + 1);

    for (unsigned i = 0; i < MIN(n_mlids, TRACED_MLIDS); i++)
        for (unsigned number = 1; number <= device->n_ports; number++) {
            const struct device_port *out = &device->ports[number];

            if (!is_multicast_trunk(out, IB_LID_MULTICAST_FIRST + i))
                continue;
            for_each_device_port (next, out->peer->device)
                if (next != out->peer && next->number &&
                    is_multicast_trunk(next, IB_LID_MULTICAST_FIRST + i))
                    channel_of(graph, out)->waits_for[next->number / 64] |= UINT64_C(1)
                                                                            << next->number % 64;
        }
}

const char *find_credit_loop(struct fabric *fabric, struct device_port *const *ends, size_t n,
                             bool with_multicast)
{
    size_t n_devices = fabric->devices.n;
    struct graph graph = {xcalloc(n_devices, sizeof(*graph.channels)),
                          xcalloc(n_devices, sizeof(*graph.traced))};
    const struct device_port *found = NULL;

    trace_all(&graph, fabric, ends, n);
    for (size_t i = 0; with_multicast && i < n; i++)
        if (ends[i]->device->type == IB_SWITCH)
            trace_multicast(&graph, ends[i]->device);
    for (size_t i = 0; i < n_devices; i++) {
        const struct device *device = fabric->devices.items[i];

        for (unsigned number = 1; graph.channels[i] && number <= device->n_ports && !found;
             number++)
            found = find_cycle(&graph, &device->ports[number]);
    }
    for (size_t i = 0; i < n_devices; i++)
        free(graph.channels[i]);
    free(graph.channels);
    free(graph.traced);
    if (!found)
        return NULL;
    return complain(fabric, "a credit loop runs through %s/%u", found->device->name, found->number);
}

static bool loops_back(struct device *device, unsigned lid)
{
    const struct device_port *out = onward(device, lid);

    for (size_t hops = 0; out && hops < device->fabric->devices.n; hops++) {
        if (out->peer->device == device)
            return true;
        out = onward(out->peer->device, lid);
    }
    return false;
}

void watch_lft_block(struct device *device, unsigned block)
{
    struct fabric *fabric = device->fabric;
    ARRAY(struct device_port *) ends = {0};

    for (unsigned lid = block * IB_LFT_BLOCK; lid < (block + 1) * IB_LFT_BLOCK; lid++)
        if (loops_back(device, lid))
            violation(&device->ports[0], VIOLATION_LOOP, "LID %u is forwarded in a loop", lid);
    for_each_item (other, &fabric->devices) {
        for_each_device_port (port, *other)
            if ((*other)->type == IB_SWITCH ? port->number == 0 : port_is_active(port))
                array_push(&ends, port);
    }
    const char *fault = find_credit_loop(fabric, ends.items, ends.n, true);

    if (fault)
        violation(&device->ports[0], VIOLATION_LOOP, "after block %u, %s", block, fault);
    array_free(&ends);
}
