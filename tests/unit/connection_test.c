#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/ha/connection.h"
#include "sqlsm/ha/db_writer.h"
#include "support/test.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEY "0123456789abcdef0123456789abcdef"

struct end {
    char address[32], key_file[32];
    uint16_t port;
    struct connection *connection;
    bool up;
    unsigned ups, frames;
    uint64_t hash;
};

static struct end a, b;
static int64_t clock_us;
static char logged[8192];

static _Atomic enum { DNS_DOWN, DNS_HANGS, DNS_OUT_OF_DATE, DNS_UP } dns;

/* Every name is of this host, and no name server is asked. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *real = (__typeof__(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo");

    if (req->ai_flags & AI_NUMERICHOST)
        return real(name, service, req, pai);
    while (dns == DNS_HANGS)
        usleep(1000);
    if (dns == DNS_DOWN)
        return EAI_AGAIN;
    return real(dns == DNS_UP ? "127.0.0.1" : "127.0.0.2", service, req, pai);
}

static void keep_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    text_append(logged, sizeof(logged), "%s\n", line);
}

static int64_t now_us(void *context)
{
    (void)context;
    return clock_us;
}

static void came_up(void *context)
{
    ((struct end *)context)->up = true;
    ((struct end *)context)->ups++;
}

static void went_down(void *context)
{
    ((struct end *)context)->up = false;
}

static void arrived(void *context, const void *frame, size_t size)
{
    struct end *end = context;

    end->frames++;
    end->hash = hash_bytes(end->hash, frame, size);
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void prepare(struct end *end, const char *key)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof(address);
    int probe = socket(AF_INET, SOCK_STREAM, 0);

    assert_int_equal(bind(probe, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(probe, (struct sockaddr *)&address, &size), 0);
    close(probe);
    *end = (struct end){.key_file = "/tmp/sqlsm-key-XXXXXX", .port = ntohs(address.sin_port)};
    snprintf(end->address, sizeof(end->address), "127.0.0.1:%u", end->port);

    int file = mkstemp(end->key_file);
    assert_int_equal(dprintf(file, "%s", key), strlen(key));
    close(file);
}

static void start(struct end *end, bool listens, const struct end *peer)
{
    struct options options = {.ha_listen = listens ? end->address : NULL,
                              .ha_peer = peer ? peer->address : NULL,
                              .ha_key_file = end->key_file};
    char *error = NULL;

    assert_int_equal(
        connection_open(&options,
                        &(struct connection_handlers){end, now_us, came_up, went_down, arrived},
                        &end->connection, &error),
        0);
}

static void run(unsigned turns)
{
    while (turns--) {
        if (a.connection)
            connection_wait(a.connection, -1, 0);
        if (b.connection)
            connection_wait(b.connection, -1, 0);
        clock_us += 1000;
        usleep(100);
    }
}

#define run_until(condition)                                                                       \
    for (unsigned turns = 0; !(condition); run(1))                                                 \
    assert_true(++turns < 20000)

static int call(const struct end *end)
{
    struct sockaddr_in address = loopback(end->port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

static int clean_up(void **state)
{
    (void)state;
    connection_close(a.connection);
    connection_close(b.connection);
    unlink(a.key_file);
    unlink(b.key_file);
    a = b = (struct end){0};
    logged[0] = '\0';
    return 0;
}
#define connection_test(test) cmocka_unit_test_teardown(test, clean_up)

static void frames_of_every_size_arrive_whole_and_in_order(void **state)
{
    uint8_t *bytes = xcalloc(1, DB_WRITER_FRAME_LIMIT);
    uint64_t seed = 1, hash = 0;

    (void)state;
    prepare(&a, KEY "\n");
    prepare(&b, "\xef\xbb\xbf " KEY "\r\n");
    start(&a, true, NULL);
    start(&b, false, &a);
    run_until(a.up && b.up);
    for (unsigned i = 0; i < 1000; i++) {
        size_t size = i % 100 ? random_below(&seed, 300) : DB_WRITER_FRAME_LIMIT;

        memset(bytes, (int)i, size);
        hash = hash_bytes(hash, bytes, size);
        connection_send(a.connection, bytes, size);
    }
    run_until(b.frames == 1000);
    assert_int_equal(b.hash, hash);
    assert_int_equal(call(&b), -1); /* It was not told to listen. */
    free(bytes);
}

static void a_frame_that_has_arrived_in_part_is_reported(void **state)
{
    uint8_t *bytes = xcalloc(1, DB_WRITER_FRAME_LIMIT);
    bool receiving = false;

    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    start(&a, true, NULL);
    start(&b, false, &a);
    run_until(a.up && b.up);
    assert_false(connection_wait(b.connection, -1, 0));
    /* More than the sockets hold, so the sender has to stop in the middle of a frame. */
    for (unsigned sent = 0; !receiving; sent += 16) {
        assert_true(sent < 256);
        for (unsigned i = 0; i < 16; i++)
            connection_send(a.connection, bytes, DB_WRITER_FRAME_LIMIT - i);
        receiving = connection_wait(b.connection, -1, 0);
    }
    free(bytes);
}

