/* What a command does to the policy, for the daemon and for a dry run alike. It is pure.
 * Nothing else of the subnet changes: STAGE_DECIDE follows from the new policy. */
#pragma once

#include "sqlsm/base/command.h"
#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

struct policy_change;

/* Everything here is borrowed. */
struct command_case {
    const struct command *command;
    const struct config *config; /* In force: with the subnet's files and its edits. */
    const struct config *own;    /* As read from the master's files; NULL in a dry run. */
    /* For COMMAND_REVERT: see subnet/policy_change.h. NULL if there is no such change. */
    const struct policy_change *reverted;
    int64_t now_at_ms;
};

/* Changes subnet->edits, and for a reload or a revert subnet->policy. Returns the configuration
 * that is then in force, for the caller to release, and says in result->text what was done; if
 * nothing had to be, that is `what->config` itself. On a refusal it returns NULL, with the reason
 * in *result and the subnet untouched. `handover` and `sweep` change nothing. */
const struct config *plan_command(struct subnet *subnet, const struct command_case *what,
                                  struct command_result *result);

/* An `enable` also asks, once, for a port that somebody else has disabled, which is no policy. Call
 * it for each command that is accepted. Returns whether it has edited the subnet. */
bool plan_command_enables(struct subnet *subnet, const struct command *command, int64_t now_at_ms);

/* Of a reload. A bit for each kind of file in it that is not `own`'s, but came from another host.
 */
unsigned plan_foreign_files(const struct command *command, const struct config *own);
/* After a reload that was COMMAND_INVALID: records the files to blame as the last loads. */
void plan_record_refused_files(struct subnet *subnet, const struct command_case *what);
