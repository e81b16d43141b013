#include "storm/floating.h"

bool floating_is_offered(const struct storm *storm, unsigned sm)
{
    uint64_t seed = storm->sim->seed;

    return seed % 5 < 2 || (seed % 20 == 2 && seed / 20 % PAIR == sm);
}

static bool both_offer(const struct storm *storm)
{
    return floating_is_offered(storm, 0) && floating_is_offered(storm, 1);
}

/* An SM cannot know that a partner which is out of reach has not been given the option too. */
bool floating_may_move_lid(const struct storm *storm, const struct device_port *port)
{
    unsigned sm = port == storm->sms[1]->port;

    return port == storm->sms[sm]->port && floating_is_offered(storm, sm) &&
           (both_offer(storm) || sim_logged(storm->sim, "takes the spare LID"));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a storm's fabric has switches. */
static bool traffic_reaches(const struct device *from, const struct device *to, bool *seen)
{
    seen[from->index] = true;
    for (unsigned number = 1; number <= from->n_ports; number++) {
        const struct device_port *port = &from->ports[number];

        if (port->peer && port_is_active(port) && port_is_active(port->peer) &&
            !seen[port->peer->device->index] && traffic_reaches(port->peer->device, to, seen))
            return true;
    }
    return from == to;
}

void floating_check(struct storm *storm)
{
    const struct device_port *a = storm->sms[0]->port, *b = storm->sms[1]->port;
    uint64_t lid = port_get(a, PI_LID);

    /* For a moment both have the other LID, which nobody is sending to. */
    if (!both_offer(storm) || !lid || lid != port_get(b, PI_LID) ||
        (lid != port_get(a, PI_SM_LID) && lid != port_get(b, PI_SM_LID)))
        return;
    bool *seen = xcalloc(storm->fabric->devices.n, sizeof(*seen));
    bool connected = traffic_reaches(a->device, b->device, seen);

    free(seen);
    if (connected)
        sim_fail(storm->sim, "%s and %s are both Active on the SM LID %u", a->device->name,
                 b->device->name, (unsigned)lid);
}
