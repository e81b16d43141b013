/* Keeping a second database equal to this one: positions, changesets and seeds. Failures are
 * negative errnos, which store_error puts in words. */
#pragma once

#include "sqlsm/store/store.h"

/* Where a database stands. One that has never been written to is all zeroes. */
struct store_position {
    uint64_t lineage;  /* Random; chosen at the first write, and passed on by a seed. */
    uint64_t term;     /* Rises with each mastership. */
    uint64_t term_id;  /* Random: after a split, two masters may both reach one term. */
    uint64_t sequence; /* Counts transactions: new terms, commits and pruning steps. */
};

enum store_relation { /* How another database stands to ours. */
                      STORE_EQUAL,
                      STORE_BEHIND, /* It is empty, or where we once were: a seed loses nothing. */
                      STORE_AHEAD,  /* We are empty, or it has gone further in our present term. */
                      STORE_LATER_TERM, /* It is ahead or diverged: only it can tell, from our
                                           position. */
                      STORE_DIVERGED,   /* It holds commits that we never had, and its term is no
                                           later. */
                      STORE_UNRELATED,  /* Another lineage. */
};

struct store_position store_position(const struct store *store);
enum store_relation store_compare(struct store *store, struct store_position other);
/* Makes our next term later than one that the partner has been in. */
void store_hear_of_term(struct store *store, uint64_t term);
unsigned store_schema_version(const struct store *store);

static inline bool store_position_equal(struct store_position a, struct store_position b)
{
    return a.lineage == b.lineage && a.term == b.term && a.term_id == b.term_id &&
           a.sequence == b.sequence;
}

/* One transaction. */
struct store_changeset {
    unsigned schema_version;
    struct store_position from, to;
    const void *bytes;
    size_t size;
};

/* Reports each later transaction once it is durable, from inside store_begin_term, store_commit or
 * store_tidy. The bytes last until it returns, and it may not call the store. Capturing doubles
 * the cost of a commit: pass NULL to stop. */
typedef void store_captured(void *context, const struct store_changeset *changeset);
void store_capture(struct store *store, store_captured *captured, void *context);

/* Applies consecutive changesets in one durable transaction, or none of them:
 *   -EPROTO   another schema version
 *   -ESTALE   `from` is not our position, or this is an old copy: we need a seed
 *   -EBADMSG  it is malformed, or does not fit our rows: we need a seed
 * Call store_load before committing again. */
int store_apply(struct store *store, const struct store_changeset *changesets, size_t n);

/* The mirror is the subnet that store_load would give, kept in memory. A load begins it,
 * store_apply notes which rows it lags by, and a seed or a transaction of our own ends it. */
bool store_has_mirror(const struct store *store);
size_t store_mirror_lag(const struct store *store); /* In rows. */
/* Reads those rows, or all if there is no mirror. A new reference; NULL after a failure. */
const struct subnet *store_mirror(struct store *store);
int store_load_from_mirror(struct store *store, const struct subnet **out); /* As store_load. */

/* For a master: reads every page, which takes long. If one is damaged, the file is set aside and
 * the subnet is written afresh, in a new lineage and without its history. */
int store_check_and_mend(struct store *store);

/* A seed is the whole database as a stream of bytes, as it stood at store_seed_open. Commits may
 * go on meanwhile: capture them, and send them after it. Close it before the store. */
struct store_seed;
int store_seed_open(struct store *store, struct store_seed **out);
/* Does a few milliseconds of work. Returns the number of bytes, 0 at the end, -EAGAIN if it should
 * simply be called again, or a failure. */
int store_seed_read(struct store_seed *seed, void *buffer, size_t size);
void store_seed_close(struct store_seed *seed); /* Accepts NULL. */

/* Receives a seed into <db>.seed. Our own rows stay as they are until store_install_finish, which
 * checks the seed (-EBADMSG), migrates an older one, refuses a newer one (-EPROTO), and replaces
 * every row in one transaction. Beginning again, or closing the store, drops a half-received seed.
 * Call store_load before committing again. */
int store_install_begin(struct store *store);
int store_install_write(struct store *store, const void *bytes, size_t size);
int store_install_finish(struct store *store);

/* Copies the database to <db>.diverged-<time>, for audit. The caller frees *path. If it is too
 * damaged for that (-EBADMSG), the next seed renames it <db>.damaged-<time> instead. */
int store_keep_aside(struct store *store, int64_t now_at_ms, char **path);
