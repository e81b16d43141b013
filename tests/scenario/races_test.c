/* Races that storms have found, told so that they do not depend on a seed. */
#include "sim/sim.h"

#include <endian.h>
#include <infiniband/umad_sm.h>

#define TENANT "Default=0x7fff, ipoib: ALL=full;\ntenant=0x10: ALL=full;\n"

/* Springs once, on the first Set of an attribute and PortState, which is lost. */
struct ambush {
    struct fabric *fabric;
    unsigned attribute, state;
    const char *victim;
    bool hides_traps, sprung;
};

static bool reboot_at_set(void *context, const struct device_port *from, const struct mad *mad)
{
    struct ambush *ambush = context;
    const struct umad_smp *smp = mad->data;

    (void)from;
    if (ambush->sprung || smp->method != UMAD_METHOD_SET ||
        be16toh(smp->attr_id) != ambush->attribute ||
        (ambush->state && ib_get(smp->data, PI_STATE) != ambush->state))
        return true;
    ambush->sprung = true;
    ambush->fabric->weather.trap_loss = ambush->hides_traps ? 1000 : 0;
    fabric_reboot(ambush->fabric, ambush->victim);
    return false;
}

static void lay(struct sim *sim, struct ambush *ambush)
{
    ambush->fabric = sim->fabric;
    sim->fabric->tap = reboot_at_set;
    sim->fabric->tap_context = ambush;
}

static void a_host_that_reboots_before_it_is_armed_gets_its_p_keys(void **state)
{
    struct sim *sim = *state;
    struct ambush ambush = {
        .attribute = UMAD_SM_ATTR_PORT_INFO, .state = IB_ARMED, .victim = "host4"};

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_set_partitions(sm, TENANT);
    sim_start(sm);
    sim_settle(sim);

    sim->fabric->training_us = 1;
    lay(sim, &ambush);
    fabric_reboot(sim->fabric, "host4");
    sim_settle(sim);
    assert_true(ambush.sprung);
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, "host4"), 1), 0x8010);
    sim_assert_healthy(sim);
}

static void a_switch_that_reboots_before_its_change_is_cleared_comes_back_whole(void **state)
{
    struct sim *sim = *state;
    struct ambush ambush = {
        .attribute = UMAD_SM_ATTR_SWITCH_INFO, .victim = "leaf2", .hides_traps = true};

    fabric_tree2(sim->fabric, 2, 2, 2);
    device_enhance_port0(fabric_device(sim->fabric, "leaf2"));
    sim_bring_up(sim, "host1", NULL);

    lay(sim, &ambush);
    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
    assert_true(ambush.sprung);
    sim_assert_healthy(sim);
}

static void a_higher_partner_takes_over_though_no_trap_announced_it(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *low = sim_add_sm(sim, "host1", NULL);
    struct sim_sm *high = sim_add_sm(sim, "host3", "sm_priority 5");

    sim_pair(low, high);
    sim_start(low);
    sim_settle(sim);

    sim->fabric->weather.trap_loss = 1000;
    sim_start(high);
    sim_run(sim, SECONDS(15));
    assert_ptr_equal(sim_master(sim), high);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_host_that_reboots_before_it_is_armed_gets_its_p_keys),
        sim_test(a_switch_that_reboots_before_its_change_is_cleared_comes_back_whole),
        sim_test(a_higher_partner_takes_over_though_no_trap_announced_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
