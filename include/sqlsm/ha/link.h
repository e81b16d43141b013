/* The replication link: frames over TCP, in TLS 1.3 with a pre-shared key. It listens if ha_listen
 * is set, dials whenever it has no partner if ha_peer is, and keeps one connection. Nothing is
 * sent to, or taken from, an end that has not proved the key. One thread makes every call. */
#pragma once

#include "sqlsm/config/options.h"

struct link;

/* Called only from link_wait. They may call link_send and link_hang_up. */
struct link_handlers {
    void *context;
    int64_t (*now_us)(void *context);
    void (*up)(void *context); /* Replaces any earlier connection. */
    void (*down)(void *context);
    void (*frame)(void *context, const void *frame, size_t size);
};

/* Reads the key and the addresses, opening nothing. A name that cannot be looked up gets only a
 * warning. The caller frees *error. */
int link_check(const struct options *options, char **error);
/* With no ha_ option set, the link opens no socket and never comes up. */
int link_open(const struct options *options, const struct link_handlers *handlers,
              struct link **out, char **error);
/* Gives what is queued a moment to leave. Accepts NULL. */
void link_close(struct link *link);

void link_send(struct link *link, const void *frame, size_t size); /* Never blocks. */
void link_hang_up(struct link *link);                              /* `down` is not called. */

/* Serves the sockets once, waiting at most until `until_us` or until `other_fd` is readable.
 * Returns whether the partner has sent bytes that made no whole frame yet. */
bool link_wait(struct link *link, int other_fd, int64_t until_us);
