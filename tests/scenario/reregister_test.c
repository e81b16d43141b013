/* What becomes of a port's memberships when it is told to reregister. */
#include "fabric/model.h"
#include "support/sa_client.h"

#include <infiniband/umad_sm.h>

#define SHARED "ff12:401b:ffff::7"
#define LONE "ff12:401b:ffff::8"
#define MEMBERS_OF_SHARED "SELECT count(*) FROM mcast_members WHERE mgid = '" SHARED "'"

enum { SHARED_MLID = 0xc001, PAST_THE_LAPSE_S = 70 };

/* host9 will not join SHARED or LONE again, nor leave them. */
static struct sim_sm *cluster_with_a_forgetful_host(struct sim *sim)
{
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct host *host = fabric_host(sim->fabric, "host9");

    assert_int_equal(sim_join(sim, "host4", SHARED), 0);
    assert_int_equal(sim_join(sim, "host5", SHARED), 0);
    assert_int_equal(sim_join(sim, "host9", SHARED), 0);
    assert_int_equal(sim_join(sim, "host9", LONE), 0);
    assert_int_equal(sim_join(sim, "host9", IPOIB_BROADCAST), 0);
    sim_settle(sim);
    host_give_up(host, SHARED);
    host_give_up(host, LONE);
    sim_mark(sim);
    return sm;
}

static void make_reregister(struct sim_sm *sm, const char *host)
{
    struct device_port *port = fabric_end_port(sm->sim->fabric, host);
    unsigned before = port->reregisters;

    ib_put(port->info, PI_SM_LID, fabric_lid(sm->sim->fabric, "host2"));
    sim_reload(sm);
    sim_run_until(sm->sim, port->reregisters > before);
}

static void assert_only_the_forgotten_lapse(struct sim_sm *sm)
{
    struct sim *sim = sm->sim;

    sim_run(sim, SECONDS(30));
    assert_int_equal(sim_sql_int(sm, MEMBERS_OF_SHARED), 3);
    assert_int_equal(sim->fabric->counters.sets[UMAD_SM_ATTR_MCAST_FT], 0);
    sim_run(sim, SECONDS(PAST_THE_LAPSE_S - 30));
    assert_string_equal(sim_sql(sm, "SELECT mgid, members FROM mcast_groups ORDER BY mlid"),
                        IPOIB_BROADCAST "|1\n" SHARED "|2");
    assert_false(device_multicasts(fabric_device(sim->fabric, "leaf3"), SHARED_MLID, 3));
    sim_assert_healthy(sim);
}

static void memberships_that_are_not_renewed_lapse(void **state)
{
    struct sim_sm *sm = cluster_with_a_forgetful_host(*state);

    make_reregister(sm, "host4");
    make_reregister(sm, "host9");
    assert_only_the_forgotten_lapse(sm);
    assert_int_equal(
        sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause LIKE '%%did not rejoin'"), 1);
}

static void they_lapse_after_a_crash_too_however_long_it_lasts(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = cluster_with_a_forgetful_host(sim);
    const struct device_port *renewed = fabric_end_port(sim->fabric, "host4");

    make_reregister(sm, "host4");
    make_reregister(sm, "host9");
    sim_settle(sim);
    unsigned reregisters = renewed->reregisters;

    sim_kill(sm);
    sim_run(sim, SECONDS(600));
    sim_start(sm);
    assert_only_the_forgotten_lapse(sm);
    assert_int_equal(renewed->reregisters, reregisters);
}

static void they_lapse_after_a_restore(void **state)
{
    struct sim_sm *sm = cluster_with_a_forgetful_host(*state);

    sim_back_up(sm, "backup");
    sim_kill(sm);
    sim_restore(sm, "backup");
    sim_start(sm);
    assert_only_the_forgotten_lapse(sm);
}

static void they_lapse_at_a_new_lid(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = cluster_with_a_forgetful_host(sim);
    unsigned lid = fabric_lid(sim->fabric, "host9");

    sim_set_options(sm, "lmc 3");
    sim_reload(sm);
    assert_only_the_forgotten_lapse(sm);
    assert_int_not_equal(fabric_lid(sim->fabric, "host9"), lid);
}

static void each_join_state_is_renewed_by_itself_and_a_proxy_needs_no_renewal(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record send_only = join_of(sim, "host9", IPOIB_BROADCAST, 8);

    assert_int_equal(
        ask(sim, "host9", SET, MEMBER, MC_TO_JOIN, with(send_only, MC_STATE, 9))->status, 0);
    assert_int_equal(
        ask(sim, "host4", SET, MEMBER, MC_TO_CREATE, join_of(sim, "host9", LONE, 1))->status, 0);
    make_reregister(sm, "host9");
    assert_int_equal(answer(ask(sim, "host9", SET, MEMBER, MC_TO_JOIN, send_only), MC_STATE), 8);
    sim_run(sim, SECONDS(PAST_THE_LAPSE_S));
    assert_string_equal(sim_sql(sm, "SELECT mgid, join_state FROM mcast_members ORDER BY 2"),
                        LONE "|1\n" IPOIB_BROADCAST "|8");
}

static bool drop_reregister(void *context, const struct device_port *from, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;

    (void)context, (void)from;
    return smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
           !ib_get(smp->data, PI_CLIENT_REREGISTER);
}

static void a_port_that_never_had_the_set_loses_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = cluster_with_a_forgetful_host(sim);

    sim->fabric->tap = drop_reregister;
    ib_put(fabric_end_port(sim->fabric, "host9")->info, PI_SM_LID,
           fabric_lid(sim->fabric, "host2"));
    sim_reload(sm);
    sim_run(sim, SECONDS(5));
    sim_set_options(sm, "no_clients_rereg TRUE");
    sim_reload(sm);
    sim_run(sim, SECONDS(2 * PAST_THE_LAPSE_S));
    assert_int_equal(sim_sql_int(sm, MEMBERS_OF_SHARED), 3);
}

