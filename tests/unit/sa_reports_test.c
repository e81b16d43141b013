/* Reports when every host subscribes. What they cost is measured by sa_bench. */
#include "sqlsm/base/log.h"
#include "sqlsm/sa/report.h"
#include "support/sa_network.h"

enum { RADIX = 20, BACKLOG = 1 << 18 };

struct scene {
    struct network *net;
    struct sa_writer *writer;
    struct sa_reporter *reporter;
    const struct sa_view *view;
    struct umad_packet last_sent;
    size_t n_lines;
};

static int keep_mad(void *context, const struct mad *mad, int timeout_ms)
{
    (void)timeout_ms;
    memcpy(&((struct scene *)context)->last_sent, mad->data, IB_MAD_SIZE);
    return 0;
}

static void count_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)level, (void)site, (void)line;
    ((struct scene *)context)->n_lines++;
}

static void subscribe(struct scene *scene, size_t n_hosts, unsigned trap)
{
    struct network *net = scene->net;

    sa_writer_begin(scene->writer, net->subnet, net->config, 0);
    for (size_t i = 0; i < n_hosts; i++) {
        struct sa_request request =
            sa_request_from(network_lid(net, net->hosts.items[i]), SET, UMAD_ATTR_INFORM_INFO, 0,
                            subscription_to(trap, 0xffff, 0xffffff));
        struct sa_reply reply;

        sa_write(scene->writer, &request, &reply);
        assert_int_equal(reply.packet.mad_hdr.status, 0);
    }
    sa_writer_end(scene->writer);
    const struct subnet *snapshot = subnet_snapshot(net->subnet);

    cow_replace(&scene->view, sa_view_new(scene->view, snapshot, net->config,
                                          (struct port_ref){net->switches.items[0], 0}));
    cow_release(snapshot);
}

/* Every host runs srp_daemon. */
static int set_up(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof(*scene));

    scene->net = network_new(NULL);
    scene->writer = sa_writer_new();
    scene->reporter = sa_reporter_new(0, &(struct transport){.send = keep_mad, .context = scene});
    network_tree3(scene->net, RADIX);
    sa_network_equip(scene->net, 1024);
    subscribe(scene, scene->net->hosts.n, 64);
    subscribe(scene, scene->net->hosts.n, 144);
    log_set_sink(count_line, scene);
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;

    log_set_sink(NULL, NULL);
    sa_reporter_free(scene->reporter);
    cow_release(scene->view);
    sa_writer_free(scene->writer);
    network_free(scene->net);
    free(scene);
    return 0;
}

static size_t waiting(const struct scene *scene)
{
    return scheduler_load(sa_reporter_scheduler(scene->reporter));
}

static void announce_groups(struct scene *scene, size_t n)
{
    struct sa_group_event event = {.mgid = {0xff, 0x12}, .pkey = 0xffff, .created = true};

    while (n-- > 0)
        sa_report_group(scene->reporter, scene->view, &event);
}

static void announce_hosts(struct scene *scene, size_t n)
{
    const struct node *host = subnet_node(scene->view->subnet, scene->net->hosts.items[0]);

    while (n-- > 0)
        sa_report_port(scene->reporter, scene->view, &host->ports[1], true);
}

static void an_event_is_not_reported_to_those_who_subscribe_to_others(void **state)
{
    struct scene *scene = *state;
    size_t before = scene->net->hosts.n;

    announce_hosts(scene, 1);
    assert_int_equal(waiting(scene), before);
    announce_groups(scene, 100);
    assert_int_equal(waiting(scene), before);
    subscribe(scene, 1, 66);
    announce_groups(scene, 1);
    assert_int_equal(waiting(scene), before + 1);
}

static void a_full_backlog_drops_reports_until_there_is_room(void **state)
{
    struct scene *scene = *state;
    struct scheduler *scheduler = sa_reporter_scheduler(scene->reporter);

    announce_hosts(scene, BACKLOG / scene->net->hosts.n + 100);
    assert_int_equal(waiting(scene), BACKLOG);
    assert_in_range(scene->n_lines, 1, 2);

    scheduler_step(scheduler, 0);
    scene->last_sent.mad_hdr.method |= UMAD_METHOD_RESP_MASK;
    scheduler_receive(scheduler, &(struct mad){.data = &scene->last_sent, .length = IB_MAD_SIZE},
                      0);
    assert_int_equal(waiting(scene), BACKLOG - 1);
    announce_hosts(scene, 1);
    assert_int_equal(waiting(scene), BACKLOG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_event_is_not_reported_to_those_who_subscribe_to_others,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_backlog_drops_reports_until_there_is_room, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
