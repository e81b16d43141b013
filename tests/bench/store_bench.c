/* usage: store_bench [RADIX [CHANGES]]
 * What the store costs on a three-level fat tree: radix 36 is 11,664 hosts. */
#include "support/store_rig.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

struct bench {
    struct store *store;
    struct subnet *live;
    unsigned radix, n_hosts, n_switches; /* Switches have the first ids, and a LID is an id. */
    uint64_t episode, seed;
    double cpu_ms, wall_ms;
    size_t captured_bytes;
};

static double clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void time_it(struct bench *bench, int sign)
{
    bench->cpu_ms += sign * clock_ms(CLOCK_PROCESS_CPUTIME_ID);
    bench->wall_ms += sign * clock_ms(CLOCK_MONOTONIC);
}

static void report(struct bench *bench, const char *what, unsigned times)
{
    printf("%9.2f ms CPU %9.2f ms wall  %s\n", bench->cpu_ms / times, bench->wall_ms / times, what);
    bench->cpu_ms = bench->wall_ms = 0;
}

static void commit(struct bench *bench)
{
    struct store_change change = {subnet_snapshot(bench->live), "benchmark",
                                  RIG_START_AT_MS + (int64_t)bench->episode, bench->episode, NULL};

    time_it(bench, -1);
    assert_int_equal(store_commit(bench->store, &change, 1), 0);
    time_it(bench, 1);
    cow_release(change.subnet);
}

static void add_node(struct bench *bench, enum ib_node_type type)
{
    uint8_t info[IB_NODE_INFO_SIZE] = {0};
    uint64_t guid = 0x0002c90300000000 + bench->live->node_limit;

    ib_put(info, NI_TYPE, type);
    ib_put(info, NI_N_PORTS, type == IB_SWITCH ? bench->radix : 1);
    ib_put(info, NI_NODE_GUID, guid);
    struct node *node = subnet_add_node(bench->live, 0, info);
    struct port_ref end = {node->id, type != IB_SWITCH};

    node->present = true;
    ib_put(node->switch_info, SI_LFT_TOP, type == IB_SWITCH ? bench->live->lft_top : 0);
    snprintf((char *)node->description, sizeof(node->description), "node%u mlx5_0", node->id);
    for_each_port (port, node)
        node->ports[port].has_info = true;
    subnet_set_port_guid(bench->live, end, guid);
    subnet_set_lid(bench->live, end, node->id, 0);
}

/* The store does not care where cables lead, only how many there are. */
static void discover(struct bench *bench)
{
    unsigned n_ports = bench->n_switches * bench->radix, at = 0;

    bench->live->lft_top = bench->n_switches + bench->n_hosts + 1;
    for (unsigned i = 0; i < bench->n_switches + bench->n_hosts; i++)
        add_node(bench, i < bench->n_switches ? IB_SWITCH : IB_CA);
    while (at < n_ports) {
        struct port_ref a = {1 + at % bench->n_switches, 1 + at / bench->n_switches};
        struct port_ref b = {1 + bench->n_switches + at, 1};

        if (at++ >= bench->n_hosts) {
            b = (struct port_ref){1 + at % bench->n_switches, 1 + at / bench->n_switches};
            at++;
        }
        subnet_connect(bench->live, a, b);
    }
}

static void fill_table(struct bench *bench, struct port_ref ref, enum table_kind kind,
                       uint32_t n_blocks, unsigned flags)
{
    struct table *table = subnet_edit_table(bench->live, ref, kind, n_blocks);

    for (uint32_t block = 0; block < n_blocks; block++) {
        uint8_t bytes[IB_SMP_DATA_SIZE] = {0};
        size_t used = kind == TABLE_LFT ? sizeof(bytes) : kind == TABLE_PKEY ? 2 * !block : 16;

        for (size_t i = 0; i < used; i++)
            bytes[i] = 1 + (kind == TABLE_LFT ? block + i : i) % bench->radix;
        table_put(table, block, bytes, flags);
    }
}

