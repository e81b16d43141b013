/* <db>.status: what belongs to one SM, and so is not in the replicated database. It is lines of
 * `name value`, replaced whole when something changes. It outlives a killed daemon: the database's
 * lock says whether it still holds. */
#pragma once

#include "sqlsm/base/util.h"

struct status_file {
    char role[16]; /* discovering, standby, master, not active, observer, stopped */
    uint64_t guid, master_guid, partner_guid; /* 0 if unknown. */
    /* off, disconnected, connected, seeding, catching up, in step, schema differs, two masters */
    char replication[16];
    uint64_t lag; /* Commits that the standby lacks, as far as this side knows. */
    bool subnet_up, own_link_down, disk_failing;
    bool log_held; /* A reader keeps <db>-wal from being moved into the database. */
    /* The kinds of policy in which our files differ from what is in force, with commas between. */
    char policy_differs[192];
    char clock_trouble[192]; /* What is wrong with the wall clock: "was stepped back by 5 s". */
    char keys_set[24]; /* Those that are not the default, as "m_key,sm_key,sa_key"; or "none". */
};

/* Both take the database's path, and return 0 or a negative errno. */
int status_file_read(const char *db_file, struct status_file *out);
int status_file_write(const char *db_file, const struct status_file *status);
bool status_file_equal(const struct status_file *a, const struct status_file *b);
