/* Disks that fail, files that are damaged or put back, and other programs in the database. */
#include "../../src/store/internal.h"
#include "../../src/store/load.h"
#include "sqlsm/base/log.h"
#include "support/store_rig.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void a_commit_is_all_or_nothing_wherever_the_power_fails(void **state)
{
    struct rig *rig = *state;
    bool struck = true;

    rig_commit_edits(rig, 50);
    const struct subnet *before = subnet_snapshot(rig->live);

    random_subnet_edit(rig->live, &rig->seed, 4);
    rig_close(rig);
    assert_true(rig_shell(rig, "mkdir start && cp db db.seq start"));
    for (unsigned nth = 1; struck; nth++) {
        const struct subnet *found;

        rig_reopen(rig);
        fault_vfs_plan(rig->disk, nth % 3 ? DISK_POWER_CUT : DISK_KILL, nth);
        int result = rig_try_commit(rig, "doomed");

        store_tidy(rig->store, NULL, 0); /* The checkpoint is cut short too. */
        struck = fault_vfs_struck(rig->disk);
        fault_vfs_set(rig->disk, DISK_POWER_CUT);
        rig_reopen(rig);
        assert_false(store_is_old_copy(rig->store));
        assert_int_equal(store_load(rig->store, &found), 0);
        assert_same_subnet(found, result && !subnet_difference(found, before) ? before : rig->live);
        assert_true(struck || (result == 0 && nth > 20));
        cow_release(found);
        rig_close(rig);
        assert_true(rig_shell(rig, "cp start/* ."));
    }
    cow_release(before);
}

static void creation_survives_a_crash_at_any_write(void **state)
{
    struct rig *rig = *state;
    bool struck = true;

    for (unsigned nth = 1; struck; nth += nth < 10 ? 1 : 97) {
        char *error;

        rig_close(rig);
        assert_true(rig_shell(rig, "rm db*"));
        fault_vfs_plan(rig->disk, DISK_POWER_CUT, nth);
        store_open(rig->path, fault_vfs_name(rig->disk), NULL, &rig->store, &error);
        free(error);
        struck = fault_vfs_struck(rig->disk);
        fault_vfs_set(rig->disk, DISK_POWER_CUT);
        rig_reopen(rig);
        assert_query(rig, "SELECT count(*) FROM nodes", "0");
    }
}

static void the_next_commit_catches_up_whichever_write_failed(void **state)
{
    struct rig *rig = *state;
    unsigned n_changes = 1;

    rig_commit_edits(rig, 50);
    for (bool struck = true; struck; n_changes++) {
        rig->live->prefix = n_changes;
        random_subnet_edit(rig->live, &rig->seed, 5);
        fault_vfs_plan(rig->disk, n_changes % 2 ? DISK_HICCUP : DISK_FAILING, n_changes);
        int result = rig_try_commit(rig, "unlucky");

        struck = fault_vfs_struck(rig->disk);
        assert_int_equal(result, struck ? -EIO : 0);
        fault_vfs_set(rig->disk, DISK_SOUND);
        assert_int_equal(store_commit(rig->store, NULL, 0), 0);
        rig_assert_holds(rig, rig->live);
    }
    assert_true(n_changes > 10);
    assert_int_equal(strtol(rig_query(rig, "SELECT count(*) FROM changes"), NULL, 10), n_changes);
}

static void changes_wait_out_a_full_disk_with_their_causes(void **state)
{
    struct rig *rig = *state;

    rig_reopen(rig);
    fault_vfs_set(rig->disk, DISK_FULL);
    assert_int_equal(store_begin_term(rig->store, 7), -ENOSPC);
    for (unsigned i = 1; i <= 40; i++) {
        rig->live->lft_top = i;
        assert_int_equal(rig_try_commit(rig, i == 2 ? "second" : "other"), -ENOSPC);
    }
    assert_non_null(strstr(store_error(rig->store), "full"));
    fault_vfs_set(rig->disk, DISK_SOUND);
    assert_int_equal(store_commit(rig->store, NULL, 0), 0);
    rig_assert_holds(rig, rig->live);
    assert_query(
        rig, "SELECT id, term, cause FROM changes WHERE cause <> 'other'",
        "2|2|second 32|2|9 changes while the database could not be written; the last: other");
}

