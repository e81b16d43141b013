/* What can happen in a storm. */
#include "storm/world.h"

#include "fabric/built_in.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>

#define NAME(port) (port)->device->name, (port)->number
#define remark(storm, ...) sim_remark((storm)->sim, __VA_ARGS__)

static struct sim_sm *any_sm(struct storm *storm)
{
    struct sim_sm *master = sim_master(storm->sim);

    return master && one_in(storm, 2) ? master : storm->sms[roll(storm, PAIR)];
}

void events_use_hosts(struct storm *storm)
{
    static const char *const groups[] = {IPOIB_BROADCAST,     "ff12:401b:8010::ffff:ffff",
                                         "ff12:401b:ffff::1", "ff12:401b:ffff::2",
                                         "ff12:601b:ffff::3", "ff12:401b:8010::4"};
    struct device_port *port = &pick(storm, &storm->hosts)->ports[1];
    const struct device_port *other = &pick(storm, &storm->hosts)->ports[1];
    const char *group = groups[roll(storm, COUNT_OF(groups))];
    unsigned what = roll(storm, 6);

    if (what < 3) {
        remark(storm, "%s joins %s", port->device->name, group);
        host_join(port->host, group, 1);
    } else if (what < 4) {
        remark(storm, "%s leaves %s", port->device->name, group);
        host_leave(port->host, group);
    } else {
        array_push(&storm->queries,
                   (struct path_query){host_ask_path(port->host, other, 0), other});
    }
}

static void change_weather(struct storm *storm)
{
    struct weather *weather = &storm->fabric->weather;

    weather->loss = one_in(storm, 4) ? 0 : 5 << roll(storm, 6);
    weather->duplicates = roll(storm, 100);
    weather->late_replies = roll(storm, 50);
    remark(storm, "in a thousand MADs, %u are lost, %u doubled and %u late", weather->loss,
           weather->duplicates, weather->late_replies);
}

static void lose_traps(struct storm *storm)
{
    storm->fabric->weather.trap_loss = 500 * roll(storm, 3);
    remark(storm, "%u traps in a thousand are lost", storm->fabric->weather.trap_loss);
}

/* NULL if a few tries find none. */
static struct device_port *switch_port(struct storm *storm, bool cabled)
{
    for (unsigned tries = 0; tries < 20; tries++) {
        struct device *device = pick(storm, &storm->switches);
        struct device_port *port = &device->ports[1 + roll(storm, device->n_ports)];
        bool awaited = false;

        if (port->peer && device_is_built_in(port->peer->device))
            continue;
        for_each_item (cable, &storm->loose)
            awaited |= cable->one == port || cable->other == port;
        if (!awaited && cabled == (port->peer != NULL))
            return port;
    }
    return NULL;
}

static void plug(struct storm *storm, const struct device_port *one,
                 const struct device_port *other)
{
    remark(storm, "plug %s/%u into %s/%u", NAME(one), NAME(other));
    fabric_link(storm->fabric, NAME(one), NAME(other));
}

static struct loose_cable unplug(struct storm *storm, struct device_port *port)
{
    struct loose_cable cable = {port, port->peer};

    remark(storm, "unplug %s/%u from %s/%u", NAME(port), NAME(port->peer));
    fabric_unlink(storm->fabric, NAME(port));
    return cable;
}

static void pull_cable(struct storm *storm)
{
    struct device_port *port = switch_port(storm, true);

    if (port)
        array_push(&storm->loose, unplug(storm, port));
}

static void return_cable(struct storm *storm)
{
    if (!storm->loose.n)
        return;
    struct loose_cable *cable = &pick(storm, &storm->loose);

    plug(storm, cable->one, cable->other);
    *cable = storm->loose.items[--storm->loose.n];
}

static void return_all_cables(struct storm *storm)
{
    while (storm->loose.n)
        return_cable(storm);
}

