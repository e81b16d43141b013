#include "sqlsm/mad/scheduler.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad_sm.h>
#include <string.h>

/* The kernel keeps only the low 32 bits of a transaction id: id, attempt, generation, slot. */
enum { SLOT_BITS = 12, GENERATION_BITS = 11, ATTEMPT_BITS = 5 };
/* Slots take turns, so that no id comes round again while the kernel still waits for its reply. */
enum { MIN_SLOTS = 128 };
enum { MAX_ATTEMPTS = 1 << ATTEMPT_BITS };
/* A retry is probably to a dead node, so it leaves the window to others, up to this many times. */
enum { RETRY_WINDOWS = 4 };
/* After a loss each target gets one request at a time, until this many were answered at once. */
enum { CALM_AFTER_REPLIES = 20000 };
enum { HASTE_FACTOR = 4, HASTE_FLOOR_US = 2000, SLOWEST_FADES_OVER_REPLIES = 4096 };
/* Under a rate, time that was not used is made up for only this far back. */
enum { CATCH_UP_US = 5000 };

struct waiting {
    struct mad_request request;
    uint32_t next;
};

struct target {
    uint32_t first, last; /* Its queue, in `waiting`; 0 is none. */
    uint32_t next_ready;  /* Plus one. */
    uint16_t in_flight;
    bool ready;
};

struct flight {
    struct mad_request request;
    int64_t first_sent_us, deadline_us;
    uint64_t serial;
    uint16_t generation;
    uint8_t attempt, mgmt_class;
    bool used;
};

struct scheduler {
    unsigned id;
    struct transport transport;
    struct scheduler_hooks hooks;
    unsigned max_window, max_per_target;

    ARRAY(struct waiting) waiting;
    uint32_t free_waiting;
    size_t n_waiting;
    ARRAY(struct target) targets;
    uint32_t first_ready, last_ready; /* Targets with work and room, plus one, in turn. */

    ARRAY(struct flight) flights;
    size_t last_slot;
    unsigned n_first_attempts, n_in_flight;
    int64_t next_deadline_us; /* No later than the earliest. */

    unsigned window, replies_toward_growth, wary_replies;
    double slowest_reply_us; /* Of late; 0 before the first. */
    uint64_t serial, backed_off_at_serial;

    double spacing_us, next_turn_us; /* Between sends; 0 without a rate. */
};

struct scheduler *scheduler_new(unsigned id, const struct transport *transport,
                                const struct scheduler_hooks *hooks)
{
    struct scheduler *scheduler = xcalloc(1, sizeof(*scheduler));

    scheduler->id = id;
    scheduler->transport = *transport;
    scheduler->hooks = *hooks;
    scheduler_set_windows(scheduler, 1, 1);
    scheduler_cancel(scheduler);
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    array_free(&scheduler->waiting);
    array_free(&scheduler->targets);
    array_free(&scheduler->flights);
    free(scheduler);
}

void scheduler_set_windows(struct scheduler *scheduler, unsigned overall, unsigned per_target)
{
    overall = overall && overall < SCHEDULER_MAX_WINDOW ? overall : SCHEDULER_MAX_WINDOW;
    if (overall != scheduler->max_window)
        scheduler->window = scheduler->max_window = overall;
    scheduler->max_per_target = MAX(per_target, 1);
}

/* A second's MADs are spread over a little more than a second, to leave room for catching up. */
void scheduler_set_rate(struct scheduler *scheduler, unsigned per_second)
{
    scheduler->spacing_us = per_second ? (1e6 + 2 * CATCH_UP_US) / per_second : 0;
}

static bool has_turn(const struct scheduler *scheduler, int64_t now_us)
{
    return scheduler->spacing_us == 0 || (double)now_us >= scheduler->next_turn_us;
}

static int64_t next_turn_us(const struct scheduler *scheduler)
{
    return (int64_t)scheduler->next_turn_us + 1;
}

void scheduler_cancel(struct scheduler *scheduler)
{
    array_free(&scheduler->waiting);
    array_push(&scheduler->waiting, (struct waiting){0});
    scheduler->targets.n = scheduler->n_waiting = 0;
    scheduler->free_waiting = scheduler->first_ready = scheduler->last_ready = 0;
    scheduler->n_first_attempts = scheduler->n_in_flight = 0;
    scheduler->next_deadline_us = INT64_MAX;
    for (size_t slot = 0; slot < scheduler->flights.n; slot++)
        scheduler->flights.items[slot].used = false;
}

size_t scheduler_load(const struct scheduler *scheduler)
{
    return scheduler->n_waiting + scheduler->n_in_flight;
}

static bool has_room(const struct scheduler *scheduler, const struct target *target)
{
    return target->in_flight < (scheduler->wary_replies ? 1 : scheduler->max_per_target);
}

