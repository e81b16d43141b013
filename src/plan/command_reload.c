/* reload: as SIGHUP, but that one file that is refused keeps the others out too. */
#include "command_parts.h"

#include "sqlsm/plan/policy.h"

static bool same_file(const struct document *a, const struct document *b)
{
    return blob_equal(a->text, b->text) && blob_equal(a->error, b->error) &&
           blob_equal(a->path, b->path);
}

unsigned plan_foreign_files(const struct command *command, const struct config *own)
{
    unsigned kinds = 0;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (command->files[kind] && !(own && same_file(command->files[kind], own->documents[kind])))
            kinds |= 1u << kind;
    return kinds;
}

/* The command's files beside the rest of what is in force. NULL if they do not parse together. */
static const struct config *offered_config(const struct command_case *what,
                                           struct command_result *result)
{
    const struct command *command = what->command;
    bool foreign_options = plan_foreign_files(command, what->own) >> DOCUMENT_OPTIONS & 1;
    const struct document *documents[DOCUMENT_KINDS];
    char *error = NULL;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        documents[kind] =
            command->files[kind] ? command->files[kind] : what->config->documents[kind];
    const struct config *config =
        config_with_policy(what->own ? what->own : what->config, documents, &error);
    /* Only the host that read them knows whether such an option was written, or merely absent. */
    const char *held = config && foreign_options ? hold_changed_option(what->config, config) : NULL;

    if (!config)
        command_refuse(result, COMMAND_INVALID, "%s", error);
    if (held) {
        command_refuse(result, COMMAND_CONFLICT,
                       "%s differs from that in force, and only a reload on the master's host "
                       "changes it",
                       held);
        cow_replace(&config, NULL);
    }
    free(error);
    return config;
}

static struct hold_case case_of(const struct command_case *what, const struct config *offered)
{
    struct hold_case held = {.occasion = HOLD_RELOAD, .own = offered, .in_force = what->config};

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        held.kept_kinds |= (unsigned)!what->command->files[kind] << kind;
    return held;
}

/* A file that an option names, and that has never been there, does not spoil every reload. */
static bool is_refused(const struct subnet *subnet, const struct hold_verdict *verdict,
                       enum document_kind kind)
{
    const struct document *load = verdict->loads[kind], *old = subnet->policy[kind];

    return load && load->error && (load->text || kind == DOCUMENT_PARTITIONS || (old && old->text));
}

static void say_cause(void *result, const char *text)
{
    command_say(result, "%s", text);
}

bool plan_reload(struct subnet *subnet, const struct command_case *what,
                 struct command_result *result)
{
    const struct config *offered = offered_config(what, result);

    if (!offered)
        return false;
    struct hold_case held = case_of(what, offered);
    struct hold_verdict verdict = hold_judge(subnet, &held);

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (is_refused(subnet, &verdict, kind))
            command_say(result, "%s", (const char *)verdict.loads[kind]->error->bytes);
    bool accepted = !result->text[0];

    if (accepted) {
        plan_follow_verdict(subnet, &held, &verdict, what->now_at_ms,
                            &(struct plan_observer){result, .cause = say_cause});
        if (!result->text[0])
            command_say(result, "reloaded: no file has changed");
        for_each_item (finding, &verdict.findings)
            command_say(result, "%s", finding->text);
    } else {
        result->outcome = COMMAND_INVALID;
        command_say(result, "the policy in force stays as it is");
    }
    hold_verdict_free(&verdict);
    cow_release(offered);
    return accepted;
}

void plan_record_refused_files(struct subnet *subnet, const struct command_case *what)
{
    const struct config *offered = offered_config(what, &(struct command_result){0});

    if (!offered)
        return;
    struct hold_case held = case_of(what, offered);
    struct hold_verdict verdict = hold_judge(subnet, &held);

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (is_refused(subnet, &verdict, kind))
            plan_record_load(subnet, kind, cow_retain(verdict.loads[kind]),
                             &(struct plan_observer){0});
    hold_verdict_free(&verdict);
    cow_release(offered);
}
