/* floating_sm_lid: the new master takes the old one's LID when that is safe, and only then. */
#include "support/ambush.h"
#include "support/ha_scene.h"

#include <endian.h>

#define FLOATING "floating_sm_lid TRUE\n"
#define DOES_NOT_MOVE "the SM LID does not move"

static const char *const bystanders[] = {"host2", "host4", "host5", "host6"};

static unsigned lid_of(const struct sim_sm *sm)
{
    return (unsigned)port_get(sm->port, PI_LID);
}

static unsigned reregistrations(const struct sim *sim)
{
    unsigned n = 0;

    for (size_t i = 0; i < COUNT_OF(bystanders); i++)
        n += fabric_end_port(sim->fabric, bystanders[i])->reregisters;
    return n;
}

static void await_takeover(struct sim_sm *sm)
{
    sim_run_until(sm->sim, sm->reached[SM_SUBNET_UP]);
    scene_assert_led_by(sm);
    assert_int_equal(sim_path(sm->sim, "host5", "host6", 0)->status, 0);
}

static void assert_takes_over_unnoticed(struct sim_sm *sm, unsigned sm_lid)
{
    unsigned before = reregistrations(sm->sim);

    await_takeover(sm);
    assert_int_equal(lid_of(sm), sm_lid);
    assert_int_equal(reregistrations(sm->sim), before);
    assert_int_equal(sim_logged(sm->sim, DOES_NOT_MOVE), 0);
}

static void assert_takes_over_on_its_own_lid(struct sim_sm *sm, const char *because)
{
    unsigned own = lid_of(sm), before = reregistrations(sm->sim);

    await_takeover(sm);
    assert_int_equal(lid_of(sm), own);
    assert_int_equal(port_get(fabric_end_port(sm->sim->fabric, "host5"), PI_SM_LID), own);
    assert_true(reregistrations(sm->sim) > before);
    assert_int_equal(sim_logged(sm->sim, because), 1);
}

static bool refuse_two_on_the_sm_lid(void *context, const struct device_port *from,
                                     const struct mad *mad)
{
    const struct scene *s = context;

    (void)from, (void)mad;
    if (port_is_active(s->a->port) && port_is_active(s->b->port) && lid_of(s->a) == lid_of(s->b) &&
        lid_of(s->a) == port_get(fabric_end_port(s->sim->fabric, "host5"), PI_SM_LID))
        sim_fail(s->sim, "both SMs' ports are Active on the SM LID");
    return true;
}

static void watch(struct scene *s)
{
    s->sim->fabric->tap = refuse_two_on_the_sm_lid;
    s->sim->fabric->tap_context = s;
}

static void a_takeover_costs_two_ports_and_a_block_a_switch(void **state)
{
    struct scene s = scene_up(*state, FLOATING "lmc 2\n");
    const struct fabric_counters *counters = &s.sim->fabric->counters;
    unsigned sm_lid = lid_of(s.a), other = lid_of(s.b);

    watch(&s);
    s.sim->fabric->watch_for_loops = true;
    sim_kill(s.a);
    assert_takes_over_unnoticed(s.b, sm_lid);
    assert_int_equal(lid_of(s.a), other);
    assert_int_equal(counters->sets[UMAD_SM_ATTR_PORT_INFO], 2);
    assert_in_range(counters->sets[UMAD_SM_ATTR_LINEAR_FT], 1, 2 * 5);
    assert_int_equal(counters->all_sets, 2 + counters->sets[UMAD_SM_ATTR_LINEAR_FT]);

    /* It comes back by a handover. */
    sim_mark(s.sim);
    sim_start(s.a);
    assert_takes_over_unnoticed(s.a, sm_lid);
    assert_int_equal(lid_of(s.b), other);
}

static void a_frozen_master_wakes_without_its_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned sm_lid = lid_of(s.a);

    watch(&s);
    sim_freeze(s.a);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(lid_of(s.b), sm_lid);
    /* Nobody is left to tell it. */
    sim_kill(s.b);
    sim_thaw(s.a);
    await_takeover(s.a);
    assert_int_equal(sim_logged(s.sim, "on our own LID"), 1);
}

