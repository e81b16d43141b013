/* A request being answered, and what every kind of record shares. */
#pragma once

#include "sqlsm/sa/sa.h"
#include "sqlsm/subnet/access.h"

#define COMPONENT(number) (UINT64_C(1) << (number))
#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

/* As they stand in the MAD's header. */
enum sa_status {
    SA_OK = 0,
    SA_NO_RESOURCES = UMAD_SA_STATUS_NO_RESOURCES << 8,
    SA_INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
    SA_NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    SA_TOO_MANY_RECORDS = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
    SA_INVALID_GID = UMAD_SA_STATUS_INVALID_GID << 8,
    SA_INSUFFICIENT_COMPONENTS = UMAD_SA_STATUS_INSUF_COMPS << 8,
    SA_DENIED = UMAD_SA_STATUS_REQ_DENIED << 8,
    SA_BAD_VERSION = UMAD_STATUS_BAD_VERSION,
    SA_BAD_METHOD = UMAD_STATUS_METHOD_NOT_SUPPORTED,
    SA_BAD_ATTRIBUTE = UMAD_STATUS_ATTR_NOT_SUPPORTED,
    SA_NO_REPLY = 0xffff,
};

enum {
    SA_MAX_RECORD_SIZE = SERVICE_RECORD_SIZE,
    GID_PREFIX = IB_FIELD(0, 64),
    GID_GUID = IB_FIELD(64, 64),
};

struct query;

/* Gives its records to query_offer or query_add. */
typedef enum sa_status record_handler(struct query *query);

struct record_type {
    uint16_t attribute;
    uint16_t size; /* The stride: a multiple of 8. */
    /* Each component's width in bits, in the order of the mask and so of the record, ending with
     * 0. NULL if the handlers do all of the matching. */
    const uint16_t *widths;
    uint64_t unmatched; /* Components that are reserved, or that the handlers judge themselves. */
    bool get_only;      /* It has no GetTable. */
    record_handler *get, *get_multi, *set, *delete; /* Each may be NULL. */
};

struct query {
    const struct subnet *subnet;
    const struct config *config;
    const struct sa_view *view; /* For reads. */
    struct sa_writer *writer;   /* For writes. */
    bool frozen;                /* A write that would edit anything must fail: SA_NO_RESOURCES. */
    int64_t now_at_ms;

    const struct sa_request *request;
    const struct record_type *type;
    const uint8_t *record; /* The request's. */
    uint64_t mask;
    bool is_table, trusted;
    struct port_ref requester;

    uint8_t compared[SA_MAX_RECORD_SIZE]; /* The bits that must equal the request's. */
    struct sa_reply *reply;
    size_t n_records, capacity, work;
    struct sa_pause pause;
    enum sa_status stopped; /* Once this is not SA_OK, looking further is useless. */
};

/* Fills in the rest of a query whose first five fields and `pause` are set, and answers it. */
void query_answer(struct query *query, const struct sa_request *request, struct sa_reply *reply);

static inline bool query_has(const struct query *query, uint64_t components)
{
    return (query->mask & components) == components;
}

bool query_matches(const struct query *query, const void *record);
void query_add(struct query *query, const void *record);
void query_offer(struct query *query, const void *record); /* Adds it if it matches. */
/* Counts work that query_offer does not. Returns whether to go on. */
bool query_spend(struct query *query, size_t units);

/* Whether the requester is that end port, or shares a partition with it. */
bool query_sees_port(const struct query *query, struct port_ref end_port);
bool query_holds_pkey(const struct query *query, uint16_t pkey);

/* These find only ports that are present and have a LID; else the node is 0. */
struct port_ref sa_port_at_lid(const struct subnet *subnet, unsigned lid);
struct port_ref sa_port_at_gid(const struct subnet *subnet, const uint8_t *gid);
bool sa_port_is_up(const struct node *node, unsigned end_port);
bool sa_prefix_is_ours(const struct subnet *subnet, const uint8_t *gid);
void sa_put_gid(uint8_t *gid, const struct subnet *subnet, uint64_t guid);

/* A selector and a value in one byte: MTU, rate or lifetime. */
enum measure { MEASURE_MTU, MEASURE_RATE, MEASURE_LIFE };
struct demand {
    uint8_t selector, code; /* "Best available" if the request makes none. */
};
/* `component` is the selector's; the value's is the next. */
struct demand query_demand(const struct query *query, unsigned component, unsigned offset);
bool demand_is_valid(enum measure measure, struct demand demand);
bool demand_is_met(enum measure measure, struct demand demand, unsigned code);
/* The best code, `best` at most, that meets the demand; -1 if there is none. */
int demand_fit(enum measure measure, struct demand demand, unsigned best);
uint8_t demand_exactly(unsigned code);

extern const struct record_type class_port_info_type, node_record_type, port_info_record_type,
    link_record_type, switch_info_record_type, sm_info_record_type, lft_record_type,
    mft_record_type, pkey_record_type, sl2vl_record_type, vlarb_record_type, guid_record_type,
    path_record_type, multipath_record_type, member_record_type, service_record_type,
    inform_info_type, inform_record_type;

/* For records that start with an end port's LID, as component 0: calls `visit` for the port that
 * the request names, or else for all, if the requester may see them. */
typedef void end_port_visitor(struct query *query, const struct node *node, unsigned end_port);
enum sa_status query_each_end_port(struct query *query, end_port_visitor *visit);
enum { RECORD_LID = IB_FIELD(0, 16) };
