#include "row.h"

#include "sqlsm/base/text.h"

#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

void row_clear(struct row *row)
{
    row->n = row->text_used = row->packed.n = 0;
    row->query = NULL;
}

bool row_same(const struct row *a, const struct row *b, size_t n_cells)
{
    for (const struct cell *x = a->cells, *y = b->cells; x < a->cells + n_cells; x++, y++)
        if (x->type != y->type || x->number != y->number ||
            (x->bytes != y->bytes && memcmp(x->bytes, y->bytes, x->number) != 0))
            return false;
    return true;
}

bool row_is_blank(const struct row *row, size_t first_cell)
{
    for (size_t i = first_cell; i < row->n; i++)
        if (row->cells[i].number || row->cells[i].bytes)
            return false;
    return true;
}

size_t row_size(const struct row *row)
{
    size_t size = 0;

    for (size_t i = 0; i < row->n; i++)
        size += row->cells[i].bytes ? 1 + row->cells[i].number : 2;
    return size;
}

void put_cell(struct row *row, const char *name, struct cell cell)
{
    assert(row->n < ROW_MAX_COLUMNS);
    row->names[row->n] = name;
    row->cells[row->n++] = cell;
}

void put_int(struct row *row, const char *name, int64_t number)
{
    put_cell(row, name, cell_int(number));
}

void put_nonzero(struct row *row, const char *name, int64_t number)
{
    put_cell(row, name, number ? cell_int(number) : cell_text(NULL));
}

void put_text(struct row *row, const char *name, const char *text)
{
    put_cell(row, name, cell_text(text));
}

char *row_scratch(struct row *row, size_t size)
{
    assert(row->text_used + size <= sizeof(row->text));
    row->text_used += size;
    return row->text + row->text_used - size;
}

void put_guid(struct row *row, const char *name, uint64_t guid)
{
    put_cell(row, name, cell_guid(row_scratch(row, CELL_GUID_SIZE), guid));
}

void put_gid(struct row *row, const char *name, const uint8_t *gid)
{
    char *text = row_scratch(row, INET6_ADDRSTRLEN);

    put_text(row, name, inet_ntop(AF_INET6, gid, text, INET6_ADDRSTRLEN));
}

void put_printable(struct row *row, const char *name, const void *bytes, size_t size)
{
    size_t room = MIN(4 * size + 1, ROW_TEXT_SIZE / 4);
    char *text = bytes ? row_scratch(row, room) : NULL;

    if (text)
        text_printable(text, room, bytes, size);
    put_text(row, name, text);
}

/* Takes over `sql`. With NULL, there are no rows. */
static void start_query(struct row *row, struct db *db, char *sql)
{
    memset(row->names, 0, sizeof(row->names));
    row->db = db;
    row->query = sql ? db_prepare(db, sql) : NULL;
    row->key = NULL;
    row->n_keys = 0;
    row->only_deleted = false;
    free(sql);
}

void row_select(struct row *row, struct db *db, const char *table, const char *order)
{
    start_query(
        row, db,
        xasprintf("SELECT * FROM %s%s%s", table, order ? " ORDER BY " : "", order ? order : ""));
}

/* Of two columns with one name, the last is read. */
static char *query_by_key(struct db *db, const char *table, bool blank)
{
    sqlite3_stmt *names = db_query(db, "key_columns", CELLS(cell_text(table)));
    char values[256] = "", conditions[256] = "";

    for (unsigned n = 1; db_step(db, names); n++) {
        const unsigned char *name = sqlite3_column_text(names, 0);

        text_append(values, sizeof(values), ", ?%u AS %s", n, name);
        text_append(conditions, sizeof(conditions), " AND %s = ?%u", name, n);
    }
    return blank ? xasprintf("SELECT t.*%s FROM (SELECT 1) LEFT JOIN %s t ON 0", values, table)
                 : xasprintf("SELECT * FROM %s WHERE 1%s", table, conditions);
}

static void select_by_key(struct row *row, struct db *db, const char *table,
                          const struct row_keys *keys, bool only_deleted)
{
    bool any = false;

    for_each_item (key, &keys->list)
        any |= key->deleted || !only_deleted;
    start_query(row, db, any ? query_by_key(db, table, only_deleted) : NULL);
    row->key = keys->list.items;
    row->n_keys = any ? keys->list.n : 0;
    row->only_deleted = only_deleted;
}

void row_select_keys(struct row *row, struct db *db, const char *table, const struct row_keys *keys)
{
    select_by_key(row, db, table, keys, false);
}

void row_select_deleted(struct row *row, struct db *db, const char *table,
                        const struct row_keys *keys)
{
    select_by_key(row, db, table, keys, true);
}

