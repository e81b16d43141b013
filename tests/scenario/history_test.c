/* The history in words, as an operator reads it. */
#include "sim/command.h"
#include "support/ha_scene.h"
#include "support/smq.h"

#include <inttypes.h>
#include <stdio.h>

static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 3);
    return sim_bring_up(sim, "host1", NULL);
}

/* The latest that starts so. */
static const char *cause(struct sim_sm *sm, const char *start)
{
    sim_settle(sm->sim);
    return sim_sql(sm, "SELECT cause FROM changes WHERE cause LIKE '%s%%' ORDER BY id DESC LIMIT 1",
                   start);
}

static void a_switch_stands_for_its_cables(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    fabric_describe(sim->fabric, "leaf3", "MF0;L3:MQM8700/U1");
    sim_settle(sim);
    fabric_power_off(sim->fabric, "leaf3");
    assert_string_equal(cause(sm, "switch"), "switch L3 lost, with 3 hosts");
    assert_int_equal(sim_logged(sim, "link down: "), 2);
    fabric_power_on(sim->fabric, "leaf3");
    assert_contains(cause(sm, "switch"), " is back, with 3 hosts");
    fabric_power_off(sim->fabric, "spine2");
    assert_string_equal(cause(sm, "switch"), "switch spine2 lost");

    fabric_unlink(sim->fabric, "leaf2", 4);
    assert_contains(cause(sm, "switch"), "switch leaf2 lost, with 3 hosts; link down: ");
}

static void a_new_adapter_in_an_old_place_is_a_replacement(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    fabric_describe(sim->fabric, "host5", "n12 mlx5_0");
    sim_settle(sim);
    fabric_unlink(sim->fabric, "host5", 1);
    sim_settle(sim);
    fabric_add_host(sim->fabric, "spare", 1);
    fabric_describe(sim->fabric, "spare", "n12 mlx5_0");
    fabric_link(sim->fabric, "spare", 1, "leaf2", 2);
    char *wanted = xasprintf("adapter of n12 replaced: old GUID 0x%016" PRIx64
                             ", new GUID 0x%016" PRIx64 "; link up: leaf2/2 - n12 mlx5_0/1",
                             fabric_guid(sim->fabric, "host5"), fabric_guid(sim->fabric, "spare"));

    assert_string_equal(cause(sm, "adapter"), wanted);
    fabric_unlink(sim->fabric, "spare", 1);
    fabric_unlink(sim->fabric, "host6", 1);
    fabric_link(sim->fabric, "host6", 1, "leaf2", 2);
    assert_string_equal(cause(sm, "adapter"), wanted);
    free(wanted);
}

static const char *load(struct sim_sm *sm, const char *path, const char *text)
{
    sim_set_file(sm, path, text);
    sim_reload(sm);
    return cause(sm, "SIGHUP");
}

static void a_load_says_what_it_did(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    char *one =
        xasprintf("Default=0x7fff, ipoib: ALL=full;\nt1=0x10, ipoib: 0x%" PRIx64 "=limited;",
                  fabric_guid(sim->fabric, "host2"));

    assert_string_equal(
        load(sm, SIM_PARTITIONS, "Default=0x7fff, ipoib: ALL=full;\nt1=0x10: ALL_CAS=full;"),
        "SIGHUP from uid 0; loaded " SIM_PARTITIONS "; added t1: 9 ports");
    assert_contains(load(sm, SIM_PARTITIONS, one),
                    "; changed t1: 8 ports removed, 1 port with another membership, IPoIB on");
    assert_contains(load(sm, SIM_PARTITIONS, "Default=0x7fff, ipoib: ALL=full;"),
                    ".conf; removed t1: 1 port");
    assert_contains(load(sm, "/etc/sqlsm/drain.conf", "cable leaf1/4"),
                    ".conf; drained leaf1/4 - spine1/1");
    assert_contains(load(sm, "/etc/sqlsm/drain.conf", "switch spine2"), "; drained switch spine2");
    assert_contains(cause(sm, "SIGHUP"), "; undrained leaf1/4 - spine1/1");
    free(one);
}

