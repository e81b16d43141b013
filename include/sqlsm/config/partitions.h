/* OpenSM's partitions.conf, parsed and merged. The rules never change once made. */
#pragma once

#include "sqlsm/base/edits.h"
#include "sqlsm/base/ib.h"

enum { PARTITION_KEY_OPEN = 0 };

/* A multicast group that exists without members. Its P_Key is the partition's, with the full bit.
 */
struct partition_group {
    uint8_t mgid[IB_GID_SIZE]; /* Use partition_group_mgid: an IP group's holds the P_Key. */
    uint32_t qkey, flow_label;
    uint8_t mtu, rate, sl, traffic_class, scope, hop_limit; /* Wire codes. */
    bool is_broadcast;                                      /* The IPv4 broadcast group of IPoIB. */
};

struct partition_rule {
    /* Never empty. Names may repeat, but no two partitions with open keys share one. */
    char name[PARTITION_NAME_SIZE];
    uint16_t key; /* The low 15 bits, or PARTITION_KEY_OPEN if the SM is to choose. */
    bool ipoib;
    uint8_t sl; /* For paths in this partition; 0 with QoS off. */
    unsigned line;
    size_t n_groups;
    const struct partition_group *groups; /* No MGID twice. */
};

/* A GUID that the file lists. */
struct partition_listing {
    uint64_t guid;
    uint32_t partition; /* An index into `partitions`. */
    uint32_t line;
    uint32_t order; /* Of the mentions that cover a port, the latest counts. */
    uint8_t membership;
    bool indx0;
};

/* A member that a command has added. It never lowers what the file gives. */
struct partition_addition {
    uint64_t guid;
    uint32_t partition; /* An index into `partitions`. */
    uint32_t index0_rank;
    uint16_t key;
    uint8_t membership;
};

struct partition_rules {
    struct cow cow;
    /* False if the file is missing, refused, or holds only comments and white space. The rules
     * are then `Default=0x7fff, ipoib: ALL=full;`. */
    bool from_file;
    bool ends_in_mid_rule; /* Its last rule has no ';'. */
    size_t n;
    const struct partition_rule *partitions; /* The default one, then in the file's order. */
    size_t n_listings;
    const struct partition_listing *listings; /* Sorted by GUID, then partition; no pair twice. */
    size_t n_additions;
    const struct partition_addition *additions; /* Sorted by GUID, then key. See edited.h. */
    size_t n_keywords;
    const struct partition_keywords *keywords; /* Private. */
};

struct partition_port {
    uint64_t guid; /* The port's. */
    enum ib_node_type type;
    bool is_self; /* The master SM's port, which is always full in the default partition. */
};

struct partition_grant {
    uint32_t partition; /* An index into `partitions`. */
    uint8_t membership; /* Never MEMBER_NONE; MEMBER_BOTH only with allow_both_pkeys. */
    bool indx0;         /* Set in at most one of a port's grants. */
};

/* The partitions of an end port, by rising index. `grants` has room for rules->n. The cost follows
 * the port's own listings and the number of partitions that use a keyword. */
size_t partition_grants(const struct partition_rules *rules, struct partition_port port,
                        struct partition_grant *grants);
enum membership partition_membership(const struct partition_rules *rules, size_t partition,
                                     struct partition_port port);
/* The line of the file that decides that membership; 0 if none does. */
unsigned partition_granting_line(const struct partition_rules *rules, size_t partition,
                                 struct partition_port port);

/* The index of the first listing of this GUID or a higher one; n_listings if there is none. */
size_t partition_first_listing(const struct partition_rules *rules, uint64_t guid);
size_t partition_first_addition(const struct partition_rules *rules, uint64_t guid); /* Likewise. */

/* The group's MGID in a partition whose key, given or chosen, is `key`. */
void partition_group_mgid(const struct partition_group *group, uint16_t key,
                          uint8_t mgid[IB_GID_SIZE]);
