/* An observer beside another SM. The other one is a second sqlsmd, or the model's foreign SM. */
#include "sim/sim.h"
#include "support/smq.h"

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OBSERVE "observe TRUE\nobserve_interval 2\n"
#define GROUP "ff12:401b:ffff::1"
#define PROBLEMS "smq --csv \"SELECT level, kind, subject, detail FROM problems\""
#define PARTITIONS "Default=0x7fff, ipoib: ALL=full; blue=0x12, ipoib: ALL_CAS=limited;"
#define LONGER_THAN_A_SWEEP SECONDS(20)

/* What leaves the observer's port. */
static struct {
    const struct device_port *port;
    const struct clock *clock;
    unsigned long n_writes, n_trusted;
    ARRAY(int64_t) sent_us;
} wire;

static bool watch_wire(void *context, const struct device_port *from, const struct mad *mad)
{
    const struct umad_sa_packet *packet = mad->data;
    bool to_sa = packet->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM;

    (void)context;
    if (from != wire.port)
        return true;
    wire.n_writes += packet->mad_hdr.method != (to_sa ? UMAD_SA_METHOD_GET_TABLE : UMAD_METHOD_GET);
    wire.n_trusted += to_sa && packet->sm_key[7];
    array_push(&wire.sent_us, wire.clock->now_us);
    return true;
}

static int tear_down(void **state)
{
    bool only_read = wire.sent_us.n > 0 && wire.n_writes == 0;

    array_free(&wire.sent_us);
    memset(&wire, 0, sizeof(wire));
    return sim_teardown(state) || !only_read ? -1 : 0;
}
#define observer_test(test) cmocka_unit_test_setup_teardown(test, sim_setup, tear_down)

static struct sim_sm *start_observer(struct sim *sim, const char *options)
{
    struct sim_sm *observer = sim_add_sm(sim, "host5", options);

    wire.port = observer->port;
    wire.clock = &sim->fabric->clock;
    sim->fabric->tap = watch_wire;
    sim_start(observer);
    sim_settle(sim);
    return observer;
}

/* 12 hosts on 4 leaves, under 3 spines. */
static struct sim_sm *start_master(struct sim *sim, const char *options)
{
    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *master = sim_add_sm(sim, "host1", options);

    sim_set_partitions(master, PARTITIONS);
    sim_start(master);
    sim_settle(sim);
    assert_int_equal(sim_join(sim, "host2", GROUP), 0);
    return master;
}

/* Its routes follow one spanning tree, and it sweeps only when told to. */
static struct foreign_sm *start_foreign_master(struct sim *sim)
{
    struct foreign_sm *master =
        foreign_sm_start(fabric_end_port(sim->fabric, "host1"), IB_SM_MASTER, 0);

    foreign_sm_sweep(master);
    return master;
}

static void assert_same_view(struct sim_sm *master, struct sim_sm *observer, const char *select)
{
    char *expected = xstrdup(sim_sql(master, "SELECT %s ORDER BY 1, 2, 3", select));

    assert_true(*expected);
    assert_string_equal(sim_sql(observer, "SELECT %s ORDER BY 1, 2, 3", select), expected);
    free(expected);
}

static void assert_same_fabric(struct sim_sm *master, struct sim_sm *observer)
{
    static const char *const views[] = {
        "* FROM nodes",
        "* FROM ports",
        "* FROM links",
        "* FROM routes",
        "* FROM mft",
        "* FROM pkeys",
        "* FROM sms",
        "pkey, port_guid, membership FROM partition_members",
        "mgid, mlid, pkey, members, mtu, mbps, sl, qkey FROM mcast_groups"};

    for (size_t i = 0; i < COUNT_OF(views); i++)
        assert_same_view(master, observer, views[i]);
}

static const char *notes_ever(struct sim_sm *observer)
{
    return sim_sql(observer, "SELECT kind FROM note UNION SELECT kind FROM note_past");
}

