/* What real ports do that a simple model would not: links, their settings and their replies. */
#include "support/ha_scene.h"

#include <infiniband/umad_sm.h>

enum { WIDTH_1X = 1, WIDTH_4X = 2, WIDTH_2X = 16, MTU_2048 = 4, TWO_VLS = 2, EIGHT_VLS = 4 };
enum { PATH_MTU = IB_FIELD(434, 6) };

static unsigned all_trainings(const struct sim *sim)
{
    unsigned n = 0;

    for_each_item (device, &sim->fabric->devices)
        for (unsigned port = 1; port <= (*device)->n_ports; port++)
            n += (*device)->ports[port].trainings;
    return n;
}

static void assert_no_cable_is_blamed(struct sim *sim, struct sim_sm *sm)
{
    assert_int_equal(sim_sql_int(sm, "SELECT sum(losses) FROM cables"), 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM cables WHERE mbps < best_mbps"), 0);
    assert_int_equal(sim_logged(sim, "link down") + sim_logged(sim, "link bounced") +
                         sim_logged(sim, "out of reach"),
                     0);
}

static void a_port_that_traffic_has_made_active_is_no_failure(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    sim->fabric->busy = true;
    sim_bring_up(sim, "host1", NULL);
    assert_true(sim->fabric->counters.refused_states >= 6);
    /* A failed Set would have its cable probed again. */
    assert_in_range(sim->fabric->counters.gets[UMAD_SM_ATTR_NODE_INFO], 12, 16);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 1);
}

static void extended_speeds_are_seen_on_ports_that_need_no_set(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "no_clients_rereg TRUE");

    sim_kill(sm);
    sim_remove_database(sm);
    sim_mark(sim);
    sim_start(sm);
    sim_run(sim, SECONDS(200));
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_PORT_INFO], 0);
    assert_string_equal(sim_sql(sm, "SELECT DISTINCT speed FROM ports WHERE peer_guid NOTNULL"),
                        "EDR");
    assert_int_equal(sim_logged(sim, "drift"), 0);
}

static void a_port_that_has_lost_its_extended_speeds_is_still_read(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    port_set_speed(fabric_end_port(sim->fabric, "host3"), QDR, 4);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_string_equal(sim_sql(sm, "SELECT speed FROM ports WHERE description = 'host3'"), "QDR");
}

static void a_forced_width_leaves_a_link_that_lacks_it_alone(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct device_port *old = fabric_end_port(sim->fabric, "host3");
    struct device_port *new = fabric_end_port(sim->fabric, "host4");

    ib_put(old->info, PI_WIDTH_SUPPORTED, WIDTH_1X | WIDTH_4X);
    ib_put(old->info, PI_WIDTH_ENABLED, WIDTH_1X | WIDTH_4X);
    sim_bring_up(sim, "host1", "force_link_width 17");
    port_retrain(old);
    port_retrain(new);
    sim_settle(sim);
    assert_int_equal(port_get(old, PI_WIDTH_ACTIVE), WIDTH_4X);
    assert_int_equal(port_get(new, PI_WIDTH_ACTIVE), WIDTH_2X);
    assert_int_equal(sim_logged(sim, "1 links, such as"), 1);
    assert_int_equal(
        sim_sql_int(sim_master(sim), "SELECT count(*) FROM cables WHERE mbps < best_mbps"), 0);
}

static void a_forced_speed_leaves_the_ends_of_a_link_something_in_common(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct device_port *slow = fabric_end_port(sim->fabric, "host3");

    port_set_speed(slow, DDR, 4);
    sim_bring_up(sim, "host1", "force_link_speed 4");
    assert_int_equal(port_get(slow->peer, PI_SPEED_ENABLED), 7);
    assert_int_equal(port_get(fabric_port(sim->fabric, "leaf2", 2), PI_SPEED_ENABLED), 4);
}

static void a_link_that_falls_short_of_what_is_enabled_is_still_slower_than_before(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "force_link_width 3");
    struct device_port *host = fabric_end_port(sim->fabric, "host3");

    port_retrain(host);
    sim_run_until(sim, port_is_up(host));
    ib_put(host->info, PI_WIDTH_ACTIVE, WIDTH_1X);
    ib_put(host->peer->info, PI_WIDTH_ACTIVE, WIDTH_1X);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM cables WHERE mbps < best_mbps"), 1);
}

