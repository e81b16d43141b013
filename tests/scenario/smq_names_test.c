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

static struct sim_sm *bring_up_two_rails(struct sim *sim)
{
    fabric_tree2(sim->fabric, 2, 2, 4);
    fabric_describe(sim->fabric, "host2", "gpu1 mlx5_0");
    fabric_describe(sim->fabric, "host5", "gpu1 mlx5_1");
    fabric_describe(sim->fabric, "host3", "gpu2 HCA-1");
    fabric_describe(sim->fabric, "host6", "gpu2 HCA-2");
    fabric_describe(sim->fabric, "host7", "localhost HCA-1");
    fabric_describe(sim->fabric, "host8", "localhost HCA-1");
    return sim_bring_up(sim, "host1", NULL);
}

static void a_host_name_means_all_its_adapters(void **state)
{
    const char *db = bring_up_two_rails(*state)->db_path;

    assert_string_equal(smq_ok(db, "smq --csv pkeys gpu1"),
                        "port,idx,pkey,partition,membership,state,adapter\n"
                        "1,0,0xffff,Default,full,installed,gpu1 mlx5_0\n"
                        "1,0,0xffff,Default,full,installed,gpu1 mlx5_1\n");
    assert_lacks(smq_ok(db, "smq pkeys 'gpu1 mlx5_1'"), "adapter");
    assert_string_equal(
        smq_ok(db, "smq --csv --no-header path gpu1 gpu2 | cut -d, -f2,4"),
        "gpu1 mlx5_0,leaf1\nleaf1,gpu2 HCA-1\ngpu1 mlx5_1,leaf2\nleaf2,gpu2 HCA-2\n");
    assert_string_equal(smq_ok(db, "smq --csv peers gpu1 | cut -d, -f1,4 | grep ',gpu' | sort"),
                        "gpu1 mlx5_0,gpu2 HCA-1\ngpu1 mlx5_0,gpu2 HCA-2\n"
                        "gpu1 mlx5_1,gpu2 HCA-1\ngpu1 mlx5_1,gpu2 HCA-2\n");
    assert_string_equal(smq_ok(db, "smq --csv cable gpu1 | cut -d, -f1 | grep gpu | uniq"),
                        "gpu1 mlx5_0/1\ngpu1 mlx5_1/1\n");
    assert_contains(smq_ok(db, "smq --csv whatif --remove gpu1"), "lost_hosts,2");
    assert_contains(smq_ok(db, "smq --csv whatif --cut gpu1/1"), "lost_hosts,2");
    assert_contains(smq_shell(db, "smq host localhost").err, "ambiguous");
}

static void a_missing_adapter_is_still_its_hosts(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = bring_up_two_rails(sim);
    const char *db = sm->db_path;

    fabric_unlink(sim->fabric, "host5", 1);
    sim_settle(sim);
    assert_contains(smq_ok(db, "smq --csv host gpu1"), "link,PROBLEM,\"missing since");
    assert_contains(smq_ok(db, "smq log --limit 1 gpu1"), "port 1 present: 1 -> 0");
    assert_lacks(smq_ok(db, "smq path gpu1 gpu2"), "mlx5_1");

    fabric_unlink(sim->fabric, "host2", 1);
    sim_settle(sim);
    sim_set_options(sm, "drain_file /drain");
    sim_set_file(sm, "/drain", "retire gpu1\n");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM known_nodes WHERE name GLOB 'gpu1*'"),
                     0);
    assert_string_equal(
        smq_ok(db, "smq --csv log gpu1 | cut -d, -f5- | grep -o 'gpu1 mlx5_.' | sort -u"),
        "gpu1 mlx5_0\ngpu1 mlx5_1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {sim_test(short_names_and_upper_case_guids_are_found),
                                       sim_test(a_host_name_means_all_its_adapters),
                                       sim_test(a_missing_adapter_is_still_its_hosts)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
