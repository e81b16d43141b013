/* Reads an MCMemberRecord that another SA has sent. */
#pragma once

#include "sqlsm/subnet/subnet.h"

#include <infiniband/umad_sa_mcm.h>

/* Its group, with no members; NULL if it describes none. */
struct mcast_group *member_record_group(const uint8_t *record);
/* False if it names no member, or none that the subnet has. */
bool member_record_member(const uint8_t *record, const struct subnet *subnet,
                          struct mcast_member *out);
