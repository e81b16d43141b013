/* The role's state, what ends a term, and the steps that belong to no one state. */
#include "../discover/discovery.h"
#include "../io/journal.h"
#include "../io/sminfo.h"
#include "../program/congestion.h"
#include "../round/round.h"
#include "../serve/serve.h"
#include "../serve/split.h"
#include "../watch/notes.h"
#include "../watch/scrub.h"
#include "../watch/sweep.h"
#include "parts.h"

#include <assert.h>

#define STOP_PATIENCE_US (10 * US_PER_S)

struct role *role_new(void)
{
    struct role *role = xcalloc(1, sizeof(*role));

    role->status.master_guid = UINT64_MAX; /* Unlike any that will be reported. */
    return role;
}

void role_free(struct role *role)
{
    role_forget_mirror(role);
    free(role);
}

void role_set_state(struct sm *sm, enum role_state state)
{
    assert((sm->subnet != NULL) == (state >= ROLE_ASKING && state <= ROLE_YIELDED));
    sm->role->state = state;
    sm->may_write = state == ROLE_LEADING;
}

void role_enter(struct sm *sm, enum role_state state, enum ib_sm_state shown)
{
    role_set_state(sm, state);
    sm->role->due_us = sm->now_us;
    sm->state = shown;
    sm->step_again = true;
    sminfo_publish(sm, shown);
}

/* The caller enters another state next. */
void role_drop_subnet(struct sm *sm)
{
    sm->role->subnet_up = sm->role->polling = false;
    role_forget_mirror(sm->role);
    election_cancel(sm);
    round_abandon(sm);
    sweep_reset(sm);
    scrub_reset(sm);
    notes_reset(sm);
    congestion_stop(sm);
    serve_stop(sm);
    split_forget(sm->split);
    cow_replace(&sm->subnet, NULL);
    journal_reset(sm, NULL);
}

void role_halt(struct sm *sm, enum sm_milestone milestone)
{
    if (sm->own_config->options.once && sm->unrouted)
        milestone = SM_FAILED;
    role_drop_subnet(sm);
    role_enter(sm, ROLE_STOPPED, IB_SM_NOT_ACTIVE);
    sm->env.reached(sm->env.context, milestone);
}

void role_start_over(struct sm *sm)
{
    if (sm->role->stop_by_us) {
        role_halt(sm, SM_STOPPED);
        return;
    }
    role_drop_subnet(sm);
    sm->role->cause = CAUSE_START;
    role_enter(sm, ROLE_READING_OWN_PORT, IB_SM_DISCOVERING);
}

void role_pair_changed(struct sm *sm, const struct pair_state *pair)
{
    struct pair_state old = sm->pair;

    sm->pair = *pair;
    if (sm->role->state == ROLE_STANDBY && old.connected != pair->connected)
        role_hurry_poll(sm, old.connected);
    if (!role_is_leading(sm))
        return;
    if (pair->in_step && !old.in_step)
        role_look_for_sm(sm, pair->partner_guid);
    if (pair->fenced && !old.fenced)
        role_recheck(sm);
    if (pair->ready_for_handover && !old.ready_for_handover)
        sm->role->next_poll_us = sm->now_us;
    if (pair->partner_guid != old.partner_guid || (pair->connected && !old.connected)) {
        struct port_ref partner = subnet_find_port(sm->subnet, pair->partner_guid);

        if (partner.node)
            discovery_ask_port(sm, partner);
    }
}

void role_stop(struct sm *sm)
{
    if (!sm->role->stop_by_us)
        sm->role->stop_by_us = sm->now_us + STOP_PATIENCE_US;
}

static void round_ended(struct sm *sm, enum round_news news)
{
    sweep_round_ended(sm);
    scrub_round_ended(sm);
    if (news == ROUND_ENDED_QUIETLY)
        return;
    sm->role->subnet_up = true;
    if (!sm->unrouted)
        sm->env.reached(sm->env.context, SM_SUBNET_UP);
    if (sm->own_config->options.once)
        role_stop(sm);
}

