/* A whole set of options: from files and flags, and back to text. */
#pragma once

#include "option_table.h"
#include "sqlsm/config/config.h"

NEVER_NULL struct settings *settings_new(void); /* With the defaults. */
NEVER_NULL struct settings *settings_copy(const struct settings *original);

/* An options file. Warns of what has no effect. */
void settings_read(struct settings *settings, struct reader *reader);
/* A DOCUMENT_OPTIONS of any release. What it lacks, or we cannot read, stays as it is. */
void settings_read_policy(struct settings *settings, const struct blob *text);
char *settings_override(struct settings *settings, const struct config_override *override);

/* Strings in the result belong to `settings`. */
void settings_resolve(const struct settings *settings, struct options *options);

NEVER_NULL struct blob *settings_policy_text(const struct settings *settings);
int settings_write(const struct settings *settings, const char *path);
