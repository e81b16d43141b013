/* smq job, as far as it needs no counters. */
#include "sqlsm/query/query.h"
#include "sqlsm/store/store.h"
#include "support/job.h"
#include "support/smq.h"

#include <inttypes.h>
#include <string.h>

#define NO_COUNTERS                                                                                \
    "unknown,no_counters,every cable,\"sqlsm-perfd had read no counters, so errors and "           \
    "congestion are not known\"\n"

static int last_change(struct sim_sm *sm)
{
    sim_settle(sm->sim);
    return (int)sim_sql_int(sm, "SELECT max(id) FROM changes");
}

static unsigned way_out(struct sim_sm *sm, const char *from, const char *host)
{
    return (unsigned)sim_sql_int(sm,
                                 "SELECT port FROM routes JOIN nodes ON guid = switch_guid "
                                 "WHERE name = '%s' AND routes.lid = %u",
                                 from, fabric_lid(sm->sim->fabric, host));
}

static void a_lost_cable_touches_only_those_who_used_it(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int start = last_change(sm);
    unsigned port = way_out(sm, "leaf2", "host5");
    char *lost =
        xasprintf("warning,lost_cable,leaf2/%u - spine%u/2,\"down, with 2 of", port, port - 2);

    assert_string_equal(job_ask(sm, "host[3,5]"), NO_COUNTERS);
    fabric_unlink(sim->fabric, "leaf2", port);
    int cut = last_change(sm);
    const char *found = job_ask(sm, "host[3,5] since=%d", start);

    assert_contains(found, lost);
    assert_contains(found, "2 of 2 routes moved");
    assert_lacks(found, "critical");
    assert_string_equal(job_ask(sm, "host[3-4] since=%d", start), NO_COUNTERS);
    assert_string_equal(job_ask(sm, "host[3,5] since=%d", cut), NO_COUNTERS);
    assert_string_equal(job_ask(sm, "host[3,5] from=%d to=%d", start, start), NO_COUNTERS);
    assert_contains(job_ask(sm, "host[3,5] since=%d limit=0", start), "notice,reroute,1 more");
    free(lost);
}

static void a_slow_cable_counts_while_it_was_slow(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int start = last_change(sm);

    port_set_speed(fabric_port(sim->fabric, "host4", 1), EDR, 1);
    int slow = last_change(sm);

    assert_string_equal(job_ask(sm, "host[2,4]"),
                        "warning,slow_cable,leaf2/2 - host4/1,\"runs at 1x EDR, 25 Gb/s, where it "
                        "has run at 100\"\n" NO_COUNTERS);
    port_set_speed(fabric_port(sim->fabric, "host4", 1), EDR, 4);
    int mended = last_change(sm);

    assert_contains(job_ask(sm, "host[2,4] since=%d", start), "slow_cable,leaf2/2 - host4/1");
    assert_contains(job_ask(sm, "host[2,4] since=%d", start), "critical,lost_port,host4/1");
    assert_contains(job_ask(sm, "host4 at=%d", slow), "slow_cable");
    assert_string_equal(job_ask(sm, "host[2,4] since=%d", mended), NO_COUNTERS);
    assert_string_equal(job_ask(sm, "host[2,3] since=%d", start), NO_COUNTERS);
}

static void hosts_overload_the_one_link_between_them(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    assert_contains(job_ask(sm, "host[1-8]"),
                    "warning,overloaded_link,leaf1/5 - spine1/1,\"16 routes leave by leaf1/5; "
                    "all-to-all traffic would need 2.3 times its rate\"\n");
    assert_string_equal(job_ask(sm, "host[1-5]"), NO_COUNTERS);
}

