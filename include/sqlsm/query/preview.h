/* What a command would do, worked out from the database by the daemon's own managers. It needs no
 * daemon, sends nothing and writes nothing. */
#pragma once

#include "sqlsm/base/command.h"
#include "sqlsm/query/session.h"

/* `session` is open, and its `rows` get item, value and detail as from `smq whatif`, after:
 *     outcome    the name of result->outcome: `done` if it would be accepted
 *     command    what it would do, in words; or `refusal`, why not
 *     guard      what a guard objects to, if any does, even with command->force
 * `result` starts as zeroes, and is the caller's to free. COMMAND_NEEDS_FORCE, and
 * COMMAND_UNCONFIRMED for one that would be accepted but fall short, come with all the rows; any
 * other refusal has only those above. All return
 * QUERY_OK: another code means that nothing could be worked out, and session->error says why. */
int preview_command(struct session *session, const struct command *command,
                    struct command_result *result);
