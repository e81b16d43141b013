/* Disabling and enabling ports, and the guards. ibsim's links do not follow these Sets, so only
 * the model can show them. */
#include "sim/command.h"
#include "support/ha_scene.h"
#include "support/smq.h"

#include <inttypes.h>

#define PROBLEMS "smq --csv --no-header 'SELECT level, kind, subject FROM problems'"

/* Ports 1 and 2 of a leaf have hosts, and 3 and 4 lead to spine1 and spine2. */
static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 2);
    return sim_bring_up(sim, "host1", NULL);
}

static bool is_disabled(struct sim *sim, const char *device, unsigned port)
{
    return ib_get(fabric_port(sim->fabric, device, port)->info, PI_PHYSICAL_STATE) ==
           IB_PHYSICAL_DISABLED;
}

static bool is_active(struct sim *sim, const char *device, unsigned port)
{
    return ib_get(fabric_port(sim->fabric, device, port)->info, PI_STATE) == IB_ACTIVE;
}

static struct sim_answer order(struct sim_sm *sm, enum command_verb verb, const char *device,
                               unsigned port, bool force)
{
    struct command command = sim_hardware_command(sm->sim, verb, device, port);

    command.force = force;
    return sim_command(sm, command);
}

static void carry_out(struct sim_sm *sm, enum command_verb verb, const char *device, unsigned port)
{
    struct sim_answer answer = order(sm, verb, device, port, true);

    if (answer.result.outcome != COMMAND_DONE)
        sim_fail(sm->sim, "%s (%s)", answer.result.text, answer.unconfirmed);
    sim_settle(sm->sim);
}

static void routes_leave_a_cable_before_its_nearer_end_is_disabled(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct command command = sim_hardware_command(sim, COMMAND_DISABLE, "leaf2", 3);
    struct sim_answer answer;

    sim_submit(sm, &command, &answer);
    while (!answer.given) {
        assert_true(sim_step(sim, sim_now_us(sim) + SECONDS(5)));
        assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host3"),
                                    fabric_end_port(sim->fabric, "host5"), 0xffff, 0));
        assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host6"),
                                    fabric_end_port(sim->fabric, "host3"), 0xffff, 0));
        assert_true(fabric_delivers(fabric_end_port(sim->fabric, "host6"),
                                    fabric_end_port(sim->fabric, "host4"), 0xffff, 0));
    }
    assert_int_equal(answer.result.outcome, COMMAND_DONE);
    assert_true(is_disabled(sim, "spine1", 2));
    assert_false(is_disabled(sim, "leaf2", 3));
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_string_equal(sim_sql(sm, "SELECT a_name, b_name, losses FROM cables WHERE disabled"),
                        "leaf2|spine1|0");
    assert_string_equal(smq_ok(sm->db_path, PROBLEMS), "notice,disabled_port,leaf2/3 - spine1/2\n");
    sim_mark(sim);
    sim_run(sim, SECONDS(200));
    assert_int_equal(sim->fabric->counters.all_sets, 0);

    carry_out(sm, COMMAND_ENABLE, "spine1", 2);
    assert_true(is_active(sim, "leaf2", 3));
    assert_string_equal(smq_ok(sm->db_path, PROBLEMS), "");
    sim_assert_healthy(sim);
}

static void a_host_stays_off_through_reboots_restarts_and_a_takeover(void **state)
{
    struct scene s = scene_up(*state, NULL);
    struct sim *sim = s.sim;

    carry_out(s.a, COMMAND_DISABLE, "host6", 1);
    assert_true(is_disabled(sim, "leaf3", 2));
    assert_false(is_disabled(sim, "host6", 1));
    assert_contains(smq_ok(s.a->db_path, "smq host host6"), "leaf3/2, which is disabled");
    fabric_reboot(sim->fabric, "leaf3");
    for (int64_t until_us = sim_now_us(sim) + SECONDS(5); sim_step(sim, until_us);)
        assert_false(is_active(sim, "host6", 1));
    assert_true(is_disabled(sim, "leaf3", 2));

    sim_kill(s.a);
    fabric_reboot(sim->fabric, "leaf3");
    sim_run(sim, SECONDS(5));
    scene_assert_led_by(s.b);
    assert_true(is_disabled(sim, "leaf3", 2));
    sim_restart(s.b);
    sim_settle(sim);
    carry_out(s.b, COMMAND_ENABLE, "host6", 1);
    assert_true(is_active(sim, "host6", 1));
    sim_assert_healthy(sim);
}

