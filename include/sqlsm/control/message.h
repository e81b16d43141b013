/* What crosses <db>.sock, and the pair's connection on behalf of it. A client connects, sends one
 * JSON object and a newline, and is sent one back. A request with a field that the daemon does not
 * know is refused, so a field at its default is left out; an answer may gain fields. */
#pragma once

#include "sqlsm/base/command.h"

enum {
    CONTROL_REQUEST_LIMIT = 4 << 20, /* Bytes: enough for COMMAND_MAX_MEMBERS. */
    CONTROL_ALL_KINDS = DOCUMENT_KINDS,
};

enum control_ask {
    CONTROL_COMMAND, /* For COMMAND_RELOAD, the daemon first reads the files of `kind`. */
    CONTROL_SIGHUP,  /* What the signal does, with an answer. */
    CONTROL_REREAD,  /* Take note that the files of `kind` have changed; put nothing in force. */
    CONTROL_SHOW,    /* Answer with the files of `kind`, as the daemon would read them now. */
    CONTROL_ASKS,
    CONTROL_OWN_OPTIONS /* The daemon's own second step, once a reload has been accepted. */
};

/* All zeroes is a valid start for both structs. */
struct control_request {
    enum control_ask ask;
    unsigned kind; /* An enum document_kind, or CONTROL_ALL_KINDS. */
    struct command command;
    bool has_own_options; /* Never sent: the daemon has found that it needs CONTROL_OWN_OPTIONS. */
};

struct control_flag {
    char *name, *value; /* An option's. */
};

struct control_answer {
    struct command_result result;

    /* For CONTROL_SHOW. The options' document is always there, if only for its path. */
    const struct document *files[DOCUMENT_KINDS];
    char *folder;                     /* Where the daemon's relative paths start. */
    ARRAY(struct control_flag) flags; /* Those that set policy or a path; never a key. */
};
void control_answer_free(struct control_answer *answer);

/* Only the partner may say who asked, or supply files: a client's word is not taken for either. */
enum control_sender { CONTROL_FROM_CLIENT, CONTROL_FROM_PARTNER };

/* Each is one line, with its newline. */
NEVER_NULL struct blob *control_request_encode(const struct control_request *request,
                                               enum control_sender sender);
NEVER_NULL struct blob *control_answer_encode(const struct control_answer *answer);

/* Any bytes are safe. On success the caller frees out->command; else *refusal says why. */
bool control_request_decode(const void *text, size_t size, enum control_sender sender,
                            struct control_request *out, struct command_result *refusal);
/* Either way the caller frees *out. */
bool control_answer_decode(const void *text, size_t size, struct control_answer *out);

/* The result's own fields, for a program's output. The caller takes the reference. */
NEVER_NULL struct json_t *control_result_json(const struct command_result *result);
/* A JSON string of any text, made printable. */
NEVER_NULL struct json_t *control_text_json(const char *text);
