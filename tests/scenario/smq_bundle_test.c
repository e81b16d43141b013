/* smq bundle: what is in it, and what must never be. */
#include "sim/sim.h"
#include "support/smq.h"

#include <inttypes.h>
#include <stdio.h>

#define UNPACK "rm -rf sqlsm-bundle; smq bundle - %s | tar xz && cd sqlsm-bundle && "
#define KEY "0x1badc0de1badc0de"

static const char options[] = "m_key " KEY "\nqos TRUE\nqos_policy_file /srv/acme/qos\n"
                              "drain_file /srv/acme/drain\nroot_guid_file /srv/acme/roots\n"
                              "node_name_map_name /srv/acme/names\n";

/* Every name of the site's has "acme" in it, and every GUID starts with 0002c9. */
static struct sim_sm *run_a_site(struct sim *sim)
{
    char text[1024];

    fabric_tree2(sim->fabric, 2, 2, 3);
    fabric_describe(sim->fabric, "leaf1", "MF0;acme-sw1:MQM8700/U1");
    fabric_describe(sim->fabric, "leaf2", "Quantum Mellanox Technologies");
    fabric_describe(sim->fabric, "spine1", "the \"acme\" rack\t7 acme");
    fabric_describe(sim->fabric, "host2", "acme7.acme.example mlx5_0");
    fabric_describe(sim->fabric, "host3", "acme7.acme.example mlx5_1");
    fabric_describe(sim->fabric, "host4", "acme-old HCA-1");
    fabric_describe(sim->fabric, "host6", "acme Mellanox Technologies");
    struct sim_sm *sm = sim_add_sm(sim, "host1", options);
    uint64_t guid = fabric_guid(sim->fabric, "host2");

    snprintf(text, sizeof(text),
             "Default=0x7fff, ipoib: ALL=full; # the key is " KEY "\n"
             "AcmeLab=0x10, ipoib, Q_Key=0x0b1b: %#" PRIx64 "=full, %" PRIu64
             ", 0x2c9ffff000001;\n",
             guid, fabric_guid(sim->fabric, "host3"));
    sim_set_partitions(sm, text);
    sim_set_file(sm, "/srv/acme/qos",
                 "port-groups\nport-group\nname: acme_gpus\nuse: for Acme's model\n"
                 "port-name: acme-absent/P1\npartition: AcmeLab\nend-port-group\nend-port-groups\n"
                 "qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\nend-qos-levels\n");
    sim_set_file(sm, "/srv/acme/drain", "cable ACME-SW1/4 ask Bob at acme\nswitch acme-typo\n");
    snprintf(text, sizeof(text), "%#" PRIx64 " \"acme mapped\"\nsm_key " KEY "\n",
             fabric_device(sim->fabric, "spine2")->guid);
    sim_set_file(sm, "/srv/acme/names", text);
    snprintf(text, sizeof(text), "%#" PRIx64 "\nsa_key " KEY "\n",
             fabric_device(sim->fabric, "spine2")->guid);
    sim_set_file(sm, "/srv/acme/roots", text);
    sim_start(sm);
    sim_settle(sim);
    snprintf(text, sizeof(text), "ff12:601b:ffff::1:ff%02x:%x", (unsigned)(guid >> 16 & 0xff),
             (unsigned)(guid & 0xffff));
    assert_int_equal(sim_join(sim, "host2", text), 0);
    fabric_describe(sim->fabric, "host4", "acme-new HCA-1");
    fabric_unlink(sim->fabric, "host3", 1);
    sim_settle(sim);
    sim_set_partitions(sm, "acme=0x11: " KEY "x;\n");
    sim_set_file(sm, "/srv/acme/qos", "m_key " KEY "\n");
    sim_set_file(sm, "/srv/acme/drain", "");
    sim_reload(sm);
    sim_settle(sim);
    return sm;
}

static const char *unpacked(const struct sim_sm *sm, const char *flags, const char *command)
{
    return smq_ok(sm->db_path, UNPACK "%s", flags, command);
}

static void a_bundle_has_the_state_and_no_key(void **state)
{
    struct sim_sm *sm = run_a_site(*state);

    assert_string_equal(
        unpacked(sm, "", "find . -type f | LC_ALL=C sort | cut -c3- | xargs"),
        "cable-errors.txt fabric.topo ibsim.sh log.csv mcast.csv partitions.csv policy-loads.csv "
        "policy/drain.conf policy/node_names.conf policy/options.conf "
        "policy/partitions.conf policy/qos_policy.conf policy/root_guids.conf "
        "ports.csv problems.txt sms.csv status.txt versions.txt\n");
    smq_ok(sm->db_path, "smq topology | cmp - sqlsm-bundle/fabric.topo");
    assert_contains(smq_ok(sm->db_path, "smq problems"), "1badc0de");
    const char *all = unpacked(sm, "", "cat *.* policy/*");

    assert_lacks(all, "1badc0de");
    assert_contains(all, "AcmeLab=0x10, ipoib, Q_Key=0x0b1b: 0x2c9");
    assert_contains(all, "renamed: acme-old HCA-1 to acme-new HCA-1");
    assert_contains(all, "/etc/partitions.conf:1: ");
    assert_contains(all, SQLSM_VERSION);
    assert_string_equal(unpacked(sm, "--limit 2", "sed 1d log.csv | cut -d, -f1 | uniq | wc -l"),
                        "2\n");
}

