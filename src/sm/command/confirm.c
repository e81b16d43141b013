/* What the fabric has not confirmed of a command, once its round has ended. */
#include "parts.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/partitions.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/pkey.h"

#include <inttypes.h>
#include <stdio.h>

struct check {
    const struct sm *sm;
    struct command_result *result;
    const struct cow_map *listed, *members; /* By packed port; by GUID and key. */
    bool concerns_routes;
};

static void add_port(struct check *check, struct port_ref ref, const char *reason)
{
    const struct subnet *subnet = check->sm->subnet;
    const struct node *node = subnet_node(subnet, ref.node);
    struct command_port port = {.node_guid = node->guid, .port = ref.port};

    if (cow_map_put(&check->listed, (struct cow_key){0, port_ref_pack(ref)})->value++)
        return;
    snprintf(port.label, sizeof(port.label), "%s", port_or_node_label(subnet, ref).text);
    text_append(port.reason, sizeof(port.reason), "%s", reason);
    array_push(&check->result->unconfirmed, port);
}

/* With key 0, for any of the port's keys. */
static bool lacks_room(const struct pkey_claims *claims, uint16_t key)
{
    for (size_t i = 0; i < claims->n; i++)
        if ((!key || claims->items[i].key == key) && claims->items[i].membership != MEMBER_NONE &&
            claims->items[i].index == PKEY_NO_INDEX)
            return true;
    return false;
}

static void check_keys(struct check *check, struct port_ref ref, uint16_t key)
{
    const struct sm *sm = check->sm;
    const struct port *port = subnet_port(sm->subnet, ref);

    if (subnet_find_note(sm->subnet, NOTE_KEYS_HELD, ref))
        add_port(check, ref, "its P_Keys are held as they are until a reload; see `smq problems`");
    else if (port->pkeys && lacks_room(port->pkeys, key))
        add_port(check, ref, "its P_Key table is full");
    else if (!port->pkeys || !pkey_is_installed(sm->subnet, sm->config, ref))
        add_port(check, ref, "it has not taken its P_Key table");
    if (ref.port && port->cable.live &&
        !pkey_is_installed(sm->subnet, sm->config, port->cable.peer))
        add_port(check, port->cable.peer, "it has not taken its P_Key table");
}

static void note_member(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    cow_map_put(&((struct check *)context)->members, (new ? new : old)->key);
}

static void check_members(struct check *check, const struct order *order)
{
    const struct subnet *subnet = check->sm->subnet;

    cow_map_diff(order->edits_before.members, order->edits_after.members, note_member, check);
    /* One that changes nothing may be a second try. */
    for_each_item (member, &order->command.partition.members)
        cow_map_put(&check->members, (struct cow_key){member->guid, order->result.pkey});
    for_each_entry (entry, check->members) {
        uint64_t guid = entry->key.high;
        uint16_t key = (uint16_t)entry->key.low;
        struct port_ref ref = subnet_find_port(subnet, guid);

        if (ref.node && subnet_port(subnet, ref)->guid == guid &&
            node_port_present(subnet_node(subnet, ref.node), ref.port))
            check_keys(check, ref, key);
        else
            check->result->n_absent += edits_member(&subnet->edits, guid, key) != NULL;
    }
}

/* After a Set that failed, its table is unknown, and may hold any key that it has had. */
static bool may_hold(const struct node *node, unsigned number, uint16_t key)
{
    const struct pkey_claims *installed = pkey_installed(node, number);
    const struct pkey_claims *claims = installed ? installed : node->ports[number].pkeys;
    bool holds = false;

    for (size_t i = 0; claims && i < claims->n; i++)
        holds |= claims->items[i].key == key;
    cow_release(installed);
    return holds;
}

static bool is_granted(const struct sm *sm, const struct node *node, unsigned number, uint16_t key)
{
    const struct partition_rules *rules = sm->config->partitions;
    uint64_t guid = node->ports[number].guid;
    struct partition_port port = {guid, node->type,
                                  guid == sm->env.port_guid || guid == sm->pair.partner_guid};

    for (size_t rule = 0; rule < rules->n; rule++)
        if (pkey_of_rule(sm->subnet, rule) == key)
            return partition_membership(rules, rule, port) != MEMBER_NONE;
    return false;
}

/* A former member that has kept the key can reach the new ones. Only a noted port can have. */
static void check_former_members(struct check *check, uint16_t key)
{
    for_each_entry (entry, check->sm->subnet->notes) {
        const struct note *note = entry->object;
        const struct node *node = subnet_node(check->sm->subnet, note->port.node);

        if (!node || (note->kind != NOTE_REFUSES_SETS && note->kind != NOTE_KEYS_HELD))
            continue;
        for_each_port (number, node)
            if (node_is_end_port(node, number) && node_port_present(node, number) &&
                may_hold(node, number, key) && !is_granted(check->sm, node, number, key))
                add_port(check, (struct port_ref){node->id, (uint8_t)number},
                         "it is no member, but may still hold the P_Key");
    }
}

