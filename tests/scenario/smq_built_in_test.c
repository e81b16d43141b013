/* Switches with an adapter of their own, as the daemon and smq see them. */
#include "fabric/built_in.h"
#include "sim/sim.h"
#include "support/smq.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>

#define DRAIN_FILE "/etc/drain.conf"
#define BROADCAST "ff12:401b:ffff::ffff:ffff"

/* 12 hosts on 4 leaves, under 3 spines. */
static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 4, 3, 3);
    fabric_add_all_built_in(sim->fabric);
    return sim_bring_up(sim, "host1", "drain_file " DRAIN_FILE);
}

static void settle(struct sim *sim)
{
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void drain(struct sim_sm *sm, const char *text)
{
    sim_set_file(sm, DRAIN_FILE, text);
    sim_reload(sm);
    settle(sm->sim);
}

static void they_are_reached_but_are_not_counted_as_hosts(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    const char *db = sm->db_path;

    assert_int_equal(sim_logged(sim, "SUBNET UP: 12 hosts, 7 switches"), 1);
    assert_int_equal(sim_logged(sim, "2 levels, with 3 automatic roots; a whole tree"), 1);
    assert_int_equal(sim_path(sim, "host5", "spine3-sharp", 0xffff)->status, 0);
    assert_int_equal(fabric_lid(sim->fabric, "spine2-sharp"),
                     fabric_lid(sim->fabric, "spine2") + 1);
    assert_string_equal(sim_sql(sm,
                                "SELECT type, role, count(*) FROM ports "
                                "WHERE port_guid IS NOT NULL OR role IS NOT NULL GROUP BY 1, 2"),
                        "ca|host|12\nca|service|7\nswitch|service|7");
    assert_contains(smq_ok(db, "smq nodes --csv"), ",spine3");
    assert_contains(smq_ok(db, "smq metrics"), "sqlsm_nodes{type=\"ca\"} 12\n"
                                               "sqlsm_nodes{type=\"service\"} 7\n");
    assert_contains(smq_shell(db, "smq status").out,
                    "switches 7, adapters 12, routers 0, missing 0, built-in adapters 7");
    assert_contains(smq_ok(db, "smq map"), "7 switches, 12 host ports");
    assert_string_equal(smq_ok(db, "smq --csv 'SELECT min(routes) || max(routes) AS n FROM "
                                   "link_load' | tail -1 | tr -d '\\r'"),
                        "99\n");
    assert_contains(smq_ok(db, "smq whatif --remove spine2 --csv"), "lost_hosts,0,");
    assert_contains(smq_ok(db, "smq whatif --remove leaf2 --csv"), "lost_hosts,3,");
    assert_string_equal(smq_ok(db, "smq slurm | grep -c ."), "8\n");
    assert_contains(smq_ok(db, "smq topology"), "Aggregation Node");
}

static void the_views_and_the_daemon_agree_on_what_is_built_in(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 4, 1, 2);
    ib_put(fabric_add_built_in(fabric, "leaf1")->info, NI_DEVICE_ID, 0x1234);
    ib_put(fabric_add_built_in(fabric, "leaf2")->info, NI_SYSTEM_GUID, 0x77);
    ib_put(fabric_add_built_in(fabric, "leaf3")->info, NI_SYSTEM_GUID, 0);
    ib_put(fabric_device(fabric, "leaf3")->info, NI_SYSTEM_GUID, 0);
    ib_put(fabric_device(fabric, "host7")->info, NI_SYSTEM_GUID, fabric_guid(fabric, "leaf4"));
    ib_put(fabric_device(fabric, "host8")->info, NI_SYSTEM_GUID, fabric_guid(fabric, "leaf4"));
    ib_put(fabric_device(fabric, "host8")->info, NI_DEVICE_ID, 0xcf09);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_int_equal(sim_logged(sim, "SUBNET UP: 9 hosts"), 1);
    assert_string_equal(sim_sql(sm, "SELECT s.name FROM nodes a JOIN nodes s "
                                    "ON s.guid = a.built_into ORDER BY 1"),
                        "leaf1\nleaf4");
}

