#include "migration_functions.h"

#include "columns.h"

#include "sqlsm/base/stray_keys.h"

static const struct blob *blob_of(sqlite3_value *value)
{
    const void *bytes = sqlite3_value_blob(value);

    return blob_new(bytes, (size_t)sqlite3_value_bytes(value));
}

static void sha256(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    (void)n_values;
    if (sqlite3_value_type(values[0]) == SQLITE_NULL)
        return;
    const struct blob *text = blob_of(values[0]);
    char digest[SHA256_TEXT_SIZE];

    document_digest(text, digest);
    sqlite3_result_text(context, digest, -1, SQLITE_TRANSIENT);
    cow_release(text);
}

static void without_keys(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    (void)n_values;
    if (sqlite3_value_type(values[0]) == SQLITE_NULL)
        return;
    const struct blob *text = blob_of(values[0]);

    stray_keys_hide(&text, (enum document_kind)sqlite3_value_int(values[1]));
    sqlite3_result_blob64(context, text->bytes, text->size, SQLITE_TRANSIENT);
    cow_release(text);
}

void migration_functions_add(struct db *db)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;

    if (db->result)
        return;
    db_check(db, sqlite3_create_function(db->handle, "sha256", 1, flags, NULL, sha256, NULL, NULL));
    db_check(db, sqlite3_create_function(db->handle, "without_keys", 2, flags, NULL, without_keys,
                                         NULL, NULL));
}
