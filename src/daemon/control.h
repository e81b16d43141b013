/* The thread behind <db>.sock. It takes each request to the files thread, to the core, or to the
 * master by way of the database writer, and brings the answer back. None of those waits for it. */
#pragma once

#include "sqlsm/control/message.h"
#include "sqlsm/sm/sm.h"

struct control;
struct control_task;

/* Called on the control thread, and never after control_stop. None may block. */
struct control_env {
    void *context;
    /* As sm_command, but the command is borrowed until `done`, which may be on any thread. */
    void (*to_core)(void *context, const struct command *command, sm_command_done *done,
                    void *done_context);
    void (*to_db_writer)(void *context, struct db_writer_request *request);
    /* To do what the request asks of this host's files, and then call control_files_read. Both
     * structs are the receiver's until then. If it leaves files in the command, and the outcome
     * COMMAND_DONE, the command goes on to the core. */
    void (*to_files)(void *context, struct control_task *task, struct control_request *request,
                     struct control_answer *answer);
    const struct options *options; /* As at the start. */
    uint64_t port_guid;
};

NEVER_NULL struct control *control_new(void);
/* The caller holds the database's lock. If there can be no socket, that is logged. */
void control_start(struct control *control, const struct control_env *env);
/* From any one thread: the option control_group, and the user who may send only the drains of
 * base/collector.h, if there is one of that name. It may wait for a directory service. Returns
 * NULL, or why no group is admitted, for the caller to free. */
char *control_admit(struct control *control, const char *group, const char *collector);

/* Any thread may call these, from control_new until control_free. */
void control_files_read(struct control_task *task);
void control_hear_partner(void *control, const struct db_writer_event *event); /* Takes it over. */

void control_stop(struct control *control); /* While the lock is still held. */
/* Once the other threads have ended: answers whoever still waits. */
void control_free(struct control *control);
