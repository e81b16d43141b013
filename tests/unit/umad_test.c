/* What ibsim cannot show of the libibumad back end. These definitions take the place of the
 * library's calls that reach the kernel, and behave as ib_umad does. */
#include "sqlsm/base/log.h"
#include "sqlsm/mad/umad.h"
#include "support/test.h"

#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <stdio.h>
#include <string.h>

enum { POLLING = 2, LINK_UP = 5, LONGEST = 1000 };

static struct {
    umad_port_t ports[4]; /* One to a device, which has it as its first `planes` ports, or one. */
    unsigned planes[4];
    size_t n_ports;
    uint8_t refused_class;
    int refusal, device_of_class[256];
    ib_user_mad_t *message; /* The last one sent, which is the next one received. */
    int length, agent, retries;
    unsigned n_sent, n_servers, n_issm_lookups;
} host;

struct umad_device_node *umad_get_ca_device_list(void)
{
    static struct umad_device_node nodes[COUNT_OF(host.ports)];

    for (size_t i = 0; i < host.n_ports; i++)
        nodes[i] = (struct umad_device_node){i + 1 < host.n_ports ? &nodes[i + 1] : NULL,
                                             host.ports[i].ca_name};
    return host.n_ports ? nodes : NULL;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
    (void)head;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    size_t index = (size_t)(ca_name[3] - '0');

    *ca = (umad_ca_t){.numports = (int)MAX(host.planes[index], 1)};
    for (int number = 1; number <= ca->numports; number++)
        ca->ports[number] = &host.ports[index];
    return 0;
}

int umad_release_ca(umad_ca_t *ca)
{
    (void)ca;
    return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
    (void)portnum;
    return ca_name[3] - '0';
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    (void)mgmt_version, (void)rmpp_version;
    host.n_servers += method_mask && method_mask[0];
    host.device_of_class[mgmt_class] = portid;
    errno = host.refusal;
    return mgmt_class == host.refused_class ? -EPERM : mgmt_class;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    (void)ca_name, (void)portnum;
    host.n_issm_lookups++;
    snprintf(path, (size_t)max, "/dev/null");
    return 0;
}

size_t umad_size(void)
{
    return sizeof(ib_user_mad_t);
}

void *umad_get_mad(void *umad)
{
    return (ib_user_mad_t *)umad + 1;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    (void)timeout_ms;
    assert_int_equal(portid, host.device_of_class[agentid]);
    memcpy(host.message, umad, umad_size() + (size_t)length);
    host.n_sent++;
    host.length = length;
    host.agent = agentid;
    host.retries = retries;
    return 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    int room = *length;

    (void)portid, (void)timeout_ms;
    memcpy(umad, host.message, umad_size() + (size_t)MIN(room, host.length));
    *length = host.length;
    return host.length > room ? -ENOSPC : host.agent;
}

static int reset_host(void **state)
{
    (void)state;
    memset(&host, 0, sizeof(host));
    return 0;
}
#define host_test(test) cmocka_unit_test_setup(test, reset_host)

/* Its GUID is its place, from 1. */
static umad_port_t *add_port(const char *link_layer, unsigned physical_state)
{
    umad_port_t *port = &host.ports[host.n_ports];

    *port = (umad_port_t){.portnum = 1, .phys_state = physical_state};
    snprintf(port->ca_name, sizeof(port->ca_name), "hca%zu", host.n_ports);
    snprintf(port->link_layer, sizeof(port->link_layer), "%s", link_layer);
    port->port_guid = htobe64(++host.n_ports);
    return port;
}

static char complaint[1024];

static void keep_complaint(char *error)
{
    snprintf(complaint, sizeof(complaint), "%s", error ? error : "");
    free(error);
}

/* Returns 0 for none. */
static uint64_t chosen(uint64_t guid, uint64_t last_guid)
{
    struct local_port port = {0};
    char *error = NULL;

    local_port_choose(guid, last_guid, &port, &error);
    keep_complaint(error);
    return port.guid;
}

static void only_a_port_that_can_run_an_sm_is_chosen(void **state)
{
    (void)state;
    assert_int_equal(chosen(0, 0), 0);
    add_port("Ethernet", LINK_UP);
    add_port("InfiniBand", LINK_UP)->capmask = htobe32(IB_CAP_SM_DISABLED);
    assert_int_equal(chosen(0, 2), 0);
    assert_true(strstr(complaint, "not InfiniBand") && strstr(complaint, "IsSMDisabled"));
    add_port("InfiniBand", POLLING);
    assert_int_equal(chosen(0, 0), 3);
    assert_int_equal(chosen(1, 0), 0);
}

