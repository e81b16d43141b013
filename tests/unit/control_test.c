/* The control thread on a real socket, with the test as the core and the database writer. */
#include "../../src/daemon/callers.h"
#include "../../src/daemon/control.h"
#include "sqlsm/base/collector.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/client/client.h"
#include "sqlsm/control/socket.h"
#include "support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { PATIENCE_S = 60, OWN_GUID = 0x77, DAEMON_UID = 61001, USER_UID = 61002 };
enum { READERS = 61001, OPERATORS = 61003, OTHERS = 61004 };

#define SWEEP "{\"verb\":\"sweep\"}\n"

static struct rig {
    char folder[32], *db_file, *socket, *key_file;
    struct options options;
    struct control *control;

    pthread_mutex_t lock; /* For the rest. */
    enum command_outcome outcome;
    int partner_result; /* 1 for no reply at all. */
    unsigned n_commands, n_asked;
    struct command last;
    const struct blob *sent;
} rig;

static void to_core(void *context, const struct command *command, sm_command_done *done, void *task)
{
    struct command_result result = {.change = 7, .text = "so be it"};

    (void)context;
    pthread_mutex_lock(&rig.lock);
    command_free(&rig.last);
    rig.last = command_copy(command);
    rig.n_commands++;
    result.outcome = rig.outcome;
    pthread_mutex_unlock(&rig.lock);
    if (result.outcome == COMMAND_UNCONFIRMED)
        array_push(&result.unconfirmed, (struct command_port){5, 1, "n\xff/1", "it is full"});
    done(task, &result);
    command_result_free(&result);
}

static void to_db_writer(void *context, struct db_writer_request *request)
{
    const struct control_answer answer = {.result = {.change = 9, .text = "by the master"}};

    (void)context;
    pthread_mutex_lock(&rig.lock);
    cow_replace(&rig.sent, cow_retain(request->message));
    rig.n_asked++;
    if (request->verb == DB_WRITER_ASK && rig.partner_result <= 0)
        control_hear_partner(
            rig.control,
            &(struct db_writer_event){
                .news = DB_WRITER_REPLIED,
                .ticket = request->ticket,
                .result = rig.partner_result,
                .message = rig.partner_result ? NULL : control_answer_encode(&answer)});
    pthread_mutex_unlock(&rig.lock);
    db_writer_request_free(request);
}

static void start(void)
{
    rig.control = control_new();
    control_start(rig.control,
                  &(struct control_env){NULL, to_core, to_db_writer, NULL, &rig.options, OWN_GUID});
}

static void stop(void)
{
    control_stop(rig.control);
    control_free(rig.control);
}

static void play(enum command_outcome outcome, int partner_result)
{
    pthread_mutex_lock(&rig.lock);
    rig.outcome = outcome;
    rig.partner_result = partner_result;
    pthread_mutex_unlock(&rig.lock);
}

static void await_messages(unsigned n)
{
    for (unsigned waited_ms = 0, seen = 0; seen < n; waited_ms++) {
        assert_true(waited_ms < PATIENCE_S * 1000);
        usleep(1000);
        pthread_mutex_lock(&rig.lock);
        seen = rig.n_asked;
        pthread_mutex_unlock(&rig.lock);
    }
}

/* The name is far longer than a socket's address. */
static int setup(void **state)
{
    (void)state;
    rig = (struct rig){.folder = "/tmp/sqlsm-control-XXXXXX", .lock = PTHREAD_MUTEX_INITIALIZER};
    assert_non_null(mkdtemp(rig.folder));
    rig.db_file = xasprintf("%s/%0200d.db", rig.folder, 0);
    rig.socket = control_socket_path(rig.db_file);
    rig.key_file = xasprintf("%s/key", rig.folder);
    close(creat(rig.db_file, 0640));
    close(creat(rig.key_file, 0600));
    rig.options = (struct options){
        .db_file = rig.db_file, .ha_peer = "127.0.0.1:1", .ha_key_file = rig.key_file};
    start();
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    stop();
    unlink(rig.db_file);
    unlink(rig.key_file);
    assert_int_equal(rmdir(rig.folder), 0); /* Nothing else is left. */
    free(rig.db_file);
    free(rig.socket);
    free(rig.key_file);
    command_free(&rig.last);
    cow_release(rig.sent);
    return 0;
}

