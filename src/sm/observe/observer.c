/* The order of a pass, and the rest between two. */
#include "../discover/discovery.h"
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/cable.h"
#include "sqlsm/mgr/observed.h"

#include <inttypes.h>

#define MINUTE_US (60 * US_PER_S)
#define HOUR_US (60 * MINUTE_US)
#define STOP_PATIENCE_US (10 * US_PER_S)
/* With --once, enough to confirm what the first reading found. */
enum { MOST_JUDGEMENTS_ONCE = 4 };

struct observer *observer_new(struct sm *sm, const struct subnet *stored)
{
    struct observer *observer = xcalloc(1, sizeof(*observer));

    observer->stored = cow_retain(stored);
    observer->gate.inner = sm->env.transport;
    sm->env.transport = read_only_transport(&observer->gate);
    scheduler_free(sm->smps);
    sm->smps = smp_scheduler_new(sm);
    observer->queries = queries_scheduler_new(sm);
    observer->judge.due_us = NEVER;
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer)
        return;
    scheduler_free(observer->queries);
    array_free(&observer->tables.nodes);
    findings_free(&observer->judge.findings);
    cow_release(observer->judge.subnet);
    cow_release(observer->judge.suspects);
    cow_release(observer->groups.gathered);
    cow_release(observer->stored);
    cow_release(observer->at_decision);
    cow_release(observer->recorded);
    free(observer->link_news);
    free(observer->announcement);
    free(observer);
}

static void enter(struct sm *sm, enum observer_state state)
{
    sm->observer->state = state;
    sm->step_again = true;
}

static void cancel_reads(struct sm *sm)
{
    scheduler_cancel(sm->smps);
    scheduler_cancel(sm->observer->queries);
    tables_interrupt(sm);
    sm->observer->n_reads = 0;
}

static void halt(struct sm *sm, enum sm_milestone milestone)
{
    cancel_reads(sm);
    enter(sm, OBSERVER_STOPPED);
    sm->env.reached(sm->env.context, milestone);
}

static bool runs_once(const struct sm *sm)
{
    return !sm->observes || sm->own_config->options.once;
}

static int64_t interval_us(const struct sm *sm)
{
    return sm->own_config->options.observe_interval * US_PER_S;
}

static void rest(struct sm *sm)
{
    sm->observer->due_us = MAX(sm->now_us + interval_us(sm), sm->observer->own_port.due_us);
    enter(sm, OBSERVER_RESTING);
}

static void begin_pass(struct sm *sm)
{
    struct observer *observer = sm->observer;
    const struct options *options = &sm->own_config->options;

    cancel_reads(sm);
    scheduler_set_windows(sm->smps, options->max_wire_smps, options->max_smps_per_node);
    scheduler_set_rate(sm->smps, observer_smp_rate(sm));
    observer->pass_began_us = sm->now_us;
    observer->n_reads_before_pass = sm->n_reads;
    observer->walked = false;
    enter(sm, OBSERVER_READING_OWN_PORT);
    queries_read_own_port(sm);
}

/* Unreachable is not gone: what an unfinished walk has edited is dropped. */
static void lose_own_port(struct sm *sm)
{
    struct observer *observer = sm->observer;

    if (observer->own_link == OWN_PORT_SILENT) {
        back_off(&observer->own_port, sm->now_us, MINUTE_US, HOUR_US);
        log_error("our own port does not answer, so nothing can be read; if the subnet has an "
                  "M_Key, give it in m_key");
    } else if (!observer->status.own_link_down) {
        log_error("our own port has no link, so nothing can be read");
    }
    observer->walk_wanted = true;
    if (runs_once(sm))
        halt(sm, SM_FAILED);
    else
        rest(sm);
}

/* A node that is silent may want another M_Key, and then each probe is a violation. */
static void retry_silent_nodes(struct sm *sm)
{
    struct backoff *backoff = &sm->observer->silent_nodes;
    const struct cow_map *notes = cow_retain(sm->subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_SILENT_NODE && sm->now_us >= backoff->due_us)
            subnet_clear_note(sm->subnet, note->kind, note->port);
    }
    cow_release(notes);
}