static void it_stores_what_the_other_sm_has_made(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, "qos TRUE\nlmc 1");

    for (const char *const *host = (const char *const[]){"host7", "host9", "host12", NULL}; *host;
         host++)
        assert_int_equal(sim_join(sim, *host, GROUP), 0);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    assert_true(sim_logged(sim, "SUBNET SEEN: observing 7 switches and 12 adapters") == 1);
    assert_same_fabric(master, observer);
    assert_same_view(master, observer, "* FROM mcast_members");
    assert_same_view(master, observer,
                     "v.* FROM vlarb v JOIN ports p USING (node_guid, port) "
                     "WHERE state = 'active'");
    assert_same_view(master, observer,
                     "s.* FROM sl2vl s JOIN ports p ON p.node_guid = s.node_guid "
                     "AND port = out_port WHERE state = 'active' AND (in_port OR type = 'ca')");
    assert_string_equal(sim_sql(observer, "SELECT name, ipoib FROM partitions ORDER BY pkey"),
                        "0x0012|1\nDefault|1");
    assert_false(port_get(observer->port, PI_CAP_MASK) & IB_CAP_IS_SM);
    assert_string_equal(notes_ever(observer), "");
    assert_contains(smq_ok(observer->db_path, "smq status"), "running as observer");
    assert_contains(smq_ok(observer->db_path, "smq path host2 host12"), "spine");
    assert_contains(smq_ok(observer->db_path, "smq whatif --cut leaf1/4"), "lft");
}

static void keys_that_are_not_read_yet_are_no_fault(void **state)
{
    struct sim *sim = *state;

    start_master(sim, NULL);
    struct sim_sm *observer = start_observer(sim, OBSERVE);
    const char *db = observer->db_path;
    const char *path = smq_ok(db, "smq --at 1 path host2 host12");

    assert_lacks(path, "BROKEN");
    assert_contains(path, "P_Keys are not known");
    assert_contains(smq_ok(db, "smq --csv --at 1 host host2"), "key,unknown");
    assert_lacks(smq_shell(db, "smq job 'host[2-12]' --from 1").out, "missing_key");
    assert_lacks(smq_ok(db, "smq path host2 host12"), "not known");
    assert_lacks(smq_ok(db, "smq host host2"), "unknown");

    int64_t before = sim_sql_int(observer, "SELECT max(id) FROM changes");

    fabric_unlink(sim->fabric, "host12", 1);
    fabric_add_host(sim->fabric, "spare", 1);
    fabric_link(sim->fabric, "spare", 1, "leaf4", 3);
    sim_run(sim, SECONDS(10));
    assert_contains(smq_ok(db, "smq --at %" PRId64 " nodes", before + 1), "spare");
    assert_lacks(smq_ok(db, "smq --at %" PRId64 " problems", before + 1), "replaced_adapter");
}

static void whatif_compares_an_engine_with_the_other_sms_routes(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    start_foreign_master(sim);
    const char *db = start_observer(sim, OBSERVE)->db_path;
    const char *rows = smq_ok(db, "smq --csv whatif --engine auto");

    assert_contains(rows, "busiest_link_before,27,");
    assert_contains(rows, "busiest_link_after,9,");
    assert_lacks(rows, "lft_blocks_to_write,0,");
    assert_contains(smq_shell(db, "smq whatif --cut leaf1/4").err, "another SM routes");
}

static void a_quiet_pass_reads_little_and_writes_nothing(void **state)
{
    enum { HOST_CABLES = 12, TRUNKS = 12, FREE_PORTS = 14, SWITCHES = 7, OWN_PORT_SM_AND_SA = 5 };
    struct sim *sim = *state;

    start_master(sim, NULL);
    struct sim_sm *observer = start_observer(sim, "observe TRUE\nscrub_rate 0");

    sim_mark(sim);
    wire.sent_us.n = 0;
    sim_run(sim, SECONDS(30));
    assert_int_equal(wire.sent_us.n,
                     HOST_CABLES + 2 * TRUNKS + FREE_PORTS + SWITCHES + OWN_PORT_SM_AND_SA);
    assert_int_equal(observer->commits, 0);
    int64_t sequence = sim_sql_int(observer, "SELECT sequence FROM identity");

    sim_run(sim, SECONDS(4000)); /* Through the hourly full pass. */
    assert_int_equal(sim_sql_int(observer, "SELECT sequence FROM identity"), sequence);
    assert_int_equal(observer->reached[SM_SUBNET_SEEN], 0);
}

static void it_keeps_to_its_rate(void **state)
{
    enum { RATE = 100 };
    struct sim *sim = *state;

    start_master(sim, NULL);
    start_observer(sim, OBSERVE "observe_rate 100");
    assert_true(wire.sent_us.n > (size_t)4 * RATE);
    for (size_t i = RATE; i < wire.sent_us.n; i++)
        assert_true(wire.sent_us.items[i] - wire.sent_us.items[i - RATE] >= SECONDS(1));
}

