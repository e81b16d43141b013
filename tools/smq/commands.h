/* The reports that need C. */
#pragma once

#include "report.h"

enum health { HEALTHY, HEALTH_WARNING, HEALTH_CRITICAL, HEALTH_UNKNOWN };

typedef int command(struct session *session, const struct report *report);

command command_backup, command_cable, command_guid2lid, command_log, command_map, command_reports,
    command_show, command_slurm, command_topology, command_whatif;
command command_status; /* Returns an enum health. */
