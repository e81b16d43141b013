/* From reading our own port to the first discovery: loading the rows, and how far to trust them. */
#include "../discover/discovery.h"
#include "../io/journal.h"
#include "../io/sminfo.h"
#include "../round/policy.h"
#include "../round/round.h"
#include "../round/routing.h"
#include "../serve/serve.h"
#include "../watch/scrub.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/observed.h"
#include "sqlsm/mgr/sm_lid.h"

#include <assert.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <string.h>

#define LINK_POLL_US (250 * US_PER_MS)

static void own_port_unusable(struct sm *sm, const char *why)
{
    struct role *role = sm->role;

    if (role->state != ROLE_LINK_DOWN)
        log_warn("our own port %s: nothing is changed or recorded until it is back", why);
    if (role->cause == CAUSE_HANDOVER)
        role->cause = CAUSE_START;
    /* The silence of a master that we could not have heard proves nothing. */
    role->silent_since_us = NEVER;
    role_enter(sm, ROLE_LINK_DOWN, IB_SM_DISCOVERING);
    role->polling = false;
    role->due_us = sm->now_us + LINK_POLL_US;
}

static void own_port_read(void *context, const struct mad_request *request,
                          const struct mad_result *result)
{
    struct sm *sm = context;
    struct role *role = sm->role;
    const uint8_t *data = result->error ? NULL : ((const struct umad_smp *)result->reply)->data;

    if (!data) {
        own_port_unusable(sm, "does not answer (is the m_key right?)");
    } else if (request->attribute == UMAD_SM_ATTR_NODE_INFO && !discovery_has_our_port(sm, data)) {
        own_port_unusable(sm, "gives a NodeInfo that cannot be its own");
    } else if (request->attribute == UMAD_SM_ATTR_NODE_INFO) {
        memcpy(role->node_info, data, sizeof(role->node_info));
        election_read_self(sm, UMAD_SM_ATTR_PORT_INFO, own_port_read);
    } else if (sm->env.port && ib_get(data, PI_STATE) <= IB_DOWN) {
        own_port_unusable(sm, "has no link");
    } else {
        if (role->state == ROLE_LINK_DOWN)
            log_info("our own port is back");
        role->polling = false;
        role->own_lid = (uint16_t)ib_get(data, PI_LID);
        role->own_state = (enum ib_port_state)ib_get(data, PI_STATE);
        role->named_master_lid = (uint16_t)ib_get(data, PI_SM_LID);
        role_enter(sm, ROLE_LOADING, sm->state);
        role->n_loads++;
        sm_tell_db_writer(sm, (struct db_writer_request){.verb = DB_WRITER_LOAD});
    }
}

int64_t role_step_own_port(struct sm *sm)
{
    struct role *role = sm->role;

    if (!role->polling && sm->now_us >= role->due_us) {
        role->polling = true;
        election_read_self(sm, UMAD_SM_ATTR_NODE_INFO, own_port_read);
    }
    return role->polling ? NEVER : role->due_us;
}

/* The view `gaps` goes by how this starts. */
static void tell_takeover(struct sm *sm, const struct subnet *rows)
{
    static const char *const hows[] = {
        [CAUSE_START] = "no master answered when this SM started",
        [CAUSE_SILENCE] = "it fell silent, as after a crash or a lost link",
        [CAUSE_RESIGNATION] = "it answers, but does not lead",
        [CAUSE_HANDOVER] = "planned handover",
    };
    const struct role *role = sm->role;
    uint64_t guid = role->cause == CAUSE_START ? rows->master_guid : role->watched;
    const struct node *node = subnet_node(rows, subnet_find_port(rows, guid).node);
    bool named = node && node_is_named(node);

    journal_add_cause(sm, "takeover from 0x%016" PRIx64 "%s%s%s: %s", guid, named ? " (" : "",
                      named ? node_label(node).text : "", named ? ")" : "", hows[role->cause]);
}

static void claim_subnet(struct sm *sm)
{
    role_enter(sm, ROLE_DISCOVERING, IB_SM_MASTER);
    serve_start(sm, journal_durable(sm));
}

/* See mgr/sm_lid.h. A switch's port 0 has no link, and so is always given another LID. */
static bool lid_may_have_floated(const struct sm *sm, const struct subnet *rows)
{
    const struct port *own = subnet_port(rows, sm->self);

    return sm_lid_floats(rows) && (!own || sm->role->own_lid != own->lid ||
                                   (sm->self.port && sm->role->own_state != IB_ACTIVE));
}

static const char *reason_for_distrust(const struct sm *sm, const struct subnet *rows)
{
    if (subnet_is_observed(rows))
        return "taking over the subnet that was observed";
    if (!rows->master_guid)
        return "cold start";
    if (sm->role->rows == ROWS_OLD_COPY)
        return "the database is an old copy";
    if (rows->distrusted)
        return "the last start did not finish";
    if (rows->master_guid != sm->env.port_guid)
        return sm->role->rows == ROWS_IN_STEP ? NULL
                                              : "the last master may have done more than we know";
    return lid_may_have_floated(sm, rows)
               ? "the last master may have done more than we know, on our own LID"
               : NULL;
}

