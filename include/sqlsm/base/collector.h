/* What sqlsmd knows of sqlsm-perfd. Its user is not trusted, as it runs hooks: it may only drain a
 * cable, in its own name and with its own reason, and within bad_cable_drain_limit. */
#pragma once

#include "sqlsm/base/command.h"

#include <string.h>

#define COLLECTOR_NAME "sqlsm-perfd"   /* Its unit's user, and the login in its commands. */
#define COLLECTOR_REASON "bad cable: " /* As cables_to_drain.sql begins one. */

static inline bool is_collector_reason(const char *reason)
{
    return strncmp(reason, COLLECTOR_REASON, strlen(COLLECTOR_REASON)) == 0;
}

static inline bool is_collector_drain(const struct command *command)
{
    return command->verb == COMMAND_DRAIN && command->port && !command->force &&
           strcmp(command->who.login, COLLECTOR_NAME) == 0 && is_collector_reason(command->why);
}
