/* Passing faults, and files that change under a running store: none may cost a row. The faults are
 * made in the system calls, so that SQLite reports them as it would a real disk's. */
#include "sqlsm/base/log.h"
#include "sqlsm/store/pulse.h"
#include "support/store_rig.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static struct {
    unsigned good, bad; /* Reads from now on: so many work, and then so many do not. */
    bool garbles;       /* Those give wrong bytes, and no error. */
} reads;
static unsigned folder_syncs, complaints;
static const char *measured; /* A pattern of files. */
static int64_t peak_bytes;

static ssize_t read_badly(int fd, void *buffer, size_t size, off_t at)
{
    if (reads.good > 0 || reads.bad == 0) {
        reads.good -= reads.good > 0;
        return pread(fd, buffer, size, at);
    }
    reads.bad--;
    memset(buffer, 'y', size);
    errno = EIO;
    return reads.garbles ? (ssize_t)size : -1;
}

static ssize_t write_and_measure(int fd, const void *buffer, size_t size, off_t at)
{
    static unsigned n_writes;
    ssize_t written = pwrite(fd, buffer, size, at);
    int64_t bytes = 0;
    glob_t files;
    struct stat file;

    if (!measured || n_writes++ % 64 || glob(measured, 0, NULL, &files) != 0)
        return written;
    for (size_t i = 0; i < files.gl_pathc; i++)
        bytes += stat(files.gl_pathv[i], &file) == 0 ? file.st_blocks * 512 : 0;
    globfree(&files);
    peak_bytes = MAX(peak_bytes, bytes);
    return written;
}

int fsync(int fd)
{
    struct stat file;

    folder_syncs += fstat(fd, &file) == 0 && S_ISDIR(file.st_mode);
    return (int)syscall(SYS_fsync, fd);
}

static void count_complaints(void *context, enum log_level level, const void *site,
                             const char *line)
{
    (void)context, (void)site, (void)line;
    complaints += level <= LEVEL_WARN;
}

static void assert_whole(struct rig *rig, unsigned n_changes)
{
    reads.bad = 0;
    rig_assert_holds(rig, rig->live);
    assert_int_equal(strtol(rig_query(rig, "SELECT count(*) FROM changes"), NULL, 10), n_changes);
    assert_true(rig_shell(rig, "! ls | grep damaged"));
}

static void commit_a_change(struct rig *rig)
{
    rig->live->prefix++;
    rig_commit_edits(rig, 20);
}

static void no_failed_read_in_a_commit_costs_history(void **state)
{
    struct rig *rig = *state;
    unsigned n_changes = 1;

    rig_commit_edits(rig, 100);
    for (unsigned nth = 0, struck = true; struck; nth += 5, n_changes++) {
        rig_reopen(rig);
        reads.good = nth;
        reads.bad = 1;
        commit_a_change(rig);
        struck = reads.bad == 0;
        assert_whole(rig, n_changes + 1);
    }
    assert_true(n_changes > 3);
}

static void no_failed_read_in_a_start_or_a_check_costs_history(void **state)
{
    struct rig *rig = *state;
    unsigned nth = 0;

    rig_commit_edits(rig, 100);
    for (bool struck = true; struck; nth += nth < 6 ? 1 : 23) {
        rig_close(rig);
        reads.good = nth;
        reads.bad = 1 + nth % 3 * 4;
        rig_reopen(rig);
        int result = store_check_and_mend(rig->store);

        struck = reads.good == 0;
        assert_true(result == 0 || result == -EIO);
        assert_whole(rig, 1);
    }
    assert_true(nth > 100);
}

static void a_page_that_is_read_wrong_once_is_read_again(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 100);
    rig_reopen(rig);
    reads.good = 0;
    reads.bad = reads.garbles = 1;
    complaints = 0;
    commit_a_change(rig);
    reads.garbles = false;
    assert_int_equal(complaints, 1);
    assert_whole(rig, 2);
}

