/* An operator who gives commands throughout a storm. Afterwards, those that the history holds are
 * replayed on a model, which the rows and the hosts' own tables must then match. */
#include "storm/world.h"

#include "sim/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MODELLED_HOSTS = 64 };

struct given {
    struct sim_answer answer;
    enum command_verb verb;
    unsigned tenant;
    uint64_t hosts;             /* A bit for each; none removes the partition. */
    const struct given *undone; /* By a revert. */
    bool in_history;
    uint64_t gained, lost; /* In the replay. */
};

/* Its own stream of numbers, so that a seed is the same storm with commands or without. */
static unsigned draw(struct storm *storm, size_t limit)
{
    return random_below(&storm->operator_random, (uint32_t)limit);
}

static size_t n_modelled(const struct storm *storm)
{
    return MIN(storm->hosts.n, (size_t)MODELLED_HOSTS);
}

static void choose_members(struct storm *storm, struct given *given, struct command *command)
{
    given->tenant = draw(storm, COMMAND_TENANTS);
    command->partition.pkey = (uint16_t)(FIRST_TENANT_PKEY + TENANTS + given->tenant);
    command->partition.may_be_absent = true;
    command->partition.settings.ipoib = command->verb == COMMAND_PARTITION_ADD && given->tenant;
    for (unsigned n = draw(storm, 4); n > 0; n--) {
        size_t host = draw(storm, n_modelled(storm));

        given->hosts |= UINT64_C(1) << host;
        array_push(
            &command->partition.members,
            (struct command_member){storm->hosts.items[host]->ports[1].guid, MEMBER_FULL, false});
    }
}

/* After a restore or a split, another command may have the same number in another history. */
static void choose_change(struct storm *storm, struct sim_sm *sm, struct given *given,
                          struct command *command)
{
    size_t serial = draw(storm, storm->given.n);

    given->undone = storm->given.items[serial];
    given->tenant = given->undone->tenant;
    command->change =
        sim_sql_int(sm, "SELECT ifnull(max(id), 0) FROM changes WHERE why = '%zu'", serial);
}

static struct given *enter(struct storm *storm, struct command *command)
{
    struct given *given = xcalloc(1, sizeof(*given));

    given->verb = command->verb;
    snprintf(command->why, sizeof(command->why), "%zu", storm->given.n);
    array_push(&storm->given, given);
    return given;
}

