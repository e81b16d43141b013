/* usage: counters_bench SMQ DATABASE
 * Writes a month of a busy fabric's counters through the real store, then times smq on it.
 *
 * Every port carries traffic and waits in every sweep. One in 100 has symbol errors in every sweep,
 * one in 50 discards packets in every sweep, and each cable falls about once in ten days. A stretch
 * that thinning would fold into one row before the month ends is swept once, which leaves the same
 * rows in a thirtieth of the time. */
#include "sim/sim.h"
#include "sqlsm/store/counters.h"
#include "sqlsm/store/reader.h"

#include <err.h>
#include <sys/stat.h>
#include <time.h>

#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define MONTH_MS (30 * (24 * HOUR_MS))

enum { RADIX = 18, RUNS = 3, EDR_MBPS = 100000, EDR_WORDS_PER_MS = 3125000 };

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The two ends of a cable get neighbouring ids. */
static counted_ports bring_up(const char *db_file)
{
    struct sim *sim = sim_new(1);
    counted_ports ports = {0};

    fabric_tree3(sim->fabric, RADIX);
    struct store_reader *reader = sim_open_reader(sim_bring_up(sim, "host1", "scrub_rate 0"));

    if (store_reader_backup(reader, db_file) != 0)
        errx(1, "%s", store_reader_error(reader));
    store_reader_close(reader);
    for_each_item (device, &sim->fabric->devices) {
        for (unsigned number = 1; number <= (*device)->n_ports; number++) {
            const struct device_port *far = (*device)->ports[number].peer;
            uint32_t id = (uint32_t)ports.n + 1;

            if (!far || far->device->index < (*device)->index)
                continue;
            array_push(&ports, (struct counted_port){(*device)->guid, id, id + 1, (uint8_t)number,
                                                     .outcome = READ_DONE});
            array_push(&ports, (struct counted_port){far->device->guid, id + 1, id,
                                                     (uint8_t)far->number, .outcome = READ_DONE});
        }
    }
    sim_free(sim);
    return ports;
}

static void add_port(struct counters *counters, const struct counted_port *port, int64_t ms,
                     uint64_t *random)
{
    int64_t minutes = ms / MINUTE_MS, waited_ms = 1 + random_below(random, (uint32_t)ms / 10);
    struct counter_rise rise = {.port = port->id, .peer = port->peer, .ms = ms, .mbps = EDR_MBPS};

    counters_add_flow(
        counters, &(struct counter_flow){port->id, ms, ms * random_below(random, EDR_WORDS_PER_MS),
                                         ms * random_below(random, EDR_WORDS_PER_MS),
                                         waited_ms * EDR_WORDS_PER_MS / 2, waited_ms, false});
    rise.increase = minutes * (1 + random_below(random, 1 + port->id / 500));
    rise.counter = port->id % 100 == 0 ? SYMBOL_ERRORS : XMIT_DISCARDS;
    if (port->id % 100 == 0 || port->id % 50 == 7)
        counters_add_rise(counters, &rise);
    if (port->id % 2 || random_below(random, 10 * 24 * 60) >= minutes)
        return;
    rise.excuse = EXCUSE_REBOOT;
    for (rise.counter = CABLE_LOSSES; rise.counter <= RCV_ERRORS; rise.counter++) {
        rise.increase = rise.counter == SYMBOL_ERRORS ? 5000 : 1;
        counters_add_rise(counters, &rise);
    }
}

static void write_month(struct counters *counters, const counted_ports *ports, int64_t end_at_ms)
{
    uint64_t random = 1;

    counters_begin(counters);
    for_each_item (port, ports)
        counters_put_port(counters, port);
    counters_commit(counters);
    for (int64_t left_ms = MONTH_MS; left_ms > 0;) {
        /* The last hours of each tier are left for the real thinning to fold. */
        int64_t ms = left_ms > 52 * HOUR_MS  ? HOUR_MS
                     : left_ms > 8 * HOUR_MS ? 10 * MINUTE_MS
                                             : MINUTE_MS;

        left_ms -= ms;
        counters_begin(counters);
        counters_add_sweep(counters, &(struct counter_sweep){end_at_ms - left_ms, HOUR_MS, 0,
                                                             (unsigned)ports->n, 0});
        for_each_item (port, ports)
            add_port(counters, port, ms, &random);
        if (counters_commit(counters) != 0 ||
            counters_thin(counters, end_at_ms - left_ms, INT64_MAX) != 0)
            errx(1, "%s", counters_error(counters));
    }
}

static void time_smq(const char *smq, const char *db_file, const char *arguments)
{
    char *command = xasprintf("'%s' --db '%s' --csv --no-header %s", smq, db_file, arguments);
    double best_s = 1e9;
    unsigned n_rows = 0;

    for (int run = 0; run < RUNS; run++) {
        double began_s = now_s();
        FILE *output = popen(command, "r");

        n_rows = 0;
        for (int byte; output && (byte = getc(output)) != EOF;)
            n_rows += byte == '\n';
        if (!output || pclose(output) != 0)
            errx(1, "%s failed", command);
        best_s = MIN(best_s, now_s() - began_s);
    }
    printf("smq %-40s %8.3f s, %u rows\n", arguments, best_s, n_rows);
    free(command);
}

int main(int argc, char **argv)
{
    struct counters *counters;
    struct stat file;
    char *error;

    if (argc != 3)
        errx(2, "usage: counters_bench SMQ DATABASE");
    counted_ports ports = bring_up(argv[2]);
    char *path = xasprintf("%s.counters", argv[2]);

    if (counters_open(argv[2], &counters, &error) != 0)
        errx(1, "%s", error);
    write_month(counters, &ports, time(NULL) * INT64_C(1000) / HOUR_MS * HOUR_MS);
    counters_close(counters);
    if (stat(path, &file) != 0)
        err(1, "%s", path);
    printf("%zu ports for 30 days: %.0f MB, or %.2f MB an hour for 8,000 ports\n", ports.n,
           (double)file.st_size / 1e6, (double)file.st_size / 1e6 / 720 * 8000 / (double)ports.n);
    time_smq(argv[1], argv[2], "errors --since '31d ago'");
    time_smq(argv[1], argv[2], "errors");
    time_smq(argv[1], argv[2], "problems");
    array_free(&ports);
    free(path);
    return 0;
}
