/* The database writer carries out messages.h on the store, and speaks to the partner's database
 * writer. It has no thread, clock or socket of its own: the daemon gives it a thread and a TLS
 * connection, and tests run a pair on one thread. One thread makes every call; no callback may call
 * back in. */
#pragma once

#include "sqlsm/ha/messages.h"

struct db_writer;

enum { DB_WRITER_FRAME_LIMIT = 1 << 20 };    /* No frame is longer. */
enum { DB_WRITER_MESSAGE_LIMIT = 16 << 20 }; /* Nor a question: commits wait behind it. */

struct db_writer_env {
    void *context;
    int64_t (*now_us)(void *context);    /* The owner's monotonic clock. */
    int64_t (*now_at_ms)(void *context); /* The wall clock, in Unix time. */
    /* The event is only borrowed, but its subnet and withdrawals are the receiver's. */
    void (*report)(void *context, const struct db_writer_event *event);
    /* Queues a copy, and never blocks. Frames arrive whole and in order until the connection goes
     * down. Neither this nor the next is called without a connection. */
    void (*send_frame)(void *context, const void *frame, size_t size);
    /* The database writer has given the connection up, and needs no db_writer_disconnected. The
     * partner does. */
    void (*close_connection)(void *context);
    const char *db_file;
    const char *vfs;                        /* SQLite's; NULL for the default. */
    const struct embedded_file *migrations; /* For store_open; usually NULL. */
    uint64_t port_guid;
    uint64_t boot_id; /* While it is the same, so is the monotonic clock. 0 if unknown. */
};

/* Opens the store, and keeps its own reference to the configuration. On failure *error, which the
 * caller frees, names the file and the cause. */
int db_writer_open(const struct db_writer_env *env, const struct config *config,
                   struct db_writer **out, char **error);
/* A clean stop: tells the partner, which then need not wait out the grace. Close or free next. */
void db_writer_say_goodbye(struct db_writer *db_writer);
/* Sends and reports nothing. Accepts NULL. */
void db_writer_close(struct db_writer *db_writer);

/* Events. After a batch of them, call db_writer_step. A submitted request is taken over. */
void db_writer_submit(struct db_writer *db_writer, struct db_writer_request *request);
/* The other end has proved the key. This replaces any earlier connection. Whoever supplies
 * connections keeps trying to make one whenever there is none. */
void db_writer_connected(struct db_writer *db_writer);
void db_writer_disconnected(struct db_writer *db_writer);
void db_writer_receive(struct db_writer *db_writer, const void *frame, size_t size);
/* Part of a frame has come: the connection is slow, but alive. */
void db_writer_receiving(struct db_writer *db_writer);

/* Does what is due, and returns the time by which it must be called again. */
int64_t db_writer_step(struct db_writer *db_writer);

/* For the daemon, between steps and at least once a second: looks after the files, and shows smq
 * that the status holds as of the owner's last step. Returns whether a step is due. */
bool db_writer_keep_up(struct db_writer *db_writer, int64_t owner_alive_us);

/* For tests: no commit is waiting, nothing is being copied or caught up, and no grace runs. */
bool db_writer_settled(const struct db_writer *db_writer);
