/* reload and apply. Only the daemon knows where its files are, as flags may name them. */
#include "parts.h"
#include "replacement.h"
#include "sqlsm/base/status.h"
#include "sqlsm/config/file.h"
#include "sqlsm/config/written.h"

#include <string.h>

static int fail_with(struct client *client, enum command_outcome outcome, char *error)
{
    client_fail(client, outcome, "%s", error);
    free(error);
    return CLIENT_FAILED;
}

bool client_is_master(const struct client *client)
{
    struct status_file status;

    return status_file_read(client->db_file, &status) == 0 && strcmp(status.role, "master") == 0;
}

int client_reload(struct client *client, unsigned kind, bool local)
{
    struct control_answer shown;

    if (!client->dry_run)
        return client_ask(client, local ? CONTROL_SIGHUP : CONTROL_COMMAND, kind, NULL);
    int rc = client_ask(client, CONTROL_SHOW, kind, &shown);

    if (rc == CLIENT_DONE) {
        client->command.force |= local;
        for (unsigned each = 0; each < DOCUMENT_KINDS; each++)
            if (each != DOCUMENT_OPTIONS || kind == each || kind == CONTROL_ALL_KINDS)
                client->command.files[each] = cow_retain(shown.files[each]);
        rc = client_preview(client);
    }
    if (rc == CLIENT_DONE && local && !client_is_master(client))
        client_note(client, "this SM is not the master, so --local would put none of it in force");
    control_answer_free(&shown);
    return rc;
}

static char *full_path(const struct control_answer *shown, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", shown->folder, path);
}

char *configured_path(const struct control_answer *shown, enum document_kind kind)
{
    const char *path = shown->files[kind] ? blob_text(shown->files[kind]->path) : "";

    return *path && shown->folder ? full_path(shown, path) : NULL;
}

char *no_path_error(enum document_kind kind)
{
    if (kind == DOCUMENT_OPTIONS)
        return xstrdup("sqlsmd runs without an options file");
    return xasprintf("sqlsmd on this host reads no %s file; set %s%s in its options",
                     document_kind_name(kind), config_path_option(kind),
                     kind == DOCUMENT_QOS_POLICY ? " and qos" : "");
}

void client_have_reread(struct client *client, unsigned kind)
{
    struct client other = {.db_file = client->db_file, .patience_s = client->patience_s};

    if (client_ask(&other, CONTROL_REREAD, kind, NULL) != CLIENT_DONE)
        client_note(client, "sqlsmd has not read the files again: %s", other.result.text);
    client_close(&other);
}

/* apply */

struct candidate {
    const struct control_answer *shown;
    enum document_kind kind;
    const char *name;
    const struct document *file;
};

static struct document *read_with_candidate(void *context, const char *path)
{
    const struct candidate *candidate = context;

    if (strcmp(path, candidate->name) == 0)
        return cow_clone(candidate->file);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *file = candidate->shown->files[kind];

        if (file && file->text && strcmp(path, blob_text(file->path)) == 0) {
            struct document *copy = cow_clone(file);

            cow_replace(&copy->error, NULL);
            return copy;
        }
    }
    char *full = full_path(candidate->shown, path);
    struct document *file = file_read(full);

    free(full);
    return file;
}

/* The configuration that the daemon would have with the candidate. The options that it shows are
 * the policy alone, so with those the paths have to be given again. */
static const struct config *load_with(const struct client *client, struct candidate *candidate,
                                      char **error)
{
    const struct control_answer *shown = candidate->shown;
    bool is_options = candidate->kind == DOCUMENT_OPTIONS;
    ARRAY(struct config_override) overrides = {0};

    for_each_item (flag, &shown->flags)
        array_push(&overrides, (struct config_override){flag->name, flag->value, NULL});
    for (unsigned kind = DOCUMENT_PARTITIONS; !is_options && kind < DOCUMENT_KINDS; kind++) {
        const char *path = kind == candidate->kind ? candidate->name
                           : kind == DOCUMENT_PARTITIONS && shown->files[kind]
                               ? blob_text(shown->files[kind]->path)
                               : "";

        array_push(&overrides, (struct config_override){config_path_option(kind),
                                                        *path ? path : "(null)", NULL});
    }
    const struct config *config = config_load(
        &(struct config_source){
            .file = is_options ? candidate->name : blob_text(shown->files[DOCUMENT_OPTIONS]->path),
            .overrides = overrides.items,
            .n_overrides = overrides.n,
            .now_at_ms = client->now_at_ms,
            .read = read_with_candidate,
            .read_context = candidate},
        error);

    array_free(&overrides);
    return config;
}

