/* Whether a request is meant for us, and whether another site's page made a browser send it. A
 * browser adds a Basic login to any request, so the login proves nothing of that. */
#pragma once

#include "sqlsm/base/util.h"

#include <event2/keyvalq_struct.h>
#include <openssl/x509.h>
#include <sys/socket.h>

struct own_names {
    ARRAY(const char *) given; /* By --host. */
    X509 *certificate;         /* NULL without TLS. */
};

bool address_is_loopback(const struct sockaddr *address);

/* Ours are localhost, loopback addresses, the address that was connected to, and `names`. Any port
 * will do, since a tunnel changes it. Another name may be one that somebody's DNS points at us. */
bool origin_is_our_host(const struct own_names *names, const char *local_address, const char *host);

/* Only a link to the first page may be followed from elsewhere. */
bool origin_is_foreign(const struct evkeyvalq *headers, bool has_tls, bool is_first_page);
