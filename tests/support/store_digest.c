#include "support/store_digest.h"

#include "../../src/store/internal.h"
#include "../../src/store/row.h"
#include "support/test.h"

#include <string.h>

static uint64_t digest_of_row(sqlite3_stmt *query, uint64_t hash)
{
    for (int i = 0; i < sqlite3_column_count(query); i++) {
        int type = sqlite3_column_type(query, i);

        if (type == SQLITE_INTEGER) {
            hash = hash_u64(hash + type) ^ (uint64_t)sqlite3_column_int64(query, i);
        } else {
            const void *bytes = sqlite3_column_blob(query, i);

            hash = hash_bytes(hash + type, bytes, sqlite3_column_bytes(query, i));
        }
    }
    return hash_u64(hash);
}

uint64_t store_digest(struct store *store)
{
    struct db *db = &store->db;
    sqlite3_stmt *tables = db_prepare(
        db, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'");
    uint64_t digest = 0;
    struct row row;

    while (db_step(db, tables)) {
        const char *table = (const char *)sqlite3_column_text(tables, 0);
        uint64_t seed = hash_bytes(0, table, strlen(table));

        for (row_select(&row, db, table, NULL); row_next(&row);)
            digest += digest_of_row(row.query, seed);
    }
    sqlite3_finalize(tables);
    assert_int_equal(db_finish(db), 0);
    return digest;
}
