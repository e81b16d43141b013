#include "sqlsm/config/config.h"

#include "lost_features.h"
#include "parsers.h"
#include "settings.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/stray_keys.h"
#include "sqlsm/config/cabling_plan.h"
#include "sqlsm/config/file.h"
#include "sqlsm/config/written.h"

#include <string.h>

#define MISSING ": no such file"

enum { POLLS_PER_GRACE = 2 };

/* The option that names each file. */
static const char *const path_options[DOCUMENT_KINDS] = {
    [DOCUMENT_PARTITIONS] = "partition_config_file",
    [DOCUMENT_QOS_POLICY] = "qos_policy_file",
    [DOCUMENT_DRAIN] = "drain_file",
    [DOCUMENT_ROOT_GUIDS] = "root_guid_file",
    [DOCUMENT_IO_GUIDS] = "io_guid_file",
    [DOCUMENT_CN_GUIDS] = "cn_guid_file",
    [DOCUMENT_ROUTING_ORDER] = "guid_routing_order_file",
    [DOCUMENT_LFT_DUMP] = "lfts_file",
    [DOCUMENT_NODE_NAMES] = "node_name_map_name",
    [DOCUMENT_CABLING_PLAN] = "cabling_plan_file",
};

const char *config_path_option(enum document_kind kind)
{
    return path_options[kind];
}

static void refuse(struct document *document, char *error)
{
    cow_replace(&document->error, blob_new(error, strlen(error)));
    free(error);
}

static struct document *read_document(const struct config_source *source, const char *path)
{
    struct document *document = !path          ? document_new()
                                : source->read ? source->read(source->read_context, path)
                                               : file_read(path);

    cow_replace(&document->path, blob_new(path, path ? strlen(path) : 0));
    document->loaded_at_ms = source->now_at_ms;
    document->loaded_by_uid = source->uid;
    return document;
}

/* Files that OpenSM wrote name its defaults, under /etc/rdma on some distributions. Whether the
 * partitions file may be missing depends on what is stored, so that is not decided here. */
static bool may_be_missing(enum document_kind kind, const char *path)
{
    return kind == DOCUMENT_PARTITIONS || strcmp(path, "/etc/rdma/qos-policy.conf") == 0 ||
           strcmp(path, option_find(path_options[kind])->initial) == 0;
}

/* The OpenSM of RHEL and Fedora keeps its files in /etc/rdma, and NVIDIA's in /etc/opensm, on the
 * same systems. Takes over `missing`. */
static struct document *look_in_etc_rdma(const struct config_source *source,
                                         const char *default_path, struct document *missing)
{
    static const char usual[] = "/etc/opensm/";

    if (strncmp(default_path, usual, strlen(usual)) != 0)
        return missing;
    char *path = xasprintf("/etc/rdma/%s", default_path + strlen(usual));
    struct document *document = read_document(source, path);
    bool found = document->text || document->error;

    free(path);
    cow_release(found ? missing : document);
    return found ? document : missing;
}

static struct document *read_policy_file(const struct config_source *source,
                                         const struct config *config, enum document_kind kind)
{
    const struct option_row *row = option_find(path_options[kind]);
    const char *path = *(const char *const *)((const char *)config->settings + row->offset);

    if (kind == DOCUMENT_QOS_POLICY && path && !config->options.qos) {
        if (!may_be_missing(kind, path))
            log_warn("%s has no effect with QoS off; use -Q or set qos TRUE", path);
        path = NULL;
    }
    struct document *document = read_document(source, path);

    if (!path || document->text || document->error)
        return document;
    if (!may_be_missing(kind, path))
        refuse(document, xasprintf("%s" MISSING, path));
    else if (!config->settings->written[row - option_rows])
        return look_in_etc_rdma(source, path, document);
    return document;
}

/* Fills in the part of `config` that this kind of file decides. Returns the error, if any. */
static char *parse(struct config *config, enum document_kind kind, const char *path,
                   const struct blob *text, bool quiet)
{
    struct reader reader = reader_open(path, text);
    const void *parsed = NULL;

    reader.quiet = quiet;
    switch (kind) {
    case DOCUMENT_PARTITIONS:
        parsed = config->partitions = partitions_parse(&reader, &config->options);
        break;
    case DOCUMENT_QOS_POLICY:
        parsed = config->qos_policy =
            config->options.qos ? qos_policy_parse(&reader, config->partitions) : NULL;
        break;
    case DOCUMENT_DRAIN:
        parsed = config->drain = drain_parse(&reader);
        break;
    case DOCUMENT_NODE_NAMES:
        parsed = config->node_names = node_names_parse(&reader);
        break;
    case DOCUMENT_LFT_DUMP:
        parsed = config->lft_dump = text ? lft_dump_parse(&reader) : NULL;
        break;
    case DOCUMENT_CABLING_PLAN: /* Only queries use it, so it is merely checked, and only once. */
        if (text && !quiet && !reader.error)
            cow_release(cabling_plan_parse(path, text, &reader.error));
        break;
    case DOCUMENT_ROOT_GUIDS:
        config->root_guids = guid_list_parse(&reader, config);
        break;
    case DOCUMENT_IO_GUIDS:
        config->io_guids = guid_list_parse(&reader, config);
        break;
    case DOCUMENT_CN_GUIDS:
        config->cn_guids = guid_list_parse(&reader, config);
        break;
    default:
        config->routing_order = guid_list_parse(&reader, config);
    }
    bundle_hold(config, parsed);
    config->guid_mentions[kind] =
        (struct guid_mentions){reader.guids.n, bundle_array(config, &reader.guids)};
    return reader_close(&reader);
}

