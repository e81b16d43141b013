#include "server.h"

#include "connections.h"
#include "peer.h"
#include "routes.h"

#include "sqlsm/base/log.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { MOST_HEADER_BYTES = 32 << 10, MOST_BODY_BYTES = 1 << 20, IDLE_SECONDS = 75 };
enum { WRONG_LOGIN_SECONDS = 1 };

static const char *const safety_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
     "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
};

struct server {
    const struct server_settings *settings;
    struct event_base *base;
    struct workers *workers;
    struct logins *logins; /* NULL under --anonymous. */
    struct connections *connections;
    struct catalogue catalogue;
    bool is_stopping;
};

struct exchange {
    struct server *server;
    struct evhttp_request *http;
    struct connection *connection;
    char peer[PEER_NAME_SIZE];
    struct request request;
    struct reply reply;
    const struct route *route;
    struct login_attempt attempt;
    struct work work;
};

static const char *header(const struct exchange *exchange, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(exchange->http), name);
}

static void add_headers(struct evkeyvalq *headers, struct reply_head *head)
{
    char *rest = head->headers;

    for (size_t i = 0; i < COUNT_OF(safety_headers); i++)
        evhttp_add_header(headers, safety_headers[i][0], safety_headers[i][1]);
    evhttp_add_header(headers, "Content-Type", head->type);
    for (char *value; (value = strsep(&rest, "\n")) && *value;) {
        const char *name = strsep(&value, ":");

        evhttp_add_header(headers, name, value + 1);
    }
    if (!evhttp_find_header(headers, "Cache-Control"))
        evhttp_add_header(headers, "Cache-Control", "no-store");
}

/* The buffer maps the file, and closes its own descriptor when all is sent. */
static bool add_body(struct evbuffer *buffer, FILE *body)
{
    struct stat file;

    if (fflush(body) != 0 || fstat(fileno(body), &file) != 0)
        return false;
    if (file.st_size == REPLY_BODY_AT)
        return true;
    int fd = fcntl(fileno(body), F_DUPFD_CLOEXEC, 0);

    return fd >= 0 &&
           evbuffer_add_file(buffer, fd, REPLY_BODY_AT, file.st_size - REPLY_BODY_AT) == 0;
}

/* Ends the exchange. */
static void send_reply(struct exchange *exchange)
{
    struct evhttp_request *http = exchange->http;
    struct evbuffer *body = evhttp_request_get_output_buffer(http);
    struct reply *reply = &exchange->reply;
    bool is_head = evhttp_request_get_command(http) == EVHTTP_REQ_HEAD;

    if (!is_head && !add_body(body, reply->body))
        reply->head.status = STATUS_UNAVAILABLE;
    add_headers(evhttp_request_get_output_headers(http), &reply->head);
    connections_end(exchange->connection, evbuffer_get_length(body));
    evhttp_send_reply(http, reply->head.status,
                      reply->head.status == STATUS_UNPROCESSABLE ? "Unprocessable Content" : NULL,
                      NULL);
    reply_close(reply);
    request_free(&exchange->request);
    free(exchange);
}

static bool is_still_wanted(void *context)
{
    const struct exchange *exchange = context;

    return !exchange->server->is_stopping && !connection_has_hung_up(exchange->connection);
}

static void run_handler(void *context)
{
    struct exchange *exchange = context;

    exchange->route->handle(&exchange->request, &exchange->reply);
}

static void handled(void *context, enum work_outcome outcome)
{
    struct exchange *exchange = context;
    const struct work_limits *limits = exchange->route->limits;
    bool changes = exchange->route->role == ROLE_ADMIN;

    if (outcome == WORK_SKIPPED)
        reply_error(&exchange->reply, STATUS_UNAVAILABLE, "the request was given up");
    else if (outcome != WORK_DONE && changes)
        reply_error(&exchange->reply,
                    outcome == WORK_TIMED_OUT ? STATUS_TIMEOUT : STATUS_INTERNAL_ERROR,
                    "no answer came; the history shows whether the change was made");
    else if (outcome == WORK_TIMED_OUT)
        reply_error(&exchange->reply, STATUS_UNPROCESSABLE,
                    "the query was stopped at its limit of %u seconds", limits->seconds);
    else if (outcome == WORK_FAILED)
        reply_error(&exchange->reply, STATUS_INTERNAL_ERROR,
                    "the worker ended with no answer; it may have needed more than %u MiB",
                    limits->mebibytes);
    send_reply(exchange);
}

