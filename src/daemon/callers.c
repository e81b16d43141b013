#include "callers.h"

#include "sqlsm/base/log.h"
#include "sqlsm/control/socket.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum { ALL_REQUESTS_LIMIT = 16 * CONTROL_REQUEST_LIMIT, READ_SIZE = 256 << 10 };

static const struct timeval patience = {.tv_sec = CALLER_PATIENCE_S}, moment = {.tv_sec = 1};

struct caller {
    LIST_ENTRY(caller) link;
    struct callers *callers;
    enum { ASKING, WAITING, HEARING } state;
    struct bufferevent *stream;
    struct event *deadline; /* For all of the request, and then for all of the answer. */
    size_t received;
    uid_t uid;
    bool is_collector;
};

struct callers {
    struct event_base *base;
    char *db_file;
    struct evconnlistener *listener;
    struct event *pause;
    caller_handler *handle;
    void *context;
    _Atomic gid_t group;
    _Atomic uid_t collector;
    LIST_HEAD(, caller) list;
    size_t n, received;
};

static void forget_request(struct caller *caller)
{
    caller->callers->received -= caller->received;
    caller->received = 0;
    bufferevent_disable(caller->stream, EV_READ);
    evbuffer_drain(bufferevent_get_input(caller->stream), SIZE_MAX);
}

static void hang_up(struct caller *caller)
{
    forget_request(caller);
    caller->callers->n--;
    LIST_REMOVE(caller, link);
    bufferevent_free(caller->stream);
    event_free(caller->deadline);
    free(caller);
}

void callers_answer(struct caller *caller, const struct control_answer *answer)
{
    const struct blob *line = control_answer_encode(answer);

    caller->state = HEARING;
    forget_request(caller);
    bufferevent_write(caller->stream, line->bytes, line->size);
    evtimer_add(caller->deadline, &patience);
    cow_release(line);
}

static struct control_answer refusal(uid_t uid, enum command_outcome outcome, const char *why)
{
    struct control_answer answer = {0};

    log_warn("refused a request from uid %u: %s", uid, why);
    command_refuse(&answer.result, outcome, "%s; nothing was changed", why);
    return answer;
}

static void refuse(struct caller *caller, enum command_outcome outcome, const char *why)
{
    const struct control_answer answer = refusal(caller->uid, outcome, why);

    callers_answer(caller, &answer);
}

static void pass_on(struct caller *caller, size_t size)
{
    struct evbuffer *input = bufferevent_get_input(caller->stream);
    const struct blob *text = blob_new(evbuffer_pullup(input, (ssize_t)size), size);

    caller->state = WAITING;
    evtimer_del(caller->deadline);
    forget_request(caller);
    caller->callers->handle(caller->callers->context, caller, caller->uid, text->bytes, size);
    cow_release(text);
}

static void take_bytes(struct bufferevent *stream, void *context)
{
    struct caller *caller = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t size = evbuffer_get_length(input);
    struct evbuffer_ptr from;

    evbuffer_ptr_set(input, &from, caller->received, EVBUFFER_PTR_SET);
    ssize_t end = evbuffer_search(input, "\n", 1, &from).pos;

    caller->callers->received += size - caller->received;
    caller->received = size;
    if ((end < 0 ? size : (size_t)end) > CONTROL_REQUEST_LIMIT)
        refuse(caller, COMMAND_INVALID, "a request may be at most 4 MiB long");
    else if (end >= 0)
        pass_on(caller, (size_t)end);
    else if (caller->callers->received > ALL_REQUESTS_LIMIT)
        refuse(caller, COMMAND_UNAVAILABLE, "too many long requests are arriving at once");
}

static void all_sent(struct bufferevent *stream, void *context)
{
    struct caller *caller = context;

    if (caller->state == HEARING && evbuffer_get_length(bufferevent_get_output(stream)) == 0)
        hang_up(caller);
}

static void stream_ended(struct bufferevent *stream, short what, void *context)
{
    struct caller *caller = context;

    (void)stream;
    if (caller->state == ASKING && what & BEV_EVENT_EOF && caller->received)
        refuse(caller, COMMAND_INVALID, "the request ended before its newline");
    else if (caller->state != WAITING)
        hang_up(caller);
}

