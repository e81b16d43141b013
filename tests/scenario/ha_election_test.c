/* SMInfo between SMs that share no database, ours and other vendors'. */
#include "support/ambush.h"
#include "support/ha_scene.h"

#define QUICK_POLLS "sminfo_polling_timeout 1000\n"

static struct sim *with_fabric(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    return sim;
}

static struct sim_sm *start(struct sim *sim, const char *host, const char *options)
{
    struct sim_sm *sm = sim_add_sm(sim, host, options);

    sim_start(sm);
    return sm;
}

static struct foreign_sm *foreign_master(struct sim *sim, unsigned priority)
{
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_MASTER, priority);

    foreign_sm_sweep(other);
    return other;
}

static unsigned order(struct sim_sm *sm, struct foreign_sm *from, enum ib_sm_order what)
{
    foreign_sm_order(from, sm->port, what);
    sim_run_until(sm->sim, from->answered);
    sim_run(sm->sim, SECONDS(1));
    return from->status;
}

static void priority_then_the_lower_guid_decides_among_three(void **state)
{
    struct sim *sim = with_fabric(state);
    struct sim_sm *low = start(sim, "host1", QUICK_POLLS "sm_priority 1");
    struct sim_sm *second = start(sim, "host5", QUICK_POLLS "sm_priority 7");
    struct sim_sm *first = start(sim, "host3", QUICK_POLLS "sm_priority 7");

    scene_assert_led_by(first);
    assert_int_equal(low->reached[SM_BECAME_MASTER] + second->reached[SM_BECAME_MASTER], 0);
    sim_kill(first);
    sim_run(sim, SECONDS(30));
    scene_assert_led_by(second);
    assert_int_equal(low->reached[SM_BECAME_MASTER], 0);
    sim_start(first);
    sim_run(sim, SECONDS(30));
    scene_assert_led_by(first);
    assert_true(sm_state(low->core) == IB_SM_STANDBY && sm_state(second->core) == IB_SM_STANDBY);
    assert_int_equal(low->reached[SM_BECAME_MASTER], 0);
}

static void the_pair_fails_over_beside_a_third_sm(void **state)
{
    struct scene s = scene_up(*state, NULL);
    struct sim_sm *third = start(s.sim, "host6", "sm_priority 1");

    sim_settle(s.sim);
    sim_mark(s.sim);
    sim_kill(s.a);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_in_range(sim_now_us(s.sim) - s.sim->marked_us, 0, SECONDS(1));
    sim_run(s.sim, SECONDS(120));
    scene_assert_led_by(s.b);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(third->reached[SM_BECAME_MASTER], 0);
}

static void a_foreign_master_is_polled_at_its_own_pace_and_replaced_when_silent(void **state)
{
    struct sim *sim = with_fabric(state);
    struct foreign_sm *other = foreign_master(sim, 9);
    struct sim_sm *sm = start(sim, "host1", NULL);
    unsigned lid = fabric_lid(sim->fabric, "host4");

    sim_run(sim, SECONDS(100));
    assert_int_equal(sm_state(sm->core), IB_SM_STANDBY);
    assert_in_range(other->polls, 9, 14);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(sim_path(sim, "host2", "host4", 0)->status, HOST_NO_ANSWER);

    other->silent = true;
    sim_run(sim, SECONDS(25));
    assert_int_equal(sm_state(sm->core), IB_SM_STANDBY);
    sim_run(sim, SECONDS(40));
    scene_assert_led_by(sm);
    assert_int_equal(fabric_lid(sim->fabric, "host4"), lid);
}

static void a_lower_foreign_master_is_prompted_and_its_handover_acknowledged(void **state)
{
    struct sim *sim = with_fabric(state);
    struct foreign_sm *other = foreign_master(sim, 1);
    struct sim_sm *sm = start(sim, "host1", "sm_priority 9");

    sim_run(sim, SECONDS(15));
    assert_true(other->traps > 0 && sim->fabric->counters.all_sets == 0);
    foreign_sm_order(other, sm->port, IB_HANDOVER);
    other->state = IB_SM_STANDBY;
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    scene_assert_led_by(sm);
    assert_true(other->answered && other->status == 0);
    assert_int_equal(other->orders[IB_ACKNOWLEDGE], 1);
    assert_int_equal(ib_get(other->last_order, SMI_STATE), IB_SM_STANDBY);
}

static void a_handover_to_a_master_means_a_merge_unless_it_is_a_retry(void **state)
{
    struct sim *sim = with_fabric(state);
    struct foreign_sm *other = foreign_master(sim, 1);
    struct sim_sm *sm = start(sim, "host1", "sm_priority 9");

    sim_run(sim, SECONDS(15));
    for (unsigned handovers = 1; handovers <= 3; handovers++) {
        other->state = IB_SM_MASTER;
        foreign_sm_order(other, sm->port, IB_HANDOVER);
        other->state = IB_SM_STANDBY;
        sim_run(sim, SECONDS(handovers == 1 ? 1 : 10));
        scene_assert_led_by(sm);
        assert_int_equal(sim_logged(sim, "two subnets have merged"), handovers == 3);
    }
}

