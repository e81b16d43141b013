#include "sqlsm/base/command.h"

#include <stdarg.h>
#include <stdio.h>

struct command command_copy(const struct command *command)
{
    struct command copy = *command;

    copy.partition.members = (__typeof__(copy.partition.members)){0};
    for_each_item (member, &command->partition.members)
        array_push(&copy.partition.members, *member);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_retain(copy.files[kind]);
    return copy;
}

void command_free(struct command *command)
{
    array_free(&command->partition.members);
    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_replace(&command->files[kind], NULL);
}

const char *command_verb_name(enum command_verb verb)
{
    static const char *const names[COMMAND_VERBS] = {
        [COMMAND_PARTITION_ADD] = "partition add",
        [COMMAND_PARTITION_REMOVE] = "partition remove",
        [COMMAND_PARTITION_SET] = "partition set",
        [COMMAND_DRAIN] = "drain",
        [COMMAND_UNDRAIN] = "undrain",
        [COMMAND_RETIRE] = "retire",
        [COMMAND_DISABLE] = "disable",
        [COMMAND_ENABLE] = "enable",
        [COMMAND_RELOAD] = "reload",
        [COMMAND_REVERT] = "revert",
        [COMMAND_HANDOVER] = "handover",
        [COMMAND_SWEEP] = "sweep",
    };

    return (unsigned)verb < COMMAND_VERBS ? names[verb] : "unknown";
}

const char *command_outcome_name(enum command_outcome outcome)
{
    static const char *const names[COMMAND_OUTCOMES] = {
        [COMMAND_DONE] = "done",
        [COMMAND_UNCONFIRMED] = "unconfirmed",
        [COMMAND_IN_DOUBT] = "in_doubt",
        [COMMAND_INVALID] = "invalid",
        [COMMAND_NOT_FOUND] = "not_found",
        [COMMAND_CONFLICT] = "conflict",
        [COMMAND_NEEDS_FORCE] = "needs_force",
        [COMMAND_NOT_MASTER] = "not_master",
        [COMMAND_UNAVAILABLE] = "unavailable",
    };

    return (unsigned)outcome < COMMAND_OUTCOMES ? names[outcome] : "unknown";
}

void command_result_free(struct command_result *result)
{
    array_free(&result->unconfirmed);
}

bool command_refuse(struct command_result *result, enum command_outcome outcome, const char *format,
                    ...)
{
    va_list arguments;

    result->outcome = outcome;
    va_start(arguments, format);
    vsnprintf(result->text, sizeof(result->text), format, arguments);
    va_end(arguments);
    return false;
}
