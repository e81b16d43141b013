/* The pair: takeovers, handovers, freezes, splits and upgrades. */
#include "support/ha_scene.h"

#include <glob.h>
#include <stdio.h>

#define EVERYTHING "qos TRUE\ncongestion_control TRUE\nconsolidate_ipv6_snm_req TRUE\n"
#define WHOLE_READ "reading the whole subnet"

static int64_t time_to_subnet_up(struct sim_sm *sm)
{
    sim_run_until(sm->sim, sm->reached[SM_SUBNET_UP]);
    return sm->subnet_up_us - sm->sim->marked_us;
}

static size_t copies_kept_aside(const struct sim_sm *sm)
{
    char *pattern = xasprintf("%s.diverged-*", sm->db_path);
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    size_t n = found.gl_pathc;
    globfree(&found);
    free(pattern);
    return n;
}

static void a_killed_master_is_replaced_within_a_second_and_nothing_is_reprogrammed(void **state)
{
    struct scene s = scene_up(*state, EVERYTHING);
    const struct host_group *group = fabric_host(s.sim->fabric, "host5")->groups.items[0];
    unsigned joins = group->joins;

    sim_kill(s.a);
    assert_in_range(time_to_subnet_up(s.b), 0, SECONDS(1));
    scene_assert_led_by(s.b);
    assert_int_equal(group->joins, joins + 1);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 0);
    assert_int_equal(sim_path(s.sim, "host2", "host6", 0)->status, 0);
}

static void a_frozen_master_is_replaced_and_writes_nothing_when_it_wakes(void **state)
{
    struct scene s = scene_up(*state, EVERYTHING);

    sim_freeze(s.a);
    assert_in_range(time_to_subnet_up(s.b), 0, SECONDS(3));
    sim_settle(s.sim);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_join(s.sim, "host6", SCENE_GROUP), 0);
    sim_settle(s.sim);

    sim_mark(s.sim);
    sim_thaw(s.a);
    sim_run_until(s.sim, s.a->reached[SM_BECAME_STANDBY]);
    assert_int_equal(s.sim->fabric->counters.all_sets, 0);
    scene_assert_led_by(s.a);
    scene_assert_nothing_reprogrammed(s.sim, 1);
}

static void a_master_whose_owner_is_stuck_is_replaced(void **state)
{
    struct scene s = scene_up(*state, NULL);

    s.a->owner_stuck = true;
    assert_in_range(time_to_subnet_up(s.b), 0, SECONDS(10));
    sim_run(s.sim, SECONDS(2));
    sim_thaw(s.a);
    scene_assert_led_by(s.a);
    scene_assert_nothing_reprogrammed(s.sim, 2);
}

static void a_master_that_routes_or_waits_for_its_disk_is_not_replaced(void **state)
{
    struct scene s = scene_up(*state, NULL);

    s.a->job_us = SECONDS(20);
    s.a->commit_us = SECONDS(3);
    fabric_unlink(s.sim->fabric, "leaf3", 3);
    sim_run_until(s.sim, s.a->reached[SM_SUBNET_UP]);
    s.a->commit_us = s.a->job_us = 0;
    scene_assert_led_by(s.a);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
}

static void losing_only_the_replication_connection_causes_no_takeover(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (enum sim_connection_state how = SIM_CONNECTION_CLOSED; how <= SIM_CONNECTION_STALLED;
         how++) {
        sim_mark(s.sim);
        sim_set_connection(s.sim, how);
        fabric_unlink(s.sim->fabric, "leaf3", 2 + how);
        assert_in_range(time_to_subnet_up(s.a), 0, SECONDS(4));
        sim_run(s.sim, SECONDS(30));
        assert_false(s.a->pair.in_step || s.b->pair.in_step);
        sim_set_connection(s.sim, SIM_CONNECTION_UP);
        fabric_link(s.sim->fabric, "leaf3", 2 + how, how == 1 ? "spine1" : "spine2", 3);
        sim_run(s.sim, SECONDS(5));
        scene_assert_led_by(s.a);
        assert_true(s.b->pair.in_step);
        assert_int_equal(s.b->reached[SM_BECAME_MASTER] + sim_logged(s.sim, "seeding"), 0);
    }
}

