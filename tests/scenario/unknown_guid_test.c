/* Slips in the policy files that only the fabric shows. */
#include "sim/sim.h"

#include <inttypes.h>

static void a_guid_never_seen_is_named_with_its_line(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 2, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", NULL);
    char *partitions = xasprintf("Default=0x7fff, ipoib: ALL=full;\nred=0x10: %s,\n0xbad;",
                                 sim_sql(sm, "SELECT port_guid FROM ports WHERE name = 'host4'"));
    char *roots = xasprintf("0x%" PRIX64 "\n0xbad1", fabric_device(sim->fabric, "spine1")->guid);

    fabric_unlink(sim->fabric, "host4", 1);
    sim_settle(sim);
    sim_set_options(sm, "root_guid_file /roots\nqos TRUE\nqos_policy_file /qos");
    sim_set_partitions(sm, partitions);
    sim_set_file(sm, "/roots", roots);
    sim_set_file(sm, "/qos",
                 "qos-ulps\ndefault: 0\nany, target-port-guid 0xbad2, 0x10-0x20: 1\nend-qos-ulps");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, SIM_PARTITIONS ":3: 0x0000000000000bad has never"), 1);
    assert_int_equal(sim_logged(sim, "/roots:2: 0x000000000000bad1 has never"), 1);
    assert_int_equal(sim_logged(sim, "/qos:3: 0x000000000000bad2 has never"), 1);
    assert_int_equal(sim_logged(sim, "has never been seen"), 3);
    free(partitions);
    free(roots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {sim_test(a_guid_never_seen_is_named_with_its_line)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
