/* The multicast manager: groups, their members and MLIDs, and one tree for each MLID.
 *   (1) Two partitions never share an MLID, and an MLID is free when it has no group.
 *   (2) A tree is a function of the members, the cables, the router's rule (route/multicast.h) and
 *       the installed MFTs. struct mcast makes the work follow the size of a change: a new one
 *       decides the same, except that only one that has seen a drain end moves trees back. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

/* The JoinState bits that keep a group alive: full member, and send-only full member. */
enum { MCAST_FULL_STATES = 1 | 8 };

enum {
    MGID_SCOPE = IB_FIELD(12, 4),
    MGID_SIGNATURE = IB_FIELD(16, 16),
    MGID_PKEY = IB_FIELD(32, 16)
};

struct mcast;

/* Told of each group that has been created, or is about to be deleted. */
typedef void mcast_watcher(void *context, const struct mcast_group *group, bool created);

NEVER_NULL struct mcast *mcast_new(mcast_watcher *watcher, void *context);
void mcast_free(struct mcast *mcast);

/* Catches up with whatever has changed in the subnet. Every call that takes a struct mcast, but
 * for those that take it as const, belongs between these two. */
void mcast_begin(struct mcast *mcast, struct subnet *subnet, const struct config *config);
void mcast_end(struct mcast *mcast);
void mcast_forget_nodes(struct mcast *mcast); /* The next mcast_begin takes them all for new. */

struct cow_key mcast_key(const uint8_t mgid[IB_GID_SIZE]);
/* Finds a member that only lingers too. */
const struct mcast_member *mcast_find_member(const struct mcast_group *group, uint64_t guid);
/* Its last full member has left, and it is kept only for its MLID and tree. No client sees it. */
bool mcast_only_lingers(const struct mcast_group *group);
bool mcast_same_settings(const struct mcast_group *a, const struct mcast_group *b);

bool mcast_is_ip_group(const uint8_t mgid[IB_GID_SIZE]);
/* Of the partition's IPoIB broadcast group in the scope of `mgid`. */
struct cow_key mcast_broadcast_key(const uint8_t mgid[IB_GID_SIZE], uint16_t pkey);
/* The group that an IP group takes its settings from, or NULL. */
const struct mcast_group *mcast_broadcast_group(const struct cow_map *groups,
                                                const uint8_t mgid[IB_GID_SIZE], uint16_t pkey);

struct mgid_text {
    char text[48];
};
struct mgid_text mcast_mgid_text(const uint8_t mgid[IB_GID_SIZE]);

/* Adds an empty group like `model`, with an MLID. Returns -ENOSPC if its P_Key can have none.
 * A group that has the MGID already serves if it has the same settings, and otherwise ends. */
int mcast_create(struct mcast *mcast, const struct mcast_group *model);
/* Adds or replaces a member. One with no JoinState that does not linger is removed, and so is the
 * group if nothing then keeps it alive. */
void mcast_put_member(struct mcast *mcast, struct cow_key group, struct mcast_member member);
/* Ends the memberships of one of a port's GUIDs, or of all of them if `guid` is 0. */
void mcast_drop_port(struct mcast *mcast, struct port_ref port, uint64_t guid);
/* Call it as a ClientReregister leaves for the port. Linux then forgets its groups and sends no
 * leave for those that it does not join again (drivers/infiniband/core/multicast.c). So the port's
 * own memberships keep their trees for now, and lapse unless renewed, if the Set is confirmed. */
void mcast_make_provisional(struct mcast *mcast, struct port_ref port, int64_t now_at_ms);
/* Ends the lingering and the provisional memberships that have run out. */
void mcast_expire(struct mcast *mcast, int64_t now_at_ms);
int64_t mcast_next_expiry_at_ms(const struct mcast *mcast); /* 0 if there is none. */

size_t mcast_memberships(const struct mcast *mcast, struct port_ref port);
size_t mcast_proxy_memberships(const struct mcast *mcast); /* In the whole subnet. */

/* Ends the memberships of ports that lost the partition, and makes the configured groups follow
 * the policy, and hosts' IP groups their broadcast group. The members of a group whose settings
 * change are owed a ClientReregister. Edits only what differs. */
void mcast_follow_policy(struct mcast *mcast);

/* For before cables become Active or LFTs are written: adds the MFT blocks that take links off the
 * trees that break the rule of the recorded routes. Mostly there are none. */
void mcast_plan_cuts(struct mcast *mcast, struct outbox *out);
/* Adds the MFT blocks that differ. Links leave a tree in an earlier wave than others enter it. */
void mcast_plan(struct mcast *mcast, struct outbox *out);
uint16_t mcast_top(const struct mcast *mcast); /* The MulticastFDBTop. */
