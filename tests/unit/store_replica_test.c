/* Keeping a standby's database equal to the master's. */
#include "support/store_rig.h"

#include <errno.h>
#include <string.h>

struct pair {
    struct rig *master, *standby;
    ARRAY(struct store_changeset) sent;
};

static void keep(void *context, const struct store_changeset *changeset)
{
    struct pair *pair = context;
    struct store_changeset copy = *changeset;

    copy.bytes = memcpy(xcalloc(copy.size, 1), changeset->bytes, copy.size);
    array_push(&pair->sent, copy);
}

static void drop_sent(struct pair *pair)
{
    for_each_item (changeset, &pair->sent)
        free((void *)changeset->bytes);
    array_free(&pair->sent);
}

static int apply_sent(struct pair *pair)
{
    return store_apply(pair->standby->store, pair->sent.items, pair->sent.n);
}

/* Stops after `limit` bytes. */
static int send_seed(struct store_seed *seed, struct rig *to, size_t limit)
{
    uint8_t bytes[5000];
    int length;

    assert_int_equal(store_install_begin(to->store), 0);
    while (limit && (length = store_seed_read(seed, bytes, MIN(limit, sizeof(bytes))))) {
        if (length == -EAGAIN)
            continue;
        assert_true(length > 0);
        assert_int_equal(store_install_write(to->store, bytes, length), 0);
        limit -= length;
    }
    store_seed_close(seed);
    return store_install_finish(to->store);
}

static int seed_from(struct rig *from, struct rig *to, size_t limit)
{
    struct store_seed *seed;

    assert_int_equal(store_seed_open(from->store, &seed), 0);
    return send_seed(seed, to, limit);
}

static void assert_equal_pair(struct pair *pair)
{
    assert_int_equal(rig_digest(pair->master), rig_digest(pair->standby));
    assert_int_equal(store_compare(pair->master->store, store_position(pair->standby->store)),
                     STORE_EQUAL);
}

static void catch_up(struct pair *pair)
{
    if (apply_sent(pair))
        fail_msg("%s", store_error(pair->standby->store));
    drop_sent(pair);
    assert_equal_pair(pair);
}

static void lead(struct rig *rig)
{
    const struct subnet *loaded;

    assert_int_equal(store_load(rig->store, &loaded), 0);
    cow_release(rig->live);
    rig->live = subnet_fork(loaded);
    cow_release(loaded);
    assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
}

static int setup(void **state)
{
    struct pair *pair = *state = xcalloc(1, sizeof(*pair));

    pair->master = rig_new(1);
    pair->standby = rig_new(2);
    rig_commit_edits(pair->master, 100);
    assert_int_equal(store_compare(pair->master->store, store_position(pair->standby->store)),
                     STORE_UNRELATED);
    assert_int_equal(seed_from(pair->master, pair->standby, SIZE_MAX), 0);
    store_capture(pair->master->store, keep, pair);
    return 0;
}

static int teardown(void **state)
{
    struct pair *pair = *state;

    drop_sent(pair);
    rig_free(pair->master);
    rig_free(pair->standby);
    free(pair);
    return 0;
}

static void changesets_keep_them_equal_through_pruning_and_failovers(void **state)
{
    struct pair *pair = *state;

    for (unsigned failover = 0; failover < 6; failover++) {
        struct rig *old = pair->master;

        for (unsigned i = 0; i < 12; i++) {
            old->now_at_ms += 5 * 3600 * 1000;
            old->episode -= i % 3 == 1;
            rig_commit_edits(old, 25);
            rig_tidy(old, (struct store_limits){1, 0, 2});
            if (i % 2)
                catch_up(pair);
        }
        store_capture(old->store, NULL, NULL);
        pair->master = pair->standby;
        pair->standby = old;
        pair->master->now_at_ms = old->now_at_ms;
        store_capture(pair->master->store, keep, pair);
        lead(pair->master);
        assert_same_subnet(pair->master->live, old->live);
    }
    catch_up(pair);
    assert_query(pair->standby, "SELECT min(pruned_to) > 1 FROM horizon", "1");
    rig_reopen(pair->standby);
    assert_false(store_is_old_copy(pair->standby->store));
}

/* Of a table, subnet_difference compares only what is known. */
static void assert_same_table_sizes(const struct subnet *a, const struct subnet *b)
{
    for_each_node (node, a)
        for_each_port (port, node)
            for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
                assert_true(table_equal(node->ports[port].tables[kind],
                                        subnet_node(b, node->id)->ports[port].tables[kind]));
}