static void flap_cable(struct storm *storm)
{
    struct device_port *port = switch_port(storm, true);

    for (unsigned n = one_in(storm, 4) ? 4 : 1; port && n > 0; n--) {
        remark(storm, "flap %s/%u - %s/%u", NAME(port), NAME(port->peer));
        port_retrain(port);
        if (n > 1)
            sim_run(storm->sim, MILLISECONDS(roll(storm, 200)));
    }
}

static void move_cable(struct storm *storm)
{
    struct device_port *from = switch_port(storm, true), *to = switch_port(storm, false);

    if (from && to)
        plug(storm, unplug(storm, from).other, to);
    storm->cables_moved = true;
}

static void swap_cables(struct storm *storm)
{
    struct device_port *a = switch_port(storm, true), *b = switch_port(storm, true);

    if (!a || !b || a == b || a->peer == b)
        return;
    struct loose_cable first = unplug(storm, a), second = unplug(storm, b);

    plug(storm, a, second.other);
    plug(storm, b, first.other);
    storm->cables_moved = true;
}

static void power_off(struct storm *storm, const struct device *device)
{
    remark(storm, "power off %s", device->name);
    for (unsigned i = 0; i < PAIR; i++)
        if (storm->sms[i]->port->device == device)
            sim_cut_power(storm->sms[i]);
    fabric_power_off(storm->fabric, device->name);
}

static void power_on_all(struct storm *storm)
{
    for_each_item (device, &storm->fabric->devices) {
        if ((*device)->off)
            remark(storm, "power on %s", (*device)->name);
        fabric_power_on(storm->fabric, (*device)->name);
    }
}

static void reboot(struct storm *storm)
{
    power_off(storm, one_in(storm, 3) ? pick(storm, &storm->hosts) : pick(storm, &storm->switches));
    if (!one_in(storm, 3))
        power_on_all(storm);
}

static void grow(struct storm *storm)
{
    struct device_port *port = switch_port(storm, false);
    bool is_switch = one_in(storm, 4);
    char name[32];

    if (!port)
        return;
    snprintf(name, sizeof(name), "new%zu", storm->fabric->devices.n);
    struct device *device = is_switch ? fabric_add_switch(storm->fabric, name, 6)
                                      : fabric_add_host(storm->fabric, name, 1);

    if (is_switch)
        array_push(&storm->switches, device);
    else
        world_add_host(storm, device);
    plug(storm, &device->ports[1], port);
}

static void add_cable(struct storm *storm)
{
    struct device_port *one = switch_port(storm, false), *other = switch_port(storm, false);

    if (one && other && one != other)
        plug(storm, one, other);
}

static void split(struct storm *storm)
{
    uint64_t sides = hash_u64(roll(storm, UINT32_MAX));

    for_each_item (device, &storm->switches) {
        for (unsigned number = 1; number <= (*device)->n_ports; number++) {
            struct device_port *port = &(*device)->ports[number];
            const struct device *far = port->peer ? port->peer->device : NULL;

            if (far && far->type == IB_SWITCH &&
                (sides >> far->index % 64 ^ sides >> (*device)->index % 64) & 1)
                array_push(&storm->loose, unplug(storm, port));
        }
    }
}

static void announce_policy(struct storm *storm, bool to_both)
{
    for (unsigned i = 0; i < PAIR; i++) {
        if (!to_both && one_in(storm, 4))
            continue;
        world_write_files(storm, i);
        if (storm->sms[i]->life != SIM_DEAD)
            sim_reload(storm->sms[i]);
    }
}

static void change_tenant(struct storm *storm)
{
    unsigned tenant = roll(storm, TENANTS);

    remark(storm, "tenant%u changes", tenant);
    storm->policy.members[tenant] = one_in(storm, 3) ? 0 : hash_u64(roll(storm, UINT32_MAX));
    announce_policy(storm, false);
}

