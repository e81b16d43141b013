#include "sqlsm/mad/read_only.h"

#include "sqlsm/base/log.h"

#include <endian.h>
#include <infiniband/umad_sa.h>

enum { PORT_COUNTERS = 0x0012, PORT_COUNTERS_EXTENDED = 0x001d };

/* In a vendor's class even a Get may act, so only the specification's classes are read. */
static bool is_read(const struct umad_hdr *header)
{
    switch (header->mgmt_class) {
    case UMAD_CLASS_SUBN_ADM:
        return header->method == UMAD_METHOD_GET || header->method == UMAD_SA_METHOD_GET_TABLE;
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
    case UMAD_CLASS_SUBN_LID_ROUTED:
    case UMAD_CLASS_PERF_MGMT:
    case UMAD_CLASS_CONG_MGMT:
        return header->method == UMAD_METHOD_GET;
    default:
        return false;
    }
}

static bool clears_counters(const struct umad_hdr *header)
{
    uint16_t attribute = be16toh(header->attr_id);

    return header->mgmt_class == UMAD_CLASS_PERF_MGMT && header->method == UMAD_METHOD_SET &&
           (attribute == PORT_COUNTERS || attribute == PORT_COUNTERS_EXTENDED);
}

static int send_if_harmless(void *context, const struct mad *mad, int timeout_ms)
{
    const struct read_only *gate = context;
    const struct umad_hdr *header = mad->data;

    if (is_read(header) ||
        (gate->exception == READ_ONLY_CLEARS_COUNTERS && clears_counters(header)))
        return gate->inner.send(gate->inner.context, mad, timeout_ms);
    log_error("did not send method 0x%02x of class 0x%02x, attribute 0x%04x, since this program "
              "only reads; please report this as a fault",
              header->method, header->mgmt_class, be16toh(header->attr_id));
    return -EPERM;
}

struct transport read_only_transport(struct read_only *gate)
{
    return (struct transport){.send = send_if_harmless, .context = gate};
}
