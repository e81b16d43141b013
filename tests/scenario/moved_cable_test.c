/* A directed route names ports, not nodes, so once a cable has been moved an SMP reaches another
 * node than was meant. These stories play on two branches that are cabled alike:
 *
 *     sm - root -+- left  - left_edge  - left1, left2
 *                +- right - right_edge - right1, right2
 *
 * The scrub is off, so that it hides nothing. */

#include "sim/command.h"
#include "support/ambush.h"

#include <inttypes.h>
#include <stdio.h>

#define OPTIONS "scrub_rate 0\n"
#define DEFAULT_PARTITION "Default=0x7fff, ipoib: ALL=full;\n"
#define TWO_SWEEPS_US SECONDS(25)
enum { LEFT = 2, RIGHT = 3, UPLINK = 1, SPARE = 4, TENANT_PKEY = 0x8010 };

static void add_branch(struct fabric *fabric, const char *name, unsigned root_port)
{
    char edge[32], host[32];

    snprintf(edge, sizeof(edge), "%s_edge", name);
    fabric_add_switch(fabric, name, SPARE);
    fabric_add_switch(fabric, edge, SPARE);
    fabric_link(fabric, "root", root_port, name, UPLINK);
    fabric_link(fabric, name, 2, edge, UPLINK);
    for (unsigned number = 1; number <= 2; number++) {
        snprintf(host, sizeof(host), "%s%u", name, number);
        fabric_add_host(fabric, host, 1);
        fabric_link(fabric, edge, UPLINK + number, host, 1);
    }
}

/* Links train at once, so that the very SMP that springs an ambush takes the moved cable. */
static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_add_host(sim->fabric, "sm", 1);
    fabric_add_switch(sim->fabric, "root", SPARE);
    fabric_link(sim->fabric, "sm", 1, "root", 1);
    add_branch(sim->fabric, "left", LEFT);
    add_branch(sim->fabric, "right", RIGHT);
    sim->fabric->training_us = 0;
    struct sim_sm *sm = sim_bring_up(sim, "sm", OPTIONS);

    assert_int_equal(sim_join(sim, "left1", IPOIB_BROADCAST), 0);
    sim_run(sim, TWO_SWEEPS_US);
    return sm;
}

static void cross_branches(struct fabric *fabric, unsigned entry)
{
    fabric_unlink(fabric, "root", LEFT);
    fabric_unlink(fabric, "root", RIGHT);
    fabric_link(fabric, "root", LEFT, "right", entry);
    fabric_link(fabric, "root", RIGHT, "left", entry);
}

/* No reply can show this: each request enters its nodes by the same ports as before. */
static void swap_branches(struct fabric *fabric)
{
    cross_branches(fabric, UPLINK);
}

static void swap_branches_without_a_trap(struct fabric *fabric)
{
    fabric->weather.trap_loss = 1000;
    swap_branches(fabric);
}

static void swap_onto_spare_ports_without_a_trap(struct fabric *fabric)
{
    fabric->weather.trap_loss = 1000;
    cross_branches(fabric, SPARE);
}

static void assert_put_right(struct sim *sim)
{
    sim_run(sim, TWO_SWEEPS_US);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static unsigned second_pkey(const struct sim *sim, const char *host)
{
    return port_pkey(fabric_end_port(sim->fabric, host), 1);
}

static void start_afresh(struct sim_sm *sm)
{
    sim_kill(sm);
    sim_remove_database(sm);
    sim_start(sm);
}

/* With no rows, the SM adopts the LIDs that it reads. */
static void a_reply_that_came_another_way_changes_no_lid(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    unsigned left = fabric_lid(sim->fabric, "left1"), right = fabric_lid(sim->fabric, "right1");

    start_afresh(sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, "left1",
                                       .spring = swap_onto_spare_ports_without_a_trap});
    assert_put_right(sim);
    assert_int_equal(fabric_lid(sim->fabric, "left1"), left);
    assert_int_equal(fabric_lid(sim->fabric, "right1"), right);
}

/* The port that faces left1 seems to be down, but it is right_edge's. */
static void another_switchs_dead_port_ends_no_join(void **state)
{
    struct sim *sim = *state;

    bring_up(sim);
    fabric_unlink(sim->fabric, "right1", 1);
    sim_settle(sim);
    port_raise_trap(fabric_end_port(sim->fabric, "left_edge"), UMAD_SM_LINK_STATE_CHANGED_TRAP,
                    NULL);
    /* Port 0 is read first. */
    ambush_await(sim,
                 &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, .target = "left_edge"});
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, "left_edge",
                                       .spring = swap_branches_without_a_trap});
    assert_put_right(sim);
}

static void swap_branches_and_retrain_right1(struct fabric *fabric)
{
    port_retrain(fabric_end_port(fabric, "right1"));
    swap_branches(fabric);
}

