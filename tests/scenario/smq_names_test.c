/* smq takes a name or a GUID as the drain file does. */
#include "sim/sim.h"
#include "support/smq.h"

static void short_names_and_upper_case_guids_are_found(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    char *map = xasprintf("%s \"MF0;mapped:MQM9700/U1\"",
                          sim_sql(sm, "SELECT guid FROM nodes WHERE name = 'leaf2'"));

    sim_set_options(sm, "node_name_map_name /names");
    sim_set_file(sm, "/names", map);
    sim_reload(sm);
    fabric_describe(sim->fabric, "spine2", "MF0;core2.example.org:MQM9700/U1");
    sim_settle(sim);
    assert_contains(smq_ok(sm->db_path, "smq switch CORE2"), "leaf1");
    assert_contains(smq_ok(sm->db_path, "smq switch mapped"), "host4");

    char *guid = xstrdup(sim_sql(sm, "SELECT upper(guid) FROM nodes WHERE name = 'host4'"));

    assert_contains(smq_ok(sm->db_path, "smq host %s", guid), "host4");
    assert_contains(smq_ok(sm->db_path, "smq \"SELECT name FROM nodes WHERE guid = '%s'\"", guid),
                    "host4");
    assert_contains(smq_ok(sm->db_path, "smq \"SELECT '0xAB'\""), "0xAB");
    free(guid);
    free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {sim_test(short_names_and_upper_case_guids_are_found)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
