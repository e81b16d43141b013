/* Running the real smq from a test. */
#pragma once

#include "support/test.h"

struct smq_result {
    int code;
    char *out, *err; /* They last until the next run. */
};

/* Runs a shell command in the database's folder, with the build's smq on its PATH and SQLSM_DB
 * naming the database. */
PRINTF_LIKE(2, 3) struct smq_result smq_shell(const char *db_file, const char *format, ...);
/* Likewise, but it must succeed and say nothing on standard error. Returns its output. */
PRINTF_LIKE(2, 3) const char *smq_ok(const char *db_file, const char *format, ...);

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

NEVER_NULL char *read_whole_file(const char *path); /* For the caller to free. */
