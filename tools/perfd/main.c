/* sqlsm-perfd: flags, signals, the wire, and the loop that sweeps. */
#include "alerts.h"
#include "collector.h"
#include "drainer.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/status.h"
#include "sqlsm/config/config.h"
#include "sqlsm/mad/umad.h"
#include "sqlsm/store/reader.h"
#include "sqlsm/store/version.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, KEEP_GOING = -1 };
enum { US_PER_MS = 1000, US_PER_S = 1000000, MIB = 1 << 20, MOST_INTERVAL_S = 86400 };
/* Between sweeps, the subnet's problems are looked at this often, if it has changed. */
enum { LOOK_MS = 2000, HOOK_POLL_MS = 20 };

static const char usage[] =
    "usage: sqlsm-perfd [OPTION]...\n"
    "Reads the counters of every port in sqlsmd's database, into DATABASE.counters.\n"
    "\n"
    "  --db FILE            The subnet's database; default $SQLSM_DB, or " CONFIG_DEFAULT_DB_FILE
    "\n"
    "  --interval SECONDS   From the start of one sweep to the next; default 60\n"
    "  --once               Sweep once, wait for the hook, and exit\n"
    "  --guid GUID          The local port to send from; default sqlsmd's\n"
    "  --hook PROGRAM       Run this, with JSON on its input, when a problem appears or clears\n"
    "  --max-mib MIB        The most that the counters may take on disk; default 4096\n"
    "  --clear-saturated    Clear a counter that is stuck at its greatest value\n"
    "  --help               Show this\n"
    "  --version            Show the version\n";

struct flags {
    struct collector_settings settings;
    const char *hook;
    bool once;
};

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
    (void)signal;
    stopping = true;
}

static int64_t clock_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)US_PER_S + now.tv_nsec / 1000;
}

static int64_t now_us(void *context)
{
    (void)context;
    return clock_us(CLOCK_MONOTONIC);
}

static int64_t now_at_ms(void *context)
{
    (void)context;
    return clock_us(CLOCK_REALTIME) / US_PER_MS;
}

static int receive(void *wire, int64_t wait_us, struct mad *out)
{
    int64_t wait_ms = MAX(MIN(wait_us / US_PER_MS, 1000), 0) + 1;

    return stopping ? -EINTR : wire_receive(wire, (int)wait_ms, out);
}

static bool parse_number(const char *flag, int base, uint64_t most, uint64_t *out)
{
    char *end;

    errno = 0;
    *out = strtoull(optarg, &end, base);
    if (isxdigit((unsigned char)*optarg) && !*end && !errno && *out >= 1 && *out <= most)
        return true;
    if (base == 16)
        log_error("%s takes a GUID such as 0x0002c90300a1b2c3, not '%s'", flag, optarg);
    else
        log_error("%s takes a whole number from 1 to %" PRIu64 ", not '%s'", flag, most, optarg);
    return false;
}

static bool is_program(const char *path)
{
    struct stat file;

    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
        return true;
    log_error("--hook takes the path of a program that we may run, not '%s'", path);
    return false;
}

