/* SA reads, on any thread. Each is first tried as a quick one. One that turns out to be long
 * moves to a queue of its own, and while it is answered, quick ones are served in its pauses. */
#include "parts.h"

#include "sqlsm/base/log.h"

#include <pthread.h>
#include <string.h>

enum {
    QUICK_PER_PORT = 4096,
    QUICK_TOTAL = 65536,
    LONG_PER_PORT = 16,
    LONG_TOTAL = 4096,
    QUICK_PER_TURN = 64,
    /* The kernel holds a table for up to 8 s if its receiver is silent, and has no limit. */
    WINDOW_S = 8,
    WINDOW_BYTES_PER_PORT = 4 * SA_MAX_REPLY_SIZE,
    WINDOW_BYTES = 32 * SA_MAX_REPLY_SIZE,
};

struct readers {
    pthread_mutex_t lock; /* For all of it. */
    const struct sa_view *view;
    struct sa_queue *quick, *lengthy;
    unsigned quick_in_a_row;
    int64_t window_start_us;
    const struct cow_map *window_bytes; /* By source, and under 0 the sum of the long reads. */
};

struct turn {
    struct sm *sm;
    const struct sa_view *view;
    struct sa_request request;
    struct sa_reply reply;
    bool is_long, found_long, refused;
};

struct readers *readers_new(void)
{
    struct readers *readers = xcalloc(1, sizeof(*readers));

    pthread_mutex_init(&readers->lock, NULL);
    readers->quick = sa_queue_new(QUICK_PER_PORT, QUICK_TOTAL);
    readers->lengthy = sa_queue_new(LONG_PER_PORT, LONG_TOTAL);
    return readers;
}

void readers_free(struct readers *readers)
{
    pthread_mutex_destroy(&readers->lock);
    sa_queue_free(readers->quick);
    sa_queue_free(readers->lengthy);
    cow_release(readers->view);
    cow_release(readers->window_bytes);
    free(readers);
}

void readers_publish(struct readers *readers, const struct sa_view *view)
{
    pthread_mutex_lock(&readers->lock);
    const struct sa_view *old = readers->view;

    readers->view = cow_retain(view);
    if (!view) {
        sa_queue_clear(readers->quick);
        sa_queue_clear(readers->lengthy);
    }
    pthread_mutex_unlock(&readers->lock);
    cow_release(old);
}

bool serve_is_read(const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    return !mad->timed_out && !(header->method & UMAD_METHOD_RESP_MASK) && !sa_is_write(header);
}

struct sa_request serve_request_of(const struct mad *mad, int64_t now_us)
{
    struct sa_request request = {.address = mad->address, .received_us = now_us};

    memcpy(&request.packet, mad->data, MIN(mad->length, sizeof(request.packet)));
    return request;
}

unsigned serve_source_of(const struct subnet *subnet, const struct sa_request *request)
{
    const struct port *port = subnet_port(subnet, subnet_find_lid(subnet, request->address.lid));

    return port ? port->lid : 0;
}

bool serve_is_stale(const struct config *config, const struct sa_request *request, int64_t now_us)
{
    int64_t limit_us = config->options.max_msg_fifo_timeout * US_PER_MS;

    return limit_us && now_us - request->received_us > limit_us;
}

void sm_queue_sa_read(struct sm *sm, const struct mad *mad)
{
    struct readers *readers = sm->serve->readers;
    struct sa_request request = serve_request_of(mad, sm->env.now_us(sm->env.context));

    if (mad->length < SA_HEADER_SIZE)
        return;
    pthread_mutex_lock(&readers->lock);
    bool full =
        readers->view &&
        !sa_queue_push(readers->quick, serve_source_of(readers->view->subnet, &request), &request);

    pthread_mutex_unlock(&readers->lock);
    if (full)
        log_warn("dropped an SA query from LID %u: too many are waiting", request.address.lid);
}

