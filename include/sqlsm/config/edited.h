/* The policy's two layers as one configuration: the files, and then what commands have added. */
#pragma once

#include "sqlsm/config/config.h"

/* A new reference to `config` with these edits in place of any that it has. The files are not
 * parsed again, but for a QoS policy, whose port groups may name partitions. */
NEVER_NULL const struct config *config_with_edits(const struct config *config,
                                                  const struct edits *edits);

static inline const struct config *config_files(const struct config *config)
{
    return config->without_edits ? config->without_edits : config;
}

/* A partition that commands know has one name and one P_Key. If the partitions file pairs either
 * with another, two tenants could become one: returns that, with the line, for the caller to free.
 * Otherwise NULL. */
char *config_clash_with_edits(const struct config *config, const struct edits *edits);

/* The index of the file's rule for the partition of this name and key; files->n if it has none. */
size_t partition_rule_for(const struct partition_rules *files, const char *name, uint16_t key);
