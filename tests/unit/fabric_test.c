/* The device model is the judge of the scenario tests, so it is shown here to refuse, lose and
 * complain when it should. */
#include "fabric/foreign.h"
#include "fabric/host.h"
#include "support/test.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <string.h>

enum { NO_ANSWER = -1, BAD_VALUE = 0x1c, UNSUPPORTED = 0x0c };

/* Two leaves of two hosts under two spines, probed from host1. */
struct bench {
    struct fabric *fabric;
    struct device_port *own;
    struct agent *agent;
    struct umad_smp last;
    struct ib_address from;
    unsigned received, timeouts;
    uint64_t m_key, tid;
};

static void receive(void *context, const struct mad *mad)
{
    struct bench *bench = context;

    ++*(mad->timed_out ? &bench->timeouts : &bench->received);
    memcpy(&bench->last, mad->data, sizeof(bench->last));
    bench->from = mad->address;
}

static int set_up(void **state)
{
    struct bench *bench = *state = xcalloc(1, sizeof(*bench));

    bench->fabric = fabric_new(1);
    fabric_tree2(bench->fabric, 2, 2, 2);
    bench->own = fabric_end_port(bench->fabric, "host1");
    bench->agent = agent_open(bench->own, true, receive, bench);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    fabric_free(bench->fabric);
    free(bench);
    return 0;
}

static void run(struct bench *bench, int ms)
{
    clock_run(&bench->fabric->clock, MILLISECONDS(ms));
}

static void configure(struct device_port *from)
{
    struct foreign_sm sweeper = {.port = from};

    foreign_sm_sweep(&sweeper);
}

/* `path` has a digit for each exit port. */
static int send_smp(struct bench *bench, const char *path, unsigned method, unsigned attribute,
                    uint32_t modifier, int timeout_ms)
{
    struct transport transport = agent_transport(bench->agent);
    struct umad_smp smp = {.base_version = 1,
                           .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                           .class_version = 1,
                           .method = method,
                           .tid = htobe64(++bench->tid),
                           .attr_id = htobe16(attribute),
                           .attr_mod = htobe32(modifier),
                           .mkey = htobe64(bench->m_key),
                           .dr_slid = 0xffff,
                           .dr_dlid = 0xffff};

    memcpy(smp.data, bench->last.data, sizeof(smp.data));
    while (*path)
        smp.initial_path[++smp.hop_cnt] = *path++ - '0';
    return transport_send(&transport, &(struct mad){{.lid = 0xffff}, &smp, sizeof(smp), false},
                          timeout_ms);
}

/* Sends the data of the last reply, and returns the status. */
static int ask(struct bench *bench, const char *path, unsigned method, unsigned attribute,
               uint32_t modifier)
{
    assert_int_equal(send_smp(bench, path, method, attribute, modifier, 5), 0);
    run(bench, 6);
    return bench->last.method == UMAD_METHOD_GET_RESP ? be16toh(bench->last.status) & 0x7fff
                                                      : NO_ANSWER;
}

static int get(struct bench *bench, const char *path, unsigned attribute, uint32_t modifier)
{
    return ask(bench, path, UMAD_METHOD_GET, attribute, modifier);
}

/* A Set of PortInfo that is legal but for one field, perhaps. */
static int set_port(struct bench *bench, const char *path, unsigned port, ib_field field,
                    uint64_t value)
{
    get(bench, path, UMAD_SM_ATTR_PORT_INFO, port);
    ib_put(bench->last.data, PI_STATE, 0);
    ib_put(bench->last.data, PI_PHYSICAL_STATE, 0);
    if (!ib_get(bench->last.data, PI_LID)) {
        ib_put(bench->last.data, PI_LID, 9);
        ib_put(bench->last.data, PI_SM_LID, 1);
    }
    ib_put(bench->last.data, field, value);
    return ask(bench, path, UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, port);
}

static void assert_complains(const char *fault, const char *words)
{
    assert_non_null(fault);
    assert_non_null(strstr(fault, words));
}

