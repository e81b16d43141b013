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

static bool same_schema(const struct keeper *keeper)
{
    return keeper->partner.schema_version == store_schema_version(keeper->store);
}

/* A damaged file that is written afresh counts from 1 again, and holds all that came before. */
static bool partner_holds(const struct keeper *keeper, uint64_t sequence)
{
    return keeper->feed.acknowledged >= MIN(sequence, store_position(keeper->store).sequence);
}

static bool partner_holds_waiting_commits(const struct keeper *keeper)
{
    size_t n = keeper->answers.n;

    return n == 0 || partner_holds(keeper, keeper->answers.items[n - 1].sequence);
}

/* Returns this pause, and doubles the next. The first is none. */
static int64_t back_off(int64_t *pause_us)
{
    int64_t this_us = *pause_us;

    *pause_us = MIN(MAX(2 * this_us, BACK_OFF_FIRST_US), BACK_OFF_LONGEST_US);
    return this_us;
}

/* A fault counts once it has held up a commit, whatever its cause. */
static void count_fault(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    if (!feed->fault_uncounted || partner_holds_waiting_commits(keeper))
        return;
    int64_t pause_us = back_off(&feed->next_probation_us);

    feed->fault_uncounted = false;
    feed->probation_until_us = feed->dropped_us + pause_us;
    if (pause_us)
        log_warn("standby 0x%016" PRIx64 " has held up commits again: none waits for it for "
                 "%" PRId64 " s; check its host and the replication link",
                 keeper->partner.guid, pause_us / 1000000);
}

/* Every way out of FEED_IN_STEP is through here. */
static void fall_back(struct keeper *keeper, enum feed_state state, const char *why)
{
    struct feed *feed = &keeper->feed;
    int64_t now_us = keeper_now(keeper);

    if (commits_wait(feed)) {
        if (feed->state == FEED_IN_STEP && now_us - feed->in_step_us >= FORGIVEN_US)
            feed->next_probation_us = 0;
        feed->dropped_us = now_us;
        feed->sent_when_dropped = feed->sent;
        feed->fault_uncounted = keeper->role == ROLE_LEADING && keeper->partner.role != ROLE_GONE &&
                                same_schema(keeper);
        count_fault(keeper);
    }
    if (feed->state == FEED_SEEDING && state != FEED_SEEDING)
        feed->next_seed_us = MAX(feed->next_seed_us, now_us + back_off(&feed->seed_pause_us));
    if (feed->state == FEED_IN_STEP) {
        feed->grace_until_us = now_us + keeper_grace_us(keeper);
        if (why && keeper->role == ROLE_LEADING)
            log_warn("standby 0x%016" PRIx64 " dropped: %s; commits go to this disk alone until it "
                     "has caught up",
                     keeper->partner.guid, why);
    }
    store_seed_close(feed->seed);
    feed->seed = NULL;
    feed->state = state;
}

/* Called from inside the store. */
static void keep_changeset(void *context, const struct store_changeset *changeset)
{
    struct keeper *keeper = context;
    struct store_changeset copy = *changeset;
    void *bytes = xrealloc(NULL, copy.size + 1);

    if (copy.size)
        memcpy(bytes, copy.bytes, copy.size);
    copy.bytes = bytes;
    backlog_add(&keeper->feed.backlog, copy);
    if (copy.from.lineage != copy.to.lineage) /* A damaged file, rewritten: it counts afresh. */
        keeper->feed.acknowledged = 0;
}

void feed_capture(struct keeper *keeper)
{
    if (!keeper->feed.capturing)
        store_capture(keeper->store, keep_changeset, keeper);
    keeper->feed.capturing = true;
}

static void stop_capturing(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    store_capture(keeper->store, NULL, NULL);
    feed->capturing = false;
    backlog_clear(&feed->backlog);
    feed->next = feed->offset = 0;
}

void feed_end(struct keeper *keeper, const char *why)
{
    fall_back(keeper, FEED_NONE, why);
    keeper->feed.session = 0;
}

void feed_forget(struct keeper *keeper)
{
    feed_end(keeper, NULL);
    stop_capturing(keeper);
    keeper->feed.acknowledged = 0;
}

/* Moves the backlog's start to where the partner is. False if changesets do not lead from there. */
static bool start_from_partner(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;
    struct store_position position = keeper->partner.position;
    long held = backlog_find(&feed->backlog, position);

    if (held < 0 && !store_position_equal(position, store_position(keeper->store)))
        return false;

    size_t n = held < 0 ? feed->backlog.changesets.n : (size_t)held;
    backlog_forget(&feed->backlog, n);
    if (n > feed->next)
        feed->offset = 0;
    feed->next -= MIN(n, feed->next);
    feed->acknowledged =
        position.lineage == store_position(keeper->store).lineage ? position.sequence : 0;
    return true;
}