static void schedule_silent_nodes(struct sm *sm)
{
    struct backoff *backoff = &sm->observer->silent_nodes;
    bool any = false;

    for_each_entry (entry, sm->subnet->notes)
        any |= ((const struct note *)entry->object)->kind == NOTE_SILENT_NODE;
    if (!any)
        *backoff = (struct backoff){0};
    else if (sm->observer->pass_began_us >= backoff->due_us)
        back_off(backoff, sm->now_us, MINUTE_US, 6 * HOUR_US);
}

static void begin_walk(struct sm *sm)
{
    struct observer *observer = sm->observer;

    cancel_reads(sm);
    observer->walk_wanted = false;
    observer->walked = true;
    observer->walk_due_us = sm->now_us + HOUR_US;
    sm->round_number++;
    journal_new_episode(sm);
    discovery_reset(sm);
    discovery_find_self(sm, observer->own_node_info);
    if (!sm->observes)
        discovery_ask_all(sm, DISCOVERY_RESUME);
    if (!observer->has_walked)
        discovery_ask_description(sm, sm->self);
    discovery_ask_all(sm, DISCOVERY_WALK);
    discovery_begin(sm);
    if (!sm->observes && (sm->subnet->distrusted || sm->subnet->master_guid != sm->env.port_guid))
        discovery_distrust(sm, "we were not the last master");
    retry_silent_nodes(sm);
    enter(sm, OBSERVER_WALKING);
}

static void start_from(struct sm *sm, const struct subnet *rows)
{
    sm->subnet = rows ? subnet_fork(rows) : subnet_new();
    sm->observer->recorded = subnet_snapshot(sm->subnet);
    journal_reset(sm, rows);
    if (sm->observes)
        observed_begin(sm->subnet);
    else
        observed_forget(sm->subnet);
    begin_walk(sm);
}

void observer_loaded(struct sm *sm, const struct db_writer_event *event)
{
    if (sm->observer->state == OBSERVER_LOADING && event->subnet) {
        sm->epoch_ms = event->epoch_ms;
        sm->now_at_ms = sm->now_us / US_PER_MS + event->epoch_ms;
        log_info(
            "observing: nothing is written to the fabric, so the settings for partitions, QoS, "
            "routing and drains have no effect");
        sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_LEAD});
        start_from(sm, event->subnet);
    } else if (sm->observer->state == OBSERVER_LOADING) {
        halt(sm, SM_FAILED);
    }
    cow_release(event->subnet);
}

static bool walk_is_due(const struct sm *sm)
{
    const struct observer *observer = sm->observer;

    return observer->walk_wanted ||
           observer->pass_began_us >= MIN(observer->walk_due_us, observer->judge.due_us) ||
           (observer->silent_nodes.due_us &&
            observer->pass_began_us >= observer->silent_nodes.due_us);
}

static void after_own_port(struct sm *sm)
{
    struct observer *observer = sm->observer;

    if (observer->own_link != OWN_PORT_UP) {
        lose_own_port(sm);
        return;
    }
    observer->own_port = (struct backoff){0};
    if (!sm->subnet && !sm->observes) {
        start_from(sm, observer->stored);
    } else if (!sm->subnet) {
        enter(sm, OBSERVER_LOADING);
        sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_LOAD});
    } else if (walk_is_due(sm)) {
        begin_walk(sm);
    } else {
        enter(sm, OBSERVER_CHECKING);
        check_start(sm);
    }
}

static void abandon_walk(struct sm *sm)
{
    cancel_reads(sm);
    discovery_reset(sm);
    paths_forget(sm);
    cow_replace(&sm->subnet, subnet_fork(sm->observer->recorded));
    if (sm->observes)
        observed_begin(sm->subnet);
}

/* Returns whether that has given the discovery more to do. */
static bool read_as_a_start_does(struct sm *sm)
{
    bool reading = false;

    for_each_node (node, sm->subnet)
        reading |= discovery_read_tables(sm, node->id);
    sm->step_again |= reading;
    return reading;
}

