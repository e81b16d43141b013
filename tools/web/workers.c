#include "workers.h"

#include "sqlsm/base/log.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct workers {
    struct event_base *base;
    struct event *child_ended;
    TAILQ_HEAD(, work) waiting, running;
};

static void set_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0 && most < limit.rlim_cur)
        setrlimit(resource, &(struct rlimit){most, most});
}

static rlim_t inherited_data_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    unsigned long pages = 0;

    if (file && fscanf(file, "%*u %*u %*u %*u %*u %lu", &pages) != 1)
        pages = 0;
    if (file)
        fclose(file);
    return pages * (rlim_t)sysconf(_SC_PAGESIZE);
}

static _Noreturn void be_worker(struct work *work, const sigset_t *mask)
{
    unsigned kept = (unsigned)fileno(work->reply->body);
    rlim_t bytes = (rlim_t)work->limits->mebibytes << 20;

    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_SETMASK, mask, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Or a connection that the server closes would stay open. */
    for (unsigned fd = STDERR_FILENO + 1; fd < kept; fd++)
        close((int)fd);
    closefrom((int)kept + 1);
    set_limit(RLIMIT_DATA, inherited_data_bytes() + bytes);
    set_limit(RLIMIT_FSIZE, bytes); /* Of the reply, and of each of SQLite's temporary files. */
    set_limit(RLIMIT_CORE, 0);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + work->limits->niceness);
    work->run(work->context);
    _exit(reply_save(work->reply) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void time_out(evutil_socket_t fd, short what, void *context)
{
    struct work *work = context;

    (void)fd, (void)what;
    work->timed_out = true;
    kill(work->pid, SIGKILL);
}

static void start(struct workers *pool, struct work *work)
{
    sigset_t all, before;

    /* libevent's signal handlers must not run in the worker. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    work->pid = fork();
    if (work->pid == 0)
        be_worker(work, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (work->pid < 0) {
        log_error("cannot start a worker: %m");
        work->done(work->context, WORK_FAILED);
        return;
    }
    work->timed_out = false;
    work->deadline = evtimer_new(pool->base, time_out, work);
    evtimer_add(work->deadline, &(struct timeval){.tv_sec = work->limits->seconds});
    TAILQ_INSERT_TAIL(&pool->running, work, link);
}

static bool has_place(const struct workers *pool, const struct work *work)
{
    unsigned of_kind = 0, of_owner = 0;

    for (const struct work *other = TAILQ_FIRST(&pool->running); other;
         other = TAILQ_NEXT(other, link)) {
        of_kind += other->limits == work->limits;
        of_owner += other->limits == work->limits && strcmp(other->owner, work->owner) == 0;
    }
    return of_kind < work->limits->at_once && of_owner < work->limits->at_once_for_owner;
}

static struct work *next_turn(const struct workers *pool)
{
    struct work *best = NULL;

    for (struct work *work = TAILQ_FIRST(&pool->waiting); work; work = TAILQ_NEXT(work, link))
        if ((!best || work->rank < best->rank) && has_place(pool, work))
            best = work;
    return best;
}

static bool is_same_queue(const struct work *a, const struct work *b)
{
    return a->limits == b->limits && strcmp(a->owner, b->owner) == 0 &&
           strcmp(a->source, b->source) == 0;
}

static void start_waiting(struct workers *pool)
{
    for (struct work *work; (work = next_turn(pool));) {
        TAILQ_REMOVE(&pool->waiting, work, link);
        /* The rest of its queue moves up, but stays behind the first of any other queue. */
        for (struct work *other = TAILQ_FIRST(&pool->waiting); other;
             other = TAILQ_NEXT(other, link))
            other->rank -= other->rank > 1 && is_same_queue(other, work);
        if (work->is_still_wanted(work->context))
            start(pool, work);
        else
            work->done(work->context, WORK_SKIPPED);
    }
}

static void finish(struct workers *pool, struct work *work, enum work_outcome outcome)
{
    TAILQ_REMOVE(&pool->running, work, link);
    event_free(work->deadline);
    work->done(work->context, outcome);
}

static void reap(evutil_socket_t signal_number, short what, void *context)
{
    struct workers *pool = context;
    int status;

    (void)signal_number, (void)what;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct work *work = TAILQ_FIRST(&pool->running);

        while (work && work->pid != pid)
            work = TAILQ_NEXT(work, link);
        if (!work)
            continue;
        if (status == 0 && reply_load(work->reply))
            finish(pool, work, WORK_DONE);
        else
            finish(pool, work, work->timed_out ? WORK_TIMED_OUT : WORK_FAILED);
    }
    start_waiting(pool);
}

static void shorten_longest_queue(struct workers *pool)
{
    struct work *last = NULL;
    size_t n = 0;

    for (struct work *work = TAILQ_FIRST(&pool->waiting); work; work = TAILQ_NEXT(work, link), n++)
        if (!last || work->rank >= last->rank)
            last = work;
    if (n <= MOST_WAITING)
        return;
    TAILQ_REMOVE(&pool->waiting, last, link);
    last->done(last->context, WORK_SKIPPED);
}

void workers_submit(struct workers *pool, struct work *work)
{
    if (has_place(pool, work)) {
        start(pool, work);
        return;
    }
    work->rank = 0;
    for (const struct work *other = TAILQ_FIRST(&pool->waiting); other;
         other = TAILQ_NEXT(other, link))
        work->rank += is_same_queue(other, work);
    TAILQ_INSERT_TAIL(&pool->waiting, work, link);
    shorten_longest_queue(pool);
}

struct workers *workers_new(struct event_base *base)
{
    struct workers *pool = xcalloc(1, sizeof(*pool));

    pool->base = base;
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->running);
    pool->child_ended = evsignal_new(base, SIGCHLD, reap, pool);
    evsignal_add(pool->child_ended, NULL);
    return pool;
}

void workers_free(struct workers *pool)
{
    for (struct work *work; (work = TAILQ_FIRST(&pool->waiting));) {
        TAILQ_REMOVE(&pool->waiting, work, link);
        work->done(work->context, WORK_SKIPPED);
    }
    for (struct work *work; (work = TAILQ_FIRST(&pool->running));) {
        kill(work->pid, SIGKILL);
        waitpid(work->pid, NULL, 0);
        finish(pool, work, WORK_SKIPPED);
    }
    event_free(pool->child_ended);
    free(pool);
}