static void assert_mirror_is_a_fresh_load(struct rig *standby)
{
    struct store_reader *reader = rig_reader(standby);
    const struct subnet *fresh;

    assert_true(store_has_mirror(standby->store));
    const struct subnet *mirror = store_mirror(standby->store);

    assert_non_null(mirror);
    assert_int_equal(store_reader_load(reader, &fresh), 0);
    assert_same_subnet(mirror, fresh);
    assert_same_table_sizes(mirror, fresh);
    store_reader_close(reader);
    cow_release(fresh);
    cow_release(mirror);
}

static void the_mirror_equals_a_fresh_load_however_far_it_has_lagged(void **state)
{
    struct pair *pair = *state;
    uint64_t seed = 7;

    assert_false(store_has_mirror(pair->standby->store));
    cow_release(store_mirror(pair->standby->store));
    for (unsigned round = 0; round < 60; round++) {
        for (unsigned commits = 1 + random_below(&seed, 4); commits > 0; commits--) {
            rig_commit_edits(pair->master, 1 << random_below(&seed, 7));
            if (commits == 1 || random_below(&seed, 2)) {
                assert_int_equal(apply_sent(pair), 0);
                drop_sent(pair);
            }
        }
        assert_mirror_is_a_fresh_load(pair->standby);
    }
}

static void the_mirror_reads_only_what_has_changed(void **state)
{
    struct pair *pair = *state;
    const struct subnet *before = store_mirror(pair->standby->store), *after;
    node_id changed = subnet_next_node(before, 0, 0)->id;

    subnet_edit_node(pair->master->live, changed)->drained ^= true;
    rig_commit(pair->master, "drained");
    catch_up(pair);
    assert_int_equal(store_mirror_lag(pair->standby->store), 1);
    assert_int_equal(store_load_from_mirror(pair->standby->store, &after), 0);
    assert_same_subnet(after, pair->master->live);
    for_each_node (node, before)
        assert_int_equal(subnet_node(after, node->id) != node, node->id == changed);
    assert_int_equal(store_begin_term(pair->standby->store, RIG_GUID), 0);
    assert_false(store_has_mirror(pair->standby->store));
    cow_release(before);
    cow_release(after);
}

static void a_seed_holds_still_while_commits_go_on(void **state)
{
    struct pair *pair = *state;
    struct store_seed *seed;
    uint8_t byte;

    cow_replace(&pair->master->live->router_memory, blob_new(NULL, 5 << 20));
    rig_commit(pair->master, "large");
    drop_sent(pair);
    struct store_reader *reader = rig_reader(pair->standby);

    assert_int_equal(store_seed_open(pair->master->store, &seed), 0);
    for (unsigned i = 0; i < 2; i++) {
        rig_commit_edits(pair->master, 40);
        rig_tidy(pair->master, (struct store_limits){0});
        assert_int_equal(store_seed_read(seed, &byte, 1), -EAGAIN);
    }
    assert_int_equal(send_seed(seed, pair->standby, SIZE_MAX), 0);
    catch_up(pair);
    store_reader_close(reader);
    rig_assert_holds(pair->standby, pair->master->live);
    assert_true(rig_shell(pair->master, "! ls | grep seed"));
    assert_true(rig_shell(pair->standby, "! ls | grep seed"));
}

static void behind_is_told_from_diverged(void **state)
{
    struct pair *pair = *state;
    struct store *master = pair->master->store, *standby = pair->standby->store;
    struct store_position shared = store_position(master);
    char *aside;

    assert_int_equal(store_compare(master, (struct store_position){0}), STORE_BEHIND);
    rig_commit_edits(pair->master, 20);
    assert_int_equal(store_compare(master, shared), STORE_BEHIND);
    assert_int_equal(store_compare(standby, store_position(master)), STORE_AHEAD);

    lead(pair->standby);
    rig_commit_edits(pair->standby, 20);
    assert_int_equal(apply_sent(pair), -ESTALE);
    assert_int_equal(store_compare(standby, shared), STORE_BEHIND);
    assert_int_equal(store_compare(standby, store_position(master)), STORE_DIVERGED);
    assert_int_equal(store_compare(master, store_position(standby)), STORE_LATER_TERM);

    lead(pair->master); /* Now the two are in one term, and have made as many commits. */
    assert_int_equal(store_compare(master, store_position(standby)), STORE_DIVERGED);
    store_hear_of_term(master, 9);
    lead(pair->master);
    assert_int_equal(store_position(master).term, 10);

    assert_int_equal(store_keep_aside(standby, RIG_START_AT_MS, &aside), 0);
    assert_string_equal(aside + strlen(pair->standby->path), ".diverged-20270115T080000Z");
    assert_int_equal(seed_from(pair->master, pair->standby, SIZE_MAX), 0);
    assert_equal_pair(pair);
    assert_true(
        rig_shell(pair->standby, "sqlite3 %s 'SELECT max(term) FROM changes' | grep -qx 2", aside));
    free(aside);
}

