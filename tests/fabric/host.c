#include "fabric/model.h"

#include <arpa/inet.h>
#include <infiniband/umad_sa_mcm.h>
#include <stdio.h>

enum { SA_DATA = offsetof(struct umad_sa_packet, data), LEAVE_ATTEMPTS = 4, REPEATS = 10 };
enum { MASK_LEAVE = 0x10003, MASK_BROADCAST = 0x10083, MASK_CREATE = 0x173f7 };
enum { MASK_PATH = 0x140c, MASK_PATH_PKEY = 0x2000, PATH_SIZE = 64 };
enum { PATH_DGID = 8, PATH_SGID = 24, PATH_COUNT = 49, PATH_PKEY = IB_FIELD(400, 16) };
#define FIRST_PAUSE_US SECONDS(1)
#define LONGEST_PAUSE_US SECONDS(16)
#define SA_WELL_KNOWN_GUID UINT64_C(0x0200000000000002)

struct call {
    struct call *next;
    uint32_t tid;
    struct host_request request; /* Its record is in `sa`. */
    struct ib_address address;
    struct umad_sa_packet sa;
    struct host_reply *reply; /* Either this or the next. */
    struct host_group *group;
};

static void transmit(struct host *host, const struct call *call)
{
    struct mad mad = {call->address, &call->sa, sizeof(call->sa), false};
    struct packet *packet = packet_new(host->port->device->fabric, &mad);

    packet->source_qpn = MAX(call->request.qpn, 1);
    agent_send(host->agent, packet,
               call->request.timeout_ms ? (int)call->request.timeout_ms : 1000);
}

static struct call *start_call(struct host *host, const struct host_request *request)
{
    struct call *call = xcalloc(1, sizeof(*call));
    int default_index = MAX(port_match_pkey(host->port, 0xffff), 0);

    call->tid = ++host->next_tid;
    call->request = *request;
    call->address = (struct ib_address){
        .lid = host->sa_lid,
        .pkey_index = request->pkey_index ? request->pkey_index : default_index,
        .qpn = 1,
        .sl = port_get(host->port, PI_SM_SL),
        .path_bits = request->path_bits,
        .has_grh = request->grh,
    };
    if (request->grh) {
        port_gid(host->port, call->address.gid);
        ib_put(call->address.gid, IB_FIELD(64, 64), SA_WELL_KNOWN_GUID);
    }
    call->sa.mad_hdr = (struct umad_hdr){
        .base_version = 1,
        .mgmt_class = UMAD_CLASS_SUBN_ADM,
        .class_version = request->class_version ? request->class_version : UMAD_SA_CLASS_VERSION,
        .method = request->method,
        .tid = htobe64(call->tid),
        .attr_id = htobe16(request->attribute),
        .attr_mod = htobe32(request->modifier),
    };
    ib_put(call->sa.sm_key, IB_FIELD(0, 64), request->sa_key);
    call->sa.comp_mask = htobe64(request->mask);
    if (request->record)
        memcpy(call->sa.data, request->record, MIN(request->size, sizeof(call->sa.data)));
    LL_PREPEND(host->calls, call);
    transmit(host, call);
    return call;
}

static void end_call(struct host *host, struct call *call)
{
    agent_cancel(host->agent, UMAD_CLASS_SUBN_ADM, call->tid);
    LL_DELETE(host->calls, call);
    free(call);
}

const struct host_reply *host_ask(struct host *host, const struct host_request *request)
{
    struct host_reply *reply = xcalloc(1, sizeof(*reply));

    reply->status = HOST_NO_ANSWER;
    reply->asked_us = clock_of(host->port)->now_us;
    array_push(&host->replies, reply);
    start_call(host, request)->reply = reply;
    return reply;
}

const struct host_reply *host_ask_path(struct host *host, const struct device_port *to,
                                       unsigned pkey)
{
    uint8_t record[PATH_SIZE] = {[PATH_COUNT] = 1};

    port_gid(to, record + PATH_DGID);
    port_gid(host->port, record + PATH_SGID);
    ib_put(record, PATH_PKEY, pkey);
    return host_ask(host, &(struct host_request){.method = UMAD_METHOD_GET,
                                                 .attribute = UMAD_SA_ATTR_PATH_REC,
                                                 .mask = MASK_PATH | (pkey ? MASK_PATH_PKEY : 0),
                                                 .record = record,
                                                 .size = sizeof(record),
                                                 .timeout_ms = 1000 / REPEATS,
                                                 .retries = REPEATS});
}

