/* Reading a database, live or not, with no permission to write to it or beside it. A reader holds
 * one read transaction, so all its answers agree. Failures are negative errnos. */
#pragma once

#include "sqlsm/subnet/policy_change.h"

#include <sqlite3.h>
#include <stdio.h>

struct store_reader;

/* On failure *error, which the caller frees, names the file and says what to do. */
int store_reader_open(const char *path, struct store_reader **out, char **error);
/* The same, but it makes and changes no file beside the database even where it may. */
int store_reader_open_untouched(const char *path, struct store_reader **out, char **error);
void store_reader_close(struct store_reader *reader); /* Accepts NULL. Finalize statements first. */
const char *store_reader_error(const struct store_reader *reader); /* The last failure, in words. */

/* If the file is of an earlier release, goes on with a migrated copy of it, which takes as much
 * room in $TMPDIR or /var/tmp until the reader is closed. Call it before any query. */
int store_reader_migrate(struct store_reader *reader);

/* Adds the views of <db>.counters, once. They are empty if there is no such file, or if it cannot
 * be read: then the result, which the caller frees, says why. Otherwise it is NULL. */
char *store_reader_attach_counters(struct store_reader *reader);
/* Hides the counters that were read after this time, until the reader is closed. Call it once. */
int store_reader_counters_as_of(struct store_reader *reader, int64_t at_ms);

/* Unless the file is followed, only a reader that is opened after closing this one sees more. */
enum store_file_state { STORE_FILE_FOLLOWED, STORE_FILE_MOVED_ON, STORE_FILE_REPLACED };
enum store_file_state store_reader_file_state(const struct store_reader *reader);

/* Borrowed, for queries on the views. It is read-only, but for TEMP objects. */
sqlite3 *store_reader_db(struct store_reader *reader);

/* Lets go of the transaction, as a reader must before it waits, and goes back to the present. The
 * connection then sees each new commit. No statement may be running. */
void store_reader_release(struct store_reader *reader);

/* The last change made at or before a time. -ERANGE if that is pruned or before the first;
 * *change is then still the last one that is kept from before that time, or 0. */
int store_reader_change_at(struct store_reader *reader, int64_t at_ms, int64_t *change);
/* Makes every view answer as of the end of a change; it may be called again with another.
 * -ERANGE if that change is pruned, -ENOENT if there has been none such. */
int store_reader_as_of(struct store_reader *reader, int64_t change);

struct store_span {
    int64_t last_change;
    /* History is whole after these changes; 0 if nothing has been pruned. The second is for
     * policy, partitions and their members. */
    int64_t pruned_to, audit_pruned_to;
};
int store_reader_span(struct store_reader *reader, struct store_span *span);

/* The subnet that the views show, as a snapshot. What has no history (dirty flags, the router's
 * memory and nominal routes) is left out of a past one. */
int store_reader_load(struct store_reader *reader, const struct subnet **out);
/* Likewise, with only the tables whose bit, 1 << enum table_kind, is in `kinds`. */
int store_reader_load_tables(struct store_reader *reader, unsigned kinds,
                             const struct subnet **out);

/* For a dry run of `revert`. *out is NULL if there is no such change, or it has been pruned. */
int store_reader_policy_change(struct store_reader *reader, int64_t id,
                               const struct policy_change **out);

/* Writes a consistent copy of the present, marked as a backup. -EEXIST if `path` exists. */
int store_reader_backup(struct store_reader *reader, const char *path);
/* The same bytes, by way of a file in $TMPDIR or /var/tmp. */
int store_reader_backup_to(struct store_reader *reader, FILE *stream);

/* Whether a daemon holds the database's lock. */
bool store_daemon_alive(const char *path);
