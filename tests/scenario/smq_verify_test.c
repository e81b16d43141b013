/* smq verify, and the plan in force. Each leaf has three hosts, then a cable to each of two spines.
 */
#include "sim/sim.h"
#include "support/smq.h"

#include <stdio.h>
#include <string.h>

#define VERIFY "smq --csv --no-header verify "

/* Leaves plan.topo and plan.csv, which has names only, beside the database. */
static struct sim_sm *bring_up_planned(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 3);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "cabling_plan_file /etc/plan");

    smq_ok(sm->db_path, "smq topology >plan.topo; smq --csv links | cut -d, -f1-4 >plan.csv;"
                        "smq --no-header 'SELECT max(id) FROM changes' >moment");
    return sm;
}

static void assert_verdict(const struct sim_sm *sm, const char *plan, const char *rows)
{
    struct smq_result result = smq_shell(sm->db_path, VERIFY "%s", plan);

    assert_string_equal(result.out, rows);
    assert_int_equal(result.code, *rows != '\0');
}

/* The forms list a cable's ends in their own orders, so this compares the kinds alone. */
static void assert_every_form_finds(struct sim_sm *sm, const char *kinds)
{
    static const char *const plans[] = {"plan.topo", "plan.csv", "$(cat moment)"};

    sim_settle(sm->sim);
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_string_equal(smq_shell(sm->db_path, VERIFY "%s | cut -d, -f1", plans[i]).out, kinds);
}

static void plug(struct sim *sim, const char *a, unsigned a_port, const char *b, unsigned b_port)
{
    if (fabric_port(sim->fabric, a, a_port)->peer)
        fabric_unlink(sim->fabric, a, a_port);
    if (fabric_port(sim->fabric, b, b_port)->peer)
        fabric_unlink(sim->fabric, b, b_port);
    fabric_link(sim->fabric, a, a_port, b, b_port);
}

static void two_crossed_cables_are_one_difference(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    assert_verdict(sm, "plan.topo", "");
    assert_every_form_finds(sm, "");
    plug(sim, "leaf2", 1, "host7", 1);
    plug(sim, "leaf3", 1, "host4", 1);
    assert_every_form_finds(sm, "crossed\n");
    assert_verdict(sm, "plan.topo",
                   "crossed,leaf2/1 - host4/1 and leaf3/1 - host7/1,"
                   "leaf2/1 - host7/1 and leaf3/1 - host4/1\n");
    plug(sim, "leaf2", 4, "spine2", 2);
    plug(sim, "leaf2", 5, "spine1", 2);
    assert_every_form_finds(sm, "crossed\ncrossed\n");
}

static void each_slip_is_one_row(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    plug(sim, "leaf2", 6, "host4", 1);
    plug(sim, "leaf1", 6, "host7", 1);
    fabric_unlink(sim->fabric, "leaf3", 5);
    plug(sim, "leaf2", 7, "leaf3", 7);
    assert_every_form_finds(sm, "wrong_port\nwrong_peer\nmissing\nunexpected\n");
    assert_verdict(sm, "plan.topo",
                   "wrong_port,leaf2/1 - host4/1,leaf2/6 - host4/1\n"
                   "wrong_peer,leaf3/1 - host7/1,leaf1/6 - host7/1\n"
                   "missing,leaf3/5 - spine2/3,\n"
                   "unexpected,,leaf2/7 - leaf3/7\n");
}

static void a_whole_switch_is_one_row(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    fabric_power_off(sim->fabric, "leaf3");
    fabric_add_switch(sim->fabric, "extra", 4);
    plug(sim, "extra", 1, "spine1", 4);
    plug(sim, "extra", 2, "spine2", 4);
    assert_every_form_finds(sm, "missing_node\nunexpected_node\n");
    assert_verdict(sm, "plan.csv",
                   "missing_node,\"leaf3, with 5 cables\",\n"
                   "unexpected_node,,\"extra, with 2 cables\"\n");
}

