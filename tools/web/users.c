#include "users.h"

#include "sqlsm/query/report.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* 32 MiB for each check. A file may ask for up to 256. */
enum { USUAL_COST = 15, MOST_COST = 18, BLOCK_SIZE = 8, MOST_SCRYPT_BYTES = 300 << 20 };

static const char *const role_names[] = {[ROLE_VIEWER] = "viewer", [ROLE_ADMIN] = "admin"};

const char *user_role_name(enum user_role role)
{
    return role_names[role];
}

char *login_parse(const char *name_and_role, struct login *out)
{
    size_t length = 0;

    while (isalnum((uint8_t)name_and_role[length]) ||
           (name_and_role[length] && strchr("._-@", name_and_role[length])))
        length++;
    if (length == 0 || length >= USER_NAME_SIZE || name_and_role[length] != ':')
        return xstrdup("expected NAME:ROLE, with a name of up to 63 letters, digits and . _ - @");
    snprintf(out->name, sizeof(out->name), "%.*s", (int)length, name_and_role);
    for (out->role = ROLE_VIEWER; out->role <= ROLE_ADMIN; out->role++)
        if (strcasecmp(name_and_role + length + 1, role_names[out->role]) == 0)
            return NULL;
    return xstrdup("the role must be viewer or admin");
}

static bool from_hex(const char *text, uint8_t *bytes, size_t size)
{
    size_t got = 0;

    return text && OPENSSL_hexstr2buf_ex(bytes, size, &got, text, '\0') && got == size;
}

