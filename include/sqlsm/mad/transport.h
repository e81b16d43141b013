/* The wire. libibumad and the device model both stand behind this. */
#pragma once

#include "sqlsm/base/ib.h"

#include <errno.h>
#include <infiniband/umad_types.h>

/* One message, header first. It is only borrowed for the length of a call. `data` is aligned for
 * libibumad's structs, and a received one has at least IB_MAD_SIZE readable bytes. */
struct mad {
    struct ib_address address;
    const void *data;
    size_t length;  /* An RMPP reply is one message of any length. */
    bool timed_out; /* Our own send, given up on: only its common header is valid. */
};

struct transport {
    /* Any thread may call it. The class picks the agent. A request needs timeout_ms > 0 and is
     * sent once; a response or TrapRepress needs 0. Returns 0 or a negative errno. */
    int (*send)(void *context, const struct mad *mad, int timeout_ms);
    void *context;
};

static inline int transport_send(const struct transport *transport, const struct mad *mad,
                                 int timeout_ms)
{
    const struct umad_hdr *header = mad->data;

    /* A port that has lost its LID can still send, but no reply could reach it. */
    if (timeout_ms == 0 && header->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        (mad->address.lid == 0 || mad->address.lid > IB_LID_UNICAST_LAST))
        return -EHOSTUNREACH;
    return transport->send(transport->context, mad, timeout_ms);
}
