#include "sqlsm/base/text.h"
#include "support/config_test.h"

#include <arpa/inet.h>

#define OPTIONS "partition_config_file f\n"

static const struct partition_port self = {1, IB_CA, true}, host = {2, IB_CA, false},
                                   leaf = {3, IB_SWITCH, false}, router = {4, IB_ROUTER, false};

/* Like "Default=7fff:limited a=1:full!", where ! marks index 0. */
static void assert_keys(const char *options, const char *text, struct partition_port port,
                        const char *expected)
{
    static const char *const names[] = {"none", "limited", "full", "both"};
    const struct config *config = load_with_file(options, text);
    struct partition_grant grants[16];
    size_t n = partition_grants(config->partitions, port, grants);
    char found[512] = "";

    assert_string_equal(document_error(config, DOCUMENT_PARTITIONS), "");
    for (size_t i = 0; i < n; i++) {
        const struct partition_rule *rule = &config->partitions->partitions[grants[i].partition];

        text_append(found, sizeof(found), "%s%s=%x:%s%s", i ? " " : "", rule->name, rule->key,
                    names[grants[i].membership], grants[i].indx0 ? "!" : "");
    }
    assert_string_equal(found, expected);
    cow_release(config);
}

static void assert_groups(const char *options, const char *text, const char *expected)
{
    const struct config *config = load_with_file(options, text);
    const struct partition_rule *rule = &config->partitions->partitions[config->partitions->n - 1];
    char found[1024] = "", address[INET6_ADDRSTRLEN];

    assert_string_equal(document_error(config, DOCUMENT_PARTITIONS), "");
    for (size_t i = 0; i < rule->n_groups; i++) {
        const struct partition_group *group = &rule->groups[i];
        uint8_t mgid[IB_GID_SIZE];

        partition_group_mgid(group, rule->key ? rule->key : 0x77, mgid);
        text_append(found, sizeof(found), "%s%s q%x m%u r%u s%u t%u f%u h%u\n",
                    inet_ntop(AF_INET6, mgid, address, sizeof(address)),
                    group->is_broadcast ? "*" : "", group->qkey, group->mtu, group->rate, group->sl,
                    group->traffic_class, group->flow_label, group->hop_limit);
    }
    assert_string_equal(found, expected);
    cow_release(config);
}

static void no_rules_mean_one_open_partition_with_ipoib(void **state)
{
    const struct config *config = load_with_file(OPTIONS, "# nothing\n\n");

    (void)state;
    assert_false(config->partitions->from_file);
    assert_string_equal(config->documents[DOCUMENT_PARTITIONS]->text->bytes, "# nothing\n\n");
    cow_release(config);
    assert_keys("", "", host, "Default=7fff:full");
    assert_groups("", "", "ff12:401b:ffff::ffff:ffff* qb1b m4 r3 s0 t0 f0 h0\n");
}

static void with_rules_the_default_partition_is_limited_but_for_the_sm(void **state)
{
    (void)state;
    assert_keys(OPTIONS, "a=1:;", host, "Default=7fff:limited");
    assert_keys(OPTIONS, "a=1:;", self, "Default=7fff:full");
    assert_keys(OPTIONS, "Default=0x7fff: ALL, SELF=limited;", self, "Default=7fff:full");
    assert_groups(OPTIONS, "Default=0x7fff: ALL;", "");
}

static void keywords_choose_by_type(void **state)
{
    const char *text = "c=1: ALL_CAS; s=2: ALL_SWITCHES=full; r=3: ALL_ROUTERS; m=4: SELF=f;";

    (void)state;
    assert_keys(OPTIONS, text, self, "Default=7fff:full c=1:limited m=4:full");
    assert_keys(OPTIONS, text, leaf, "Default=7fff:limited s=2:full");
    assert_keys(OPTIONS, text, router, "Default=7fff:limited r=3:limited");
    assert_keys(OPTIONS, "a=1: NONE; b=2: ALL, NONE;", leaf, "Default=7fff:limited b=2:limited");
}

static void rules_merge_by_key_or_else_by_name(void **state)
{
    (void)state;
    assert_keys(OPTIONS, "a=0x8001: 2=full; b=1: 2; a=2: 2; a: 2=full; 0x9: 2; Default: 2=full;",
                host, "Default=7fff:full a=1:full a=2:limited 0009=9:limited");
    assert_keys(OPTIONS, "x: 2; x: 2=full; : 2; ,ipoib: 2;", host,
                "Default=7fff:limited x=0:full unnamed:1=0:limited unnamed:2=0:limited");
}

