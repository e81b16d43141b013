#include "lookup.h"

#include "sqlsm/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { ASK_AGAIN_US = 5000000, ANSWER_POLL_US = 10000 };

/* Whichever of the asker and the thread lets go last frees it. */
struct question {
    atomic_int holders;
    char *host, *port;
    int code;
    struct addrinfo *answer;
};

struct lookup {
    char *option, *text, *host, *port;
    bool is_name, failing;
    struct question *question;
    int64_t ask_us;
    struct addrinfo *addresses;
    const struct addrinfo *next;
};

static int resolve(const char *host, const char *port, int flags, struct addrinfo **out)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};

    return getaddrinfo(host, port, &hints, out);
}

static void let_go(struct question *question)
{
    if (!question || atomic_fetch_sub(&question->holders, 1) > 1)
        return;
    if (question->answer)
        freeaddrinfo(question->answer);
    free(question->host);
    free(question->port);
    free(question);
}

static void *answer_question(void *argument)
{
    struct question *question = argument;

    question->code = resolve(question->host, question->port, 0, &question->answer);
    let_go(question);
    return NULL;
}

int lookup_new(const char *option, const char *text, struct lookup **out, char **error)
{
    const char *host = text, *colon = strrchr(text, ':');
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;

    if (port < 1 || port > UINT16_MAX || *end != '\0' || colon == host) {
        *error = xasprintf("%s %s: expected ADDR:PORT, with a port from 1 to 65535", option, text);
        return -EINVAL;
    }
    int brackets = host[0] == '[' && colon[-1] == ']';
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    lookup->option = xstrdup(option);
    lookup->text = xstrdup(text);
    lookup->host = xasprintf("%.*s", (int)(colon - host) - 2 * brackets, host + brackets);
    lookup->port = xasprintf("%ld", port);
    lookup->is_name = resolve(lookup->host, lookup->port, AI_NUMERICHOST, &lookup->addresses) != 0;
    *out = lookup;
    return 0;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    let_go(lookup->question);
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    free(lookup->option);
    free(lookup->text);
    free(lookup->host);
    free(lookup->port);
    free(lookup);
}

static void take_answer(struct lookup *lookup, int code, struct addrinfo *answer)
{
    if (code != 0 && !lookup->failing)
        log_warn("cannot look up %s %s: %s; %s", lookup->option, lookup->text, gai_strerror(code),
                 lookup->addresses ? "its last address is still used"
                                   : "the pair cannot use it until a later lookup succeeds");
    lookup->failing = code != 0;
    if (code != 0)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    lookup->next = lookup->addresses = answer;
}

static void ask(struct lookup *lookup)
{
    struct question *question = xcalloc(1, sizeof(*question));
    pthread_t thread;

    question->host = xstrdup(lookup->host);
    question->port = xstrdup(lookup->port);
    question->code = EAI_AGAIN;
    atomic_init(&question->holders, 2);
    lookup->question = question;
    if (pthread_create(&thread, NULL, answer_question, question) == 0)
        pthread_detach(thread);
    else
        atomic_store(&question->holders, 1);
}

int64_t lookup_refresh(struct lookup *lookup, int64_t now_us)
{
    struct question *question = lookup->question;

    if (!lookup->is_name)
        return INT64_MAX;
    if (question && atomic_load(&question->holders) == 1) {
        take_answer(lookup, question->code, question->answer);
        question->answer = NULL;
        let_go(question);
        lookup->question = NULL;
        lookup->ask_us = now_us + ASK_AGAIN_US;
    } else if (!question && now_us >= lookup->ask_us) {
        ask(lookup);
    }
    return lookup->question ? now_us + ANSWER_POLL_US : lookup->ask_us;
}

void lookup_wait(struct lookup *lookup)
{
    struct addrinfo *answer = NULL;

    if (!lookup->is_name)
        return;
    int code = resolve(lookup->host, lookup->port, 0, &answer);

    take_answer(lookup, code, answer);
}

const struct addrinfo *lookup_next_address(struct lookup *lookup)
{
    const struct addrinfo *address = lookup->next ? lookup->next : lookup->addresses;

    lookup->next = address ? address->ai_next : NULL;
    return address;
}

const char *lookup_text(const struct lookup *lookup)
{
    return lookup->text;
}
