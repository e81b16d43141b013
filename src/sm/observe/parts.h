/* Shared by the observer's files. */
#pragma once

#include "../io/smp.h"
#include "observer.h"
#include "sqlsm/mad/read_only.h"
#include "sqlsm/mgr/findings.h"

/* The states of a pass are in their order. */
enum observer_state {
    OBSERVER_RESTING,
    OBSERVER_READING_OWN_PORT,
    OBSERVER_LOADING,
    OBSERVER_CHECKING,
    OBSERVER_WALKING,
    OBSERVER_READING_ROUTES,
    OBSERVER_ASKING_SMS,
    OBSERVER_ASKING_SA,
    OBSERVER_JUDGING,
    OBSERVER_STOPPING,
    OBSERVER_STOPPED,
};

/* What is read of a node besides its ports, the most urgent first. */
enum subject {
    SUBJECT_LFT,
    SUBJECT_DESCRIPTION,
    SUBJECT_PKEY,
    SUBJECT_MFT,
    SUBJECT_VLARB,
    SUBJECT_SL2VL,
    SUBJECTS
};

enum urgency { NOT_DUE, DUE_FOR_SCRUB, DUE_NOW, URGENCIES };

struct cursor {
    uint8_t urgency;
    bool again;  /* It was asked for anew when half read. */
    bool failed; /* The last reading got no answer. */
    uint16_t port;
    uint32_t block;
};

struct cursors {
    struct cursor of[SUBJECTS];
};

/* tables.c */
struct table_reader {
    ARRAY(struct cursors) nodes; /* By id. */
    size_t n_due[SUBJECTS][URGENCIES];
    int64_t scrub_at_us[SUBJECTS]; /* 0 while its scrub is under way. */
    enum subject subject, scrub_turn;
    enum urgency urgency;
    node_id next;
    size_t n_reads;
    unsigned failures_in_a_row;
    bool is_catching_up;
};

struct backoff {
    int64_t due_us, wait_us;
};

/* groups.c */
struct groups {
    const struct cow_map *gathered;
    const char *gap; /* What the SA has not told us, or NULL. */
    int64_t due_us;
    unsigned n_silences;
    bool has_answered, key_proven;
    struct backoff trust; /* Of asking with the SA_Key. */
};

/* judge.c */
struct judge {
    struct sm_job job;
    const struct subnet *subnet; /* The job's; NULL unless it runs. */
    struct findings findings;
    const struct cow_map *suspects; /* When each finding will count, if it lasts. */
    int64_t due_us;                 /* The soonest of those that do not yet. */
};

struct observer {
    /* observer.c */
    enum observer_state state;
    struct read_only gate;
    const struct subnet *stored, *at_decision; /* For a single pass. */
    int64_t due_us, pass_began_us, walk_due_us;
    struct backoff own_port, silent_nodes;
    bool walked;     /* In this pass. */
    bool has_walked; /* Since the start. */
    unsigned n_judgements;
    uint64_t n_reads_before_pass;
    struct db_writer_status status;

    bool walk_wanted; /* Raised by any part that has seen a change. */
    size_t n_reads;   /* Outstanding, of the check or the queries. */

    /* check.c */
    uint32_t n_checks;

    /* queries.c */
    struct scheduler *queries;
    uint8_t own_node_info[IB_NODE_INFO_SIZE];
    enum { OWN_PORT_UP, OWN_PORT_DOWN, OWN_PORT_SILENT } own_link;

    /* record.c */
    const struct subnet *recorded;
    char *link_news, *announcement;
    bool has_announced;

    struct table_reader tables;
    struct groups groups;
    struct judge judge;
};

/* Doubles the wait, from first_us up to most_us. */
static inline void back_off(struct backoff *backoff, int64_t now_us, int64_t first_us,
                            int64_t most_us)
{
    backoff->wait_us = MIN(MAX(2 * backoff->wait_us, first_us), most_us);
    backoff->due_us = now_us + backoff->wait_us;
}

/* Less what the queries, which have a scheduler of their own, can send in a second. */
static inline unsigned observer_smp_rate(const struct sm *sm)
{
    enum { QUERIES_A_SECOND = 6 };
    unsigned rate = sm->own_config->options.observe_rate;

    return rate > QUERIES_A_SECOND ? rate - QUERIES_A_SECOND : MIN(rate, 1u);
}

/* check.c: raises walk_wanted at the first difference from the subnet. */
void check_start(struct sm *sm);

/* tables.c */
void tables_want_all(struct sm *sm, enum subject subject);
void tables_want_changed(struct sm *sm, const struct subnet *before); /* After a walk. */
void tables_interrupt(struct sm *sm);                                 /* sm->smps was cancelled. */
bool tables_are_due(const struct sm *sm, enum subject last);          /* The scrub aside. */
void tables_step(struct sm *sm, enum subject last, bool may_scrub);
bool tables_read_own_keys(struct sm *sm); /* False once they have been read. */
void tables_list_unread(const struct sm *sm, struct findings *findings);

/* queries.c */
NEVER_NULL struct scheduler *queries_scheduler_new(struct sm *sm);
void queries_read_own_port(struct sm *sm);
void queries_ask_sms(struct sm *sm);
const struct known_sm *queries_master(const struct subnet *subnet); /* NULL if none answered. */

/* groups.c */
void groups_ask_sa(struct sm *sm);
void groups_compose(const struct sm *sm, const struct mad_request *request,
                    struct ib_address *address, void *packet);

/* judge.c */
void judge_start(struct sm *sm);
void judge_conclude(struct sm *sm); /* Once its job is done. */

/* record.c: commits what has been read since the last call. Returns whether anything had changed
 * in the fabric's cables, ports or routes. */
bool record_commit(struct sm *sm);
