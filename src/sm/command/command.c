/* The queue of commands, and when each is accepted and answered. */
#include "../discover/discovery.h"
#include "../elect/election.h"
#include "../io/journal.h"
#include "../role/role.h"
#include "../round/round.h"
#include "../watch/scrub.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <string.h>

#define LIMIT_US ((SM_COMMAND_LIMIT_S - 5) * US_PER_S)
#define ELECTION_PATIENCE_US (10 * US_PER_S)
/* Commands wait for repairs, but a flapping link must not keep them out for good. */
#define REPAIRS_FIRST_US (250 * US_PER_MS)
#define STEP_BUDGET_US (3 * US_PER_MS)
enum { MAX_IN_ONE_ROUND = 64 };

struct commands {
    ARRAY(struct order *) orders; /* Oldest first. */
    unsigned n_recalls;           /* Unanswered: only the last one counts. */
};

struct commands *commands_new(void)
{
    return xcalloc(1, sizeof(struct commands));
}

static bool is_accepted(const struct order *order)
{
    return order->state >= ORDER_SWEEPING && order->state != ORDER_ANSWERED;
}

static bool is_durable(const struct order *order)
{
    return !order->episode || order->result.change;
}

static void refuse(struct order *order, enum command_outcome outcome, const char *why)
{
    command_refuse(&order->result, outcome, "%s", why);
    order->state = ORDER_ANSWERED;
}

/* For one that was accepted, and that we cannot see through. */
static void leave_off(struct order *order, const char *why)
{
    struct command_result *result = &order->result;
    bool certain = order->episode && result->change;

    result->outcome = certain ? COMMAND_UNCONFIRMED : COMMAND_IN_DOUBT;
    text_append(result->text, sizeof(result->text), "; but %s%s", why,
                certain ? "" : ", so it may not be in force: see `smq log`, or repeat it");
    order->state = ORDER_ANSWERED;
}

static void deliver(struct order *order)
{
    const struct command_result *result = &order->result;

    if (result->outcome != COMMAND_DONE && result->outcome != COMMAND_NOT_MASTER)
        log_warn("%s: %s: %s", command_verb_name(order->command.verb),
                 command_outcome_name(result->outcome), result->text);
    if (order->done)
        order->done(order->context, result);
    command_free(&order->command);
    command_result_free(&order->result);
    cow_release(order->reverted);
    edits_assign(&order->edits_before, NULL);
    edits_assign(&order->edits_after, NULL);
    free(order);
}

void commands_free(struct commands *commands)
{
    for_each_item (order, &commands->orders) {
        if (is_accepted(*order))
            leave_off(*order, "the SM has stopped");
        else if ((*order)->state != ORDER_ANSWERED)
            refuse(*order, COMMAND_UNAVAILABLE, "the SM has stopped");
        deliver(*order);
    }
    array_free(&commands->orders);
    free(commands);
}

void command_submit(struct sm *sm, const struct command *command, sm_command_done *done,
                    void *context)
{
    struct order *order = xcalloc(1, sizeof(*order));

    *order = (struct order){
        .command = command_copy(command), .done = done, .context = context, .came_us = sm->now_us};
    if (sm->commands->orders.n >= SM_MAX_COMMANDS)
        refuse(order, COMMAND_UNAVAILABLE, "too many commands are waiting; try again");
    array_push(&sm->commands->orders, order);
    sm->step_again = true;
}

static bool is_paired(const struct sm *sm)
{
    return sm->own_config->options.ha_listen || sm->own_config->options.ha_peer;
}

void commands_committed(struct sm *sm, const struct blob *receipts)
{
    struct store_receipt receipt;

    for (size_t at = 0; receipts && at < receipts->size; at += sizeof(receipt)) {
        memcpy(&receipt, receipts->bytes + at, sizeof(receipt));
        for_each_item (order, &sm->commands->orders) {
            if ((*order)->episode != receipt.episode)
                continue;
            (*order)->result.change = receipt.change;
            (*order)->result.standby = !is_paired(sm)     ? COMMAND_NO_PAIR
                                       : sm->pair.in_step ? COMMAND_ON_STANDBY
                                                          : COMMAND_NOT_ON_STANDBY;
        }
    }
    cow_release(receipts);
}

void commands_recalled(struct sm *sm, const struct policy_change *change)
{
    bool is_last = --sm->commands->n_recalls == 0;

    for_each_item (order, &sm->commands->orders) {
        if (!is_last || (*order)->state != ORDER_RECALLING)
            continue;
        (*order)->reverted = cow_retain(change);
        (*order)->state = ORDER_PREPARED;
    }
    cow_release(change);
}

/* ---------------------------------------------------------------- Answering */

static bool is_overdue(const struct sm *sm, const struct order *order)
{
    return sm->now_us - order->came_us >= LIMIT_US;
}

static void step_handover(struct sm *sm, struct order *order)
{
    if (order->state == ORDER_ACCEPTED && is_durable(order) && sm->may_write) {
        role_hand_over(sm);
        order->state = ORDER_HANDING_OVER;
    }
    if (role_follows_a_master(sm))
        order->state = ORDER_ANSWERED;
    else if (is_overdue(sm, order) || (order->state == ORDER_HANDING_OVER && role_is_leading(sm)))
        leave_off(order, "the standby has not taken over");
}

