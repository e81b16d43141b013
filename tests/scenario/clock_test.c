/* The wall clock only labels history. */
#include "sqlsm/base/status.h"
#include "sqlsm/store/reader.h"
#include "support/ha_scene.h"
#include "support/sa_client.h"

#include <string.h>

#define HOUR_MS INT64_C(3600000)
#define DAY_MS (24 * HOUR_MS)
#define AS_MS(column) "CAST(round((julianday(" column ") - 2440587.5) * 86400000) AS INTEGER)"
#define OTHER_GROUP "ff12:401b:ffff::78"

static const char *trouble(const struct sim_sm *sm)
{
    static struct status_file status;

    assert_int_equal(status_file_read(sm->db_path, &status), 0);
    return status.clock_trouble;
}

static int64_t members(struct sim_sm *sm)
{
    return sim_sql_int(sm, "SELECT count(*) FROM mcast_members WHERE mgid = '" SCENE_GROUP "'");
}

/* Makes a change, and returns its label less the true time. */
static int64_t error_of_new_label_ms(struct sim_sm *sm)
{
    assert_int_equal(sim_join(sm->sim, "host2", OTHER_GROUP), 0);
    assert_int_equal(sim_leave(sm->sim, "host2", OTHER_GROUP), 0);
    return sim_sql_int(sm, "SELECT " AS_MS("at") " FROM changes ORDER BY id DESC LIMIT 1") -
           sim_now_at_ms(sm->sim);
}

#define assert_about(ms, expected_ms) assert_in_range((ms) - (expected_ms) + 1500, 0, 3000)

static void assert_in_order(struct sim_sm *sm)
{
    assert_string_equal(sim_sql(sm,
                                "SELECT id FROM (SELECT *, lag(at) OVER (ORDER BY id) AS before "
                                "FROM change) WHERE at < before OR at < began_at"),
                        "");
}

static void assert_nothing_pruned(struct sim_sm *sm)
{
    assert_int_equal(sim_sql_int(sm, "SELECT max(pruned_to) FROM horizon"), 0);
}

static void a_moment_of_a_fast_clock_leaves_no_trace(void **state)
{
    struct scene s = scene_up(*state, NULL);

    assert_string_equal(trouble(s.a), "");
    sim_set_clock(s.a, 100 * DAY_MS);
    assert_about(error_of_new_label_ms(s.a), 100 * DAY_MS);
    sim_run(s.sim, SECONDS(3));
    assert_string_equal(trouble(s.a),
                        "was stepped forward by 100 days, and is 100 days ahead of the partner's");
    assert_string_equal(trouble(s.b), "is 100 days behind the partner's");

    sim_set_clock(s.a, 0);
    sim_run(s.sim, SECONDS(3));
    assert_about(sim_sql_int(s.b, "SELECT " AS_MS("max(at)") " FROM changes"),
                 sim_now_at_ms(s.sim) - 6000);
    assert_about(error_of_new_label_ms(s.a), 0);
    assert_string_equal(trouble(s.a), "was stepped back by 100 days");
    assert_string_equal(trouble(s.b), "");
    assert_nothing_pruned(s.a);
    assert_in_order(s.a);
    scene_assert_led_by(s.a);
}

static void restart(struct scene *s)
{
    sim_kill(s->b);
    sim_restart(s->a);
}

static void reboot(struct scene *s)
{
    sim_kill(s->b);
    sim_cut_power(s->a);
    sim_start(s->a);
}

static void take_over(struct scene *s)
{
    sim_kill(s->a);
    s->a = s->b;
}

static void carry_on(struct scene *s)
{
    (void)s;
}

/* host5 is out of reach, and its join must end after away_grace_period: no sooner, and no later. */
static void run_out_the_grace(uint64_t seed, void (*event)(struct scene *), int64_t error_ms)
{
    struct sim *sim = sim_new(seed);
    struct scene s = scene_up(sim, "away_grace_period 100");
    int64_t lost_at_ms = sim_now_at_ms(sim);
    const struct device *leaf = fabric_device(sim->fabric, "host5")->ports[1].peer->device;

    for (unsigned number = 1; number <= leaf->n_ports; number++)
        if (leaf->ports[number].peer && leaf->ports[number].peer->device->type == IB_SWITCH)
            fabric_unlink(sim->fabric, leaf->name, number);
    sim_run(sim, SECONDS(40));
    sim_set_clock(s.a, error_ms);
    sim_set_clock(s.b, 2 * error_ms);
    event(&s);
    sim_run(sim, SECONDS(50));
    assert_int_equal(members(s.a), 3);
    assert_about(sim_sql_int(s.a, "SELECT " AS_MS("max(away_since)") " FROM known_ports"),
                 lost_at_ms);
    /* With a clock that is slow as well, nothing tells how long a reboot took. */
    sim_run(sim, SECONDS(event == reboot ? 65 : 25));
    assert_int_equal(members(s.a), 2);
    assert_nothing_pruned(s.a);
    assert_in_order(s.a);
    sim_free(sim);
}

