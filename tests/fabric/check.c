/* Judges a fabric by what its devices hold, and by nothing that an SM believes. */
#include "fabric/model.h"

#define NAME(port) (port)->device->name, (port)->number

struct view {
    struct fabric *fabric;
    struct reach reach;
    struct device_port **owners; /* By LID. */
};

typedef const char *check(const struct view *view);

static const char *port_fault(const struct view *view, const struct device_port *port)
{
    if (port->number && !reach_has_cable(&view->reach, port))
        return NULL;
    if (!port_is_active(port))
        return complain(view->fabric, "%s/%u is not Active", NAME(port));
    if (port->number &&
        (port_get(port, PI_NEIGHBOR_MTU) != port_get(port->peer, PI_NEIGHBOR_MTU) ||
         port_get(port, PI_OPERATIONAL_VLS) != port_get(port->peer, PI_OPERATIONAL_VLS)))
        return complain(view->fabric, "%s/%u and %s/%u differ in MTU or VLs", NAME(port),
                        NAME(port->peer));
    if (port->device->type != IB_SWITCH &&
        (port->trained_mtu != port_get(port, PI_NEIGHBOR_MTU) ||
         port->trained_vls != port_get(port, PI_OPERATIONAL_VLS)))
        return complain(view->fabric, "%s/%u was not restarted for its MTU or VLs", NAME(port));
    return NULL;
}

static const char *all_active(const struct view *view)
{
    for_each_item (end, &view->reach.ends) {
        for_each_device_port (port, (*end)->device) {
            const char *fault = port_fault(view, port);

            if (fault)
                return fault;
        }
    }
    return NULL;
}

static unsigned lid_count(const struct device_port *end)
{
    return 1u << port_get(end, PI_LMC);
}

static const char *lids_valid(const struct view *view)
{
    for_each_item (end, &view->reach.ends) {
        unsigned base = (unsigned)port_get(*end, PI_LID);

        if (!base || base > IB_LID_UNICAST_LAST || base % lid_count(*end))
            return complain(view->fabric, "%s/%u has LID %u", NAME(*end), base);
        for (unsigned lid = base; lid < base + lid_count(*end); lid++)
            if (view->owners[lid] != *end)
                return complain(view->fabric, "%s/%u and %s/%u both have LID %u", NAME(*end),
                                NAME(view->owners[lid]), lid);
        if (!port_has_lid(view->reach.sm, (unsigned)port_get(*end, PI_SM_LID)))
            return complain(view->fabric, "%s/%u takes LID %u for the SM's", NAME(*end),
                            (unsigned)port_get(*end, PI_SM_LID));
    }
    return NULL;
}

/* `arrives` holds, by device, the last LID that is known to arrive from there. */
static bool lid_arrives(const struct view *view, struct device *from, unsigned lid,
                        unsigned *arrives)
{
    struct device *at = from;

    for (size_t hops = 0; arrives[at->index] != lid; hops++) {
        const struct device_port *out = device_forward(at, lid);

        if (!out || hops > view->reach.ends.n || (out->number && !port_is_active(out)))
            return false;
        if ((out->number ? out->peer : out) == view->owners[lid])
            break;
        if (!out->number || out->peer->device->type != IB_SWITCH)
            return false;
        at = out->peer->device;
    }
    arrives[from->index] = lid;
    return true;
}

/* Every adapter hangs on a switch or on its only peer, so switches stand for all sources. */
static const char *all_reachable(const struct view *view)
{
    unsigned *arrives = xcalloc(view->fabric->devices.n, sizeof(*arrives));
    ARRAY(struct device *) switches = {0};
    const char *fault = NULL;

    for_each_item (end, &view->reach.ends)
        if ((*end)->number == 0)
            array_push(&switches, (*end)->device);
    for (unsigned lid = 1; lid <= IB_LID_UNICAST_LAST && !fault; lid++)
        for (size_t i = 0; view->owners[lid] && i < switches.n && !fault; i++)
            if (!lid_arrives(view, switches.items[i], lid, arrives))
                fault = complain(view->fabric, "LID %u of %s/%u cannot be reached from %s", lid,
                                 NAME(view->owners[lid]), switches.items[i]->name);
    array_free(&switches);
    free(arrives);
    return fault;
}

static const char *none_stale(const struct view *view)
{
    for_each_item (end, &view->reach.ends) {
        const struct device *device = (*end)->device;
        unsigned top = (unsigned)ib_get(device->switch_info, SI_LFT_TOP);

        for (unsigned lid = 0; lid <= top; lid++)
            if (!view->owners[lid] && device_route(device, lid) != IB_NO_ROUTE)
                return complain(view->fabric, "%s routes LID %u, which nobody has", device->name,
                                lid);
    }
    return NULL;
}

