/* The world of a test: its SMs, its time and its log. */
#include "sim/process.h"

#include "sqlsm/base/log.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define START_AT_MS INT64_C(1767225600000) /* 2026-01-01 */
#define LOOK_EVERY_US MILLISECONDS(50)
#define QUIET_US MILLISECONDS(1500) /* Longer than it takes a trap to be repeated. */
#define QUIET_WITHOUT_MASTER_US SECONDS(4)
enum { LINES_SHOWN = 60 };

void sim_print_line(const struct sim_line *line)
{
    fprintf(stderr, "%11.6f %-8s %s\n", (double)line->at_us / 1e6,
            line->sm ? line->sm->port->device->name : "*", line->text);
}

static void add_line(struct sim *sim, const struct sim_sm *sm, int level, const char *text)
{
    struct sim_line line = {sim_now_us(sim), sm, level, xstrdup(text)};

    array_push(&sim->log, line);
    if (sim->verbosity)
        sim_print_line(&line);
}

static void capture(void *context, enum log_level level, const void *site, const char *text)
{
    struct sim *sim = context;

    (void)site;
    add_line(sim, sim->speaker, level, text);
}

void sim_remark(struct sim *sim, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    add_line(sim, NULL, LEVEL_INFO, text);
}

void sim_fail(struct sim *sim, const char *format, ...)
{
    char fault[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fault, sizeof(fault), format, arguments);
    va_end(arguments);
    if (sim->failed)
        sim->failed(sim, fault);
    for (size_t i = sim->log.n - MIN(sim->log.n, LINES_SHOWN); i < sim->log.n; i++)
        if (!sim->verbosity)
            sim_print_line(&sim->log.items[i]);
    fail_msg("seed %" PRIu64 ", at %.6f s: %s", sim->seed, (double)sim_now_us(sim) / 1e6, fault);
    abort();
}

unsigned sim_logged(const struct sim *sim, const char *text)
{
    unsigned n = 0;

    for (size_t i = sim->marked_line; i < sim->log.n; i++)
        n += sim->log.items[i].sm && strstr(sim->log.items[i].text, text);
    return n;
}

struct sim *sim_new(uint64_t seed)
{
    struct sim *sim = xcalloc(1, sizeof(*sim));
    const char *verbosity = getenv("SIM_LOG"), *parent = getenv("SIM_DIR");