static void change_option(struct storm *storm)
{
    static const char *const engines[] = {"auto", "updn", "ftree", "nue"};
    struct policy *policy = &storm->policy;

    switch (roll(storm, 5)) {
    case 0:
        policy->engine = engines[roll(storm, COUNT_OF(engines))];
        remark(storm, "routing_engine %s", policy->engine);
        break;
    case 1:
        policy->subnet_timeout = 16 + roll(storm, 4);
        remark(storm, "subnet_timeout %u", policy->subnet_timeout);
        break;
    case 2:
        policy->max_op_vls = 2 + roll(storm, 4);
        remark(storm, "max_op_vls %u", policy->max_op_vls);
        break;
    case 3:
        policy->qos = !policy->qos;
        remark(storm, "qos %d", policy->qos);
        break;
    default:
        policy->congestion_control = !one_in(storm, 3);
        policy->marking_rate = roll(storm, 100);
        remark(storm, "congestion_control %d", policy->congestion_control);
    }
    announce_policy(storm, false);
}

/* Only once: an SM that was dead throughout two changes could not know the key in between. */
static void change_m_key(struct storm *storm)
{
    if (storm->m_key_changed)
        return;
    storm->m_key_changed = true;
    storm->policy.m_key = storm->policy.m_key && one_in(storm, 3) ? 0 : 0x2222;
    remark(storm, "m_key 0x%" PRIx64, storm->policy.m_key);
    announce_policy(storm, true);
}

static void revive(struct sim_sm *sm)
{
    if (sm->life == SIM_DEAD && !sm->port->device->off)
        sim_start(sm);
    else if (sm->life == SIM_FROZEN || sm->owner_stuck)
        sim_thaw(sm);
}

static void revive_one(struct storm *storm)
{
    revive(storm->sms[roll(storm, PAIR)]);
}

static void end_daemon(struct storm *storm)
{
    struct sim_sm *sm = any_sm(storm);
    unsigned how = roll(storm, 4);

    if (how == 0 && sm->life != SIM_DEAD)
        sim_stop(sm);
    else if (how == 1)
        sim_cut_power(sm);
    else
        sim_kill(sm);
    if (one_in(storm, 2))
        revive(sm);
}

static void end_both_daemons(struct storm *storm)
{
    for (unsigned i = 0; i < PAIR; i++)
        sim_cut_power(storm->sms[i]);
}

static void freeze(struct storm *storm)
{
    struct sim_sm *sm = any_sm(storm);

    if (sm->life != SIM_RUNNING)
        return;
    if (one_in(storm, 3)) {
        remark(storm, "the owner thread on %s sticks", sm->port->device->name);
        sm->owner_stuck = true;
    } else {
        sim_freeze(sm);
    }
}

static void change_link(struct storm *storm)
{
    sim_set_connection(storm->sim,
                       (enum sim_connection_state)roll(storm, SIM_CONNECTION_SECOND_DEAF + 1));
}

/* From a second to more than a year, either way; or back to the true time. */
static void step_clock(struct storm *storm)
{
    struct sim_sm *sm = any_sm(storm);
    int64_t error_ms = INT64_C(1000) << roll(storm, 26);

    if (one_in(storm, 2))
        error_ms = -error_ms;
    sim_set_clock(sm, sm->clock_error_ms && one_in(storm, 2) ? 0 : error_ms);
}

static void change_disk(struct storm *storm)
{
    sim_set_disk(any_sm(storm), (enum disk_fault)roll(storm, DISK_FULL + 1));
}

static void slow_disk(struct storm *storm)
{
    struct sim_sm *sm = any_sm(storm);

    sm->commit_us = one_in(storm, 2) ? MILLISECONDS(100 << roll(storm, 7)) : MILLISECONDS(1);
    remark(storm, "a commit on %s takes %" PRId64 " us", sm->port->device->name, sm->commit_us);
}

