#include "logins.h"

#include "sqlsm/base/log.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <string.h>
#include <time.h>

enum { WARY_SECONDS = 2 }; /* After a wrong guess. */

static const struct work_limits hashing = {
    .at_once = 4, .at_once_for_owner = 1, .seconds = 30, .mebibytes = 512};

/* One for each listed name that has been tried, and one with no name for all the others. */
struct memory {
    char name[USER_NAME_SIZE];
    struct proof proof; /* Of the last password that was right. */
    unsigned checks_under_way;
    time_t wary_until;
};

struct logins {
    const char *users_file;
    struct users users;
    char *trouble; /* Why the file cannot be used. Nobody gets in meanwhile. */
    struct workers *workers;
    uint8_t secret[DIGEST_SIZE];
    ARRAY(struct memory) memories;
};

struct logins *logins_new(const char *users_file, struct workers *workers, char **error)
{
    struct logins *logins = xcalloc(1, sizeof(*logins));

    logins->users_file = users_file;
    logins->workers = workers;
    *error = users_load(users_file, &logins->users);
    if (!*error && logins->users.list.n == 0)
        *error = xasprintf("%s lists nobody; add somebody with --add-user", users_file);
    if (!*error && RAND_bytes(logins->secret, sizeof(logins->secret)) != 1)
        *error = xstrdup("OpenSSL gives no random bytes");
    if (!*error)
        return logins;
    logins_free(logins);
    return NULL;
}

void logins_free(struct logins *logins)
{
    if (!logins)
        return;
    array_free(&logins->users.list);
    array_free(&logins->memories);
    free(logins->trouble);
    free(logins);
}

static void follow_file(struct logins *logins)
{
    if (!logins->trouble && users_are_current(logins->users_file, &logins->users))
        return;
    array_free(&logins->users.list);
    char *trouble = users_load(logins->users_file, &logins->users);

    if (trouble && (!logins->trouble || strcmp(trouble, logins->trouble) != 0))
        log_error("%s; nobody can log in until that is mended", trouble);
    free(logins->trouble);
    logins->trouble = trouble;
}

static time_t now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static struct memory *memory_of(const struct login_attempt *attempt)
{
    struct logins *logins = attempt->logins;
    struct memory fresh = {0};

    for_each_item (memory, &logins->memories)
        if (strcmp(memory->name, attempt->user.login.name) == 0)
            return memory;
    memcpy(fresh.name, attempt->user.login.name, sizeof(fresh.name));
    array_push(&logins->memories, fresh);
    return &logins->memories.items[logins->memories.n - 1];
}

static const char *password_of(const struct login_attempt *attempt)
{
    return attempt->credentials + strlen(attempt->credentials) + 1;
}

static bool is_same_proof(const struct proof *a, const struct proof *b)
{
    return CRYPTO_memcmp(a, b, sizeof(*a)) == 0;
}

static void make_proof(struct login_attempt *attempt)
{
    const char *password = password_of(attempt);
    uint8_t key[2 * DIGEST_SIZE];

    memcpy(key, attempt->logins->secret, DIGEST_SIZE);
    memcpy(key + DIGEST_SIZE, attempt->user.digest, DIGEST_SIZE);
    if (!HMAC(EVP_sha256(), key, sizeof(key), (const uint8_t *)password, strlen(password),
              attempt->proof.bytes, NULL))
        abort();
}

/* NULL unless it is the base64 of NAME:PASSWORD. */
static char *decode_credentials(const char *text)
{
    size_t length = strlen(text), padding = 0;
    char *decoded = xcalloc(length + 1, 1);
    int size = EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)text, (int)length);
    char *colon = strchr(decoded, ':');

    while (padding < length && text[length - padding - 1] == '=')
        padding++;
    if (size < 0 || !colon || strlen(decoded) + padding != (size_t)size) {
        free(decoded);
        return NULL;
    }
    *colon = '\0';
    return decoded;
}

static void conclude(struct login_attempt *attempt, enum login_verdict verdict)
{
    if (verdict == LOGIN_GOOD && attempt->credentials)
        *attempt->shown = memory_of(attempt)->proof = attempt->proof;
    if (attempt->credentials)
        OPENSSL_cleanse((char *)password_of(attempt), strlen(password_of(attempt)));
    free(attempt->credentials);
    attempt->done(attempt->context, verdict, &attempt->user.login);
}

