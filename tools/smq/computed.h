/* Tables that SQL alone cannot make, or not quickly. Each is built, as a TEMP table, the first
 * time that a statement names it; the .sql file of its name defines it. */
#pragma once

#include "smq.h"

struct computed;

/* The table whose absence this error of SQLite's reports, or NULL. */
const struct computed *computed_find_missing(const char *error);
int computed_build(struct session *session, const struct computed *table);