static void a_host_that_lost_power_comes_back_on_the_other_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned sm_lid = lid_of(s.a), other = lid_of(s.b);

    watch(&s);
    sim_cut_power(s.a);
    fabric_power_off(s.sim->fabric, "host1");
    assert_takes_over_unnoticed(s.b, sm_lid);
    fabric_power_on(s.sim->fabric, "host1");
    sim_run(s.sim, SECONDS(1));
    scene_assert_led_by(s.b);
    assert_int_equal(lid_of(s.a), other);
}

static void a_port_that_was_unplugged_is_not_armed_on_the_old_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned sm_lid = lid_of(s.a);

    watch(&s);
    fabric_unlink(s.sim->fabric, "host1", 1);
    assert_takes_over_unnoticed(s.b, sm_lid);
    assert_int_equal(lid_of(s.a), sm_lid);
    sim_mark(s.sim);
    fabric_link(s.sim->fabric, "host1", 1, "leaf1", 1);
    assert_takes_over_unnoticed(s.a, sm_lid);
}

/* The switches still name its LID as the master's, and hold the sentinel. */
static void an_old_master_that_starts_alone_does_not_trust_its_rows(void **state)
{
    struct scene s = scene_up(*state, FLOATING);

    sim_cut_power(s.a);
    fabric_power_off(s.sim->fabric, "host1");
    await_takeover(s.b);
    assert_int_equal(sim_join(s.sim, "host6", SCENE_GROUP), 0);
    sim_cut_power(s.b);
    fabric_power_off(s.sim->fabric, "host3");
    fabric_power_on(s.sim->fabric, "host1");
    sim_start(s.a);
    await_takeover(s.a);
    assert_int_equal(sim_logged(s.sim, "on our own LID"), 1);
}

static void a_restart_still_writes_nothing(void **state)
{
    struct scene s = scene_up(*state, FLOATING);

    sim_restart(s.a);
    await_takeover(s.a);
    assert_int_equal(s.sim->fabric->counters.all_sets, 0);
}

static void a_split_leaves_each_master_its_own_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned sm_lid = lid_of(s.a), other = lid_of(s.b);

    fabric_unlink(s.sim->fabric, "leaf1", 3);
    fabric_unlink(s.sim->fabric, "leaf1", 4);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(sim_logged(s.sim, DOES_NOT_MOVE), 1);
    fabric_link(s.sim->fabric, "leaf1", 3, "spine1", 1);
    sim_run(s.sim, SECONDS(15));
    scene_assert_led_by(s.a);
    assert_int_equal(lid_of(s.a), sm_lid);
    assert_int_equal(lid_of(s.b), other);
}

/* b takes the LID, and a's port is then plugged back into a leaf that b cannot reach. */
static void strand_the_old_master(struct scene s)
{
    fabric_unlink(s.sim->fabric, "host1", 1);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    fabric_unlink(s.sim->fabric, "leaf1", 3);
    fabric_unlink(s.sim->fabric, "leaf1", 4);
    fabric_link(s.sim->fabric, "host1", 1, "leaf1", 1);
}

/* On the same LID, it would leave no sign in its hosts that they had joined elsewhere. */
static void an_old_master_that_comes_up_in_a_split_takes_a_spare_lid(void **state)
{
    enum { FIRST_IMPORTED = 56, LAST_IMPORTED = 62 }; /* Just under the sentinel. */
    struct scene s = scene_up(*state, FLOATING);

    watch(&s);
    for (unsigned lid = FIRST_IMPORTED; lid <= LAST_IMPORTED; lid++)
        sm_suggest_lid(s.a->core, 0xdead00 + lid, lid);
    strand_the_old_master(s);
    sim_run_until(s.sim, s.a->reached[SM_SUBNET_UP]);
    assert_not_in_range(lid_of(s.a), FIRST_IMPORTED, LAST_IMPORTED);
    assert_int_equal(sim_logged(s.sim, "takes the spare LID"), 1);
    assert_int_equal(sim_join(s.sim, "host2", "ff12:401b:ffff::78"), 0);
    sim_kill(s.a);
    fabric_link(s.sim->fabric, "leaf1", 3, "spine1", 1);
    sim_run(s.sim, SECONDS(15));
    scene_assert_led_by(s.b);
}

