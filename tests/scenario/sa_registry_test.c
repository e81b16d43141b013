/* Services, subscriptions and alias GUIDs. */
#include "support/ha_scene.h"
#include "support/sa_client.h"

#include <stdio.h>

enum {
    SERVICE_ID = AT(0, 8),
    SERVICE_LEASE = AT(28, 4),
    SERVICE_KEY = AT(32, 8),
    BY_IDENTITY = 0x7,
    WITH_LEASE = 0x10,
    WITH_KEY = 0x20,
    WITH_NAME = 0x40,
    INFORM = UMAD_ATTR_INFORM_INFO,
    GUIDS = UMAD_SA_ATTR_GUID_INFO_REC,
    ANY = 0xffff,
};
static const struct record anything;

static struct record service_on(struct sim *sim, const char *host, uint64_t id)
{
    struct record record = with(record_of(SERVICE_ID, id), AT(24, 2), 0xffff);

    put_gid(record.bytes + 8, fabric_guid(sim->fabric, host));
    memcpy(record.bytes + 48, "scratch", sizeof("scratch"));
    return record;
}

static void a_lease_runs_out_across_a_restart(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record leased = with(service_on(sim, "host4", 1), SERVICE_LEASE, 30);

    assert_int_equal(ask(sim, "host4", SET, SERVICE, BY_IDENTITY | WITH_LEASE, leased)->status, 0);
    assert_int_equal(
        answer(ask(sim, "host4", SET, SERVICE, BY_IDENTITY, service_on(sim, "host4", 2)),
               SERVICE_LEASE),
        0xffffffff);
    sim_restart(sm);
    sim_run(sim, SECONDS(10));
    assert_in_range(answer(ask(sim, "host9", GET, SERVICE, 1, leased), SERVICE_LEASE), 19, 20);
    assert_int_equal(count(ask(sim, "host9", GET_TABLE, SERVICE, WITH_NAME, leased)), 2);
    sim_run(sim, SECONDS(22));
    assert_int_equal(answer(ask(sim, "host9", GET, SERVICE, 0, anything), SERVICE_ID), 2);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM changes WHERE cause LIKE 'lease of%%'"),
                     1);
    assert_int_equal(ask(sim, "host9", DELETE, SERVICE, WITH_NAME, leased)->status, DENIED);
    assert_int_equal(ask(sim, "host4", DELETE, SERVICE, WITH_NAME, leased)->status, 0);
    assert_int_equal(ask(sim, "host4", DELETE, SERVICE, WITH_NAME, leased)->status, NO_RECORDS);
}

static bool file_holds(const char *path, const char *suffix, const char *text)
{
    static char bytes[8 << 20];
    char name[512];

    snprintf(name, sizeof(name), "%s%s", path, suffix);
    FILE *file = fopen(name, "rb");
    size_t size = file ? fread(bytes, 1, sizeof(bytes), file) : 0;

    if (file)
        fclose(file);
    return memmem(bytes, size, text, strlen(text));
}

static void a_service_key_is_never_stored_or_shown_to_strangers(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record keyless = service_on(sim, "host4", 1), keyed = keyless;

    memcpy(keyed.bytes + 32, "open sesame 123", 16);
    assert_int_equal(
        answer(ask(sim, "host4", SET, SERVICE, BY_IDENTITY | WITH_KEY, keyed), SERVICE_KEY), 0);
    assert_int_equal(answer(ask(sim, "host9", GET, SERVICE, 0, anything), SERVICE_KEY), 0);
    assert_string_equal(ask_trusted(sim, "host9", GET, SERVICE, 0, anything)->records + 32,
                        "open sesame 123");
    assert_int_equal(ask(sim, "host9", SET, SERVICE, BY_IDENTITY, keyless)->status, DENIED);
    assert_int_equal(ask(sim, "host9", SET, SERVICE, BY_IDENTITY | WITH_KEY, keyed)->status, 0);

    sim_kill(sm);
    assert_true(file_holds(sm->db_path, "", "scratch") ||
                file_holds(sm->db_path, "-wal", "scratch"));
    assert_false(file_holds(sm->db_path, "", "sesame") ||
                 file_holds(sm->db_path, "-wal", "sesame"));
}