static bool is_disabled(const struct device_port *port)
{
    return ib_get(port->info, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED;
}

static void enable_all(struct storm *storm, struct sim_sm *sm)
{
    for_each_item (device, &storm->switches)
        for (unsigned number = 1; number <= (*device)->n_ports; number++) {
            struct command command = {COMMAND_ENABLE, .node_guid = (*device)->guid,
                                      .port = (uint8_t)number};

            if (is_disabled(&(*device)->ports[number]))
                sim_submit(sm, &command, &enter(storm, &command)->answer);
        }
}

void commands_reunite_pair(struct storm *storm)
{
    struct reach reach = fabric_reach(storm->sms[0]->port);
    bool apart = !reach_has_port(&reach, storm->sms[1]->port);

    reach_free(&reach);
    for (unsigned i = 0; apart && i < PAIR; i++)
        if (storm->sms[i]->life == SIM_RUNNING)
            enable_all(storm, storm->sms[i]);
    if (apart)
        sim_run(storm->sim, SECONDS(30));
}

void commands_give(struct storm *storm)
{
    static const enum command_verb verbs[] = {COMMAND_PARTITION_ADD,
                                              COMMAND_PARTITION_ADD,
                                              COMMAND_PARTITION_ADD,
                                              COMMAND_PARTITION_ADD,
                                              COMMAND_PARTITION_REMOVE,
                                              COMMAND_PARTITION_REMOVE,
                                              COMMAND_REVERT,
                                              COMMAND_REVERT,
                                              COMMAND_DRAIN,
                                              COMMAND_UNDRAIN,
                                              COMMAND_DISABLE,
                                              COMMAND_DISABLE,
                                              COMMAND_ENABLE,
                                              COMMAND_SWEEP,
                                              COMMAND_HANDOVER};

    for (unsigned n = storm->sim->seed % 3 == 2 ? draw(storm, 3) : 0; n > 0; n--) {
        struct sim_sm *master = sim_master(storm->sim);
        struct sim_sm *sm = master && draw(storm, 4) ? master : storm->sms[draw(storm, PAIR)];
        struct command command = {.verb = verbs[draw(storm, COUNT_OF(verbs))]};

        if (sm->life != SIM_RUNNING || sm->owner_stuck)
            continue;
        struct given *given = enter(storm, &command);

        if (command.verb == COMMAND_PARTITION_ADD || command.verb == COMMAND_PARTITION_REMOVE)
            choose_members(storm, given, &command);
        else if (command.verb == COMMAND_REVERT && sm == master)
            choose_change(storm, sm, given, &command);
        command.node_guid = storm->switches.items[draw(storm, 2) % storm->switches.n]->guid;
        command.port = (uint8_t)(2 + draw(storm, 3));
        sim_submit(sm, &command, &given->answer);
        command_free(&command);
        sim_run(storm->sim, draw(storm, 2) * draw(storm, 64u << draw(storm, 10)));
    }
}

static void replay(struct given *given, uint64_t members[COMMAND_TENANTS])
{
    uint64_t *now = &members[given->tenant], before = *now;

    if (given->verb == COMMAND_PARTITION_ADD)
        *now |= given->hosts;
    else if (given->verb == COMMAND_PARTITION_REMOVE)
        *now = given->hosts ? before & ~given->hosts : 0;
    else if (given->undone)
        *now = (before & ~given->undone->gained) | given->undone->lost;
    given->gained = *now & ~before;
    given->lost = before & ~*now;
}

static void replay_history(struct storm *storm, struct sim_sm *master,
                           uint64_t members[COMMAND_TENANTS])
{
    char *rows =
        xstrdup(sim_sql(master, "SELECT id, why FROM changes WHERE who NOTNULL ORDER BY id"));
    char *rest = NULL;

    for (char *row = strtok_r(rows, "\n", &rest); row; row = strtok_r(NULL, "\n", &rest)) {
        int64_t change = strtoll(row, &row, 10);
        struct given *given = storm->given.items[strtoul(row + 1, NULL, 10)];
        const struct command_result *result = &given->answer.result;

        if (given->in_history || result->outcome > COMMAND_IN_DOUBT ||
            (result->outcome != COMMAND_IN_DOUBT && result->change != change))
            sim_fail(storm->sim, "change %" PRId64 " is a command that was answered: %s: %s",
                     change, command_outcome_name(result->outcome), result->text);
        given->in_history = true;
        replay(given, members);
    }
    free(rows);
}

static void check_answers(struct storm *storm)
{
    for_each_item (given, &storm->given) {
        const struct command_result *result = &(*given)->answer.result;
        bool must_last = result->standby == COMMAND_ON_STANDBY
                             ? !has_trouble(storm, TROUBLE_OLD_COPIES)
                             : !storm->memory_divided;

        if (!(*given)->answer.given)
            sim_fail(storm->sim, "a command was never answered");
        if (result->change && must_last && !(*given)->in_history)
            sim_fail(storm->sim, "change %" PRId64 " is lost: %s", result->change, result->text);
    }
}

static bool holds_key(const struct device_port *port, unsigned key)
{
    for (unsigned index = 0; index < port_pkey_capacity(port); index++)
        if (port_pkey(port, index) == (key | IB_PKEY_FULL))
            return true;
    return false;
}

static void check_members(struct storm *storm, struct sim_sm *master, unsigned key,
                          uint64_t members)
{
    const struct subnet *subnet = sm_subnet(master->core);
    struct reach reach = fabric_reach(master->port);

    for (size_t host = 0; host < n_modelled(storm); host++) {
        const struct device_port *port = &storm->hosts.items[host]->ports[1];
        bool is_member = members >> host & 1;
        bool is_held =
            subnet_find_note(subnet, NOTE_KEYS_HELD, subnet_find_port(subnet, port->guid));

        if (is_member != (edits_member(&subnet->edits, port->guid, (uint16_t)key) != NULL))
            sim_fail(storm->sim, "the edits and the history differ on %s in partition 0x%x",
                     port->device->name, key);
        if (!is_held && reach_has_port(&reach, port) && is_member != holds_key(port, key))
            sim_fail(storm->sim, "%s %s P_Key 0x%x", port->device->name,
                     is_member ? "lacks" : "still holds", key);
    }
    reach_free(&reach);
}

/* Each cable that the policy disables is down, and no other port is left Disabled. A database that
 * has lost its history, or a Set over a moved cable, leaves ports that are nobody's. */
static void check_disabled_ports(struct storm *storm, struct sim_sm *master)
{
    const struct subnet *subnet = sm_subnet(master->core);
    bool all_are_ours = !storm->memory_divided && !storm->cables_moved;

    for_each_item (device, &storm->switches) {
        const struct node *node = subnet_node(subnet, subnet_find_node(subnet, (*device)->guid));

        for (unsigned number = 1; node && node->present && number <= node->n_ports; number++) {
            const uint8_t *info = (*device)->ports[number].info;
            struct port_ref ref = {node->id, (uint8_t)number},
                            peer = node->ports[number].cable.peer;
            bool is_named = edits_hardware(&subnet->edits, EDIT_DISABLE, node->guid, number);

            if (is_named && ib_get(info, PI_STATE) != IB_DOWN &&
                !subnet_find_note(subnet, NOTE_DISABLE_UNMET, ref))
                sim_fail(storm->sim, "%s/%u is up, though disabled", (*device)->name, number);
            if (all_are_ours && is_disabled(&(*device)->ports[number]) && !is_named &&
                !(peer.node && edits_hardware(&subnet->edits, EDIT_DISABLE,
                                              subnet_node(subnet, peer.node)->guid, peer.port)))
                sim_fail(storm->sim, "%s/%u is left Disabled", (*device)->name, number);
        }
    }
}

void commands_check(struct storm *storm, struct sim_sm *master)
{
    uint64_t members[COMMAND_TENANTS] = {0};

    replay_history(storm, master, members);
    check_answers(storm);
    check_disabled_ports(storm, master);
    for (unsigned tenant = 0; tenant < COMMAND_TENANTS; tenant++)
        check_members(storm, master, FIRST_TENANT_PKEY + TENANTS + tenant, members[tenant]);
    for_each_item (given, &storm->given)
        free(*given);
    array_free(&storm->given);
}
