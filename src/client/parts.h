/* What the client library's files share. Each int is a CLIENT_ code, and has set client->result. */
#pragma once

#include "sqlsm/client/client.h"
#include "sqlsm/control/message.h"
#include "sqlsm/query/session.h"

/* client.c */
PRINTF_LIKE(3, 4)
int client_fail(struct client *client, enum command_outcome outcome, const char *format, ...);
PRINTF_LIKE(2, 3) int client_misused(struct client *client, const char *format, ...);
PRINTF_LIKE(2, 3) void client_note(struct client *client, const char *format, ...);
int client_open_database(struct client *client, struct session *session);
int client_fail_as_session(struct client *client, enum command_outcome outcome,
                           const struct session *session);
int client_preview(struct client *client); /* Of client->command, as it stands. */

/* exchange.c. `answer` may be NULL; else the caller frees it, whatever is returned. */
int client_ask(struct client *client, enum control_ask ask, unsigned kind,
               struct control_answer *answer);

/* hardware.c. Names it, and submits. */
int client_change_hardware(struct client *client, const char *node, const char *port);

/* policy_files.c. `kind` may be CONTROL_ALL_KINDS for a reload. */
int client_reload(struct client *client, unsigned kind, bool local);
int client_apply(struct client *client, enum document_kind kind, const char *file);
bool client_is_master(const struct client *client);
/* Tells the daemon of files that have changed without a reload. A failure is only noted. */
void client_have_reread(struct client *client, unsigned kind);
/* Where the daemon reads that kind, or NULL; and what to say then. The caller frees both. */
char *configured_path(const struct control_answer *shown, enum document_kind kind);
NEVER_NULL char *no_path_error(enum document_kind kind);

/* pull.c */
int client_pull(struct client *client);

/* options_text.c. The text of an options file, with the policy options in which the canonical texts
 * `own` and `wanted` differ set as in `wanted`. Its other lines stay as they are. */
NEVER_NULL struct blob *options_text_merge(const struct blob *file, const char *own,
                                           const char *wanted);
