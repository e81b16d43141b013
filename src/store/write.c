/* Turns the difference between two snapshots into statements, under a change. */
#include "diff.h"
#include "internal.h"
#include "packing.h"
#include "sqlsm/base/text.h"

#include <assert.h>
#include <string.h>

/* What a row of history costs besides its values, with its entries in indexes. */
enum { PAST_ROW_BYTES = 32, TOUCH_BYTES = 72, CHANGE_BYTES = 96, MAX_CAUSE_SIZE = 4096 };

/* A bring-up adds millions of LFT blocks, and a statement costs as much as the row that it adds. */
enum { BLOCKS_AT_ONCE = 16, BLOCK_COLUMNS = 4 };

struct writer {
    struct {
        sqlite3_stmt *put, *remove;
        /* The latest row of `touch`, so that a node's many rows make it once. */
        int64_t touched_node;
        bool touched, touched_added;
    } sql_tables[SQL_TABLES];
    struct row old, new;
    struct {
        sqlite3_stmt *put;
        size_t n;
        struct cell cells[BLOCKS_AT_ONCE * BLOCK_COLUMNS + 1]; /* They point into the change. */
    } new_blocks;

    const struct store_change *change;
    bool numbered;          /* The change has its row. */
    int64_t highest_number; /* That views will need from the table `number`. */
};

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    for (size_t id = 0; id < SQL_TABLES; id++) {
        sqlite3_finalize(writer->sql_tables[id].put);
        sqlite3_finalize(writer->sql_tables[id].remove);
    }
    sqlite3_finalize(writer->new_blocks.put);
    array_free(&writer->old.packed);
    array_free(&writer->new.packed);
    free(writer);
}

static sqlite3_stmt *prepare_put(struct db *db, const struct sql_table *sql_table,
                                 const struct row *row, size_t n_rows)
{
    char names[1024] = "", values[256] = "", rows[512] = "", updates[4096] = "";

    for (size_t i = 0; i < row->n; i++) {
        text_append(names, sizeof(names), "%s%s", i ? ", " : "", row->names[i]);
        text_append(values, sizeof(values), "%s?", i ? ", " : "");
        if (i >= sql_table->n_keys)
            text_append(updates, sizeof(updates), "%s%s = excluded.%s", updates[0] ? ", " : "",
                        row->names[i], row->names[i]);
    }
    for (size_t i = 0; i < n_rows; i++)
        text_append(rows, sizeof(rows), "%s(%s)", i ? ", " : "", values);
    char *sql = xasprintf("INSERT OR FAIL INTO %s (%s) VALUES %s ON CONFLICT DO UPDATE SET %s",
                          sql_table->name, names, rows, updates);
    sqlite3_stmt *statement = db_prepare(db, sql);

    free(sql);
    return statement;
}

static sqlite3_stmt *prepare_remove(struct db *db, const struct sql_table *sql_table,
                                    const struct row *row)
{
    char sql[256] = "";

    text_append(sql, sizeof(sql), "DELETE FROM %s WHERE", sql_table->name);
    for (size_t i = 0; i < sql_table->n_keys; i++)
        text_append(sql, sizeof(sql), "%s %s = ?", i ? " AND" : "", row->names[i]);
    return db_prepare(db, sql);
}

static void put_change(struct store *store, const char *cause, int64_t at_ms,
                       const struct store_author *author)
{
    char at[CELL_TIME_SIZE], guid[CELL_GUID_SIZE], words[MAX_CAUSE_SIZE];
    const struct ledger *ledger = &store->ledger;

    text_printable(words, sizeof(words), cause ? cause : "", sizeof(words));
    db_run(&store->db, "put_change",
           CELLS(cell_int(ledger->last_change), cell_int((int64_t)ledger->position.term),
                 cell_time(at, clock_label_at_ms(store, at_ms)), cell_guid(guid, store->sm_guid),
                 cell_text(words), cell_int(ledger->history_bytes),
                 cell_text(author ? author->who : NULL),
                 cell_text(author && author->why[0] ? author->why : NULL)));
}

static void add_change(struct store *store, const char *cause, int64_t at_ms,
                       const struct store_author *author)
{
    transaction_need(store);
    store->ledger.change_open = false;
    store->ledger.last_change++;
    store->ledger.history_bytes += CHANGE_BYTES + (cause ? (int64_t)strlen(cause) : 0);
    put_change(store, cause, at_ms, author);
}

void writer_record(struct store *store, const char *cause, int64_t at_ms)
{
    add_change(store, cause, at_ms, NULL);
}

static void number_the_change(struct store *store)
{
    const struct store_change *change = store->writer->change;
    struct ledger *ledger = &store->ledger;

    if (!ledger->change_open || ledger->episode != change->episode)
        add_change(store, change->cause, change->at_ms, change->author);
    ledger->change_open = store->writer->numbered = true;
    ledger->episode = change->episode;
}

static void touch(struct store *store, enum sql_table_id id, const struct place *place,
                  const struct row *row, bool added)
{
    __typeof__(store->writer->sql_tables[0]) *last = &store->writer->sql_tables[id];
    int64_t owner = sql_tables[id].by_node ? row->cells[0].number : 0;

    if (last->touched && last->touched_node == owner && (last->touched_added || !added))
        return;
    const struct node *node = subnet_node(place->subnet, owner);
    char guid[CELL_GUID_SIZE];

    if (!store->writer->numbered)
        number_the_change(store);
    db_run(&store->db, "touch",
           CELLS(cell_int(store->ledger.last_change), cell_text(sql_tables[id].name),
                 cell_int(owner), cell_guid(guid, node ? node->guid : 0), cell_int(added)));
    if (sql_tables[id].retention == KEEP_HISTORY)
        store->ledger.history_bytes += TOUCH_BYTES * sqlite3_changes(store->db.handle);
    last->touched = true;
    last->touched_node = owner;
    last->touched_added = added;
}

