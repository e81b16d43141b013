/* Sending our changes to the partner, and deciding when a commit may be answered. A feed outlasts
 * our mastership, so that the standby is still in step when a handover reaches it. */
#include "sqlsm/base/log.h"
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    BACKLOG_LIMIT = 64 << 20,
    WINDOW = 4 << 20,        /* Bytes sent and not yet received. */
    CLOSE_ENOUGH = 1 << 20,  /* A backlog that new commits can be made to wait behind. */
    SEED_PAUSE_US = 20000,   /* At least, between the seeds of a standby with a newer schema. */
    SEED_RETRY_US = 5000000, /* After we failed to read our own database. */
    BACK_OFF_FIRST_US = 1000000,
    BACK_OFF_LONGEST_US = 300000000,
    FORGIVEN_US = 600000000, /* In step for so long, a standby starts afresh. */
};

/* Commits wait while every page is checked, and the fault may be the standby's. */
#define CHECK_INTERVAL_US (3600 * INT64_C(1000000))

static bool commits_wait(const struct feed *feed)
{
    return feed->state == FEED_CLOSING_IN || feed->state == FEED_IN_STEP;
}

static bool same_schema(const struct db_writer *writer)
{
    return writer->partner.schema_version == store_schema_version(writer->store);
}

/* A damaged file that is written afresh counts from 1 again, and holds all that came before. */
static bool partner_holds(const struct db_writer *writer, uint64_t sequence)
{
    return writer->feed.acknowledged >= MIN(sequence, store_position(writer->store).sequence);
}

static bool partner_holds_waiting_commits(const struct db_writer *writer)
{
    size_t n = writer->answers.n;

    return n == 0 || partner_holds(writer, writer->answers.items[n - 1].sequence);
}

/* Returns this pause, and doubles the next. The first is none. */
static int64_t back_off(int64_t *pause_us)
{
    int64_t this_us = *pause_us;

    *pause_us = MIN(MAX(2 * this_us, BACK_OFF_FIRST_US), BACK_OFF_LONGEST_US);
    return this_us;
}

/* A fault counts once it has held up a commit, whatever its cause. */
static void count_fault(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    if (!feed->fault_uncounted || partner_holds_waiting_commits(writer))
        return;
    int64_t pause_us = back_off(&feed->next_probation_us);

    feed->fault_uncounted = false;
    feed->probation_until_us = feed->dropped_us + pause_us;
    if (pause_us)
        log_warn("standby 0x%016" PRIx64 " has held up commits again: none waits for it for "
                 "%" PRId64 " s; check its host and the replication connection",
                 writer->partner.guid, pause_us / 1000000);
}

/* Every way out of FEED_IN_STEP is through here. */
static void fall_back(struct db_writer *writer, enum feed_state state, const char *why)
{
    struct feed *feed = &writer->feed;
    int64_t now_us = db_writer_now(writer);

    if (commits_wait(feed)) {
        if (feed->state == FEED_IN_STEP && now_us - feed->in_step_us >= FORGIVEN_US)
            feed->next_probation_us = 0;
        feed->dropped_us = now_us;
        feed->sent_when_dropped = feed->sent;
        feed->fault_uncounted = writer->role == ROLE_LEADING && writer->partner.role != ROLE_GONE &&
                                same_schema(writer);
        count_fault(writer);
    }
    if (feed->state == FEED_SEEDING && state != FEED_SEEDING)
        feed->next_seed_us = MAX(feed->next_seed_us, now_us + back_off(&feed->seed_pause_us));
    if (feed->state == FEED_IN_STEP) {
        feed->grace_until_us = now_us + db_writer_grace_us(writer);
        if (why && writer->role == ROLE_LEADING)
            log_warn("standby 0x%016" PRIx64 " dropped: %s; commits go to this disk alone until it "
                     "has caught up",
                     writer->partner.guid, why);
    }
    store_seed_close(feed->seed);
    feed->seed = NULL;
    feed->state = state;
}

