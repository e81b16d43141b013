#pragma once

#include "sqlsm/mgr/pkey.h"

/* Warns if the end port has more keys than the switch port that faces it can enforce. */
void pkey_warn_unenforced(const struct subnet *subnet, const struct config *config,
                          struct port_ref end_port);
/* What pkey_check_guids does, for a node none of whose ports has been decided yet. */
void pkey_check_new_node(const struct subnet *subnet, const struct config *config,
                         const struct node *node);