static void program(struct bench *bench, unsigned flags)
{
    for_each_node (node, bench->live) {
        bool is_switch = node->type == IB_SWITCH;

        if (is_switch)
            fill_table(bench, (struct port_ref){node->id, 0}, TABLE_LFT,
                       bench->live->lft_top / IB_LFT_BLOCK + 1, flags);
        for_each_port (port, node) {
            struct port_ref ref = {node->id, port};

            fill_table(bench, ref, TABLE_PKEY, is_switch ? 1 : 4, flags);
            fill_table(bench, ref, TABLE_SL2VL, is_switch ? node->n_ports + 1 : 1, flags);
            fill_table(bench, ref, TABLE_VLARB, 3, flags);
        }
    }
}

static void set_ports(struct bench *bench, enum ib_port_state state, bool dirty)
{
    for_each_node (node, bench->live) {
        for_each_port (number, node) {
            struct port *port = subnet_edit_port(bench->live, (struct port_ref){node->id, number});

            ib_put(port->info, PI_STATE, state);
            port->info_dirty = dirty;
        }
    }
}

static void cold_start(struct bench *bench)
{
    discover(bench);
    set_ports(bench, IB_INIT, true);
    program(bench, BLOCK_DIRTY);
    commit(bench);
    program(bench, BLOCK_KNOWN);
    set_ports(bench, IB_ARMED, true);
    commit(bench);
    set_ports(bench, IB_ACTIVE, false);
    commit(bench);
    report(bench, "cold start with P_Keys and QoS, in three commits", 1);
}

/* Two commits, as the daemon makes: the intent, then the blocks as confirmed. */
static void reroute(struct bench *bench, unsigned n_switches, unsigned blocks_each)
{
    uint64_t seed = ++bench->episode;

    for (unsigned confirmed = 0; confirmed < 2; confirmed++, seed = bench->episode) {
        for (unsigned i = 0; i < n_switches; i++) {
            struct port_ref ref = {1 + random_below(&seed, bench->n_switches), 0};
            struct table *lft = subnet_edit_table(bench->live, ref, TABLE_LFT, 1);

            for (unsigned j = 0; j < blocks_each; j++) {
                uint32_t lid = 1 + random_below(&seed, bench->live->lft_top);
                uint8_t port = table_lft_port(lft, lid) % bench->radix + 1;

                if (confirmed)
                    *table_edit_bytes(lft, lid) = port;
                table_set_flags(lft, lid / IB_LFT_BLOCK,
                                BLOCK_KNOWN | (confirmed ? 0 : BLOCK_DIRTY));
            }
        }
        struct port_ref end = {1 + random_below(&seed, bench->n_switches), bench->radix};
        struct cable cable = subnet_port(bench->live, end)->cable;

        cable.losses += !confirmed;
        subnet_set_cable(bench->live, end, cable);
        commit(bench);
    }
}

static void join(struct bench *bench, unsigned n_members)
{
    struct mcast_group *group =
        cow_new(sizeof(*group) + n_members * sizeof(group->members[0]), NULL);

    for (; group->n_members < n_members; group->n_members++) {
        struct port_ref port = {1 + bench->n_switches + group->n_members, 1};

        group->members[group->n_members] =
            (struct mcast_member){port, subnet_port(bench->live, port)->guid, .join_state = 1};
    }
    cow_replace(&cow_map_put(&bench->live->groups, (struct cow_key){0, 0})->object, group);
    bench->episode++;
    commit(bench);
}

static void count_captured(void *context, const struct store_changeset *changeset)
{
    ((struct bench *)context)->captured_bytes += changeset->size;
}

static void changes(struct bench *bench, unsigned n_changes)
{
    const struct subnet *loaded;

    time_it(bench, -1);
    assert_int_equal(store_load(bench->store, &loaded), 0);
    time_it(bench, 1);
    report(bench, "load", 1);
    cow_release(bench->live);
    bench->live = subnet_fork(loaded);
    cow_release(loaded);
    join(bench, bench->n_hosts - 100);
    report(bench, "all hosts but 100 join a group", 1);
    for (unsigned left = 10; left-- > 0;)
        join(bench, bench->n_hosts - 10 * left);
    report(bench, "ten more join", 10);
    for (unsigned i = 0; i < 20; i++)
        reroute(bench, 40, 20);
    report(bench, "a cable cut: 800 blocks on 40 switches", 20);
    store_capture(bench->store, count_captured, bench);
    for (unsigned i = 0; i < 20; i++)
        reroute(bench, 40, 20);
    report(bench, "the same, with changesets", 20);
    store_capture(bench->store, NULL, NULL);
    for (unsigned i = 0; i < n_changes; i++)
        reroute(bench, 4, 5);
    report(bench, "a small change: 20 blocks on 4 switches", MAX(n_changes, 1));
}