static void a_renewal_counts_while_the_disk_fails(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record join = join_of(sim, "host9", IPOIB_BROADCAST, 1);

    assert_int_equal(ask(sim, "host9", SET, MEMBER, MC_TO_JOIN, join)->status, 0);
    make_reregister(sm, "host9");
    sim_settle(sim);
    sim_set_disk(sm, DISK_FAILING);
    assert_int_not_equal(sim_join(sim, "host4", SHARED), 0);
    assert_int_equal(ask(sim, "host9", SET, MEMBER, MC_TO_JOIN, join)->status, 0);
    sim_set_disk(sm, DISK_SOUND);
    sim_run(sim, SECONDS(PAST_THE_LAPSE_S));
    assert_int_equal(
        sim_sql_int(sm, "SELECT members FROM mcast_groups WHERE mgid = '" IPOIB_BROADCAST "'"), 1);
}

static void new_broadcast_settings_reach_the_groups_and_hosts_that_copied_them(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm =
        small_cluster(sim, NULL, "Default=0x7fff, ipoib: ALL=full;\nred=0x10, ipoib: ALL=full;");
    const struct host_group *shared = host_join(fabric_host(sim->fabric, "host4"), SHARED, 1);
    const struct device_port *bystander = fabric_end_port(sim->fabric, "host9");
    unsigned reregisters = bystander->reregisters;

    assert_int_equal(sim_join(sim, "host4", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host9", "ff12:401b:8010::7"), 0);
    assert_int_equal(
        ask(sim, "host6", SET, MEMBER, MC_TO_CREATE, join_of(sim, "host6", "ff12:1:ffff::1", 1))
            ->status,
        0);
    set_partitions(
        sm, "Default=0x7fff, ipoib, mtu=3, Q_Key=0x1234: ALL=full;\nred=0x10, ipoib: ALL=full;");
    sim_reload(sm);
    sim_settle(sim);
    assert_string_equal(
        sim_sql(sm, "SELECT mgid, mtu FROM mcast_groups WHERE qkey = 0x1234 ORDER BY 1"),
        SHARED "|1024\n" IPOIB_BROADCAST "|1024");
    assert_int_equal(sim_join(sim, "host5", IPOIB_BROADCAST), 0);
    assert_int_equal(sim_join(sim, "host5", SHARED), 0);
    sim_run(sim, SECONDS(PAST_THE_LAPSE_S));
    assert_true(shared->joined);
    assert_int_equal(ib_get(shared->record, MC_QKEY), 0x1234);
    assert_int_equal(bystander->reregisters, reregisters);
    sim_assert_healthy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(memberships_that_are_not_renewed_lapse),
        sim_test(they_lapse_after_a_crash_too_however_long_it_lasts),
        sim_test(they_lapse_after_a_restore),
        sim_test(they_lapse_at_a_new_lid),
        sim_test(each_join_state_is_renewed_by_itself_and_a_proxy_needs_no_renewal),
        sim_test(a_port_that_never_had_the_set_loses_nothing),
        sim_test(a_renewal_counts_while_the_disk_fails),
        sim_test(new_broadcast_settings_reach_the_groups_and_hosts_that_copied_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
