/* The open connections. Clients that are slow to ask, or to read their answers, must not use up our
 * descriptors or memory: past a limit, the connection that has been quiet longest is closed. */
#pragma once

#include "logins.h"

#include <event2/http.h>
#include <openssl/ssl.h>

struct connection {
    struct proof shown;
    bool is_being_answered; /* It is then never closed to make room. */

    /* The list's own. */
    struct connections *list;
    TAILQ_ENTRY(connection) link;
    struct bufferevent *stream;
    struct evhttp_connection *http;
};

/* Follows all that `http` accepts, and speaks TLS on them unless `tls` is NULL. */
NEVER_NULL struct connections *connections_new(struct evhttp *http, SSL_CTX *tls);
void connections_free(struct connections *list); /* Free `http` first. */

/* The one that a request has come on, now being answered. NULL if it has no TLS though it must. */
struct connection *connections_begin(struct connections *list, struct evhttp_request *request);
/* Call it just before sending a reply of this size. */
void connections_end(struct connection *connection, size_t bytes);
bool connection_has_hung_up(const struct connection *connection);
