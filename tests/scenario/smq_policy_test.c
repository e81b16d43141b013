/* What smq shows of the policy's two layers. */
#include "support/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OPTIONS "qos TRUE\nallow_both_pkeys TRUE\nsubnet_timeout 17\n"

/* All that the policy decides, but for the P_Key indices other than 0, which have a history. */
static char *effects(struct sim_sm *sm)
{
    return xstrdup(sim_sql(
        sm,
        "SELECT port_guid, pkey, membership, idx = 0 FROM membership_history WHERE until IS NULL "
        "UNION ALL SELECT name, pkey, ipoib, sl FROM partitions "
        "UNION ALL SELECT mgid, mtu || ' ' || mbps, qkey || ' ' || traffic_class, sl FROM "
        "mcast_group "
        "UNION ALL SELECT node, port, 'drained', cable_drain_reason FROM port WHERE cable_drained "
        "UNION ALL SELECT node, 0, 'drained', drain_reason FROM node WHERE drained "
        "UNION ALL SELECT kind, sha256, 0, 0 FROM policy WHERE kind = 'options' ORDER BY 1, 2, 3"));
}

static void add_at_random(struct sim_sm *sm, uint64_t *random)
{
    static const char *const names[] = {"Default", "store", "open", "t1", "t2"};
    size_t which = random_below(random, COUNT_OF(names));
    char host[16];

    snprintf(host, sizeof(host), "host%u", 2 + random_below(random, 5));
    struct command add = tenant_command(sm->sim, names[which], 0, host);
    struct partition_settings *settings = &add.partition.settings;

    add.partition.members.items[0].membership = (uint8_t)(MEMBER_LIMITED + random_below(random, 2));
    add.partition.members.items[0].index0 = random_below(random, 4) == 0;
    settings->ipoib = random_below(random, 4) == 0;
    settings->has_sl = random_below(random, 4) == 0;
    settings->sl = (uint8_t)(settings->has_sl * random_below(random, 3));
    settings->mtu = random_below(random, 4) ? 0 : 5;
    settings->rate = random_below(random, 4) ? 0 : 7;
    assert_in_set(sim_command(sm, add).result.outcome,
                  ((const uintmax_t[]){COMMAND_DONE, COMMAND_CONFLICT}), 2);
}

static void assert_round_trip(uint64_t seed, const char *partitions)
{
    struct sim *sim = sim_new(seed);

    fabric_tree2(sim->fabric, 3, 3, 2);
    struct sim_sm *sm = commands_up(sim, OPTIONS, partitions);
    struct command drain = sim_hardware_command(sim, COMMAND_DRAIN, "leaf2", 3);

    for (unsigned i = 0; i < 24; i++)
        add_at_random(sm, &seed);
    strcpy(drain.why, "ticket #7: it's bent");
    sim_command_done(sm, drain);
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "spine2", 0));
    sim_settle(sim);
    char *before = effects(sm);

    sim_set_options(sm, smq_ok(sm->db_path, "smq policy options"));
    sim_set_partitions(sm, smq_ok(sm->db_path, "smq policy partitions"));
    sim_set_file(sm, DRAIN_FILE, smq_ok(sm->db_path, "smq policy drain"));
    sim_command_done(sm, sim_reload_command(sm, DOCUMENT_KINDS));
    char *beside_edits = effects(sm);

    sim_kill(sm);
    sim_remove_database(sm);
    sim_start(sm);
    sim_settle(sim);
    char *alone = effects(sm);

    assert_string_equal(beside_edits, before);
    assert_string_equal(alone, before);
    free(before);
    free(beside_edits);
    free(alone);
    sim_free(sim);
}

static void the_policy_loads_again_as_files(void **state)
{
    (void)state;
    assert_round_trip(1, NULL);
    for (uint64_t seed = 2; seed <= 4; seed++)
        assert_round_trip(seed, "\xef\xbb\xbf" TENANTS_APART "open, sl=1: SELF=full;\r\n"
                                "store=0x20, ipoib, indx0, TClass=3, Q_Key=9: ALL_CAS=limited,\n"
                                "  mgid=ff12:601b::1\n  mgid=ff15::7, mtu=3\n  SELF=both # No end");
}

