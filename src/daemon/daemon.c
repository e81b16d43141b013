/* The main thread takes signals and speaks to systemd. Files are read and written by another, so
 * that a stalled disk delays neither. */
#include "sqlsm/daemon/daemon.h"

#include "clock.h"
#include "engine.h"
#include "key_file.h"
#include "log_file.h"
#include "mailbox.h"
#include "process.h"
#include "reload.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/status.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum {
    STOP_LIMIT_S = 30, /* Then SIGALRM ends us: the database is safe at every instant. */
    OWNER_STALLED_US = 5000000,
};

struct errand {
    enum { RELOAD, SETTLE_KEY, ADMIT_GROUP, SERVE_REQUEST } kind;
    int64_t uid;
    uint64_t m_key;
    struct control_task *task;
    struct control_request *request;
    struct control_answer *answer;
};

struct daemon {
    struct daemon_parts parts;
    struct worker files;
    struct reloader reloader; /* The files thread's, once it runs. */
    struct mailbox milestones;
    int signals, bell;
    uint64_t port_guid;
    bool has_pid_file;
};

static void run_errand(void *context, void *item)
{
    struct daemon *daemon = context;
    struct reloader *reloader = &daemon->reloader;
    const struct errand *errand = item;
    char *error = NULL;

    switch (errand->kind) {
    case RELOAD:
        reload_for_signal(reloader, errand->uid);
        break;
    case SETTLE_KEY:
        if (key_file_settle(daemon->parts.config->options.db_file, &reloader->keys, errand->m_key,
                            &error))
            log_warn("%s; the next start will check every port's M_Key again", error);
        break;
    case ADMIT_GROUP:
        reload_admit_group(reloader, daemon->parts.config, &(struct command_result){0});
        break;
    case SERVE_REQUEST:
        reload_for_request(reloader, errand->request, errand->answer);
        control_files_read(errand->task);
        break;
    }
    free(error);
}

static void to_files(void *daemon, struct control_task *task, struct control_request *request,
                     struct control_answer *answer)
{
    mailbox_put(&((struct daemon *)daemon)->files.box,
                &(struct errand){SERVE_REQUEST, .task = task, .request = request, .answer = answer},
                NO_LIMIT);
}

static void to_core(void *daemon, const struct command *command, sm_command_done *done,
                    void *context)
{
    engine_command(((struct daemon *)daemon)->parts.engine, command, done, context);
}

static void to_db_writer(void *daemon, struct db_writer_request *request)
{
    engine_tell_db_writer(((struct daemon *)daemon)->parts.engine, request);
}

struct milestone {
    enum sm_milestone what;
    uint64_t m_key;
};

static void hear_milestone(void *context, enum sm_milestone what, uint64_t m_key)
{
    struct daemon *daemon = context;

    mailbox_add(&daemon->milestones, &(struct milestone){what, m_key}, NO_LIMIT);
    eventfd_write(daemon->bell, 1);
}

/* Returns 1 to go on, 0 after a clean stop, or a negative errno. */
static int take_milestones(struct daemon *daemon)
{
    static const char *const statuses[] = {
        [SM_BECAME_MASTER] = "Master, bringing the subnet up",
        [SM_BECAME_STANDBY] = "Standby",
        [SM_SUBNET_UP] = "Master, subnet up",
        [SM_SUBNET_SEEN] = "Observing",
    };
    eventfd_t rings;

    eventfd_read(daemon->bell, &rings);

    struct mail mail = mailbox_take(&daemon->milestones, 0);
    for (size_t i = 0; i < mail.n; i++) {
        const struct milestone *milestone = (struct milestone *)mail.items + i;

        if (milestone->what == SM_STOPPED || milestone->what == SM_FAILED)
            return milestone->what == SM_STOPPED ? 0 : -ECANCELED;
        if (milestone->what == SM_M_KEY_SETTLED)
            mailbox_put(&daemon->files.box, &(struct errand){SETTLE_KEY, .m_key = milestone->m_key},
                        NO_LIMIT);
        else
            sd_notifyf(0, "STATUS=%s", statuses[milestone->what]);
    }
    return 1;
}

static void take_signals(struct daemon *daemon, bool *stopping)
{
    struct signalfd_siginfo signal;

    while (read(daemon->signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGUSR1) {
            log_file_reopen(daemon->parts.log);
        } else if (signal.ssi_signo == SIGHUP) {
            log_info("SIGHUP from uid %u: reading the configuration", signal.ssi_uid);
            mailbox_put(&daemon->files.box, &(struct errand){RELOAD, .uid = signal.ssi_uid},
                        NO_LIMIT);
        } else if (!*stopping) {
            log_info("SIG%s from uid %u: stopping", sigabbrev_np((int)signal.ssi_signo),
                     signal.ssi_uid);
            sd_notify(0, "STOPPING=1");
            alarm(STOP_LIMIT_S);
            engine_ask_to_stop(daemon->parts.engine);
            *stopping = true;
        }
    }
}