/* Unlike the VFS's faults, this reaches <db>-shm. */
static void limit_files_to(rlim_t size)
{
    struct rlimit limit;

    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void start_on_a_full_disk(struct rig *rig)
{
    const struct subnet *found = NULL;
    char *error;

    rig_close(rig);
    limit_files_to(0);
    if (store_open(rig->path, fault_vfs_name(rig->disk), NULL, &rig->store, &error) == 0) {
        store_load(rig->store, &found);
        store_begin_term(rig->store, RIG_GUID);
        store_tidy(rig->store, NULL, 0);
    }
    limit_files_to(RLIM_INFINITY);
    if (error)
        fail_msg("%s", error);
    assert_non_null(found);
    assert_same_subnet(found, rig->live);
    assert_false(store_is_old_copy(rig->store));
    cow_release(found);
}

static void a_start_on_a_full_disk_has_its_rows_and_catches_up(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 50);
    for (unsigned killed = 0; killed <= 1; killed++) {
        fault_vfs_set(rig->disk, killed ? DISK_KILL : DISK_SOUND);
        start_on_a_full_disk(rig);
        rig_commit_edits(rig, 50);
        rig_assert_holds(rig, rig->live);
        rig_commit_edits(rig, 50);
    }
    assert_query(rig, "SELECT term FROM changes", "1 2 2 3 3");

    /* An SM that has become standby may have nothing more to commit. */
    start_on_a_full_disk(rig);
    store_tidy(rig->store, NULL, 0);
    rig_assert_holds(rig, rig->live);
}

static void a_foreign_write_lock_only_delays_a_commit(void **state)
{
    struct rig *rig = *state;
    sqlite3 *other;

    assert_int_equal(sqlite3_open(rig->path, &other), SQLITE_OK);
    free(query_text(other, "BEGIN IMMEDIATE"));
    rig_reopen(rig);
    assert_int_equal(rig_try_commit(rig, "nothing to write"), 0);
    random_subnet_edit(rig->live, &rig->seed, 30);
    assert_int_equal(rig_try_commit(rig, "blocked"), -EBUSY);
    sqlite3_close(other);
    rig_commit_edits(rig, 30);
    rig_assert_holds(rig, rig->live);
    assert_query(rig, "SELECT cause FROM changes", "blocked random edits");
}

static void a_long_reader_stops_nothing_and_the_log_shrinks_after_it(void **state)
{
    struct rig *rig = *state;
    struct store_reader *reader = rig_reader(rig);

    for (unsigned i = 1; i <= 20; i++) {
        struct blob *memory = blob_new(NULL, 1 << 20);

        memset(memory->bytes, (int)i, memory->size);
        cow_replace(&rig->live->router_memory, memory);
        rig_commit(rig, "a large row");
        rig_tidy(rig, (struct store_limits){0});
    }
    char *seen = query_text(store_reader_db(reader), "SELECT count(*) FROM changes");

    assert_string_equal(seen, "0");
    assert_true(rig_shell(rig, "test $(wc -c <db-wal) -gt 20000000"));
    store_reader_close(reader);
    rig->now_at_ms += 1000;
    rig_tidy(rig, (struct store_limits){0});
    rig_commit_edits(rig, 5);
    assert_true(rig_shell(rig, "test $(wc -c <db-wal) -lt 17000000"));
    free(seen);
}

#define SMASH(table)                                                                               \
    "page=$(sqlite3 -readonly db \"SELECT rootpage FROM sqlite_schema WHERE name = '" table        \
    "'\");"                                                                                        \
    "yes | dd of=db bs=4096 seek=$((page - 1)) count=1 conv=notrunc status=none iflag=fullblock"

