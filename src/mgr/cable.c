#include "sqlsm/mgr/cable.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <string.h>

/* Each spell of damping is twice as long as the last, until a quiet hour wipes the slate. */
enum { FLAP_WINDOW_MS = 60000, FIRST_SPELL_MS = 60000, MOST_DOUBLINGS = 6, QUIET_MS = 3600000 };

#define AMBIGUOUS UINT32_MAX /* In place of a node's id. */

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

static struct cow_key called_key(const void *name, size_t length, bool present)
{
    return (struct cow_key){hash_bytes(0, name, length), present};
}

static void index_name(const struct cow_map **names, const struct node *node, const void *name,
                       size_t length)
{
    uint64_t *value = &cow_map_put(names, called_key(name, length, node->present))->value;

    *value = *value == 0 || *value == node->id ? node->id : AMBIGUOUS;
}

/* Nodes by name and presence; NULL if the drain file has only GUIDs. */
static const struct cow_map *index_names(const struct subnet *subnet,
                                         const struct drain_list *drain)
{
    const struct cow_map *names = NULL;
    bool needed = false;

    for (size_t i = 0; i < drain->n; i++)
        needed |= drain->entries[i].name != NULL;
    if (!needed)
        return NULL;
    for_each_node (node, subnet) {
        size_t length = strnlen((const char *)node->description, sizeof(node->description));

        while (length > 0 && node->description[length - 1] == ' ')
            length--;
        index_name(&names, node, node->description, length);
        if (node->name)
            index_name(&names, node, node->name->bytes, node->name->size);
    }
    return names;
}

/* A replacement often has its predecessor's name: draining means the one that is here, and
 * retiring the one that is not. */
static node_id find_node(const struct subnet *subnet, const struct cow_map *names,
                         const struct drain_entry *entry)
{
    if (!entry->name) {
        node_id id = subnet_find_node(subnet, entry->guid);

        return id ? id : subnet_find_port(subnet, entry->guid).node;
    }
    size_t length = strlen(entry->name);
    bool present = entry->kind != DRAIN_RETIRE_NODE;
    const struct cow_entry *found = cow_map_find(names, called_key(entry->name, length, present));

    if (!found)
        found = cow_map_find(names, called_key(entry->name, length, !present));
    return found ? (node_id)found->value : 0;
}

/* Why the line cannot be followed, or NULL. Retiring what is already forgotten is no fault. */
static const char *objection(const struct subnet *subnet, const struct drain_entry *entry,
                             struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);
    const struct port *port = subnet_port(subnet, ref);
    bool retiring = entry->kind == DRAIN_RETIRE_NODE || entry->kind == DRAIN_RETIRE_CABLE;

    if (ref.node == AMBIGUOUS)
        return "several nodes have that name; use a GUID";
    if (!node)
        return retiring ? NULL : "no such node is known";
    if (!port)
        return "the node has no such port";
    switch (entry->kind) {
    case DRAIN_SWITCH:
        return node->type != IB_SWITCH ? "the node is not a switch" : NULL;
    case DRAIN_RETIRE_NODE:
        return node->present ? "the node is in the fabric, and only a missing one is retired"
                             : NULL;
    case DRAIN_RETIRE_CABLE:
        return port->cable.live ? "the cable is up, and only a missing one is retired" : NULL;
    default:
        if (!port->cable.peer.node)
            return "no cable is known at that port";
        if (node->type != IB_SWITCH ||
            subnet_node(subnet, port->cable.peer.node)->type != IB_SWITCH)
            return "the cable stays in use, as draining it would strand a host";
        return NULL;
    }
}

/* `marks` maps a packed port to the reason for draining it; port 0 is a whole switch. */
static void mark(const struct cow_map **marks, struct port_ref ref, const char *reason)
{
    cow_replace(&cow_map_put(marks, (struct cow_key){0, port_ref_pack(ref)})->object,
                blob_new(reason, strlen(reason)));
}

