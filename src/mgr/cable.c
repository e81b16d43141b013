#include "sqlsm/mgr/cable.h"

#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <string.h>

/* Each spell of damping is twice as long as the last, until a quiet hour wipes the slate. */
enum { FLAP_WINDOW_MS = 60000, FIRST_SPELL_MS = 60000, MOST_DOUBLINGS = 6, QUIET_MS = 3600000 };
/* A host's link drops several times in one boot: at the shutdown, and as firmware and then the
 * driver take the adapter. So a slow flap is ten losses in a row, of which every three fall within
 * STEADY_MS. A note about flapping ends after that long without a loss. */
enum { STEADY_MS = 15 * 60000, SLOW_FLAP_LEVEL = 8 };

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

static bool is_at_switch(const struct subnet *subnet, struct port_ref end)
{
    return subnet_node(subnet, end.node)->type == IB_SWITCH;
}

static bool lost_thrice_within(const struct cable *cable, int64_t window_ms)
{
    return cable->lost_at_ms[2] && cable->lost_at_ms[0] - cable->lost_at_ms[2] <= window_ms;
}

/* No route can avoid such a cable, so all that is left is to say so: on the host's port, if any. */
static void note_flapping(struct subnet *subnet, struct port_ref end, struct port_ref peer,
                          const char *how_often, int64_t now_at_ms)
{
    bool on_peer = is_at_switch(subnet, end) && !is_at_switch(subnet, peer);
    struct port_ref near = on_peer ? peer : end, far = on_peer ? end : peer;

    if (subnet_find_note(subnet, NOTE_FLAPPING_CABLE, near) ||
        subnet_find_note(subnet, NOTE_FLAPPING_CABLE, far))
        return;
    subnet_note(subnet, NOTE_FLAPPING_CABLE, near, now_at_ms,
                "the cable to %s was lost %s; reseat or replace it", port_label(subnet, far).text,
                how_often);
    log_warn("cable %s - %s was lost %s, and is not kept out of the routes; reseat or replace it",
             port_label(subnet, far).text, port_label(subnet, near).text, how_often);
}

static void count_loss(struct cable *cable, int64_t now_at_ms)
{
    if (now_at_ms - MAX(cable->lost_at_ms[0], cable->damped_until_at_ms) > QUIET_MS)
        cable->damp_level = 0;
    memmove(&cable->lost_at_ms[1], &cable->lost_at_ms[0], 2 * sizeof(cable->lost_at_ms[0]));
    cable->lost_at_ms[0] = now_at_ms;
    cable->losses++;
}

static bool can_be_avoided(const struct subnet *subnet, struct port_ref end, struct port_ref peer)
{
    return has_other_switch_cable(subnet, end) && has_other_switch_cable(subnet, peer);
}

static void damp(const struct subnet *subnet, struct port_ref end, struct cable *cable,
                 const char *why, int64_t now_at_ms)
{
    cable->damp_level = (uint8_t)MIN(cable->damp_level + !cable->damped, MOST_DOUBLINGS + 1);
    int64_t spell_ms = (int64_t)FIRST_SPELL_MS << (MAX(cable->damp_level, 1) - 1);

    if (!cable->damped)
        log_warn("cable %s - %s %s, and is kept out of the routes until it has been steady for "
                 "%" PRId64 " s; reseat or replace it",
                 port_label(subnet, end).text, port_label(subnet, cable->peer).text, why,
                 spell_ms / 1000);
    cable->damped = true;
    cable->damped_until_at_ms = now_at_ms + spell_ms;
}

static void lose(struct subnet *subnet, struct port_ref end, int64_t now_at_ms, bool may_damp)
{
    struct cable cable = subnet_port(subnet, end)->cable;

    if (!cable.live)
        return;
    count_loss(&cable, now_at_ms);
    cable.live = false;
    bool flaps = lost_thrice_within(&cable, FLAP_WINDOW_MS);
    bool to_host = !is_at_switch(subnet, end) || !is_at_switch(subnet, cable.peer);

    if (to_host)
        cable.damp_level = lost_thrice_within(&cable, STEADY_MS)
                               ? (uint8_t)MIN(cable.damp_level + 1, SLOW_FLAP_LEVEL)
                               : 0;
    if (may_damp && (flaps || cable.damped) && can_be_avoided(subnet, end, cable.peer)) {
        damp(subnet, end, &cable, "was lost three times in a minute", now_at_ms);
    } else if (!cable.damped && (flaps || (to_host && cable.damp_level == SLOW_FLAP_LEVEL))) {
        note_flapping(subnet, end, cable.peer,
                      flaps ? "three times in a minute" : "ten times, minutes apart", now_at_ms);
    }
    subnet_set_cable(subnet, end, cable);
}

