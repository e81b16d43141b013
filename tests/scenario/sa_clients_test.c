/* The requests that Linux clients really send, one test for each. */
#include "support/sa_client.h"

#define ALL_HOSTS "ff12:401b:ffff::1"

enum { CAP_DEVICE_MANAGEMENT = 1 << 19 };

static void the_kernel_reads_class_port_info(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    const struct host_reply *reply =
        ask(sim, "host5", GET, UMAD_ATTR_CLASS_PORT_INFO, 0, (struct record){0});

    assert_int_equal(answer(reply, AT(0, 2)), 0x0102);
    assert_int_equal(answer(reply, AT(2, 2)), 1 << 1 | 1 << 9 | 1 << 10 | 1 << 13);
    assert_true(answer(reply, AT(4, 4)) >> 5 & 1 << 12);
    assert_int_equal(reply->length, IB_MAD_SIZE);
    assert_int_equal(ib_get(reply->mad, AT(24, 8)), 0);
}

static void ipoib_joins_the_broadcast_group(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    const struct host_reply *reply =
        ask(sim, "host5", SET, MEMBER, 0x10083,
            with(join_of(sim, "host5", IPOIB_BROADCAST, 1), MC_QKEY, 0));

    assert_int_equal(reply->mad[3], 0x81);
    assert_int_equal(answer(reply, MC_MLID), 0xc000);
    assert_int_equal(answer(reply, MC_QKEY), 0xb1b);
    assert_int_equal(answer(reply, MC_MTU), EXACTLY | MTU_2048);
    assert_int_equal(answer(reply, MC_RATE), EXACTLY | RATE_10);
    assert_int_equal(answer(reply, AT(43, 1)), EXACTLY | 18);
    assert_int_equal(answer(reply, AT(48, 1)), 0x21);
    assert_int_equal(answer(reply, MC_PORT_GUID), fabric_guid(sim->fabric, "host5"));
    assert_string_equal(sim_sql(sm, "SELECT mgid, members FROM mcast_groups"),
                        IPOIB_BROADCAST "|1");
    assert_string_equal(sim_sql(sm, "SELECT cause FROM changes WHERE cause LIKE '%%joins%%'"),
                        "host5/1 joins " IPOIB_BROADCAST);
}

static struct record like_broadcast(struct record record)
{
    return with(with(record, MC_MTU, EXACTLY | MTU_2048), MC_RATE, EXACTLY | RATE_10);
}

static void ipoib_creates_other_groups_even_to_send(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    struct record record = like_broadcast(join_of(sim, "host5", ALL_HOSTS, 8));

    assert_int_equal(ask(sim, "host5", SET, MEMBER, 0x173f7, with(record, MC_QKEY, 7))->status,
                     INVALID);
    assert_int_equal(sim_logged(sim, "asks for Q_Key 0x7, the broadcast group has 0xb1b"), 1);
    assert_int_equal(answer(ask(sim, "host5", SET, MEMBER, 0x173f7, record), MC_MLID), 0xc001);
    assert_int_equal(
        answer(ask(sim, "host5", SET, MEMBER, 0x173f7, with(record, MC_STATE, 1)), MC_STATE), 9);
}

static void the_kernel_leaves_with_stale_data_outside_the_mask(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, "no_clients_rereg TRUE", NULL);
    struct record record = like_broadcast(join_of(sim, "host5", ALL_HOSTS, 9));

    assert_int_equal(ask(sim, "host5", SET, MEMBER, 0x173f7, record)->status, 0);
    record = with(with(record, MC_QKEY, 0xdead), MC_STATE, 8);
    const struct host_reply *reply = ask(sim, "host5", DELETE, MEMBER, 0x10003, record);

    assert_int_equal(reply->mad[3], 0x95);
    assert_int_equal(answer(reply, MC_STATE), 1);
    assert_int_equal(ask(sim, "host5", DELETE, MEMBER, 0x10003, record)->status, INVALID);
    assert_int_equal(
        answer(ask(sim, "host5", DELETE, MEMBER, 0x10003, with(record, MC_STATE, 1)), MC_STATE), 0);
    assert_string_equal(sim_sql(sm, "SELECT mgid FROM mcast_groups"), IPOIB_BROADCAST);
}