/* Called from inside the store. */
static void keep_changeset(void *context, const struct store_changeset *changeset)
{
    struct db_writer *writer = context;
    struct store_changeset copy = *changeset;
    void *bytes = xrealloc(NULL, copy.size + 1);

    if (copy.size)
        memcpy(bytes, copy.bytes, copy.size);
    copy.bytes = bytes;
    backlog_add(&writer->feed.backlog, copy);
    if (copy.from.lineage != copy.to.lineage) /* A damaged file, rewritten: it counts afresh. */
        writer->feed.acknowledged = 0;
}

void feed_capture(struct db_writer *writer)
{
    if (!writer->feed.capturing)
        store_capture(writer->store, keep_changeset, writer);
    writer->feed.capturing = true;
}

static void stop_capturing(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    store_capture(writer->store, NULL, NULL);
    feed->capturing = false;
    backlog_clear(&feed->backlog);
    feed->next = feed->offset = 0;
}

void feed_end(struct db_writer *writer, const char *why)
{
    fall_back(writer, FEED_NONE, why);
    writer->feed.session = 0;
    cow_replace(&writer->feed.keys_sent, NULL);
}

void feed_forget(struct db_writer *writer)
{
    feed_end(writer, NULL);
    stop_capturing(writer);
    writer->feed.acknowledged = 0;
}

/* Moves the backlog's start to where the partner is. False if changesets do not lead from there. */
static bool start_from_partner(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;
    struct store_position position = writer->partner.position;
    long held = backlog_find(&feed->backlog, position);

    if (held < 0 && !store_position_equal(position, store_position(writer->store)))
        return false;

    size_t n = held < 0 ? feed->backlog.changesets.n : (size_t)held;
    backlog_forget(&feed->backlog, n);
    if (n > feed->next)
        feed->offset = 0;
    feed->next -= MIN(n, feed->next);
    feed->acknowledged =
        position.lineage == store_position(writer->store).lineage ? position.sequence : 0;
    return true;
}

static void seed_failed(struct db_writer *writer, int rc)
{
    writer->feed.seed_unreadable = rc == -EBADMSG;
    log_error("cannot seed standby 0x%016" PRIx64 ": %s; trying again shortly",
              writer->partner.guid, store_error(writer->store));
    writer->feed.next_seed_us = db_writer_now(writer) + SEED_RETRY_US;
    fall_back(writer, FEED_BROKEN, NULL);
}

/* Nothing else reads old history, so only a seed finds damage there. */
static void check_own_pages(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    if (writer->role != ROLE_LEADING || db_writer_now(writer) < feed->next_check_us ||
        !(feed->seed_unreadable || writer->partner.seed_was_damaged))
        return;
    log_warn("the last snapshot for standby 0x%016" PRIx64 " was damaged: checking %s",
             writer->partner.guid, writer->env.db_file);
    if (store_check_and_mend(writer->store) != 0)
        log_error("cannot check %s: %s", writer->env.db_file, store_error(writer->store));
    feed->seed_unreadable = false;
    feed->next_check_us = db_writer_now(writer) + CHECK_INTERVAL_US;
}

static void begin_seed(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;
    int rc;

    stop_capturing(writer);
    check_own_pages(writer);
    enum store_relation relation = store_compare(writer->store, writer->partner.position);

    feed_capture(writer);
    feed->keep_aside = relation != STORE_EQUAL && relation != STORE_BEHIND;
    writer->divergences += feed->keep_aside;
    feed->seed_began_us = db_writer_now(writer);
    feed->seed_end = UINT64_MAX;
    feed->state = FEED_SEEDING;
    log_write(same_schema(writer) ? LEVEL_INFO : LEVEL_VERBOSE, true,
              "seeding standby 0x%016" PRIx64 " from a snapshot: its database %s",
              writer->partner.guid, feed->keep_aside ? "has diverged" : "is new or far behind");
    if ((rc = store_seed_open(writer->store, &feed->seed)) != 0)
        seed_failed(writer, rc);
}

