#include "sqlsm/store/version.h"

#include "schema.h"

#include <stdio.h>

void version_print(const char *program)
{
    printf("%s %s (schema %u, SQLite %s)\n", program, SQLSM_VERSION, schema_version(NULL),
           sqlite3_libversion());
}
