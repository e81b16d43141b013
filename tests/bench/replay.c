/* Sends the MADs on its input, as meter.c traced them, and does nothing else: so it takes the time
 * that the fabric itself needs for them.
 * usage: replay WINDOW < TRACE */
#include <err.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_MS = 10000 };

/* Returns false at the end of the trace. */
static bool send_next(int port, int smp_agent, int pma_agent, void *umad)
{
    struct umad_smp *mad = umad_get_mad(umad);
    uint16_t lid;

    if (fread(&lid, sizeof(lid), 1, stdin) != 1 || fread(mad, sizeof(*mad), 1, stdin) != 1)
        return false;
    bool is_pma = mad->mgmt_class == UMAD_CLASS_PERF_MGMT;

    umad_set_addr(umad, lid, is_pma, 0, is_pma ? (int)UMAD_QKEY : 0);
    if (umad_send(port, is_pma ? pma_agent : smp_agent, umad, sizeof(*mad), TIMEOUT_MS, 0) < 0)
        err(1, "cannot send");
    return true;
}

int main(int argc, char **argv)
{
    int port = umad_open_port(NULL, 0);
    int agent = umad_register(port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    int pma_agent = umad_register(port, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
    int size = sizeof(struct umad_smp), window = argc == 2 ? atoi(argv[1]) : 0, in_flight = 0;
    void *umad = umad_alloc(1, umad_size() + size);

    if (window <= 0)
        errx(2, "usage: replay WINDOW < TRACE");
    if (agent < 0 || pma_agent < 0)
        errx(1, "cannot open the port");
    for (;; in_flight--) {
        while (in_flight < window && send_next(port, agent, pma_agent, umad))
            in_flight++;
        if (in_flight == 0)
            break;
        if (umad_recv(port, umad, &(int){size}, TIMEOUT_MS) < 0 || umad_status(umad) != 0)
            errx(1, "a MAD was not answered");
    }
    umad_free(umad);
    return umad_close_port(port);
}