static void step_walk(struct sm *sm)
{
    struct observer *observer = sm->observer;

    if (discovery_own_link_lost(sm)) {
        abandon_walk(sm);
        observer->own_link = OWN_PORT_DOWN;
        lose_own_port(sm);
        return;
    }
    if (!discovery_advance(sm) || (!sm->observes && read_as_a_start_does(sm)))
        return;
    discovery_end(sm);
    if (!sm->observes)
        cow_replace(&observer->at_decision, subnet_snapshot(sm->subnet));
    schedule_silent_nodes(sm);
    observer->link_news = xstrdup(journal_cause(sm));
    tables_want_changed(sm, observer->has_walked ? observer->recorded : NULL);
    observer->has_walked = true;
    enter(sm, OBSERVER_READING_ROUTES);
}

static void ask_sms(struct sm *sm)
{
    enter(sm, OBSERVER_ASKING_SMS);
    queries_ask_sms(sm);
}

static void interpret(struct sm *sm)
{
    const struct known_sm *master = queries_master(sm->subnet);

    if (master)
        sm->subnet->master_guid = master->guid;
    observed_interpret(sm->subnet, sm->config, sm->self);
    cable_undamp(sm->subnet, sm->now_at_ms);
}

/* One pass after a change reads it all again, since the other SM may not have finished. */
static void end_pass(struct sm *sm)
{
    struct observer *observer = sm->observer;

    if (observer->groups.gap)
        subnet_note(sm->subnet, NOTE_GROUPS_UNKNOWN, (struct port_ref){0}, sm->now_at_ms, "%s",
                    observer->groups.gap);
    else if (subnet_find_note(sm->subnet, NOTE_GROUPS_UNKNOWN, (struct port_ref){0}))
        subnet_clear_note(sm->subnet, NOTE_GROUPS_UNKNOWN, (struct port_ref){0});
    log_verbose("%s pass: %" PRIu64 " SMPs in %" PRId64 " ms", observer->walked ? "full" : "quiet",
                sm->n_reads - observer->n_reads_before_pass,
                (sm->now_us - observer->pass_began_us) / US_PER_MS);
    observer->walk_wanted |= record_commit(sm);
    rest(sm);
}

void observer_job_done(struct sm *sm)
{
    cow_replace(&sm->observer->judge.subnet, NULL);
    if (sm->observer->state != OBSERVER_JUDGING)
        return;
    judge_conclude(sm);
    sm->observer->n_judgements++;
    end_pass(sm);
}

static void finish(struct sm *sm)
{
    cancel_reads(sm);
    sm->observer->due_us = sm->now_us + STOP_PATIENCE_US;
    enter(sm, OBSERVER_STOPPING);
}

static void record_tables(struct sm *sm)
{
    if (!sm->observes || !subnet_edited(sm->subnet))
        return;
    interpret(sm);
    record_commit(sm);
}

/* Each kind of table is committed as soon as it has been read. */
static void step_rest(struct sm *sm)
{
    struct observer *observer = sm->observer;
    bool can_read = observer->has_walked && observer->own_link == OWN_PORT_UP;
    bool was_due = tables_are_due(sm, SUBJECT_SL2VL);

    if (can_read && observer->tables.n_reads == 0)
        record_tables(sm);
    if (can_read && observer->tables.is_catching_up && !was_due)
        log_verbose("every table has been read");
    observer->tables.is_catching_up = was_due;
    if (can_read && runs_once(sm) && !was_due &&
        (observer->judge.due_us == NEVER || observer->n_judgements >= MOST_JUDGEMENTS_ONCE)) {
        finish(sm);
    } else if (sm->now_us >= observer->due_us) {
        if (can_read)
            record_tables(sm);
        begin_pass(sm);
    } else if (can_read) {
        tables_step(sm, SUBJECT_SL2VL, true);
    }
}

static void step_tables(struct sm *sm)
{
    /* The SA is addressed by the index of our default P_Key. */
    if (tables_are_due(sm, SUBJECT_LFT))
        tables_step(sm, SUBJECT_LFT, false);
    else if (!tables_read_own_keys(sm))
        ask_sms(sm);
}