static void a_takeover_does_not_use_the_rows_loaded_at_a_false_alarm(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
    sim_run(s.sim, SECONDS(1));
    sim_set_connection(s.sim, SIM_CONNECTION_UP);
    fabric_unlink(s.sim->fabric, "leaf3", 3);
    scene_assert_led_by(s.a);

    sim_mark(s.sim);
    sim_freeze(s.a);
    time_to_subnet_up(s.b);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 0);
}

static void a_standby_that_was_cut_off_verifies_everything(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
    fabric_add_host(s.sim->fabric, "newcomer", 1);
    fabric_link(s.sim->fabric, "newcomer", 1, "leaf3", 5);
    sim_run_until(s.sim, port_is_active(fabric_end_port(s.sim->fabric, "newcomer")));
    sim_settle(s.sim);
    assert_int_equal(sim_join(s.sim, "newcomer", SCENE_GROUP), 0);
    unsigned lid = fabric_lid(s.sim->fabric, "newcomer");

    sim_mark(s.sim);
    sim_kill(s.a);
    time_to_subnet_up(s.b);
    scene_assert_led_by(s.b);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 1);
    assert_int_equal(fabric_lid(s.sim->fabric, "newcomer"), lid);
}

static void cutting_the_masters_cable_moves_the_subnet_and_loses_no_join(void **state)
{
    struct scene s = scene_up(*state, NULL);

    fabric_unlink(s.sim->fabric, "host1", 1);
    assert_in_range(time_to_subnet_up(s.b), 0, SECONDS(3));
    scene_assert_led_by(s.b);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 0);
    assert_int_equal(sim_sql_int(s.b, "SELECT count(*) FROM mcast_members"), 3);

    fabric_link(s.sim->fabric, "host1", 1, "leaf1", 1);
    sim_run_until(s.sim, s.a->reached[SM_SUBNET_UP]);
    scene_assert_led_by(s.a);
    assert_int_equal(copies_kept_aside(s.a) + copies_kept_aside(s.b), 0);
}

static void cutting_the_standbys_cable_changes_no_role(void **state)
{
    struct scene s = scene_up(*state, NULL);

    fabric_unlink(s.sim->fabric, "host3", 1);
    sim_run(s.sim, SECONDS(30));
    fabric_link(s.sim->fabric, "host3", 1, "leaf2", 1);
    sim_run(s.sim, SECONDS(5));
    scene_assert_led_by(s.a);
    assert_true(s.b->pair.in_step);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
}

static void losing_a_cable_on_the_standbys_route_changes_no_role(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (unsigned spine = 1; spine <= 2; spine++) {
        fabric_unlink(s.sim->fabric, "leaf2", 2 + spine);
        sim_run(s.sim, SECONDS(10));
        fabric_link(s.sim->fabric, "leaf2", 2 + spine, spine == 1 ? "spine1" : "spine2", 2);
        sim_run(s.sim, SECONDS(10));
    }
    scene_assert_led_by(s.a);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
}

static void sigterm_hands_over_and_a_returning_higher_sm_catches_up_first(void **state)
{
    struct scene s = scene_up(*state, EVERYTHING);

    sim_stop(s.a);
    assert_in_range(time_to_subnet_up(s.b), 0, MILLISECONDS(200));
    scene_assert_led_by(s.b);
    assert_int_equal(s.a->reached[SM_STOPPED], 1);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_join(s.sim, "host6", SCENE_GROUP), 0);
    sim_settle(s.sim);

    sim_mark(s.sim);
    s.sim->connection_us = MILLISECONDS(20); /* The handover must not overtake the changes. */
    sim_set_connection(s.sim, SIM_CONNECTION_CLOSED);
    sim_start(s.a);
    sim_run(s.sim, SECONDS(30));
    assert_ptr_equal(sim_master(s.sim), s.b);
    sim_set_connection(s.sim, SIM_CONNECTION_UP);
    time_to_subnet_up(s.a);
    scene_assert_led_by(s.a);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 0);
}

