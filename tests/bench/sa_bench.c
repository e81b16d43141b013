/* The SA on a three-level fat tree, through the core's own queues: PathRecords between random
 * hosts, and every host joining at once, committed to a real database.
 * usage: sa_bench [RADIX] */
#include "sim/sim.h"
#include "support/sa_network.h"

#include <stdio.h>
#include <time.h>

enum { N_PATHS = 2000000, N_REQUESTS = 1 << 16 };

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Counts good replies, and keeps the model's cost out of the figure. */
static bool count_path(void *n_answered, const struct device_port *from, const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    (void)from;
    *(size_t *)n_answered += header->status == 0;
    return false;
}

static void ask_paths(struct sim *sim, struct sim_sm *sm, struct host **hosts, unsigned n_hosts)
{
    struct sa_request *requests = xcalloc(N_REQUESTS, sizeof(*requests));
    uint64_t random = 1;
    size_t n_answered = 0;

    for (size_t i = 0; i < N_REQUESTS; i++) {
        const struct device_port *from = hosts[random_below(&random, n_hosts)]->port;
        const struct device_port *to = hosts[random_below(&random, n_hosts)]->port;

        requests[i] = sa_request_from((unsigned)port_get(from, PI_LID), GET, UMAD_SA_ATTR_PATH_REC,
                                      0x780f, path_record(from->guid, to->guid));
    }
    sim->fabric->tap = count_path;
    sim->fabric->tap_context = &n_answered;
    double start = seconds(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = 0; i < N_PATHS; i++) {
        const struct sa_request *request = &requests[i % N_REQUESTS];

        sm_queue_sa_read(sm->core,
                         &(struct mad){request->address, &request->packet, IB_MAD_SIZE, false});
        sm_answer_sa_read(sm->core);
    }
    printf("PathRecords: %zu answered, %.0f a second of CPU time\n", n_answered,
           (double)n_answered / (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
    sim->fabric->tap = NULL;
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
    ask_paths(sim, sm, hosts, n_hosts);
    join_all(sim, sm, hosts, n_hosts, false);
    join_all(sim, sm, hosts, n_hosts, true);
    free(hosts);
    sim_free(sim);
    return 0;
}
