/* Commands to a lone SM. */
#include "support/commands.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *filed(struct sim *sim, const char *rule, const char *host)
{
    static char text[256];

    snprintf(text, sizeof(text), TENANTS_APART "%s: 0x%016" PRIx64 "=full;\n", rule,
             fabric_guid(sim->fabric, host));
    return text;
}

static void reload(struct sim_sm *sm, const char *partitions)
{
    sim_set_partitions(sm, partitions);
    sim_reload(sm);
    sim_settle(sm->sim);
}

static void a_tenant_costs_only_its_own_blocks(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    struct command command = tenant_command(sim, "t1", 0, "host2 host5");

    strcpy(command.why, "job 7\n");
    strcpy(command.who.login, "alice");
    struct sim_answer answer = sim_command(sm, command);

    assert_int_equal(answer.result.outcome, COMMAND_DONE);
    assert_string_equal(answer.result.text, "added t1: 2 ports");
    assert_int_equal(answer.result.standby, COMMAND_NO_PAIR);
    assert_string_equal(holders_of(sim, answer.result.pkey), "host2 host5");
    assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host2"),
                                fabric_end_port(sim->fabric, "host5"),
                                answer.result.pkey | IB_PKEY_FULL, 0));
    assert_string_equal(sim_sql(sm, "SELECT cause, who, why FROM changes WHERE id = %" PRId64,
                                answer.result.change),
                        "added t1: 2 ports (job 7\\x0a)|alice through root, uid 0|job 7\\x0a");
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_PKEY_TABLE], 4);
    assert_int_equal(sim->fabric->counters.all_sets, 4);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 0); /* It took no whole round. */

    sim_mark(sim);
    assert_int_equal(tenant_add(sm, "t1", 0, "host5 host2 host5"), 0);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(sim_sql_int(sm, "SELECT max(id) FROM changes"), answer.result.change + 1);

    tenant_remove(sm, "t1", "host2");
    assert_string_equal(holders_of(sim, answer.result.pkey), "host5");
    tenant_remove(sm, "t1", NULL);
    assert_string_equal(holders_of(sim, answer.result.pkey), "");
    /* Its queue pairs may still name that key. */
    assert_int_not_equal(sim_command(sm, tenant_command(sim, "t2", 0, "host3")).result.pkey,
                         answer.result.pkey);
    sim_assert_healthy(sim);
}

static void edits_outlast_reloads_and_restarts(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);

    reload(sm, filed(sim, "store", "host2"));
    unsigned key = (unsigned)sim_sql_int(sm, "SELECT pkey FROM partitions WHERE name = 'store'");

    tenant_add(sm, "store", 0, "host3");
    tenant_add(sm, "t1", 0x10, "host4");
    assert_string_equal(holders_of(sim, key), "host2 host3");
    reload(sm, TENANTS_APART);
    assert_string_equal(holders_of(sim, key), "host3");
    sim_mark(sim);
    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    fabric_reboot(sim->fabric, "host4");
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x10), "host4");
    sim_assert_healthy(sim);
}

static void a_command_cannot_take_what_a_file_grants(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);
    struct command limited = tenant_command(sim, "store", 0, "host2");

    reload(sm, filed(sim, "store=0x20", "host2"));
    limited.partition.members.items[0].membership = MEMBER_LIMITED;
    assert_refused(sm, limited, COMMAND_CONFLICT, SIM_PARTITIONS ":2 makes host2/1 a full member");
    assert_refused(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "store", "host2"),
                   COMMAND_CONFLICT, SIM_PARTITIONS ":2 makes host2/1");
    assert_refused(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "store", NULL),
                   COMMAND_CONFLICT, SIM_PARTITIONS ":2 defines store");

    limited = tenant_command(sim, "store", 0, "host3");
    limited.partition.members.items[0].membership = MEMBER_LIMITED;
    sim_command_done(sm, limited);
    assert_string_equal(holders_of(sim, 0x20), "host2 host3(limited)");
    reload(sm, filed(sim, "store=0x20", "host3"));
    assert_string_equal(holders_of(sim, 0x20), "host3");

    tenant_add(sm, "Default", 0, "host4");
    assert_contains(holders_of(sim, 0x7fff), "host4 ");
    tenant_remove(sm, "Default", "host4");
    assert_contains(holders_of(sim, 0x7fff), "host4(limited)");
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM partition_edits"), 1);
}

