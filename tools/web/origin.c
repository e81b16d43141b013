#include "origin.h"

#include <arpa/inet.h>
#include <event2/http.h>
#include <openssl/x509v3.h>
#include <string.h>

bool address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return address->sa_family == AF_INET &&
           ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
}

static bool is_loopback_name(const char *name)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};

    return strcasecmp(name, "localhost") == 0 ||
           (inet_pton(AF_INET, name, &v4.sin_addr) && address_is_loopback((void *)&v4)) ||
           (inet_pton(AF_INET6, name, &v6.sin6_addr) && address_is_loopback((void *)&v6));
}

static bool is_our_name(const struct own_names *names, const char *local_address, const char *name)
{
    for_each_item (given, &names->given)
        if (strcasecmp(*given, name) == 0)
            return true;
    /* To OpenSSL, a name that starts with a dot stands for all below it. */
    return is_loopback_name(name) || strcasecmp(name, local_address) == 0 ||
           (names->certificate && *name != '.' &&
            (X509_check_host(names->certificate, name, 0, 0, NULL) == 1 ||
             X509_check_ip_asc(names->certificate, name, 0) == 1));
}

bool origin_is_our_host(const struct own_names *names, const char *local_address, const char *host)
{
    bool bracketed = *host == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
    const char *port = host + bracketed + length;

    if (length == 0 || (bracketed && *port++ != ']') ||
        (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")])))
        return false;
    char *name = xasprintf("%.*s", (int)length, host + bracketed);
    bool ours = is_our_name(names, local_address, name);

    free(name);
    return ours;
}

static bool is_origin(const char *origin, const char *scheme, const char *host)
{
    return host && strncasecmp(origin, scheme, strlen(scheme)) == 0 &&
           strcasecmp(origin + strlen(scheme), host) == 0;
}

static bool header_is(const struct evkeyvalq *headers, const char *name, const char *value)
{
    const char *given = evhttp_find_header(headers, name);

    return given && strcmp(given, value) == 0;
}

bool origin_is_foreign(const struct evkeyvalq *headers, bool has_tls, bool is_first_page)
{
    const char *origin = evhttp_find_header(headers, "Origin");
    const char *host = evhttp_find_header(headers, "Host");

    /* Without TLS of our own, a proxy may supply it. */
    if (origin && !is_origin(origin, "https://", host) &&
        (has_tls || !is_origin(origin, "http://", host)))
        return true;
    /* Another port of this host counts as the same site, and may be any user's. */
    return evhttp_find_header(headers, "Sec-Fetch-Site") &&
           !header_is(headers, "Sec-Fetch-Site", "same-origin") &&
           !header_is(headers, "Sec-Fetch-Site", "none") &&
           !(is_first_page && header_is(headers, "Sec-Fetch-Dest", "document"));
}
