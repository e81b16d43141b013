/* sqlsm-web's workers, users file and names, on their own. */
#include "../../tools/web/origin.h"
#include "../../tools/web/peer.h"
#include "../../tools/web/workers.h"
#include "support/smq.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SALT "00112233445566778899aabbccddeeff"
#define DIGEST SALT SALT

struct job {
    struct work work;
    struct reply reply;
    char name, *order;
    bool unwanted;
    enum work_outcome outcome;
};

static bool is_wanted(void *job)
{
    return !((struct job *)job)->unwanted;
}

static void note_done(void *context, enum work_outcome outcome)
{
    struct job *job = context;

    job->outcome = outcome;
    job->order[strlen(job->order)] = job->name;
}

static void run_job(void *context)
{
    struct job *job = context;

    if (job->name == 'h')
        pause();
    if (job->name == 'c')
        _exit(EXIT_FAILURE);
    if (mmap(NULL, (job->name == 'm' ? 512 : 1) << 20, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        job->reply.head.status = STATUS_UNPROCESSABLE;
}

/* One job for each name, each from the source of that place in `sources`. `order` gets their ends.
 */
static void run_jobs(const struct work_limits *limits, const char *names,
                     const char *const *sources, struct job *jobs, char *order)
{
    struct event_base *base = event_base_new();
    struct workers *pool = workers_new(base);

    for (size_t i = 0; names[i]; i++) {
        jobs[i] = (struct job){.work = {limits, "owner", sources ? sources[i] : "", &jobs[i].reply,
                                        &jobs[i], is_wanted, run_job, note_done},
                               .name = names[i],
                               .order = order,
                               .unwanted = names[i] == 'u'};
        assert_true(reply_open(&jobs[i].reply));
        workers_submit(pool, &jobs[i].work);
    }
    while (strlen(order) < strlen(names))
        event_base_loop(base, EVLOOP_ONCE);
    for (size_t i = 0; names[i]; i++)
        reply_close(&jobs[i].reply);
    workers_free(pool);
    event_base_free(base);
}

static void a_worker_is_held_to_its_limits(void **state)
{
    struct work_limits limits = {.at_once = 4, .at_once_for_owner = 4, .mebibytes = 256};
    struct job jobs[3];

    (void)state;
    run_jobs(&limits, "h", NULL, jobs, (char[4]){0});
    assert_int_equal(jobs[0].outcome, WORK_TIMED_OUT);
    limits.seconds = 120;
    run_jobs(&limits, "cma", NULL, jobs, (char[4]){0});
    assert_int_equal(jobs[0].outcome, WORK_FAILED);
    if (!getenv("TEST_RUNNER")) /* qemu-user ignores limits on memory. */
        assert_int_equal(jobs[1].reply.head.status, STATUS_UNPROCESSABLE);
    assert_int_equal(jobs[2].outcome, WORK_DONE);
    assert_int_equal(jobs[2].reply.head.status, STATUS_OK);
}

static void a_flood_from_one_source_does_not_hold_up_another(void **state)
{
    struct work_limits limits = {
        .at_once = 4, .at_once_for_owner = 1, .seconds = 120, .mebibytes = 256};
    struct job jobs[6];
    char order[7] = "";

    (void)state;
    run_jobs(&limits, "12u4x5", (const char *[]){"a", "a", "a", "a", "b", "a"}, jobs, order);
    assert_string_equal(order, "12xu45");
    assert_int_equal(jobs[2].outcome, WORK_SKIPPED);
}

static void past_the_limit_the_longest_queue_gives_way(void **state)
{
    static const struct work_limits no_place = {0};
    struct event_base *base = event_base_new();
    struct workers *pool = workers_new(base);
    struct job *jobs = xcalloc(MOST_WAITING + 1, sizeof(*jobs));
    char order[MOST_WAITING + 2] = "";

    (void)state;
    for (size_t i = 0; i <= MOST_WAITING; i++) {
        jobs[i] = (struct job){.work = {&no_place, i < MOST_WAITING ? "flood" : "other", "",
                                        .context = &jobs[i], .done = note_done},
                               .name = i == MOST_WAITING - 1 ? 'z' : 'a',
                               .order = order};
        workers_submit(pool, &jobs[i].work);
    }
    assert_string_equal(order, "z");
    workers_free(pool);
    event_base_free(base);
    free(jobs);
}

static char *load(const char *text, mode_t mode, struct users *users)
{
    int fd = memfd_create("users", 0);
    char path[32];

    dprintf(fd, "%s", text);
    fchmod(fd, mode);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    char *error = users_load(path, users);

    close(fd);
    return error;
}

static void a_users_file_is_read_as_people_type_it(void **state)
{
    static const char *const faults[][2] = {
        {"\nann:admin:hunter2\n", ":2: this is not a hash"},
        {"ann:admin:\n", ":1: this is not a hash"},
        {"ann:admin:scrypt$1$" SALT "$" DIGEST, "not a hash"},
        {"ann:admin:scrypt$40$" SALT "$" DIGEST, "not a hash"},
        {"ann:admin:scrypt$15$" SALT, "not a hash"},
        {"ann:admin:token$" SALT, "not a hash"},
        {"ann:root:token$" DIGEST, "viewer or admin"},
        {":admin:token$" DIGEST, "expected NAME:ROLE"},
        {":", "expected NAME:ROLE"},
        {"a:admin:token$" DIGEST "\na:viewer:token$" DIGEST, ":2: a is listed twice"},
    };
    struct users users;

    (void)state;
    assert_null(load("\xef\xbb\xbf# Logins\r\n\r\n\tann : Admin : scrypt$15$" SALT "$" DIGEST
                     " # ops\r\nann:viewer:TOKEN$" DIGEST,
                     0640, &users));
    assert_int_equal(users.list.n, 2);
    assert_int_equal(users_by_name(&users, "ann").login.role, ROLE_ADMIN);
    assert_null(users_by_token(&users, DIGEST)); /* What the file holds is no token. */
    array_free(&users.list);
    for (size_t i = 0; i <= COUNT_OF(faults); i++) {
        bool by_mode = i == COUNT_OF(faults);
        char *error = load(by_mode ? "" : faults[i][0], by_mode ? 0602 : 0600, &users);

        assert_non_null(error);
        assert_contains(error, by_mode ? "anybody may write" : faults[i][1]);
        assert_lacks(error, "hunter2");
        assert_int_equal(users.list.n, 0);
        free(error);
    }
}

static void only_our_own_names_are_answered_to(void **state)
{
    static const char *const ours[] = {"localhost", "LOCALHOST:8000", "127.0.0.2:1", "[::1]:7472",
                                       "192.0.2.7:443"};
    static const char *const others[] = {"",
                                         "localhost.example",
                                         "127.0.0.1.example",
                                         "localhost:1@example",
                                         "[::1",
                                         "[::1]x",
                                         "192.0.2.8",
                                         "0.0.0.0"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        assert_true(origin_is_our_host(&(struct own_names){0}, "192.0.2.7", ours[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(origin_is_our_host(&(struct own_names){0}, "192.0.2.7", others[i]));
}

static void a_local_user_is_one_peer_from_any_address(void **state)
{
    union address server, client;
    char name[PEER_NAME_SIZE], *user = xasprintf("uid %u", geteuid());
    int listening = socket(AF_INET, SOCK_STREAM, 0), theirs = socket(AF_INET, SOCK_STREAM, 0);

    (void)state;
    assert_true(address_parse("127.0.0.1:0", &server) && address_parse("127.0.0.9:0", &client));
    assert_int_equal(bind(listening, &server.any, sizeof(server.v4)), 0);
    assert_int_equal(listen(listening, 1), 0);
    assert_int_equal(getsockname(listening, &server.any, &(socklen_t){sizeof(server)}), 0);
    assert_int_equal(bind(theirs, &client.any, sizeof(client.v4)), 0);
    assert_int_equal(connect(theirs, &server.any, sizeof(server.v4)), 0);
    int ours = accept(listening, NULL, NULL);

    peer_name(ours, name);
    assert_string_equal(name, user);
    close(theirs);
    peer_name(ours, name);
    assert_string_equal(name, "this host");
    close(ours);
    close(listening);
    free(user);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_is_held_to_its_limits),
        cmocka_unit_test(a_flood_from_one_source_does_not_hold_up_another),
        cmocka_unit_test(past_the_limit_the_longest_queue_gives_way),
        cmocka_unit_test(a_local_user_is_one_peer_from_any_address),
        cmocka_unit_test(a_users_file_is_read_as_people_type_it),
        cmocka_unit_test(only_our_own_names_are_answered_to),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