static void replace(struct sim *sim, const char *old, const char *new, const char *description)
{
    struct device *device = fabric_device(sim->fabric, old);

    (device->type == IB_SWITCH ? fabric_add_switch : fabric_add_host)(sim->fabric, new,
                                                                      device->n_ports);
    fabric_describe(sim->fabric, new, description);
    for (unsigned number = 1; number <= device->n_ports; number++) {
        const struct device_port *peer = device->ports[number].peer;

        if (peer)
            plug(sim, new, number, peer->device->name, peer->number);
    }
}

static void replaced_hardware_in_its_place_is_no_difference(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    replace(sim, "host2", "same name", "host2");
    replace(sim, "host4", "blank", "MT4123 ConnectX6 Mellanox Technologies");
    replace(sim, "leaf2", "new leaf", "Quantum Mellanox Technologies");
    replace(sim, "spine1", "new spine", "Quantum Mellanox Technologies");
    assert_every_form_finds(sm, "");
    assert_contains(smq_shell(sm->db_path, "smq verify plan.topo").err, "replaced: leaf2 is 0x");
    plug(sim, "new leaf", 2, "host6", 1);
    plug(sim, "new leaf", 3, "host5", 1);
    assert_every_form_finds(sm, "crossed\n");
}

static void adapters_may_change_hosts_and_hosts_their_names(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    fabric_describe(sim->fabric, "host4", "host7");
    fabric_describe(sim->fabric, "host7", "host4");
    fabric_describe(sim->fabric, "host9", "gpu9");
    sim_settle(sim);
    assert_verdict(sm, "plan.topo", "");
    plug(sim, "leaf2", 1, "host7", 1);
    plug(sim, "leaf3", 1, "host4", 1);
    sim_settle(sim);
    assert_verdict(sm, "plan.topo", "");
    assert_verdict(sm, "plan.csv", "wrong_node,host9,gpu9\n");
}

static void a_switchs_own_adapter_is_no_cable(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);
    struct device *inside = fabric_add_host(sim->fabric, "inside", 1);

    ib_put(inside->info, NI_SYSTEM_GUID,
           ib_get(fabric_device(sim->fabric, "leaf1")->info, NI_SYSTEM_GUID));
    plug(sim, "leaf1", 7, "inside", 1);
    assert_every_form_finds(sm, "");
    assert_contains(smq_ok(sm->db_path, "smq topology >plan.topo; smq --csv links | tee plan.csv"),
                    "inside");
    assert_every_form_finds(sm, "");
}

static struct smq_result verify_text(const struct sim_sm *sm, const char *text)
{
    return smq_shell(sm->db_path, "printf '%s' >sheet; " VERIFY "sheet", text);
}

static void a_sheet_is_read_as_people_keep_it(void **state)
{
    static const char *const sheets[] = {
        "leaf1,1,gpu1 mlx5_0,1\nleaf1,2,gpu1 mlx5_1,1\nleaf1,4,gpu2,1",
        "Name,Gerät,Port,Rechner,Port\nc1,leaf1,1,gpu1,1\nc2,leaf1,2,gpu1,2\nc3,leaf1,4,gpu2,1\n",
        "node1,port1,node2,port2\nleaf1,1,gpu1,1\nleaf1,2,gpu1,2\nleaf1,4,gpu2,1\n",
        "Device 1,Port 1,Device 2,Port 2\nleaf1,1,gpu1,1\nleaf1,2,gpu1,2\nleaf1,4,gpu2,1\n",
        "leaf1,Port 1,gpu1,Port 2\nleaf1,Port 2,gpu1,Port 1\nleaf1,Port 4,gpu2,Port 1\n",
        "leaf1/1,gpu1\r\nleaf1/2,gpu1\r\n# spare: 3, 5\r\nleaf1/4,gpu2/1\r\n",
        "\\357\\273\\277Hall 2;rev. 7\n;\nLabel;Switch;Port;Rack;Host;HCA;Length\n"
        "C1;LEAF1;P01;R1;gpu1;mlx5_0;2,5\nC2;;P02;R1;gpu1;mlx5_1;2,5\n;;P03;;spare;;\n"
        "C3;;P04;R1;gpu2;;\"two\nlines\"\n",
        "srcHost\tsrcPort\tdstSwitch\tdstPort\ngpu1\tmlx5_0\t\"MF0;leaf1:MQM8700/U1\"\tIB1/1\n"
        "gpu1\tmlx5_1/1\tleaf1\t2.0\ngpu2\t\tleaf1\tPort 4\nleaf1\t4\tgpu2\t1\n",
    };
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 1, 0, 3);
    fabric_describe(sim->fabric, "leaf1", "MF0;leaf1:MQM8700/U1");
    fabric_describe(sim->fabric, "host1", "gpu1 mlx5_0");
    fabric_describe(sim->fabric, "host2", "gpu1 mlx5_1");
    fabric_describe(sim->fabric, "host3", "gpu2.example.org mlx5_0");
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    for (size_t i = 0; i < COUNT_OF(sheets); i++) {
        const char *rows = verify_text(sm, sheets[i]).out;

        assert_contains(rows, "wrong_port,");
        assert_contains(rows, "leaf1/4");
        assert_string_equal(strchr(rows, '\n'), "\n");
    }
}