/* Without its database, a knows of no partner that may have the LID which its port still shows. */
static void merge_two_masters_on_the_one_lid(struct sim *sim, enum support sets_of_the_loser)
{
    struct scene s = scene_up(sim, FLOATING);

    sim_kill(s.a);
    sim_remove_database(s.a);
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    strand_the_old_master(s);
    sim_start(s.a);
    sim_run_until(sim, s.a->reached[SM_SUBNET_UP]);
    assert_int_equal(lid_of(s.a), lid_of(s.b));
    s.b->port->device->sets = sets_of_the_loser;
    fabric_link(sim->fabric, "leaf1", 3, "spine1", 1);
    sim_run_until(sim, port_is_active(fabric_port(sim->fabric, "leaf1", 3)));
    assert_int_not_equal(lid_of(s.a), lid_of(s.b));
    s.b->port->device->sets = SUPPORTED;
    sim_run(sim, SECONDS(30));
    scene_assert_led_by(s.a);
}

static void two_masters_on_the_one_lid_are_parted_by_a_merge(void **state)
{
    merge_two_masters_on_the_one_lid(*state, SUPPORTED);
}

static void the_winner_of_a_merge_leaves_the_lid_to_a_port_that_keeps_it(void **state)
{
    merge_two_masters_on_the_one_lid(*state, IGNORED);
}

static void a_silent_port_that_is_active_keeps_the_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned own = lid_of(s.b);

    watch(&s);
    sim_kill(s.a);
    s.a->port->device->silent = true;
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(sim_logged(s.sim, "may still be Active"), 1);
    assert_int_equal(lid_of(s.b), own);
    s.a->port->device->silent = false;
    sim_run(s.sim, SECONDS(30));
    scene_assert_led_by(s.b);
}

static void a_port_under_another_m_key_keeps_the_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned own = lid_of(s.b);

    watch(&s);
    sim_kill(s.a);
    ib_put(s.a->port->info, PI_M_KEY, 0x77);
    ib_put(s.a->port->info, PI_M_KEY_PROTECT, 1);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(sim_logged(s.sim, "does not take another LID"), 1);
    assert_int_equal(lid_of(s.b), own);
    assert_int_equal(sim_path(s.sim, "host5", "host6", 0)->status, 0);
}

static void the_pairs_own_m_key_is_no_obstacle(void **state)
{
    struct scene s = scene_up(*state, FLOATING "m_key 0x1234\nm_key_protection_level 2\n");

    sim_kill(s.a);
    assert_takes_over_unnoticed(s.b, lid_of(s.a));
}

static void both_must_have_the_option(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_options(s.b, "sm_priority 5\n" FLOATING);
    sim_reload(s.b);
    sim_kill(s.a);
    assert_takes_over_on_its_own_lid(s.b, "the last master did not have floating_sm_lid");
    sim_mark(s.sim);
    sim_start(s.a);
    assert_takes_over_on_its_own_lid(s.a, "only the last master has floating_sm_lid");
}

static void a_standby_out_of_step_keeps_its_lid(void **state)
{
    struct scene s = scene_up(*state, FLOATING);

    sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
    sim_run(s.sim, SECONDS(5));
    sim_kill(s.a);
    assert_takes_over_on_its_own_lid(s.b, "hosts have to join again in any case");
}

static bool lose_sets_to_hosts(void *context, const struct device_port *from, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;

    (void)context, (void)from;
    return smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
           be32toh(smp->attr_mod) % 256 == 0;
}

/* Hosts still name the first master's LID, which is the one that the second would be given. */
static void an_unfinished_takeover_is_not_floated_back(void **state)
{
    struct scene s = scene_up(*state, NULL);
    unsigned own = lid_of(s.a);

    sim_set_options(s.a, "sm_priority 10\n" FLOATING);
    sim_set_options(s.b, "sm_priority 5\n" FLOATING);
    sim_reload(s.b);
    s.sim->fabric->tap = lose_sets_to_hosts;
    sim_kill(s.a);
    sim_run_until(s.sim, s.b->reached[SM_BECAME_MASTER]);
    sim_run(s.sim, MILLISECONDS(50));
    sim_start(s.a);
    sim_run_until(s.sim, s.a->reached[SM_BECAME_MASTER]);
    watch(&s);
    await_takeover(s.a);
    assert_int_equal(lid_of(s.a), own);
    assert_int_equal(sim_logged(s.sim, "had not finished taking over"), 1);
}