static void defmember_lasts_for_its_own_rule(void **state)
{
    const char *text = "a=1,defmember=full: 2, 4=limi; a=1: 3; b=2: defmember=full : 2;";

    (void)state;
    assert_keys(OPTIONS, text, host, "Default=7fff:limited a=1:full b=2:full");
    assert_keys(OPTIONS, text, leaf, "Default=7fff:limited a=1:limited");
    assert_keys(OPTIONS, text, router, "Default=7fff:limited a=1:limited");
}

static void both_means_full_unless_it_is_allowed(void **state)
{
    (void)state;
    assert_keys(OPTIONS, "a=1: 2=both;", host, "Default=7fff:limited a=1:full");
    assert_keys(OPTIONS "allow_both_pkeys TRUE", "a=1: 2=both;", host,
                "Default=7fff:limited a=1:both");
}

static void the_last_indx0_of_a_port_wins(void **state)
{
    const char *text = "b=2:; a=1,indx0: ALL; b=2,indx0: 2; a=1: 4;";

    (void)state;
    assert_keys(OPTIONS, text, host, "Default=7fff:limited b=2:limited! a=1:limited");
    assert_keys(OPTIONS, text, leaf, "Default=7fff:limited a=1:limited!");
    assert_keys(OPTIONS, text, router, "Default=7fff:limited a=1:limited");
}

static void layout_and_letter_case_do_not_matter(void **state)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf a = 0X1 , IPoIB , DefMember = full :\r\n\t9 , # one; two\r\n 0x2 ;\r\n",
        "a=1:\n9\n2=FULL\n;",
        "a=1: 9,,all_cas=full,;;",
        "a=1: mgid=ff12::1\n2=full",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_keys(OPTIONS, texts[i], host, "Default=7fff:limited a=1:full");
    assert_contains(config_files_log(), "f:2: the rule from line 1 has no ';'");
}

static void an_unknown_membership_is_limited_and_warned_of(void **state)
{
    (void)state;
    assert_keys(OPTIONS, "a=1,defmember=full: 2=fulll;", host, "Default=7fff:limited a=1:limited");
    assert_contains(config_files_log(), "f:1: unknown membership 'fulll'");
}

static void groups_inherit_the_flags_of_their_rule(void **state)
{
    (void)state;
    assert_groups(OPTIONS "qos TRUE",
                  "a=5,ipoib,rate=7,mtu=5,sl=2,TClass=4,FlowLabel=9:\n"
                  "mgid=ff12:401b:8005::ffff:ffff,sl=3\n mgid=ff12:601b::2,sl=1 # routers\n"
                  "mgid=ff12::7,scope=5,scope=8,mtu=2,Q_Key=0xDEADBEEF;",
                  "ff12:401b:8005::ffff:ffff* qb1b m5 r7 s2 t4 f9 h0\n"
                  "ff12:601b:8005::2 qb1b m5 r7 s1 t4 f9 h0\n"
                  "ff15::7 qdeadbeef m2 r7 s2 t4 f9 h255\n"
                  "ff18::7 qdeadbeef m2 r7 s2 t4 f9 h255\n");
    assert_groups(OPTIONS, "open,ipoib,sl=2: mgid=ff12::1;",
                  "ff12:401b:8077::ffff:ffff* qb1b m4 r3 s0 t0 f0 h0\n"
                  "ff12::1 q0 m4 r3 s0 t0 f0 h0\n");
    assert_contains(config_files_log(), "sl=2 has no effect with QoS off");
}

static void an_ip_group_that_hosts_could_not_join_is_skipped(void **state)
{
    (void)state;
    assert_groups(OPTIONS, "a=5:\nmgid=ff12:401b::1,mtu=5\nmgid=ff12:401b:8006::1;", "");
    assert_contains(config_files_log(), "f:2: the group is skipped: an IP group must have");
    assert_contains(config_files_log(), "f:3: the group is skipped: its MGID holds P_Key 0x0006");
}

