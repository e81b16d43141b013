#include "sim/sim.h"

#include <inttypes.h>
#include <string.h>

#define ON "congestion_control TRUE\ncc_sw_cong_setting_threshold 5\ncc_cct 0:1,1:2\n"
#define NO_SWEEPS "sweep_interval 0\nscrub_rate 0\n"

enum { SWITCH_SETTING = 0x14, ADAPTER_SETTING = 0x16, TABLE = 0x17, THRESHOLD_AT = 68 };

static struct device *build(struct sim *sim, enum support on_host3)
{
    fabric_tree2(sim->fabric, 2, 1, 2);
    fabric_device(sim->fabric, "host3")->congestion_control = on_host3;
    return fabric_device(sim->fabric, "host3");
}

static unsigned long cc_sets(const struct sim *sim)
{
    const unsigned long *sets = sim->fabric->counters.sets;

    return sets[COUNTED_CC(SWITCH_SETTING)] + sets[COUNTED_CC(ADAPTER_SETTING)] +
           sets[COUNTED_CC(TABLE)];
}

/* "timeouts|unavailable" */
static const char *standing(struct sim_sm *sm, const char *name)
{
    return sim_sql(
        sm, "SELECT timeouts, unavailable FROM cc_ports WHERE port_guid = '0x%016" PRIx64 "'",
        fabric_guid(sm->sim->fabric, name));
}

static void reload(struct sim_sm *sm)
{
    sim_reload(sm);
    sim_settle(sm->sim);
}

static const uint8_t *block_on(struct sim *sim, const char *name, uint32_t block)
{
    return port_block(fabric_end_port(sim->fabric, name), TABLE_CC, block);
}

static void settings_are_sent_once_and_only_what_changes_is_sent_again(void **state)
{
    struct sim *sim = *state;

    build(sim, SUPPORTED)->cc_key = 0x1234;
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON "cc_key 0x1234");

    assert_int_equal(cc_sets(sim), 3 + 4 * 2);
    assert_int_equal(block_on(sim, "leaf2", 0)[THRESHOLD_AT], 0x50);
    assert_memory_equal(block_on(sim, "host3", 1), "\0\1\0\0\0\1\x40\2", 8);
    assert_string_equal(standing(sm, "host3"), "0|0");

    sim_mark(sim);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sm->commits, 0);
    reload(sm);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(cc_sets(sim), 0);

    sim_set_options(sm, ON "cc_key 0x1234\ncc_sw_cong_setting_marking_rate 9");
    reload(sm);
    assert_int_equal(cc_sets(sim), 3);
    sim_assert_healthy(sim);
}

static const char *last_lines(struct sim_sm *sm)
{
    return sim_sql(sm, "SELECT group_concat(DISTINCT summary) FROM history WHERE change = "
                       "(SELECT max(id) FROM changes WHERE cause = 'congestion control')");
}

static void every_change_of_settings_has_lines_in_the_history(void **state)
{
    struct sim *sim = *state;

    build(sim, SUPPORTED);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "congestion_control TRUE");

    assert_non_null(strstr(last_lines(sm), "port 0 settings: none -> confirmed"));
    assert_non_null(strstr(last_lines(sm), "port 1 table block 0: none -> confirmed"));

    sim_set_options(sm, "congestion_control TRUE\ncc_cct 0:0,0:0");
    reload(sm);
    assert_string_equal(last_lines(sm), "port 1 CCTI_Limit: 0 -> 1");

    sim_set_options(sm, "congestion_control TRUE\ncc_cct 0:0,0:0\n"
                        "cc_sw_cong_setting_threshold 5");
    reload(sm);
    assert_string_equal(last_lines(sm), "port 0 Threshold: 0 -> 5");
}

static void an_unsupported_port_is_asked_once(void **state)
{
    struct sim *sim = *state;

    build(sim, REFUSED);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON NO_SWEEPS);

    assert_int_equal(cc_sets(sim), 3 + 3 * 2 + 1);
    assert_string_equal(standing(sm, "host3"), "0|1");
    sim_mark(sim);
    sim_restart(sm);
    sim_run(sim, SECONDS(86500));
    reload(sm);
    assert_int_equal(cc_sets(sim), 0);
}

static void a_silent_port_is_flagged_at_its_fourth_timeout_and_tried_again_next_day(void **state)
{
    static const char *const steps[] = {"2|0", "3|0", "4|1"};
    struct sim *sim = *state;
    struct device *host3 = build(sim, IGNORED);
    int64_t started_us = sim_now_us(sim);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON NO_SWEEPS);

    assert_true(sm->subnet_up_us - started_us < SECONDS(1) / 2);
    assert_string_equal(standing(sm, "host3"), "1|0");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (i == 1)
            sim_restart(sm);
        else
            sim_reload(sm);
        sim_settle(sim);
        assert_string_equal(standing(sm, "host3"), steps[i]);
    }
    assert_int_equal(sim_logged(sim, "congestion control timed out"), 1);

    sim_mark(sim);
    host3->congestion_control = SUPPORTED;
    sim_restart(sm);
    sim_run(sim, SECONDS(86000));
    reload(sm);
    assert_int_equal(cc_sets(sim), 0);
    sim_run(sim, SECONDS(500));
    assert_int_equal(cc_sets(sim), 2);
    assert_string_equal(standing(sm, "host3"), "0|0");
}

static void each_sweep_tries_a_silent_port_and_an_answer_resets_its_count(void **state)
{
    struct sim *sim = *state;
    struct device *host3 = build(sim, IGNORED);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON);

    sim_run(sim, SECONDS(20));
    assert_string_equal(standing(sm, "host3"), "3|0");
    host3->congestion_control = SUPPORTED;
    sim_run(sim, SECONDS(10));
    assert_string_equal(standing(sm, "host3"), "0|0");
}

