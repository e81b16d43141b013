/* What an auditor asks: who was in a partition, who could talk to whom, and on whose word. */
#include "sim/sim.h"
#include "sqlsm/store/store.h"
#include "support/ha_scene.h"
#include "support/smq.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#define CLOSED "Default=0x7fff: ALL=limited; "

static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 2, 3);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "scrub_rate 0");

    sim_set_partitions(sm, CLOSED);
    sim_start(sm);
    sim_settle(sim);
    return sm;
}

static int64_t last_change(struct sim_sm *sm)
{
    return sim_sql_int(sm, "SELECT max(id) FROM changes");
}

/* @N in the rules stands for hostN's port. Returns the change that put them in force. */
static int64_t load(struct sim_sm *sm, const char *rules)
{
    char *text = xstrdup(CLOSED);

    for (const char *at = rules; *at; at++) {
        char *before = text, host[] = {'h', 'o', 's', 't', at[1], '\0'};

        if (*at == '@' && at++)
            text = xasprintf("%s%#" PRIx64, before, fabric_guid(sm->sim->fabric, host));
        else
            text = xasprintf("%s%c", before, *at);
        free(before);
    }
    sim_set_partitions(sm, text);
    free(text);
    sim_reload(sm);
    sim_settle(sm->sim);
    return sim_sql_int(sm, "SELECT change FROM policy WHERE kind = 'partitions'");
}

static void rename_host(struct sim *sim, const char *host, const char *name)
{
    fabric_describe(sim->fabric, host, name);
    sim_settle(sim);
}

static void unplug_host4(struct sim *sim)
{
    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
}

static void plug_in_host4(struct sim *sim)
{
    fabric_link(sim->fabric, "host4", 1, "leaf2", 1);
    sim_settle(sim);
}

/* Some columns of a report, with "|" between them. */
static const char *columns_of(struct sim_sm *sm, const char *report, const char *columns)
{
    return smq_ok(sm->db_path,
                  "smq --csv %s >report.csv && sqlite3 :memory: '.import --csv report.csv report' "
                  "'SELECT %s FROM report'",
                  report, columns);
}

