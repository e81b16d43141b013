/* The build's sqlsm-web on loopback, and a client for it. */
#pragma once

#include "support/smq.h"

#include <sys/types.h>

struct web {
    pid_t pid;
    unsigned port;
    const char *host;    /* For the Host header; NULL for the server's address. */
    const char *headers; /* More for each request, each ending in \r\n. May be NULL. */
};

struct response {
    int status;
    const char *head, *body; /* They last until the next response. */
};

/* It runs in the database's folder, and logs to web.log there. */
struct web web_start(const char *db_file, const char *flags);
void web_stop(struct web *web); /* It must end well: under ASan, with no leak. */

/* The header for NAME:PASSWORD. It lasts until the next call. */
const char *web_login(const char *credentials);

int web_connect(const struct web *web);
/* Returns the socket. `body` may be NULL, and in it ' stands for ", and ` for '. */
int web_send(const struct web *web, const char *method, const char *path, const char *body);
struct response web_receive(int socket); /* And closes it. */
struct response web_get(const struct web *web, const char *path);
struct response web_post(const struct web *web, const char *path, const char *body);
