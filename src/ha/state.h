/* The database writer's parts. db_writer.c serves the owner, feed.c sends our changes to the
 * partner, intake.c takes the partner's, mirroring.c keeps them in memory too, timekeeping.c keeps
 * the steady clock, relay.c carries commands, and standing.c tells the operator how things stand.
 *
 * The lease: while a feed is in step, each of its heartbeats echoes the standby's latest stamp, and
 * promises to answer no commit alone until a grace after it. The standby counts on its own clock
 * from when it sent that stamp, the master from when it lets the standby go, which is later. */
#pragma once

#include "backlog.h"
#include "frame.h"
#include "service_keys.h"
#include "sqlsm/base/status.h"
#include "sqlsm/ha/db_writer.h"
#include "sqlsm/store/clock.h"

#define NEVER_US INT64_MAX

struct feed {
    enum feed_state state;
    uint64_t session;
    bool capturing;
    struct backlog backlog;  /* What the partner has not acknowledged, up to our position. */
    size_t next, offset;     /* The first changeset, and byte of it, that has not been sent. */
    uint64_t sent, seed_end; /* Bytes of this session. */
    struct store_seed *seed;
    const struct cow_map *keys_sent; /* The ServiceKeys of this session. */
    bool keep_aside;
    bool seed_unreadable; /* We could not copy the last one. */
    int64_t seed_began_us, next_seed_us, next_check_us;
    uint64_t acknowledged;   /* The sequence that the partner is known to hold. */
    uint64_t leased_session; /* In which a lease was last given. */
    int64_t grace_until_us;

    /* A standby that keeps failing is left out, and seeded, after ever longer pauses. */
    int64_t in_step_us, dropped_us;
    uint64_t sent_when_dropped;
    bool fault_uncounted;
    int64_t probation_until_us, next_probation_us, seed_pause_us;
};

struct intake {
    uint64_t session, last_session, received;
    bool wants_seed, seed_was_damaged, installing, was_in_step;
    uint8_t *partial; /* The pieces so far of a changeset. */
    size_t partial_size;
    struct backlog ready;
    struct store_position kept_aside;
    uint64_t schema_told;   /* The partner's version, when we last logged what follows from it. */
    int64_t lease_until_us; /* 0 if there is none. It stays when it runs out. */
    int64_t progress_us, retry_us, pause_us;
};

struct mirroring {
    enum { MIRROR_AS_IT_IS, MIRROR_LAGS, MIRROR_DUE } state;
    int64_t lags_since_us, applied_us;
};

struct relay {
    const struct cow_map *asked; /* The tickets of our questions that await a reply. */
    const struct cow_map *owed;  /* The partner's ticket, by ours for that question. */
    uint64_t last_ticket;
    uint8_t *partial; /* The pieces so far of a message. */
    size_t partial_size;
};

/* Between the two SMs of a pair. */
struct difference {
    unsigned seen, told;
    int64_t due_us;
};

struct standing {
    struct db_writer_status status;
    struct status_file written;
    bool write_failed;
    bool rows_astray; /* The database has gone, and could not be written out again. */
    int64_t watch_us;
    int64_t lag_due_us;
    const struct document *in_force[DOCUMENT_KINDS];
    uint64_t in_force_digests[DOCUMENT_KINDS], own_digests[DOCUMENT_KINDS];
    bool knows_in_force;
    unsigned own_differences; /* A bit for each kind of file that is not in force. */
    struct difference policy, keys;
    int64_t two_masters_us; /* Since when; 0 if there are not. */
    bool two_masters;       /* For longer than a handover takes. */
};

/* A reading of this host's clocks. An epoch is a clock less the monotonic one. */
struct anchor {
    uint64_t lineage; /* Of the database whose steady clock it is; 0 if that is not known. */
    uint64_t boot_id;
    int64_t uptime_ms, epoch_ms, wall_epoch_ms;
};

struct timekeeping {
    struct anchor now, saved;
    int64_t since_ms; /* The uptime from which both epochs have held. */
    int64_t step_ms, step_shown_until_us;
    int64_t partner_lead_ms, drift_us; /* Its monotonic clock less ours; when that last sank. */
    int64_t behind_ms;
    char trouble[sizeof(((struct status_file *)0)->clock_trouble)];
};

/* A commit that is on our disk, or has failed. */
struct answer {
    int result;
    uint64_t sequence;
    int64_t written_us;
    const struct blob *receipts;
};

struct db_writer {
    struct db_writer_env env;
    const struct config *config;
    struct store *store;
    struct service_keys *keys;
    enum role role;
    uint64_t master_guid; /* Whom we follow. */
    bool has_led;
    bool fetching, fetched; /* A load waits for the partner's better copy; it has had it. */

