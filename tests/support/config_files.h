/* Configurations made from text, and what loading them logs. */
#pragma once

#include "sqlsm/config/config.h"

/* `files` is path, text, path, text, ..., NULL. The first is the options file. */
const struct config *config_from_files(const char *const *files, char **error);
/* What the last of those calls logged, a line each, and whatever was logged after it. */
const char *config_files_log(void);
