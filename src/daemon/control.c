#include "control.h"

#include "callers.h"
#include "clock.h"
#include "mailbox.h"
#include "sqlsm/base/collector.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/control/socket.h"
#include "sqlsm/ha/connection.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

/* A command that has found no master was not begun, so it is tried again through a takeover. */
enum { MASTERLESS_US = 3000000, RETRY_US = 100000, PASSWD_ENTRY_SIZE = 16384 };

struct control_task {
    LIST_ENTRY(control_task) link;
    struct control *control;
    enum { AT_FILES, AT_CORE, AT_PARTNER, RESTING } state;
    struct caller *caller; /* NULL if the partner asks. */
    uint64_t ticket;
    struct control_request request;
    struct control_answer answer;
    struct command_result reloaded; /* The policy's answer, during CONTROL_OWN_OPTIONS. */
    int64_t patient_until_us;
    struct event *rest;
};

struct letter {
    enum { TASK_IS_BACK, PARTNER_SAYS, STOP } kind;
    struct control_task *task;
    struct db_writer_event event;
};

struct control {
    struct control_env env;
    enum { NEW, RUNNING, STOPPING, STOPPED } state;
    struct mailbox letters;
    int bell;
    struct event_base *base;
    struct event *ringing;
    struct callers *callers; /* NULL if there is no socket. */
    pthread_t thread;
    LIST_HEAD(, control_task) tasks;
    size_t n_for_partner;
    uint64_t last_ticket;
};

static void post(struct control *control, const struct letter *letter)
{
    mailbox_add(&control->letters, letter, NO_LIMIT);
    eventfd_write(control->bell, 1);
}

static void send_message(struct control *control, enum db_writer_verb verb, uint64_t ticket,
                         const struct blob *message)
{
    struct db_writer_request *request = xcalloc(1, sizeof(*request));

    *request = (struct db_writer_request){.verb = verb, .ticket = ticket, .message = message};
    control->env.to_db_writer(control->env.context, request);
}

static struct control_task *task_new(struct control *control, struct caller *caller)
{
    struct control_task *task = xcalloc(1, sizeof(*task));

    task->control = control;
    task->caller = caller;
    control->n_for_partner += !caller;
    LIST_INSERT_HEAD(&control->tasks, task, link);
    return task;
}

static void finish(struct control_task *task)
{
    struct control *control = task->control;

    if (task->caller)
        callers_answer(task->caller, &task->answer);
    else if (control->state != STOPPED)
        send_message(control, DB_WRITER_REPLY, task->ticket, control_answer_encode(&task->answer));
    control->n_for_partner -= !task->caller;
    LIST_REMOVE(task, link);
    if (task->rest)
        event_free(task->rest);
    command_free(&task->request.command);
    control_answer_free(&task->answer);
    free(task);
}

static void fail(struct control_task *task, enum command_outcome outcome, const char *why)
{
    control_answer_free(&task->answer);
    command_refuse(&task->answer.result, outcome,
                   outcome == COMMAND_IN_DOUBT
                       ? "%s, so it is not known whether the change was made; it is whole or "
                         "absent, and `smq log` shows which"
                       : "%s; nothing was changed",
                   why);
    finish(task);
}

/* The core */

static void core_answers(void *context, const struct command_result *result)
{
    struct control_task *task = context;

    task->answer.result = *result;
    task->answer.result.unconfirmed = (__typeof__(result->unconfirmed)){0};
    for_each_item (port, &result->unconfirmed)
        array_push(&task->answer.result.unconfirmed, *port);
    post(task->control, &(struct letter){TASK_IS_BACK, .task = task});
}

static void ask_core(struct control_task *task)
{
    const struct control_env *env = &task->control->env;

    if (task->control->state != RUNNING) {
        fail(task, COMMAND_UNAVAILABLE, "sqlsmd is stopping");
        return;
    }
    control_answer_free(&task->answer);
    task->state = AT_CORE;
    task->patient_until_us =
        task->patient_until_us ? task->patient_until_us : clock_now_us(NULL) + MASTERLESS_US;
    env->to_core(env->context, &task->request.command, core_answers, task);
}

static void try_again(evutil_socket_t fd, short what, void *task)
{
    (void)fd, (void)what;
    ask_core(task);
}

