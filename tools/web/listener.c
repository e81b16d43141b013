#include "listener.h"

#include "sqlsm/base/log.h"
#include "sqlsm/query/session.h"

#include <arpa/inet.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <openssl/err.h>
#include <string.h>

bool address_parse(const char *text, union address *out)
{
    const char *colon = strrchr(text, ':');
    int64_t port;

    *out = (union address){0};
    if (!colon || colon == text || !parse_up_to(colon + 1, UINT16_MAX, &port))
        return false;
    bool is_v6 = *text == '[' && colon[-1] == ']';
    char *host = xasprintf("%.*s", (int)(colon - text) - 2 * is_v6, text + is_v6);
    bool good;

    if (is_v6) {
        out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        good = inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
    } else {
        out->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
        good = strcasecmp(host, "localhost") == 0 || inet_pton(AF_INET, host, &out->v4.sin_addr);
    }
    free(host);
    return good;
}

bool address_of_socket(int fd, char text[ADDRESS_TEXT_SIZE], unsigned *port)
{
    union address address = {.v6 = {0}};

    *text = '\0';
    if (getsockname(fd, &address.any, &(socklen_t){sizeof(address)}) != 0)
        return false;
    if (address.any.sa_family == AF_INET) {
        *port = ntohs(address.v4.sin_port);
        return inet_ntop(AF_INET, &address.v4.sin_addr, text, ADDRESS_TEXT_SIZE);
    }
    const struct in6_addr *v6 = &address.v6.sin6_addr;

    *port = ntohs(address.v6.sin6_port);
    return IN6_IS_ADDR_V4MAPPED(v6) ? inet_ntop(AF_INET, &v6->s6_addr32[3], text, ADDRESS_TEXT_SIZE)
                                    : inet_ntop(AF_INET6, v6, text, ADDRESS_TEXT_SIZE);
}

static char *tls_error(const char *what, const char *path)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    return xasprintf("cannot use %s as the %s: %s", path, what, reason ? reason : "it is not PEM");
}

SSL_CTX *listener_tls(const char *certificate_file, const char *key_file, char **error)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());

    *error = NULL;
    if (!tls || SSL_CTX_use_certificate_chain_file(tls, certificate_file) != 1)
        *error = tls_error("certificate", certificate_file);
    else if (SSL_CTX_use_PrivateKey_file(tls, key_file, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(tls) != 1)
        *error = tls_error("certificate's key", key_file);
    if (*error) {
        SSL_CTX_free(tls);
        return NULL;
    }
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    return tls;
}

static void accept_again(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void pause_accepting(struct evconnlistener *listener, void *context)
{
    (void)context;
    log_error("cannot accept a connection: %m");
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, accept_again, listener,
                    &(struct timeval){.tv_sec = 1});
}

int listener_bind(struct event_base *base, struct evhttp *http, const union address *address)
{
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, &address->any,
        address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6));

    if (!listener || !evhttp_bind_listener(http, listener))
        return -1;
    evconnlistener_set_error_cb(listener, pause_accepting);
    return evconnlistener_get_fd(listener);
}
