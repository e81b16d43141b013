/* A file or a line that is missing never reconfigures a live subnet. */
#include "support/ha_scene.h"
#include "support/sa_client.h"
#include "support/smq.h"

#include <infiniband/umad_sm.h>

#define CLOSED "Default=0x7fff, ipoib: ALL=limited, SELF=full;\n"
#define RED "red=0x10: @5=full;\n"
#define OPEN "Default=0x7fff, ipoib: ALL=full;\n"
#define SITE "subnet_prefix 0xfec0000000000007\nlmc 1\nrouting_engine updn\n"
#define SITE_PREFIX UINT64_C(0xfec0000000000007)
#define DRAIN_FILE "/etc/sqlsm/drain.conf"

static struct device_port *host5(const struct sim *sim)
{
    return fabric_end_port(sim->fabric, "host5");
}

static void assert_keys(const struct sim *sim, unsigned first, unsigned second)
{
    assert_int_equal(port_pkey(host5(sim), 0), first);
    assert_int_equal(port_pkey(host5(sim), 1), second);
}

static int64_t holds(struct sim_sm *sm, const char *words)
{
    return sim_sql_int(
        sm, "SELECT count(*) FROM notes WHERE kind LIKE '%%_held' AND text LIKE '%%%s%%'", words);
}

static void reload(struct sim_sm *sm)
{
    sim_reload(sm);
    sim_settle(sm->sim);
}

static void restart(struct sim_sm *sm)
{
    if (sm->life != SIM_DEAD)
        sim_kill(sm);
    sim_mark(sm->sim);
    sim_start(sm);
    sim_settle(sm->sim);
}

static void start_afresh(struct sim_sm *sm)
{
    sim_kill(sm);
    sim_remove_database(sm);
    restart(sm);
}

static void restore(struct sim_sm *sm)
{
    sim_kill(sm);
    sim_restore(sm, "backup");
    restart(sm);
}

/* A service manager starts it again, and that must end the same way. */
static void assert_refuses(struct sim_sm *sm, const char *words)
{
    for (unsigned attempt = 0; attempt < 2; attempt++) {
        const struct fabric_counters *counters = &sm->sim->fabric->counters;

        assert_int_equal(sm->reached[SM_FAILED], 1);
        assert_int_equal(sim_logged(sm->sim, words), 1);
        assert_int_equal(counters->all_sets, counters->sets[UMAD_SM_ATTR_SWITCH_INFO]);
        restart(sm);
    }
}

static void assert_site_is_held(struct sim_sm *sm)
{
    assert_int_equal(port_get(host5(sm->sim), PI_GID_PREFIX), SITE_PREFIX);
    assert_int_equal(port_get(host5(sm->sim), PI_LMC), 1);
    assert_int_equal(holds(sm, "`subnet_prefix 0xfec0000000000007`, and /etc/sqlsm.conf"), 1);
    assert_int_equal(holds(sm, "`lmc 0` to change"), 1);
    sim_assert_healthy(sm->sim);
}

static void a_first_start_without_the_partitions_refuses_until_they_are_written(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, CLOSED RED);

    sim_set_partitions(sm, NULL);
    start_afresh(sm);
    assert_refuses(sm, SIM_PARTITIONS " is missing, but the subnet has partitions: 8 of");
    assert_int_equal(sim_logged(sim, SIM_PARTITIONS " is missing: every port will be"), 1);
    assert_int_equal(sim_logged(sim, "would lose 1 P_Keys and gain 8"), 1);
    assert_keys(sim, 0x7fff, 0x8010);
    sim_set_partitions(sm, "# to do\n");
    restart(sm);
    assert_refuses(sm, SIM_PARTITIONS " is empty");
    sim_set_partitions(sm, OPEN);
    restart(sm);
    assert_keys(sim, 0xffff, 0);
    sim_assert_healthy(sim);
}

static void a_partitions_file_that_is_cut_short_strips_no_key(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_set_partitions(sm, CLOSED "red=0x10: SELF, ALL_CAS=full;\n");
    restart(sm);
    sim_set_partitions(sm, CLOSED "red=0x10: SELF,");
    reload(sm);
    assert_keys(sim, 0x7fff, 0x8010);
    assert_int_equal(holds(sm, "cut short"), 1);
    sim_set_partitions(sm, CLOSED "red=0x10: SELF;");
    reload(sm);
    assert_keys(sim, 0x7fff, 0);
    assert_int_equal(holds(sm, ""), 0);
}

static void a_plain_subnet_comes_up_with_no_files(void **state)
{
    struct sim_sm *sm = small_cluster(*state, NULL, NULL);

    start_afresh(sm);
    sim_assert_healthy(*state);
    assert_int_equal(holds(sm, ""), 0);
}

static void a_first_start_keeps_the_live_prefix_and_lmc(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, SITE, NULL);
    unsigned lid = fabric_lid(sim->fabric, "host5");

    sim_set_options(sm, NULL);
    start_afresh(sm);
    assert_site_is_held(sm);
    assert_int_equal(fabric_lid(sim->fabric, "host5"), lid);
    assert_contains(smq_ok(sm->db_path, "smq --csv problems"), "critical,policy_held,subnet");
}