static void restore_backup(struct storm *storm)
{
    struct sim_sm *sm = any_sm(storm);

    sim_kill(sm);
    remark(storm, "restore the backup on %s", sm->port->device->name);
    sim_restore(sm, "backup");
    storm->memory_divided = true;
    revive(sm);
}

static void tamper(struct storm *storm)
{
    struct device *device = pick(storm, &storm->switches);
    unsigned lid = (unsigned)port_get(&pick(storm, &storm->hosts)->ports[1], PI_LID);

    if (!lid)
        return;
    remark(storm, "somebody changes the route to LID %u on %s", lid, device->name);
    device_set_route(device, lid, 1 + roll(storm, device->n_ports));
    storm->meddled = true;
}

static void run_another_manager(struct storm *storm)
{
    struct foreign_sm other = {.port = &pick(storm, &storm->hosts)->ports[1]};

    if (!port_is_up(other.port))
        return;
    end_both_daemons(storm);
    remark(storm, "another manager runs on %s", other.port->device->name);
    foreign_sm_sweep(&other);
    ledger_forget(storm);
}

static bool runs_an_sm(const struct storm *storm, const struct device *device)
{
    return storm->sms[0]->port->device == device || storm->sms[1]->port->device == device;
}

static void sicken_host(struct storm *storm)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_NODE_INFO, UMAD_SM_ATTR_NODE_DESC,
                                          UMAD_SM_ATTR_PORT_INFO, UMAD_SM_ATTR_PKEY_TABLE};
    struct device *host = pick(storm, &storm->hosts);

    if (runs_an_sm(storm, host))
        return;
    host->failing_attribute = attributes[roll(storm, COUNT_OF(attributes))];
    host->failing = (enum support)roll(storm, IGNORED + 1);
    remark(storm, "attribute 0x%x of %s is %s", host->failing_attribute, host->name,
           host->failing == SUPPORTED ? "answered"
           : host->failing == REFUSED ? "refused"
                                      : "ignored");
    port_retrain(&host->ports[1]);
    if (!storm->sick_since_us)
        storm->sick_since_us = sim_now_us(storm->sim);
}

/* With no scrub to hide it, only the SMs' own links say that something may have happened. */
static void clash_while_cut_off(struct storm *storm)
{
    struct device_port *one = &pick(storm, &storm->hosts)->ports[1];
    struct device_port *other = &pick(storm, &storm->hosts)->ports[1];

    if (!storm->sms[0]->port->number || !storm->sms[1]->port->number || one == other ||
        storm->clashing[0] || !port_get(other, PI_LID) || runs_an_sm(storm, one->device) ||
        runs_an_sm(storm, other->device))
        return;
    end_both_daemons(storm);
    sim_run(storm->sim, SECONDS(1));
    remark(storm, "%s takes the LID of %s while both SMs are cut off", one->device->name,
           other->device->name);
    for (unsigned i = 0; i < PAIR; i++)
        port_retrain(storm->sms[i]->port);
    ib_put(one->info, PI_LID, port_get(other, PI_LID));
    ib_put(one->info, PI_LMC, port_get(other, PI_LMC));
    storm->clashing[0] = one;
    storm->clashing[1] = other;
    ledger_forget(storm);
}