static void found_no_master(struct control_task *task, const char *why)
{
    if (task->control->state != RUNNING || clock_now_us(NULL) >= task->patient_until_us) {
        fail(task, COMMAND_NOT_MASTER, why);
        return;
    }
    task->state = RESTING;
    task->rest = task->rest ? task->rest : evtimer_new(task->control->base, try_again, task);
    evtimer_add(task->rest, &(struct timeval){.tv_usec = RETRY_US});
}

/* This SM's own options, after a reload */

static void take_answer(struct control_task *task)
{
    const struct control_env *env = &task->control->env;
    enum command_outcome outcome = task->answer.result.outcome;

    if (!task->request.has_own_options || task->control->state != RUNNING ||
        (outcome != COMMAND_DONE && outcome != COMMAND_UNCONFIRMED)) {
        finish(task);
        return;
    }
    task->reloaded = task->answer.result;
    task->answer.result = (struct command_result){0};
    task->request.ask = CONTROL_OWN_OPTIONS;
    task->state = AT_FILES;
    env->to_files(env->context, task, &task->request, &task->answer);
}

/* The policy is in force, whatever has become of the options. */
static void conclude_own_options(struct control_task *task)
{
    struct command_result second = task->answer.result, *result = &task->answer.result;

    *result = task->reloaded;
    if (task->state == AT_FILES) {
        result->outcome = COMMAND_UNCONFIRMED;
        text_append(result->text, sizeof(result->text),
                    "; but not all of this SM's own options are taken up: %s",
                    *second.text ? second.text : "sqlsmd is stopping");
    } else if (second.outcome == COMMAND_DONE || second.outcome == COMMAND_NOT_MASTER) {
        text_append(result->text, sizeof(result->text), "; took up this SM's own options");
    } else if (result->outcome == COMMAND_DONE) {
        result->outcome = COMMAND_UNCONFIRMED;
        text_append(result->text, sizeof(result->text),
                    "; but the fabric has not confirmed this SM's own options");
        for_each_item (port, &second.unconfirmed)
            array_push(&result->unconfirmed, *port);
    }
    command_result_free(&second);
    finish(task);
}

/* The partner */

static void ask_partner(struct control_task *task)
{
    struct control *control = task->control;
    struct control_request passed_on = task->request;

    passed_on.command.who.via_guid = control->env.port_guid;
    if (!task->ticket)
        log_info("passing on `%s` from uid %" PRId64 " to the partner",
                 command_verb_name(passed_on.command.verb), passed_on.command.who.uid);
    task->state = AT_PARTNER;
    task->ticket = ++control->last_ticket;
    send_message(control, DB_WRITER_ASK, task->ticket,
                 control_request_encode(&passed_on, CONTROL_FROM_PARTNER));
}

static void take_reply(struct control_task *task, int result, const struct blob *reply)
{
    control_answer_free(&task->answer);
    if (result == 0 && !control_answer_decode(reply->bytes, reply->size, &task->answer))
        fail(task, COMMAND_IN_DOUBT, "the master's answer cannot be read");
    else if (result == -ENXIO || task->answer.result.outcome == COMMAND_NOT_MASTER)
        found_no_master(task, "neither this SM nor its partner is master: see `smq status`");
    else if (result == 0)
        take_answer(task);
    else if (result == -ENOTCONN)
        found_no_master(task, "this SM is not master, and its connection to its partner is down: "
                              "give the command on the master's host");
    else if (result == -EPROTONOSUPPORT)
        fail(task, COMMAND_UNAVAILABLE,
             "the master runs an older release, which takes no commands: finish the upgrade");
    else if (result == -EMSGSIZE)
        fail(task, COMMAND_UNAVAILABLE,
             "these files are too large to send to the master: reload them on its host");
    else
        fail(task, COMMAND_IN_DOUBT, "the connection to the master was lost before it answered");
}

static void take_question(struct control *control, uint64_t ticket, const struct blob *question)
{
    struct control_task *task = task_new(control, NULL);
    char *exposure = connection_key_exposure(control->env.options);

    task->ticket = ticket;
    if (exposure) {
        char *why = xasprintf("on the master's host, %s", exposure);

        log_error("refused a command from the partner: %s", exposure);
        fail(task, COMMAND_UNAVAILABLE, why);
        free(why);
    } else if (control->n_for_partner > CALLERS_AT_ONCE) {
        fail(task, COMMAND_UNAVAILABLE, "the master has too many commands from its standby");
    } else if (control_request_decode(question->bytes, question->size, CONTROL_FROM_PARTNER,
                                      &task->request, &task->answer.result)) {
        ask_core(task);
    } else {
        finish(task);
    }
    free(exposure);
}

