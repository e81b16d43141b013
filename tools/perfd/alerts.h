/* Telling a hook program of problems that appear and clear. Nothing here waits for it.
 *   (1) Each alert is one run, with one JSON object on standard input.
 *   (2) The alerts of one problem come in order. Those of others do not wait for them.
 *   (3) A run that fails, or is cut short by our own end, is repeated. */
#pragma once

#include "sqlsm/store/counters.h"

enum { HOOK_TIMEOUT_S = 60, HOOK_ATTEMPTS = 3, HOOKS_AT_ONCE = 8 };

struct alerts;

/* It borrows all three. */
NEVER_NULL struct alerts *alerts_new(struct counters *counters, const char *db_file,
                                     const char *hook);
void alerts_free(struct alerts *alerts); /* Kills the runs that are left. Accepts NULL. */

/* Compares `smq problems` with what the hook was last told. Returns false if it logged a failure.
 */
bool alerts_look(struct alerts *alerts, int64_t now_at_ms);
/* Gives the alerts whose runs have failed another turn. */
void alerts_retry(struct alerts *alerts);
/* Takes in the runs that have ended, and starts others. Returns whether any is running. */
bool alerts_step(struct alerts *alerts, int64_t now_us);
