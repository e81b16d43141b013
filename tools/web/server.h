/* A request's way through: is it meant for us, whose is it, its handler, and the reply. */
#pragma once

#include "listener.h"
#include "origin.h"

struct server_settings {
    const char *db_file;
    const char *users_file; /* NULL lets anybody in, as a viewer. */
    const char *listen;     /* `address`, as it was typed. */
    union address address;
    SSL_CTX *tls; /* Or NULL. */
    struct own_names names;
};

/* Serves until SIGTERM or SIGINT. Returns false, having logged why, if it cannot start. */
bool server_run(const struct server_settings *settings);
