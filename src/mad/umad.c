#include "sqlsm/mad/umad.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_types.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { RMPP_RETRIES = 3, RMPP_FLAGS_AT = 26, LONG_BITS = sizeof(long) * CHAR_BIT };

#define METHOD(name) (UINT32_C(1) << UMAD_##name)
#define SMP_METHODS                                                                                \
    (METHOD(METHOD_GET) | METHOD(METHOD_SET) | METHOD(METHOD_TRAP) | METHOD(METHOD_TRAP_REPRESS))
#define SA_METHODS                                                                                 \
    (METHOD(METHOD_GET) | METHOD(METHOD_SET) | METHOD(SA_METHOD_GET_TABLE) |                       \
     METHOD(SA_METHOD_GET_TRACE_TABLE) | METHOD(SA_METHOD_GET_MULTI) | METHOD(SA_METHOD_DELETE))

enum interface { SMI, GSI, INTERFACES }; /* QP0 and QP1. */

static const struct agent {
    enum interface interface;
    uint8_t mgmt_class, class_version, rmpp_version;
    uint32_t methods; /* The requests that an SM receives. */
    uint32_t qkey;
} agents[] = {
    {SMI, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, SMP_METHODS, 0},
    {SMI, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, SMP_METHODS, 0},
    {GSI, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, SA_METHODS, UMAD_QKEY},
    {GSI, UMAD_CLASS_CONG_MGMT, 2, 0, 0, UMAD_QKEY},
    {GSI, UMAD_CLASS_PERF_MGMT, 1, 0, 0, UMAD_QKEY},
};

struct wire {
    int ports[INTERFACES]; /* The same, unless they are separate devices. */
    enum interface last_read;
    bool reads_only;
    struct read_only gate;
    int issm;
    int agent_ids[COUNT_OF(agents)];
    void *incoming;
    int incoming_room; /* For the MAD, after libibumad's header. */
};

static const char need_access[] =
    "load ib_umad, and give this user access to /dev/infiniband/umad* and issm*";
static const char need_read_access[] =
    "load ib_umad, and give this user access to /dev/infiniband/umad*";
static const char need_port[] = "stop the subnet manager that runs on this port";

static int fail(const char *device, unsigned port, int number, const char *what, const char *remedy,
                char **error)
{
    *error =
        xasprintf("%s port %u: cannot %s: %s; %s", device, port, what, strerror(number), remedy);
    return number ? -number : -EIO;
}

static const char *remedy_for_refusal(int number)
{
    if (number == EPROTONOSUPPORT)
        return "an SM needs a port that has both QP0 and QP1, so choose another with -g";
    return number == EINVAL ? need_port : "see what the kernel's log says of this device";
}

static int open_interface(struct wire *wire, enum interface interface, const char *device,
                          unsigned port, char **error)
{
    int *opened = &wire->ports[interface];
    const char *access = wire->reads_only ? need_read_access : need_access;

    if (*opened < 0 && (*opened = umad_open_port(device, (int)port)) < 0)
        return fail(device, port, errno ? errno : -*opened, "open it", access, error);
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        long mask[128 / LONG_BITS] = {(long)agents[i].methods};

        if (agents[i].interface != interface ||
            (agents[i].mgmt_class == UMAD_CLASS_PERF_MGMT && !wire->reads_only))
            continue;
        wire->agent_ids[i] = umad_register(*opened, agents[i].mgmt_class, agents[i].class_version,
                                           agents[i].rmpp_version, wire->reads_only ? NULL : mask);
        if (wire->agent_ids[i] < 0)
            return fail(device, port, errno, "register for management datagrams",
                        remedy_for_refusal(errno), error);
    }
    return 0;
}

