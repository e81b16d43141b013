/* The database writer and the replication connection, on a thread of their own. */
#pragma once

#include "sqlsm/ha/messages.h"

struct db_writer_thread;

/* Called on the database writer's thread. */
typedef void db_writer_reporter(void *context, const struct db_writer_event *event);
typedef int64_t db_writer_owner_clock(void *context); /* When the owner last took a step. */

/* Opens the database and the connection, and starts. On failure the caller frees *error. */
int db_writer_thread_start(const struct config *config, uint64_t port_guid,
                           db_writer_reporter *report, db_writer_owner_clock *owner_alive_us,
                           void *context, struct db_writer_thread **out, char **error);
void db_writer_thread_submit(struct db_writer_thread *thread, struct db_writer_request *request);
/* Carries out what has been submitted, says goodbye to the partner, and closes. Accepts NULL. */
void db_writer_thread_stop(struct db_writer_thread *thread);