static void assert_usual_path(struct sim *sim, const struct host_reply *reply)
{
    assert_int_equal(answer(reply, PR_SLID), fabric_lid(sim->fabric, "host5"));
    assert_int_equal(answer(reply, PR_DLID), fabric_lid(sim->fabric, "host9"));
    assert_int_equal(answer(reply, PR_DGUID), fabric_guid(sim->fabric, "host9"));
    assert_int_equal(answer(reply, PR_HOP_LIMIT), 0);
    assert_int_equal(answer(reply, PR_REVERSIBLE_COUNT), 0x80);
    assert_int_equal(answer(reply, PR_PKEY), 0xffff);
    assert_int_equal(answer(reply, PR_MTU), EXACTLY | MTU_4096);
    assert_int_equal(answer(reply, PR_RATE), EXACTLY | RATE_100);
    assert_int_equal(answer(reply, PR_LIFE), EXACTLY | 18);
    assert_int_equal(reply->length, IB_MAD_SIZE);
}

static void ipoib_asks_for_a_path_with_its_traffic_class(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    assert_usual_path(sim, ask(sim, "host5", GET, PATH, 0x340c,
                               with(path_between(sim, "host5", "host9"), PR_TCLASS, 0x60)));
}

static void rdma_cm_asks_for_a_path_with_a_service_id(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    struct record record = with(path_between(sim, "host5", "host9"), PR_SERVICE_ID, 0x010603db);

    assert_usual_path(sim, ask(sim, "host5", GET, PATH, 0x780f, with(record, PR_QOS_CLASS, 0x10)));
    assert_usual_path(sim, ask(sim, "host5", GET, PATH, 0x3c0f, with(record, PR_TCLASS, 0x10)));
}

static void rdma_cm_creates_groups_in_both_port_spaces(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    struct record ipoib = like_broadcast(join_of(sim, "host5", "ff12:401b:ffff::100:7", 8));
    struct record udp = with(ipoib, MC_QKEY, 0x01234567);

    assert_int_equal(answer(ask(sim, "host5", SET, MEMBER, 0x173f7, ipoib), MC_QKEY), 0xb1b);
    udp = with(udp, AT(2, 2), 0x4001); /* The UDP port space has a signature of its own. */
    const struct host_reply *reply = ask(sim, "host5", SET, MEMBER, 0x130c7, udp);

    assert_int_equal(answer(reply, MC_QKEY), 0x01234567);
    assert_int_equal(answer(reply, MC_MTU), EXACTLY | MTU_4096);
    assert_int_equal(answer(reply, MC_RATE), EXACTLY | RATE_100);
    reply = ask(sim, "host5", SET, MEMBER, 0x130c7,
                with(join_of(sim, "host5", "::", 1), MC_PKEY, 0xffff));
    assert_int_equal(answer(reply, AT(0, 4)), 0xff12a01b);
}

static void a_repeated_request_for_a_new_mgid_makes_one_group(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record unnamed = with(join_of(sim, "host5", "::", 1), MC_PKEY, 0xffff);
    struct host_request as_linux = {
        .method = SET, .attribute = MEMBER, .mask = MC_TO_CREATE, .timeout_ms = 300, .retries = 10};

    sm->commit_us = SECONDS(1);
    assert_int_equal(ask_with(sim, "host5", as_linux, unnamed)->status, 0);
    sim_settle(sim);
    assert_int_equal(count(ask(sim, "host5", GET_TABLE, MEMBER, 0, unnamed)), 2); /* And IPoIB's. */
    assert_int_equal(ask_with(sim, "host5", as_linux, unnamed)->status, 0);
    sim_settle(sim);
    assert_int_equal(count(ask(sim, "host5", GET_TABLE, MEMBER, 0, unnamed)), 3);
}

static void ibacm_creates_a_site_local_group_with_a_limited_key(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    struct record record = like_broadcast(join_of(sim, "host5", "ff15:4001:ffff::", 1));

    record = with(with(with(record, MC_QKEY, 0x80010000), MC_PKEY, 0x7fff), AT(48, 1), 0x51);
    const struct host_reply *reply = ask(sim, "host5", SET, MEMBER, 0x1b3f7, record);

    assert_int_equal(answer(reply, MC_MTU), EXACTLY | MTU_2048);
    assert_int_equal(answer(reply, MC_RATE), EXACTLY | RATE_10);
    assert_int_equal(answer(reply, AT(48, 1)), 0x51);
    record = with(with(record, MC_PORT_GUID, fabric_guid(sim->fabric, "host9")), MC_PKEY, 0xffff);
    assert_int_equal(answer(ask(sim, "host9", SET, MEMBER, 0x1b3f7, record), MC_MLID),
                     answer(reply, MC_MLID));
}

