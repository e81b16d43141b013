/* Starting, resuming and stopping, and the orders of other SMs. */
#include "congestion.h"
#include "journal.h"
#include "policy.h"
#include "role_parts.h"
#include "round.h"
#include "serve.h"
#include "sminfo.h"
#include "split.h"
#include "sqlsm/base/log.h"
#include "survey.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <string.h>

#define LINK_POLL_US (250 * US_PER_MS)
#define STOP_PATIENCE_US (10 * US_PER_S)
#define HANDOVER_RETRIES_US (5 * US_PER_S) /* For so long, another handover is the same one. */

struct role *role_new(void)
{
    return xcalloc(1, sizeof(struct role));
}

void role_free(struct role *role)
{
    free(role);
}

void role_enter(struct sm *sm, enum role_phase phase, enum ib_sm_state state)
{
    sm->role->phase = phase;
    sm->role->due_us = sm->now_us;
    sm->state = state;
    sm->step_again = true;
    sm->may_write = phase == ROLE_LEADING && !sm->role->rechecking;
    sminfo_publish(sm, state);
}

void role_drop_subnet(struct sm *sm)
{
    struct role *role = sm->role;

    sm->may_write = sm->serving = false;
    role->subnet_up = role->rechecking = role->reading = false;
    election_cancel(sm);
    round_abandon(sm);
    congestion_stop(sm);
    serve_publish(sm, NULL);
    split_forget(sm->split);
    cow_replace(&sm->subnet, NULL);
    sm->self = (struct port_ref){0};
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
    if (sm->role->stopping) {
        role_halt(sm, SM_STOPPED);
        return;
    }
    role_drop_subnet(sm);
    sm->role->after_silence = sm->role->handed_over = false;
    role_enter(sm, ROLE_OWN_PORT, IB_SM_DISCOVERING);
}

static void own_port_unusable(struct sm *sm, const char *why)
{
    struct role *role = sm->role;

    if (!role->own_link_down)
        log_warn("our own port %s: nothing is changed or recorded until it is back", why);
    role->own_link_down = true;
    role->handed_over = false;
    /* The silence of a master that we could not have heard proves nothing. */
    role->silent_since_us = NEVER;
    role_enter(sm, ROLE_OWN_PORT, IB_SM_DISCOVERING);
    role->reading = false;
    role->due_us = sm->now_us + LINK_POLL_US;
}

static bool has_our_port(const struct sm *sm, const uint8_t *node_info)
{
    uint64_t type = ib_get(node_info, NI_TYPE), n_ports = ib_get(node_info, NI_N_PORTS);

    return type >= IB_CA && type <= IB_ROUTER && (type == IB_SWITCH) == (sm->env.port == 0) &&
           n_ports >= MAX(sm->env.port, 1u) && n_ports <= IB_MAX_PORTS &&
           ib_get(node_info, NI_NODE_GUID);
}

static void own_port_read(void *context, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct sm *sm = context;
    struct role *role = sm->role;
    const uint8_t *data = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;

    if (!data) {
        own_port_unusable(sm, "does not answer (is the m_key right?)");
    } else if (request->attribute == UMAD_SM_ATTR_NODE_INFO && !has_our_port(sm, data)) {
        own_port_unusable(sm, "gives a NodeInfo that cannot be its own");
    } else if (request->attribute == UMAD_SM_ATTR_NODE_INFO) {
        memcpy(role->node_info, data, sizeof(role->node_info));
        election_read_self(sm, UMAD_SM_ATTR_PORT_INFO, own_port_read);
    } else if (sm->env.port && ib_get(data, PI_STATE) <= IB_DOWN) {
        own_port_unusable(sm, "has no link");
    } else {
        if (role->own_link_down)
            log_info("our own port is back");
        role->own_link_down = role->reading = false;
        role->own_lid = (uint16_t)ib_get(data, PI_LID);
        role->named_master_lid = (uint16_t)ib_get(data, PI_SM_LID);
        role_enter(sm, ROLE_LOADING, sm->state);
        role->n_loads++;
        sm_tell_keeper(sm, (struct keeper_request){.verb = KEEPER_LOAD});
    }
}

static void begin_survey(struct sm *sm)
{
    struct role *role = sm->role;
    const struct subnet *rows = journal_durable(sm);
    const struct port *own = subnet_port(rows, sm->self);
    bool ours = rows->master_guid == sm->env.port_guid;
    const char *doubt = !rows->master_guid ? "cold start"
                        : role->old_copy   ? "the database is an old copy"
                        : rows->distrusted ? "the last start did not finish"
                        : !ours && !role->in_step
                            ? "the last master may have done more than we know"
                            : NULL;

    if (!doubt)
        journal_add_cause(sm, ours ? "restart" : "takeover from 0x%016" PRIx64, rows->master_guid);
    role_enter(sm, ROLE_SURVEYING, sm->state);
    /* A run that is to end soon, or to renumber, cannot leave anything to the scrub. */
    if ((role->saw_master && !role->in_step) || sm->reassign_lids || sm->own_config->options.once)
        survey_ask_all(sm, SURVEY_WALK);
    round_resume(sm);
    if (doubt) {
        survey_distrust(sm, doubt);
    } else if (role->handed_over || (ours && own && role->named_master_lid == own->lid)) {
        /* Any other master would have put its own LID in our port. */
        role_enter(sm, ROLE_SURVEYING, IB_SM_MASTER);
        sm->serving = true;
        serve_publish(sm, rows);
    }
}