static void a_directed_route_follows_cables_and_stops_at_adapters(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(get(bench, "1422", UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(ib_get(bench->last.data, NI_PORT_GUID), fabric_guid(bench->fabric, "host4"));
    assert_int_equal(get(bench, "142", UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(ib_get(bench->last.data, NI_LOCAL_PORT), 4);
    assert_int_equal(get(bench, "15", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    assert_int_equal(bench->fabric->violations[VIOLATION_ROUTE], 0);
    assert_int_equal(get(bench, "121", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    assert_int_equal(bench->fabric->violations[VIOLATION_ROUTE], 1);
    assert_int_equal(get(bench, "12", UMAD_SM_ATTR_SM_INFO, 0), UNSUPPORTED);
}

static void the_kernel_refuses_bad_sends(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(send_smp(bench, "2", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 5), -EINVAL);
    assert_int_equal(send_smp(bench, "1", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 0), -EINVAL);
    assert_int_equal(send_smp(bench, "1", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 5), 0);
    bench->tid--;
    assert_int_equal(send_smp(bench, "1", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 5), -EINVAL);
    assert_int_equal(bench->fabric->violations[VIOLATION_SEND], 3);
}

static void illegal_port_info_is_refused(void **state)
{
    static const uint64_t illegal[][2] = {
        {PI_LID, 0},           {PI_LID, 0xc000},     {PI_SM_LID, 0},
        {PI_LMC, 1},           {PI_STATE, IB_INIT},  {PI_PHYSICAL_STATE, 5},
        {PI_NEIGHBOR_MTU, 0},  {PI_NEIGHBOR_MTU, 6}, {PI_OPERATIONAL_VLS, 5},
        {PI_SPEED_ENABLED, 8},
    };
    struct bench *bench = *state;

    for (size_t i = 0; i < COUNT_OF(illegal); i++)
        assert_int_equal(set_port(bench, "12", 1, illegal[i][0], illegal[i][1]), BAD_VALUE);
    assert_int_equal(bench->fabric->violations[VIOLATION_FIELD], COUNT_OF(illegal));
    assert_int_equal(fabric_lid(bench->fabric, "host2"), 0);
    assert_int_equal(set_port(bench, "12", 1, PI_LID, 7), 0);
    assert_int_equal(fabric_lid(bench->fabric, "host2"), 7);
}

static void both_ends_are_armed_before_one_is_active(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(set_port(bench, "12", 1, PI_STATE, IB_ARMED), 0);
    assert_int_equal(set_port(bench, "12", 1, PI_STATE, IB_ARMED), BAD_VALUE);
    assert_int_equal(set_port(bench, "12", 1, PI_STATE, IB_ACTIVE), BAD_VALUE);
    assert_int_equal(set_port(bench, "1", 2, PI_STATE, IB_ARMED), 0);
    assert_int_equal(set_port(bench, "12", 1, PI_STATE, IB_ACTIVE), 0);
    assert_int_equal(bench->fabric->counters.refused_states, 2);

    assert_int_equal(set_port(bench, "1", 2, PI_STATE, IB_DOWN), 0);
    assert_false(port_is_up(fabric_end_port(bench->fabric, "host2")));
    run(bench, 100);
    assert_int_equal(port_get(fabric_end_port(bench->fabric, "host2"), PI_STATE), IB_INIT);
}

static void blocks_past_a_capacity_are_refused(void **state)
{
    static const uint32_t limits[][3] = {
        {UMAD_SM_ATTR_LINEAR_FT, 767, 768},
        {UMAD_SM_ATTR_MCAST_FT, 31, 32},
        {UMAD_SM_ATTR_MCAST_FT, 0, 1 << 28},
        {UMAD_SM_ATTR_PKEY_TABLE, 3, 4},
        {UMAD_SM_ATTR_PKEY_TABLE, 1 << 16, 1 << 16 | 1},
        {UMAD_SM_ATTR_SLVL_TABLE, 1, 1 << 8},
        {UMAD_SM_ATTR_VL_ARB_TABLE, 1 << 16 | 1, 2 << 16 | 1},
        {UMAD_SM_ATTR_GUID_INFO, 3, 4},
        {UMAD_SM_ATTR_PORT_INFO, 6, 7},
    };
    struct bench *bench = *state;

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        assert_int_equal(get(bench, "1", limits[i][0], limits[i][1]), 0);
        assert_int_equal(get(bench, "1", limits[i][0], limits[i][2]), BAD_VALUE);
    }
    assert_int_equal(bench->fabric->violations[VIOLATION_CAPACITY], COUNT_OF(limits));
}

static void a_burst_overflows_the_vl15_buffer(void **state)
{
    struct bench *bench = *state;

    fabric_device(bench->fabric, "leaf1")->vl15_buffers = 1;
    for (int i = 0; i < 5; i++)
        send_smp(bench, "1", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 5);
    run(bench, 10);
    assert_int_equal(bench->received, 2);
    assert_int_equal(bench->timeouts, 3);
    assert_int_equal(bench->fabric->counters.vl15_drops, 3);
}

static void every_request_ends_once_in_bad_weather(void **state)
{
    struct bench *bench = *state;

    bench->fabric->weather = (struct weather){
        .loss = 100, .duplicates = 300, .late_replies = 300, .lateness_us = MILLISECONDS(10)};
    for (int i = 0; i < 200; i++)
        get(bench, "13", UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(bench->received + bench->timeouts, 200);
    assert_in_range(bench->timeouts, 30, 90);
    assert_true(fabric_device(bench->fabric, "spine1")->n_gets > 200);
}

static void a_wrong_m_key_is_ignored_until_the_lease_ends(void **state)
{
    struct bench *bench = *state;

    set_port(bench, "12", 1, PI_M_KEY_LEASE, 2);
    set_port(bench, "12", 1, PI_M_KEY_PROTECT, 1);
    set_port(bench, "12", 1, PI_M_KEY, 77);
    assert_int_equal(get(bench, "12", UMAD_SM_ATTR_PORT_INFO, 1), 0);
    assert_int_equal(ib_get(bench->last.data, PI_M_KEY), 0);
    bench->m_key = 77;
    assert_int_equal(set_port(bench, "12", 1, PI_M_KEY_PROTECT, 2), 0);
    bench->m_key = 0;
    assert_int_equal(get(bench, "12", UMAD_SM_ATTR_NODE_INFO, 0), NO_ANSWER);
    run(bench, 2000);
    assert_int_equal(get(bench, "12", UMAD_SM_ATTR_PORT_INFO, 1), 0);
    assert_int_equal(ib_get(bench->last.data, PI_M_KEY), 77);
    assert_int_equal(set_port(bench, "12", 1, PI_LID, 8), NO_ANSWER);
}

static void a_trap_is_repeated_until_it_is_repressed(void **state)
{
    struct bench *bench = *state;
    struct transport transport = agent_transport(bench->agent);

    configure(bench->own);
    fabric_unlink(bench->fabric, "host4", 1);
    run(bench, 2500);
    assert_int_equal(bench->received, 3);
    assert_int_equal(ib_get(bench->last.data, NOTICE_TRAP), 128);
    assert_int_equal(bench->from.lid, fabric_lid(bench->fabric, "leaf2"));
    assert_true(ib_get(fabric_device(bench->fabric, "leaf2")->switch_info, SI_PORT_STATE_CHANGE));

    bench->last.method = UMAD_METHOD_TRAP_REPRESS;
    transport_send(&transport, &(struct mad){bench->from, &bench->last, IB_MAD_SIZE, false}, 0);
    run(bench, 5000);
    assert_int_equal(bench->received, 3);
}

static void a_host_asks_the_old_sa_until_it_reregisters(void **state)
{
    struct bench *bench = *state;
    struct host *host = fabric_host(bench->fabric, "host2");

    configure(fabric_end_port(bench->fabric, "host3"));
    set_port(bench, "12", 1, PI_SM_LID, port_get(bench->own, PI_LID));
    const struct host_reply *reply = host_ask_path(host, bench->own, 0);

    run(bench, 1);
    assert_int_equal(reply->status, UNSUPPORTED);

    set_port(bench, "12", 1, PI_CLIENT_REREGISTER, 1);
    host_ask_path(host, bench->own, 0);
    run(bench, 1);
    assert_int_equal(be16toh(bench->last.attr_id), UMAD_SA_ATTR_PATH_REC);
}

static void data_needs_a_matching_p_key(void **state)
{
    struct bench *bench = *state;
    struct device_port *other = fabric_end_port(bench->fabric, "host4");

    assert_false(fabric_delivers(bench->own, other, 0xffff, 0));
    configure(bench->own);
    port_block(other, TABLE_PKEY, 0)[0] = 0x7f;
    assert_true(fabric_delivers(bench->own, other, 0xffff, 0));
    port_block(other->peer, TABLE_PKEY, 0)[1] = 1;
    assert_true(fabric_delivers(bench->own, other, 0xffff, 0));
    ib_put(other->peer->info, PI_ENFORCE_OUT, 1);
    assert_false(fabric_delivers(bench->own, other, 0xffff, 0));
    ib_put(other->peer->info, PI_ENFORCE_OUT, 0);
    port_block(bench->own, TABLE_PKEY, 0)[0] = 0x7f;
    assert_false(fabric_delivers(bench->own, other, 0xffff, 0));
}

static void the_checks_see_each_kind_of_fault(void **state)
{
    struct bench *bench = *state;
    struct fabric *fabric = bench->fabric;
    struct device *leaf = fabric_device(fabric, "leaf1");

    assert_complains(fabric_check(bench->own), "not Active");
    configure(bench->own);
    assert_null(fabric_check(bench->own));

    device_set_route(leaf, fabric_lid(fabric, "host2"), 3);
    assert_complains(fabric_check(bench->own), "cannot be reached");
    configure(bench->own);
    ib_put(fabric_end_port(fabric, "host2")->info, PI_LID, fabric_lid(fabric, "host3"));
    assert_complains(fabric_check(bench->own), "both have LID");
    configure(bench->own);
    fabric_unlink(fabric, "host2", 1);
    assert_complains(fabric_check(bench->own), "which nobody has");
    configure(bench->own);
    fabric_reboot(fabric, "spine2");
    run(bench, 100);
    assert_complains(fabric_check_lids(bench->own), "spine2/0 has LID 0");
}

static void routing_one_way_round_a_ring_is_a_credit_loop(void **state)
{
    struct fabric *fabric = fabric_new(1);

    (void)state;
    fabric_torus(fabric, 3, 1, 1, 1);
    struct device_port *own = fabric_end_port(fabric, "host1");

    configure(own);
    assert_null(fabric_check(own));
    for (size_t i = 0; i < 3; i++) {
        for (size_t to = 0; to < 3; to++)
            device_set_route(fabric->devices.items[i],
                             fabric_lid(fabric, fabric->devices.items[3 + to]->name),
                             to == i ? 1
                             : i     ? 3
                                     : 2);
    }
    assert_null(fabric_check_reachable(own));
    assert_complains(fabric_check(own), "credit loop");
    fabric_free(fabric);
}

static void a_watched_fabric_notices_a_passing_loop(void **state)
{
    struct bench *bench = *state;

    configure(bench->own);
    bench->fabric->watch_for_loops = true;
    get(bench, "13", UMAD_SM_ATTR_LINEAR_FT, 0);
    ask(bench, "13", UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, 0);
    assert_int_equal(bench->fabric->violations[VIOLATION_LOOP], 0);
    bench->last.data[fabric_lid(bench->fabric, "host4")] = 1;
    ask(bench, "13", UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, 0);
    assert_complains(bench->fabric->first_violation[VIOLATION_LOOP], "forwarded in a loop");
}

static void set_mask(struct fabric *fabric, const char *name, uint8_t ports)
{
    port_block(fabric_port(fabric, name, 0), TABLE_MFT, 0)[1] = ports;
}

static void the_multicast_check_sees_gaps_strays_and_loops(void **state)
{
    struct bench *bench = *state;
    struct fabric *fabric = bench->fabric;
    struct device_port *members[] = {bench->own, fabric_end_port(fabric, "host3")};

    configure(bench->own);
    set_mask(fabric, "leaf1", 0x0a);
    set_mask(fabric, "leaf2", 0x0a);
    assert_complains(fabric_check_multicast(members, 2, 0xc000, true), "does not get from");
    set_mask(fabric, "spine1", 0x06);
    assert_null(fabric_check_multicast(members, 2, 0xc000, true));
    set_mask(fabric, "leaf2", 0x1e);
    assert_complains(fabric_check_multicast(members, 2, 0xc000, true), "no member");
    set_mask(fabric, "spine2", 0x06);
    assert_complains(fabric_check_multicast(members, 2, 0xc000, false), "twice");
}

#define on_bench(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_bench(a_directed_route_follows_cables_and_stops_at_adapters),
        on_bench(the_kernel_refuses_bad_sends),
        on_bench(illegal_port_info_is_refused),
        on_bench(both_ends_are_armed_before_one_is_active),
        on_bench(blocks_past_a_capacity_are_refused),
        on_bench(a_burst_overflows_the_vl15_buffer),
        on_bench(every_request_ends_once_in_bad_weather),
        on_bench(a_wrong_m_key_is_ignored_until_the_lease_ends),
        on_bench(a_trap_is_repeated_until_it_is_repressed),
        on_bench(a_host_asks_the_old_sa_until_it_reregisters),
        on_bench(data_needs_a_matching_p_key),
        on_bench(the_checks_see_each_kind_of_fault),
        cmocka_unit_test(routing_one_way_round_a_ring_is_a_credit_loop),
        on_bench(a_watched_fabric_notices_a_passing_loop),
        on_bench(the_multicast_check_sees_gaps_strays_and_loops),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
