#include "sqlsm/mgr/cable.h"

#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <string.h>

/* Each spell of damping is twice as long as the last, until a quiet hour wipes the slate. */
enum { FLAP_WINDOW_MS = 60000, FIRST_SPELL_MS = 60000, MOST_DOUBLINGS = 6, QUIET_MS = 3600000 };

static bool has_other_switch_cable(const struct subnet *subnet, struct port_ref end)
{
    const struct node *node = subnet_node(subnet, end.node);

    for (unsigned port = 1; node->type == IB_SWITCH && port <= node->n_ports; port++) {
        const struct cable *cable = &node->ports[port].cable;

        if (port != end.port && cable->live && cable->peer.node != end.node &&
            subnet_node(subnet, cable->peer.node)->type == IB_SWITCH)
            return true;
    }
    return false;
}

void cable_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms)
{
    struct cable cable = subnet_port(subnet, end)->cable;

    if (!cable.live)
        return;
    if (now_at_ms - MAX(cable.lost_at_ms[0], cable.damped_until_at_ms) > QUIET_MS)
        cable.damp_level = 0;
    memmove(&cable.lost_at_ms[1], &cable.lost_at_ms[0], 2 * sizeof(cable.lost_at_ms[0]));
    cable.lost_at_ms[0] = now_at_ms;
    cable.live = false;
    cable.losses++;
    bool flaps = cable.lost_at_ms[2] && now_at_ms - cable.lost_at_ms[2] <= FLAP_WINDOW_MS;

    if ((flaps || cable.damped) && has_other_switch_cable(subnet, end) &&
        has_other_switch_cable(subnet, cable.peer)) {
        cable.damp_level = (uint8_t)MIN(cable.damp_level + !cable.damped, MOST_DOUBLINGS + 1);
        int64_t spell_ms = (int64_t)FIRST_SPELL_MS << (MAX(cable.damp_level, 1) - 1);

        if (!cable.damped)
            log_warn("cable %s - %s was lost three times in a minute, and is kept out of the "
                     "routes until it has been steady for %" PRId64 " s; reseat or replace it",
                     port_label(subnet, end).text, port_label(subnet, cable.peer).text,
                     spell_ms / 1000);
        cable.damped = true;
        cable.damped_until_at_ms = now_at_ms + spell_ms;
    }
    subnet_set_cable(subnet, end, cable);
}

int64_t cable_undamp(struct subnet *subnet, int64_t now_at_ms)
{
    int64_t next_at_ms = 0;

    for_each_switch (node, subnet)
        for_each_port (port, node) {
            struct port_ref end = {node->id, (uint8_t)port};
            const struct cable *old = &subnet_port(subnet, end)->cable;

            if (!old->damped)
                continue;
            struct cable cable = *old;

            if (cable.damped_until_at_ms > now_at_ms) {
                if (!next_at_ms || cable.damped_until_at_ms < next_at_ms)
                    next_at_ms = cable.damped_until_at_ms;
                continue;
            }
            cable.damped = false;
            subnet_set_cable(subnet, end, cable);
            log_info("cable %s - %s is no longer damped", port_label(subnet, end).text,
                     port_label(subnet, cable.peer).text);
        }
    return next_at_ms;
}