void role_loaded(struct sm *sm, const struct keeper_event *event)
{
    struct role *role = sm->role;

    if (--role->n_loads > 0 || role->phase != ROLE_LOADING) {
        cow_release(event->subnet);
        return;
    }
    sm->epoch_ms = event->epoch_ms;
    sm->now_at_ms = sm->now_us / US_PER_MS + event->epoch_ms;
    if (event->subnet) {
        sm->subnet = subnet_fork(event->subnet);
        journal_reset(sm, event->subnet);
        cow_release(event->subnet);
    }
    if (!sm->subnet || !policy_resume(sm, event->old_copy)) {
        role_halt(sm, SM_FAILED);
        return;
    }
    role->old_copy = event->old_copy;
    /* Only now: what a keeper said before it waited for its disk may be out of date. */
    role->in_step = event->pair.in_step || ((role->after_silence || role->handed_over) &&
                                            role->silent_since_us < event->pair.safe_until_us);
    survey_find_self(sm, role->node_info);
    election_forget(sm);
    if (role->after_silence || role->handed_over) {
        begin_survey(sm);
    } else {
        role_enter(sm, ROLE_ASKING, sm->state);
        election_poll(sm, true);
    }
}

static void hear_remembered_sms(struct sm *sm)
{
    const struct contender *master = election_highest(sm, 1u << IB_SM_MASTER, false);

    if (master) {
        role_stand_by(sm, master->guid);
        return;
    }
    election_forget(sm);
    begin_survey(sm);
}

/* An SM has reached us over cables that we do not know of. While it led, it may have cleared the
 * PortStateChange that would have shown them. */
static void look_for_sm(struct sm *sm, uint64_t guid)
{
    struct port_ref ref = subnet_find_port(sm->subnet, guid);

    if (!ref.node || !node_port_present(subnet_node(sm->subnet, ref.node), ref.port))
        survey_ask_all(sm, SURVEY_WALK);
}

void role_pair_changed(struct sm *sm, const struct pair_state *pair)
{
    struct pair_state old = sm->pair;

    sm->pair = *pair;
    if (sm->role->phase == ROLE_STANDBY && old.connected != pair->connected)
        role_hurry_poll(sm, old.connected);
    if (sm->role->phase != ROLE_LEADING)
        return;
    if (pair->in_step && !old.in_step)
        look_for_sm(sm, pair->partner_guid);
    if (pair->fenced && !old.fenced)
        role_recheck(sm);
    if (pair->ready_for_handover && !old.ready_for_handover)
        sm->role->next_poll_us = sm->now_us;
    if (pair->partner_guid != old.partner_guid || (pair->connected && !old.connected)) {
        struct port_ref partner = subnet_find_port(sm->subnet, pair->partner_guid);

        if (partner.node)
            survey_ask_port(sm, partner);
    }
}

static void acknowledged(void *context, const struct mad_request *request,
                         const struct mad_result *result)
{
    (void)context, (void)request, (void)result;
}

static void accept_handover(struct sm *sm, uint64_t from)
{
    struct role *role = sm->role;

    if (role->phase == ROLE_STANDBY) {
        log_info("0x%016" PRIx64 " has handed the subnet over", from);
        role_start_over(sm);
        role->handed_over = true;
        role->silent_since_us = sm->now_us;
        role_enter(sm, ROLE_OWN_PORT, IB_SM_MASTER);
    } else if (role->phase == ROLE_LEADING || role->phase == ROLE_RIVALLED) {
        role->next_poll_us = role->due_us = sm->now_us;
        if (!role->handed_over || sm->now_us - role->silent_since_us > HANDOVER_RETRIES_US)
            survey_after_merge(sm);
        else
            look_for_sm(sm, from);
    }
    if (election_find(sm, from))
        election_order(sm, from, IB_ACKNOWLEDGE, acknowledged);
}

