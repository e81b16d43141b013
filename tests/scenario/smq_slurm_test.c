/* The names in smq's topology.conf. */
#include "sim/sim.h"
#include "support/smq.h"

#include <inttypes.h>
#include <stdio.h>

#define SIXTY_LETTERS "abcdefghijabcdefghijabcdefghijabcdefghijabcdefghijabcdefghij"

static void factory_and_placeholder_descriptions_are_no_host_names(void **state)
{
    static const char *const nameless[] = {
        "localhost HCA-1",
        "localhost.localdomain mlx5_0",
        "LOCALHOST mlx5_1",
        "localhost6 mlx5_0",
        "localhost",
        "(none) mlx4_0",
        " HCA-1",
        "HCA-2",
        "mlx5_0",
        "%h %d",
        "10.1.2.3 mlx5_0",
        "",
        "MT4123 ConnectX6   Mellanox Technologies",
        "MT4131 ConnectX8",
        "QLogic Infiniband HCA",
        "Intel InfiniBand HCA",
    };
    static const char *const named[] = {"localhost-gpu1 mlx5_0", "mt1 mlx5_0",
                                        "n7.example.org HCA-1"};
    struct sim *sim = *state;
    char host[16];

    fabric_tree2(sim->fabric, 1, 0, COUNT_OF(nameless) + COUNT_OF(named));
    for (size_t i = 0; i < COUNT_OF(nameless) + COUNT_OF(named); i++) {
        snprintf(host, sizeof(host), "host%zu", i + 1);
        fabric_describe(sim->fabric, host,
                        i < COUNT_OF(named) ? named[i] : nameless[i - COUNT_OF(named)]);
    }
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;

    assert_string_equal(smq_ok(db, "smq slurm | grep -v '^#'"),
                        "SwitchName=leaf1 Nodes=localhost-gpu1,mt1,n7\n");
    assert_int_equal(atoi(smq_ok(db, "smq slurm | grep -c '^# Left out'")), COUNT_OF(nameless));
}

static void no_name_is_longer_than_slurm_allows(void **state)
{
    struct sim *sim = *state;
    struct fabric *fabric = sim->fabric;

    fabric_tree2(fabric, 2, 1, 5);
    fabric_add_host(fabric, "login", 1);
    fabric_link(fabric, "login", 1, "spine1", 3);
    fabric_describe(fabric, "spine1", SIXTY_LETTERS);
    struct sim_sm *sm = sim_add_sm(sim, "host1", "node_name_map_name /etc/names");
    char *names =
        xasprintf("0x%" PRIx64 " \"" SIXTY_LETTERS "-leaf-one\"\n"
                  "0x%" PRIx64 " \"" SIXTY_LETTERS "-host-ten\"\n",
                  fabric_device(fabric, "leaf1")->guid, fabric_device(fabric, "host10")->guid);
    char *wanted = xasprintf("SwitchName=" SIXTY_LETTERS "-lea Nodes=host[1-5]\n"
                             "SwitchName=leaf2 Nodes=host[6-9]\n"
                             "SwitchName=sw-%1$" PRIx64 ".hosts Nodes=login\n"
                             "SwitchName=" SIXTY_LETTERS " Switches=" SIXTY_LETTERS
                             "-lea,leaf2,sw-%1$" PRIx64 ".hosts\n",
                             fabric_device(fabric, "spine1")->guid);

    sim_set_file(sm, "/etc/names", names);
    sim_start(sm);
    sim_settle(sim);
    assert_string_equal(smq_ok(sm->db_path, "smq slurm | grep -v '^#'"), wanted);
    free(names);
    free(wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(factory_and_placeholder_descriptions_are_no_host_names),
        sim_test(no_name_is_longer_than_slurm_allows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