static bool step_to_next_key(struct row *row)
{
    while (row->n_keys) {
        const struct row_key *key = row->key++;

        row->n_keys--;
        if (row->only_deleted && !key->deleted)
            continue;
        sqlite3_reset(row->query);
        db_bind(row->db, row->query, key->cells);
        if (db_step(row->db, row->query))
            return true;
    }
    return false;
}

bool row_next(struct row *row)
{
    row->n = 0;
    if (row->key ? step_to_next_key(row) : db_step(row->db, row->query))
        return true;
    sqlite3_finalize(row->query);
    row->query = NULL;
    return false;
}

void row_damaged(struct row *row, const char *what)
{
    db_fail(row->db, -EBADMSG, "a row has a bad %s (%s)", what, sqlite3_sql(row->query));
}

void row_unknown(struct db *db, const char *what, int64_t value, const char *name)
{
    db_fail(db, -EPROTO,
            "it holds a %s that this sqlsmd does not know (%" PRId64 "%s%.64s); the file is left "
            "as it is: run the later sqlsmd that wrote it, or restore a backup",
            what, value, name ? ", " : "", name ? name : "");
}

/* Every row asks for the same names in the same order, so only the first has to search. */
static int place_of(struct row *row, const char *name)
{
    size_t at = row->n++;

    assert(at < ROW_MAX_COLUMNS);
    if (row->names[at] != name) {
        int place = sqlite3_column_count(row->query) - 1;

        while (place >= 0 && strcmp(sqlite3_column_name(row->query, place), name) != 0)
            place--;
        if (place < 0)
            db_fail(row->db, -EBADMSG, "no column %s (%s)", name, sqlite3_sql(row->query));
        row->names[at] = name;
        row->places[at] = place;
    }
    return row->places[at];
}

int64_t take_int(struct row *row, const char *name)
{
    return sqlite3_column_int64(row->query, place_of(row, name));
}

struct cell take_bytes(struct row *row, const char *name)
{
    sqlite3_value *value = sqlite3_column_value(row->query, place_of(row, name));
    int type = sqlite3_value_type(value);

    if (type == SQLITE_NULL)
        return cell_text(NULL);
    const void *bytes = type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);

    return (struct cell){type, sqlite3_value_bytes(value), bytes ? bytes : ""};
}

/* NULL unless the value is text, or a number as text. */
static const char *take_text(struct row *row, const char *name)
{
    struct cell cell = take_bytes(row, name);

    return cell.type == SQLITE_BLOB ? NULL : cell.bytes;
}

void row_guid(struct row *row, const char *name, uint64_t *guid)
{
    if (!row->query) {
        put_guid(row, name, *guid);
        return;
    }
    const char *text = take_text(row, name);

    *guid = text ? strtoull(text, NULL, 16) : 0;
}

void row_gid(struct row *row, const char *name, uint8_t *gid)
{
    if (!row->query) {
        put_gid(row, name, gid);
        return;
    }
    const char *text = take_text(row, name);

    if (!text || inet_pton(AF_INET6, text, gid) != 1)
        row_damaged(row, name);
}

void row_time(struct row *row, const char *name, int64_t *at_ms)
{
    if (!row->query) {
        put_cell(row, name, cell_time(row_scratch(row, CELL_TIME_SIZE), *at_ms));
        return;
    }
    const char *text = take_text(row, name);
    struct tm utc = {0};
    const char *fraction = text ? strptime(text, "%Y-%m-%dT%H:%M:%S.", &utc) : NULL;

    if (fraction)
        *at_ms = (int64_t)timegm(&utc) * 1000 + strtol(fraction, NULL, 10) % 1000;
    else
        *at_ms = text ? strtoll(text, NULL, 10) : 0;
}

void row_bytes(struct row *row, const char *name, void *bytes, size_t size)
{
    if (!row->query) {
        put_cell(row, name, cell_blob(bytes, size));
        return;
    }
    struct cell cell = take_bytes(row, name);

    if (cell.bytes && (size_t)cell.number == size)
        memcpy(bytes, cell.bytes, size);
    else
        row_damaged(row, name);
}

void row_string(struct row *row, const char *name, int type, char *string, size_t size)
{
    if (!row->query) {
        put_cell(row, name, (struct cell){type, (int64_t)strnlen(string, size - 1), string});
        return;
    }
    struct cell cell = take_bytes(row, name);

    if (!cell.bytes || (size_t)cell.number >= size) {
        row_damaged(row, name);
        return;
    }
    memset(string, 0, size);
    memcpy(string, cell.bytes, cell.number);
}

void row_blob(struct row *row, const char *name, const struct blob **blob)
{
    if (!row->query) {
        put_cell(row, name, *blob ? cell_blob((*blob)->bytes, (*blob)->size) : cell_text(NULL));
        return;
    }
    struct cell cell = take_bytes(row, name);

    cow_replace(blob, cell.bytes ? blob_new(cell.bytes, cell.number) : NULL);
}