static struct control_task *task_at_partner(const struct control *control, uint64_t ticket)
{
    struct control_task *task = LIST_FIRST(&control->tasks);

    while (task && (task->state != AT_PARTNER || task->ticket != ticket))
        task = LIST_NEXT(task, link);
    return task;
}

static void hear_partner(struct control *control, const struct db_writer_event *event)
{
    struct control_task *task =
        event->news == DB_WRITER_REPLIED ? task_at_partner(control, event->ticket) : NULL;

    if (event->news == DB_WRITER_ASKED && control->state != STOPPED)
        take_question(control, event->ticket, event->message);
    if (task)
        take_reply(task, event->result, event->message);
    db_writer_event_drop(event);
}

/* A request's way */

/* The signal's work has been done by now. The command only asked how the policy took it. */
static void conclude_sighup(struct control_task *task)
{
    struct command_result *result = &task->answer.result;

    if (result->outcome == COMMAND_NOT_MASTER)
        command_refuse(result, COMMAND_DONE,
                       "read the configuration again; as this SM is not master, the policy in "
                       "force stays, and `smctl reload` would send it these files");
    else if (result->outcome == COMMAND_DONE)
        command_refuse(result, COMMAND_DONE, "reloaded; this host's files are in force");
    else if (result->outcome != COMMAND_INVALID)
        command_refuse(
            result, COMMAND_DONE,
            "read the configuration again; the fabric has not confirmed it: see `smq status`");
    finish(task);
}

static bool has_files(const struct command *command)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (command->files[kind])
            return true;
    return false;
}

static void take_back(struct control_task *task)
{
    const struct options *options = task->control->env.options;
    enum command_outcome outcome = task->answer.result.outcome;

    if (task->request.ask == CONTROL_OWN_OPTIONS &&
        (task->state == AT_CORE || outcome != COMMAND_DONE || task->control->state != RUNNING))
        conclude_own_options(task);
    else if (task->state == AT_FILES && outcome == COMMAND_DONE &&
             has_files(&task->request.command))
        ask_core(task);
    else if (task->state == AT_CORE && task->request.ask == CONTROL_SIGHUP)
        conclude_sighup(task);
    else if (outcome != COMMAND_NOT_MASTER || !task->caller)
        take_answer(task);
    else if ((options->ha_listen || options->ha_peer) && task->control->state == RUNNING)
        ask_partner(task);
    else
        found_no_master(task, "this SM is not master: see `smq status`");
}

static void name_asker(struct command_origin *who, uid_t uid)
{
    char room[PASSWD_ENTRY_SIZE];
    struct passwd entry, *found = NULL;

    getpwuid_r(uid, &entry, room, sizeof(room), &found);
    who->uid = uid;
    snprintf(who->user, sizeof(who->user), "%s", found ? found->pw_name : "");
}

static void take_request(void *context, struct caller *caller, uid_t uid, const void *text,
                         size_t size)
{
    struct control *control = context;
    struct control_task *task = task_new(control, caller);
    struct control_request *request = &task->request;

    if (!control_request_decode(text, size, CONTROL_FROM_CLIENT, request, &task->answer.result)) {
        log_warn("refused a request from uid %u: %s", uid, task->answer.result.text);
        finish(task);
        return;
    }
    if (caller_is_collector(caller) && !is_collector_drain(&request->command)) {
        log_warn("refused `%s` from uid %u, which may only drain bad cables",
                 command_verb_name(request->command.verb), uid);
        fail(task, COMMAND_UNAVAILABLE,
             "the collector's user may only drain bad cables, unless it is in control_group");
        return;
    }
    name_asker(&request->command.who, uid);
    if (request->command.verb == COMMAND_RELOAD && control->state == RUNNING)
        control->env.to_files(control->env.context, task, request, &task->answer);
    else
        ask_core(task);
}

/* The thread */

