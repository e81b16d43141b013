/* The reports behind the web pages, where tests/pages does not reach: folding, the past, and what
 * is missing. */
#include "sim/sim.h"
#include "support/smq.h"

#define assert_rows(db, question, rows)                                                            \
    assert_string_equal(smq_ok(db, "smq --csv --no-header %s | tr -d '\\r'", question), rows)

/* Change 1 is the cold start, and change 2 loses host4. */
static const char *lose_a_host(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    fabric_unlink(sim->fabric, "leaf2", 2);
    sim_settle(sim);
    return sm->db_path;
}

static void a_pod_of_a_fat_tree_is_a_box_in_each_of_its_tiers(void **state)
{
    struct sim *sim = *state;

    fabric_tree3(sim->fabric, 8);
    assert_rows(sim_bring_up(sim, "host1", NULL)->db_path,
                "'SELECT tier, count(*), count(DISTINCT box) FROM tiers GROUP BY tier'",
                "1,32,8\n2,32,8\n3,16,1\n");
}

static void the_layout_has_each_cable_once_and_keeps_what_is_missing(void **state)
{
    const char *db = lose_a_host(*state);

    assert_string_equal(
        smq_ok(db, "smq --json layout | grep -o '\\[[0-9]*,[0-9]*,[0-9]*]' | wc -l"), "6\n");
    assert_rows(db, "layout | cut -d, -f3,5,7 | grep '[14],[0-9],'",
                "leaf1,1,up\nspine1,2,up\nhost1,0,up\nhost4,0,missing\n");
    assert_rows(db, "--at 1 layout | cut -d, -f3,7 | grep host4", "host4,up\n");
    assert_rows(db, "census", "adapters,3,1\nswitches,3,0\ncables,5,1\n");
    assert_rows(db, "--at 1 census", "adapters,4,0\nswitches,3,0\ncables,6,0\n");
}

static void without_counters_no_cable_is_ok_and_none_is_idle(void **state)
{
    const char *db = lose_a_host(*state);

    assert_contains(smq_ok(db, "smq --json wiring leaf1/1"), "\"verdict\":\"unknown\"");
    assert_rows(db, "faults | cut -d, -f3,4", ",unknown\ndead,\n");
    assert_rows(db, "traffic", "");
    assert_rows(db, "readings leaf1", "");
    assert_rows(db, "rises leaf1", "");
}

static void the_overview_has_each_problem_once_and_exits_as_status_does(void **state)
{
    const char *db = lose_a_host(*state);

    assert_rows(db, "overview | grep -c missing_host_cable", "1\n");
    assert_contains(smq_shell(db, "smq --csv overview").out, "ok,links,,5 live");
    assert_int_equal(smq_shell(db, "smq --at 2 overview").code, 0);
    assert_int_equal(smq_shell(db, "smq overview").code, smq_shell(db, "smq status").code);
}

static void a_moment_knows_the_changes_on_either_side(void **state)
{
    const char *db = lose_a_host(*state);

    assert_contains(smq_ok(db, "smq --json --at 1 moment"), "\"previous\":null,\"next\":2");
    assert_contains(smq_ok(db, "smq --json moment"), "\"previous\":1,\"next\":null");
    assert_rows(db, "timeline --limit 1 | cut -d, -f3", "2\n");
    assert_rows(db, "changes leaf2/2 | cut -d, -f1", "2\n1\n");
    assert_rows(db, "changes leaf2/1 | cut -d, -f1", "1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_pod_of_a_fat_tree_is_a_box_in_each_of_its_tiers),
        sim_test(the_layout_has_each_cable_once_and_keeps_what_is_missing),
        sim_test(without_counters_no_cable_is_ok_and_none_is_idle),
        sim_test(the_overview_has_each_problem_once_and_exits_as_status_does),
        sim_test(a_moment_knows_the_changes_on_either_side),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
