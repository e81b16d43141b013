/* An SA on a subnet in memory, with no SM around it. */
#pragma once

#include "sqlsm/sa/sa.h"
#include "support/network.h"
#include "support/sa_records.h"

/* Makes every port 4x EDR with MTU 4096 and a full member of the partitions 1 to 3 and the default
 * one. Switches get `mlids` MLIDs and a MulticastFDBTop. */
void sa_network_equip(struct network *net, unsigned mlids);
uint64_t sa_network_guid(const struct network *net, node_id host);
struct sa_request sa_request_from(unsigned lid, unsigned method, unsigned attribute, uint64_t mask,
                                  struct record record);