    sim->fabric = fabric_new(seed);
    sim->seed = seed;
    sim->connection_us = 50;
    sim->verbosity = verbosity ? (int)strtol(verbosity, NULL, 10) : 0;
    sim->directory = xasprintf("%s/sqlsm-sim-XXXXXX", parent ? parent : "/dev/shm");
    if (!mkdtemp(sim->directory))
        sim_fail(sim, "cannot create %s: %m", sim->directory);
    log_set_sink(capture, sim);
    log_set_level(sim->verbosity > 1 ? LEVEL_DEBUG : LEVEL_INFO);
    return sim;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

void sim_remove_directory(struct sim *sim)
{
    nftw(sim->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void free_sm(struct sim_sm *sm)
{
    for_each_item (file, &sm->files) {
        free(file->path);
        free(file->text);
    }
    array_free(&sm->files);
    fault_vfs_free(sm->disk);
    free(sm->db_path);
    free(sm);
}

void sim_free(struct sim *sim)
{
    for_each_item (sm, &sim->sms)
        sim_kill(*sm);
    log_set_sink(NULL, NULL);
    for_each_item (sm, &sim->sms)
        free_sm(*sm);
    for_each_item (line, &sim->log)
        free(line->text);
    array_free(&sim->sms);
    array_free(&sim->log);
    fabric_free(sim->fabric);
    sim_remove_directory(sim);
    free(sim->directory);
    free(sim->answer);
    free(sim);
}

int sim_setup(void **state)
{
    *state = sim_new(1);
    return 0;
}

int sim_teardown(void **state)
{
    const char *fault = sim_check_violations(*state);

    if (fault)
        fprintf(stderr, "%s\n", fault);
    sim_free(*state);
    return fault ? -1 : 0;
}

struct sim_sm *sim_add_sm_on(struct sim *sim, struct device_port *port, const char *options)
{
    struct sim_sm *sm = xcalloc(1, sizeof(*sm));

    *sm = (struct sim_sm){.sim = sim,
                          .port = port,
                          .db_path = xasprintf("%s/sm%zu.db", sim->directory, sim->sms.n + 1),
                          .disk = fault_vfs_new(sim->fabric->random + sim->sms.n),
                          .commit_us = MILLISECONDS(1),
                          .job_us = MILLISECONDS(2)};
    sim_set_options(sm, options);
    array_push(&sim->sms, sm);
    return sm;
}

struct sim_sm *sim_add_sm(struct sim *sim, const char *device, const char *options)
{
    return sim_add_sm_on(sim, fabric_end_port(sim->fabric, device), options);
}

void sim_pair(struct sim_sm *a, struct sim_sm *b)
{
    a->partner = b;
    b->partner = a;
}

struct sim_sm *sim_bring_up(struct sim *sim, const char *device, const char *options)
{
    struct sim_sm *sm = sim_add_sm(sim, device, options);

    sim_start(sm);
    sim_settle(sim);
    sim_assert_healthy(sim);
    return sm;
}

int64_t sim_now_us(const struct sim *sim)
{
    return sim->fabric->clock.now_us;
}

int64_t sim_now_at_ms(const struct sim *sim)
{
    return START_AT_MS + sim_now_us(sim) / 1000;
}

void sim_run(struct sim *sim, int64_t duration_us)
{
    clock_run(&sim->fabric->clock, duration_us);
}

bool sim_step(struct sim *sim, int64_t until_us)
{
    return clock_step(&sim->fabric->clock, until_us);
}

static bool is_master(const struct sim_sm *sm)
{
    return sm->life == SIM_RUNNING && sm_state(sm->core) == IB_SM_MASTER;
}

struct sim_sm *sim_master(const struct sim *sim)
{
    struct sim_sm *master = NULL;

    for_each_item (sm, &sim->sms) {
        if (is_master(*sm) && master)
            return NULL;
        if (is_master(*sm))
            master = *sm;
    }
    return master;
}

static bool has_waiting_host(const struct sim_sm *master)
{
    struct reach reach = fabric_reach(master->port);
    bool waiting = false;

    for_each_item (end, &reach.ends)
        waiting |= (*end)->host && host_is_waiting((*end)->host);
    reach_free(&reach);
    return waiting;
}

/* What an SM is still busy with, if anything. */
static const char *unfinished(const struct sim_sm *sm)
{
    if (sm->life != SIM_RUNNING || sm->owner_stuck)
        return NULL;
    if (!sm_settled(sm->core))
        return "a core has work left";
    if (!db_writer_settled(sm->db_writer) || process_has_work(sm->process))
        return "a database writer has work left";
    return is_master(sm) && has_waiting_host(sm) ? "a host waits for the SA" : NULL;
}

/* Returns NULL once settled, or else the last reason why not. */
static const char *settle(struct sim *sim, int64_t limit_us)
{
    int64_t end_us = sim_now_us(sim) + limit_us, quiet_since_us = sim_now_us(sim);
    unsigned long last_writes = sim->fabric->counters.all_sets;
    const char *reason = "there was too little time";

    while (sim_now_us(sim) < end_us) {
        const char *busy = NULL;
        bool has_master = false;

        sim_run(sim, LOOK_EVERY_US);
        unsigned long writes = sim->fabric->counters.all_sets;

        for_each_item (sm, &sim->sms) {
            busy = busy ? busy : unfinished(*sm);
            writes += (*sm)->commits;
            has_master |= is_master(*sm) && !(*sm)->owner_stuck;
        }
        if (busy || writes != last_writes) {
            reason = busy ? busy : "Sets or commits go on";
            quiet_since_us = sim_now_us(sim);
        }
        last_writes = writes;
        if (sim_now_us(sim) - quiet_since_us >= (has_master ? QUIET_US : QUIET_WITHOUT_MASTER_US))
            return NULL;
    }
    return reason;
}

bool sim_try_settle(struct sim *sim, int64_t limit_us)
{
    return !settle(sim, limit_us);
}

void sim_settle(struct sim *sim)
{
    const char *reason = settle(sim, SECONDS(120));

    if (reason)
        sim_fail(sim, "the subnet does not settle: %s", reason);
}

void sim_mark(struct sim *sim)
{
    fabric_reset_counters(sim->fabric);
    sim->marked_us = sim_now_us(sim);
    sim->marked_line = sim->log.n;
    for_each_item (sm, &sim->sms) {
        memset((*sm)->reached, 0, sizeof((*sm)->reached));
        (*sm)->commits = 0;
    }
}

static const struct host_reply *await(struct sim *sim, const struct host_reply *reply)
{
    sim_run_until(sim, reply->done);
    return reply;
}

const struct host_reply *sim_ask(struct sim *sim, const char *host,
                                 const struct host_request *request)
{
    return await(sim, host_ask(fabric_host(sim->fabric, host), request));
}

const struct host_reply *sim_path(struct sim *sim, const char *from, const char *to, unsigned pkey)
{
    return await(
        sim, host_ask_path(fabric_host(sim->fabric, from), fabric_end_port(sim->fabric, to), pkey));
}

static int await_group(struct sim *sim, const struct host_group *group)
{
    if (!group->busy)
        return HOST_NO_ANSWER; /* The port is not Active. */
    sim_run_until(sim, !group->busy);
    return group->status;
}

int sim_join(struct sim *sim, const char *host, const char *mgid)
{
    int status = await_group(sim, host_join(fabric_host(sim->fabric, host), mgid, 1));

    if (status != 0)
        host_give_up(fabric_host(sim->fabric, host), mgid);
    return status;
}

int sim_leave(struct sim *sim, const char *host, const char *mgid)
{
    return await_group(sim, host_leave(fabric_host(sim->fabric, host), mgid));
}