static int call(const char *text)
{
    int fd = control_socket_connect(rig.db_file, PATIENCE_S);

    assert_true(fd >= 0);
    send(fd, text, strlen(text), MSG_NOSIGNAL);
    return fd;
}

static void expect_answer(int fd, const char *outcome, const char *words)
{
    char line[4096] = "", *field = xasprintf("\"outcome\":\"%s\"", outcome);

    assert_true(recv(fd, line, sizeof(line) - 1, 0) > 0);
    if (!strstr(line, field) || !strstr(line, words))
        fail_msg("expected %s and \"%s\" in %s", outcome, words, line);
    free(field);
    close(fd);
}

static void the_largest_command_arrives_whole_with_who_asked(void **state)
{
    struct client client = {.db_file = rig.db_file,
                            .command = {.who = {.uid = 4242, .user = "mallory", .login = "ann"},
                                        .why = "tab\there \xff",
                                        .partition = {.name = "t1", .pkey = 0x10}}};

    (void)state;
    for (uint64_t i = 0; i < COMMAND_MAX_MEMBERS; i++)
        array_push(&client.command.partition.members,
                   (struct command_member){~i, MEMBER_LIMITED, true});
    play(COMMAND_UNCONFIRMED, 0);
    assert_int_equal(client_submit(&client), CLIENT_FAILED);
    assert_int_equal(client.result.change, 7);
    assert_int_equal(client.result.unconfirmed.n, 1);
    assert_string_equal(client.result.unconfirmed.items->label, "n\\xff/1");
    assert_int_equal(rig.last.who.uid, geteuid());
    assert_string_not_equal(rig.last.who.user, "mallory");
    assert_string_equal(rig.last.who.login, "ann");
    assert_string_equal(rig.last.why, "tab\\x09here \\xff");
    assert_int_equal(rig.last.partition.members.n, COMMAND_MAX_MEMBERS);
    assert_true(rig.last.partition.members.items[COMMAND_MAX_MEMBERS - 1].guid ==
                ~UINT64_C(0xffff));
    assert_int_equal(rig.last.partition.members.items->membership, MEMBER_LIMITED);
    client_close(&client);
}

static void a_malformed_request_never_reaches_the_core(void **state)
{
    static const char *const requests[] = {
        "\n",
        "GET / HTTP/1.0\n",
        "[]\n",
        "{}\n",
        "{\"verb\":\"explode\"}\n",
        "{\"verb\":\"sweep\",\"verb\":\"handover\"}\n",
        "{\"verb\":\"sweep\",\"dry_run\":true}\n",
        "{\"verb\":\"sweep\",\"who\":{\"uid\":0}}\n",
        "{\"verb\":\"reload\",\"files\":{}}\n",
        "{\"verb\":\"reload\",\"kind\":\"passwords\"}\n",
        "{\"verb\":\"drain\",\"node\":\"0x1\",\"port\":257}\n",
        "{\"verb\":\"partition remove\"}\n",
        "{\"verb\":\"partition remove\",\"partition\":{\"name\":\"t\",\"members\":[]}}\n",
        "{\"verb\":\"partition add\",\"partition\":{\"name\":\"t\",\"pkey\":65537}}\n",
        "{\"verb\":\"partition add\",\"partition\":{\"members\":[{\"guid\":\"n1\"}]}}\n",
    };
    char *huge = memset(xcalloc(2, CONTROL_REQUEST_LIMIT), '[', 2 * CONTROL_REQUEST_LIMIT - 1);
    int cut_short = call("{\"verb\":\"sweep\"}");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        expect_answer(call(requests[i]), "invalid", "malformed");
    expect_answer(call(huge), "invalid", "4 MiB");
    memcpy(huge + 100000, "\n", 2);
    expect_answer(call(huge), "invalid", "depth");
    shutdown(cut_short, SHUT_WR);
    expect_answer(cut_short, "invalid", "newline");
    assert_int_equal(rig.n_commands, 0);
    close(call(SWEEP)); /* It does not wait for its answer. */
    expect_answer(call(SWEEP), "done", "so be it");
    free(huge);
}