static void a_file_that_would_merge_two_tenants_is_refused(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    tenant_add(sm, "t1", 0x10, "host2");
    reload(sm, filed(sim, "other=0x10", "host3"));
    assert_int_equal(sim_logged(sim, SIM_PARTITIONS ":2: other=0x0010 clashes with t1=0x0010"), 1);
    sim_restart(sm);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    sim_set_partitions(sm, filed(sim, "t1=0x11", "host3"));
    assert_refused(sm, sim_reload_command(sm, DOCUMENT_PARTITIONS), COMMAND_INVALID,
                   "t1=0x0011 clashes with t1=0x0010");

    reload(sm, filed(sim, "t1", "host3"));
    assert_string_equal(holders_of(sim, 0x10), "host2 host3");
    reload(sm, filed(sim, "t1=0x10", "host4"));
    assert_string_equal(holders_of(sim, 0x10), "host2 host4");
}

static void bad_commands_say_why(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART "twin=1:;\ntwin=2:;\n");
    struct command command = tenant_command(sim, "t2", 0, "host3 host4");

    tenant_add(sm, "t1", 0x10, "host2");
    command.partition.members.items[1].guid = fabric_device(sim->fabric, "host4")->guid;
    assert_refused(sm, command, COMMAND_INVALID, "is the node GUID of host4");
    command = tenant_command(sim, "t2", 0, NULL);
    command.partition.settings = (struct partition_settings){.has_sl = true, .sl = 1};
    assert_refused(sm, command, COMMAND_INVALID, "QoS off");
    command.partition.settings = (struct partition_settings){.mtu = 6};
    assert_refused(sm, command, COMMAND_INVALID, "bad mtu 6");
    command.partition.settings = (struct partition_settings){.rate = 1};
    assert_refused(sm, command, COMMAND_INVALID, "bad rate 1");
    assert_refused(sm, tenant_command(sim, "a;b\033", 0, NULL), COMMAND_INVALID, "'a;b\\x1b'");
    assert_refused(sm, tenant_command(sim, "t2", 0x8000, NULL), COMMAND_INVALID, "0x0001 to");
    assert_refused(sm, tenant_command(sim, "t2", 0x8010, NULL), COMMAND_CONFLICT, "belongs to");
    assert_refused(sm, tenant_command(sim, "t1", 0x11, NULL), COMMAND_CONFLICT, "has P_Key 0x0010");
    assert_refused(sm, tenant_command(sim, "twin", 0, "host2"), COMMAND_INVALID, "2 partitions");
    assert_refused(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t2", NULL),
                   COMMAND_NOT_FOUND, "no partition t2");
    assert_refused(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t1", "host2 host3"),
                   COMMAND_NOT_FOUND, "host3/1 is no member");
    assert_refused(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "Default", NULL),
                   COMMAND_CONFLICT, "default partition");
    assert_refused(sm, sim_hardware_command(sim, COMMAND_DRAIN, "leaf1", 2), COMMAND_INVALID,
                   "strand a host");
    assert_refused(sm, sim_hardware_command(sim, COMMAND_DRAIN, "leaf1", 99), COMMAND_NOT_FOUND,
                   "no port 99");
    assert_refused(sm, (struct command){.verb = COMMAND_HANDOVER}, COMMAND_UNAVAILABLE,
                   "no partner");
    assert_refused(sm, (struct command){.verb = COMMAND_VERBS}, COMMAND_INVALID, "no command");
}

