/* A whole configuration: options, and the policy files that they name, parsed. It never changes
 * once made, any thread may read it, and it is freed with cow_release. */
#pragma once

#include "sqlsm/base/document.h"
#include "sqlsm/config/drain.h"
#include "sqlsm/config/lft_dump.h"
#include "sqlsm/config/node_names.h"
#include "sqlsm/config/options.h"
#include "sqlsm/config/qos_policy.h"

#define CONFIG_DEFAULT_FILE "/etc/sqlsm/sqlsm.conf"
#define CONFIG_DEFAULT_DB_FILE "/var/lib/sqlsm/sqlsm.db"

/* An option given on the command line. It wins over the file, at every reload too. */
struct config_override {
    const char *name, *value;
    const char *flag; /* As it was typed, for messages. */
};

struct config_source {
    const char *file; /* NULL for none. It must exist, unless it is CONFIG_DEFAULT_FILE. */
    const struct config_override *overrides;
    size_t n_overrides;
    int64_t now_at_ms, uid; /* Recorded in each document. */
    /* Stands in for the file system if set: returns a new document with text, owner and time, or
     * with no text if there is no such file, or with an error. */
    struct document *(*read)(void *context, const char *path);
    void *read_context;
};

struct guid_list {
    size_t n;
    uint64_t *guids; /* In the file's order. */
};

/* Where a file names single GUIDs, in its order. */
struct guid_mentions {
    size_t n;
    const struct guid_mention {
        uint64_t guid;
        unsigned line;
    } * items;
};

struct config {
    struct cow cow;
    struct options options;
    /* Never NULL. One with an `error` is parsed as if absent, and must not be put in force. */
    const struct document *documents[DOCUMENT_KINDS];
    const struct partition_rules *partitions; /* Never NULL: without a file, the default. */
    const struct qos_policy *qos_policy;      /* NULL if there is none, or QoS is off. */
    const struct drain_list *drain;           /* Never NULL. */
    const struct node_names *node_names;      /* Never NULL. */
    const struct lft_dump *lft_dump;          /* NULL if there is none. */
    struct guid_list root_guids, io_guids, cn_guids, routing_order;
    struct guid_mentions guid_mentions[DOCUMENT_KINDS];
    /* What config_with_edits has laid over the files, and what it started from; else NULL. */
    struct edits edits;
    const struct config *without_edits;
    const struct settings *settings; /* Private: the options as they were given. */
};

/* Reads the options, then each file that they name, and logs what has no effect. A bad option
 * fails the whole load, with a message in *error for the caller to free. A bad policy file does
 * not: see `documents`. */
const struct config *config_load(const struct config_source *source, char **error);

/* The same SM's options and keys with other policy. A NULL document keeps `own`'s. */
const struct config *config_with_policy(const struct config *own,
                                        const struct document *const policy[DOCUMENT_KINDS],
                                        char **error);

/* After a reload: names each changed option that is read only at start-up. */
void config_warn_of_start_options(const struct config *at_start, const struct config *now);

/* Labels and hints for routing: no fault in such a file stops a start. */
bool config_file_only_advises(enum document_kind kind);

/* The features of other subnet managers that the options ask for in vain, as a list for the caller
 * to free; NULL if there is none. config_load has logged what each loss means. */
char *config_lost_features(const struct config *config);

/* For --check: logs what is wrong with the list of engines and with each policy file. False if one
 * of them cannot be used, unless it is merely missing. */
bool config_check(const struct config *config);

/* For -c: writes every option with its explanation and present value. A file that holds a key is
 * readable by its owner alone. Returns 0 or a negative errno. */
int config_write(const struct config *config, const char *path);