static void keys_that_are_lacked_or_lost_are_named(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);
    const char *form = "Default=0x7fff: ALL=limited, SELF=full; job=0x10, defmember=full: "
                       "0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 ";";
    uint64_t two = fabric_guid(sim->fabric, "host2"), three = fabric_guid(sim->fabric, "host3");
    char text[200];

    snprintf(text, sizeof(text), form, two, three, fabric_guid(sim->fabric, "host4"));
    sim_set_partitions(sm, text);
    sim_start(sm);
    int start = last_change(sm);

    assert_string_equal(job_ask(sm, "host[2-4]"), NO_COUNTERS);
    snprintf(text, sizeof(text), form, two, three, three);
    sim_set_partitions(sm, text);
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(
        job_ask(sm, "host[2-4]"),
        "critical,missing_key,host4,\"shares no partition with 2 of the other 2 hosts, unless both "
        "as limited members\"\n"
        "warning,missing_key,host4,\"lacks job 0x0010, which 2 of the 3 hosts "
        "hold\"\n" NO_COUNTERS);
    assert_contains(job_ask(sm, "host[2-4] since=%d", start), "lost_key,host4/1,\"lost job 0x0010");
    assert_string_equal(job_ask(sm, "host[2-3] since=%d", start), NO_COUNTERS);
    assert_string_equal(job_ask(sm, "host[2-4] at=%d", start), NO_COUNTERS);
}

static void a_hosts_adapters_are_one_host(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    fabric_describe(sim->fabric, "host2", "gpu07 mlx5_0");
    fabric_describe(sim->fabric, "host3", "gpu07 HCA-2");
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int start = last_change(sm);

    port_set_speed(fabric_port(sim->fabric, "spine1", 1), EDR, 1);
    sim_settle(sim);
    assert_lacks(job_ask(sm, "GPU[07],gpu07"), "spine1");
    assert_contains(job_ask(sm, "gpu07,host4"), "slow_cable,leaf1/3 - spine1/1");
    port_set_speed(fabric_port(sim->fabric, "spine1", 1), EDR, 4);
    sim_settle(sim);
    fabric_unlink(sim->fabric, "host3", 1);
    sim_settle(sim);
    assert_contains(job_ask(sm, "gpu07"),
                    "warning,lost_port,gpu07 HCA-2/1,\"not active; missing since");
    assert_contains(job_ask(sm, "gpu07 since=%d", start), "critical,lost_port,gpu07 HCA-2/1");

    fabric_add_host(sim->fabric, "spare", 1);
    fabric_describe(sim->fabric, "spare", "gpu07 HCA-2");
    fabric_link(sim->fabric, "spare", 1, "leaf2", 1);
    sim_settle(sim);
    assert_string_equal(job_ask(sm, "gpu07"), NO_COUNTERS);
}

static void prune(struct sim_sm *sm)
{
    struct store_limits limits = {.history_max_days = 1};
    struct store *store;
    char *error = NULL;

    sim_kill(sm);
    assert_int_equal(store_open(sm->db_path, NULL, NULL, &store, &error), 0);
    while (store_tidy(store, &limits, sim_now_at_ms(sm->sim) + 3 * INT64_C(86400000)))
        ;
    store_close(store);
}

static void what_history_lacks_is_said(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    int start = last_change(sm);

    assert_contains(job_ask(sm, "host[2-3] since=2025-01-01"),
                    "unknown,no_history,subnet,\"history starts");
    assert_contains(job_ask(sm, "host[4-5]"), "unknown,unknown_host,host5,");
    job_forget();
    sim_back_up(sm, "old");
    sim_kill(sm);
    assert_contains(job_ask(sm, "host2"), "no daemon is running");
    job_forget();
    sim_run(sim, SECONDS(600));
    sim_restore(sm, "old");
    sim_start(sm);
    int restored = last_change(sm);

    assert_contains(job_ask(sm, "host[2-3] since=%d", start), "history has a gap");
    assert_contains(job_ask(sm, "host[2-3] from=%d to=2026-01-01T00:05", start),
                    "history has a gap");
    assert_string_equal(job_ask(sm, "host[2-3] since=%d", restored), NO_COUNTERS);
    job_forget();
    prune(sm);
    assert_contains(job_ask(sm, "host[2-3] since=%d", start), "history has been pruned");
}