static PRINTF_LIKE(2, 3) void assert_text(const char *got, const char *format, ...)
{
    char wanted[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(wanted, sizeof(wanted), format, arguments);
    va_end(arguments);
    assert_string_equal(got, wanted);
}

static void prune_all_but_the_audit_trail(struct sim_sm *sm)
{
    struct store_limits limits = {.history_max_days = 1};
    struct store *store;
    char *error = NULL;

    sim_kill(sm);
    assert_int_equal(store_open(sm->db_path, NULL, NULL, &store, &error), 0);
    while (store_tidy(store, &limits, sim_now_at_ms(sm->sim) + 3 * INT64_C(86400000)))
        ;
    store_close(store);
    assert_contains(smq_shell(sm->db_path, "smq --at 2 nodes").err, "pruned");
}

static void a_member_has_the_name_of_its_time_even_when_retired_and_pruned(void **state)
{
    static const char wanted[] = "host3|1| by uid 0\nhost4|1| to rack7\nrack7|1|ed: rack7\n";
    static const char columns[] = "node, \"to\" > \"from\", substr(ended_by, -9)";
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    load(sm, "red=0x10: @3=full, @4=full;");
    int64_t left = load(sm, "red=0x10: @4=full;");

    rename_host(sim, "host3", "innocent");
    rename_host(sim, "host4", "rack7");
    assert_contains(smq_ok(sm->db_path, "smq show %" PRId64 " innocent", left), " host3  ");
    unplug_host4(sim);
    sim_set_file(sm, "/etc/sqlsm/drain.conf", "retire rack7\n");
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(columns_of(sm, "members red", columns), wanted);
    assert_contains(smq_ok(sm->db_path, "smq members red"), "goes on; renamed: host4 to rack7");
    fabric_unlink(sim->fabric, "leaf2", 4);
    sim_settle(sim);
    prune_all_but_the_audit_trail(sm);
    assert_string_equal(columns_of(sm, "members red", columns), wanted);
    assert_string_equal(columns_of(sm, "peers rack7", "node, peer, partition"),
                        "host4|host1|Default\nhost4|host3|red\nrack7|host1|Default\n");
}

static void a_factory_description_at_boot_is_no_new_name(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    load(sm, "red=0x10: @3=full;");
    rename_host(sim, "host3", "MT4123 ConnectX6   Mellanox Technologies");
    rename_host(sim, "host3", "host3");
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM name_history WHERE name = 'host3'"), 2);
    assert_string_equal(columns_of(sm, "members red", "node, \"to\""), "host3|\n");
}

static void assert_loads_are_cited(struct sim *sim, const char *red)
{
    struct sim_sm *sm = bring_up(sim);
    char *without = xasprintf("%s: @3=full;", red), *with = xasprintf("%s: @3=full, @4;", red);
    char *without_more = xasprintf("%s blue=0x20: @5;", without);
    char *with_more = xasprintf("%s blue=0x20: @6;", with);
    int64_t founded = load(sm, without);

    unplug_host4(sim);
    int64_t granted = load(sm, with);

    load(sm, with_more);
    plug_in_host4(sim);
    int64_t returned = last_change(sm);

    unplug_host4(sim);
    int64_t revoked = load(sm, without);

    load(sm, without_more);
    plug_in_host4(sim);
    assert_text(columns_of(sm, "members red", "node, load_change, end_load_change"),
                "host3|%" PRId64 "|\nhost4|%" PRId64 "|%" PRId64 "\n", founded, granted, revoked);
    assert_text(columns_of(sm, "peers host3 | grep -v Default",
                           "peer, from_change, load_change, end_load_change"),
                "host4|%" PRId64 "|%" PRId64 "|%" PRId64 "\n", returned, granted, revoked);
    free(without);
    free(with);
    free(without_more);
    free(with_more);
}

static void the_loads_cited_are_those_that_granted_and_revoked(void **state)
{
    assert_loads_are_cited(*state, "red=0x10");
}

static void so_they_are_for_a_key_that_the_sm_chose(void **state)
{
    assert_loads_are_cited(*state, "red");
}

static void peers_are_those_that_the_sa_gave_a_path_to_at_each_change(void **state)
{
    static const char *const policies[] = {
        "red=0x10: @2=full, @3, @4; blue=0x20: @5=full, @6=full;",
        "red=0x10: @2, @3, @4=full; blue=0x20: @3, @5=full, @6;",
        "blue=0x20: @3=full, @6;",
        "",
    };
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    char reachable[COUNT_OF(policies)][64] = {0};
    int64_t changes[COUNT_OF(policies)];

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        changes[i] = load(sm, policies[i]);
        for (char peer[] = "host1"; peer[4] <= '6'; peer[4]++)
            if (peer[4] != '3' && sim_path(sim, "host3", peer, 0)->status == 0)
                snprintf(strchr(reachable[i], '\0'), sizeof("hostN\n"), "%s\n", peer);
    }
    assert_string_equal(reachable[1], "host1\nhost4\nhost5\n");
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        assert_string_equal(smq_ok(sm->db_path,
                                   "smq --csv --no-header peers host3 --from %" PRId64
                                   " --to %" PRId64 " | cut -d, -f4 | sort -u",
                                   changes[i], changes[i]),
                            reachable[i]);
}

static void a_name_covers_each_adapter_that_had_it_and_a_guid_only_one(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    rename_host(sim, "host3", "gpu7 mlx5_0");
    load(sm, "red=0x10: @3=full, @5=full; blue=0x20: @4=full, @6=full;");
    rename_host(sim, "host3", "spare");
    rename_host(sim, "host4", "gpu7 mlx5_0");
    char *by_guid =
        xasprintf("peers %#" PRIx64 " | grep -v Default", fabric_guid(sim->fabric, "host4"));

    assert_string_equal(columns_of(sm, "peers gpu7 | grep -v Default", "node, peer"),
                        "gpu7 mlx5_0|host5\nhost4|host6\ngpu7 mlx5_0|host6\n");
    assert_string_equal(columns_of(sm, by_guid, "node, peer"), "host4|host6\ngpu7 mlx5_0|host6\n");
    free(by_guid);
}

