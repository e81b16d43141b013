/* Taking the last master's LID at a takeover (mgr/sm_lid.h), and falling back to our own. */
#include "sqlsm/mgr/sm_lid.h"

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
        sm->round->former_master = exchange_with_last_master(sm);
}

static void give_sm_lid_back(struct sm *sm, const struct port *own, const char *obstacle)
{
    const struct port *former = subnet_port(sm->subnet, sm->round->former_master);

    tell_of_obstacle(obstacle);
    /* Unless the LIDs have been planned again since. */
    if (former && former->lid && former->lid == ib_get(own->info, PI_LID) &&
        former->lmc == own->lmc)
        sm_lid_exchange(sm->subnet, sm->self, sm->round->former_master);
    subnet_owe_reregistration(sm->subnet);
}

bool round_judge_sm_lid(struct sm *sm, bool interrupted)
{
    struct round *round = sm->round;
    const struct port *own = subnet_port(sm->subnet, sm->self);
    const struct port *stored = subnet_port(journal_durable(sm), sm->self);
    bool promised = stored && stored->lid == own->lid;
    bool given_up = sm_lid_is_given_up(sm->subnet, round->former_master, own->lid);

    if (!round->former_master.node || (interrupted && !cow_map_count(round->failures.struck)))
        return true;
    if (promised && given_up) {
        struct label former = port_label(sm->subnet, round->former_master);

        log_info("the SM LID %u moves to this port from %s", own->lid, former.text);
        journal_add_cause(sm, "SM LID %u moved from %s", own->lid, former.text);
    } else {
        give_sm_lid_back(
            sm, own, promised ? "the last master's port does not take another LID" : FAILING_DISK);
    }
    round->former_master = (struct port_ref){0};
    return promised && given_up;
}
