#include "sqlsm/control/socket.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"

enum { GROUP_ENTRY_LIMIT = 16 << 20 };

char *control_socket_path(const char *db_file)
{
    return xasprintf("%s.sock", db_file);
}

static int close_on_failure(int fd, bool failed)
{
    int number = errno;

    if (failed && fd >= 0)
        close(fd);
    return failed ? -number : fd;
}

/* It is made under a short name by way of /proc, and takes its own once it is ready for callers. */
static int listen_in(int folder, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *draft = address.sun_path;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/.%016" PRIx64 ".sock",
             folder, hash_bytes(0, path, strlen(path)));
    unlink(draft);
    fd = close_on_failure(fd, fd < 0 || bind(fd, (void *)&address, sizeof(address)) != 0 ||
                                  chmod(draft, 0600) != 0 || listen(fd, SOMAXCONN) != 0 ||
                                  rename(draft, path) != 0);
    if (fd < 0)
        unlink(draft);
    return fd;
}

int control_socket_listen(const char *db_file)
{
    char *path = control_socket_path(db_file), *copy = xstrdup(path);
    int folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC), fd = -errno;
    struct stat found;

    if (folder >= 0) {
        bool taken = lstat(path, &found) == 0 && !S_ISSOCK(found.st_mode);

        fd = taken ? -EEXIST : listen_in(folder, path);
        close(folder);
    }
    free(copy);
    free(path);
    return fd;
}

int control_socket_connect(const char *db_file, unsigned patience_s)
{
    const struct timeval patience = {.tv_sec = patience_s};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *path = control_socket_path(db_file);
    int file = open(path, O_PATH | O_CLOEXEC), fd = -errno;

    free(path);
    if (file < 0)
        return fd;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    fd = close_on_failure(
        fd, fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) != 0 ||
                setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) != 0 ||
                TEMP_FAILURE_RETRY(connect(fd, (void *)&address, sizeof(address))) != 0);
    close(file);
    return fd;
}

static gid_t look_up_group(const char *name)
{
    struct group entry, *found = NULL;
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    int rc = ERANGE;

    for (size_t size = 4096; rc == ERANGE && size <= GROUP_ENTRY_LIMIT; size *= 4) {
        char *room = xcalloc(1, size);

        rc = getgrnam_r(name, &entry, room, size, &found);
        free(room);
    }
    if (found)
        return entry.gr_gid;
    return end != name && !*end && number < CONTROL_NO_GROUP ? (gid_t)number : CONTROL_NO_GROUP;
}

char *control_group_find(const char *name, const char *db_file, gid_t *out)
{
    gid_t group = name ? look_up_group(name) : CONTROL_NO_GROUP;
    struct stat db;

    *out = CONTROL_NO_GROUP;
    if (name && group == CONTROL_NO_GROUP)
        return xasprintf("control_group %s: there is no such group", name);
    if (name && stat(db_file, &db) == 0 && db.st_gid == group)
        return xasprintf("control_group %s is the group of those who read %s, and reading must not "
                         "grant changes; give the operators a group of their own",
                         name, db_file);
    *out = group;
    return NULL;
}

static struct posix_acl_xattr_entry acl_entry(uint16_t tag, uint16_t rights, uint32_t id)
{
    return (struct posix_acl_xattr_entry){htole16(tag), htole16(rights), htole32(id)};
}

/* An owner may give a file only to its own groups, but may name any in an ACL. */
static int share_by_acl(const char *path, gid_t group, uid_t user)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[6];
    } acl = {.header = {htole32(POSIX_ACL_XATTR_VERSION)}};
    size_t n = 0;

    acl.entries[n++] = acl_entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE, ACL_UNDEFINED_ID);
    if (user != CONTROL_NO_USER)
        acl.entries[n++] = acl_entry(ACL_USER, ACL_READ | ACL_WRITE, user);
    acl.entries[n++] = acl_entry(ACL_GROUP_OBJ, 0, ACL_UNDEFINED_ID);
    if (group != CONTROL_NO_GROUP)
        acl.entries[n++] = acl_entry(ACL_GROUP, ACL_READ | ACL_WRITE, group);
    acl.entries[n++] = acl_entry(ACL_MASK, ACL_READ | ACL_WRITE, ACL_UNDEFINED_ID);
    acl.entries[n++] = acl_entry(ACL_OTHER, 0, ACL_UNDEFINED_ID);
    return setxattr(path, ACCESS_ACL, &acl, sizeof(acl.header) + n * sizeof(*acl.entries), 0);
}

int control_socket_share(const char *db_file, gid_t group, uid_t user)
{
    char *path = control_socket_path(db_file);
    int rc;

    /* In each order the last group is shut out first, and this one, if it is the same, never. */
    if (user != CONTROL_NO_USER && share_by_acl(path, group, user) == 0) {
        rc = 0;
    } else if (group == CONTROL_NO_GROUP) {
        rc = chmod(path, 0600);
    } else if (chown(path, (uid_t)-1, group) == 0) {
        removexattr(path, ACCESS_ACL);
        rc = chmod(path, 0660);
    } else {
        rc = share_by_acl(path, group, CONTROL_NO_USER);
    }
    rc = rc == 0 ? 0 : -errno;
    free(path);
    return rc;
}

static bool peer_is_in(int connection, gid_t group)
{
    socklen_t size = 0;
    bool is_in = false;

    getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = xcalloc(1, size + sizeof(gid_t));

    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof(gid_t); i++)
            is_in |= groups[i] == group;
    free(groups);
    return is_in;
}

void control_socket_peer(int connection, uid_t *uid, gid_t *gid)
{
    struct ucred peer = {.uid = (uid_t)-1, .gid = CONTROL_NO_GROUP};
    socklen_t size = sizeof(peer);

    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    *uid = peer.uid;
    *gid = peer.gid;
}

bool control_peer_is_allowed(int connection, gid_t group, uid_t *uid)
{
    gid_t gid;

    control_socket_peer(connection, uid, &gid);
    return *uid == 0 || *uid == geteuid() ||
           (group != CONTROL_NO_GROUP && (gid == group || peer_is_in(connection, group)));
}
