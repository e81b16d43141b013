/* The scrub, and tables that are changed behind our back. */
#include "sim/sim.h"

static void tampered_tables_and_ports_are_repaired_and_recorded(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "qos TRUE");
    struct device_port *host = fabric_end_port(sim->fabric, "host4");
    unsigned lid = fabric_lid(sim->fabric, "host4");

    device_set_route(fabric_device(sim->fabric, "leaf1"), lid, 1);
    port_block(host, TABLE_PKEY, 1)[1] = 0x55;
    port_block(host->peer, TABLE_SL2VL, 3)[0] = 0x33;
    ib_put(host->info, PI_LID, 77);
    sim_mark(sim);
    sim_run(sim, SECONDS(50));
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    sim_run(sim, SECONDS(20));
    sim_assert_healthy(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 4);
    assert_int_equal(fabric_lid(sim->fabric, "host4"), lid);
    assert_int_equal(port_pkey(host, 32), 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM history WHERE object = 'routes' "
                                     "AND cause LIKE 'drift%%'"),
                     2);
}

static void drift_that_a_repair_does_not_cure_is_recorded_once(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    fabric_device(sim->fabric, "host3")->ignored_tables = 1 << TABLE_VLARB;
    struct sim_sm *sm = sim_add_sm(sim, "host1", "qos TRUE");

    sim_start(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes WHERE kind = 'drift_uncured'"), 1);
    sim_mark(sim);
    sim_restart(sm);
    sim_run(sim, SECONDS(300));
    assert_int_equal(sim_logged(sim, "drift"), 0);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void drift_in_a_port_names_the_fields_and_both_values(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "m_key 0x5ec2e7");
    struct device_port *host = fabric_end_port(sim->fabric, "host4");
    char *what = xasprintf("PortInfo (LID %u -> 77, GidPrefix 0xfe80000000000000 -> "
                           "0x0000000000000005)",
                           fabric_lid(sim->fabric, "host4"));

    ib_put(host->info, PI_LID, 77);
    ib_put(host->info, PI_GID_PREFIX, 5);
    ib_put(host->info, PI_M_KEY, 0);
    sim_run(sim, SECONDS(70));
    assert_int_equal(sim_logged(sim, what), 1);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes WHERE instr(text, '%s')", what),
                     1);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE instr(cause, '%s')", what),
                     1);
    free(what);
}

static void assert_notice_expires(struct sim *sim, bool restart)
{
    static const char notices[] = "SELECT count(*) FROM notes WHERE kind = 'drift'";

    fabric_tree2(sim->fabric, 2, 1, 1);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    ib_put(fabric_port(sim->fabric, "leaf2", 1)->info, PI_HOQ_LIFE, 12);
    sim_run(sim, SECONDS(70));
    sim_set_options(sm, "scrub_rate 0\nsweep_interval 0");
    (restart ? sim_restart : sim_reload)(sm);
    sim_settle(sim);
    sim_mark(sim);
    sim_run(sim, SECONDS(23 * 3600));
    assert_int_equal(sim_sql_int(sm, notices), 1);
    assert_int_equal(sm->commits, 0);
    sim_run(sim, SECONDS(3600));
    assert_int_equal(sim_sql_int(sm, notices), 0);
    sim_run(sim, SECONDS(3600));
    assert_int_equal(sm->commits, 1);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void a_notice_expires_after_a_day_in_one_commit(void **state)
{
    assert_notice_expires(*state, false);
}

static void a_notice_from_before_a_restart_expires_too(void **state)
{
    assert_notice_expires(*state, true);
}

static void the_scrub_keeps_to_its_pace(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 6);
    sim_bring_up(sim, "host1", "scrub_rate 20\nsweep_interval 0");
    sim_run(sim, SECONDS(60));
    sim_mark(sim);
    sim_run(sim, SECONDS(10));
    assert_in_range(sim->fabric->counters.all_gets, 190, 230);
}

static void a_changed_multicast_top_is_repaired_and_recorded(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    uint8_t *info = fabric_device(sim->fabric, "leaf2")->switch_info;
    uint64_t top = ib_get(info, SI_MFT_TOP);

    ib_put(info, SI_MFT_TOP, 0xc100);
    sim_run(sim, SECONDS(200));
    assert_int_equal(ib_get(info, SI_MFT_TOP), top);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause LIKE 'drift%%'"), 1);
}

static void a_port_that_confirms_a_field_and_then_drops_it_is_left_alone(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct device_port *port = fabric_port(sim->fabric, "leaf2", 1);
    int64_t end_us = sim_now_us(sim) + SECONDS(300);

    sim_mark(sim);
    while (sim_step(sim, end_us))
        ib_put(port->info, PI_HOQ_LIFE, 12);
    assert_int_equal(sim->fabric->counters.all_sets, 1);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes WHERE kind = 'drift_uncured'"), 1);
}

static void a_port_that_keeps_trying_to_train_causes_no_commit(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    sim_mark(sim);
    ib_put(fabric_port(sim->fabric, "leaf2", 6)->info, PI_PHYSICAL_STATE, 4);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sm->commits, 0);
}

static void a_changed_switch_setting_is_recorded_with_both_values(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    uint8_t *info = fabric_device(sim->fabric, "spine1")->switch_info;

    ib_put(info, SI_LIFE_TIME, 3);
    sim_run(sim, SECONDS(15));
    assert_int_equal(ib_get(info, SI_LIFE_TIME), 18);
    assert_string_equal(sim_sql(sm, "SELECT cause FROM changes ORDER BY id DESC LIMIT 1"),
                        "drift: spine1: SwitchInfo (LifeTimeValue 18 -> 3) repaired");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_changed_switch_setting_is_recorded_with_both_values),
        sim_test(tampered_tables_and_ports_are_repaired_and_recorded),
        sim_test(drift_that_a_repair_does_not_cure_is_recorded_once),
        sim_test(drift_in_a_port_names_the_fields_and_both_values),
        sim_test(a_notice_expires_after_a_day_in_one_commit),
        sim_test(a_notice_from_before_a_restart_expires_too),
        sim_test(the_scrub_keeps_to_its_pace),
        sim_test(a_changed_multicast_top_is_repaired_and_recorded),
        sim_test(a_port_that_confirms_a_field_and_then_drops_it_is_left_alone),
        sim_test(a_port_that_keeps_trying_to_train_causes_no_commit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