static void step_state(struct sm *sm)
{
    struct observer *observer = sm->observer;
    bool answered = observer->n_reads == 0;

    switch (observer->state) {
    case OBSERVER_RESTING:
        step_rest(sm);
        break;
    case OBSERVER_READING_OWN_PORT:
        if (answered)
            after_own_port(sm);
        break;
    case OBSERVER_CHECKING:
        if (observer->walk_wanted)
            begin_pass(sm);
        else if (answered)
            ask_sms(sm);
        break;
    case OBSERVER_WALKING:
        step_walk(sm);
        break;
    case OBSERVER_READING_ROUTES:
        step_tables(sm);
        break;
    case OBSERVER_ASKING_SMS:
        if (answered && !sm->observes) {
            halt(sm, SM_STOPPED);
        } else if (answered) {
            interpret(sm);
            enter(sm, OBSERVER_ASKING_SA);
            groups_ask_sa(sm);
        }
        break;
    case OBSERVER_ASKING_SA:
        if (answered && observer->walked) {
            enter(sm, OBSERVER_JUDGING);
            judge_start(sm);
        } else if (answered) {
            end_pass(sm);
        }
        break;
    case OBSERVER_STOPPING:
        if (!sm->subnet || journal_idle(sm) || sm->now_us >= observer->due_us)
            halt(sm, SM_STOPPED);
        break;
    default:
        break;
    }
}

static void report_status(struct sm *sm)
{
    struct observer *observer = sm->observer;
    const struct known_sm *master = sm->subnet ? queries_master(sm->subnet) : NULL;
    struct db_writer_status *old = &observer->status;
    struct db_writer_status status = {.observing = true,
                                      .master_guid = master ? master->guid : 0,
                                      .subnet_up = observer->has_announced,
                                      .own_link_down = observer->own_link != OWN_PORT_UP,
                                      .disk_failing = journal_failing(sm)};

    if (old->observing && status.master_guid == old->master_guid &&
        status.subnet_up == old->subnet_up && status.own_link_down == old->own_link_down &&
        status.disk_failing == old->disk_failing)
        return;
    *old = status;
    sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_STATUS, .status = status});
}

int64_t observer_step(struct sm *sm)
{
    struct observer *observer = sm->observer;

    if (observer->state == OBSERVER_STOPPED)
        return NEVER;
    step_state(sm);
    if (observer->state == OBSERVER_STOPPED)
        return NEVER;
    /* A retry of a failed commit takes the subnet as it is, so it waits for the end of a pass. */
    bool is_whole = observer->state == OBSERVER_RESTING || observer->state == OBSERVER_STOPPING;
    int64_t journal_us =
        sm->observes && sm->subnet && (is_whole || !journal_failing(sm)) ? journal_step(sm) : NEVER;
    size_t load = scheduler_load(sm->smps) + scheduler_load(observer->queries);
    int64_t smps_us = scheduler_step(sm->smps, sm->now_us);
    int64_t queries_us = scheduler_step(observer->queries, sm->now_us);

    sm->step_again |= load != scheduler_load(sm->smps) + scheduler_load(observer->queries);
    if (sm->observes && observer->state != OBSERVER_READING_OWN_PORT)
        report_status(sm);
    return MIN(MIN(smps_us, queries_us), MIN(journal_us, is_whole ? observer->due_us : NEVER));
}

void observer_receive(struct sm *sm, const struct mad *mad)
{
    sm->now_us = sm->env.now_us(sm->env.context);
    if (!scheduler_receive(sm->smps, mad, sm->now_us))
        scheduler_receive(sm->observer->queries, mad, sm->now_us);
}

/* The keys may be new, so whatever has been silent is asked again. */
void observer_reloaded(struct sm *sm)
{
    struct observer *observer = sm->observer;

    observer->own_port = observer->silent_nodes = observer->groups.trust = (struct backoff){0};
    observer->walk_wanted = true;
    if (observer->state == OBSERVER_RESTING)
        observer->due_us = sm->now_us;
}

void observer_stop(struct sm *sm)
{
    if (sm->observer->state < OBSERVER_STOPPING)
        finish(sm);
}

const struct subnet *sm_subnet_at_decision(const struct sm *sm)
{
    return sm->observer->at_decision;
}

bool observer_is_settled(const struct sm *sm)
{
    const struct observer *observer = sm->observer;

    if (observer->state == OBSERVER_STOPPED || observer->own_link != OWN_PORT_UP)
        return true;
    return observer->has_announced && !observer->announcement && !observer->walk_wanted &&
           !(observer->walked && observer->state != OBSERVER_RESTING) &&
           !tables_are_due(sm, SUBJECT_SL2VL) && journal_idle(sm);
}
