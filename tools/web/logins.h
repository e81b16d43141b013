/* Who a request is from. A password costs a slow hash, in a worker, and is then remembered.
 *
 * Guesses at one name are checked one at a time, and no number of wrong ones makes us refuse the
 * right password. While a name is being guessed at, its password is remembered only
 * for the connections that have already shown it: otherwise a quick answer would tell a guesser,
 * who need not wait for the slow ones, that it had hit. */
#pragma once

#include "workers.h"

/* Stands for a password and its line of the file, and is of no use outside this process. */
struct proof {
    uint8_t bytes[DIGEST_SIZE];
};

enum login_verdict {
    LOGIN_GOOD,
    LOGIN_ABSENT,
    LOGIN_BAD,
    LOGIN_UNCHECKED, /* The users file cannot be read, or the worker did not run. */
};

struct login_attempt {
    /* The caller sets these, which must last until `done`. */
    const char *authorization; /* The header, or NULL. */
    bool wants_token;
    const char *peer;
    struct proof *shown; /* The connection's, which is kept up here. */
    void *context;
    bool (*is_still_wanted)(void *context);
    /* It may be called at once, and may free the attempt. `login` is for LOGIN_GOOD. */
    void (*done)(void *context, enum login_verdict verdict, const struct login *login);

    /* Our own. */
    struct logins *logins;
    char *credentials; /* The name, a NUL, and the password. */
    struct user user;
    struct proof proof;
    struct reply reply;
    struct work work;
};

/* NULL if the file is bad or lists nobody; *error, which the caller frees, then says why. */
struct logins *logins_new(const char *users_file, struct workers *workers, char **error);
void logins_free(struct logins *logins); /* Accepts NULL. Free the workers first. */
void logins_check(struct logins *logins, struct login_attempt *attempt);