static void run(struct store *store, enum sql_table_id id, sqlite3_stmt *statement, struct row *row,
                size_t n_cells)
{
    int64_t written = sqlite3_total_changes64(store->db.handle);

    row->cells[n_cells].type = 0;
    db_bind(&store->db, statement, row->cells);
    db_step(&store->db, statement);
    /* A second row is the trigger's. Pruning leaves pages about two thirds full. */
    if (sql_tables[id].retention == KEEP_HISTORY &&
        sqlite3_total_changes64(store->db.handle) - written > 1)
        store->ledger.history_bytes +=
            (PAST_ROW_BYTES + (int64_t)row_size(&store->writer->old)) * 3 / 2;
}

static void remove_row(struct store *store, enum sql_table_id id, const struct place *place)
{
    struct writer *writer = store->writer;

    if (sql_tables[id].retention != KEEP_LATEST)
        touch(store, id, place, &writer->old, false);
    if (!writer->sql_tables[id].remove)
        writer->sql_tables[id].remove = prepare_remove(&store->db, &sql_tables[id], &writer->old);
    run(store, id, writer->sql_tables[id].remove, &writer->old, sql_tables[id].n_keys);
}

/* What a row refers to: a document's text, or numbers with which to open up its blobs. */
static void provide_for(struct store *store, enum sql_table_id id, const struct place *place)
{
    const struct document *document = place->object;
    int64_t *highest = &store->writer->highest_number;

    if (id == SQL_NODE) {
        *highest = MAX(*highest, (int64_t)ib_get(place->node->switch_info, SI_LFT_TOP));
    } else if (id < SQL_FABRIC && !table_stored_by_block((enum table_kind)id)) {
        *highest = MAX(*highest, store->writer->new.cells[3].number / 2);
    } else if (id == SQL_DOCUMENT && document->text) {
        char digest[SHA256_TEXT_SIZE];

        document_digest(document->text, digest);
        db_run(&store->db, "add_document_text",
               CELLS(cell_text(digest), cell_blob(document->text->bytes, document->text->size)));
    }
}

static void put_new_blocks(struct store *store)
{
    __typeof__(store->writer->new_blocks) *blocks = &store->writer->new_blocks;
    bool at_once = blocks->n == BLOCKS_AT_ONCE;
    sqlite3_stmt *put = at_once ? blocks->put : store->writer->sql_tables[TABLE_LFT].put;

    while (blocks->n) {
        blocks->cells[blocks->n * BLOCK_COLUMNS].type = 0;
        blocks->n = at_once ? 0 : blocks->n - 1;
        db_bind(&store->db, put, &blocks->cells[blocks->n * BLOCK_COLUMNS]);
        db_step(&store->db, put);
    }
}

static void add_new_block(struct store *store, const struct row *row)
{
    __typeof__(store->writer->new_blocks) *blocks = &store->writer->new_blocks;

    assert(row->n == BLOCK_COLUMNS);
    if (!blocks->put)
        blocks->put = prepare_put(&store->db, &sql_tables[TABLE_LFT], row, BLOCKS_AT_ONCE);
    memcpy(&blocks->cells[blocks->n++ * BLOCK_COLUMNS], row->cells,
           BLOCK_COLUMNS * sizeof(struct cell));
    if (blocks->n == BLOCKS_AT_ONCE)
        put_new_blocks(store);
}

static void put_row(struct store *store, enum sql_table_id id, const struct place *place,
                    bool added)
{
    struct writer *writer = store->writer;

    provide_for(store, id, place);
    if (sql_tables[id].retention != KEEP_LATEST) {
        touch(store, id, place, &writer->new, added);
        put_int(&writer->new, "since", store->ledger.last_change);
    }
    if (!writer->sql_tables[id].put)
        writer->sql_tables[id].put = prepare_put(&store->db, &sql_tables[id], &writer->new, 1);
    if (added && id == (enum sql_table_id)TABLE_LFT)
        add_new_block(store, &writer->new);
    else
        run(store, id, writer->sql_tables[id].put, &writer->new, writer->new.n);
}

static void write_row(void *context, enum sql_table_id id, const struct place *old_place,
                      const struct place *new_place)
{
    struct store *store = context;
    struct row *old = &store->writer->old, *new = &store->writer->new;

    if (store->db.result)
        return;
    sql_table_fill(&sql_tables[id], old_place, old);
    sql_table_fill(&sql_tables[id], new_place, new);
    if (old->n == new->n && row_same(old, new, new->n))
        return;
    bool same_key = old->n && new->n &&row_same(old, new, sql_tables[id].n_keys);

    transaction_need(store);
    if (old->n && !same_key)
        remove_row(store, id, old_place);
    if (new->n)
        put_row(store, id, new_place, !same_key);
}

void writer_write(struct store *store, const struct subnet *old, const struct store_change *change)
{
    if (!store->writer)
        store->writer = xcalloc(1, sizeof(*store->writer));
    struct writer *writer = store->writer;
    const struct ledger *ledger = &store->ledger;

    writer->change = change;
    writer->numbered = false;
    writer->highest_number = 0;
    for (size_t id = 0; id < SQL_TABLES; id++)
        writer->sql_tables[id].touched = false;
    if (change->author)
        number_the_change(store);
    diff_subnets(old, change->subnet, write_row, store);
    put_new_blocks(store);
    if (writer->highest_number)
        db_run(&store->db, "count_up_to", CELLS(cell_int(writer->highest_number)));
    if (store->in_transaction && ledger->change_open && ledger->episode == change->episode)
        put_change(store, change->cause, change->at_ms, change->author);
}