static void a_partition_behaves_as_ufms_does(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, "qos TRUE", TENANTS_APART);
    struct command set = {COMMAND_PARTITION_SET,
                          .partition = {.pkey = 0xa3, .settings = {.has_sl = true, 3, .mtu = 5}}};
    struct command add = tenant_command(sim, "", 0xa3, "host2");
    struct device *late = fabric_add_host(sim->fabric, "late", 1);

    assert_refused(sm, set, COMMAND_NOT_FOUND, "0x00a3");
    add.partition.members.items[0].index0 = true;
    array_push(&add.partition.members,
               (struct command_member){late->ports[1].guid, MEMBER_FULL, true});
    add.partition.goes_with_last_member = add.partition.settings.ipoib = true;
    assert_int_equal(sim_command(sm, add).result.n_absent, 1);
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, "host2"), 0), 0x80a3);
    sim_command_done(sm, set);
    assert_string_equal(sim_sql(sm, "SELECT name, p.sl, g.sl, mtu, mgid FROM partitions p JOIN "
                                    "mcast_groups g ON g.pkey = 0x80a3 WHERE p.pkey = 0xa3"),
                        "api_pkey_0xa3|3|3|4096|ff12:401b:80a3::ffff:ffff");
    fabric_link(sim->fabric, "late", 1, "leaf1", 5);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0xa3), "host2 late");

    tenant_remove(sm, "api_pkey_0xa3", "late host2");
    assert_int_equal(port_pkey(fabric_end_port(sim->fabric, "host2"), 0), 0x7fff);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM partitions"), 1);
    struct command again = sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t9", "host2");

    again.partition.may_be_absent = true;
    assert_int_equal(sim_command_done(sm, again), 0);
}

static void the_latest_command_has_index_0(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    const struct device_port *port = fabric_end_port(sim->fabric, "host2");

    for (unsigned key = 2; key > 0; key--) {
        struct command add = tenant_command(sim, "", key, "host2");

        add.partition.members.items[0].index0 = true;
        sim_command_done(sm, add);
        assert_int_equal(port_pkey(port, 0), 0x8000 | key);
    }
    tenant_remove(sm, "api_pkey_0x1", NULL);
    assert_int_equal(port_pkey(port, 0), 0x8002);
}

static void the_answer_names_ports_that_did_not_confirm(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    ib_put(fabric_device(sim->fabric, "host6")->info, NI_PARTITION_CAP, 1);
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    fabric_device(sim->fabric, "host2")->sets = REFUSED;
    fabric_device(sim->fabric, "leaf2")->sets = REFUSED;
    for (unsigned attempt = 0; attempt < 2; attempt++) {
        struct sim_answer answer =
            sim_command(sm, tenant_command(sim, "t1", 0x10, "host2 host3 host5 host6"));

        assert_int_equal(answer.result.outcome, COMMAND_UNCONFIRMED);
        assert_int_equal(answer.result.change == 0, attempt);
        assert_contains(answer.unconfirmed, "host2/1: it has not taken its P_Key table");
        assert_contains(answer.unconfirmed, "leaf2/1: it has not taken");
        assert_contains(answer.unconfirmed, "host6/1: its P_Key table is full");
        assert_lacks(answer.unconfirmed, "host5");
    }
    fabric_device(sim->fabric, "host2")->sets = SUPPORTED;
    fabric_device(sim->fabric, "leaf2")->sets = SUPPORTED;
    sim_run(sim, SECONDS(60));
    assert_string_equal(holders_of(sim, 0x10), "host2 host3 host5");
}

static unsigned routes_through(struct sim *sim, const char *leaf, unsigned port)
{
    unsigned n = 0;

    for_each_item (device, &sim->fabric->devices)
        n += (*device)->type == IB_CA &&
             device_route(fabric_device(sim->fabric, leaf),
                          fabric_lid(sim->fabric, (*device)->name)) == port;
    return n;
}

static void drains_move_routes_before_they_answer(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);

    assert_int_not_equal(routes_through(sim, "leaf1", 3), 0);
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "leaf1", 3));
    assert_int_equal(routes_through(sim, "leaf1", 3), 0);
    assert_int_equal(sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "spine1", 1)),
                     0);
    reload(sm, NULL);
    assert_int_equal(routes_through(sim, "leaf1", 3), 0);

    struct command last_way = sim_hardware_command(sim, COMMAND_DRAIN, "spine2", 0);

    last_way.force = true;
    assert_contains(sim_command(sm, last_way).unconfirmed, "still in use");
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_UNDRAIN, "spine2", 0));
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_UNDRAIN, "spine1", 1));
    assert_int_not_equal(routes_through(sim, "leaf1", 3), 0);

    sim_set_file(sm, DRAIN_FILE, "# Tuesday\ncable spine1/1\n");
    sim_command_done(sm, sim_reload_command(sm, DOCUMENT_DRAIN));
    assert_int_equal(routes_through(sim, "leaf1", 3), 0);
    assert_refused(sm, sim_hardware_command(sim, COMMAND_UNDRAIN, "leaf1", 3), COMMAND_CONFLICT,
                   DRAIN_FILE ":2 drains leaf1/3");
    sim_assert_healthy(sim);
}