static void a_bad_plan_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "sheet: it lists no cable"},
        {"Rack,Thing,Hole\n1,leaf1,1\n", "sheet:1: cannot tell which columns"},
        {"From;Port;To;Port\nleaf1;1;host1;1\nleaf1;1/2;host2;1\n", "sheet:3: bad port '1/2'"},
        {"leaf1,1,host1,1\nleaf1,2,,1\n", "sheet:2: one end has a port, but no node"},
        {"leaf1,1,host1,1\nleaf1,2,\"host2,1\nleaf1,3,host3,1\n",
         "sheet:2: a quote is never closed"},
        {"Switch 4 \"a\"\n[1] \"b\"[1]\n", "sheet:2: the file has no node \"b\""},
    };
    struct sim_sm *sm = bring_up_planned(*state);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct smq_result result = verify_text(sm, cases[i][0]);

        assert_contains(result.err, cases[i][1]);
        assert_int_equal(result.code, 2);
    }
    assert_int_equal(smq_shell(sm->db_path, "smq verify nowhere.csv").code, 2);
    assert_int_equal(smq_shell(sm->db_path, "smq verify").code, 2);
    smq_ok(sm->db_path,
           "(cat plan.csv; echo leaf1,1,host9,1) >twice.csv; grep -v host plan.csv >trunks.csv");
    assert_contains(smq_shell(sm->db_path, VERIFY "twice.csv").out, "plan_conflict,");
    assert_verdict(sm, "trunks.csv", "");
    assert_contains(smq_shell(sm->db_path, VERIFY "trunks.csv").err, "cables not judged: 9");
}

static void the_plan_in_force_makes_a_problem(void **state)
{
    static const char problems[] = "smq --csv problems | grep -e miscabled -e /etc/plan: || true";
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_planned(sim);

    sim_set_file(sm, "/etc/plan", smq_ok(sm->db_path, "cat plan.topo"));
    sim_reload(sm);
    fabric_power_off(sim->fabric, "host9");
    sim_settle(sim);
    assert_string_equal(smq_ok(sm->db_path, problems), "");
    assert_verdict(sm, "", "missing,leaf3/3 - host9/1,\n");
    plug(sim, "leaf2", 6, "host4", 1);
    sim_set_file(sm, "/etc/plan", "leaf1,1,host1,1\nleaf1,x,host2,1\n");
    sim_reload(sm);
    sim_settle(sim);
    assert_contains(smq_ok(sm->db_path, problems),
                    "warning,miscabled,leaf2/1 - host4/1,wrong port: found leaf2/6 - host4/1\n");
    assert_contains(smq_ok(sm->db_path, problems), "/etc/plan:2: bad port");
    assert_contains(smq_shell(sm->db_path, "smq status").out, "miscabled");
    sim_set_options(sm, NULL);
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(smq_ok(sm->db_path, problems), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(two_crossed_cables_are_one_difference),
        sim_test(each_slip_is_one_row),
        sim_test(a_whole_switch_is_one_row),
        sim_test(replaced_hardware_in_its_place_is_no_difference),
        sim_test(adapters_may_change_hosts_and_hosts_their_names),
        sim_test(a_switchs_own_adapter_is_no_cable),
        sim_test(a_sheet_is_read_as_people_keep_it),
        sim_test(a_bad_plan_is_refused_with_its_line),
        sim_test(the_plan_in_force_makes_a_problem),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
