/* The core's front door: hands each event to its part, and steps the parts in turn. */
#include "command/command.h"
#include "discover/discovery.h"
#include "discover/retry.h"
#include "elect/election.h"
#include "io/journal.h"
#include "io/sminfo.h"
#include "io/smp.h"
#include "observe/observer.h"
#include "program/congestion.h"
#include "program/programmer.h"
#include "role/role.h"
#include "round/policy.h"
#include "round/round.h"
#include "serve/serve.h"
#include "serve/split.h"
#include "sqlsm/base/log.h"
#include "watch/notes.h"
#include "watch/scrub.h"
#include "watch/sweep.h"
#include "watch/traps.h"

#include <endian.h>
#include <infiniband/umad_sm.h>

/* The longest between steps: often enough to keep the lease, and to serve the slow timers. */
#define TICK_US (200 * US_PER_MS)

static void read_clocks(struct sm *sm)
{
    sm->now_us = sm->env.now_us(sm->env.context);
    sm->now_at_ms = sm->now_us / US_PER_MS + sm->epoch_ms;
}

/* An event that waited through a long pause must not be acted on as if we were still master. */
static void wake(struct sm *sm)
{
    read_clocks(sm);
    role_check_lease(sm);
}

static void set_windows(struct sm *sm)
{
    const struct options *options = &sm->own_config->options;

    scheduler_set_windows(sm->smps, options->max_wire_smps, options->max_smps_per_node);
}

static struct sm *new_core(const struct sm_env *env, const struct config *config,
                           const struct m_key_ring *keys)
{
    struct sm *sm = xcalloc(1, sizeof(*sm));

    sm->env = *env;
    sm->own_config = cow_retain(config);
    sm->config = cow_retain(config);
    sm->state = config->options.sm_inactive ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING;
    read_clocks(sm);
    smp_change_keys(sm, keys);
    sm->smp_hooks = &discovery_smp_hooks;
    sm->smps = smp_scheduler_new(sm);
    sm->paths = paths_new();
    sm->role = role_new();
    sm->commands = commands_new();
    sm->sweep = sweep_new();
    sm->policy = policy_new();
    sm->journal = journal_new(serve_publish);
    sm->discovery = discovery_new();
    sm->election = election_new(sm);
    sm->sminfo = sminfo_new();
    sm->programmer = programmer_new(sm);
    sm->round = round_new(config);
    sm->traps = traps_new();
    sm->scrub = scrub_new();
    sm->notes = notes_new();
    sm->congestion = congestion_new(sm);
    sm->serve = serve_new(sm);
    sm->split = split_new();
    set_windows(sm);
    sminfo_publish(sm, sm->state);
    return sm;
}

struct sm *sm_new(const struct sm_env *env, const struct config *config,
                  const struct m_key_ring *keys)
{
    struct sm *sm = new_core(env, config, keys);

    sm->observes = config->options.observe;
    if (sm->observes)
        sm->observer = observer_new(sm, NULL);
    return sm;
}

struct sm *sm_new_for_one_pass(const struct sm_env *env, const struct config *config,
                               const struct m_key_ring *keys, const struct subnet *stored)
{
    struct sm *sm = new_core(env, config, keys);

    sm->observer = observer_new(sm, stored);
    return sm;
}

struct port_ref sm_own_port(const struct sm *sm)
{
    return sm->self;
}

void sm_free(struct sm *sm)
{
    if (!sm)
        return;
    commands_free(sm->commands);
    observer_free(sm->observer);
    split_free(sm->split);
    serve_free(sm->serve);
    congestion_free(sm->congestion);
    notes_free(sm->notes);
    scrub_free(sm->scrub);
    traps_free(sm->traps);
    round_free(sm->round);
    programmer_free(sm->programmer);
    sminfo_free(sm->sminfo);
    election_free(sm->election);
    discovery_free(sm->discovery);
    journal_free(sm->journal);
    policy_free(sm->policy);
    sweep_free(sm->sweep);
    role_free(sm->role);
    paths_free(sm->paths);
    scheduler_free(sm->smps);
    cow_release(sm->subnet);
    cow_release(sm->suggested_lids);
    cow_release(sm->config);
    cow_release(sm->own_config);
    free(sm);
}

