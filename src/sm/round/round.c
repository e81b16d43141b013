#include "../discover/discovery.h"
#include "../discover/poll.h"
#include "../io/journal.h"
#include "../io/smp.h"
#include "../program/congestion.h"
#include "../program/intent.h"
#include "../serve/serve.h"
#include "parts.h"
#include "policy.h"
#include "sqlsm/mgr/sm_lid.h"

#include <assert.h>

/* A cable has two ends, and one round can serve both traps. */
#define COALESCE_US (2 * US_PER_MS)
/* News stops the Sets only after this long, and longer each time: a flapping link must not keep
 * everything else from being programmed. */
#define UNDISTURBED_US (250 * US_PER_MS)
#define COMMIT_INTERVAL_US (200 * US_PER_MS)
enum { MAX_PUT_OFFS = 3 };

struct round *round_new(const struct config *config)
{
    struct round *round = xcalloc(1, sizeof(*round));

    round->routing.planner = lft_planner_new();
    round->start_at_us = round->failures.retry_at_us = NEVER;
    round->wanted.new_lids = config->options.reassign_lids;
    return round;
}

static void forget(struct round *round)
{
    round_drop_routing(round);
    plan_scope_free(&round->scope);
    cow_replace(&round->rekeyed_nodes, NULL);
    cow_release(round->failures.strikes);
    cow_release(round->failures.struck);
    round->failures = (struct round_failures){.retry_at_us = NEVER};
}

void round_free(struct round *round)
{
    round->routing.state = ROUTING_IDLE;
    forget(round);
    lft_planner_free(round->routing.planner);
    free(round);
}

void round_abandon(struct sm *sm)
{
    struct round *round = sm->round;

    scheduler_cancel(sm->smps);
    programmer_reset(sm->programmer);
    discovery_reset(sm);
    paths_forget(sm);
    paths_note_sets(sm, false);
    forget(round);
    round->state = ROUND_IDLE;
    round->commit = COMMIT_DONE;
    round->disk.sentinels_off = false;
    round->wanted.round = round->wanted.keys = false;
    round->wanted.replan = round->wanted.announcement = false;
    round->start_at_us = NEVER;
    round->undamp_at_ms = 0;
    round->sm_lid_holder = (struct port_ref){0};
}

void round_want(struct sm *sm)
{
    sm->round->wanted.round = true;
}

void round_want_for_commands(struct sm *sm)
{
    sm->round->wanted.keys = true;
}

void round_want_replan(struct sm *sm)
{
    sm->round->wanted.round = sm->round->wanted.replan = sm->round->wanted.announcement = true;
}

bool round_reassigns_lids(const struct sm *sm)
{
    return sm->round->wanted.new_lids;
}

void round_keep_lids(struct sm *sm)
{
    sm->round->wanted.new_lids = false;
}

bool round_accepts_promises(const struct sm *sm)
{
    return sm->may_write && serve_is_serving(sm) && policy_is_applied(sm) &&
           !discovery_is_running(sm);
}

static bool has_news(const struct sm *sm)
{
    return sm->round->wanted.round || discovery_is_asked(sm);
}

static bool is_for_host_tables(const struct round *round)
{
    return round->kind == ROUND_FOR_HOST_TABLES || round->kind == ROUND_FOR_HOST_TABLES_ONLY;
}

bool round_quiet(const struct sm *sm)
{
    return (sm->round->state == ROUND_IDLE || is_for_host_tables(sm->round)) && !has_news(sm) &&
           !sm->round->wanted.keys;
}

bool round_idle(const struct sm *sm)
{
    return sm->round->state == ROUND_IDLE && round_quiet(sm) && !serve_wants_tables(sm);
}

bool round_is_between(const struct sm *sm)
{
    return sm->round->state == ROUND_IDLE;
}

uint32_t round_last_concluded(const struct sm *sm)
{
    return sm->round->last_concluded;
}

