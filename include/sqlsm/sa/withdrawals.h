/* What hosts have taken back from one master of a split pair, while the other still holds it. The
 * list passes between the two, so that a merge does not undo a leave. It has five big-endian words
 * for each entry, and an entry of an unknown kind is passed over. */
#pragma once

#include "sqlsm/sa/sa.h"

/* What hosts have registered, as a subnet holds it. Each map is a reference. */
struct sa_registry {
    const struct cow_map *groups, *services, *subscriptions;
};
/* NULL empties it. Returns whether it has changed. */
bool sa_registry_take(struct sa_registry *registry, const struct subnet *subnet);

/* What ports in reach had in `before`, and have no more. A port that can be told to reregister
 * will say which groups it is in, so its leaves are not listed. */
NEVER_NULL const struct blob *sa_list_withdrawals(const struct sa_registry *before,
                                                  const struct subnet *now,
                                                  const struct config *config);
/* Ends them, but only for a port in reach that names another SM than `sm_lid`: any other may have
 * asked us since. Returns whether the list had such a port. */
bool sa_apply_withdrawals(struct sa_writer *writer, const struct blob *list, uint16_t sm_lid);
