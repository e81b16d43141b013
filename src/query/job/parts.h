/* smq job replays the history of a period, and keeps count of the routes between a job's hosts.
 *   hosts.c    finds the adapters that a host list means;
 *   replay.c   reads the fabric as it was at the start, then change by change;
 *   ports.c    follows the job's own ports;
 *   routes.c   follows the routes between them, and walks again only those that a change may move;
 *   keys.c     follows their P_Keys;
 *   spells.c   writes down what held from when to when;
 *   queries/job_findings.sql puts that in words, beside the judgement of the cables.
 * A route is one host port's way to one LID of another host. */
#pragma once

#include "sqlsm/query/query.h"

/* The names are job_findings.sql's. What `count` and `total` hold follows each. */
enum spell_kind {
    SPELL_USED,        /* The job sends through the port. */
    SPELL_DEAD_END,    /* Routes that end at the port, or at the switch; all routes. */
    SPELL_UNKNOWN_LFT, /* Routes for which the switch's table is not known; all routes. */
    SPELL_OVERLOAD,    /* Percent of the link's rate that its routes ask for; those routes. */
    SPELL_CABLE_DOWN,  /* Routes that it had. */
    SPELL_PORT_DOWN,   /* A host's. */
    SPELL_REROUTE,     /* Routes that moved; all routes. */
    SPELL_CUT_OFF,     /* Hosts that it shares no key with; the other hosts. */
    SPELL_LACKS_KEY,   /* Hosts that hold the key; all hosts. */
    SPELL_LOST_KEY,    /* 1 if it is still a limited member. */
    SPELL_UNKNOWN_KEYS,
    SPELL_KINDS
};

struct spell {
    int64_t since; /* The change that began it; 0 while it does not hold. */
    struct port_ref at, peer;
    uint16_t pkey;
    int64_t count, total; /* When `count` was highest. */
};

/* The fabric. Ports are numbered through all nodes, and LFT blocks through all switches. */

struct shape {
    uint32_t first_port, first_block;
    uint8_t n_ports;
    bool is_switch;
};

struct port_state {
    struct port_ref peer;
    uint32_t mbps, losses;
    uint16_t lid;
    uint8_t lmc;
    bool seen, active;
};

struct state {
    struct port_state *ports;
    uint16_t *lft_top;            /* By node. */
    uint8_t (*lft)[IB_LFT_BLOCK]; /* Only blocks with a LID of the job are read. */
    bool *block_known;
};

enum row_kind { ROW_NODE, ROW_PORT, ROW_LFT, ROW_PKEYS }; /* As in job_rows.sql. */

struct edit {
    enum row_kind kind;
    node_id node;
    uint32_t number; /* Of the port or the block. */
};

/* The job. */

struct job_port {
    struct port_ref ref;
    uint32_t host;
    int64_t since, until;  /* The changes between which its adapter had the host's name. */
    struct port_state was; /* As its routes are counted; not active if they are not. */
    bool moves;            /* In this change it comes, goes, or gets another LID or cable. */
    struct spell down;
};

struct job {
    struct session *session;
    int64_t from, to, change;
    struct parameters period; /* For the queries. */

    ARRAY(struct job_port) ports; /* Those of a host are together. */
    uint32_t n_hosts;

    struct shape *shapes; /* By node. */
    uint32_t node_limit, n_ports, n_blocks, blocks_each;
    struct state before, after; /* The change. They differ only where `edits` say. */
    ARRAY(struct edit) edits;
    bool ports_moved;

    struct routes *routes;
    struct keys *keys;
    sqlite3_stmt *insert_spell;
    int rc;
};

static inline uint32_t job_port_index(const struct job *job, struct port_ref ref)
{
    return job->shapes[ref.node].first_port + ref.port;
}

/* Fills `ports`, and the tables job_adapter and job_stranger. */
int job_find_hosts(struct job *job, const char *hostlist);
/* Fills the table job_spell. */
int job_replay(struct job *job);

/* These take in a change, in this order. */
bool job_ports_mark(struct job *job); /* Whether any moves. */
void job_routes_follow(struct job *job);
void job_ports_settle(struct job *job);
void job_keys_follow(struct job *job);

/* What a port is after the change; not active if it is not the job's then. */
struct port_state job_port_now(const struct job *job, const struct job_port *port);

/* An `end` writes down the spells that last, and frees what `start` made. */
void job_routes_start(struct job *job);
void job_routes_end(struct job *job);
void job_keys_start(struct job *job);
void job_keys_end(struct job *job);
/* The table as it is stored, or NULL if it is not known. */
void job_keys_set(struct job *job, struct port_ref ref, const uint8_t *table, size_t size);

/* Begins, prolongs or ends a spell in this change. `now` is NULL if it does not hold. */
void spell_follow(struct job *job, enum spell_kind kind, struct spell *spell,
                  const struct spell *now);
void spell_moment(struct job *job, enum spell_kind kind, struct spell within_change);
/* Runs a bound INSERT; a failure is kept in `rc`. */
void job_insert(struct job *job, sqlite3_stmt *insert);
