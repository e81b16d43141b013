/* A dry run of each command, against what the daemon then does. */
#include "sim/command.h"
#include "sqlsm/query/output.h"
#include "sqlsm/query/preview.h"
#include "support/ha_scene.h"
#include "support/smq.h"

#include <infiniband/umad_sm.h>
#include <string.h>

static char *shown;

/* Returns the rows as CSV, which last until the next call. */
static const char *preview(struct sim_sm *sm, const struct command *command)
{
    struct session session = {.db_file = sm->db_path, .now_at_ms = sim_now_at_ms(sm->sim)};
    struct command_result result = {0};
    size_t size;

    free(shown);
    FILE *stream = open_memstream(&shown, &size);

    assert_int_equal(session_open(&session), QUERY_OK);
    session.rows = output_new(stream, FORMAT_CSV, true);
    if (preview_command(&session, command, &result) != QUERY_OK)
        fail_msg("%s", session.error);
    output_close(session.rows);
    fclose(stream);
    session_close(&session);
    command_result_free(&result);
    return shown;
}

static uint64_t figure(const char *rows, const char *item)
{
    assert_contains(rows, item);
    return strtoull(strstr(rows, item) + strlen(item) + 1, NULL, 10);
}

static void assert_blocks(struct sim *sim, const char *rows)
{
    const struct fabric_counters *sent = &sim->fabric->counters;

    sim_settle(sim);
    assert_int_equal(figure(rows, "lft_blocks_to_write"), sent->sets[UMAD_SM_ATTR_LINEAR_FT]);
    assert_int_equal(figure(rows, "mft_blocks_to_write"), sent->sets[UMAD_SM_ATTR_MCAST_FT]);
    assert_int_equal(figure(rows, "pkey_blocks_to_write"), sent->sets[UMAD_SM_ATTR_PKEY_TABLE]);
}

/* Previews it, gives it, and compares. */
static const char *foretell(struct sim_sm *sm, struct command command)
{
    const char *rows = preview(sm, &command);

    sim_mark(sm->sim);
    struct sim_answer answer = sim_command(sm, command);

    assert_contains(rows, command_outcome_name(answer.result.outcome));
    assert_blocks(sm->sim, rows);
    return rows;
}

static struct command forced(struct command command)
{
    command.force = true;
    return command;
}

#define HARDWARE(verb, device, port) sim_hardware_command(s.sim, verb, device, port)

static void commands_on_hardware_cost_what_was_foretold(void **state)
{
    struct scene s = scene_up(*state, NULL);

    for (unsigned port = 3; port <= 4; port++) {
        assert_true(
            figure(foretell(s.a, HARDWARE(COMMAND_DRAIN, "leaf2", port)), "lft_entries_changed"));
        foretell(s.a, HARDWARE(COMMAND_UNDRAIN, "leaf2", port));
    }
    assert_contains(foretell(s.a, HARDWARE(COMMAND_DISABLE, "leaf3", 3)),
                    "disabled_port,,spine1/3");
    assert_contains(foretell(s.a, HARDWARE(COMMAND_DRAIN, "leaf3", 4)), "drain_unmet,,");
    foretell(s.a, HARDWARE(COMMAND_UNDRAIN, "leaf3", 4));

    struct command last_way = HARDWARE(COMMAND_DISABLE, "leaf3", 4);
    const char *rows = preview(s.a, &last_way);

    assert_contains(rows, "outcome,,needs_force\n");
    assert_contains(rows, "guard,,\"it would cut 2 host ports off");
    assert_int_equal(figure(rows, "lost_hosts"), 2);
    assert_int_equal(figure(rows, "multicast_joins_lost"), 1);
    sim_command_done(s.a, forced(last_way));
    sim_settle(s.sim);
    struct command back = HARDWARE(COMMAND_ENABLE, "leaf3", 4);

    assert_contains(preview(s.a, &back), "host_regained,,host6/1");
    struct command retire = HARDWARE(COMMAND_RETIRE, "host6", 0);

    assert_contains(preview(s.a, &retire), "key_lost,,\"host6/1: 0x7fff");
    struct command own = HARDWARE(COMMAND_DISABLE, "host1", 1);

    assert_int_equal(figure(preview(s.a, &own), "lost_hosts"), 3);
}