void cable_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms)
{
    lose(subnet, end, now_at_ms, true);
}

void cable_seen_lost(struct subnet *subnet, struct port_ref end, int64_t now_at_ms)
{
    lose(subnet, end, now_at_ms, false);
}

/* The slower end's, as the router has it. */
static unsigned cable_mbps(const struct subnet *subnet, struct port_ref end)
{
    struct port_ref peer = subnet_port(subnet, end)->cable.peer;

    return MIN(node_link_rate(subnet_node(subnet, end.node), end.port).mbps,
               node_link_rate(subnet_node(subnet, peer.node), peer.port).mbps);
}

struct rate_watch {
    struct subnet *subnet;
    const struct subnet *before;
    int64_t now_at_ms;
};

/* A link that retrains to another rate is unsound, so three losses count over a longer time. The
 * rate of one that was seen down is gone, but not the best that it has had. */
static void watch_rate(const struct rate_watch *watch, struct port_ref end)
{
    const struct cable *was = &subnet_port(watch->before, end)->cable;
    struct cable cable = subnet_port(watch->subnet, end)->cable;

    if (!cable.live || !port_ref_equal(was->peer, cable.peer) ||
        !is_at_switch(watch->subnet, cable.peer))
        return;
    unsigned old_mbps = was->live ? cable_mbps(watch->before, end) : was->best_mbps;
    unsigned mbps = cable_mbps(watch->subnet, end);

    if (!old_mbps || !mbps || old_mbps == mbps)
        return;
    if (was->live && cable.losses == was->losses)
        count_loss(&cable, watch->now_at_ms);
    bool flaps = cable.lost_at_ms[2] && watch->now_at_ms - cable.lost_at_ms[2] <= STEADY_MS;

    if ((cable.damped || flaps) && can_be_avoided(watch->subnet, end, cable.peer))
        damp(watch->subnet, end, &cable, "keeps changing its rate", watch->now_at_ms);
    if (cable.damped || cable.losses != subnet_port(watch->subnet, end)->cable.losses)
        subnet_set_cable(watch->subnet, end, cable);
}

static void watch_rates_of_node(void *watch, size_t id, const void *old_node, const void *new_node)
{
    const struct node *old = old_node, *node = new_node;

    if (!old || !node || node->type != IB_SWITCH || old->n_ports != node->n_ports)
        return;
    for (unsigned port = 1; port <= node->n_ports; port++)
        if (memcmp(old->ports[port].info, node->ports[port].info, IB_SMP_DATA_SIZE) != 0)
            watch_rate(watch, (struct port_ref){(node_id)id, (uint8_t)port});
}

void cable_watch_rates(struct subnet *subnet, const struct subnet *before, int64_t now_at_ms)
{
    const struct cow_vec *nodes = cow_retain(subnet->nodes);

    cow_vec_diff(before->nodes, nodes, watch_rates_of_node,
                 &(struct rate_watch){subnet, before, now_at_ms});
    cow_release(nodes);
}

/* Returns when the next note will end, or 0. */
static int64_t end_notes_of_steady_cables(struct subnet *subnet, int64_t now_at_ms)
{
    const struct cow_map *notes = cow_retain(subnet->notes);
    int64_t next_at_ms = 0;

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind != NOTE_FLAPPING_CABLE)
            continue;
        int64_t end_at_ms = subnet_port(subnet, note->port)->cable.lost_at_ms[0] + STEADY_MS;

        if (end_at_ms <= now_at_ms)
            subnet_clear_note(subnet, NOTE_FLAPPING_CABLE, note->port);
        else if (!next_at_ms || end_at_ms < next_at_ms)
            next_at_ms = end_at_ms;
    }
    cow_release(notes);
    return next_at_ms;
}

int64_t cable_undamp(struct subnet *subnet, int64_t now_at_ms)
{
    int64_t next_at_ms = end_notes_of_steady_cables(subnet, now_at_ms);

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