/* New options bring in the files that they newly name, and no others. */
static bool is_newly_named(const struct candidate *candidate, const struct config *config,
                           enum document_kind kind)
{
    const struct document *old = candidate->shown->files[kind];

    return candidate->kind == DOCUMENT_OPTIONS && old &&
           !blob_equal(old->path, config->documents[kind]->path);
}

/* Whatever the master would refuse is best refused before the file is touched. */
static int check(struct client *client, struct candidate *candidate)
{
    char *error = NULL;
    const struct config *config = load_with(client, candidate, &error);

    if (!config)
        return fail_with(client, COMMAND_INVALID, error);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (kind == candidate->kind || is_newly_named(candidate, config, kind))
            client->command.files[kind] = cow_retain(config->documents[kind]);
    cow_release(config);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (client->command.files[kind] && client->command.files[kind]->error)
            return client_fail(client, COMMAND_INVALID, "%s",
                               blob_text(client->command.files[kind]->error));
    return client_preview(client);
}

static int install(struct client *client, const struct candidate *candidate, const char *path)
{
    struct replacement replacement;
    char *error =
        replacement_begin(&replacement, path, client, candidate->kind == DOCUMENT_OPTIONS);

    error = error ? error : replacement_write(&replacement, candidate->file->text);
    int rc = error ? fail_with(client, COMMAND_UNAVAILABLE, error)
                   : client_ask(client, CONTROL_COMMAND, candidate->kind, NULL);
    bool refused = client->result.outcome >= COMMAND_INVALID;

    if (replacement.written && !refused && replacement.old->text) {
        client_note(client, "installed as %s; what it held is in %s", path, replacement.previous);
    } else if (replacement.written && !refused) {
        client_note(client, "installed as %s", path);
    } else if (replacement.written && (error = replacement_undo(&replacement))) {
        client_note(client, "%s; what it held is in %s", error, replacement.previous);
        free(error);
    } else if (refused && !error) {
        client_note(client, "%s is as it was", path);
        client_have_reread(client, candidate->kind);
    }
    replacement_end(&replacement);
    return rc;
}

static int apply_at(struct client *client, struct candidate *candidate, const char *path)
{
    const struct document *file = candidate->file;

    if (file->error)
        return client_fail(client, COMMAND_INVALID, "%s", blob_text(file->error));
    if (!file->text)
        return client_fail(client, COMMAND_NOT_FOUND, "%s: no such file", candidate->name);
    int rc = check(client, candidate);

    if (rc == CLIENT_DONE && client->dry_run)
        client_note(client, "it would be installed as %s", path);
    return rc != CLIENT_DONE || client->dry_run ? rc : install(client, candidate, path);
}

int client_apply(struct client *client, enum document_kind kind, const char *file)
{
    struct control_answer shown;
    int rc = client_ask(client, CONTROL_SHOW, CONTROL_ALL_KINDS, &shown);
    struct candidate candidate = {&shown, kind, file, file_read(file)};
    char *path = configured_path(&shown, kind);

    /* New options are how to mend those that the daemon cannot read. */
    if (path && (rc == CLIENT_DONE || kind == DOCUMENT_OPTIONS))
        rc = apply_at(client, &candidate, path);
    else if (rc == CLIENT_DONE)
        rc = fail_with(client, COMMAND_NOT_FOUND, no_path_error(kind));
    free(path);
    cow_release(candidate.file);
    control_answer_free(&shown);
    return rc;
}