static void a_date_in_to_includes_its_day_and_the_future_is_refused(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    const char *db = sm->db_path;

    load(sm, "red=0x10: @3=full;");
    char *day = xstrdup(sim_sql(sm, "SELECT substr(max(at), 1, 10) FROM changes"));

    assert_contains(smq_ok(db, "smq members red --from %s --to %s", day, day), "host3");
    assert_lacks(smq_ok(db, "smq members red --to %sT00:00", day), "host3");
    assert_contains(smq_ok(db, "smq diff 1 %s", day), "partition_members");
    assert_contains(smq_ok(db, "smq members red --to $(date -u +%%F)"), "host3");
    free(day);
    for (const char *const *question =
             (const char *const[]){"nodes --at", "members red --from", "peers host3 --to",
                                   "log --since", "diff", NULL};
         *question; question++) {
        struct smq_result result = smq_shell(db, "smq %s 2999-01-01T10:00", *question);

        assert_contains(result.err, "is in the future: it is now 2");
        assert_int_equal(result.code, 1);
    }
}

static void what_a_restore_lost_is_marked_as_not_known(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    const char *db = sm->db_path;

    load(sm, "red=0x10: @3=full;");
    char *saved = xstrdup(sim_sql(sm, "SELECT max(at) FROM changes"));

    sim_back_up(sm, "last-night");
    sim_run(sim, SECONDS(60));
    load(sm, "red=0x10: @3=full, @4=full;");
    int64_t lost = sim_now_at_ms(sim) / 1000;

    load(sm, "red=0x10: @3=full;");
    sim_kill(sm);
    sim_restore(sm, "last-night");
    sim_start(sm);
    sim_settle(sim);
    struct smq_result result = smq_shell(db, "smq --at @%" PRId64 " partitions", lost);

    assert_contains(result.err, "is not known");
    assert_int_equal(result.code, 1);
    assert_contains(smq_ok(db, "smq --at %s partitions && smq --at now nodes", saved), "red");
    for (unsigned leaf = 0; leaf < 2; leaf++) {
        fabric_unlink(sim->fabric, leaf ? "leaf2" : "leaf1", 4);
        sim_settle(sim);
    }
    prune_all_but_the_audit_trail(sm);
    assert_contains(
        smq_shell(db, "smq --csv members red --from @%" PRId64 " --to @%" PRId64, lost, lost).out,
        ",not known,");
    assert_contains(smq_ok(db, "smq --csv peers host3"), saved);
    assert_lacks(smq_ok(db, "smq members red --to %s && smq members red --from now", saved),
                 "not known");
    free(saved);
}

static void the_time_of_another_manager_is_a_gap_but_a_restart_is_none(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    rename_host(sim, "host3", "x; another manager has been at work");
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM gaps"), 0);
    sim_kill(sm);
    struct foreign_sm *other = foreign_sm_start(sm->port, IB_SM_MASTER, 0);

    foreign_sm_sweep(other);
    foreign_sm_stop(other);
    sim_start(sm);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM gaps"), 1);
}

static void a_reboot_that_is_noticed_first_hides_no_gap(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    sim_kill(sm);
    struct foreign_sm *other = foreign_sm_start(sm->port, IB_SM_MASTER, 0);

    foreign_sm_sweep(other);
    foreign_sm_stop(other);
    fabric_reboot(sim->fabric, "leaf1");
    fabric_reboot(sim->fabric, "spine1");
    fabric_reboot(sim->fabric, "spine2");
    sim_run(sim, SECONDS(30));
    sim_start(sm);
    sim_settle(sim);
    assert_contains(sim_sql(sm, "SELECT cause FROM gaps"), "switch rebooted: leaf1");
}

static void a_takeover_is_a_gap_only_if_something_was_missed(void **state)
{
    struct sim *sim = *state;
    struct scene s = scene_up(sim, NULL);

    sim_kill(s.a);
    scene_assert_led_by(s.b);
    sim_start(s.a);
    scene_assert_led_by(s.a);
    assert_int_equal(sim_sql_int(s.b, "SELECT count(*) FROM gaps"), 0);
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    sim_run(sim, SECONDS(10));
    sim_kill(s.a);
    sim_run(sim, SECONDS(60));
    assert_contains(sim_sql(s.b, "SELECT cause FROM gaps"), "the last master may have done more");
}

static void another_managers_work_is_a_gap_to_a_standby_in_step_too(void **state)
{
    struct sim *sim = *state;
    struct scene s = scene_up(sim, NULL);

    sim_kill(s.a);
    struct foreign_sm *other =
        foreign_sm_start(fabric_end_port(sim->fabric, "host6"), IB_SM_MASTER, 0);

    foreign_sm_sweep(other);
    foreign_sm_stop(other);
    sim_run(sim, SECONDS(60));
    assert_contains(sim_sql(s.b, "SELECT cause FROM gaps"), "takeover from");
}