/* One test for both, as each takes seconds. */
static void neither_the_slow_nor_the_masterless_wait_for_ever(void **state)
{
    int slow[10];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        slow[i] = call("{");
    expect_answer(call(SWEEP), "done", "so be it");
    play(COMMAND_NOT_MASTER, -ENOTCONN);
    int masterless = call(SWEEP);

    expect_answer(masterless, "not_master", "is down");
    assert_true(rig.n_asked > 1);
    while (poll(&(struct pollfd){slow[0], POLLIN, 0}, 1, 200) == 0)
        send(slow[0], " ", 1, MSG_NOSIGNAL);
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        expect_answer(slow[i], "invalid", "5 s");
}

static void one_client_too_many_is_refused_and_a_stop_answers_the_rest(void **state)
{
    int waiting[CALLERS_AT_ONCE];

    (void)state;
    play(COMMAND_NOT_MASTER, 1);
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        waiting[i] = call(SWEEP);
    await_messages(CALLERS_AT_ONCE);
    expect_answer(call(SWEEP), "unavailable", "256 clients");
    stop();
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        expect_answer(waiting[i], "in_doubt", "not known whether");
    start();
}

static void a_standby_tells_what_became_of_a_command(void **state)
{
    (void)state;
    play(COMMAND_NOT_MASTER, 0);
    expect_answer(call("{\"verb\":\"sweep\",\"login\":\"ann\"}\n"), "done", "by the master");
    assert_non_null(strstr((const char *)rig.sent->bytes, "\"via\":\"0x0000000000000077\""));
    assert_non_null(strstr((const char *)rig.sent->bytes, "\"login\":\"ann\""));
    play(COMMAND_NOT_MASTER, -ECONNRESET);
    expect_answer(call(SWEEP), "in_doubt", "not known whether");
    assert_int_equal(rig.n_asked, 2); /* It may have been done, so it is not sent again. */
    play(COMMAND_NOT_MASTER, -EPROTONOSUPPORT);
    expect_answer(call(SWEEP), "unavailable", "older release");

    play(COMMAND_NOT_MASTER, -ENOTCONN);
    int through_takeover = call(SWEEP);

    await_messages(4);
    play(COMMAND_DONE, 0);
    expect_answer(through_takeover, "done", "so be it");
}

static const char *partner_asks(const struct control_request *request)
{
    unsigned before = rig.n_asked;

    control_hear_partner(rig.control,
                         &(struct db_writer_event){
                             .news = DB_WRITER_ASKED,
                             .message = control_request_encode(request, CONTROL_FROM_PARTNER)});
    await_messages(before + 1);
    return (const char *)rig.sent->bytes;
}

