/* The query library, as a handler uses it. */
#pragma once

#include "message.h"

/* A session for a remote user, not yet open. Its warnings become headers of the reply. */
struct session query_session(const struct request *request, struct reply *reply);
/* Makes a failure into the reply, and closes the session. True if `code` is QUERY_OK. */
bool query_conclude(struct session *session, int code, struct reply *reply);
