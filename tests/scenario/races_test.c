/* Reboots, pauses and lost traps that come at the worst moment. The scrub is off, so that it hides
 * nothing. */
#include "sqlsm/base/log.h"
#include "support/ambush.h"

#include <endian.h>

#define OPTIONS "scrub_rate 0\n"
#define TENANT "Default=0x7fff, ipoib: ALL=full;\ntenant=0x10: ALL=full;\n"

/* Links train at once, so that a reboot fits between two SMPs. */
static struct sim_sm *add_sm(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 2, 2);
    sim->fabric->training_us = 0;
    struct sim_sm *sm = sim_add_sm(sim, "host1", OPTIONS);

    sim_set_partitions(sm, TENANT);
    return sm;
}

static struct sim_sm *start(struct sim_sm *sm)
{
    sim_start(sm);
    sim_settle(sm->sim);
    return sm;
}

static bool is_tenant(const struct sim *sim, const char *host)
{
    return port_pkey(fabric_end_port(sim->fabric, host), 1) == 0x8010;
}

static void assert_comes_up_as_a_tenant(struct sim *sim, const char *host)
{
    sim_settle(sim);
    assert_true(is_tenant(sim, host));
    sim_assert_healthy(sim);
}

static void reboot_host4(struct fabric *fabric)
{
    fabric_reboot(fabric, "host4");
}

static void a_host_that_reboots_before_it_is_armed_gets_its_p_keys(void **state)
{
    struct sim *sim = *state;

    start(add_sm(sim));
    reboot_host4(sim->fabric);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, .state = IB_ARMED,
                                       .spring = reboot_host4});
    assert_comes_up_as_a_tenant(sim, "host4");
}

/* Its trap 144 has it read again while the routes are awaited. It is in Init, as it was left. */
static void a_host_left_in_init_may_have_rebooted(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = start(add_sm(sim));

    sm->job_us = SECONDS(1);
    reboot_host4(sim->fabric);
    sim_run(sim, MILLISECONDS(100));
    assert_true(is_tenant(sim, "host4"));
    fabric_describe(sim->fabric, "host4", "about to reboot");
    sim_run(sim, MILLISECONDS(10));
    reboot_host4(sim->fabric);
    assert_comes_up_as_a_tenant(sim, "host4");
}

static void our_own_port_left_in_init_may_have_rebooted(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = add_sm(sim);

    sim_start(sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, "host1", IB_ARMED,
                                       .loses_smp = true});
    assert_true(is_tenant(sim, "host1"));
    sim_cut_power(sm);
    fabric_reboot(sim->fabric, "host1");
    sim_start(sm);
    assert_comes_up_as_a_tenant(sim, "host1");
}

static void reboot_host4_with_a_larger_mtu(struct fabric *fabric)
{
    ib_put(fabric_end_port(fabric, "host4")->info, PI_MTU_CAP, 5);
    reboot_host4(fabric);
}

/* The reply to a Set shows another MTU than is wanted by then. That is no refusal. */
static void an_mtu_that_was_never_asked_for_is_not_given_up_on(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = add_sm(sim);
    struct device_port *host = fabric_end_port(sim->fabric, "host4");

    ib_put(host->info, PI_MTU_CAP, 4);
    start(sm);
    reboot_host4(sim->fabric);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, "host4",
                                       .spring = reboot_host4_with_a_larger_mtu});
    sim_settle(sim);
    assert_int_equal(port_get(host, PI_NEIGHBOR_MTU), 5);
    sim_assert_healthy(sim);
}

static void reboot_leaf2_without_a_trap(struct fabric *fabric)
{
    fabric->weather.trap_loss = 1000;
    fabric_reboot(fabric, "leaf2");
}

/* The Set that clears PortStateChange also puts back the LinearFDBTop that would have told. */
static void reboot_leaf2_as_its_change_is_cleared(struct sim *sim)
{
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO, "leaf2",
                                       .spring = reboot_leaf2_without_a_trap});
    sim_run(sim, SECONDS(25));
}

static void a_switch_that_reboots_before_its_change_is_cleared_comes_back_whole(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = add_sm(sim);

    device_enhance_port0(fabric_device(sim->fabric, "leaf2"));
    start(sm);
    fabric_unlink(sim->fabric, "host4", 1);
    reboot_leaf2_as_its_change_is_cleared(sim);
    sim_assert_healthy(sim);
}

static void such_a_reboot_shows_even_with_no_active_link_to_lose(void **state)
{
    struct sim *sim = *state;

    start(add_sm(sim));
    for (unsigned port = 1; port <= 4; port++)
        port_retrain(fabric_port(sim->fabric, "leaf2", port));
    reboot_leaf2_as_its_change_is_cleared(sim);
    sim_assert_healthy(sim);
}

static void a_pause_of_the_daemon_is_no_stall_of_the_disk(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = start(add_sm(sim));

    sm->commit_us = MILLISECONDS(50);
    sim_mark(sim);
    fabric_unlink(sim->fabric, "host4", 1);
    sim_run_until(sim, sm->commits > 0);
    sim_freeze(sm);
    sim_run(sim, SECONDS(10));
    sim_thaw(sm);
    sim_settle(sim);
    for_each_item (line, &sim->log)
        if (line->level == LEVEL_ERROR)
            sim_fail(sim, "an error was logged: %s", line->text);
    sim_assert_healthy(sim);
}

