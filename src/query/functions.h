/* SQL functions for what only the daemon's parsers can tell. They last as long as the connection.
 */
#pragma once

#include "sqlsm/query/session.h"

/* granting_load(TYPE, PORT_GUID, PKEY, MEMBERSHIP, LOAD): of the partitions files that were in
 * force one after another up to the change LOAD, the first to give the port this membership.
 * revoking_load(..., LOAD, UNTIL): the load that took it away again by the change UNTIL, or NULL.
 * They differ from the loads then in force where the port was away, as its keys wait for it. */
void grants_add_functions(struct session *session);

/* path_level(PKEY, MASTER_GUID, then PORT_GUID, TYPE, DESCRIPTION and PORT of each end): what the
 * QoS policy says of a path that is asked for by its ends alone. It is a JSON object with
 * allows_key, and those of sl, mtu and mbps that the policy sets. */
void path_level_add_function(struct session *session);

/* rate_mbps(CODE): what a rate of the partitions file is in Mb/s, or NULL. */
void partition_file_add_function(struct session *session);
