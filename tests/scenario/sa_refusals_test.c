/* Requests that the SA must refuse, with the status that osmtest or OpenSM expects. */
#include "support/sa_client.h"

static int status_of_creating(struct sim *sim, const char *mgid)
{
    return ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, join_of(sim, "host5", mgid, 1))->status;
}

static void only_an_ip_group_may_have_reserved_flags(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL);
    assert_int_equal(status_of_creating(sim, "ff22:a01c:ffff::1"), INVALID);
    assert_int_equal(status_of_creating(sim, "ff52:a01c:ffff::1"), INVALID);
    assert_int_equal(status_of_creating(sim, "ff92:a01c:ffff::1"), INVALID);
    assert_int_equal(status_of_creating(sim, "ff02:a01c:ffff::1"), 0);
    assert_int_equal(status_of_creating(sim, "ff1f:a01c:ffff::1"), 0);
    assert_int_equal(status_of_creating(sim, "ff32:601b:ffff::1"), 0);
}

static void a_multipath_query_takes_only_ports_that_its_sender_sees(void **state)
{
    enum { GET_MULTI = 0x14, MULTIPATH = UMAD_SA_ATTR_MULTI_PATH_REC, MASK = 3 << 19, GIDS = 24 };
    struct sim *sim = *state;
    struct record good = record_of(AT(15, 2), 0x0101);

    small_cluster(sim, NULL, "Default=0x7fff, ipoib: ALL, SELF=full; red=0x10: @4=full, @5=full;");
    put_gid(good.bytes + GIDS, fabric_guid(sim->fabric, "host4"));
    put_gid(good.bytes + GIDS + IB_GID_SIZE, fabric_guid(sim->fabric, "host5"));
    assert_int_equal(count(ask(sim, "host4", GET_MULTI, MULTIPATH, MASK, good)), 1);
    for (unsigned at = GIDS; at <= GIDS + IB_GID_SIZE; at += IB_GID_SIZE) {
        struct record bad[] = {good, with(good, AT(at, 2), 0x2001),
                               with(good, AT(at + 8, 8), 0xbad),
                               with(good, AT(at + 8, 8), fabric_guid(sim->fabric, "host6"))};

        inet_pton(AF_INET6, IPOIB_BROADCAST, bad[0].bytes + at);
        for (size_t i = 0; i < COUNT_OF(bad); i++)
            assert_int_equal(ask(sim, "host4", GET_MULTI, MULTIPATH, MASK, bad[i])->status,
                             INVALID_GID);
    }
    /* Half of the ServiceID. */
    assert_int_equal(ask(sim, "host4", GET_MULTI, MULTIPATH, MASK | 1 << 16, good)->status,
                     INSUFFICIENT_COMPONENTS);
}

static void a_group_that_only_lingers_is_gone_for_clients(void **state)
{
    static const char mgid[] = "ff12:a01c:ffff::1";
    struct sim *sim = *state;

    small_cluster(sim, NULL, NULL); /* Which has just told every port to reregister. */
    struct record join = join_of(sim, "host5", mgid, 1), path = {0};
    uint64_t mlid = answer(ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, join), MC_MLID);

    assert_int_equal(ask(sim, "host5", DELETE, MEMBER, MC_TO_JOIN, join)->status, 0);
    assert_int_equal(ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, with(join, MC_STATE, 2))->status,
                     INVALID);
    assert_int_equal(ask(sim, "host5", SET, MEMBER, MC_TO_JOIN, join)->status,
                     INSUFFICIENT_COMPONENTS);
    assert_int_equal(count(ask(sim, "host5", GET_TABLE, MEMBER, 1, join)), 0);
    inet_pton(AF_INET6, mgid, path.bytes + 8);
    assert_int_equal(ask(sim, "host5", GET, PATH, 4, path)->status, NO_RECORDS);

    assert_int_not_equal(answer(ask(sim, "host6", SET, MEMBER, MC_TO_CREATE,
                                    join_of(sim, "host6", "ff12:a01c:ffff::2", 1)),
                                MC_MLID),
                         mlid);
    assert_int_equal(answer(ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, join), MC_MLID), mlid);
    assert_int_equal(ask(sim, "host5", DELETE, MEMBER, MC_TO_JOIN, join)->status, 0);
    assert_int_equal(
        answer(ask(sim, "host5", SET, MEMBER, MC_TO_CREATE, with(join, MC_QKEY, 7)), MC_QKEY), 7);
    sim_settle(sim);
    sim_assert_healthy(sim);
}

static const char *noted_refusal(struct sim_sm *sm)
{
    return sim_sql(sm, "SELECT text FROM note WHERE kind = 'join_refused'");
}

/* IPoIB asks again every 16 s, for ever. The port's one note must not take turns between them. */
static void a_host_that_keeps_asking_for_two_groups_causes_no_writes(void **state)
{
    static const char *const mgids[] = {"ff12:401b:8010::1", "ff12:401b:8010::2"};
    struct sim *sim = *state;

    fabric_tree2(sim->fabric, 2, 1, 2);
    struct sim_sm *sm = sim_bring_up(sim, "host1", "scrub_rate 0");
    struct host *host = fabric_host(sim->fabric, "host2");

    for (size_t i = 0; i < COUNT_OF(mgids); i++) {
        host_join(host, mgids[i], 1);
        sim_run(sim, SECONDS(5));
    }
    sim_mark(sim);
    sim_run(sim, SECONDS(300));
    assert_int_equal(sm->commits, 0);
    assert_non_null(strstr(noted_refusal(sm), mgids[0]));
    host_give_up(host, mgids[0]);
    sim_run(sim, SECONDS(90));
    assert_non_null(strstr(noted_refusal(sm), mgids[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(only_an_ip_group_may_have_reserved_flags),
        sim_test(a_multipath_query_takes_only_ports_that_its_sender_sees),
        sim_test(a_group_that_only_lingers_is_gone_for_clients),
        sim_test(a_host_that_keeps_asking_for_two_groups_causes_no_writes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
