/* Winning the election, making sure of still being master, and handing over. */
#include "../discover/discovery.h"
#include "../io/journal.h"
#include "../io/sminfo.h"
#include "../program/programmer.h"
#include "../round/round.h"
#include "../serve/serve.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/sm_lid.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>

#define OWN_PORT_POLL_US (500 * US_PER_MS)
/* A stopping master waits for its standby to catch up, until only this much time is left. */
#define HANDOVER_US (5 * US_PER_S)
#define REPOLL_US (500 * US_PER_MS)
#define RECHECK_INTERVAL_US (20 * US_PER_MS)
#define OFFER_INTERVAL_US (10 * US_PER_S)
#define SEARCH_INTERVAL_US (10 * US_PER_S)
/* How long a higher SM has to show, on the replication connection, that it is our partner. */
#define PARTNER_PATIENCE_US (10 * US_PER_S)

enum { MASTERS = 1 << IB_SM_MASTER, CANDIDATES = 1 << IB_SM_DISCOVERING | 1 << IB_SM_STANDBY };

static void forget_handover_to_another(struct sm *sm)
{
    if (sm->subnet->handed_to != sm->env.port_guid)
        sm->subnet->handed_to = 0;
}

static void become_master(struct sm *sm)
{
    log_milestone("MASTER: this SM, on port 0x%016" PRIx64 ", manages the subnet",
                  sm->env.port_guid);
    sm_tell_db_writer(
        sm, (struct db_writer_request){.verb = DB_WRITER_LEAD, .master_guid = sm->env.port_guid});
    forget_handover_to_another(sm);
    sm->role->next_poll_us = sm->now_us + REPOLL_US;
    sm->role->last_seen_master = sm->role->stranger = 0;
    role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
    sm->env.reached(sm->env.context, SM_BECAME_MASTER);
    /* Rows that are trusted can be served while the rest is brought up to date. */
    if (!serve_is_serving(sm) && !sm->subnet->distrusted)
        serve_start(sm, journal_durable(sm));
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
        become_master(sm);
}

static void yield(struct sm *sm, uint64_t successor)
{
    sm->role->successor = successor;
    sm->role->yielding_since_us = sm->now_us;
    role_enter(sm, ROLE_YIELDING, IB_SM_MASTER);
    programmer_interrupt(sm->programmer);
}

