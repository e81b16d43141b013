/* Sending and receiving a whole database. */
#include "files.h"
#include "internal.h"
#include "schema.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PAGES_PER_STEP = 512 };

/* A second connection holds the moment still, while its pages are copied to a file; then that is
 * read out. So a slow peer does not keep the log from being checkpointed. */
struct store_seed {
    struct store *store;
    char *path;
    struct db source, copy;
    sqlite3_backup *backup;
    int fd;
};

static void stop_copying(struct store_seed *seed)
{
    if (seed->backup)
        db_check(&seed->copy, sqlite3_backup_finish(seed->backup));
    seed->backup = NULL;
    db_close(&seed->copy);
    db_close(&seed->source);
}

static int seed_result(struct store_seed *seed)
{
    db_fail_like(&seed->store->db, &seed->source);
    db_fail_like(&seed->store->db, &seed->copy);
    return db_finish(&seed->store->db);
}

int store_seed_open(struct store *store, struct store_seed **out)
{
    struct store_seed *seed = xcalloc(1, sizeof(*seed));

    *seed = (struct store_seed){store, xasprintf("%s.seed-out", store->path), .fd = -1};
    store_look_over(store);
    db_open(&seed->source, store->path, SQLITE_OPEN_READONLY, store->vfs);
    db_exec(&seed->source, "BEGIN");
    db_pragma(&seed->source, "user_version");
    file_open_scratch(&seed->copy, seed->path, store->path, store->vfs);
    if (!seed->source.result && !seed->copy.result) {
        seed->backup = sqlite3_backup_init(seed->copy.handle, "main", seed->source.handle, "main");
        db_check(&seed->copy, sqlite3_errcode(seed->copy.handle));
    }
    int result = seed_result(seed);

    *out = result ? NULL : seed;
    if (result)
        store_seed_close(seed);
    return result;
}

static void copy_some(struct store_seed *seed)
{
    int code = sqlite3_backup_step(seed->backup, PAGES_PER_STEP);

    if (db_check(&seed->copy, code) && code != SQLITE_DONE)
        return;
    stop_copying(seed);
    if (!seed->copy.result && (seed->fd = open(seed->path, O_RDONLY | O_CLOEXEC)) < 0)
        db_fail_errno(&seed->copy, "read", seed->path);
    unlink(seed->path);
}

int store_seed_read(struct store_seed *seed, void *buffer, size_t size)
{
    ssize_t length = -EAGAIN;

    if (seed->backup)
        copy_some(seed);
    else if (seed->fd >= 0 && (length = read(seed->fd, buffer, MIN(size, INT32_MAX))) < 0)
        db_fail_errno(&seed->copy, "read", seed->path);
    int result = seed_result(seed);

    return result ? result : (int)length;
}

void store_seed_close(struct store_seed *seed)
{
    if (!seed)
        return;
    stop_copying(seed);
    if (seed->fd >= 0)
        close(seed->fd);
    else
        unlink(seed->path);
    free(seed->path);
    free(seed);
}

void store_drop_seed(struct store *store)
{
    if (store->seed_fd < 0)
        return;
    close(store->seed_fd);
    store->seed_fd = -1;
    file_remove(store->path, ".seed");
    file_remove(store->path, ".seed-wal");
}

int store_install_begin(struct store *store)
{
    char *path = xasprintf("%s.seed", store->path);

    store_drop_seed(store);
    file_remove(path, "-wal");
    store->seed_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (store->seed_fd < 0)
        db_fail_errno(&store->db, "create", path);
    free(path);
    return db_finish(&store->db);
}

int store_install_write(struct store *store, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !store->db.result;) {
        ssize_t length = write(store->seed_fd, (const char *)bytes + done, size - done);

        if (length < 0)
            db_fail_errno(&store->db, "write the seed of", store->path);
        else
            done += length;
    }
    return db_finish(&store->db);
}

static void check_and_migrate(struct db *seed, const struct embedded_file *migrations)
{
    unsigned version = schema_version_of(seed), ours = schema_version(migrations);

    if (version > ours)
        db_fail(seed, -EPROTO, "the seed's schema is version %u, and ours is only %u", version,
                ours);
    if (version == 0 || !db_number(seed, "is_sound", NULL))
        db_fail(seed, -EBADMSG, "the seed is damaged");
    if (seed->result == -EINVAL)
        seed->result = -EBADMSG;
    if (!seed->result && version < ours)
        schema_upgrade(seed, version, migrations);
}

/* The pages go through the log, so that readers and a crash see all of the seed or none. Its file
 * gives their space back as they go: else the database, the seed and the log would each need it. */
static int move_seed_in(struct store *store, void *context)
{
    struct db *db = &store->db, *seed = context;
    int64_t page_size = db_pragma(seed, "page_size");
    sqlite3_backup *backup = sqlite3_backup_init(db->handle, "main", seed->handle, "main");
    int code = backup ? SQLITE_OK : sqlite3_errcode(db->handle);

    if (store->seed_is_spent)
        code = SQLITE_IOERR;
    while (code == SQLITE_OK && (code = sqlite3_backup_step(backup, PAGES_PER_STEP)) == SQLITE_OK) {
        int copied = sqlite3_backup_pagecount(backup) - sqlite3_backup_remaining(backup);

        /* Each step reads the first page again. */
        store->seed_is_spent = true;
        fallocate(store->seed_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page_size,
                  (copied - 1) * page_size);
    }
    db_check(db, sqlite3_backup_finish(backup));
    db_check(db, code);
    return db_finish(db);
}

int store_install_finish(struct store *store)
{
    char *path = xasprintf("%s.seed", store->path);
    struct db *db = &store->db, seed = {0};

    store->seed_is_spent = false;
    file_open_scratch(&seed, path, NULL, store->vfs);
    check_and_migrate(&seed, store->migrations);
    if (!seed.result)
        db->result = store_attempt(store, move_seed_in, &seed);
    if (!seed.result && store->damaged) {
        store_start_afresh(store);
        if (!db->result)
            db->result = move_seed_in(store, &seed);
    }
    db_fail_like(db, &seed);
    db_close(&seed);
    store_drop_seed(store);
    mirror_end(&store->mirror);
    free(path);
    store_reread(store);
    if (!db->result) {
        store->seeded = true;
        store->filed = (struct store_position){0};
        store_follow(store);
        log_checkpoint_and_empty(store);
    }
    return db_finish(db);
}