static void a_disk_that_fails_under_the_exchange_undoes_it(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    unsigned own = lid_of(s.b);

    watch(&s);
    sim_kill(s.a);
    sim_run_until(s.sim, s.b->reached[SM_BECAME_MASTER]);
    sim_set_disk(s.b, DISK_FAILING);
    sim_run_until(s.sim, s.b->reached[SM_SUBNET_UP]);
    assert_int_equal(lid_of(s.b), own);
    assert_int_equal(sim_path(s.sim, "host5", "host6", 0)->status, 0);
    sim_set_disk(s.b, DISK_SOUND);
    sim_run(s.sim, SECONDS(5));
    scene_assert_led_by(s.b);
}

static void a_switch_and_a_host_with_an_lmc_cannot_exchange(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *a = sim_add_sm(sim, "host1", FLOATING "lmc 1\nsm_priority 1");
    struct sim_sm *b = sim_add_sm(sim, "leaf2", FLOATING "lmc 1");

    sim_pair(a, b);
    sim_start(a);
    sim_start(b);
    sim_settle(sim);
    sim_mark(sim);
    sim_kill(a);
    assert_takes_over_on_its_own_lid(b, "different LMCs");
}

static void a_standby_keeps_a_lid_that_it_had_yet_to_give_up(void **state)
{
    struct scene s = scene_up(*state, FLOATING);
    struct ambush vacating = {.method = UMAD_METHOD_SET,
                              .attribute = UMAD_SM_ATTR_PORT_INFO,
                              .target = "host3",
                              .loses_smp = true};
    unsigned sm_lid = lid_of(s.a);

    sim_kill(s.a);
    await_takeover(s.b);
    sim_start(s.a);
    ambush_await(s.sim, &vacating);
    sim_mark(s.sim);
    sim_kill(s.a);
    watch(&s);
    assert_takes_over_unnoticed(s.b, sm_lid);
}

static void either_sm_finishes_an_exchange_that_was_cut_short(void **state)
{
    const struct ambush moments[] = {
        {.method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO, .target = "host1"},
        {.method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO, .target = "host3"},
        {.method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT},
    };

    (void)state;
    for (unsigned i = 0; i < 2 * COUNT_OF(moments); i++) {
        struct scene s = scene_up(sim_new(i), FLOATING);
        struct sim_sm *next = i % 2 ? s.a : s.b;
        struct ambush ambush = moments[i / 2];

        sim_kill(s.a);
        ambush_await(s.sim, &ambush);
        sim_kill(s.b);
        watch(&s);
        sim_start(next);
        await_takeover(next);
        sim_free(s.sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_takeover_costs_two_ports_and_a_block_a_switch),
        sim_test(a_frozen_master_wakes_without_its_lid),
        sim_test(a_host_that_lost_power_comes_back_on_the_other_lid),
        sim_test(a_port_that_was_unplugged_is_not_armed_on_the_old_lid),
        sim_test(an_old_master_that_starts_alone_does_not_trust_its_rows),
        sim_test(a_restart_still_writes_nothing),
        sim_test(a_split_leaves_each_master_its_own_lid),
        sim_test(an_old_master_that_comes_up_in_a_split_takes_a_spare_lid),
        sim_test(two_masters_on_the_one_lid_are_parted_by_a_merge),
        sim_test(the_winner_of_a_merge_leaves_the_lid_to_a_port_that_keeps_it),
        sim_test(a_silent_port_that_is_active_keeps_the_lid),
        sim_test(a_port_under_another_m_key_keeps_the_lid),
        sim_test(the_pairs_own_m_key_is_no_obstacle),
        sim_test(both_must_have_the_option),
        sim_test(a_standby_out_of_step_keeps_its_lid),
        sim_test(an_unfinished_takeover_is_not_floated_back),
        sim_test(a_disk_that_fails_under_the_exchange_undoes_it),
        sim_test(a_switch_and_a_host_with_an_lmc_cannot_exchange),
        sim_test(a_standby_keeps_a_lid_that_it_had_yet_to_give_up),
        cmocka_unit_test(either_sm_finishes_an_exchange_that_was_cut_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
