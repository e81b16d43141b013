#include "fabric/model.h"
#include "support/sa_client.h"

#include <infiniband/umad_sm.h>
#include <stdio.h>

#define GROUP "ff12:401b:ffff::7"

enum { HOSTS = 9 };

static struct host *nth_host(struct sim *sim, unsigned index)
{
    char name[16];

    snprintf(name, sizeof(name), "host%u", index + 1);
    return fabric_host(sim->fabric, name);
}

static unsigned long mft_sets(const struct sim *sim)
{
    return sim->fabric->counters.sets[UMAD_SM_ATTR_MCAST_FT];
}

static void join_everyone(struct sim *sim, const char *mgid)
{
    for (unsigned i = 0; i < HOSTS; i++)
        host_join(nth_host(sim, i), mgid, 1);
    sim_settle(sim);
    sim_assert_healthy(sim);
    sim_mark(sim);
}

static void a_join_on_a_served_leaf_costs_one_set_and_a_repeat_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host9", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    sim_mark(sim);
    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 1);
    assert_int_equal(sim_logged(sim, "SUBNET UP"), 0);
    sim_assert_healthy(sim);

    sim_mark(sim);
    assert_int_equal(
        ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, join_of(sim, "host5", IPOIB_BROADCAST, 1))
            ->status,
        0);
    sim_settle(sim);
    assert_int_equal(sm->commits + sim->fabric->counters.all_sets, 0);
}

static void a_restart_keeps_joins_and_trees_and_disturbs_nobody(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    join_everyone(sim, GROUP);
    unsigned reregisters = fabric_end_port(sim->fabric, "host5")->reregisters;

    sim_restart(sm);
    sim_settle(sim);
    assert_int_equal(sim->fabric->counters.all_sets, 0);
    assert_int_equal(fabric_end_port(sim->fabric, "host5")->reregisters, reregisters);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members"), HOSTS);
    sim_assert_healthy(sim);
}

static void a_kill_at_any_moment_loses_no_acknowledged_join(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    bool finished = false;

    for (unsigned steps = 1; !finished; steps += 3) {
        char mgid[64];

        snprintf(mgid, sizeof(mgid), "ff12:401b:ffff::%x", steps);
        const struct host_group *group = host_join(nth_host(sim, 3), mgid, 1);
        int64_t limit_us = sim_now_us(sim) + SECONDS(1) / 10;

        host_join(nth_host(sim, 8), mgid, 1);
        for (unsigned i = 0; i < steps && !finished; i++)
            finished = !sim_step(sim, limit_us);
        sim_kill(sm);
        sim_run(sim, SECONDS(1) / 10);
        assert_true(!group->joined ||
                    sim_sql_int(sm, "SELECT count(*) FROM mcast_members WHERE mgid = '%s'", mgid));
        sim_start(sm);
        sim_settle(sim);
        assert_true(group->joined);
        sim_assert_healthy(sim);
    }
}

static void no_reply_leaves_before_the_commit(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    sm->commit_us = SECONDS(1) / 2;
    const struct host_reply *reply =
        ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, join_of(sim, "host5", IPOIB_BROADCAST, 1));

    assert_int_equal(reply->status, 0);
    assert_true(reply->answered_us - reply->asked_us >= sm->commit_us);
}

static void a_stalled_disk_confirms_old_joins_and_refuses_new_ones(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, "commit_timeout_ms 1000", NULL);
    struct record old = join_of(sim, "host4", IPOIB_BROADCAST, 1);
    struct record new = join_of(sim, "host5", IPOIB_BROADCAST, 1);
    int64_t usual_us = sm->commit_us;

    assert_int_equal(ask(sim, "host4", SET, MEMBER, MC_TO_JOIN, old)->status, 0);
    sim_settle(sim);
    sm->commit_us = SECONDS(20);
    assert_int_equal(ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, new)->status, HOST_NO_ANSWER);
    sm->commit_us = usual_us;
    sim_run(sim, SECONDS(2));
    assert_int_equal(ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, new)->status, NO_RESOURCES);
    assert_int_equal(ask(sim, "host4", SET, MEMBER, MC_TO_JOIN, old)->status, 0);
    assert_int_equal(ask(sim, "host4", DELETE, MEMBER, MC_TO_JOIN, old)->status, NO_RESOURCES);
    assert_int_equal(sim_path(sim, "host4", "host9", 0)->status, 0);
    sim_run(sim, SECONDS(25));
    assert_int_equal(ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, new)->status, 0);
}

