/* Making the schema from schema/, and bringing an older one up to date. */
#pragma once

#include "db.h"

enum { SCHEMA_APPLICATION_ID = 0x5351534d }; /* "SQSM" */

/* `more` is a list of migrations that follow the built-in ones, or NULL. */
unsigned schema_version(const struct embedded_file *more);
/* The file's version, or 0 if it is empty. It fails with -EINVAL if the file is not ours. */
unsigned schema_version_of(struct db *db);
/* In one transaction. Version 0 makes it from nothing. */
void schema_upgrade(struct db *db, unsigned from_version, const struct embedded_file *more);

/* Fills in a template as schema/past.sql describes. `table` may be NULL. The caller frees it. */
NEVER_NULL char *schema_expand(struct db *db, const char *template, const char *table,
                               int64_t change);

/* Writes out each WALL_TIME(COLUMN): the label of a steady time. The caller frees it. */
NEVER_NULL char *schema_expand_wall_times(const char *sql);

/* Makes the connection answer as of a change, or as of now for 0. */
void schema_as_of(struct db *db, int64_t change);