static void a_lost_cable_is_one_change_with_its_routes(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL), *observer = start_observer(sim, OBSERVE);
    int64_t before = sim_sql_int(observer, "SELECT max(id) FROM changes");

    sim_mark(sim);
    fabric_unlink(sim->fabric, "leaf3", 4);
    sim_run(sim, SECONDS(10));
    assert_same_fabric(master, observer);
    assert_int_equal(observer->reached[SM_SUBNET_SEEN], 1);
    const char *cause = sim_sql(observer, "SELECT cause FROM changes WHERE id > %" PRId64, before);

    assert_contains(cause, "leaf3/4");
    assert_contains(cause, "rewritten by the SM at host1/1");
    assert_contains(smq_ok(observer->db_path, "smq --at %" PRId64 " status --csv || true", before),
                    "24 live");
    assert_contains(smq_ok(observer->db_path, PROBLEMS), "missing_cable");
}

/* Every port ends up Active at the same rate, and each cable at the same port number. */
static void cables_swapped_between_two_passes_are_seen(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL), *observer = start_observer(sim, OBSERVE);

    sim_freeze(observer);
    fabric_unlink(sim->fabric, "leaf3", 4);
    fabric_unlink(sim->fabric, "leaf3", 5);
    fabric_link(sim->fabric, "leaf3", 4, "spine2", 3);
    fabric_link(sim->fabric, "leaf3", 5, "spine1", 3);
    sim_settle(sim);
    sim_thaw(observer);
    sim_run(sim, SECONDS(10));
    assert_same_fabric(master, observer);
}

static void changed_keys_are_found_by_the_scrub(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL), *observer = start_observer(sim, OBSERVE);

    sim_set_partitions(master, PARTITIONS "red=0x13: ALL_CAS=full;");
    sim_reload(master);
    sim_run(sim, SECONDS(80));
    assert_same_fabric(master, observer);
    assert_true(sim_logged(sim, "P_Key blocks rewritten by the SM at host1/1") > 0);
}

/* The other SM stands still at each point of its repair in turn, for several of our passes. */
static void a_pass_in_the_middle_of_a_sweep_raises_no_alarm(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL), *observer = start_observer(sim, OBSERVE);

    for (unsigned n_sets = 0; n_sets < 6; n_sets++) {
        for (unsigned plugged = 0; plugged < 2; plugged++) {
            sim_mark(sim);
            if (plugged)
                fabric_link(sim->fabric, "leaf3", 4, "spine1", 3);
            else
                fabric_unlink(sim->fabric, "leaf3", 4);
            sim_run_until(sim, sim->fabric->counters.all_sets >= n_sets);
            sim_freeze(master);
            sim_run(sim, SECONDS(9));
            assert_true(observer->reached[SM_SUBNET_SEEN] > 0);
            sim_thaw(master);
            sim_run(sim, SECONDS(70));
        }
    }
    assert_same_fabric(master, observer);
    assert_string_equal(notes_ever(observer), "");
}

static void a_fault_that_lasts_is_a_problem_until_it_is_mended(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 1, 3);
    struct foreign_sm *master = start_foreign_master(sim);
    struct sim_sm *observer = start_observer(sim, OBSERVE);
    const char *db = observer->db_path;

    assert_string_equal(notes_ever(observer), "groups_unknown"); /* It has no SA. */
    assert_contains(smq_ok(db, "smq --csv host host2"), "broadcast group,unknown");
    assert_contains(smq_ok(db, "smq status"), "as far as the SA has told");
    device_set_route(fabric_device(sim->fabric, "leaf1"), fabric_lid(sim->fabric, "host12"), 1);
    ib_put(fabric_end_port(sim->fabric, "host8")->info, PI_LID, fabric_lid(sim->fabric, "host7"));
    sim_run(sim, 2 * LONGER_THAN_A_SWEEP);
    assert_contains(smq_ok(db, PROBLEMS), "critical,unreachable,subnet,\"3 pairs of hosts");
    assert_contains(smq_ok(db, PROBLEMS), "leaf1 sends it out of port 1, which does not lead");
    assert_contains(smq_ok(db, PROBLEMS), "critical,duplicate_lid,host8/1");
    assert_int_equal(smq_shell(db, "smq status").code, 2);

    sim_mark(sim);
    sim_restart(observer);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "ended"), 0);

    foreign_sm_sweep(master);
    sim_run(sim, SECONDS(10));
    assert_string_equal(sim_sql(observer, "SELECT kind FROM notes"), "groups_unknown");
    foreign_sm_stop(master);
    sim_run(sim, LONGER_THAN_A_SWEEP);
    assert_contains(smq_ok(db, PROBLEMS), "no SM answers as master");
    assert_contains(smq_shell(db, "smq --csv status").out, "master,warning,none known");
}

