/* Positions and changesets. */
#include "files.h"
#include "internal.h"
#include "load.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

struct store_position store_position(const struct store *store)
{
    return store->durable.position;
}

enum store_relation store_compare(struct store *store, struct store_position other)
{
    struct store_position ours = store->durable.position;

    if (store_position_equal(ours, other))
        return STORE_EQUAL;
    if (other.sequence == 0 || ours.sequence == 0)
        return other.sequence == 0 ? STORE_BEHIND : STORE_AHEAD;
    if (other.lineage != ours.lineage)
        return STORE_UNRELATED;
    if (other.term > ours.term)
        return STORE_LATER_TERM;
    if (other.term == ours.term && other.term_id == ours.term_id)
        return other.sequence < ours.sequence ? STORE_BEHIND : STORE_AHEAD;
    uint64_t end =
        db_number(&store->db, "end_of_term",
                  CELLS(cell_int((int64_t)other.term), cell_int((int64_t)other.term_id)));

    /* If we cannot tell, the safe answer is the one that keeps its rows. */
    return db_finish(&store->db) == 0 && other.sequence <= end ? STORE_BEHIND : STORE_DIVERGED;
}

void store_capture(struct store *store, store_captured *captured, void *context)
{
    store->captured = captured;
    store->captured_context = context;
}

/* SQLite may apply part of a changeset that is cut short, or never return from it. */
enum { SEAL = IB_FIELD(0, 64), SEAL_SIZE = 8 };

void changeset_seal(struct db *db, void **bytes, int *size)
{
    uint8_t *sealed = sqlite3_realloc64(*bytes, (size_t)*size + SEAL_SIZE);

    if (!sealed) {
        db_check(db, SQLITE_NOMEM);
        return;
    }
    ib_put(sealed + *size, SEAL, hash_bytes(0, sealed, *size));
    *bytes = sealed;
    *size += SEAL_SIZE;
}

static bool is_whole(const uint8_t *bytes, size_t size)
{
    return size >= SEAL_SIZE && size <= INT_MAX &&
           ib_get(bytes + size - SEAL_SIZE, SEAL) == hash_bytes(0, bytes, size - SEAL_SIZE);
}

static int give_up(void *context, int conflict, sqlite3_changeset_iter *iterator)
{
    (void)context;
    (void)conflict;
    (void)iterator;
    return SQLITE_CHANGESET_ABORT;
}

static void apply(struct store *store, const struct store_changeset *changeset)
{
    struct db *db = &store->db;

    if (changeset->schema_version != store_schema_version(store))
        db_fail(db, -EPROTO, "a changeset is for schema %u, and ours is %u",
                changeset->schema_version, store_schema_version(store));
    else if (!store_position_equal(changeset->from, store->ledger.position))
        db_fail(db, -ESTALE, "a changeset does not follow our last transaction");
    else if (!is_whole(changeset->bytes, changeset->size))
        db_fail(db, -EBADMSG, "a changeset is damaged");
    if (db->result)
        return;
    int code = sqlite3changeset_apply(db->handle, (int)changeset->size - SEAL_SIZE,
                                      (void *)changeset->bytes, NULL, give_up, NULL);
    int kind = code & UINT8_MAX;

    if (kind == SQLITE_IOERR || kind == SQLITE_FULL || kind == SQLITE_BUSY)
        db_check(db, code);
    else if (code != SQLITE_OK)
        db_fail(db, -EBADMSG, "a changeset does not fit our rows (%s)", sqlite3_errstr(code));
    store_reread(store);
    if (!store_position_equal(changeset->to, store->ledger.position))
        db_fail(db, -EBADMSG, "a changeset does not lead where it says");
}

int store_apply(struct store *store, const struct store_changeset *changesets, size_t n)
{
    struct db *db = &store->db;

    store_look_over(store);
    if (store->damaged || (store->durable.old_copy && !store->seeded))
        db_fail(db, -ESTALE, "our database is %s", store->damaged ? "damaged" : "an old copy");
    if (db->result)
        return db_finish(db);
    /* The changesets hold what the master's triggers wrote. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    db_run(db, "begin", NULL);
    for (size_t i = 0; i < n; i++)
        apply(store, &changesets[i]);
    db_run(db, "commit", NULL);
    db_rollback(db);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 1, NULL);
    for (size_t i = 0; i < n && !db->result; i++)
        mirror_note(&store->mirror,
                    &(struct store_changeset){.from = changesets[i].from,
                                              .to = changesets[i].to,
                                              .bytes = changesets[i].bytes,
                                              .size = changesets[i].size - SEAL_SIZE});
    if (db->result)
        store->ledger = store->durable;
    else
        store_follow(store);
    store_suspects_fault(store,
                         db->result == -EBADMSG ? 0 : db->result); /* That one asks for a seed. */
    return db_finish(db);
}

void store_follow(struct store *store)
{
    store->durable = store->ledger;
    store->leading = false;
    witness_write(store->path, store->durable.position);
    store_forget_waiting(store);
    cow_replace(&store->stored, NULL);
    log_checkpoint_if_long(store);
}

bool store_has_mirror(const struct store *store)
{
    return !store->damaged && mirror_is_at(&store->mirror, store->durable.position);
}

size_t store_mirror_lag(const struct store *store)
{
    return store_has_mirror(store) ? store->mirror.touched.n : 0;
}

/* A failure is not looked into: the load that counts will do that. */
const struct subnet *store_mirror(struct store *store)
{
    struct db *db = &store->db;
    struct mirror *mirror = &store->mirror;

    store_look_over(store);
    if (!store_has_mirror(store))
        mirror_reset(mirror, NULL, store->durable.position);
    if (store->damaged || db->result) {
        db_finish(db);
        return NULL;
    }
    db_exec(db, "BEGIN");
    if (mirror->subnet)
        mirror_catch_up(mirror, db);
    else
        mirror->subnet = load_whole_file(db, store->path, store->vfs);
    db_rollback(db);
    db_finish(db);
    return cow_retain(mirror->subnet);
}

int store_load_from_mirror(struct store *store, const struct subnet **out)
{
    *out = store_has_mirror(store) ? store_mirror(store) : NULL;
    if (!*out)
        return store_load(store, out);
    store_start_from(store, *out);
    return 0;
}

static int copy_aside(struct store *store, void *path)
{
    file_backup(&store->db, path, store->vfs);
    return db_finish(&store->db);
}

int store_keep_aside(struct store *store, int64_t now_at_ms, char **path)
{
    *path = file_dated_name(store->path, "diverged", now_at_ms);
    int result = store_attempt(store, copy_aside, *path);

    if (result) {
        free(*path);
        *path = NULL;
    }
    return result;
}
