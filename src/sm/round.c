#include "congestion.h"
#include "intent.h"
#include "journal.h"
#include "paths.h"
#include "policy.h"
#include "programmer.h"
#include "role.h"
#include "round_parts.h"
#include "scrub.h"
#include "serve.h"
#include "sqlsm/base/log.h"
#include "survey.h"
#include "sweep.h"

/* A cable has two ends, and one round can serve both traps. */
#define COALESCE_US (2 * US_PER_MS)
/* News stops the Sets only after this long, and longer each time: a flapping link must not keep
 * everything else from being programmed. */
#define UNDISTURBED_US (250 * US_PER_MS)
#define COMMIT_INTERVAL_US (200 * US_PER_MS)
enum { MAX_PUT_OFFS = 3 };

struct round *round_new(void)
{
    struct round *round = xcalloc(1, sizeof(*round));

    round->routing.planner = lft_planner_new();
    round->start_at_us = round->retry_at_us = NEVER;
    return round;
}

static void forget(struct round *round)
{
    round_drop_routing(round);
    cow_replace(&round->converged, NULL);
    cow_replace(&round->strikes, NULL);
    cow_replace(&round->struck, NULL);
    array_free(&round->dirty);
}

void round_free(struct round *round)
{
    round->routing.running = false;
    forget(round);
    lft_planner_free(round->routing.planner);
    free(round);
}

void round_abandon(struct sm *sm)
{
    struct round *round = sm->round;

    scheduler_cancel(sm->smps);
    programmer_reset(sm);
    survey_reset(sm);
    sweep_reset(sm);
    scrub_reset(sm);
    paths_forget(sm);
    forget(round);
    /* The job may be running, so its part is left untouched. */
    round->phase = ROUND_IDLE;
    round->committing = round->decided = round->unmarked = false;
    round->wanted = round->replan_all = round->announced = round->host_tables_wanted = false;
    round->start_at_us = round->retry_at_us = NEVER;
    round->undamp_at_ms = 0;
}

void round_want(struct sm *sm)
{
    sm->round->wanted = true;
}

void round_want_replan(struct sm *sm, bool announced)
{
    sm->round->wanted = sm->round->replan_all = true;
    sm->round->announced |= announced;
}

void round_want_host_tables(struct sm *sm)
{
    sm->round->host_tables_wanted = true;
}

bool round_accepts_promises(const struct sm *sm)
{
    return sm->may_write && sm->serving && sm->round->decided && !round_is_surveying(sm);
}

bool round_is_surveying(const struct sm *sm)
{
    return sm->round->phase == ROUND_SURVEY;
}

static bool has_news(const struct sm *sm)
{
    return sm->round->wanted || survey_is_asked(sm);
}

bool round_quiet(const struct sm *sm)
{
    return (sm->round->phase == ROUND_IDLE || sm->round->host_tables_only) && !has_news(sm);
}

bool round_idle(const struct sm *sm)
{
    return sm->round->phase == ROUND_IDLE && !has_news(sm) && !sm->round->host_tables_wanted;
}

static void committed(struct sm *sm, bool durable)
{
    sm->round->committing = false;
    sm->round->commit_failed = !durable;
    sm->round->put_off_by_disk |= !durable;
}

static void take_marks_off(struct round *round)
{
    round->n_unmarkings += !round->unmarked;
    round->unmarked = true;
}

static void commit(struct sm *sm)
{
    round_charge(sm, CLOCK_COMMIT);
    sm->round->committing = true;
    journal_sync(sm, committed);
}

static void begin_survey(struct sm *sm)
{
    struct round *round = sm->round;

    round->phase = ROUND_SURVEY;
    round->host_tables_only = round->wanted = round->clear_committed = false;
    round_drop_routing(round);
    cow_replace(&round->struck, NULL);
    survey_begin(sm);
}

static void begin(struct sm *sm)
{
    struct round *round = sm->round;

    /* Background reads over a dead cable would hold up the ones that matter. */
    scheduler_cancel(sm->smps);
    sweep_interrupt(sm);
    scrub_interrupt(sm);
    congestion_stop(sm);
    sm->round_number++;
    round->start_at_us = NEVER;
    round->n_interruptions = round->n_failed_attempts = 0;
    round->has_sent = false;
    round_start_clocks(sm);
    begin_survey(sm);
}

void round_resume(struct sm *sm)
{
    survey_ask_all(sm, SURVEY_RESUME);
    survey_note_sets(sm, intent_is_open(sm->subnet));
    for_each_entry (entry, sm->subnet->sms)
        survey_ask_port(sm, ((const struct known_sm *)entry->object)->port);
    if (sm->keys.changing)
        survey_ask_all(sm, SURVEY_END_PORTS);
    if (sm->subnet->master_guid)
        scrub_want_names(sm);
    round_want_replan(sm, true);
    begin(sm);
}

