/* Bad cables that drain themselves. Ports 3 and 4 of each leaf lead to the spines. */
#include "perfd_rig.h"

#include "../../tools/perfd/drainer.h"
#include "sim/command.h"
#include "sqlsm/base/collector.h"

#define DRAINED "SELECT a_name, a_port FROM cables WHERE drained ORDER BY 1, 2"

static struct sim_sm *master;

/* In place of the socket. */
static int submit(struct client *client)
{
    if (client->dry_run)
        return client_submit(client);
    sim_command_done(master, client->command);
    return CLIENT_DONE;
}

static void spoil(struct rig *rig, const char *device, unsigned port, uint64_t errors)
{
    rig_counters(rig, device, port)[RCV_ERRORS] += errors;
}

static void look(struct rig *rig)
{
    master = rig->sm;
    rig_sweep(rig);
    assert_true(drainer_look(rig->sm->db_path, sim_now_at_ms(rig->sim), submit));
}

static void nothing_is_drained_by_default(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "");
    spoil(rig, "leaf1", 3, 9000);
    look(rig);
    assert_rows(rig, "SELECT kind FROM problems", "bad_cable");
    assert_rows(rig, DRAINED, "");
}

static void the_worst_is_drained_within_the_budget_and_an_undrain_stands(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "bad_cable_drain_limit 1");
    spoil(rig, "leaf1", 3, 9000);
    spoil(rig, "leaf2", 3, 20000);
    spoil(rig, "leaf2", 1, 30000);
    look(rig);
    look(rig);
    assert_rows(rig, DRAINED, "leaf2|3");
    assert_rows(rig,
                "SELECT who GLOB 'sqlsm-perfd through *', why GLOB 'bad cable: *PortRcvErrors*' "
                "FROM changes WHERE who NOTNULL",
                "1|1");
    sim_command_done(rig->sm, sim_hardware_command(rig->sim, COMMAND_UNDRAIN, "spine1", 2));
    spoil(rig, "leaf2", 3, 20000);
    look(rig);
    assert_rows(rig, DRAINED, "leaf1|3");
}

static void the_last_way_is_not_drained(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "bad_cable_drain_limit 5");
    spoil(rig, "leaf1", 3, 20000);
    spoil(rig, "leaf1", 4, 9000);
    spoil(rig, "leaf2", 4, 9000);
    look(rig);
    look(rig);
    assert_rows(rig, DRAINED, "leaf1|3");
}

static void the_daemon_holds_the_collector_to_its_budget(void **state)
{
    struct rig *rig = *state;

    rig_start(rig, "bad_cable_drain_limit 1");
    struct command drain = sim_hardware_command(rig->sim, COMMAND_DRAIN, "leaf1", 3);

    strcpy(drain.who.login, COLLECTOR_NAME);
    strcpy(drain.why, COLLECTOR_REASON "it says so");
    sim_command_done(rig->sm, drain);
    drain.node_guid = sim_hardware_command(rig->sim, COMMAND_DRAIN, "leaf2", 3).node_guid;
    assert_int_equal(sim_command(rig->sm, drain).result.outcome, COMMAND_CONFLICT);
    assert_rows(rig, DRAINED, "leaf1|3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(nothing_is_drained_by_default),
        rig_test(the_worst_is_drained_within_the_budget_and_an_undrain_stands),
        rig_test(the_last_way_is_not_drained),
        rig_test(the_daemon_holds_the_collector_to_its_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