static void fill_reply(struct host_reply *reply, const struct mad *mad)
{
    const struct umad_sa_packet *sa = mad->data;

    reply->status = be16toh(sa->mad_hdr.status);
    reply->length = mad->length;
    reply->mad = memcpy(xcalloc(1, MAX(mad->length, IB_MAD_SIZE)), sa, mad->length);
    reply->records = reply->mad + SA_DATA;
    reply->stride = be16toh(sa->attr_offset) * (size_t)8;
    if (!(sa->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE))
        reply->n_records = reply->status == 0;
    else if (reply->stride)
        reply->n_records = (mad->length - SA_DATA) / reply->stride;
}

static struct host_group *find_group(const struct host *host, const uint8_t *mgid)
{
    for_each_item (group, &host->groups)
        if (memcmp((*group)->mgid, mgid, IB_GID_SIZE) == 0)
            return *group;
    return NULL;
}

/* Fills in what a join says of the group, and returns the component mask. */
static uint64_t describe_group(const struct host_group *group,
                               struct umad_sa_mcmember_record *record)
{
    uint8_t mgid[IB_GID_SIZE];

    inet_pton(AF_INET6, IPOIB_BROADCAST, mgid);
    memcpy(mgid + 4, group->mgid + 4, 2);
    const struct host_group *broadcast = find_group(group->host, mgid);

    memcpy(&record->pkey, group->mgid + 4, 2);
    if (broadcast == group)
        return MASK_BROADCAST;
    if (broadcast && broadcast->joins) {
        memcpy(record, broadcast->record, sizeof(*record));
        record->mlid = 0;
    } else {
        record->qkey = htobe32(0x0b1b);
        record->mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, 4);
        record->rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, 3);
    }
    return MASK_CREATE;
}

/* Sends the group's next leave or join, if one is due. */
static void advance(void *context)
{
    struct host_group *group = context;
    struct host *host = group->host;
    struct umad_sa_mcmember_record record = {0};
    bool leaving = group->leaves_left > 0;

    if (group->busy || !port_is_active(host->port) ||
        (!leaving && (!group->wanted || group->joined || group->pause.place)))
        return;
    uint64_t mask = describe_group(group, &record);

    memcpy(record.mgid, group->mgid, IB_GID_SIZE);
    port_gid(host->port, record.portgid);
    record.scope_state = umad_sa_mcm_set_scope_state(group->mgid[1] & 15, group->join_state);
    group->busy = true;
    start_call(host,
               &(struct host_request){.method = leaving ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET,
                                      .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
                                      .mask = leaving ? MASK_LEAVE : mask,
                                      .record = &record,
                                      .size = sizeof(record),
                                      .timeout_ms = 3000 / REPEATS,
                                      .retries = REPEATS})
        ->group = group;
}

static void group_answered(struct host_group *group, bool was_leave, const struct mad *mad)
{
    const struct umad_sa_packet *sa = mad->data;

    group->busy = false;
    group->status = mad->timed_out ? HOST_NO_ANSWER : be16toh(sa->mad_hdr.status);
    if (was_leave) {
        group->leaves_left = group->status ? group->leaves_left - 1 : 0;
    } else if (group->status == 0) {
        memcpy(group->record, sa->data, sizeof(group->record));
        group->mlid =
            ib_get(sa->data + offsetof(struct umad_sa_mcmember_record, mlid), IB_FIELD(0, 16));
        group->joined = group->wanted && !group->leaves_left;
        group->joins++;
        group->pause_us = 0;
    } else {
        group->pause_us = MIN(MAX(2 * group->pause_us, FIRST_PAUSE_US), LONGEST_PAUSE_US);
        timer_start(clock_of(group->host->port), &group->pause, group->pause_us);
    }
    advance(group);
}

static void take_report(struct host *host, const struct packet *packet)
{
    struct host_report report = {.qpn = packet->destination_qpn};

    memcpy(report.notice, packet->sa.data, sizeof(report.notice));
    array_push(&host->reports, report);
    if (report.qpn == host->dead_qpn)
        return;
    struct packet *response = packet_new(host->port->device->fabric, &packet->mad);

    response->header.method = UMAD_METHOD_REPORT_RESP;
    response->source_qpn = report.qpn;
    agent_send(host->agent, response, 0);
}

