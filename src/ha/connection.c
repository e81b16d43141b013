#include "sqlsm/ha/connection.h"

#include "channel.h"
#include "lookup.h"
#include "sqlsm/base/log.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STRANGERS = 17, /* Connections that have yet to prove the key; the first is our own call. */
    HANDSHAKE_US = 5000000,
    REDIAL_US = 100000,
    FIRST_ADDRESS_US = 20000,
    RELISTEN_US = 5000000,
    COMPLAINT_US = 60000000,
    FAREWELL_MS = 200,
    FRAMES_PER_TURN = 256,
    LONGEST_WAIT_US = 1000000,
};

struct stranger {
    struct channel *channel;
    int64_t give_up_us;
    char name[NI_MAXHOST];
};

struct connection {
    struct connection_handlers handlers;
    struct channel_key *key;
    struct lookup *own, *peer;
    int listener;
    struct stranger strangers[STRANGERS];
    struct channel *partner;
    int64_t dial_us, listen_us, complain_us[2];
};

static int64_t now_us(const struct connection *connection)
{
    return connection->handlers.now_us(connection->handlers.context);
}

char *connection_key_exposure(const struct options *options)
{
    struct stat file;

    if (!options->ha_key_file || stat(options->ha_key_file, &file) != 0 ||
        !(file.st_mode & (file.st_gid == 0 ? S_IROTH : S_IROTH | S_IRGRP)))
        return NULL;
    return xasprintf("ha_key_file %s can be read by %s, who could pose as the partner; no command "
                     "is taken from the partner until the file is sqlsmd's user's, with mode 0600",
                     options->ha_key_file, file.st_mode & S_IROTH ? "every user" : "its group");
}

static int read_options(struct connection *connection, const struct options *options, char **error)
{
    int rc;

    if (!options->ha_listen && !options->ha_peer) {
        if (options->ha_key_file)
            log_warn("ha_key_file has no effect without ha_listen or ha_peer");
        return 0;
    }
    if (!options->ha_key_file) {
        *error = xstrdup("ha_listen and ha_peer need ha_key_file; make a key with `openssl rand "
                         "-hex 32`, and give both SMs a copy");
        return -EINVAL;
    }
    if ((rc = channel_key_read(options->ha_key_file, &connection->key, error)) != 0 ||
        (options->ha_listen &&
         (rc = lookup_new("ha_listen", options->ha_listen, &connection->own, error)) != 0))
        return rc;
    char *exposure = connection_key_exposure(options);

    if (exposure)
        log_warn("%s", exposure);
    free(exposure);
    return options->ha_peer ? lookup_new("ha_peer", options->ha_peer, &connection->peer, error) : 0;
}

static int new_socket(const struct addrinfo *address)
{
    static const int on = 1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0) { /* Accepted sockets inherit these. */
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    }
    return fd;
}

static struct connection *link_new(void)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    connection->listener = -1;
    return connection;
}

int connection_check(const struct options *options, char **error)
{
    struct connection *connection = link_new();
    int rc = read_options(connection, options, error);

    if (rc == 0 && connection->own)
        lookup_wait(connection->own);
    if (rc == 0 && connection->peer)
        lookup_wait(connection->peer);
    connection_close(connection);
    return rc;
}

