/* What the SA's reads say, and to whom. */
#include "support/sa_client.h"
#include "support/sa_network.h"

static const char tenants[] = "Default=0x7fff, ipoib: ALL=limited, SELF=full;\n"
                              "red=0x10, ipoib, sl=3: @4=full, @5=limited, @6=limited;\n"
                              "blue=0x20: @7=full, @8=full;\n";
static const struct record anything;

static void a_path_has_the_smallest_mtu_and_rate_on_its_route(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    for (unsigned port = 4; port <= 5; port++) {
        port_set_speed(fabric_port(sim->fabric, "leaf3", port), QDR, 4);
        ib_put(fabric_port(sim->fabric, "leaf3", port)->info, PI_MTU_CAP, MTU_1024);
    }
    small_cluster(sim, NULL, NULL);
    assert_int_equal(answer(sim_path(sim, "host4", "host9", 0), PR_RATE), EXACTLY | RATE_40);
    assert_int_equal(answer(sim_path(sim, "host9", "host4", 0), PR_MTU), EXACTLY | MTU_1024);
    assert_int_equal(answer(sim_path(sim, "host8", "host9", 0), PR_RATE), EXACTLY | RATE_100);
    assert_int_equal(answer(sim_path(sim, "host4", "host2", 0), PR_MTU), EXACTLY | MTU_4096);
    assert_int_equal(answer(sim_path(sim, "host4", "host4", 0), PR_LIFE), EXACTLY | 0);
    assert_int_equal(answer(sim_path(sim, "host4", "spine2", 0), PR_DLID),
                     fabric_lid(sim->fabric, "spine2"));

    fabric_unlink(sim->fabric, "host9", 1);
    sim_settle(sim);
    assert_int_equal(sim_path(sim, "host4", "host9", 0)->status, NO_RECORDS);
}

static void selectors_lower_a_path_or_rule_it_out(void **state)
{
    static const struct {
        ib_field field;
        uint64_t mask;
        unsigned asked, status, given;
    } cases[] = {
        {PR_MTU, 3 << 16, LESS | MTU_4096, 0, MTU_2048},
        {PR_MTU, 3 << 16, EXACTLY | MTU_1024, 0, MTU_1024},
        {PR_MTU, 3 << 16, GREATER | MTU_1024, 0, MTU_4096},
        {PR_MTU, 3 << 16, GREATER | MTU_4096, NO_RECORDS, 0},
        {PR_MTU, 3 << 16, LESS | 1, NO_RECORDS, 0},
        {PR_MTU, 3 << 16, EXACTLY | 9, INVALID, 0},
        {PR_MTU, 2 << 16, EXACTLY | MTU_1024, 0, MTU_4096},
        {PR_RATE, 3 << 18, LESS | RATE_100, 0, RATE_80},
        {PR_RATE, 3 << 18, GREATER | 20, 0, RATE_100},
        {PR_RATE, 3 << 18, GREATER | 10, NO_RECORDS, 0},
        {PR_RATE, 3 << 18, EXACTLY | RATE_10, NO_RECORDS, 0},
        {PR_RATE, 3 << 18, EXACTLY | RATE_300, NO_RECORDS, 0},
        {PR_RATE, 3 << 18, LESS | RATE_2_5, NO_RECORDS, 0},
        {PR_LIFE, 3 << 20, LESS | 12, 0, 11},
        {PR_LIFE, 3 << 20, LESS | 0, NO_RECORDS, 0},
    };
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct host_reply *reply =
            ask(sim, "host4", GET, PATH, PR_BY_GIDS | cases[i].mask,
                with(path_between(sim, "host4", "host9"), cases[i].field, cases[i].asked));

        assert_int_equal(reply->status, cases[i].status);
        if (reply->status == 0)
            assert_int_equal(answer(reply, cases[i].field), EXACTLY | cases[i].given);
    }
}

