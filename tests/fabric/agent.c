/* The kernel's MAD layer: transaction ids, timeouts, and who gets what. */
#include "fabric/model.h"

#include <errno.h>
#include <uthash.h>

enum { SA_HEADER_SIZE = 56, RMPP_ACK_MS = 2000, RMPP_RESENDS = 3 };

/* A request that waits for its response, or an RMPP reply for its acknowledgement. */
struct pending {
    uint64_t key;
    struct agent *agent;
    struct timer timer;
    struct ib_address address;
    uint32_t qpn; /* That it left from. */
    struct umad_hdr header;
    struct mad table; /* Our copy of an RMPP reply. */
    unsigned resends_left;
    UT_hash_handle hh;
};

static uint64_t key_of(unsigned mgmt_class, uint64_t tid)
{
    return (uint64_t)mgmt_class << 32 | (uint32_t)tid;
}

static struct pending *find_pending(const struct agent *agent, uint64_t key)
{
    struct pending *pending;

    HASH_FIND(hh, agent->pending, &key, sizeof(key), pending);
    return pending;
}

static void end_pending(struct pending *pending)
{
    timer_stop(clock_of(pending->agent->port), &pending->timer);
    HASH_DEL(pending->agent->pending, pending);
    free((void *)pending->table.data);
    free(pending);
}

static void resend_table(struct pending *pending)
{
    struct device_port *port = pending->agent->port;
    struct packet *packet = packet_new(port->device->fabric, &pending->table);

    packet->awaits_ack = port;
    packet->ack_key = pending->key;
    pending->resends_left--;
    timer_start(clock_of(port), &pending->timer, MILLISECONDS(RMPP_ACK_MS));
    wire_send(port, packet);
}

static void time_out(void *context)
{
    struct pending *pending = context;
    struct agent *agent = pending->agent;

    if (pending->resends_left) {
        resend_table(pending);
        return;
    }
    struct umad_packet data = {.mad_hdr = pending->header};
    struct mad mad = {pending->address, &data, sizeof(data.mad_hdr), .timed_out = true};

    memset(data.data, 0xa5, sizeof(data.data)); /* Only the header comes back. */
    end_pending(pending);
    agent->port->device->fabric->counters.timeouts += agent->watched;
    agent->receive(agent->context, &mad);
}

static struct agent *sm_on(const struct device_port *port)
{
    struct agent *agent = port->agents;

    while (agent && !agent->is_sm)
        agent = agent->next;
    return agent;
}

static void show_is_sm(struct device_port *port)
{
    uint64_t mask = port_get(port, PI_CAP_MASK) & ~(uint64_t)IB_CAP_IS_SM;

    ib_put(port->info, PI_CAP_MASK, mask | (sm_on(port) ? IB_CAP_IS_SM : 0));
    if (!port->device->fabric->closing)
        port_raise_trap(port, UMAD_SM_LOCAL_CHANGES_TRAP, NULL);
}

struct agent *agent_open(struct device_port *port, bool is_sm, agent_receive *receive,
                         void *context)
{
    struct agent *agent = xcalloc(1, sizeof(*agent));

    *agent = (struct agent){.port = port,
                            .id = ++port->device->fabric->agents_made,
                            .is_sm = is_sm,
                            .watched = is_sm,
                            .receive = receive,
                            .context = context};
    LL_PREPEND(port->agents, agent);
    if (is_sm)
        show_is_sm(port);
    return agent;
}

void agent_close(struct agent *agent)
{
    if (!agent)
        return;
    while (agent->pending)
        end_pending(agent->pending);
    LL_DELETE(agent->port->agents, agent);
    if (agent->is_sm)
        show_is_sm(agent->port);
    free(agent);
}

void agent_cancel(struct agent *agent, unsigned mgmt_class, uint32_t tid)
{
    struct pending *pending = find_pending(agent, key_of(mgmt_class, tid));

    if (pending)
        end_pending(pending);
}

static bool is_rmpp(const struct packet *packet)
{
    return packet->header.mgmt_class == UMAD_CLASS_SUBN_ADM &&
           packet->sa.rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE;
}

static const char *directed_route_fault(const struct device_port *port, const struct packet *packet)
{
    const struct umad_smp *smp = &packet->smp;
    bool returning = be16toh(smp->status) & UMAD_SMP_DIRECTION;

    if (packet->mad.address.lid != IB_LID_PERMISSIVE || smp->dr_slid != IB_LID_PERMISSIVE ||
        smp->dr_dlid != IB_LID_PERMISSIVE)
        return "a directed route needs permissive LIDs";
    if (smp->hop_cnt > IB_MAX_HOPS)
        return "more than 63 hops";
    if (returning != mad_is_response(&packet->header))
        return "the direction bit does not suit the method";
    if (smp->hop_ptr != (returning ? smp->hop_cnt + 1 : 0))
        return "wrong hop pointer";
    if (smp->hop_cnt && port->number &&
        (returning ? smp->return_path[smp->hop_cnt] : smp->initial_path[1]) != port->number)
        return "the route does not start at the port that was opened";
    return NULL;
}