static void count_reply(void *context, const struct mad *mad)
{
    *(unsigned *)context += !mad->timed_out;
}

/* A reply would have to go to LID 0, which the model counts as a violation. */
static void a_poll_from_a_port_without_a_lid_gets_no_reply(void **state)
{
    struct sim *sim = *state;
    unsigned replies = 0;

    start(add_sm(sim));
    struct device_port *port = fabric_end_port(sim->fabric, "host4");
    struct transport wire = agent_transport(agent_open(port, false, count_reply, &replies));
    struct umad_smp poll = {.base_version = 1,
                            .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                            .class_version = 1,
                            .method = UMAD_METHOD_GET,
                            .attr_id = htobe16(UMAD_SM_ATTR_SM_INFO)};
    struct mad mad = {{.lid = fabric_lid(sim->fabric, "host1")}, &poll, sizeof(poll), false};

    for (unsigned polls = 0; polls < 2; polls++) {
        assert_int_equal(transport_send(&wire, &mad, 100), 0);
        sim_run(sim, SECONDS(1));
        assert_int_equal(replies, 1);
        ib_put(port->info, PI_LID, 0);
    }
    sim_assert_passes(sim, sim_check_violations(sim));
}

static void add_pair(struct sim *sim, struct sim_sm **low, struct sim_sm **other,
                     const char *options)
{
    *low = add_sm(sim);
    *other = sim_add_sm(sim, "host3", options);
    sim_set_partitions(*other, TENANT);
    sim_pair(*low, *other);
}

static void a_higher_partner_takes_over_though_no_trap_announced_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *low, *high;

    add_pair(sim, &low, &high, OPTIONS "sm_priority 5");
    start(low);
    sim->fabric->weather.trap_loss = 1000;
    sim_start(high);
    sim_run(sim, SECONDS(15));
    assert_ptr_equal(sim_master(sim), high);
}

/* It connects before the master leads, and holds IsSM only after the master has read its port. */
static void so_does_one_that_starts_during_the_masters_first_discovery(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *low, *high;

    add_pair(sim, &low, &high, OPTIONS "sm_priority 5");
    start(low);
    sim->fabric->weather.trap_loss = 1000;
    fabric_device(sim->fabric, "spine2")->service_us = MILLISECONDS(50);
    sim_restart(low);
    sim_start(high);
    high->owner_stuck = true;
    sim_run_until(sim, low->pair.connected);
    assert_int_equal(low->reached[SM_BECAME_MASTER], 1);
    sim_run_until(sim, low->reached[SM_BECAME_MASTER] == 2);
    sim_thaw(high);
    sim_run(sim, SECONDS(15));
    assert_ptr_equal(sim_master(sim), high);
}

/* The standby is in step, but the news of that is held up on the link, so it cannot take over yet.
 */
static void a_failing_disk_waits_for_the_standby_without_spinning(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master, *standby;
    unsigned events = 0;

    add_pair(sim, &master, &standby, OPTIONS);
    start(master);
    sim->connection_us = MILLISECONDS(100);
    sim_start(standby);
    sim_run_until(sim, master->pair.in_step);
    assert_false(master->pair.ready_for_handover);
    sim_set_disk(master, DISK_FAILING);
    fabric_unlink(sim->fabric, "host4", 1);
    for (int64_t end_us = sim_now_us(sim) + MILLISECONDS(100); sim_step(sim, end_us);)
        assert_in_range(++events, 1, 5000);
    sim_run(sim, SECONDS(10));
    assert_ptr_equal(sim_master(sim), standby);
}

static void reboot_host2(struct fabric *fabric)
{
    fabric_reboot(fabric, "host2");
}

/* The retry arms the host and gives its LID back. Only the switch's end, still in Init, tells. */
static void a_host_that_reboots_under_the_set_that_arms_it_gets_its_keys_again(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "scrub_rate 0");

    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full; tenant=0x10: ALL=full;");
    sim_start(sm);
    sim_settle(sim);
    reboot_host2(sim->fabric);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, "leaf1", IB_ARMED,
                                       .spring = reboot_host2});
    sim_run(sim, SECONDS(25));
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_host_that_reboots_under_the_set_that_arms_it_gets_its_keys_again),
        sim_test(a_host_that_reboots_before_it_is_armed_gets_its_p_keys),
        sim_test(a_host_left_in_init_may_have_rebooted),
        sim_test(our_own_port_left_in_init_may_have_rebooted),
        sim_test(an_mtu_that_was_never_asked_for_is_not_given_up_on),
        sim_test(a_switch_that_reboots_before_its_change_is_cleared_comes_back_whole),
        sim_test(such_a_reboot_shows_even_with_no_active_link_to_lose),
        sim_test(a_pause_of_the_daemon_is_no_stall_of_the_disk),
        sim_test(a_poll_from_a_port_without_a_lid_gets_no_reply),
        sim_test(a_higher_partner_takes_over_though_no_trap_announced_it),
        sim_test(so_does_one_that_starts_during_the_masters_first_discovery),
        sim_test(a_failing_disk_waits_for_the_standby_without_spinning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