static void commands_on_partitions_and_files_cost_what_was_foretold(void **state)
{
    struct scene s = scene_up(*state, NULL);
    const char *rows =
        foretell(s.a, sim_partition_command(s.sim, COMMAND_PARTITION_ADD, "t1", "host2 host5"));

    assert_int_equal(figure(rows, "keys_gained"), 2);
    struct command revert = {.verb = COMMAND_REVERT};

    revert.change = sim_sql_int(s.a, "SELECT max(change) FROM member_edits");
    assert_contains(smq_ok(s.a->db_path, "smq log --oneline -n 3"),
                    "added t1: 2 ports  [root, uid 0]\n");
    assert_int_equal(figure(foretell(s.a, revert), "keys_lost"), 2);
    assert_contains(preview(s.a, &revert), "outcome,,conflict\nrefusal,,");

    sim_set_partitions(s.a, "Default=0x7fff, ipoib: ALL=full;\nall=0x20: ALL_CAS=full;");
    rows = foretell(s.a, sim_reload_command(s.a, DOCUMENT_PARTITIONS));
    assert_int_equal(figure(rows, "keys_gained"), 6);
    assert_int_equal(figure(rows, "lids_changed") + figure(rows, "ports_to_set"), 0);
    assert_string_equal(
        smq_ok(s.a->db_path, "smq log --oneline | grep -c 'added all: 6 ports  .root'"), "1\n");

    sim_set_partitions(s.a, "Default=0x7fff: nonsense");
    struct command bad = sim_reload_command(s.a, DOCUMENT_PARTITIONS);

    assert_contains(preview(s.a, &bad), "outcome,,invalid\nrefusal,,");
    assert_contains(shown, SIM_PARTITIONS ":1");
    command_free(&bad);
}

static void whatif_drains_and_counts_multicast(void **state)
{
    struct scene s = scene_up(*state, NULL);
    uint64_t trees = 0, trees_back = 0;

    for (unsigned spine = 1; spine <= 2; spine++) {
        char name[] = {'s', 'p', 'i', 'n', 'e', (char)('0' + spine), '\0'};
        char *rows = xstrdup(smq_ok(s.a->db_path, "smq --csv whatif --drain %s", name));

        sim_mark(s.sim);
        sim_command_done(s.a, HARDWARE(COMMAND_DRAIN, name, 0));
        assert_blocks(s.sim, rows);
        trees += figure(rows, "multicast_trees_changed");
        trees_back +=
            figure(foretell(s.a, HARDWARE(COMMAND_UNDRAIN, name, 0)), "multicast_trees_changed");
        free(rows);
    }
    assert_true(trees > 0);
    assert_int_equal(trees_back, trees);
    assert_contains(smq_shell(s.a->db_path, "smq --csv whatif --drain leaf2 3 --cut leaf2/4").out,
                    "drain_unmet,,");
    assert_contains(smq_shell(s.a->db_path, "smq whatif --drain leaf2 1").err, "strand a host");

    char *rows = xstrdup(smq_ok(s.a->db_path, "smq --csv whatif --cut host5 1"));

    sim_mark(s.sim);
    fabric_unlink(s.sim->fabric, "host5", 1);
    assert_blocks(s.sim, rows);
    assert_int_equal(figure(rows, "multicast_joins_lost"), 1);
    free(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(commands_on_hardware_cost_what_was_foretold),
        sim_test(commands_on_partitions_and_files_cost_what_was_foretold),
        sim_test(whatif_drains_and_counts_multicast),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    free(shown);
    return failed;
}