static void a_damaged_file_is_renamed_untouched(void **state)
{
    static const char *const damages[] = {
        "yes | dd of=db bs=100 count=1 conv=notrunc status=none",
        "truncate -s 20000 db; rm db.seq",
        (SMASH("port")),
        "sqlite3 db 'DROP TABLE note'",
        "sqlite3 db 'UPDATE port SET port = 255 WHERE port = 1'",
        "sqlite3 db \"UPDATE node SET raw_info = x'00'\"",
        "sqlite3 db \"UPDATE document_text SET text = x'21'\"",
        "sqlite3 db \"UPDATE intent SET block_flags = x'0000ffff'\"",
    };
    struct rig *rig = *state;

    random_subnet_edit(rig->live, &rig->seed, 400);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        rig_commit(rig, "start");
        rig_close(rig);
        assert_true(rig_shell(rig, "rm -f db.damaged*; %s; cp db before", damages[i]));
        rig_reopen(rig);
        assert_true(rig_shell(rig, "cmp db.damaged-2*Z before"));
        assert_query(rig, "SELECT count(*) FROM known_nodes", "0");
        assert_false(store_is_old_copy(rig->store));
    }
}

/* With many LIDs, another thread reads them. */
static void lfts_come_back_and_their_damage_is_found_however_many_lids_there_are(void **state)
{
    static const char *const damages[] = {
        (SMASH("lft_block")),
        "sqlite3 db \"UPDATE lft_block SET data = x'00'\"",
        "sqlite3 db 'UPDATE lft_block SET node = node + 100000'",
        "sqlite3 db 'UPDATE lft_block SET node = node + (1 << 32)'",
    };
    struct rig *rig = *state;
    const struct subnet *loaded;

    random_subnet_edit(rig->live, &rig->seed, 400);
    for (size_t i = 0; i < 2 * COUNT_OF(damages); i++) {
        rig->live->lft_top = i % 2 ? IB_LID_UNICAST_LAST : 100;
        rig_commit(rig, "start");
        assert_int_equal(store_load(rig->store, &loaded), 0);
        assert_same_subnet(loaded, rig->live);
        cow_release(loaded);
        rig_close(rig);
        assert_true(rig_shell(rig, "rm -f db.damaged*; %s; cp db before", damages[i / 2]));
        rig_reopen(rig);
        assert_true(rig_shell(rig, "cmp db.damaged-2*Z before"));
    }
}

/* Closing the descriptor ends this process's locks on the file, so call it last. */
static bool log_index_is_locked(const struct rig *rig)
{
    char *name = xasprintf("%s-shm", rig->path);
    int fd = open(name, O_RDWR | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};

    assert_int_equal(fcntl(fd, F_OFD_GETLK, &lock), 0);
    close(fd);
    free(name);
    return lock.l_type != F_UNLCK;
}

static void a_file_swapped_in_just_before_a_load_is_not_given_our_log(void **state)
{
    struct rig *rig = *state;
    struct db *db = &rig->store->db;

    rig->live->lft_top = IB_LID_UNICAST_LAST;
    rig_commit(rig, "start");
    assert_true(rig_shell(rig, "cp db other && mv other db"));
    db_exec(db, "BEGIN");
    const struct subnet *loaded = load_whole_file(db, rig->store->path, rig->store->vfs);

    db_rollback(db);
    assert_same_subnet(loaded, rig->live);
    cow_release(loaded);
    assert_true(log_index_is_locked(rig));
}

