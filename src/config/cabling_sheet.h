#pragma once

#include "sqlsm/config/cabling_plan.h"

/* cabling_plan_parse, for a text that is known to be no topology file. */
const struct cabling_plan *cabling_sheet_parse(const char *path, const struct blob *text,
                                               char **error);