static void seed_failed(struct keeper *keeper, int rc)
{
    keeper->feed.seed_unreadable = rc == -EBADMSG;
    log_error("cannot seed standby 0x%016" PRIx64 ": %s; trying again shortly",
              keeper->partner.guid, store_error(keeper->store));
    keeper->feed.next_seed_us = keeper_now(keeper) + SEED_RETRY_US;
    fall_back(keeper, FEED_BROKEN, NULL);
}

/* Nothing else reads old history, so only a seed finds damage there. */
static void check_own_pages(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    if (keeper->role != ROLE_LEADING || keeper_now(keeper) < feed->next_check_us ||
        !(feed->seed_unreadable || keeper->partner.seed_was_damaged))
        return;
    log_warn("the last snapshot for standby 0x%016" PRIx64 " was damaged: checking %s",
             keeper->partner.guid, keeper->env.db_file);
    if (store_check_and_mend(keeper->store) != 0)
        log_error("cannot check %s: %s", keeper->env.db_file, store_error(keeper->store));
    feed->seed_unreadable = false;
    feed->next_check_us = keeper_now(keeper) + CHECK_INTERVAL_US;
}

static void begin_seed(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;
    int rc;

    stop_capturing(keeper);
    check_own_pages(keeper);
    enum store_relation relation = store_compare(keeper->store, keeper->partner.position);

    feed_capture(keeper);
    feed->keep_aside = relation != STORE_EQUAL && relation != STORE_BEHIND;
    keeper->divergences += feed->keep_aside;
    feed->seed_began_us = keeper_now(keeper);
    feed->seed_end = UINT64_MAX;
    feed->state = FEED_SEEDING;
    log_write(same_schema(keeper) ? LEVEL_INFO : LEVEL_VERBOSE, true,
              "seeding standby 0x%016" PRIx64 " from a snapshot: its database %s",
              keeper->partner.guid, feed->keep_aside ? "has diverged" : "is new or far behind");
    if ((rc = store_seed_open(keeper->store, &feed->seed)) != 0)
        seed_failed(keeper, rc);
}

static void begin_session(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;
    const struct notice *partner = &keeper->partner;
    bool equal = store_position_equal(partner->position, store_position(keeper->store));

    feed->sent = feed->sent_when_dropped = feed->seed_end = feed->acknowledged = 0;
    feed->next = feed->offset = 0;
    /* The fabric chose us, so our term must outrank any that the partner has seen. */
    if (keeper->role == ROLE_LEADING && partner_in_later_term(keeper)) {
        store_hear_of_term(keeper->store, partner->position.term);
        store_begin_term(keeper->store, keeper->env.port_guid);
        keeper_due(keeper, keeper_now(keeper) + SEED_PAUSE_US);
    } else if (partner->schema_version < store_schema_version(keeper->store)) {
        log_warn("standby 0x%016" PRIx64 " is out of step: its schema is version %" PRIu64
                 " and ours is %u; upgrade it",
                 partner->guid, partner->schema_version, store_schema_version(keeper->store));
        feed->state = FEED_REFUSED;
    } else if (!partner->wants_seed && (equal || same_schema(keeper)) &&
               start_from_partner(keeper)) {
        feed_capture(keeper);
        feed->state = FEED_CATCHING_UP;
    } else if (keeper_due(keeper, feed->next_seed_us)) {
        begin_seed(keeper);
    }
}

void feed_hear(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;
    const struct notice *partner = &keeper->partner;

    if (partner->session != feed->session) {
        feed_end(keeper, partner->role == ROLE_GONE ? "it is stopping" : "it stopped following");
        feed->session = partner->session;
    }
    if (!partner->has_lease && (!partner->session || partner->session != feed->leased_session))
        feed->grace_until_us = 0; /* Nobody is counting on it. */
    if (feed->state == FEED_SEEDING && partner->received >= feed->seed_end) {
        int64_t now_us = keeper_now(keeper);

        feed->state = FEED_CATCHING_UP;
        feed->next_seed_us = now_us + MAX(now_us - feed->seed_began_us, SEED_PAUSE_US);
        if (same_schema(keeper)) /* Else each change needs a seed, and nothing is amiss. */
            feed->next_seed_us += back_off(&feed->seed_pause_us);
    }
    if ((feed->state == FEED_CATCHING_UP || commits_wait(feed)) && !start_from_partner(keeper))
        fall_back(keeper, FEED_BROKEN, "it is not where our changesets lead");
}

int64_t feed_deadline_us(const struct keeper *keeper)
{
    int64_t since_us = keeper->heard_us;

    if (keeper->answers.n > 0)
        since_us = MIN(since_us, keeper->answers.items[0].written_us);
    return commits_wait(&keeper->feed) ? since_us + keeper_patience_us(keeper) : NEVER_US;
}