static void keys_that_an_observer_had_not_read_are_one_row(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 3);
    sim_bring_up(sim, "host1", NULL);
    struct sim_sm *observer = sim_add_sm(sim, "host6", "observe TRUE\n");

    sim_start(observer);
    sim_run(sim, SECONDS(20));
    const char *rows = job_ask(observer, "host[2-5] since=1");

    assert_contains(rows, "unknown_keys,host2/1,");
    assert_contains(rows, "nor are those of 3 more ports");
    assert_lacks(rows, "unknown_keys,host3/1,");
}

static void a_route_that_ends_early_is_critical(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    unsigned lid = fabric_lid(sim->fabric, "host3");
    struct store *store;
    const struct subnet *stored;
    char *error = NULL;

    sim_kill(sm);
    assert_int_equal(store_open(sm->db_path, NULL, NULL, &store, &error), 0);
    assert_int_equal(store_load(store, &stored), 0);
    assert_int_equal(store_begin_term(store, stored->master_guid), 0);
    struct subnet *subnet = subnet_fork(stored);
    struct port_ref spine = {subnet_find_node(subnet, fabric_device(sim->fabric, "spine1")->guid),
                             0};
    static const uint8_t ways_out[] = {IB_NO_ROUTE, 1,
                                       2}; /* None, back again, and the right one. */

    for (unsigned i = 0; i < COUNT_OF(ways_out); i++) {
        *table_edit_bytes(subnet_edit_table(subnet, spine, TABLE_LFT, 1), lid) = ways_out[i];
        struct store_change change = {subnet_snapshot(subnet), "edited", sim_now_at_ms(sim), i + 1,
                                      NULL};

        assert_int_equal(store_commit(store, &change, 1), 0);
        cow_release(change.subnet);
    }
    store_close(store);
    cow_release(subnet);
    cow_release(stored);
    int end = (int)sim_sql_int(sm, "SELECT max(id) FROM changes");

    assert_contains(job_ask(sm, "host[1-3] at=%d", end - 2),
                    "critical,broken_routes,spine1,2 of 6 routes had no entry in its table\n");
    assert_contains(job_ask(sm, "host[1-3] at=%d", end - 1), "2 of 6 routes went no further");
    assert_contains(job_ask(sm, "host[1-3] since=1"), "broken_routes,spine1,");
    assert_lacks(job_ask(sm, "host[1-3]"), "broken_routes");
    assert_lacks(job_ask(sm, "host[1-2,4] since=1"), "broken_routes");
}

static void bad_requests_are_refused(void **state)
{
    static const struct {
        const char *arguments, *error;
        int code;
    } cases[] = {
        {"'host[3-1]'", "runs backwards", 2},      {"host1 --since 1 --from 1", "not both", 2},
        {"host1 --at 1 --to 1", "not both", 2},    {"host1 --from now --to 1", "after its end", 2},
        {"host1 --limit many", "whole number", 2}, {"'nobody[1-2]'", "no host of", 1},
        {"host1,leaf1", "leaf1 is a switch", 1},   {"twin", "ambiguous", 1},
    };
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    fabric_describe(sim->fabric, "host3", "twin.a.org HCA-1");
    fabric_describe(sim->fabric, "host4", "twin.b.org HCA-1");
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct smq_result result = smq_shell(sm->db_path, "smq job %s", cases[i].arguments);

        assert_contains(result.err, cases[i].error);
        assert_int_equal(result.code, cases[i].code);
    }
    assert_string_equal(smq_ok(sm->db_path, "smq --csv job 'twin.a.org host2/1,0x%" PRIx64 "'",
                               fabric_guid(sim->fabric, "host4")),
                        "level,kind,subject,detail\n" NO_COUNTERS);
}

/* The property: at each change, the ports that the replay calls used are those that walking every
 * pair in the subnet of that time finds. */