static void an_adapter_in_init_is_restarted_once_for_a_new_mtu_or_vls(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct device_port *host = fabric_end_port(sim->fabric, "host3");
    unsigned trainings = host->trainings, others = all_trainings(sim);

    ib_put(host->peer->info, PI_MTU_CAP, MTU_2048);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_int_equal(host->trained_mtu, MTU_2048);
    assert_int_equal(host->trainings, trainings + 1);
    assert_int_equal(all_trainings(sim), others + 2);
    assert_no_cable_is_blamed(sim, sm);
}

static void an_adapter_that_will_not_keep_its_vls_is_not_restarted_for_ever(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct device_port *host = fabric_end_port(sim->fabric, "host3");

    ib_put(host->ignored_bits, PI_OPERATIONAL_VLS, ~0u);
    sim_start(sim_add_sm(sim, "host1", "max_op_vls 2"));
    sim_run_until(sim, port_is_active(host));
    unsigned trainings = host->trainings;

    sim_run(sim, SECONDS(200));
    assert_int_equal(host->trainings, trainings);
}

static void links_restarted_for_an_option_are_not_blamed_on_cables(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_set_options(sm, "max_op_vls 2");
    sim_reload(sm);
    sim_run(sim, SECONDS(30));
    sim_assert_healthy(sim);
    assert_no_cable_is_blamed(sim, sm);
    assert_true(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause LIKE '%%restarted%%'"));
    fabric_unlink(sim->fabric, "host3", 1);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT sum(losses) FROM cables"), 1);
}

static void run_with_two_vls_and_a_small_mtu(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 2, 2);
    foreign_sm_sweep(&(struct foreign_sm){.port = fabric_end_port(sim->fabric, "host2")});
    for_each_item (device, &sim->fabric->devices) {
        for (unsigned number = 1; number <= (*device)->n_ports; number++) {
            struct device_port *port = &(*device)->ports[number];

            ib_put(port->info, PI_OPERATIONAL_VLS, port->trained_vls = TWO_VLS);
            ib_put(port->info, PI_NEIGHBOR_MTU, port->trained_mtu = MTU_2048);
        }
    }
}

static void taking_over_a_running_subnet_restarts_no_link(void **state)
{
    struct sim *sim = *state;

    run_with_two_vls_and_a_small_mtu(sim);
    struct device_port *host = fabric_end_port(sim->fabric, "host3");
    unsigned trainings = all_trainings(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_run(sim, SECONDS(200));
    assert_int_equal(all_trainings(sim), trainings);
    assert_string_equal(sim_sql(sm, "SELECT DISTINCT vls, mtu FROM ports WHERE peer_guid NOTNULL"),
                        "2|2048");
    assert_int_equal(ib_get(sim_path(sim, "host2", "host3", 0)->records, PATH_MTU), MTU_2048);
    assert_int_equal(sim_logged(sim, "8 links in use keep fewer VLs"), 1);

    port_retrain(host);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(port_get(host, PI_OPERATIONAL_VLS), EIGHT_VLS);
}

static void a_stated_number_of_vls_is_given_to_links_in_use(void **state)
{
    struct sim *sim = *state;

    run_with_two_vls_and_a_small_mtu(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "max_op_vls 4");

    assert_string_equal(sim_sql(sm, "SELECT DISTINCT vls FROM ports WHERE peer_guid NOTNULL"), "8");
}

static void nodes_that_garble_the_return_path_are_managed(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 4);
    for_each_item (device, &sim->fabric->devices)
        (*device)->garbles_return_path = true;
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_mark(sim);
    sim_restart(sm);
    sim_run(sim, SECONDS(200));
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    fabric_unlink(sim->fabric, "leaf1", 3);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_int_equal(sim_logged(sim, "astray") + sim_logged(sim, "set aside"), 0);
}