static void the_partner_is_obeyed_only_while_the_key_is_secret(void **state)
{
    struct control_request request = {.command = {.verb = COMMAND_RELOAD, .who = {1000, "bob"}}};
    struct document *file = document_new();

    (void)state;
    file->text = blob_new("# \xe9\0\r\n", 6);
    request.command.files[DOCUMENT_DRAIN] = file;
    assert_non_null(strstr(partner_asks(&request), "so be it"));
    assert_int_equal(rig.last.who.uid, 1000);
    assert_true(blob_equal(rig.last.files[DOCUMENT_DRAIN]->text, file->text));
    assert_null(rig.last.files[DOCUMENT_PARTITIONS]);

    play(COMMAND_NOT_MASTER, 0); /* It is not passed back. */
    assert_non_null(strstr(partner_asks(&request), "not_master"));
    chmod(rig.key_file, 0604);
    assert_non_null(strstr(partner_asks(&request), "read by every user"));
    assert_int_equal(chown(rig.key_file, (uid_t)-1, geteuid() ? getegid() : READERS), 0);
    chmod(rig.key_file, 0640);
    assert_non_null(strstr(partner_asks(&request), "read by its group"));
    assert_int_equal(rig.n_commands, 2);
    command_free(&request.command);
}

static void a_stale_socket_is_replaced_and_another_file_is_not(void **state)
{
    struct client client = {.db_file = rig.db_file, .command.verb = COMMAND_SWEEP};
    struct stat file;

    (void)state;
    stop();
    assert_int_equal(client_submit(&client), CLIENT_NO_DAEMON);
    close(creat(rig.socket, 0600));
    assert_int_equal(control_socket_listen(rig.db_file), -EEXIST);
    unlink(rig.socket);

    int mute = control_socket_listen(rig.db_file);

    client.patience_s = 1;
    assert_int_equal(client_submit(&client), CLIENT_FAILED);
    assert_int_equal(client.result.outcome, COMMAND_IN_DOUBT);
    close(mute);
    assert_int_equal(client_submit(&client), CLIENT_NO_DAEMON);
    start();
    client.patience_s = 0;
    assert_int_equal(client_submit(&client), CLIENT_DONE);
    assert_int_equal(stat(rig.socket, &file), 0);
    assert_int_equal(file.st_mode & ALLPERMS, 0600);
    client_close(&client);
}

