/* The subnet manager's core. It has no thread, clock, file or socket of its own, and never blocks:
 * the daemon runs it on libibumad, and tests on a device model with a virtual clock. One thread,
 * the owner, makes every call unless a comment says otherwise; no callback may call back in. */
#pragma once

#include "sqlsm/base/command.h"
#include "sqlsm/ha/messages.h"
#include "sqlsm/mad/transport.h"

struct sm;

/* Work for another thread: call run there, then sm_job_done on the owner's. */
struct sm_job {
    void (*run)(struct sm_job *job);
};

enum sm_milestone {
    SM_BECAME_MASTER,
    SM_BECAME_STANDBY,
    SM_SUBNET_UP,
    SM_SUBNET_SEEN,   /* With the option `observe`: a change that it has seen is stored. */
    SM_M_KEY_SETTLED, /* Every present port holds the configured M_Key. */
    SM_STOPPED,       /* After sm_stop, or when running once: nothing is left to do. */
    SM_FAILED,        /* It cannot run, and has logged why. */
};

struct sm_env {
    void *context;
    struct transport transport;
    int64_t (*now_us)(void *context);    /* Monotonic, above 0. Called from any thread. */
    int64_t (*now_at_ms)(void *context); /* The wall clock: for labels, never for durations. */
    void (*to_db_writer)(void *context, struct db_writer_request *request);
    void (*start_job)(void *context, struct sm_job *job); /* At most one runs at a time. */
    void (*reached)(void *context, enum sm_milestone milestone);
    uint64_t port_guid;
    uint8_t port; /* Its number; 0 on a switch. */
};

/* The M_Keys that ports may hold: the configured one first, then earlier ones. The caller has it
 * safely on disk before passing it in. */
enum { M_KEY_RING_SIZE = 8 };
struct m_key_ring {
    uint64_t keys[M_KEY_RING_SIZE];
    unsigned n;
    bool changing; /* keys[0] is new, and SM_M_KEY_SETTLED has not been reached with it. */
};

/* Keeps its own reference to the configuration. It starts at the first sm_step. */
NEVER_NULL struct sm *sm_new(const struct sm_env *env, const struct config *config,
                             const struct m_key_ring *keys);
/* One that reads the whole fabric once, with its LFTs, at observe_rate, and then reaches
 * SM_STOPPED with the result in sm_subnet. It starts from `stored` (NULL for nothing) as a real
 * start would, but sends no Set and decides nothing. It calls neither to_db_writer nor start_job.
 */
NEVER_NULL struct sm *sm_new_for_one_pass(const struct sm_env *env, const struct config *config,
                                          const struct m_key_ring *keys,
                                          const struct subnet *stored);
/* After that pass: only what a start would have read by the time that it decides. */
const struct subnet *sm_subnet_at_decision(const struct sm *sm);
struct port_ref sm_own_port(const struct sm *sm); /* Node 0 until it has been read. */
/* No job may be running, and no other thread may be inside the calls below. */
void sm_free(struct sm *sm);

/* LIDs from OpenSM's guid2lid. They count only for ports that have no stored LID. */
void sm_suggest_lid(struct sm *sm, uint64_t port_guid, unsigned lid);

/* Events. After a batch of them, call sm_step. */
void sm_receive(struct sm *sm, const struct mad *mad);
void sm_db_writer_event(struct sm *sm, const struct db_writer_event *event);
void sm_job_done(struct sm *sm, struct sm_job *job);
/* SIGHUP. If the options could not be read, `config` is NULL and `error` says why. */
void sm_reload(struct sm *sm, const struct config *config, const struct m_key_ring *keys,
               const char *error, int64_t uid);
/* This host's files have been read again for a COMMAND_RELOAD, which the caller sends next: to this
 * SM if it is master, else to the master. It puts no policy in force. `kind` is the one file that
 * counts; with DOCUMENT_KINDS all do, and so do this SM's own options and `keys`. */
void sm_files_reread(struct sm *sm, const struct config *config, const struct m_key_ring *keys,
                     enum document_kind kind);

/* Carries out a command, which it copies. Commands take effect in the order of these calls, each as
 * a change of its own. `done` may be NULL. Otherwise it is called exactly once, within
 * SM_COMMAND_LIMIT_S, from a later sm_step or from sm_free; the result lasts for that call. */
enum { SM_COMMAND_LIMIT_S = 60, SM_MAX_COMMANDS = 1024 };
typedef void sm_command_done(void *context, const struct command_result *result);
void sm_command(struct sm *sm, const struct command *command, sm_command_done *done, void *context);

/* SIGTERM: commits, hands over if a standby is ready, and reaches SM_STOPPED in bounded time. */
void sm_stop(struct sm *sm);

/* Does what is due, and returns the time by which it must be called again. */
int64_t sm_step(struct sm *sm);
size_t sm_smps_outstanding(const struct sm *sm); /* Sent, or waiting for the window. */

/* Every incoming MAD is for one thread. Polls and SA reads do not wait for the owner. */
enum sm_thread {
    SM_THREAD_OWNER,   /* sm_receive */
    SM_THREAD_POLL,    /* sm_answer_poll: a Get of SMInfo. */
    SM_THREAD_SA_READ, /* sm_queue_sa_read, then sm_answer_sa_read */
};
enum sm_thread sm_thread_for(const struct mad *mad);
/* Any thread may call these. Queueing never sends, and drops what does not fit. */
void sm_answer_poll(struct sm *sm, const struct mad *mad);
void sm_queue_sa_read(struct sm *sm, const struct mad *mad);
bool sm_answer_sa_read(struct sm *sm); /* One request; false if none was waiting. */

/* For status lines and tests. */
enum ib_sm_state sm_state(const struct sm *sm);
bool sm_settled(const struct sm *sm);                /* Only periodic work is left. */
const struct subnet *sm_subnet(const struct sm *sm); /* The live one; NULL on a standby. */
