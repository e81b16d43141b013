/* usage: smq_bench SMQ DATABASE [RADIX [CHANGES]]
 * Times smq on a three-level fat tree with a long history, making the database first if it is not
 * there. The subnet is brought up by the real manager. The changes are then written straight to the
 * store: a few hosts leave for good, and cables go and return, each moving 200 blocks on ten
 * switches. Then it times the whole log of a small fabric whose hosts have been busy. */
#include "sim/sim.h"
#include "sqlsm/store/store.h"
#include "sqlsm/subnet/reach.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SWITCHES_PER_CHANGE = 10, BLOCKS_PER_SWITCH = 20, CHANGES_PER_COMMIT = 100, RUNS = 5 };
enum { BUSY_CHANGES = 60000, BUSY_HOSTS = 32, REQUESTS_PER_REBOOT = 50 };

struct churn {
    struct subnet *subnet;
    ARRAY(node_id) switches;
    const struct subnet *whole; /* Before the latest cut. */
    struct port_ref cut;
    node_id rerouted[SWITCHES_PER_CHANGE];
    uint64_t random;
};

static void set_link(struct subnet *subnet, struct port_ref end, bool live, int64_t at_ms)
{
    struct cable cable = subnet_port(subnet, end)->cable;

    cable.live = live;
    cable.losses += !live;
    cable.lost_at_ms[0] = live ? cable.lost_at_ms[0] : at_ms;
    subnet_set_cable(subnet, end, cable);
    ib_put(subnet_edit_port(subnet, end)->info, PI_STATE, live ? IB_ACTIVE : IB_DOWN);
    ib_put(subnet_edit_port(subnet, cable.peer)->info, PI_STATE, live ? IB_ACTIVE : IB_DOWN);
}

static node_id any_switch(struct churn *churn)
{
    return churn->switches.items[random_below(&churn->random, (uint32_t)churn->switches.n)];
}

static void cut_a_cable(struct churn *churn, int64_t at_ms)
{
    cow_replace(&churn->whole, subnet_snapshot(churn->subnet));
    do {
        const struct node *node = subnet_node(churn->subnet, any_switch(churn));

        churn->cut = (struct port_ref){node->id, 1 + random_below(&churn->random, node->n_ports)};
    } while (!subnet_port(churn->subnet, churn->cut)->cable.live);
    set_link(churn->subnet, churn->cut, false, at_ms);
    for (size_t i = 0; i < SWITCHES_PER_CHANGE; i++) {
        churn->rerouted[i] = i ? any_switch(churn) : churn->cut.node;
        struct table *lft = subnet_edit_table(
            churn->subnet, (struct port_ref){churn->rerouted[i], 0}, TABLE_LFT, 1);

        for (size_t n = 0; n < BLOCKS_PER_SWITCH; n++) {
            uint32_t lid = 1 + random_below(&churn->random, lft->n_blocks * IB_LFT_BLOCK - 2);
            uint8_t *port = table_edit_bytes(lft, lid);

            *port = *port == 1 ? 2 : 1;
        }
    }
}

static void mend_the_cable(struct churn *churn, int64_t at_ms)
{
    set_link(churn->subnet, churn->cut, true, at_ms);
    for (size_t i = 0; i < SWITCHES_PER_CHANGE; i++) {
        struct port_ref own = {churn->rerouted[i], 0};

        cow_replace(&subnet_edit_port(churn->subnet, own)->tables[TABLE_LFT],
                    cow_retain(subnet_port(churn->whole, own)->tables[TABLE_LFT]));
    }
}

static void lose_some_hosts(struct subnet *subnet, int64_t at_ms)
{
    for_each_node (node, subnet)
        if (node->type == IB_CA && node->id % 500 == 499)
            set_link(subnet, (struct port_ref){node->id, 1}, false, at_ms);
    subnet_update_presence(subnet, subnet_find_port(subnet, subnet->master_guid), at_ms);
}

static void write_history(const char *path, unsigned n_changes, int64_t at_ms)
{
    struct churn churn = {.random = 1};
    struct store_change batch[CHANGES_PER_COMMIT];
    struct store *store;
    char *error = NULL;

    assert_int_equal(store_open(path, NULL, NULL, &store, &error), 0);
    assert_int_equal(store_load(store, &churn.whole), 0);
    assert_int_equal(store_begin_term(store, churn.whole->master_guid), 0);
    churn.subnet = subnet_fork(churn.whole);
    lose_some_hosts(churn.subnet, at_ms);
    for_each_switch (node, churn.subnet)
        array_push(&churn.switches, node->id);
    for (unsigned done = 0; done < n_changes; done += CHANGES_PER_COMMIT) {
        for (unsigned i = 0; i < CHANGES_PER_COMMIT; i++) {
            at_ms += 60000;
            (i % 2 ? mend_the_cable : cut_a_cable)(&churn, at_ms);
            batch[i] =
                (struct store_change){subnet_snapshot(churn.subnet),
                                      i % 2 ? "link up" : "link down", at_ms, done + i + 1, NULL};
        }
        assert_int_equal(store_commit(store, batch, CHANGES_PER_COMMIT), 0);
        for (unsigned i = 0; i < CHANGES_PER_COMMIT; i++)
            cow_release(batch[i].subnet);
        while (store_tidy(store, NULL, at_ms))
            ;
    }
    store_close(store);
    array_free(&churn.switches);
    cow_release(churn.subnet);
    cow_release(churn.whole);
}

