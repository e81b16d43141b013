/* Telling a passing fault from damage, and setting a damaged file aside. SQLite reports a read that
 * fails as corruption, and keeps a bad page in its cache: so nothing counts as damage until a new
 * connection has found it too. */
#include "files.h"
#include "internal.h"
#include "sqlsm/base/log.h"

#include <errno.h>

/* Reads that fail this often in a row, about a second apart, are a bad sector. */
enum { READS_UNTIL_DAMAGED = 60, PAUSE_US = 1000000 };

bool store_suspects_fault(struct store *store, int result)
{
    bool unreadable = result && store->db.unreadable;
    bool suspect = unreadable || result == -EBADMSG || result == -EACCES;

    store->failed_reads = unreadable ? store->failed_reads + 1 : 0;
    store->reconnect_due |= suspect;
    return suspect;
}

static int try_once(struct store *store, store_work *work, void *context)
{
    store_look_over(store);
    if (store->damaged && !store->db.result)
        return -EBADMSG;
    return store->db.result || !work ? db_finish(&store->db) : work(store, context);
}

static bool is_damage(const struct store *store, int result)
{
    /* If even a new file fails so, another would be no better. */
    if (store->started_afresh && store->durable.position.sequence == 0)
        return false;
    return result == -EBADMSG ||
           (store->failed_reads >= READS_UNTIL_DAMAGED && file_has_room_beside(store->path));
}

int store_attempt(struct store *store, store_work *work, void *context)
{
    int result = try_once(store, work, context);

    if (store->damaged || !store_suspects_fault(store, result))
        return result;
    char *first = xstrdup(store->db.error);

    result = try_once(store, work, context);
    if (result == 0 && store->connected_before)
        log_warn("%s: a passing fault (%s); it worked on a new connection, and nothing is lost",
                 store->path, first);
    free(first);
    if (store_suspects_fault(store, result) && is_damage(store, result)) {
        store->damaged = true;
        return -EBADMSG;
    }
    return result;
}

int store_attempt_patiently(struct store *store, store_work *work, void *context)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(store->vfs);
    int result;

    while ((result = store_attempt(store, work, context)) != 0 && !store->damaged &&
           store->failed_reads > 0 && store->failed_reads < READS_UNTIL_DAMAGED) {
        log_warn("cannot read %s: %s; trying again", store->path, store->db.error);
        vfs->xSleep(vfs, PAUSE_US);
    }
    return result;
}

static void set_aside(struct store *store)
{
    struct db *db = &store->db;
    char *aside = file_dated_name(store->path, store->overwritten ? "replaced" : "damaged",
                                  store_clock_at_ms(store));

    if (store->overwritten) /* Our log would spoil whatever has been put there. */
        file_remove(store->path, "-wal");
    file_move_database(db, store->path, aside);
    if (!db->result)
        log_error("%s is %s (%s); it has been renamed %s, and a new one takes its place",
                  store->path, store->overwritten ? "not ours any more" : "damaged", db->error,
                  aside);
    store->set_aside = !db->result;
    free(aside);
}

void store_start_afresh(struct store *store)
{
    struct db *db = &store->db;

    store->damaged = true;
    db_finish(db);
    store_keep_lock(store);
    store_disconnect(store);
    if (!store->set_aside && !db->result)
        set_aside(store);
    if (db->result)
        return;
    store_hear_of_term(store, store->durable.position.term);
    file_remove(store->path, ".seq");
    store_connect(store);
    store->filed = (struct store_position){0};
    store->started_afresh = true;
    store->overwritten = false;
    store->failed_reads = 0;
    store->damaged = store->set_aside = db->result != 0;
}

static int check_pages(struct store *store, void *context)
{
    (void)context;
    if (!db_number(&store->db, "is_sound", NULL))
        db_fail(&store->db, -EBADMSG, "a page fails SQLite's check");
    return db_finish(&store->db);
}

int store_check_and_mend(struct store *store)
{
    int result = store_attempt(store, check_pages, NULL);

    return store->damaged ? store_commit(store, NULL, 0) : result;
}