static void a_value_of_a_later_build_is_refused_by_name_and_nothing_is_touched(void **state)
{
    static const char *const cases[][2] = {
        {"UPDATE note SET raw_kind = 200, kind = 'too_hot'",
         "kind of note that this sqlsmd does not know (200, too_hot)"},
        {"UPDATE OR IGNORE document SET kind_number = 77, kind = 'fans'",
         "kind of policy that this sqlsmd does not know (77, fans)"},
        {"UPDATE pkey_claim SET raw_membership = 256", "kind of membership"},
        {"UPDATE intent SET block_flags = x'00630001ff'",
         "kind of table that this sqlsmd does not know (99)"},
    };
    struct rig *rig = *state;

    rig_commit_edits(rig, 400);
    rig_close(rig);
    assert_true(rig_shell(rig, "cp db sound"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct subnet *found = NULL;
        char *error;

        assert_true(rig_shell(rig, "cp sound db; sqlite3 db \"%s\"; cp db before", cases[i][0]));
        int result = store_open(rig->path, NULL, NULL, &rig->store, &error);

        if (result == 0) {
            result = store_load(rig->store, &found);
            error = xstrdup(store_error(rig->store));
            store_tidy(rig->store, NULL, 0);
        }
        assert_int_equal(result, -EPROTO);
        assert_null(found);
        if (!strstr(error, cases[i][1]))
            fail_msg("%s", error);
        free(error);
        rig_close(rig);
        assert_true(rig_shell(rig, "cmp db before && ! ls | grep damaged"));
    }
}

static void scribble(struct rig *rig, unsigned n_bytes)
{
    FILE *file = fopen(rig->path, "r+");

    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    for (long size = ftell(file); n_bytes > 0; n_bytes--) {
        assert_int_equal(fseek(file, 100 + random_below(&rig->seed, size - 100), SEEK_SET), 0);
        fputc((int)random_below(&rig->seed, 256), file);
    }
    fclose(file);
}

static void scribbles_never_keep_the_daemon_from_starting(void **state)
{
    struct rig *rig = *state;
    unsigned n_started = 0;

    rig_commit_edits(rig, 400);
    rig_close(rig);
    assert_true(rig_shell(rig, "mkdir start && cp db db.seq start"));
    for (unsigned i = 0; i < 20; i++) {
        const struct subnet *found;
        char *error;

        scribble(rig, 1 + 2 * i);
        int result = store_open(rig->path, fault_vfs_name(rig->disk), NULL, &rig->store, &error);

        free(error);
        if (result == 0 && (result = store_load(rig->store, &found)) == 0) {
            cow_release(found);
            store_begin_term(rig->store, RIG_GUID);
            rig_commit_edits(rig, 3);
        }
        /* A scribble may make a value that a later build could have written. */
        assert_true(result == 0 || result == -EPROTO);
        n_started += result == 0;
        rig_close(rig);
        assert_true(rig_shell(rig, "rm db* && cp start/* ."));
    }
    assert_true(n_started >= 18);
}

static void damage_found_while_leading_is_written_over_from_memory(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 100);
    rig_close(rig);
    assert_true(rig_shell(rig, SMASH("touch")));
    rig_reopen(rig);
    assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
    rig_commit_edits(rig, 10);
    assert_true(rig_shell(rig, "test -s db.damaged-2*Z"));
    rig_assert_holds(rig, rig->live);
    assert_query(rig, "SELECT id, term FROM changes", "1|3");
}

static void back_up(struct rig *rig, const char *name, int result)
{
    struct store_reader *reader = rig_reader(rig);
    char *path = xasprintf("%s/%s", rig->folder, name);

    assert_int_equal(store_reader_backup(reader, path), result);
    store_reader_close(reader);
    free(path);
}

static void a_file_that_is_put_back_is_old_until_a_new_term_commits(void **state)
{
    static const char *const restores[] = {
        "cp backup db", /* Over the log that the killed daemon left. */
        "rm db-wal db-shm; cp copy db",
        "rm db*; cp copy db",
        "cp backup db; cp copy.seq db.seq",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(restores); i++) {
        struct rig *rig = rig_new(i);

        rig_commit_edits(rig, 50);
        const struct subnet *old = subnet_snapshot(rig->live);

        back_up(rig, "backup", 0);
        rig_close(rig);
        assert_true(rig_shell(rig, "cp db copy; cp db.seq copy.seq"));
        rig_reopen(rig);
        assert_false(store_is_old_copy(rig->store));
        rig_commit_edits(rig, 50);
        fault_vfs_set(rig->disk, DISK_KILL);
        rig_close(rig);
        assert_true(rig_shell(rig, "%s", restores[i]));
        for (unsigned starts = 0; starts < 3; starts++) {
            rig_reopen(rig);
            assert_true(store_is_old_copy(rig->store));
            assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
        }
        rig_assert_holds(rig, old);
        rig_commit(rig, "read back");
        rig_reopen(rig);
        assert_false(store_is_old_copy(rig->store));
        assert_query(rig, "SELECT id FROM changes WHERE cause LIKE '%an old copy%'", "2");
        cow_release(old);
        rig_free(rig);
    }
}