static void deleted_lines_are_held_until_they_are_written_again(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, SITE, NULL);

    sim_set_options(sm, NULL);
    reload(sm);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    restart(sm);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_site_is_held(sm);
    assert_int_equal(holds(sm, "`routing_engine updn`"), 1);
    sim_set_options(sm, "subnet_prefix 0xfec0000000000007\nlmc 0\nrouting_engine auto");
    reload(sm);
    assert_int_equal(port_get(host5(sim), PI_LMC), 0);
    assert_int_equal(holds(sm, ""), 0);
}

static void a_restore_keeps_what_is_live_rather_than_what_the_backup_says(void **state)
{
    struct sim_sm *sm = small_cluster(*state, "lmc 2\nrouting_engine updn", NULL);

    sim_back_up(sm, "backup");
    sim_set_options(sm, SITE);
    reload(sm);
    sim_set_options(sm, NULL);
    restore(sm);
    assert_site_is_held(sm);
    assert_string_equal(sim_sql(sm, "SELECT routing_engine FROM fabric"), "updn");
}

static void a_restore_refuses_to_lose_other_options(void **state)
{
    struct sim_sm *sm = small_cluster(*state, "qos TRUE\ndrain_file /drain", NULL);

    sim_set_file(sm, "/drain", "switch spine1");
    reload(sm);
    sim_back_up(sm, "backup");
    sim_set_options(sm, NULL);
    sim_set_file(sm, DRAIN_FILE, "# A sample.\n");
    restore(sm);
    assert_refuses(sm, "last ran with `qos TRUE`, `drain_file /drain`, and /etc/sqlsm.conf");
}

static void a_restore_without_the_partitions_grants_no_revoked_key(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, CLOSED RED);

    sim_back_up(sm, "backup");
    set_partitions(sm, CLOSED);
    reload(sm);
    sim_set_partitions(sm, NULL);
    restore(sm);
    assert_refuses(sm, "may grant keys that have since been revoked");
    set_partitions(sm, CLOSED);
    restart(sm);
    assert_keys(sim, 0x7fff, 0);
    sim_assert_healthy(sim);
}

static void a_backup_from_before_the_partitions_strips_no_key(void **state)
{
    struct sim_sm *sm = small_cluster(*state, NULL, NULL);

    sim_back_up(sm, "backup");
    set_partitions(sm, CLOSED RED);
    reload(sm);
    sim_set_partitions(sm, NULL);
    restore(sm);
    assert_refuses(sm, "the subnet has partitions");
    assert_keys(*state, 0x7fff, 0x8010);
}

static void assert_drained(struct sim_sm *sm, bool drained)
{
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM known_nodes WHERE drained"), drained);
    assert_int_equal(holds(sm, DRAIN_FILE " is %, but drains from a file are in force"), drained);
}

static void drains_outlast_their_file_until_it_says_otherwise(void **state)
{
    struct sim_sm *sm = small_cluster(*state, NULL, NULL);

    sim_set_file(sm, DRAIN_FILE, "switch spine1");
    reload(sm);
    sim_back_up(sm, "backup");
    sim_set_file(sm, DRAIN_FILE, NULL);
    reload(sm);
    assert_drained(sm, true);
    restart(sm);
    assert_drained(sm, true);
    sim_set_file(sm, DRAIN_FILE, "# A sample.\n");
    restore(sm);
    assert_drained(sm, true);
    restart(sm);
    assert_drained(sm, true);
    sim_set_file(sm, DRAIN_FILE, "# none\n");
    reload(sm);
    assert_drained(sm, false);
}

static void a_standby_without_the_files_changes_nothing_at_a_takeover_or_after(void **state)
{
    struct sim *sim = *state;
    struct scene s = scene_up(sim, NULL);

    sim_set_options(s.a, "sm_priority 10\n" SITE);
    set_partitions(s.a, CLOSED RED);
    sim_set_file(s.a, DRAIN_FILE, "switch spine1");
    reload(s.a);
    sim_kill(s.a);
    sim_run(sim, SECONDS(10));
    scene_assert_led_by(s.b);
    reload(s.b);
    restart(s.b);
    assert_site_is_held(s.b);
    assert_drained(s.b, true);
    assert_keys(sim, 0x7fff, 0x8010);
}