static void assert_takeover_restarts_no_link(struct sim *sim)
{
    unsigned trainings = all_trainings(sim);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_start(sm);
    sim_run(sim, SECONDS(100));
    sim_reload(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(all_trainings(sim), trainings);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

static void a_switch_port_that_keeps_other_values_gets_no_adapter_restarted(void **state)
{
    struct sim *sim = *state;

    run_with_two_vls_and_a_small_mtu(sim);
    struct device_port *port = fabric_end_port(sim->fabric, "host3")->peer;

    ib_put(port->info, PI_OPERATIONAL_VLS, EIGHT_VLS);
    ib_put(port->ignored_bits, PI_OPERATIONAL_VLS, ~0u);
    assert_takeover_restarts_no_link(sim);
}

static void an_adapter_in_use_that_shows_no_vls_is_not_restarted(void **state)
{
    struct sim *sim = *state;

    run_with_two_vls_and_a_small_mtu(sim);
    ib_put(fabric_end_port(sim->fabric, "host3")->info, PI_OPERATIONAL_VLS, 0);
    assert_takeover_restarts_no_link(sim);
}

static void an_adapter_in_use_above_its_links_capability_is_not_restarted(void **state)
{
    struct sim *sim = *state;

    run_with_two_vls_and_a_small_mtu(sim);
    ib_put(fabric_end_port(sim->fabric, "host3")->peer->info, PI_VL_CAP, 0);
    assert_takeover_restarts_no_link(sim);
}

static void an_adapter_that_loses_its_vls_in_a_restart_comes_up(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct device_port *host = fabric_end_port(sim->fabric, "host3");
    uint64_t vls = port_get(host, PI_OPERATIONAL_VLS);
    unsigned trainings = host->trainings;

    sim_start(sim_add_sm(sim, "host1", "max_op_vls 2"));
    for (int64_t end_us = sim_now_us(sim) + SECONDS(300); sim_step(sim, end_us);)
        if (!port_is_up(host))
            ib_put(host->info, PI_OPERATIONAL_VLS, vls);
    assert_true(port_is_active(host));
    assert_int_equal(port_get(host, PI_OPERATIONAL_VLS), TWO_VLS);
    assert_in_range(host->trainings - trainings, 1, 3);
}

static void a_takeover_among_garbled_return_paths_reprograms_nothing(void **state)
{
    struct sim *sim = *state;
    struct scene scene = scene_new(sim, NULL);

    for_each_item (device, &sim->fabric->devices)
        (*device)->garbles_return_path = true;
    sim_start(scene.a);
    sim_settle(sim);
    sim_start(scene.b);
    sim_settle(sim);
    scene_assert_led_by(scene.a);
    sim_mark(sim);
    sim_kill(scene.a);
    sim_run(sim, SECONDS(100));
    scene_assert_led_by(scene.b);
    scene_assert_nothing_reprogrammed(sim, 1);
    fabric_reboot(sim->fabric, "spine1");
    fabric_reboot(sim->fabric, "leaf3");
    sim_run(sim, SECONDS(100));
    scene_assert_led_by(scene.b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_port_that_traffic_has_made_active_is_no_failure),
        sim_test(extended_speeds_are_seen_on_ports_that_need_no_set),
        sim_test(a_port_that_has_lost_its_extended_speeds_is_still_read),
        sim_test(a_forced_width_leaves_a_link_that_lacks_it_alone),
        sim_test(a_forced_speed_leaves_the_ends_of_a_link_something_in_common),
        sim_test(a_link_that_falls_short_of_what_is_enabled_is_still_slower_than_before),
        sim_test(an_adapter_in_init_is_restarted_once_for_a_new_mtu_or_vls),
        sim_test(an_adapter_that_will_not_keep_its_vls_is_not_restarted_for_ever),
        sim_test(links_restarted_for_an_option_are_not_blamed_on_cables),
        sim_test(taking_over_a_running_subnet_restarts_no_link),
        sim_test(a_stated_number_of_vls_is_given_to_links_in_use),
        sim_test(nodes_that_garble_the_return_path_are_managed),
        sim_test(a_switch_port_that_keeps_other_values_gets_no_adapter_restarted),
        sim_test(an_adapter_in_use_that_shows_no_vls_is_not_restarted),
        sim_test(an_adapter_in_use_above_its_links_capability_is_not_restarted),
        sim_test(an_adapter_that_loses_its_vls_in_a_restart_comes_up),
        sim_test(a_takeover_among_garbled_return_paths_reprograms_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
