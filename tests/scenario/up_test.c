/* "Up" must be true: what has failed is tried again, and what we could not watch is read again.
 * The scrub is off throughout, so that it hides nothing. */
#include "sim/sim.h"

#include <infiniband/umad_sm.h>

#define NO_SCRUB "scrub_rate 0\n"
#define GROUP "ff12:401b:ffff::7"

static void assert_recovers(unsigned attribute, enum support fate, const char *name)
{
    struct sim *sim = sim_new(attribute);

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct device *device = fabric_device(sim->fabric, name);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NO_SCRUB "qos TRUE");

    sim_remark(sim, "attribute 0x%x of %s fails in way %d", attribute, name, fate);
    device->failing_attribute = (uint16_t)attribute;
    device->failing = fate;
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; blue=0x10: ALL=full;");
    sim_start(sm);
    sim_run_until(sim, sim_logged(sim, "SUBNET UP"));
    sim_run(sim, SECONDS(5));
    device->failing = SUPPORTED;
    sim_run(sim, SECONDS(60));
    sim_assert_healthy(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM nodes WHERE description = '%s'", name),
                     1);
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, name), 1), 0x8010);
    assert_string_equal(sim_sql(sm, "SELECT kind FROM notes"), "");
    sim_free(sim);
}

static void whichever_attribute_has_failed_it_is_tried_again(void **state)
{
    static const unsigned attributes[] = {
        UMAD_SM_ATTR_NODE_INFO,   UMAD_SM_ATTR_NODE_DESC,    UMAD_SM_ATTR_PORT_INFO,
        UMAD_SM_ATTR_SWITCH_INFO, UMAD_SM_ATTR_PKEY_TABLE,   UMAD_SM_ATTR_SLVL_TABLE,
        UMAD_SM_ATTR_LINEAR_FT,   UMAD_SM_ATTR_VL_ARB_TABLE, UMAD_SM_ATTR_MCAST_FT};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        for (enum support fate = REFUSED; fate <= IGNORED; fate++) {
            assert_recovers(attributes[i], fate, "host3");
            assert_recovers(attributes[i], fate, "leaf2");
        }
    }
}

static void a_host_that_keeps_failing_is_asked_less_and_less_often(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct device *host = fabric_device(sim->fabric, "host3");

    host->failing_attribute = UMAD_SM_ATTR_PORT_INFO;
    host->failing = IGNORED;
    struct sim_sm *sm = sim_add_sm(sim, "host1", NO_SCRUB);

    sim_start(sm);
    sim_run(sim, SECONDS(400));
    sim_mark(sim);
    sim_run(sim, SECONDS(320));
    /* A probe at each of 32 sweeps, and one more try at the rest. */
    assert_in_range(host->n_gets, 33, 70);
    host->failing = SUPPORTED;
    sim_reload(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void retries_that_interrupt_a_sweep_do_not_hurry_the_next(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct device *host = fabric_device(sim->fabric, "host3");

    fabric_device(sim->fabric, "spine1")->service_us = MILLISECONDS(5);
    host->failing_attribute = UMAD_SM_ATTR_NODE_DESC;
    host->failing = REFUSED;
    struct sim_sm *sm = sim_add_sm(sim, "host1", NO_SCRUB);

    sim_start(sm);
    sim_run(sim, SECONDS(5));
    sim_mark(sim);
    sim_run(sim, SECONDS(60));
    assert_int_equal(host->n_gets, 2); /* At the first sweep, and the third. */
}

static void give_lid_of(struct sim *sim, const char *host, const char *other)
{
    ib_put(fabric_end_port(sim->fabric, host)->info, PI_LID, fabric_lid(sim->fabric, other));
}

static void a_clash_made_while_our_link_was_out_is_mended_before_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    sim_bring_up(sim, "host1", NO_SCRUB);
    fabric_unlink(sim->fabric, "host1", 1);
    sim_run(sim, SECONDS(2));
    give_lid_of(sim, "host3", "host4");
    sim_mark(sim);
    fabric_link(sim->fabric, "host1", 1, "leaf1", 1);
    sim_run_until(sim, sim_logged(sim, "SUBNET UP"));
    sim_assert_passes(sim, fabric_check(fabric_end_port(sim->fabric, "host1")));
}

static void a_clash_made_in_a_part_that_was_out_of_reach_is_mended(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    sim_bring_up(sim, "host1", NO_SCRUB);
    fabric_unlink(sim->fabric, "leaf1", 3);
    sim_settle(sim);
    give_lid_of(sim, "host3", "host4");
    fabric_link(sim->fabric, "leaf1", 3, "spine1", 1);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void a_cable_hidden_by_a_master_that_died_is_found(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NO_SCRUB);
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host2"), IB_SM_MASTER, 9);

    sim_run_until(sim, sm_state(sm->core) == IB_SM_STANDBY);
    fabric_add_host(sim->fabric, "late", 1);
    fabric_link(sim->fabric, "late", 1, "leaf2", 4);
    sim_run(sim, SECONDS(5));
    ib_put(fabric_device(sim->fabric, "leaf2")->switch_info, SI_PORT_STATE_CHANGE, 0);
    foreign_sm_stop(other);
    sim_mark(sim);
    sim_run_until(sim, sim_logged(sim, "SUBNET UP"));
    assert_true(port_is_active(fabric_end_port(sim->fabric, "late")));
}

static void a_master_with_another_sm_key_is_checked_up_on_when_it_goes(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    sim_bring_up(sim, "host1", NO_SCRUB);
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host2"), IB_SM_MASTER, 9);

    other->sm_key = 7;
    sim_run(sim, SECONDS(15));
    give_lid_of(sim, "host3", "host4");
    foreign_sm_stop(other);
    sim_run(sim, SECONDS(15));
    sim_assert_healthy(sim);
}

static void reassigning_lids_reaches_ports_that_changed_while_we_were_stopped(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NO_SCRUB);

    sim_kill(sm);
    give_lid_of(sim, "host3", "host4");
    sim_set_options(sm, NO_SCRUB "reassign_lids TRUE");
    sim_start(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void joins_do_not_come_back_after_a_strangers_term(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NO_SCRUB);

    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host3", GROUP), 0);
    sim_kill(sm);
    struct sim_sm *other = sim_add_sm(sim, "host2", NO_SCRUB);

    sim_start(other);
    sim_settle(sim);
    assert_int_equal(sim_leave(sim, "host3", GROUP), 0);
    sim_kill(other);
    sim_start(sm);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members WHERE mgid = '" GROUP "'"),
                     0);
}