/* A new M_Key has every host read. left1 seems to be in Init, and is then found Active. */
static void another_hosts_restart_ends_no_join(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    sim_set_options(sm, OPTIONS "m_key 0x1111");
    sim_reload(sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, "left1",
                                       .spring = swap_branches_and_retrain_right1});
    assert_put_right(sim);
}

/* left1 seems to be in Init, and is not read again though the move is found: a slow node keeps
 * the discovery going until the traps come. */
static void nor_does_it_when_the_host_was_probed_just_before(void **state)
{
    struct sim *sim = *state;

    bring_up(sim);
    fabric_device(sim->fabric, "left2")->service_us = MILLISECONDS(20);
    fabric_describe(sim->fabric, "left1", "renamed");
    fabric_describe(sim->fabric, "left2", "renamed too");
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, "left1",
                                       .spring = swap_branches_and_retrain_right1});
    assert_put_right(sim);
}

/* PortInfo does not say whose it is. */
static void hosts_are_read_only_once_the_cables_to_them_are_known(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    const struct device_port *left1 = fabric_end_port(sim->fabric, "left1");
    unsigned reregisters = left1->reregisters;

    swap_branches_without_a_trap(sim->fabric);
    port_retrain(fabric_end_port(sim->fabric, "right1"));
    sim_set_options(sm, OPTIONS "m_key 0x1111");
    sim_reload(sm);
    assert_put_right(sim);
    assert_int_equal(left1->reregisters, reregisters);
}

/* left1 has lost a P_Key, and right1's table is read for its own. The move shows only because
 * nothing answers in left2's place. */
static void tables_read_over_a_moved_cable_are_read_again(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    fabric_unlink(sim->fabric, "right2", 1);
    sim_set_partitions(sm, DEFAULT_PARTITION "tenant=0x10: ALL=full;");
    sim_reload(sm);
    sim_settle(sim);
    ib_put(port_block(fabric_end_port(sim->fabric, "left1"), TABLE_PKEY, 0), IB_FIELD(16, 16), 0);
    start_afresh(sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_GET, UMAD_SM_ATTR_PKEY_TABLE,
                                       .spring = swap_branches_without_a_trap});
    assert_put_right(sim);
    assert_int_equal(second_pkey(sim, "left1"), TENANT_PKEY);
}

/* Returns once right1 holds the P_Key that was meant for left1. */
static void send_a_p_key_astray(struct sim_sm *sm, void (*move)(struct fabric *))
{
    struct sim *sim = sm->sim;
    char *partitions = xasprintf(DEFAULT_PARTITION "tenant=0x10: 0x%" PRIx64 "=full;",
                                 fabric_guid(sim->fabric, "left1"));

    sim_set_partitions(sm, partitions);
    free(partitions);
    sim_reload(sm);
    ambush_await(
        sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, "left1", .spring = move});
    sim_run_until(sim, second_pkey(sim, "right1") == TENANT_PKEY);
}

static void assert_only_left1_is_a_tenant(struct sim *sim)
{
    assert_put_right(sim);
    assert_int_equal(second_pkey(sim, "left1"), TENANT_PKEY);
    assert_int_equal(second_pkey(sim, "right1"), 0);
}

static void a_stray_set_is_undone_when_a_sweep_finds_the_move(void **state)
{
    send_a_p_key_astray(bring_up(*state), swap_branches_without_a_trap);
    assert_only_left1_is_a_tenant(*state);
}

/* A trap that comes when no Set is under way does not show that the move came after the Sets. */
static void a_stray_set_is_undone_when_a_late_trap_tells_of_the_move(void **state)
{
    struct sim *sim = *state;

    send_a_p_key_astray(bring_up(sim), swap_branches_without_a_trap);
    sim_run(sim, MILLISECONDS(100));
    sim->fabric->weather.trap_loss = 0;
    port_raise_trap(fabric_end_port(sim->fabric, "root"), UMAD_SM_LINK_STATE_CHANGED_TRAP, NULL);
    assert_only_left1_is_a_tenant(sim);
}

/* No probe will ever see the move. The return path of the Set's reply is the only sign. */
static void a_stray_set_is_undone_though_the_cable_is_back_in_its_place(void **state)
{
    struct sim *sim = *state;

    send_a_p_key_astray(bring_up(sim), swap_onto_spare_ports_without_a_trap);

    sim_run(sim, fabric_device(sim->fabric, "right1")->service_us);
    fabric_unlink(sim->fabric, "root", LEFT);
    fabric_unlink(sim->fabric, "root", RIGHT);
    fabric_link(sim->fabric, "root", LEFT, "left", UPLINK);
    fabric_link(sim->fabric, "root", RIGHT, "right", UPLINK);
    assert_only_left1_is_a_tenant(sim);
}

static void a_stray_set_is_undone_after_a_restart(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    send_a_p_key_astray(sm, swap_branches_without_a_trap);
    sim_restart(sm);
    assert_only_left1_is_a_tenant(*state);
}

