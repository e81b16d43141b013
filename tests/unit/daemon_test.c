/* The daemon's parts that need no fabric. */
#include "../../src/daemon/key_file.h"
#include "../../src/daemon/log_file.h"
#include "sqlsm/base/log.h"
#include "sqlsm/daemon/flags.h"
#include "support/test.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[32], text[2 << 20];

static int enter_folder(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/sqlsm-daemon-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    char *command = xasprintf("rm -r %s", folder);
    int status = system(command);

    (void)state;
    free(command);
    return status;
}
#define folder_test(test) cmocka_unit_test_setup_teardown(test, enter_folder, remove_folder)

static const char *contents(const char *path)
{
    FILE *file = fopen(path, "r");

    assert_non_null(file);
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);
    return text;
}

static unsigned count(const char *in, const char *what)
{
    unsigned n = 0;

    for (; (in = strstr(in, what)); in++)
        n++;
    return n;
}

/* Returns the configuration, or NULL and the complaint in `text`. */
static const struct config *configure(const char *line)
{
    char *words = xasprintf("sqlsmd -F /dev/null %s", line), *rest = words, *argv[64];
    const struct config *config = NULL;
    char *error = NULL;
    struct flags flags;
    int argc = 0;

    while ((argv[argc] = strsep(&rest, " ")))
        argc++;
    if (flags_parse(argc, argv, &flags, &error) == 0)
        config = flags_load_config(&flags, 0, &error);
    snprintf(text, sizeof(text), "%s", error ? error : "");
    free(error);
    flags_free(&flags);
    free(words);
    return config;
}

static void short_and_long_flags_mean_what_they_do_to_opensm(void **state)
{
    static const char *const lines[] = {
        "-g 2c903 -p 1 -p14 -BQero -J pid -f log -L 9 -R ftree,updn -l 2 -s 0 -t 50 -n 8 -vv "
        "--retries 1 --subnet_prefix fe80000000000012 --db x -d2",
        "--guid 0x2c903 --priority=14 --daemon --qos --erase_log_file --reassign_lids --once "
        "--pidfile pid --log_file log --log_limit 9 --routing_engine ftree,updn --lmc 2 --sweep 0 "
        "--timeout 50 --maxsmps 8 -D 0xf --retries 1 --subnet_prefix 0xfe80000000000012 --db x",
        "-guid 0x2c903 -priority 14 -daemon -qos -erase_log_file -reassign_lids -once -pidfile pid "
        "-log_file log -log_limit=9 -routing_engine ftree,updn -lmc 2 -sweep 0 -timeout 50 "
        "-maxsmps 8 -D0xf -retries 1 -subnet_prefix 0xfe80000000000012 -db x -connect_roots",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const struct config *config = configure(lines[i]);

        assert_string_equal(text, "");
        const struct options *o = &config->options;
        assert_true(o->guid == 0x2c903 && o->sm_priority == 14 && o->log_max_size == 9);
        assert_true(o->daemon && o->qos && !o->accum_log_file && o->reassign_lids && o->once);
        assert_true(o->lmc == 2 && o->sweep_interval == 0 && o->transaction_timeout == 50);
        assert_true(o->max_wire_smps == 8 && o->transaction_retries == 1 && o->log_flags == 0xf);
        assert_true(o->subnet_prefix == 0xfe80000000000012);
        assert_string_equal(o->pid_file, "pid");
        assert_string_equal(o->log_file, "log");
        assert_string_equal(o->db_file, "x");
        assert_string_equal(o->routing_engine, "ftree,updn");
        cow_release(config);
    }
}

static void a_bad_flag_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"-p 16", "-p"},
        {"--lmc x", "--lmc"},
        {"-b", "-b is not a flag"},
        {"--json", "--json goes with --dry-run"},
        {"--topology f", "--topology goes with --dry-run"},
        {"--nonsense", "--nonsense is not a flag"},
        {"--db", "--db needs"},
        {"-f", "-f needs"},
        {"--once=1", "takes no"},
        {"stray", "`stray`"},
        {"-inactve", "did you mean --inactive?"},
        {"-conect_roots", "did you mean --connect_roots?"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(configure(cases[i][0]));
        assert_non_null(strstr(text, cases[i][1]));
    }
}

static struct log_file *open_log(const char *path, unsigned max_mib)
{
    struct options options = {
        .log_file = path, .log_flags = 3, .accum_log_file = true, .log_max_size = max_mib};
    struct log_file *log = log_file_new();
    char *error = NULL;

    log_info("before it is open");
    assert_int_equal(log_file_open(log, &options, &error), 0);
    log_file_claim(log);
    return log;
}

static void a_flood_from_one_place_is_cut_and_silences_nothing_else(void **state)
{
    struct log_file *log = open_log("log", 0);

    (void)state;
    for (int i = 0; i < 5000; i++) {
        log_warn("flood %d", i);
        if (i % 2)
            log_milestone("SUBNET UP");
    }
    log_warn("other news");
    log_verbose("detail");
    log_file_close(log);
    assert_in_range(count(contents("log"), "flood"), 1000, 1200);
    assert_int_equal(count(text, "SUBNET UP"), 2500);
    assert_true(count(text, "left out") && count(text, "other news") && count(text, "before it"));
    assert_int_equal(count(text, "detail"), 0);
}

