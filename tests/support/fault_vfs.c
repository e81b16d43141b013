#include "support/fault_vfs.h"

#include "support/test.h"

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

struct unsynced_write {
    int64_t offset;
    int size;
    uint8_t *bytes; /* What was there, then what was written. */
};

struct fault_file {
    sqlite3_file base;
    struct fault_vfs *vfs;
    bool dead;
    sqlite3_int64 synced_size;
    ARRAY(struct unsynced_write) unsynced;
    sqlite3_file real[]; /* As large as the real VFS needs. */
};

struct fault_vfs {
    sqlite3_vfs base, *real;
    char name[32];
    uint64_t random, writes, strike_at;
    enum disk_fault fault, planned;
    ARRAY(struct fault_file *) files;
};

static void forget_unsynced(struct fault_file *file)
{
    for_each_item (write, &file->unsynced)
        free(write->bytes);
    array_free(&file->unsynced);
}

static void lose_unsynced(struct fault_file *file)
{
    const sqlite3_io_methods *real = file->real->pMethods;
    unsigned percent_kept = 50 * random_below(&file->vfs->random, 3);

    if (file->unsynced.n == 0)
        return;
    for (struct unsynced_write *write = file->unsynced.items + file->unsynced.n;
         write-- > file->unsynced.items;)
        real->xWrite(file->real, write->bytes, write->size, write->offset);
    real->xTruncate(file->real, file->synced_size);
    for_each_item (write, &file->unsynced)
        if (random_below(&file->vfs->random, 100) < percent_kept)
            real->xWrite(file->real, write->bytes + write->size, write->size, write->offset);
}

static void strike(struct fault_vfs *vfs, enum disk_fault fault)
{
    bool crash = fault == DISK_KILL || fault == DISK_POWER_CUT;

    vfs->fault = crash ? DISK_SOUND : fault;
    for_each_item (file, &vfs->files) {
        if (fault == DISK_POWER_CUT && !(*file)->dead)
            lose_unsynced(*file);
        (*file)->dead |= crash;
    }
}

static bool write_fails(struct fault_file *file)
{
    struct fault_vfs *vfs = file->vfs;

    if (!file->dead && ++vfs->writes == vfs->strike_at)
        strike(vfs, vfs->planned);
    if (file->dead || vfs->fault != DISK_HICCUP)
        return file->dead || vfs->fault == DISK_FAILING;
    vfs->fault = DISK_SOUND;
    return true;
}

static int file_write(sqlite3_file *base, const void *bytes, int size, sqlite3_int64 offset)
{
    struct fault_file *file = (struct fault_file *)base;
    const sqlite3_io_methods *real = file->real->pMethods;
    sqlite3_int64 file_size;

    if (write_fails(file))
        return SQLITE_IOERR_WRITE;
    if (file->vfs->fault == DISK_FULL && real->xFileSize(file->real, &file_size) == SQLITE_OK &&
        offset + size > file_size)
        return SQLITE_FULL;
    struct unsynced_write write = {offset, size, xrealloc(NULL, 2 * (size_t)size)};

    if (file->unsynced.n == 0)
        real->xFileSize(file->real, &file->synced_size);
    if (offset < file->synced_size)
        real->xRead(file->real, write.bytes, size, offset);
    else
        memset(write.bytes, 0, size);
    memcpy(write.bytes + size, bytes, size);
    array_push(&file->unsynced, write);
    return real->xWrite(file->real, bytes, size, offset);
}

static int file_sync(sqlite3_file *base, int flags)
{
    struct fault_file *file = (struct fault_file *)base;

    (void)flags;
    if (write_fails(file))
        return SQLITE_IOERR_FSYNC;
    forget_unsynced(file);
    return SQLITE_OK;
}

static int file_truncate(sqlite3_file *base, sqlite3_int64 size)
{
    struct fault_file *file = (struct fault_file *)base;

    if (write_fails(file))
        return SQLITE_IOERR_TRUNCATE;
    file->synced_size = MIN(file->synced_size, size);
    return file->real->pMethods->xTruncate(file->real, size);
}

static int file_close(sqlite3_file *base)
{
    struct fault_file *file = (struct fault_file *)base;
    struct fault_vfs *vfs = file->vfs;

    for_each_item (open_file, &vfs->files)
        if (*open_file == file)
            *open_file = vfs->files.items[--vfs->files.n];
    forget_unsynced(file);
    return file->real->pMethods->xClose(file->real);
}

static sqlite3_file *real_of(sqlite3_file *base)
{
    return ((struct fault_file *)base)->real;
}

#define FORWARD(method, ...) real_of(base)->pMethods->method(real_of(base), ##__VA_ARGS__)

static int file_read(sqlite3_file *base, void *bytes, int size, sqlite3_int64 offset)
{
    return ((struct fault_file *)base)->dead ? SQLITE_IOERR_READ
                                             : FORWARD(xRead, bytes, size, offset);
}