static void read_letters(evutil_socket_t fd, short what, void *context)
{
    struct control *control = context;
    eventfd_t rings;

    (void)fd, (void)what;
    eventfd_read(control->bell, &rings);

    struct mail mail = mailbox_take(&control->letters, 0);
    for (size_t i = 0; i < mail.n; i++) {
        const struct letter *letter = (struct letter *)mail.items + i;

        if (letter->kind == TASK_IS_BACK)
            take_back(letter->task);
        else if (letter->kind == PARTNER_SAYS)
            hear_partner(control, &letter->event);
        else
            control->state = STOPPING;
    }
}

static void *run(void *argument)
{
    struct control *control = argument;

    while (control->state == RUNNING)
        event_base_loop(control->base, EVLOOP_ONCE);
    callers_stop(control->callers);
    return NULL;
}

struct control *control_new(void)
{
    struct control *control = xcalloc(1, sizeof(*control));

    mailbox_init(&control->letters, sizeof(struct letter));
    control->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return control;
}

/* The unit's ExecReload cannot know where the options put the database. */
static void link_for_unit(const char *db_file)
{
    const char *folder = getenv("RUNTIME_DIRECTORY");
    char *path = control_socket_path(db_file), *target = realpath(path, NULL);

    if (folder && target && getenv("NOTIFY_SOCKET")) {
        char *link = xasprintf("%.*s/sqlsm.db.sock", (int)strcspn(folder, ":"), folder);

        unlink(link);
        if (symlink(target, link) != 0)
            log_warn("cannot make %s: %s; `systemctl reload` will fail", link, strerror(errno));
        free(link);
    }
    free(target);
    free(path);
}

void control_start(struct control *control, const struct control_env *env)
{
    const char *db_file = env->options->db_file;

    if (!(control->base = event_base_new())) {
        log_error("cannot serve %s.sock: %s", db_file, strerror(errno));
        return;
    }
    control->env = *env;
    control->state = RUNNING;
    control->ringing =
        event_new(control->base, control->bell, EV_READ | EV_PERSIST, read_letters, control);
    event_add(control->ringing, NULL);
    int rc = callers_open(control->base, db_file, take_request, control, &control->callers);

    if (rc == 0)
        link_for_unit(db_file);
    else
        log_error("cannot make the socket %s.sock: %s; smctl and `systemctl reload` will not work "
                  "on this host until a restart",
                  db_file, strerror(-rc));
    thread_start(&control->thread, "control", run, control);
}

static uid_t find_user(const char *name)
{
    char room[PASSWD_ENTRY_SIZE];
    struct passwd entry, *found = NULL;

    getpwnam_r(name, &entry, room, sizeof(room), &found);
    return found ? found->pw_uid : CONTROL_NO_USER;
}

char *control_admit(struct control *control, const char *name, const char *collector)
{
    if (!control->callers)
        return NULL;
    const char *db_file = control->env.options->db_file;
    gid_t group;
    char *error = control_group_find(name, db_file, &group);
    int rc = callers_admit(control->callers, group, find_user(collector));

    if (!error && name && rc != 0)
        error =
            xasprintf("cannot open %s.sock to control_group %s: %s; make sqlsmd's user a member",
                      db_file, name, strerror(-rc));
    return error;
}

void control_files_read(struct control_task *task)
{
    post(task->control, &(struct letter){TASK_IS_BACK, .task = task});
}

void control_hear_partner(void *control, const struct db_writer_event *event)
{
    post(control, &(struct letter){PARTNER_SAYS, .event = *event});
}

void control_stop(struct control *control)
{
    if (!control->base)
        return;
    post(control, &(struct letter){.kind = STOP});
    pthread_join(control->thread, NULL);
}

void control_free(struct control *control)
{
    control->state = STOPPED;
    read_letters(control->bell, 0, control);
    for (struct control_task *task = LIST_FIRST(&control->tasks), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        fail(task, task->state == AT_PARTNER ? COMMAND_IN_DOUBT : COMMAND_UNAVAILABLE,
             task->state == AT_PARTNER ? "this standby stopped before the master answered"
                                       : "sqlsmd is stopping");
    }
    callers_close(control->callers);
    if (control->base) {
        event_free(control->ringing);
        event_base_free(control->base);
    }
    mailbox_destroy(&control->letters);
    close(control->bell);
    free(control);
}