/* The first ClientReregister takes effect, but is not answered. */
static bool lose_reregister_reply(void *context, const struct device_port *from,
                                  const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    struct host *host = context;

    if (smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
        !ib_get(smp->data, PI_CLIENT_REREGISTER))
        return true;
    from->device->fabric->tap = NULL;
    ib_put(host->port->info, PI_SM_LID, ib_get(smp->data, PI_SM_LID));
    host_notice(host, HOST_REREGISTER);
    return false;
}

static void reregister_without_harm(struct sim *sim, bool lose_reply, bool leaves_first)
{
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct host *host = fabric_host(sim->fabric, "host9");

    join_everyone(sim, IPOIB_BROADCAST);
    assert_int_equal(sim_join(sim, "host4", "ff12:401b:ffff::1"), 0);
    const struct host_group *own = host_join(host, GROUP, 1);

    sim_run(sim, SECONDS(60));
    assert_int_equal(sim_leave(sim, "host4", "ff12:401b:ffff::1"), 0);
    sim_settle(sim);
    assert_int_equal(own->mlid, 0xc002);

    sim_mark(sim);
    host->leaves_first = leaves_first;
    sim->fabric->tap = lose_reply ? lose_reregister_reply : NULL;
    sim->fabric->tap_context = host;
    ib_put(host->port->info, PI_SM_LID, fabric_lid(sim->fabric, "host2"));
    sim_set_options(sm, "force_heavy_sweep TRUE");
    sim_reload(sm);
    sim_run_until(sim, own->joins == 2);
    sim_run(sim, SECONDS(70));
    assert_int_equal(own->mlid, 0xc002);
    assert_int_equal(mft_sets(sim), 0);
    sim_assert_healthy(sim);
}

static void reregistering_prunes_no_tree_and_frees_no_mlid(void **state)
{
    reregister_without_harm(*state, false, false);
}

static void nor_does_a_join_that_overtakes_the_reply_to_the_set(void **state)
{
    reregister_without_harm(*state, true, false);
}

static void nor_does_a_client_that_leaves_first(void **state)
{
    reregister_without_harm(*state, false, true);
}

static void nor_does_a_leave_that_overtakes_the_reply_to_the_set(void **state)
{
    reregister_without_harm(*state, true, true);
}

static void a_port_that_does_not_rejoin_is_pruned_later(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(sim_join(sim, "host9", GROUP), 0);
    assert_int_equal(sim_leave(sim, "host9", GROUP), 0);
    sim_settle(sim);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members"), 0);
    assert_true(device_multicasts(fabric_device(sim->fabric, "leaf3"), 0xc001, 3));
    sim_restart(sm);
    sim_run(sim, SECONDS(20));
    assert_false(device_multicasts(fabric_device(sim->fabric, "leaf3"), 0xc001, 3));
    assert_string_equal(sim_sql(sm, "SELECT mgid FROM mcast_groups"), IPOIB_BROADCAST);
}