static void begin_stages(struct sm *sm, enum stage stage)
{
    struct round *round = sm->round;

    round->phase = ROUND_STAGES;
    round->stage = stage;
    round->stage_started = false;
    round->hosts_checked = false;
    round->attempt_started_us = sm->now_us;
}

static bool read_tables(struct sm *sm)
{
    bool reading = false;

    round_find_dirty(sm);
    for_each_item (id, &sm->round->dirty)
        reading |= survey_read_tables(sm, *id);
    return reading;
}

/* Returns whether to come straight back. */
static bool step_survey(struct sm *sm)
{
    struct round *round = sm->round;

    round_charge(sm, CLOCK_SURVEY);
    if (survey_own_link_lost(sm)) {
        role_start_over(sm);
        return false;
    }
    if (!survey_advance(sm) || !role_elect(sm))
        return false;
    if (survey_has_to_clear(sm)) {
        if (!round->clear_committed && (journal_failing(sm) || survey_clears_known_switch(sm))) {
            round->clear_committed = true;
            commit(sm);
            return false;
        }
        bool unrecorded = round->clear_committed && round->commit_failed;

        round->clear_committed = false;
        if (unrecorded)
            take_marks_off(round);
        survey_clear(sm, unrecorded ? round_unmarked_top(sm) : 0);
        return true;
    }
    if (read_tables(sm))
        return true;
    round_charge(sm, CLOCK_PLAN);
    if (!policy_suits_fabric(sm)) {
        role_halt(sm, SM_FAILED);
        return false;
    }
    round_decide(sm);
    if (round_refresh_ports(sm))
        return true;
    survey_end(sm);
    begin_stages(sm, STAGE_SETUP);
    round_start_routing(sm);
    commit(sm);
    return true;
}

static bool news_may_interrupt(const struct sm *sm)
{
    const struct round *round = sm->round;

    return has_news(sm) && !round->host_tables_only &&
           sm->now_us - round->attempt_started_us >= UNDISTURBED_US
                                                         << MIN(round->n_interruptions, 8);
}

static void try_again(struct sm *sm)
{
    if (sm->round->host_tables_only) {
        sm->round->phase = ROUND_IDLE;
        round_want(sm);
    } else {
        begin_survey(sm);
    }
}

static void start_stage(struct sm *sm)
{
    struct round *round = sm->round;
    struct outbox out = {0};

    round_charge(sm, CLOCK_PLAN);
    round_plan_stage(sm, &out);
    round->has_sent |= out.writes.n > 0;
    round->stage_started = true;
    round->next_commit_us = sm->now_us + COMMIT_INTERVAL_US;
    programmer_start(
        sm, &out,
        &(struct programmer_hooks){round_write_failed, round_link_goal(sm), round->unmarked});
}

static void end_stage(struct sm *sm)
{
    struct round *round = sm->round;

    round->stage_started = false;
    if (round->stage == STAGE_ACTIVATE_TRUNKS && round_damp_stuck_trunks(sm)) {
        try_again(sm);
    } else if (round->host_tables_only || round->stage + 1 == STAGES) {
        round->phase = ROUND_FINISHING;
        round->congestion_started = false;
        commit(sm);
    } else if (round->stage++ == STAGE_ROUTES && !sm->serving) {
        /* Hosts are about to ask for paths, and a wrong "no" would be final. */
        sm->serving = true;
        serve_publish(sm, journal_durable(sm));
        commit(sm);
    }
}

/* A host that has rebooted since its tables were written is back in Init without them, and arming
 * it would hide that. Its trap may have had no route. No link retrains within a short attempt. */
static bool is_checking_hosts(struct sm *sm)
{
    struct round *round = sm->round;

    if (!round->hosts_checked && sm->now_us - round->attempt_started_us >= UNDISTURBED_US) {
        for_each_item (id, &round->dirty)
            sweep_check_unarmed(sm, *id);
    }
    round->hosts_checked = true;
    return sweep_is_reading(sm);
}

