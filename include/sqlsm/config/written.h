/* Options by name, and whether someone wrote them or they merely have their default.
 * Every name given here must be an option's. */
#pragma once

#include "sqlsm/config/config.h"

/* In the options file, or by a flag. */
bool config_is_written(const struct config *config, const char *name);

/* The names of the options that are policy, in turn; NULL past the last. */
const char *config_policy_option(size_t index);
/* The option that names a kind of file other than DOCUMENT_OPTIONS. */
const char *config_path_option(enum document_kind kind);

/* The option as it would stand in a file, such as "lmc 2", for the caller to free. Not for keys. */
NEVER_NULL char *config_option_line(const struct config *config, const char *name);

/* Whether any option that is not policy differs, keys included. */
bool config_own_options_differ(const struct config *a, const struct config *b);
/* The files and policy options of `read`, as written there, with the other options of `own`. */
NEVER_NULL const struct config *config_with_files_of(const struct config *own,
                                                     const struct config *read);

/* A new DOCUMENT_OPTIONS: the configuration's own, but for the policy options in `lines`. */
NEVER_NULL struct document *config_options_with(const struct config *config, const char *lines);