static int serve(struct daemon *daemon)
{
    struct pollfd watch[] = {{daemon->signals, POLLIN, 0}, {daemon->bell, POLLIN, 0}};
    uint64_t watchdog_us;
    bool watched = sd_watchdog_enabled(0, &watchdog_us) > 0, stopping = false;
    int rc;

    mailbox_put(&daemon->files.box, &(struct errand){.kind = ADMIT_GROUP}, NO_LIMIT);
    control_start(daemon->parts.control,
                  &(struct control_env){daemon, to_core, to_db_writer, to_files,
                                        &daemon->parts.config->options, daemon->port_guid});
    worker_start(&daemon->files, "files", run_errand, daemon);
    sd_notify(0, "READY=1\nSTATUS=Discovering");
    while ((rc = take_milestones(daemon)) > 0) {
        if (watched &&
            clock_now_us(NULL) - engine_last_step_us(daemon->parts.engine) < OWNER_STALLED_US)
            sd_notify(0, "WATCHDOG=1");
        poll(watch, COUNT_OF(watch), watched ? (int)(watchdog_us / 4000) + 1 : -1);
        take_signals(daemon, &stopping);
    }
    alarm(STOP_LIMIT_S);
    control_stop(daemon->parts.control);
    worker_stop(&daemon->files);
    cow_release(daemon->reloader.taken);
    return rc;
}

/* Before any thread starts, so that each inherits the mask. */
static int catch_signals(void)
{
    static const int caught[] = {SIGHUP, SIGUSR1, SIGTERM, SIGINT};
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* The database and the port are taken first, so that a second daemon disturbs nothing of the
 * first's. */
static int start(struct daemon *daemon, char **error)
{
    const struct options *options = &daemon->parts.config->options;
    struct reloader *reloader = &daemon->reloader;
    struct status_file last_run;
    struct local_port port;
    int rc;

    log_info("sqlsmd %s starting on %s", SQLSM_VERSION, options->db_file);
    if (options->observe && (options->ha_listen || options->ha_peer)) {
        *error =
            xstrdup("an observer has no partner; leave out ha_listen and ha_peer until it manages");
        return -EINVAL;
    }
    status_file_read(options->db_file, &last_run);
    reloader->parts = &daemon->parts;
    if ((rc = local_port_choose(options->guid, last_run.guid, &port, error)) != 0 ||
        (rc = engine_open(daemon->parts.config, &port, control_hear_partner, daemon->parts.control,
                          &daemon->parts.engine, error)) != 0 ||
        (rc = key_file_read(options->db_file, &reloader->keys, error)) != 0 ||
        (rc = reload_use_m_key(reloader, options->m_key, error)) != 0 ||
        (rc = engine_take_port(daemon->parts.engine, error)) != 0 ||
        (options->pid_file && (rc = pid_file_write(options->pid_file, error)) != 0))
        return rc;
    daemon->has_pid_file = options->pid_file != NULL;
    daemon->port_guid = port.guid;
    log_file_claim(daemon->parts.log);
    engine_start(daemon->parts.engine, &reloader->keys, hear_milestone, daemon);
    return 0;
}

/* systemd would take the parent's exit for the service's end, and kill the child. */
static bool goes_into_background(const struct options *options)
{
    bool supervised = getenv("NOTIFY_SOCKET") != NULL;

    if (options->daemon && supervised)
        log_warn("daemon (-B) has no effect in a systemd service of Type=notify");
    return options->daemon && !supervised;
}

static int run_configured(struct daemon *daemon, char **error)
{
    const struct options *options = &daemon->parts.config->options;
    bool background = goes_into_background(options);
    int parent = background ? process_fork() : 0, rc;

    if (parent < 0) {
        *error = xasprintf("cannot go into the background: %s", strerror(-parent));
        return parent;
    }
    daemon->signals = catch_signals();
    daemon->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if ((rc = log_file_open(daemon->parts.log, options, error)) != 0)
        return rc;
    mailbox_init(&daemon->milestones, sizeof(struct milestone));
    daemon->parts.control = control_new();
    if ((rc = start(daemon, error)) != 0) {
        log_error("%s", *error);
    } else {
        if (background)
            process_detach(parent);
        mailbox_init(&daemon->files.box, sizeof(struct errand));
        if ((rc = serve(daemon)) != 0)
            *error = log_file_last_error(daemon->parts.log);
    }
    engine_close(daemon->parts.engine);
    control_free(daemon->parts.control);
    mailbox_destroy(&daemon->milestones);
    if (daemon->has_pid_file)
        unlink(options->pid_file);
    if (rc == 0)
        log_info("stopped");
    return rc;
}

int daemon_run(const struct flags *flags, char **error)
{
    struct daemon daemon = {.parts = {.flags = flags, .log = log_file_new()}};
    int rc = -EINVAL;

    if ((daemon.parts.config = flags_load_config(flags, getuid(), error)))
        rc = run_configured(&daemon, error);
    log_file_close(daemon.parts.log);
    cow_release(daemon.parts.config);
    return rc;
}