static void a_second_disable_leaves_no_disabled_port_out_of_reach(void **state)
{
    struct sim *sim = *state;

    fabric_torus(sim->fabric, 4, 1, 1, 1);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct device *own = fabric_end_port(sim->fabric, "host1")->peer->device;
    ARRAY(unsigned) trunks = {0};

    for (unsigned port = 1; port <= own->n_ports; port++)
        if (own->ports[port].peer && own->ports[port].peer->device->type == IB_SWITCH)
            array_push(&trunks, port);
    assert_int_equal(trunks.n, 2);
    /* The ring's second cable from us, whose nearer end the first cable's disabling strands. */
    struct device_port *entry = own->ports[trunks.items[0]].peer, *second = NULL;

    for (unsigned port = 1; port <= entry->device->n_ports; port++)
        if (port != entry->number && entry->device->ports[port].peer &&
            entry->device->ports[port].peer->device->type == IB_SWITCH)
            second = &entry->device->ports[port];
    assert_non_null(second);
    carry_out(sm, COMMAND_DISABLE, second->device->name, second->number);
    assert_true(is_disabled(sim, second->device->name, second->number));
    carry_out(sm, COMMAND_DISABLE, entry->device->name, entry->number);
    assert_true(is_disabled(sim, own->name, trunks.items[0]));
    assert_false(is_disabled(sim, second->device->name, second->number));
    assert_true(is_disabled(sim, second->peer->device->name, second->peer->number));

    carry_out(sm, COMMAND_ENABLE, second->device->name, second->number);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM nodes"), 8);
    sim_assert_healthy(sim);
    array_free(&trunks);
}

static void a_port_that_another_disabled_is_enabled_only_if_asked(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);
    struct device_port *port = fabric_port(sim->fabric, "leaf3", 3);

    ib_put(port->info, PI_PHYSICAL_STATE, IB_PHYSICAL_DISABLED);
    port_retrain(port);
    sim_settle(sim);
    carry_out(sm, COMMAND_DISABLE, "leaf2", 4);
    carry_out(sm, COMMAND_ENABLE, "leaf2", 4);
    sim_restart(sm);
    sim_run(sim, SECONDS(200));
    assert_true(is_disabled(sim, "leaf3", 3));
    assert_string_equal(smq_ok(sm->db_path, PROBLEMS),
                        "warning,disabled_port,leaf3/3 - spine1/3\n");
    carry_out(sm, COMMAND_ENABLE, "spine1", 3);
    assert_true(is_active(sim, "leaf3", 3));

    sim_mark(sim);
    carry_out(sm, COMMAND_ENABLE, "spine1", 3);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
}

static void a_kill_at_any_step_leaves_the_port_as_the_policy_says(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    for (unsigned steps = 1, answered = 0; answered < 2; steps += 5) {
        answered = 0;
        for (enum command_verb verb = COMMAND_DISABLE; verb <= COMMAND_ENABLE; verb++) {
            /* It has no cable, so no trap and no PortStateChange tells of the Set. */
            struct command command = sim_hardware_command(sim, verb, "leaf2", 5);
            struct sim_answer answer;

            sim_submit(sm, &command, &answer);
            for (unsigned i = 0; i < steps && !answer.given; i++)
                sim_step(sim, sim_now_us(sim) + SECONDS(5));
            answered += answer.given;
            sim_restart(sm);
            sim_settle(sim);
            assert_int_equal(is_disabled(sim, "leaf2", 5),
                             sim_sql_int(sm, "SELECT count(*) FROM hardware_edits"));
            carry_out(sm, verb, "leaf2", 5);
        }
    }
}

static void a_switch_that_ignores_the_set_is_named(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    ib_put(fabric_port(sim->fabric, "spine1", 2)->ignored_bits, PI_PHYSICAL_STATE, 15);
    struct sim_answer answer = order(sm, COMMAND_DISABLE, "leaf2", 3, false);

    assert_int_equal(answer.result.outcome, COMMAND_UNCONFIRMED);
    assert_contains(answer.unconfirmed, "leaf2/3: the switch has not carried out the Set");
    sim_settle(sim);
    carry_out(sm, COMMAND_ENABLE, "leaf2", 3);
    sim_assert_healthy(sim);
}

static void assert_guarded(struct sim_answer answer, const char *words)
{
    assert_int_equal(answer.result.outcome, COMMAND_NEEDS_FORCE);
    assert_contains(answer.result.text, words);
}

static void cutting_anything_off_needs_force(void **state)
{
    struct scene s = scene_up(*state, NULL);

    assert_guarded(order(s.a, COMMAND_DISABLE, "leaf1", 1, false), "master's own way out");
    assert_guarded(order(s.a, COMMAND_DISABLE, "host3", 1, false), "the standby, at host3/1");
    assert_guarded(order(s.a, COMMAND_DISABLE, "leaf3", 1, false), "1 host port off");
    assert_int_equal(s.sim->fabric->counters.all_sets, 0);
    assert_int_equal(order(s.a, COMMAND_DISABLE, "leaf3", 3, false).result.outcome, COMMAND_DONE);
    assert_guarded(order(s.a, COMMAND_DISABLE, "spine2", 3, false), "(host5/1, host6/1)");

    struct command revert = {.verb = COMMAND_REVERT};

    revert.change = order(s.a, COMMAND_ENABLE, "leaf3", 3, false).result.change;
    sim_settle(s.sim);
    assert_int_equal(order(s.a, COMMAND_DISABLE, "spine2", 3, false).result.outcome, COMMAND_DONE);
    assert_guarded(sim_command(s.a, revert), "2 host ports");

    fabric_unlink(s.sim->fabric, "host3", 1);
    sim_settle(s.sim);
    assert_guarded(order(s.a, COMMAND_DISABLE, "leaf2", 1, false), "the standby, at host3/1");
}