static bool has_claim(const struct sm *sm, const struct contender *candidate)
{
    return election_outranks_us(sm, candidate) && !(candidate->guid == sm->pair.partner_guid &&
                                                    sm->subnet->handed_to == sm->env.port_guid);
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
    if (sm->role->state != ROLE_RIVALLED) {
        log_warn("0x%016" PRIx64 " is master too, but ranks lower: nothing is written until it "
                 "has handed over",
                 rival->guid);
        role_enter(sm, ROLE_RIVALLED, IB_SM_MASTER);
        programmer_interrupt(sm->programmer);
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
    const struct contender *stranger = rival ? NULL : election_highest(sm, MASTERS, false);

    if (sm->role->stranger && !stranger)
        discovery_ask_all(sm, DISCOVERY_TABLES);
    sm->role->stranger = stranger ? stranger->guid : 0;
    if (rival && election_outranks_us(sm, rival)) {
        yield(sm, rival->guid);
    } else if (rival) {
        face_rival(sm, rival);
    } else if (sm->role->state == ROLE_RIVALLED) {
        role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
        discovery_after_merge(sm);
    } else if (candidate && has_claim(sm, candidate) && can_take_over(sm, candidate)) {
        yield(sm, candidate->guid);
    } else {
        if (candidate &&
            (has_claim(sm, candidate) || election_highest(sm, 1 << IB_SM_DISCOVERING, true)))
            sm->role->next_poll_us = sm->now_us + REPOLL_US;
        record_sms(sm);
    }
}

bool role_elect(struct sm *sm)
{
    enum role_state state = sm->role->state;

    if (election_is_polling(sm) || (state != ROLE_DISCOVERING && !sm->may_write))
        return false;
    election_poll(sm, false);
    if (election_is_polling(sm))
        return false;
    if (state == ROLE_DISCOVERING)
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
    bool has_lost_lid = info && sm_lid_has_left(sm->subnet, own, info);

    (void)request;
    role->polling = false;
    if ((has_lost_lid || (sm_lid != own->lid && sm_lid != ib_get(own->info, PI_SM_LID))) &&
        role_is_rechecking(sm)) {
        log_warn("another SM has taken over meanwhile");
        role_start_over(sm);
    } else if (info && round_quiet(sm) &&
               (has_lost_lid || sm_lid != ib_get(own->info, PI_SM_LID) ||
                (sm->self.port && ib_get(info, PI_STATE) != port_state(own)))) {
        discovery_ask_port(sm, sm->self);
    }
}

/* No trap comes when our own cable is pulled. */
static void poll_own_port(struct sm *sm)
{
    sm->role->polling = true;
    sm->role->due_us = sm->now_us + OWN_PORT_POLL_US;
    election_read_self(sm, UMAD_SM_ATTR_PORT_INFO, own_port_read);
}

static void ask_who_leads(struct sm *sm)
{
    sm->role->next_poll_us = NEVER;
    election_poll(sm, true);
    poll_own_port(sm);
}

void role_recheck(struct sm *sm)
{
    role_set_state(sm, ROLE_RECHECKING);
    sm->role->recheck_by_us = sm->now_us + SMINFO_OWNER_PATIENCE_US;
    election_cancel(sm);
    ask_who_leads(sm);
}

/* If another SM has taken over, it must not mistake us for a master to merge with. */
static bool shows_not_active(const struct sm *sm)
{
    return role_is_rechecking(sm) && sm->role->last_pause_us > SMINFO_OWNER_PATIENCE_US / 2;
}

/* Our poll may have crossed that of an SM which found us silent or NotActive, and is about to lead.
 */
static bool election_may_be_under_way(const struct sm *sm)
{
    return sm->now_us < sm->role->recheck_by_us &&
           election_highest(sm, shows_not_active(sm) ? CANDIDATES : 1 << IB_SM_DISCOVERING, true);
}

static void judge_recheck(struct sm *sm)
{
    const struct contender *master = election_highest(sm, MASTERS, true);

    /* Whatever its rank: it has been promising things that we know nothing of. */
    if (master) {
        log_warn("0x%016" PRIx64 " has taken over meanwhile", master->guid);
        role_stand_by(sm, master->guid);
    } else if (election_may_be_under_way(sm)) {
        sm->role->last_pause_us = 0;
        sm->role->next_poll_us = sm->now_us + RECHECK_INTERVAL_US;
        sminfo_publish(sm, sm->state);
    } else {
        role_set_state(sm, ROLE_LEADING);
    }
}

static int64_t step_recheck(struct sm *sm)
{
    struct role *role = sm->role;

    if (role->polling || election_is_polling(sm))
        return NEVER;
    if (role->next_poll_us == NEVER)
        judge_recheck(sm);
    else if (sm->now_us >= role->next_poll_us)
        ask_who_leads(sm);
    return role_is_rechecking(sm) ? role->next_poll_us : sm->now_us;
}

void role_check_lease(struct sm *sm)
{
    struct role *role = sm->role;
    int64_t pause_us = sm->now_us - sm->awake_us;

    sm->awake_us = sm->now_us;
    if (pause_us > LEASE_US && role_is_leading(sm)) {
        log_verbose("paused for %" PRId64 " ms: checking that we are still master",
                    pause_us / US_PER_MS);
        role->last_pause_us = pause_us;
        journal_paused(sm, pause_us);
        role_recheck(sm);
    } else if (pause_us > SMINFO_OWNER_PATIENCE_US && role->state == ROLE_DISCOVERING) {
        /* What we have read may be stale, and so may the answers of the other SMs. */
        election_forget(sm);
    }
    sminfo_publish(sm, shows_not_active(sm) ? IB_SM_NOT_ACTIVE : sm->state);
}

bool role_is_rechecking(const struct sm *sm)
{
    return sm->role->state == ROLE_RECHECKING;
}

static void handed_over(void *context, const struct mad_request *request,
                        const struct mad_result *result)
{
    struct sm *sm = context;

    if (result->error) {
        log_warn("0x%016" PRIx64 " has not confirmed the handover", request->tag);
        sm->role->next_offer_us = sm->now_us + OFFER_INTERVAL_US;
    }
    if (sm->role->stop_by_us)
        role_halt(sm, SM_STOPPED);
    else if (result->error)
        role_start_over(sm);
    else
        role_stand_by(sm, request->tag);
}

static void last_commit_done(struct sm *sm, bool durable)
{
    (void)durable;
    role_set_state(sm, ROLE_YIELDED);
}

/* A commit that reached only our disk, even one that nobody has heard of, would be a divergence. */
static bool partner_is_drawing_level(const struct sm *sm)
{
    return sm->role->successor == sm->pair.partner_guid && sm->pair.ready_for_handover &&
           !(sm->pair.level && journal_idle(sm)) && !journal_failing(sm) &&
           sm->now_us < sm->role->yielding_since_us + HANDOVER_US;
}

static void step_yielding(struct sm *sm)
{
    struct role *role = sm->role;
    const struct contender *successor = election_find(sm, role->successor);

    if (role->state == ROLE_YIELDING && !programmer_busy(sm->programmer)) {
        /* Half a discovery is not worth keeping, and may have been of our own failing link. */
        role_set_state(sm, discovery_is_running(sm) ? ROLE_YIELDED : ROLE_COMMITTING_LAST);
        if (role->state == ROLE_COMMITTING_LAST)
            journal_sync(sm, last_commit_done);
    }
    if (role->state != ROLE_YIELDED || partner_is_drawing_level(sm) ||
        (role->stop_by_us && successor && !sm->pair.ready_for_handover && sm->pair.connected &&
         sm->now_us < role->stop_by_us - HANDOVER_US))
        return;
    if (!successor && role->stop_by_us) {
        role_halt(sm, SM_STOPPED);
        return;
    }
    if (!successor || (successor->guid == sm->pair.partner_guid && !role->stop_by_us &&
                       successor->state != IB_SM_MASTER && !sm->pair.ready_for_handover)) {
        forget_handover_to_another(sm);
        role_enter(sm, ROLE_LEADING, IB_SM_MASTER);
        return;
    }
    log_milestone("handing the subnet over to 0x%016" PRIx64, successor->guid);
    role->last_seen_master = role->successor;
    role_drop_subnet(sm);
    role_enter(sm, ROLE_HANDING_OVER, role->stop_by_us ? IB_SM_NOT_ACTIVE : IB_SM_STANDBY);
    election_order(sm, role->successor, IB_HANDOVER, handed_over);
}

static uint64_t partner_on_standby(const struct sm *sm)
{
    const struct contender *partner = election_find(sm, sm->pair.partner_guid);

    return partner && sm->pair.connected && !partner->key_differs ? partner->guid : 0;
}

const char *role_prepare_handover(struct sm *sm)
{
    const struct options *options = &sm->own_config->options;
    const struct contender *partner = election_find(sm, partner_on_standby(sm));

    if (!options->ha_listen && !options->ha_peer)
        return "this SM has no partner to hand over to: see ha_peer";
    if (!sm->pair.connected)
        return "the standby is not connected";
    if (!partner || !partner->answered || partner->state != IB_SM_STANDBY)
        return "the partner does not answer on the fabric as a standby with our sm_key";
    if (!sm->pair.ready_for_handover)
        return "the standby is not in step yet; see `smq status`";
    sm->subnet->handed_to = election_outranks_us(sm, partner) ? 0 : partner->guid;
    return NULL;
}

void role_hand_over(struct sm *sm)
{
    yield(sm, sm->pair.partner_guid);
}

bool role_is_leaving(const struct sm *sm)
{
    return sm->role->stop_by_us || role_is_yielding(sm->role) ||
           sm->role->state == ROLE_HANDING_OVER;
}

bool role_follows_a_master(const struct sm *sm)
{
    return sm->role->state == ROLE_STANDBY && sm->role->highest_seen == IB_SM_MASTER;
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
    discovery_ask_all(sm, DISCOVERY_TABLES);
    sm->step_again = true;
}

/* An SM has reached us over cables that we do not know of. While it led, it may have cleared the
 * PortStateChange that would have shown them. */
void role_look_for_sm(struct sm *sm, uint64_t guid)
{
    struct port_ref ref = subnet_find_port(sm->subnet, guid);

    if (!ref.node || !node_port_present(subnet_node(sm->subnet, ref.node), ref.port))
        discovery_ask_all(sm, DISCOVERY_WALK);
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
    discovery_ask_all(sm, DISCOVERY_WALK);
    sm->step_again = true;
}

int64_t role_step_master(struct sm *sm)
{
    struct role *role = sm->role;

    if (role_is_yielding(role)) {
        step_yielding(sm);
        return NEVER;
    }
    if (role_is_rechecking(sm))
        return step_recheck(sm);
    if (role->stop_by_us ||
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
    if (sm->now_us >= role->due_us && !role->polling)
        poll_own_port(sm);
    return MIN(role->polling ? NEVER : role->due_us,
               election_is_polling(sm) ? NEVER : role->next_poll_us);
}