bool round_may_take_policy(const struct sm *sm)
{
    return round_is_between(sm) && round_accepts_promises(sm) && !policy_is_waiting(sm) &&
           !sm->subnet->distrusted && !sm->round->disk.delays_decisions && !journal_failing(sm);
}

static void committed(struct sm *sm, bool durable)
{
    sm->round->commit = durable ? COMMIT_DONE : COMMIT_FAILED;
    sm->round->disk.delays_decisions |= !durable;
}

/* Commits, and goes on in `next` once that has ended. */
static void commit_then(struct sm *sm, enum round_state next)
{
    assert(sm->round->commit != COMMIT_PENDING);
    round_charge(sm, CLOCK_COMMIT);
    sm->round->state = next;
    sm->round->commit = COMMIT_PENDING;
    journal_sync(sm, committed);
}

static void take_sentinels_off(struct round *round)
{
    round->disk.n_removals += !round->disk.sentinels_off;
    round->disk.sentinels_off = true;
}

static void begin_attempt(struct sm *sm)
{
    struct round *round = sm->round;

    assert(!programmer_busy(sm->programmer));
    round->state = ROUND_DISCOVERING;
    round->kind = ROUND_FOR_SUBNET;
    round->wanted.round = round->wanted.keys = false;
    cow_replace(&round->rekeyed_nodes, NULL);
    round_drop_routing(round);
    cow_replace(&round->failures.struck, NULL);
    discovery_begin(sm);
}

static void begin(struct sm *sm)
{
    struct round *round = sm->round;

    /* Background reads over a dead cable would hold up the ones that matter. */
    scheduler_cancel(sm->smps);
    congestion_stop(sm);
    sm->round_number++;
    round->start_at_us = NEVER;
    round->n_interruptions = round->failures.n_attempts = 0;
    round->sm_lid_refused = 0;
    round_start_clocks(sm);
    begin_attempt(sm);
}

void round_resume(struct sm *sm)
{
    discovery_ask_all(sm, DISCOVERY_RESUME);
    paths_note_sets(sm, intent_is_open(sm->subnet));
    for_each_entry (entry, sm->subnet->sms)
        discovery_ask_port(sm, ((const struct known_sm *)entry->object)->port);
    if (sm->keys.changing)
        discovery_ask_all(sm, DISCOVERY_END_PORTS);
    round_want_replan(sm);
    begin(sm);
}

static enum round_news step_discovery(struct sm *sm)
{
    round_charge(sm, CLOCK_DISCOVERY);
    if (discovery_own_link_lost(sm))
        return ROUND_LOST_OWN_LINK;
    return discovery_advance(sm) ? ROUND_NEEDS_ELECTION : ROUND_WAITS;
}

/* PortStateChange is the only sign of a change, so a successor is told to read the switch first. */
static enum round_news clear_port_state_change(struct sm *sm)
{
    struct round *round = sm->round;
    bool unrecorded = round->state == ROUND_CLEARING && round->commit == COMMIT_FAILED;

    if (round->state != ROUND_CLEARING &&
        (journal_failing(sm) || discovery_clears_known_switch(sm))) {
        commit_then(sm, ROUND_CLEARING);
        return ROUND_WAITS;
    }
    round->state = ROUND_DISCOVERING;
    if (unrecorded)
        take_sentinels_off(round);
    discovery_clear(sm, unrecorded ? round_top_without_sentinel(sm) : 0);
    return ROUND_MOVED;
}

static bool read_tables(struct sm *sm)
{
    bool reading = false;

    round_find_changed(sm);
    for_each_item (id, &sm->round->scope.nodes)
        reading |= discovery_read_tables(sm, *id);
    return reading;
}

enum round_news round_go_on(struct sm *sm)
{
    struct round *round = sm->round;