static void a_master_that_is_restarted_at_once_loses_nothing(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (int64_t pause_us = 0; pause_us < MILLISECONDS(400); pause_us += MILLISECONDS(45)) {
        sim_mark(s.sim);
        sim_kill(s.a);
        sim_run(s.sim, pause_us);
        sim_start(s.a);
        time_to_subnet_up(s.a);
        scene_assert_led_by(s.a);
        scene_assert_nothing_reprogrammed(s.sim, 2);
    }
}

static void a_master_that_lost_its_database_starts_from_the_standbys_copy(void **state)
{
    struct scene s = scene_up(*state, NULL);
    int64_t changes = sim_sql_int(s.a, "SELECT count(*) FROM changes");

    sim_kill(s.a);
    sim_remove_database(s.a);
    sim_start(s.a);
    time_to_subnet_up(s.a);
    scene_assert_led_by(s.a);
    assert_true(sim_sql_int(s.a, "SELECT count(*) FROM changes") >= changes);
    assert_int_equal(copies_kept_aside(s.b), 0);
}

static void a_master_whose_disk_fails_hands_over_and_stays_standby(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_set_disk(s.a, DISK_FAILING);
    fabric_unlink(s.sim->fabric, "leaf3", 3);
    time_to_subnet_up(s.b);
    sim_run(s.sim, SECONDS(60));
    assert_ptr_equal(sim_master(s.sim), s.b);
    sim_assert_healthy(s.sim);
    sim_set_disk(s.a, DISK_SOUND);
    sim_run(s.sim, SECONDS(60));
    scene_assert_led_by(s.a);
}

static void a_takeover_keeps_the_replicated_policy_until_a_reload(void **state)
{
    static const char *const red = "SELECT count(*) FROM pkeys WHERE pkey & 0x7fff = 0x10";
    struct scene s = scene_up(*state, NULL);

    sim_set_partitions(s.a, "Default=0x7fff, ipoib: ALL=full;\nred=0x10: ALL_CAS=full;");
    sim_reload(s.a);
    sim_settle(s.sim);
    sim_run(s.sim, SECONDS(30));
    assert_int_equal(sim_logged(s.sim, "differs from that in force"), 2);
    sim_reload(s.b); /* On a standby it is not a wish to change the subnet later. */
    sim_settle(s.sim);

    sim_mark(s.sim);
    sim_kill(s.a);
    scene_assert_led_by(s.b);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_int_equal(sim_sql_int(s.b, "%s", red), 6);
    sim_set_partitions(s.b, "Default=0x7fff, ipoib: ALL=full;");
    sim_reload(s.b);
    scene_assert_led_by(s.b);
    assert_int_equal(sim_sql_int(s.b, "%s", red), 0);
}

static void remembered_indices_shared_mlids_and_cc_counts_carry_over(void **state)
{
    static const char *const memory =
        "SELECT (SELECT group_concat(mlid) FROM (SELECT mlid FROM mcast_groups ORDER BY mgid)), "
        "(SELECT group_concat(timeouts) FROM cc_ports WHERE unavailable)";
    static const char *const blue = "SELECT DISTINCT idx FROM pkeys WHERE pkey = 0x8020";
    struct scene s = scene_new(*state, EVERYTHING);

    fabric_device(s.sim->fabric, "host6")->congestion_control = IGNORED;
    sim_set_partitions(s.a, "Default=0x7fff, ipoib: ALL=full; r=0x10: ALL=full; b=0x20: ALL=full;");
    sim_start(s.a);
    sim_start(s.b);
    sim_run(s.sim, SECONDS(120));
    assert_int_equal(sim_sql_int(s.a, "%s", blue), 2);
    sim_set_partitions(s.a, "Default=0x7fff, ipoib: ALL=full;");
    sim_reload(s.a);
    assert_int_equal(sim_join(s.sim, "host2", "ff12:601b:ffff::1:ff00:2"), 0);
    assert_int_equal(sim_join(s.sim, "host4", "ff12:601b:ffff::1:ff00:4"), 0);
    sim_settle(s.sim);
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) - count(DISTINCT mlid) FROM mcast_groups"),
                     1);
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) FROM cc_ports WHERE unavailable"), 1);
    char *before = xstrdup(sim_sql(s.a, "%s", memory));

    sim_mark(s.sim);
    sim_kill(s.a);
    scene_assert_led_by(s.b);
    scene_assert_nothing_reprogrammed(s.sim, 1);
    assert_string_equal(sim_sql(s.b, "%s", memory), before);
    assert_int_equal(fabric_device(s.sim->fabric, "host6")->n_gets < 4, true);
    free(before);
    sim_set_partitions(s.b, "Default=0x7fff, ipoib: ALL=full; b=0x20: ALL=full;");
    sim_reload(s.b);
    sim_settle(s.sim);
    assert_int_equal(sim_sql_int(s.b, "%s", blue), 2);
}