/* The subnet needs its manager even while the management network is down, as it may be at boot. */
static bool bind_listener(const struct connection *connection, const struct addrinfo *own)
{
    static const int on = 1;

    if (bind(connection->listener, own->ai_addr, own->ai_addrlen) == 0)
        return true;
    if (errno != EADDRNOTAVAIL)
        return false;
    log_warn("ha_listen %s is not an address of this host: the partner can call only once it is",
             lookup_text(connection->own));
    setsockopt(connection->listener, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
    return bind(connection->listener, own->ai_addr, own->ai_addrlen) == 0;
}

/* A name that has no address yet is no failure. */
static int start_listening(struct connection *connection, char **error)
{
    const struct addrinfo *own = lookup_next_address(connection->own);

    if (!own || ((connection->listener = new_socket(own)) >= 0 && bind_listener(connection, own) &&
                 listen(connection->listener, STRANGERS) == 0))
        return 0;
    *error = xasprintf("ha_listen %s: %s", lookup_text(connection->own), strerror(errno));
    if (connection->listener >= 0)
        close(connection->listener);
    connection->listener = -1;
    return -EADDRNOTAVAIL;
}

/* Returns when to call it again. */
static int64_t listen_by_name(struct connection *connection)
{
    int64_t due_us = lookup_refresh(connection->own, now_us(connection));
    char *error = NULL;

    if (now_us(connection) >= connection->listen_us && start_listening(connection, &error) != 0) {
        log_error("%s; trying again shortly", error);
        connection->listen_us = now_us(connection) + RELISTEN_US;
    }
    free(error);
    return due_us;
}

int connection_open(const struct options *options, const struct connection_handlers *handlers,
                    struct connection **out, char **error)
{
    struct connection *connection = link_new();
    int rc = read_options(connection, options, error);

    connection->handlers = *handlers;
    if (rc == 0 && connection->own)
        rc = start_listening(connection, error);
    if (rc != 0)
        connection_close(connection);
    *out = rc == 0 ? connection : NULL;
    return rc;
}

/* Closing with unread input resets the connection, and may discard what we sent last. */
static void linger(struct channel *channel)
{
    struct pollfd watch = {.fd = channel_fd(channel), .events = POLLOUT};
    char unwanted[4096];

    if (channel_flush(channel) == -EAGAIN && poll(&watch, 1, FAREWELL_MS) == 1)
        channel_flush(channel);
    shutdown(watch.fd, SHUT_WR);
    watch.events = POLLIN;
    for (int turn = 0; turn < FRAMES_PER_TURN; turn++)
        if (poll(&watch, 1, FAREWELL_MS) != 1 || read(watch.fd, unwanted, sizeof(unwanted)) <= 0)
            break;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    if (connection->listener >= 0)
        close(connection->listener);
    if (connection->partner)
        linger(connection->partner);
    channel_free(connection->partner);
    for (size_t i = 0; i < STRANGERS; i++)
        channel_free(connection->strangers[i].channel);
    channel_key_free(connection->key);
    lookup_free(connection->own);
    lookup_free(connection->peer);
    free(connection);
}

void connection_send(struct connection *connection, const void *frame, size_t size)
{
    channel_queue(connection->partner, frame, size);
    channel_flush(connection->partner); /* A failure shows at the next connection_wait. */
}

void connection_hang_up(struct connection *connection)
{
    channel_free(connection->partner);
    connection->partner = NULL;
    connection->dial_us = now_us(connection) + REDIAL_US;
}

static void meet(struct connection *connection, struct stranger *stranger, int fd,
                 const struct sockaddr *address, socklen_t size)
{
    channel_free(stranger->channel);
    *stranger = (struct stranger){
        .channel = channel_new(connection->key, fd, stranger == connection->strangers),
        .give_up_us = now_us(connection) + HANDSHAKE_US};
    getnameinfo(address, size, stranger->name, sizeof(stranger->name), NULL, 0, NI_NUMERICHOST);
}

/* A partner that is down is dialled for days, so failures are told once a minute. */
static void turn_away(struct connection *connection, struct stranger *stranger, const char *why,
                      bool bad_key)
{
    if (!connection->partner || bad_key) {
        if (now_us(connection) >= connection->complain_us[bad_key]) {
            log_warn("no replication connection with %s: %s; %s", stranger->name, why,
                     bad_key ? "both SMs need the same ha_key_file"
                             : "check that the partner runs, and ha_peer and ha_listen");
            connection->complain_us[bad_key] = now_us(connection) + COMPLAINT_US;
        }
    }
    channel_free(stranger->channel);
    stranger->channel = NULL;
}

static bool should_dial(const struct connection *connection)
{
    return connection->peer && !connection->partner && !connection->strangers[0].channel;
}

static void dial(struct connection *connection)
{
    const struct addrinfo *peer = lookup_next_address(connection->peer);
    int fd = peer ? new_socket(peer) : -1;

    connection->dial_us = now_us(connection) + (peer ? REDIAL_US : FIRST_ADDRESS_US);
    if (fd < 0)
        return;
    meet(connection, connection->strangers, fd, peer->ai_addr, peer->ai_addrlen);
    if (connect(fd, peer->ai_addr, peer->ai_addrlen) != 0 && errno != EINPROGRESS)
        turn_away(connection, connection->strangers, strerror(errno), false);
}

/* When every place is taken the oldest caller goes, so idle ones cannot shut the partner out. */
static void answer(struct connection *connection)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);
    int fd = accept4(connection->listener, (struct sockaddr *)&address, &size,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct stranger *place = &connection->strangers[1];

    if (fd < 0)
        return;
    for (struct stranger *other = place; other < connection->strangers + STRANGERS; other++)
        if (place->channel && (!other->channel || other->give_up_us < place->give_up_us))
            place = other;
    meet(connection, place, fd, (struct sockaddr *)&address, size);
}