static void trees_are_repaired_when_cables_and_switches_fail(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    join_everyone(sim, IPOIB_BROADCAST);
    unsigned uplink = device_multicasts(fabric_device(sim->fabric, "leaf2"), 0xc000, 4) ? 4 : 5;

    fabric_unlink(sim->fabric, "leaf2", uplink);
    sim_settle(sim);
    sim_assert_healthy(sim);
    assert_in_range(mft_sets(sim), 3, 5);
    sim_mark(sim);
    fabric_link(sim->fabric, "leaf2", uplink, uplink == 4 ? "spine1" : "spine2", 2);
    sim_settle(sim);
    assert_int_equal(mft_sets(sim), 0);
    for (unsigned i = 0; i < 2; i++) {
        fabric_reboot(sim->fabric, i ? "spine1" : "spine2");
        sim_settle(sim);
        sim_assert_healthy(sim);
    }
}

static void trees_move_off_a_drained_switch(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, "drain_file /drain", NULL);

    join_everyone(sim, IPOIB_BROADCAST);
    for (unsigned i = 0; i < 2; i++) {
        sim_set_file(sm, "/drain", i ? "switch spine1" : "switch spine2");
        sim_reload(sm);
        sim_settle(sim);
        for (unsigned port = 1; port <= 3; port++)
            assert_false(device_multicasts(fabric_device(sim->fabric, i ? "spine1" : "spine2"),
                                           0xc000, port));
        sim_assert_passes(sim, sim_check_joins(sm));
    }
}

static void what_another_master_left_delivers_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = NULL;

    fabric_tree2(sim->fabric, 3, 2, 3);
    struct device *old = fabric_device(sim->fabric, "leaf2");

    ib_put(old->ports[0].info, PI_CAP_MASK,
           port_get(&old->ports[0], PI_CAP_MASK) & ~(uint64_t)IB_CAP_MULTICAST_TOP);
    /* First before our database was made, then between two of our runs. */
    for (unsigned block = 20; block < 22; block++) {
        struct foreign_sm *foreign =
            foreign_sm_start(fabric_end_port(sim->fabric, "host9"), IB_SM_MASTER, 0);

        foreign_sm_sweep(foreign);
        foreign_sm_stop(foreign);
        memset(port_block(&old->ports[0], TABLE_MFT, block), 0x0e, IB_SMP_DATA_SIZE);
        assert_true(device_multicasts(old, 0xc000 + block * 32, 1));
        sm = sm ? sm : sim_add_sm(sim, "host1", NULL);
        sim_start(sm);
        sim_settle(sim);
        assert_false(device_multicasts(old, 0xc000 + block * 32, 1));
        sim_kill(sm);
    }
}

static void a_top_that_we_do_not_use_hides_no_group(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    struct device *used = fabric_device(sim->fabric, "leaf2");

    ib_put(used->switch_info, SI_MFT_TOP, IB_LID_UNICAST_LAST);
    small_cluster(sim, "use_mfttop FALSE", NULL);
    join_everyone(sim, IPOIB_BROADCAST);
    assert_true(ib_get(used->switch_info, SI_MFT_TOP) >= IB_LID_MULTICAST_FIRST);
    assert_int_equal(ib_get(fabric_device(sim->fabric, "leaf1")->switch_info, SI_MFT_TOP), 0);
}

static void configured_groups_and_memberships_follow_reloads(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL,
                                      "Default=0x7fff: ALL=full;\n"
                                      "red=0x10, ipoib: @4=full, @5=full;\n"
                                      "blue=0x20:\nmgid=ff12::9, mtu=3\nALL=full;\n");
    const char *groups = "SELECT mgid, pkey, members FROM mcast_groups ORDER BY mgid DESC";

    assert_int_equal(sim_join(sim, "host4", "ff12:401b:8010::ffff:ffff"), 0);
    assert_int_equal(sim_join(sim, "host5", "ff12:401b:8010::ffff:ffff"), 0);
    assert_string_equal(sim_sql(sm, "%s", groups),
                        "ff12::9|32800|0\nff12:401b:8010::ffff:ffff|32784|2");
    assert_int_equal(
        ask(sim, "host4", SET, MEMBER, 0x10083, join_of(sim, "host4", IPOIB_BROADCAST, 1))->status,
        INSUFFICIENT_COMPONENTS);
    assert_int_equal(sim_logged(sim, "give its partition `ipoib`"), 1);

    set_partitions(sm, "Default=0x7fff, ipoib: ALL=full;\nred=0x10, ipoib: @4=full;");
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(sim_sql(sm, "%s", groups),
                        IPOIB_BROADCAST "|65535|0\nff12:401b:8010::ffff:ffff|32784|1");
    assert_false(device_multicasts(fabric_device(sim->fabric, "leaf2"), 0xc000, 2));
}