static void among_ports_without_a_link_none_is_guessed(void **state)
{
    (void)state;
    add_port("InfiniBand", POLLING);
    umad_port_t *cabled = add_port("InfiniBand", POLLING);

    assert_int_equal(chosen(0, 0), 0);
    assert_non_null(strstr(complaint, "-g"));
    assert_int_equal(chosen(2, 1), 2);
    assert_int_equal(chosen(0, 2), 2);
    cabled->phys_state = LINK_UP;
    assert_int_equal(chosen(0, 0), 2);
    assert_int_equal(chosen(0, 1), 1);
}

static struct wire *open_port(const struct local_port *port)
{
    struct wire *wire = NULL;
    char *error = NULL;

    wire_open(port, &wire, &error);
    keep_complaint(error);
    return wire;
}

static struct wire *open_wire(void)
{
    return open_port(&(struct local_port){.device = "hca0", .number = 1});
}

static void add_gsi_device(void)
{
    add_port("InfiniBand", LINK_UP)->capmask = htobe32(IB_CAP_SM_DISABLED);
}

static void add_smi_device(uint64_t guid, unsigned planes)
{
    host.planes[host.n_ports] = planes;
    add_port("InfiniBand", LINK_UP)->port_guid = htobe64(guid);
}

static void separate_smi_and_gsi_devices_are_paired_by_port_guid(void **state)
{
    static const uint8_t classes[] = {UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_CLASS_SUBN_LID_ROUTED,
                                      UMAD_CLASS_SUBN_ADM, UMAD_CLASS_CONG_MGMT};
    struct local_port port;
    char *error = NULL;

    (void)state;
    add_gsi_device();
    add_gsi_device();
    add_smi_device(2, 1);
    add_smi_device(1, 1);
    assert_int_equal(local_port_choose(1, 0, &port, &error), 0);
    struct wire *wire = open_port(&port);
    struct transport transport = wire_transport(wire);

    host.message = xcalloc(1, umad_size() + IB_MAD_SIZE);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        struct umad_packet request = {.mad_hdr.mgmt_class = classes[i]};

        assert_int_equal(host.device_of_class[classes[i]], i < 2 ? 3 : 0);
        assert_int_equal(
            transport_send(&transport, &(struct mad){.data = &request, .length = IB_MAD_SIZE}, 1),
            0);
    }
    wire_resign(wire);
    wire_free(wire);
    free(host.message);
}

static void a_multi_plane_port_is_refused(void **state)
{
    (void)state;
    add_gsi_device();
    add_smi_device(1, 4);
    assert_int_equal(chosen(1, 0), 0);
    assert_non_null(strstr(complaint, "multi-plane port"));
    assert_null(strstr(complaint, "IsSMDisabled"));
    add_port("InfiniBand", LINK_UP);
    assert_int_equal(chosen(0, 0), 3);
}

static void a_port_that_lost_its_smi_device_is_not_replaced_by_another(void **state)
{
    (void)state;
    add_gsi_device();
    add_port("InfiniBand", LINK_UP);
    assert_int_equal(chosen(0, 1), 0);
    assert_non_null(strstr(complaint, "rdma dev add"));
    assert_int_equal(chosen(2, 1), 2);
    assert_int_equal(chosen(0, 9), 2);
}

static void a_port_that_lacks_a_queue_pair_is_not_blamed_on_another_sm(void **state)
{
    (void)state;
    host.refused_class = UMAD_CLASS_SUBN_ADM;
    host.refusal = EINVAL;
    assert_null(open_wire());
    assert_non_null(strstr(complaint, "stop the subnet manager"));
    host.refusal = ENODEV;
    assert_null(open_wire());
    assert_non_null(strstr(complaint, "the kernel's log"));
    host.refusal = EPROTONOSUPPORT;
    assert_null(open_wire());
    assert_non_null(strstr(complaint, "QP0 and QP1"));
}

