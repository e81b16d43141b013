/* Transactions, terms, and commits that catch up after a failure. */
#include "files.h"
#include "internal.h"

#include <errno.h>
#include <inttypes.h>

enum { MAX_WAITING = 32 }; /* Each holds on to old tables. */

static uint64_t random_id(const struct store *store)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(store->vfs);
    uint64_t id = 0;

    vfs->xRandomness(vfs, sizeof(id), (char *)&id);
    return id | 1;
}

static void write_term(struct store *store)
{
    struct store_position *position = &store->ledger.position;
    char guid[CELL_GUID_SIZE];

    position->term = MAX(position->term, store->highest_term) + 1;
    position->term_id = random_id(store);
    store->ledger.term_due = store->ledger.change_open = false;
    db_run(&store->db, "add_term",
           CELLS(cell_int((int64_t)position->term), cell_int((int64_t)position->term_id),
                 cell_int((int64_t)position->sequence), cell_guid(guid, store->sm_guid)));
}

void transaction_need(struct store *store)
{
    struct db *db = &store->db;

    if (store->in_transaction)
        return;
    store->in_transaction = true;
    mirror_end(&store->mirror);
    db_run(db, "begin", NULL);
    if (store->captured && !db->result &&
        db_check(db, sqlite3session_create(db->handle, "main", &store->session)))
        db_check(db, sqlite3session_attach(store->session, NULL));
    if (store->ledger.position.sequence++ == 0)
        store->ledger.position.lineage = random_id(store);
    if (store->ledger.term_due)
        write_term(store);
    clock_record(store);
}

static void commit_and_report(struct store *store)
{
    struct db *db = &store->db;
    struct store_position position = store->ledger.position;
    struct store_changeset changeset = {store_schema_version(store), store->durable.position,
                                        .to = position};
    void *bytes = NULL;
    int size = 0;

    db_run(db, "set_identity",
           CELLS(cell_int((int64_t)position.lineage), cell_int((int64_t)position.sequence),
                 cell_int(store->ledger.old_copy)));
    if (store->session && !db->result)
        db_check(db, sqlite3session_changeset(store->session, &size, &bytes));
    if (store->session)
        sqlite3session_delete(store->session);
    store->session = NULL;
    if (bytes)
        changeset_seal(db, &bytes, &size);
    db_run(db, "commit", NULL);
    if (!db->result) {
        store->durable = store->ledger;
        witness_write(store->path, position);
        changeset.bytes = bytes;
        changeset.size = size;
        if (store->captured)
            store->captured(store->captured_context, &changeset);
    }
    sqlite3_free(bytes);
}

int transaction_end(struct store *store)
{
    if (store->in_transaction)
        commit_and_report(store);
    store->in_transaction = false;
    db_rollback(&store->db);
    store->ledger = store->durable;
    return db_finish(&store->db);
}

void store_hear_of_term(struct store *store, uint64_t term)
{
    store->highest_term = MAX(store->highest_term, term);
}

static int commit_term(struct store *store, void *context)
{
    (void)context;
    transaction_need(store);
    return transaction_end(store);
}

int store_begin_term(struct store *store, uint64_t sm_guid)
{
    store->sm_guid = sm_guid;
    store->leading = store->ledger.term_due = store->durable.term_due = true;
    store->seeded = false;
    return store_attempt(store, commit_term, NULL);
}

static void release_change(struct store_change *change)
{
    cow_release(change->subnet);
    cow_release(change->author);
    free(change->cause);
}

void store_forget_waiting(struct store *store)
{
    for_each_item (change, &store->waiting)
        release_change(change);
    array_free(&store->waiting);
    store->n_folded = 1;
}