static void after_a_split_the_loser_is_seeded_and_its_rows_are_kept_aside(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (unsigned connection_too = 0; connection_too < 2; connection_too++) {
        sim_mark(s.sim);
        sim_set_connection(s.sim, connection_too ? SIM_CONNECTION_CLOSED : SIM_CONNECTION_UP);
        fabric_unlink(s.sim->fabric, "leaf2", 3);
        fabric_unlink(s.sim->fabric, "leaf2", 4);
        sim_run(s.sim, SECONDS(20));
        assert_true(sm_state(s.a->core) == IB_SM_MASTER && sm_state(s.b->core) == IB_SM_MASTER);
        assert_int_equal(sim_join(s.sim, "host4", "ff12:401b:ffff::1"), 0);
        assert_int_equal(sim_join(s.sim, "host5", "ff12:401b:ffff::2"), 0);

        sim_set_connection(s.sim, SIM_CONNECTION_UP);
        fabric_link(s.sim->fabric, "leaf2", 3, "spine1", 2);
        fabric_link(s.sim->fabric, "leaf2", 4, "spine2", 2);
        sim_run(s.sim, SECONDS(30));
        scene_assert_led_by(s.a);
        assert_true(s.b->pair.in_step);
        assert_int_equal(copies_kept_aside(s.b), connection_too + 1);
        assert_int_equal(copies_kept_aside(s.a), 0);
    }
}

static void a_change_that_only_the_diverged_partner_knew_of_is_found(void **state)
{
    struct scene s = scene_up(*state, "scrub_rate 0");

    fabric_unlink(s.sim->fabric, "leaf3", 2);
    sim_settle(s.sim);
    sim_kill(s.a);
    sim_kill(s.b);
    s.sim->fabric->weather.trap_loss = 1000;
    fabric_link(s.sim->fabric, "leaf3", 2, "host6", 1);
    sim_run(s.sim, SECONDS(5));
    sim_mark(s.sim);
    sim_start(s.b);
    sim_run_until(s.sim, s.sim->fabric->counters.all_sets > 0); /* It clears PortStateChange. */
    sim_freeze(s.b);
    sim_run(s.sim, MILLISECONDS(10));
    sim_kill(s.b);
    sim_start(s.a);
    sim_run(s.sim, SECONDS(30));
    assert_int_equal(port_get(fabric_end_port(s.sim->fabric, "host6"), PI_STATE), IB_INIT);
    sim_start(s.b);
    sim_run(s.sim, SECONDS(30));
    assert_int_equal(copies_kept_aside(s.b), 1);
    scene_assert_led_by(s.a);
}

static void a_rolling_upgrade_to_a_new_schema_reprograms_nothing(void **state)
{
    static const struct embedded_file next_schema[] = {
        {"test", "CREATE TABLE novelty(id INTEGER PRIMARY KEY) STRICT;"}, {NULL, NULL}};
    struct scene s = scene_up(*state, NULL);

    sim_stop(s.b);
    sim_run_until(s.sim, s.b->life == SIM_DEAD);
    s.b->migrations = s.a->migrations = next_schema;
    sim_start(s.b);
    sim_settle(s.sim);
    assert_int_equal(sim_join(s.sim, "host6", SCENE_GROUP), 0);
    sim_settle(s.sim);
    fabric_describe(s.sim->fabric, "host6", "renamed"); /* So the last snapshot is out of date. */
    sim_run_until(s.sim, !s.a->pair.ready_for_handover);

    sim_mark(s.sim);
    sim_stop(s.a);
    time_to_subnet_up(s.b);
    sim_run_until(s.sim, s.a->life == SIM_DEAD);
    sim_start(s.a);
    time_to_subnet_up(s.a);
    sim_settle(s.sim);
    assert_ptr_equal(sim_master(s.sim), s.a);
    assert_true(s.b->pair.in_step);
    scene_assert_nothing_reprogrammed(s.sim, 2);
    assert_int_equal(sim_logged(s.sim, WHOLE_READ), 0);
    assert_null(fabric_check(s.a->port));
}

