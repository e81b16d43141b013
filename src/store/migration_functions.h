/* What a migration may call beside SQLite's own functions. */
#pragma once

#include "db.h"

/* sha256(BLOB), as a document has it; and without_keys(TEXT, KIND_NUMBER), a blob: see
 * base/stray_keys.h. Each gives NULL for NULL. */
void migration_functions_add(struct db *db);
