/* The users file. Each line is NAME:ROLE:HASH, of a password or of a token, and a name may have one
 * of each. Functions that can fail return NULL, or an error for the caller to free. */
#pragma once

#include "sqlsm/base/util.h"

#include <sys/stat.h>

enum { USER_NAME_SIZE = 64, SALT_SIZE = 16, DIGEST_SIZE = 32, TOKEN_SIZE = 2 * DIGEST_SIZE + 1 };

enum user_role { ROLE_VIEWER, ROLE_ADMIN };
const char *user_role_name(enum user_role role);

struct login {
    char name[USER_NAME_SIZE]; /* Empty under --anonymous. */
    enum user_role role;
};

struct user {
    struct login login;
    bool is_token;
    unsigned cost; /* scrypt's N is 2 to this power. */
    uint8_t salt[SALT_SIZE], digest[DIGEST_SIZE];
};

struct users {
    ARRAY(struct user) list;
    struct stat file; /* As it was when read. */
};

char *login_parse(const char *name_and_role, struct login *out);

/* On failure the list is empty. */
char *users_load(const char *path, struct users *out);
bool users_are_current(const char *path, const struct users *users);
/* Adds a line, in place of any of that name and kind. Other lines, the owner and the mode stay. */
char *users_add(const char *path, const struct user *user);

void user_set_password(struct user *user, const char *password);
void user_set_token(struct user *user, char token[TOKEN_SIZE]); /* Makes one up. */

/* A name that is not listed gets an entry that no password fits, and that is as slow to check. */
struct user users_by_name(const struct users *users, const char *name);
bool user_has_password(const struct user *user, const char *password); /* Slow, on purpose. */
const struct user *users_by_token(const struct users *users, const char *token); /* Or NULL. */
