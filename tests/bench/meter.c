/* A preload that counts any subnet manager's SMPs, in the mapped file `meter`: five native 64-bit
 * numbers. If the file `trace` exists, the SMPs themselves go there too, for replay.c; and so do
 * requests for counters. Each MAD follows its LID, as a native 16-bit number. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct {
    _Atomic int64_t smps, sets, last_set_at_us, port_info_sets, route_block_sets;
} * meter;

static FILE *trace;
static __typeof__(umad_send) *next_send;

__attribute__((constructor)) static void open_meter(void)
{
    int fd = open("meter", O_RDWR | O_CREAT | O_TRUNC, 0644);

    if (fd < 0 || ftruncate(fd, sizeof(*meter)) != 0 ||
        (meter = mmap(NULL, sizeof(*meter), PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        err(1, "meter");
    close(fd);
    trace = fopen("trace", "r+e");
    next_send = dlsym(RTLD_NEXT, "umad_send");
}

static void count(const struct umad_smp *smp)
{
    uint16_t attribute = be16toh(smp->attr_id);
    struct timespec now;

    meter->smps++;
    if (smp->method != UMAD_METHOD_SET)
        return;
    clock_gettime(CLOCK_REALTIME, &now);
    meter->sets++;
    meter->port_info_sets += attribute == UMAD_SM_ATTR_PORT_INFO;
    meter->route_block_sets +=
        attribute == UMAD_SM_ATTR_LINEAR_FT || attribute == UMAD_SM_ATTR_MCAST_FT;
    meter->last_set_at_us = now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int umad_send(int port, int agent, void *umad, int length, int timeout_ms, int retries)
{
    const struct umad_smp *smp = umad_get_mad(umad);
    bool is_request = smp->method == UMAD_METHOD_GET || smp->method == UMAD_METHOD_SET;

    if (is_request && smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        count(smp);
    if (trace && is_request &&
        (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
         smp->mgmt_class == UMAD_CLASS_PERF_MGMT)) {
        fwrite(&(uint16_t){be16toh(umad_get_mad_addr(umad)->lid)}, sizeof(uint16_t), 1, trace);
        fwrite(smp, sizeof(*smp), 1, trace);
    }
    return next_send(port, agent, umad, length, timeout_ms, retries);
}
