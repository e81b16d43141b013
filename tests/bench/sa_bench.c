/* The SA on a three-level fat tree: PathRecords between random
 * hosts, every host joining at once, committed to a real database, and Reports to every host.
 * usage: sa_bench [RADIX] */
#include "sim/sim.h"
#include "sqlsm/base/heap.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/lft.h"
#include "sqlsm/sa/report.h"
#include "support/sa_network.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { N_PATHS = 4000000, N_REQUESTS = 1 << 16, N_EVENTS = 10000 };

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
static bool ask(const struct sa_view *view, const struct sa_request *requests, size_t i)
{
    struct sa_reply reply;

    sa_read(view, &requests[i % N_REQUESTS], 0, (struct sa_pause){0}, &reply);
    return reply.length && reply.packet.mad_hdr.status == 0;
}

static void time_rate(const struct sa_view *view, const struct sa_request *requests)
{
    size_t n_answered = 0;
    double start = seconds(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = 0; i < N_PATHS; i++)
        n_answered += ask(view, requests, i);
    printf("PathRecords: %zu answered, %.0f a second of CPU time\n", n_answered,
           (double)n_answered / (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
}

struct routing {
    const struct subnet *subnet;
    const struct config *config;
    _Atomic bool done;
};

static void *route(void *argument)
{
    struct routing *routing = argument;
    struct lft_planner *planner = lft_planner_new();
    struct lft_plan plan;

    lft_plan(planner, routing->subnet, routing->config, &plan);
    lft_plan_free(&plan);
    lft_planner_free(planner);
    routing->done = true;
    return NULL;
}

static void time_slowest_while_routing(const struct sa_view *view,
                                       const struct sa_request *requests)
{
    /* A change of options makes it plan everything again. */
    struct routing routing = {view->subnet, planning_config("routing_engine ftree", NULL), false};
    size_t n_answered = 0;
    double slowest = 0;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, route, &routing), 0);
    for (size_t i = 0; !routing.done; i++) {
        double start = seconds(CLOCK_MONOTONIC);

        n_answered += ask(view, requests, i);
        double took = seconds(CLOCK_MONOTONIC) - start;

        slowest = MAX(slowest, took);
    }
    pthread_join(thread, NULL);
    printf("PathRecords while routing runs: %zu answered, the slowest in %.2f ms\n", n_answered,
           slowest * 1000);
    cow_release(routing.config);
}

/* Each timing gets a new view, which has learned nothing yet. */
static void ask_paths(struct sim_sm *sm, struct host **hosts, unsigned n_hosts,
                      void (*timing)(const struct sa_view *, const struct sa_request *))
{
    struct sa_request *requests = path_requests(hosts, n_hosts);
    const struct config *config = planning_config(NULL, NULL);
    struct sa_writer *writer = sa_writer_new();
    const struct sa_view *view = sa_view_new(NULL, sm_subnet(sm->core), config,
                                             subnet_find_port(sm_subnet(sm->core), sm->port->guid));

    timing(view, requests);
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

static const struct sa_view *subscribe_all(struct network *net, struct sa_writer *writer)
{
    sa_writer_begin(writer, net->subnet, net->config, 0);
    for_each_item (host, &net->hosts) {
        struct sa_request request =
            sa_request_from(network_lid(net, *host), SET, UMAD_ATTR_INFORM_INFO, 0,
                            subscription_to(64, 0xffff, 0xffffff));
        struct sa_reply reply;

        sa_write(writer, &request, &reply);
    }
    sa_writer_end(writer);
    const struct subnet *snapshot = subnet_snapshot(net->subnet);
    const struct sa_view *view =
        sa_view_new(NULL, snapshot, net->config, (struct port_ref){net->switches.items[0], 0});

    cow_release(snapshot);
    return view;
}

static void print_event_cost(const char *audience, double start, size_t n_events)
{
    printf("An event %s: %.2f us of CPU time\n", audience,
           (seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e6 / (double)n_events);
}

/* Reports are made on the owner's thread, so those that are not sent must cost next to nothing. */
static void time_reports(struct sa_reporter *reporter, const struct sa_view *view,
                         const struct port *port)
{
    const struct sa_group_event group = {.mgid = {0xff, 0x12}, .pkey = 0xffff, .created = true};
    const struct scheduler *scheduler = sa_reporter_scheduler(reporter);
    double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    size_t n_events = 0, before;

    do {
        before = scheduler_load(scheduler);
        sa_report_port(reporter, view, port, true);
        n_events++;
    } while (scheduler_load(scheduler) > before);
    print_event_cost("that every host is told of", start, n_events);

    start = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < N_EVENTS; i++)
        sa_report_port(reporter, view, port, true);
    print_event_cost("that no host has room for", start, N_EVENTS);

    start = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < N_EVENTS; i++)
        sa_report_group(reporter, view, &group);
    print_event_cost("that no host subscribes to", start, N_EVENTS);
}

static void report_to_all(unsigned radix)
{
    struct network *net = network_new(NULL);
    struct sa_writer *writer = sa_writer_new();
    struct sa_reporter *reporter = sa_reporter_new(0, &(struct transport){0});

    log_set_level(LEVEL_ERROR); /* The backlog is filled on purpose. */
    network_tree3(net, radix);
    sa_network_equip(net, 1024);
    const struct sa_view *view = subscribe_all(net, writer);

    time_reports(reporter, view, &subnet_node(view->subnet, net->hosts.items[0])->ports[1]);
    sa_reporter_free(reporter);
    cow_release(view);
    sa_writer_free(writer);
    network_free(net);
}

int main(int argc, char **argv)
{
    unsigned radix = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 36;
    unsigned n_hosts = radix * radix * radix / 4;

    if (radix < 4 || radix > 56 || radix % 2) {
        fputs("usage: sa_bench [RADIX], an even number from 4 to 56\n", stderr);
        return 2;
    }
    heap_tune();
    struct sim *sim = sim_new(1);
    struct host **hosts = xcalloc(n_hosts, sizeof(*hosts));

    heap_follow_growth();
    fabric_tree3(sim->fabric, radix);
    for (unsigned i = 0; i < n_hosts; i++) {
        char name[32];

        snprintf(name, sizeof(name), "host%u", i + 1);
        hosts[i] = fabric_host(sim->fabric, name);
    }
    struct sim_sm *sm = sim_add_sm(sim, "host1", "scrub_rate 0\nsweep_interval 0");

    sim_start(sm);
    sim_settle(sim);
    ask_paths(sm, hosts, n_hosts, time_rate);
    ask_paths(sm, hosts, n_hosts, time_slowest_while_routing);
    join_all(sim, sm, hosts, n_hosts, false);
    join_all(sim, sm, hosts, n_hosts, true);
    free(hosts);
    sim_free(sim);
    report_to_all(radix);
    return 0;
}
