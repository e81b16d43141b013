/* What the parts of the core share. Each part keeps its own state behind a pointer, and has a
 * header of its own. Everything here belongs to the owner thread. */
#pragma once

#include "sqlsm/mad/scheduler.h"
#include "sqlsm/mgr/outbox.h"
#include "sqlsm/sm/sm.h"

#define NEVER INT64_MAX
#define US_PER_MS INT64_C(1000)
#define US_PER_S INT64_C(1000000)

enum { SCHEDULER_SMPS = 1, SCHEDULER_POLLS, SCHEDULER_CONGESTION, SCHEDULER_REPORTS };

struct sm {
    struct sm_env env;
    const struct config *own_config; /* As last read from our files. */
    const struct config *config;     /* With the policy in force. */
    struct m_key_ring keys;
    unsigned likely_m_key; /* Which of them to try first on a port that we do not know. */
    enum ib_sm_state state;
    struct subnet *subnet; /* NULL until loaded, and on a standby. */
    struct port_ref self;  /* Node 0 until our own port has been read. */
    struct pair_state pair;
    int64_t now_us, now_at_ms; /* Monotonic, and steady (store/clock.h). Read once for each step. */
    _Atomic int64_t epoch_ms;  /* The second less the first. The SA's thread reads it too. */
    /* Master, and sure of it. While this is false no Set may leave, and no promise be made. */
    bool may_write;
    bool serving;    /* The SA answers. */
    bool step_again; /* One part may have given another something to do. */
    uint32_t round_number;
    const struct cow_map *suggested_lids;
    bool unrouted;      /* No engine could make the last plan. */
    bool reassign_lids; /* Asked for, and neither done yet nor overtaken by a time on standby. */
    uint64_t n_reads, n_sets; /* SMPs sent, retries included. */

    struct scheduler *smps;
    struct paths *paths;
    struct role *role;
    struct sweep *sweep;
    struct policy *policy;
    struct journal *journal;
    struct survey *survey;
    struct election *election;
    struct sminfo *sminfo;
    struct programmer *programmer;
    struct round *round;
    struct traps *traps;
    struct scrub *scrub;
    struct congestion *congestion;
    struct serve *serve;
    struct split *split;
};

/* Sends the keeper a request made from `request`. */
void sm_tell_keeper(struct sm *sm, struct keeper_request request);
