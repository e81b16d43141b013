#pragma once

#include "sqlsm/config/partitions.h"

enum { KEYWORD_SELF, KEYWORD_SLOTS = IB_ROUTER + 1 }; /* The other slots are node types. */

/* What ALL, SELF and their like say about one partition. The mentions have no GUID, and an order
 * of 0 where there was none. Rules hold these by rising partition. */
struct partition_keywords {
    uint32_t partition;
    struct partition_listing mentions[KEYWORD_SLOTS];
};

enum {
    MGID_SCOPE = IB_FIELD(12, 4),
    MGID_SIGNATURE = IB_FIELD(16, 16),
    MGID_PKEY = IB_FIELD(32, 16)
};
enum { SIGNATURE_IPV4 = 0x401b, SIGNATURE_IPV6 = 0x601b };

bool partition_group_is_ip(const struct partition_group *group);
struct partition_group partition_usual_broadcast_group(void); /* As `ipoib` alone makes it. */
