/* Who is at the other end of a connection. Peers take turns, so one must not pass for many. A user
 * of this host can connect from any address of 127/8, and a host from any of its IPv6 /64. */
#pragma once

#include "listener.h"

enum { PEER_NAME_SIZE = ADDRESS_TEXT_SIZE + sizeof("/64") };

/* "uid 1000" for a process of this host; else the IPv4 address, or the IPv6 prefix. */
void peer_name(int socket, char name[PEER_NAME_SIZE]);
