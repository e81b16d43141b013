#include "support/config_test.h"

#define OPTIONS "qos TRUE\nqos_policy_file f\n"
#define LEVELS                                                                                     \
    "qos-levels\n qos-level\n name: DEFAULT\n sl: 1\n end-qos-level\n"                             \
    " qos-level\n name: Bulk data\n use: any: text\n sl: 2\n mtu-limit: 4\n rate-limit: 7\n"       \
    " packet-life: 8\n pkey: 0x8005, 0x7ffe-0x8001\n end-qos-level\nend-qos-levels\n"
#define RULE(criteria)                                                                             \
    "qos-match-rules\nqos-match-rule\n" criteria "\nqos-level-name: Bulk data\n"                   \
    "end-qos-match-rule\nend-qos-match-rules\n"
#define GROUP(members)                                                                             \
    "port-groups\nport-group\nname: g\n" members "\nend-port-group\nend-port-groups\n"

#define SL(...) qos_policy_level(config->qos_policy, &(struct qos_query){__VA_ARGS__})->sl
#define SERVICE(id) .has_service_id = true, .service_id = (id)
#define PKEY(key) .has_pkey = true, .pkey = (key)

static const struct config *load(const char *text)
{
    const char *options = OPTIONS "partition_config_file p";
    const char *files[] = {"conf", options, "f", text, "p", "storage=5: 0x50; chosen: 0x60;", NULL};
    const struct config *config = config_from_files(files, &(char *){NULL});

    assert_string_equal(document_error(config, DOCUMENT_QOS_POLICY), "");
    return config;
}

static void each_ulp_is_known_by_its_service_key_or_port(void **state)
{
    const struct config *config =
        load("QOS-ULPS\r\n default : 1 # the rest\r\n sdp, port-num 30000-30002,7 : 2\n sdp : 3\n"
             "rds:4\n iser, port-num 900 : 5\n iser : 6\n ipoib, pkey 0x8001 : 7\n ipoib : 8\n"
             "any, service-id 0x6234 : 9\n srp, target-port-guid 0x10-0x1f : 10\n"
             "any, source-port-guid 0x20 : 11\n any, source-target-port-guid 0x30 : 12\n"
             "end-qos-ulps");

    (void)state;
    assert_int_equal(SL(.pkey = 0xffff, .service_id = 0x6234), 1);
    assert_int_equal(SL(SERVICE(0x10000 + 30002)), 2);
    assert_int_equal(SL(SERVICE(0x10007)), 2);
    assert_int_equal(SL(SERVICE(0x10000 + 30003)), 3);
    assert_int_equal(SL(SERVICE(0x10648ca), PKEY(0xffff)), 4);
    assert_int_equal(SL(SERVICE(0x1060000 + 900)), 5);
    assert_int_equal(SL(SERVICE(0x1060cbc)), 6);
    assert_int_equal(SL(PKEY(0x0001)), 7);
    assert_int_equal(SL(PKEY(0xffff)), 8);
    assert_int_equal(SL(SERVICE(0x6234)), 9);
    assert_int_equal(SL(.destination.port.guid = 0x1f), 10);
    assert_int_equal(SL(.source.port.guid = 0x1f), 1);
    assert_int_equal(SL(.source.port.guid = 0x20), 11);
    assert_int_equal(SL(.source.port.guid = 0x30), 12);
    assert_int_equal(SL(.destination.port.guid = 0x30), 12);
    cow_release(config);
}

static void a_rule_needs_all_its_criteria_and_outranks_the_ulps(void **state)
{
    const struct config *config = load("qos-ulps\nany, pkey 5 : 9\nend-qos-ulps\n" RULE(
        "pkey: 5\nqos-class: 7-9,11,8\ndestination: g") GROUP("port-guid: 3") LEVELS);
    struct qos_query query = {PKEY(5), .has_qos_class = true, .qos_class = 9,
                              .destination.port.guid = 3};
    const struct qos_level *level = qos_policy_level(config->qos_policy, &query);

    (void)state;
    assert_string_equal(level->name, "Bulk data");
    assert_true(level->has_sl && level->has_mtu && level->has_rate && level->has_packet_life);
    assert_int_equal(level->mtu, 4);
    assert_int_equal(level->rate, 7);
    assert_int_equal(level->packet_life, 8);
    assert_true(qos_level_allows_pkey(level, 5) && qos_level_allows_pkey(level, 0xffff) &&
                qos_level_allows_pkey(level, 1));
    assert_false(qos_level_allows_pkey(level, 0x8004));
    assert_int_equal(SL(PKEY(5), .has_qos_class = true, .qos_class = 9), 9);
    assert_int_equal(SL(PKEY(5), .destination.port.guid = 3), 9);
    assert_int_equal(SL(.has_qos_class = true, .qos_class = 9, .destination.port.guid = 3), 1);
    cow_release(config);
}