static int file_size(sqlite3_file *base, sqlite3_int64 *size)
{
    return FORWARD(xFileSize, size);
}

static int file_lock(sqlite3_file *base, int level)
{
    return FORWARD(xLock, level);
}

static int file_unlock(sqlite3_file *base, int level)
{
    return FORWARD(xUnlock, level);
}

static int file_check_lock(sqlite3_file *base, int *held)
{
    return FORWARD(xCheckReservedLock, held);
}

static int file_control(sqlite3_file *base, int operation, void *argument)
{
    return FORWARD(xFileControl, operation, argument);
}

static int file_sector_size(sqlite3_file *base)
{
    return FORWARD(xSectorSize);
}

static int file_characteristics(sqlite3_file *base)
{
    return FORWARD(xDeviceCharacteristics);
}

static int file_map(sqlite3_file *base, int region, int size, int extend, void volatile **memory)
{
    return FORWARD(xShmMap, region, size, extend, memory);
}

static int file_lock_map(sqlite3_file *base, int offset, int n, int flags)
{
    return FORWARD(xShmLock, offset, n, flags);
}

static void file_barrier(sqlite3_file *base)
{
    FORWARD(xShmBarrier);
}

static int file_unmap(sqlite3_file *base, int remove)
{
    return FORWARD(xShmUnmap, remove);
}

static int vfs_open(sqlite3_vfs *base, const char *name, sqlite3_file *opened, int flags,
                    int *out_flags)
{
    static const sqlite3_io_methods methods = {
        2,
        file_close,
        file_read,
        file_write,
        file_truncate,
        file_sync,
        file_size,
        file_lock,
        file_unlock,
        file_check_lock,
        file_control,
        file_sector_size,
        file_characteristics,
        file_map,
        file_lock_map,
        file_barrier,
        file_unmap,
        NULL,
        NULL,
    };
    struct fault_vfs *vfs = (struct fault_vfs *)base;
    struct fault_file *file = (struct fault_file *)opened;

    *file = (struct fault_file){.vfs = vfs};
    int code = vfs->real->xOpen(vfs->real, name, file->real, flags, out_flags);

    if (code == SQLITE_OK) {
        file->base.pMethods = &methods;
        array_push(&vfs->files, file);
    }
    return code;
}

/* A process that has died removes nothing. */
static int vfs_delete(sqlite3_vfs *base, const char *name, int sync_folder)
{
    struct fault_vfs *vfs = (struct fault_vfs *)base;

    (void)sync_folder;
    for_each_item (file, &vfs->files)
        if ((*file)->dead)
            return SQLITE_IOERR_DELETE;
    return vfs->real->xDelete(vfs->real, name, 0);
}

static int vfs_randomness(sqlite3_vfs *base, int size, char *bytes)
{
    for (int i = 0; i < size; i++)
        bytes[i] = (char)random_below(&((struct fault_vfs *)base)->random, 256);
    return size;
}

static int vfs_sleep(sqlite3_vfs *base, int duration_us)
{
    (void)base;
    return duration_us;
}

struct fault_vfs *fault_vfs_new(uint64_t seed)
{
    static unsigned count;
    struct fault_vfs *vfs = xcalloc(1, sizeof(*vfs));

    vfs->real = sqlite3_vfs_find(NULL);
    vfs->random = hash_u64(seed);
    snprintf(vfs->name, sizeof(vfs->name), "fault-%u", count++);
    vfs->base = *vfs->real;
    vfs->base.zName = vfs->name;
    vfs->base.szOsFile += sizeof(struct fault_file);
    vfs->base.xOpen = vfs_open;
    vfs->base.xDelete = vfs_delete;
    vfs->base.xRandomness = vfs_randomness;
    vfs->base.xSleep = vfs_sleep;
    sqlite3_vfs_register(&vfs->base, false);
    return vfs;
}

void fault_vfs_free(struct fault_vfs *vfs)
{
    if (!vfs)
        return;
    sqlite3_vfs_unregister(&vfs->base);
    array_free(&vfs->files);
    free(vfs);
}

const char *fault_vfs_name(const struct fault_vfs *vfs)
{
    return vfs->name;
}

void fault_vfs_set(struct fault_vfs *vfs, enum disk_fault fault)
{
    vfs->strike_at = 0;
    strike(vfs, fault);
}

void fault_vfs_plan(struct fault_vfs *vfs, enum disk_fault fault, unsigned nth)
{
    vfs->fault = DISK_SOUND;
    vfs->planned = fault;
    vfs->strike_at = vfs->writes + nth;
}

bool fault_vfs_struck(const struct fault_vfs *vfs)
{
    return vfs->strike_at && vfs->writes >= vfs->strike_at;
}

uint64_t fault_vfs_writes(const struct fault_vfs *vfs)
{
    return vfs->writes;
}
