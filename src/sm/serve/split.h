/* While the fabric is split between the pair, each master tells the other what hosts have taken
 * back. Whichever wins the merge then ends those joins, services and subscriptions in its rows. */
#pragma once

#include "../core.h"
#include "sqlsm/sa/withdrawals.h"

NEVER_NULL struct split *split_new(void);
void split_free(struct split *split);
void split_forget(struct split *split); /* The subnet has been dropped. */

int64_t split_step(struct sm *sm);
void split_hear(struct sm *sm, const struct blob *withdrawals); /* Takes over the reference. */
/* Once LIDs are decided, and before ports are told who is master. */
void split_follow_partner(struct sm *sm);
