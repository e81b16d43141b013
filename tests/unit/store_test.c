/* Commits and loads. */
#include "support/store_rig.h"

#include <errno.h>
#include <string.h>

static void every_stored_field_comes_back(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3; seed++) {
        struct rig *rig = rig_new(seed);

        for (unsigned step = 0; step < 40; step++) {
            const struct subnet *loaded;

            rig->episode -= random_below(&rig->seed, 2);
            rig_commit_edits(rig, 1 + random_below(&rig->seed, 30));
            if (step % 2)
                continue;
            if (step % 10 == 0)
                rig_reopen(rig);
            assert_int_equal(store_load(rig->store, &loaded), 0);
            assert_same_subnet(loaded, rig->live);
            cow_release(loaded);
        }
        rig_free(rig);
    }
}

static void an_lft_that_alone_has_changed_is_stored_with_its_intent(void **state)
{
    struct rig *rig = *state;
    const uint8_t ports[IB_LFT_BLOCK] = {1, 2, 3};

    rig_commit_edits(rig, 300);
    const struct subnet *before = subnet_snapshot(rig->live);
    const struct node *old = subnet_next_node(before, 0, IB_SWITCH);

    table_put(subnet_edit_table(rig->live, (struct port_ref){old->id, 0}, TABLE_LFT, 41), 40, ports,
              BLOCK_KNOWN | BLOCK_DIRTY);
    assert_true(node_differs_only_in_lft(old, subnet_node(rig->live, old->id)));
    rig_commit(rig, "a route");
    rig_assert_holds(rig, rig->live);
    subnet_edit_table(rig->live, (struct port_ref){old->id, 0}, TABLE_MFT, 1);
    assert_false(node_differs_only_in_lft(old, subnet_node(rig->live, old->id)));
    cow_release(before);
}

static void an_equal_state_writes_nothing(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 300);
    rig_reopen(rig); /* Now it shares no pointer with the live subnet. */
    rig_tidy(rig, (struct store_limits){30, 100, 30});
    uint64_t writes = fault_vfs_writes(rig->disk);

    subnet_edit_port(rig->live, (struct port_ref){subnet_next_node(rig->live, 0, 0)->id, 1})
        ->m_key_slot = 1;
    rig_commit(rig, "nothing");
    assert_int_equal(store_commit(rig->store, NULL, 0), 0);
    rig_tidy(rig, (struct store_limits){30, 100, 30});
    assert_int_equal(fault_vfs_writes(rig->disk), writes);
    assert_query(rig, "SELECT count(*) FROM changes", "1");
}

static void bookkeeping_is_stored_but_makes_no_change(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 300);
    const struct subnet *with = subnet_snapshot(rig->live);
    const struct subnet *without = subnet_without_bookkeeping(with);

    assert_non_null(subnet_difference(with, without));
    assert_int_equal(store_commit(rig->store, &(struct store_change){without, "a", 1, 7, NULL}, 1),
                     0);
    rig_assert_holds(rig, without);
    assert_query(rig, "SELECT count(*) FROM intent UNION SELECT count(*) FROM port_memo", "0");
    assert_int_equal(store_commit(rig->store, &(struct store_change){with, "b", 2, 8, NULL}, 1), 0);
    rig_assert_holds(rig, with);
    assert_query(rig, "SELECT id, cause FROM changes", "1|random edits");
    cow_release(with);
    cow_release(without);
}

static void commits_of_one_episode_are_one_change(void **state)
{
    struct rig *rig = *state;

    for (rig->live->lft_top = 1; rig->live->lft_top <= 3; rig->live->lft_top++) {
        rig->episode = 0;
        rig_commit(rig, rig->live->lft_top < 3 ? "starting" : "cold start\x1b[2J");
    }
    assert_int_equal(store_begin_term(rig->store, UINT64_MAX), 0);
    rig->episode = 0;
    rig_commit(rig, "takeover");
    assert_query(
        rig, "SELECT id, term, sm_guid, began_at, at, cause FROM changes",
        "1|1|0x0002c90300000001|2027-01-15T08:00:01.000Z|2027-01-15T08:00:03.000Z|"
        "cold start\\x1b[2J "
        "2|2|0xffffffffffffffff|2027-01-15T08:00:04.000Z|2027-01-15T08:00:04.000Z|takeover");
    assert_query(rig, "SELECT change, summary FROM history ORDER BY change",
                 "1|lft_top: none -> 3 2|lft_top: 3 -> 4");
}