static void durations_run_on_elapsed_time(void **state)
{
    void (*const events[])(struct scene *) = {carry_on, restart, take_over};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        run_out_the_grace(i + 1, events[i], 100 * DAY_MS);
        run_out_the_grace(i + 1, events[i], -HOUR_MS);
    }
    run_out_the_grace(1, reboot, -HOUR_MS);
}

static void a_lease_counts_the_time_without_a_master_and_no_step(void **state)
{
    enum { LEASE = AT(28, 4), BY_ID = 0x1, WITH_LEASE = 0x17 };
    struct scene s = scene_up(*state, NULL);
    struct record service = with(with(record_of(AT(0, 8), 1), AT(24, 2), 0xffff), LEASE, 100);

    put_gid(service.bytes + 8, fabric_guid(s.sim->fabric, "host4"));
    assert_int_equal(ask(s.sim, "host4", SET, SERVICE, WITH_LEASE, service)->status, 0);
    sim_kill(s.b);
    sim_kill(s.a);
    sim_run(s.sim, SECONDS(30));
    sim_set_clock(s.a, DAY_MS);
    sim_start(s.a);
    sim_run(s.sim, SECONDS(10));
    assert_in_range(answer(ask(s.sim, "host5", GET, SERVICE, BY_ID, service), LEASE), 59, 61);
    assert_about(sim_sql_int(s.a, "SELECT " AS_MS("expires_at") " FROM services"),
                 sim_now_at_ms(s.sim) + DAY_MS + 60000);
    assert_string_equal(trouble(s.a), "was stepped forward by 24 hours");
    sim_run(s.sim, SECONDS(62));
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) FROM services"), 0);
}

static void old_history_is_still_pruned_when_the_clock_is_slow(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 1, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "history_max_days 1");

    error_of_new_label_ms(sm);
    sim_kill(sm);
    sim_set_clock(sm, -100 * DAY_MS);
    sim_run(sim, 2 * DAY_MS * 1000);
    sim_start(sm);
    sim_run(sim, SECONDS(70));
    assert_true(sim_sql_int(sm, "SELECT pruned_to FROM horizon WHERE NOT audit") > 0);
}

static void a_host_that_boots_with_a_fast_clock_prunes_nothing(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_clock(s.a, 100 * DAY_MS);
    reboot(&s);
    sim_run(s.sim, SECONDS(70));
    assert_about(error_of_new_label_ms(s.a), 100 * DAY_MS);
    sim_set_clock(s.a, 0);
    assert_about(error_of_new_label_ms(s.a), 0);
    assert_nothing_pruned(s.a);
    assert_in_order(s.a);
}

static int64_t change_at(struct sim_sm *sm, int64_t at_ms)
{
    struct store_reader *reader = sim_open_reader(sm);
    int64_t change = 0;

    assert_int_equal(store_reader_change_at(reader, at_ms, &change), 0);
    store_reader_close(reader);
    return change;
}

static void a_slow_standby_leaves_the_past_alone_and_then_draws_level(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_clock(s.b, -60000);
    sim_run(s.sim, SECONDS(2));
    int64_t moment_at_ms = sim_now_at_ms(s.sim), change = change_at(s.b, moment_at_ms);

    assert_string_equal(trouble(s.a), "is 60 s ahead of the partner's");
    sim_stop(s.a);
    scene_assert_led_by(s.b);
    assert_true(error_of_new_label_ms(s.b) > -10000);
    assert_non_null(strstr(trouble(s.b), "is behind the times in the history"));
    sim_run(s.sim, SECONDS(70));
    assert_about(error_of_new_label_ms(s.b), -60000);
    assert_null(strstr(trouble(s.b), "history"));
    assert_int_equal(change_at(s.b, moment_at_ms), change);
    assert_in_order(s.b);
}

static void labels_from_a_fast_standby_are_corrected_when_the_master_returns(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_clock(s.b, 100 * DAY_MS);
    sim_kill(s.a);
    scene_assert_led_by(s.b);
    assert_about(error_of_new_label_ms(s.b), 100 * DAY_MS);
    sim_start(s.a);
    scene_assert_led_by(s.a);
    assert_about(error_of_new_label_ms(s.a), 0);
    assert_nothing_pruned(s.a);
    assert_in_order(s.a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_moment_of_a_fast_clock_leaves_no_trace),
        cmocka_unit_test(durations_run_on_elapsed_time),
        sim_test(a_lease_counts_the_time_without_a_master_and_no_step),
        sim_test(old_history_is_still_pruned_when_the_clock_is_slow),
        sim_test(a_host_that_boots_with_a_fast_clock_prunes_nothing),
        sim_test(a_slow_standby_leaves_the_past_alone_and_then_draws_level),
        sim_test(labels_from_a_fast_standby_are_corrected_when_the_master_returns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
