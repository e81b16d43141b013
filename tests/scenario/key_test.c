/* M_Keys: setting them, changing them, and keeping them to ourselves. */
#include "support/ha_scene.h"

#include <infiniband/umad_sm.h>

#define OLD_KEY "m_key 0x1111222233334444\nm_key_lease_period 60\nm_key_protection_level "
#define NEW_KEY "m_key 0x5555666677778888\nm_key_lease_period 60\nm_key_protection_level "

static void assert_key_everywhere(struct sim *sim, uint64_t key)
{
    for_each_item (device, &sim->fabric->devices)
        assert_int_equal(port_get(fabric_end_port(sim->fabric, (*device)->name), PI_M_KEY), key);
}

static void a_protected_fabric_is_resumed_without_a_refusal(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OLD_KEY "2");

    assert_key_everywhere(sim, 0x1111222233334444);
    assert_int_equal(port_get(fabric_end_port(sim->fabric, "host3"), PI_M_KEY_PROTECT), 2);
    assert_int_equal(port_get(fabric_end_port(sim->fabric, "host3"), PI_M_KEY_LEASE), 60);
    sim_mark(sim);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    fabric_reboot(sim->fabric, "leaf2");
    sim_run(sim, SECONDS(100));
    sim_assert_healthy(sim);
    assert_key_everywhere(sim, 0x1111222233334444);
    assert_int_equal(sim->fabric->counters.m_key_refusals, 0);
    assert_int_equal(sim_logged(sim, "1111222233334444"), 0);
}

static void a_crash_in_the_middle_of_a_change_locks_nobody_out(void **state)
{
    static const char *const options[][2] = {
        {OLD_KEY "0", NEW_KEY "0"}, {OLD_KEY "1", NEW_KEY "1"}, {OLD_KEY "3", NEW_KEY "3"}};

    for (unsigned run = 0; run < 3 * 5; run++) {
        sim_free(*state);
        struct sim *sim = *state = sim_new(run);

        fabric_tree2(sim->fabric, 2, 2, 2);
        struct sim_sm *sm = sim_bring_up(sim, "host1", options[run % 3][0]);

        sim_mark(sim);
        sim_set_options(sm, options[run % 3][1]);
        sim_reload(sm);
        sim_run_until(sim, sim->fabric->counters.all_sets >= run / 3 * 2);
        sim_restart(sm);
        sim_run_until(sim, sm->reached[SM_M_KEY_SETTLED]);
        sim_settle(sim);
        sim_assert_healthy(sim);
        assert_key_everywhere(sim, 0x5555666677778888);
    }
}

static void a_host_that_was_away_during_a_change_gets_the_new_key(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OLD_KEY "2");

    fabric_unlink(sim->fabric, "host3", 1);
    sim_set_options(sm, NEW_KEY "2");
    sim_reload(sm);
    sim_settle(sim);
    sim_restart(sm);
    sim_settle(sim);
    fabric_link(sim->fabric, "host3", 1, "leaf2", 1);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_key_everywhere(sim, 0x5555666677778888);
}

static void sminfo_is_guarded_as_a_port_would_be(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OLD_KEY "1");
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host4"), IB_SM_NOT_ACTIVE, 0);

    foreign_sm_poll(other, sm->port);
    sim_run(sim, SECONDS(1));
    assert_true(other->answered);
    assert_int_equal(ib_get(other->answer, SMI_SM_KEY), 0);
    foreign_sm_order(other, sm->port, IB_HANDOVER);
    sim_run(sim, SECONDS(1));
    assert_false(other->answered);

    sim_set_options(sm, OLD_KEY "2");
    sim_reload(sm);
    sim_settle(sim);
    foreign_sm_poll(other, sm->port);
    sim_run(sim, SECONDS(1));
    assert_false(other->answered);
    other->m_key = 0x1111222233334444;
    foreign_sm_poll(other, sm->port);
    sim_run(sim, SECONDS(1));
    assert_int_equal(ib_get(other->answer, SMI_SM_KEY), 1);
}

static bool lose_one_sweep_read(void *context, const struct device_port *from,
                                const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    bool *lost = context;

    (void)from;
    if (*lost || be16toh(smp->attr_id) != UMAD_SM_ATTR_SWITCH_INFO)
        return true;
    *lost = true;
    return false;
}

static void a_lost_get_does_not_bring_an_old_key_back_into_use(void **state)
{
    struct sim *sim = *state;
    bool lost = false;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", OLD_KEY "1");

    sim_set_options(sm, NEW_KEY "1");
    sim_reload(sm);
    sim_settle(sim);
    sim_mark(sim);
    sim->fabric->tap = lose_one_sweep_read;
    sim->fabric->tap_context = &lost;
    sim_run(sim, SECONDS(100));
    sim->fabric->tap = NULL;
    assert_true(lost);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(sim->fabric->counters.m_key_refusals, 0);
}

static void reload_with(struct sim_sm *sm, const char *options)
{
    sim_set_options(sm, options);
    sim_reload(sm);
    sim_run(sm->sim, SECONDS(30));
}

static void a_pair_changes_its_key_standby_first_without_a_false_alarm(void **state)
{
    for (unsigned run = 0; run < 4; run++) {
        sim_free(*state);
        struct sim *sim = *state = sim_new(run);
        struct scene scene = scene_up(sim, run % 2 ? OLD_KEY "2" : OLD_KEY "1");
        bool master_dies = run / 2;

        reload_with(scene.b, run % 2 ? NEW_KEY "2" : NEW_KEY "1");
        assert_int_equal(sim->fabric->counters.all_sets, 0);
        sim_set_options(scene.a,
                        run % 2 ? NEW_KEY "2\nsm_priority 10" : NEW_KEY "1\nsm_priority 10");
        sim_reload(scene.a);
        sim_run_until(sim, sim->fabric->counters.all_sets >= 4);
        if (master_dies)
            sim_kill(scene.a);
        sim_run(sim, SECONDS(30));
        scene_assert_led_by(master_dies ? scene.b : scene.a);
        assert_key_everywhere(sim, 0x5555666677778888);
        assert_int_equal(sim_logged(sim, "another SM_Key"), 0);
    }
}

static void a_master_without_an_sm_key_is_still_heard_when_other_m_keys_are_tried(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *master = sim_bring_up(sim, "host1", OLD_KEY "2\nsm_key 0\nsm_priority 9");
    struct sim_sm *other = sim_add_sm(sim, "host3", OLD_KEY "2");

    sim_start(other);
    sim_settle(sim);
    reload_with(other, NEW_KEY "2");
    sim_run(sim, SECONDS(120));
    assert_true(sim_master(sim) == master);
    assert_int_equal(sim_logged(sim, "looking for a master"), 0);
    assert_int_equal(sim_logged(sim, "another SM_Key"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_protected_fabric_is_resumed_without_a_refusal),
        sim_test(a_crash_in_the_middle_of_a_change_locks_nobody_out),
        sim_test(a_host_that_was_away_during_a_change_gets_the_new_key),
        sim_test(sminfo_is_guarded_as_a_port_would_be),
        sim_test(a_lost_get_does_not_bring_an_old_key_back_into_use),
        sim_test(a_pair_changes_its_key_standby_first_without_a_false_alarm),
        sim_test(a_master_without_an_sm_key_is_still_heard_when_other_m_keys_are_tried),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
