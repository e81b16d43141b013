/* Tables that SQL alone cannot make, or not quickly. Each is built, as a TEMP table, the first
 * time that a statement names it; the .sql file of its name defines it. */
#pragma once

#include "sqlsm/query/session.h"

/* After this, preparing a statement that names one too early fails, and sets `table_wanted`. */
void computed_offer_tables(struct session *session);
int computed_build(struct session *session, const struct computed *table);

/* A table is filled by binding each row to `insert`, and adding it. */
int computed_add_row(struct session *session, sqlite3_stmt *insert);
int computed_fill_filed_members(struct session *session, sqlite3_stmt *insert);
int computed_fill_miscabling(struct session *session, sqlite3_stmt *insert);
int computed_fill_tiers(struct session *session, sqlite3_stmt *insert);
