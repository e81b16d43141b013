/* An SA client that asks, as a host does, the SM that its own port names.
 * usage: ask_paths rate QUERIES TOP_LID   PathRecords a second, between random LIDs
 *        ask_paths first [LID]            the Unix time in microseconds of the first path that it
 *                                         gets, from the SA at LID if that is given */
#include "sqlsm/base/ib.h"

#include <err.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WINDOW = 8, TIMEOUT_MS = 10000, RETRY_MS = 10, BY_DLID_AND_SLID = 0x30 };
#define DLID IB_FIELD(320, 16)
#define SLID IB_FIELD(336, 16)

struct client {
    int port, smp_agent, sa_agent;
    void *umad;
    uint64_t tid;
    unsigned lid, sm_lid;
};

static int64_t now_at_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void send_mad(struct client *client, int agent)
{
    if (umad_send(client->port, agent, client->umad, IB_MAD_SIZE, TIMEOUT_MS, 0) < 0)
        err(1, "cannot send");
}

static bool receive(struct client *client, int agent, int timeout_ms)
{
    int from;

    do
        from = umad_recv(client->port, client->umad, &(int){IB_MAD_SIZE}, timeout_ms);
    while (from >= 0 && from != agent);
    return from == agent && umad_status(client->umad) == 0;
}

static void read_own_port(struct client *client)
{
    struct umad_smp *smp = umad_get_mad(client->umad);

    *smp = (struct umad_smp){.base_version = UMAD_BASE_VERSION,
                             .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                             .class_version = 1,
                             .method = UMAD_METHOD_GET,
                             .tid = htobe64(++client->tid),
                             .attr_id = htobe16(UMAD_SM_ATTR_PORT_INFO),
                             .dr_slid = 0xffff,
                             .dr_dlid = 0xffff};
    umad_set_addr(client->umad, 0xffff, 0, 0, 0);
    send_mad(client, client->smp_agent);
    if (!receive(client, client->smp_agent, TIMEOUT_MS))
        errx(1, "cannot read the port");
    client->lid = ib_get(smp->data, PI_LID);
    client->sm_lid = ib_get(smp->data, PI_SM_LID);
}

static void ask(struct client *client, unsigned from, unsigned to)
{
    struct umad_sa_packet *packet = umad_get_mad(client->umad);

    *packet = (struct umad_sa_packet){.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                                  .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                  .class_version = UMAD_SA_CLASS_VERSION,
                                                  .method = UMAD_METHOD_GET,
                                                  .tid = htobe64(++client->tid),
                                                  .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)},
                                      .comp_mask = htobe64(BY_DLID_AND_SLID)};
    ib_put(packet->data, SLID, from);
    ib_put(packet->data, DLID, to);
    umad_set_addr(client->umad, (int)client->sm_lid, 1, 0, (int)UMAD_QKEY);
    send_mad(client, client->sa_agent);
}

static bool holds_path(const struct client *client)
{
    return ((const struct umad_hdr *)umad_get_mad(client->umad))->status == 0;
}

static void print_rate(struct client *client, long n, long top_lid)
{
    int64_t start_us = now_at_us();
    long n_found = 0;

    for (long n_sent = 0, n_answered = 0; n_answered < n; n_answered++) {
        for (; n_sent < n && n_sent < n_answered + WINDOW; n_sent++)
            ask(client, 1 + lrand48() % top_lid, 1 + lrand48() % top_lid);
        if (!receive(client, client->sa_agent, TIMEOUT_MS))
            errx(1, "only %ld of %ld queries were answered", n_answered, n);
        n_found += holds_path(client);
    }
    /* An SM may leave a few LIDs unused. */
    if (n_found < n * 3 / 4)
        errx(1, "only %ld of %ld paths were found", n_found, n);
    printf("%.0f\n", 1e6 * (double)n / (double)(now_at_us() - start_us));
}

static void await_first_path(struct client *client, unsigned sm_lid)
{
    for (;; usleep(RETRY_MS * 1000)) {
        read_own_port(client);
        if (sm_lid)
            client->sm_lid = sm_lid;
        ask(client, client->lid, client->sm_lid);
        if (receive(client, client->sa_agent, RETRY_MS) && holds_path(client))
            break;
    }
    printf("%" PRId64 "\n", now_at_us());
}

int main(int argc, char **argv)
{
    struct client client = {.port = umad_open_port(NULL, 0)};

    client.smp_agent = umad_register(client.port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    client.sa_agent =
        umad_register(client.port, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
    if (client.smp_agent < 0 || client.sa_agent < 0)
        errx(1, "cannot open the port");
    client.umad = umad_alloc(1, umad_size() + IB_MAD_SIZE);
    read_own_port(&client);
    if (argc == 4 && strcmp(argv[1], "rate") == 0 && atol(argv[3]) > 0)
        print_rate(&client, atol(argv[2]), atol(argv[3]));
    else if (argc >= 2 && argc <= 3 && strcmp(argv[1], "first") == 0)
        await_first_path(&client, argc == 3 ? (unsigned)atol(argv[2]) : 0);
    else
        errx(2, "usage: ask_paths rate QUERIES TOP_LID | first [LID]");
    umad_free(client.umad);
    return umad_close_port(client.port);
}