static void a_standby_that_missed_a_change_does_not_undo_it(void **state)
{
    struct sim *sim = *state;
    struct scene s = scene_up(sim, NULL);

    set_partitions(s.a, CLOSED RED);
    reload(s.a);
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    sim_run(sim, SECONDS(10));
    sim_set_options(s.a, "sm_priority 10\n" SITE);
    set_partitions(s.a, CLOSED);
    reload(s.a);
    sim_kill(s.a);
    sim_run(sim, SECONDS(60));
    scene_assert_led_by(s.b);
    assert_site_is_held(s.b);
    assert_keys(sim, 0x7fff, 0);
    assert_int_equal(holds(s.b, "it keeps P_Keys"), 1);
    assert_contains(smq_ok(s.b->db_path, "smq --csv problems"), "critical,keys_held,host5/1");

    restart(s.b);
    fabric_reboot(sim->fabric, "host5");
    sim_settle(sim);
    assert_keys(sim, 0x7fff, 0);
    set_partitions(s.b, CLOSED "blue=0x20: @5;");
    reload(s.b);
    assert_int_equal(port_pkey(host5(sim), 2), 0x20);
    assert_int_equal(holds(s.b, "it keeps P_Keys"), 0);
}

/* The disk fails once the rows are loaded, and before anything has been decided. */
static void lead_without_a_disk(struct sim_sm *sm)
{
    sim_run_until(sm->sim, sim_logged(sm->sim, "reading the whole subnet"));
    sim_set_disk(sm, DISK_FAILING);
    sim_run(sm->sim, SECONDS(30));
    assert_int_equal(sim_logged(sm->sim, "the database cannot be written"), 1);
}

static void a_restore_on_a_failing_disk_undoes_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, CLOSED RED);

    sim_back_up(sm, "backup");
    sim_set_options(sm, SITE);
    set_partitions(sm, CLOSED);
    reload(sm);
    unsigned lid = fabric_lid(sim->fabric, "host5");

    sim_kill(sm);
    sim_restore(sm, "backup");
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_mark(sim);
    sim_start(sm);
    lead_without_a_disk(sm);
    assert_keys(sim, 0x7fff, 0);
    assert_int_equal(port_get(host5(sim), PI_GID_PREFIX), SITE_PREFIX);
    assert_int_equal(fabric_lid(sim->fabric, "host5"), lid);
    sim_set_disk(sm, DISK_SOUND);
    sim_run(sim, SECONDS(10));
    assert_keys(sim, 0x7fff, 0);
    sim_assert_healthy(sim);
}

/* host5 is off while it loses `red`, and the standby hears of neither. */
static struct scene take_over_having_missed(struct sim *sim, const char *loaded, const char *own)
{
    struct scene s = scene_up(sim, NULL);

    set_partitions(s.a, CLOSED RED "blue=0x20: @5, @6=full;");
    reload(s.a);
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    fabric_unlink(sim->fabric, "host5", 1);
    sim_run(sim, SECONDS(10));
    set_partitions(s.a, loaded);
    reload(s.a);
    if (own)
        set_partitions(s.b, own);
    reload(s.b);
    sim_kill(s.a);
    sim_run(sim, SECONDS(60));
    fabric_link(sim->fabric, "host5", 1, "leaf3", 1);
    fabric_reboot(sim->fabric, "host5");
    scene_assert_led_by(s.b);
    return s;
}

static void a_host_that_was_off_gets_only_keys_that_the_standbys_file_confirms(void **state)
{
    const char *current = CLOSED "blue=0x20: @5, @6=full;";
    struct scene s = take_over_having_missed(*state, current, current);

    assert_keys(*state, 0x7fff, 0);
    assert_int_equal(port_pkey(host5(*state), 2), 0x20);
    assert_contains(smq_ok(s.b->db_path, "smq --csv problems"), "critical,keys_held,host5/1");
    reload(s.b);
    assert_int_equal(holds(s.b, ""), 0);
}

static void a_host_that_was_off_gets_no_tenants_key_from_a_policy_known_to_be_old(void **state)
{
    struct scene s = take_over_having_missed(*state, CLOSED, NULL);

    assert_keys(*state, 0x7fff, 0);
    assert_int_equal(port_pkey(host5(*state), 2), 0);
    assert_int_equal(holds(s.b, "P_Keys are withheld"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_first_start_without_the_partitions_refuses_until_they_are_written),
        sim_test(a_partitions_file_that_is_cut_short_strips_no_key),
        sim_test(a_plain_subnet_comes_up_with_no_files),
        sim_test(a_first_start_keeps_the_live_prefix_and_lmc),
        sim_test(deleted_lines_are_held_until_they_are_written_again),
        sim_test(a_restore_keeps_what_is_live_rather_than_what_the_backup_says),
        sim_test(a_restore_refuses_to_lose_other_options),
        sim_test(a_restore_without_the_partitions_grants_no_revoked_key),
        sim_test(a_backup_from_before_the_partitions_strips_no_key),
        sim_test(drains_outlast_their_file_until_it_says_otherwise),
        sim_test(a_standby_without_the_files_changes_nothing_at_a_takeover_or_after),
        sim_test(a_standby_that_missed_a_change_does_not_undo_it),
        sim_test(a_restore_on_a_failing_disk_undoes_nothing),
        sim_test(a_host_that_was_off_gets_only_keys_that_the_standbys_file_confirms),
        sim_test(a_host_that_was_off_gets_no_tenants_key_from_a_policy_known_to_be_old),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
