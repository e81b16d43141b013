#include "reload.h"

#include "key_file.h"
#include "sqlsm/base/collector.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/written.h"
#include "sqlsm/control/socket.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool has_options_file(const struct config *config)
{
    return config->documents[DOCUMENT_OPTIONS]->owner_uid >= 0;
}

/* An observer gives no port a key, so it has none to remember. */
int reload_use_m_key(struct reloader *self, uint64_t m_key, char **error)
{
    const struct options *first = &self->parts->config->options;

    if (!first->observe)
        return key_file_use(first->db_file, &self->keys, m_key, error);
    self->keys = (struct m_key_ring){.keys = {m_key}, .n = 1};
    return 0;
}

static void add_fault(struct command_result *result, const char *fault)
{
    text_append(result->text, sizeof(result->text), "%s%s", *result->text ? "; " : "", fault);
    result->outcome = COMMAND_INVALID;
}

void reload_admit_group(struct reloader *self, const struct config *config,
                        struct command_result *result)
{
    char *error =
        control_admit(self->parts->control, config->options.control_group, COLLECTOR_NAME);

    if (!error)
        return;
    log_error("%s; only root can give commands", error);
    add_fault(result, error);
    free(error);
}

static const struct config *read_files(struct reloader *self, int64_t uid, char **error)
{
    const struct config *config = flags_load_config(self->parts->flags, uid, error);

    self->had_options_file |=
        has_options_file(self->parts->config) || (config && has_options_file(config));
    if (config && self->had_options_file && !has_options_file(config)) {
        *error = xasprintf("%s is missing; put it back, or create it empty to run on the defaults",
                           self->parts->flags->config_file);
        cow_replace(&config, NULL);
    }
    return config;
}

static const struct config *last_taken(const struct reloader *self)
{
    return self->taken ? self->taken : self->parts->config;
}

/* As far as they are not the core's. False, with *error, if the key cannot be used. */
static bool take_own_options(struct reloader *self, const struct config *config, char **error,
                             struct command_result *result)
{
    if (reload_use_m_key(self, config->options.m_key, error) != 0)
        return false;
    config_warn_of_start_options(self->parts->config, config);
    log_file_configure(self->parts->log, &config->options);
    reload_admit_group(self, config, result);
    cow_replace(&self->taken, cow_retain(config));
    return true;
}

static const struct config *read_all(struct reloader *self, int64_t uid, char **error,
                                     struct command_result *result)
{
    const struct config *config = read_files(self, uid, error);

    if (config && !take_own_options(self, config, error, result))
        cow_replace(&config, NULL);
    return config;
}

void reload_for_signal(struct reloader *self, int64_t uid)
{
    char *error = NULL;
    const struct config *config = read_all(self, uid, &error, &(struct command_result){0});

    engine_reload(self->parts->engine, config, &self->keys, error, uid);
}

static bool has_options(unsigned scope)
{
    return scope == CONTROL_ALL_KINDS || scope == DOCUMENT_OPTIONS;
}

/* The options bring only the files that they newly name: this host's others may be out of date. */
static void copy_files(const struct reloader *self, const struct document *to[DOCUMENT_KINDS],
                       const struct config *config, unsigned scope)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        if (scope == CONTROL_ALL_KINDS || scope == kind ||
            (scope == DOCUMENT_OPTIONS &&
             !blob_equal(config->documents[kind]->path, last_taken(self)->documents[kind]->path)))
            to[kind] = cow_retain(config->documents[kind]);
}

static bool is_policy_or_path(const char *name)
{
    for (size_t i = 0; config_policy_option(i); i++)
        if (strcmp(name, config_policy_option(i)) == 0)
            return true;
    for (unsigned kind = DOCUMENT_PARTITIONS; kind < DOCUMENT_KINDS; kind++)
        if (strcmp(name, config_path_option(kind)) == 0)
            return true;
    return false;
}

