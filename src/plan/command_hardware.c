/* drain, undrain, retire, disable and enable. */
#include "command_parts.h"

#include "sqlsm/base/collector.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/drain.h"

#include <inttypes.h>
#include <string.h>

static bool find_target(const struct subnet *subnet, const struct command *command,
                        struct port_ref *target, struct command_result *result)
{
    *target = (struct port_ref){subnet_find_node(subnet, command->node_guid), command->port};
    if (!target->node)
        return command_refuse(result, COMMAND_NOT_FOUND, "no node has the GUID 0x%016" PRIx64,
                              command->node_guid);
    return subnet_port(subnet, *target) ||
           command_refuse(result, COMMAND_NOT_FOUND, "%s has no port %u",
                          node_label(subnet_node(subnet, target->node)).text, command->port);
}

/* Either end names a cable. */
static const struct hardware_edit *find_row(const struct subnet *subnet,
                                            enum hardware_edit_kind kind, struct port_ref target)
{
    struct port_ref peer = subnet_port(subnet, target)->cable.peer;
    const struct hardware_edit *row =
        edits_hardware(&subnet->edits, kind, subnet_node(subnet, target.node)->guid, target.port);

    if (row || !target.port || !peer.node)
        return row;
    return edits_hardware(&subnet->edits, kind, subnet_node(subnet, peer.node)->guid, peer.port);
}

static bool remove_rows(struct subnet *subnet, enum hardware_edit_kind kind, struct port_ref target)
{
    bool removed = false;

    for (const struct hardware_edit *row; (row = find_row(subnet, kind, target)); removed = true)
        cow_map_remove(&subnet->edits.hardware, hardware_edit_key(kind, row->node_guid, row->port));
    return removed;
}

/* A person's row replaces the SM's own, and a new reason an old one. Returns whether it was put. */
static bool put_row(struct subnet *subnet, enum hardware_edit_kind kind,
                    const struct command *command, struct port_ref target)
{
    const struct hardware_edit *old = find_row(subnet, kind, target);
    bool automatic = command->who.uid == COMMAND_BY_SM;
    char reason[4 * COMMAND_WHY_SIZE];

    text_printable(reason, sizeof(reason), command->why, sizeof(command->why));
    if (old && (automatic || (!old->automatic &&
                              (!*reason || strcmp(reason, (const char *)old->reason->bytes) == 0))))
        return false;
    struct hardware_edit *row = hardware_edit_new();

    remove_rows(subnet, kind, target);
    row->kind = kind;
    row->node_guid = command->node_guid;
    row->port = command->port;
    row->automatic = automatic;
    row->reason = blob_new(reason, strlen(reason));
    cow_replace(
        &cow_map_put(&subnet->edits.hardware, hardware_edit_key(kind, row->node_guid, row->port))
             ->object,
        row);
    return true;
}

static unsigned count_collector_drains(const struct edits *edits)
{
    unsigned n = 0;

    for_each_entry (entry, edits->hardware) {
        const struct hardware_edit *row = entry->object;

        n += row->kind == EDIT_DRAIN && is_collector_reason((const char *)row->reason->bytes);
    }
    return n;
}

bool plan_drain(struct subnet *subnet, const struct command_case *what,
                struct command_result *result)
{
    struct port_ref target;

    if (!find_target(subnet, what->command, &target, result))
        return false;
    const char *why = drain_why_not(subnet, target);

    if (why)
        return command_refuse(result, COMMAND_INVALID, "%s cannot be drained: %s",
                              port_or_node_label(subnet, target).text, why);
    unsigned limit = what->config->options.diagnosis.drain_limit;

    if (is_collector_drain(what->command) && count_collector_drains(&subnet->edits) >= limit)
        return command_refuse(result, COMMAND_CONFLICT,
                              "bad_cable_drain_limit is %u, which leaves no room to drain %s",
                              limit, port_or_node_label(subnet, target).text);
    if (put_row(subnet, EDIT_DRAIN, what->command, target))
        command_say(result, "drained %s", port_or_node_label(subnet, target).text);
    else
        command_say(result, "%s is already drained", port_or_node_label(subnet, target).text);
    return true;
}

bool plan_undrain(struct subnet *subnet, const struct command_case *what,
                  struct command_result *result)
{
    struct port_ref target;

    if (!find_target(subnet, what->command, &target, result))
        return false;
    struct label label = port_or_node_label(subnet, target);
    unsigned line = drain_line_for(subnet, what->config, target);

    if (line)
        return command_refuse(result, COMMAND_CONFLICT,
                              "%s:%u drains %s; a command cannot undo what a file says",
                              command_file_path(what->config, DOCUMENT_DRAIN), line, label.text);
    if (remove_rows(subnet, EDIT_DRAIN, target))
        command_say(result, "undrained %s", label.text);
    if (remove_rows(subnet, EDIT_RETIRE, target))
        command_say(result, "%s will not be retired", label.text);
    if (!result->text[0])
        command_say(result, "%s is not drained", label.text);
    if (target.port && subnet_node(subnet, target.node)->drained)
        command_say(result, "its switch is still drained as a whole");
    return true;
}

bool plan_retire(struct subnet *subnet, const struct command_case *what,
                 struct command_result *result)
{
    struct port_ref target;

    if (!find_target(subnet, what->command, &target, result))
        return false;
    const struct cable *cable = &subnet_port(subnet, target)->cable;
    struct label label = port_or_node_label(subnet, target);
    const char *cable_at = target.port ? "the cable at " : "";

    if (target.port && !cable->peer.node)
        return command_refuse(result, COMMAND_NOT_FOUND, "no cable is known at %s", label.text);
    put_row(subnet, EDIT_RETIRE, what->command, target);
    if (target.port ? cable->live : subnet_node(subnet, target.node)->present)
        command_say(result, "%s%s is in the fabric, and will be retired as soon as it is missing",
                    cable_at, label.text);
    else
        command_say(result, "retired %s%s", cable_at, label.text);
    return true;
}

static bool find_port(const struct subnet *subnet, const struct command *command,
                      struct port_ref *target, struct command_result *result)
{
    return find_target(subnet, command, target, result) &&
           (target->port || command_refuse(result, COMMAND_INVALID, "%s needs a port, from 1",
                                           command_verb_name(command->verb)));
}

bool plan_disable(struct subnet *subnet, const struct command_case *what,
                  struct command_result *result)
{
    struct port_ref target;

    if (!find_port(subnet, what->command, &target, result))
        return false;
    if (put_row(subnet, EDIT_DISABLE, what->command, target))
        command_say(result, "disabled %s", port_or_node_label(subnet, target).text);
    else
        command_say(result, "%s is already disabled", port_or_node_label(subnet, target).text);
    return true;
}

bool plan_enable(struct subnet *subnet, const struct command_case *what,
                 struct command_result *result)
{
    struct port_ref target;

    if (!find_port(subnet, what->command, &target, result))
        return false;
    if (remove_rows(subnet, EDIT_DISABLE, target) || !subnet_port(subnet, target)->cable.live)
        command_say(result, "enabled %s", port_or_node_label(subnet, target).text);
    else
        command_say(result, "%s is not disabled", port_or_node_label(subnet, target).text);
    return true;
}

bool plan_command_enables(struct subnet *subnet, const struct command *command, int64_t now_at_ms)
{
    struct port_ref target = {subnet_find_node(subnet, command->node_guid), command->port};

    if (command->verb != COMMAND_ENABLE || subnet_port(subnet, target)->cable.live)
        return false;
    disable_ask_enabling(subnet, target, now_at_ms);
    return true;
}
