/* What the views cable_verdicts and congested_ports need from C. */
#pragma once

#include "sqlsm/query/session.h"

/* Each binds the one row of its table. */
int diagnosis_bind_thresholds(struct session *session, sqlite3_stmt *insert);
void diagnosis_bind_period(const struct session *session, sqlite3_stmt *insert);

/* link_allowed(NEAR, FAR, END, 'lanes' or 'lane mbps'): the best that both ports of a link support
 * and have enabled, up to 4x. The blobs are raw_info: the two ports', and that of NEAR's end port.
 */
void diagnosis_add_function(struct session *session);
