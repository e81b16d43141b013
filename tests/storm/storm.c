#include "storm/world.h"

#include <string.h>

#define SWEEP_US SECONDS(10)
#define LONGEST_BACK_OFF_US SECONDS(640)

static void begin(struct storm *storm)
{
    struct sim *sim = storm->sim;

    world_build(storm);
    sim_start(storm->sms[0]);
    sim_run(sim, roll(storm, 2) * MILLISECONDS(500));
    sim_start(storm->sms[1]);
    sim_settle(sim);
    sim_assert_passes(sim, sim_master(sim) ? NULL : "no single master before the storm");
    ledger_open(storm);
    sim->fabric->tap = witness;
    sim->fabric->tap_context = storm;
    sim->said_up = up_check;
    sim->said_up_context = storm;
    sim->fabric->busy = one_in(storm, 2);
}

/* Pauses run from microseconds, to land in the middle of a sweep, to longer than any timer. */
static void rage(struct storm *storm)
{
    for (unsigned n = 4 + roll(storm, 40); n > 0; n--) {
        for (unsigned requests = roll(storm, 3); requests > 0; requests--)
            events_use_hosts(storm);
        if (one_in(storm, 2))
            sim_run(storm->sim, roll(storm, 3000));
        commands_give(storm);
        events_strike(storm);
        unsigned scale = roll(storm, 19);

        sim_run(storm->sim, roll(storm, 64u << scale));
        ledger_observe(storm);
    }
}

static bool has_damped_cable(const struct sim_sm *master)
{
    for_each_switch (node, sm_subnet(master->core))
        for_each_port (port, node)
            if (node->ports[port].cable.damped)
                return true;
    return false;
}

/* Two sweeps make up for lost traps. Only meddling has to wait for the scrub. */
static struct sim_sm *recover(struct storm *storm)
{
    struct sim *sim = storm->sim;

    events_calm(storm);
    commands_reunite_pair(storm);
    /* A back-off grows no faster than the failure lasts. */
    sim_run(sim, SWEEP_US + (storm->sick_since_us ? sim_now_us(sim) - storm->sick_since_us : 0));
    sim_settle(sim);
    while (sim_master(sim) && has_damped_cable(sim_master(sim)))
        sim_run(sim, SWEEP_US);
    if (storm->meddled)
        sim_run(sim, SECONDS(150));
    sim_settle(sim);
    storm->over = true;
    if (storm->cables_moved) {
        sim->fabric->violations[VIOLATION_ROUTE] = 0;
        sim->fabric->violations[VIOLATION_CAPACITY] = 0;
        sim->fabric->violations[VIOLATION_FIELD] = 0;
    }
    sim_assert_healthy(sim);
    return sim_master(sim);
}

static void check_pair(struct storm *storm, struct sim_sm *master)
{
    unsigned own = master == storm->sms[1], other = !own;
    struct sim_sm *standby = storm->sms[other];

    if (standby->life != SIM_RUNNING || sm_state(standby->core) != IB_SM_STANDBY)
        sim_fail(storm->sim, "%s is no standby", standby->port->device->name);
    if (sm_subnet(master->core)->handed_to != master->port->guid &&
        (storm->priorities[own] == storm->priorities[other]
             ? master->port->guid > standby->port->guid
             : storm->priorities[own] < storm->priorities[other]))
        sim_fail(storm->sim, "the standby outranks the master");
    if (!master->pair.in_step)
        sim_fail(storm->sim, "the standby is not in step");
    sim_assert_passes(storm->sim, sim_check_copies(master, standby));
}

static void check_hosts_are_served(struct storm *storm, const struct sim_sm *master)
{
    struct reach reach = fabric_reach(master->port);
    ARRAY(const struct host_reply *) replies = {0};

    for_each_item (end, &reach.ends)
        array_push(&replies, host_ask_path(host_on(*end), pick(storm, &reach.ends), 0));
    sim_run(storm->sim, MILLISECONDS(100));
    for (size_t i = 0; i < replies.n; i++)
        if (replies.items[i]->status != 0)
            sim_fail(storm->sim, "a path query from %s gets status %d",
                     reach.ends.items[i]->device->name, replies.items[i]->status);
    array_free(&replies);
    reach_free(&reach);
}

/* One that its host gave up without a leave lapses a minute after the host has reregistered. */
static bool has_provisional_join(const struct sim_sm *master)
{
    for_each_node (node, sm_subnet(master->core))
        for_each_port (port, node)
            if (node->ports[port].renewing)
                return true;
    return false;
}

/* A node that refused Sets is noted until its next try, even if it has taken some since. */
static bool awaits_retry(const struct sim_sm *master)
{
    for_each_entry (entry, sm_subnet(master->core)->notes)
        if (((const struct note *)entry->object)->kind == NOTE_REFUSES_SETS)
            return true;
    return false;
}

static void check_at_rest(struct storm *storm, struct sim_sm *master)
{
    struct sim *sim = storm->sim;
    int64_t last_retry_us = sim_now_us(sim) + LONGEST_BACK_OFF_US;

    while (has_provisional_join(master) ||
           (awaits_retry(master) && sim_now_us(sim) < last_retry_us)) {
        sim_run(sim, SWEEP_US);
        sim_settle(sim);
    }
    int64_t before = sim_sql_int(master, "SELECT sequence FROM identity");

    sim_mark(sim);
    sim_run(sim, SWEEP_US);
    unsigned commits = (unsigned)(sim_sql_int(master, "SELECT sequence FROM identity") - before);

    if (sim->fabric->counters.all_sets || commits)
        sim_fail(sim, "one more sweep sent %lu Sets and made %u commits",
                 sim->fabric->counters.all_sets, commits);
}

static uint64_t digest_of(const struct sim *sim)
{
    uint64_t digest = sim->fabric->clock.started;

    for_each_item (line, &sim->log)
        if (!strstr(line->text, sim->directory))
            digest = hash_bytes(digest + (uint64_t)line->at_us, line->text, strlen(line->text));
    return digest;
}

uint64_t storm_run(struct sim *sim)
{
    struct storm storm = {.sim = sim, .fabric = sim->fabric, .random = hash_u64(sim->seed)};

    sim->fabric->random = hash_u64(~sim->seed);
    storm.operator_random = hash_u64(storm.random);
    begin(&storm);
    rage(&storm);
    struct sim_sm *master = recover(&storm);

    ledger_observe(&storm);
    ledger_check_paths(&storm);
    commands_check(&storm, master);
    check_pair(&storm, master);
    check_hosts_are_served(&storm, master);
    history_check(&storm, master);
    check_at_rest(&storm, master);
    sim->fabric->tap = NULL;
    sim->said_up = NULL;

    array_free(&storm.hosts);
    array_free(&storm.switches);
    array_free(&storm.loose);
    array_free(&storm.promises);
    array_free(&storm.queries);
    return digest_of(sim);
}