static void queries(struct bench *bench, const char *path, int64_t as_of)
{
    static const char *const sql[] = {
        "SELECT count(*) FROM nodes",
        "SELECT count(*) FROM ports WHERE state = 'active'",
        "SELECT count(*) FROM links",
        "SELECT * FROM ports WHERE lid = 100",
        "SELECT * FROM ports WHERE node_guid = '0x0002c90300000007' AND port = 3",
        "SELECT * FROM pkeys WHERE port_guid = '0x0002c90300000007'",
        "SELECT count(*) FROM sl2vl WHERE node_guid = '0x0002c90300000007'",
        "SELECT count(*) FROM routes WHERE switch_guid = '0x0002c90300000007'",
        "SELECT count(*) FROM routes WHERE lid = 100",
        "SELECT count(summary) FROM history WHERE change = 20",
        "SELECT count(summary) FROM history WHERE change > 1 AND node_guid = '0x0002c90300000007'",
        "SELECT * FROM node_changes WHERE node_guid = '0x0002c90300000007' LIMIT 20",
        "SELECT count(*) FROM cable_history WHERE node_guid = '0x0002c90300000007' AND port = 3",
    };
    struct store_reader *reader;
    char *error;

    time_it(bench, -1);
    assert_int_equal(store_reader_open(path, &reader, &error), 0);
    assert_int_equal(as_of ? store_reader_as_of(reader, as_of) : 0, 0);
    time_it(bench, 1);
    report(bench, as_of ? "open a reader as of change 30" : "open a reader", 1);
    for (size_t i = 0; i < COUNT_OF(sql); i++) {
        time_it(bench, -1);
        free(query_text(store_reader_db(reader), sql[i]));
        time_it(bench, 1);
        report(bench, sql[i], 1);
    }
    store_reader_close(reader);
}

static void prune_all(struct bench *bench)
{
    const struct store_limits limits = {1, 0, 1};
    double slowest_ms = 0;
    unsigned steps = 0;

    for (bool more = true; more; steps++) {
        double before_ms = bench->cpu_ms;

        time_it(bench, -1);
        more = store_tidy(bench->store, &limits, 2 * RIG_START_AT_MS);
        time_it(bench, 1);
        slowest_ms = MAX(slowest_ms, bench->cpu_ms - before_ms);
    }
    report(bench, "a step of pruning", steps);
    printf("%9.2f ms CPU for the slowest of %u\n", slowest_ms, steps);
}

int main(int argc, char **argv)
{
    unsigned radix = argc > 1 ? strtoul(argv[1], NULL, 10) : 36;
    struct bench bench = {.live = subnet_new(), .radix = radix};
    struct rig *rig = rig_new(1);
    const char *path = rig->path;
    struct rusage usage;
    struct stat file;
    char *error;

    bench.n_hosts = radix * radix * radix / 4;
    bench.n_switches = 5 * radix * radix / 4;
    rig_close(rig);
    assert_true(rig_shell(rig, "rm db*"));
    time_it(&bench, -1);
    assert_int_equal(store_open(path, NULL, NULL, &bench.store, &error), 0);
    time_it(&bench, 1);
    report(&bench, "create the database", 1);
    cold_start(&bench);
    store_tidy(bench.store, NULL, RIG_START_AT_MS);
    assert_int_equal(stat(path, &file), 0);
    printf("%u hosts: %lld MiB on disk\n", bench.n_hosts, (long long)file.st_size >> 20);
    changes(&bench, argc > 2 ? strtoul(argv[2], NULL, 10) : 1000);
    queries(&bench, path, 0);
    queries(&bench, path, 30);
    prune_all(&bench);
    store_close(bench.store);
    getrusage(RUSAGE_SELF, &usage);
    printf("a cut's changesets: %zu KiB; peak memory, with the subnet's: %ld MiB\n",
           bench.captured_bytes / 20 >> 10, usage.ru_maxrss >> 10);
    cow_release(bench.live);
    rig_free(rig);
    return 0;
}