static void idle_spines_and_a_narrow_link_are_problems(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    start_foreign_master(sim);
    ib_put(fabric_port(sim->fabric, "leaf4", 3)->info, PI_WIDTH_ACTIVE, 1);
    ib_put(fabric_end_port(sim->fabric, "host12")->info, PI_WIDTH_ACTIVE, 1);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    sim_run(sim, 2 * LONGER_THAN_A_SWEEP);
    assert_contains(smq_ok(observer->db_path, PROBLEMS), "carries 27 routes; the mean is 9");
    assert_contains(smq_ok(observer->db_path, PROBLEMS), "1x EDR, and both ends allow 4x EDR");
}

/* Each switch of a ring sends everything clockwise. */
static void a_credit_loop_is_a_problem(void **state)
{
    enum { N = 5, HOST_PORT = 1, CLOCKWISE = 2, BACK = 3 };
    struct sim *sim = *state;
    char switches[N][16], hosts[N][16];

    for (unsigned i = 0; i < N; i++) {
        snprintf(switches[i], sizeof(switches[i]), "switch%u", i + 1);
        snprintf(hosts[i], sizeof(hosts[i]), "host%u", i + 1);
        fabric_add_switch(sim->fabric, switches[i], BACK);
        fabric_add_host(sim->fabric, hosts[i], 1);
        fabric_link(sim->fabric, switches[i], HOST_PORT, hosts[i], 1);
    }
    for (unsigned i = 0; i < N; i++)
        fabric_link(sim->fabric, switches[i], CLOCKWISE, switches[(i + 1) % N], BACK);
    start_foreign_master(sim);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    sim_run(sim, 2 * LONGER_THAN_A_SWEEP);
    assert_lacks(notes_ever(observer), "credit_loop");
    for (unsigned i = 0; i < N * N; i++)
        device_set_route(fabric_device(sim->fabric, switches[i / N]),
                         fabric_lid(sim->fabric, hosts[i % N]),
                         i / N == i % N ? HOST_PORT : CLOCKWISE);
    sim_run(sim, 2 * LONGER_THAN_A_SWEEP);
    assert_contains(sim_sql(observer, "SELECT text FROM notes WHERE kind = 'credit_loop'"),
                    "switch3/2");
    assert_lacks(notes_ever(observer), "unreachable");
}

static void without_the_m_key_it_says_so_and_backs_off(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, "m_key 0x77\nm_key_protection_level 2");

    sim_mark(sim);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    sim_run(sim, SECONDS(3600));
    assert_in_range(sim->fabric->counters.m_key_refusals, 1, 7);
    assert_true(sim_logged(sim, "give it in m_key") > 0);
    assert_int_equal(smq_shell(observer->db_path, "smq status").code, 2);

    sim_mark(sim);
    sim_set_options(observer, OBSERVE "m_key 0x77");
    sim_reload(observer);
    sim_run(sim, SECONDS(10));
    assert_same_fabric(master, observer);
    assert_int_equal(sim->fabric->counters.m_key_refusals, 0);
}

static void a_node_with_another_m_key_is_named_and_seldom_asked(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 1, 3);
    struct foreign_sm *master = start_foreign_master(sim);
    struct device_port *locked = fabric_end_port(sim->fabric, "host9");

    ib_put(locked->info, PI_M_KEY, 0x99);
    ib_put(locked->info, PI_M_KEY_PROTECT, 2);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    /* Each change makes it walk the fabric. */
    for (unsigned i = 0; i < 30; i++) {
        if (i % 2)
            fabric_link(sim->fabric, "leaf4", 3, "host12", 1);
        else
            fabric_unlink(sim->fabric, "host12", 1);
        sim_run(sim, SECONDS(1));
        foreign_sm_sweep(master);
        sim_run(sim, SECONDS(19));
    }
    assert_contains(smq_ok(observer->db_path, PROBLEMS), "silent_node,leaf3/3");
    assert_in_range(sim->fabric->counters.m_key_refusals, 1, 16);
    ib_put(locked->info, PI_M_KEY, 0);
    sim_run(sim, SECONDS(1000));
    assert_int_equal(sim_sql_int(observer, "SELECT count(*) FROM nodes WHERE name = 'host9'"), 1);
}

static void with_a_wrong_sa_key_it_has_groups_but_no_members(void **state)
{
    struct sim *sim = *state;

    start_master(sim, "sa_key 0x55");
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    sim_run(sim, SECONDS(300));
    assert_int_equal(wire.n_trusted, 1);
    assert_string_equal(sim_sql(observer, "SELECT count(*), sum(members) FROM mcast_groups"),
                        "3|0");
    assert_contains(smq_ok(observer->db_path, PROBLEMS), "give the SA's key in sa_key");
}

