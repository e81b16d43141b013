#include "sqlsm/query/preview.h"

#include "sqlsm/base/status.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/plan/command.h"
#include "sqlsm/plan/guard.h"
#include "sqlsm/query/compare.h"
#include "sqlsm/subnet/reach.h"
#include "trial.h"

#include <inttypes.h>
#include <string.h>

static void judge_handover(const struct trial *trial, struct command_result *result)
{
    struct status_file status = {0};

    status_file_read(trial->session->db_file, &status);
    if (strcmp(status.replication, "in step") == 0)
        text_append(result->text, sizeof(result->text), "handover to 0x%016" PRIx64,
                    trial->partner_guid);
    else
        command_refuse(result, COMMAND_UNAVAILABLE, "no standby is in step");
}

/* Returns the configuration after the command, or NULL if it is refused. */
static const struct config *try_command(struct trial *trial, const struct command *command,
                                        const struct policy_change *reverted,
                                        struct command_result *result)
{
    if (subnet_is_observed(trial->before))
        command_refuse(result, COMMAND_UNAVAILABLE, "another SM manages this subnet");
    else if (command->verb == COMMAND_HANDOVER)
        judge_handover(trial, result);
    else if (command->verb == COMMAND_SWEEP)
        text_append(result->text, sizeof(result->text),
                    "reads the whole fabric; these figures leave out what that may find");
    if (result->outcome != COMMAND_DONE)
        return NULL;
    return plan_command(trial->after,
                        &(struct command_case){.command = command,
                                               .config = trial->in_force,
                                               .reverted = reverted,
                                               .now_at_ms = trial->session->now_at_ms},
                        result);
}

static void revive(struct subnet *subnet, struct port_ref end)
{
    struct port_ref peer = subnet_port(subnet, end)->cable.peer;

    subnet_connect(subnet, end, peer);
    ib_put(subnet_edit_port(subnet, end)->info, PI_STATE, IB_ACTIVE);
    ib_put(subnet_edit_port(subnet, peer)->info, PI_STATE, IB_ACTIVE);
}

/* What was out of reach is taken to be as it was last seen. */
static void revive_cables_out_of_reach(struct subnet *subnet)
{
    for_each_switch (node, subnet)
        for (unsigned port = 1; !node->present && port <= node->n_ports; port++) {
            struct port_ref peer = node->ports[port].cable.peer;

            if (peer.node && port_state(&node->ports[port]) == IB_ACTIVE &&
                port_state(subnet_port(subnet, peer)) == IB_ACTIVE)
                revive(subnet, (struct port_ref){node->id, (uint8_t)port});
        }
}

/* Does to the cables what the Sets of their physical state would. Returns whether there were any.
 */
static bool follow_physical_states(struct trial *trial)
{
    struct subnet *after = trial->after;
    const struct cow_map *notes = cow_retain(after->notes);
    bool any = false;

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (!disable_needs_set(after, note))
            continue;
        any = true;
        if (note->kind == NOTE_DISABLED) {
            trial_cut(trial, note->port);
        } else if (subnet_port(after, note->port)->cable.peer.node &&
                   !disable_note(after, note->port)) {
            revive_cables_out_of_reach(after);
            revive(after, note->port);
        }
    }
    cow_release(notes);
    if (any)
        subnet_update_presence(after, trial->master, trial->session->now_at_ms);
    return any;
}

/* As in the daemon, routes leave a cable in one round, and its link falls before the next. */
static int carry_out(struct trial *trial, const struct command *command,
                     const struct config *config)
{
    if (trial->depth == TRIAL_SETTINGS)
        pkey_check_guids(trial->after, config);
    plan_command_enables(trial->after, command, trial->session->now_at_ms);
    int rc = trial_rehearse(trial, config);

    if (rc == QUERY_OK && follow_physical_states(trial) && trial_master_has_link(trial))
        rc = trial_rehearse(trial, config);
    return rc;
}

static void report_outcome(struct rows *rows, const struct command_result *result, bool accepted)
{
    items_start(rows);
    items_fact(rows, "outcome", command_outcome_name(result->outcome));
    items_fact(rows, accepted ? "command" : "refusal", result->text);
}

static int preview_accepted(struct trial *trial, const struct command *command,
                            const struct config *config, struct command_result *result)
{
    struct command_result guard = {0};
    bool passes = plan_guard(&(struct guard_case){trial->before, trial->after, trial->in_force,
                                                  config, trial->master, trial->partner_guid},
                             &guard);
    int rc = carry_out(trial, command, config);

    if (rc != QUERY_OK)
        return rc;
    char *shortfall = trial_shortfall(trial);

    result->outcome = !passes && !command->force ? COMMAND_NEEDS_FORCE
                      : shortfall                ? COMMAND_UNCONFIRMED
                                                 : COMMAND_DONE;
    if (shortfall)
        text_append(result->text, sizeof(result->text), "; but not in full (%s)", shortfall);
    free(shortfall);
    report_outcome(trial->session->rows, result, true);
    if (!passes)
        items_fact(trial->session->rows, "guard", guard.text);
    if (result->outcome == COMMAND_NEEDS_FORCE)
        memcpy(result->text, guard.text, sizeof(result->text));
    trial_report(trial);
    return QUERY_OK;
}

int preview_command(struct session *session, const struct command *command,
                    struct command_result *result)
{
    bool has_files = command->verb == COMMAND_RELOAD || command->verb == COMMAND_REVERT;
    const struct policy_change *reverted = NULL;
    const struct config *config = NULL;
    struct trial trial;
    int rc = trial_open(session, has_files ? TRIAL_SETTINGS : TRIAL_DECISIONS, &trial);

    if (rc == QUERY_OK && command->verb == COMMAND_REVERT &&
        store_reader_policy_change(session->reader, command->change, &reverted) != 0)
        rc = session_fail(session, QUERY_FAILED, "%s: %s", session->db_file,
                          store_reader_error(session->reader));
    if (rc == QUERY_OK && !subnet_is_observed(trial.before))
        rc = trial_rebuild_router_memory(&trial);
    if (rc == QUERY_OK && (config = try_command(&trial, command, reverted, result)))
        rc = preview_accepted(&trial, command, config, result);
    else if (rc == QUERY_OK)
        report_outcome(session->rows, result, false);
    cow_release(config);
    cow_release(reverted);
    trial_close(&trial);
    return rc;
}
