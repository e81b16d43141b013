/* Opening, loading and closing. */
#include "files.h"
#include "internal.h"
#include "load.h"
#include "schema.h"
#include "sqlsm/base/log.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a commit waits for another program's write lock, before it fails and waits its turn. */
enum { BUSY_TIMEOUT_MS = 20 };

int64_t store_clock_at_ms(const struct store *store)
{
    const int64_t julian_ms_in_1970 = 210866760000000;
    sqlite3_vfs *vfs = sqlite3_vfs_find(store->vfs);
    sqlite3_int64 julian_ms = julian_ms_in_1970;

    vfs->xCurrentTimeInt64(vfs, &julian_ms);
    return julian_ms - julian_ms_in_1970;
}

void ledger_read(struct db *db, struct ledger *ledger)
{
    sqlite3_stmt *query = db_query(db, "ledger", NULL);
    bool found = false;

    for (; db_step(db, query); found = true)
        *ledger = (struct ledger){
            .position = {sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                         sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)},
            .old_copy = sqlite3_column_int(query, 4),
            .last_change = sqlite3_column_int64(query, 5),
            .history_bytes = sqlite3_column_int64(query, 6),
        };
    if (!found)
        db_fail(db, -EBADMSG, "it has lost its identity");
}

void store_reread(struct store *store)
{
    ledger_read(&store->db, &store->ledger);
}

static int note_log_size(void *context, sqlite3 *handle, const char *name, int pages)
{
    struct store *store = context;

    (void)handle;
    (void)name;
    if (pages <= store->log_pages) /* It has started again. */
        store->tried_at_pages = store->warned_at_pages = 0;
    store->log_pages = pages;
    store->checkpoint_due = true;
    return SQLITE_OK;
}

