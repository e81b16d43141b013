/* The keeper's parts. keeper.c serves the owner, feed.c sends our changes to the partner, intake.c
 * takes the partner's, timekeeping.c keeps the steady clock, and standing.c tells the operator how
 * things stand.
 *
 * The lease: while a feed is in step, each of its notices echoes the standby's latest stamp, and
 * promises to answer no commit alone until a grace after it. The standby counts on its own clock
 * from when it sent that stamp, the master from when it lets the standby go, which is later. */
#pragma once

#include "backlog.h"
#include "frame.h"
#include "sqlsm/base/status.h"
#include "sqlsm/ha/keeper.h"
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

/* Between the two SMs of a pair. */
struct difference {
    unsigned seen, told;
    int64_t due_us;
};

struct standing {
    struct keeper_status status;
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
};

struct keeper {
    struct keeper_env env;
    const struct config *config;
    struct store *store;
    enum role role;
    uint64_t master_guid; /* Whom we follow. */
    bool has_led;
    bool fetching, fetched; /* A load waits for the partner's better copy; it has had it. */
    /* When the link to our master closes, the rows are loaded while the owner makes sure that it
     * is dead. Without a link they cannot change. */
    bool expects_load;
    const struct subnet *loaded_early;

    ARRAY(struct keeper_request *) requests;
    ARRAY(struct answer) answers;
    uint64_t answered; /* The sequence of the last commit answered, or loaded. */
    uint64_t tidied_sequence;
    struct pair_state reported;
    unsigned divergences;

    bool linked, connected; /* There is a link; the partner has spoken on it. */
    struct notice partner, announced;
    int64_t opened_us, heard_us, tidy_us, wake_us;

    struct feed feed;
    struct intake intake;
    struct timekeeping time;
    struct standing standing;
};

static inline int64_t keeper_now(const struct keeper *keeper)
{
    return keeper->env.now_us(keeper->env.context);
}

/* Whether that time has come. If not, the keeper will be stepped by then. */
static inline bool keeper_due(struct keeper *keeper, int64_t at_us)
{
    if (keeper_now(keeper) >= at_us)
        return true;
    keeper->wake_us = MIN(keeper->wake_us, at_us);
    return false;
}

static inline bool keeper_paired(const struct keeper *keeper)
{
    const struct options *options = &keeper->config->options;

    return options->ha_listen || options->ha_peer || keeper->partner.guid;
}

static inline int64_t keeper_grace_us(const struct keeper *keeper)
{
    return keeper->config->options.ha_grace_ms * INT64_C(1000);
}

static inline int64_t keeper_patience_us(const struct keeper *keeper)
{
    return keeper->config->options.ha_standby_timeout_ms * INT64_C(1000);
}

/* The partner's word on our present session. */
static inline enum feed_state intake_state(const struct keeper *keeper)
{
    bool ours = keeper->intake.session && keeper->partner.fed_session == keeper->intake.session;

    return ours ? (enum feed_state)keeper->partner.feed_state : FEED_NONE;
}

/* The partner's database is of our lineage, and has seen a later term. */
static inline bool partner_in_later_term(const struct keeper *keeper)
{
    struct store_position own = store_position(keeper->store), other = keeper->partner.position;

    return keeper->connected && other.lineage == own.lineage && other.term > own.term;
}

void keeper_send(struct keeper *keeper, const struct frame *frame);

void feed_capture(struct keeper *keeper);              /* Keep changesets from now on. */
void feed_hear(struct keeper *keeper);                 /* A new notice is in keeper->partner. */
int64_t feed_deadline_us(const struct keeper *keeper); /* For the standby to be heard from. */
void feed_check_standby(struct keeper *keeper);        /* Lets a slow one go. */
void feed_step(struct keeper *keeper);
void feed_end(struct keeper *keeper, const char *why);
void feed_forget(struct keeper *keeper); /* Our rows are about to be changed by the partner. */
bool feed_may_answer(struct keeper *keeper, uint64_t sequence);
bool feed_is_level(const struct keeper *keeper); /* The partner holds all that we do. */

void intake_hear(struct keeper *keeper);
void intake_take(struct keeper *keeper, const struct frame *frame);
void intake_apply(struct keeper *keeper); /* The changesets that have arrived whole. */
void intake_step(struct keeper *keeper);
void intake_end(struct keeper *keeper); /* The lease runs on. */
bool intake_in_step(const struct keeper *keeper);

void timekeeping_open(struct keeper *keeper);
int64_t
timekeeping_resume(struct keeper *keeper); /* For the rows just loaded. Returns the epoch. */
int64_t timekeeping_steady_at_ms(const struct keeper *keeper);
void timekeeping_describe(const struct keeper *keeper, struct notice *notice);
void timekeeping_hear(struct keeper *keeper, bool first); /* The first notice on this link. */
void timekeeping_step(struct keeper *keeper);

void standing_configure(struct keeper *keeper);
void standing_see_policy(struct keeper *keeper, const struct subnet *subnet);
void standing_describe(const struct keeper *keeper, struct notice *notice);
void standing_step(struct keeper *keeper);
void standing_free(struct standing *standing);
