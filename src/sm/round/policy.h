/* Which policy is in force. A file that is wrong or has gone never replaces a good one, and a
 * takeover keeps what was replicated until a SIGHUP. */
#pragma once

#include "../core.h"

NEVER_NULL struct policy *policy_new(void);
void policy_free(struct policy *policy);

/* sm->own_config has been read again, or could not be (`error`). */
void policy_reloaded(struct sm *sm, const char *error, int64_t uid);
/* Its options that are not policy count from the next round. Its files do not. */
void policy_own_options_changed(struct sm *sm);

/* Puts the rows' policy into sm->config. False, and logged, if we have nothing to run on. */
bool policy_resume(struct sm *sm, bool old_copy);
/* Before a round decides. False, and logged, if we must stop, as a missing file would change what
 * the discovery has found live. */
bool policy_suits_fabric(const struct sm *sm);

bool policy_is_applied(const struct sm *sm); /* By a round of this term. */

/* Records the load that is waiting, if any, and puts what is good in it in force. Returns whether
 * there was one. */
bool policy_apply(struct sm *sm);
bool policy_is_waiting(const struct sm *sm); /* For policy_apply. */
/* Takes the configuration that goes with the subnet's new policy. */
void policy_put_in_force(struct sm *sm, const struct config *config);