/* Returns whether to step it again. */
static bool advance_round(struct sm *sm)
{
    enum round_news news = round_step(sm);

    if (news == ROUND_NEEDS_ELECTION)
        news = role_elect(sm) ? round_go_on(sm) : ROUND_WAITS;
    if (news == ROUND_BEGAN) {
        sweep_interrupt(sm);
        scrub_interrupt(sm);
    } else if (news == ROUND_LOST_OWN_LINK) {
        role_start_over(sm);
    } else if (news == ROUND_REFUSED_POLICY) {
        role_halt(sm, SM_FAILED);
    } else if (news == ROUND_ENDED || news == ROUND_ENDED_QUIETLY) {
        round_ended(sm, news);
    }
    return news != ROUND_WAITS;
}

int64_t role_step_round(struct sm *sm)
{
    while (sm->subnet && advance_round(sm))
        sm->step_again = true;
    return round_due_us(sm);
}

static void report_status(struct sm *sm)
{
    struct role *role = sm->role;
    struct db_writer_status *old = &role->status;
    struct db_writer_status status = {.role = sm->state,
                                      .master_guid = sm->state == IB_SM_MASTER ? sm->env.port_guid
                                                     : role->state == ROLE_STANDBY ? role->watched
                                                                                   : 0,
                                      .subnet_up = role->subnet_up && !sm->unrouted,
                                      .own_link_down = role->state == ROLE_LINK_DOWN,
                                      .disk_failing = journal_failing(sm),
                                      .yielding = role_is_yielding(role)};

    if (role->state == ROLE_STOPPED ||
        (status.role == old->role && status.master_guid == old->master_guid &&
         status.subnet_up == old->subnet_up && status.own_link_down == old->own_link_down &&
         status.disk_failing == old->disk_failing && status.yielding == old->yielding))
        return;
    *old = status;
    sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_STATUS, .status = status});
}

static int64_t step_state(struct sm *sm)
{
    struct role *role = sm->role;

    switch (role->state) {
    case ROLE_NEW:
        if (sm->own_config->options.sm_inactive)
            role_enter(sm, ROLE_INACTIVE, IB_SM_NOT_ACTIVE);
        else
            role_start_over(sm);
        return sm->now_us;
    case ROLE_READING_OWN_PORT:
    case ROLE_LINK_DOWN:
        return role_step_own_port(sm);
    case ROLE_ASKING:
        if (election_take_news(sm))
            role_hear_remembered_sms(sm);
        return NEVER;
    case ROLE_CONFIRMING:
        if (election_take_news(sm))
            role_confirm_silence(sm);
        return NEVER;
    case ROLE_LEADING:
    case ROLE_RECHECKING:
    case ROLE_RIVALLED:
    case ROLE_YIELDING:
    case ROLE_COMMITTING_LAST:
    case ROLE_YIELDED:
        return role_step_master(sm);
    case ROLE_STANDBY:
        role_follow_routes(sm);
        return role_step_standby(sm);
    default:
        return NEVER;
    }
}

int64_t role_step(struct sm *sm)
{
    struct role *role = sm->role;
    bool has_work_to_finish =
        role_is_leading(sm) || role_is_yielding(role) || role->state == ROLE_HANDING_OVER;

    if (role->stop_by_us && role->state != ROLE_STOPPED &&
        (!has_work_to_finish || sm->now_us >= role->stop_by_us))
        role_halt(sm, SM_STOPPED);
    int64_t due_us = step_state(sm);

    report_status(sm);
    return due_us;
}

bool role_is_settled(const struct sm *sm)
{
    const struct role *role = sm->role;

    switch (role->state) {
    case ROLE_LINK_DOWN:
        return true;
    case ROLE_LEADING:
        return role->subnet_up && !role->stop_by_us && role->next_poll_us > sm->now_us;
    case ROLE_STANDBY:
        return role->misses == 0 && !role->stop_by_us;
    default:
        return role->state == ROLE_INACTIVE || role->state == ROLE_STOPPED;
    }
}

bool role_is_leading(const struct sm *sm)
{
    return sm->role->state == ROLE_LEADING || sm->role->state == ROLE_RECHECKING;
}