static void queue_if_ready(struct scheduler *scheduler, uint32_t number)
{
    struct target *target = &scheduler->targets.items[number];

    if (target->ready || !target->first || !has_room(scheduler, target))
        return;
    target->ready = true;
    target->next_ready = 0;
    if (scheduler->first_ready)
        scheduler->targets.items[scheduler->last_ready - 1].next_ready = number + 1;
    else
        scheduler->first_ready = number + 1;
    scheduler->last_ready = number + 1;
}

void scheduler_submit(struct scheduler *scheduler, const struct mad_request *request)
{
    uint32_t at = scheduler->free_waiting;

    if (at) {
        scheduler->free_waiting = scheduler->waiting.items[at].next;
    } else {
        at = (uint32_t)scheduler->waiting.n;
        array_push(&scheduler->waiting, (struct waiting){0});
    }
    scheduler->waiting.items[at] = (struct waiting){*request, 0};
    scheduler->n_waiting++;
    while (scheduler->targets.n <= request->target)
        array_push(&scheduler->targets, (struct target){0});
    struct target *target = &scheduler->targets.items[request->target];

    if (target->first)
        scheduler->waiting.items[target->last].next = at;
    else
        target->first = at;
    target->last = at;
    queue_if_ready(scheduler, request->target);
}

static void finish(struct scheduler *scheduler, size_t slot, struct mad_result result)
{
    struct flight *flight = &scheduler->flights.items[slot];
    struct mad_request request = flight->request;

    flight->used = false;
    scheduler->n_first_attempts -= flight->attempt == 0;
    scheduler->n_in_flight--;
    scheduler->targets.items[request.target].in_flight--;
    queue_if_ready(scheduler, request.target);
    request.done(scheduler->hooks.context, &request, &result);
}

static unsigned last_attempt(const struct flight *flight)
{
    return MIN((unsigned)flight->request.retries + flight->request.hasty, MAX_ATTEMPTS - 1u);
}

static int64_t patience_us(const struct scheduler *scheduler, const struct flight *flight)
{
    int64_t timeout_us = flight->request.timeout_ms * INT64_C(1000);
    int64_t hasty_us = HASTE_FLOOR_US + (int64_t)(HASTE_FACTOR * scheduler->slowest_reply_us);

    return flight->request.hasty && flight->attempt == 0 ? MIN(timeout_us, hasty_us) : timeout_us;
}

static void transmit(struct scheduler *scheduler, size_t slot, int64_t now_us)
{
    struct flight *flight = &scheduler->flights.items[slot];
    const struct mad_request *request = &flight->request;
    uint32_t tid = scheduler->id << ATTEMPT_BITS | flight->attempt;
    struct umad_packet packet = {0};
    struct mad mad = {.data = &packet, .length = sizeof(packet)};

    tid = (tid << GENERATION_BITS | flight->generation) << SLOT_BITS | (uint32_t)slot;
    packet.mad_hdr = (struct umad_hdr){.base_version = UMAD_BASE_VERSION,
                                       .method = request->method,
                                       .tid = htobe64(tid),
                                       .attr_id = htobe16(request->attribute),
                                       .attr_mod = htobe32(request->modifier)};
    if (!scheduler->hooks.compose(scheduler->hooks.context, request, flight->attempt, &mad.address,
                                  &packet)) {
        finish(scheduler, slot,
               (struct mad_result){.error = flight->attempt ? -ETIMEDOUT : -EHOSTUNREACH});
        return;
    }
    scheduler->next_turn_us =
        MAX(scheduler->next_turn_us, (double)(now_us - CATCH_UP_US)) + scheduler->spacing_us;
    flight->mgmt_class = packet.mad_hdr.mgmt_class;
    flight->deadline_us = now_us + patience_us(scheduler, flight);
    scheduler->next_deadline_us = MIN(scheduler->next_deadline_us, flight->deadline_us);
    /* The kernel drops replies after its timeout, so give it all the time that is left. A send
     * that fails is a loss like any other: the deadline covers it. */
    transport_send(&scheduler->transport, &mad,
                   MAX(request->timeout_ms, 1) * (int)(last_attempt(flight) - flight->attempt + 1));
}

static void expire(struct scheduler *scheduler, int64_t now_us)
{
    scheduler->next_deadline_us = INT64_MAX;
    for (size_t slot = 0; slot < scheduler->flights.n; slot++) {
        struct flight *flight = &scheduler->flights.items[slot];

        if (!flight->used)
            continue;
        if (now_us < flight->deadline_us) {
            scheduler->next_deadline_us = MIN(scheduler->next_deadline_us, flight->deadline_us);
        } else if (flight->attempt < last_attempt(flight) && !has_turn(scheduler, now_us)) {
            scheduler->next_deadline_us = MIN(scheduler->next_deadline_us, next_turn_us(scheduler));
        } else if (flight->attempt < last_attempt(flight)) {
            scheduler->n_first_attempts -= flight->attempt++ == 0;
            transmit(scheduler, slot, now_us);
        } else {
            finish(scheduler, slot, (struct mad_result){.error = -ETIMEDOUT});
        }
    }
}