static void retiring_waits_until_the_hardware_is_missing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);
    const char *known = "SELECT count(*) FROM known_nodes WHERE name IN ('host4', 'spine2')";

    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_RETIRE, "host4", 0));
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_DRAIN, "spine2", 0));
    sim_command_done(sm, sim_hardware_command(sim, COMMAND_RETIRE, "spine2", 0));
    assert_int_equal(sim_sql_int(sm, "%s", known), 1);
    fabric_power_off(sim->fabric, "spine2");
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "%s", known), 0);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM hardware_edits"), 0);
    fabric_power_on(sim->fabric, "spine2");
    sim_settle(sim);
    assert_int_not_equal(routes_through(sim, "leaf1", 4), 0);
}

static void a_reload_is_whole_or_refused(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, "root_guid_file /etc/never-written", TENANTS_APART);

    sim_set_partitions(sm, filed(sim, "store=0x20", "host2"));
    sim_set_file(sm, DRAIN_FILE, "cabel leaf1/3\n");
    assert_refused(sm, sim_reload_command(sm, DOCUMENT_KINDS), COMMAND_INVALID, DRAIN_FILE ":1:");
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x20), "");
    assert_int_equal(
        sim_sql_int(sm, "SELECT count(*) FROM policy_loads WHERE kind = 'drain' AND NOT accepted"),
        1);
    sim_command_done(sm, sim_reload_command(sm, DOCUMENT_PARTITIONS));
    assert_string_equal(holders_of(sim, 0x20), "host2");

    sim_set_file(sm, DRAIN_FILE, NULL);
    sim_set_options(sm, "root_guid_file /etc/never-written\nsubnet_timeout 17\nm_key 0x1234");
    assert_contains(sim_command(sm, sim_reload_command(sm, DOCUMENT_KINDS)).result.text,
                    "options changed");
    assert_int_equal(port_get(fabric_end_port(sim->fabric, "host5"), PI_SUBNET_TIMEOUT), 17);
    assert_int_equal(port_get(fabric_end_port(sim->fabric, "host5"), PI_M_KEY), 0x1234);
    sim_set_partitions(sm, NULL);
    assert_refused(sm, sim_reload_command(sm, DOCUMENT_KINDS), COMMAND_INVALID, "is missing");
}

static void a_sweep_finds_what_no_trap_has_told(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, NULL);

    device_set_route(fabric_device(sim->fabric, "leaf2"), fabric_lid(sim->fabric, "host6"), 1);
    strcpy((char *)fabric_device(sim->fabric, "host3")->description, "renamed");
    struct sim_answer answer = sim_command(sm, (struct command){.verb = COMMAND_SWEEP});

    assert_int_equal(answer.result.outcome, COMMAND_DONE);
    assert_contains(answer.result.text, "swept 11 nodes");
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM nodes WHERE name = 'renamed'"), 1);
    sim_assert_healthy(sim);
}

static void a_failing_disk_refuses_commands(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    sim_set_disk(sm, DISK_FAILING);
    assert_int_equal(sim_command(sm, tenant_command(sim, "t1", 0x10, "host2")).result.outcome,
                     COMMAND_IN_DOUBT);
    sim_run(sim, SECONDS(1));
    assert_string_equal(holders_of(sim, 0x10), "");
    assert_refused(sm, tenant_command(sim, "t2", 0x11, "host2"), COMMAND_UNAVAILABLE, "disk");
    sim_set_disk(sm, DISK_SOUND);
    sim_run(sim, SECONDS(5));
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    assert_string_equal(sim_sql(sm, "SELECT cause FROM changes WHERE who NOTNULL"),
                        "added t1: 1 port");
    sim_assert_healthy(sim);
}

