/* Putting a host's files in force, for the daemon and for a dry run alike. mgr/hold.h judges them.
 */
#pragma once

#include "sqlsm/mgr/hold.h"
#include "sqlsm/plan/plan.h"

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
