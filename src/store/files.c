#include "files.h"

#include "schema.h"
#include "sqlsm/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { WITNESS_SIZE = 3 * 17, ROOM_SIZE = 1 << 20 };
enum {
    HEADER_SIZE = 100,
    WRITE_VERSION = IB_FIELD(8 * 18, 8),
    APPLICATION_ID = IB_FIELD(8 * 68, 32)
};

static int open_beside(const char *path, const char *suffix, int flags)
{
    char *name = xasprintf("%s%s", path, suffix);
    int fd = open(name, flags | O_CLOEXEC, 0644);

    free(name);
    return fd;
}

int lock_take(struct db *db, const char *path)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open_beside(path, ".lock", O_RDWR | O_CREAT);

    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return fd;
    if (fd >= 0 && errno == EAGAIN)
        db_fail(db, -EBUSY, "another sqlsmd is using it");
    else
        db_fail(db, -errno, "cannot lock %s.lock: %m", path);
    if (fd >= 0)
        close(fd);
    return -1;
}

int64_t lock_length(const char *path)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open_beside(path, ".lock", O_RDONLY);

    if (fd < 0)
        return -1;
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    close(fd);
    return held ? lock.l_len : -1;
}

bool lock_is_held(const char *path)
{
    return lock_length(path) >= 0;
}

void lock_resize(int fd, int64_t length)
{
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = length});
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_start = length});
}

bool witness_read(const char *path, struct store_position *position)
{
    char text[WITNESS_SIZE + 1] = "", *at = text;
    int fd = open_beside(path, ".seq", O_RDONLY);

    if (fd < 0)
        return false;
    bool whole = read(fd, text, WITNESS_SIZE) == WITNESS_SIZE;

    close(fd);
    position->lineage = strtoull(at, &at, 16);
    position->term = strtoull(at, &at, 16);
    position->sequence = strtoull(at, &at, 16);
    return whole && at == text + WITNESS_SIZE - 1;
}

void witness_write(const char *path, struct store_position position)
{
    char text[WITNESS_SIZE + 1];
    int fd = open_beside(path, ".seq", O_WRONLY | O_CREAT);

    snprintf(text, sizeof(text), "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n", position.lineage,
             position.term, position.sequence);
    if (fd < 0 || write(fd, text, WITNESS_SIZE) != WITNESS_SIZE)
        log_warn("cannot write %s.seq: %m; the next start may read the whole fabric back", path);
    if (fd >= 0)
        close(fd);
}

void file_remove(const char *path, const char *suffix)
{
    char *name = xasprintf("%s%s", path, suffix);

    unlink(name);
    free(name);
}

bool file_has_room_beside(const char *path)
{
    int fd = open_beside(path, ".probe", O_WRONLY | O_CREAT);

    if (fd < 0)
        return false;
    file_remove(path, ".probe");
    bool has_room = posix_fallocate(fd, 0, ROOM_SIZE) == 0;

    close(fd);
    return has_room;
}

char *file_dated_name(const char *path, const char *what, int64_t at_ms)
{
    time_t seconds = at_ms / 1000;
    struct tm utc;
    char when[32];

    strftime(when, sizeof(when), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
    char *name = xasprintf("%s.%s-%s", path, what, when);

    for (unsigned n = 2; access(name, F_OK) == 0; n++) {
        free(name);
        name = xasprintf("%s.%s-%s.%u", path, what, when, n);
    }
    return name;
}

static void sync_file(struct db *db, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    /* A folder may be written without being readable, and some file systems sync none. */
    if (fd < 0 ? errno != EACCES : fsync(fd) != 0 && errno != EINVAL)
        db_fail_errno(db, "sync", path);
    if (fd >= 0)
        close(fd);
}

void file_sync_folder(struct db *db, const char *path)
{
    char *folder = xstrdup(path);

    if (!db->result)
        sync_file(db, dirname(folder));
    free(folder);
}

void file_require_writable(struct db *db, const char *path)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};

    for (size_t i = 0; i < COUNT_OF(suffixes) && !db->result; i++) {
        char *name = xasprintf("%s%s", path, suffixes[i]);
        struct stat file;

        /* SQLite gives the log the mode of a write-protected database, and leaves it so. */
        if (i > 0 && stat(name, &file) == 0 && !(file.st_mode & S_IWUSR))
            chmod(name, file.st_mode | S_IWUSR);
        if (faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) != 0 && errno != ENOENT)
            db_fail(db, -EACCES, "uid %u may not write %s (%m); chown or chmod it", geteuid(),
                    name);
        free(name);
    }
}

