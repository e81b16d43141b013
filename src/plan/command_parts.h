/* The commands, by family. Each returns whether it was accepted, and edits nothing unless it was.
 */
#pragma once

#include "sqlsm/plan/command.h"

typedef bool command_plan(struct subnet *subnet, const struct command_case *what,
                          struct command_result *result);

command_plan plan_partition_add, plan_partition_remove;
command_plan plan_drain, plan_undrain, plan_retire, plan_disable, plan_enable;
command_plan plan_reload, plan_revert;

/* Adds to the result's text, with "; " before all but the first part. */
PRINTF_LIKE(2, 3) void command_say(struct command_result *result, const char *format, ...);
const char *command_file_path(const struct config *config, enum document_kind kind);

bool partition_edits_equal(const struct partition_edit *a, const struct partition_edit *b);
/* Whether the file defines the partition, and the row says nothing more of it. */
bool partition_edit_only_attaches(const struct config *config, const struct partition_edit *edit);
/* Removes the row of a partition with no member left, unless the row has another purpose. */
void partition_edit_tidy(struct edits *edits, const struct config *config, uint16_t key);