static void a_configured_group_takes_the_first_mlid_that_is_freed(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    ib_put(fabric_device(sim->fabric, "leaf1")->switch_info, SI_MFT_CAP, 2);
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(sim_join(sim, "host4", GROUP), 0);
    set_partitions(sm, "Default=0x7fff, ipoib: ALL=full;\nred=0x10, ipoib: ALL=full;");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(sim_logged(sim, "cannot be created"), 1);
    sim_run(sim, SECONDS(20)); /* A leave soon after ClientReregister frees nothing. */
    host_leave(fabric_host(sim->fabric, "host4"), GROUP);
    sim_settle(sim);
    assert_int_equal(sim_join(sim, "host4", GROUP), 0);
    assert_int_equal(sim_join(sim, "host9", "ff12:401b:8010::ffff:ffff"), 0);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static void a_refused_join_is_explained_with_both_values(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    port_set_speed(fabric_end_port(sim->fabric, "host4"), SDR, 1);
    ib_put(fabric_end_port(sim->fabric, "host5")->info, PI_MTU_CAP, MTU_1024);
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);

    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), INVALID);
    assert_int_equal(sim_logged(sim, "port runs at 2.5 Gb/s, group needs 10"), 1);
    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), INVALID);
    assert_int_equal(sim_logged(sim, "port has an MTU of 1024, group needs 2048"), 1);
    sim_mark(sim);
    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), INVALID);
    assert_int_equal(sm->commits, 0);
}

static void join_validation_waives_only_the_comparison_of_fields(void **state)
{
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 3, 2, 3);
    port_set_speed(fabric_end_port(sim->fabric, "host4"), SDR, 1);
    ib_put(fabric_end_port(sim->fabric, "host5")->info, PI_MTU_CAP, MTU_1024);
    struct sim_sm *sm =
        small_cluster(sim, NULL, "Default=0x7fff, ipoib: ALL=full;\nred=0x10, ipoib: @7=full;");
    struct record good = join_of(sim, "host6", IPOIB_BROADCAST, 1);
    struct record other_qkey = with(good, MC_QKEY, 0x1234);

    assert_int_equal(ask(sim, "host6", SET, MEMBER, MC_TO_CREATE, other_qkey)->status, INVALID);
    sim_set_options(sm, "mcgroup_join_validation FALSE");
    sim_reload(sm);
    sim_settle(sim);
    assert_int_equal(answer(ask(sim, "host6", SET, MEMBER, MC_TO_CREATE, other_qkey), MC_QKEY),
                     0x0b1b);
    assert_int_equal(
        ask(sim, "host6", SET, MEMBER, MC_TO_JOIN | 0x30, with(good, MC_MTU, EXACTLY | MTU_1024))
            ->status,
        INVALID);
    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), INVALID);
    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), INVALID);
    assert_int_equal(sim_join(sim, "host6", "ff12:401b:8010::ffff:ffff"), INVALID);
}