static void an_observer_refuses_commands(void **state)
{
    struct sim *sim = *state;

    commands_up(sim, NULL, NULL);
    struct sim_sm *observer = sim_add_sm(sim, "host2", "observe TRUE");

    sim_start(observer);
    sim_run(sim, SECONDS(2));
    assert_refused(observer, tenant_command(sim, "t1", 0, "host3"), COMMAND_UNAVAILABLE,
                   "observes");
}

static void a_flood_of_commands_is_bounded_and_delays_no_repair(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    struct sim_answer *answers = xcalloc(SM_MAX_COMMANDS + 1, sizeof(*answers));

    sm->commit_us = 2000;
    for (unsigned i = 0; i <= SM_MAX_COMMANDS; i++) {
        struct command add = {COMMAND_PARTITION_ADD, .partition.pkey = 1 + i % 300};

        sim_submit(sm, &add, &answers[i]);
    }
    fabric_unlink(sim->fabric, "leaf2", 3);
    sim_run_until(sim, routes_through(sim, "leaf2", 3) == 0);
    assert_false(answers[SM_MAX_COMMANDS / 4].given);
    sim_settle(sim);
    for (unsigned i = 0; i <= SM_MAX_COMMANDS; i++) {
        assert_true(answers[i].given);
        assert_int_equal(answers[i].result.outcome,
                         i < SM_MAX_COMMANDS ? COMMAND_DONE : COMMAND_UNAVAILABLE);
    }
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE who NOTNULL"), 300);
    free(answers);
}

static void a_flapping_link_does_not_keep_commands_out(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    struct command add = tenant_command(sim, "t1", 0x10, "host2");
    struct sim_answer answer;

    sm->commit_us = 5000;
    for (unsigned flap = 0; flap < 500 && (flap <= 10 || !answer.given); flap++) {
        port_raise_trap(fabric_end_port(sim->fabric, "leaf3"), 128, NULL);
        sim_run(sim, 4000);
        if (flap == 10)
            sim_submit(sm, &add, &answer);
    }
    assert_true(answer.given);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    command_free(&add);
}

/* Restarts the dead SM, and returns whether the tenant is there. It is then removed. */
static bool assert_whole_or_absent(struct sim_sm *sm, const struct sim_answer *answer)
{
    struct sim *sim = sm->sim;

    sim_start(sm);
    sim_settle(sim);
    bool whole = *holders_of(sim, 0x10);

    assert_true(whole ? answer->result.outcome <= COMMAND_IN_DOUBT : !answer->result.change);
    assert_string_equal(holders_of(sim, 0x10), whole ? "host2 host3 host6" : "");
    assert_string_equal(
        sim_sql(sm, "SELECT count(*), (SELECT count(*) FROM mcast_groups) FROM member_edits"),
        whole ? "3|2" : "0|1");
    sim_assert_healthy(sim);
    if (whole)
        tenant_remove(sm, "t1", NULL);
    return whole;
}

static void submit_tenant(struct sim_sm *sm, struct sim_answer *answer)
{
    struct command add = tenant_command(sm->sim, "t1", 0x10, "host2 host3 host6");

    add.partition.settings.ipoib = true;
    sim_submit(sm, &add, answer);
    command_free(&add);
}

static void a_kill_at_any_step_leaves_it_whole_or_absent(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    unsigned n_whole = 0, nth = 0;

    for (bool finished = false; !finished; nth++) {
        struct sim_answer answer;

        submit_tenant(sm, &answer);
        for (unsigned step = 0; step < nth && !answer.given; step++)
            sim_step(sim, sim_now_us(sim) + SECONDS(1));
        finished = answer.given;
        sim_kill(sm);
        n_whole += assert_whole_or_absent(sm, &answer);
    }
    assert_in_range(n_whole, 2, nth - 1);
}

