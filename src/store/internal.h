/* The store's state, and transactions. */
#pragma once

#include "mirror.h"
#include "sqlsm/store/clock.h"
#include "sqlsm/store/replica.h"

#include <sys/stat.h>

/* How far the rows have got. It is rolled back with them. */
struct ledger {
    struct store_position position;
    bool old_copy;
    bool term_due; /* store_begin_term has yet to reach the disk. */
    int64_t last_change, history_bytes;
    /* The last change takes more commits, if they are of this episode. */
    bool change_open;
    uint64_t episode;
};

/* A row of the table `clock`. */
struct clock_span {
    int64_t from_at_ms, offset_ms, wall_offset_ms;
    uint64_t boot_id;
};

struct writer;

struct store {
    struct db db;
    char *path, *vfs;
    const struct embedded_file *migrations;
    int lock_fd;
    int64_t lock_length;
    struct {
        struct stat db, log, index;
    } files;                     /* Those that the connection has open. */
    struct store_position filed; /* What the file holds at least, without its log. */

    bool reconnect_due, connected_before;
    unsigned failed_reads; /* In a row. */
    bool refused;          /* It holds what we do not know, so nothing may write to it. */
    bool overwritten;      /* Why it is damaged. */
    bool started_afresh;
    bool damaged;   /* Found so while running: the next commit or seed starts a new file. */
    bool set_aside; /* And it has been renamed, but the new file could not be made yet. */
    bool unshared;  /* There was no room for <db>-shm, so no other connection can be opened. */

    struct ledger ledger, durable; /* They differ only inside a transaction. */
    bool in_transaction;
    struct store_position witness; /* As found at the start. */
    uint64_t opened_at_sequence;
    uint64_t highest_term; /* Of those that we have heard of. */
    uint64_t sm_guid;
    bool leading, seeded; /* Which of a term and a seed has last been begun. */

    const struct subnet *stored;          /* What the rows hold; NULL if they must be loaded. */
    ARRAY(struct store_change) waiting;   /* Owned. Left over from commits that failed. */
    ARRAY(struct store_receipt) receipts; /* Of the latest commit. */
    size_t n_folded;                      /* How many changes the last of them stands for. */
    struct writer *writer;
    struct mirror mirror;

    struct clock_reading clock;
    struct clock_span clock_span; /* The last, as last seen. */

    store_captured *captured;
    void *captured_context;
    sqlite3_session *session;
    int seed_fd;        /* -1 unless a seed is coming in. */
    bool seed_is_spent; /* Part of it has been given back, so it cannot be installed again. */

    bool checkpoint_due;
    int log_pages, tried_at_pages, warned_at_pages;
    int64_t checkpoint_blocked_at_ms;
    int log_copied_pages; /* By the last checkpoint. */
    int log_held_tries;   /* Checkpoints in a row that a reader kept from getting further. */
};

/* Begins one, unless it has begun. Call it before each write. */
void transaction_need(struct store *store);
/* Commits or rolls back what has begun, and returns the result. */
int transaction_end(struct store *store);

void ledger_read(struct db *db, struct ledger *ledger);
void store_reread(struct store *store); /* Into `ledger`. */

/* These leave their failure in `db`. None may be called in a transaction. */
void store_connect(struct store *store);
void store_disconnect(struct store *store);
void store_reconnect(struct store *store); /* Keeps what is known only in memory. */
void store_keep_lock(struct store *store); /* Takes <db>.lock again if it has been removed. */
/* Puts the files back if they have gone, and connects again if that is due. */
void store_look_over(struct store *store);
void store_note_files(struct store *store);
void store_note_checkpoint(struct store *store, bool whole);

/* Whether a failure may be this connection's alone. If so, the next look makes a new one. */
bool store_suspects_fault(struct store *store, int result);
/* Looks the files over and does the work, if any, which returns db_finish; a second time if it is
 * suspect. Only this finds the store `damaged`, and then returns -EBADMSG. */
typedef int store_work(struct store *store, void *context);
int store_attempt(struct store *store, store_work *work, void *context);
/* For work that nobody would try again: it waits out failing reads. */
int store_attempt_patiently(struct store *store, store_work *work, void *context);

/* The next commit is compared with these rows, which have just been loaded. */
void store_start_from(struct store *store, const struct subnet *rows);
/* The rows are now the partner's, and `ledger` has been read from them. */
void store_follow(struct store *store);
/* Sets a damaged file aside, and opens an empty one. */
void store_start_afresh(struct store *store);
/* Lets readers in, if they were locked out and the disk now has room. Not in a transaction. */
void store_share_again(struct store *store);
int64_t store_clock_at_ms(const struct store *store);
void store_forget_waiting(struct store *store);
void store_drop_seed(struct store *store);

bool clock_has_news(struct store *store);
void clock_record(struct store *store); /* In a transaction. */
int64_t clock_label_at_ms(struct store *store, int64_t steady_at_ms);

/* Adds the checksum that store_apply expects, to bytes that SQLite allocated. */
void changeset_seal(struct db *db, void **bytes, int *size);

/* Copies the log into the database, as far as readers allow. */
void log_checkpoint(struct store *store);
void log_checkpoint_and_empty(struct store *store); /* Gives the log's space back too. */
void log_checkpoint_if_long(struct store *store);   /* For an SM that is never idle. */

/* Writes how `change` differs from `old`. */
void writer_write(struct store *store, const struct subnet *old, const struct store_change *change);
/* A change that stands for an event, and has no rows. */
void writer_record(struct store *store, const char *cause, int64_t at_ms);
void writer_free(struct writer *writer); /* Accepts NULL. */
