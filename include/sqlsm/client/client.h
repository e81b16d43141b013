/* One command to sqlsmd, for smctl and sqlsm-web alike: names are resolved in the database, and the
 * command is sent to <db>.sock or rehearsed. It prints nothing, and each thread may have its own.
 *
 *     struct client client = {.db_file = path, .now_at_ms = now};
 *
 *     client.command.verb = COMMAND_PARTITION_ADD;
 *     client.command.partition.pkey = 0xa3;
 *     if (client_add_members(&client, hosts, n, MEMBER_FULL, false) != CLIENT_DONE ||
 *         client_submit(&client) != CLIENT_DONE)
 *         complain(client.result.outcome, client.result.text);
 *     client_close(&client);
 */
#pragma once

#include "sqlsm/base/command.h"
#include "sqlsm/query/rows.h"

#include <sys/types.h>

/* What the functions here return. They are smctl's exit codes too. */
enum { CLIENT_DONE, CLIENT_FAILED, CLIENT_USAGE, CLIENT_NO_DAEMON };

struct client {
    /* The caller sets these. Texts are borrowed. */
    const char *db_file;
    int64_t now_at_ms;
    bool may_use_files; /* Words may name files of this host, or write them. Not for a web user. */
    bool dry_run;
    unsigned patience_s;  /* How long to wait for the daemon; 0 is CLIENT_PATIENCE_S. */
    struct rows *effects; /* Gets a dry run's item, value and detail. May be NULL. */
    /* Of `who`, only `login` is the caller's to set: the daemon asks the kernel for the rest. */
    struct command command;

    /* Set whatever is returned. A name that is not known is COMMAND_NOT_FOUND, bad usage is
     * COMMAND_INVALID, and CLIENT_NO_DAEMON is COMMAND_UNAVAILABLE. A dry run has the outcome that
     * the command would have. */
    struct command_result result;
    ARRAY(char *) notes; /* Printable lines that add to result.text. */
    uid_t daemon_uid;    /* Of the process that last answered. */
    gid_t daemon_gid;
};

/* Each word is a port GUID, a node as smq names it, or a Slurm host list. A host means every port
 * of all its adapters. One word that names nothing, or is ambiguous, fails them all. */
int client_add_members(struct client *client, const char *const *words, size_t n,
                       uint8_t membership, bool index0);

/* Sends the command and waits for its answer, or rehearses it. If no answer comes, the outcome is
 * COMMAND_IN_DOUBT. COMMAND_RELOAD means all of this host's files. */
enum { CLIENT_PATIENCE_S = 80 };
int client_submit(struct client *client);

/* smctl's command line, as read. Texts are borrowed from the words. */
struct client_words {
    bool json, help, version; /* For the caller to heed. */
    bool local, limited, index0;
    unsigned given; /* The library's own. */
    ARRAY(const char *) list;
};
/* Reads flags into the client and *out, from words without the program's name. It takes a lock
 * around getopt_long, and leaves its variables changed. The caller frees out->list. */
int client_read_words(struct client *client, char *const *words, size_t n,
                      struct client_words *out);
/* Does what they say. */
int client_run_words(struct client *client, const struct client_words *words);

/* The result as smctl --json prints it, less a dry run's effects. The caller takes the reference.
 */
NEVER_NULL struct json_t *client_result_json(const struct client *client);

void client_close(struct client *client);