static bool take_turn(struct readers *readers, bool quick_only, struct turn *turn)
{
    pthread_mutex_lock(&readers->lock);
    turn->is_long = !quick_only && sa_queue_length(readers->lengthy) &&
                    (readers->quick_in_a_row >= QUICK_PER_TURN || !sa_queue_length(readers->quick));
    bool taken = sa_queue_pop(turn->is_long ? readers->lengthy : readers->quick, &turn->request);

    readers->quick_in_a_row = turn->is_long ? 0 : readers->quick_in_a_row + 1;
    turn->view = taken ? cow_retain(readers->view) : NULL;
    pthread_mutex_unlock(&readers->lock);
    return taken;
}

/* Counts the bytes of a table, and returns whether its source may have another. Only long reads
 * share a limit, so that a few hosts cannot keep small tables from the rest. */
static bool spend_bytes(const struct turn *turn, size_t bytes)
{
    struct readers *readers = turn->sm->serve->readers;
    int64_t now_us = turn->sm->env.now_us(turn->sm->env.context);
    struct cow_key source = {1, serve_source_of(turn->view->subnet, &turn->request)};
    uint64_t all = 0;

    pthread_mutex_lock(&readers->lock);
    if (now_us - readers->window_start_us > WINDOW_S * US_PER_S) {
        readers->window_start_us = now_us;
        cow_replace(&readers->window_bytes, NULL);
    }
    if (turn->is_long)
        all = cow_map_put(&readers->window_bytes, (struct cow_key){0, 0})->value += bytes;
    uint64_t own = cow_map_put(&readers->window_bytes, source)->value += bytes;

    pthread_mutex_unlock(&readers->lock);
    return all < WINDOW_BYTES && own < WINDOW_BYTES_PER_PORT;
}

/* A reply that fits in one MAD, as any one record does, is neither counted nor refused. */
static bool within_budget(struct turn *turn)
{
    turn->refused |= turn->reply.table && !spend_bytes(turn, 0);
    return !turn->refused;
}

static bool answer_next(struct sm *sm, bool quick_only);

static bool carry_on(void *context)
{
    struct turn *turn = context;

    turn->found_long = !turn->is_long;
    for (unsigned n = 0; turn->is_long && n < QUICK_PER_TURN && answer_next(turn->sm, true); n++)
        continue;
    return within_budget(turn) && turn->is_long;
}

static bool postpone(const struct turn *turn)
{
    struct readers *readers = turn->sm->serve->readers;

    pthread_mutex_lock(&readers->lock);
    bool fits = !readers->view ||
                sa_queue_push(readers->lengthy, serve_source_of(turn->view->subnet, &turn->request),
                              &turn->request);

    pthread_mutex_unlock(&readers->lock);
    return fits;
}

/* Returns false if there was no room for it. */
static bool answer(struct turn *turn)
{
    const struct sm_env *env = &turn->sm->env;
    struct sa_reply *reply = &turn->reply;

    if (serve_is_stale(turn->view->config, &turn->request, env->now_us(env->context)))
        return false;
    sa_read(turn->view, &turn->request, env->now_us(env->context) / US_PER_MS + turn->sm->epoch_ms,
            (struct sa_pause){carry_on, turn}, reply);
    if (within_budget(turn) && reply->length) {
        if (reply->table)
            spend_bytes(turn, reply->length);
        transport_send(&env->transport,
                       &(struct mad){.address = turn->request.address,
                                     .data = sa_reply_bytes(reply),
                                     .length = reply->length},
                       0);
    }
    free(reply->table);
    return !turn->refused && (!turn->found_long || postpone(turn));
}

static bool answer_next(struct sm *sm, bool quick_only)
{
    struct turn turn = {.sm = sm};

    if (!take_turn(sm->serve->readers, quick_only, &turn))
        return false;
    if (!answer(&turn))
        log_warn("dropped an SA query from LID %u: the SA is overloaded, or that port asks for "
                 "too many tables",
                 turn.request.address.lid);
    cow_release(turn.view);
    return true;
}

bool sm_answer_sa_read(struct sm *sm)
{
    return answer_next(sm, false);
}