static int attach(struct wire *wire, const struct local_port *port, char **error)
{
    bool separate = port->gsi_device[0];
    char issm[PATH_MAX];
    int rc;

    wire->ports[SMI] = -1;
    if ((rc = open_interface(wire, SMI, port->device, port->number, error)) != 0)
        return rc;
    wire->ports[GSI] = separate ? -1 : wire->ports[SMI];
    if ((rc = open_interface(wire, GSI, separate ? port->gsi_device : port->device,
                             separate ? port->gsi_number : port->number, error)) != 0)
        return rc;
    if (wire->reads_only)
        return 0;
    if ((rc = umad_get_issm_path(port->device, port->number, issm, sizeof(issm))) < 0)
        return fail(port->device, port->number, -rc, "find its issm device", need_access, error);
    if ((wire->issm = open(issm, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        return fail(port->device, port->number, errno, "open its issm device",
                    errno == EAGAIN ? need_port : need_access, error);
    return 0;
}

static int send_mad(void *context, const struct mad *mad, int timeout_ms);

static int open_wire(const struct local_port *port, struct wire kind, struct wire **out,
                     char **error)
{
    struct wire *wire = xcalloc(1, sizeof(*wire));
    int rc;

    *wire = kind;
    wire->gate.inner = (struct transport){.send = send_mad, .context = wire};
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        wire->agent_ids[i] = -1;
    errno = 0;
    if ((rc = attach(wire, port, error)) != 0) {
        free(wire);
        return rc;
    }
    wire->incoming_room = IB_MAD_SIZE;
    wire->incoming = xcalloc(1, umad_size() + IB_MAD_SIZE);
    *out = wire;
    return 0;
}

int wire_open(const struct local_port *port, struct wire **out, char **error)
{
    return open_wire(port, (struct wire){0}, out, error);
}

int wire_open_read_only(const struct local_port *port, enum read_only_exception exception,
                        struct wire **out, char **error)
{
    return open_wire(port, (struct wire){.reads_only = true, .gate.exception = exception}, out,
                     error);
}

void wire_resign(struct wire *wire)
{
    close(wire->issm);
}

void wire_free(struct wire *wire)
{
    if (wire)
        free(wire->incoming);
    free(wire);
}

static void put_address(ib_mad_addr_t *to, const struct ib_address *from, uint32_t qkey)
{
    *to = (ib_mad_addr_t){
        .qpn = htobe32(from->qpn),
        .qkey = htobe32(qkey),
        .lid = htobe16(from->lid),
        .sl = from->sl,
        .path_bits = from->path_bits,
        .grh_present = from->has_grh,
        .gid_index = from->gid_index,
        .hop_limit = from->hop_limit,
        .traffic_class = from->traffic_class,
        .flow_label = htobe32(from->flow_label),
        .pkey_index = from->pkey_index,
    };
    memcpy(to->gid, from->gid, IB_GID_SIZE);
}

static void get_address(struct ib_address *to, const ib_mad_addr_t *from)
{
    *to = (struct ib_address){
        .qpn = be32toh(from->qpn),
        .lid = be16toh(from->lid),
        .sl = from->sl,
        .path_bits = from->path_bits,
        .pkey_index = from->pkey_index,
        .has_grh = from->grh_present,
    };
    if (!to->has_grh)
        return;
    to->gid_index = from->gid_index;
    to->hop_limit = from->hop_limit;
    to->traffic_class = from->traffic_class;
    to->flow_label = be32toh(from->flow_label);
    memcpy(to->gid, from->gid, IB_GID_SIZE);
}

static int send_mad(void *context, const struct mad *mad, int timeout_ms)
{
    const struct wire *wire = context;
    const struct umad_hdr *header = mad->data;
    _Alignas(uint64_t) uint8_t single[sizeof(ib_user_mad_t) + IB_MAD_SIZE] = {0};
    size_t agent = 0;

    while (agents[agent].mgmt_class != header->mgmt_class)
        if (++agent == COUNT_OF(agents))
            return -EINVAL;

    bool segmented = agents[agent].rmpp_version &&
                     (((const uint8_t *)mad->data)[RMPP_FLAGS_AT] & UMAD_RMPP_FLAG_ACTIVE);
    void *buffer = mad->length > IB_MAD_SIZE ? xcalloc(1, umad_size() + mad->length) : single;
    int rc = 0;

    put_address(umad_get_mad_addr(buffer), &mad->address, agents[agent].qkey);
    memcpy(umad_get_mad(buffer), mad->data, mad->length);
    if (umad_send(wire->ports[agents[agent].interface], wire->agent_ids[agent], buffer,
                  (int)mad->length, timeout_ms, segmented ? RMPP_RETRIES : 0) < 0)
        rc = errno ? -errno : -EIO;
    if (buffer != single)
        free(buffer);
    return rc;
}

struct transport wire_transport(struct wire *wire)
{
    return wire->reads_only ? read_only_transport(&wire->gate) : wire->gate.inner;
}

/* Separate devices take turns, so that a flood on one does not hold up the other. */
static bool await_either(struct wire *wire, int wait_ms)
{
    struct pollfd waits[] = {[SMI] = {umad_get_fd(wire->ports[SMI]), POLLIN, 0},
                             [GSI] = {umad_get_fd(wire->ports[GSI]), POLLIN, 0}};
    enum interface other = wire->last_read == SMI ? GSI : SMI;

    if (poll(waits, COUNT_OF(waits), wait_ms) <= 0)
        return false;
    /* One that has been removed keeps the turn, so that its failure is seen to last. */
    if (waits[other].revents && !(waits[wire->last_read].revents & POLLERR))
        wire->last_read = other;
    return true;
}

int wire_receive(struct wire *wire, int wait_ms, struct mad *out)
{
    if (wire->ports[SMI] != wire->ports[GSI] && !await_either(wire, wait_ms))
        return -EAGAIN;
    int port = wire->ports[wire->last_read], length = wire->incoming_room;
    int rc = umad_recv(port, wire->incoming, &length, wait_ms);

    if (rc == -ENOSPC) { /* The message stays at the head of the queue until it has been read. */
        wire->incoming_room = length;
        wire->incoming = xrealloc(wire->incoming, umad_size() + (size_t)length);
        rc = umad_recv(port, wire->incoming, &length, 0);
    }
    if (rc < 0)
        return rc == -ETIMEDOUT || rc == -EINTR ? -EAGAIN : rc;

    uint8_t *data = umad_get_mad(wire->incoming);

    if (length < IB_MAD_SIZE)
        memset(data + length, 0, (size_t)(IB_MAD_SIZE - length));
    *out = (struct mad){
        .data = data, .length = (size_t)length, .timed_out = umad_status(wire->incoming) != 0};
    get_address(&out->address, umad_get_mad_addr(wire->incoming));
    return 0;
}