static void a_table_of_paths_covers_the_lids_of_both_ports(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, "lmc 2", NULL);
    struct record record = path_between(sim, "host4", "host9");
    const struct host_reply *reply = ask(sim, "host4", GET_TABLE, PATH, PR_BY_GIDS | 1 << 12,
                                         with(record, PR_REVERSIBLE_COUNT, 4));

    assert_int_equal(count(reply), 4);
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(ib_get(reply->records + 64 * i, PR_DLID),
                         fabric_lid(sim->fabric, "host9") + i);
    assert_int_equal(count(ask(sim, "host4", GET_TABLE, PATH, PR_BY_GIDS, record)), 16);
    assert_int_equal(count(ask(sim, "host4", GET, PATH, PR_BY_GIDS, record)), 1);
    assert_int_equal(count(ask(sim, "host4", GET_TABLE, PATH, 0, record)), 41 * 41);
    /* A Get picks one, whichever end is left open. */
    assert_int_equal(count(ask(sim, "host4", GET, PATH, 0, record)), 1);
    assert_int_equal(count(ask(sim, "host4", GET, PATH, 1 << 3, record)), 1);
    assert_int_equal(answer(ask(sim, "host4", GET, PATH, 1 << 2, record), PR_DGUID),
                     fabric_guid(sim->fabric, "host9"));
    assert_int_equal(answer(ask(sim, "host4", GET, UMAD_SA_ATTR_NODE_REC, 1,
                                record_of(AT(0, 2), fabric_lid(sim->fabric, "host9") + 3)),
                            AT(0, 2)),
                     fabric_lid(sim->fabric, "host9"));
}

static void a_multipath_query_shares_its_paths_among_the_pairs(void **state)
{
    enum { GET_MULTI = 0x14, COUNTS = AT(15, 2), MASK = 3 << 19 | 3 << 10 | 1 << 6 };
    static const char *const hosts[] = {"host4", "host8", "host9"};
    struct sim *sim = *state;
    struct record record = with(with(record_of(COUNTS, 0x0102), AT(5, 1), 3), AT(10, 1), LESS | 4);

    small_cluster(sim, "lmc 2", NULL);
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        put_gid(record.bytes + 24 + 16 * i, fabric_guid(sim->fabric, hosts[i]));
    const struct host_reply *reply =
        ask(sim, "host4", GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, MASK, record);

    assert_int_equal(count(reply), 3);
    assert_int_equal(ib_get(reply->mad, AT(16, 2)), PATH);
    assert_int_equal(answer(reply, PR_MTU), EXACTLY | MTU_1024);
    assert_int_equal(answer(reply, PR_DLID), fabric_lid(sim->fabric, "host8"));
    assert_int_equal(ib_get(reply->records + 128, PR_DLID), fabric_lid(sim->fabric, "host9"));
    assert_int_equal(ask(sim, "host4", GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, MASK,
                         with(record, COUNTS, 0x0606))
                         ->status,
                     INVALID);
}

static void partitions_decide_paths_and_who_is_seen(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, "qos TRUE", tenants);
    assert_int_equal(answer(sim_path(sim, "host5", "host4", 0x8010), PR_PKEY), 0x8010);
    assert_int_equal(answer(sim_path(sim, "host5", "host4", 0), PR_PKEY), 0x0010);
    assert_int_equal(answer(sim_path(sim, "host4", "host5", 0), PR_SL), 3);
    assert_int_equal(answer(sim_path(sim, "host5", "host1", 0xffff), PR_SL), 0);
    assert_int_equal(sim_path(sim, "host5", "host6", 0x8010)->status, NO_RECORDS);
    assert_int_equal(sim_path(sim, "host5", "host4", 0xffff)->status, NO_RECORDS);
    assert_int_equal(sim_path(sim, "host5", "host5", 0x8010)->status, 0);
    assert_int_equal(
        ask_trusted(sim, "host7", GET, PATH, PR_BY_GIDS, path_between(sim, "host4", "host5"))
            ->status,
        NO_RECORDS);
    assert_int_equal(
        count(ask_trusted(sim, "host7", GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0, anything)), 3);
    assert_int_equal(count(ask(sim, "host7", GET_TABLE, MEMBER, 0, anything)), 1);
    assert_int_equal(count(ask(sim, "host5", GET_TABLE, MEMBER, 0, anything)), 2);
}

static void the_qos_policy_chooses_sl_mtu_and_rate(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim,
                                      "qos TRUE\nqos_policy_file /qos\n"
                                      "qos_sl2vl 0,1,2,3,4,5,15,7,0,0,0,0,0,0,0,0",
                                      NULL);
    struct record record = path_between(sim, "host4", "host9");

    sim_set_file(sm, "/qos",
                 "qos-levels\nqos-level\nname: default\nsl: 1\nend-qos-level\n"
                 "qos-level\nname: storage\nsl: 5\nmtu-limit: 4\nrate-limit: 7\nend-qos-level\n"
                 "qos-level\nname: dropped\nsl: 6\nend-qos-level\nend-qos-levels\n"
                 "qos-match-rules\n"
                 "qos-match-rule\nservice-id: 0x10603db\nqos-level-name: storage\n"
                 "end-qos-match-rule\n"
                 "qos-match-rule\nqos-class: 9\nqos-level-name: dropped\nend-qos-match-rule\n"
                 "end-qos-match-rules\n");
    sim_reload(sm);
    sim_settle(sim);
    const struct host_reply *reply =
        ask(sim, "host4", GET, PATH, 0x780f, with(record, PR_SERVICE_ID, 0x10603db));

    assert_int_equal(answer(reply, PR_SL), 5);
    assert_int_equal(answer(reply, PR_MTU), EXACTLY | MTU_2048);
    assert_int_equal(answer(reply, PR_RATE), EXACTLY | RATE_40);
    assert_int_equal(answer(ask(sim, "host4", GET, PATH, 0x780f, record), PR_SL), 1);
    assert_int_equal(ask(sim, "host4", GET, PATH, 0x780f, with(record, PR_QOS_CLASS, 9))->status,
                     NO_RECORDS);
    assert_int_equal(ask(sim, "host4", GET, PATH, 0xf80f, with(record, PR_SL, 2))->status,
                     NO_RECORDS);
}

