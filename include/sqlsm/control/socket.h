/* <db>.sock as a file, and who may use it. A path may be longer than a socket's address holds.
 * Functions take the database's path, and failures are negative errnos. */
#pragma once

#include "sqlsm/base/util.h"

#include <sys/types.h>

#define CONTROL_NO_GROUP ((gid_t)-1)
#define CONTROL_NO_USER ((uid_t)-1)

NEVER_NULL char *control_socket_path(const char *db_file); /* For the caller to free. */

/* Returns a listening socket that never blocks, for its owner alone. It replaces an earlier one, so
 * the caller must hold the database's lock; -EEXIST if a file of another kind has the name. */
int control_socket_listen(const char *db_file);
/* Returns a connected socket, on which no call waits longer than `patience_s`. */
int control_socket_connect(const char *db_file, unsigned patience_s);

/* The group that the option control_group names, by name or number: CONTROL_NO_GROUP for NULL. It
 * may wait for a directory service. Returns NULL, or why it cannot be used, for the caller to free.
 */
char *control_group_find(const char *name, const char *db_file, gid_t *out);
/* Opens the file to that group and to no other, even if the caller is not in it; and to that user,
 * if the file system has ACLs. */
int control_socket_share(const char *db_file, gid_t group, uid_t user);

/* Who is at the other end, by the kernel's word; -1 for both if it will not say. */
void control_socket_peer(int connection, uid_t *uid, gid_t *gid);
/* Whether the other end of an accepted connection is root, our own user or in `group`. */
bool control_peer_is_allowed(int connection, gid_t group, uid_t *uid);