static const char *no_credit_loop(const struct view *view)
{
    return find_credit_loop(view->fabric, view->reach.ends.items, view->reach.ends.n, true);
}

static const char *everything(const struct view *view)
{
    static check *const checks[] = {all_active, lids_valid, all_reachable, none_stale,
                                    no_credit_loop};
    const char *fault = NULL;

    for (size_t i = 0; i < COUNT_OF(checks) && !fault; i++)
        fault = checks[i](view);
    return fault;
}

static const char *run(struct device_port *sm, check *what)
{
    struct view view = {sm->device->fabric, fabric_reach(sm),
                        xcalloc(IB_LID_PERMISSIVE + 128, sizeof(*view.owners))};

    for_each_item (end, &view.reach.ends)
        for (unsigned i = 0; port_get(*end, PI_LID) && i < lid_count(*end); i++)
            view.owners[port_get(*end, PI_LID) + i] = *end;
    const char *fault = what(&view);

    free(view.owners);
    reach_free(&view.reach);
    return fault;
}

const char *fabric_check_active(struct device_port *sm)
{
    return run(sm, all_active);
}

const char *fabric_check_lids(struct device_port *sm)
{
    return run(sm, lids_valid);
}

const char *fabric_check_reachable(struct device_port *sm)
{
    return run(sm, all_reachable);
}

const char *fabric_check_no_stale_routes(struct device_port *sm)
{
    return run(sm, none_stale);
}

const char *fabric_check_no_credit_loop(struct device_port *sm)
{
    return run(sm, no_credit_loop);
}

const char *fabric_check(struct device_port *sm)
{
    return run(sm, everything);
}

/* One multicast packet, as it spreads. */
struct flood {
    struct fabric *fabric;
    unsigned mlid;
    bool *passed; /* By device. */
    ARRAY(const struct device_port *) receivers;
};

static const char *spread(struct flood *flood, const struct device_port *entry);

static const char *send_copy(struct flood *flood, const struct device_port *out)
{
    const struct device_port *to = out->number ? out->peer : out;

    if (!port_is_active(out))
        return NULL;
    if (!port_is_end(to))
        return spread(flood, to);
    array_push(&flood->receivers, to);
    return NULL;
}

static const char *spread(struct flood *flood, const struct device_port *entry)
{
    const struct device *device = entry->device;
    uint64_t top = ib_get(device->switch_info, SI_MFT_TOP);
    const char *fault = NULL;

    if (flood->passed[device->index])
        return complain(flood->fabric, "MLID 0x%x passes %s twice", flood->mlid, device->name);
    flood->passed[device->index] = true;
    if (top && flood->mlid > top)
        return NULL;
    for (unsigned number = 0; number <= device->n_ports && !fault; number++)
        if (number != entry->number && device_multicasts(device, flood->mlid, number))
            fault = send_copy(flood, &device->ports[number]);
    return fault;
}

static const char *flood_from(struct flood *flood, struct device_port *const *members, size_t n,
                              const struct device_port *sender, bool exactly)
{
    const char *fault = sender->number ? send_copy(flood, sender) : spread(flood, sender);

    for (size_t i = 0; i < n && !fault; i++) {
        bool received = members[i] == sender;

        for_each_item (receiver, &flood->receivers)
            received |= *receiver == members[i];
        if (!received)
            fault = complain(flood->fabric, "MLID 0x%x does not get from %s/%u to %s/%u",
                             flood->mlid, NAME(sender), NAME(members[i]));
    }
    if (!fault && exactly && flood->receivers.n >= n)
        fault = complain(flood->fabric, "MLID 0x%x reaches a port that is no member", flood->mlid);
    return fault;
}

const char *fabric_check_multicast(struct device_port *const *members, size_t n, unsigned mlid,
                                   bool exactly)
{
    const char *fault = NULL;

    for (size_t i = 0; i < n && !fault; i++) {
        struct fabric *fabric = members[i]->device->fabric;
        struct flood flood = {fabric, mlid, xcalloc(fabric->devices.n, sizeof(bool)), {0}};

        fault = flood_from(&flood, members, n, members[i], exactly);
        array_free(&flood.receivers);
        free(flood.passed);
    }
    return fault;
}

bool fabric_multicasts(const struct device_port *from, const struct device_port *to, unsigned mlid)
{
    struct fabric *fabric = from->device->fabric;
    struct flood flood = {fabric, mlid, xcalloc(fabric->devices.n, sizeof(bool)), {0}};
    bool arrives = !flood_from(&flood, &(struct device_port *){end_port_of(to)}, 1, from, false);

    array_free(&flood.receivers);
    free(flood.passed);
    return arrives;
}
