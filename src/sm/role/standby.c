/* Watching the master, and giving up on it. */
#include "../round/round.h"
#include "parts.h"
#include "sqlsm/base/log.h"

#include <assert.h>
#include <inttypes.h>

/* A closed replication connection makes us ask at once, and again and again for a moment. */
#define HURRY_US US_PER_S
#define HURRIED_INTERVAL_MS 40
enum { HURRIED_TIMEOUT_MS = 100, HURRIED_MISSES = 4 };
#define TRAP_INTERVAL_US (10 * US_PER_S)

void role_stand_by(struct sm *sm, uint64_t guid)
{
    struct role *role = sm->role;
    const struct contender *watched = election_find(sm, guid);

    if (sm->own_config->options.once)
        role_stop(sm);
    role_drop_subnet(sm);
    round_keep_lids(sm);
    role->watched = guid;
    role->last_seen_master = guid;
    /* It may have handed over since we asked: OpenSM does so even to an SM that is discovering. */
    role->highest_seen = watched ? watched->state : IB_SM_NOT_ACTIVE;
    role->route = BY_PATH;
    role->misses = 0;
    role->hurry_until_us = role->next_trap_us = 0;
    role_enter(sm, ROLE_STANDBY, IB_SM_STANDBY);
    log_milestone("STANDBY: the subnet is left to the SM on port 0x%016" PRIx64, guid);
    sm_tell_db_writer(sm,
                      (struct db_writer_request){.verb = DB_WRITER_FOLLOW, .master_guid = guid});
    sm->env.reached(sm->env.context, SM_BECAME_STANDBY);
}

static bool watches_partner(const struct sm *sm)
{
    return sm->role->watched == sm->pair.partner_guid;
}

static bool in_a_hurry(const struct sm *sm)
{
    return watches_partner(sm) && sm->now_us < sm->role->hurry_until_us;
}

static unsigned interval_ms(const struct sm *sm)
{
    const struct options *options = &sm->own_config->options;

    return in_a_hurry(sm)        ? HURRIED_INTERVAL_MS
           : watches_partner(sm) ? MAX(options->ha_poll_interval_ms, 1)
                                 : options->sminfo_polling_timeout;
}

static unsigned misses_allowed(const struct sm *sm)
{
    const struct options *options = &sm->own_config->options;

    return in_a_hurry(sm)        ? HURRIED_MISSES
           : watches_partner(sm) ? MAX(options->ha_takeover_ms / interval_ms(sm), 2)
                                 : MAX(options->polling_retry_number, 1);
}

void role_hurry_poll(struct sm *sm, bool connection_closed)
{
    if (connection_closed)
        sm->role->hurry_until_us = sm->now_us + HURRY_US;
    sm->role->due_us = sm->now_us;
}

static void give_up(struct sm *sm, enum election_cause cause, const char *why)
{
    log_warn("the SM on port 0x%016" PRIx64 " %s: looking for a master", sm->role->watched, why);
    role_start_over(sm);
    sm->role->cause = cause;
}

static void heard(struct sm *sm, const struct contender *watched)
{
    struct role *role = sm->role;

    role->misses = 0;
    role->highest_seen = MAX(role->highest_seen, watched->state);
    if (watched->state == IB_SM_MASTER && !election_outranks_us(sm, watched) &&
        !watches_partner(sm) && sm->now_us >= role->next_trap_us) {
        role->next_trap_us = sm->now_us + TRAP_INTERVAL_US;
        election_call_attention(sm, watched->guid, role->own_lid);
    }
}

static void polled(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;
    struct role *role = sm->role;

    assert(role->state == ROLE_STANDBY);
    election_take_answer(sm, request, result);
    const struct contender *watched = election_find(sm, role->watched);
    bool answered = watched && watched->answered;
    bool will_lead = answered && watched->state != IB_SM_NOT_ACTIVE &&
                     election_outranks_us(sm, watched) &&
                     !(watched->state == IB_SM_STANDBY && role->highest_seen == IB_SM_MASTER);

    role->polling = false;
    if (will_lead || (answered && watched->state == IB_SM_MASTER)) {
        heard(sm, watched);
        return;
    }
    if (role->misses++ == 0)
        role->silent_since_us = role->asked_us;
    /* Our directed route is never repaired, but the master's tables are. */
    if (!answered)
        role->route = role->route == BY_LID ? BY_PATH : BY_LID;
    if (answered && watched->state == IB_SM_STANDBY && role->highest_seen == IB_SM_MASTER)
        give_up(sm, CAUSE_RESIGNATION, "is no longer master");
    else if (role->misses >= misses_allowed(sm))
        give_up(sm, answered ? CAUSE_RESIGNATION : CAUSE_SILENCE,
                answered ? "is not leading" : "has fallen silent");
}

int64_t role_step_standby(struct sm *sm)
{
    struct role *role = sm->role;
    const struct options *options = &sm->own_config->options;

    if (role->polling)
        return NEVER;
    if (sm->now_us < role->due_us)
        return role->due_us;
    role->polling = true;
    role->asked_us = sm->now_us;
    role->due_us = sm->now_us + interval_ms(sm) * US_PER_MS;
    if (watches_partner(sm))
        election_ask(sm, role->watched, role->route,
                     in_a_hurry(sm) ? HURRIED_TIMEOUT_MS : interval_ms(sm), 0, polled);
    else
        election_ask(sm, role->watched, role->route, options->transaction_timeout,
                     options->transaction_retries, polled);
    return NEVER;
}
