/* From a request to its reply: trust, dispatch, matching and the reply's header. */
#include "query.h"

#include "sqlsm/base/log.h"

#include <endian.h>
#include <string.h>

/* A unit of work is about one record looked at. The limit is a few tenths of a second. */
enum { WORK_BETWEEN_PAUSES = 2048, WORK_LIMIT = 16 << 20 };

static const struct record_type *const record_types[] = {
    &path_record_type,      &member_record_type,    &class_port_info_type,    &node_record_type,
    &port_info_record_type, &link_record_type,      &switch_info_record_type, &sm_info_record_type,
    &lft_record_type,       &mft_record_type,       &pkey_record_type,        &sl2vl_record_type,
    &vlarb_record_type,     &guid_record_type,      &service_record_type,     &inform_info_type,
    &inform_record_type,    &multipath_record_type,
};

bool sa_is_write(const struct umad_hdr *request)
{
    return request->method == UMAD_METHOD_SET || request->method == UMAD_SA_METHOD_DELETE;
}

bool sa_port_is_up(const struct node *node, unsigned end_port)
{
    return node_port_present(node, end_port) && node->ports[end_port].lid;
}

static struct port_ref if_up(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);

    return node && sa_port_is_up(node, ref.port) ? ref : (struct port_ref){0};
}

struct port_ref sa_port_at_lid(const struct subnet *subnet, unsigned lid)
{
    return if_up(subnet, subnet_find_lid(subnet, lid));
}

bool sa_prefix_is_ours(const struct subnet *subnet, const uint8_t *gid)
{
    uint64_t prefix = ib_get(gid, GID_PREFIX);

    return prefix == subnet->prefix || prefix == LINK_LOCAL_PREFIX;
}

struct port_ref sa_port_at_gid(const struct subnet *subnet, const uint8_t *gid)
{
    if (!sa_prefix_is_ours(subnet, gid))
        return (struct port_ref){0};
    return if_up(subnet, subnet_find_port(subnet, ib_get(gid, GID_GUID)));
}

void sa_put_gid(uint8_t *gid, const struct subnet *subnet, uint64_t guid)
{
    uint64_t halves[] = {htobe64(subnet->prefix), htobe64(guid)};

    memcpy(gid, halves, sizeof(halves));
}

bool query_sees_port(const struct query *query, struct port_ref end_port)
{
    const struct port *port = subnet_port(query->subnet, end_port);

    return port_ref_equal(query->requester, end_port) ||
           (port && ports_share_a_key(subnet_port(query->subnet, query->requester), port));
}

bool query_holds_pkey(const struct query *query, uint16_t pkey)
{
    return port_membership(subnet_port(query->subnet, query->requester), pkey) != MEMBER_NONE;
}

bool query_spend(struct query *query, size_t units)
{
    bool pause = (query->work + units) / WORK_BETWEEN_PAUSES != query->work / WORK_BETWEEN_PAUSES;

    query->work += units;
    if (!pause || query->stopped)
        return !query->stopped;
    if (query->work > WORK_LIMIT)
        query->stopped = SA_NO_RESOURCES;
    else if (query->pause.carry_on && !query->pause.carry_on(query->pause.context))
        query->stopped = SA_NO_REPLY;
    return !query->stopped;
}

static void select_compared_bits(struct query *query)
{
    uint64_t components = query->mask & ~query->type->unmatched;
    unsigned bit = 0;

    memset(query->compared, 0, query->type->size);
    for (const uint16_t *width = query->type->widths; *width; bit += *width++, components >>= 1)
        for (unsigned i = bit; components & 1 && i < bit + *width; i++)
            query->compared[i / 8] |= 0x80 >> i % 8;
}

bool query_matches(const struct query *query, const void *record)
{
    for (size_t at = 0; at < query->type->size; at += sizeof(uint64_t)) {
        uint64_t offered, asked, compared;

        memcpy(&offered, (const uint8_t *)record + at, sizeof(offered));
        memcpy(&asked, query->record + at, sizeof(asked));
        memcpy(&compared, query->compared + at, sizeof(compared));
        if ((offered ^ asked) & compared)
            return false;
    }
    return true;
}

void query_add(struct query *query, const void *record)
{
    struct sa_reply *reply = query->reply;
    size_t size = query->type->size, used = query->n_records * size;

    if (!query->stopped && query->n_records && !query->is_table)
        query->stopped = SA_TOO_MANY_RECORDS;
    if (!query->stopped && SA_HEADER_SIZE + used + size > SA_MAX_REPLY_SIZE)
        query->stopped = SA_NO_RESOURCES;
    if (query->stopped)
        return;
    if (used + size > query->capacity) {
        bool first = !reply->table;

        query->capacity = MIN(query->capacity * 4, SA_MAX_REPLY_SIZE);
        reply->table = xrealloc(reply->table, SA_HEADER_SIZE + query->capacity);
        if (first)
            memcpy(reply->table + SA_HEADER_SIZE, reply->packet.data, used);
    }
    memcpy((reply->table ? reply->table + SA_HEADER_SIZE : reply->packet.data) + used, record,
           size);
    query->n_records++;
}

void query_offer(struct query *query, const void *record)
{
    if (query_spend(query, 1) && query_matches(query, record))
        query_add(query, record);
}

