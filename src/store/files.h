/* The files beside a database, and copies of it. Failures go to `db`. */
#pragma once

#include "db.h"
#include "sqlsm/store/replica.h"

#include <sys/stat.h>

/* Returns a descriptor that holds <db>.lock until it is closed, or -1. */
int lock_take(struct db *db, const char *path);
bool lock_is_held(const char *path);
int64_t lock_length(const char *path); /* 0 for the whole file, or -1 if it is not held. */
void lock_resize(int fd, int64_t length);

/* <db>.seq says how far the database had got. It is written after each commit and never synced, so
 * it may lag, but only a file that has been put back can be behind it. */
bool witness_read(const char *path, struct store_position *position);
void witness_write(const char *path, struct store_position position);

/* Removes <path><suffix>. */
void file_remove(const char *path, const char *suffix);
bool file_has_room_beside(const char *path); /* For a MiB. */
/* <path>.<what>-<time>, which does not exist yet. The caller frees it. */
NEVER_NULL char *file_dated_name(const char *path, const char *what, int64_t at_ms);
/* Makes the names in the folder of `path` outlast a power cut. */
void file_sync_folder(struct db *db, const char *path);
/* Whether we may write the database and its log. The failure names the file. */
void file_require_writable(struct db *db, const char *path);
/* Renames a database with its log, if they are there. */
void file_move_database(struct db *db, const char *path, const char *new_path);
/* What a database's header says, whatever the state of the rest. */
struct file_marks {
    bool ours, uses_log;
};
struct file_marks file_marks(const char *path);
/* Opens the file alone, with no locks, as if it had no log. */
void file_open_without_log(struct db *db, const char *path, const char *vfs);
/* Opens the file and its log, as one who may not write to <db>-shm. */
void file_open_leaving_index(struct db *db, const char *path);
bool file_uses_log(struct db *db); /* A backup does not. */
/* With links resolved, as SQLite does, so that one file has one lock. The caller frees it. */
NEVER_NULL char *file_real_path(const char *path);

/* Opens a file that nobody else uses, and that is worthless after a crash. With `like`, it is made
 * afresh, and may be read by those who may read that file. */
void file_open_scratch(struct db *scratch, const char *path, const char *like, const char *vfs);
void file_copy_pages(struct db *from, struct db *to);
/* A synced copy, page for page, with the mode and group of `like`. */
void file_copy_whole(struct db *db, const char *path, const struct stat *like, const char *vfs);
/* A whole, synced copy that is marked as a backup, or no file. It replaces any at `path`. */
void file_backup(struct db *db, const char *path, const char *vfs);