static int subscribe(struct sim *sim, const char *host, unsigned trap)
{
    return ask(sim, host, SET, INFORM, 0, subscription_to(trap, ANY, 0xffffff))->status;
}

static const char *traps_heard(struct sim *sim, const char *name)
{
    static char text[256];
    struct host *host = fabric_host(sim->fabric, name);
    size_t length = 0;

    sim_settle(sim);
    text[0] = '\0';
    for_each_item (report, &host->reports)
        length += snprintf(text + length, sizeof(text) - length, length ? " %u" : "%u",
                           (unsigned)ib_get(report->notice, NOTICE_TRAP));
    host->reports.n = 0;
    return text;
}

static void subscribers_hear_of_their_own_partitions(void **state)
{
    struct sim *sim = *state;

    small_cluster(sim, NULL,
                  "Default=0x7fff: ALL=limited, SELF=full;\nred=0x10, ipoib: @4=full, @5=full;");
    assert_int_equal(subscribe(sim, "host4", ANY), 0);
    assert_int_equal(subscribe(sim, "host9", ANY), 0);
    assert_int_equal(sim_join(sim, "host5", "ff12:401b:8010::1"), 0);
    assert_string_equal(traps_heard(sim, "host4"), "66");
    host_give_up(fabric_host(sim->fabric, "host5"), "ff12:401b:8010::1");
    fabric_unlink(sim->fabric, "host5", 1);
    const char *heard = traps_heard(sim, "host4");

    assert_true(strcmp(heard, "65 67") == 0 || strcmp(heard, "67 65") == 0);
    fabric_link(sim->fabric, "host5", 1, "leaf2", 2);
    assert_string_equal(traps_heard(sim, "host4"), "64");
    assert_string_equal(traps_heard(sim, "host9"), "");
}

static void a_report_is_repeated_until_the_subscription_ends(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record ending =
        with(with(subscription_to(66, ANY, 0xffffff), AT(23, 1), 0), AT(28, 3), 1);

    assert_int_equal(subscribe(sim, "host4", 66), 0);
    assert_int_equal(subscribe(sim, "host4", 66), 0);
    assert_int_equal(sm->commits, 1);
    assert_int_equal(
        answer(ask(sim, "host9", GET, UMAD_SA_ATTR_INFORM_INFO_REC, 0, anything), AT(50, 5)),
        (uint64_t)66 << 24);
    fabric_host(sim->fabric, "host4")->dead_qpn = 1;
    assert_int_equal(sim_join(sim, "host5", "ff12:401b:ffff::1"), 0);
    sim_run(sim, SECONDS(30));
    assert_string_equal(traps_heard(sim, "host4"), "66 66 66 66");

    assert_int_equal(ask(sim, "host4", SET, INFORM, 0, with(ending, AT(28, 3), 9))->status,
                     INVALID);
    assert_int_equal(ask(sim, "host4", SET, INFORM, 0, ending)->status, 0);
    assert_int_equal(sim_join(sim, "host5", "ff12:401b:ffff::2"), 0);
    assert_string_equal(traps_heard(sim, "host4"), "");
}

static bool note_report_address(void *address, const struct device_port *from,
                                const struct mad *mad)
{
    (void)from;
    if (((const struct umad_hdr *)mad->data)->method == UMAD_METHOD_REPORT)
        *(struct ib_address *)address = mad->address;
    return true;
}

static uint16_t index_of(struct sim *sim, const char *host, unsigned pkey)
{
    const struct device_port *port = fabric_end_port(sim->fabric, host);
    uint16_t index = 0;

    while ((port_pkey(port, index) & IB_PKEY_BASE) != pkey)
        assert_true(++index < port_pkey_capacity(port));
    return index;
}