static void begin_session(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;
    const struct heartbeat *partner = &writer->partner;
    bool equal = store_position_equal(partner->position, store_position(writer->store));

    feed->sent = feed->sent_when_dropped = feed->seed_end = feed->acknowledged = 0;
    feed->next = feed->offset = 0;
    /* The fabric chose us, so our term must outrank any that the partner has seen. */
    if (writer->role == ROLE_LEADING && partner_in_later_term(writer)) {
        store_hear_of_term(writer->store, partner->position.term);
        store_begin_term(writer->store, writer->env.port_guid);
        db_writer_due(writer, db_writer_now(writer) + SEED_PAUSE_US);
    } else if (partner->schema_version < store_schema_version(writer->store)) {
        log_warn("standby 0x%016" PRIx64 " is out of step: its schema is version %" PRIu64
                 " and ours is %u; upgrade it",
                 partner->guid, partner->schema_version, store_schema_version(writer->store));
        feed->state = FEED_REFUSED;
    } else if (!partner->wants_seed && (equal || same_schema(writer)) &&
               start_from_partner(writer)) {
        feed_capture(writer);
        feed->state = FEED_CATCHING_UP;
    } else if (db_writer_due(writer, feed->next_seed_us)) {
        begin_seed(writer);
    }
}

void feed_hear(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;
    const struct heartbeat *partner = &writer->partner;

    if (partner->session != feed->session) {
        feed_end(writer, partner->role == ROLE_GONE ? "it is stopping" : "it stopped following");
        feed->session = partner->session;
    }
    if (!partner->has_lease && (!partner->session || partner->session != feed->leased_session))
        feed->grace_until_us = 0; /* Nobody is counting on it. */
    if (feed->state == FEED_SEEDING && partner->received >= feed->seed_end) {
        int64_t now_us = db_writer_now(writer);

        feed->state = FEED_CATCHING_UP;
        feed->next_seed_us = now_us + MAX(now_us - feed->seed_began_us, SEED_PAUSE_US);
        if (same_schema(writer)) /* Else each change needs a seed, and nothing is amiss. */
            feed->next_seed_us += back_off(&feed->seed_pause_us);
    }
    if ((feed->state == FEED_CATCHING_UP || commits_wait(feed)) && !start_from_partner(writer))
        fall_back(writer, FEED_BROKEN, "it is not where our changesets lead");
}

int64_t feed_deadline_us(const struct db_writer *writer)
{
    int64_t since_us = writer->heard_us;

    if (writer->answers.n > 0)
        since_us = MIN(since_us, writer->answers.items[0].written_us);
    return commits_wait(&writer->feed) ? since_us + db_writer_patience_us(writer) : NEVER_US;
}

void feed_check_standby(struct db_writer *writer)
{
    if (db_writer_now(writer) >= feed_deadline_us(writer))
        fall_back(writer, FEED_CATCHING_UP, "it did not answer within ha_standby_timeout_ms");
}

static bool window_open(const struct db_writer *writer)
{
    return writer->feed.sent - writer->partner.received < WINDOW;
}

/* A piece counts one byte more than it holds, so that an empty one shows as received too. */
static void send_piece(struct db_writer *writer, struct frame *frame)
{
    frame->piece.session = writer->feed.session;
    writer->feed.sent += frame->size + 1;
    db_writer_send(writer, frame);
}

/* One piece for each step, so that commits go on between them. */
static void send_seed(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;
    uint8_t *bytes = xrealloc(NULL, PIECE_SIZE);
    int size = store_seed_read(feed->seed, bytes, PIECE_SIZE);
    struct frame frame = {
        .kind = FRAME_SEED,
        .piece = {.is_last = size == 0,
                  .keep_aside = feed->keep_aside,
                  .schema_version = store_schema_version(writer->store)},
        .bytes = bytes,
        .size = (size_t)size,
    };

    if (size >= 0)
        send_piece(writer, &frame);
    free(bytes);
    if (size == 0) {
        feed->seed_end = feed->sent;
        fall_back(writer, FEED_SEEDING, NULL);
    } else if (size > 0 || size == -EAGAIN) {
        writer->wake_us = db_writer_now(writer);
    } else {
        seed_failed(writer, size);
    }
}

