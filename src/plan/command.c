#include "command_parts.h"

#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/plan/policy.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void command_say(struct command_result *result, const char *format, ...)
{
    char part[COMMAND_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(part, sizeof(part), format, arguments);
    va_end(arguments);
    text_append(result->text, sizeof(result->text), "%s%s", result->text[0] ? "; " : "", part);
}

const char *command_file_path(const struct config *config, enum document_kind kind)
{
    const struct blob *path = config->documents[kind]->path;

    return path && path->size ? (const char *)path->bytes : document_kind_name(kind);
}

static bool dispatch(struct subnet *subnet, const struct command_case *what,
                     struct command_result *result)
{
    static command_plan *const plans[COMMAND_VERBS] = {
        [COMMAND_PARTITION_ADD] = plan_partition_add,
        [COMMAND_PARTITION_REMOVE] = plan_partition_remove,
        [COMMAND_PARTITION_SET] = plan_partition_add,
        [COMMAND_DRAIN] = plan_drain,
        [COMMAND_UNDRAIN] = plan_undrain,
        [COMMAND_RETIRE] = plan_retire,
        [COMMAND_DISABLE] = plan_disable,
        [COMMAND_ENABLE] = plan_enable,
        [COMMAND_RELOAD] = plan_reload,
        [COMMAND_REVERT] = plan_revert,
    };
    unsigned verb = what->command->verb;

    if (verb >= COMMAND_VERBS)
        return command_refuse(result, COMMAND_INVALID, "there is no command number %u", verb);
    return !plans[verb] || plans[verb](subnet, what, result);
}

const struct config *plan_command(struct subnet *subnet, const struct command_case *what,
                                  struct command_result *result)
{
    const struct subnet *before = subnet_snapshot(subnet);
    char text[COMMAND_TEXT_SIZE], *error = NULL;
    bool accepted = dispatch(subnet, what, result);
    bool same_files = what->command->verb != COMMAND_RELOAD &&
                      memcmp(before->policy, subnet->policy, sizeof(subnet->policy)) == 0;

    bool same_edits = edits_same(&before->edits, &subnet->edits);

    cow_release(before);
    memcpy(text, result->text, sizeof(text));
    text_printable(result->text, sizeof(result->text), text, sizeof(text));
    if (!accepted)
        return NULL;
    if (same_files)
        return same_edits ? cow_retain(what->config)
                          : config_with_edits(what->config, &subnet->edits);
    const struct config *config = plan_config(what->own ? what->own : what->config, subnet, &error);

    assert(config); /* Both commands that change the files have parsed them. */
    free(error);
    return config;
}