static void the_last_full_member_takes_the_group_with_it(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, "no_clients_rereg TRUE", NULL);
    struct record for_host5 = join_of(sim, "host5", GROUP, 2),
                  own = join_of(sim, "host4", GROUP, 1);

    assert_int_equal(ask(sim, "host4", SET, MEMBER, MC_TO_CREATE, own)->status, 0);
    assert_int_equal(answer(ask(sim, "host9", SET, MEMBER, MC_TO_JOIN, for_host5), MC_PROXY), 1);
    assert_int_equal(
        answer(ask(sim, "host8", SET, MEMBER, MC_TO_JOIN, with(for_host5, MC_STATE, 4)), MC_STATE),
        6);
    assert_int_equal(ask(sim, "host9", DELETE, MEMBER, MC_TO_JOIN, own)->status, INVALID);
    assert_string_equal(sim_sql(sm, "SELECT join_state FROM mcast_members ORDER BY 1"), "1\n6");
    assert_int_equal(ask(sim, "host4", DELETE, MEMBER, MC_TO_JOIN, own)->status, 0);
    assert_string_equal(sim_sql(sm, "SELECT mgid FROM mcast_groups"), IPOIB_BROADCAST);
}

static void a_malformed_request_gets_its_status_and_changes_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record good = join_of(sim, "host4", "ff12:1:ffff::1", 1);
    const struct {
        uint8_t method;
        uint16_t attribute;
        uint64_t mask;
        struct record record;
        int status;
    } cases[] = {
        {SET, MEMBER, MC_TO_CREATE & ~2, good, INSUFFICIENT_COMPONENTS},
        {SET, MEMBER, MC_TO_JOIN, good, INSUFFICIENT_COMPONENTS},
        {SET, MEMBER, MC_TO_CREATE, with(good, MC_STATE, 0), INVALID},
        {SET, MEMBER, MC_TO_CREATE, with(good, MC_STATE, 4), INVALID},
        {SET, MEMBER, MC_TO_CREATE, with(good, AT(0, 1), 0xfe), INVALID},
        {SET, MEMBER, MC_TO_CREATE, with(good, AT(2, 2), 0xa01b), INVALID},
        {SET, MEMBER, MC_TO_CREATE, with(good, AT(16, 2), 0x2001), INVALID_GID},
        {SET, MEMBER, MC_TO_CREATE, with(good, MC_PORT_GUID, 0xbad), INVALID},
        {SET, MEMBER, MC_TO_CREATE | 0x30, with(good, MC_MTU, EXACTLY | 7), INVALID},
        {DELETE, MEMBER, MC_TO_JOIN, good, INVALID},
        {DELETE, MEMBER, 3, good, INSUFFICIENT_COMPONENTS},
        {SET, SERVICE, 1, good, INSUFFICIENT_COMPONENTS},
        {DELETE, SERVICE, 0, good, INSUFFICIENT_COMPONENTS},
        {SET, UMAD_ATTR_INFORM_INFO, 0, record_of(AT(23, 1), 2), INVALID},
        {GET, PATH, 1, good, INSUFFICIENT_COMPONENTS},
        {SET, PATH, 0, good, 0x0c},
        {GET, 0x7777, 0, good, 0x0c},
        {GET_TABLE, UMAD_ATTR_CLASS_PORT_INFO, 0, good, 0x0c},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct host_reply *reply =
            ask(sim, "host4", cases[i].method, cases[i].attribute, cases[i].mask, cases[i].record);

        assert_int_equal(reply->status, cases[i].status);
        assert_int_equal(reply->length, IB_MAD_SIZE);
    }
    sim_settle(sim);
    assert_int_equal(sm->commits + sim->fabric->counters.all_sets, 0);
}

static void assert_trees_are_exact(struct sim *sim, unsigned n_mlids)
{
    for (unsigned mlid = 0xc000; mlid < 0xc000 + n_mlids; mlid++) {
        struct device_port *members[HOSTS];
        size_t n = 0;

        for (unsigned i = 0; i < HOSTS; i++) {
            struct host *host = nth_host(sim, i);
            bool is_member = false;

            for_each_item (group, &host->groups)
                is_member |= (*group)->joined && (*group)->mlid == mlid;
            assert_int_equal(device_multicasts(host->port->peer->device, mlid, i % 3 + 1),
                             is_member);
            if (is_member)
                members[n++] = host->port;
        }
        sim_assert_passes(sim, fabric_check_multicast(members, n, mlid, true));
    }
}

