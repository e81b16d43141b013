/* Policy from the database's texts, read as the daemon reads it. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

#include <sqlite3.h>

/* Each text may be NULL for no file. Returns NULL if one cannot be read; release it otherwise. */
const struct config *stored_policy_parse(const char *options, const char *partitions,
                                         const char *qos_policy);
const struct config *stored_policy_parse_all(const char *const texts[DOCUMENT_KINDS]);
const struct config *stored_policy_config(const struct subnet *subnet); /* With its edits. */
/* From a port's GUID and its node's type, as the views have them. */
struct partition_port stored_policy_port(sqlite3_value *guid, sqlite3_value *type);
const char *value_text(sqlite3_value *value); /* "" for NULL. */