/* A form on another site cannot send JSON. A program may leave the type out. */
static bool has_json_type(const struct exchange *exchange)
{
    const char *type = header(exchange, "Content-Type");

    return type ? strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) == 0 &&
                      strchr("; ", type[strlen(JSON_TYPE)])
                : !header(exchange, "Origin");
}

static void dispatch(struct exchange *exchange)
{
    const struct route *route = route_find(&exchange->request, &exchange->reply);

    exchange->route = route;
    if (route && strcmp(route->method, "GET") != 0 && !has_json_type(exchange)) {
        reply_error(&exchange->reply, STATUS_BAD_MEDIA_TYPE, "send Content-Type: " JSON_TYPE);
    } else if (route && route->limits) {
        exchange->work = (struct work){.limits = route->limits,
                                       .owner = exchange->request.login.name,
                                       .source = exchange->peer,
                                       .reply = &exchange->reply,
                                       .context = exchange,
                                       .is_still_wanted = is_still_wanted,
                                       .run = run_handler,
                                       .done = handled};
        workers_submit(exchange->server->workers, &exchange->work);
        return;
    } else if (route) {
        run_handler(exchange);
    }
    send_reply(exchange);
}

static void send_later(evutil_socket_t fd, short what, void *exchange)
{
    (void)fd, (void)what;
    send_reply(exchange);
}

static void identified(void *context, enum login_verdict verdict, const struct login *login)
{
    struct exchange *exchange = context;
    struct reply *reply = &exchange->reply;

    if (verdict == LOGIN_GOOD) {
        exchange->request.login = *login;
        dispatch(exchange);
        return;
    }
    if (verdict == LOGIN_UNCHECKED) {
        reply_error(reply, STATUS_UNAVAILABLE, "the login cannot be checked; see the server's log");
    } else {
        reply_error(reply, STATUS_UNAUTHORIZED, "%s",
                    exchange->attempt.wants_token ? "this needs Authorization: Basic TOKEN"
                                                  : "this needs a name and its password");
        reply_header(reply, "WWW-Authenticate", "Basic realm=\"sqlsm\", charset=\"UTF-8\"");
    }
    if (verdict != LOGIN_BAD ||
        event_base_once(exchange->server->base, -1, EV_TIMEOUT, send_later, exchange,
                        &(struct timeval){.tv_sec = WRONG_LOGIN_SECONDS}) != 0)
        send_reply(exchange);
}

static void identify(struct exchange *exchange)
{
    if (!exchange->server->logins) {
        identified(exchange, LOGIN_GOOD, &(struct login){.role = ROLE_VIEWER});
        return;
    }
    exchange->attempt =
        (struct login_attempt){.authorization = header(exchange, "Authorization"),
                               .wants_token = route_wants_token(exchange->request.path),
                               .peer = exchange->peer,
                               .shown = &exchange->connection->shown,
                               .context = exchange,
                               .is_still_wanted = is_still_wanted,
                               .done = identified};
    logins_check(exchange->server->logins, &exchange->attempt);
}

static const char *method_name(enum evhttp_cmd_type method)
{
    switch (method) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    default:
        return "another method";
    }
}

static bool read_request(struct exchange *exchange)
{
    const struct evhttp_uri *url = evhttp_request_get_evhttp_uri(exchange->http);
    struct evbuffer *body = evhttp_request_get_input_buffer(exchange->http);
    struct request *request = &exchange->request;
    const char *path = evhttp_uri_get_path(url);

    *request = (struct request){.db_file = exchange->server->settings->db_file,
                                .catalogue = &exchange->server->catalogue,
                                .method = method_name(evhttp_request_get_command(exchange->http)),
                                .body = xcalloc(evbuffer_get_length(body) + 1, 1),
                                .body_size = evbuffer_get_length(body),
                                .known_etag = header(exchange, "If-None-Match")};
    evbuffer_remove(body, request->body, request->body_size);
    return request_parse_url(request, path ? path : "", evhttp_uri_get_query(url)) ||
           reply_error(&exchange->reply, STATUS_BAD_REQUEST, "the URL holds a NUL");
}