static void show(const struct reloader *self, const struct config *config, unsigned scope,
                 struct control_answer *answer)
{
    if (config)
        copy_files(self, answer->files, config, scope);
    if (!answer->files[DOCUMENT_OPTIONS])
        answer->files[DOCUMENT_OPTIONS] =
            cow_retain((config ? config : self->parts->config)->documents[DOCUMENT_OPTIONS]);
    answer->folder = getcwd(NULL, 0);
    for_each_item (flag, &self->parts->flags->overrides)
        if (is_policy_or_path(flag->name))
            array_push(&answer->flags,
                       (struct control_flag){xstrdup(flag->name), xstrdup(flag->value)});
}

static void act_as_signal(struct reloader *self, struct command *command,
                          struct command_result *result)
{
    char *error = NULL;

    log_info("reload asked by uid %" PRId64 ": reading the configuration", command->who.uid);
    const struct config *config = read_all(self, command->who.uid, &error, result);

    if (error)
        add_fault(result, error);
    for (unsigned kind = 0; config && kind < DOCUMENT_KINDS; kind++)
        if (config->documents[kind]->error)
            add_fault(result, (const char *)config->documents[kind]->error->bytes);
    if (result->outcome != COMMAND_DONE)
        add_fault(result, "what was refused stays as it was");
    else if (self->parts->config->options.observe)
        command_refuse(result, COMMAND_DONE, "read the configuration again");
    else if (config)
        copy_files(self, command->files, config, CONTROL_ALL_KINDS);
    command->force = command->follows_signal = true;
    engine_reload(self->parts->engine, config, &self->keys, error, command->who.uid);
}

/* A refused reload must change nothing, least of all a key. So new options of this SM's own wait
 * for CONTROL_OWN_OPTIONS, and only what would make that fail is looked at now. */
static void offer_files(struct reloader *self, const struct config *config,
                        struct control_request *request, struct command_result *result)
{
    const struct config *taken = last_taken(self);
    bool is_reload = request->ask == CONTROL_COMMAND;

    if (is_reload)
        copy_files(self, request->command.files, config, request->kind);
    if (!has_options(request->kind)) {
        engine_files_reread(self->parts->engine, cow_retain(config), &self->keys, request->kind);
        return;
    }
    if (is_reload && config_own_options_differ(taken, config)) {
        gid_t group;
        char *error = control_group_find(config->options.control_group,
                                         self->parts->config->options.db_file, &group);

        if (error)
            add_fault(result, error);
        free(error);
        request->has_own_options = true;
    } else if (is_reload) {
        reload_admit_group(self, config, result); /* The group may be new. */
    }
    engine_files_reread(self->parts->engine, config_with_files_of(taken, config), &self->keys,
                        DOCUMENT_KINDS);
}

static void conclude_with_own_options(struct reloader *self, struct command *command,
                                      struct command_result *result)
{
    char *error = NULL;
    const struct config *config = read_all(self, command->who.uid, &error, result);

    if (config)
        engine_files_reread(self->parts->engine, config, &self->keys, DOCUMENT_KINDS);
    else
        add_fault(result, error);
    free(error);
    command->force = command->follows_signal = true; /* It only waits for the fabric. */
}

void reload_for_request(struct reloader *self, struct control_request *request,
                        struct control_answer *answer)
{
    struct command *command = &request->command;
    char *error = NULL;

    if (request->ask == CONTROL_SIGHUP) {
        act_as_signal(self, command, &answer->result);
        return;
    }
    if (request->ask == CONTROL_OWN_OPTIONS) {
        conclude_with_own_options(self, command, &answer->result);
        return;
    }
    if (request->ask == CONTROL_COMMAND && self->parts->config->options.observe) {
        command_refuse(&answer->result, COMMAND_UNAVAILABLE,
                       "an observer puts no policy in force; `smctl reload --local` has it read "
                       "its configuration again");
        return;
    }
    const struct config *config = read_files(self, command->who.uid, &error);

    if (error)
        add_fault(&answer->result, error);
    if (error && request->ask == CONTROL_COMMAND)
        log_error("%s; the configuration stays as it is", error);
    if (request->ask == CONTROL_SHOW)
        show(self, config, request->kind, answer);
    else if (config)
        offer_files(self, config, request, &answer->result);
    cow_release(config);
    free(error);
}