static void a_handover_that_comes_during_the_election_is_not_lost(void **state)
{
    struct sim *sim = with_fabric(state);
    struct foreign_sm *other = foreign_master(sim, 1);
    struct foreign_sm *hung =
        foreign_sm_start(fabric_end_port(sim->fabric, "host3"), IB_SM_STANDBY, 0);

    hung->silent = true;
    struct sim_sm *sm = start(sim, "host1", "sm_priority 9");

    sim_run_until(sim, other->polls > 0);
    foreign_sm_order(other, sm->port, IB_HANDOVER);
    other->state = IB_SM_STANDBY;
    sim_run(sim, SECONDS(5));
    assert_true(other->answered && other->status == 0);
    assert_int_equal(sm_state(sm->core), IB_SM_MASTER);
}

static void a_higher_foreign_standby_gets_the_subnet_unless_it_refuses(void **state)
{
    struct sim *sim = with_fabric(state);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_STANDBY, 9);

    sim_run(sim, SECONDS(5));
    assert_true(other->state == IB_SM_MASTER && sm_state(sm->core) == IB_SM_STANDBY);
    assert_int_equal(ib_get(other->last_order, SMI_STATE), IB_SM_MASTER);

    foreign_sm_stop(other);
    sim_run(sim, SECONDS(70));
    scene_assert_led_by(sm);
    other = foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_STANDBY, 9);
    other->refuses_orders = true;
    sim_run(sim, SECONDS(120));
    assert_in_range(other->orders[IB_HANDOVER], 1, 40);
    assert_int_equal(sim_path(sim, "host2", "host4", 0)->status, 0);
}

static void orders_are_obeyed_only_in_the_right_state_and_with_the_right_key(void **state)
{
    struct sim *sim = with_fabric(state);
    struct foreign_sm *other = foreign_master(sim, 9);
    struct sim_sm *sm = start(sim, "host1", NULL);

    sim_settle(sim);
    other->sm_key = 2;
    assert_int_not_equal(order(sm, other, IB_HANDOVER), 0);
    assert_int_not_equal(order(sm, other, IB_DISABLE), 0);
    other->sm_key = 1;
    assert_int_not_equal(order(sm, other, IB_STANDBY), 0);
    assert_int_not_equal(order(sm, other, 6), 0);
    assert_int_equal(sm_state(sm->core), IB_SM_STANDBY);

    assert_int_equal(order(sm, other, IB_DISABLE), 0);
    assert_int_not_equal(order(sm, other, IB_HANDOVER), 0);
    other->silent = true;
    sim_run(sim, SECONDS(120));
    other->silent = false;
    assert_int_equal(sm_state(sm->core), IB_SM_NOT_ACTIVE);
    assert_int_equal(order(sm, other, IB_STANDBY), 0);
    assert_int_equal(order(sm, other, IB_DISCOVER), 0);
    assert_int_equal(sm_state(sm->core), IB_SM_STANDBY);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void an_sm_with_another_key_is_never_handed_the_subnet(void **state)
{
    struct sim *sim = with_fabric(state);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "sm_key 0x55");
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_STANDBY, 9);

    sim_run(sim, SECONDS(60));
    scene_assert_led_by(sm);
    assert_int_equal(other->orders[IB_HANDOVER], 0);
    assert_int_equal(sim_logged(sim, "another SM_Key"), 1);
}

static void two_subnets_merge_under_the_higher_master_with_unique_lids(void **state)
{
    struct sim *sim = with_fabric(state);

    fabric_unlink(sim->fabric, "leaf3", 3);
    fabric_unlink(sim->fabric, "leaf3", 4);
    struct sim_sm *low = start(sim, "host1", NULL), *high = start(sim, "host5", "sm_priority 9");

    sim_settle(sim);
    assert_true(low->reached[SM_SUBNET_UP] && high->reached[SM_SUBNET_UP]);
    assert_int_equal(sim_join(sim, "host2", SCENE_GROUP), 0);
    assert_int_equal(sim_join(sim, "host6", SCENE_GROUP), 0);
    fabric_link(sim->fabric, "leaf3", 3, "spine1", 3);
    sim_run(sim, SECONDS(30));
    scene_assert_led_by(high);
    assert_int_equal(sm_state(low->core), IB_SM_STANDBY);
    assert_int_equal(sim_sql_int(high, "SELECT count(*) FROM mcast_members"), 2);
}

static void a_lower_master_finds_a_rival_that_has_cleared_the_signs_of_a_merge(void **state)
{
    struct sim *sim = with_fabric(state);

    fabric_unlink(sim->fabric, "leaf3", 3);
    fabric_unlink(sim->fabric, "leaf3", 4);
    struct sim_sm *low = start(sim, "host1", "scrub_rate 0");
    struct foreign_sm *high =
        foreign_sm_start(fabric_end_port(sim->fabric, "host5"), IB_SM_MASTER, 9);

    sim_settle(sim);
    sim->fabric->weather.trap_loss = 1000;
    fabric_link(sim->fabric, "leaf3", 3, "spine1", 3);
    sim_run(sim, SECONDS(1));
    ib_put(fabric_device(sim->fabric, "spine1")->switch_info, SI_PORT_STATE_CHANGE, 0);
    sim_run(sim, SECONDS(30));
    assert_int_equal(sm_state(low->core), IB_SM_MASTER);
    foreign_sm_poll_by_name(high, low->port);
    sim_run(sim, SECONDS(5));
    assert_int_equal(high->orders[IB_HANDOVER], 1);
}