static void keys_left_in_an_attribute_do_not_reach_the_file(void **state)
{
    struct rig *rig = *state;
    struct service *service = cow_new(sizeof(*service), NULL);

    random_subnet_edit(rig->live, &rig->seed, 20);
    struct port *port =
        subnet_edit_port(rig->live, (struct port_ref){subnet_next_node(rig->live, 0, 0)->id, 1});

    memcpy(port->info, "TheM_Keyvisible", sizeof("TheM_Keyvisible"));
    memcpy(service->record + 32, "TheSecretService", sizeof("TheSecretService"));
    cow_map_put(&rig->live->services, (struct cow_key){9, 9})->object = service;
    rig_commit(rig, "careless");
    rig_close(rig);
    assert_true(rig_shell(rig, "grep -q visible db && ! grep -q -e TheM_Key -e TheSecret db*"));
}

static void a_second_daemon_is_refused(void **state)
{
    struct rig *rig = *state;

    assert_true(store_daemon_alive(rig->path));
    rig_assert_refused(rig, -EBUSY, "another sqlsmd");
    assert_true(rig_shell(rig, "ln -s db ln"));
    memcpy(strrchr(rig->path, '/'), "/ln", sizeof("/ln"));
    rig_assert_refused(rig, -EBUSY, "another sqlsmd");
    assert_true(store_daemon_alive(rig->path));
    rig_close(rig);
    assert_false(store_daemon_alive(rig->path));
}

static void a_file_that_is_not_ours_is_left_untouched(void **state)
{
    static const char *const makers[] = {
        "sqlite3 db 'CREATE TABLE t (x)'",
        "sqlite3 db 'PRAGMA journal_mode = WAL; PRAGMA application_id = 7' >/dev/null",
        "seq 10000 >db",
        "echo >db",
    };
    struct rig *rig = *state;

    rig_close(rig);
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        assert_true(rig_shell(rig, "rm -f db*; %s; cp db before", makers[i]));
        rig_assert_refused(rig, -EINVAL, i < 2 ? "not sqlsm's" : "not a database");
        assert_true(rig_shell(rig, "cmp db before && test \"$(echo db.*)\" = 'db.*'"));
    }
}

static const struct embedded_file migration[] = {
    {"colour", "ALTER TABLE node ADD COLUMN colour TEXT DEFAULT 'blue';"
               "ALTER TABLE node_past ADD COLUMN colour TEXT DEFAULT 'blue';"
               "UPDATE node SET colour = colour;"},
    {0},
};

static void a_migration_keeps_a_copy_to_roll_back_to(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 100);
    const struct subnet *before = subnet_snapshot(rig->live);

    rig->migrations = migration;
    rig_reopen(rig);
    assert_false(store_is_old_copy(rig->store));
    rig_assert_holds(rig, before);
    rig_commit_edits(rig, 100);
    assert_query(rig, "SELECT DISTINCT colour FROM node_past", "blue");
    assert_query(rig, "SELECT DISTINCT change FROM history ORDER BY 1", "1 2");

    rig_close(rig);
    assert_true(rig_shell(rig, "cp db newer"));
    rig_assert_refused(rig, -EPROTO, "db.before-v3");
    assert_true(rig_shell(rig, "cmp db newer && cp db.before-v3 db"));
    rig->migrations = NULL;
    rig_reopen(rig);
    assert_true(store_is_old_copy(rig->store));
    rig_assert_holds(rig, before);
    cow_release(before);
}

static void a_migration_that_fails_changes_nothing(void **state)
{
    static const struct embedded_file bad[] = {{"bad", "DELETE FROM note; SELECT oops"}, {0}};
    struct rig *rig = *state;
    char *error;

    rig_commit_edits(rig, 200);
    uint64_t digest = rig_digest(rig);

    rig_close(rig);
    assert_int_equal(store_open(rig->path, NULL, bad, &rig->store, &error), -EIO);
    assert_non_null(strstr(error, "oops"));
    free(error);
    rig_reopen(rig);
    assert_int_equal(rig_digest(rig), digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stored_field_comes_back),
        rig_test(an_lft_that_alone_has_changed_is_stored_with_its_intent),
        rig_test(an_equal_state_writes_nothing),
        rig_test(bookkeeping_is_stored_but_makes_no_change),
        rig_test(commits_of_one_episode_are_one_change),
        rig_test(keys_left_in_an_attribute_do_not_reach_the_file),
        rig_test(a_second_daemon_is_refused),
        rig_test(a_file_that_is_not_ours_is_left_untouched),
        rig_test(a_migration_keeps_a_copy_to_roll_back_to),
        rig_test(a_migration_that_fails_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
