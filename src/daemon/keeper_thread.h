/* The keeper and the replication link, on a thread of their own. */
#pragma once

#include "sqlsm/ha/messages.h"

struct keeper_thread;

/* Called on the keeper's thread. */
typedef void keeper_reporter(void *context, const struct keeper_event *event);
typedef int64_t keeper_owner_clock(void *context); /* When the owner last took a step. */

/* Opens the database and the link, and starts. On failure the caller frees *error. */
int keeper_thread_start(const struct config *config, uint64_t port_guid, keeper_reporter *report,
                        keeper_owner_clock *owner_alive_us, void *context,
                        struct keeper_thread **out, char **error);
void keeper_thread_submit(struct keeper_thread *thread, struct keeper_request *request);
/* Carries out what has been submitted, says goodbye to the partner, and closes. Accepts NULL. */
void keeper_thread_stop(struct keeper_thread *thread);