static void a_new_connection_may_find_a_commit_whose_sync_failed(void **state)
{
    struct rig *rig = *state;

    rig_commit_edits(rig, 100);
    rig_reopen(rig);
    uint64_t before = fault_vfs_writes(rig->disk);

    rig->live->prefix++;
    rig_commit(rig, "counts its writes");
    unsigned n_writes = fault_vfs_writes(rig->disk) - before, found = 0;

    for (unsigned nth = n_writes - 4; nth <= n_writes; nth++) {
        rig_reopen(rig);
        uint64_t sequence = store_position(rig->store).sequence;

        rig->live->prefix++;
        fault_vfs_plan(rig->disk, DISK_HICCUP, nth);
        bool failed = rig_try_commit(rig, "unlucky") != 0;

        fault_vfs_set(rig->disk, DISK_SOUND);
        reads.good = 0;
        reads.bad = 1;
        assert_int_equal(store_check_and_mend(rig->store), 0);
        found += failed && store_position(rig->store).sequence > sequence;
        assert_int_equal(store_commit(rig->store, NULL, 0), 0);
        rig_assert_holds(rig, rig->live);
    }
    assert_true(found > 0);
    assert_whole(rig, 7);
}

static void commits_wait_out_failing_reads_but_not_a_bad_sector(void **state)
{
    struct rig *rig = *state;
    unsigned tries = 0;

    rig_commit_edits(rig, 100);
    rig_reopen(rig);
    rig->live->prefix++;
    reads.good = 0;
    reads.bad = UINT32_MAX;
    for (unsigned i = 0; i < 10; i++)
        assert_int_equal(i ? store_commit(rig->store, NULL, 0) : rig_try_commit(rig, "a"), -EIO);
    reads.bad = 0;
    assert_int_equal(store_commit(rig->store, NULL, 0), 0);
    assert_whole(rig, 2);

    rig_reopen(rig);
    rig->live->prefix++;
    reads.bad = UINT32_MAX;
    for (; tries < 100 && rig_shell(rig, "! ls | grep -q damaged"); tries++)
        rig_try_commit(rig, "b");
    assert_in_range(tries, 20, 99);
    reads.bad = 0;
    rig_commit(rig, "c");
    rig_assert_holds(rig, rig->live);
}

static void back_up(struct rig *rig)
{
    struct store_reader *reader = rig_reader(rig);
    char *path = xasprintf("%s/backup", rig->folder);

    unlink(path);
    assert_int_equal(store_reader_backup(reader, path), 0);
    store_reader_close(reader);
    free(path);
}

static void a_database_that_is_deleted_or_swapped_is_written_out_whole(void **state)
{
    static const char *const deeds[] = {
        "rm db",
        "rm db-wal",
        "rm db-shm",
        "rm db*",
        "mv db elsewhere",
        "rm -r $PWD",
        "cp backup kept; mv backup db",
    };
    struct rig *rig = *state;
    unsigned n_changes = 0;

    assert_true(rig_shell(rig, "chmod 640 db"));
    rig_reopen(rig);
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        back_up(rig);
        commit_a_change(rig);
        struct store_position before = store_position(rig->store);

        assert_true(rig_shell(rig, "%s", deeds[i]));
        complaints = folder_syncs = 0;
        if (i % 2) {
            assert_int_equal(store_watch(rig->store), 0);
            assert_true(store_position_equal(store_position(rig->store), before));
            assert_whole(rig, n_changes + 1);
        }
        commit_a_change(rig);
        assert_true(complaints > 0 && folder_syncs > 0 && store_daemon_alive(rig->path));
        fault_vfs_set(rig->disk, DISK_KILL);
        rig_reopen(rig);
        assert_false(store_is_old_copy(rig->store));
        assert_whole(rig, n_changes += 2);
        assert_true(rig_shell(rig, "test $(stat -c %%a db) = 640"));
    }
    assert_true(rig_shell(rig, "cmp kept db.replaced-*Z && test $(ls | grep -c replaced) = 1"));
}

static void a_stop_straight_after_a_deletion_loses_nothing(void **state)
{
    struct rig *rig = *state;

    commit_a_change(rig);
    assert_true(rig_shell(rig, "rm db"));
    rig_reopen(rig);
    assert_whole(rig, 1);
}

