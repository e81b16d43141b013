/* Changes of policy that are so often mistakes that they need --force. It is pure, logs nothing,
 * and plans no routes, so the owner thread can ask before it accepts a command. */
#pragma once

#include "sqlsm/base/command.h"
#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* Everything here is borrowed. `after` is `before` as plan_command has left it. */
struct guard_case {
    const struct subnet *before, *after;
    const struct config *config_before, *config_after;
    struct port_ref self;  /* The master's port. */
    uint64_t partner_guid; /* The standby's, or 0. */
};

/* False, with COMMAND_NEEDS_FORCE and what would happen in *result, if the change would take keys
 * from too many ports, cut hosts off, or disable the way out of either SM. The caller looks at
 * command->force. */
bool plan_guard(const struct guard_case *what, struct command_result *result);