static void a_table_of_any_length_travels_with_its_whole_address(void **state)
{
    static const size_t lengths[] = {56, LONGEST, 120, IB_MAD_SIZE};
    static const struct ib_address address = {.qpn = 0x1234,
                                              .lid = 0x102,
                                              .sl = 3,
                                              .path_bits = 1,
                                              .pkey_index = 5,
                                              .has_grh = true,
                                              .gid_index = 2,
                                              .flow_label = 0x54321,
                                              .gid = {0xfe, 0x80, [15] = 9}};
    struct umad_sa_packet *table = xcalloc(1, LONGEST);
    struct wire *wire = open_wire();
    struct transport transport = wire_transport(wire);
    struct mad got;

    (void)state;
    host.message = xcalloc(1, umad_size() + LONGEST);
    memset(table, 0xff, LONGEST);
    table->mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const ib_mad_addr_t *sent = &host.message->addr;

        assert_int_equal(
            transport_send(&transport, &(struct mad){address, table, .length = lengths[i]}, 0), 0);
        assert_true(host.agent == UMAD_CLASS_SUBN_ADM && host.retries > 0);
        assert_true(sent->lid == htobe16(0x102) && sent->qpn == htobe32(0x1234));
        assert_true(sent->flow_label == htobe32(0x54321) && sent->pkey_index == 5);
        assert_int_equal(wire_receive(wire, 0, &got), 0);
        assert_int_equal(got.length, lengths[i]);
        assert_memory_equal(got.data, table, lengths[i]);
        assert_true(lengths[i] >= IB_MAD_SIZE || !((const uint8_t *)got.data)[IB_MAD_SIZE - 1]);
        assert_true(got.address.has_grh && got.address.gid_index == 2 && got.address.sl == 3);
        assert_true(got.address.pkey_index == 5 && got.address.path_bits == 1);
        assert_true(got.address.flow_label == 0x54321 && got.address.gid[15] == 9);
    }
    wire_resign(wire);
    wire_free(wire);
    free(host.message);
    free(table);
}

/* Of every method of every class, with that attribute. */
static unsigned count_sent(enum read_only_exception exception, uint16_t attribute, bool sets_only)
{
    struct wire *wire = NULL;
    char *error = NULL;

    host.n_sent = 0;
    host.message = xcalloc(1, umad_size() + IB_MAD_SIZE);
    assert_int_equal(wire_open_read_only(&(struct local_port){.device = "hca0", .number = 1},
                                         exception, &wire, &error),
                     0);
    struct transport transport = wire_transport(wire);

    for (unsigned mgmt_class = 0; mgmt_class < 256; mgmt_class++)
        for (unsigned method = 0; method < 256; method++) {
            struct umad_packet packet = {.mad_hdr = {.mgmt_class = (uint8_t)mgmt_class,
                                                     .method = (uint8_t)method,
                                                     .attr_id = htobe16(attribute)}};

            if (!sets_only || method == UMAD_METHOD_SET)
                transport_send(&transport, &(struct mad){.data = &packet, .length = sizeof(packet)},
                               100);
        }
    wire_free(wire);
    free(host.message);
    return host.n_sent;
}

static void drop_line(void *context, enum log_level level, const void *site, const char *text)
{
    (void)context, (void)level, (void)site, (void)text;
}

static void a_read_only_port_serves_nothing_and_sends_only_reads(void **state)
{
    enum { PORT_COUNTERS = 0x12, PORT_SAMPLES_CONTROL = 0x10, GETS_OF_5_CLASSES_AND_GET_TABLE = 6 };

    (void)state;
    log_set_sink(drop_line, NULL);
    assert_int_equal(count_sent(READ_ONLY_NO_EXCEPTION, PORT_COUNTERS, false),
                     GETS_OF_5_CLASSES_AND_GET_TABLE);
    assert_int_equal(count_sent(READ_ONLY_NO_EXCEPTION, PORT_COUNTERS, true), 0);
    assert_int_equal(count_sent(READ_ONLY_CLEARS_COUNTERS, PORT_SAMPLES_CONTROL, true), 0);
    assert_int_equal(count_sent(READ_ONLY_CLEARS_COUNTERS, PORT_COUNTERS, true), 1);
    assert_int_equal(host.agent, UMAD_CLASS_PERF_MGMT);
    assert_int_equal(host.n_servers + host.n_issm_lookups, 0);
    log_set_sink(NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        host_test(only_a_port_that_can_run_an_sm_is_chosen),
        host_test(a_read_only_port_serves_nothing_and_sends_only_reads),
        host_test(among_ports_without_a_link_none_is_guessed),
        host_test(separate_smi_and_gsi_devices_are_paired_by_port_guid),
        host_test(a_multi_plane_port_is_refused),
        host_test(a_port_that_lost_its_smi_device_is_not_replaced_by_another),
        host_test(a_port_that_lacks_a_queue_pair_is_not_blamed_on_another_sm),
        host_test(a_table_of_any_length_travels_with_its_whole_address),
    };

    log_set_level(LEVEL_WARN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