    assert(sm->may_write && discovery_is_running(sm));
    if (discovery_has_to_clear(sm))
        return clear_port_state_change(sm);
    if (read_tables(sm))
        return ROUND_MOVED;
    round_charge(sm, CLOCK_PLAN);
    if (!policy_suits_fabric(sm))
        return ROUND_REFUSED_POLICY;
    round_take_sm_lid(sm);
    round_decide(sm);
    sm_lid_record_offer(sm->subnet, &sm->own_config->options);
    if (round_guard_sm_lid(sm) || round_refresh_ports(sm))
        return ROUND_MOVED;
    discovery_end(sm);
    round->stage = STAGE_FREE_SM_LID;
    round->attempt_started_us = sm->now_us;
    round_start_routing(sm);
    commit_then(sm, ROUND_PLANNING);
    return ROUND_MOVED;
}

static bool news_may_interrupt(const struct sm *sm)
{
    const struct round *round = sm->round;

    return has_news(sm) && !is_for_host_tables(round) &&
           sm->now_us - round->attempt_started_us >= UNDISTURBED_US
                                                         << MIN(round->n_interruptions, 8);
}

static void try_again(struct sm *sm)
{
    if (sm->round->kind == ROUND_FOR_SUBNET) {
        begin_attempt(sm);
    } else {
        sm->round->state = ROUND_IDLE;
        round_want(sm);
    }
}

static enum round_news cut_attempt_short(struct sm *sm)
{
    sm->round->n_interruptions += news_may_interrupt(sm);
    sm->round->failures.n_attempts += cow_map_count(sm->round->failures.struck) > 0;
    try_again(sm);
    return ROUND_MOVED;
}

static void start_stage(struct sm *sm)
{
    struct round *round = sm->round;
    struct outbox out = {0};

    round_charge(sm, CLOCK_PLAN);
    if (round->stage == STAGE_ARM_TRUNKS)
        sm->unrouted = round->routing.result != 0;
    struct plan plan = round_plan(sm);

    plan.sm_lid_holder = round->sm_lid_holder;
    plan_stage(&plan, round->stage, &out);
    if (round->stage == STAGE_ROUTES)
        round_drop_routing(round);
    else if (round->stage == STAGE_HOST_TABLES)
        serve_tables_planned(sm);
    round->wanted.announcement |= out.writes.n > 0 && round->kind == ROUND_FOR_SUBNET;
    round->state = ROUND_SENDING;
    round->next_commit_us = sm->now_us + COMMIT_INTERVAL_US;
    round->sets =
        (struct smp_sets){round_write_failed, plan_link_goal(&plan), round->disk.sentinels_off};
    smp_sets_start(sm, &out, &round->sets);
}

/* A host that has rebooted since its tables were written is back in Init without them, and arming
 * it would hide that. Its trap may have had no route. No link retrains within a short attempt. */
static void check_hosts(struct sm *sm)
{
    struct round *round = sm->round;

    round->state = ROUND_CHECKING_HOSTS;
    if (sm->now_us - round->attempt_started_us >= UNDISTURBED_US)
        for_each_item (id, &round->scope.nodes)
            poll_switch_with_unarmed_port(sm, *id);
}

static enum round_news step_planning(struct sm *sm)
{
    struct round *round = sm->round;

    if (news_may_interrupt(sm))
        return cut_attempt_short(sm);
    if (round->stage == STAGE_ARM_HOSTS && round->state == ROUND_PLANNING)
        check_hosts(sm);
    if (round->state == ROUND_CHECKING_HOSTS && poll_is_running(sm))
        return ROUND_WAITS;
    if (round->stage >= STAGE_ARM_TRUNKS && round->stage <= STAGE_ROUTES &&
        round->routing.state != ROUTING_READY) {
        round_charge(sm, CLOCK_PLAN);
        round_start_routing(sm);
        return ROUND_WAITS;
    }
    start_stage(sm);
    return ROUND_MOVED;
}