/* Runs `act` as that user, in the readers' group and one more. */
static int as_user(uid_t uid, gid_t group, int act(void))
{
    int status = 0;
    pid_t child = fork();

    if (child == 0)
        _exit(setgroups(1, &group) || setgid(READERS) || setuid(uid) ? 99 : act());
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

enum { SERVED, SHUT_OUT, TURNED_AWAY };

static int try_request(const char *text)
{
    char line[1024] = "";
    int fd = control_socket_connect(rig.db_file, PATIENCE_S);

    if (fd < 0)
        return fd == -EACCES ? SHUT_OUT : -fd;
    send(fd, text, strlen(text), MSG_NOSIGNAL);
    recv(fd, line, sizeof(line) - 1, 0);
    return strstr(line, "so be it") ? SERVED : strstr(line, "control_group") ? TURNED_AWAY : 98;
}

static int try_sweep(void)
{
    return try_request(SWEEP);
}

static int share_with_operators(void)
{
    return -control_socket_share(rig.db_file, OPERATORS, CONTROL_NO_USER);
}

/* Linux does. qemu-user does not. */
static int tells_of_groups(void)
{
    int pair[2];
    socklen_t size = 0;

    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    getsockopt(pair[0], SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    return size != 0;
}

static void assert_not_admitted(const char *group, const char *words)
{
    char *error = control_admit(rig.control, group, "no such user");

    assert_non_null(strstr(error, words));
    assert_int_equal(as_user(USER_UID, OPERATORS, try_sweep), SHUT_OUT);
    free(error);
}

static void only_root_and_the_control_group_are_served(void **state)
{
    (void)state;
    if (geteuid() != 0 || !as_user(USER_UID, OPERATORS, tells_of_groups))
        skip();
    chmod(rig.folder, 0755);
    assert_int_equal(chown(rig.db_file, DAEMON_UID, READERS), 0);
    assert_int_equal(as_user(USER_UID, OPERATORS, try_sweep), SHUT_OUT);
    assert_null(control_admit(rig.control, "61003", "no such user"));
    assert_int_equal(as_user(USER_UID, OTHERS, try_sweep), SHUT_OUT);
    assert_int_equal(as_user(USER_UID, OPERATORS, try_sweep), SERVED);
    assert_int_equal(rig.last.who.uid, USER_UID);
    chmod(rig.socket, 0666);
    assert_int_equal(as_user(USER_UID, OTHERS, try_sweep), TURNED_AWAY);
    assert_not_admitted("61001", "those who read");
    assert_not_admitted("no such group", "no such group");

    /* As under the unit, whose user is not in the group. */
    assert_null(control_admit(rig.control, "61003", "no such user"));
    assert_int_equal(chown(rig.socket, DAEMON_UID, READERS) || chmod(rig.socket, 0600), 0);
    int shared = as_user(DAEMON_UID, READERS, share_with_operators);

    if (shared == EOPNOTSUPP)
        skip();
    assert_int_equal(shared, 0);
    assert_int_equal(as_user(USER_UID, OPERATORS, try_sweep), SERVED);
    assert_int_equal(as_user(USER_UID, OTHERS, try_sweep), SHUT_OUT);
    assert_null(control_admit(rig.control, NULL, "no such user"));
    assert_int_equal(as_user(USER_UID, OPERATORS, try_sweep), SHUT_OUT);
}

static struct command tried;

static int try_command(void)
{
    const struct blob *line =
        control_request_encode(&(struct control_request){.command = tried}, CONTROL_FROM_CLIENT);

    return try_request((const char *)line->bytes);
}

static int as_collector(uid_t uid, struct command command)
{
    tried = command;
    return as_user(uid, OTHERS, try_command);
}

static void the_collector_is_served_only_its_drains(void **state)
{
    const struct command drain = {.verb = COMMAND_DRAIN,
                                  .who.login = COLLECTOR_NAME,
                                  .why = COLLECTOR_REASON "errors",
                                  .node_guid = 5,
                                  .port = 3};
    struct command others[] = {drain, drain, drain, drain, drain, {.verb = COMMAND_RELOAD}};
    const struct passwd *nobody = getpwnam("nobody");

    (void)state;
    if (geteuid() != 0 || !nobody || !as_user(USER_UID, OPERATORS, tells_of_groups))
        skip();
    uid_t uid = nobody->pw_uid;

    chmod(rig.folder, 0755);
    assert_int_equal(as_collector(uid, drain), SHUT_OUT);
    assert_null(control_admit(rig.control, NULL, "nobody"));
    if (getxattr(rig.socket, "system.posix_acl_access", NULL, 0) < 0 && errno == EOPNOTSUPP)
        skip();
    assert_int_equal(as_collector(uid, drain), SERVED);
    assert_int_equal(as_collector(USER_UID, drain), SHUT_OUT);
    others[0].verb = COMMAND_DISABLE;
    others[1].port = 0;
    others[2].force = true;
    others[3].who.login[0] = '\0';
    others[4].why[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(as_collector(uid, others[i]), TURNED_AWAY);
    assert_int_equal(rig.n_commands, 1);

    assert_null(control_admit(rig.control, "61003", "nobody"));
    assert_int_equal(as_collector(uid, drain), SERVED);
    assert_int_equal(as_user(uid, OPERATORS, try_sweep), SERVED);
}

#define control_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        control_test(the_largest_command_arrives_whole_with_who_asked),
        control_test(a_malformed_request_never_reaches_the_core),
        control_test(neither_the_slow_nor_the_masterless_wait_for_ever),
        control_test(one_client_too_many_is_refused_and_a_stop_answers_the_rest),
        control_test(a_standby_tells_what_became_of_a_command),
        control_test(the_partner_is_obeyed_only_while_the_key_is_secret),
        control_test(a_stale_socket_is_replaced_and_another_file_is_not),
        control_test(only_root_and_the_control_group_are_served),
        control_test(the_collector_is_served_only_its_drains),
    };

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
