/* A preload for the daemons under test.
 *   - It notes each MAD sent in the file `tap`, as a line of hexadecimal class, method and
 *     attribute. The tests count from this, not from what the daemon says it did.
 *   - While the file `cut` exists, the daemon has no IP network.
 *   - The default options file is `default.conf`, whatever the host has in /etc. */
#include "sqlsm/config/config.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad_types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DESCRIPTORS = 64 };

static int tap;
static __typeof__(umad_send) *next_send;

__attribute__((constructor)) static void open_tap(void)
{
    tap = open("tap", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    next_send = dlsym(RTLD_NEXT, "umad_send");
}

int open(const char *file, int oflag, ...)
{
    __typeof__(open) *next = dlsym(RTLD_NEXT, "open");
    va_list arguments;

    va_start(arguments, oflag);
    mode_t mode =
        oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;

    va_end(arguments);
    return next(strcmp(file, CONFIG_DEFAULT_FILE) == 0 ? "default.conf" : file, oflag, mode);
}

static bool is_cut(void)
{
    return access("cut", F_OK) == 0;
}

static void break_connections(void)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        struct sockaddr peer = {0};

        if (getpeername(fd, &peer, &(socklen_t){sizeof(peer)}) == 0 && peer.sa_family == AF_INET)
            shutdown(fd, SHUT_RDWR);
    }
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    __typeof__(connect) *next_connect = dlsym(RTLD_NEXT, "connect");

    if (address.__sockaddr__->sa_family != AF_INET || !is_cut())
        return next_connect(fd, address, size);
    errno = ENETUNREACH;
    return -1;
}

int umad_send(int port, int agent, void *umad, int length, int timeout_ms, int retries)
{
    const struct umad_hdr *mad = umad_get_mad(umad);

    dprintf(tap, "%02x %02x %02x\n", mad->mgmt_class, mad->method, be16toh(mad->attr_id));
    if (is_cut())
        break_connections();
    /* ibsim would mistake congestion control for an SMP, and overwrite a P_Key table with it. */
    if (mad->mgmt_class == UMAD_CLASS_CONG_MGMT)
        return 0;
    return next_send(port, agent, umad, length, timeout_ms, retries);
}
