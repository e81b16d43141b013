/* What the layers of the core share. Each part keeps the rest of its state behind a pointer.
 *   (1) The layers are, from the bottom: io, elect, serve, program, discover, round, watch, role,
 *       command, observe.
 *       One includes only those below it, and reports upward by result or callback.
 *   (2) Everything belongs to the owner thread, unless its comment names another.
 *   (3) Each field below has one writer, under whose name it stands.
 *   (4) A part's _step does what is due, and returns when it next has work, or NEVER. Its _reset
 *       and _interrupt come after its requests have been cancelled. */
#pragma once

#include "sqlsm/mad/scheduler.h"
#include "sqlsm/mgr/outbox.h"
#include "sqlsm/sm/sm.h"

#define NEVER INT64_MAX
#define US_PER_MS INT64_C(1000)
#define US_PER_S INT64_C(1000000)
/* Well below the time in which a standby can give up on us and write. */
#define LEASE_US (450 * US_PER_MS)

enum {
    SCHEDULER_SMPS = 1,
    SCHEDULER_POLLS,
    SCHEDULER_CONGESTION,
    SCHEDULER_REPORTS,
    SCHEDULER_QUERIES
};

struct sm {
    /* sm.c */
    struct sm_env env;
    const struct config *own_config; /* As last read from our files. */
    const struct cow_map *suggested_lids;
    bool observes; /* Another SM manages the subnet, so what is stored is no promise of ours. */
    int64_t now_us, now_at_ms; /* Monotonic, and steady (store/clock.h). Read once for each step. */
    _Atomic int64_t epoch_ms;  /* The second less the first. The SA's thread reads it too. */

    /* io/smp.c */
    struct m_key_ring keys;
    unsigned likely_m_key;    /* Which of them to try first on a port that we do not know. */
    uint64_t n_reads, n_sets; /* SMPs sent, retries included. */

    /* program */
    const struct smp_sets *smp_sets;

    /* discover */
    struct port_ref self; /* Node 0 until our own port has been read. */

    /* round */
    const struct config *config; /* With the policy in force. */
    uint32_t round_number;
    bool unrouted; /* No engine could make the last plan. */

    /* role */
    struct subnet *subnet; /* NULL until loaded, and on a standby. Any layer may edit it. */
    enum ib_sm_state state;
    struct pair_state pair;
    /* Master, and sure of it. While this is false no Set may leave, and no promise be made. */
    bool may_write;
    int64_t awake_us; /* When the owner last ran. */

    bool step_again; /* Raised by any part that may have given another something to do. */

    const struct smp_hooks *smp_hooks;
    struct scheduler *smps;
    struct paths *paths;
    struct journal *journal;
    struct sminfo *sminfo;
    struct election *election;
    struct serve *serve;
    struct split *split;
    struct programmer *programmer;
    struct congestion *congestion;
    struct discovery *discovery;
    struct policy *policy;
    struct round *round;
    struct traps *traps;
    struct sweep *sweep;
    struct scrub *scrub;
    struct notes *notes;
    struct role *role;
    struct commands *commands;
    struct observer *observer; /* If not NULL, it drives in place of the role. */
};

/* Check it as a Set leaves: after a longer pause, a standby may have taken over. */
static inline bool sm_lease_is_fresh(const struct sm *sm)
{
    return sm->may_write && sm->env.now_us(sm->env.context) - sm->awake_us <= LEASE_US;
}

/* Sends the database writer a request made from `request`. */
static inline void sm_tell_db_writer(struct sm *sm, struct db_writer_request request)
{
    struct db_writer_request *copy = xcalloc(1, sizeof(*copy));

    *copy = request;
    sm->env.to_db_writer(sm->env.context, copy);
}