static const char *sa_fault(const struct packet *packet)
{
    unsigned method = packet->header.method;
    bool is_table =
        method == UMAD_SA_METHOD_GET_TABLE_RESP || method == UMAD_SA_METHOD_GET_MULTI_RESP;
    size_t stride = be16toh(packet->sa.attr_offset) * (size_t)8, length = packet->mad.length;

    if (is_rmpp(packet) && !is_table)
        return "the kernel's SA client cannot read RMPP";
    if (is_table && !packet->header.status && !is_rmpp(packet))
        return "a table must be sent as RMPP";
    if (is_rmpp(packet) && (length < SA_HEADER_SIZE || (stride ? (length - SA_HEADER_SIZE) % stride
                                                               : length - SA_HEADER_SIZE)))
        return "the length is not that of whole records";
    if (packet->header.method != UMAD_SA_METHOD_GET_TABLE &&
        ib_get(packet->sa.sm_key, IB_FIELD(0, 64)))
        return "the SA sent a key";
    return NULL;
}

static const char *send_fault(const struct agent *agent, const struct packet *packet,
                              int timeout_ms)
{
    const struct umad_hdr *header = &packet->header;
    const struct ib_address *address = &packet->mad.address;
    bool is_smp = mad_is_smp(header), is_sa = header->mgmt_class == UMAD_CLASS_SUBN_ADM;
    bool is_pma = header->mgmt_class == UMAD_CLASS_PERF_MGMT;

    if (!is_smp && !is_sa && !is_pma && header->mgmt_class != UMAD_CLASS_CONG_MGMT)
        return "no agent has this class";
    if (packet->mad.length < sizeof(*header) ||
        (packet->mad.length > IB_MAD_SIZE && !is_rmpp(packet)))
        return "wrong length";
    if (mad_is_response(header) ? timeout_ms != 0
                                : timeout_ms <= 0 && header->method != UMAD_METHOD_TRAP)
        return "a request needs a timeout, and a response none";
    if (!mad_is_response(header) &&
        (header->base_version != 1 || header->class_version != (is_smp || is_pma ? 1 : 2)))
        return "wrong version";
    if (!mad_is_response(header) &&
        find_pending(agent, key_of(header->mgmt_class, be64toh(header->tid))))
        return "the transaction id is in use";
    if (is_smp != (address->qpn == 0))
        return "wrong QP";
    if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        return directed_route_fault(agent->port, packet);
    if (address->lid == 0 || address->lid > IB_LID_UNICAST_LAST)
        return "not a unicast LID";
    if (address->pkey_index >= port_pkey_capacity(agent->port))
        return "no such P_Key index";
    return is_sa ? sa_fault(packet) : NULL;
}

static void count(struct fabric_counters *counters, const struct umad_hdr *header)
{
    unsigned attribute = be16toh(header->attr_id), index = MIN(attribute, (unsigned)COUNTED_OTHER);
    bool in_total = attribute != UMAD_SM_ATTR_SM_INFO;

    if (header->mgmt_class == UMAD_CLASS_CONG_MGMT)
        index = MIN(COUNTED_CC(attribute), COUNTED_PMA(0) - 1u);
    if (header->mgmt_class == UMAD_CLASS_PERF_MGMT)
        index = MIN(COUNTED_PMA(attribute), COUNTED_ATTRIBUTES - 1u);
    if (header->method == UMAD_METHOD_GET) {
        counters->gets[index]++;
        counters->all_gets += in_total;
    } else if (header->method == UMAD_METHOD_SET) {
        counters->sets[index]++;
        counters->all_sets += in_total;
    } else if (header->method == UMAD_METHOD_TRAP_REPRESS) {
        counters->represses++;
    }
}

static struct pending *await(struct agent *agent, const struct packet *packet, uint64_t key,
                             int timeout_ms)
{
    struct pending *pending = xcalloc(1, sizeof(*pending));

    pending->key = key;
    pending->agent = agent;
    pending->timer = (struct timer){.fire = time_out, .context = pending};
    pending->address = packet->mad.address;
    pending->header = packet->header;
    pending->qpn = packet->source_qpn;
    HASH_ADD(hh, agent->pending, key, sizeof(pending->key), pending);
    timer_start(clock_of(agent->port), &pending->timer, MILLISECONDS(timeout_ms));
    return pending;
}