/* Ahead of the rows that name them, so that whoever acknowledges a service holds its key. */
static void send_service_keys(struct db_writer *writer)
{
    const struct blob *list = service_keys_list_news(writer->keys, &writer->feed.keys_sent);
    size_t most = PIECE_SIZE - PIECE_SIZE % SERVICE_KEYS_ENTRY_SIZE;

    for (size_t at = 0; list && at < list->size; at += most)
        db_writer_send(writer, &(struct frame){.kind = FRAME_SERVICE_KEYS,
                                               .bytes = list->bytes + at,
                                               .size = MIN(most, list->size - at)});
    cow_release(list);
}

static void send_changesets(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    while (feed->next < feed->backlog.changesets.n && window_open(writer)) {
        const struct store_changeset *changeset = &feed->backlog.changesets.items[feed->next];
        size_t left = changeset->size - feed->offset;
        struct frame frame = {
            .kind = FRAME_CHANGESET,
            .piece = {.is_last = left <= PIECE_SIZE,
                      .schema_version = changeset->schema_version,
                      .from = changeset->from,
                      .to = changeset->to},
            .bytes = (const uint8_t *)changeset->bytes + feed->offset,
            .size = MIN(left, PIECE_SIZE),
        };

        send_piece(writer, &frame);
        feed->offset = frame.piece.is_last ? 0 : feed->offset + frame.size;
        feed->next += frame.piece.is_last;
    }
}

/* A standby that was dropped must show that it hears us, since we may hear it alone. A commit that
 * waits out a grace must not meet a second one. */
static bool may_close_in(struct db_writer *writer)
{
    const struct feed *feed = &writer->feed;
    const struct db_writer_status *status = &writer->standing.status;

    return feed->backlog.bytes < CLOSE_ENOUGH && writer->heard_us > feed->dropped_us &&
           writer->partner.received >= feed->sent_when_dropped &&
           partner_holds_waiting_commits(writer) &&
           (status->yielding || status->disk_failing ||
            db_writer_due(writer, feed->probation_until_us));
}

/* Under steady load a standby never draws level, unless commits start to wait for it. */
static void close_in(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    if (feed->state == FEED_CATCHING_UP && may_close_in(writer)) {
        feed->state = FEED_CLOSING_IN;
        feed->fault_uncounted = false;
    }
    if (feed->state == FEED_CLOSING_IN && partner_holds(writer, writer->answered)) {
        feed->state = FEED_IN_STEP;
        feed->leased_session = feed->session;
        feed->in_step_us = db_writer_now(writer);
        feed->seed_pause_us = 0;
        log_write(same_schema(writer) ? LEVEL_INFO : LEVEL_VERBOSE, true,
                  "standby 0x%016" PRIx64 " is in step", writer->partner.guid);
    }
}

void feed_step(struct db_writer *writer)
{
    struct feed *feed = &writer->feed;

    if (db_writer_now(writer) < feed->grace_until_us)
        count_fault(writer);
    /* A standby in step is given its time, however large the commit. */
    if (feed->backlog.bytes > BACKLOG_LIMIT && !commits_wait(feed)) {
        stop_capturing(writer);
        if (feed->state == FEED_SEEDING || feed->state == FEED_CATCHING_UP)
            fall_back(writer, FEED_BROKEN, NULL);
    }
    if (feed->session && feed->state == FEED_NONE)
        begin_session(writer);
    if (feed->session)
        send_service_keys(writer);
    if (feed->state == FEED_SEEDING && feed->seed && window_open(writer))
        send_seed(writer);
    if (feed->state != FEED_CATCHING_UP && !commits_wait(feed))
        return;
    if (!same_schema(writer) && feed->backlog.changesets.n > 0) {
        fall_back(writer, FEED_BROKEN, NULL); /* Only another seed can cross schema versions. */
        return;
    }
    send_changesets(writer);
    if (writer->role == ROLE_LEADING)
        close_in(writer);
}

bool feed_may_answer(struct db_writer *writer, uint64_t sequence)
{
    const struct feed *feed = &writer->feed;

    return partner_holds(writer, sequence) ||
           (!commits_wait(feed) && db_writer_due(writer, feed->grace_until_us));
}

bool feed_is_level(const struct db_writer *writer)
{
    return writer->answers.n == 0 && partner_holds(writer, UINT64_MAX);
}
