/* Another master has been at work, and has left few signs or none. The scrub is off, so that it
 * hides nothing. */
#include "support/ambush.h"
#include "support/ha_scene.h"

#define OPTIONS "scrub_rate 0\n"

static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 2);
    return sim_bring_up(sim, "host1", OPTIONS "sm_priority 9");
}

static struct foreign_sm *add_rival(struct sim *sim)
{
    struct foreign_sm *rival =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_STANDBY, 1);

    sim_settle(sim);
    sim_mark(sim);
    return rival;
}

/* No poll of ours ever finds it master. */
static void hand_over(struct foreign_sm *rival, const struct sim_sm *to)
{
    rival->state = IB_SM_MASTER;
    foreign_sm_order(rival, to->port, IB_HANDOVER);
    rival->state = IB_SM_STANDBY;
}

static void drop_a_route(struct sim *sim)
{
    device_set_route(fabric_device(sim->fabric, "leaf2"), fabric_lid(sim->fabric, "host2"),
                     IB_NO_ROUTE);
}

static void a_handover_from_an_unnoticed_master_has_the_tables_read(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct foreign_sm *rival = add_rival(sim);

    drop_a_route(sim);
    hand_over(rival, sm);
    scene_assert_led_by(sm);
}

/* A slow host keeps the first reading from ending before the second handover comes. */
static void a_merge_during_a_whole_read_has_it_all_read_again(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct foreign_sm *rival = add_rival(sim);

    fabric_device(sim->fabric, "host6")->service_us = MILLISECONDS(20);
    hand_over(rival, sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_LINEAR_FT, .target = "leaf2"});
    sim_run(sim, MILLISECONDS(5));
    drop_a_route(sim);
    hand_over(rival, sm);
    scene_assert_led_by(sm);
}

/* The merge comes while routes are awaited, and makes every block dirty, but in memory only. */
static void a_block_made_dirty_by_a_merge_is_stored_before_the_set(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct foreign_sm *rival = add_rival(sim);

    sm->job_us = MILLISECONDS(100);
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_run(sim, MILLISECONDS(50));
    hand_over(rival, sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT});
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM intent WHERE block_flags NOTNULL") > 0);
    scene_assert_led_by(sm);
}

/* The SM LID in the switches is how the first SM can tell that its rows are stale. */
static void a_master_writes_no_table_before_the_switches_name_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *first = bring_up(sim), *second = sim_add_sm(sim, "host3", OPTIONS);
    const struct device_port *host = fabric_end_port(sim->fabric, "host6");

    sim_kill(first);
    sim_set_partitions(second, "Default=0x7fff, ipoib: ALL=full; tenant=0x10: ALL=full;");
    sim_start(second);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PKEY_TABLE});
    for_each_item (device, &sim->fabric->devices)
        if ((*device)->type == IB_SWITCH)
            assert_int_equal(port_get(&(*device)->ports[0], PI_SM_LID),
                             port_get(second->port, PI_LID));
    sim_run_until(sim, port_pkey(host, 1) != 0);
    sim_kill(second);
    sim_set_partitions(first, "Default=0x7fff, ipoib: ALL=full;");
    sim_start(first);
    scene_assert_led_by(first);
    assert_int_equal(port_pkey(host, 1), 0);
}

/* The host names the standby from a split whose rows, with its joins, have since been dropped. */
static void a_host_that_already_names_the_new_master_is_told_to_reregister(void **state)
{
    struct scene s = scene_up(*state, OPTIONS);
    struct device_port *host = s.a->port;
    unsigned reregisters = host->reregisters;

    sim_kill(s.a);
    ib_put(host->info, PI_SM_LID, port_get(s.b->port, PI_LID));
    scene_assert_led_by(s.b);
    assert_int_equal(host->reregisters, reregisters + 1);
}

static void cut_off_leaf2(struct sim *sim)
{
    fabric_unlink(sim->fabric, "leaf2", 3);
    fabric_unlink(sim->fabric, "leaf2", 4);
}

/* As another master does, it clears the PortStateChange that would have told. */
static void join_leaf2_unnoticed(struct sim *sim)
{
    sim->fabric->weather.trap_loss = 1000;
    fabric_link(sim->fabric, "leaf2", 3, "spine1", 2);
    sim_run_until(sim, port_is_up(fabric_port(sim->fabric, "spine1", 2)));
    ib_put(fabric_device(sim->fabric, "spine1")->switch_info, SI_PORT_STATE_CHANGE, 0);
}

static void a_partner_behind_an_unnoticed_cable_is_looked_for(void **state)
{
    struct scene s = scene_new(*state, OPTIONS);

    cut_off_leaf2(s.sim);
    sim_start(s.a);
    sim_settle(s.sim);
    join_leaf2_unnoticed(s.sim);
    sim_run(s.sim, SECONDS(25));
    assert_false(port_is_active(s.b->port));
    sim_start(s.b);
    scene_assert_led_by(s.a);
}

