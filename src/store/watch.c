/* Noticing that the files under the store have been deleted, swapped or overwritten. SQLite does
 * not: it goes on committing to what nobody will open again. */
#include "files.h"
#include "internal.h"
#include "sqlsm/base/log.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

static struct stat stat_beside(const struct store *store, const char *suffix)
{
    char *name = xasprintf("%s%s", store->path, suffix);
    struct stat file;

    if (stat(name, &file) != 0) /* Any other failure tells nothing, and is marked by a size. */
        file = (struct stat){.st_size = errno == ENOENT ? 0 : -1};
    free(name);
    return file;
}

static bool is_displaced(const struct store *store, const char *suffix, const struct stat *was)
{
    struct stat now = stat_beside(store, suffix);

    return was->st_ino && now.st_size >= 0 &&
           (now.st_ino != was->st_ino || now.st_dev != was->st_dev);
}

void store_note_files(struct store *store)
{
    store->files.db = stat_beside(store, "");
    store->files.log = stat_beside(store, "-wal");
    store->files.index = store->unshared ? (struct stat){0} : stat_beside(store, "-shm");
}

void store_note_checkpoint(struct store *store, bool whole)
{
    struct stat now = stat_beside(store, "");

    if (now.st_ino == store->files.db.st_ino)
        store->files.db = now;
    if (whole)
        store->filed = store->durable.position;
}

void store_keep_lock(struct store *store)
{
    struct stat held;

    if (store->db.result || fstat(store->lock_fd, &held) != 0 ||
        !is_displaced(store, ".lock", &held))
        return;
    char *folder = xstrdup(store->path);

    mkdir(dirname(folder), 0750);
    free(folder);
    int fd = lock_take(&store->db, store->path);

    if (fd < 0)
        return;
    close(store->lock_fd);
    store->lock_fd = fd;
    store->lock_length = 0;
}

/* A copy over the file keeps its inode. But a touch, or another program's checkpoint, changes it
 * too: so the file is read without its log, and must hold at least what we last moved into it. */
static bool is_overwritten(struct store *store)
{
    struct stat now = stat_beside(store, ""), *was = &store->files.db;
    struct store_position filed = store->filed;

    if (!was->st_ino || now.st_ino != was->st_ino ||
        (now.st_size == was->st_size && now.st_mtim.tv_sec == was->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == was->st_mtim.tv_nsec))
        return false;
    struct db file = {0};
    struct ledger found = {0};

    file_open_without_log(&file, store->path, store->vfs);
    bool is_backup = !file.result && !file_uses_log(&file);

    ledger_read(&file, &found);
    db_close(&file);
    bool overwritten =
        is_backup || (file.result ? now.st_size < was->st_size
                                  : filed.sequence && (found.position.lineage != filed.lineage ||
                                                       found.position.sequence < filed.sequence));

    *was = now;
    return overwritten;
}

static void move_intruder_aside(struct store *store)
{
    if (!is_displaced(store, "", &store->files.db) || access(store->path, F_OK) != 0)
        return;
    char *aside = file_dated_name(store->path, "replaced", store_clock_at_ms(store));

    if (!is_displaced(store, "-wal", &store->files.log))
        file_remove(store->path, "-wal");
    file_move_database(&store->db, store->path, aside);
    if (!store->db.result)
        log_error("another file was put in the place of %s, and has been renamed %s; to restore a "
                  "backup, stop sqlsmd first",
                  store->path, aside);
    free(aside);
}

/* The open connection can still read it all, so not even history is lost. */
static void write_out_again(struct store *store)
{
    char *part = xasprintf("%s.part", store->path);
    struct db *db = &store->db;

    file_copy_whole(db, part, &store->files.db, store->vfs);
    if (!db->result)
        move_intruder_aside(store);
    if (!db->result && rename(part, store->path) != 0)
        db_fail_errno(db, "create", store->path);
    unlink(part);
    free(part);
    if (db->result)
        return;
    store_disconnect(store);
    file_remove(store->path, "-wal");
    file_remove(store->path, "-shm");
    file_sync_folder(db, store->path);
    store_note_files(store);
    witness_write(store->path, store->durable.position);
    store->filed = store->durable.position;
    store->reconnect_due = true;
    log_error("%s or its log was deleted or replaced while in use; it has been written out again, "
              "and nothing is lost",
              store->path);
}

static void lose_file(struct store *store)
{
    db_fail(&store->db, -EBADMSG, "another program has written over it, or removed it");
    db_finish(&store->db);
    store->damaged = store->overwritten = true;
}

void store_look_over(struct store *store)
{
    store_keep_lock(store);
    if (store->damaged || store->db.result)
        return;
    bool displaced = is_displaced(store, "", &store->files.db) ||
                     is_displaced(store, "-wal", &store->files.log) ||
                     is_displaced(store, "-shm", &store->files.index);

    if (is_overwritten(store) || (displaced && !store->db.handle))
        lose_file(store);
    else if (displaced)
        write_out_again(store);
    if (store->reconnect_due && !store->damaged && !store->db.result)
        store_reconnect(store);
}

int store_watch(struct store *store)
{
    store_look_over(store);
    int result = db_finish(&store->db);

    if (store->log_held_tries > 0)
        log_checkpoint(store); /* To see whether a reader still holds it. */
    return store->damaged ? -EBADMSG : result;
}
