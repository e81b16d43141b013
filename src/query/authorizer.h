/* What a user's own SQL may do. The connection is read-only, but that alone stops neither VACUUM
 * INTO, which writes a new file, nor ATTACH, which reads any. */
#pragma once

#include "sqlsm/query/session.h"

enum sql_rights {
    SQL_WRITES_NO_FILE, /* It may make TEMP tables, and attach a database to read. */
    SQL_READS_ONLY,
};

/* In force until it is lifted. The computed tables are built regardless. */
void authorizer_impose(struct session *session, enum sql_rights rights);
void authorizer_lift(struct session *session);