static void names_and_guids_are_replaced_everywhere(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = run_a_site(sim);
    uint64_t guid = fabric_guid(sim->fabric, "host2");

    assert_string_equal(
        smq_ok(sm->db_path,
               UNPACK "grep -riE 'acme|bob|2c9[0-9a-f]|2:c9|1badc0de|ff00:%x|%" PRIu64
                      "' . || true",
               "--anonymize", (unsigned)(guid & 0xffff), fabric_guid(sim->fabric, "host3")),
        "");
    assert_contains(unpacked(sm, "--anonymize", "cat fabric.topo"),
                    "\"Quantum Mellanox Technologies\"");
}

static void a_stand_in_is_the_same_in_every_file(void **state)
{
    struct sim_sm *sm = run_a_site(*state);
    char name[32], guid[32], wanted[128];

    assert_int_equal(sscanf(unpacked(sm, "--anonymize", "grep '^host_[0-9]* mlx5_0,' ports.csv"),
                            "%31s mlx5_0,1,0x%31[^,]", name, guid),
                     2);
    snprintf(wanted, sizeof(wanted), "(%s) \t\t# \"%s mlx5_0\"", guid + 1, name);
    assert_contains(smq_ok(sm->db_path, "cat sqlsm-bundle/fabric.topo"), wanted);
    snprintf(wanted, sizeof(wanted), "partition_1=0x10, ipoib, Q_Key=0x0b1b: 0x%s=full, 0x02",
             guid);
    assert_contains(smq_ok(sm->db_path, "cat sqlsm-bundle/policy/partitions.conf"), wanted);
    snprintf(wanted, sizeof(wanted), "%s mlx5_1/1", name);
    assert_contains(smq_ok(sm->db_path, "cat sqlsm-bundle/problems.txt"), wanted);
    snprintf(wanted, sizeof(wanted), "::1:ff50:%lx,", strtoul(guid + 12, NULL, 16));
    assert_contains(smq_ok(sm->db_path, "cat sqlsm-bundle/mcast.csv"), wanted);
    assert_contains(smq_ok(sm->db_path, "cat sqlsm-bundle/policy/qos_policy.conf"),
                    "partition: partition_1\n");
}

static void this_hosts_options_come_without_its_keys(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 1, 0, 2);
    fabric_describe(sim->fabric, "host2", "pasted " KEY);
    const char *db = sim_bring_up(sim, "host1", "")->db_path;

    smq_ok(db,
           "printf 'sm_key " KEY "\\nmax_wire_smps 7\\nha_peer acme-sm2:7471\\n' >own.conf;"
           "cp %s.status copy.db.status; smq backup copy.db; sqlite3 copy.db \"UPDATE document SET "
           "raw_path = CAST('$PWD/own.conf' AS BLOB) WHERE kind = 'options'\"",
           db);
    assert_string_equal(
        smq_ok(db, UNPACK "grep -r 1badc0de .; sort own-options.conf", "--db copy.db"),
        "ha_peer acme-sm2:7471\nmax_wire_smps 7\n");
    assert_string_equal(smq_ok(db, UNPACK "sort own-options.conf", "--db copy.db --anonymize"),
                        "ha_peer value_1\nmax_wire_smps 7\n");
}

static void a_bundle_overwrites_nothing(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 1, 0, 2);
    const char *db = sim_bring_up(sim, "host1", NULL)->db_path;

    assert_string_equal(smq_ok(db, "stat -c %%a $(smq bundle)"), "600\n");
    assert_int_equal(smq_shell(db, "echo old >b.tgz; smq bundle b.tgz").code, 1);
    assert_string_equal(smq_ok(db, "cat b.tgz"), "old\n");
    assert_int_equal(smq_shell(db, "smq bundle - >/dev/full").code, 1);
    assert_int_equal(smq_shell(db, "smq bundle --since soon new.tgz").code, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_bundle_has_the_state_and_no_key),
        sim_test(names_and_guids_are_replaced_everywhere),
        sim_test(a_stand_in_is_the_same_in_every_file),
        sim_test(this_hosts_options_come_without_its_keys),
        sim_test(a_bundle_overwrites_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