static void a_spine_is_drained_switched_off_and_retired_with_its_adapter(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    sim->fabric->watch_for_loops = true;
    for (const char *const *host = (const char *const[]){"host1", "host5", "host12", NULL}; *host;
         host++)
        assert_int_equal(sim_join(sim, *host, BROADCAST), 0);
    sim_mark(sim);
    drain(sm, "switch spine1\nswitch spine2\n");
    assert_int_equal(sim_logged(sim, "stays in use"), 0);
    assert_string_equal(sim_sql(sm,
                                "SELECT DISTINCT name FROM mft JOIN nodes ON guid = switch_guid "
                                "WHERE name LIKE 'spine%%'"),
                        "spine3");
    int64_t before = sim_sql_int(sm, "SELECT max(id) FROM changes");

    fabric_power_off(sim->fabric, "spine2");
    settle(sim);
    assert_contains(smq_shell(sm->db_path, "smq status").out, "missing 1,");
    assert_lacks(smq_ok(sm->db_path, "smq problems"), "missing_host");
    drain(sm, "retire spine2\n");
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM known_nodes WHERE NOT present"), 0);
    assert_int_equal(sim_logged(sim, "routing: planned"), 0);
    assert_contains(smq_ok(sm->db_path, "smq metrics --at %" PRId64, before),
                    "{type=\"service\"} 7\n");
    /* SQLite 3.54 limits the tables that a statement opens, and the past takes the most. */
    smq_ok(sm->db_path, "smq --at 1 'SELECT * FROM problems a, problems b' && smq --at 1 problems");
}

static void an_adapter_that_fails_alone_moves_no_other_route(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    sim_mark(sim);
    fabric_power_off(sim->fabric, "spine1-sharp");
    settle(sim);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT], 7);
    assert_contains(smq_ok(sm->db_path, "smq problems"), "missing_service");
    fabric_reboot(sim->fabric, "spine1");
    settle(sim);
    assert_true(port_is_active(fabric_end_port(sim->fabric, "spine1-sharp")));
    assert_int_equal(sim_logged(sim, "routing: planned"), 0);
}

static void slower_hosts_are_not_compared_with_it(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 1);
    fabric_add_all_built_in(sim->fabric);
    port_set_speed(fabric_end_port(sim->fabric, "host2"), FDR, 4);
    assert_lacks(smq_ok(sim_bring_up(sim, "host1", NULL)->db_path, "smq problems"), "slower");
}

/* The first cables lie on the way between spines, where the adapters' own routes crowd. */
static void a_repair_is_at_most_half_as_large_again(void **state)
{
    static const struct {
        const char *name;
        unsigned port;
    } cuts[] = {{"spine1", 1}, {"leaf1", 5}, {"spine7", 4}, {"leaf19", 8}};
    unsigned long blocks[2][COUNT_OF(cuts)];

    (void)state;
    for (unsigned built_in = 0; built_in < 2; built_in++) {
        struct sim *sim = sim_new(1);

        fabric_tree3(sim->fabric, 8);
        if (built_in)
            fabric_add_all_built_in(sim->fabric);
        sim_bring_up(sim, "host50", NULL);
        for (size_t i = 0; i < COUNT_OF(cuts); i++) {
            const struct device_port *far =
                fabric_port(sim->fabric, cuts[i].name, cuts[i].port)->peer;

            sim_mark(sim);
            fabric_unlink(sim->fabric, cuts[i].name, cuts[i].port);
            sim_settle(sim);
            blocks[built_in][i] = sim->fabric->counters.sets[UMAD_SM_ATTR_LINEAR_FT];
            fabric_link(sim->fabric, cuts[i].name, cuts[i].port, far->device->name, far->number);
            sim_settle(sim);
        }
        sim_free(sim);
    }
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
        assert_in_range(blocks[1][i], 1, blocks[0][i] * 3 / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(they_are_reached_but_are_not_counted_as_hosts),
        sim_test(the_views_and_the_daemon_agree_on_what_is_built_in),
        sim_test(a_spine_is_drained_switched_off_and_retired_with_its_adapter),
        sim_test(an_adapter_that_fails_alone_moves_no_other_route),
        sim_test(slower_hosts_are_not_compared_with_it),
        cmocka_unit_test(a_repair_is_at_most_half_as_large_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