enum { N_IN_JOB = 9, MOST_PORTS = 4096 };

static bool in_job(const struct node *node)
{
    return node->type == IB_CA && atoi(node_label(node).text + strlen("host")) <= N_IN_JOB &&
           node_port_present(node, 1) && port_state(&node->ports[1]) == IB_ACTIVE;
}

static void walk_pairs(const struct subnet *subnet, bool used[MOST_PORTS])
{
    for_each_node (source, subnet) {
        if (!in_job(source))
            continue;
        struct port_ref door = source->ports[1].cable.peer;

        used[source->id * 64 + 1] = used[door.node * 64 + door.port] = true;
        for_each_node (target, subnet) {
            for (unsigned n = 0; target != source && in_job(target) && n < 2; n++) {
                const struct node *at = subnet_node(subnet, door.node);

                while (at->type == IB_SWITCH) {
                    unsigned out =
                        table_lft_port(at->ports[0].tables[TABLE_LFT], target->ports[1].lid + n);

                    if (out > at->n_ports || port_state(&at->ports[out]) != IB_ACTIVE)
                        break;
                    used[at->id * 64 + out] = true;
                    at = subnet_node(subnet, at->ports[out].cable.peer.node);
                }
            }
        }
    }
}

static int mark_used(void *context, sqlite3_stmt *spell, bool row)
{
    if (row)
        ((bool *)context)[sqlite3_column_int(spell, 0)] = true;
    return QUERY_OK;
}

static void compare_at(struct store_reader *reader, int change)
{
    bool walked[MOST_PORTS] = {0}, replayed[MOST_PORTS] = {0};
    struct parameters parameters = {0};
    const struct subnet *subnet;

    assert_int_equal(store_reader_as_of(reader, change), 0);
    assert_int_equal(store_reader_load(reader, &subnet), 0);
    walk_pairs(subnet, walked);
    parameters_integer(&parameters, "change", change);
    assert_int_equal(query_run(job_session(), "the test",
                               "SELECT node * 64 + port FROM job_spell "
                               "WHERE kind = 'used' AND since <= :change AND until > :change",
                               &parameters, mark_used, replayed),
                     QUERY_OK);
    assert_memory_equal(walked, replayed, sizeof(walked));
    parameters_free(&parameters);
    cow_release(subnet);
}

static void the_replay_agrees_with_walking_each_state(void **state)
{
    struct sim *sim = *state;
    uint64_t random = 7;

    fabric_tree3(sim->fabric, 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "lmc 1");
    int start = last_change(sm);

    for (unsigned event = 0; event < 30; event++) {
        static const char *const kinds[] = {"host", "leaf", "middle"};
        char name[16];

        snprintf(name, sizeof(name), "%s%u", kinds[event % 3], 3 + random_below(&random, 6));
        (event % 2 ? fabric_power_off : fabric_power_on)(sim->fabric, name);
        sim_run(sim, SECONDS(20));
    }
    int end = last_change(sm);

    assert_contains(job_ask(sm, "host[1-%d] since=%d", N_IN_JOB, start), "routes moved");
    struct store_reader *reader = sim_open_reader(sm);

    for (int change = start; change <= end; change++)
        compare_at(reader, change);
    store_reader_close(reader);
}

static int teardown(void **state)
{
    job_forget();
    return sim_teardown(state);
}

#define job_test(test) cmocka_unit_test_setup_teardown(test, sim_setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(a_lost_cable_touches_only_those_who_used_it),
        job_test(a_slow_cable_counts_while_it_was_slow),
        job_test(hosts_overload_the_one_link_between_them),
        job_test(keys_that_are_lacked_or_lost_are_named),
        job_test(a_hosts_adapters_are_one_host),
        job_test(what_history_lacks_is_said),
        job_test(keys_that_an_observer_had_not_read_are_one_row),
        job_test(a_route_that_ends_early_is_critical),
        job_test(bad_requests_are_refused),
        job_test(the_replay_agrees_with_walking_each_state),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