static void a_group_lists_ports_in_five_ways(void **state)
{
    const struct config *config =
        load(GROUP("port-guid: 0x10-0x12\nport-name: z/P1, vs1 HCA-1/P2\npkey: 0x8005\n"
                   "partition: chosen\nnode-type: ROUTER, SELF") LEVELS RULE("source: g"));

    (void)state;
    assert_int_equal(SL(.source.port = {0x12, IB_CA}), 2);
    assert_int_equal(SL(.source.port = {0x13, IB_CA}), 1);
    assert_int_equal(SL(.source.description = "vs1 HCA-1", .source.number = 2), 2);
    assert_int_equal(SL(.source.description = "vs1 HCA-1", .source.number = 1), 1);
    assert_int_equal(SL(.source.port = {0x50, IB_CA}), 2);
    assert_int_equal(SL(.source.port = {0x60, IB_CA}), 2);
    assert_int_equal(SL(.source.port = {1, IB_ROUTER}), 2);
    assert_int_equal(SL(.source.port = {1, IB_CA, true}), 2);
    cow_release(config);
}

static void with_qos_off_the_policy_is_not_read_and_that_is_said(void **state)
{
    const struct config *config = load_with_file("qos_policy_file f", "nonsense");

    (void)state;
    assert_null(qos_policy_level(config->qos_policy, &(struct qos_query){0}));
    assert_null(config->documents[DOCUMENT_QOS_POLICY]->error);
    assert_contains(config_files_log(), "f has no effect with QoS off");
    cow_release(config);
}

static void a_slip_names_its_line_and_cause(void **state)
{
    static const struct refusal refusals[] = {
        {"qos-ulps\ndefault : 16\nend-qos-ulps", "f:2: bad sl '16'; valid values are 0 to 15"},
        {"qos-ulps\ndefault : 0\n", "end-qos-ulps is missing"},
        {"qos-ulps\nsdp : 1\nend-qos-ulps", "there is no default"},
        {"qos-ulps\nsrp : 1\nend-qos-ulps", "f:2: unknown rule 'srp'"},
        {"qos-ulps\nsdp, port-num 70000 : 1\nend-qos-ulps", "0 to 65535"},
        {"qos-ulps\nany, pkey : 1\nend-qos-ulps", "bad pkey"},
        {"qos-level", "f:1: unknown section"},
        {"qos-levels\nqos-level\nmtu-limit: 2048", "f:3: bad mtu"},
        {"qos-levels\nqos-level\nsl: 1\nend-qos-level", "has no name"},
        {LEVELS LEVELS, "already a qos-level named 'DEFAULT'"},
        {RULE("source: nobody") LEVELS, "f:2: no port-group is named 'nobody'"},
        {RULE("") "qos-ulps\ndefault:0\nend-qos-ulps", "no qos-level is named 'Bulk data'"},
        {RULE("colour: red") LEVELS, "f:3: unknown keyword 'colour'"},
        {GROUP("port-name: node1") LEVELS, "bad port-name"},
        {GROUP("node-type: HCA") LEVELS, "CA, SWITCH, ROUTER"},
    };

    (void)state;
    assert_refusals(OPTIONS, DOCUMENT_QOS_POLICY, refusals, COUNT_OF(refusals));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_ulp_is_known_by_its_service_key_or_port),
        cmocka_unit_test(a_rule_needs_all_its_criteria_and_outranks_the_ulps),
        cmocka_unit_test(a_group_lists_ports_in_five_ways),
        cmocka_unit_test(with_qos_off_the_policy_is_not_read_and_that_is_said),
        cmocka_unit_test(a_slip_names_its_line_and_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
