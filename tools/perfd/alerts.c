#include "alerts.h"

#include "sqlsm/base/log.h"
#include "sqlsm/query/query.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    pid_t pid; /* And its process group; 0 for a free place. */
    int64_t alert, deadline_us;
};

struct alerts {
    struct counters *counters;
    const char *db_file, *hook;
    struct run runs[HOOKS_AT_ONCE];
    ARRAY(int64_t) failed; /* Alerts that wait for alerts_retry. */
};

struct alerts *alerts_new(struct counters *counters, const char *db_file, const char *hook)
{
    struct alerts *alerts = xcalloc(1, sizeof(*alerts));

    *alerts = (struct alerts){.counters = counters, .db_file = db_file, .hook = hook};
    return alerts;
}

void alerts_free(struct alerts *alerts)
{
    if (!alerts)
        return;
    for (struct run *run = alerts->runs; run < alerts->runs + HOOKS_AT_ONCE; run++)
        if (run->pid && kill(-run->pid, SIGKILL) == 0)
            waitpid(run->pid, NULL, 0);
    array_free(&alerts->failed);
    free(alerts);
}

static int put_problem(void *context, sqlite3_stmt *problem, bool row)
{
    if (row)
        counters_put_problem(context, column_text(problem, 0), column_text(problem, 1),
                             column_text(problem, 2), column_text(problem, 3));
    return QUERY_OK;
}

bool alerts_look(struct alerts *alerts, int64_t now_at_ms)
{
    struct session session = {.db_file = alerts->db_file, .now_at_ms = now_at_ms};
    struct parameters none = {0};
    int rc = session_open(&session);

    counters_begin(alerts->counters);
    if (rc == QUERY_OK)
        rc = query_run(&session, "problems", "SELECT level, kind, subject, detail FROM problems",
                       &none, put_problem, alerts->counters);
    if (rc == QUERY_OK)
        counters_note_changes(alerts->counters, now_at_ms);
    else
        log_error("cannot look for problems: %s", session.error);
    session_close(&session);
    if (counters_commit(alerts->counters) == 0)
        return rc == QUERY_OK;
    log_error("cannot record alerts: %s", counters_error(alerts->counters));
    return false;
}

void alerts_retry(struct alerts *alerts)
{
    alerts->failed.n = 0;
}

/* `failure` is NULL if the hook succeeded. */
static void note_attempt(struct alerts *alerts, int64_t alert, const char *failure)
{
    bool noted = counters_note_attempt(alerts->counters, alert, !failure, HOOK_ATTEMPTS) == 0;

    if (failure)
        log_warn("the hook %s %s on alert %" PRId64 ", which gets %d attempts in all", alerts->hook,
                 failure, alert, HOOK_ATTEMPTS);
    if (!noted)
        log_error("cannot record alerts: %s", counters_error(alerts->counters));
    if (failure || !noted)
        array_push(&alerts->failed, alert);
}

static void reap(struct alerts *alerts, struct run *run, int64_t now_us)
{
    bool overdue = now_us >= run->deadline_us;
    char failure[64];
    int status = 0;

    if (overdue)
        kill(-run->pid, SIGKILL);
    if (waitpid(run->pid, &status, WNOHANG) == 0)
        return;
    if (WIFEXITED(status))
        snprintf(failure, sizeof(failure), "exited with %d", WEXITSTATUS(status));
    else if (overdue)
        snprintf(failure, sizeof(failure), "was killed after %d s", HOOK_TIMEOUT_S);
    else
        snprintf(failure, sizeof(failure), "died of signal %d", WTERMSIG(status));
    note_attempt(alerts, run->alert, status ? failure : NULL);
    run->pid = 0;
}

/* A file, not a pipe, so that a hook that does not read cannot block us. It inherits no other
 * descriptor: ours can send MADs. Returns 0 or an errno. */
static int spawn(const char *hook, const char *json, pid_t *pid)
{
    char *arguments[] = {(char *)hook, NULL};
    int input = memfd_create("alert", MFD_CLOEXEC), rc;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    if (input < 0)
        return errno;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    rc = pwrite(input, json, strlen(json), 0) < 0
             ? errno
             : posix_spawn(pid, hook, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    return rc;
}

static bool is_taken(const struct alerts *alerts, int64_t alert)
{
    for (size_t i = 0; i < HOOKS_AT_ONCE; i++)
        if (alerts->runs[i].pid && alerts->runs[i].alert == alert)
            return true;
    for_each_item (failed, &alerts->failed)
        if (*failed == alert)
            return true;
    return false;
}

/* Starts the next alert after *last. Returns false if there is none. */
static bool start_next(struct alerts *alerts, struct run *run, int64_t *last, int64_t now_us)
{
    char *json;

    while ((json = counters_next_alert(alerts->counters, *last, last)) && is_taken(alerts, *last))
        free(json);
    if (!json)
        return false;
    *run = (struct run){.alert = *last, .deadline_us = now_us + HOOK_TIMEOUT_S * INT64_C(1000000)};
    int rc = spawn(alerts->hook, json, &run->pid);

    if (rc != 0) {
        char *failure = xasprintf("could not be run (%s)", strerror(rc));

        run->pid = 0;
        note_attempt(alerts, *last, failure);
        free(failure);
    }
    free(json);
    return true;
}

bool alerts_step(struct alerts *alerts, int64_t now_us)
{
    struct run *end = alerts->runs + HOOKS_AT_ONCE;
    bool more = true, running = false;
    int64_t last = 0;

    for (struct run *run = alerts->runs; run < end; run++)
        if (run->pid)
            reap(alerts, run, now_us);
    for (struct run *run = alerts->runs; run < end; run++) {
        if (more && !run->pid)
            more = start_next(alerts, run, &last, now_us);
        running |= run->pid != 0;
    }
    return running;
}