static void nothing_is_promised_while_it_cannot_be_written_out(void **state)
{
    struct rig *rig = *state;

    commit_a_change(rig);
    assert_true(rig_shell(rig, "rm db"));
    fault_vfs_set(rig->disk, DISK_FULL);
    rig->live->prefix++;
    assert_int_equal(rig_try_commit(rig, "waits"), -ENOSPC);
    assert_int_equal(store_watch(rig->store), -ENOSPC);
    fault_vfs_set(rig->disk, DISK_SOUND);
    assert_int_equal(store_commit(rig->store, NULL, 0), 0);
    assert_whole(rig, 2);
}

static void a_database_that_is_written_over_is_written_afresh_from_memory(void **state)
{
    static const char *const deeds[] = {"cp backup db", "cp copy db", ": >db"};
    struct rig *rig = *state;

    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        commit_a_change(rig);
        rig_tidy(rig, (struct store_limits){0});
        back_up(rig);
        assert_true(rig_shell(rig, "rm -f db.replaced*; cp db copy"));
        commit_a_change(rig);
        rig_tidy(rig, (struct store_limits){0});
        assert_true(rig_shell(rig, "%s; touch -d yesterday db; cp db kept", deeds[i]));
        assert_int_equal(store_watch(rig->store), -EBADMSG);
        assert_int_equal(store_commit(rig->store, NULL, 0), 0);
        assert_whole(rig, 1);
        assert_true(rig_shell(rig, "cmp kept db.replaced-*Z && ! ls db.replaced*-wal 2>/dev/null"));
    }
}

static void a_touch_or_anothers_checkpoint_is_no_replacement(void **state)
{
    static const char *const deeds[] = {
        "true", "sqlite3 db 'PRAGMA wal_checkpoint(TRUNCATE)' >/dev/null", "chmod g+r db"};
    struct rig *rig = *state;

    complaints = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(deeds); i++) {
        commit_a_change(rig);
        assert_true(rig_shell(rig, "%s; touch -d @%zu db", deeds[i % COUNT_OF(deeds)], i));
        assert_int_equal(store_watch(rig->store), 0);
        assert_whole(rig, i + 1);
        rig_tidy(rig, (struct store_limits){0});
    }
    assert_int_equal(complaints, 0);
}

static void a_write_protected_database_is_written_once_it_may_be(void **state)
{
    struct rig *rig = *state;
    bool root = geteuid() == 0;

    commit_a_change(rig);
    rig_close(rig);
    assert_true(rig_shell(rig, "rm db-*; chmod 444 db; %s", root ? "chown -R 65534 ." : "true"));
    assert_true(!root || seteuid(NOBODY) == 0);
    complaints = 0;
    rig_reopen(rig);
    rig->live->prefix++;
    int refused = rig_try_commit(rig, "waits");

    chmod(rig->path, 0644);
    int result = store_commit(rig->store, NULL, 0);

    assert_true(!root || seteuid(0) == 0);
    assert_true(complaints > 0);
    assert_int_equal(refused, -EACCES);
    assert_int_equal(result, 0);
    assert_whole(rig, 2);
}

static void the_names_of_copies_are_synced(void **state)
{
    struct rig *rig = *state;
    char *path;

    commit_a_change(rig);
    folder_syncs = 0;
    back_up(rig);
    assert_int_equal(folder_syncs, 1);
    assert_int_equal(store_keep_aside(rig->store, rig->now_at_ms, &path), 0);
    assert_int_equal(folder_syncs, 2);
    free(path);
}

static void seed(struct rig *from, struct rig *to)
{
    static uint8_t piece[1 << 20];
    struct store_seed *copy;
    int size;

    assert_int_equal(store_seed_open(from->store, &copy), 0);
    assert_int_equal(store_install_begin(to->store), 0);
    while ((size = store_seed_read(copy, piece, sizeof(piece))) != 0)
        assert_true(size == -EAGAIN || store_install_write(to->store, piece, size) == 0);
    store_seed_close(copy);
    assert_int_equal(store_install_finish(to->store), 0);
}

