/* What a start would do to a subnet. It runs the daemon's own plan, and touches no wire or disk. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/config/topology_file.h"
#include "sqlsm/query/rows.h"
#include "sqlsm/subnet/subnet.h"

/* Everything here is borrowed. */
struct rehearsal {
    /* As a start's discovery leaves it. A start writes the blocks that it has not read. */
    const struct subnet *discovered;
    /* The same nodes, with the LFTs that they hold. NULL if `discovered` is a topology file's. */
    const struct subnet *installed;
    struct port_ref self;
    const struct config *config; /* From this host's files, which config_check has passed. */
    uint64_t partner_guid;
    bool drops_m_key; /* See hold_case. */
    const struct cow_map *suggested_lids;
    int64_t now_at_ms;
};

/* Gives rows of item, value and detail, and returns whether the start is safe: it would not hold
 * back, and no running job would notice it. */
bool rehearsal_report(const struct rehearsal *rehearsal, struct rows *rows);

/* A subnet that has the file's cabling, GUIDs and LIDs, and usual values for what the file lacks.
 * *self is the port with `own_guid`, or if that is 0 the one that the file was made at, or its
 * first. NULL if there is no such port. */
struct subnet *rehearsal_subnet_of_file(const struct topology_file *file, uint64_t own_guid,
                                        int64_t now_at_ms, struct port_ref *self);