static void thousands_of_groups_share_32_mlids_and_leak_none(void **state)
{
    enum { MLIDS = 32, STEPS = 30, PER_STEP = 130 };
    struct sim *sim = *state;
    ARRAY(const struct host_group *) joined = {0};
    uint64_t random = 4;
    char mgid[64];

    fabric_tree2(sim->fabric, 3, 2, 3);
    ib_put(fabric_device(sim->fabric, "spine2")->switch_info, SI_MFT_CAP, MLIDS);
    struct sim_sm *sm = small_cluster(sim, "no_clients_rereg TRUE\nmlid_reserve 3",
                                      "Default=0x7fff: ALL=full;\na=1: ALL=full;\nb=2: ALL=full;\n"
                                      "c=3: ALL=full;");

    for (unsigned step = 0; step < STEPS || joined.n; step++) {
        for (unsigned i = 0; i < (step < STEPS ? PER_STEP / 4 : 4 * PER_STEP) && joined.n; i++) {
            const struct host_group **group = &joined.items[random_below(&random, joined.n)];

            inet_ntop(AF_INET6, (*group)->mgid, mgid, sizeof(mgid));
            if ((*group)->wanted)
                host_leave((*group)->host, mgid);
            *group = joined.items[--joined.n];
        }
        sim_settle(sim);
        for (unsigned i = 0; step < STEPS && i < PER_STEP; i++) {
            unsigned pkey = 0x8001 + random_below(&random, 3);

            snprintf(mgid, sizeof(mgid), "ff12:1ab0:%x::%x", pkey, random_below(&random, 1500));
            array_push(&joined, host_join(nth_host(sim, random_below(&random, HOSTS)), mgid, 1));
        }
        sim_settle(sim);
        assert_trees_are_exact(sim, MLIDS);
        assert_string_equal(sim_sql(sm, "SELECT mlid FROM mcast_groups GROUP BY mlid "
                                        "HAVING min(pkey) <> max(pkey) OR mlid > 0xc01f"),
                            "");
        if (step == STEPS - 1) {
            assert_true(sim_sql_int(sm, "SELECT count(*) FROM mcast_groups") > 2000);
            sim_restart(sm);
            sim_settle(sim);
        }
    }
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_groups"), 0);
    array_free(&joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_join_on_a_served_leaf_costs_one_set_and_a_repeat_nothing),
        sim_test(a_restart_keeps_joins_and_trees_and_disturbs_nobody),
        sim_test(a_kill_at_any_moment_loses_no_acknowledged_join),
        sim_test(no_reply_leaves_before_the_commit),
        sim_test(a_stalled_disk_confirms_old_joins_and_refuses_new_ones),
        sim_test(reregistering_prunes_no_tree_and_frees_no_mlid),
        sim_test(nor_does_a_join_that_overtakes_the_reply_to_the_set),
        sim_test(nor_does_a_client_that_leaves_first),
        sim_test(nor_does_a_leave_that_overtakes_the_reply_to_the_set),
        sim_test(a_port_that_does_not_rejoin_is_pruned_later),
        sim_test(trees_are_repaired_when_cables_and_switches_fail),
        sim_test(trees_move_off_a_drained_switch),
        sim_test(what_another_master_left_delivers_nothing),
        sim_test(a_top_that_we_do_not_use_hides_no_group),
        sim_test(configured_groups_and_memberships_follow_reloads),
        sim_test(a_configured_group_takes_the_first_mlid_that_is_freed),
        sim_test(a_refused_join_is_explained_with_both_values),
        sim_test(join_validation_waives_only_the_comparison_of_fields),
        sim_test(the_last_full_member_takes_the_group_with_it),
        sim_test(a_malformed_request_gets_its_status_and_changes_nothing),
        sim_test(thousands_of_groups_share_32_mlids_and_leak_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