static void open_file(struct store *store)
{
    db_open(&store->db, store->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, store->vfs);
    /* Until we know that the file is ours and sound, not even closing may write to it. */
    if (!store->db.result)
        sqlite3_db_config(store->db.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (store->unshared)
        db_exec(&store->db, "PRAGMA locking_mode = EXCLUSIVE");
}

void store_disconnect(struct store *store)
{
    writer_free(store->writer);
    store->writer = NULL;
    db_close(&store->db);
}

static unsigned inspect(struct store *store)
{
    struct db *db = &store->db;
    unsigned version = schema_version_of(db), ours = schema_version(store->migrations);
    struct stat file;

    /* SQLite takes a file of one byte for an empty one. */
    if (!db->result && stat(store->path, &file) == 0 && file.st_size == 1)
        db_fail(db, -EBADMSG, "file is not a database");
    if (version > ours)
        db_fail(db, -EPROTO,
                "its schema is version %u, and this sqlsmd knows only up to %u; upgrade sqlsmd, or "
                "put back %s.before-v%u",
                version, ours, store->path, ours + 1);
    else if (version)
        load_require_known_kinds(db);
    return version;
}

static void make_ready(struct store *store)
{
    struct db *db = &store->db;
    unsigned version = inspect(store), ours = schema_version(store->migrations);

    if (version && version < ours && !db->result) {
        char *copy = xasprintf("%s.before-v%u", store->path, version + 1);

        file_backup(db, copy, store->vfs);
        if (!db->result)
            log_info("%s: migrating from schema %u to %u; the old one is in %s", store->path,
                     version, ours, copy);
        free(copy);
    }
    db_exec(db, "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA cache_size = -8192;"
                "PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = OFF");
    if (db->result)
        return;
    /* Without the log's files, a reader would need permission to make them. */
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    sqlite3_wal_hook(db->handle, note_log_size, store);
    if (version < ours)
        schema_upgrade(db, version, store->migrations);
    db_exec(db, "PRAGMA foreign_keys = ON");
    store_reread(store);
    if (!db->result)
        store->durable = store->ledger;
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
}

/* SQLite makes <db>-shm afresh at each start. If a full disk refuses it, the log's index can be
 * kept in memory instead, at the price of locking readers out. */
static void open_and_make_ready(struct store *store)
{
    store->unshared = false;
    open_file(store);
    make_ready(store);
    int code = store->db.result ? sqlite3_extended_errcode(store->db.handle) : SQLITE_OK;

    if (code != SQLITE_IOERR_SHMOPEN && code != SQLITE_IOERR_SHMSIZE)
        return;
    log_warn("cannot make %s-shm: %s; nobody else can read the database until the disk has room",
             store->path, store->db.error);
    db_finish(&store->db);
    store_disconnect(store);
    store->unshared = true;
    open_file(store);
    make_ready(store);
}

/* SQLite opens a write-protected file for reading, without a word. Its rows still serve, as on a
 * full disk, and each commit that fails connects again. */
void store_connect(struct store *store)
{
    struct db *db = &store->db, protection = {0};

    file_require_writable(&protection, store->path);
    open_and_make_ready(store);
    if (db->result == -EACCES && protection.result) {
        db_finish(db);
        db_fail_like(db, &protection);
    } else if (protection.result && !store->connected_before) {
        log_error("%s; nothing can be stored until then", protection.error);
    }
    store_note_files(store);
    store->reconnect_due = db->result != 0;
    if (db->result)
        store_disconnect(store);
}

static const struct subnet *read_subnet(struct store *store)
{
    db_exec(&store->db, "BEGIN");
    const struct subnet *subnet = load_whole_file(&store->db, store->path, store->vfs);

    db_rollback(&store->db);
    return subnet;
}

/* Reading the log again can bring back a commit whose sync failed. */
static void adopt_rows(struct store *store, struct ledger before)
{
    const struct subnet *rows = store->stored ? read_subnet(store) : NULL;

    if (store->db.result)
        return;
    cow_replace(&store->stored, rows);
    before.position = store->durable.position;
    before.last_change = store->durable.last_change;
    before.history_bytes = store->durable.history_bytes;
    before.change_open = false;
    store->ledger = store->durable = before;
}

void store_reconnect(struct store *store)
{
    struct ledger before = store->durable;

    store_disconnect(store);
    store_connect(store);
    if (!store->connected_before)
        return;
    if (!store->db.result && !store_position_equal(store->durable.position, before.position)) {
        adopt_rows(store, before);
        if (!store->db.result)
            return;
        store->reconnect_due = true;
    }
    store->ledger = store->durable = before;
}

void store_share_again(struct store *store)
{
    if (!store->unshared || store->damaged || store->waiting.n ||
        !file_has_room_beside(store->path))
        return;
    store->reconnect_due = true;
    store_look_over(store);
    db_finish(&store->db);
}

static void consult_witness(struct store *store, bool has_witness)
{
    struct store_position position = store->ledger.position;
    bool same_lineage = has_witness && store->witness.lineage == position.lineage;

    store->opened_at_sequence = position.sequence;
    if (same_lineage)
        store_hear_of_term(store, store->witness.term);
    if (position.sequence && (!same_lineage || store->witness.sequence > position.sequence))
        store->ledger.old_copy = store->durable.old_copy = true;
}

static void open_locked(struct store *store)
{
    struct db *db = &store->db;
    bool has_witness = witness_read(store->path, &store->witness);
    struct file_marks marks = file_marks(store->path);

    /* SQLite would replay the log of the file that was here before over a backup. */
    if (marks.ours && !marks.uses_log) {
        file_remove(store->path, "-wal");
        file_remove(store->path, "-shm");
    }
    store->reconnect_due = true;
    db->result = store_attempt_patiently(store, NULL, NULL);
    store->connected_before = true;
    /* If even its header is gone, only the witness can say that the file was ours. */
    if (db->result == -EBADMSG && (marks.ours || has_witness))
        store_start_afresh(store);
    else if (db->result == -EBADMSG)
        db->result = -EINVAL;
    if (db->result == -EINVAL && !has_witness)
        file_remove(store->path, ".lock");
    consult_witness(store, has_witness);
}

int store_open(const char *path, const char *vfs, const struct embedded_file *migrations,
               struct store **out, char **error)
{
    struct store *store = xcalloc(1, sizeof(*store));

    store->path = file_real_path(path);
    store->vfs = vfs ? xstrdup(vfs) : NULL;
    store->migrations = migrations;
    store->seed_fd = -1;
    store->n_folded = 1;
    store->checkpoint_due = true;
    store->lock_fd = lock_take(&store->db, store->path);
    if (store->lock_fd >= 0)
        open_locked(store);
    int result = store->db.result;

    *error = result ? xasprintf("cannot use the database %s: %s", path, store->db.error) : NULL;
    *out = result ? NULL : store;
    if (result)
        store_close(store);
    else if (store->ledger.position.sequence == 0)
        store->stored = subnet_new();
    return result;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->db.handle && !store->db.result)
        store_look_over(store);
    if (store->db.handle && !store->db.result && !store->damaged && !store->refused)
        sqlite3_db_config(store->db.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    store_drop_seed(store);
    store_disconnect(store);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    store_forget_waiting(store);
    array_free(&store->receipts);
    cow_release(store->stored);
    mirror_end(&store->mirror);
    free(store->path);
    free(store->vfs);
    free(store);
}

static int load_all(struct store *store, void *out)
{
    *(const struct subnet **)out = read_subnet(store);
    return db_finish(&store->db);
}

void store_start_from(struct store *store, const struct subnet *rows)
{
    store_forget_waiting(store);
    store->ledger.change_open = store->durable.change_open = false;
    cow_replace(&store->stored, cow_retain(rows));
}

int store_load(struct store *store, const struct subnet **out)
{
    *out = NULL;
    store->db.result = store_attempt_patiently(store, load_all, (void *)out);
    if (store->damaged) {
        store_start_afresh(store);
        *out = read_subnet(store);
    }
    store->refused = store->db.result == -EPROTO;
    store_start_from(store, *out);
    mirror_reset(&store->mirror, *out, store->durable.position);
    return db_finish(&store->db);
}

const struct policy_change *store_policy_change(struct store *store, int64_t id)
{
    const struct policy_change *change =
        store->db.handle ? load_policy_change(&store->db, id) : NULL;

    db_finish(&store->db);
    return change;
}

int store_service_key_ids(struct store *store, const struct cow_map **ids)
{
    sqlite3_stmt *query = db_query(&store->db, "service_key_ids", NULL);

    while (db_step(&store->db, query))
        cow_map_put(ids, (struct cow_key){0, (uint64_t)sqlite3_column_int64(query, 0)});
    return db_finish(&store->db);
}

bool store_is_old_copy(const struct store *store)
{
    return store->durable.old_copy;
}

unsigned store_schema_version(const struct store *store)
{
    return schema_version(store->migrations);
}

const char *store_error(const struct store *store)
{
    return store->db.error;
}
