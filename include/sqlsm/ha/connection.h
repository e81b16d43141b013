/* The replication connection: frames over TCP, in TLS 1.3 with a pre-shared key. It listens if
 * ha_listen is set, dials whenever it has no partner if ha_peer is, and keeps only one open.
 * Nothing is sent to, or taken from, an end that has not proved the key. One thread makes every
 * call. */
#pragma once

#include "sqlsm/config/options.h"

struct connection;

/* Called only from connection_wait. They may call connection_send and connection_hang_up. */
struct connection_handlers {
    void *context;
    int64_t (*now_us)(void *context);
    void (*up)(void *context); /* Replaces any earlier connection. */
    void (*down)(void *context);
    void (*frame)(void *context, const void *frame, size_t size);
};

/* Reads the key and the addresses, opening nothing. A name that cannot be looked up gets only a
 * warning. The caller frees *error. */
int connection_check(const struct options *options, char **error);
/* Whoever reads the key can give commands as the partner. If its file is open to more than its
 * owner and root, this says so and what to do, for the caller to free; else it is NULL. */
char *connection_key_exposure(const struct options *options);
/* With no ha_ option set, it opens no socket and never comes up. */
int connection_open(const struct options *options, const struct connection_handlers *handlers,
                    struct connection **out, char **error);
/* Gives what is queued a moment to leave. Accepts NULL. */
void connection_close(struct connection *connection);

/* Never blocks. */
void connection_send(struct connection *connection, const void *frame, size_t size);
void connection_hang_up(struct connection *connection); /* `down` is not called. */

/* Serves the sockets once, waiting at most until `until_us` or until `other_fd` is readable.
 * Returns whether the partner has sent bytes that made no whole frame yet. */
bool connection_wait(struct connection *connection, int other_fd, int64_t until_us);
