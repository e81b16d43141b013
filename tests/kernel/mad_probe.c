/* usage: mad_probe kernel|model LID1 LID2 LID3
 * Puts the transport through its corners, and prints what comes of each. The device model must
 * print what the kernel does. host1 and host2 have an SM's agents and host3 has none; they are on
 * ports 1 to 3 of one switch. */
#include "fabric/model.h"
#include "sqlsm/mad/umad.h"

#include <err.h>
#include <stdio.h>
#include <unistd.h>

enum { TIMEOUT_MS = 100, STEP_MS = 50, SA_HEADER_SIZE = 56, RECORD_SIZE = 64, LONG_TABLE = 300 };

static struct end {
    const char *name;
    uint16_t lid;
    struct wire *wire;
    struct transport transport;
} ends[] = {{.name = "host1"}, {.name = "host2"}, {.name = "host3"}};

static struct end *const asker = &ends[0], *const server = &ends[1], *const nobody = &ends[2];
static struct fabric *fabric; /* NULL on the kernel. */

union message {
    struct umad_hdr header;
    struct umad_smp smp;
    struct umad_sa_packet sa;
    uint8_t bytes[SA_HEADER_SIZE + LONG_TABLE * RECORD_SIZE];
};

static union message last_request;
static struct ib_address last_sender;

static void show(void *context, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    const struct ib_address *from = &mad->address;

    /* The ports tell of IsSM, and the kernel's own SA client has heard of a new SM. */
    if (smp->method == UMAD_METHOD_TRAP || be16toh(smp->attr_id) == UMAD_ATTR_CLASS_PORT_INFO)
        return;
    printf("  %s gets%s class 0x%02x method 0x%02x status 0x%04x, TID %s%u, %zu bytes",
           ((struct end *)context)->name, mad->timed_out ? " back" : "", smp->mgmt_class,
           smp->method, be16toh(smp->status), be64toh(smp->tid) >> 32 ? "agent:" : "",
           (uint32_t)be64toh(smp->tid), mad->length);
    printf(", LID %u QP %u SL %u", from->lid, from->qpn, from->sl);
    if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && !mad->timed_out)
        printf(", hop %u of %u, back by %u,%u", smp->hop_ptr, smp->hop_cnt, smp->return_path[1],
               smp->return_path[2]);
    putchar('\n');
    if (!mad->timed_out && !(smp->method & UMAD_METHOD_RESP_MASK)) {
        memcpy(&last_request, mad->data, IB_MAD_SIZE);
        last_sender = *from;
    }
}

static void pass(int ms)
{
    struct mad mad;

    if (fabric) {
        clock_run(&fabric->clock, MILLISECONDS(ms));
        return;
    }
    usleep(ms * 1000);
    for (struct end *end = asker; end <= server; end++)
        while (wire_receive(end->wire, 1, &mad) == 0)
            show(end, &mad);
}

static void send_from(const struct end *end, struct ib_address to, const union message *message,
                      size_t length, int timeout_ms)
{
    int rc = transport_send(&end->transport, &(struct mad){to, message, length, false}, timeout_ms);

    if (rc)
        printf("  %s cannot send: %s\n", end->name, strerror(-rc));
}

static union message *request(unsigned mgmt_class, unsigned method, unsigned attribute)
{
    static union message message;
    static uint32_t tid;

    memset(&message, 0, sizeof(message));
    message.header = (struct umad_hdr){.base_version = 1,
                                       .mgmt_class = mgmt_class,
                                       .class_version = mgmt_class == UMAD_CLASS_SUBN_ADM ? 2 : 1,
                                       .method = method,
                                       .tid = htobe64(UINT64_C(0xffff) << 48 | ++tid),
                                       .attr_id = htobe16(attribute)};
    return &message;
}

static void ask(const struct end *whom, const union message *message, int timeout_ms)
{
    struct ib_address to = {.lid = whom->lid, .qpn = !mad_is_smp(&message->header)};

    send_from(asker, to, message, IB_MAD_SIZE, timeout_ms);
    pass(STEP_MS);
}

static void ask_by_route(unsigned attribute, const char *route)
{
    union message *message = request(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_METHOD_GET, attribute);

    message->smp.dr_slid = message->smp.dr_dlid = IB_LID_PERMISSIVE;
    message->smp.hop_cnt = strlen(route);
    memcpy(message->smp.initial_path + 1, route, strlen(route));
    send_from(asker, (struct ib_address){.lid = IB_LID_PERMISSIVE}, message, IB_MAD_SIZE,
              10 * TIMEOUT_MS);
    pass(STEP_MS);
}