/* The wrong node's reply has been stored as a confirmation, so no intent is left open. */
static void a_stray_set_that_was_committed_is_undone_after_a_restart(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    send_a_p_key_astray(sm, swap_branches_without_a_trap);
    sim_run(*state, MILLISECONDS(100));
    sim_restart(sm);
    assert_only_left1_is_a_tenant(*state);
}

/* The route to left_edge then ends at right1. */
static void plug_right_edge_in_place_of_left(struct fabric *fabric)
{
    fabric_unlink(fabric, "root", LEFT);
    fabric_link(fabric, "root", LEFT, "right_edge", SPARE);
    fabric_link(fabric, "root", SPARE, "left", UPLINK);
}

/* A link in use keeps the MTU and VLs that its adapter shows, but these are a switch's port 0's. */
static void a_stray_set_does_not_leave_a_host_with_the_least_mtu(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    const struct device_port *host = fabric_end_port(sim->fabric, "right1");
    uint64_t mtu = port_get(host, PI_NEIGHBOR_MTU);

    sim_set_options(sm, OPTIONS "subnet_timeout 17");
    sim_reload(sm);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, "left_edge",
                                       .spring = plug_right_edge_in_place_of_left});
    sim_run_until(sim, port_get(host, PI_NEIGHBOR_MTU) < mtu);
    assert_put_right(sim);
    assert_int_equal(port_get(host, PI_NEIGHBOR_MTU), mtu);
    assert_int_equal(sim_join(sim, "right1", IPOIB_BROADCAST), 0);
}

/* The right branch keeps its own cable, so nothing else gives cause to read right_edge's ports. */
static void move_left_cable_and_unplug_right2(struct fabric *fabric)
{
    fabric->weather.trap_loss = 1000;
    fabric_unlink(fabric, "root", LEFT);
    fabric_link(fabric, "root", LEFT, "right", SPARE);
    fabric_unlink(fabric, "right2", 1);
}

/* Returns once the Set that was to clear left_edge's PortStateChange has cleared right_edge's,
 * which was the only sign that right2 has gone. */
static void send_a_clearing_astray(struct sim *sim)
{
    const struct device *right_edge = fabric_device(sim->fabric, "right_edge");

    fabric_unlink(sim->fabric, "left2", 1);
    ambush_await(sim, &(struct ambush){UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO, "left_edge",
                                       .spring = move_left_cable_and_unplug_right2});
    sim_run_until(sim, !ib_get(right_edge->switch_info, SI_PORT_STATE_CHANGE));
}

/* The trap comes before any other Set has been sent. */
static void a_stray_clearing_of_port_state_change_is_made_up_for(void **state)
{
    struct sim *sim = *state;

    bring_up(sim);
    send_a_clearing_astray(sim);
    sim->fabric->weather.trap_loss = 0;
    port_raise_trap(fabric_end_port(sim->fabric, "root"), UMAD_SM_LINK_STATE_CHANGED_TRAP, NULL);
    assert_put_right(sim);
}

static void a_stray_clearing_is_made_up_for_after_a_restart(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    send_a_clearing_astray(*state);
    sim_restart(sm);
    assert_put_right(*state);
}

/* Nothing would ever enable the wrong port again. */
static void a_disable_makes_sure_of_the_switch_first(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct command command = sim_hardware_command(sim, COMMAND_DISABLE, "left1", 1);

    command.force = true;
    swap_branches_without_a_trap(sim->fabric);
    sim_command_done(sm, command);
    sim_run(sim, TWO_SWEEPS_US);
    assert_int_equal(ib_get(fabric_end_port(sim->fabric, "right1")->info, PI_STATE), IB_ACTIVE);
    assert_int_equal(ib_get(fabric_end_port(sim->fabric, "left1")->info, PI_STATE), IB_DOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_reply_that_came_another_way_changes_no_lid),
        sim_test(another_switchs_dead_port_ends_no_join),
        sim_test(another_hosts_restart_ends_no_join),
        sim_test(nor_does_it_when_the_host_was_probed_just_before),
        sim_test(hosts_are_read_only_once_the_cables_to_them_are_known),
        sim_test(tables_read_over_a_moved_cable_are_read_again),
        sim_test(a_stray_set_is_undone_when_a_sweep_finds_the_move),
        sim_test(a_stray_set_is_undone_when_a_late_trap_tells_of_the_move),
        sim_test(a_stray_set_is_undone_though_the_cable_is_back_in_its_place),
        sim_test(a_stray_set_is_undone_after_a_restart),
        sim_test(a_stray_set_that_was_committed_is_undone_after_a_restart),
        sim_test(a_stray_set_does_not_leave_a_host_with_the_least_mtu),
        sim_test(a_stray_clearing_of_port_state_change_is_made_up_for),
        sim_test(a_stray_clearing_is_made_up_for_after_a_restart),
        sim_test(a_disable_makes_sure_of_the_switch_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
