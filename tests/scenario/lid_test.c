/* Who gets which LID, and who keeps it. */
#include "support/ha_scene.h"
#include "support/smq.h"

#include <inttypes.h>
#include <stdio.h>

static void give_lid(struct sim *sim, const char *name, unsigned lid)
{
    ib_put(fabric_end_port(sim->fabric, name)->info, PI_LID, lid);
}

static void add_host(struct sim *sim, const char *name, const char *leaf, unsigned port)
{
    fabric_add_host(sim->fabric, name, 1);
    fabric_link(sim->fabric, name, 1, leaf, port);
}

static void valid_lids_are_kept_and_conflicts_resolved(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    give_lid(sim, "host2", 700);
    give_lid(sim, "host3", 700);
    give_lid(sim, "leaf1", 700);
    give_lid(sim, "host4", 0xc001);
    sim_bring_up(sim, "host1", NULL);
    assert_int_equal(fabric_lid(sim->fabric, "host2"), 700);
    assert_in_range(fabric_lid(sim->fabric, "host4"), 1, 7);
    assert_int_equal(ib_get(fabric_device(sim->fabric, "leaf1")->switch_info, SI_LFT_TOP), 703);
}

static void the_sentinel_stays_above_a_lid_at_the_end_of_a_block(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    give_lid(sim, "host2", 63);
    sim_bring_up(sim, "host1", NULL);
    assert_int_equal(ib_get(fabric_device(sim->fabric, "leaf1")->switch_info, SI_LFT_TOP), 127);
}

static void an_absent_host_keeps_its_lid_from_a_newcomer_that_has_it_too(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    sim_bring_up(sim, "host1", NULL);
    unsigned lid = fabric_lid(sim->fabric, "host3");

    fabric_power_off(sim->fabric, "host3");
    sim_settle(sim);
    add_host(sim, "newcomer", "leaf1", 4);
    give_lid(sim, "newcomer", lid);
    sim_settle(sim);
    fabric_power_on(sim->fabric, "host3");
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host3"), lid);
}

static void a_new_lmc_gives_aligned_ranges_and_keeps_the_bases_that_fit(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    give_lid(sim, "host3", 40);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_set_options(sm, "lmc 2");
    sim_reload(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host3"), 40);
    assert_string_equal(sim_sql(sm, "SELECT DISTINCT type, lmc, type = 'ca' AND lid %% 4 "
                                    "FROM ports WHERE port_guid NOT NULL ORDER BY 1"),
                        "ca|2|0\nswitch|0|0");
}

static void when_lids_run_out_reservations_go_and_what_fits_keeps_running(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 3);
    ib_put(fabric_device(sim->fabric, "spine1")->switch_info, SI_LFT_CAP, 64);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "lmc 3");
    unsigned lid = fabric_lid(sim->fabric, "host6");

    sim_mark(sim);
    add_host(sim, "late", "leaf1", 5);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "out of LIDs: 1 ports"), 1);
    assert_false(port_is_active(fabric_end_port(sim->fabric, "late")));
    assert_int_equal(sim_path(sim, "host2", "host6", 0)->status, 0);
    fabric_power_off(sim->fabric, "host6");
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "late"), lid);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static void reassign_lids_numbers_afresh_at_the_start_and_only_then(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    give_lid(sim, "host2", 700);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_set_options(sm, "reassign_lids TRUE");
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host2"), 2);
    add_host(sim, "newcomer", "leaf1", 4);
    give_lid(sim, "newcomer", 50);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "newcomer"), 50);
}

