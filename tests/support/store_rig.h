/* A store in a folder of its own, on a disk that can fail, with a subnet to write to it. */
#pragma once

#include "sqlsm/store/reader.h"
#include "sqlsm/store/replica.h"
#include "support/fault_vfs.h"
#include "support/random_subnet.h"
#include "support/subnet_compare.h"
#include "support/test.h"

#define RIG_GUID UINT64_C(0x0002c90300000001)
#define RIG_START_AT_MS INT64_C(1800000000000) /* 2027-01-15T08:00:00Z */

struct rig {
    char folder[32], path[64];
    struct fault_vfs *disk;
    const struct embedded_file *migrations;
    struct store *store;
    struct subnet *live;
    uint64_t seed, episode;
    int64_t now_at_ms; /* Each commit is a second later. */
    char *answer;
};

NEVER_NULL struct rig *rig_new(uint64_t seed); /* Open, and leading. */
void rig_free(struct rig *rig);
int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

void rig_close(struct rig *rig);
void rig_reopen(struct rig *rig); /* And loads, which leaves `live` alone. */
void rig_assert_refused(struct rig *rig, int result, const char *words);

int rig_try_commit(struct rig *rig, const char *cause); /* In a new episode. */
void rig_commit(struct rig *rig, const char *cause);
void rig_commit_edits(struct rig *rig, unsigned n_edits); /* Random ones. */
void rig_tidy(struct rig *rig, struct store_limits limits);
uint64_t rig_digest(struct rig *rig);

void assert_same_subnet(const struct subnet *a, const struct subnet *b);
void rig_assert_holds(struct rig *rig, const struct subnet *expected); /* Through a reader. */

NEVER_NULL struct store_reader *rig_reader(const struct rig *rig);
/* Columns with | between, and rows with a space. The caller frees it. */
NEVER_NULL char *query_text(sqlite3 *db, const char *sql);
const char *rig_query(struct rig *rig, const char *sql); /* Lasts until the next. */
#define assert_query(rig, sql, expected) assert_string_equal(rig_query(rig, sql), expected)

/* A shell command, in the rig's folder, where the database is `db`. Returns whether it succeeded.
 */
PRINTF_LIKE(2, 3) bool rig_shell(const struct rig *rig, const char *format, ...);