static void our_own_link_is_left_up_once_it_has_come_back(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    order(sm, COMMAND_DISABLE, "host1", 1, true);
    sim_settle(sim);
    assert_true(is_disabled(sim, "leaf1", 1));
    fabric_reboot(sim->fabric, "leaf1");
    sim_run(sim, SECONDS(100));
    assert_string_equal(smq_ok(sm->db_path, PROBLEMS " | grep disable"),
                        "warning,disable_unmet,host1/1\n");
    carry_out(sm, COMMAND_ENABLE, "host1", 1);
    sim_assert_healthy(sim);
}

static void taking_keys_from_many_ports_needs_force(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "max_ports_losing_keys 2");

    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full;\nopen: ALL_CAS=full;");
    sim_start(sm);
    sim_settle(sim);
    sim_command_done(sm, sim_partition_command(sim, COMMAND_PARTITION_ADD, "t1", "host2 host3"));
    struct command revert = {.verb = COMMAND_REVERT};

    revert.change = sim_command_done(
        sm, sim_partition_command(sim, COMMAND_PARTITION_ADD, "t2", "host4 host5 host6"));
    assert_guarded(sim_command(sm, revert), "from 3 ports");
    assert_guarded(
        sim_command(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t2", NULL)),
        "max_ports_losing_keys allows 2");
    sim_command_done(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "t1", NULL));

    sim_set_partitions(sm, "open: ALL_CAS=full;\nDefault=0x7fff, ipoib: ALL=full;");
    sim_command_done(sm, sim_reload_command(sm, DOCUMENT_KINDS));
    sim_set_options(sm, "max_ports_losing_keys 100");
    sim_set_partitions(sm, "Default=0x7fff, ipoib: ALL=full;\nopen: ALL_CAS=limited;");
    assert_guarded(sim_command(sm, sim_reload_command(sm, DOCUMENT_KINDS)), "from 6 ports");
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM pkeys WHERE pkey < 0x8000"), 0);
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM pkeys WHERE pkey < 0x8000"), 6);
}

static void by_default_a_small_fabric_may_lose_keys_on_64_ports(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 5, 1, 13);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    struct command add = sim_partition_command(sim, COMMAND_PARTITION_ADD, "job", NULL);

    for_each_item (device, &sim->fabric->devices)
        if ((*device)->type == IB_CA)
            array_push(&add.partition.members,
                       (struct command_member){(*device)->ports[1].guid, MEMBER_FULL, false});
    sim_command_done(sm, add);
    assert_guarded(
        sim_command(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "job", NULL)),
        "from 65 ports");
    sim_command_done(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "job", "host2"));
    sim_command_done(sm, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "job", NULL));
}

static void retiring_what_is_behind_a_disabled_port_does_not_enable_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    carry_out(sm, COMMAND_DISABLE, "host5", 1);
    carry_out(sm, COMMAND_DISABLE, "host6", 1);
    carry_out(sm, COMMAND_RETIRE, "host5", 0);
    carry_out(sm, COMMAND_RETIRE, "leaf3", 2);
    sim_restart(sm);
    sim_settle(sim);
    for (unsigned port = 1; port <= 2; port++) {
        assert_true(is_disabled(sim, "leaf3", port));
        carry_out(sm, COMMAND_ENABLE, "leaf3", port);
    }
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(routes_leave_a_cable_before_its_nearer_end_is_disabled),
        sim_test(a_host_stays_off_through_reboots_restarts_and_a_takeover),
        sim_test(a_second_disable_leaves_no_disabled_port_out_of_reach),
        sim_test(a_port_that_another_disabled_is_enabled_only_if_asked),
        sim_test(a_kill_at_any_step_leaves_the_port_as_the_policy_says),
        sim_test(a_switch_that_ignores_the_set_is_named),
        sim_test(cutting_anything_off_needs_force),
        sim_test(our_own_link_is_left_up_once_it_has_come_back),
        sim_test(taking_keys_from_many_ports_needs_force),
        sim_test(by_default_a_small_fabric_may_lose_keys_on_64_ports),
        sim_test(retiring_what_is_behind_a_disabled_port_does_not_enable_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