static void end_stage(struct sm *sm)
{
    struct round *round = sm->round;

    round->state = ROUND_PLANNING;
    if (round->stage == STAGE_ACTIVATE_TRUNKS && round_damp_stuck_trunks(sm)) {
        try_again(sm);
    } else if (round->kind == ROUND_FOR_KEYS && round->stage == STAGE_SETUP) {
        round->stage = STAGE_HOST_TABLES;
    } else if (round->kind != ROUND_FOR_SUBNET || round->stage + 1 == STAGES) {
        commit_then(sm, ROUND_FINISHING);
    } else if (round->stage++ == STAGE_ROUTES && !serve_is_serving(sm)) {
        /* Hosts are about to ask for paths, and Linux takes a wrong "no" as final (sa_query.c). */
        serve_start(sm, journal_durable(sm));
        commit_then(sm, ROUND_PLANNING);
    }
}

static void keep_sending(struct sm *sm)
{
    struct round *round = sm->round;

    round_charge(sm, CLOCK_SEND);
    if (news_may_interrupt(sm))
        programmer_interrupt(sm->programmer);
    /* The store writes confirmed blocks while the wire carries the next ones. */
    if (sm->now_us >= round->next_commit_us && journal_idle(sm) && !journal_failing(sm) &&
        round->stage == STAGE_ROUTES) {
        round->next_commit_us = sm->now_us + COMMIT_INTERVAL_US;
        journal_sync(sm, NULL);
    }
}

static enum round_news step_sent(struct sm *sm)
{
    enum programmer_state outcome = programmer_state(sm->programmer);

    if (outcome == PROGRAMMER_NO_DISK)
        take_sentinels_off(sm->round);
    bool lids_stand =
        sm->round->stage != STAGE_FREE_SM_LID || round_judge_sm_lid(sm, outcome != PROGRAMMER_DONE);

    if (outcome != PROGRAMMER_DONE || !lids_stand)
        return cut_attempt_short(sm);
    end_stage(sm);
    return ROUND_MOVED;
}

static enum round_news end(struct sm *sm, enum round_news news)
{
    sm->round->state = ROUND_IDLE;
    journal_new_episode(sm);
    return news;
}

static enum round_news conclude(struct sm *sm)
{
    struct round *round = sm->round;
    bool announce = round->wanted.announcement || *journal_cause(sm);

    round_drop_routing(round);
    cow_replace(&round->scope.converged, sm->unrouted ? NULL : subnet_snapshot(sm->subnet));
    round->wanted.announcement = false;
    round->last_concluded = sm->round_number;
    if (!round->disk.sentinels_off && !journal_failing(sm))
        round->disk.n_removals = 0;
    serve_subnet_up(sm);
    smp_settle_keys(sm);
    if (announce)
        round_log_end(sm);
    return end(sm, announce ? ROUND_ENDED : ROUND_ENDED_QUIETLY);
}

static enum round_news conclude_keys(struct sm *sm)
{
    struct round *round = sm->round;

    cow_replace(&round->scope.converged, subnet_snapshot(sm->subnet));
    cow_replace(&round->rekeyed_nodes, NULL);
    round->last_concluded = sm->round_number;
    serve_subnet_up(sm);
    return end(sm, ROUND_ENDED_QUIETLY);
}

static enum round_news step_finishing(struct sm *sm)
{
    struct round *round = sm->round;

    if (round->kind == ROUND_FOR_KEYS)
        return conclude_keys(sm);
    if (round->kind == ROUND_FOR_HOST_TABLES_ONLY)
        cow_replace(&round->scope.converged, subnet_snapshot(sm->subnet));
    if (round->kind != ROUND_FOR_SUBNET)
        return end(sm, ROUND_MOVED);
    if (has_news(sm) && round->n_interruptions < MAX_PUT_OFFS) {
        round->n_interruptions++;
        begin_attempt(sm);
    } else if (round->state == ROUND_FINISHING) {
        round->state = ROUND_SETTING_CONGESTION;
        congestion_start(sm);
    } else if (congestion_progressing(sm)) {
        round_charge(sm, CLOCK_SEND);
        return ROUND_WAITS;
    } else if (round->state == ROUND_SETTING_CONGESTION) {
        round_judge_failures(sm);
        commit_then(sm, ROUND_CONCLUDING);
    } else {
        return conclude(sm);
    }
    return ROUND_MOVED;
}