static void tables_of_many_segments_show_the_whole_fabric(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    const struct {
        uint16_t attribute;
        size_t stride, n;
    } tables[] = {
        {UMAD_SA_ATTR_NODE_REC, 112, 9 + 5},
        {UMAD_SA_ATTR_PORT_INFO_REC, 72, 9 + 3 * 8 + 2 * 6},
        {UMAD_SA_ATTR_LINK_REC, 8, 2 * (9 + 6)},
        {UMAD_SA_ATTR_SWITCH_INFO_REC, 24, 5},
        {UMAD_SA_ATTR_SM_INFO_REC, 32, 1},
        {UMAD_SA_ATTR_MCAST_FT_REC, 72, 5},
        {UMAD_SA_ATTR_SLVL_REC, 16, 9 + 3 * 8 * 8 + 2 * 6 * 6},
        {UMAD_SA_ATTR_VL_ARB_REC, 72, 4 * (9 + 3 * 8 + 2 * 6)},
        {PATH, 64, 14 * 14},
    };

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct host_reply *reply =
            ask(sim, "host5", GET_TABLE, tables[i].attribute, 0, anything);

        assert_int_equal(count(reply), tables[i].n);
        assert_int_equal(reply->length, 56 + tables[i].n * tables[i].stride);
    }
    assert_int_equal(answer(ask(sim, "host5", GET, UMAD_SA_ATTR_LINK_REC, 8,
                                record_of(AT(4, 2), fabric_lid(sim->fabric, "host5"))),
                            AT(0, 4)),
                     fabric_lid(sim->fabric, "leaf2") << 16 | 0x0201);
    assert_int_equal(sm->commits, 0);
}

static const uint8_t *block_of_leaf2(struct sim *sim, uint16_t attribute, unsigned address)
{
    struct record record =
        with(record_of(AT(0, 2), fabric_lid(sim->fabric, "leaf2")), AT(2, 2), address);
    const struct host_reply *reply = ask(sim, "host5", GET, attribute, 7, record);

    assert_int_equal(count(reply), 1);
    return reply->records + 8;
}

static void table_records_show_what_the_devices_hold(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, "qos TRUE", NULL);
    struct device_port *ports = fabric_device(sim->fabric, "leaf2")->ports;

    assert_memory_equal(block_of_leaf2(sim, UMAD_SA_ATTR_LINEAR_FT_REC, 0),
                        port_block(&ports[0], TABLE_LFT, 0), 64);
    assert_memory_equal(block_of_leaf2(sim, UMAD_SA_ATTR_SLVL_REC, 0x0104),
                        port_block(&ports[4], TABLE_SL2VL, 1), 8);
    assert_memory_equal(block_of_leaf2(sim, UMAD_SA_ATTR_VL_ARB_REC, 0x0401),
                        port_block(&ports[4], TABLE_VLARB, 0), 64);
    struct record port0 = with(record_of(AT(0, 2), fabric_lid(sim->fabric, "host9")), AT(3, 1), 1);

    assert_int_equal(answer(ask(sim, "host5", GET, UMAD_SA_ATTR_VL_ARB_REC, 7, port0), AT(2, 2)),
                     0x0101);
}

