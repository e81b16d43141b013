/* One request on <db>.sock, and its answer. */
#include "parts.h"
#include "sqlsm/control/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 65536 };

static int fail_to_connect(struct client *client, int number)
{
    const char *db_file = client->db_file;

    if (number == EACCES)
        return client_fail(client, COMMAND_UNAVAILABLE,
                           "uid %u may not use %s.sock: it is for root, and for members of "
                           "sqlsmd's control_group who can also read the database",
                           geteuid(), db_file);
    if (number == EAGAIN)
        return client_fail(client, COMMAND_UNAVAILABLE,
                           "sqlsmd does not take calls on %s.sock; nothing was changed", db_file);
    if (number != ENOENT && number != ENOTDIR && number != ECONNREFUSED)
        return client_fail(client, COMMAND_UNAVAILABLE, "cannot connect to %s.sock: %s", db_file,
                           strerror(number));
    if (store_daemon_alive(db_file))
        client_fail(client, COMMAND_UNAVAILABLE,
                    "sqlsmd holds %s but takes no commands: it is starting or stopping, is of an "
                    "older release, or says in its log why it has no socket",
                    db_file);
    else
        client_fail(client, COMMAND_UNAVAILABLE, "sqlsmd is not running on %s", db_file);
    return CLIENT_NO_DAEMON;
}

static bool send_all(int fd, const struct blob *line)
{
    for (size_t sent = 0; sent < line->size;) {
        ssize_t n =
            TEMP_FAILURE_RETRY(send(fd, line->bytes + sent, line->size - sent, MSG_NOSIGNAL));

        if (n < 0)
            return false;
        sent += n;
    }
    return true;
}

/* Returns 0, or why there is no answer. */
static int receive(int fd, struct control_answer *answer)
{
    size_t size = 0, room = 0;
    char *text = NULL;
    ssize_t n;

    do {
        if (room - size < READ_SIZE)
            text = xrealloc(text, room = 2 * room + READ_SIZE);
        n = TEMP_FAILURE_RETRY(recv(fd, text + size, room - size, 0));
        size += MAX(n, 0);
    } while (n > 0 && text[size - 1] != '\n');
    int number = n < 0 ? errno : n == 0 ? ECONNRESET : 0;

    if (number == 0 && !control_answer_decode(text, size, answer))
        number = EBADMSG;
    free(text);
    return number;
}

static int fail_unanswered(struct client *client, int number, bool may_have_changed)
{
    const char *why = number == EAGAIN    ? "sqlsmd did not answer in time"
                      : number == EBADMSG ? "sqlsmd's answer cannot be read"
                                          : "sqlsmd ended before it answered";

    if (!may_have_changed)
        return client_fail(client, COMMAND_UNAVAILABLE, "%s; nothing was changed", why);
    return client_fail(client, COMMAND_IN_DOUBT,
                       "%s, so it is not known whether the change was made; it is whole or absent, "
                       "and `smq log` shows which",
                       why);
}

int client_ask(struct client *client, enum control_ask ask, unsigned kind,
               struct control_answer *answer)
{
    const struct control_request request = {.ask = ask, .kind = kind, .command = client->command};
    struct control_answer heard = {0};
    /* First, as the daemon gives a caller only so long. */
    const struct blob *line = control_request_encode(&request, CONTROL_FROM_CLIENT);
    int fd = control_socket_connect(client->db_file,
                                    client->patience_s ? client->patience_s : CLIENT_PATIENCE_S);

    command_result_free(&client->result);
    client->result = (struct command_result){0};
    if (answer)
        *answer = heard;
    if (fd < 0) {
        cow_release(line);
        return fail_to_connect(client, -fd);
    }
    control_socket_peer(fd, &client->daemon_uid, &client->daemon_gid);
    bool sent = send_all(fd, line);
    int number = receive(fd, &heard); /* A refusal may have come before all was sent. */

    close(fd);
    cow_release(line);
    if (number == 0) {
        client->result = heard.result;
        heard.result = (struct command_result){0};
    } else {
        fail_unanswered(client, number, sent && (ask == CONTROL_COMMAND || ask == CONTROL_SIGHUP));
    }
    if (answer)
        *answer = heard;
    else
        control_answer_free(&heard);
    return client->result.outcome == COMMAND_DONE ? CLIENT_DONE : CLIENT_FAILED;
}