static const struct event {
    enum trouble trouble;
    unsigned weight;
    void (*happen)(struct storm *storm);
} events[] = {
    {TROUBLE_WEATHER, 3, change_weather},
    {TROUBLE_LOST_TRAPS, 3, lose_traps},
    {TROUBLE_CABLES, 3, pull_cable},
    {TROUBLE_CABLES, 3, return_cable},
    {TROUBLE_CABLES, 3, flap_cable},
    {TROUBLE_MOVES, 2, move_cable},
    {TROUBLE_MOVES, 2, swap_cables},
    {TROUBLE_REBOOTS, 5, reboot},
    {TROUBLE_REBOOTS, 1, power_on_all},
    {TROUBLE_GROWTH, 3, grow},
    {TROUBLE_GROWTH, 1, add_cable},
    {TROUBLE_SPLITS, 2, split},
    {TROUBLE_SPLITS, 3, return_all_cables},
    {TROUBLE_POLICY, 3, change_tenant},
    {TROUBLE_POLICY, 2, change_option},
    {TROUBLE_POLICY, 1, change_m_key},
    {TROUBLE_DEATHS, 5, end_daemon},
    {TROUBLE_DEATHS, 1, end_both_daemons},
    {TROUBLE_DEATHS, 5, revive_one},
    {TROUBLE_FREEZES, 2, freeze},
    {TROUBLE_FREEZES, 4, revive_one},
    {TROUBLE_CONNECTION, 4, change_link},
    {TROUBLE_CLOCKS, 5, step_clock},
    {TROUBLE_DISK, 4, change_disk},
    {TROUBLE_DISK, 1, slow_disk},
    {TROUBLE_OLD_COPIES, 1, restore_backup},
    {TROUBLE_MEDDLING, 3, tamper},
    {TROUBLE_MEDDLING, 1, run_another_manager},
    {TROUBLE_MEDDLING, 2, revive_one},
    {TROUBLE_SICK_HOSTS, 3, sicken_host},
    {TROUBLE_CLASHES, 1, clash_while_cut_off},
    {TROUBLE_CLASHES, 3, revive_one},
};

void events_strike(struct storm *storm)
{
    const struct event *chosen = NULL;
    unsigned total = 0;

    for (const struct event *event = events; event < events + COUNT_OF(events); event++) {
        if (!has_trouble(storm, event->trouble))
            continue;
        total += event->weight;
        if (roll(storm, total) < event->weight)
            chosen = event;
    }
    if (chosen)
        chosen->happen(storm);
}

static bool pair_is_connected(struct storm *storm)
{
    sim_run(storm->sim, 2 * storm->fabric->training_us);
    struct reach reach = fabric_reach(storm->sms[0]->port);
    bool connected = reach_has_port(&reach, storm->sms[1]->port);

    reach_free(&reach);
    return connected;
}

static struct device *switch_of(const struct sim_sm *sm)
{
    return sm->port->number ? sm->port->peer->device : sm->port->device;
}

/* The port that faces the SM, with its cable taken from whatever had it. */
static struct device_port *attachment(struct storm *storm, const struct sim_sm *sm)
{
    struct device *device = switch_of(sm);
    struct device_port *port = &device->ports[device->n_ports];

    if (port->peer == storm->sms[0]->port || port->peer == storm->sms[1]->port)
        port--;
    if (port->peer)
        unplug(storm, port);
    return port;
}

void events_calm(struct storm *storm)
{
    remark(storm, "the storm is over");
    storm->fabric->weather = (struct weather){0};
    for_each_item (host, &storm->hosts)
        (*host)->failing = SUPPORTED;
    sim_set_connection(storm->sim, SIM_CONNECTION_UP);
    power_on_all(storm);
    for (unsigned i = 0; i < PAIR; i++) {
        sim_set_disk(storm->sms[i], DISK_SOUND);
        storm->sms[i]->commit_us = MIN(storm->sms[i]->commit_us, MILLISECONDS(20));
    }
    for (unsigned i = 0, first = roll(storm, PAIR); i < PAIR; i++)
        revive(storm->sms[(first + i) % PAIR]);
    if (one_in(storm, 2) || !pair_is_connected(storm))
        return_all_cables(storm);
    if (!pair_is_connected(storm) && switch_of(storm->sms[0]) != switch_of(storm->sms[1])) {
        const struct device_port *one = attachment(storm, storm->sms[0]);

        plug(storm, one, attachment(storm, storm->sms[1]));
        storm->cables_moved = true;
    }
    /* An SM that was told to stop may take some seconds to. */
    sim_run(storm->sim, SECONDS(15));
    for (unsigned i = 0; i < PAIR; i++)
        revive(storm->sms[i]);
}