static struct rusage usage_of(char *const *argv)
{
    posix_spawn_file_actions_t actions;
    struct rusage usage;
    int status;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    assert_int_equal(posix_spawn(&child, argv[0], &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    assert_true(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || strcmp(argv[3], "status") == 0));
    return usage;
}

static double in_ms(struct rusage usage)
{
    return 1e3 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-3 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static double cpu_ms(char *const *argv)
{
    return in_ms(usage_of(argv));
}

static void make_database(char *smq, char *path, unsigned radix, unsigned n_changes)
{
    struct sim *sim = sim_new(1);

    fabric_tree3(sim->fabric, radix);
    struct sim_sm *sm = sim_add_sm(sim, "host1", NULL);

    sim_start(sm);
    sim_settle(sim);
    cpu_ms((char *[]){smq, "--db", sm->db_path, "backup", path, NULL});
    int64_t at_ms = sim_now_at_ms(sim);

    sim_free(sim);
    write_history(path, n_changes, at_ms);
}

/* The real manager makes this history: joins and leaves, and now and then a host's reboot. */
static void make_busy_database(char *smq, char *path)
{
    struct sim *sim = sim_new(1);

    fabric_tree2(sim->fabric, 4, 2, BUSY_HOSTS / 4);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    for (unsigned n = 0; sim_sql_int(sm, "SELECT max(id) FROM changes") < BUSY_CHANGES; n++) {
        char host[16], mgid[48];

        snprintf(host, sizeof(host), "host%u", 2 + n % (BUSY_HOSTS - 1));
        for (unsigned request = 0; request < REQUESTS_PER_REBOOT; request += 2) {
            snprintf(mgid, sizeof(mgid), "ff12:401b:ffff::%x", request + 1);
            assert_int_equal(sim_join(sim, host, mgid), 0);
            assert_int_equal(sim_leave(sim, host, mgid), 0);
        }
        port_retrain(fabric_port(sim->fabric, host, 1));
        sim_settle(sim);
    }
    cpu_ms((char *[]){smq, "--db", sm->db_path, "backup", path, NULL});
    sim_free(sim);
}

static double best_ms(char *smq, char *path, char *const *words, char *at)
{
    char *argv[10] = {smq, "--db", path};
    size_t n = 3;
    double best = 1e9;

    while (*words)
        argv[n++] = *words++;
    argv[n] = at;
    for (int run = 0; run < RUNS && (run == 0 || best < 1000); run++) {
        double ms = cpu_ms(argv);

        best = MIN(best, ms);
    }
    return best;
}

/* A change a minute makes 1,440 a day. */
static void time_jobs(char *smq, char *path, unsigned n_hosts, unsigned n_changes)
{
    const struct {
        unsigned hosts, first, last;
    } jobs[] = {{MIN(64, n_hosts), n_changes, n_changes},
                {MIN(4096, n_hosts), n_changes, n_changes},
                {n_hosts, n_changes, n_changes},
                {MIN(4096, n_hosts), n_changes / 2, MIN(n_changes / 2 + 1440, n_changes)},
                {MIN(4096, n_hosts), 1, n_changes}};

    printf("\n%8s %10s\n", "CPU ms", "peak MiB");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        char hosts[32], from[32], to[32];

        snprintf(hosts, sizeof(hosts), "host[1-%u]", jobs[i].hosts);
        snprintf(from, sizeof(from), "--from=%u", jobs[i].first);
        snprintf(to, sizeof(to), "--to=%u", jobs[i].last);
        struct rusage usage = usage_of((char *[]){smq, "--db", path, "job", hosts, from, to, NULL});

        printf("%8.0f %10ld  job %s %s %s\n", in_ms(usage), usage.ru_maxrss / 1024, hosts, from,
               to);
    }
}

int main(int argc, char **argv)
{
    static char *const questions[][5] = {
        {"status"},
        {"path", "host1", "host400"},
        {"log", "leaf7"},
        {"log", "host400"},
        {"log"},
        {"host", "host400"},
        {"switch", "leaf7"},
        {"SELECT count(*) FROM routes WHERE lid = 400"},
        {"SELECT count(*) FROM routes WHERE switch_guid = (SELECT max(switch_guid) FROM routes "
         "WHERE lid = 1)"},
        {"problems"},
        {"cable", "spine1", "1"},
        {"balance"},
    };
    unsigned n_changes = argc > 4 ? (unsigned)atoi(argv[4]) : 10000;
    unsigned radix = argc > 3 ? (unsigned)atoi(argv[3]) : 36;
    char at[32];

    if (argc < 3) {
        fputs("usage: smq_bench SMQ DATABASE [RADIX [CHANGES]]\n", stderr);
        return 2;
    }
    if (access(argv[2], F_OK) != 0)
        make_database(argv[1], argv[2], radix, n_changes);
    snprintf(at, sizeof(at), "--at=%u", n_changes / 2);
    printf("CPU ms, best of %d\n%8s %10s\n", RUNS, "now", at);
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        printf("%8.0f %10.0f ", best_ms(argv[1], argv[2], questions[i], NULL),
               best_ms(argv[1], argv[2], questions[i], at));
        for (char *const *word = questions[i]; *word; word++)
            printf(" %s", *word);
        putchar('\n');
    }
    char *busy = xasprintf("%s.busy", argv[2]);

    if (access(busy, F_OK) != 0)
        make_busy_database(argv[1], busy);
    printf("%8.0f %10s  log --since 1, over %d changes\n",
           best_ms(argv[1], busy, (char *[]){"log", "--since", "1", NULL}, NULL), "", BUSY_CHANGES);
    free(busy);
    time_jobs(argv[1], argv[2], radix * radix * radix / 4, n_changes);
    return 0;
}
