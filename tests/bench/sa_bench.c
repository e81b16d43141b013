/* The SA on a three-level fat tree: PathRecords between random
 * hosts, and every host joining at once, committed to a real database.
 * usage: sa_bench [RADIX] */
#include "sim/sim.h"
#include "support/sa_network.h"

#include <stdio.h>
#include <time.h>

enum { N_PATHS = 4000000, BURST = 64, N_REQUESTS = 1 << 16 };

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct sa_request *path_requests(struct host **hosts, unsigned n_hosts)
{
    struct sa_request *requests = xcalloc(N_REQUESTS, sizeof(*requests));
    uint64_t random = 1;

    for (size_t i = 0; i < N_REQUESTS; i++) {
        const struct device_port *from = hosts[random_below(&random, n_hosts)]->port;
        const struct device_port *to = hosts[random_below(&random, n_hosts)]->port;

        requests[i] = sa_request_from((unsigned)port_get(from, PI_LID), GET, UMAD_SA_ATTR_PATH_REC,
                                      0x780f, path_record(from->guid, to->guid));
    }
    return requests;
}

/* From the request's bytes to the reply's, with no wire. */
static void ask_paths(struct sim_sm *sm, struct host **hosts, unsigned n_hosts)
{
    struct sa_request *requests = path_requests(hosts, n_hosts);
    const struct config *config = planning_config(NULL, NULL);
    struct sa_writer *writer = sa_writer_new();
    const struct sa_view *view =
        sa_view_new(NULL, sm_subnet(sm->core), config,
                    subnet_find_port(sm_subnet(sm->core), sm->port->guid), writer);
    size_t n_answered = 0;
    double start = seconds(CLOCK_THREAD_CPUTIME_ID), burst_start = start, slowest = 0;

    for (size_t i = 0; i < N_PATHS; i++) {
        struct sa_reply reply;

        sa_read(view, &requests[i % N_REQUESTS], 0, (struct sa_pause){0}, &reply);
        n_answered += reply.length && reply.packet.mad_hdr.status == 0;
        if (i % BURST == BURST - 1) {
            double now = seconds(CLOCK_THREAD_CPUTIME_ID);

            slowest = MAX(slowest, now - burst_start);
            burst_start = now;
        }
    }
    printf("PathRecords: %zu answered, %.0f a second of CPU time\n", n_answered,
           (double)n_answered / (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
    printf("  the slowest %d in a row: %.1f ms\n", BURST, slowest * 1000);
    cow_release(view);
    cow_release(config);
    sa_writer_free(writer);
    free(requests);
}

static void join_all(struct sim *sim, struct sim_sm *sm, struct host **hosts, unsigned n_hosts,
                     bool own_groups)
{
    const struct host_group **groups = xcalloc(n_hosts, sizeof(*groups));
    double start = seconds(CLOCK_MONOTONIC), cpu_start = seconds(CLOCK_PROCESS_CPUTIME_ID);

    sim_mark(sim);
    for (unsigned i = 0; i < n_hosts; i++) {
        char mgid[64];

        snprintf(mgid, sizeof(mgid), "ff12:601b:ffff::1:ff00:%x", i);
        groups[i] = host_join(hosts[i], own_groups ? mgid : IPOIB_BROADCAST, 1);
    }
    for (unsigned i = 0; i < n_hosts; i++)
        sim_run_until(sim, groups[i]->joined);
    printf("%u hosts join %s: %.3f s, %.3f s of CPU time, %u commits\n", n_hosts,
           own_groups ? "a new group each" : "the broadcast group",
           seconds(CLOCK_MONOTONIC) - start, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start,
           sm->commits);
    sim_settle(sim);
    printf("  with the trees written: %.3f s of CPU time, %lu Sets\n",
           seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start, sim->fabric->counters.all_sets);
    free(groups);
}

int main(int argc, char **argv)
{
    unsigned radix = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 36;
    unsigned n_hosts = radix * radix * radix / 4;

    if (radix < 4 || radix > 56 || radix % 2) {
        fputs("usage: sa_bench [RADIX], an even number from 4 to 56\n", stderr);
        return 2;
    }
    struct sim *sim = sim_new(1);
    struct host **hosts = xcalloc(n_hosts, sizeof(*hosts));

    fabric_tree3(sim->fabric, radix);
    for (unsigned i = 0; i < n_hosts; i++) {
        char name[32];

        snprintf(name, sizeof(name), "host%u", i + 1);
        hosts[i] = fabric_host(sim->fabric, name);
    }
    struct sim_sm *sm = sim_add_sm(sim, "host1", "scrub_rate 0\nsweep_interval 0");

    sim_start(sm);
    sim_settle(sim);
    ask_paths(sm, hosts, n_hosts);
    join_all(sim, sm, hosts, n_hosts, false);
    join_all(sim, sm, hosts, n_hosts, true);
    free(hosts);
    sim_free(sim);
    return 0;
}