static void suggested_lids_are_given_and_kept_free_for_hosts_that_are_off(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    fabric_power_off(sim->fabric, "host4");
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_start(sm);
    sm_suggest_lid(sm->core, fabric_guid(sim->fabric, "host2"), 99);
    sm_suggest_lid(sm->core, fabric_guid(sim->fabric, "host4"), 1);
    sim_settle(sim);
    fabric_power_on(sim->fabric, "host4");
    sim_settle(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host2"), 99);
    assert_int_equal(fabric_lid(sim->fabric, "host4"), 1);
}

static void with_an_lmc_no_range_overlaps_one_that_is_imported(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 3, 2);
    fabric_power_off(sim->fabric, "host4");
    fabric_power_off(sim->fabric, "spine3");
    struct sim_sm *sm = sim_add_sm(sim, "host1", "lmc 2\n");

    sim_start(sm);
    sm_suggest_lid(sm->core, fabric_guid(sim->fabric, "host4"), 4);
    sm_suggest_lid(sm->core, fabric_guid(sim->fabric, "spine3"), 9);
    /* Two switches, of which the first could be taken for a host. */
    sm_suggest_lid(sm->core, 0xa, 0x40);
    sm_suggest_lid(sm->core, 0xb, 0x41);
    sim_settle(sim);
    const char *exported = smq_ok(sm->db_path, "smq guid2lid");

    assert_contains(exported, " 0x0004 0x0007\n");
    assert_contains(exported, "0x000000000000000a 0x0040 0x0040\n");
    fabric_power_on(sim->fabric, "host4");
    fabric_power_on(sim->fabric, "spine3");
    sim_settle(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host4"), 4);
    assert_int_equal(fabric_lid(sim->fabric, "spine3"), 9);
}

static void imported_lids_outlast_the_sm_that_read_them(void **state)
{
    struct scene s = scene_new(*state, NULL);
    struct sim *sim = s.sim;
    uint64_t sleeper = fabric_guid(sim->fabric, "host6");
    char entry[64];

    fabric_power_off(sim->fabric, "host5");
    fabric_power_off(sim->fabric, "host6");
    sim_start(s.a);
    sm_suggest_lid(s.a->core, sleeper, 1);
    sm_suggest_lid(s.a->core, fabric_guid(sim->fabric, "host2"), 99);
    sm_suggest_lid(s.a->core, 0xdead, 99);
    sim_settle(sim);
    sim_start(s.b);
    sm_suggest_lid(s.b->core, sleeper, 77); /* Its own file is stale. */
    scene_assert_led_by(s.a);
    sim_kill(s.a);
    sim_run_until(sim, sim_master(sim) == s.b);
    sim_settle(sim);
    sim_restart(s.b);
    sim_settle(sim);
    snprintf(entry, sizeof(entry), "0x%016" PRIx64 " 0x0001 0x0001\n", sleeper);
    assert_contains(smq_ok(s.b->db_path, "smq guid2lid"), entry);
    assert_int_equal(sim_sql_int(s.b, "SELECT count(*) FROM imported_lid"), 1);

    fabric_power_on(sim->fabric, "host5");
    sim_settle(sim);
    assert_lacks(smq_ok(s.b->db_path, "smq guid2lid --at 1"), entry);
    fabric_power_on(sim->fabric, "host6");
    sim_settle(sim);
    assert_int_equal(fabric_lid(sim->fabric, "host6"), 1);
    assert_int_equal(sim_sql_int(s.b, "SELECT count(*) FROM imported_lid"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(with_an_lmc_no_range_overlaps_one_that_is_imported),
        sim_test(imported_lids_outlast_the_sm_that_read_them),
        sim_test(valid_lids_are_kept_and_conflicts_resolved),
        sim_test(the_sentinel_stays_above_a_lid_at_the_end_of_a_block),
        sim_test(an_absent_host_keeps_its_lid_from_a_newcomer_that_has_it_too),
        sim_test(a_new_lmc_gives_aligned_ranges_and_keeps_the_bases_that_fit),
        sim_test(when_lids_run_out_reservations_go_and_what_fits_keeps_running),
        sim_test(reassign_lids_numbers_afresh_at_the_start_and_only_then),
        sim_test(suggested_lids_are_given_and_kept_free_for_hosts_that_are_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