static void step_accepted(struct sm *sm, struct order *order)
{
    if (sm->subnet && journal_failing(sm) && !(order->episode && is_durable(order))) {
        leave_off(order, "the database cannot be written");
    } else if (order->command.verb == COMMAND_HANDOVER && (sm->subnet || is_durable(order))) {
        step_handover(sm, order);
    } else if (!sm->subnet) {
        leave_off(order, "this SM stopped being master before the fabric had confirmed it");
    } else if (order->state == ORDER_SWEEPING && !scrub_is_hurrying(sm)) {
        order->state = ORDER_ACCEPTED;
        order->round = sm->round_number;
    } else if (order->state == ORDER_ACCEPTED && round_last_concluded(sm) > order->round &&
               is_durable(order)) {
        order_confirm(sm, order);
        order->state = ORDER_ANSWERED;
    } else if (is_overdue(sm, order)) {
        order_confirm(sm, order);
        leave_off(order, order->state == ORDER_SWEEPING ? "the sweep is still under way"
                                                        : "the subnet has not settled in time");
    }
}

static void turn_away_if_hopeless(const struct sm *sm, struct order *order, bool after_handover)
{
    if (sm->observer)
        refuse(order, COMMAND_UNAVAILABLE, "this sqlsmd only observes, and changes nothing");
    else if (after_handover || role_is_leaving(sm))
        refuse(order, COMMAND_UNAVAILABLE, "this SM is stopping or handing over; try again");
    else if (sm->state == IB_SM_STANDBY || sm->state == IB_SM_NOT_ACTIVE)
        refuse(order, COMMAND_NOT_MASTER, "this SM is not master");
    else if (journal_failing(sm))
        refuse(order, COMMAND_UNAVAILABLE, "the database cannot be written; check the disk");
    else if (sm->state != IB_SM_MASTER && sm->now_us - order->came_us >= ELECTION_PATIENCE_US)
        refuse(order, COMMAND_UNAVAILABLE, "this SM has not become master; see `smq status`");
    else if (sm->now_us - order->came_us >= LIMIT_US / 2)
        refuse(order, COMMAND_UNAVAILABLE, "the subnet has not settled; try again");
}

static void answer(struct sm *sm)
{
    struct commands *commands = sm->commands;
    bool after_handover = false;
    size_t n_left = 0;

    for (size_t i = 0; i < commands->orders.n; i++) {
        struct order *order = commands->orders.items[i];

        if (is_accepted(order))
            step_accepted(sm, order);
        else if (order->state != ORDER_ANSWERED)
            turn_away_if_hopeless(sm, order, after_handover);
        after_handover |= is_accepted(order) && order->command.verb == COMMAND_HANDOVER;
        if (order->state == ORDER_ANSWERED)
            deliver(order);
        else
            commands->orders.items[n_left++] = order;
    }
    commands->orders.n = n_left;
}

/* ---------------------------------------------------------------- Accepting */

/* The first that is not accepted, if its turn has come. `n_ahead` counts the others. */
static struct order *next_to_accept(const struct sm *sm, size_t *n_ahead)
{
    *n_ahead = 0;
    for_each_item (each, &sm->commands->orders) {
        struct order *order = *each;
        bool hands_over = order->command.verb == COMMAND_HANDOVER;

        if (order->state == ORDER_ANSWERED)
            continue;
        if (!is_accepted(order))
            return *n_ahead < (hands_over ? 1 : MAX_IN_ONE_ROUND) ? order : NULL;
        if (hands_over)
            return NULL;
        ++*n_ahead;
    }
    return NULL;
}

static bool may_accept(const struct sm *sm, const struct order *order)
{
    bool awaits_polls = order->command.verb == COMMAND_HANDOVER && election_is_polling(sm);

    return order->state != ORDER_RECALLING && !awaits_polls && round_may_take_policy(sm) &&
           (!discovery_is_asked(sm) || sm->now_us - order->came_us >= REPAIRS_FIRST_US);
}

static void take_up(struct sm *sm, struct order *order)
{
    if (order->command.verb == COMMAND_REVERT && order->state == ORDER_WAITING) {
        order->state = ORDER_RECALLING;
        sm->commands->n_recalls++;
        sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_RECALL,
                                                         .change = order->command.change});
    } else if (order->command.verb == COMMAND_HANDOVER && order->state == ORDER_WAITING) {
        order->state = ORDER_PREPARED;
        election_poll(sm, true);
    } else {
        order->round = sm->round_number;
        order->state = !order_accept(sm, order)               ? ORDER_ANSWERED
                       : order->command.verb == COMMAND_SWEEP ? ORDER_SWEEPING
                                                              : ORDER_ACCEPTED;
    }
    sm->step_again = true;
}

static bool any_awaits_a_round(const struct sm *sm)
{
    for_each_item (order, &sm->commands->orders)
        if ((*order)->state == ORDER_ACCEPTED && (*order)->round == sm->round_number &&
            (*order)->command.verb != COMMAND_HANDOVER)
            return true;
    return false;
}

int64_t commands_step(struct sm *sm)
{
    size_t n_ahead = 0;
    struct order *next = NULL;

    answer(sm);
    if (!sm->commands->orders.n || !sm->may_write)
        return NEVER;
    int64_t until_us = sm->env.now_us(sm->env.context) + STEP_BUDGET_US;

    while ((next = next_to_accept(sm, &n_ahead)) && may_accept(sm, next)) {
        take_up(sm, next);
        if (sm->env.now_us(sm->env.context) >= until_us || discovery_is_asked(sm))
            return sm->now_us;
    }
    /* Rounds for the hosts' tables follow each other with no gap. A whole one starts with one. */
    bool is_shut_out = next && round_quiet(sm) && !round_is_between(sm);

    if ((is_shut_out || any_awaits_a_round(sm)) && round_quiet(sm)) {
        (is_shut_out ? round_want : round_want_for_commands)(sm);
        sm->step_again = true;
    }
    return NEVER;
}

bool commands_idle(const struct sm *sm)
{
    return sm->commands->orders.n == 0;
}