static void two_ends_that_both_dial_keep_one_connection_and_make_it_again(void **state)
{
    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    start(&a, true, &b);
    start(&b, true, &a);
    for (unsigned round = 1; round <= 5; round++) {
        run_until(a.up && b.up);
        run(200);
        unsigned ups = a.ups + b.ups;
        connection_send(a.connection, "ping", 4);
        connection_send(b.connection, "pong", 4);
        run(200);
        assert_true(a.frames == round && b.frames == round && a.ups + b.ups == ups);
        connection_hang_up(a.connection);
        a.up = false;
        run_until(!b.up);
    }
}

static void an_end_with_another_key_gets_no_connection(void **state)
{
    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY "0");
    start(&a, true, &b);
    start(&b, true, &a);
    run_until(strstr(logged, "the same ha_key_file"));
    run(500);
    assert_int_equal(a.ups + b.ups, 0);
}

static void callers_without_tls_learn_nothing_and_do_not_shut_the_partner_out(void **state)
{
    int idle[40], talker;
    char answer[64];

    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    start(&a, true, NULL);
    for (size_t i = 0; i < COUNT_OF(idle); i++) {
        idle[i] = call(&a);
        run(2);
    }
    start(&b, false, &a);
    run_until(a.up && b.up);
    talker = call(&a);
    dprintf(talker, "GET / HTTP/1.0\r\n\r\n");
    run_until(strstr(logged, "no replication connection"));
    assert_true(read(talker, answer, sizeof(answer)) <= 7); /* At most an alert. */
    assert_true(a.up && a.ups == 1 && a.frames == 0);
    close(talker);
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        close(idle[i]);
}

static void dialling_oneself_is_reported(void **state)
{
    (void)state;
    prepare(&a, KEY);
    start(&a, true, &a);
    run_until(strstr(logged, "own address") && !a.up);
}

static void an_address_that_is_not_up_yet_does_not_stop_the_start(void **state)
{
    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    snprintf(a.address, sizeof(a.address), "192.0.2.1:%u", a.port); /* Only listened on. */
    start(&b, true, NULL);
    start(&a, true, &b);
    assert_non_null(strstr(logged, "is not an address of this host"));
    run_until(a.up && b.up);
}

static void give_a_name(struct end *end)
{
    snprintf(end->address, sizeof(end->address), "sm.invalid:%u", end->port);
}

static void names_are_looked_up_until_the_name_server_is_back(void **state)
{
    char *error = NULL;

    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    give_a_name(&b);
    dns = DNS_HANGS;
    start(&b, true, NULL);
    start(&a, false, &b);
    run(100);
    dns = DNS_DOWN;
    run_until(strstr(logged, "cannot look up ha_peer sm.invalid") &&
              strstr(logged, "cannot look up ha_listen sm.invalid"));
    assert_int_equal(
        connection_check(&(struct options){.ha_peer = b.address, .ha_key_file = a.key_file},
                         &error),
        0);
    dns = DNS_UP;
    clock_us += 5000000;
    run_until(a.up && b.up);
}

static void a_partner_that_has_moved_is_found_by_its_name(void **state)
{
    (void)state;
    prepare(&a, KEY);
    prepare(&b, KEY);
    start(&b, true, NULL);
    give_a_name(&b);
    dns = DNS_OUT_OF_DATE;
    start(&a, false, &b);
    run_until(strstr(logged, "no replication connection with 127.0.0.2"));
    dns = DNS_UP;
    clock_us += 5000000;
    run_until(a.up && b.up);
}

static void assert_refused(struct options options, const char *words)
{
    char *error = NULL;

    assert_int_not_equal(connection_check(&options, &error), 0);
    assert_non_null(strstr(error, words));
    free(error);
}

static void bad_options_are_refused_by_name(void **state)
{
    (void)state;
    prepare(&a, KEY);
    prepare(&b, "short\n");
    assert_refused((struct options){.ha_peer = a.address}, "need ha_key_file");
    assert_refused((struct options){.ha_peer = a.address, .ha_key_file = b.key_file}, "must hold");
    assert_refused((struct options){.ha_peer = a.address, .ha_key_file = "/none/such"},
                   "No such file");
    assert_refused((struct options){.ha_listen = "127.0.0.1", .ha_key_file = a.key_file},
                   "ha_listen 127.0.0.1: expected ADDR:PORT");
    assert_refused((struct options){.ha_peer = "[::1]:65536", .ha_key_file = a.key_file},
                   "expected ADDR:PORT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        connection_test(frames_of_every_size_arrive_whole_and_in_order),
        connection_test(a_frame_that_has_arrived_in_part_is_reported),
        connection_test(two_ends_that_both_dial_keep_one_connection_and_make_it_again),
        connection_test(an_end_with_another_key_gets_no_connection),
        connection_test(callers_without_tls_learn_nothing_and_do_not_shut_the_partner_out),
        connection_test(dialling_oneself_is_reported),
        connection_test(an_address_that_is_not_up_yet_does_not_stop_the_start),
        connection_test(names_are_looked_up_until_the_name_server_is_back),
        connection_test(a_partner_that_has_moved_is_found_by_its_name),
        connection_test(bad_options_are_refused_by_name),
    };

    signal(SIGPIPE, SIG_IGN);
    log_set_sink(keep_line, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