static void keep_waiting(struct store *store, struct store_change change)
{
    size_t n = store->waiting.n;
    struct store_change *last = n ? &store->waiting.items[n - 1] : NULL;
    bool same = last && last->episode == change.episode;
    const char *cause = change.cause ? change.cause : "";
    bool folds = last && n >= MAX_WAITING && !last->author && !change.author;

    store->n_folded = !folds && !same ? 1 : store->n_folded + !same;
    if (store->n_folded > 1)
        change.cause =
            xasprintf("%zu changes while the database could not be written; the last: %s",
                      store->n_folded, cause);
    else
        change.cause = xstrdup(cause);
    cow_retain(change.subnet);
    cow_retain(change.author);
    if (same || folds) {
        release_change(last);
        *last = change;
    } else {
        array_push(&store->waiting, change);
    }
}

static void record_gap(struct store *store, int64_t at_ms)
{
    bool known = store->witness.lineage == store->ledger.position.lineage &&
                 store->witness.sequence > store->opened_at_sequence;
    char *cause = known
                      ? xasprintf("started from an old copy: %" PRIu64 " later commits are missing",
                                  store->witness.sequence - store->opened_at_sequence)
                      : xstrdup("started from an old copy: any later commits are missing");

    writer_record(store, cause, at_ms);
    store->ledger.old_copy = false;
    free(cause);
}

static int write_changes(struct store *store, const struct store_change *changes, size_t n)
{
    const struct subnet *state = store->stored;

    store->receipts.n = 0;
    if (store->ledger.term_due)
        transaction_need(store);
    for (size_t i = 0; i < store->waiting.n + n; i++) {
        const struct store_change *change =
            i < store->waiting.n ? &store->waiting.items[i] : &changes[i - store->waiting.n];

        if (store->ledger.old_copy && store->leading)
            record_gap(store, change->at_ms);
        writer_write(store, state, change);
        if (change->author)
            array_push(&store->receipts,
                       (struct store_receipt){change->episode, store->ledger.last_change});
        state = change->subnet;
    }
    int result = transaction_end(store);

    if (result == 0) {
        cow_replace(&store->stored, cow_retain(state));
        store_forget_waiting(store);
    }
    return result;
}

/* The subnet in memory is whole, so a damaged file costs only its history. */
static int rewrite_damaged(struct store *store, const struct store_change *changes, size_t n)
{
    int64_t now_at_ms = store->clock.steady_at_ms;
    const char *cause = store->overwritten ? "database replaced: written afresh"
                                           : "database damaged: written afresh";

    if (store->waiting.n == 0 && n == 0)
        keep_waiting(store, (struct store_change){store->stored, (char *)cause,
                                                  now_at_ms ? now_at_ms : store_clock_at_ms(store),
                                                  UINT64_MAX, NULL});
    store_start_afresh(store);
    if (store->db.result)
        return db_finish(&store->db);
    cow_replace(&store->stored, subnet_new());
    store->ledger.term_due = store->durable.term_due = store->leading;
    return write_changes(store, changes, n);
}

struct batch {
    const struct store_change *changes;
    size_t n;
};

static int write_batch(struct store *store, void *context)
{
    const struct batch *batch = context;

    return write_changes(store, batch->changes, batch->n);
}

int store_commit(struct store *store, const struct store_change *changes, size_t n)
{
    if (!store->stored) {
        db_fail(&store->db, -EINVAL, "the rows must be loaded before a commit");
        return db_finish(&store->db);
    }
    int result = store_attempt(store, write_batch, &(struct batch){changes, n});

    if (store->damaged)
        result = rewrite_damaged(store, changes, n);
    for (size_t i = 0; result != 0 && i < n; i++)
        keep_waiting(store, changes[i]);
    store_share_again(store);
    if (result == 0)
        log_checkpoint_if_long(store);
    else if (result == -ENOSPC && store->checkpoint_due)
        log_checkpoint(store); /* The next commit can then reuse the log's space. */
    return result;
}

const struct blob *store_receipts(const struct store *store)
{
    size_t size = store->receipts.n * sizeof(*store->receipts.items);

    return size ? blob_new(store->receipts.items, size) : NULL;
}
