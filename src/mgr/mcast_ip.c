/* The MGIDs of IP over InfiniBand (RFC 4391). */
#include "sqlsm/mgr/mcast.h"

enum { SIGNATURE_IPV4 = 0x401b, SIGNATURE_IPV6 = 0x601b };

bool mcast_is_ip_group(const uint8_t mgid[IB_GID_SIZE])
{
    uint64_t signature = ib_get(mgid, MGID_SIGNATURE);

    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

struct cow_key mcast_broadcast_key(const uint8_t mgid[IB_GID_SIZE], uint16_t pkey)
{
    return (struct cow_key){UINT64_C(0xff10401b00000000) | ib_get(mgid, MGID_SCOPE) << 48 |
                                (uint64_t)(pkey | IB_PKEY_FULL) << 16,
                            UINT32_MAX};
}

/* A broadcast group's scope is usually link-local, whatever the other group's is. */
const struct mcast_group *mcast_broadcast_group(const struct cow_map *groups,
                                                const uint8_t mgid[IB_GID_SIZE], uint16_t pkey)
{
    static const uint8_t link_local[IB_GID_SIZE] = {0xff, 0x12};
    const struct mcast_group *group = cow_map_get(groups, mcast_broadcast_key(mgid, pkey));

    return group ? group : cow_map_get(groups, mcast_broadcast_key(link_local, pkey));
}