static void check_every_port(struct check *check)
{
    for_each_node (node, check->sm->subnet)
        for_each_port (number, node)
            if (node_is_end_port(node, number) && node_port_present(node, number))
                check_keys(check, (struct port_ref){node->id, (uint8_t)number}, 0);
}

static void check_drain(struct check *check, uint64_t node_guid, uint8_t port)
{
    const struct subnet *subnet = check->sm->subnet;
    struct port_ref ref = {subnet_find_node(subnet, node_guid), port};

    if (subnet_port(subnet, ref) &&
        (subnet_find_note(subnet, NOTE_DRAIN_UNMET, ref) ||
         (port && subnet_port(subnet, ref)->cable.peer.node &&
          subnet_find_note(subnet, NOTE_DRAIN_UNMET, subnet_port(subnet, ref)->cable.peer))))
        add_port(check, ref, "it is still in use: some host has no other way");
}

static void check_physical_state(struct check *check, uint64_t node_guid, uint8_t port)
{
    struct port_ref ref = {subnet_find_node(check->sm->subnet, node_guid), port};
    const char *reason = disable_unconfirmed(check->sm->subnet, ref);

    if (reason)
        add_port(check, ref, reason);
}

static void check_hardware(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct check *check = context;
    const struct hardware_edit *row = (new ? new : old)->object;

    check->concerns_routes |= row->kind != EDIT_RETIRE;
    if (row->kind == EDIT_DRAIN && new)
        check_drain(check, row->node_guid, row->port);
    if (row->kind == EDIT_DISABLE)
        check_physical_state(check, row->node_guid, row->port);
}

/* Any switch that takes no Sets may still hold the old routes. */
static void check_notes(struct check *check, const struct order *order)
{
    const struct subnet *subnet = check->sm->subnet;

    for_each_entry (entry, subnet->notes) {
        const struct note *note = entry->object;
        const struct node *node = subnet_node(subnet, note->port.node);

        if (!node || !node->present)
            continue;
        if (note->kind == NOTE_REFUSES_SETS &&
            (order->concerns_every_port || (check->concerns_routes && node->type == IB_SWITCH)))
            add_port(check, note->port, note->text);
        /* One drain may be met at the cost of another. */
        if (note->kind == NOTE_DRAIN_UNMET && note->noted_at_ms >= order->accepted_at_ms &&
            (order->concerns_every_port || check->concerns_routes))
            add_port(check, note->port, note->text);
        if (order->command.verb == COMMAND_SWEEP && note->kind == NOTE_SILENT_NODE)
            add_port(check, note->port, note->text);
    }
}

static bool lacks_broadcast_group(const struct subnet *subnet, uint16_t key)
{
    for_each_entry (entry, subnet->groups) {
        const struct mcast_group *group = entry->object;

        if (group->configured && (group->pkey & IB_PKEY_BASE) == key)
            return false;
    }
    return cow_map_find(subnet->partitions, (struct cow_key){0, key}) != NULL;
}

static void fall_short(struct command_result *result, const char *how)
{
    result->outcome = COMMAND_UNCONFIRMED;
    text_append(result->text, sizeof(result->text), "; but %s", how);
}

static size_t count_present(const struct subnet *subnet)
{
    size_t n = 0;

    for_each_node (node, subnet)
        n += node->present;
    return n;
}

void order_confirm(const struct sm *sm, struct order *order)
{
    const struct command *command = &order->command;
    struct command_result *result = &order->result;
    struct check check = {sm, result,
                          .concerns_routes =
                              command->verb == COMMAND_DRAIN || command->verb == COMMAND_UNDRAIN};

    if (command->verb == COMMAND_SWEEP)
        text_append(result->text, sizeof(result->text),
                    "swept %zu nodes, with %" PRIu64 " reads and %" PRIu64 " Sets",
                    count_present(sm->subnet), sm->n_reads - order->reads_before,
                    sm->n_sets - order->sets_before);
    check_members(&check, order);
    if (command->verb == COMMAND_PARTITION_ADD)
        check_former_members(&check, result->pkey);
    if (order->concerns_every_port)
        check_every_port(&check);
    cow_map_diff(order->edits_before.hardware, order->edits_after.hardware, check_hardware, &check);
    if (command->verb == COMMAND_DRAIN)
        check_drain(&check, command->node_guid, command->port);
    if (command->verb == COMMAND_DISABLE || command->verb == COMMAND_ENABLE)
        check_physical_state(&check, command->node_guid, command->port);
    check_notes(&check, order);
    if (result->unconfirmed.n)
        fall_short(result, "not every port has confirmed it");
    if (sm->unrouted && (check.concerns_routes || order->concerns_every_port))
        fall_short(result, "no engine can route the fabric");
    if (command->partition.settings.ipoib && lacks_broadcast_group(sm->subnet, result->pkey))
        fall_short(result, "no MLID is left for its broadcast group");
    cow_release(check.listed);
    cow_release(check.members);
}
