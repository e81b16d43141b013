/* Stand-ins for GUIDs. Those that are known beforehand keep their order, which routing follows,
 * and a port's stays as near to its node's as it was. */
#pragma once

#include "sqlsm/base/cow.h"
#include "sqlsm/base/ib.h"

/* All zeroes is an empty one. */
struct guid_aliases {
    ARRAY(uint64_t) known;
    const struct cow_map *by_guid, *by_tail;
    uint64_t last;
};

void guid_aliases_add(struct guid_aliases *aliases, uint64_t guid);
void guid_aliases_assign(struct guid_aliases *aliases); /* After the last is added. */
void guid_aliases_free(struct guid_aliases *aliases);

bool guid_alias_exists(const struct guid_aliases *aliases, uint64_t guid);
uint64_t guid_alias(struct guid_aliases *aliases, uint64_t guid); /* Makes one if need be. */
/* Replaces what a GID has of a GUID. */
void guid_alias_in_gid(struct guid_aliases *aliases, uint8_t gid[IB_GID_SIZE]);