static void a_seed_needs_twice_the_size_of_the_database(void **state)
{
    enum { SIZE = 24 << 20 };
    struct rig *master = *state, *standby = rig_new(2);
    char *files = xasprintf("%s*", standby->path);
    struct blob *memory = blob_new(NULL, SIZE);

    memset(memory->bytes, 1, SIZE);
    cow_replace(&master->live->router_memory, memory);
    rig_commit(master, "a large row");
    measured = files;
    seed(master, standby);
    master->live->prefix++;
    rig_commit(master, "a small change");
    seed(master, standby);
    measured = NULL;
    assert_in_range(peak_bytes, 2 * SIZE, 2 * SIZE + SIZE / 4);
    assert_int_equal(rig_digest(standby), rig_digest(master));
    free(files);
    rig_free(standby);
}

static void a_reader_that_holds_the_log_is_noticed_until_it_lets_go(void **state)
{
    struct rig *rig = *state;
    struct store_reader *reader = rig_reader(rig);

    commit_a_change(rig);
    rig_tidy(rig, (struct store_limits){0});
    for (unsigned seconds = 0; seconds < 40; seconds++) {
        assert_true(seconds > 10 || !store_log_is_held(rig->store));
        assert_int_equal(store_watch(rig->store), 0);
    }
    assert_true(store_log_is_held(rig->store));
    store_reader_close(reader);
    assert_int_equal(store_watch(rig->store), 0);
    assert_false(store_log_is_held(rig->store));
}

static void the_lock_tells_whether_the_status_is_current(void **state)
{
    const int64_t second = 1000000;
    struct rig *rig = *state;

    assert_int_equal(store_take_pulse(rig->path, 500 * second).state, PULSE_CURRENT);
    store_give_pulse(rig->store, 100 * second, true);
    assert_int_equal(store_take_pulse(rig->path, 105 * second).state, PULSE_CURRENT);
    assert_int_equal(store_take_pulse(rig->path, 130 * second).state, PULSE_STALE);
    assert_int_equal(store_take_pulse(rig->path, 130 * second).age_s, 30);
    store_give_pulse(rig->store, 130 * second, false);
    assert_int_equal(store_take_pulse(rig->path, 130 * second).state, PULSE_UNWRITABLE);
    rig_assert_refused(rig, -EBUSY, "another sqlsmd");
    store_give_pulse(rig->store, 131 * second, true);
    assert_int_equal(store_take_pulse(rig->path, 131 * second).state, PULSE_CURRENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(no_failed_read_in_a_commit_costs_history),
        rig_test(no_failed_read_in_a_start_or_a_check_costs_history),
        rig_test(a_page_that_is_read_wrong_once_is_read_again),
        rig_test(a_new_connection_may_find_a_commit_whose_sync_failed),
        rig_test(commits_wait_out_failing_reads_but_not_a_bad_sector),
        rig_test(a_database_that_is_deleted_or_swapped_is_written_out_whole),
        rig_test(a_stop_straight_after_a_deletion_loses_nothing),
        rig_test(nothing_is_promised_while_it_cannot_be_written_out),
        rig_test(a_database_that_is_written_over_is_written_afresh_from_memory),
        rig_test(a_touch_or_anothers_checkpoint_is_no_replacement),
        rig_test(a_write_protected_database_is_written_once_it_may_be),
        rig_test(the_names_of_copies_are_synced),
        rig_test(a_seed_needs_twice_the_size_of_the_database),
        rig_test(a_reader_that_holds_the_log_is_noticed_until_it_lets_go),
        rig_test(the_lock_tells_whether_the_status_is_current),
    };
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

    /* Which of each pair SQLite uses depends on how it was built. */
    vfs->xSetSystemCall(vfs, "pread", (sqlite3_syscall_ptr)read_badly);
    vfs->xSetSystemCall(vfs, "pread64", (sqlite3_syscall_ptr)read_badly);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_and_measure);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_and_measure);
    log_set_sink(count_complaints, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