static void while_its_own_link_is_down_it_records_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL), *observer = start_observer(sim, OBSERVE);

    sim_mark(sim);
    fabric_unlink(sim->fabric, "host5", 1);
    sim_run(sim, SECONDS(30));
    assert_int_equal(observer->commits, 0);
    assert_contains(smq_shell(observer->db_path, "smq status").out, "own link");
    fabric_link(sim->fabric, "host5", 1, "leaf2", 2);
    sim_run(sim, SECONDS(10));
    assert_same_fabric(master, observer);
}

static void it_follows_a_fabric_that_loses_packets(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *master = start_master(sim, NULL);

    sim->fabric->weather = (struct weather){.loss = 30, .duplicates = 20};
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    fabric_reboot(sim->fabric, "spine2");
    fabric_power_off(sim->fabric, "leaf4");
    sim_run(sim, SECONDS(60));
    fabric_power_on(sim->fabric, "leaf4");
    sim_run(sim, SECONDS(60));
    sim->fabric->weather = (struct weather){0};
    sim_run(sim, SECONDS(200));
    assert_same_fabric(master, observer);
    assert_string_equal(sim_sql(observer, "SELECT kind FROM notes"), "");
}

/* The file leaves a key for the SM to choose, which must be the one that the hosts have. */
static void the_same_database_goes_on_to_manage_and_back(void **state)
{
    static const char partitions[] = "Default=0x7fff, ipoib: ALL=full; auto, ipoib: ALL_CAS=full;";
    static const char kept[] = "SELECT port_guid, lid, idx, pkey FROM ports JOIN pkeys "
                               "USING (port_guid) ORDER BY 1, 3";
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 4, 3, 3);
    struct sim_sm *master = sim_add_sm(sim, "host1", NULL);

    sim_set_partitions(master, partitions);
    sim_start(master);
    sim_settle(sim);
    struct sim_sm *observer = start_observer(sim, OBSERVE);

    fabric_unlink(sim->fabric, "leaf3", 4);
    sim_run(sim, SECONDS(10));
    sim_kill(master);
    sim_run(sim, LONGER_THAN_A_SWEEP);
    assert_string_equal(sim_sql(observer, "SELECT kind FROM notes"), "masters");
    char *before = xstrdup(sim_sql(observer, kept));

    sim_stop(observer);
    sim_run_until(sim, observer->life == SIM_DEAD);
    wire.port = NULL;
    sim_set_options(observer, NULL);
    sim_set_partitions(observer, partitions);
    sim_start(observer);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_string_equal(sim_sql(observer, kept), before);
    assert_string_equal(sim_sql(observer, "SELECT kind FROM notes"), "");
    assert_contains(sim_sql(observer, "SELECT cause FROM changes"), "taking over the subnet");
    assert_contains(smq_ok(observer->db_path, "smq --at 1 status --csv || true"), "24 live");

    sim_kill(observer);
    sim_remove_database(master);
    sim_start(master);
    sim_settle(sim);
    assert_int_equal(sim_join(sim, "host2", GROUP), 0);
    sim_set_options(observer, OBSERVE);
    wire.port = observer->port;
    sim_start(observer);
    sim_settle(sim);
    assert_same_fabric(master, observer);
    free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        observer_test(it_stores_what_the_other_sm_has_made),
        observer_test(keys_that_are_not_read_yet_are_no_fault),
        observer_test(whatif_compares_an_engine_with_the_other_sms_routes),
        observer_test(a_quiet_pass_reads_little_and_writes_nothing),
        observer_test(it_keeps_to_its_rate),
        observer_test(a_lost_cable_is_one_change_with_its_routes),
        observer_test(cables_swapped_between_two_passes_are_seen),
        observer_test(changed_keys_are_found_by_the_scrub),
        observer_test(a_pass_in_the_middle_of_a_sweep_raises_no_alarm),
        observer_test(a_fault_that_lasts_is_a_problem_until_it_is_mended),
        observer_test(idle_spines_and_a_narrow_link_are_problems),
        observer_test(a_credit_loop_is_a_problem),
        observer_test(without_the_m_key_it_says_so_and_backs_off),
        observer_test(a_node_with_another_m_key_is_named_and_seldom_asked),
        observer_test(with_a_wrong_sa_key_it_has_groups_but_no_members),
        observer_test(while_its_own_link_is_down_it_records_nothing),
        observer_test(it_follows_a_fabric_that_loses_packets),
        observer_test(the_same_database_goes_on_to_manage_and_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
