/* Restarts: what is trusted, what is noticed, and what is left alone. */
#include "sim/sim.h"

#include <infiniband/umad_sm.h>
#include <string.h>

static void a_restart_sends_no_set_and_few_reads(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    fabric_unlink(sim->fabric, "leaf4", 5);
    sim_settle(sim);
    sim_mark(sim);
    sim_restart(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    assert_in_range(sim->fabric->counters.all_gets, 45, 45 * 8);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    sim_assert_healthy(sim);
}

static void nodes_renamed_meanwhile_get_their_names_once_the_subnet_is_up(void **state)
{
    static const char names[] = "SELECT name FROM nodes WHERE name GLOB 'new*' ORDER BY name";
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "scrub_rate 0");

    sim_kill(sm);
    fabric_describe(sim->fabric, "host4", "new host");
    fabric_describe(sim->fabric, "leaf3", "new leaf");
    sim_run(sim, SECONDS(30));
    sim_mark(sim);
    sim_start(sm);
    sim_settle(sim);
    assert_string_equal(sim_sql(sm, names), "new host\nnew leaf");
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    sim_mark(sim);
    sim_run(sim, SECONDS(200));
    assert_int_equal(sim->fabric->counters.gets[UMAD_SM_ATTR_NODE_DESC], 0);
}

static void a_host_that_reboots_under_a_new_name_needs_no_trap(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "scrub_rate 0");

    memcpy(fabric_device(sim->fabric, "host4")->description, "reborn", sizeof("reborn"));
    port_retrain(fabric_port(sim->fabric, "host4", 1));
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM nodes WHERE name = 'reborn'"), 1);
}

static void cables_moved_and_switches_rebooted_meanwhile_are_put_right(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    unsigned lid = fabric_lid(sim->fabric, "leaf4");

    sim_kill(sm);
    fabric_unlink(sim->fabric, "leaf1", 3);
    fabric_unlink(sim->fabric, "leaf1", 4);
    fabric_link(sim->fabric, "leaf1", 3, "spine2", 1);
    fabric_link(sim->fabric, "leaf1", 4, "spine1", 1);
    fabric_unlink(sim->fabric, "host3", 1);
    fabric_link(sim->fabric, "host3", 1, "leaf3", 5);
    fabric_reboot(sim->fabric, "leaf4");
    sim_run(sim, SECONDS(5));
    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "leaf4"), lid);
    assert_int_equal(sim_logged(sim, "leaf4 has rebooted"), 1);
    /* The last Sets may have crossed the swapped cables, but that is no reason to doubt the rows.
     */
    assert_int_equal(sim_logged(sim, "Sets may have gone astray: reading the whole subnet"), 1);
    assert_int_equal(sim_logged(sim, "reading the whole subnet"), 1);
}

/* `disturb` is NULL for a cold start. Returns false once the work was done before the kill. */
static bool kill_after(unsigned n_sets, void (*disturb)(struct fabric *fabric))
{
    struct sim *sim = sim_new(n_sets);

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = disturb ? sim_bring_up(sim, "host1", NULL) : sim_add_sm(sim, "host1", NULL);

    sim_mark(sim);
    if (disturb)
        disturb(sim->fabric);
    else
        sim_start(sm);
    sim_run_until(sim, sim->fabric->counters.all_sets >= n_sets || sm->reached[SM_SUBNET_UP]);
    bool midway = !sm->reached[SM_SUBNET_UP];

    sim_kill(sm);
    sim_run(sim, MILLISECONDS(10));
    sim_start(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    sim_free(sim);
    return midway;
}

static void cut_a_cable(struct fabric *fabric)
{
    fabric_unlink(fabric, "leaf2", 3);
}

static void a_kill_after_any_set_leaves_rows_to_carry_on_from(void **state)
{
    unsigned cold = 1, repair = 1;

    sim_free(*state);
    while (kill_after(cold, NULL))
        cold += 2;
    while (kill_after(repair, cut_a_cable))
        repair++;
    *state = sim_new(1);
    assert_true(cold > 50 && repair > 3);
}

static void nothing_is_written_while_another_sm_is_master(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "sm_priority 15");

    sim_kill(sm);
    foreign_sm_sweep(foreign_sm_start(fabric_end_port(sim->fabric, "host6"), IB_SM_MASTER, 0));
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_mark(sim);
    sim_start(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sm_state(sm->core), IB_SM_STANDBY);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(sm->commits, 0);
}

static void another_manager_on_our_own_port_is_noticed_before_subnet_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; blue=0x10: ALL=full;");
    sim_start(sm);
    sim_settle(sim);
    sim_kill(sm);
    struct foreign_sm *other = foreign_sm_start(sm->port, IB_SM_MASTER, 0);

    ib_put(fabric_end_port(sim->fabric, "host4")->info, PI_LID, 33);
    foreign_sm_sweep(other);
    foreign_sm_stop(other);
    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    sim_assert_healthy(sim);
    assert_int_equal(sim_logged(sim, "another manager has been at work"), 1);
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, "host5"), 1), 0x8010);
    assert_int_equal(fabric_lid(sim->fabric, "host4"), 33);
    assert_int_equal(fabric_end_port(sim->fabric, "host5")->reregisters, 2);
}

static void a_restored_backup_yields_to_the_live_lids_keys_and_joins(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_back_up(sm, "last-night");
    fabric_add_host(sim->fabric, "newcomer", 1);
    fabric_link(sim->fabric, "newcomer", 1, "leaf2", 5);
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; old=0x20: ALL=full;");
    sim_reload(sm);
    sim_settle(sim);
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; blue=0x10: ALL=full;");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_join(sim, "newcomer", IPOIB_BROADCAST), 0);
    unsigned lid = fabric_lid(sim->fabric, "newcomer");

    sim_kill(sm);
    sim_restore(sm, "last-night");
    sim_start(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(fabric_lid(sim->fabric, "newcomer"), lid);
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, "host5"), 2), 0x8010);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members"), 1);
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause LIKE '%%old copy%%'"));
}

static void another_managers_work_on_two_hosts_without_a_switch_is_put_right(void **state)
{
    struct sim *sim = *state;

    fabric_add_host(sim->fabric, "a", 1);
    fabric_add_host(sim->fabric, "b", 1);
    fabric_link(sim->fabric, "a", 1, "b", 1);
    struct sim_sm *sm = sim_bring_up(sim, "a", NULL);
    struct device_port *far = fabric_end_port(sim->fabric, "b");

    sim_kill(sm);
    port_block(far, TABLE_PKEY, 0)[3] = 0x55;
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full;");
    sim_mark(sim);
    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    assert_int_equal(port_pkey(far, 1), 0);
    assert_int_equal(far->reregisters, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_restart_sends_no_set_and_few_reads),
        sim_test(nodes_renamed_meanwhile_get_their_names_once_the_subnet_is_up),
        sim_test(a_host_that_reboots_under_a_new_name_needs_no_trap),
        sim_test(cables_moved_and_switches_rebooted_meanwhile_are_put_right),
        sim_test(a_kill_after_any_set_leaves_rows_to_carry_on_from),
        sim_test(nothing_is_written_while_another_sm_is_master),
        sim_test(another_manager_on_our_own_port_is_noticed_before_subnet_up),
        sim_test(a_restored_backup_yields_to_the_live_lids_keys_and_joins),
        sim_test(another_managers_work_on_two_hosts_without_a_switch_is_put_right),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