static void begin_host_tables(struct sm *sm)
{
    struct round *round = sm->round;
    const struct subnet *converged = round->scope.converged;

    round->kind = converged && converged->nodes == sm->subnet->nodes ? ROUND_FOR_HOST_TABLES_ONLY
                                                                     : ROUND_FOR_HOST_TABLES;
    journal_add_cause(sm, "multicast routes and alias GUIDs follow the hosts' requests");
    round->state = ROUND_PLANNING;
    round->stage = STAGE_HOST_TABLES;
}

static void begin_keys(struct sm *sm)
{
    struct round *round = sm->round;

    scheduler_cancel(sm->smps); /* The scrub must not read a table that is being written. */
    sm->round_number++;
    round->kind = ROUND_FOR_KEYS;
    round->stage = STAGE_SETUP;
    round->n_interruptions = 0;
    round->attempt_started_us = sm->now_us;
    commit_then(sm, ROUND_PLANNING);
}

static enum round_news step_idle(struct sm *sm)
{
    struct round *round = sm->round;

    if (round->disk.sentinels_off && !journal_failing(sm)) {
        round->disk.sentinels_off = false;
        round_want_replan(sm);
    }
    if ((round->undamp_at_ms && sm->now_at_ms >= round->undamp_at_ms) ||
        sm->now_us >= round->failures.retry_at_us ||
        (round->disk.delays_decisions && !journal_failing(sm)))
        round_want(sm);
    if (round->wanted.keys && !has_news(sm)) {
        round->wanted.keys = false;
        if (round_has_only_keys_to_send(sm)) {
            begin_keys(sm);
            return ROUND_BEGAN;
        }
        round_want(sm);
    }
    if (has_news(sm)) {
        round->start_at_us = MIN(round->start_at_us, sm->now_us + COALESCE_US);
        if (sm->now_us < round->start_at_us)
            return ROUND_WAITS;
        begin(sm);
        return ROUND_BEGAN;
    }
    if (!serve_wants_tables(sm))
        return ROUND_WAITS;
    begin_host_tables(sm);
    return ROUND_MOVED;
}

enum round_news round_step(struct sm *sm)
{
    static enum round_news (*const steps[])(struct sm *) = {
        [ROUND_IDLE] = step_idle,
        [ROUND_DISCOVERING] = step_discovery,
        [ROUND_CLEARING] = step_discovery,
        [ROUND_PLANNING] = step_planning,
        [ROUND_CHECKING_HOSTS] = step_planning,
        [ROUND_SENDING] = step_sent,
        [ROUND_FINISHING] = step_finishing,
        [ROUND_SETTING_CONGESTION] = step_finishing,
        [ROUND_CONCLUDING] = step_finishing,
    };
    const struct round *round = sm->round;

    if (round->commit == COMMIT_PENDING)
        return ROUND_WAITS;
    if (round->state == ROUND_SENDING && programmer_busy(sm->programmer)) {
        keep_sending(sm);
        return ROUND_WAITS;
    }
    /* Only reading goes on while we are not sure of being master. */
    return sm->may_write || discovery_is_running(sm) ? steps[round->state](sm) : ROUND_WAITS;
}

int64_t round_due_us(struct sm *sm)
{
    const struct round *round = sm->round;

    if (round->state != ROUND_IDLE && round->kind == ROUND_FOR_SUBNET)
        round_log_progress(sm);
    return round->state == ROUND_IDLE && sm->may_write ? round->start_at_us : NEVER;
}