/* So soon after the first, a second handover could pass for its retry. */
static void a_second_sm_that_hands_over_from_behind_an_unnoticed_cable_is_looked_for(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    cut_off_leaf2(sim);
    struct foreign_sm *first =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_MASTER, 1);
    struct foreign_sm *second =
        foreign_sm_start(fabric_end_port(sim->fabric, "host3"), IB_SM_STANDBY, 1);
    struct sim_sm *sm = sim_add_sm(sim, "host1", OPTIONS "sm_priority 9");

    sim_start(sm);
    sim_settle(sim);
    hand_over(first, sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    join_leaf2_unnoticed(sim);
    hand_over(second, sm);
    scene_assert_led_by(sm);
}

/* b leads leaf2 and takes a join there, and is gone by the merge, so nothing is handed over. The
 * only sign is the SM LID in the host, which a overwrites while it can neither record nor serve. */
static void a_host_taken_back_while_the_disk_fails_is_told_to_reregister(void **state)
{
    struct scene s = scene_up(*state, OPTIONS);
    const struct device_port *host = fabric_end_port(s.sim->fabric, "host4");

    sim_kill(s.a);
    cut_off_leaf2(s.sim);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(sim_join(s.sim, "host4", "ff12:401b:ffff::78"), 0);
    sim_kill(s.b);
    sim_start(s.a);
    sim_run_until(s.sim, s.a->reached[SM_BECAME_MASTER]);
    sim_set_disk(s.a, DISK_FAILING);
    sim_run_until(s.sim, s.a->reached[SM_SUBNET_UP]);
    fabric_link(s.sim->fabric, "leaf2", 3, "spine1", 2);
    sim_run_until(s.sim, port_get(host, PI_SM_LID) == port_get(s.a->port, PI_LID));
    sim_set_disk(s.a, DISK_SOUND);
    sim_run(s.sim, SECONDS(5));
    scene_assert_led_by(s.a);
    assert_int_equal(sim_path(s.sim, "host4", "host2", 0)->status, 0);
}

/* b leads for a moment while a is dead, and a then carries on from its own rows. Returns with b
 * dead, holding a commit that a lacks. */
static void diverge(struct scene s)
{
    sim_kill(s.a);
    sim_kill(s.b);
    sim_mark(s.sim);
    sim_start(s.b);
    sim_run_until(s.sim, s.b->commits > 0);
    s.b->owner_stuck = true;
    sim_run(s.sim, MILLISECONDS(10));
    sim_kill(s.b);
    sim_start(s.a);
    sim_run(s.sim, SECONDS(25));
    sim_assert_healthy(s.sim);
}

static void a_block_that_a_deposed_master_wrote_is_read_back(void **state)
{
    struct scene s = scene_up(*state, OPTIONS);

    diverge(s);
    drop_a_route(s.sim);
    sim_start(s.b);
    scene_assert_led_by(s.a);
}

/* b returns with the higher priority, and a slow host keeps a from finishing before it hands over.
 */
static void the_reading_after_a_divergence_outlives_a_handover(void **state)
{
    struct scene s = scene_up(*state, OPTIONS);
    struct device_port *host = fabric_end_port(s.sim->fabric, "host2");

    diverge(s);
    ib_put(port_block(host, TABLE_PKEY, 0), IB_FIELD(16, 16), 0x8010);
    fabric_device(s.sim->fabric, "host6")->service_us = MILLISECONDS(100);
    sim_set_options(s.b, OPTIONS "sm_priority 15");
    sim_start(s.b);
    sim_run_until(s.sim, sim_master(s.sim) == s.b);
    assert_int_equal(port_pkey(host, 1), 0x8010);
    scene_assert_led_by(s.b);
    assert_int_equal(port_pkey(host, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_handover_from_an_unnoticed_master_has_the_tables_read),
        sim_test(a_merge_during_a_whole_read_has_it_all_read_again),
        sim_test(a_block_made_dirty_by_a_merge_is_stored_before_the_set),
        sim_test(a_master_writes_no_table_before_the_switches_name_it),
        sim_test(a_host_that_already_names_the_new_master_is_told_to_reregister),
        sim_test(a_partner_behind_an_unnoticed_cable_is_looked_for),
        sim_test(a_second_sm_that_hands_over_from_behind_an_unnoticed_cable_is_looked_for),
        sim_test(a_host_taken_back_while_the_disk_fails_is_told_to_reregister),
        sim_test(a_block_that_a_deposed_master_wrote_is_read_back),
        sim_test(the_reading_after_a_divergence_outlives_a_handover),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