static void answer(const struct end *end, size_t length)
{
    union message reply = last_request;

    reply.header.method |= UMAD_METHOD_RESP_MASK;
    if (reply.header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        reply.header.status = htobe16(UMAD_SMP_DIRECTION);
    if (reply.header.method == UMAD_SA_METHOD_GET_TABLE_RESP) {
        reply.sa.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
        reply.sa.attr_offset = htobe16(RECORD_SIZE / 8);
    }
    send_from(end, last_sender, &reply, length, 0);
    pass(2 * STEP_MS);
}

static void probe_smps(void)
{
    union message *get = request(UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO);

    puts("answered twice");
    ask(server, get, 10 * TIMEOUT_MS);
    answer(server, IB_MAD_SIZE);
    answer(server, IB_MAD_SIZE);
    puts("sent again while it waits, then answered late");
    ask(server, get, 2 * TIMEOUT_MS);
    ask(server, get, 2 * TIMEOUT_MS);
    pass(3 * TIMEOUT_MS);
    answer(server, IB_MAD_SIZE);
    puts("to a host with no SM");
    ask(nobody, get, TIMEOUT_MS);
    puts("by directed route");
    ask_by_route(UMAD_SM_ATTR_SM_INFO, "\1\2");
    answer(server, IB_MAD_SIZE);
    ask_by_route(UMAD_SM_ATTR_SM_INFO, "\1\3");
    ask_by_route(UMAD_SM_ATTR_NODE_INFO, "\1");
    puts("to its own port");
    ask_by_route(UMAD_SM_ATTR_NODE_INFO, "");
    ask_by_route(UMAD_SM_ATTR_SM_INFO, "");
    answer(asker, IB_MAD_SIZE);
    puts("by a port that it has not opened");
    ask_by_route(UMAD_SM_ATTR_NODE_INFO, "\2");
}

static void ask_for_table(void)
{
    ask(server, request(UMAD_CLASS_SUBN_ADM, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PATH_REC),
        10 * TIMEOUT_MS);
}

static void probe_sa(void)
{
    static const size_t sizes[] = {0, 1, 4, LONG_TABLE};

    puts("tables");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        ask_for_table();
        answer(server, SA_HEADER_SIZE + sizes[i] * RECORD_SIZE);
    }
    puts("a plain reply that is too long, and one that is short");
    ask(server, request(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC),
        10 * TIMEOUT_MS);
    answer(server, IB_MAD_SIZE + 1);
    answer(server, SA_HEADER_SIZE + RECORD_SIZE);
    puts("methods that nobody has claimed");
    ask(nobody, request(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC),
        TIMEOUT_MS);
    ask(nobody, request(UMAD_CLASS_SUBN_ADM, UMAD_SA_METHOD_DELETE, UMAD_SA_ATTR_MCMEMBER_REC),
        TIMEOUT_MS);
    pass(2 * TIMEOUT_MS);
    ask(server, request(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_SEND, UMAD_SA_ATTR_PATH_REC), TIMEOUT_MS);
    pass(2 * TIMEOUT_MS);
    puts("a table, twice, for a client that has gone");
    ask_for_table();
    pass(12 * TIMEOUT_MS);
    last_sender.lid = nobody->lid;
    answer(server, SA_HEADER_SIZE + LONG_TABLE * RECORD_SIZE);
    answer(server, SA_HEADER_SIZE + LONG_TABLE * RECORD_SIZE);
    for (unsigned s = 3; s <= 9; s += 3) {
        pass(3000);
        printf("  %u s\n", s);
    }
}

static void open_on_model(void)
{
    fabric = fabric_new(1);
    fabric_tree2(fabric, 1, 0, COUNT_OF(ends));
    struct device *leaf = fabric_device(fabric, "leaf1");

    ib_put(leaf->switch_info, SI_LFT_TOP, IB_LID_UNICAST_LAST);
    for (struct end *end = asker; end <= nobody; end++) {
        struct device_port *port = fabric_end_port(fabric, end->name);

        ib_put(port->info, PI_LID, end->lid);
        ib_put(port->info, PI_STATE, IB_ACTIVE);
        ib_put(port->peer->info, PI_STATE, IB_ACTIVE);
        device_set_route(leaf, end->lid, port->peer->number);
        if (end != nobody)
            end->transport = agent_transport(agent_open(port, true, show, end));
    }
}

static void open_on_kernel(void)
{
    for (struct end *end = asker; end <= server; end++) {
        struct local_port port = {.number = 1};
        char *error = NULL;

        snprintf(port.device, sizeof(port.device), "%s", end->name);
        if (wire_open(&port, &end->wire, &error) != 0)
            errx(1, "%s", error);
        end->transport = wire_transport(end->wire);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 + COUNT_OF(ends))
        errx(2, "usage: mad_probe kernel|model LID1 LID2 LID3");
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        ends[i].lid = (uint16_t)strtoul(argv[2 + i], NULL, 0);
    if (strcmp(argv[1], "model") == 0)
        open_on_model();
    else
        open_on_kernel();
    probe_smps();
    probe_sa();
    return 0;
}