static void reports_keep_their_partition_under_another_master(void **state)
{
    static const struct {
        const char *partitions;
        unsigned pkey;
    } cases[] = {
        {"Default=0x7fff, ipoib: ALL=full;\na=0x10: @1=full;\nb=0x20: @1=full, @3=full, @4=full;",
         0x20},
        {"Default=0x7fff, ipoib: ALL=full;\na=0x10: @3=full;\nb=0x20: @1=full, @4=full;", 0x7fff},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sim_free(*state);
        struct sim *sim = *state = sim_new(i);
        struct scene scene = scene_new(sim, "lmc 1");
        struct ib_address sent = {0};

        set_partitions(scene.a, cases[i].partitions);
        set_partitions(scene.b, cases[i].partitions);
        sim_start(scene.a);
        sim_start(scene.b);
        sim_settle(sim);
        struct host_request request = {
            .method = SET, .attribute = INFORM, .pkey_index = index_of(sim, "host4", 0x20)};

        fabric_host(sim->fabric, "host4")->sa_lid++;
        assert_int_equal(
            ask_with(sim, "host4", request, subscription_to(66, ANY, 0xffffff))->status, 0);
        sim_kill(scene.a);
        sim_run(sim, SECONDS(5));
        scene_assert_led_by(scene.b);
        sim->fabric->tap = note_report_address;
        sim->fabric->tap_context = &sent;
        assert_int_equal(sim_join(sim, "host5", "ff12:401b:ffff::1"), 0);
        assert_string_equal(traps_heard(sim, "host4"), "66");
        sim->fabric->tap = NULL;
        assert_int_equal(sent.pkey_index, index_of(sim, "host3", cases[i].pkey));
        assert_int_equal(sent.path_bits, 0);
    }
}

static void a_killed_subscriber_does_not_hold_up_its_successor(void **state)
{
    enum { KILLED_QPN = 0x4a, NEW_QPN = 0x4b, EVENTS = 20 };
    struct sim *sim = *state;
    struct host_request request = {.method = SET, .attribute = INFORM};
    unsigned heard = 0;

    small_cluster(sim, NULL, NULL);
    struct host *host = fabric_host(sim->fabric, "host4");

    for (request.qpn = KILLED_QPN; request.qpn <= NEW_QPN; request.qpn++)
        assert_int_equal(
            ask_with(sim, "host4", request, subscription_to(66, ANY, 0xffffff))->status, 0);
    host->dead_qpn = KILLED_QPN;
    for (unsigned i = 1; i <= EVENTS; i++) {
        char mgid[32];

        snprintf(mgid, sizeof(mgid), "ff12:401b:ffff::%x", i);
        host_join(fabric_host(sim->fabric, "host5"), mgid, 1);
    }
    sim_run(sim, SECONDS(5));
    for_each_item (report, &host->reports)
        heard += report->qpn == NEW_QPN;
    assert_int_equal(heard, EVENTS);

    /* One that was only slow hears of what happens next. */
    host->dead_qpn = 0;
    host->reports.n = 0;
    assert_int_equal(sim_join(sim, "host5", "ff12:401b:ffff::99"), 0);
    assert_string_equal(traps_heard(sim, "host4"), "66 66");
}

static void key_violations_go_only_to_the_trusted(void **state)
{
    struct sim *sim = *state;
    struct host *trusted;
    uint8_t details[54];

    small_cluster(sim, NULL, NULL);
    trusted = fabric_host(sim->fabric, "host5");
    assert_int_equal(subscribe(sim, "host4", 256), INVALID);
    assert_int_equal(subscribe(sim, "host4", ANY), 0);
    assert_int_equal(
        ask_trusted(sim, "host5", SET, INFORM, 0, subscription_to(256, ANY, 0xffffff))->status, 0);
    memset(details, 0x55, sizeof(details));
    port_raise_trap(fabric_end_port(sim->fabric, "host9"), 256, details);
    assert_string_equal(traps_heard(sim, "host4"), "");
    assert_int_equal(trusted->reports.n, 1);
    assert_int_equal(ib_get(trusted->reports.items[0].notice, AT(24, 8)), 0);
}

