/* Commands to a pair, and its one policy. */
#include "support/commands.h"
#include "support/ha_scene.h"

#define OLD TENANTS_APART "old=0x20: ALL_CAS=full;\n"
#define NEW TENANTS_APART "new=0x21: ALL_CAS=full;\n"
#define EVERY_HOST "host1 host2 host3 host4 host5 host6"

static const struct command handover = {.verb = COMMAND_HANDOVER};

static struct scene pair_up(struct sim *sim, const char *partitions)
{
    struct scene s = scene_new(sim, NULL);

    sim_set_partitions(s.a, partitions);
    sim_set_partitions(s.b, partitions);
    sim_start(s.a);
    sim_start(s.b);
    scene_assert_led_by(s.a);
    sim_mark(sim);
    return s;
}

static void await_master(struct sim_sm *sm)
{
    sim_run_until(sm->sim, sim_master(sm->sim) == sm);
    sim_settle(sm->sim);
}

static void assert_new_file_is_in_force(struct sim *sim)
{
    assert_string_equal(holders_of(sim, 0x21), EVERY_HOST);
    assert_string_equal(holders_of(sim, 0x20), "");
}

static void the_answer_says_whether_the_standby_holds_it(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, TENANTS_APART);

    assert_refused(s.b, tenant_command(sim, "t1", 0x10, "host2"), COMMAND_NOT_MASTER, "not master");
    assert_int_equal(sim_command(s.a, tenant_command(sim, "t1", 0x10, "host2")).result.standby,
                     COMMAND_ON_STANDBY);
    sim_kill(s.a);
    await_master(s.b);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    assert_int_equal(sim_command(s.b, tenant_command(sim, "t1", 0, "host4")).result.standby,
                     COMMAND_NOT_ON_STANDBY);
    assert_refused(s.b, handover, COMMAND_UNAVAILABLE, "not connected");
    sim_start(s.a);
    await_master(s.a);
    assert_string_equal(holders_of(sim, 0x10), "host2 host4");
    scene_assert_led_by(s.a);
}

static void a_takeover_at_any_step_leaves_it_whole_or_absent(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, TENANTS_APART);

    for (unsigned nth = 0, finished = false; !finished; nth += 3) {
        struct command add = tenant_command(sim, "t1", 0x10, "host2 host6");
        struct sim_answer answer;

        sim_submit(s.a, &add, &answer);
        command_free(&add);
        for (unsigned step = 0; step < nth && !answer.given; step++)
            sim_step(sim, sim_now_us(sim) + SECONDS(1));
        finished = answer.given;
        sim_kill(s.a);
        await_master(s.b);
        bool whole = *holders_of(sim, 0x10);

        assert_true(whole || !answer.result.change);
        sim_start(s.a);
        await_master(s.a);
        assert_string_equal(holders_of(sim, 0x10), whole ? "host2 host6" : "");
        if (whole)
            tenant_remove(s.a, "t1", NULL);
    }
    scene_assert_led_by(s.a);
}

static void a_handover_lasts_whatever_the_priorities(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, TENANTS_APART);
    struct command before = {COMMAND_PARTITION_ADD, .partition.pkey = 1};
    struct command after = {COMMAND_PARTITION_ADD, .partition.pkey = 2};
    struct sim_answer answers[3];

    sim_submit(s.a, &before, &answers[0]);
    sim_submit(s.a, &handover, &answers[1]);
    sim_submit(s.a, &after, &answers[2]);
    sim_run_until(sim, answers[1].given);
    assert_int_equal(answers[0].result.outcome, COMMAND_DONE);
    assert_int_equal(answers[1].result.outcome, COMMAND_DONE);
    assert_int_equal(answers[2].result.outcome, COMMAND_UNAVAILABLE);
    assert_ptr_equal(sim_master(sim), s.b);
    sim_restart(s.a);
    sim_run(sim, SECONDS(40));
    scene_assert_led_by(s.b);
    assert_int_equal(s.a->reached[SM_BECAME_MASTER], 0);
    scene_assert_nothing_reprogrammed(sim, 1);

    sim_command_done(s.b, handover);
    scene_assert_led_by(s.a);
    /* After a crash, the priorities count again. */
    sim_command_done(s.a, handover);
    sim_settle(sim);
    sim_kill(s.b);
    await_master(s.a);
    sim_start(s.b);
    sim_settle(sim);
    sim_kill(s.a);
    await_master(s.b);
    sim_start(s.a);
    await_master(s.a);
}

static void a_handover_that_fails_says_so(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, TENANTS_APART);
    struct sim_answer answer;

    fabric_device(sim->fabric, "host3")->silent = true;
    assert_refused(s.a, handover, COMMAND_UNAVAILABLE, "does not answer on the fabric");
    fabric_device(sim->fabric, "host3")->silent = false;
    sim_submit(s.a, &handover, &answer);
    sim_run_until(sim, answer.given || sim_logged(sim, "command from"));
    fabric_device(sim->fabric, "host3")->silent = true;
    sim_run_until(sim, answer.given);
    assert_int_equal(answer.result.outcome, COMMAND_UNCONFIRMED);
    assert_contains(answer.result.text, "the standby has not taken over");
}

static void a_restart_after_a_takeover_keeps_the_later_file(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, OLD);

    sim_set_partitions(s.a, NEW);
    sim_reload(s.a);
    sim_settle(sim);
    sim_kill(s.a);
    await_master(s.b);
    for (unsigned restart = 0; restart < 2; restart++) {
        sim_mark(sim);
        sim_restart(s.b);
        await_master(s.b);
        assert_new_file_is_in_force(sim);
        assert_int_equal(sim_logged(sim, "partitions policy in force is later than this host's"),
                         1);
    }
    sim_set_partitions(s.b, NEW "later=0x22: SELF=full;");
    sim_restart(s.b);
    await_master(s.b);
    assert_string_not_equal(holders_of(sim, 0x22), "");

    sim_start(s.a);
    await_master(s.a);
    sim_kill(s.b);
    sim_restart(s.a);
    await_master(s.a);
    assert_string_not_equal(holders_of(sim, 0x22), "");
    sim_reload(s.a);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x22), "");
}