static void what_does_not_fit_changes_nothing(void **state)
{
    struct pair *pair = *state;
    uint64_t digest = rig_digest(pair->standby);

    rig_commit_edits(pair->master, 5);
    rig_commit_edits(pair->master, 5);
    struct store_changeset *second = &pair->sent.items[1], whole = *second;

    assert_int_equal(store_apply(pair->standby->store, second, 1), -ESTALE);
    second->schema_version++;
    assert_int_equal(apply_sent(pair), -EPROTO);
    *second = whole;
    for (second->size = 0; second->size < whole.size; second->size += 1 + second->size / 8)
        assert_int_equal(apply_sent(pair), -EBADMSG);
    *second = whole;
    fault_vfs_set(pair->standby->disk, DISK_FAILING);
    assert_int_equal(apply_sent(pair), -EIO);
    assert_int_equal(seed_from(pair->master, pair->standby, SIZE_MAX), -EIO);
    fault_vfs_set(pair->standby->disk, DISK_SOUND);
    for (size_t size = 0; size < 200000; size = 10 * size + 1)
        assert_int_equal(seed_from(pair->master, pair->standby, size), -EBADMSG);
    assert_int_equal(rig_digest(pair->standby), digest);
    catch_up(pair);
    assert_int_not_equal(rig_digest(pair->standby), digest);
}

static void rows_that_were_tampered_with_are_noticed(void **state)
{
    struct pair *pair = *state;

    assert_true(rig_shell(pair->standby, "sqlite3 db \"UPDATE fabric SET prefix = 'x'\""));
    assert_int_not_equal(rig_digest(pair->master), rig_digest(pair->standby));
    pair->master->live->prefix++;
    rig_commit(pair->master, "renumbered");
    assert_int_equal(apply_sent(pair), -EBADMSG);
}

static void an_old_copy_takes_changesets_only_after_a_seed(void **state)
{
    struct pair *pair = *state;

    rig_close(pair->standby);
    assert_true(rig_shell(pair->standby, "rm db.seq"));
    rig_reopen(pair->standby);
    rig_commit_edits(pair->master, 10);
    assert_int_equal(apply_sent(pair), -ESTALE);
    drop_sent(pair);
    assert_int_equal(seed_from(pair->master, pair->standby, SIZE_MAX), 0);
    assert_false(store_is_old_copy(pair->standby->store));
    rig_commit_edits(pair->master, 10);
    catch_up(pair);
}

static void a_newer_standby_migrates_a_seed_and_an_older_one_refuses_it(void **state)
{
    static const struct embedded_file migration[] = {
        {"002", "CREATE TABLE extra (id INTEGER PRIMARY KEY) STRICT"}, {0}};
    struct pair *pair = *state;

    pair->standby->migrations = migration;
    rig_reopen(pair->standby);
    rig_commit_edits(pair->master, 30);
    assert_int_equal(apply_sent(pair), -EPROTO);
    assert_int_equal(seed_from(pair->master, pair->standby, SIZE_MAX), 0);
    assert_query(pair->standby, "SELECT count(*) FROM extra", "0");
    lead(pair->standby);
    assert_same_subnet(pair->standby->live, pair->master->live);
    assert_int_equal(seed_from(pair->standby, pair->master, SIZE_MAX), -EPROTO);
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(changesets_keep_them_equal_through_pruning_and_failovers),
        pair_test(the_mirror_equals_a_fresh_load_however_far_it_has_lagged),
        pair_test(the_mirror_reads_only_what_has_changed),
        pair_test(a_seed_holds_still_while_commits_go_on),
        pair_test(behind_is_told_from_diverged),
        pair_test(what_does_not_fit_changes_nothing),
        pair_test(rows_that_were_tampered_with_are_noticed),
        pair_test(an_old_copy_takes_changesets_only_after_a_seed),
        pair_test(a_newer_standby_migrates_a_seed_and_an_older_one_refuses_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
