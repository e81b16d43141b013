/* Two database writers on a virtual clock and a connection that can break, with the test as both
 * owners.
 */
#pragma once

#include "sqlsm/base/status.h"
#include "sqlsm/ha/db_writer.h"
#include "support/fault_vfs.h"
#include "support/test.h"

#define PAIR_TIMEOUT_US INT64_C(1000000)
#define PAIR_GRACE_US INT64_C(500000)

struct in_transit {
    int64_t arrives_us;
    const struct blob *frame;
};

struct side {
    struct pair *pair;
    uint64_t guid;
    char path[64];
    struct fault_vfs *disk;
    const struct embedded_file *migrations; /* For the next start. */
    struct db_writer *db_writer;            /* NULL while dead. */
    bool frozen, deaf;                      /* Deaf: what it is sent waits. */
    struct subnet *live;                    /* As last loaded, and edited since. */

    /* What the owner has been told. */
    struct pair_state state, state_when_loaded;
    bool old_copy;
    unsigned loads, submitted, committed, failed;
    ARRAY(struct db_writer_event) relayed; /* DB_WRITER_ASKED and DB_WRITER_REPLIED. */

    ARRAY(struct in_transit) inbox;
    int64_t wake_us;
};

struct pair {
    char folder[32];
    const struct config *config;
    struct side a, b;
    int64_t now_us, latency_us;
    bool connected, cut, stalled; /* Cut: closed, and kept so. Stalled: nothing arrives. */
    uint64_t seed, episode;
    unsigned sent[8];                          /* Frames, by kind. */
    void (*meddle)(const struct blob **frame); /* If set, it may replace each frame that is sent. */
};

/* Both database writers run on empty databases; neither has a role. */
int pair_setup(void **state);
int pair_teardown(void **state);
#define pair_test(test) cmocka_unit_test_setup_teardown(test, pair_setup, pair_teardown)

struct pair *pair_in_step(void **state); /* With a as master, and b in step. */
void pair_run(struct pair *pair, int64_t duration_us);
void pair_settle(struct pair *pair);
void pair_cut(struct pair *pair, bool cut);
void pair_assert_equal(struct pair *pair); /* Every row. It stops both database writers. */
const struct config *pair_config(const char *options, const char *partitions); /* Clears the log. */
bool pair_logged(const char *text);
bool pair_has_file(const struct pair *pair, const char *pattern);

void side_start(struct side *side);
void side_kill(struct side *side);
void side_stop(struct side *side);
void side_lose_database(struct side *side);
void side_configure(struct side *side, const struct config *config); /* Takes it over. */
void side_load(struct side *side);
void side_lead(struct side *side); /* Loads first. */
void side_follow(struct side *side);
void side_edit(struct side *side);      /* At random; the prefix then tells which commit it is. */
void side_submit(struct side *side);    /* The live subnet as it is. */
int64_t side_commit(struct side *side); /* Edits and submits. Returns how long the answer took. */
struct status_file side_status(const struct side *side);
