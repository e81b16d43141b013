/* Winning the election, making sure of still being master, and handing over. */
#include "journal.h"
#include "programmer.h"
#include "role_parts.h"
#include "round.h"
#include "serve.h"
#include "sminfo.h"
#include "sqlsm/base/log.h"
#include "survey.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>

/* Well below the time in which a standby can give up on us and write. */
#define LEASE_US (450 * US_PER_MS)
#define OWN_PORT_POLL_US (500 * US_PER_MS)
/* A stopping master waits for its standby to catch up, until only this much time is left. */
#define HANDOVER_US (5 * US_PER_S)
#define REPOLL_US (500 * US_PER_MS)
#define OFFER_INTERVAL_US (10 * US_PER_S)
#define SEARCH_INTERVAL_US (10 * US_PER_S)
/* How long a higher SM has to show, on the replication link, that it is our partner. */
#define PARTNER_PATIENCE_US (10 * US_PER_S)

enum { MASTERS = 1 << IB_SM_MASTER, CANDIDATES = 1 << IB_SM_DISCOVERING | 1 << IB_SM_STANDBY };

void role_become_master(struct sm *sm)
{
    log_milestone("MASTER: this SM, on port 0x%016" PRIx64 ", manages the subnet",
                  sm->env.port_guid);
    sm_tell_keeper(sm,
                   (struct keeper_request){.verb = KEEPER_LEAD, .master_guid = sm->env.port_guid});
    sm->role->next_poll_us = sm->now_us + REPOLL_US;
    sm->role->saw_master = false;
    role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
    sm->env.reached(sm->env.context, SM_BECAME_MASTER);
    /* Rows that are trusted can be served while the rest is brought up to date. */
    if (!sm->serving && !sm->subnet->distrusted) {
        sm->serving = true;
        serve_publish(sm, journal_durable(sm));
    }
}

static void hold_first_election(struct sm *sm)
{
    const struct contender *master = election_highest(sm, MASTERS, false);
    const struct contender *candidate = election_highest(sm, CANDIDATES, true);

    if (master)
        role_stand_by(sm, master->guid);
    else if (candidate && election_outranks_us(sm, candidate) && sm->state != IB_SM_MASTER)
        role_stand_by(sm, candidate->guid);
    else
        role_become_master(sm);
}

static void yield(struct sm *sm, uint64_t successor)
{
    sm->role->successor = successor;
    sm->role->synced = sm->role->sync_asked = false;
    role_enter(sm, ROLE_YIELDING, IB_SM_MASTER);
    programmer_interrupt(sm);
}

static bool can_take_over(const struct sm *sm, const struct contender *candidate)
{
    const struct options *options = &sm->own_config->options;

    if (candidate->state != IB_SM_STANDBY ||
        (candidate->guid == sm->role->successor && sm->now_us < sm->role->next_offer_us))
        return false;
    if (candidate->guid == sm->pair.partner_guid)
        return sm->pair.ready_for_handover;
    return !(options->ha_listen || options->ha_peer) || sm->pair.connected ||
           sm->now_us - candidate->first_seen_us >= PARTNER_PATIENCE_US;
}

static void face_rival(struct sm *sm, const struct contender *rival)
{
    if (sm->role->phase != ROLE_RIVALLED) {
        log_warn("0x%016" PRIx64 " is master too, but ranks lower: nothing is written until it "
                 "has handed over",
                 rival->guid);
        role_enter(sm, ROLE_RIVALLED, IB_SM_MASTER);
        programmer_interrupt(sm);
    }
    election_call_attention(sm, rival->guid, subnet_port(sm->subnet, sm->self)->lid);
    sm->role->next_poll_us = sm->now_us + REPOLL_US;
}

static void record_sms(struct sm *sm)
{
    if (!round_idle(sm) || journal_failing(sm))
        return;
    journal_aside_begin(sm);
    election_record(sm);
    journal_aside_end(sm, "the other SMs have changed");
}