static void a_handover_and_a_crash_are_told_apart(void **state)
{
    struct scene s = scene_up(*state, NULL);

    sim_kill(s.a);
    sim_run(s.sim, SECONDS(5));
    assert_contains(cause(s.b, "takeover from 0x"), " (host1): it fell silent, as after a crash");
    sim_start(s.a);
    sim_run(s.sim, SECONDS(5));
    assert_contains(cause(s.a, "takeover from 0x"), " (host3): planned handover");
    sim_stop(s.a);
    assert_contains(cause(s.b, "takeover from 0x"), " (host1): planned handover");
}

static void the_log_has_a_line_for_each_change_of_a_period(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    fabric_describe(sm->sim->fabric, "spine1", "MF0;core:CS7500/S01/U1");
    sim_settle(sm->sim);
    for (unsigned port = 2; port <= 4; port++) {
        fabric_unlink(sm->sim->fabric, "leaf2", port);
        sim_settle(sm->sim);
    }
    int64_t last = sim_sql_int(sm, "SELECT max(id) FROM changes");

    assert_string_equal(smq_ok(sm->db_path,
                               "smq log --oneline --since %" PRId64 " --to %" PRId64 " | cut -c33-",
                               last - 3, last - 1),
                        "link down: leaf2/3 - host6/1\nlink down: leaf2/2 - host5/1\n");
    assert_contains(smq_ok(sm->db_path, "smq --csv log --oneline -n 1"),
                    "change,at,sm_guid,cause,who,why,sm_name\n");
    assert_contains(smq_ok(sm->db_path, "smq log -n 1 core:s01"),
                    "core:S01  port 2: leaf2/4 -> none");
    assert_int_equal(smq_shell(sm->db_path, "smq log -f --to 2").code, 2);
}

static void the_views_shorten_names_as_the_daemon_does(void **state)
{
    static const char *const names[][2] = {
        {"MF0;sw1:MQM8700/U1", "sw1"},
        {"MF0;sw1.example.org:SX6036", "sw1.example.org"},
        {"MF0;sw1:Q3400_RA/U2", "sw1:U2"},
        {"MF0;core:CS7500/L07/U1", "core:L07"},
        {"MF0;core:CS7500/S12/U2", "core:S12/U2"},
        {"MF0;core:CS7500/rack 4", "MF0;core:CS7500/rack 4"},
        {"MF0;:MQM8700/U1", "MF0;:MQM8700/U1"},
        {"MF0;core", "MF0;core"},
    };
    struct sim_sm *sm = bring_up(*state);
    uint64_t guid = fabric_device(sm->sim->fabric, "spine1")->guid;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fabric_describe(sm->sim->fabric, "spine1", names[i][0]);
        sim_settle(sm->sim);
        const struct subnet *subnet = sm_subnet(sm->core);

        assert_string_equal(node_label(subnet_node(subnet, subnet_find_node(subnet, guid))).text,
                            names[i][1]);
        assert_string_equal(
            sim_sql(sm, "SELECT DISTINCT b_name FROM links WHERE b_guid = '0x%016" PRIx64 "'",
                    guid),
            names[i][1]);
    }
}

static void the_log_says_who_asked_and_why_but_an_anonymous_bundle_does_not(void **state)
{
    struct sim_sm *sm = bring_up(*state);
    struct command command = sim_hardware_command(sm->sim, COMMAND_DISABLE, "leaf2", 4);

    fabric_describe(sm->sim->fabric, "spine1", "MF0;acmecore:CS7500/S01/U1");
    sim_settle(sm->sim);
    snprintf(command.who.user, sizeof(command.who.user), "alice");
    snprintf(command.why, sizeof(command.why), "ticket acme7");
    sim_command_done(sm, command);
    assert_contains(smq_ok(sm->db_path, "smq log -n 3"),
                    "  disabled leaf2/4 (ticket acme7)\n  asked by alice, uid 0\n");
    const char *files = smq_ok(sm->db_path, "smq bundle --anonymize b.tgz && tar xzOf b.tgz");

    assert_contains(files, "disabled_port");
    assert_lacks(files, "acme");
    assert_lacks(files, "alice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_switch_stands_for_its_cables),
        sim_test(a_new_adapter_in_an_old_place_is_a_replacement),
        sim_test(a_load_says_what_it_did),
        sim_test(a_handover_and_a_crash_are_told_apart),
        sim_test(the_log_has_a_line_for_each_change_of_a_period),
        sim_test(the_views_shorten_names_as_the_daemon_does),
        sim_test(the_log_says_who_asked_and_why_but_an_anonymous_bundle_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