/* The master's rows show its port without a LID, from the discovery until its Set is confirmed. A
 * standby that has missed a poll tries the LID next, and follows those rows. */
static void assert_polled_by_directed_route(struct sim *sim, unsigned lid_shown)
{
    struct scene s = scene_up(sim, NULL);
    struct device *master = s.a->port->device;

    ambush_await(s.sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, .target = "host1",
                                         .loses_smp = true});
    sim_run(s.sim, SECONDS(1));
    master->sets = IGNORED;
    port_raise_trap(s.a->port, UMAD_SM_LOCAL_CHANGES_TRAP, NULL);
    sim_run(s.sim, MILLISECONDS(1));
    ib_put(s.a->port->info, PI_LID, lid_shown);
    sim_run(s.sim, SECONDS(3));
    sim_assert_passes(s.sim, sim_check_violations(s.sim));
    master->sets = SUPPORTED;
    sim_run(s.sim, SECONDS(30));
    scene_assert_led_by(s.a);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
}

static void a_master_whose_port_has_no_lid_is_polled_by_directed_route(void **state)
{
    assert_polled_by_directed_route(*state, 0);
}

static void a_master_whose_port_shows_the_permissive_lid_is_polled_by_directed_route(void **state)
{
    assert_polled_by_directed_route(*state, 0xffff);
}

/* The two polls cross: b hears NotActive, and a hears that b is still only discovering. */
static struct scene wake_during_the_election(struct sim *sim)
{
    struct scene s = scene_up(sim, "ha_takeover_ms 3000\n");

    sim_set_connection(s.sim, SIM_CONNECTION_STALLED);
    sim_freeze(s.a);
    ambush_await(s.sim, &(struct ambush){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_SWITCH_INFO});
    sim_run(s.sim, MILLISECONDS(50));
    assert_int_equal(sm_state(s.b->core), IB_SM_DISCOVERING);
    sim_thaw(s.a);
    sim_run_until(s.sim, s.b->reached[SM_BECAME_MASTER]);
    return s;
}

static void a_master_that_wakes_during_the_election_does_not_lead_beside_the_winner(void **state)
{
    struct scene s = wake_during_the_election(*state);

    sim_run(s.sim, MILLISECONDS(100));
    assert_int_equal(s.a->reached[SM_BECAME_STANDBY], 1);
    assert_int_equal(sim_logged(s.sim, "has taken over meanwhile"), 1);
    sim_set_connection(s.sim, SIM_CONNECTION_UP);
    scene_assert_led_by(s.a);
}

/* a says Master again, and stalls before it asks again, so that b takes it for a rival and yields.
 */
static void a_winner_that_yields_to_the_waking_master_leaves_one_master(void **state)
{
    struct scene s = wake_during_the_election(*state);

    sim_run(s.sim, MILLISECONDS(5));
    s.a->owner_stuck = true;
    sim_run_until(s.sim, sim_logged(s.sim, "handing the subnet over"));
    sim_thaw(s.a);
    sim_run(s.sim, SECONDS(1));
    assert_ptr_equal(sim_master(s.sim), s.a);
    sim_set_connection(s.sim, SIM_CONNECTION_UP);
    scene_assert_led_by(s.a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(priority_then_the_lower_guid_decides_among_three),
        sim_test(the_pair_fails_over_beside_a_third_sm),
        sim_test(a_foreign_master_is_polled_at_its_own_pace_and_replaced_when_silent),
        sim_test(a_lower_foreign_master_is_prompted_and_its_handover_acknowledged),
        sim_test(a_handover_to_a_master_means_a_merge_unless_it_is_a_retry),
        sim_test(a_handover_that_comes_during_the_election_is_not_lost),
        sim_test(a_higher_foreign_standby_gets_the_subnet_unless_it_refuses),
        sim_test(orders_are_obeyed_only_in_the_right_state_and_with_the_right_key),
        sim_test(an_sm_with_another_key_is_never_handed_the_subnet),
        sim_test(a_lower_master_finds_a_rival_that_has_cleared_the_signs_of_a_merge),
        sim_test(two_subnets_merge_under_the_higher_master_with_unique_lids),
        sim_test(a_master_whose_port_has_no_lid_is_polled_by_directed_route),
        sim_test(a_master_whose_port_shows_the_permissive_lid_is_polled_by_directed_route),
        sim_test(a_master_that_wakes_during_the_election_does_not_lead_beside_the_winner),
        sim_test(a_winner_that_yields_to_the_waking_master_leaves_one_master),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
