/* Sends the SMPs on its input, as meter.c traced them, and does nothing else: so it takes the time
 * that the fabric itself needs for them.
 * usage: replay WINDOW < TRACE */
#include <err.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_MS = 10000 };

int main(int argc, char **argv)
{
    int port = umad_open_port(NULL, 0);
    int agent = umad_register(port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    int size = sizeof(struct umad_smp), window = argc == 2 ? atoi(argv[1]) : 0, in_flight = 0;
    void *umad = umad_alloc(1, umad_size() + size);

    if (window <= 0)
        errx(2, "usage: replay WINDOW < TRACE");
    if (agent < 0)
        errx(1, "cannot open the port");
    for (;; in_flight--) {
        for (; in_flight < window && fread(umad_get_mad(umad), size, 1, stdin) == 1; in_flight++) {
            umad_set_addr(umad, 0xffff, 0, 0, 0);
            if (umad_send(port, agent, umad, size, TIMEOUT_MS, 0) < 0)
                err(1, "cannot send");
        }
        if (in_flight == 0)
            break;
        if (umad_recv(port, umad, &(int){size}, TIMEOUT_MS) < 0 || umad_status(umad) != 0)
            errx(1, "an SMP was not answered");
    }
    umad_free(umad);
    return umad_close_port(port);
}
