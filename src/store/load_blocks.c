#include "load_blocks.h"

#include "internal.h"
#include "load.h"
#include "packing.h"

#include <errno.h>
#include <pthread.h>

/* With fewer, opening a connection takes as long as the LFTs do. */
enum { LIDS_WORTH_A_THREAD = 4096 };

/* One switch's blocks are gathered first, so that its table is made at its full size. */
struct block_run {
    struct db *db;
    enum table_kind kind;
    struct subnet *subnet;        /* The tables go here or, if that is NULL, */
    const struct cow_vec *tables; /* here, by node. */
    uint64_t node;
    uint32_t length;
    ARRAY(struct stored_block) blocks;
};

struct lft_reading {
    struct db db;
    struct block_run run;
    pthread_t thread;
};

static void blame(struct db *db, enum table_kind kind, const char *what)
{
    db_fail(db, -EBADMSG, "a row has a bad %s (%s)", what, sql_tables[kind].name);
}

static const struct table **table_slot(struct block_run *run)
{
    if (run->node >= LOAD_MAX_NODE_ID || (run->subnet && !subnet_node(run->subnet, run->node)))
        return NULL;
    if (run->subnet)
        return &subnet_edit_node(run->subnet, run->node)->ports[0].tables[run->kind];
    return (const struct table **)cow_vec_slot(&run->tables, run->node);
}

static void end_run(struct block_run *run)
{
    const struct table **slot = run->blocks.n ? table_slot(run) : NULL;

    if (slot) {
        struct table *table = table_edit(slot, run->kind, run->length);

        for_each_item (block, &run->blocks)
            table_put(table, block->number, block->bytes, BLOCK_KNOWN);
    } else if (run->blocks.n) {
        blame(run->db, run->kind, "node");
    }
    run->blocks.n = run->length = 0;
}

static void add_to_run(struct block_run *run, uint64_t node, uint64_t number, struct cell data)
{
    struct stored_block block;

    if (node != run->node)
        end_run(run);
    run->node = node;
    if (!unpack_block(run->kind, number, data, &block)) {
        blame(run->db, run->kind, "block");
        return;
    }
    run->length = MAX(run->length, block.number + 1);
    array_push(&run->blocks, block);
}

static void visit_block(void *run, sqlite3_value **columns)
{
    bool is_null = sqlite3_value_type(columns[2]) == SQLITE_NULL;
    const void *data = sqlite3_value_blob(columns[2]);

    add_to_run(run, sqlite3_value_int64(columns[0]), sqlite3_value_int64(columns[1]),
               cell_blob(data || is_null ? data : "", sqlite3_value_bytes(columns[2])));
}

static void *visit_all(void *argument)
{
    struct block_run *run = argument;

    db_visit(run->db, sql_tables[run->kind].name, "node, block, data",
             (struct db_visitor){visit_block, run});
    end_run(run);
    array_free(&run->blocks);
    return NULL;
}

void load_all_blocks(struct db *db, enum table_kind kind, struct subnet *subnet)
{
    visit_all(&(struct block_run){.db = db, .kind = kind, .subnet = subnet});
}

void load_chosen_blocks(struct row *rows, enum table_kind kind, struct subnet *subnet)
{
    struct block_run run = {.db = rows->db, .kind = kind, .subnet = subnet};

    while (row_next(rows)) {
        uint64_t node = take_int(rows, "node"), number = take_int(rows, "block");

        add_to_run(&run, node, number, take_bytes(rows, "data"));
    }
    end_run(&run);
    array_free(&run.blocks);
}

static void free_reading(struct lft_reading *reading)
{
    cow_release(reading->run.tables);
    db_close(&reading->db);
    free(reading);
}

/* SQLite would take our log's index for that of the file now at the path: it would empty it, and
 * closing it would end our locks on it. */
static bool has_been_replaced(struct db *db)
{
    int moved = 0;

    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

struct lft_reading *lft_reading_start(struct db *db, const char *path, const char *vfs)
{
    if (db_number(db, "lft_top", NULL) < LIDS_WORTH_A_THREAD)
        return NULL;
    struct lft_reading *reading = xcalloc(1, sizeof(*reading));
    struct ledger first = {0}, second = {0};

    reading->run = (struct block_run){.db = &reading->db, .kind = TABLE_LFT};
    db_open(&reading->db, path, SQLITE_OPEN_READONLY, vfs);
    if (reading->db.result || has_been_replaced(db)) {
        free_reading(reading);
        return NULL;
    }
    sqlite3_busy_timeout(reading->db.handle, 0);
    db_exec(&reading->db, "BEGIN");
    ledger_read(db, &first);
    ledger_read(&reading->db, &second);
    if (!db->result && !reading->db.result &&
        store_position_equal(first.position, second.position) &&
        pthread_create(&reading->thread, NULL, visit_all, &reading->run) == 0)
        return reading;
    free_reading(reading);
    return NULL;
}

struct delivery {
    struct db *db;
    struct subnet *subnet;
};

static void deliver_lft(void *context, size_t id, const void *none, const void *lft)
{
    const struct delivery *to = context;

    (void)none;
    if (subnet_node(to->subnet, id))
        cow_replace(&subnet_edit_node(to->subnet, id)->ports[0].tables[TABLE_LFT], cow_retain(lft));
    else
        blame(to->db, TABLE_LFT, "node");
}

void lft_reading_end(struct lft_reading *reading, struct db *db, struct subnet *subnet)
{
    if (reading)
        pthread_join(reading->thread, NULL);
    /* Only the store's own connection may find the file damaged. */
    if (reading && !reading->db.result)
        cow_vec_diff(NULL, reading->run.tables, deliver_lft, &(struct delivery){db, subnet});
    else
        load_all_blocks(db, TABLE_LFT, subnet);
    if (reading)
        free_reading(reading);
}