/* False if the same reply is still on its way, as when a client has asked again meanwhile. */
static bool await_ack(struct agent *agent, struct packet *packet)
{
    size_t length = packet->mad.length;

    packet->awaits_ack = agent->port;
    packet->ack_key = hash_bytes(packet->mad.address.lid, &packet->header.tid, 8) | UINT64_C(1)
                                                                                        << 63;
    if (find_pending(agent, packet->ack_key))
        return false;
    struct pending *pending = await(agent, packet, packet->ack_key, RMPP_ACK_MS);

    pending->table = packet->mad;
    pending->table.data = memcpy(xcalloc(1, length), packet->mad.data, length);
    pending->resends_left = RMPP_RESENDS;
    return true;
}

int agent_send(struct agent *agent, struct packet *packet, int timeout_ms)
{
    struct fabric *fabric = agent->port->device->fabric;
    struct umad_hdr *header = &packet->header;
    const char *fault = agent->watched ? send_fault(agent, packet, timeout_ms) : NULL;

    if (fault) {
        violation(agent->port, VIOLATION_SEND, "class 0x%02x method 0x%02x attribute 0x%04x: %s",
                  header->mgmt_class, header->method, be16toh(header->attr_id), fault);
        packet_free(fabric, packet);
        return -EINVAL;
    }
    if (!is_rmpp(packet))
        packet->mad.length = IB_MAD_SIZE;
    if (!mad_is_response(header)) {
        header->tid = htobe64((uint64_t)agent->id << 32 | (uint32_t)be64toh(header->tid));
        if (timeout_ms > 0)
            await(agent, packet, key_of(header->mgmt_class, be64toh(header->tid)), timeout_ms);
    }
    if (agent->watched)
        count(&fabric->counters, header);
    bool lost = agent->watched && fabric->tap &&
                !fabric->tap(fabric->tap_context, agent->port, &packet->mad);
    bool refused = !lost && is_rmpp(packet) && !await_ack(agent, packet);

    if (lost || refused)
        packet_free(fabric, packet);
    else
        wire_send(agent->port, packet);
    return refused ? -EINVAL : 0;
}

static int send_mad(void *context, const struct mad *mad, int timeout_ms)
{
    struct agent *agent = context;

    return agent_send(agent, packet_new(agent->port->device->fabric, mad), timeout_ms);
}

struct transport agent_transport(struct agent *agent)
{
    return (struct transport){send_mad, agent};
}

static void acknowledge(const struct packet *table)
{
    for (struct agent *sender = table->awaits_ack->agents; sender; sender = sender->next) {
        struct pending *pending = find_pending(sender, table->ack_key);

        if (pending)
            end_pending(pending);
    }
}

/* The agent that waits for this response, and then waits no more. */
static struct agent *match_response(const struct device_port *end, const struct packet *packet)
{
    uint64_t tid = be64toh(packet->header.tid);
    const struct ib_address *from = &packet->mad.address;
    struct agent *agent;

    LL_SEARCH_SCALAR(end->agents, agent, id, tid >> 32);
    struct pending *pending =
        agent ? find_pending(agent, key_of(packet->header.mgmt_class, tid)) : NULL;

    if (!pending || pending->address.has_grh != from->has_grh ||
        (!mad_is_smp(&packet->header) &&
         (pending->address.lid != from->lid || pending->qpn != packet->destination_qpn)))
        return NULL;
    end_pending(pending);
    if (packet->awaits_ack)
        acknowledge(packet);
    return agent;
}

/* As src/mad/umad.c registers. */
static bool sm_claims(const struct umad_hdr *header)
{
    unsigned method = header->method;

    if (header->class_version != (mad_is_smp(header) ? 1 : 2))
        return false;
    return method == UMAD_METHOD_GET || method == UMAD_METHOD_SET ||
           (mad_is_smp(header)
                ? method == UMAD_METHOD_TRAP
                : method >= UMAD_SA_METHOD_GET_TABLE && method <= UMAD_SA_METHOD_DELETE);
}

static struct agent *match_request(const struct device_port *end, const struct umad_hdr *header)
{
    if (header->method == UMAD_METHOD_REPORT)
        return end->host ? end->host->agent : NULL;
    return sm_claims(header) ? sm_on(end) : NULL;
}

void kernel_receive(struct packet *packet)
{
    struct device_port *end = end_port_of(packet->entry);
    unsigned method = packet->header.method;

    if (end->driver) {
        end->driver(packet);
        packet_free(end->device->fabric, packet);
        return;
    }
    struct agent *agent = mad_is_response(&packet->header) ? match_response(end, packet)
                                                           : match_request(end, &packet->header);

    if (!agent && (method == UMAD_METHOD_GET || method == UMAD_METHOD_SET)) {
        wire_answer(packet, UNSUPPORTED);
        return;
    }
    if (agent)
        agent->receive(agent->context, &packet->mad);
    packet_free(end->device->fabric, packet);
}
