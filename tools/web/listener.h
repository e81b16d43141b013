/* The listening socket and its TLS. Failures give an error for the caller to free. */
#pragma once

#include <event2/http.h>
#include <openssl/ssl.h>

#include <netinet/in.h>
#include <stdbool.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum { ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN };

/* 10.0.0.1:7472, [::1]:7472 or localhost:7472. With port 0 the kernel chooses one. */
bool address_parse(const char *text, union address *out);
/* Without its port. False if the socket has none. */
bool address_of_socket(int fd, char text[ADDRESS_TEXT_SIZE], unsigned *port);

SSL_CTX *listener_tls(const char *certificate_file, const char *key_file, char **error);
/* Returns the socket, or -1. */
int listener_bind(struct event_base *base, struct evhttp *http, const union address *address);
