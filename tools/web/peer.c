#include "peer.h"

#include "origin.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

enum { PREFIX_BYTES = 8 };

/* A socket that listens on [::] gives IPv4 addresses in IPv6 form. */
static union address unmapped(union address given)
{
    if (given.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&given.v6.sin6_addr))
        return given;
    return (union address){
        .v4 = {AF_INET, given.v6.sin6_port, {given.v6.sin6_addr.s6_addr32[3]}, {0}}};
}

static void copy_end(const union address *address, __be32 *host, __be16 *port)
{
    if (address->any.sa_family == AF_INET) {
        *host = address->v4.sin_addr.s_addr;
        *port = address->v4.sin_port;
    } else {
        memcpy(host, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
        *port = address->v6.sin6_port;
    }
}

/* Asks the kernel whose socket is connected from `theirs` to `ours`: see sock_diag(7). */
static bool find_owner(const union address *theirs, const union address *ours, unsigned *uid)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                 {.sdiag_family = (uint8_t)theirs->any.sa_family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    struct inet_diag_sockid *id = &request.body.id;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);

    if (fd < 0)
        return false;
    copy_end(theirs, id->idiag_src, &id->idiag_sport);
    copy_end(ours, id->idiag_dst, &id->idiag_dport);
    bool answered = send(fd, &request, sizeof(request), 0) == sizeof(request) &&
                    recv(fd, &answer, sizeof(answer), 0) == sizeof(answer);

    close(fd);
    *uid = answer.body.idiag_uid;
    /* A socket that has been closed has no inode, and seems to be root's. */
    return answered && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.body.idiag_state != TCP_LISTEN && answer.body.idiag_inode;
}

void peer_name(int socket, char name[PEER_NAME_SIZE])
{
    union address theirs = {.v6 = {0}}, ours = {.v6 = {0}};
    char prefix[ADDRESS_TEXT_SIZE];
    unsigned uid;
    bool is_connected = getpeername(socket, &theirs.any, &(socklen_t){sizeof(theirs)}) == 0 &&
                        getsockname(socket, &ours.any, &(socklen_t){sizeof(ours)}) == 0;

    theirs = unmapped(theirs);
    ours = unmapped(ours);
    if (!is_connected) {
        snprintf(name, PEER_NAME_SIZE, "a client that has gone");
    } else if (find_owner(&theirs, &ours, &uid)) {
        snprintf(name, PEER_NAME_SIZE, "uid %u", uid);
    } else if (address_is_loopback(&theirs.any)) {
        snprintf(name, PEER_NAME_SIZE, "this host");
    } else if (theirs.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &theirs.v4.sin_addr, name, PEER_NAME_SIZE);
    } else {
        memset(theirs.v6.sin6_addr.s6_addr + PREFIX_BYTES, 0, PREFIX_BYTES);
        snprintf(name, PEER_NAME_SIZE, "%s/64",
                 inet_ntop(AF_INET6, &theirs.v6.sin6_addr, prefix, sizeof(prefix)));
    }
}
