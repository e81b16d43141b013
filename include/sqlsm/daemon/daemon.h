/* The running subnet manager, as a process. */
#pragma once

#include "sqlsm/daemon/flags.h"

/* Returns once it has been stopped. If it could not start or go on, the reason is in the log and
 * in *error, which the caller frees. */
int daemon_run(const struct flags *flags, char **error);
