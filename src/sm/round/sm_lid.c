/* Taking the last master's LID at a takeover (mgr/sm_lid.h), and never one that another port may
 * hold. */
#include "sqlsm/mgr/sm_lid.h"

#include "../discover/discovery.h"
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"

#define FAILING_DISK "the database cannot be written"

static void tell_of_obstacle(const char *obstacle)
{
    log_warn("the SM LID does not move to this port, as %s: hosts are told of our own", obstacle);
}

/* Returns the last master's port. */
static struct port_ref exchange_with_last_master(struct sm *sm)
{
    struct port_ref former = subnet_find_port(sm->subnet, sm->subnet->master_guid);

    sm_lid_exchange(sm->subnet, sm->self, former);
    /* So the hosts are owed no ClientReregister: see plan_take_office. */
    sm->subnet->master_guid = sm->env.port_guid;
    return former;
}

void round_take_sm_lid(struct sm *sm)
{
    struct subnet *subnet = sm->subnet;

    if (!subnet->master_guid || subnet->master_guid == sm->env.port_guid)
        return;
    if (sm_lid_is_still_ours(subnet, sm->self)) {
        exchange_with_last_master(sm);
        return;
    }
    if (!sm->own_config->options.floating_sm_lid) {
        if (sm_lid_floats(subnet))
            tell_of_obstacle("only the last master has floating_sm_lid");
        return;
    }
    const char *obstacle = journal_failing(sm) ? FAILING_DISK : sm_lid_obstacle(subnet, sm->self);

    if (obstacle)
        tell_of_obstacle(obstacle);
    else
        sm->round->sm_lid_holder = exchange_with_last_master(sm);
}

static bool lid_is_promised(const struct sm *sm)
{
    const struct port *stored = subnet_port(journal_durable(sm), sm->self);

    return stored && stored->lid == subnet_port(sm->subnet, sm->self)->lid;
}

static bool withdraw(struct sm *sm, struct port_ref holder, const char *obstacle)
{
    unsigned left = subnet_port(sm->subnet, sm->self)->lid;
    struct label name = port_label(sm->subnet, holder);

    sm->round->sm_lid_holder = (struct port_ref){0};
    if (!sm_lid_withdraw(sm->subnet, journal_durable(sm), sm->self, holder)) {
        log_error("%s may be Active on our LID %u, and no other is spare; disable that port",
                  name.text, left);
        sm->round->sm_lid_refused = (uint16_t)left;
        return false;
    }
    const struct port *own = subnet_port(sm->subnet, sm->self);

    if (own->lid == ib_get(own->info, PI_LID)) {
        tell_of_obstacle(obstacle);
    } else {
        log_warn("this port takes the spare LID %u, as %s may be Active on LID %u: hosts are told",
                 own->lid, name.text, left);
        journal_add_cause(sm, "SM LID %u left to %s", left, name.text);
    }
    subnet_owe_reregistration(sm->subnet);
    return true;
}

bool round_guard_sm_lid(struct sm *sm)
{
    struct round *round = sm->round;

    if (!sm->own_config->options.floating_sm_lid && !sm_lid_floats(journal_durable(sm)))
        return false;
    struct port_ref holder = sm_lid_find_holder(sm->subnet, journal_durable(sm), sm->self);
    unsigned lid = subnet_port(sm->subnet, sm->self)->lid;

    if (subnet_port(sm->subnet, round->sm_lid_holder) && journal_failing(sm) &&
        !lid_is_promised(sm))
        return withdraw(sm, round->sm_lid_holder, FAILING_DISK);
    if (!holder.node) {
        /* One that has given the LID up is kept, for round_judge_sm_lid to tell of it. */
        if (!sm_lid_is_given_up(sm->subnet, round->sm_lid_holder, lid))
            round->sm_lid_holder = (struct port_ref){0};
        return false;
    }
    if (!node_port_present(subnet_node(sm->subnet, holder.node), holder.port))
        return withdraw(sm, holder,
                        "the last master's port is out of reach, and may still be Active");
    if (discovery_refresh(sm, holder))
        return true;
    if (round->sm_lid_refused == lid)
        return withdraw(sm, holder, "the last master's port does not take another LID");
    round->sm_lid_holder = holder;
    return false;
}

bool round_judge_sm_lid(struct sm *sm, bool interrupted)
{
    struct round *round = sm->round;
    const struct port *own = subnet_port(sm->subnet, sm->self);

    if (!round->sm_lid_holder.node || (interrupted && !cow_map_count(round->failures.struck)))
        return true;
    if (!lid_is_promised(sm))
        return false;
    /* Only the reply may have been lost, so the next attempt reads the port before it gives up. */
    if (!sm_lid_is_given_up(sm->subnet, round->sm_lid_holder, own->lid)) {
        round->sm_lid_refused = own->lid;
        return false;
    }
    if (own->lid != ib_get(own->info, PI_LID)) {
        struct label former = port_label(sm->subnet, round->sm_lid_holder);

        log_info("the SM LID %u moves to this port from %s", own->lid, former.text);
        journal_add_cause(sm, "SM LID %u moved from %s", own->lid, former.text);
    }
    round->sm_lid_holder = (struct port_ref){0};
    return true;
}