void sm_suggest_lid(struct sm *sm, uint64_t port_guid, unsigned lid)
{
    cow_map_put(&sm->suggested_lids, (struct cow_key){0, port_guid})->value = lid;
}

static bool is_smp(const struct umad_hdr *header)
{
    return header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
           header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static bool is_smp_request(const struct mad *mad, uint8_t method, uint16_t attribute)
{
    const struct umad_hdr *header = mad->data;

    return !mad->timed_out && is_smp(header) && header->class_version == 1 &&
           header->method == method && be16toh(header->attr_id) == attribute;
}

enum sm_thread sm_thread_for(const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    if (is_smp_request(mad, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO))
        return SM_THREAD_POLL;
    if (!mad->timed_out && header->mgmt_class == UMAD_CLASS_SUBN_ADM && serve_is_read(mad))
        return SM_THREAD_SA_READ;
    return SM_THREAD_OWNER;
}

void sm_receive(struct sm *sm, const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    if (sm->observer) {
        observer_receive(sm, mad);
        return;
    }
    if (is_smp(header) && scheduler_receive(sm->smps, mad, sm->env.now_us(sm->env.context)))
        return;
    wake(sm);
    if (header->mgmt_class == UMAD_CLASS_SUBN_ADM)
        serve_receive(sm, mad);
    else if (header->mgmt_class == UMAD_CLASS_CONG_MGMT)
        congestion_receive(sm, mad);
    else if (is_smp_request(mad, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO))
        role_take_order(sm, mad);
    else if (is_smp_request(mad, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE))
        traps_receive(sm, mad);
    else if (is_smp(header))
        election_receive(sm, mad);
}

void sm_db_writer_event(struct sm *sm, const struct db_writer_event *event)
{
    wake(sm);
    role_pair_changed(sm, &event->pair);
    if (event->news == DB_WRITER_LOADED && role_awaits_rows(sm)) {
        sm->epoch_ms = event->epoch_ms;
        sm->now_at_ms = sm->now_us / US_PER_MS + event->epoch_ms;
    }
    if (event->news == DB_WRITER_LOADED && sm->observer)
        observer_loaded(sm, event);
    else if (event->news == DB_WRITER_LOADED)
        role_loaded(sm, event);
    else if (event->news == DB_WRITER_MIRRORED)
        role_mirrored(sm, event->subnet);
    else if (event->news == DB_WRITER_COMMITTED)
        journal_committed(sm, event->result);
    else if (event->news == DB_WRITER_WITHDRAWALS)
        split_hear(sm, event->withdrawals);
    else if (event->news == DB_WRITER_RECALLED)
        commands_recalled(sm, event->recalled);
    commands_committed(sm, event->receipts);
}

void sm_job_done(struct sm *sm, struct sm_job *job)
{
    (void)job;
    if (sm->observer)
        observer_job_done(sm);
    else
        round_job_done(sm);
}

static void take_own_config(struct sm *sm, const struct config *config)
{
    cow_replace(&sm->own_config, cow_retain(config));
    set_windows(sm);
    sm_tell_db_writer(
        sm, (struct db_writer_request){.verb = DB_WRITER_CONFIGURE, .config = cow_retain(config)});
}

static void look_again(struct sm *sm)
{
    if (!sm->subnet)
        return;
    discovery_ask_all(sm, DISCOVERY_END_PORTS);
    retry_soon(sm);
    round_want_replan(sm);
}

void sm_reload(struct sm *sm, const struct config *config, const struct m_key_ring *keys,
               const char *error, int64_t uid)
{
    wake(sm);
    if (config) {
        take_own_config(sm, config);
        smp_change_keys(sm, keys);
    } else if (sm->state != IB_SM_MASTER) {
        log_error("%s; the configuration stays as it is", error);
        return;
    }
    if (sm->observer) {
        cow_replace(&sm->config, cow_retain(config));
        observer_reloaded(sm);
        return;
    }
    policy_reloaded(sm, error, uid);
    look_again(sm);
}

static void take_own_file(struct sm *sm, const struct config *config, enum document_kind kind)
{
    const struct document *documents[DOCUMENT_KINDS] = {0};
    char *error = NULL;

    documents[kind] = config->documents[kind];
    const struct config *own = config_with_policy(sm->own_config, documents, &error);

    if (own) /* Otherwise the command is refused for the same reason. */
        take_own_config(sm, own);
    cow_release(own);
    free(error);
}

void sm_files_reread(struct sm *sm, const struct config *config, const struct m_key_ring *keys,
                     enum document_kind kind)
{
    if (sm->observer) {
        sm_reload(sm, config, keys, NULL, -1);
        return;
    }
    wake(sm);
    if (kind != DOCUMENT_KINDS) {
        take_own_file(sm, config, kind);
        return;
    }
    take_own_config(sm, config);
    smp_change_keys(sm, keys);
    policy_own_options_changed(sm);
    look_again(sm);
}

void sm_command(struct sm *sm, const struct command *command, sm_command_done *done, void *context)
{
    wake(sm);
    command_submit(sm, command, done, context);
}

void sm_stop(struct sm *sm)
{
    wake(sm);
    if (sm->observer)
        observer_stop(sm);
    else
        role_stop(sm);
}

static int64_t step_sa(struct sm *sm)
{
    return serve_step(sm, round_accepts_promises(sm));
}

static int64_t step_parts(struct sm *sm)
{
    static int64_t (*const steps[])(struct sm *) = {notes_step,      traps_step,   step_sa,
                                                    congestion_step, sweep_step,   scrub_step,
                                                    role_step_round, journal_step, split_step};
    int64_t due_us = role_step(sm);

    for (size_t i = 0; i < COUNT_OF(steps) && sm->subnet; i++) {
        int64_t part_us = steps[i](sm);

        due_us = MIN(due_us, part_us);
    }
    return due_us;
}

static int64_t step_wire(struct sm *sm)
{
    size_t load = scheduler_load(sm->smps);
    int64_t polls_us = election_step(sm);
    int64_t smps_us = role_is_rechecking(sm) ? NEVER : scheduler_step(sm->smps, sm->now_us);

    sm->step_again |= load > 0 && scheduler_load(sm->smps) == 0;
    return MIN(polls_us, smps_us);
}

static int64_t step_manager(struct sm *sm)
{
    int64_t parts_us = step_parts(sm);

    /* Planning may have taken long. */
    wake(sm);
    int64_t wire_us = step_wire(sm);

    return MIN(parts_us, wire_us);
}

int64_t sm_step(struct sm *sm)
{
    sm->step_again = false;
    wake(sm);
    int64_t due_us = sm->observer ? observer_step(sm) : step_manager(sm);
    int64_t commands_us = commands_step(sm);

    due_us = MIN(due_us, commands_us);
    return sm->step_again ? sm->now_us : MIN(due_us, sm->now_us + TICK_US);
}

size_t sm_smps_outstanding(const struct sm *sm)
{
    return scheduler_load(sm->smps);
}

enum ib_sm_state sm_state(const struct sm *sm)
{
    return sm->state;
}

bool sm_settled(const struct sm *sm)
{
    if (sm->observer)
        return observer_is_settled(sm);
    return role_is_settled(sm) && commands_idle(sm) &&
           (!role_is_leading(sm) || (round_idle(sm) && journal_idle(sm) && serve_idle(sm) &&
                                     traps_idle(sm) && !congestion_progressing(sm)));
}

const struct subnet *sm_subnet(const struct sm *sm)
{
    return sm->subnet;
}
