/* Runs real subnet managers, each with its real database writer and database, against the device
 * model, on one thread and a virtual clock. Whatever cannot be done fails the test and prints the
 * log's end. SIM_LOG=1 in the environment prints the log as it is written, SIM_LOG=2 every level of
 * it, and SIM_LOG=3 every MAD and commit too. Databases go under SIM_DIR, or else /dev/shm.
 *
 *     static void a_restart_sends_no_set(void **state)
 *     {
 *         struct sim *sim = *state;
 *
 *         fabric_tree2(sim->fabric, 4, 2, 3);
 *         struct sim_sm *sm = sim_bring_up(sim, "host1", "lmc 1");
 *
 *         sim_mark(sim);
 *         sim_restart(sm);
 *         sim_settle(sim);
 *         assert_int_equal(sim->fabric->counters.all_sets, 0);
 *         sim_assert_healthy(sim);
 *     }
 *     ... const struct CMUnitTest tests[] = {sim_test(a_restart_sends_no_set)};
 */
#pragma once

#include "fabric/foreign.h"
#include "fabric/host.h"
#include "sqlsm/sm/sm.h"
#include "support/fault_vfs.h"
#include "support/test.h"

enum sim_life { SIM_DEAD, SIM_RUNNING, SIM_FROZEN };

enum sim_connection_state {
    SIM_CONNECTION_UP,
    SIM_CONNECTION_CLOSED,      /* Both ends see it close, and cannot connect again. */
    SIM_CONNECTION_STALLED,     /* Nobody is told, and all arrives once it is up again. */
    SIM_CONNECTION_FIRST_DEAF,  /* Stalled only towards the first SM, */
    SIM_CONNECTION_SECOND_DEAF, /* or the second. */
};

struct sim_file {
    char *path, *text;
    int64_t modified_at_ms;
};

/* One machine's daemon and files. It outlives the processes that run on it. */
struct sim_sm {
    struct sim *sim;
    struct device_port *port;
    char *db_path;
    struct fault_vfs *disk;                 /* For fault_vfs_plan; otherwise use sim_set_disk. */
    const struct embedded_file *migrations; /* For the next start; see store_open. */
    const char *vfs;                        /* For the next start; NULL for `disk`. */
    int64_t commit_us, job_us;   /* How long the disk and the worker take. Change at any time. */
    bool owner_stuck;            /* Only the owner thread stands still. */
    enum sim_life life;          /* SIM_DEAD too once it has stopped or failed by itself. */
    struct sm *core;             /* NULL while dead. */
    struct db_writer *db_writer; /* Likewise. */
    struct pair_state pair;      /* As last told to the core. */
    /* Since sim_mark. */
    unsigned reached[SM_FAILED + 1]; /* By enum sm_milestone. */
    unsigned commits;                /* Requests that held a change. */
    int64_t subnet_up_us;            /* The latest. */

    /* The harness's own. */
    ARRAY(struct sim_file) files;
    enum disk_fault disk_state;
    int64_t clock_error_ms;
    uint64_t power_cuts;
    struct m_key_ring keys;
    struct sim_sm *partner;
    struct process *process;
    struct store_reader *reader;
};

struct sim_line {
    int64_t at_us;
    const struct sim_sm *sm; /* NULL for the test's own remarks. */
    int level;               /* enum log_level */
    char *text;
};

struct sim {
    uint64_t seed;
    struct fabric *fabric;
    ARRAY(struct sim_sm *) sms;
    ARRAY(struct sim_line) log;
    int64_t marked_us;
    /* If set, takes a failure in place of cmocka, and does not return. */
    void (*failed)(struct sim *sim, const char *fault);
    void (*said_up)(void *context, struct sim_sm *sm); /* If set, at each SUBNET UP. */
    void *said_up_context;
    int verbosity;         /* As SIM_LOG. */
    int64_t connection_us; /* One way across the replication connection. */

    /* The harness's own. */
    size_t marked_line;
    enum sim_connection_state connection;
    char *directory, *answer;
    const struct sim_sm *speaker;
    char complaint[512];
};

/* One at a time, since it takes over the log. */
NEVER_NULL struct sim *sim_new(uint64_t seed);
void sim_free(struct sim *sim);
void sim_remove_directory(struct sim *sim); /* Only that, for a process about to end. */
/* *state is an empty sim. The test fails at its end if the fabric has counted a violation. */
int sim_setup(void **state);
int sim_teardown(void **state);
#define sim_test(test) cmocka_unit_test_setup_teardown(test, sim_setup, sim_teardown)

/* Setting up. `options` is the text of the configuration file, or NULL. The SM is not started. */
NEVER_NULL struct sim_sm *sim_add_sm(struct sim *sim, const char *device, const char *options);
NEVER_NULL struct sim_sm *sim_add_sm_on(struct sim *sim, struct device_port *port,
                                        const char *options);
void sim_pair(struct sim_sm *a, struct sim_sm *b); /* Sets the ha_ options; before they start. */
/* Adds an SM, starts it, settles and asserts that all is healthy. */
NEVER_NULL struct sim_sm *sim_bring_up(struct sim *sim, const char *device, const char *options);