static void too_slow(evutil_socket_t fd, short what, void *context)
{
    struct caller *caller = context;

    (void)fd, (void)what;
    if (caller->state == ASKING)
        refuse(caller, COMMAND_INVALID, "the request took more than 5 s to arrive");
    else
        hang_up(caller);
}

/* It holds no place meanwhile: a new connection always has room for one line. */
static void turn_away(int fd, uid_t uid, const char *why)
{
    const struct control_answer answer = refusal(uid, COMMAND_UNAVAILABLE, why);
    const struct blob *line = control_answer_encode(&answer);

    send(fd, line->bytes, line->size, MSG_NOSIGNAL);
    close(fd);
    cow_release(line);
}

static void take_call(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int size, void *context)
{
    struct callers *callers = context;
    uid_t uid;

    (void)listener, (void)address, (void)size;
    bool is_allowed = control_peer_is_allowed(fd, callers->group, &uid);

    if (!is_allowed && (uid == CONTROL_NO_USER || uid != callers->collector)) {
        turn_away(fd, uid, "commands are for root and for members of sqlsmd's control_group");
        return;
    }
    if (callers->n == CALLERS_AT_ONCE) {
        turn_away(fd, uid, "sqlsmd is serving 256 clients already");
        return;
    }
    struct caller *caller = xcalloc(1, sizeof(*caller));

    *caller =
        (struct caller){.callers = callers,
                        .stream = bufferevent_socket_new(callers->base, fd, BEV_OPT_CLOSE_ON_FREE),
                        .deadline = evtimer_new(callers->base, too_slow, caller),
                        .uid = uid,
                        .is_collector = !is_allowed};
    callers->n++;
    LIST_INSERT_HEAD(&callers->list, caller, link);
    bufferevent_setcb(caller->stream, take_bytes, all_sent, stream_ended, caller);
    bufferevent_set_max_single_read(caller->stream, READ_SIZE);
    bufferevent_set_max_single_write(caller->stream, READ_SIZE);
    bufferevent_enable(caller->stream, EV_READ);
    evtimer_add(caller->deadline, &patience);
}

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void pause_calls(struct evconnlistener *listener, void *context)
{
    log_warn("cannot take a call on the control socket: %s", strerror(errno));
    evconnlistener_disable(listener);
    evtimer_add(((struct callers *)context)->pause, &moment);
}

static void resume_calls(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    evconnlistener_enable(((struct callers *)context)->listener);
}

int callers_open(struct event_base *base, const char *db_file, caller_handler *handle,
                 void *context, struct callers **out)
{
    int fd = control_socket_listen(db_file);

    if (fd < 0)
        return fd;
    struct callers *callers = xcalloc(1, sizeof(*callers));

    callers->base = base;
    callers->db_file = xstrdup(db_file);
    callers->handle = handle;
    callers->context = context;
    callers->group = CONTROL_NO_GROUP;
    callers->collector = CONTROL_NO_USER;
    callers->pause = evtimer_new(base, resume_calls, callers);
    callers->listener = evconnlistener_new(base, take_call, callers,
                                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(callers->listener, pause_calls);
    *out = callers;
    return 0;
}

int callers_admit(struct callers *callers, gid_t group, uid_t collector)
{
    callers->group = group;
    callers->collector = collector;
    return control_socket_share(callers->db_file, group, collector);
}

bool caller_is_collector(const struct caller *caller)
{
    return caller->is_collector;
}

void callers_stop(struct callers *callers)
{
    struct caller *caller;

    if (!callers)
        return;
    char *path = control_socket_path(callers->db_file);

    unlink(path);
    free(path);
    event_base_loop(callers->base, EVLOOP_ONCE | EVLOOP_NONBLOCK); /* Those who have connected. */
    event_free(callers->pause);
    evconnlistener_free(callers->listener);
    LIST_FOREACH(caller, &callers->list, link)
    if (caller->state == ASKING)
        refuse(caller, COMMAND_UNAVAILABLE, "sqlsmd is stopping");
}

void callers_close(struct callers *callers)
{
    struct caller *caller;

    if (!callers)
        return;
    LIST_FOREACH(caller, &callers->list, link)
    evtimer_add(caller->deadline, &moment);
    while (callers->n > 0)
        event_base_loop(callers->base, EVLOOP_ONCE);
    free(callers->db_file);
    free(callers);
}
