#include "connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/tcp.h>
#include <poll.h>

/* Those that are being answered do not count, or a long queue would leave a newcomer no room. */
enum { MOST_CONNECTIONS = 512, MOST_UNSENT_BYTES = 512 << 20, WRITE_BYTES = 1 << 20 };

struct connections {
    SSL_CTX *tls;
    TAILQ_HEAD(, connection) open; /* The one that has been quiet longest comes first. */
};

static void forget(struct connection *connection)
{
    TAILQ_REMOVE(&connection->list->open, connection, link);
    free(connection);
}

static void closed(struct evhttp_connection *http, void *context)
{
    struct connection *connection = context;

    (void)http;
    connection->stream = NULL;
    connection->http = NULL;
    if (!connection->is_being_answered)
        forget(connection);
}

static size_t unsent_bytes(const struct connection *connection)
{
    return connection->http ? evbuffer_get_length(bufferevent_get_output(connection->stream)) : 0;
}

static bool has_event(const struct connection *connection, short event)
{
    return poll(&(struct pollfd){bufferevent_getfd(connection->stream), event, 0}, 1, 0) > 0;
}

static void make_room(struct connections *list, const struct connection *spared, size_t bytes)
{
    struct connection *connection, *next;
    size_t count = 0;

    for (connection = TAILQ_FIRST(&list->open); connection;
         connection = TAILQ_NEXT(connection, link)) {
        count += !connection->is_being_answered;
        bytes += unsent_bytes(connection);
    }
    for (connection = TAILQ_FIRST(&list->open); connection; connection = next) {
        size_t unsent = unsent_bytes(connection);

        next = TAILQ_NEXT(connection, link);
        if (connection == spared || connection->is_being_answered || !connection->http ||
            (count <= MOST_CONNECTIONS && (bytes <= MOST_UNSENT_BYTES || !unsent)))
            continue;
        /* A burst is accepted before any of it is read, so who is silent is not yet known. */
        if (!unsent && has_event(connection, POLLIN)) {
            count = 0;
            continue;
        }
        count -= count > 0;
        bytes -= unsent;
        evhttp_connection_free(connection->http);
    }
}

/* libevent 2.1 tells of a new connection only by asking for its stream. By now it has made itself
 * the context of the stream's callbacks, unless it has given up. */
static void adopt(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    struct bufferevent *stream = connection->stream;

    (void)fd, (void)what;
    bufferevent_getcb(stream, NULL, NULL, NULL, (void **)&connection->http);
    if (connection->http) {
        setsockopt(bufferevent_getfd(stream), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        evhttp_connection_set_closecb(connection->http, closed, connection);
        make_room(connection->list, connection, 0);
    } else {
        forget(connection);
    }
    bufferevent_decref(stream);
}

static struct bufferevent *accept_stream(struct event_base *base, void *context)
{
    struct connections *list = context;
    struct bufferevent *stream =
        list->tls ? bufferevent_openssl_socket_new(base, -1, SSL_new(list->tls),
                                                   BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                  : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    if (!stream)
        return NULL;
    struct connection *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct connection){.list = list, .stream = stream};
    TAILQ_INSERT_TAIL(&list->open, connection, link);
    bufferevent_set_max_single_write(stream, WRITE_BYTES);
    bufferevent_incref(stream);
    event_base_once(base, -1, EV_TIMEOUT, adopt, connection, NULL);
    return stream;
}

struct connections *connections_new(struct evhttp *http, SSL_CTX *tls)
{
    struct connections *list = xcalloc(1, sizeof(*list));

    list->tls = tls;
    TAILQ_INIT(&list->open);
    evhttp_set_bevcb(http, accept_stream, list);
    return list;
}

void connections_free(struct connections *list)
{
    for (struct connection *connection = TAILQ_FIRST(&list->open), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        free(connection);
    }
    free(list);
}

struct connection *connections_begin(struct connections *list, struct evhttp_request *request)
{
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    struct connection *connection = TAILQ_FIRST(&list->open);

    while (connection && connection->http != http)
        connection = TAILQ_NEXT(connection, link);
    if (connection)
        connection->is_being_answered = true;
    return connection;
}

void connections_end(struct connection *connection, size_t bytes)
{
    struct connections *list = connection->list;

    connection->is_being_answered = false;
    if (!connection->http) {
        forget(connection);
        return;
    }
    TAILQ_REMOVE(&list->open, connection, link);
    TAILQ_INSERT_TAIL(&list->open, connection, link);
    make_room(list, connection, bytes);
}

bool connection_has_hung_up(const struct connection *connection)
{
    return !connection->http || has_event(connection, POLLRDHUP);
}