static void fifty_failovers_leave_the_two_databases_equal(void **state)
{
    struct scene s = scene_up(*state, NULL);
    char mgid[48];

    for (unsigned round = 1; round <= 25; round++) {
        snprintf(mgid, sizeof(mgid), "ff12:401b:ffff::%u", round);
        assert_int_equal(sim_join(s.sim, "host6", mgid), 0);
        sim_settle(s.sim);
        sim_mark(s.sim);
        (round % 2 ? sim_cut_power : sim_stop)(s.a);
        time_to_subnet_up(s.b);
        sim_settle(s.sim);
        sim_start(s.a);
        time_to_subnet_up(s.a);
        sim_settle(s.sim);
        scene_assert_nothing_reprogrammed(s.sim, 2);
        assert_int_equal(sim_logged(s.sim, WHOLE_READ) + sim_logged(s.sim, "seeding"), 0);
    }
    scene_assert_led_by(s.a);
    assert_true(s.b->pair.in_step);
}

static void reloading_one_side_after_the_other_warns_of_nothing(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (unsigned key = 1; key <= 2; key++) {
        struct sim_sm *order[] = {key == 1 ? s.a : s.b, key == 1 ? s.b : s.a};
        char *text = xasprintf("Default=0x7fff, ipoib: ALL=full;\nred=%u: ALL_CAS=full;", key);

        for (size_t i = 0; i < COUNT_OF(order); i++) {
            sim_set_partitions(order[i], text);
            sim_reload(order[i]);
            sim_run(s.sim, SECONDS(i ? 40 : 10));
        }
        free(text);
    }
    assert_int_equal(sim_logged(s.sim, "in force"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_killed_master_is_replaced_within_a_second_and_nothing_is_reprogrammed),
        sim_test(a_frozen_master_is_replaced_and_writes_nothing_when_it_wakes),
        sim_test(a_master_whose_owner_is_stuck_is_replaced),
        sim_test(a_master_that_routes_or_waits_for_its_disk_is_not_replaced),
        sim_test(losing_only_the_replication_connection_causes_no_takeover),
        sim_test(a_takeover_does_not_use_the_rows_loaded_at_a_false_alarm),
        sim_test(a_standby_that_was_cut_off_verifies_everything),
        sim_test(cutting_the_masters_cable_moves_the_subnet_and_loses_no_join),
        sim_test(cutting_the_standbys_cable_changes_no_role),
        sim_test(losing_a_cable_on_the_standbys_route_changes_no_role),
        sim_test(sigterm_hands_over_and_a_returning_higher_sm_catches_up_first),
        sim_test(a_master_that_is_restarted_at_once_loses_nothing),
        sim_test(a_master_that_lost_its_database_starts_from_the_standbys_copy),
        sim_test(a_master_whose_disk_fails_hands_over_and_stays_standby),
        sim_test(a_takeover_keeps_the_replicated_policy_until_a_reload),
        sim_test(remembered_indices_shared_mlids_and_cc_counts_carry_over),
        sim_test(after_a_split_the_loser_is_seeded_and_its_rows_are_kept_aside),
        sim_test(a_change_that_only_the_diverged_partner_knew_of_is_found),
        sim_test(a_rolling_upgrade_to_a_new_schema_reprograms_nothing),
        sim_test(fifty_failovers_leave_the_two_databases_equal),
        sim_test(reloading_one_side_after_the_other_warns_of_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