static void what_came_before_the_history_is_not_known(void **state)
{
    struct sim_sm *sm = bring_up(*state);
    const char *db = sm->db_path;

    assert_contains(smq_ok(db, "smq --csv members Default --to 2001-01-01"), ",not known,,20");
    assert_contains(smq_ok(db, "smq --csv peers host3 --to 2001-01-01"), "history begins: cold");
    assert_lacks(smq_ok(db, "smq members Default --from 2001-01-01"), "not known");
}

static void assert_path(struct sim_sm *sm, const char *to, const char *note)
{
    assert_int_equal(sim_path(sm->sim, "host2", to, 0)->status != 0,
                     strstr(note, "BROKEN") != NULL);
    assert_contains(smq_ok(sm->db_path, "smq path host2 %s", to), note);
}

static void use_qos_level(struct sim_sm *sm, const char *fields)
{
    char *text = xasprintf("qos-levels\nqos-level\nname: default\n%s\nend-qos-level\n"
                           "end-qos-levels\n",
                           fields);

    sim_set_options(sm, "qos TRUE\nqos_policy_file /etc/qos\n"
                        "qos_sl2vl 0,1,0,1,0,1,15,1,0,1,0,1,0,1,0,1");
    sim_set_file(sm, "/etc/qos", text);
    free(text);
    sim_reload(sm);
    sim_settle(sm->sim);
}

static void path_agrees_with_the_sa(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    load(sm, "red=0x10: @2=full, @4; blue=0x20: @5=full;");
    assert_path(sm, "host4", "path: 100 Gb/s, MTU 4096");
    assert_path(sm, "host1", "path: 100 Gb/s");
    assert_path(sm, "host5", "BROKEN: both are limited members of each partition");
    use_qos_level(sm, "sl: 1\nmtu-limit: 4\nrate-limit: 7");
    assert_path(sm, "host4", "path: 40 Gb/s, MTU 2048");
    use_qos_level(sm, "sl: 6");
    assert_path(sm, "host4", "BROKEN: hop 1 drops SL 6");
    use_qos_level(sm, "pkey: 0x20");
    assert_path(sm, "host4", "BROKEN: the QoS policy allows no partition");
}

static void a_path_with_no_way_back_is_broken(void **state)
{
    struct sim_sm *sm = bring_up(*state);
    sqlite3 *db;

    sim_set_options(sm, "qos TRUE\nqos_ca_sl2vl 15");
    sim_reload(sm);
    sim_settle(sm->sim);
    assert_contains(smq_ok(sm->db_path, "smq path leaf1 host1"),
                    "BROKEN: on the way back, host1/1 drops SL 0");
    sim_kill(sm);
    assert_int_equal(sqlite3_open(sm->db_path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db,
                                  "DELETE FROM sl2vl_table; DELETE FROM lft_block WHERE "
                                  "node = (SELECT node FROM node WHERE description = 'leaf2')",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(db);
    assert_contains(smq_ok(sm->db_path, "smq path host1 leaf2"),
                    "BROKEN: on the way back, at leaf2: no route to lid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_member_has_the_name_of_its_time_even_when_retired_and_pruned),
        sim_test(a_factory_description_at_boot_is_no_new_name),
        sim_test(the_loads_cited_are_those_that_granted_and_revoked),
        sim_test(so_they_are_for_a_key_that_the_sm_chose),
        sim_test(peers_are_those_that_the_sa_gave_a_path_to_at_each_change),
        sim_test(a_name_covers_each_adapter_that_had_it_and_a_guid_only_one),
        sim_test(a_date_in_to_includes_its_day_and_the_future_is_refused),
        sim_test(what_a_restore_lost_is_marked_as_not_known),
        sim_test(the_time_of_another_manager_is_a_gap_but_a_restart_is_none),
        sim_test(a_reboot_that_is_noticed_first_hides_no_gap),
        sim_test(a_takeover_is_a_gap_only_if_something_was_missed),
        sim_test(another_managers_work_is_a_gap_to_a_standby_in_step_too),
        sim_test(what_came_before_the_history_is_not_known),
        sim_test(path_agrees_with_the_sa),
        sim_test(a_path_with_no_way_back_is_broken),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
