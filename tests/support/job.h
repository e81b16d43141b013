/* smq job through the query library, so that it runs at the simulated time. */
#pragma once

#include "sim/sim.h"
#include "sqlsm/query/session.h"

/* `line` is the host list, then options without spaces: "host[1-4] since=3 at=7". The session stays
 * open until the next call, or job_forget. Rows are CSV with no header, and last as long. */
PRINTF_LIKE(2, 3) const char *job_ask(struct sim_sm *sm, const char *line, ...);
struct session *job_session(void);
void job_forget(void);