/* Returns KEEP_GOING, or the code to exit with. */
static int parse_flags(int argc, char **argv, struct flags *flags)
{
    static const struct option options[] = {
        {"db", required_argument, NULL, 'd'},   {"interval", required_argument, NULL, 'i'},
        {"once", no_argument, NULL, 'o'},       {"guid", required_argument, NULL, 'g'},
        {"hook", required_argument, NULL, 'k'}, {"max-mib", required_argument, NULL, 'm'},
        {"help", no_argument, NULL, 'h'},       {"clear-saturated", no_argument, NULL, 'c'},
        {"version", no_argument, NULL, 'v'},    {0}};
    struct collector_settings *settings = &flags->settings;
    const char *from_environment = getenv("SQLSM_DB");
    uint64_t interval_s = 60, max_mib = 4096;
    bool good = true;

    settings->db_file =
        from_environment && *from_environment ? from_environment : CONFIG_DEFAULT_DB_FILE;
    for (int flag; good && (flag = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (flag) {
        case 'd':
            settings->db_file = optarg;
            break;
        case 'i':
            good = parse_number("--interval", 10, MOST_INTERVAL_S, &interval_s);
            break;
        case 'o':
            flags->once = true;
            break;
        case 'g':
            good = parse_number("--guid", 16, UINT64_MAX, &settings->port_guid);
            break;
        case 'k':
            good = is_program(flags->hook = optarg);
            break;
        case 'm':
            good = parse_number("--max-mib", 10, INT32_MAX, &max_mib);
            break;
        case 'c':
            settings->clears_saturated = true;
            break;
        case 'h':
            return fputs(usage, stdout) < 0;
        case 'v':
            version_print("sqlsm-perfd");
            return 0;
        default:
            good = false;
        }
    }
    if (good && optind < argc)
        log_error("unexpected argument '%s'; see sqlsm-perfd --help", argv[optind]);
    settings->interval_ms = (int64_t)interval_s * 1000;
    settings->max_bytes = (int64_t)max_mib * MIB;
    return good && optind == argc ? KEEP_GOING : EXIT_USAGE;
}

/* Also before anything is made beside it, so that a wrong path leaves no files. */
static int find_last_change(const char *db_file, int64_t *change, char **error)
{
    struct store_reader *reader;
    struct store_span span = {0};
    int rc = store_reader_open(db_file, &reader, error);

    if (rc == 0)
        store_reader_span(reader, &span);
    store_reader_close(reader);
    *change = span.last_change;
    return rc;
}

static int open_wire(struct collector_settings *settings, struct wire **wire, char **error)
{
    struct status_file status = {0};
    struct local_port port;

    status_file_read(settings->db_file, &status);
    int rc = local_port_choose(settings->port_guid, status.guid, &port, error);

    if (rc != 0)
        return rc;
    settings->port_guid = port.guid;
    return wire_open_read_only(
        &port, settings->clears_saturated ? READ_ONLY_CLEARS_COUNTERS : READ_ONLY_NO_EXCEPTION,
        wire, error);
}

struct perfd {
    struct flags flags;
    struct collector *collector;
    struct alerts *alerts;     /* NULL without a hook. */
    struct counter_sweep told; /* The last sweep that was logged. */
    int64_t looked_at_change;
};

static int sweep(struct perfd *perfd)
{
    const struct collector_settings *settings = &perfd->flags.settings;
    struct counter_sweep done;
    char *error;
    int rc = collector_sweep(perfd->collector, &done, &error);

    if (rc != 0 && !stopping)
        log_error("%s", error);
    free(error);
    if (rc == 0 && !stopping)
        drainer_look(settings->db_file, now_at_ms(NULL), client_submit);
    if (rc != 0 || (done.n_ports == perfd->told.n_ports && done.n_unread == perfd->told.n_unread))
        return rc;
    log_info("read %u of %u ports in %.2f s%s", done.n_ports - done.n_unread, done.n_ports,
             (double)done.took_ms / 1000, done.n_unread ? "; `smq problems` lists the rest" : "");
    if (!store_daemon_alive(settings->db_file))
        log_warn("no sqlsmd keeps %s up to date, so new ports and moved LIDs are not read",
                 settings->db_file);
    perfd->told = done;
    return 0;
}

static bool look(struct perfd *perfd, bool only_if_changed)
{
    int64_t change;
    char *error = NULL;

    find_last_change(perfd->flags.settings.db_file, &change, &error);
    free(error);
    if (only_if_changed && change == perfd->looked_at_change)
        return true;
    perfd->looked_at_change = change;
    return alerts_look(perfd->alerts, now_at_ms(NULL));
}

static void rest_until(struct perfd *perfd, int64_t until_us)
{
    int64_t look_us = now_us(NULL) + LOOK_MS * (int64_t)US_PER_MS;

    do {
        if (perfd->alerts && now_us(NULL) >= look_us) {
            look(perfd, true);
            look_us = now_us(NULL) + LOOK_MS * (int64_t)US_PER_MS;
        }
        bool running = perfd->alerts && alerts_step(perfd->alerts, now_us(NULL));
        int64_t left_ms = MAX((until_us - now_us(NULL)) / US_PER_MS, 0) + 1;

        poll(NULL, 0, (int)MIN(left_ms, running ? HOOK_POLL_MS : 500));
    } while (!stopping && now_us(NULL) < until_us);
}

static int serve_once(struct perfd *perfd)
{
    bool good = sweep(perfd) == 0;

    if (perfd->alerts)
        good &= look(perfd, false);
    while (perfd->alerts && !stopping && alerts_step(perfd->alerts, now_us(NULL)))
        poll(NULL, 0, HOOK_POLL_MS);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A sweep that fails is tried again at its next time, unless our port has gone. */
static int serve(struct perfd *perfd)
{
    while (!stopping) {
        int64_t next_us = now_us(NULL) + perfd->flags.settings.interval_ms * US_PER_MS;

        if (sweep(perfd) == -ENODEV && !stopping)
            return EXIT_FAILURE;
        if (perfd->alerts && !stopping) {
            look(perfd, false);
            alerts_retry(perfd->alerts);
        }
        if (!stopping)
            rest_until(perfd, next_us);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct perfd perfd = {0};
    struct collector_settings *settings = &perfd.flags.settings;
    struct counters *counters = NULL;
    struct wire *wire = NULL;
    char *error = NULL;
    int code = parse_flags(argc, argv, &perfd.flags);

    if (code != KEEP_GOING)
        return code;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
    if (find_last_change(settings->db_file, &perfd.looked_at_change, &error) == 0 &&
        open_wire(settings, &wire, &error) == 0 &&
        counters_open(settings->db_file, &counters, &error) == 0) {
        struct outside outside = {wire_transport(wire), wire, receive, now_us, now_at_ms};

        perfd.collector = collector_new(settings, &outside, counters);
        if (perfd.flags.hook)
            perfd.alerts = alerts_new(counters, settings->db_file, perfd.flags.hook);
        code = perfd.flags.once ? serve_once(&perfd) : serve(&perfd);
        alerts_free(perfd.alerts);
        collector_free(perfd.collector);
    } else {
        log_error("%s", error);
        code = EXIT_FAILURE;
    }
    free(error);
    counters_close(counters);
    wire_free(wire);
    return code;
}
