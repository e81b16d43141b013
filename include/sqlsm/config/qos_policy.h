/* OpenSM's QoS policy file, as a pure lookup. Any thread may call it. */
#pragma once

#include "sqlsm/config/partitions.h"

struct qos_policy;

struct qos_port {
    struct partition_port port;
    const char *description; /* The node's own, as a string. */
    unsigned number;         /* 0 on a switch. */
};

/* A rule that tests a field which the request left out does not match. */
struct qos_query {
    struct qos_port source, destination;
    bool has_pkey, has_service_id, has_qos_class;
    uint16_t pkey, qos_class;
    uint64_t service_id;
};

struct qos_range {
    uint64_t first, last;
};

struct qos_level {
    const char *name;
    bool has_sl, has_mtu, has_rate, has_packet_life;
    uint8_t sl;
    uint8_t mtu, rate, packet_life; /* Upper limits, as wire codes. */
    size_t n_pkeys;                 /* If not 0, the path must use one of these keys. */
    const struct qos_range *pkeys;
};

/* The level of the first rule that matches, else the default level. It lives as long as the
 * policy. NULL if `policy` is. */
const struct qos_level *qos_policy_level(const struct qos_policy *policy,
                                         const struct qos_query *query);
/* Only the low 15 bits of `pkey` count. True for a NULL level, and for one that lists no keys. */
bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey);