static void a_file_that_the_standby_never_read_is_outdated_too(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, TENANTS_APART);

    sim_set_partitions(s.b, OLD);
    sim_run(sim, SECONDS(2));
    sim_set_partitions(s.a, NEW);
    sim_reload(s.a);
    sim_settle(sim);
    sim_kill(s.a);
    await_master(s.b);
    sim_restart(s.b);
    await_master(s.b);
    assert_new_file_is_in_force(sim);
}

static void a_start_from_the_partners_later_copy_keeps_its_policy(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, OLD);

    sim_kill(s.a);
    await_master(s.b);
    sim_set_partitions(s.b, NEW);
    sim_reload(s.b);
    sim_settle(sim);
    tenant_add(s.b, "t1", 0x10, "host2");
    sim_kill(s.b);
    fabric_reboot(sim->fabric, "host3"); /* Or its port would tell b to carry on as master. */
    sim_run(sim, SECONDS(1));
    sim_mark(sim);
    sim_start(s.a);
    sim_start(s.b);
    await_master(s.a);
    assert_int_equal(sim_logged(sim, "has a later copy"), 1);
    assert_int_equal(s.b->reached[SM_BECAME_MASTER], 0);
    assert_new_file_is_in_force(sim);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    scene_assert_led_by(s.a);
}

static void a_reload_on_the_standby_puts_its_files_in_force(void **state)
{
    struct sim *sim = *state;
    struct scene s = pair_up(sim, OLD);

    sim_set_partitions(s.b, NEW);
    sim_command_done(s.a, sim_reload_command(s.b, DOCUMENT_KINDS));
    assert_new_file_is_in_force(sim);
    sim_set_options(s.b, "sm_priority 5\nlmc 1");
    assert_refused(s.a, sim_reload_command(s.b, DOCUMENT_KINDS), COMMAND_CONFLICT, "lmc differs");
    sim_kill(s.b);
    sim_restart(s.a);
    await_master(s.a);
    assert_new_file_is_in_force(sim);
}

static void out_of_step(struct sim *sim, const char *partitions)
{
    struct scene s = pair_up(sim, partitions);

    tenant_add(s.a, "kept", 0x10, "host2");
    tenant_add(s.a, "gone", 0x11, "host4 host6");
    sim_set_connection(sim, SIM_CONNECTION_CLOSED);
    sim_run(sim, SECONDS(5));
    tenant_remove(s.a, "gone", NULL);
    tenant_add(s.a, "late", 0x12, "host5");
    fabric_power_off(sim->fabric, "host6");
    sim_kill(s.a);
    await_master(s.b);
    fabric_power_on(sim->fabric, "host6");
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x10), "host2");
    assert_string_equal(holders_of(sim, 0x11), "");
    assert_string_equal(holders_of(sim, 0x12), "host5");

    /* Nobody has said that the lost commands have been repeated. */
    sim_kill(s.b);
    sim_start(s.b);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x11), "");
    assert_string_equal(holders_of(sim, 0x12), "host5");

    assert_contains(sim_command(s.b, tenant_command(sim, "late", 0x12, "host5")).unconfirmed,
                    "held");
    sim_command(s.b, sim_partition_command(sim, COMMAND_PARTITION_REMOVE, "gone", NULL));
    sim_mark(sim);
    sim_command_done(s.b, sim_reload_command(s.b, DOCUMENT_KINDS));
    assert_int_equal(sim_sql_int(s.b, "SELECT count(*) FROM notes WHERE kind = 'keys_held'"), 0);
    assert_string_equal(holders_of(sim, 0x11), "");
    assert_string_equal(holders_of(sim, 0x12), "host5");
}

static void a_standby_that_missed_commands_neither_revokes_nor_restores_keys(void **state)
{
    out_of_step(*state, TENANTS_APART);
}

static void nor_does_it_at_a_site_with_no_partitions_file(void **state)
{
    out_of_step(*state, NULL);
}

static void an_old_copy_that_the_ports_bear_out_holds_nothing_back(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = commands_up(sim, NULL, TENANTS_APART);

    tenant_add(sm, "t1", 0x10, "host2 host6");
    sim_back_up(sm, "backup");
    sim_kill(sm);
    sim_restore(sm, "backup");
    fabric_reboot(sim->fabric, "host6");
    sim_set_partitions(sm, NEW);
    sim_start(sm);
    sim_settle(sim);
    assert_string_equal(holders_of(sim, 0x10), "host2 host6");
    assert_new_file_is_in_force(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM notes"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(the_answer_says_whether_the_standby_holds_it),
        sim_test(a_takeover_at_any_step_leaves_it_whole_or_absent),
        sim_test(a_handover_lasts_whatever_the_priorities),
        sim_test(a_handover_that_fails_says_so),
        sim_test(a_restart_after_a_takeover_keeps_the_later_file),
        sim_test(a_file_that_the_standby_never_read_is_outdated_too),
        sim_test(a_start_from_the_partners_later_copy_keeps_its_policy),
        sim_test(a_reload_on_the_standby_puts_its_files_in_force),
        sim_test(a_standby_that_missed_commands_neither_revokes_nor_restores_keys),
        sim_test(nor_does_it_at_a_site_with_no_partitions_file),
        sim_test(an_old_copy_that_the_ports_bear_out_holds_nothing_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