/* What a master does about the answers to its polls. */
static void judge_others(struct sm *sm)
{
    const struct contender *rival = election_highest(sm, MASTERS, true);
    const struct contender *candidate = election_highest(sm, CANDIDATES, true);
    /* One with another SM_Key neither yields nor is yielded to, and works beside us. */
    bool stranger_leads = !rival && election_highest(sm, MASTERS, false);

    if (sm->role->saw_master && !stranger_leads)
        survey_ask_all(sm, SURVEY_TABLES);
    sm->role->saw_master = stranger_leads;
    if (rival && election_outranks_us(sm, rival)) {
        yield(sm, rival->guid);
    } else if (rival) {
        face_rival(sm, rival);
    } else if (sm->role->phase == ROLE_RIVALLED) {
        role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
        survey_after_merge(sm);
    } else if (candidate && election_outranks_us(sm, candidate) && can_take_over(sm, candidate)) {
        yield(sm, candidate->guid);
    } else {
        if (candidate && (election_outranks_us(sm, candidate) ||
                          election_highest(sm, 1 << IB_SM_DISCOVERING, true)))
            sm->role->next_poll_us = sm->now_us + REPOLL_US;
        record_sms(sm);
    }
}

bool role_elect(struct sm *sm)
{
    enum role_phase phase = sm->role->phase;

    if (election_is_polling(sm) || (phase != ROLE_SURVEYING && !sm->may_write))
        return false;
    election_poll(sm, false);
    if (election_is_polling(sm))
        return false;
    if (phase == ROLE_SURVEYING)
        hold_first_election(sm);
    else if (election_take_news(sm))
        judge_others(sm);
    return sm->may_write;
}

static void own_port_read(void *context, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct sm *sm = context;
    struct role *role = sm->role;
    const struct port *own = subnet_port(sm->subnet, sm->self);
    const uint8_t *info = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;
    uint64_t sm_lid = info ? ib_get(info, PI_SM_LID) : own->lid;

    (void)request;
    role->reading = false;
    role->own_port_rechecked = true;
    if (sm_lid != own->lid && sm_lid != ib_get(own->info, PI_SM_LID) && role->rechecking) {
        log_warn("another SM has taken over meanwhile");
        role_start_over(sm);
    } else if (info && round_quiet(sm) &&
               (sm_lid != ib_get(own->info, PI_SM_LID) ||
                (sm->self.port && ib_get(info, PI_STATE) != port_state(own)))) {
        survey_ask_port(sm, sm->self);
    }
}

/* No trap comes when our own cable is pulled. */
static void poll_own_port(struct sm *sm)
{
    sm->role->reading = true;
    sm->role->due_us = sm->now_us + OWN_PORT_POLL_US;
    election_read_self(sm, UMAD_SM_ATTR_PORT_INFO, own_port_read);
}

void role_recheck(struct sm *sm)
{
    struct role *role = sm->role;

    role->rechecking = true;
    role->own_port_rechecked = sm->may_write = false;
    election_cancel(sm);
    election_poll(sm, true);
    poll_own_port(sm);
}

static void end_recheck(struct sm *sm)
{
    const struct contender *master = election_highest(sm, MASTERS, true);

    /* Whatever its rank: it has been promising things that we know nothing of. */
    if (master) {
        log_warn("0x%016" PRIx64 " has taken over meanwhile", master->guid);
        role_stand_by(sm, master->guid);
        return;
    }
    sm->role->rechecking = false;
    sm->may_write = true;
}

bool role_lease_is_fresh(const struct sm *sm)
{
    return sm->may_write && sm->env.now_us(sm->env.context) - sm->role->awake_us <= LEASE_US;
}

void role_check_lease(struct sm *sm)
{
    struct role *role = sm->role;
    int64_t pause_us = sm->now_us - role->awake_us;

    role->awake_us = sm->now_us;
    if (pause_us > LEASE_US && role->phase == ROLE_LEADING) {
        log_verbose("paused for %" PRId64 " ms: checking that we are still master",
                    pause_us / US_PER_MS);
        role->long_pause = pause_us > SMINFO_OWNER_PATIENCE_US / 2;
        journal_paused(sm, pause_us);
        role_recheck(sm);
    } else if (pause_us > SMINFO_OWNER_PATIENCE_US && role->phase == ROLE_SURVEYING) {
        /* What we have read may be stale, and so may the answers of the other SMs. */
        election_forget(sm);
    }
    /* If another SM has taken over, it must not mistake us for a master to merge with. */
    sminfo_publish(sm, role->rechecking && role->long_pause ? IB_SM_NOT_ACTIVE : sm->state);
}

bool role_is_paused(const struct sm *sm)
{
    return sm->role->rechecking;
}

static void handed_over(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;

    if (result->error) {
        log_warn("0x%016" PRIx64 " has not confirmed the handover", request->tag);
        sm->role->next_offer_us = sm->now_us + OFFER_INTERVAL_US;
    }
    if (sm->role->stopping)
        role_halt(sm, SM_STOPPED);
    else if (result->error)
        role_start_over(sm);
    else
        role_stand_by(sm, request->tag);
}

