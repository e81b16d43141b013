/* The reports that need C. */
#pragma once

#include "sqlsm/query/report.h"

typedef int command(struct session *session, const struct report *report);

command command_backup, command_bundle, command_cable, command_guid2lid, command_job, command_log,
    command_map, command_overview, command_policy, command_port_metrics, command_reports,
    command_show, command_slurm, command_status, command_topology, command_verify, command_whatif;
