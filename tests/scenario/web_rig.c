#include "web_rig.h"

#include <arpa/inet.h>
#include <libgen.h>
#include <openssl/evp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 120 }; /* Only a failure takes that long. */

struct web web_start(const char *db_file, const char *flags)
{
    char *copy = xstrdup(db_file), *build = realpath(getenv("SQLSM_BUILD"), NULL);
    const char *folder = dirname(copy);
    char *log = xasprintf("%s/web.log", folder);
    char *command = xasprintf("cd '%s' && exec '%s/sqlsm-web' --db '%s' --listen 127.0.0.1:0 %s "
                              "2>>web.log",
                              folder, build, db_file, flags);
    struct web web = {0};

    fclose(fopen(log, "w"));
    if ((web.pid = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(EXIT_FAILURE);
    }
    for (unsigned tries = 0; !web.port; tries++) {
        char *text = read_whole_file(log);

        if (tries > 100 * PATIENCE_S || waitpid(web.pid, NULL, WNOHANG))
            fail_msg("sqlsm-web did not start: %s", text);
        if (strstr(text, "listening on") && strchr(strrchr(text, ':'), '\n'))
            web.port = (unsigned)strtoul(strrchr(text, ':') + 1, NULL, 10);
        free(text);
        usleep(10000);
    }
    free(command);
    free(log);
    free(build);
    free(copy);
    return web;
}

void web_stop(struct web *web)
{
    int status;

    kill(web->pid, SIGTERM);
    assert_int_equal(waitpid(web->pid, &status, 0), web->pid);
    assert_int_equal(status, 0);
}

const char *web_login(const char *credentials)
{
    static char header[256];
    uint8_t encoded[128];

    EVP_EncodeBlock(encoded, (const uint8_t *)credentials, (int)strlen(credentials));
    snprintf(header, sizeof(header), "Authorization: Basic %s\r\n", encoded);
    return header;
}

int web_connect(const struct web *web)
{
    struct sockaddr_in address = {AF_INET, htons(web->port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct timeval patience = {.tv_sec = PATIENCE_S};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}

int web_send(const struct web *web, const char *method, const char *path, const char *body)
{
    const char *headers = web->headers ? web->headers : "";
    char *json = xstrdup(body ? body : "");
    int fd = web_connect(web);

    for (char *at = json; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at == '`' ? '\'' : *at);
    dprintf(fd,
            "%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n%s%sContent-Length: %zu\r\n\r\n%s",
            method, path, web->host ? web->host : "127.0.0.1", headers,
            body && !strstr(headers, "Content-Type") ? "Content-Type: application/json\r\n" : "",
            strlen(json), json);
    free(json);
    return fd;
}

struct response web_receive(int socket)
{
    static char *text;
    static size_t capacity;
    FILE *stream = fdopen(socket, "r");

    assert_true(getdelim(&text, &capacity, '\0', stream) > 0);
    fclose(stream);
    char *gap = strstr(text, "\r\n\r\n");

    assert_non_null(gap);
    gap[2] = '\0';
    return (struct response){(int)strtol(text + strlen("HTTP/1.1 "), NULL, 10), text, gap + 4};
}

struct response web_get(const struct web *web, const char *path)
{
    return web_receive(web_send(web, "GET", path, NULL));
}

struct response web_post(const struct web *web, const char *path, const char *body)
{
    return web_receive(web_send(web, "POST", path, body));
}
