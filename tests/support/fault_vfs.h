/* A disk that fails on demand: a SQLite VFS over real files, which never really syncs or sleeps.
 * Pass its name to store_open. Its random numbers and losses depend only on the seed. */
#pragma once

#include "sqlsm/base/util.h"

struct fault_vfs;

enum disk_fault {
    DISK_SOUND,
    DISK_HICCUP,  /* One write or sync fails. */
    DISK_FAILING, /* Every write and sync fails. */
    DISK_FULL,    /* No file can grow. */
    /* Every file that is open stops working, so that closing its store writes nothing. Files
     * opened afterwards work. */
    DISK_KILL,
    DISK_POWER_CUT, /* Likewise, and any of the writes since a file's last sync may be lost. */
};

NEVER_NULL struct fault_vfs *fault_vfs_new(uint64_t seed);
void fault_vfs_free(struct fault_vfs *vfs); /* Accepts NULL. Close its stores first. */
const char *fault_vfs_name(const struct fault_vfs *vfs);

/* Strikes now. It replaces any fault that is in force or planned: DISK_SOUND mends the disk. */
void fault_vfs_set(struct fault_vfs *vfs, enum disk_fault fault);
/* Mends the disk, and strikes at the nth write or sync from now, counting from 1. */
void fault_vfs_plan(struct fault_vfs *vfs, enum disk_fault fault, unsigned nth);
bool fault_vfs_struck(const struct fault_vfs *vfs);     /* Whether the planned moment has come. */
uint64_t fault_vfs_writes(const struct fault_vfs *vfs); /* Writes and syncs tried so far. */
