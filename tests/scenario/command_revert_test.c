/* Undoing one change. */
#include "support/commands.h"

#include <inttypes.h>
#include <stdio.h>

static int64_t revert(struct sim_sm *sm, int64_t change)
{
    return sim_command_done(sm, revert_command(change));
}

static void assert_conflict(struct sim_sm *sm, int64_t change, const char *reason, int64_t later)
{
    char text[256];

    snprintf(text, sizeof(text), "%s; see change %" PRId64 " (", reason, later);
    assert_refused(sm, revert_command(change), COMMAND_CONFLICT, later ? text : reason);
}

static void each_of_fifty_at_once_can_be_undone_alone(void **state)
{
    enum { CLIENTS = 50 };
    struct sim *sim = *state;
    struct sim_answer *answers = xcalloc(CLIENTS, sizeof(*answers));

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    for (unsigned i = 0; i < CLIENTS; i++) {
        struct command add = tenant_command(sim, "", 1 + i, i % 2 ? "host2 host5" : "host3 host6");

        snprintf(add.why, sizeof(add.why), "%u", i);
        sim_submit(sm, &add, &answers[i]);
        command_free(&add);
    }
    sim_settle(sim);
    assert_true(sm->commits < 10);
    for (unsigned i = 0; i < CLIENTS; i++) {
        assert_int_equal(answers[i].result.outcome, COMMAND_DONE);
        assert_int_equal(sim_sql_int(sm, "SELECT why FROM changes WHERE id = %" PRId64,
                                     answers[i].result.change),
                         i);
    }
    revert(sm, answers[17].result.change);
    for (unsigned i = 0; i < CLIENTS; i++)
        assert_string_equal(holders_of(sim, 1 + i), i == 17 ? ""
                                                    : i % 2 ? "host2 host5"
                                                            : "host3 host6");
    free(answers);
}

static void a_later_change_must_be_undone_first(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    int64_t made = tenant_add(sm, "t1", 0x10, "host2"), grown = tenant_add(sm, "t1", 0, "host3");

    assert_conflict(sm, made, "partition t1 has gained members since", grown);
    int64_t shrunk = revert(sm, grown);

    assert_string_equal(holders_of(sim, 0x10), "host2");
    assert_conflict(sm, grown, "in t1 has changed since", shrunk);
    int64_t unmade = revert(sm, made);

    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM partitions"), 1);
    assert_conflict(sm, shrunk, "partition t1 has been removed since", unmade);
    revert(sm, unmade);
    revert(sm, shrunk);
    assert_string_equal(holders_of(sim, 0x10), "host2 host3");
    assert_refused(sm, revert_command(made + 1), COMMAND_INVALID, "did not change the policy");
    assert_refused(sm, revert_command(9999), COMMAND_NOT_FOUND, "no change 9999");
    assert_conflict(sm, 1, "was in force before it", 0);
}

static void a_key_that_has_passed_to_another_tenant_is_not_given_back(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    tenant_add(sm, "t1", 0x10, "host2 host3");
    int64_t joined = tenant_add(sm, "t1", 0, "host4"), left = tenant_remove(sm, "t1", "host2");
    int64_t removed = tenant_remove(sm, "t1", NULL);

    tenant_add(sm, "t2", 0x10, "host4");
    assert_conflict(sm, left, "0x0010 now belongs to partition t2", 0);
    assert_conflict(sm, removed, "0x0010 now belongs to partition t2", 0);
    assert_conflict(sm, joined, "0x0010 now belongs to another partition", 0);
}

static void additions_to_a_files_partition_are_independent(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART "store=0x20:;\n");
    int64_t first = tenant_add(sm, "store", 0, "host2");
    int64_t second = tenant_add(sm, "store", 0, "host3"), undone = revert(sm, first);

    assert_string_equal(holders_of(sim, 0x20), "host3");
    revert(sm, second);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM partition_edits"), 0);
    revert(sm, undone);
    assert_string_equal(holders_of(sim, 0x20), "host2");
}

static int64_t load(struct sim_sm *sm, const char *text)
{
    sim_set_partitions(sm, text);
    sim_reload(sm);
    sim_settle(sm->sim);
    return sim_sql_int(sm, "SELECT change FROM policy WHERE kind = 'partitions'");
}

static void a_reverted_file_stays_out_until_it_is_reloaded_or_edited(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART "old=0x21: SELF=full;");
    int64_t first = load(sm, TENANTS_APART "store=0x20: SELF=full;");

    tenant_add(sm, "t1", 0x10, "host2");
    int64_t taken = tenant_add(sm, "t2", 0x21, "host2");

    assert_conflict(sm, first, "old=0x0021 clashes with t2=0x0021", 0);
    revert(sm, taken);
    revert(sm, first);
    sim_restart(sm);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x20), "");
    assert_string_equal(holders_of(sim, 0x10), "host2");

    sim_set_partitions(sm, TENANTS_APART "store=0x22: SELF=full;");
    sim_restart(sm);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x22), "host1");
    int64_t second = load(sm, TENANTS_APART "store=0x23: SELF=full;");

    assert_conflict(sm, first, "the partitions policy has changed since", second);
    revert(sm, second);
    load(sm, TENANTS_APART "store=0x23: SELF=full;");
    assert_string_equal(holders_of(sim, 0x23), "host1");
}

static void drains_are_undone_but_retirements_are_final(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);
    const char *drained = "SELECT count(*) FROM node WHERE drained";
    int64_t drain = sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "spine1", 0));
    int64_t undone = revert(sm, drain);

    assert_int_equal(sim_sql_int(sm, "%s", drained), 0);
    assert_conflict(sm, drain, "another command has dealt with spine1 since", undone);
    revert(sm, undone);
    assert_int_equal(sim_sql_int(sm, "%s", drained), 1);

    int64_t retire = sim_command_done(sm, sim_hardware_command(sim, COMMAND_RETIRE, "host4", 0));

    fabric_power_off(sim->fabric, "host4");
    sim_settle(sim);
    assert_conflict(sm, retire, "cannot be brought back", 0);
}

/* A cloud names its partitions after their keys. */
static void nor_is_one_whose_name_has_passed_with_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    tenant_add(sm, "t1", 0x10, "host2 host3");
    int64_t left = tenant_remove(sm, "t1", "host2");

    tenant_remove(sm, "t1", NULL);
    int64_t remade = tenant_add(sm, "t1", 0x10, "host4");

    tenant_add(sm, "t1", 0, "host5");
    assert_conflict(sm, left, "t1 has been made again since, with other members", remade);
    assert_string_equal(holders_of(sim, 0x10), "host4 host5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(each_of_fifty_at_once_can_be_undone_alone),
        sim_test(a_later_change_must_be_undone_first),
        sim_test(a_key_that_has_passed_to_another_tenant_is_not_given_back),
        sim_test(additions_to_a_files_partition_are_independent),
        sim_test(a_reverted_file_stays_out_until_it_is_reloaded_or_edited),
        sim_test(drains_are_undone_but_retirements_are_final),
        sim_test(nor_is_one_whose_name_has_passed_with_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