static size_t free_slot(struct scheduler *scheduler)
{
    size_t wanted = MIN(2 * scheduler->n_in_flight + MIN_SLOTS, SCHEDULER_MAX_WINDOW);

    while (scheduler->flights.n < wanted)
        array_push(&scheduler->flights, (struct flight){0});
    do
        scheduler->last_slot = (scheduler->last_slot + 1) % scheduler->flights.n;
    while (scheduler->flights.items[scheduler->last_slot].used);
    return scheduler->last_slot;
}

static void launch(struct scheduler *scheduler, struct target *target, int64_t now_us)
{
    uint32_t at = target->first;
    struct waiting *waiting = &scheduler->waiting.items[at];
    size_t slot = free_slot(scheduler);
    struct flight *flight = &scheduler->flights.items[slot];

    *flight = (struct flight){.request = waiting->request,
                              .first_sent_us = now_us,
                              .serial = ++scheduler->serial,
                              .generation = (flight->generation + 1) % (1 << GENERATION_BITS),
                              .used = true};
    target->first = waiting->next;
    target->in_flight++;
    waiting->next = scheduler->free_waiting;
    scheduler->free_waiting = at;
    scheduler->n_waiting--;
    scheduler->n_first_attempts++;
    scheduler->n_in_flight++;
    queue_if_ready(scheduler, flight->request.target);
    transmit(scheduler, slot, now_us);
}

int64_t scheduler_step(struct scheduler *scheduler, int64_t now_us)
{
    if (now_us >= scheduler->next_deadline_us)
        expire(scheduler, now_us);
    while (scheduler->first_ready && scheduler->n_first_attempts < scheduler->window &&
           scheduler->n_in_flight <
               MIN(scheduler->max_window * RETRY_WINDOWS, SCHEDULER_MAX_WINDOW)) {
        struct target *target = &scheduler->targets.items[scheduler->first_ready - 1];

        if (!has_turn(scheduler, now_us))
            return scheduler->n_in_flight
                       ? MIN(scheduler->next_deadline_us, next_turn_us(scheduler))
                       : next_turn_us(scheduler);
        scheduler->first_ready = target->next_ready;
        target->ready = false;
        if (has_room(scheduler, target))
            launch(scheduler, target, now_us);
    }
    return scheduler->n_in_flight ? scheduler->next_deadline_us : INT64_MAX;
}

/* Only a retry that is answered shows a loss: a dead node says nothing about our pace. */
static void adapt(struct scheduler *scheduler, const struct flight *flight, unsigned attempt,
                  int64_t now_us)
{
    if (attempt == 0) {
        scheduler->slowest_reply_us =
            MAX(scheduler->slowest_reply_us * (1 - 1.0 / SLOWEST_FADES_OVER_REPLIES),
                (double)(now_us - flight->first_sent_us));
        scheduler->wary_replies -= scheduler->wary_replies > 0;
        if (scheduler->window < scheduler->max_window &&
            ++scheduler->replies_toward_growth >= scheduler->window) {
            scheduler->replies_toward_growth = 0;
            scheduler->window++;
        }
    } else if (flight->serial > scheduler->backed_off_at_serial) {
        scheduler->backed_off_at_serial = scheduler->serial;
        scheduler->window = MAX(scheduler->window / 2, MIN(scheduler->max_window, 4));
        scheduler->wary_replies = CALM_AFTER_REPLIES;
    }
}

bool scheduler_receive(struct scheduler *scheduler, const struct mad *mad, int64_t now_us)
{
    const struct umad_hdr *header = mad->data;
    uint32_t tid = (uint32_t)be64toh(header->tid);
    size_t slot = tid % (1 << SLOT_BITS);
    unsigned generation = (tid >> SLOT_BITS) % (1 << GENERATION_BITS);
    unsigned attempt = (tid >> (SLOT_BITS + GENERATION_BITS)) % MAX_ATTEMPTS;
    bool response = header->method & UMAD_METHOD_RESP_MASK;

    if (response == mad->timed_out ||
        tid >> (SLOT_BITS + GENERATION_BITS + ATTEMPT_BITS) != scheduler->id)
        return false;
    struct flight *flight = slot < scheduler->flights.n ? &scheduler->flights.items[slot] : NULL;

    if (!flight || !flight->used || flight->generation != generation || attempt > flight->attempt ||
        header->mgmt_class != flight->mgmt_class ||
        be16toh(header->attr_id) != flight->request.attribute ||
        be32toh(header->attr_mod) != flight->request.modifier)
        return true;
    uint16_t status = be16toh(header->status);

    if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        status &= ~UMAD_SMP_DIRECTION;
    if (mad->timed_out) {
        if (attempt == flight->attempt)
            flight->deadline_us = scheduler->next_deadline_us = now_us;
    } else if (status != UMAD_STATUS_BUSY || attempt == last_attempt(flight)) {
        adapt(scheduler, flight, attempt, now_us);
        finish(
            scheduler, slot,
            (struct mad_result){status ? -EREMOTEIO : 0, status, attempt, mad->data, mad->length});
    }
    return true;
}