static void limits_hold_until_the_ports_link_drops(void **state)
{
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(
        sim, "max_groups_per_port 2\nmax_services_per_port 2\nmax_subscriptions_per_port 2", NULL);

    for (unsigned i = 0; i < 3; i++) {
        int status = i < 2 ? 0 : NO_RESOURCES;
        struct record group = with(join_of(sim, "host4", "ff12:1:ffff::", 1), AT(15, 1), i);

        assert_int_equal(subscribe(sim, "host4", 64 + i), status);
        assert_int_equal(
            ask(sim, "host4", SET, SERVICE, BY_IDENTITY, service_on(sim, "host4", i))->status,
            status);
        assert_int_equal(ask(sim, "host4", SET, MEMBER, MC_TO_CREATE, group)->status, status);
        sim_restart(sm);
        sim_settle(sim);
    }
    assert_int_equal(sim_logged(sim, "host4/1 has reached max_"), 3);
    port_retrain(fabric_end_port(sim->fabric, "host4"));
    sim_settle(sim);
    assert_int_equal(count(ask(sim, "host9", GET_TABLE, SERVICE, 0, anything)), 0);
    assert_int_equal(count(ask(sim, "host9", GET_TABLE, UMAD_SA_ATTR_INFORM_INFO_REC, 0, anything)),
                     0);
    assert_int_equal(count(ask(sim, "host9", GET_TABLE, MEMBER, 0, anything)), 1);
}

static void an_alias_is_written_to_the_port_and_works_like_its_guid(void **state)
{
    enum { FIRST = AT(16, 8), SECOND = AT(24, 8), THIRD = AT(32, 8), ALIAS = 0xa11a5 };
    struct sim *sim = *state;
    struct sim_sm *sm = small_cluster(sim, NULL, NULL);
    struct record block = record_of(AT(0, 2), fabric_lid(sim->fabric, "host4"));
    struct record asked = with(with(block, FIRST, ALIAS), THIRD, fabric_guid(sim->fabric, "host9"));
    const struct host_reply *reply = ask(sim, "host4", SET, GUIDS, 0xe3, asked);

    assert_int_equal(answer(reply, FIRST), ALIAS);
    assert_int_equal(answer(reply, SECOND) >> 40, 0x001405);
    assert_int_equal(answer(reply, THIRD), 0);
    assert_int_equal(ask(sim, "host4", SET, GUIDS, 0x13, asked)->status, INVALID);
    assert_int_equal(ask(sim, "host9", SET, GUIDS, 0x23, asked)->status, DENIED);
    sim_restart(sm);
    sim_settle(sim);
    assert_memory_equal(port_block(fabric_end_port(sim->fabric, "host4"), TABLE_GUIDS, 0),
                        reply->records + 8, 64);
    struct record path = path_record(fabric_guid(sim->fabric, "host9"), ALIAS);

    assert_int_equal(answer(ask(sim, "host9", GET, PATH, PR_BY_GIDS, path), PR_DGUID), ALIAS);
    assert_int_equal(
        ask(sim, "host4", SET, MEMBER, MC_TO_JOIN, join_record(IPOIB_BROADCAST, ALIAS, 1))->status,
        0);

    assert_int_equal(answer(ask(sim, "host4", DELETE, GUIDS, 0x23, block), FIRST), 0);
    assert_int_equal(ask(sim, "host9", GET, PATH, PR_BY_GIDS, path)->status, NO_RECORDS);
    assert_int_equal(sim_sql_int(sm, "SELECT count(*) FROM mcast_members"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_lease_runs_out_across_a_restart),
        sim_test(a_service_key_is_never_stored_or_shown_to_strangers),
        sim_test(subscribers_hear_of_their_own_partitions),
        sim_test(a_report_is_repeated_until_the_subscription_ends),
        sim_test(reports_keep_their_partition_under_another_master),
        sim_test(a_killed_subscriber_does_not_hold_up_its_successor),
        sim_test(key_violations_go_only_to_the_trusted),
        sim_test(limits_hold_until_the_ports_link_drops),
        sim_test(an_alias_is_written_to_the_port_and_works_like_its_guid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
