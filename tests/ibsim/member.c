/* An SA client. For each line "join MGID PKEY" or "leave MGID PKEY" of its input, it prints that
 * verb and MGID, its port's GUID, the SA's status and the MLID. Many requests are out at once,
 * so no MGID may come twice. */
#include "sqlsm/base/ib.h"

#include <arpa/inet.h>
#include <err.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TIMEOUT_MS = 30000, LINK_LOCAL = 2, WINDOW = 64, MAX_REQUESTS = 4096 };

struct request {
    char verb[8], mgid[INET6_ADDRSTRLEN];
    uint16_t pkey;
};

static void compose(struct umad_sa_packet *packet, const umad_port_t *port,
                    const struct request *request, uint64_t tid)
{
    bool join = strcmp(request->verb, "join") == 0;
    uint64_t mask = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                    UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
    struct umad_sa_mcmember_record record = {
        .qkey = htobe32(1),
        .pkey = htobe16(request->pkey),
        .scope_state = umad_sa_mcm_set_scope_state(LINK_LOCAL, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER),
    };

    if (join)
        mask |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
                UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_SL |
                UMAD_SA_MCM_COMP_MASK_FLOW_LABEL;
    if (inet_pton(AF_INET6, request->mgid, record.mgid) != 1)
        errx(1, "%s is not a GID", request->mgid);
    memcpy(record.portgid, &port->gid_prefix, sizeof(port->gid_prefix));
    memcpy(record.portgid + sizeof(port->gid_prefix), &port->port_guid, sizeof(port->port_guid));
    *packet = (struct umad_sa_packet){
        .mad_hdr = {.base_version = UMAD_BASE_VERSION,
                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                    .class_version = UMAD_SA_CLASS_VERSION,
                    .method = join ? UMAD_METHOD_SET : UMAD_SA_METHOD_DELETE,
                    .tid = htobe64(tid),
                    .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)},
        .comp_mask = htobe64(mask),
    };
    memcpy(packet->data, &record, sizeof(record));
}

static void report(const struct request *requests, size_t n, const struct umad_sa_packet *reply,
                   const umad_port_t *port)
{
    const struct umad_sa_mcmember_record *record = (const void *)reply->data;
    uint32_t tid = (uint32_t)be64toh(reply->mad_hdr.tid);

    if (tid == 0 || tid > n)
        errx(1, "an answer to no request");
    printf("%s %s 0x%016" PRIx64 " %u %u\n", requests[tid - 1].verb, requests[tid - 1].mgid,
           be64toh(port->port_guid), be16toh(reply->mad_hdr.status), be16toh(record->mlid));
}

int main(void)
{
    static struct request requests[MAX_REQUESTS];
    int fd = umad_open_port(NULL, 0);
    int agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
    size_t n = 0, n_sent = 0;
    umad_port_t port;

    if (agent < 0 || umad_get_port(NULL, 0, &port) < 0)
        errx(1, "cannot open the port");
    void *umad = umad_alloc(1, umad_size() + IB_MAD_SIZE);

    while (scanf("%7s %45s %" SCNx16, requests[n].verb, requests[n].mgid, &requests[n].pkey) == 3)
        if (++n == MAX_REQUESTS)
            errx(1, "too many requests");
    for (size_t n_answered = 0; n_answered < n; n_answered++) {
        int length = IB_MAD_SIZE;

        for (; n_sent < n && n_sent < n_answered + WINDOW; n_sent++) {
            compose(umad_get_mad(umad), &port, &requests[n_sent], n_sent + 1);
            umad_set_addr(umad, (int)port.sm_lid, 1, 0, (int)UMAD_QKEY);
            if (umad_send(fd, agent, umad, length, TIMEOUT_MS, 0) < 0)
                err(1, "cannot send");
        }
        if (umad_recv(fd, umad, &length, TIMEOUT_MS) < 0 || umad_status(umad) != 0)
            errx(1, "only %zu of %zu requests were answered", n_answered, n);
        report(requests, n, umad_get_mad(umad), &port);
    }
    umad_free(umad);
    umad_release_port(&port);
    return umad_close_port(fd);
}
