/* One TLS connection that carries length-prefixed frames, without ever blocking. One thread
 * makes every call. It owns its socket, and copies what is queued. */
#pragma once

#include "sqlsm/base/util.h"

struct channel;
struct channel_key;

/* The key is the file's text, without the white space around it. The caller frees *error. */
int channel_key_read(const char *path, struct channel_key **out, char **error);
void channel_key_free(struct channel_key *key); /* Accepts NULL. */

/* Takes over a non-blocking socket, which may still be connecting. */
NEVER_NULL struct channel *channel_new(const struct channel_key *key, int fd, bool dialled);
void channel_free(struct channel *channel); /* Accepts NULL. */

int channel_fd(const struct channel *channel);
short channel_events(const struct channel *channel);   /* For poll. */
bool channel_has_input(const struct channel *channel); /* That poll would not show. */
/* Whether the last channel_receive read bytes from the socket, though too few for a frame. */
bool channel_progressed(const struct channel *channel);
const char *channel_error(const struct channel *channel);

/* These return 0, -EAGAIN if they must be called again, or another negative errno for good. */
int channel_handshake(struct channel *channel); /* 0: the other end has proved the key. */
int channel_flush(struct channel *channel);
/* The frame lasts until the next call. */
int channel_receive(struct channel *channel, const void **frame, size_t *size);

void channel_queue(struct channel *channel, const void *frame, size_t size);

/* Orders two connections in a way that both ends agree on; 0 for the two ends of one. */
int channel_compare(const struct channel *a, const struct channel *b);