static void so_does_a_power_cut_in_mid_commit(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);
    unsigned n_whole = 0, n_absent = 0;

    for (unsigned nth = 1, struck = true; struck; nth += 7) {
        struct sim_answer answer;

        fault_vfs_plan(sm->disk, DISK_POWER_CUT, nth);
        submit_tenant(sm, &answer);
        sim_run_until(sim, answer.given || fault_vfs_struck(sm->disk));
        struck = fault_vfs_struck(sm->disk);
        sim_cut_power(sm);
        ++*(assert_whole_or_absent(sm, &answer) ? &n_whole : &n_absent);
    }
    assert_true(n_whole > 1 && n_absent > 1);
}

static void a_new_tenant_is_told_of_a_former_member_that_kept_the_key(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    tenant_add(sm, "t1", 0x10, "host2 host3");
    fabric_device(sim->fabric, "host2")->sets = REFUSED;
    sim_command(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t1", NULL));
    tenant_add(sm, "elsewhere", 0x11, "host4");
    struct sim_answer answer = sim_command(sm, tenant_command(sim, "t2", 0x10, "host4"));

    assert_string_equal(holders_of(sim, 0x10), "host2 host4");
    assert_int_equal(answer.result.outcome, COMMAND_UNCONFIRMED);
    assert_string_equal(answer.unconfirmed,
                        "host2/1: it is no member, but may still hold the P_Key");
    fabric_device(sim->fabric, "host2")->sets = SUPPORTED;
    sim_run(sim, SECONDS(60));
    assert_string_equal(holders_of(sim, 0x10), "host4");
}

static void a_sweep_delays_neither_a_repair_nor_a_tenant(void **state)
{
    struct sim *sim = *state;
    struct sim_answer swept;

    fabric_tree2(sim->fabric, 16, 8, 8);
    struct sim_sm *sm = commands_up(sim, "scrub_rate 0\nlmc 4\n", NULL);

    sim_mark(sim);
    sim_submit(sm, &(struct command){.verb = COMMAND_SWEEP}, &swept);
    while (sim->fabric->counters.all_gets < 500)
        assert_true(sim_step(sim, sim_now_us(sim) + SECONDS(5)));
    fabric_unlink(sim->fabric, "leaf2", 9);
    tenant_add(sm, "t1", 0x10, "host2");
    for (unsigned host = 17; host <= 24; host++) {
        char name[16];

        snprintf(name, sizeof(name), "host%u", host);
        while (!fabric_delivers(fabric_end_port(sim->fabric, "host9"),
                                fabric_end_port(sim->fabric, name), 0xffff, 0))
            assert_true(sim_step(sim, sim_now_us(sim) + SECONDS(5)));
    }
    unsigned long reads_until_then = sim->fabric->counters.all_gets;

    sim_settle(sim);
    assert_true(swept.given);
    assert_true(reads_until_then < sim->fabric->counters.all_gets / 2);
    assert_int_equal(swept.result.outcome, COMMAND_DONE);
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_tenant_costs_only_its_own_blocks),
        sim_test(edits_outlast_reloads_and_restarts),
        sim_test(a_command_cannot_take_what_a_file_grants),
        sim_test(a_file_that_would_merge_two_tenants_is_refused),
        sim_test(bad_commands_say_why),
        sim_test(a_partition_behaves_as_ufms_does),
        sim_test(the_latest_command_has_index_0),
        sim_test(the_answer_names_ports_that_did_not_confirm),
        sim_test(drains_move_routes_before_they_answer),
        sim_test(retiring_waits_until_the_hardware_is_missing),
        sim_test(a_reload_is_whole_or_refused),
        sim_test(a_sweep_finds_what_no_trap_has_told),
        sim_test(a_failing_disk_refuses_commands),
        sim_test(an_observer_refuses_commands),
        sim_test(a_flood_of_commands_is_bounded_and_delays_no_repair),
        sim_test(a_flapping_link_does_not_keep_commands_out),
        sim_test(a_kill_at_any_step_leaves_it_whole_or_absent),
        sim_test(so_does_a_power_cut_in_mid_commit),
        sim_test(a_new_tenant_is_told_of_a_former_member_that_kept_the_key),
        sim_test(a_sweep_delays_neither_a_repair_nor_a_tenant),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
