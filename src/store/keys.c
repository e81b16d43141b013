#include "keys.h"

#include "packing.h"

#include <string.h>

static enum sql_table_id find_table(const char *name)
{
    enum sql_table_id id = 0;

    while (id < SQL_TABLES && strcmp(sql_tables[id].name, name) != 0)
        id++;
    return id;
}

static void free_key(const struct row_key *key)
{
    for (const struct cell *cell = key->cells; cell->type; cell++)
        free((void *)cell->bytes);
}

static bool read_key(sqlite3_changeset_iter *change, int operation, struct row_key *key)
{
    unsigned char *in_key;
    int n_columns, n_cells = 0;

    sqlite3changeset_pk(change, &in_key, &n_columns);
    for (int column = 0; column < n_columns; column++) {
        sqlite3_value *value = NULL;

        if (!in_key[column])
            continue;
        (operation == SQLITE_INSERT ? sqlite3changeset_new : sqlite3changeset_old)(change, column,
                                                                                   &value);
        int type = value && n_cells < ROW_MAX_KEYS ? sqlite3_value_type(value) : SQLITE_NULL;

        if (type == SQLITE_INTEGER)
            key->cells[n_cells++] = cell_int(sqlite3_value_int64(value));
        else if (type == SQLITE_TEXT)
            key->cells[n_cells++] = cell_text(xstrdup((const char *)sqlite3_value_text(value)));
        else
            return false;
    }
    return true;
}

/* The flags of a device's table are in its node's intent, which must be laid over it again. */
static void touch_intent(struct touched_rows *touched, struct cell node)
{
    struct row_keys *keys = &touched->of[SQL_INTENT];

    if (!keys->list.n || keys->list.items[keys->list.n - 1].cells[0].number != node.number)
        array_push(&keys->list, (struct row_key){.cells = {node}});
}

bool touched_add_changeset(struct touched_rows *touched, const void *bytes, size_t size)
{
    sqlite3_changeset_iter *change = NULL;
    enum sql_table_id id = SQL_TABLES;
    char last_name[64] = "";
    bool good = sqlite3changeset_start(&change, (int)size, (void *)bytes) == SQLITE_OK;

    while (good && sqlite3changeset_next(change) == SQLITE_ROW) {
        const char *name;
        int n_columns, operation;

        sqlite3changeset_op(change, &name, &n_columns, &operation, NULL);
        if (strcmp(name, last_name) != 0) {
            sqlite3_snprintf(sizeof(last_name), last_name, "%s", name);
            id = find_table(name);
        }
        if (id == SQL_TABLES)
            continue;
        struct row_key key = {.deleted = operation == SQLITE_DELETE};

        good = read_key(change, operation, &key);
        array_push(&touched->of[id].list, key);
        touched->n++;
        if (id < SQL_FABRIC)
            touch_intent(touched, key.cells[0]);
    }
    return sqlite3changeset_finalize(change) == SQLITE_OK && good;
}

static int ascending(const void *left, const void *right)
{
    const struct cell *a = ((const struct row_key *)left)->cells;
    const struct cell *b = ((const struct row_key *)right)->cells;

    for (; a->type; a++, b++) {
        int order = a->bytes && b->bytes ? strcmp(a->bytes, b->bytes)
                                         : (a->number > b->number) - (a->number < b->number);

        if (order)
            return order;
    }
    return 0;
}

static int descending(const void *left, const void *right)
{
    return -ascending(left, right);
}

static void drop_repeats(struct row_keys *keys)
{
    struct row_key *last = keys->list.items;

    for (size_t i = 1; i < keys->list.n; i++) {
        const struct row_key *key = &keys->list.items[i];

        if (ascending(last, key) != 0) {
            *++last = *key;
            continue;
        }
        last->deleted |= key->deleted;
        free_key(key);
    }
    keys->list.n = (size_t)(last - keys->list.items) + 1;
}

void touched_sort(struct touched_rows *touched)
{
    for (enum sql_table_id id = 0; id < SQL_TABLES; id++) {
        struct row_keys *keys = &touched->of[id];
        /* From its last block, a table grows only once. */
        bool backwards = id < SQL_FABRIC && table_stored_by_block((enum table_kind)id);

        if (keys->list.n == 0)
            continue;
        qsort(keys->list.items, keys->list.n, sizeof(struct row_key),
              backwards ? descending : ascending);
        drop_repeats(keys);
    }
}

void touched_free(struct touched_rows *touched)
{
    for (enum sql_table_id id = 0; id < SQL_TABLES; id++) {
        for_each_item (key, &touched->of[id].list)
            free_key(key);
        array_free(&touched->of[id].list);
    }
    touched->n = 0;
}