static bool step_stages(struct sm *sm)
{
    struct round *round = sm->round;
    enum programmer_outcome outcome = programmer_outcome(sm);

    if (round->stage_started && outcome == PROGRAMMER_BUSY) {
        round_charge(sm, CLOCK_SEND);
        if (news_may_interrupt(sm))
            programmer_interrupt(sm);
        /* The store writes confirmed blocks while the wire carries the next ones. */
        if (sm->now_us >= round->next_commit_us && journal_idle(sm) && !journal_failing(sm) &&
            round->stage == STAGE_ROUTES) {
            round->next_commit_us = sm->now_us + COMMIT_INTERVAL_US;
            journal_sync(sm, NULL);
        }
        return false;
    }
    if (!sm->may_write)
        return false;
    if (round->stage_started && outcome == PROGRAMMER_DONE) {
        end_stage(sm);
    } else if (round->stage_started || news_may_interrupt(sm)) {
        round->n_interruptions += news_may_interrupt(sm);
        round->n_failed_attempts += cow_map_count(round->struck) > 0;
        if (outcome == PROGRAMMER_NO_DISK && round->stage_started)
            take_marks_off(round);
        try_again(sm);
    } else if (round->stage == STAGE_ARM_HOSTS && is_checking_hosts(sm)) {
        return false;
    } else if (round->stage >= STAGE_ARM_TRUNKS && round->stage <= STAGE_ROUTES &&
               !round->routing.has_plan) {
        round_charge(sm, CLOCK_PLAN);
        round_start_routing(sm);
        return false;
    } else {
        start_stage(sm);
    }
    return true;
}

static bool keys_have_settled(const struct sm *sm)
{
    for_each_node (node, sm->subnet)
        for_each_port (port, node)
            if (node->ports[port].m_key_differs && node_port_present(node, port))
                return false;
    return true;
}

static void conclude(struct sm *sm)
{
    struct round *round = sm->round;
    bool announce = round->announced || round->has_sent || *journal_cause(sm);

    round_drop_routing(round);
    cow_replace(&round->converged, sm->unrouted ? NULL : subnet_snapshot(sm->subnet));
    round->announced = false;
    if (!round->unmarked && !journal_failing(sm))
        round->n_unmarkings = 0;
    serve_subnet_up(sm);
    if (sm->keys.changing && keys_have_settled(sm)) {
        sm->keys.changing = false;
        sm->env.reached(sm->env.context, SM_M_KEY_SETTLED);
    }
    if (announce) {
        if (sm->unrouted)
            log_error("the subnet is not up: no engine could route it, so no link is made Active");
        else
            round_log_subnet_up(sm);
        role_subnet_up(sm);
    }
    sweep_round_ended(sm);
    scrub_round_ended(sm);
}

static bool step_finishing(struct sm *sm)
{
    struct round *round = sm->round;

    if (!sm->may_write)
        return false;
    if (round->host_tables_only) {
        cow_replace(&round->converged, round->was_converged ? subnet_snapshot(sm->subnet)
                                                            : cow_retain(round->converged));
    } else if (has_news(sm) && round->n_interruptions < MAX_PUT_OFFS) {
        round->n_interruptions++;
        begin_survey(sm);
        return true;
    } else if (!round->congestion_started) {
        round->congestion_started = true;
        round->congestion_committed = false;
        congestion_start(sm);
        return true;
    } else if (congestion_progressing(sm)) {
        round_charge(sm, CLOCK_SEND);
        return false;
    } else if (!round->congestion_committed) {
        round->congestion_committed = true;
        round_judge_failures(sm);
        commit(sm);
        return true;
    } else {
        conclude(sm);
    }
    round->phase = ROUND_IDLE;
    journal_new_episode(sm);
    return true;
}

static bool step_idle(struct sm *sm)
{
    struct round *round = sm->round;

    if (!sm->may_write)
        return false;
    if (round->unmarked && !journal_failing(sm)) {
        round->unmarked = false;
        round_want_replan(sm, true);
    }
    if ((round->undamp_at_ms && sm->now_at_ms >= round->undamp_at_ms) ||
        sm->now_us >= round->retry_at_us || (round->put_off_by_disk && !journal_failing(sm)))
        round_want(sm);
    if (has_news(sm)) {
        round->start_at_us = MIN(round->start_at_us, sm->now_us + COALESCE_US);
        if (sm->now_us >= round->start_at_us)
            begin(sm);
    } else if (round->host_tables_wanted) {
        round->host_tables_only = true;
        round->was_converged = round->converged && round->converged->nodes == sm->subnet->nodes;
        journal_add_cause(sm, "multicast routes and alias GUIDs follow the hosts' requests");
        begin_stages(sm, STAGE_HOST_TABLES);
    }
    return round->phase != ROUND_IDLE;
}

int64_t round_step(struct sm *sm)
{
    static bool (*const steps[])(struct sm *) = {[ROUND_IDLE] = step_idle,
                                                 [ROUND_SURVEY] = step_survey,
                                                 [ROUND_STAGES] = step_stages,
                                                 [ROUND_FINISHING] = step_finishing};
    struct round *round = sm->round;

    while (sm->subnet && !round->committing && steps[round->phase](sm))
        sm->step_again = true;
    if (round->phase != ROUND_IDLE && !round->host_tables_only)
        round_log_progress(sm);
    return round->phase == ROUND_IDLE && sm->may_write ? round->start_at_us : NEVER;
}