static bool is_remembered(const struct login_attempt *attempt)
{
    return is_same_proof(&memory_of(attempt)->proof, &attempt->proof);
}

/* A browser sends several requests at once, and the first vouches for the rest. */
static bool needs_hashing(void *context)
{
    struct login_attempt *attempt = context;

    return attempt->is_still_wanted(attempt->context) && !is_remembered(attempt);
}

static void hash(void *context)
{
    struct login_attempt *attempt = context;

    if (!user_has_password(&attempt->user, password_of(attempt)))
        attempt->reply.head.status = STATUS_UNAUTHORIZED;
}

static void hashed(void *context, enum work_outcome outcome)
{
    struct login_attempt *attempt = context;
    struct memory *memory = memory_of(attempt);
    enum login_verdict verdict = LOGIN_UNCHECKED;

    if (outcome == WORK_DONE)
        verdict = attempt->reply.head.status == STATUS_OK ? LOGIN_GOOD : LOGIN_BAD;
    else if (outcome == WORK_SKIPPED && attempt->is_still_wanted(attempt->context) &&
             is_remembered(attempt))
        verdict = LOGIN_GOOD;
    memory->checks_under_way--;
    if (verdict != LOGIN_GOOD)
        memory->wary_until = now_s() + WARY_SECONDS;
    /* The file may have changed meanwhile. */
    struct user listed = users_by_name(&attempt->logins->users, attempt->credentials);

    if (verdict == LOGIN_GOOD && memcmp(listed.digest, attempt->user.digest, DIGEST_SIZE) != 0)
        verdict = LOGIN_BAD;
    if (verdict == LOGIN_BAD)
        log_warn("wrong password from %s for %s", attempt->peer,
                 *listed.login.name ? listed.login.name : "a name that is not listed");
    attempt->user = listed;
    reply_close(&attempt->reply);
    conclude(attempt, verdict);
}

static void check_password(struct login_attempt *attempt)
{
    attempt->user = users_by_name(&attempt->logins->users, attempt->credentials);
    make_proof(attempt);
    struct memory *memory = memory_of(attempt);
    bool is_calm = !memory->checks_under_way && now_s() >= memory->wary_until;

    if (is_same_proof(attempt->shown, &attempt->proof) || (is_calm && is_remembered(attempt))) {
        conclude(attempt, LOGIN_GOOD);
    } else if (!reply_open(&attempt->reply)) {
        conclude(attempt, LOGIN_UNCHECKED);
    } else {
        memory->checks_under_way++;
        attempt->work = (struct work){.limits = &hashing,
                                      .owner = attempt->user.login.name,
                                      .source = attempt->peer,
                                      .reply = &attempt->reply,
                                      .context = attempt,
                                      .is_still_wanted = needs_hashing,
                                      .run = hash,
                                      .done = hashed};
        workers_submit(attempt->logins->workers, &attempt->work);
    }
}

static void check_token(struct login_attempt *attempt, const char *token)
{
    const struct user *user = users_by_token(&attempt->logins->users, token);

    if (user)
        attempt->user = *user;
    else
        log_warn("wrong token from %s", attempt->peer);
    conclude(attempt, user ? LOGIN_GOOD : LOGIN_BAD);
}

void logins_check(struct logins *logins, struct login_attempt *attempt)
{
    static const char scheme[] = "Basic ";
    const char *text = attempt->authorization;

    attempt->logins = logins;
    follow_file(logins);
    if (logins->trouble) {
        conclude(attempt, LOGIN_UNCHECKED);
        return;
    }
    if (!text || strncasecmp(text, scheme, strlen(scheme)) != 0) {
        conclude(attempt, LOGIN_ABSENT);
        return;
    }
    text += strlen(scheme);
    text += strspn(text, " ");
    if (attempt->wants_token)
        check_token(attempt, text);
    else if ((attempt->credentials = decode_credentials(text)))
        check_password(attempt);
    else
        conclude(attempt, LOGIN_BAD);
}