/* When both ends dial at once, both keep the same one of the two connections. */
static void adopt(struct connection *connection, struct stranger *stranger)
{
    struct channel *channel = stranger->channel;

    stranger->channel = NULL;
    if (connection->partner && channel_compare(connection->partner, channel) <= 0) {
        if (channel_compare(connection->partner, channel) == 0) {
            log_error("ha_peer is this SM's own address, so nothing is replicated; give it the "
                      "partner's ha_listen, and restart");
            lookup_free(connection->peer);
            connection->peer = NULL;
        }
        channel_free(channel);
        return;
    }
    channel_free(connection->partner);
    connection->partner = channel;
    connection->handlers.up(connection->handlers.context);
}

static void greet(struct connection *connection, struct stranger *stranger, bool has_news)
{
    int rc = has_news ? channel_handshake(stranger->channel) : -EAGAIN;

    if (rc == 0)
        adopt(connection, stranger);
    else if (rc != -EAGAIN)
        turn_away(connection, stranger, channel_error(stranger->channel), rc == -EPROTO);
    else if (now_us(connection) >= stranger->give_up_us)
        turn_away(connection, stranger, "it does not answer", false);
}

/* Reads before it writes, so that a partner's last words outlast the failure to answer them. */
static bool converse(struct connection *connection)
{
    const void *frame;
    size_t size;
    int rc = 0;

    for (int turn = 0; rc == 0 && turn < FRAMES_PER_TURN; turn++) {
        if ((rc = channel_receive(connection->partner, &frame, &size)) == 0)
            connection->handlers.frame(connection->handlers.context, frame, size);
        if (!connection->partner)
            return false;
    }
    if (rc == -EAGAIN)
        rc = channel_flush(connection->partner);
    if (rc != 0 && rc != -EAGAIN) {
        log_verbose("the replication connection closed: %s", channel_error(connection->partner));
        connection_hang_up(connection);
        connection->handlers.down(connection->handlers.context);
        return false;
    }
    return channel_progressed(connection->partner);
}

static struct pollfd watch_channel(const struct channel *channel)
{
    if (!channel)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){.fd = channel_fd(channel), .events = channel_events(channel)};
}

bool connection_wait(struct connection *connection, int other_fd, int64_t until_us)
{
    enum { LISTENER = STRANGERS, PARTNER, OTHER, WATCHED };
    struct pollfd watch[WATCHED];
    int64_t listen_us = INT64_MAX, lookup_us = INT64_MAX;

    if (connection->own && connection->listener < 0)
        listen_us = listen_by_name(connection);
    if (connection->peer && !connection->partner) /* It may have moved. */
        lookup_us = lookup_refresh(connection->peer, now_us(connection));
    until_us = MIN(until_us, MIN(listen_us, lookup_us));
    if (should_dial(connection) && now_us(connection) >= connection->dial_us)
        dial(connection);
    if (should_dial(connection))
        until_us = MIN(until_us, connection->dial_us);
    if (connection->partner && channel_has_input(connection->partner))
        until_us = 0;
    for (size_t i = 0; i < STRANGERS; i++)
        watch[i] = watch_channel(connection->strangers[i].channel);
    watch[LISTENER] = (struct pollfd){.fd = connection->listener, .events = POLLIN};
    watch[PARTNER] = watch_channel(connection->partner);
    watch[OTHER] = (struct pollfd){.fd = other_fd, .events = POLLIN};

    int64_t wait_us = until_us - now_us(connection);
    poll(watch, WATCHED, (int)((MAX(0, MIN(wait_us, LONGEST_WAIT_US)) + 999) / 1000));
    bool receiving = connection->partner && converse(connection);

    for (size_t i = 0; i < STRANGERS; i++)
        if (connection->strangers[i].channel)
            greet(connection, &connection->strangers[i], watch[i].revents);
    if (watch[LISTENER].revents)
        answer(connection);
    return receiving;
}