static void components_match_exactly(void **state)
{
    struct sim *sim = *state;
    struct record named = {0};

    small_cluster(sim, NULL, NULL);
    memcpy(named.bytes + 44, "spine2", sizeof("spine2"));
    assert_int_equal(
        answer(ask(sim, "host5", GET, UMAD_SA_ATTR_NODE_REC, 1 << 14, named), AT(0, 2)),
        fabric_lid(sim->fabric, "spine2"));
    assert_int_equal(answer(ask(sim, "host5", GET, UMAD_SA_ATTR_NODE_REC, 1 << 8,
                                record_of(AT(24, 8), fabric_guid(sim->fabric, "host7"))),
                            AT(0, 2)),
                     fabric_lid(sim->fabric, "host7"));
    assert_int_equal(
        count(ask(sim, "host5", GET_TABLE, UMAD_SA_ATTR_PORT_INFO_REC, 1 << 15 | 1 << 1,
                  with(record_of(AT(36, 1), 0xf0 | IB_ACTIVE), AT(2, 1), 4))),
        3);
    assert_int_equal(ask(sim, "host5", GET, UMAD_SA_ATTR_NODE_REC, 0, anything)->status,
                     TOO_MANY_RECORDS);
    assert_int_equal(ask(sim, "host5", GET, UMAD_SA_ATTR_NODE_REC, 1, anything)->status,
                     NO_RECORDS);
    const struct host_reply *empty =
        ask(sim, "host5", GET_TABLE, UMAD_SA_ATTR_NODE_REC, 1, anything);

    assert_int_equal(count(empty), 0);
    assert_int_equal(empty->length, 56);
    assert_int_equal(ib_get(empty->mad, AT(44, 2)), 0);
}

static void the_sa_key_decides_trust_and_no_key_is_shown(void **state)
{
    struct sim *sim = *state;
    struct host_request request = {.method = GET_TABLE, .attribute = UMAD_SA_ATTR_PKEY_TABLE_REC};

    small_cluster(sim, "sa_key 0x77\nm_key 0x55\nsm_key 0x66", NULL);
    assert_int_equal(ask_with(sim, "host5", request, anything)->status, INVALID);
    request.sa_key = 1;
    assert_int_equal(ask_with(sim, "host5", request, anything)->status, HOST_NO_ANSWER);
    assert_int_equal(sim_logged(sim, "host5/1 sent an SA request with a wrong SA_Key"), 1);
    request.sa_key = 0x77;
    const struct host_reply *reply = ask_with(sim, "host5", request, anything);

    assert_int_equal(answer(reply, AT(8, 2)), 0xffff);
    assert_int_equal(ib_get(reply->mad, AT(36, 8)), 0);
    request.attribute = UMAD_SA_ATTR_PORT_INFO_REC;
    assert_int_equal(answer(ask_with(sim, "host5", request, anything), AT(4, 8)), 0);
    request.attribute = UMAD_SA_ATTR_SM_INFO_REC;
    assert_int_equal(answer(ask_with(sim, "host5", request, anything), AT(12, 8)), 0);

    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host9", IPOIB_BROADCAST), 0);
    request.attribute = MEMBER;
    assert_int_equal(count(ask_with(sim, "host5", request, anything)), 2);
    assert_int_equal(answer(ask(sim, "host5", GET, MEMBER, 0, anything), MC_PORT_GUID), 0);
}

static void a_request_with_a_grh_may_use_the_link_local_prefix(void **state)
{
    struct sim *sim = *state;
    struct host_request request = {.method = GET, .attribute = PATH, .mask = 0xc, .grh = true};

    small_cluster(sim, "subnet_prefix 0xfec0000000000007", NULL);
    struct record record = path_between(sim, "host4", "host9");

    assert_int_equal(answer(ask_with(sim, "host4", request, record), AT(8, 8)), 0xfec0000000000007);
    assert_int_equal(ask_with(sim, "host4", request, with(record, AT(8, 2), 0x2001))->status,
                     NO_RECORDS);
}

static void reads_are_answered_while_routes_are_computed(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    sm->job_us = SECONDS(5);
    fabric_unlink(sim->fabric, "host9", 1);
    sim_run(sim, SECONDS(1));
    assert_int_equal(sim_path(sim, "host4", "host8", 0)->status, 0);
    assert_int_equal(sm->reached[SM_SUBNET_UP], 0);
}

static bool note_order(void *order, const struct device_port *from, const struct mad *mad)
{
    const struct umad_hdr *header = mad->data;

    (void)from;
    strncat(order, header->method == 0x92 ? "T" : "p", 2);
    return false;
}