static bool is_meant_for_us(struct exchange *exchange)
{
    const struct server_settings *settings = exchange->server->settings;
    const struct request *request = &exchange->request;
    const char *host = header(exchange, "Host");
    char local[ADDRESS_TEXT_SIZE];

    address_of_socket(bufferevent_getfd(exchange->connection->stream), local, &(unsigned){0});
    if (host && !origin_is_our_host(&settings->names, local, host))
        return reply_error(&exchange->reply, STATUS_FORBIDDEN,
                           "this server is not known as %s; --host gives it another name", host);
    if (origin_is_foreign(evhttp_request_get_input_headers(exchange->http), settings->tls,
                          strcmp(request->method, "GET") == 0 && strcmp(request->path, "/") == 0))
        return reply_error(&exchange->reply, STATUS_FORBIDDEN,
                           "a request from another site's page is refused");
    return true;
}

static void receive(struct evhttp_request *http, void *context)
{
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    struct server *server = context;

    *exchange = (struct exchange){.server = server, .http = http};
    if (!reply_open(&exchange->reply) ||
        !(exchange->connection = connections_begin(server->connections, http))) {
        evhttp_send_error(http, STATUS_UNAVAILABLE, NULL);
        reply_close(&exchange->reply);
        free(exchange);
        return;
    }
    peer_name(bufferevent_getfd(exchange->connection->stream), exchange->peer);
    if (read_request(exchange) && is_meant_for_us(exchange))
        identify(exchange);
    else
        send_reply(exchange);
}

static void stop(evutil_socket_t signal_number, short what, void *base)
{
    (void)signal_number, (void)what;
    event_base_loopexit(base, NULL);
}

static void serve(struct server *server, int socket)
{
    struct event *signals[] = {evsignal_new(server->base, SIGTERM, stop, server->base),
                               evsignal_new(server->base, SIGINT, stop, server->base)};
    char address[ADDRESS_TEXT_SIZE];
    unsigned port = 0;

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        evsignal_add(signals[i], NULL);
    address_of_socket(socket, address, &port);
    bool is_v6 = strchr(address, ':');

    log_milestone("listening on http%s://%s%s%s:%u", server->settings->tls ? "s" : "",
                  is_v6 ? "[" : "", address, is_v6 ? "]" : "", port);
    sd_notify(true, "READY=1");
    event_base_dispatch(server->base);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_free(signals[i]);
}

bool server_run(const struct server_settings *settings)
{
    struct server server = {.settings = settings, .base = event_base_new()};
    struct evhttp *http = evhttp_new(server.base);
    char *error = NULL;
    int socket = -1;

    server.workers = workers_new(server.base);
    server.connections = connections_new(http, settings->tls);
    catalogue_load_built_in(&server.catalogue);
    evhttp_set_gencb(http, receive, &server);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                         EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE | EVHTTP_REQ_PATCH |
                                         EVHTTP_REQ_OPTIONS);
    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, MOST_BODY_BYTES);
    evhttp_set_timeout(http, IDLE_SECONDS);
    if (settings->users_file)
        server.logins = logins_new(settings->users_file, server.workers, &error);
    if (error)
        log_error("%s", error);
    else if ((socket = listener_bind(server.base, http, &settings->address)) < 0)
        log_error("cannot listen on %s: %m", settings->listen);
    else
        serve(&server, socket);
    server.is_stopping = true;
    workers_free(server.workers);
    evhttp_free(http);
    connections_free(server.connections);
    logins_free(server.logins);
    catalogue_free(&server.catalogue);
    event_base_free(server.base);
    free(error);
    return socket >= 0;
}