static void follow_marks(struct subnet *subnet, node_id id, const struct cow_map *marks)
{
    for (unsigned number = 0; number <= subnet_node(subnet, id)->n_ports; number++) {
        struct port_ref ref = {id, (uint8_t)number};
        const struct blob *reason = cow_map_get(marks, (struct cow_key){0, port_ref_pack(ref)});
        const struct node *node = subnet_node(subnet, id);
        const struct port *port = &node->ports[number];

        if (number == 0 &&
            (node->drained != (reason != NULL) || !blob_equal(node->drain_reason, reason))) {
            struct node *edited = subnet_edit_node(subnet, id);

            edited->drained = reason != NULL;
            cow_replace(&edited->drain_reason, cow_retain(reason));
        } else if (number != 0 && (port->cable.drained != (reason != NULL) ||
                                   !blob_equal(port->drain_reason, reason))) {
            struct port *edited = subnet_edit_port(subnet, ref);

            edited->cable.drained = reason != NULL;
            cow_replace(&edited->drain_reason, cow_retain(reason));
        }
    }
}

static void note_objections(struct subnet *subnet, const char *objections, int64_t now_at_ms)
{
    const struct port_ref nowhere = {0};

    if (!objections[0])
        subnet_clear_note(subnet, NOTE_DRAIN_UNMET, nowhere);
    else if (subnet_note(subnet, NOTE_DRAIN_UNMET, nowhere, now_at_ms, "%s", objections))
        log_warn("lines of the drain file have no effect: %s", objections);
}

/* A built-in adapter goes with its switch. Left behind, it would pass for a missing host. */
static void retire_built_in(struct subnet *subnet, node_id id,
                            void (*retire)(void *context, node_id node), void *context)
{
    for (unsigned port = 1; port <= subnet_node(subnet, id)->n_ports; port++) {
        const struct node *peer =
            subnet_node(subnet, subnet_node(subnet, id)->ports[port].cable.peer.node);

        if (peer && !peer->present && node_is_built_in(subnet, peer))
            retire(context, peer->id);
    }
}

void cable_apply_drain(struct subnet *subnet, const struct config *config, int64_t now_at_ms,
                       void (*retire)(void *context, node_id node), void *context)
{
    const struct blob *path = config->documents[DOCUMENT_DRAIN]->path;
    const struct cow_map *names = index_names(subnet, config->drain), *marks = NULL;
    char objections[1024] = "";

    for (size_t i = 0; i < config->drain->n; i++) {
        const struct drain_entry *entry = &config->drain->entries[i];
        bool is_cable = entry->kind == DRAIN_CABLE || entry->kind == DRAIN_RETIRE_CABLE;
        struct port_ref ref = {find_node(subnet, names, entry),
                               is_cable ? (uint8_t)entry->port : 0};
        const char *why = objection(subnet, entry, ref);

        if (why)
            text_append(objections, sizeof(objections), "%s%s:%u: %s", objections[0] ? "; " : "",
                        path ? (const char *)path->bytes : "", entry->line, why);
        if (why || !subnet_node(subnet, ref.node))
            continue;
        struct port_ref peer = subnet_port(subnet, ref)->cable.peer;

        if (entry->kind == DRAIN_RETIRE_NODE) {
            log_info("%s is retired, and its LIDs are free",
                     node_label(subnet_node(subnet, ref.node)).text);
            retire_built_in(subnet, ref.node, retire, context);
            retire(context, ref.node);
        } else if (entry->kind == DRAIN_RETIRE_CABLE) {
            subnet_forget_cable(subnet, ref);
        } else {
            mark(&marks, ref, entry->reason);
            if (is_cable)
                mark(&marks, peer, entry->reason);
        }
    }
    for_each_node (node, subnet)
        follow_marks(subnet, node->id, marks);
    cow_release(names);
    cow_release(marks);
    note_objections(subnet, objections, now_at_ms);
}