enum sa_status query_each_end_port(struct query *query, end_port_visitor *visit)
{
    if (query_has(query, COMPONENT(0))) {
        struct port_ref ref = sa_port_at_lid(query->subnet, ib_get(query->record, RECORD_LID));

        if (ref.node && query_sees_port(query, ref))
            visit(query, subnet_node(query->subnet, ref.node), ref.port);
        return SA_OK;
    }
    for_each_node (node, query->subnet) {
        unsigned last = node->type == IB_SWITCH ? 0 : node->n_ports;

        for (unsigned number = node->type != IB_SWITCH; number <= last; number++)
            if (sa_port_is_up(node, number) &&
                query_sees_port(query, (struct port_ref){node->id, (uint8_t)number}))
                visit(query, node, number);
        if (!query_spend(query, 2))
            break;
    }
    return SA_OK;
}

/* Any of our ports' LIDs will do: a port that asks has proved that it is there. */
static bool identify_requester(struct query *query)
{
    uint64_t key = ib_get(query->request->packet.sm_key, IB_FIELD(0, 64));

    query->requester = subnet_find_lid(query->subnet, query->request->address.lid);
    query->trusted = key != 0;
    if (!query->requester.node) {
        log_verbose("dropped an SA request from LID %u, which no port has",
                    query->request->address.lid);
        return false;
    }
    if (key != 0 && key != query->config->options.sa_key) {
        log_warn("port %s sent an SA request with a wrong SA_Key, which was dropped; give its "
                 "tools the value of sa_key, or none",
                 port_label(query->subnet, query->requester).text);
        return false;
    }
    return true;
}

static enum sa_status find_handler(const struct query *query, record_handler **handler)
{
    const struct record_type *type = query->type;

    switch (query->request->packet.mad_hdr.method) {
    case UMAD_METHOD_GET:
        *handler = type->get;
        break;
    case UMAD_SA_METHOD_GET_TABLE:
        *handler = type->get_only ? NULL : type->get;
        break;
    case UMAD_SA_METHOD_GET_MULTI:
        *handler = type->get_multi;
        break;
    case UMAD_METHOD_SET:
        *handler = type->set;
        break;
    case UMAD_SA_METHOD_DELETE:
        *handler = type->delete;
        break;
    case UMAD_SA_METHOD_GET_TRACE_TABLE:
        return SA_BAD_ATTRIBUTE;
    default:
        return SA_BAD_METHOD;
    }
    return *handler ? SA_OK : SA_BAD_ATTRIBUTE;
}

static enum sa_status dispatch(struct query *query)
{
    static const struct record_type unknown;
    const struct umad_hdr *header = &query->request->packet.mad_hdr;
    record_handler *handler = NULL;

    query->type = &unknown;
    if (header->method & UMAD_METHOD_RESP_MASK || !identify_requester(query))
        return SA_NO_REPLY;
    if (header->base_version != UMAD_BASE_VERSION || header->class_version != UMAD_SA_CLASS_VERSION)
        return SA_BAD_VERSION;
    for (size_t i = 0; query->type == &unknown && i < COUNT_OF(record_types); i++)
        if (record_types[i]->attribute == be16toh(header->attr_id))
            query->type = record_types[i];
    enum sa_status status = find_handler(query, &handler);

    if (status)
        return status;
    if (query->type->widths)
        select_compared_bits(query);
    status = handler(query);
    if (status || query->stopped)
        return status ? status : query->stopped;
    return query->n_records || query->is_table ? SA_OK : SA_NO_RECORDS;
}

/* An error is one plain MAD that echoes the request. Only a table travels by RMPP. */
static void finish_reply(const struct query *query, enum sa_status status)
{
    const struct umad_sa_packet *request = &query->request->packet;
    struct sa_reply *reply = query->reply;
    struct umad_sa_packet *packet = &reply->packet;
    uint8_t method = request->mad_hdr.method;

    packet->mad_hdr = request->mad_hdr;
    packet->mad_hdr.method =
        (method == UMAD_METHOD_SET ? UMAD_METHOD_GET : method) | UMAD_METHOD_RESP_MASK;
    packet->mad_hdr.status = htobe16(status);
    packet->comp_mask = request->comp_mask;
    reply->length = status == SA_NO_REPLY ? 0 : sizeof(*packet);
    if (status != SA_OK) {
        free(reply->table);
        reply->table = NULL;
        memcpy(packet->data, request->data, sizeof(packet->data));
        return;
    }
    packet->attr_offset = htobe16(query->n_records ? query->type->size / 8 : 0);
    if (method == UMAD_SA_METHOD_GET_MULTI)
        packet->mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
    if (query->is_table) {
        packet->rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
        packet->rmpp_hdr.rmpp_type = 1; /* Data. */
        packet->rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
        reply->length = SA_HEADER_SIZE + query->n_records * query->type->size;
    }
    if (reply->table)
        memcpy(reply->table, packet, SA_HEADER_SIZE);
}

void query_answer(struct query *query, const struct sa_request *request, struct sa_reply *reply)
{
    *reply = (struct sa_reply){0};
    query->request = request;
    query->record = request->packet.data;
    query->mask = be64toh(request->packet.comp_mask);
    query->is_table = request->packet.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE ||
                      request->packet.mad_hdr.method == UMAD_SA_METHOD_GET_MULTI;
    query->reply = reply;
    query->capacity = sizeof(reply->packet.data);
    enum sa_status status = dispatch(query);

    if (status == SA_NO_RESOURCES && query->view)
        log_warn("port %s asked the SA for a table of attribute 0x%04x that is too large to send; "
                 "it must name a LID or GID",
                 port_label(query->subnet, query->requester).text, query->type->attribute);
    finish_reply(query, status);
}

void sa_read(const struct sa_view *view, const struct sa_request *request, int64_t now_at_ms,
             struct sa_pause pause, struct sa_reply *reply)
{
    struct query query = {.subnet = view->subnet,
                          .config = view->config,
                          .view = view,
                          .now_at_ms = now_at_ms,
                          .pause = pause};

    query_answer(&query, request, reply);
}
