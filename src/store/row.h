/* One row on its way in or out. The row_ calls work in both directions, so that one list of them
 * describes a table for writing and for loading; the put_ calls only write. */
#pragma once

#include "db.h"
#include "sqlsm/base/cow.h"

enum { ROW_MAX_COLUMNS = 48, ROW_MAX_KEYS = 3, ROW_TEXT_SIZE = 12288 };

struct row_key {
    struct cell cells[ROW_MAX_KEYS + 1]; /* In the order of the table's columns. */
    bool deleted;                        /* At some time: it may have come back since. */
};
struct row_keys {
    ARRAY(struct row_key) list;
};

struct row {
    size_t n;
    const char *names[ROW_MAX_COLUMNS];

    /* Writing. There is room for `since`, and for the cell that ends the list. */
    struct cell cells[ROW_MAX_COLUMNS + 2];
    size_t text_used;
    char text[ROW_TEXT_SIZE];
    ARRAY(uint8_t) packed; /* For one value of any size. The row's owner frees it. */

    /* Loading: the query, and where it has each name. */
    struct db *db;
    sqlite3_stmt *query;
    int places[ROW_MAX_COLUMNS];
    const struct row_key *key; /* The query is run for each of these, if there are any. */
    size_t n_keys;
    bool only_deleted;
};

void row_clear(struct row *row); /* For writing. */
bool row_same(const struct row *a, const struct row *b, size_t n_cells);
bool row_is_blank(const struct row *row, size_t first_cell); /* Only zeroes and NULLs from there. */
size_t row_size(const struct row *row);                      /* On disk, roughly. */

void put_cell(struct row *row, const char *name, struct cell cell);
void put_int(struct row *row, const char *name, int64_t number);
void put_nonzero(struct row *row, const char *name, int64_t number); /* 0 is NULL. */
void put_text(struct row *row, const char *name, const char *text);  /* Borrows it. */
void put_guid(struct row *row, const char *name, uint64_t guid);
void put_gid(struct row *row, const char *name, const uint8_t *gid);
void put_printable(struct row *row, const char *name, const void *bytes, size_t size);
NEVER_NULL char *row_scratch(struct row *row, size_t size); /* Lasts as long as the cells. */

/* Selects every row of a table, which row_next then visits. `order` may be NULL. */
void row_select(struct row *row, struct db *db, const char *table, const char *order);
/* Only the rows with these keys. */
void row_select_keys(struct row *row, struct db *db, const char *table,
                     const struct row_keys *keys);
/* For each key that has been deleted, a row with nothing else in it. */
void row_select_deleted(struct row *row, struct db *db, const char *table,
                        const struct row_keys *keys);
bool row_next(struct row *row);
int64_t take_int(struct row *row, const char *name);
struct cell take_bytes(struct row *row, const char *name); /* Lasts until the next row. */
void row_damaged(struct row *row, const char *what);
/* A sound row with a value that a later build may have written: the file is refused, not renamed.
 * `name` is what the row itself calls it, or NULL. */
void row_unknown(struct db *db, const char *what, int64_t value, const char *name);

/* For any integer, bool or enum. */
#define row_int(row, name, field)                                                                  \
    ((row)->query ? (void)((field) = take_int(row, name)) : put_int(row, name, (int64_t)(field)))
#define row_nonzero(row, name, field)                                                              \
    ((row)->query ? (void)((field) = take_int(row, name)) : put_nonzero(row, name, field))
void row_guid(struct row *row, const char *name, uint64_t *guid);
void row_gid(struct row *row, const char *name, uint8_t *gid);
void row_time(struct row *row, const char *name, int64_t *at_ms);
void row_bytes(struct row *row, const char *name, void *bytes, size_t size);
void row_string(struct row *row, const char *name, int type, char *string, size_t size);
void row_blob(struct row *row, const char *name, const struct blob **blob);