    ARRAY(struct db_writer_request *) requests;
    ARRAY(struct answer) answers;
    uint64_t answered; /* The sequence of the last commit answered, or loaded. */
    uint64_t tidied_sequence;
    struct pair_state reported;
    unsigned divergences;

    bool connected, greeted; /* There is a connection; the partner has spoken on it. */
    struct heartbeat partner, announced;
    int64_t opened_us, heard_us, tidy_us, wake_us;

    struct feed feed;
    struct intake intake;
    struct relay relay;
    struct mirroring mirroring;
    struct timekeeping time;
    struct standing standing;
};

static inline int64_t db_writer_now(const struct db_writer *writer)
{
    return writer->env.now_us(writer->env.context);
}

/* Whether that time has come. If not, the database writer will be stepped by then. */
static inline bool db_writer_due(struct db_writer *writer, int64_t at_us)
{
    if (db_writer_now(writer) >= at_us)
        return true;
    writer->wake_us = MIN(writer->wake_us, at_us);
    return false;
}

static inline bool db_writer_paired(const struct db_writer *writer)
{
    const struct options *options = &writer->config->options;

    return options->ha_listen || options->ha_peer || writer->partner.guid;
}

static inline int64_t db_writer_grace_us(const struct db_writer *writer)
{
    return writer->config->options.ha_grace_ms * INT64_C(1000);
}

static inline int64_t db_writer_patience_us(const struct db_writer *writer)
{
    return writer->config->options.ha_standby_timeout_ms * INT64_C(1000);
}

/* The partner's word on our present session. */
static inline enum feed_state intake_state(const struct db_writer *writer)
{
    bool ours = writer->intake.session && writer->partner.fed_session == writer->intake.session;

    return ours ? (enum feed_state)writer->partner.feed_state : FEED_NONE;
}

/* The partner's database is of our lineage, and has seen a later term. */
static inline bool partner_in_later_term(const struct db_writer *writer)
{
    struct store_position own = store_position(writer->store), other = writer->partner.position;

    return writer->greeted && other.lineage == own.lineage && other.term > own.term;
}

void db_writer_report(struct db_writer *writer, struct db_writer_event event);
void db_writer_send(struct db_writer *writer, const struct frame *frame);

void feed_capture(struct db_writer *writer); /* Keep changesets from now on. */
void feed_hear(struct db_writer *writer);    /* A new heartbeat is in writer->partner. */
int64_t feed_deadline_us(const struct db_writer *writer); /* For the standby to be heard from. */
void feed_check_standby(struct db_writer *writer);        /* Lets a slow one go. */
void feed_step(struct db_writer *writer);
void feed_end(struct db_writer *writer, const char *why);
void feed_forget(struct db_writer *writer); /* Our rows are about to be changed by the partner. */
bool feed_may_answer(struct db_writer *writer, uint64_t sequence);
bool feed_is_level(const struct db_writer *writer); /* The partner holds all that we do. */

void intake_hear(struct db_writer *writer);
void intake_take(struct db_writer *writer, const struct frame *frame);
void intake_take_service_keys(struct db_writer *writer, const struct frame *frame);
void intake_apply(struct db_writer *writer); /* The changesets that have arrived whole. */
void intake_step(struct db_writer *writer);
void intake_end(struct db_writer *writer); /* The lease runs on. */
bool intake_in_step(const struct db_writer *writer);

void mirroring_applied(struct db_writer *writer); /* Changesets have been. */
void mirroring_want(struct db_writer *writer);    /* At the end of this step. */
void mirroring_begin(struct db_writer *writer);   /* Now: it may take seconds. */
void mirroring_step(struct db_writer *writer);

void relay_ask(struct db_writer *writer, uint64_t ticket, const struct blob *question);
void relay_reply(struct db_writer *writer, uint64_t ticket, const struct blob *reply);
bool relay_take(struct db_writer *writer, const struct frame *frame); /* False if it is too long. */
void relay_end(struct db_writer *writer);                             /* The connection has gone. */
void relay_forget(struct relay *relay); /* Likewise, but it reports nothing. */

void timekeeping_open(struct db_writer *writer);
int64_t
timekeeping_resume(struct db_writer *writer); /* For the rows just loaded. Returns the epoch. */
int64_t timekeeping_steady_at_ms(const struct db_writer *writer);
void timekeeping_describe(const struct db_writer *writer, struct heartbeat *heartbeat);
void timekeeping_hear(struct db_writer *writer, bool first); /* First on this connection. */
void timekeeping_step(struct db_writer *writer);

void standing_configure(struct db_writer *writer);
void standing_see_policy(struct db_writer *writer, const struct subnet *subnet);
void standing_describe(const struct db_writer *writer, struct heartbeat *heartbeat);
void standing_step(struct db_writer *writer);
void standing_free(struct standing *standing);
