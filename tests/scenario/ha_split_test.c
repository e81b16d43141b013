/* The fabric splits between the pair, and the replication connection stays whole. */
#include "support/ha_scene.h"
#include "support/sa_client.h"
#include "support/smq.h"

#define KEPT_GROUP "ff12:401b:ffff::78"
enum { SERVICE_BY_IDENTITY = 0x7 };

static void split(const struct scene *s)
{
    fabric_unlink(s->sim->fabric, "leaf2", 3);
    fabric_unlink(s->sim->fabric, "leaf2", 4);
    sim_run(s->sim, SECONDS(20));
    assert_true(sm_state(s->a->core) == IB_SM_MASTER && sm_state(s->b->core) == IB_SM_MASTER);
}

static void merge(const struct scene *s)
{
    fabric_link(s->sim->fabric, "leaf2", 3, "spine1", 2);
    fabric_link(s->sim->fabric, "leaf2", 4, "spine2", 2);
    sim_run(s->sim, SECONDS(20));
    scene_assert_led_by(s->a);
}

static void both_masters_say_that_there_are_two(void **state)
{
    struct scene s = scene_up(*state, NULL);

    split(&s);
    assert_int_equal(sim_logged(s.sim, "is master too, so the fabric is split"), 2);
    for_each_item (sm, &s.sim->sms) {
        struct smq_result status = smq_shell((*sm)->db_path, "smq status");

        assert_contains(status.out, "the partner is master too");
        assert_int_equal(status.code, 2);
    }
    merge(&s);
    assert_lacks(smq_shell(s.a->db_path, "smq status").out, "master too");
}

static void a_master_whose_own_cable_is_cut_is_no_second_master(void **state)
{
    struct scene s = scene_up(*state, NULL);

    fabric_unlink(s.sim->fabric, "host1", 1);
    sim_run(s.sim, SECONDS(10));
    assert_ptr_equal(sim_master(s.sim), s.b);
    assert_int_equal(sim_logged(s.sim, "is master too"), 0);
}

static int ask_service(struct sim *sim, uint8_t method, uint64_t id)
{
    struct record record = with(record_of(AT(0, 8), id), AT(24, 2), 0xffff);

    put_gid(record.bytes + 8, fabric_guid(sim->fabric, "host4"));
    return ask(sim, "host4", method, SERVICE, SERVICE_BY_IDENTITY, record)->status;
}

static int ask_subscription(struct sim *sim, unsigned trap, bool subscribe)
{
    struct record record = record_of(AT(16, 2), 0xffff);

    record = with(with(record, AT(22, 1), 1), AT(23, 1), subscribe);
    record = with(with(record, AT(24, 2), 0xffff), AT(26, 2), trap);
    record = with(with(record, AT(28, 3), 1), AT(33, 3), 0xffffff);
    return ask(sim, "host4", SET, UMAD_ATTR_INFORM_INFO, 0, record)->status;
}

static void a_merge_brings_back_nothing_that_was_withdrawn(void **state)
{
    struct scene s = scene_up(*state, "no_clients_rereg TRUE");

    assert_int_equal(sim_join(s.sim, "host4", KEPT_GROUP), 0);
    for (unsigned id = 1; id <= 2; id++) {
        assert_int_equal(ask_service(s.sim, SET, id), 0);
        assert_int_equal(ask_subscription(s.sim, 63 + id, true), 0);
    }
    split(&s);
    /* Unlike Linux, this host follows its SM LID without being told to reregister. */
    fabric_host(s.sim->fabric, "host4")->sa_lid = fabric_lid(s.sim->fabric, "host3");
    assert_int_equal(sim_leave(s.sim, "host4", SCENE_GROUP), 0);
    assert_int_equal(sim_leave(s.sim, "host4", KEPT_GROUP), 0);
    assert_int_equal(sim_join(s.sim, "host4", KEPT_GROUP), 0);
    assert_int_equal(ask_service(s.sim, DELETE, 1), 0);
    assert_int_equal(ask_subscription(s.sim, 64, false), 0);
    merge(&s);
    assert_string_equal(sim_sql(s.a, "SELECT mgid, count(*) FROM mcast_members GROUP BY mgid"),
                        SCENE_GROUP "|2\n" KEPT_GROUP "|1");
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) FROM services"), 1);
    assert_string_equal(sim_sql(s.a, "SELECT trap FROM subscriptions"), "65");
}

/* The merge overwrites the SM LID in the host, by which the winner knows whose host it was. */
static void a_merge_while_the_disk_fails_brings_back_nothing_either(void **state)
{
    struct scene s = scene_up(*state, NULL);
    const struct device_port *host = fabric_end_port(s.sim->fabric, "host4");

    assert_int_equal(ask_service(s.sim, SET, 1), 0);
    split(&s);
    assert_int_equal(ask_service(s.sim, DELETE, 1), 0);
    sim_run(s.sim, SECONDS(1));
    sim_kill(s.b);
    sim_set_disk(s.a, DISK_FAILING);
    fabric_link(s.sim->fabric, "leaf2", 3, "spine1", 2);
    sim_run_until(s.sim, port_get(host, PI_SM_LID) == port_get(s.a->port, PI_LID));
    sim_set_disk(s.a, DISK_SOUND);
    sim_run(s.sim, SECONDS(20));
    scene_assert_led_by(s.a);
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) FROM services"), 0);
}

static void a_host_that_reregisters_is_asked_instead(void **state)
{
    struct scene s = scene_up(*state, NULL);

    split(&s);
    assert_int_equal(sim_leave(s.sim, "host4", SCENE_GROUP), 0);
    merge(&s);
    sim_run(s.sim, SECONDS(120));
    assert_int_equal(sim_sql_int(s.a, "SELECT count(*) FROM mcast_members"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(both_masters_say_that_there_are_two),
        sim_test(a_master_whose_own_cable_is_cut_is_no_second_master),
        sim_test(a_merge_brings_back_nothing_that_was_withdrawn),
        sim_test(a_merge_while_the_disk_fails_brings_back_nothing_either),
        sim_test(a_host_that_reregisters_is_asked_instead),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