static void a_flagged_port_is_tried_afresh_when_it_returns_or_the_options_change(void **state)
{
    struct sim *sim = *state;
    struct device *host3 = build(sim, REFUSED), *spine = fabric_device(sim->fabric, "spine1");

    spine->congestion_control = REFUSED;
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON);

    host3->congestion_control = spine->congestion_control = SUPPORTED;
    fabric_reboot(sim->fabric, "host3");
    sim_settle(sim);
    assert_string_equal(standing(sm, "host3"), "0|0");
    assert_int_equal(block_on(sim, "host3", 1)[1], 1);
    assert_string_equal(standing(sm, "spine1"), "0|1");
    sim_set_options(sm, ON "cc_ca_cong_setting_port_control 1");
    sim_restart(sm);
    sim_settle(sim);
    assert_string_equal(standing(sm, "spine1"), "0|0");
}

static void a_rebooted_switch_is_tried_afresh_and_gets_its_setting_again(void **state)
{
    struct sim *sim = *state;

    build(sim, SUPPORTED);
    fabric_device(sim->fabric, "leaf2")->congestion_control = REFUSED;
    sim_bring_up(sim, "host1", ON);
    fabric_device(sim->fabric, "leaf2")->congestion_control = SUPPORTED;
    for (int reboots = 0; reboots < 2; reboots++) {
        fabric_reboot(sim->fabric, "leaf2");
        sim_run(sim, SECONDS(60));
        assert_int_equal(block_on(sim, "leaf2", 0)[THRESHOLD_AT], 0x50);
    }
}

static void a_corrected_key_gives_silent_ports_another_chance(void **state)
{
    struct sim *sim = *state;

    build(sim, SUPPORTED)->cc_key = 7;
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON);

    sim_run(sim, SECONDS(60));
    assert_string_equal(standing(sm, "host3"), "4|1");
    sim_set_options(sm, ON "cc_key 7");
    reload(sm);
    assert_string_equal(standing(sm, "host3"), "0|0");
}

static void a_port_that_leaves_while_it_is_asked_counts_no_timeout(void **state)
{
    struct sim *sim = *state;

    build(sim, IGNORED);
    struct sim_sm *sm = sim_add_sm(sim, "host1", ON);

    sim_start(sm);
    sim_run_until(sim, sm->reached[SM_SUBNET_UP]);
    fabric_unlink(sim->fabric, "host3", 1);
    sim_run(sim, SECONDS(60));
    assert_int_equal(sim_logged(sim, "congestion control timed out"), 0);
}

static void a_refused_setting_is_retried_ever_more_slowly_and_flags_nothing(void **state)
{
    struct sim *sim = *state;
    struct device *host3 = build(sim, SUPPORTED);

    host3->cc_table_blocks = 0;
    struct sim_sm *sm = sim_add_sm(sim, "host1", ON);

    sim_start(sm);
    sim_run(sim, SECONDS(100));
    assert_int_equal(sim_logged(sim, "refused its congestion control settings"), 6);
    assert_string_equal(standing(sm, "host3"), "0|0");
    host3->cc_table_blocks = 2;
    sim_run(sim, SECONDS(40));
    assert_int_equal(block_on(sim, "host3", 1)[1], 1);
    sim->fabric->violations[VIOLATION_CAPACITY] = 0; /* The refusals were the point. */
}

static void counts_and_flags_carry_over_a_takeover(void **state)
{
    struct sim *sim = *state;

    build(sim, IGNORED);
    fabric_device(sim->fabric, "host2")->congestion_control = REFUSED;
    struct sim_sm *a = sim_add_sm(sim, "host1", ON "sm_priority 5");
    struct sim_sm *b = sim_add_sm(sim, "host4", ON);

    sim_pair(a, b);
    sim_start(a);
    sim_start(b);
    sim_run(sim, SECONDS(60));
    sim_mark(sim);
    sim_kill(a);
    sim_run(sim, SECONDS(30));
    assert_ptr_equal(sim_master(sim), b);
    assert_int_equal(cc_sets(sim), 0);
    assert_string_equal(standing(b, "host2"), "0|1");
    assert_string_equal(standing(b, "host3"), "4|1");
}

static void a_setting_sent_just_before_a_crash_is_taken_back(void **state)
{
    struct sim *sim = *state;

    build(sim, SUPPORTED);
    struct sim_sm *sm = sim_bring_up(sim, "host1", ON);

    sim_set_options(sm, ON "cc_sw_cong_setting_packet_size 8");
    sim_reload(sm);
    sim_run_until(sim, block_on(sim, "leaf2", 0)[THRESHOLD_AT + 1] == 8);
    sim_set_options(sm, ON);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(block_on(sim, "leaf2", 0)[THRESHOLD_AT + 1], 0);
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(settings_are_sent_once_and_only_what_changes_is_sent_again),
        sim_test(every_change_of_settings_has_lines_in_the_history),
        sim_test(an_unsupported_port_is_asked_once),
        sim_test(a_silent_port_is_flagged_at_its_fourth_timeout_and_tried_again_next_day),
        sim_test(each_sweep_tries_a_silent_port_and_an_answer_resets_its_count),
        sim_test(a_flagged_port_is_tried_afresh_when_it_returns_or_the_options_change),
        sim_test(a_rebooted_switch_is_tried_afresh_and_gets_its_setting_again),
        sim_test(a_corrected_key_gives_silent_ports_another_chance),
        sim_test(a_port_that_leaves_while_it_is_asked_counts_no_timeout),
        sim_test(a_refused_setting_is_retried_ever_more_slowly_and_flags_nothing),
        sim_test(counts_and_flags_carry_over_a_takeover),
        sim_test(a_setting_sent_just_before_a_crash_is_taken_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