void feed_check_standby(struct keeper *keeper)
{
    if (keeper_now(keeper) >= feed_deadline_us(keeper))
        fall_back(keeper, FEED_CATCHING_UP, "it did not answer within ha_standby_timeout_ms");
}

static bool window_open(const struct keeper *keeper)
{
    return keeper->feed.sent - keeper->partner.received < WINDOW;
}

/* A piece counts one byte more than it holds, so that an empty one shows as received too. */
static void send_piece(struct keeper *keeper, struct frame *frame)
{
    frame->piece.session = keeper->feed.session;
    keeper->feed.sent += frame->size + 1;
    keeper_send(keeper, frame);
}

/* One piece for each step, so that commits go on between them. */
static void send_seed(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;
    uint8_t *bytes = xrealloc(NULL, PIECE_SIZE);
    int size = store_seed_read(feed->seed, bytes, PIECE_SIZE);
    struct frame frame = {
        .kind = FRAME_SEED,
        .piece = {.is_last = size == 0,
                  .keep_aside = feed->keep_aside,
                  .schema_version = store_schema_version(keeper->store)},
        .bytes = bytes,
        .size = (size_t)size,
    };

    if (size >= 0)
        send_piece(keeper, &frame);
    free(bytes);
    if (size == 0) {
        feed->seed_end = feed->sent;
        fall_back(keeper, FEED_SEEDING, NULL);
    } else if (size > 0 || size == -EAGAIN) {
        keeper->wake_us = keeper_now(keeper);
    } else {
        seed_failed(keeper, size);
    }
}

static void send_changesets(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    while (feed->next < feed->backlog.changesets.n && window_open(keeper)) {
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

        send_piece(keeper, &frame);
        feed->offset = frame.piece.is_last ? 0 : feed->offset + frame.size;
        feed->next += frame.piece.is_last;
    }
}

/* A standby that was dropped must show that it hears us, since we may hear it alone. A commit that
 * waits out a grace must not meet a second one. */
static bool may_close_in(struct keeper *keeper)
{
    const struct feed *feed = &keeper->feed;
    const struct keeper_status *status = &keeper->standing.status;

    return feed->backlog.bytes < CLOSE_ENOUGH && keeper->heard_us > feed->dropped_us &&
           keeper->partner.received >= feed->sent_when_dropped &&
           partner_holds_waiting_commits(keeper) &&
           (status->yielding || status->disk_failing ||
            keeper_due(keeper, feed->probation_until_us));
}

/* Under steady load a standby never draws level, unless commits start to wait for it. */
static void close_in(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    if (feed->state == FEED_CATCHING_UP && may_close_in(keeper)) {
        feed->state = FEED_CLOSING_IN;
        feed->fault_uncounted = false;
    }
    if (feed->state == FEED_CLOSING_IN && partner_holds(keeper, keeper->answered)) {
        feed->state = FEED_IN_STEP;
        feed->leased_session = feed->session;
        feed->in_step_us = keeper_now(keeper);
        feed->seed_pause_us = 0;
        log_write(same_schema(keeper) ? LEVEL_INFO : LEVEL_VERBOSE, true,
                  "standby 0x%016" PRIx64 " is in step", keeper->partner.guid);
    }
}

void feed_step(struct keeper *keeper)
{
    struct feed *feed = &keeper->feed;

    if (keeper_now(keeper) < feed->grace_until_us)
        count_fault(keeper);
    /* A standby in step is given its time, however large the commit. */
    if (feed->backlog.bytes > BACKLOG_LIMIT && !commits_wait(feed)) {
        stop_capturing(keeper);
        if (feed->state == FEED_SEEDING || feed->state == FEED_CATCHING_UP)
            fall_back(keeper, FEED_BROKEN, NULL);
    }
    if (feed->session && feed->state == FEED_NONE)
        begin_session(keeper);
    if (feed->state == FEED_SEEDING && feed->seed && window_open(keeper))
        send_seed(keeper);
    if (feed->state != FEED_CATCHING_UP && !commits_wait(feed))
        return;
    if (!same_schema(keeper) && feed->backlog.changesets.n > 0) {
        fall_back(keeper, FEED_BROKEN, NULL); /* Only another seed can cross schema versions. */
        return;
    }
    send_changesets(keeper);
    if (keeper->role == ROLE_LEADING)
        close_in(keeper);
}

bool feed_may_answer(struct keeper *keeper, uint64_t sequence)
{
    const struct feed *feed = &keeper->feed;

    return partner_holds(keeper, sequence) ||
           (!commits_wait(feed) && keeper_due(keeper, feed->grace_until_us));
}

bool feed_is_level(const struct keeper *keeper)
{
    return keeper->answers.n == 0 && partner_holds(keeper, UINT64_MAX);
}