static void last_commit_done(struct sm *sm, bool durable)
{
    (void)durable;
    sm->role->synced = true;
}

/* A commit that reached only our disk, even one that nobody has heard of, would be a divergence. */
static bool partner_is_drawing_level(const struct sm *sm)
{
    return sm->role->successor == sm->pair.partner_guid && sm->pair.ready_for_handover &&
           !(sm->pair.level && journal_idle(sm)) && !journal_failing(sm) &&
           sm->now_us < sm->role->due_us + HANDOVER_US;
}

static void step_yielding(struct sm *sm)
{
    struct role *role = sm->role;
    const struct contender *successor = election_find(sm, role->successor);

    if (!role->sync_asked && programmer_outcome(sm) != PROGRAMMER_BUSY) {
        role->sync_asked = true;
        /* Half a survey is not worth keeping, and may have been of our own failing link. */
        if (round_is_surveying(sm))
            role->synced = true;
        else
            journal_sync(sm, last_commit_done);
    }
    if (!role->synced || partner_is_drawing_level(sm) ||
        (role->stopping && successor && !sm->pair.ready_for_handover && sm->pair.connected &&
         sm->now_us < role->stop_by_us - HANDOVER_US))
        return;
    if (!successor && role->stopping) {
        role_halt(sm, SM_STOPPED);
        return;
    }
    if (!successor || (successor->guid == sm->pair.partner_guid && !role->stopping &&
                       successor->state != IB_SM_MASTER && !sm->pair.ready_for_handover)) {
        role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
        return;
    }
    log_milestone("handing the subnet over to 0x%016" PRIx64, successor->guid);
    role->saw_master = true;
    role_drop_subnet(sm);
    role_enter(sm, ROLE_HANDING_OVER, role->stopping ? IB_SM_NOT_ACTIVE : IB_SM_STANDBY);
    election_order(sm, role->successor, IB_HANDOVER, handed_over);
}

static uint64_t partner_on_standby(const struct sm *sm)
{
    const struct contender *partner = election_find(sm, sm->pair.partner_guid);

    return partner && sm->pair.connected && !partner->key_differs ? partner->guid : 0;
}

/* The commits that were lost may have been the only record of a Set, or of a cleared
 * PortStateChange. Each partner looks once, since the other may have handed over before it had
 * finished. */
static void read_after_divergence(struct sm *sm)
{
    if (!sm->role->subnet_up || sm->role->divergences_read == sm->pair.divergences)
        return;
    sm->role->divergences_read = sm->pair.divergences;
    log_info("the pair's databases had diverged: reading the tables back");
    survey_ask_all(sm, SURVEY_TABLES);
    sm->step_again = true;
}

/* A rival writes nothing until we have handed over, and may have cleared the PortStateChange that
 * would have led us to it. */
static void look_for_calling_master(struct sm *sm)
{
    uint64_t guid = sminfo_take_calling_master(sm);
    const struct contender *known = election_find(sm, guid);

    if (!guid || (known && known->answered) || sm->now_us < sm->role->next_search_us)
        return;
    sm->role->next_search_us = sm->now_us + SEARCH_INTERVAL_US;
    survey_ask_all(sm, SURVEY_WALK);
    sm->step_again = true;
}

int64_t role_step_master(struct sm *sm)
{
    struct role *role = sm->role;

    if (role->phase == ROLE_YIELDING) {
        step_yielding(sm);
        return NEVER;
    }
    if (role->rechecking) {
        if (role->own_port_rechecked && !election_is_polling(sm))
            end_recheck(sm);
        return role->rechecking ? NEVER : sm->now_us;
    }
    if (role->stopping ||
        (journal_failing(sm) && sm->pair.ready_for_handover && partner_on_standby(sm))) {
        yield(sm, partner_on_standby(sm));
        return sm->now_us;
    }
    read_after_divergence(sm);
    look_for_calling_master(sm);
    if (election_take_news(sm))
        judge_others(sm);
    if (sm->now_us >= role->next_poll_us && !election_is_polling(sm)) {
        role->next_poll_us = NEVER;
        election_poll(sm, true);
    }
    if (sm->now_us >= role->due_us && !role->reading)
        poll_own_port(sm);
    return MIN(role->reading ? NEVER : role->due_us,
               election_is_polling(sm) ? NEVER : role->next_poll_us);
}