static void the_gap_after_a_backup_is_counted(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 20);
    back_up(rig, "backup", 0);
    back_up(rig, "backup", -EEXIST);
    back_up(rig, "no/such", -ENOENT);
    rig_commit_edits(rig, 20);
    assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
    rig_close(rig);
    assert_true(rig_shell(rig, "test \"$(echo backup*)\" = backup && mv backup db"));
    rig_reopen(rig);
    assert_int_equal(store_begin_term(rig->store, RIG_GUID), 0);
    rig_commit(rig, "read back");
    assert_query(rig, "SELECT term, cause FROM changes WHERE id = 2",
                 "3|started from an old copy: 2 later commits are missing");
}

/* Through the test's own program, run again by a user who may write nothing. */
static void assert_readable_without_writing(struct rig *rig, const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);

    assert_true(rig_shell(rig,
                          "chmod 444 *; chmod 555 .; $TEST_RUNNER '%s' %s; read_it=$?; "
                          "chmod 755 .; chmod 644 *; exit $read_it",
                          program, name));
    free(program);
}

static int read_as_nobody(const char *path)
{
    struct store_reader *reader;
    char *error;

    if (geteuid() == 0 && setuid(65534) != 0)
        return 1;
    if (store_reader_open(path, &reader, &error) != 0) {
        puts(error);
        return 1;
    }
    return store_reader_as_of(reader, 2) != 0;
}

static void a_reader_needs_no_permission_to_write(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 20);
    rig_commit_edits(rig, 20);
    back_up(rig, "backup", 0);
    assert_readable_without_writing(rig, "db");
    assert_readable_without_writing(rig, "backup");
    fault_vfs_set(rig->disk, DISK_KILL);
    rig_close(rig);
    assert_readable_without_writing(rig, "db");
    rig_reopen(rig);
    rig_close(rig);
    assert_readable_without_writing(rig, "db");
    assert_true(rig_shell(rig, "cp db 'copy?%%'"));
    assert_readable_without_writing(rig, "'copy?%'");
}

static void quiet(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site, (void)line;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_commit_is_all_or_nothing_wherever_the_power_fails),
        rig_test(creation_survives_a_crash_at_any_write),
        rig_test(the_next_commit_catches_up_whichever_write_failed),
        rig_test(changes_wait_out_a_full_disk_with_their_causes),
        rig_test(a_start_on_a_full_disk_has_its_rows_and_catches_up),
        rig_test(a_foreign_write_lock_only_delays_a_commit),
        rig_test(a_long_reader_stops_nothing_and_the_log_shrinks_after_it),
        rig_test(a_damaged_file_is_renamed_untouched),
        rig_test(lfts_come_back_and_their_damage_is_found_however_many_lids_there_are),
        rig_test(a_file_swapped_in_just_before_a_load_is_not_given_our_log),
        rig_test(a_value_of_a_later_build_is_refused_by_name_and_nothing_is_touched),
        rig_test(scribbles_never_keep_the_daemon_from_starting),
        rig_test(damage_found_while_leading_is_written_over_from_memory),
        cmocka_unit_test(a_file_that_is_put_back_is_old_until_a_new_term_commits),
        rig_test(the_gap_after_a_backup_is_counted),
        rig_test(a_reader_needs_no_permission_to_write),
    };

    if (argc > 1)
        _exit(read_as_nobody(argv[1]));
    log_set_sink(quiet, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
