/* A series of SA requests, each a sender's byte, a method, an attribute's low byte, a byte of
 * flags, a component mask and a record. Whatever they say, replies are well formed and show no
 * key, a refusal edits nothing but a note, and nothing outlasts its port. */
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/pkey.h"
#include "support/sa_network.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { HEAD_SIZE = 12, STEP_SIZE = HEAD_SIZE + SERVICE_RECORD_SIZE, STEP_MS = 4000 };
enum { TRUSTED = 1, SUBSET_MATCH = 2, REREGISTERING = 4, FAILING_DISK = 8 };

static void ignore_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context;
    (void)level;
    (void)site;
    (void)line;
}

static const struct network *the_network(void)
{
    static struct network *net;

    if (!net) {
        log_set_sink(ignore_line, NULL);
        net = network_new("lmc 1\nmax_groups_per_port 4\nmax_services_per_port 2\n"
                          "max_subscriptions_per_port 2\nconsolidate_ipv6_snm_req TRUE");
        network_tree2(net, 2, 1, 1, 2);
        sa_network_equip(net, 4);
        pkey_sync_partitions(net->subnet, net->config);
        network_route(net);
    }
    return net;
}

static struct sa_request request_of(const struct network *net, const uint8_t *step)
{
    struct record record = {0};

    memcpy(record.bytes, step + HEAD_SIZE, SERVICE_RECORD_SIZE);
    struct sa_request request =
        sa_request_from(network_lid(net, net->hosts.items[step[0] % net->hosts.n]), step[1],
                        step[2], ib_get(step, AT(4, 8)), record);

    request.packet.sm_key[7] = step[3] & TRUSTED;
    request.packet.mad_hdr.attr_mod = step[3] & SUBSET_MATCH ? UINT32_MAX : 0;
    return request;
}

static void check_reply(const struct sa_request *request, const struct sa_reply *reply)
{
    const struct umad_sa_packet *packet = sa_reply_bytes(reply);
    size_t stride = 8 * (size_t)be16toh(packet->attr_offset);

    if (reply->length == 0)
        return;
    assert(packet->mad_hdr.method & UMAD_METHOD_RESP_MASK && !ib_get(packet->sm_key, AT(0, 8)));
    if (packet->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE)
        assert(stride ? (reply->length - SA_HEADER_SIZE) % stride == 0
                      : reply->length == SA_HEADER_SIZE);
    else
        assert(reply->length == IB_MAD_SIZE);
    if (be16toh(packet->mad_hdr.attr_id) != UMAD_SA_ATTR_SERVICE_REC || request->packet.sm_key[7])
        return;
    for (size_t at = SA_HEADER_SIZE; stride && at + stride <= reply->length; at += stride)
        assert(memcmp((const uint8_t *)packet + at + 32, (uint8_t[16]){0}, 16) == 0);
}

static void run_step(const struct network *net, struct subnet *subnet, struct sa_writer *writer,
                     const uint8_t *step, int64_t now_at_ms)
{
    struct sa_request request = request_of(net, step);
    struct port_ref sender = subnet_find_lid(subnet, request.address.lid);
    struct sa_reply reply;

    subnet_edit_port(subnet, sender)->reregistered_at_ms = step[3] & REREGISTERING ? now_at_ms : 0;
    const struct subnet *before = subnet_snapshot(subnet);
    const struct sa_view *view = sa_view_new(NULL, before, net->config, sender);

    if (!sa_is_write(&request.packet.mad_hdr))
        sa_read(view, &request, now_at_ms, (struct sa_pause){0}, &reply);
    else if (step[3] & FAILING_DISK)
        sa_write_nothing_new(writer, before, &request, &reply);
    else
        sa_write(writer, &request, &reply);
    check_reply(&request, &reply);
    assert(!(step[3] & FAILING_DISK) || !subnet_edited(subnet));
    if (reply.packet.mad_hdr.status)
        assert(subnet->groups == before->groups && subnet->services == before->services &&
               subnet->subscriptions == before->subscriptions && subnet->nodes == before->nodes);
    free(reply.table);
    cow_release(view);
    cow_release(before);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct network *net = the_network();
    struct subnet *subnet = subnet_fork(net->subnet);
    struct sa_writer *writer = sa_writer_new();
    int64_t now_at_ms = STEP_MS;

    for (size_t at = 0; at < size; at += STEP_SIZE, now_at_ms += STEP_MS) {
        uint8_t step[STEP_SIZE] = {0};
        struct outbox out = {0};

        memcpy(step, data + at, MIN(size - at, sizeof(step)));
        sa_writer_begin(writer, subnet, net->config, now_at_ms);
        sa_follow_policy(writer);
        sa_expire(writer);
        run_step(net, subnet, writer, step, now_at_ms);
        sa_plan_tables(writer, &out);
        sa_writer_end(writer);
        planning_confirm(subnet, &out, TABLE_MFT);
    }
    sa_writer_begin(writer, subnet, net->config, now_at_ms);
    for (size_t i = 0; i < net->hosts.n; i++)
        sa_port_gone(writer, (struct port_ref){net->hosts.items[i], 1});
    for (size_t i = 0; i < net->switches.n; i++)
        sa_port_gone(writer, (struct port_ref){net->switches.items[i], 0});
    sa_writer_end(writer);
    assert(cow_map_count(subnet->groups) <= 1);
    assert(cow_map_count(subnet->services) + cow_map_count(subnet->subscriptions) == 0);
    sa_writer_free(writer);
    cow_release(subnet);
    return 0;
}
