/* OpenSM's cache of LID assignments: lines of `PORT_GUID FIRST_LID LAST_LID`. */
#pragma once

#include "sqlsm/config/config.h"

/* Reads the file that guid2lid_file names, and reports each port's base LID. Bad lines are logged
 * and skipped. A file that cannot be read is logged too, unless it is the default one and merely
 * missing. Returns the number of ports reported. */
size_t guid2lid_read(const struct config *config,
                     void (*found)(void *context, uint64_t port_guid, unsigned lid), void *context);
