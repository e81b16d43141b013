/* Changes, which become the same requests as smctl's. */
#pragma once

#include "message.h"

#include "sqlsm/client/client.h"

enum { COMMAND_PATIENCE_S = 60 };

/* A client that acts for the request's login, and may name no file. */
struct client command_client(const struct request *request);
/* Makes the result into the reply, and closes the client. `code` is the client's last, and `extra`,
 * which is taken, holds more fields for a reply of 200. It may be NULL. */
void command_conclude(struct client *client, int code, json_t *extra, struct reply *reply);