static void begin_discovery(struct sm *sm)
{
    struct role *role = sm->role;
    const struct subnet *rows = journal_durable(sm);
    const struct port *own = subnet_port(rows, sm->self);
    const struct port *last_master = subnet_port(rows, subnet_find_port(rows, rows->master_guid));
    bool ours = rows->master_guid == sm->env.port_guid;
    const char *distrust = reason_for_distrust(sm, rows);

    if (role->cause != CAUSE_START || (!distrust && !ours))
        tell_takeover(sm, rows);
    else if (!distrust)
        journal_add_cause(sm, "restart");
    role_enter(sm, ROLE_DISCOVERING, sm->state);
    /* A run that is to end soon, or to renumber, cannot leave anything to the scrub. */
    if ((role->last_seen_master && role->rows != ROWS_IN_STEP) || round_reassigns_lids(sm) ||
        sm->own_config->options.once)
        discovery_ask_all(sm, DISCOVERY_WALK);
    if (rows->master_guid)
        scrub_want_names(sm);
    round_resume(sm);
    if (distrust) {
        discovery_distrust(sm, distrust);
    } else if (role->cause == CAUSE_HANDOVER ||
               (ours && own && role->named_master_lid == own->lid)) {
        /* Any other master would have put its own LID in our port. */
        claim_subnet(sm);
    } else if (role->cause == CAUSE_SILENCE && role->watched == rows->master_guid && last_master &&
               role->named_master_lid == last_master->lid) {
        role_enter(sm, ROLE_CONFIRMING, sm->state);
        election_poll(sm, true);
        election_poll_port(sm, role->watched);
    }
}

/* The discovery could only find a better route to the silent master. If its port answers over this
 * one there is no need for that, so the SA need not wait. Sets do, for the usual election. A master
 * whose replication connection is still open has only paused, and has until then to wake. */
void role_confirm_silence(struct sm *sm)
{
    const struct contender *silent = election_find(sm, sm->role->watched);
    const struct contender *best =
        election_highest(sm, 1u << IB_SM_DISCOVERING | 1u << IB_SM_STANDBY, true);
    bool confirmed = silent && !silent->answered && silent->port_answered &&
                     sm->now_us - sm->role->due_us <= SMINFO_OWNER_PATIENCE_US;

    role_enter(sm, ROLE_DISCOVERING, sm->state);
    if (confirmed && !sm->pair.connected && !sm->subnet->distrusted &&
        !election_highest(sm, 1u << IB_SM_MASTER, false) &&
        !(best && election_outranks_us(sm, best)))
        claim_subnet(sm);
    if (!confirmed || scheduler_load(sm->smps) > 0) /* The election needs fresh answers. */
        election_forget(sm);
}

bool role_awaits_rows(const struct sm *sm)
{
    return sm->role->n_loads == 1 && sm->role->state == ROLE_LOADING;
}

/* The copy of a partner that led last has a later policy than our files, not an earlier one. */
static bool is_restored(const struct sm *sm, const struct db_writer_event *event)
{
    return event->old_copy && !(event->fetched && sm->subnet->master_guid != sm->env.port_guid);
}

void role_loaded(struct sm *sm, const struct db_writer_event *event)
{
    struct role *role = sm->role;
    bool awaited = role_awaits_rows(sm);

    assert(role->n_loads > 0);
    role->n_loads--;
    if (!awaited) {
        cow_release(event->subnet);
        return;
    }
    if (event->subnet) {
        sm->subnet = subnet_fork(event->subnet);
        journal_reset(sm, event->subnet);
        observed_forget(sm->subnet);
        cow_release(event->subnet);
    }
    if (!sm->subnet || !policy_resume(sm, is_restored(sm, event))) {
        role_halt(sm, SM_FAILED);
        return;
    }
    /* Only now: what a database writer said before it waited for its disk may be out of date. */
    bool in_step = event->pair.in_step || (role->cause != CAUSE_START &&
                                           role->silent_since_us < event->pair.safe_until_us);

    role->rows = event->old_copy ? ROWS_OLD_COPY : in_step ? ROWS_IN_STEP : ROWS_MAY_LAG;
    discovery_find_self(sm, role->node_info);
    election_forget(sm);
    if (role->cause != CAUSE_START) {
        begin_discovery(sm);
    } else {
        /* The stored routes are verified while the switches are read. A standby has done that. */
        if (sm->subnet->router_memory)
            round_follow_routes(sm, journal_durable(sm), sm->config);
        role_enter(sm, ROLE_ASKING, sm->state);
        election_poll(sm, true);
    }
}

void role_hear_remembered_sms(struct sm *sm)
{
    const struct contender *master = election_highest(sm, 1u << IB_SM_MASTER, false);

    if (master) {
        role_stand_by(sm, master->guid);
        return;
    }
    election_forget(sm);
    begin_discovery(sm);
}