/* Files are read at the next start or reload. NULL text removes one. */
void sim_set_options(struct sim_sm *sm, const char *text);
void sim_set_file(struct sim_sm *sm, const char *path, const char *text);
/* The file SIM_PARTITIONS, which partition_config_file names unless the options say otherwise. */
#define SIM_PARTITIONS "/etc/partitions.conf"
void sim_set_partitions(struct sim_sm *sm, const char *text);

/* Signals. None of them lets time pass. */
void sim_start(struct sim_sm *sm); /* If it cannot, it logs why and reaches SM_FAILED. */
void sim_kill(struct sim_sm *sm);
void sim_cut_power(struct sim_sm *sm); /* A kill that may lose what was not synced. */
void sim_restart(struct sim_sm *sm);   /* Kill, then start. */
void sim_stop(struct sim_sm *sm);      /* SIGTERM. */
void sim_reload(struct sim_sm *sm);
void sim_freeze(struct sim_sm *sm); /* The whole process; what it is sent waits. */
void sim_thaw(struct sim_sm *sm);   /* Also ends owner_stuck. */
void sim_set_disk(struct sim_sm *sm,
                  enum disk_fault fault); /* Up to DISK_FULL. It outlasts restarts. */
void sim_set_clock(struct sim_sm *sm, int64_t error_ms); /* The wall clock, less the true time. */
void sim_set_connection(struct sim *sim, enum sim_connection_state state);

/* A dead SM's database. */
void sim_remove_database(struct sim_sm *sm);
/* A dead or living SM's, to and from a file of this name in the sim's directory. */
void sim_back_up(struct sim_sm *sm, const char *name);
void sim_restore(struct sim_sm *sm, const char *name); /* Dead only. */

/* Time. */
int64_t sim_now_us(const struct sim *sim);
int64_t sim_now_at_ms(const struct sim *sim);
void sim_run(struct sim *sim, int64_t duration_us);
/* One event, unless none is due by then: for doing something at every step in turn. */
bool sim_step(struct sim *sim, int64_t until_us);
#define sim_run_until(sim, condition)                                                              \
    for (int64_t limit_us_ = sim_now_us(sim) + SECONDS(600); !(condition);)                        \
        if (!sim_step(sim, limit_us_))                                                             \
    sim_fail(sim, "never happened: %s", #condition)
/* Runs until, for a second and a half on end, every running SM has been settled, no SM has sent a
 * Set or committed, and no host has waited for an answer. It does not wait for a periodic sweep,
 * the scrub, or a takeover from an SM that is not the partner: use sim_run for those. */
void sim_settle(struct sim *sim);
bool sim_try_settle(struct sim *sim, int64_t limit_us);

/* Starts a new chapter: resets the fabric's counters and the SMs', and what sim_logged sees. */
void sim_mark(struct sim *sim);
unsigned sim_logged(const struct sim *sim, const char *text); /* Lines that contain it. */
PRINTF_LIKE(2, 3) void sim_remark(struct sim *sim, const char *format, ...); /* Into the log. */
PRINTF_LIKE(2, 3) _Noreturn void sim_fail(struct sim *sim, const char *format, ...);
struct sim_sm *sim_master(const struct sim *sim); /* NULL unless just one living SM says so. */

/* A host's request, run until it is answered or given up. */
const struct host_reply *sim_ask(struct sim *sim, const char *host,
                                 const struct host_request *request);
const struct host_reply *sim_path(struct sim *sim, const char *from, const char *to, unsigned pkey);
/* As a full member. These return the status; a join that fails is not tried again. */
int sim_join(struct sim *sim, const char *host, const char *mgid);
int sim_leave(struct sim *sim, const char *host, const char *mgid);

/* SQL on a read-only connection. The text has "|" between columns and "\n" between rows, nothing
 * for NULL, and lasts until the next query. */
PRINTF_LIKE(2, 3) const char *sim_sql(struct sim_sm *sm, const char *format, ...);
PRINTF_LIKE(2, 3) int64_t sim_sql_int(struct sim_sm *sm, const char *format, ...);
NEVER_NULL struct store_reader *sim_open_reader(struct sim_sm *sm); /* The caller closes it. */
/* Opening is slow, so a living SM keeps one reader to lend. Give it back before time passes. */
NEVER_NULL struct store_reader *sim_borrow_reader(struct sim_sm *sm);
void sim_return_reader(struct sim_sm *sm, struct store_reader *reader);

/* Checks return NULL, or the first fault in words. */
/* The views show the nodes, ports, cables, routes and P_Keys that the SM can reach and no others,
 * and each table block that it is certain of is on the device. */
const char *sim_check_rows(struct sim_sm *sm);
/* Every acknowledged join of a reachable host is in the rows, and multicast reaches each member. */
const char *sim_check_joins(struct sim_sm *sm);
const char *sim_check_copies(struct sim_sm *a, struct sim_sm *b); /* Every row, history too. */
const char *sim_check_violations(struct sim *sim);
/* One master, fabric_check, rows, joins, and no violation. */
const char *sim_check(struct sim *sim);
void sim_assert_passes(struct sim *sim, const char *fault);
#define sim_assert_healthy(sim) sim_assert_passes(sim, sim_check(sim))
