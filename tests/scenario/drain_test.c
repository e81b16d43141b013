/* The drain file as an operator writes it: by short names, and with old lines left in. */
#include "support/ha_scene.h"

#define DRAIN_FILE "/etc/sqlsm/drain.conf"

static struct sim_sm *bring_up(struct sim *sim)
{
    fabric_tree2(sim->fabric, 3, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);

    fabric_describe(sim->fabric, "host4", "node17 HCA-1");
    fabric_describe(sim->fabric, "spine2", "MF0;core2:MQM9700/U1");
    sim_settle(sim);
    return sm;
}

static void drain(struct sim_sm *sm, const char *text)
{
    sim_mark(sm->sim);
    sim_set_file(sm, DRAIN_FILE, text);
    sim_reload(sm);
    sim_settle(sm->sim);
}

static void unplug(struct sim *sim, const char *device, unsigned port)
{
    fabric_unlink(sim->fabric, device, port);
    sim_settle(sim);
}

static void plug_in_spare(struct sim *sim)
{
    fabric_add_host(sim->fabric, "spare", 1);
    fabric_link(sim->fabric, "spare", 1, "leaf2", 2);
    sim_settle(sim);
    fabric_describe(sim->fabric, "spare", "node17 HCA-1");
    sim_settle(sim);
}

static bool is_known(struct sim_sm *sm, const char *device)
{
    return subnet_find_node(sm_subnet(sm->core), fabric_device(sm->sim->fabric, device)->guid);
}

static int64_t count_notes(struct sim_sm *sm)
{
    return sim_sql_int(sm, "SELECT count(*) FROM notes");
}

static void retiring_by_name_spares_the_replacement(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    unplug(sim, "host4", 1);
    drain(sm, "retire node17 scrapped");
    assert_false(is_known(sm, "host4"));
    plug_in_spare(sim);
    assert_int_equal(count_notes(sm), 0);
    unplug(sim, "spare", 1);
    assert_true(is_known(sm, "spare"));
    drain(sm, "switch spine1\nretire node17 another reason");
    sim_restart(sm);
    sim_settle(sim);
    assert_true(is_known(sm, "spare"));

    drain(sm, "");
    drain(sm, "retire node17");
    assert_false(is_known(sm, "spare"));
}

static void a_line_written_before_the_swap_keeps_its_node_across_a_restart(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    drain(sm, "retire \"node17 HCA-1\"\nretire host6");
    assert_int_equal(sim_logged(sim, "will forget this node as soon as it is missing"), 2);
    drain(sm, "retire \"node17 HCA-1\"");
    sim_kill(sm);
    fabric_unlink(sim->fabric, "host4", 1);
    fabric_unlink(sim->fabric, "host6", 1);
    sim_start(sm);
    sim_settle(sim);
    assert_false(is_known(sm, "host4"));
    assert_true(is_known(sm, "host6"));
    plug_in_spare(sim);
    unplug(sim, "spare", 1);
    assert_true(is_known(sm, "spare"));
    assert_int_equal(count_notes(sm), 0);
}

static void a_new_database_retires_no_replacement(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    sim_kill(sm);
    sim_remove_database(sm);
    sim_set_file(sm, DRAIN_FILE, "retire node17");
    sim_start(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, DRAIN_FILE ":1: the database is new"), 1);
    unplug(sim, "host4", 1);
    assert_true(is_known(sm, "host4"));
}

static void retiring_a_cable_spares_the_next_one_at_that_port(void **state)
{
    static const char *const dead = "SELECT count(*) FROM cables WHERE state = 'dead'";
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    unplug(sim, "leaf3", 4);
    drain(sm, "retire core2/3");
    assert_int_equal(sim_sql_int(sm, "%s", dead), 0);
    fabric_link(sim->fabric, "leaf3", 4, "spine2", 3);
    sim_settle(sim);
    unplug(sim, "leaf3", 4);
    assert_int_equal(sim_sql_int(sm, "%s", dead), 1);
}

static void a_switch_is_drained_by_its_short_name(void **state)
{
    struct sim_sm *sm = bring_up(*state);

    drain(sm, "switch CORE2");
    assert_string_equal(sim_sql(sm, "SELECT name FROM nodes WHERE drained"),
                        "MF0;core2:MQM9700/U1");
    fabric_describe(sm->sim->fabric, "spine1", "MF0;core2:MQM9700/U2");
    sim_settle(sm->sim);
    assert_int_equal(sim_logged(sm->sim, "several nodes have that name"), 1);
}

static void every_reload_says_what_has_failed(void **state)
{
    static const char *const texts[] = {"", "", "# edited"};
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up(sim);

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *text = xasprintf("switch core9\nswitch leaf2\nretire node71\n%s", texts[i]);

        drain(sm, text);
        assert_int_equal(sim_logged(sim, DRAIN_FILE ":1: no such node"), 1);
        assert_int_equal(sim_logged(sim, "leaf2 is drained, but"), 1);
        assert_int_equal(sim_logged(sim, DRAIN_FILE ":3: "), 1);
        assert_int_equal(count_notes(sm), 3);
        free(text);
    }
    drain(sm, "");
    assert_int_equal(count_notes(sm), 0);
}

static struct scene pair_with_the_line(struct sim *sim, const char *line)
{
    struct scene scene = scene_up(sim, NULL);

    fabric_describe(sim->fabric, "host4", "node17 HCA-1");
    sim_settle(sim);
    drain(scene.b, line);
    drain(scene.a, line);
    return scene;
}

static void a_line_keeps_its_node_across_takeovers(void **state)
{
    struct sim *sim = *state;
    struct scene scene = pair_with_the_line(sim, "retire node17");

    sim_kill(scene.a);
    fabric_unlink(sim->fabric, "host4", 1);
    sim_run(sim, SECONDS(10));
    assert_false(is_known(scene.b, "host4"));
    plug_in_spare(sim);
    drain(scene.b, "retire node17");
    unplug(sim, "spare", 1);
    assert_true(is_known(scene.b, "spare"));

    sim_start(scene.a);
    sim_run(sim, SECONDS(30));
    scene_assert_led_by(scene.a);
    drain(scene.a, "retire node17");
    assert_true(is_known(scene.a, "spare"));
    assert_int_equal(count_notes(scene.a), 0);
}

static void a_line_that_has_acted_is_not_new_to_a_successor(void **state)
{
    struct sim *sim = *state;
    struct scene scene = pair_with_the_line(sim, "retire node17");

    unplug(sim, "host4", 1);
    plug_in_spare(sim);
    unplug(sim, "spare", 1);
    sim_kill(scene.a);
    sim_run(sim, SECONDS(10));
    sim_restart(scene.b);
    sim_run(sim, SECONDS(30));
    assert_false(is_known(scene.b, "host4"));
    assert_true(is_known(scene.b, "spare"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(retiring_by_name_spares_the_replacement),
        sim_test(a_line_written_before_the_swap_keeps_its_node_across_a_restart),
        sim_test(a_new_database_retires_no_replacement),
        sim_test(retiring_a_cable_spares_the_next_one_at_that_port),
        sim_test(a_switch_is_drained_by_its_short_name),
        sim_test(every_reload_says_what_has_failed),
        sim_test(a_line_keeps_its_node_across_takeovers),
        sim_test(a_line_that_has_acted_is_not_new_to_a_successor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