static void ibacm_and_srp_ask_for_paths_by_lid(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    struct record record = with(record_of(PR_SLID, fabric_lid(sim->fabric, "host5")), PR_DLID,
                                fabric_lid(sim->fabric, "host9"));

    assert_usual_path(sim, ask(sim, "host5", GET, PATH, PR_BY_LIDS, record));
    assert_usual_path(sim, ask(sim, "host5", GET, PATH, 0x2030, with(record, PR_PKEY, 0xffff)));
}

static void srp_finds_targets_by_one_capability_bit(void **state)
{
    struct sim *sim = *state;
    struct host_request request = {
        .method = GET_TABLE, .attribute = UMAD_SA_ATTR_PORT_INFO_REC, .mask = 0x80};
    struct record record = record_of(AT(24, 4), CAP_DEVICE_MANAGEMENT);

    fabric_tree2(sim->fabric, 3, 2, 3);
    struct device_port *target = fabric_end_port(sim->fabric, "host9");

    ib_put(target->info, PI_CAP_MASK, port_get(target, PI_CAP_MASK) | CAP_DEVICE_MANAGEMENT);
    small_cluster(sim, NULL, NULL);
    assert_int_equal(count(ask_with(sim, "host5", request, record)), 0);
    request.modifier = 0x80000000;
    const struct host_reply *reply = ask_with(sim, "host5", request, record);

    assert_int_equal(count(reply), 1);
    reply = ask(sim, "host5", GET, UMAD_SA_ATTR_NODE_REC, 1,
                record_of(AT(0, 2), answer(reply, AT(0, 2))));
    assert_int_equal(answer(reply, AT(24, 8)), target->guid);
    assert_string_equal(reply->records + 44, "host9");
}

static void srp_subscribes_from_its_own_queue_pair(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct host *host = fabric_host(sim->fabric, "host5");
    struct host_request request = {.method = SET, .attribute = UMAD_ATTR_INFORM_INFO, .qpn = 0x4a};

    assert_int_equal(ask_with(sim, "host5", request, subscription_to(64, 3, 4))->status, 0);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(host->reports.n, 0);
    assert_int_equal(ask_with(sim, "host5", request, subscription_to(144, 4, 1))->status, 0);

    fabric_add_host(sim->fabric, "target", 1);
    fabric_link(sim->fabric, "target", 1, "leaf3", 6);
    sim_settle(sim);
    fabric_describe(sim->fabric, "target", "storage");
    sim_settle(sim);
    assert_int_equal(host->reports.n, 2);
    const struct host_report *reports = host->reports.items;

    assert_int_equal(reports[0].qpn, 0x4a);
    assert_int_equal(ib_get(reports[0].notice, AT(0, 6)), 0x830000040040);
    assert_int_equal(ib_get(reports[0].notice, AT(24, 8)), fabric_guid(sim->fabric, "target"));
    assert_int_equal(ib_get(reports[0].notice, AT(72, 8)), fabric_guid(sim->fabric, "host1"));
    assert_int_equal(ib_get(reports[1].notice, NOTICE_TRAP), 144);
    assert_int_equal(ib_get(reports[1].notice, AT(72, 8)), fabric_guid(sim->fabric, "target"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(the_kernel_reads_class_port_info),
        sim_test(ipoib_joins_the_broadcast_group),
        sim_test(ipoib_creates_other_groups_even_to_send),
        sim_test(the_kernel_leaves_with_stale_data_outside_the_mask),
        sim_test(ipoib_asks_for_a_path_with_its_traffic_class),
        sim_test(rdma_cm_asks_for_a_path_with_a_service_id),
        sim_test(rdma_cm_creates_groups_in_both_port_spaces),
        sim_test(a_repeated_request_for_a_new_mgid_makes_one_group),
        sim_test(ibacm_creates_a_site_local_group_with_a_limited_key),
        sim_test(ibacm_and_srp_ask_for_paths_by_lid),
        sim_test(srp_finds_targets_by_one_capability_bit),
        sim_test(srp_subscribes_from_its_own_queue_pair),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