static void to_hex(char *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

/* scrypt$COST$SALT$DIGEST, or token$DIGEST. */
static bool parse_hash(char *text, struct user *user)
{
    const char *kind = strsep(&text, "$");
    int64_t cost = 0;

    user->is_token = strcasecmp(kind, "token") == 0;
    if (!user->is_token &&
        (strcasecmp(kind, "scrypt") != 0 || !text ||
         !parse_up_to(strsep(&text, "$"), MOST_COST, &cost) || cost < USUAL_COST ||
         !from_hex(strsep(&text, "$"), user->salt, SALT_SIZE)))
        return false;
    user->cost = (unsigned)cost;
    return from_hex(text, user->digest, DIGEST_SIZE);
}

/* The name stays empty for a line with nothing on it. An error never quotes the line, in which
 * somebody may have typed a password. */
static char *parse_line(const char *line, struct user *user)
{
    char *text = xcalloc(strlen(line) + 1, 1), *end = text, *error = NULL;

    *user = (struct user){0};
    for (; *line && *line != '#'; line++)
        if (!isspace((uint8_t)*line))
            *end++ = *line;
    char *hash = strrchr(text, ':');

    if (hash)
        *hash++ = '\0';
    if (end != text && !(error = login_parse(text, &user->login)) &&
        (!hash || !parse_hash(hash, user)))
        error = xstrdup("this is not a hash that --add-user or --add-token wrote");
    free(text);
    return error;
}

static bool is_same_entry(const struct user *a, const struct user *b)
{
    return a->is_token == b->is_token && strcmp(a->login.name, b->login.name) == 0;
}

static char *parse_text(const char *path, char *text, struct users *out)
{
    unsigned number = 1;

    for (const char *line; (line = strsep(&text, "\n")); number++) {
        struct user user;
        char *cause = parse_line(line, &user);

        for_each_item (earlier, &out->list)
            if (!cause && is_same_entry(earlier, &user))
                cause = xasprintf("%s is listed twice", user.login.name);
        if (cause) {
            char *error = xasprintf("%s:%u: %s", path, number, cause);

            free(cause);
            array_free(&out->list);
            return error;
        }
        if (*user.login.name)
            array_push(&out->list, user);
    }
    return NULL;
}

char *users_load(const char *path, struct users *out)
{
    FILE *file = fopen(path, "re");
    char *text = NULL, *error;

    *out = (struct users){0};
    if (!file || fstat(fileno(file), &out->file) != 0 || !(text = query_read_text(file)))
        error = xasprintf("cannot read %s: %m", path);
    else if (out->file.st_mode & S_IWOTH)
        error = xasprintf("anybody may write to %s; run chmod o-rw on it", path);
    else
        error = parse_text(path, text, out);
    if (file)
        fclose(file);
    free(text);
    return error;
}

bool users_are_current(const char *path, const struct users *users)
{
    const struct stat *was = &users->file;
    struct stat is;

    return stat(path, &is) == 0 && is.st_ino == was->st_ino && is.st_size == was->st_size &&
           is.st_ctim.tv_sec == was->st_ctim.tv_sec && is.st_ctim.tv_nsec == was->st_ctim.tv_nsec;
}

static void write_entry(FILE *file, const struct user *user)
{
    char salt[2 * SALT_SIZE + 1], digest[2 * DIGEST_SIZE + 1];

    to_hex(salt, user->salt, SALT_SIZE);
    to_hex(digest, user->digest, DIGEST_SIZE);
    fprintf(file, "%s:%s:", user->login.name, role_names[user->login.role]);
    if (user->is_token)
        fprintf(file, "token$%s\n", digest);
    else
        fprintf(file, "scrypt$%u$%s$%s\n", user->cost, salt, digest);
}

static void write_with_entry(FILE *file, char *old_text, const struct user *user)
{
    for (const char *line; (line = strsep(&old_text, "\n")) && (old_text || *line);) {
        struct user listed;

        free(parse_line(line, &listed));
        if (!is_same_entry(&listed, user))
            fprintf(file, "%s\n", line);
    }
    write_entry(file, user);
}

/* A server may read the file at any instant, so it is replaced whole. */
static char *replace_file(const char *path, FILE *old, const struct stat *like,
                          const struct user *user)
{
    char *text = query_read_text(old), *real = realpath(path, NULL), *error = NULL;
    char *temporary = xasprintf("%s.XXXXXX", real ? real : path);
    int fd = text && real ? mkostemp(temporary, O_CLOEXEC) : -1;
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

    if (file)
        write_with_entry(file, text, user);
    if (!file || fflush(file) != 0 || ferror(file) || fchown(fd, like->st_uid, like->st_gid) != 0 ||
        fchmod(fd, like->st_mode & ACCESSPERMS) != 0 || fsync(fd) != 0 ||
        rename(temporary, real) != 0)
        error = xasprintf("cannot write %s: %m", path);
    if (file)
        fclose(file);
    if (error && fd >= 0)
        unlink(temporary);
    free(temporary);
    free(real);
    free(text);
    return error;
}

/* Whoever held the lock before us has replaced the file, so it may have to be taken again. */
static FILE *open_locked(const char *path)
{
    for (;;) {
        int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
        struct stat held, named;

        if (fd < 0)
            return NULL;
        if (flock(fd, LOCK_EX) != 0 || fstat(fd, &held) != 0 || stat(path, &named) != 0 ||
            held.st_ino == named.st_ino)
            return fdopen(fd, "r");
        close(fd);
    }
}

char *users_add(const char *path, const struct user *user)
{
    FILE *old = open_locked(path);
    struct users users;

    if (!old)
        return xasprintf("cannot open %s: %m", path);
    char *error = users_load(path, &users);

    if (!error)
        error = replace_file(path, old, &users.file, user);
    array_free(&users.list);
    fclose(old);
    return error;
}

static bool hash_password(const struct user *user, const char *password, uint8_t out[DIGEST_SIZE])
{
    return EVP_PBE_scrypt(password, strlen(password), user->salt, SALT_SIZE,
                          UINT64_C(1) << user->cost, BLOCK_SIZE, 1, MOST_SCRYPT_BYTES, out,
                          DIGEST_SIZE) == 1;
}

void user_set_password(struct user *user, const char *password)
{
    user->is_token = false;
    user->cost = USUAL_COST;
    if (RAND_bytes(user->salt, SALT_SIZE) != 1 || !hash_password(user, password, user->digest))
        abort();
}

/* A token is too long to guess, so a quick hash hides it well enough. */
void user_set_token(struct user *user, char token[TOKEN_SIZE])
{
    uint8_t secret[DIGEST_SIZE];

    if (RAND_bytes(secret, sizeof(secret)) != 1)
        abort();
    to_hex(token, secret, sizeof(secret));
    user->is_token = true;
    SHA256((const uint8_t *)token, strlen(token), user->digest);
}

struct user users_by_name(const struct users *users, const char *name)
{
    for_each_item (user, &users->list)
        if (!user->is_token && strcmp(user->login.name, name) == 0)
            return *user;
    return (struct user){.cost = USUAL_COST};
}

bool user_has_password(const struct user *user, const char *password)
{
    uint8_t digest[DIGEST_SIZE];

    return hash_password(user, password, digest) &&
           CRYPTO_memcmp(digest, user->digest, DIGEST_SIZE) == 0 && *user->login.name;
}

const struct user *users_by_token(const struct users *users, const char *token)
{
    uint8_t digest[DIGEST_SIZE];

    SHA256((const uint8_t *)token, strlen(token), digest);
    for_each_item (user, &users->list)
        if (user->is_token && CRYPTO_memcmp(digest, user->digest, DIGEST_SIZE) == 0)
            return user;
    return NULL;
}