void file_move_database(struct db *db, const char *path, const char *new_path)
{
    char *log = xasprintf("%s-wal", path), *new_log = xasprintf("%s-wal", new_path);

    if (rename(path, new_path) != 0 && errno != ENOENT)
        db_fail_errno(db, "rename", path);
    else if (rename(log, new_log) != 0 && errno != ENOENT)
        db_fail_errno(db, "rename", log);
    else
        file_remove(path, "-shm");
    file_sync_folder(db, path);
    free(log);
    free(new_log);
}

struct file_marks file_marks(const char *path)
{
    uint8_t header[HEADER_SIZE] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return (struct file_marks){0};
    bool read_it = read(fd, header, sizeof(header)) > 0;

    close(fd);
    return (struct file_marks){
        .ours = read_it && ib_get(header, APPLICATION_ID) == SCHEMA_APPLICATION_ID,
        .uses_log = ib_get(header, WRITE_VERSION) != 1,
    };
}

static void open_to_read(struct db *db, const char *path, const char *parameter, const char *vfs)
{
    sqlite3_str *uri = sqlite3_str_new(NULL);

    sqlite3_str_appendall(uri, "file:");
    for (const char *at = path; *at; at++)
        sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*at);
    sqlite3_str_appendf(uri, "?%s=1", parameter);
    db_open(db, sqlite3_str_value(uri), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, vfs);
    sqlite3_free(sqlite3_str_finish(uri));
}

void file_open_without_log(struct db *db, const char *path, const char *vfs)
{
    open_to_read(db, path, "immutable", vfs);
}

void file_open_leaving_index(struct db *db, const char *path)
{
    open_to_read(db, path, "readonly_shm", NULL);
}

/* Through SQLite's descriptor: closing one of our own would drop the process's locks. */
bool file_uses_log(struct db *db)
{
    uint8_t header[HEADER_SIZE] = {0};
    sqlite3_file *file = NULL;

    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file && file->pMethods)
        file->pMethods->xRead(file, header, sizeof(header), 0);
    return ib_get(header, WRITE_VERSION) != 1;
}

char *file_real_path(const char *path)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    char *real = xcalloc(vfs->mxPathname + 1, 1);

    if ((vfs->xFullPathname(vfs, path, vfs->mxPathname + 1, real) & UINT8_MAX) == SQLITE_OK)
        return real;
    free(real);
    return xstrdup(path);
}

static void create_like(struct db *db, const char *path, const char *like)
{
    struct stat model = {.st_mode = 0600};

    stat(like, &model);
    file_remove(path, "");
    file_remove(path, "-wal");
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (model.st_mode & 0666) | 0600);

    if (fd < 0)
        db_fail_errno(db, "create", path);
    else
        close(fd);
}

void file_open_scratch(struct db *scratch, const char *path, const char *like, const char *vfs)
{
    if (like)
        create_like(scratch, path, like);
    db_open(scratch, path, SQLITE_OPEN_READWRITE, vfs);
    db_exec(scratch, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;"
                     "PRAGMA journal_mode = MEMORY");
}

void file_copy_pages(struct db *from, struct db *to)
{
    if (from->result || to->result)
        return;
    sqlite3_backup *backup = sqlite3_backup_init(to->handle, "main", from->handle, "main");

    if (!backup) {
        db_check(to, sqlite3_errcode(to->handle));
        return;
    }
    int code = sqlite3_backup_step(backup, -1);

    db_check(to, sqlite3_backup_finish(backup));
    db_check(to, code);
}

void file_copy_whole(struct db *db, const char *path, const struct stat *like, const char *vfs)
{
    struct db copy = {0};

    file_open_scratch(&copy, path, "", vfs);
    file_copy_pages(db, &copy);
    db_close(&copy);
    db_fail_like(db, &copy);
    if (db->result)
        return;
    if (chown(path, (uid_t)-1, like->st_gid) != 0 || chmod(path, like->st_mode | S_IWUSR) != 0)
        log_warn("cannot give %s the group and mode that it had: %m; only we can read it", path);
    sync_file(db, path);
}

void file_backup(struct db *db, const char *path, const char *vfs)
{
    char *part = xasprintf("%s.part", path);
    struct db copy = {0};

    file_open_scratch(&copy, part, sqlite3_db_filename(db->handle, "main"), vfs);
    file_copy_pages(db, &copy);
    db_close(&copy);
    /* Opening it again takes it out of WAL mode, so that it can be read with nothing beside it. */
    file_open_scratch(&copy, part, NULL, vfs);
    db_exec(&copy, "PRAGMA synchronous = FULL");
    db_run(&copy, "mark_as_backup", NULL);
    db_close(&copy);
    db_fail_like(db, &copy);
    if (!db->result && rename(part, path) != 0)
        db_fail_errno(db, "create", path);
    unlink(part);
    file_sync_folder(db, path);
    free(part);
}