static void the_log_is_reopened_and_stays_within_its_size(void **state)
{
    struct log_file *log = open_log("log", 1);

    (void)state;
    log_info("first");
    assert_int_equal(rename("log", "rotated"), 0);
    log_file_reopen(log);
    for (int i = 0; i < 700; i++)
        log_milestone("%4000d", i);
    log_file_close(log);
    assert_int_equal(count(contents("rotated"), "\n"), 2);
    assert_in_range(strlen(contents("log.old")), 1000000, 1 << 20);
    assert_in_range(strlen(contents("log")), 1, 1 << 20);
    assert_int_equal(count(text, " 699\n"), 1);
}

static void a_log_that_was_never_claimed_is_only_added_to(void **state)
{
    struct options options = {.log_file = "log", .log_flags = 3, .log_max_size = 1};
    struct log_file *log = log_file_new();
    char *error = NULL;

    (void)state;
    assert_int_equal(system("printf '%1048570s\\n' theirs > log"), 0);
    assert_int_equal(log_file_open(log, &options, &error), 0);
    log_error("refused");
    log_file_close(log);
    assert_true(count(contents("log"), "theirs") && count(text, "refused"));
}

static void *read_all(void *fd)
{
    size_t size = 0;

    for (ssize_t got; (got = read(*(int *)fd, text + size, sizeof(text) - 1 - size)) > 0;)
        size += (size_t)got;
    text[size] = '\0';
    return NULL;
}

static void a_log_that_nobody_reads_delays_neither_the_start_nor_the_stop(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    alarm(60);
    struct log_file *log = open_log("pipe", 0);

    for (int i = 0; i < 100; i++)
        log_milestone("%4000d", i);
    log_file_close(log);
    alarm(0);

    int fd = open("pipe", O_RDONLY | O_NONBLOCK);

    assert_true(read(fd, text, sizeof(text) - 1) > 0);
    assert_non_null(strstr(text, "before it is open"));
    close(fd);
}

static void a_stalled_log_holds_nobody_up_and_owns_up_to_what_it_lost(void **state)
{
    pthread_t reader;

    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int fd = open("pipe", O_RDONLY | O_NONBLOCK);
    struct log_file *log = open_log("pipe", 0);

    log_set_level(LEVEL_DEBUG);
    for (int i = 0; i < 100000; i++)
        log_debug("x");
    log_milestone("SUBNET UP");
    fcntl(fd, F_SETFL, 0);
    pthread_create(&reader, NULL, read_all, &fd);
    log_file_close(log);
    pthread_join(reader, NULL);
    close(fd);
    assert_true(count(text, "lines were lost") && count(text, "SUBNET UP"));
}

static void old_keys_are_remembered_in_a_private_file(void **state)
{
    struct m_key_ring ring, again;
    char *error = NULL;
    struct stat file;

    (void)state;
    assert_int_equal(key_file_read("db", &ring, &error), 0);
    assert_int_equal(key_file_use("db", &ring, 0, &error), 0);
    assert_int_not_equal(stat("db.keys", &file), 0);
    for (uint64_t key = 1; key <= 20; key++)
        assert_int_equal(key_file_use("db", &ring, key, &error), 0);
    assert_int_equal(key_file_settle("db", &ring, 19, &error), 0);
    assert_int_equal(key_file_read("db", &again, &error), 0);
    assert_true(again.changing && again.n == M_KEY_RING_SIZE);
    assert_true(again.keys[0] == 20 && again.keys[1] == 19);

    assert_int_equal(key_file_settle("db", &ring, 20, &error), 0);
    assert_int_equal(key_file_read("db", &again, &error), 0);
    assert_true(!again.changing && again.keys[1] == 19);
    assert_int_equal(stat("db.keys", &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
}

static void a_key_that_cannot_be_saved_is_not_used(void **state)
{
    struct m_key_ring ring = {.keys = {5}, .n = 1};
    char *error = NULL;

    (void)state;
    assert_int_not_equal(key_file_use("none/db", &ring, 6, &error), 0);
    assert_true(ring.keys[0] == 5 && !ring.changing);
    free(error);

    assert_int_equal(system("printf 'm_key 0x5\\nm_key 0x77z\\n' > db.keys"), 0);
    assert_int_not_equal(key_file_read("db", &ring, &error), 0);
    assert_true(strstr(error, "db.keys:2") && !strstr(error, "77"));
    free(error);
}

static void a_key_file_that_fails_to_read_is_not_taken_for_empty(void **state)
{
    struct m_key_ring ring;
    char *error = NULL;

    (void)state;
    assert_int_equal(mkdir("db.keys", 0700), 0); /* It opens, and then every read fails. */
    assert_int_equal(key_file_read("db", &ring, &error), -EISDIR);
    assert_non_null(strstr(error, "cannot read db.keys"));
    free(error);
}

static void a_flag_for_one_run_is_not_saved(void **state)
{
    const struct config *config = configure("-o -c made.conf -r -Q");

    (void)state;
    assert_true(config->options.qos && !config->options.once && !config->options.reassign_lids);
    cow_release(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        folder_test(short_and_long_flags_mean_what_they_do_to_opensm),
        folder_test(a_bad_flag_is_named),
        folder_test(a_flood_from_one_place_is_cut_and_silences_nothing_else),
        folder_test(the_log_is_reopened_and_stays_within_its_size),
        folder_test(a_log_that_was_never_claimed_is_only_added_to),
        folder_test(a_log_that_nobody_reads_delays_neither_the_start_nor_the_stop),
        folder_test(a_stalled_log_holds_nobody_up_and_owns_up_to_what_it_lost),
        folder_test(old_keys_are_remembered_in_a_private_file),
        folder_test(a_key_that_cannot_be_saved_is_not_used),
        folder_test(a_key_file_that_fails_to_read_is_not_taken_for_empty),
        folder_test(a_flag_for_one_run_is_not_saved),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