static bool obey(struct sm *sm, uint32_t order, const uint8_t *sender)
{
    enum role_phase phase = sm->role->phase;
    uint64_t guid = ib_get(sender, SMI_GUID), own_key = sm->own_config->options.sm_key;

    if (order != IB_ACKNOWLEDGE && ib_get(sender, SMI_STATE) != IB_SM_MASTER)
        return false;
    if (own_key && ib_get(sender, SMI_SM_KEY) != own_key) {
        log_warn("refused an SMInfo order from 0x%016" PRIx64 ": its SM_Key is not ours", guid);
        return false;
    }
    if (order == IB_HANDOVER && sm->state != IB_SM_NOT_ACTIVE) {
        accept_handover(sm, guid);
    } else if (order == IB_DISABLE && phase == ROLE_STANDBY) {
        log_warn("disabled by the master 0x%016" PRIx64, guid);
        role_drop_subnet(sm);
        role_enter(sm, ROLE_INACTIVE, IB_SM_NOT_ACTIVE);
    } else if (order == IB_STANDBY && phase == ROLE_INACTIVE && election_find(sm, guid)) {
        role_stand_by(sm, guid);
    } else if ((order == IB_STANDBY && phase == ROLE_INACTIVE) ||
               (order == IB_DISCOVER && phase == ROLE_STANDBY)) {
        role_start_over(sm);
    } else {
        return order == IB_ACKNOWLEDGE && sm->state == IB_SM_STANDBY;
    }
    return true;
}

void role_take_order(struct sm *sm, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;

    if (sminfo_may_set(sm, mad))
        sminfo_reply(sm, mad,
                     obey(sm, be32toh(smp->attr_mod), smp->data) ? 0
                                                                 : UMAD_STATUS_INVALID_ATTR_VALUE);
}

void role_subnet_up(struct sm *sm)
{
    sm->role->subnet_up = true;
    if (!sm->unrouted)
        sm->env.reached(sm->env.context, SM_SUBNET_UP);
    if (sm->own_config->options.once)
        role_stop(sm);
}

void role_stop(struct sm *sm)
{
    struct role *role = sm->role;

    if (!role->stopping)
        role->stop_by_us = sm->now_us + STOP_PATIENCE_US;
    role->stopping = true;
}

static void report_status(struct sm *sm)
{
    struct role *role = sm->role;
    struct keeper_status *old = &role->status;
    struct keeper_status status = {.role = sm->state,
                                   .master_guid = sm->state == IB_SM_MASTER     ? sm->env.port_guid
                                                  : role->phase == ROLE_STANDBY ? role->watched
                                                                                : 0,
                                   .subnet_up = role->subnet_up && !sm->unrouted,
                                   .own_link_down = role->own_link_down,
                                   .disk_failing = journal_failing(sm),
                                   .yielding = role->phase == ROLE_YIELDING};

    if (role->phase == ROLE_STOPPED ||
        (role->status_sent && status.role == old->role && status.master_guid == old->master_guid &&
         status.subnet_up == old->subnet_up && status.own_link_down == old->own_link_down &&
         status.disk_failing == old->disk_failing && status.yielding == old->yielding))
        return;
    *old = status;
    role->status_sent = true;
    sm_tell_keeper(sm, (struct keeper_request){.verb = KEEPER_STATUS, .status = status});
}

static int64_t step_phase(struct sm *sm)
{
    struct role *role = sm->role;

    switch (role->phase) {
    case ROLE_NEW:
        if (sm->own_config->options.sm_inactive)
            role_enter(sm, ROLE_INACTIVE, IB_SM_NOT_ACTIVE);
        else
            role_start_over(sm);
        return sm->now_us;
    case ROLE_OWN_PORT:
        if (!role->reading && sm->now_us >= role->due_us) {
            role->reading = true;
            election_read_self(sm, UMAD_SM_ATTR_NODE_INFO, own_port_read);
        }
        return role->reading ? NEVER : role->due_us;
    case ROLE_ASKING:
        if (election_take_news(sm))
            hear_remembered_sms(sm);
        return NEVER;
    case ROLE_LEADING:
    case ROLE_RIVALLED:
    case ROLE_YIELDING:
        return role_step_master(sm);
    case ROLE_STANDBY:
        return role_step_standby(sm);
    default:
        return NEVER;
    }
}

int64_t role_step(struct sm *sm)
{
    struct role *role = sm->role;
    bool has_work_to_finish = role->phase == ROLE_LEADING || role->phase == ROLE_YIELDING ||
                              role->phase == ROLE_HANDING_OVER;

    if (role->stopping && role->phase != ROLE_STOPPED &&
        (!has_work_to_finish || sm->now_us >= role->stop_by_us))
        role_halt(sm, SM_STOPPED);
    int64_t due_us = step_phase(sm);

    report_status(sm);
    return due_us;
}

bool role_is_settled(const struct sm *sm)
{
    const struct role *role = sm->role;

    switch (role->phase) {
    case ROLE_OWN_PORT:
        return role->own_link_down;
    case ROLE_LEADING:
        return role->subnet_up && !role->rechecking && !role->stopping &&
               role->next_poll_us > sm->now_us;
    case ROLE_STANDBY:
        return role->misses == 0 && !role->stopping;
    default:
        return role->phase == ROLE_INACTIVE || role->phase == ROLE_STOPPED;
    }
}

bool role_is_leading(const struct sm *sm)
{
    return sm->role->phase == ROLE_LEADING;
}
