/* Accepting one command: it is tried on a copy, put past the guards, and made a change. */
#include "../discover/discovery.h"
#include "../discover/retry.h"
#include "../io/journal.h"
#include "../role/role.h"
#include "../round/round.h"
#include "../watch/scrub.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/plan/command.h"
#include "sqlsm/plan/guard.h"
#include "sqlsm/plan/policy.h"

#include <inttypes.h>
#include <string.h>

static struct store_author *author_of(const struct command *command)
{
    const struct command_origin *origin = &command->who;
    struct store_author *author = cow_new(sizeof(*author), NULL);
    char who[sizeof(author->who)] = "";

    if (origin->login[0])
        text_append(who, sizeof(who), "%.*s through ", COMMAND_LOGIN_SIZE, origin->login);
    if (origin->uid == COMMAND_BY_SM)
        text_append(who, sizeof(who), "sqlsmd");
    else
        text_append(who, sizeof(who), "%.*s%suid %" PRId64, COMMAND_LOGIN_SIZE, origin->user,
                    origin->user[0] ? ", " : "", origin->uid);
    if (origin->via_guid)
        text_append(who, sizeof(who), ", on standby 0x%016" PRIx64, origin->via_guid);
    text_printable(author->who, sizeof(author->who), who, sizeof(who));
    text_printable(author->why, sizeof(author->why), command->why, sizeof(command->why));
    return author;
}

/* Ends the aside. Returns the episode. */
static uint64_t record(struct sm *sm, const struct command *command, const char *text)
{
    struct store_author *author = author_of(command);
    char *cause = xasprintf("%s%s%s%s%s", text, command->force ? ", with --force" : "",
                            author->why[0] ? " (" : "", author->why, author->why[0] ? ")" : "");
    uint64_t episode = journal_command_end(sm, cause, author);

    log_info("command from %s: %s", author->who, cause);
    journal_sync(sm, NULL);
    cow_release(author);
    free(cause);
    return episode;
}

/* A restart must not bring back this host's file in place of what the command has put in force. */
static void mark_outdated_files(struct sm *sm, const struct command *command,
                                const struct subnet *before)
{
    unsigned outdated = plan_foreign_files(command, sm->own_config), own = 0;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        if (command->verb == COMMAND_REVERT && before->policy[kind] != sm->subnet->policy[kind])
            outdated |= 1u << kind;
        own |= (unsigned)(command->files[kind] != NULL) << kind;
    }
    plan_mark_outdated_files(sm->subnet, sm->own_config, outdated, own & ~outdated);
}

/* Leaves `after` with the command's policy, and returns its configuration; NULL if it is refused.
 */
static const struct config *try_command(const struct sm *sm, const struct command_case *what,
                                        struct subnet *after, struct command_result *result)
{
    const struct config *config = plan_command(after, what, result);
    struct guard_case change = {sm->subnet, after,    sm->config,
                                config,     sm->self, sm->pair.partner_guid};

    if (config && !what->command->force && !plan_guard(&change, result))
        cow_replace(&config, NULL);
    return config;
}

/* As after SIGHUP, `smq problems` shows a file that is wrong until it is mended. */
static void record_refused_files(struct sm *sm, struct order *order,
                                 const struct command_case *what)
{
    if (order->command.verb != COMMAND_RELOAD || order->result.outcome != COMMAND_INVALID)
        return;
    char *text = xasprintf("refused a reload: %s", order->result.text);

    plan_record_refused_files(sm->subnet, what);
    record(sm, &order->command, text);
    free(text);
}

static bool change_policy(struct sm *sm, struct order *order)
{
    const struct subnet *before = subnet_snapshot(sm->subnet);
    struct subnet *after = subnet_fork(before);
    struct command_case what = {.command = &order->command,
                                .config = sm->config,
                                .own = sm->own_config,
                                .reverted = order->reverted,
                                .now_at_ms = sm->now_at_ms};
    const struct config *config = try_command(sm, &what, after, &order->result);

    if (order->command.follows_signal) {
        order->concerns_every_port = true;
    } else if (!config) {
        record_refused_files(sm, order, &what);
    } else if (config != sm->config ||
               plan_command_enables(after, &order->command, sm->now_at_ms)) {
        order->concerns_every_port = config_files(config) != config_files(sm->config);
        edits_assign(&order->edits_before, &before->edits);
        edits_assign(&order->edits_after, &after->edits);
        plan_take_policy(sm->subnet, after);
        plan_command_enables(sm->subnet, &order->command, sm->now_at_ms);
        mark_outdated_files(sm, &order->command, before);
        round_take_policy(sm, before, config, order->result.text, sizeof(order->result.text));
        order->episode = record(sm, &order->command, order->result.text);
        journal_add_cause(sm, "carrying out: %s", order->result.text);
    }
    cow_release(config);
    cow_release(after);
    cow_release(before);
    return config != NULL;
}

static bool sweep(struct sm *sm, struct order *order)
{
    order->concerns_every_port = true;
    order->episode = record(sm, &order->command, "asked for a sweep");
    journal_add_cause(sm, "sweep by command");
    /* A repair waits for a discovery to end, and not for the scrub. */
    discovery_ask_all(sm, DISCOVERY_END_PORTS);
    scrub_hurry(sm);
    retry_soon(sm);
    round_want_replan(sm);
    return true;
}

static bool hand_over(struct sm *sm, struct order *order)
{
    struct command_result *result = &order->result;
    const char *obstacle = role_prepare_handover(sm);

    if (obstacle)
        return command_refuse(result, COMMAND_UNAVAILABLE, "%s", obstacle);
    text_append(result->text, sizeof(result->text), "handover to 0x%016" PRIx64,
                sm->pair.partner_guid);
    order->episode = record(sm, &order->command, result->text);
    return true;
}

bool order_accept(struct sm *sm, struct order *order)
{
    order->accepted_at_ms = sm->now_at_ms;
    order->reads_before = sm->n_reads;
    order->sets_before = sm->n_sets;
    journal_aside_begin(sm);
    if (order->command.verb == COMMAND_SWEEP)
        return sweep(sm, order);
    if (order->command.verb == COMMAND_HANDOVER)
        return hand_over(sm, order);
    return change_policy(sm, order);
}
