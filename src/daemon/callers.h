/* The connections to <db>.sock. Each brings one request and gets one answer. Whoever may not ask,
 * is too slow, says too much or is one too many is refused here, and the handler never hears of it.
 * Calls are for the event base's thread, unless a comment says otherwise. */
#pragma once

#include "sqlsm/control/message.h"

#include <event2/event.h>

enum { CALLERS_AT_ONCE = 256, CALLER_PATIENCE_S = 5 };

struct callers;
struct caller;

/* The text is borrowed. The caller stays until callers_answer, even if it hangs up. */
typedef void caller_handler(void *context, struct caller *caller, uid_t uid, const void *text,
                            size_t size);
/* Whether it was let in only as the collector's user. */
bool caller_is_collector(const struct caller *caller);

/* Returns a negative errno if the socket cannot be made. */
int callers_open(struct event_base *base, const char *db_file, caller_handler *handle,
                 void *context, struct callers **out);
/* From any one thread: opens the socket to that group and that user, either of which may be none.
 */
int callers_admit(struct callers *callers, gid_t group, uid_t collector);
void callers_answer(struct caller *caller, const struct control_answer *answer);

/* Removes the socket's file, and refuses those who are still asking. */
void callers_stop(struct callers *callers);
/* After that, and every answer: gives them a moment to leave. Both accept NULL. */
void callers_close(struct callers *callers);