static void the_policy_of_the_past_can_be_shown(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    int64_t added = tenant_add(sm, "t1", 0x10, "host2");
    char expected[256];

    tenant_remove(sm, "t1", NULL);
    snprintf(expected, sizeof(expected),
             "# ==== partitions: " SIM_PARTITIONS "\n" TENANTS_APART
             "\n# By command\nt1=0x0010:\n    0x%016" PRIx64 "=full;\n",
             fabric_guid(sim->fabric, "host2"));
    assert_contains(smq_ok(sm->db_path, "smq policy --at %" PRId64, added), expected);
    assert_string_equal(smq_ok(sm->db_path, "smq policy partitions"), TENANTS_APART);
    assert_int_equal(smq_shell(sm->db_path, "smq policy partition").code, 2);
}

static void members_and_peers_cite_the_command(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART "store=0x20: SELF=full;");
    char expected[256];

    fabric_power_off(sim->fabric, "host2");
    sim_settle(sim);
    int64_t added = tenant_add(sm, "store", 0, "host2");

    tenant_add(sm, "t1", 0, "host3");
    fabric_power_on(sim->fabric, "host2");
    sim_settle(sim);
    assert_contains(smq_ok(sm->db_path, "smq --csv partitions"), "edit_change");
    snprintf(expected, sizeof(expected), "store,0x0020,2,0,0,,%" PRId64, added);
    assert_contains(smq_ok(sm->db_path, "smq --csv partitions"), expected);
    fabric_power_off(sim->fabric, "host2");
    sim_settle(sim);
    int64_t removed = tenant_remove(sm, "store", "host2");

    fabric_power_on(sim->fabric, "host2");
    sim_settle(sim);
    snprintf(expected, sizeof(expected),
             ",%" PRId64 ",\"command from root, uid 0: added to store: 1 port\",%" PRId64
             ",\"command from root, uid 0: removed from store: 1 port\"",
             added, removed);
    assert_contains(smq_ok(sm->db_path, "smq --csv members store | grep ^host2"), expected);
    assert_contains(smq_ok(sm->db_path, "smq --csv members store | grep ^host1"), SIM_PARTITIONS);
    assert_contains(smq_ok(sm->db_path, "smq --csv peers host2 | grep store"), expected);
}

static void a_qos_policy_sees_the_members_that_commands_add(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, "qos TRUE\nqos_policy_file /etc/qos", NULL);

    sim_set_file(
        sm, "/etc/qos",
        "port-groups\nport-group\nname: gold\npartition: t1\nend-port-group\nend-port-groups\n"
        "qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\n"
        "qos-level\nname: fast\nsl: 5\nrate-limit: 3\nend-qos-level\nend-qos-levels\n"
        "qos-match-rules\nqos-match-rule\nsource: gold\nqos-level-name: fast\n"
        "end-qos-match-rule\nend-qos-match-rules\n");
    sim_command_done(sm, sim_reload_command(sm, DOCUMENT_KINDS));
    tenant_add(sm, "t1", 0x10, "host2");
    assert_int_equal(ib_get(sim_path(sim, "host2", "host3", 0)->records, IB_FIELD(428, 4)), 5);
    assert_int_equal(ib_get(sim_path(sim, "host4", "host3", 0)->records, IB_FIELD(428, 4)), 0);
    assert_contains(smq_ok(sm->db_path, "smq path host2 host3"), "path: 10 Gb/s");
}

static void a_bundle_holds_the_edits_and_hides_their_words(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);
    struct command add = tenant_command(sim, "acme", 0x10, "host2");

    strcpy(add.why, "order of the Baroness");
    strcpy(add.who.login, "mallory");
    array_push(&add.partition.members, (struct command_member){0xfeed0000beef, MEMBER_FULL, false});
    sim_command_done(sm, add);
    assert_contains(
        smq_ok(sm->db_path, "smq bundle - | tar xzO sqlsm-bundle/policy/partitions.conf"),
        "acme=0x0010:");
    const char *all = smq_ok(sm->db_path, "smq bundle - --anonymize | tar xzO");

    assert_contains(all, "=0x0010:");
    assert_lacks(all, "acme");
    assert_lacks(all, "Baroness");
    assert_lacks(all, "mallory");
    assert_lacks(all, "feed0000beef");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_policy_loads_again_as_files),
        sim_test(the_policy_of_the_past_can_be_shown),
        sim_test(members_and_peers_cite_the_command),
        sim_test(a_qos_policy_sees_the_members_that_commands_add),
        sim_test(a_bundle_holds_the_edits_and_hides_their_words),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