/* Takes over the reference to `document`. One that cannot be parsed counts as absent. */
static char *add_policy_file(struct config *config, enum document_kind kind,
                             const struct document *document, bool quiet)
{
    const char *path = blob_text(document->path);
    char *error = parse(config, kind, path, document->error ? NULL : document->text, quiet);

    if (error)
        free(parse(config, kind, path, NULL, true));
    bundle_hold(config, config->documents[kind] = document);
    return error;
}

/* Takes over both references. */
static struct config *config_new(const struct settings *settings, const struct document *options)
{
    struct config *config = bundle_new(sizeof(*config));

    bundle_hold(config, config->settings = settings);
    bundle_hold(config, config->documents[DOCUMENT_OPTIONS] = options);
    settings_resolve(settings, &config->options);
    return config;
}

static char *read_options(const struct config_source *source, const struct document *file,
                          struct settings *settings)
{
    if (file->error)
        return xstrdup(blob_text(file->error));
    if (source->file && !file->text && strcmp(source->file, CONFIG_DEFAULT_FILE) != 0)
        return xasprintf("%s" MISSING, source->file);

    struct reader reader = reader_open(source->file, file->text);

    settings_read(settings, &reader);
    char *error = reader_close(&reader);

    for (size_t i = 0; !error && i < source->n_overrides; i++)
        error = settings_override(settings, &source->overrides[i]);
    return error;
}

static void warn_of_pair_options(const struct options *options)
{
    if (!options->ha_listen && !options->ha_peer) {
        if (options->floating_sm_lid)
            log_warn("floating_sm_lid has no effect without ha_listen or ha_peer");
        return;
    }
    if (options->ha_grace_ms < POLLS_PER_GRACE * options->ha_poll_interval_ms)
        log_warn("ha_grace_ms is less than %d times ha_poll_interval_ms, so a takeover may have to "
                 "read the whole subnet",
                 POLLS_PER_GRACE);
    if (options->ha_standby_timeout_ms + options->ha_grace_ms >= options->commit_timeout_ms)
        log_warn("ha_standby_timeout_ms and ha_grace_ms add up to commit_timeout_ms or more, so a "
                 "lost standby will count as a failing disk");
}

const struct config *config_load(const struct config_source *source, char **error)
{
    struct document *options = read_document(source, source->file);
    struct settings *settings = settings_new();

    *error = read_options(source, options, settings);
    cow_replace(&options->text, settings_policy_text(settings));
    struct config *config = config_new(settings, options);

    if (*error) {
        cow_release(config);
        return NULL;
    }
    warn_of_pair_options(&config->options);
    for (enum document_kind kind = DOCUMENT_PARTITIONS; kind < DOCUMENT_KINDS; kind++) {
        struct document *document = read_policy_file(source, config, kind);

        stray_keys_hide(&document->text, kind);
        char *refusal = add_policy_file(config, kind, document, false);

        if (refusal)
            refuse(document, refusal);
    }
    lost_features_warn_of_engines(config);
    return config;
}

const struct config *config_with_policy(const struct config *own,
                                        const struct document *const policy[DOCUMENT_KINDS],
                                        char **error)
{
    const struct document *documents[DOCUMENT_KINDS];
    struct settings *settings = settings_copy(own->settings);

    for (enum document_kind kind = 0; kind < DOCUMENT_KINDS; kind++)
        documents[kind] = policy[kind] ? policy[kind] : own->documents[kind];
    settings_read_policy(settings, documents[DOCUMENT_OPTIONS]->text);
    struct config *config = config_new(settings, cow_retain(documents[DOCUMENT_OPTIONS]));

    *error = NULL;
    for (enum document_kind kind = DOCUMENT_PARTITIONS; !*error && kind < DOCUMENT_KINDS; kind++)
        *error = add_policy_file(config, kind, cow_retain(documents[kind]), true);
    if (*error) {
        cow_release(config);
        return NULL;
    }
    return config;
}

bool config_file_only_advises(enum document_kind kind)
{
    return kind == DOCUMENT_NODE_NAMES || kind == DOCUMENT_ROOT_GUIDS ||
           kind == DOCUMENT_IO_GUIDS || kind == DOCUMENT_CN_GUIDS ||
           kind == DOCUMENT_ROUTING_ORDER || kind == DOCUMENT_CABLING_PLAN;
}

static bool is_merely_missing(const struct document *document)
{
    return !document->text && strstr(blob_text(document->error), MISSING);
}

bool config_check(const struct config *config)
{
    const struct options *options = &config->options;
    bool good = lost_features_leave_an_engine(config);

    if (!good)
        log_error("routing_engine has no_fallback and no engine that can run, so nothing would be "
                  "routed");
    for (enum document_kind kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *document = config->documents[kind];

        if (is_merely_missing(document)) {
            log_warn("%s, so %s has no effect", blob_text(document->error), path_options[kind]);
        } else if (document->error && config_file_only_advises(kind)) {
            log_warn("%s; %s has no effect", blob_text(document->error), path_options[kind]);
        } else if (document->error) {
            log_error("%s", blob_text(document->error));
            good = false;
        }
    }
    if (!config->partitions->from_file && !config->documents[DOCUMENT_PARTITIONS]->error)
        log_info("%s is missing or empty: on a new database, every port will be a full member of "
                 "the default partition",
                 options->partition_config_file ? options->partition_config_file
                                                : "the partitions file");
    return good;
}

int config_write(const struct config *config, const char *path)
{
    return settings_write(config->settings, path);
}
