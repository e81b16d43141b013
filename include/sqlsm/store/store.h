/* The database: the only code of the daemon that calls SQLite. One thread uses a store. */
#pragma once

#include "sqlsm/base/embedded.h"
#include "sqlsm/subnet/policy_change.h"

struct store;

/* Who gave a command, and why. A change that has one always gets its row, and shares it with no
 * other. */
struct store_author {
    struct cow cow;
    char who[256], why[1024]; /* Printable. */
};

/* A state to write, and why it differs from the one before. */
struct store_change {
    const struct subnet *subnet; /* A snapshot. */
    char *cause;
    int64_t at_ms;
    /* Consecutive commits with one episode number are one change, under the latest cause: a
     * bring-up commits many times. A change gets its row only once it has written history. */
    uint64_t episode;
    const struct store_author *author; /* NULL unless it is a command's. */
};

struct store_receipt {
    uint64_t episode;
    int64_t change; /* Its row of `changes`. */
};

struct store_limits {
    unsigned history_max_days, history_max_mib, audit_max_days; /* 0 is no limit. */
};

/* Creates or migrates the file, and takes its lock, <db>.lock. A file that is locked (-EBUSY),
 * newer in its schema or its values (-EPROTO) or not ours (-EINVAL) is left untouched, and *error
 * (to be freed) names it. One that a second connection finds damaged too is renamed
 * <db>.damaged-<time>, and an empty one takes its place. Before a migration, the file is copied to
 * <db>.before-v<new version>. `vfs` is NULL for the default. `migrations` is NULL, or a list of
 * those that follow the built-in ones, each a version higher. */
int store_open(const char *path, const char *vfs, const struct embedded_file *migrations,
               struct store **out, char **error);
void store_close(struct store *store); /* Accepts NULL. */

/* Reads every row into a snapshot, which the next commit is compared with, and drops what failed
 * commits left waiting. Blocks that are not BLOCK_KNOWN come back blank, and a table ends with its
 * last block that has a flag. If the rows prove damaged, the file is set aside as in store_open
 * and the snapshot is empty. */
int store_load(struct store *store, const struct subnet **out);

/* Adds {0, key_id} for each stored service that has a key. */
int store_service_key_ids(struct store *store, const struct cow_map **ids);

/* Whether the file is a backup, or behind what was once committed under its name, which <db>.seq
 * remembers. It stays so until a change is committed in a new term, or a seed is installed. */
bool store_is_old_copy(const struct store *store);

/* Starts a new term. Later changes carry it and this GUID. If it fails, the next commit does it. */
int store_begin_term(struct store *store, uint64_t sm_guid);

/* Writes the changes in one durable transaction, each as its difference from the one before.
 * Equal states write nothing. After a failure (-ENOSPC, -EBUSY for another's write lock, -EIO)
 * nothing is lost: the store keeps its own references, and the next commit, even of no changes,
 * catches up. */
int store_commit(struct store *store, const struct store_change *changes, size_t n);
/* After one that succeeded: a new blob with a struct store_receipt for each of its changes that has
 * an author, or NULL if there were none. */
const struct blob *store_receipts(const struct store *store);

/* NULL if there is no such change, if it has been pruned, or if it cannot be read. */
const struct policy_change *store_policy_change(struct store *store, int64_t id);

/* One small step of pruning or checkpointing. Returns whether more is waiting. Call it when idle,
 * and now and then when busy; with nothing to do it writes nothing. Pruning is a commit, so only a
 * master may prune: with NULL limits it only checkpoints. */
bool store_tidy(struct store *store, const struct store_limits *limits, int64_t now_at_ms);

/* Writes the database out again if it has been deleted or replaced, as each commit does too. Call
 * it every second. It fails while the rows are not on the disk: with -EBADMSG if only a commit or
 * a seed can bring them back. */
int store_watch(struct store *store);
bool store_log_is_held(const struct store *store); /* By a reader, so that <db>-wal grows. */

const char *store_error(const struct store *store); /* The last failure, in words. */
