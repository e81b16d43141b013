/* Putting a host's files in force, for the daemon and for a dry run alike. mgr/hold.h judges them.
 */
#pragma once

#include "sqlsm/mgr/hold.h"
#include "sqlsm/plan/plan.h"

/* `own`'s options and keys with the subnet's policy, files and edits. As config_with_policy. */
const struct config *plan_config(const struct config *own, const struct subnet *subnet,
                                 char **error);
/* Copies all that plan_command may have changed. */
void plan_take_policy(struct subnet *to, const struct subnet *from);

/* A restart loads the host's files, but must not go back to one that the policy in force has
 * overtaken: by a takeover, a revert, or a reload on the other host. So the master remembers its
 * files of the kinds in `overtaken`, and forgets those in `loaded`. Each is a bit for each kind. */
void plan_mark_outdated_files(struct subnet *subnet, const struct config *own, unsigned overtaken,
                              unsigned loaded);
/* The kinds that were marked, and whose file has not changed since, or is older than that in force.
 */
unsigned plan_outdated_files(const struct subnet *subnet, const struct config *own);

/* Whether a start from these rows is a takeover from the partner, which keeps the stored policy. */
bool plan_keeps_stored_policy(const struct subnet *stored, const struct config *own,
                              uint64_t own_guid);

/* Records an attempt to load, which becomes the subnet's policy unless it has an error. Takes over
 * the caller's reference. */
void plan_record_load(struct subnet *subnet, enum document_kind kind, const struct document *load,
                      const struct plan_observer *observer);

/* Carries out a verdict that does not refuse, with its loads. Returns whether it had any. */
bool plan_follow_verdict(struct subnet *subnet, const struct hold_case *what,
                         const struct hold_verdict *verdict, int64_t now_at_ms,
                         const struct plan_observer *observer);