static void large_tables_do_not_hold_up_other_hosts(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct sa_request table =
        sa_request_from(fabric_lid(sim->fabric, "host4"), GET_TABLE, PATH, 0, anything);
    struct sa_request path = sa_request_from(fabric_lid(sim->fabric, "host5"), GET, PATH,
                                             PR_BY_GIDS, path_between(sim, "host5", "host9"));
    char order[8192] = "";

    for (unsigned i = 0; i < 5000; i++)
        sm_queue_sa_read(sm->core, &(struct mad){table.address, &table.packet, IB_MAD_SIZE, false});
    sm_queue_sa_read(sm->core, &(struct mad){path.address, &path.packet, IB_MAD_SIZE, false});
    sim->fabric->tap = note_order;
    sim->fabric->tap_context = order;
    while (sm_answer_sa_read(sm->core))
        continue;
    sim->fabric->tap = NULL;
    assert_int_equal(order[0], 'p');
    assert_in_range(strlen(order), 17, 200);
}

static bool count_bytes(void *bytes, const struct device_port *from, const struct mad *mad)
{
    (void)from;
    *(size_t *)bytes += mad->length;
    return false;
}

/* No time passes, and the host acknowledges nothing. */
static size_t bytes_sent_for(struct sim_sm *sm, const char *host, uint16_t attribute,
                             unsigned n_requests)
{
    struct fabric *fabric = sm->sim->fabric;
    struct sa_request request =
        sa_request_from(fabric_lid(fabric, host), GET_TABLE, attribute, 0, anything);
    size_t bytes = 0;

    fabric->tap = count_bytes;
    fabric->tap_context = &bytes;
    while (n_requests--) {
        sm_queue_sa_read(sm->core,
                         &(struct mad){request.address, &request.packet, IB_MAD_SIZE, false});
        while (sm_answer_sa_read(sm->core))
            continue;
    }
    fabric->tap = NULL;
    return bytes;
}

static void every_table_counts_against_its_host_but_one_record_is_always_sent(void **state)
{
    enum { BUDGET = 128 << 20, NODE = UMAD_SA_ATTR_NODE_REC };
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 18, 2, 18);
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    size_t table = bytes_sent_for(sm, "host5", NODE, 1);
    struct record path = with(path_between(sim, "host4", "host9"), PR_REVERSIBLE_COUNT, 1);

    assert_in_range(bytes_sent_for(sm, "host4", NODE, BUDGET / table + 10), BUDGET, BUDGET + table);
    assert_int_equal(bytes_sent_for(sm, "host4", PATH, 1), 0);
    assert_int_equal(bytes_sent_for(sm, "host5", NODE, 1), table);
    assert_int_equal(count(ask(sim, "host4", GET, PATH, PR_BY_GIDS, path)), 1);
    assert_int_equal(count(ask(sim, "host4", GET_TABLE, PATH, PR_BY_GIDS, path)), 1);
    /* A long search with a short answer. */
    assert_int_equal(count(ask(sim, "host4", GET_TABLE, UMAD_SA_ATTR_VL_ARB_REC, 1 << 2,
                               record_of(AT(3, 1), 250))),
                     0);
    assert_int_equal(bytes_sent_for(sm, "host4", NODE, 1), 0);
    sim_run(sim, SECONDS(9));
    assert_int_equal(bytes_sent_for(sm, "host4", NODE, 1), table);
}

static void max_rate_enum_caps_the_rate_of_a_path(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    struct sim_sm *sm = small_cluster(sim, "max_rate_enum 7", NULL);

    assert_int_equal(answer(sim_path(sim, "host4", "host9", 0), PR_RATE), EXACTLY | RATE_40);
    struct record group = with(join_of(sim, "host5", "::", 1), MC_PKEY, 0xffff);

    assert_int_equal(answer(ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, group), MC_RATE),
                     EXACTLY | RATE_40);
    sim_set_options(sm, "max_rate_enum 16");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(answer(sim_path(sim, "host4", "host9", 0), PR_RATE), EXACTLY | RATE_100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_path_has_the_smallest_mtu_and_rate_on_its_route),
        sim_test(selectors_lower_a_path_or_rule_it_out),
        sim_test(a_table_of_paths_covers_the_lids_of_both_ports),
        sim_test(a_multipath_query_shares_its_paths_among_the_pairs),
        sim_test(partitions_decide_paths_and_who_is_seen),
        sim_test(the_qos_policy_chooses_sl_mtu_and_rate),
        sim_test(tables_of_many_segments_show_the_whole_fabric),
        sim_test(table_records_show_what_the_devices_hold),
        sim_test(components_match_exactly),
        sim_test(the_sa_key_decides_trust_and_no_key_is_shown),
        sim_test(a_request_with_a_grh_may_use_the_link_local_prefix),
        sim_test(reads_are_answered_while_routes_are_computed),
        sim_test(large_tables_do_not_hold_up_other_hosts),
        sim_test(every_table_counts_against_its_host_but_one_record_is_always_sent),
        sim_test(max_rate_enum_caps_the_rate_of_a_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
