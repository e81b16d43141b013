/* Writing the files' layer in force to this host's paths. */
#include "parts.h"
#include "replacement.h"
#include "sqlsm/base/status.h"
#include "sqlsm/query/query.h"

#include <string.h>

struct pull {
    struct client *client;
    struct control_answer shown;
    const struct blob *in_force[DOCUMENT_KINDS];
    unsigned n_written, n_failed;
};

static int take_text(void *context, sqlite3_stmt *statement, bool row)
{
    struct pull *pull = context;

    for (unsigned kind = 0; row && kind < DOCUMENT_KINDS; kind++)
        if (strcmp(column_text(statement, 0), document_kind_name(kind)) == 0) {
            const char *text = column_text(statement, 1);

            cow_replace(&pull->in_force[kind], blob_new(text, sqlite3_column_bytes(statement, 1)));
        }
    return QUERY_OK;
}

static int read_in_force(struct pull *pull)
{
    struct client *client = pull->client;
    struct parameters none = {0};
    struct status_file status;
    struct session session;

    if (!client->command.force && !client_is_master(client) &&
        (status_file_read(client->db_file, &status) != 0 ||
         strcmp(status.replication, "in step") != 0))
        return client_fail(
            client, COMMAND_NEEDS_FORCE,
            "this SM is neither master nor in step with one, so its database may not "
            "hold the policy in force; --force writes what it does hold");
    int rc = client_open_database(client, &session);

    if (rc == CLIENT_DONE &&
        query_named(&session, "files_in_force", &none, take_text, pull) != QUERY_OK)
        rc = client_fail_as_session(client, COMMAND_UNAVAILABLE, &session);
    else if (rc == CLIENT_DONE && !pull->in_force[DOCUMENT_OPTIONS])
        rc = client_fail(client, COMMAND_NOT_FOUND, "%s holds no policy yet", client->db_file);
    session_close(&session);
    return rc;
}

/* An empty file and none at all mean the same. */
static bool is_in_force(const struct pull *pull, enum document_kind kind)
{
    const struct blob *wanted = pull->in_force[kind], *own = pull->shown.files[kind]->text;

    return wanted && wanted->size ? blob_equal(own, wanted) : !own || !own->size;
}

static char *write_file(struct pull *pull, enum document_kind kind, const char *path)
{
    struct replacement replacement;
    bool is_options = kind == DOCUMENT_OPTIONS;
    char *error = replacement_begin(&replacement, path, pull->client, is_options);

    if (!error) {
        const struct blob *text = is_options
                                      ? options_text_merge(replacement.old->text,
                                                           blob_text(pull->shown.files[kind]->text),
                                                           blob_text(pull->in_force[kind]))
                                  : pull->in_force[kind] ? cow_retain(pull->in_force[kind])
                                                         : blob_new(NULL, 0);

        error = replacement_write(&replacement, text);
        cow_release(text);
    }
    if (replacement.written && replacement.old->text)
        client_note(pull->client, "wrote %s; what it held is in %s", path, replacement.previous);
    else if (replacement.written)
        client_note(pull->client, "wrote %s", path);
    replacement_end(&replacement);
    return error;
}

static void pull_kind(struct pull *pull, enum document_kind kind)
{
    if (is_in_force(pull, kind))
        return;
    char *path = configured_path(&pull->shown, kind), *error = NULL;

    if (!path)
        error = no_path_error(kind);
    else if (pull->client->dry_run)
        client_note(pull->client, "it would write %s", path);
    else
        error = write_file(pull, kind, path);
    if (error)
        client_note(pull->client, "%s", error);
    ++*(error ? &pull->n_failed : &pull->n_written);
    free(error);
    free(path);
}

static int show_all(struct pull *pull)
{
    control_answer_free(&pull->shown);
    int rc = client_ask(pull->client, CONTROL_SHOW, CONTROL_ALL_KINDS, &pull->shown);

    for (unsigned kind = 0; rc == CLIENT_DONE && kind < DOCUMENT_KINDS; kind++)
        if (!pull->shown.files[kind])
            rc = client_fail(pull->client, COMMAND_UNAVAILABLE,
                             "sqlsmd is of another release than smctl; restart it");
    return rc;
}

/* The options go first, as they say which of the others are read. */
static int pull_all(struct pull *pull)
{
    struct client *client = pull->client;

    pull_kind(pull, DOCUMENT_OPTIONS);
    bool has_new_options = pull->n_written && !client->dry_run;

    if (has_new_options && show_all(pull) != CLIENT_DONE)
        return CLIENT_FAILED;
    if (has_new_options && !is_in_force(pull, DOCUMENT_OPTIONS)) {
        client_note(client, "the options still differ, as a flag of sqlsmd wins over its file");
        pull->n_failed++;
    }
    for (unsigned kind = DOCUMENT_PARTITIONS; kind < DOCUMENT_KINDS; kind++)
        pull_kind(pull, kind);
    if (!client->dry_run) {
        /* Reading the options again has a master read every host's port. */
        if (has_new_options)
            client_have_reread(client, CONTROL_ALL_KINDS);
        for (unsigned kind = DOCUMENT_PARTITIONS; !has_new_options && kind < DOCUMENT_KINDS; kind++)
            if (*blob_text(pull->shown.files[kind]->path))
                client_have_reread(client, kind);
    }
    if (pull->n_failed)
        return client_fail(client, COMMAND_CONFLICT,
                           "%u of this host's files cannot be made to match", pull->n_failed);
    if (pull->n_written)
        snprintf(client->result.text, COMMAND_TEXT_SIZE, "%u file%s %s the policy in force",
                 pull->n_written, pull->n_written == 1 ? "" : "s",
                 client->dry_run ? "would get" : "got");
    else
        snprintf(client->result.text, COMMAND_TEXT_SIZE,
                 "this host's files already hold the policy in force");
    return CLIENT_DONE;
}

int client_pull(struct client *client)
{
    struct pull pull = {.client = client};
    int rc = show_all(&pull);

    if (rc == CLIENT_DONE && (rc = read_in_force(&pull)) == CLIENT_DONE)
        rc = pull_all(&pull);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        cow_release(pull.in_force[kind]);
    control_answer_free(&pull.shown);
    return rc;
}
