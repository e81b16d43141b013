/* Drains bad cables between switches, as an operator would with smctl, if bad_cable_drain_limit
 * allows. It keeps no state: the policy's edits and their history say what has been done. */
#pragma once

#include "sqlsm/client/client.h"

/* Call it after each sweep. `submit` is client_submit. False if it has logged a failure. */
bool drainer_look(const char *db_file, int64_t now_at_ms, int (*submit)(struct client *client));