static void receive(void *context, const struct mad *mad)
{
    struct host *host = context;
    const struct umad_hdr *header = mad->data;
    struct call *call;

    if (header->method == UMAD_METHOD_REPORT) {
        take_report(host, (const struct packet *)mad);
        return;
    }
    LL_SEARCH_SCALAR(host->calls, call, tid, (uint32_t)be64toh(header->tid));
    if (mad->timed_out && call->request.retries) {
        call->request.retries--;
        transmit(host, call);
        return;
    }
    struct call ended = *call;

    end_call(host, call);
    if (ended.group) {
        group_answered(ended.group, ended.request.method == UMAD_SA_METHOD_DELETE, mad);
        return;
    }
    ended.reply->done = true;
    ended.reply->answered_us = clock_of(host->port)->now_us;
    if (!mad->timed_out)
        fill_reply(ended.reply, mad);
}

void host_notice(struct host *host, enum host_event event)
{
    struct call *call, *next;

    if (!host)
        return;
    if (event != HOST_PORT_DOWN)
        host->sa_lid = port_get(host->port, PI_SM_LID);
    LL_FOREACH_SAFE (host->calls, call, next) {
        if (call->group)
            end_call(host, call);
    }
    for_each_item (item, &host->groups) {
        struct host_group *group = *item;

        if (event == HOST_PORT_DOWN)
            group->leaves_left = 0;
        else if (group->joined && host->leaves_first)
            group->leaves_left = LEAVE_ATTEMPTS;
        group->joined = group->busy = false;
        group->pause_us = 0;
        timer_stop(clock_of(host->port), &group->pause);
        advance(group);
    }
}

static struct host_group *group_named(struct host *host, const char *text)
{
    uint8_t mgid[IB_GID_SIZE];

    if (inet_pton(AF_INET6, text, mgid) != 1) {
        fprintf(stderr, "device model: %s is not a GID\n", text);
        abort();
    }
    struct host_group *group = find_group(host, mgid);

    if (!group) {
        group = xcalloc(1, sizeof(*group));
        memcpy(group->mgid, mgid, sizeof(mgid));
        group->host = host;
        group->join_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER;
        group->pause = (struct timer){.fire = advance, .context = group};
        array_push(&host->groups, group);
    }
    return group;
}

const struct host_group *host_join(struct host *host, const char *mgid, unsigned join_state)
{
    struct host_group *group = group_named(host, mgid);

    group->join_state = join_state | (group->joined ? group->join_state : 0);
    group->wanted = true;
    group->joined = false;
    timer_stop(clock_of(host->port), &group->pause);
    advance(group);
    return group;
}

const struct host_group *host_leave(struct host *host, const char *mgid)
{
    struct host_group *group = group_named(host, mgid);

    group->wanted = group->joined = false;
    group->leaves_left = LEAVE_ATTEMPTS;
    advance(group);
    return group;
}

void host_give_up(struct host *host, const char *mgid)
{
    group_named(host, mgid)->wanted = false;
}

bool host_is_waiting(const struct host *host)
{
    for_each_item (group, &host->groups)
        if ((*group)->wanted && (*group)->pause.place && (*group)->status == HOST_NO_ANSWER)
            return true;
    return host->calls != NULL;
}

bool host_is_member(const struct host_group *group)
{
    uint64_t pkey =
        ib_get(group->record + offsetof(struct umad_sa_mcmember_record, pkey), IB_FIELD(0, 16));

    return group->joined && port_match_pkey(group->host->port, pkey | IB_PKEY_FULL) >= 0;
}

static void host_free(void *context)
{
    struct host *host = context;

    while (host->calls)
        end_call(host, host->calls);
    for_each_item (group, &host->groups)
        free(*group);
    for_each_item (reply, &host->replies) {
        free((*reply)->mad);
        free(*reply);
    }
    array_free(&host->groups);
    array_free(&host->replies);
    array_free(&host->reports);
    free(host);
}

struct host *host_on(struct device_port *port)
{
    if (!port->host) {
        port->host = xcalloc(1, sizeof(*port->host));
        port->host->port = port;
        port->host->sa_lid = port_get(port, PI_SM_LID);
        port->host->agent = agent_open(port, false, receive, port->host);
        port->host->agent->orphaned = host_free;
    }
    return port->host;
}

struct host *fabric_host(const struct fabric *fabric, const char *name)
{
    return host_on(fabric_end_port(fabric, name));
}