static void a_slip_names_its_line_and_the_valid_values(void **state)
{
    static const struct refusal refusals[] = {
        {"\na=1,ipoib,mtu=4096: ALL;", "f:2: bad mtu '4096'; valid values are 1 to 5"},
        {"a=1,rate=100: ALL;", "16 is 100"},
        {"a=1,sl=16: ALL;", "0 to 15"},
        {"a=1,scope=0: ALL;", "1 to 15"},
        {"a=0x18001: ALL;", "bad P_Key '0x18001'"},
        {"a=7fff: ALL;", "bad P_Key"},
        {"a=: ALL;", "bad P_Key"},
        {"a=1,ipoid: ALL;", "valid flags are ipoib"},
        {"a=1,mtu: ALL;", "bad flag 'mtu'"},
        {"a=1,defmember=all: ALL;", "full, limited and both"},
        {"a=1 ALL;", "no ':'"},
        {"a=1: EVERY;", "valid members are"},
        {"a=1: ALL=;", "bad membership"},
        {"a=1: 2=full 3=full;", "bad membership"},
        {"a=1: 0x2 0x3;", "bad GUID"},
        {"a=1: 0002000300040005;", "bad GUID"},
        {"a=1: 0x10002c90300a1b2c3;", "bad GUID"},
        {"a=1: 2\nb=2: ALL;", "f:2: bad member 'b'"},
        {"a=1: 2\n0x2: ALL;", "f:2: bad GUID"},
        {"a=1: 2;\n3;", "f:2: no ':'"},
        {"a=1: mgid=fe80::1;", "bad mgid"},
        {"a=1: mgid=ff12::1, ALL;", "unknown flag 'ALL'"},
        {"a=1: mgid=ff12::1;\nb=2: mgid=ff12::1;", "f:2: this MGID is already a group of"},
    };

    (void)state;
    assert_refusals(OPTIONS, DOCUMENT_PARTITIONS, refusals, COUNT_OF(refusals));
}

static void the_last_mention_of_a_port_decides(void **state)
{
    static const char *const words[] = {"1",  "2", "3", "4", "SELF", "ALL_CAS", "ALL_SWITCHES",
                                        "ALL"};
    static const unsigned covers[] = {1, 2, 4, 8, 1, 3, 4, 15};
    const struct partition_port ports[] = {self, host, leaf, router};

    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        enum membership expected[6][4] = {0};
        char text[1024] = "p=1:; p=2:; p=3:; p=4:; p=5:;";
        uint64_t random = seed;

        for (unsigned i = 0; i < 12; i++) {
            unsigned key = 1 + random_below(&random, 5), word = random_below(&random, 8);
            bool full = random_below(&random, 2);

            text_append(text, sizeof(text), "p=%u: %s%s;", key, words[word], full ? "=full" : "");
            for (unsigned port = 0; port < 4; port++)
                if (covers[word] >> port & 1)
                    expected[key][port] = full ? MEMBER_FULL : MEMBER_LIMITED;
        }
        const struct config *config = load_with_file(OPTIONS, text);

        for (unsigned port = 0; port < 4; port++) {
            struct partition_grant grants[6];
            enum membership granted[6] = {0};

            for (size_t n = partition_grants(config->partitions, ports[port], grants); n--;)
                granted[grants[n].partition] = grants[n].membership;
            for (unsigned key = 1; key <= 5; key++) {
                assert_int_equal(granted[key], expected[key][port]);
                assert_int_equal(partition_membership(config->partitions, key, ports[port]),
                                 expected[key][port]);
            }
        }
        cow_release(config);
    }
}

static void a_likely_slip_is_warned_of_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a=0x101: 2;\na=0x8101: 3;", "f:2: 0x8101 is the same partition as 0x0101 (a, line 1)"},
        {"a=0x101: 2;\n\nb=0x101: 3;", "f:3: b has the P_Key 0x0101 of a (line 1)"},
        {"a=1:\n2=f;", "f:2: 'f' is read as full"},
        {"a=1, defmember=b: 2;", "f:1: 'b' is read as both"},
        {"a=1, ipoib, rate=17: 2;", "f:1: rate=17 is above max_rate_enum, and is lowered to 16"},
        {"all=0xffff: ALL; a=0x8001: 2=limi; a=0x8001: 3=full; a: 4; 0x8001: 5;", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cow_release(load_with_file(OPTIONS "max_rate_enum 16", cases[i][0]));
        assert_contains(config_files_log(), cases[i][1]);
        assert_int_equal(!*config_files_log(), !*cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_rules_mean_one_open_partition_with_ipoib),
        cmocka_unit_test(with_rules_the_default_partition_is_limited_but_for_the_sm),
        cmocka_unit_test(keywords_choose_by_type),
        cmocka_unit_test(rules_merge_by_key_or_else_by_name),
        cmocka_unit_test(defmember_lasts_for_its_own_rule),
        cmocka_unit_test(both_means_full_unless_it_is_allowed),
        cmocka_unit_test(the_last_indx0_of_a_port_wins),
        cmocka_unit_test(layout_and_letter_case_do_not_matter),
        cmocka_unit_test(an_unknown_membership_is_limited_and_warned_of),
        cmocka_unit_test(groups_inherit_the_flags_of_their_rule),
        cmocka_unit_test(an_ip_group_that_hosts_could_not_join_is_skipped),
        cmocka_unit_test(a_slip_names_its_line_and_the_valid_values),
        cmocka_unit_test(the_last_mention_of_a_port_decides),
        cmocka_unit_test(a_likely_slip_is_warned_of_with_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