static void joins_outlast_a_stranger_if_no_host_is_asked_to_join_again(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NO_SCRUB "no_clients_rereg TRUE");
    struct sim_sm *other = sim_add_sm(sim, "host2", NO_SCRUB "no_clients_rereg TRUE");

    assert_int_equal(sim_join(sim, "host3", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), 0);
    sim_kill(sm);
    sim_start(other);
    sim_settle(sim);
    sim_kill(other);
    sim_start(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members"), 2);
    sim_assert_healthy(sim);
}

static void without_routes_nothing_is_made_active_or_called_up(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 3, 3, 1, 1);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NO_SCRUB "routing_engine ftree,no_fallback");

    sim_start(sm);
    sim_run(sim, SECONDS(30));
    assert_int_equal(sim_logged(sim, "SUBNET UP") + sm->reached[SM_SUBNET_UP], 0);
    assert_int_equal(sim_logged(sim, "the subnet is not up"), 1);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM ports WHERE port AND state = 'active'"),
                     0);
    sim_set_options(sm, NO_SCRUB "routing_engine auto");
    sim_reload(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
}

static void raise_link_trap(struct sim *sim, const char *name, unsigned number, unsigned port)
{
    uint8_t notice[IB_SMP_DATA_SIZE] = {0};

    ib_put(notice, NOTICE_LID, fabric_lid(sim->fabric, name));
    ib_put(notice, NOTICE_PORT, port);
    port_raise_trap(fabric_end_port(sim->fabric, name), number, notice + 10);
    sim_run(sim, SECONDS(1));
}

static void traps_about_a_link_are_recorded_for_its_port_for_a_day(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NO_SCRUB "sweep_interval 0");

    raise_link_trap(sim, "leaf2", 129, 3);
    raise_link_trap(sim, "leaf2", 130, 200);
    raise_link_trap(sim, "host3", 131, 1);
    assert_string_equal(sim_sql(sm, "SELECT kind, port FROM notes ORDER BY kind"),
                        "buffer_overrun|0\nflow_control|1\nlink_integrity|3");
    assert_int_equal(sim_logged(sim, "leaf2/3 reports too many link errors (trap 129); check its "
                                     "cable to spine1/2"),
                     1);
    sim_mark(sim);
    for (unsigned i = 0; i < 20; i++)
        raise_link_trap(sim, "leaf2", 129, 3);
    assert_int_equal(sm->commits, 0);
    sim_run(sim, SECONDS(3600));
    raise_link_trap(sim, "leaf2", 129, 3);
    sim_run(sim, SECONDS(23 * 3600 + 60));
    assert_string_equal(sim_sql(sm, "SELECT kind FROM notes"), "link_integrity");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whichever_attribute_has_failed_it_is_tried_again),
        sim_test(a_host_that_keeps_failing_is_asked_less_and_less_often),
        sim_test(retries_that_interrupt_a_sweep_do_not_hurry_the_next),
        sim_test(a_clash_made_while_our_link_was_out_is_mended_before_up),
        sim_test(a_clash_made_in_a_part_that_was_out_of_reach_is_mended),
        sim_test(a_cable_hidden_by_a_master_that_died_is_found),
        sim_test(a_master_with_another_sm_key_is_checked_up_on_when_it_goes),
        sim_test(reassigning_lids_reaches_ports_that_changed_while_we_were_stopped),
        sim_test(joins_do_not_come_back_after_a_strangers_term),
        sim_test(joins_outlast_a_stranger_if_no_host_is_asked_to_join_again),
        sim_test(without_routes_nothing_is_made_active_or_called_up),
        sim_test(traps_about_a_link_are_recorded_for_its_port_for_a_day),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
