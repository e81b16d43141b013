/* smq policy: both layers of the policy as the files that would give the same. A file's own text is
 * kept, and what commands have added is written after it. */
#include "commands.h"

#include "stored_policy.h"

#include "sqlsm/base/byte_order_mark.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/query/export.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

static void write_text(const struct document *document, FILE *file)
{
    const char *text = document && document->text ? (const char *)document->text->bytes : "";

    text += byte_order_mark_length(text);
    fputs(text, file);
    if (*text && text[strlen(text) - 1] != '\n')
        fputc('\n', file);
}

/* ---------------------------------------------------------------- Partitions */

/* A member that a command has added, as a later rule must name it so as to lower nothing. */
struct mention {
    uint32_t partition;
    bool indx0;
    uint64_t guid;
    uint8_t membership;
};
typedef ARRAY(struct mention) mention_array;

static int compare_mentions(const void *left, const void *right)
{
    const struct mention *a = left, *b = right;

    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    if (a->indx0 != b->indx0)
        return a->indx0 - b->indx0;
    return (a->guid > b->guid) - (a->guid < b->guid);
}

static mention_array list_mentions(const struct subnet *subnet, const struct partition_rules *rules)
{
    struct partition_grant *grants = xcalloc(rules->n, sizeof(*grants));
    mention_array mentions = {0};
    size_t n_grants = 0;

    for (size_t i = 0; i < rules->n_additions; i++) {
        uint64_t guid = rules->additions[i].guid;
        const struct node *node = subnet_node(subnet, subnet_find_port(subnet, guid).node);
        struct partition_port port = {guid, node ? node->type : IB_CA, guid == subnet->master_guid};

        if (i == 0 || guid != rules->additions[i - 1].guid)
            n_grants = partition_grants(rules, port, grants);
        for (const struct partition_grant *grant = grants; grant < grants + n_grants; grant++)
            if (grant->partition == rules->additions[i].partition)
                array_push(&mentions, (struct mention){grant->partition, grant->indx0, guid,
                                                       grant->membership});
    }
    if (mentions.n)
        qsort(mentions.items, mentions.n, sizeof(*mentions.items), compare_mentions);
    free(grants);
    return mentions;
}

/* Given a key, a rule would no longer join the file's partition that has none. */
static void write_name(const struct config *config, size_t index, FILE *file)
{
    const struct partition_rules *files = config_files(config)->partitions;
    const struct partition_rule *rule = &config->partitions->partitions[index];

    fputs(rule->name, file);
    if (index >= files->n || files->partitions[index].key != PARTITION_KEY_OPEN)
        fprintf(file, "=0x%04x", rule->key);
}

/* The first definition of a group stands, so one that a command has changed goes before the file.
 */
static void write_changed_groups(const struct config *config, FILE *file)
{
    const struct partition_rules *files = config_files(config)->partitions;

    for (size_t i = 0; i < files->n; i++) {
        const struct partition_rule *rule = &config->partitions->partitions[i];

        for (size_t g = 0; g < files->partitions[i].n_groups; g++) {
            const struct partition_group *group = &rule->groups[g];
            const struct partition_group *filed = &files->partitions[i].groups[g];
            char mgid[INET6_ADDRSTRLEN];

            if (group->mtu == filed->mtu && group->rate == filed->rate && group->sl == filed->sl)
                continue;
            write_name(config, i, file);
            fprintf(file,
                    ", mtu=%u, rate=%u: mgid=%s, sl=%u, scope=%u, Q_Key=0x%" PRIx32
                    ", TClass=%u, FlowLabel=%" PRIu32 "; # By command\n",
                    group->mtu, group->rate, inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid)),
                    group->sl, group->scope, group->qkey, group->traffic_class, group->flow_label);
        }
    }
}

static void write_settings(const struct partition_rule *rule,
                           const struct partition_settings *settings, FILE *file)
{
    if (settings->ipoib)
        fputs(", ipoib", file);
    if (settings->has_sl || rule->sl)
        fprintf(file, ", sl=%u", rule->sl);
    if (settings->mtu)
        fprintf(file, ", mtu=%u", settings->mtu);
    if (settings->rate)
        fprintf(file, ", rate=%u", settings->rate);
}

/* Returns the index of the first mention that belongs to another rule. */
static size_t write_members(const mention_array *mentions, size_t at, size_t partition, bool indx0,
                            FILE *file)
{
    const char *separator = "";

    fputc(':', file);
    for (; at < mentions->n; at++, separator = ",") {
        const struct mention *mention = &mentions->items[at];

        if (mention->partition != partition || mention->indx0 != indx0)
            break;
        fprintf(file, "%s\n    0x%016" PRIx64 "=%s", separator, mention->guid,
                membership_name(mention->membership));
    }
    fputs(";\n", file);
    return at;
}

static void write_partitions(const struct subnet *subnet, const struct config *config, FILE *file)
{
    const struct partition_rules *rules = config->partitions;
    mention_array mentions = list_mentions(subnet, rules);
    size_t at = 0;

    write_changed_groups(config, file);
    write_text(subnet->policy[DOCUMENT_PARTITIONS], file);
    if (!rules->from_file)
        fputs("Default=0x7fff, ipoib: ALL=full; # As with no file\n", file);
    if (rules->ends_in_mid_rule)
        fputs(";\n", file);
    if (cow_map_count(subnet->edits.partitions))
        fputs("\n# By command\n", file);
    for (size_t i = 0; i < rules->n; i++) {
        const struct partition_edit *edit =
            edits_partition(&subnet->edits, rules->partitions[i].key);

        if (!edit)
            continue;
        write_name(config, i, file);
        write_settings(&rules->partitions[i], &edit->settings, file);
        at = write_members(&mentions, at, i, false, file);
        if (at == mentions.n || mentions.items[at].partition != i)
            continue;
        write_name(config, i, file);
        fputs(", indx0", file);
        at = write_members(&mentions, at, i, true, file);
    }
    array_free(&mentions);
}

/* ---------------------------------------------------------------- Hardware */

static int compare_hardware(const void *left, const void *right)
{
    const struct cow_entry *a = left, *b = right;

    if (a->key.high != b->key.high)
        return a->key.high < b->key.high ? -1 : 1;
    return (a->key.low > b->key.low) - (a->key.low < b->key.low);
}

static void write_hardware_edit(const struct hardware_edit *edit, FILE *file)
{
    const char *verb = edit->kind == EDIT_DISABLE  ? "# Only smctl can: disable"
                       : edit->kind == EDIT_RETIRE ? "retire"
                       : edit->port                ? "cable"
                                                   : "switch";

    fprintf(file, "%s 0x%016" PRIx64, verb, edit->node_guid);
    if (edit->port)
        fprintf(file, "%c%u", edit->kind == EDIT_DISABLE ? ' ' : '/', edit->port);
    if (edit->reason->size)
        fputs(" \"", file);
    for (const uint8_t *at = edit->reason->bytes; *at; at++)
        fputc(*at == '"' ? '\'' : *at, file);
    fputs(edit->reason->size ? "\"\n" : "\n", file);
}

static void write_drains(const struct subnet *subnet, FILE *file)
{
    ARRAY(struct cow_entry) rows = {0};

    write_text(subnet->policy[DOCUMENT_DRAIN], file);
    for_each_entry (entry, subnet->edits.hardware)
        array_push(&rows, *entry);
    if (rows.n) {
        qsort(rows.items, rows.n, sizeof(*rows.items), compare_hardware);
        fputs("\n# By command\n", file);
    }
    for_each_item (row, &rows)
        write_hardware_edit(row->object, file);
    array_free(&rows);
}

/* ---------------------------------------------------------------- The report */

bool export_has_policy(const struct subnet *subnet, enum document_kind kind)
{
    return (subnet->policy[kind] && subnet->policy[kind]->text) ||
           (kind == DOCUMENT_PARTITIONS && cow_map_count(subnet->edits.partitions)) ||
           (kind == DOCUMENT_DRAIN && cow_map_count(subnet->edits.hardware));
}

void export_policy(const struct subnet *subnet, const struct config *config,
                   enum document_kind kind, FILE *file)
{
    if (kind == DOCUMENT_PARTITIONS)
        write_partitions(subnet, config, file);
    else if (kind == DOCUMENT_DRAIN)
        write_drains(subnet, file);
    else
        write_text(subnet->policy[kind], file);
}

static void write_every_kind(const struct subnet *subnet, const struct config *config, FILE *file)
{
    for (enum document_kind kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct blob *path = subnet->policy[kind] ? subnet->policy[kind]->path : NULL;

        if (kind != DOCUMENT_PARTITIONS && !export_has_policy(subnet, kind))
            continue;
        char *shown = printable(blob_text(path), path ? path->size : 0);

        fprintf(file, "%s# ==== %s%s%s\n", kind ? "\n" : "", document_kind_name(kind),
                *shown ? ": " : "", shown);
        export_policy(subnet, config, kind, file);
        free(shown);
    }
}

static int find_kind(struct session *session, enum document_kind *kind)
{
    char valid[256] = "";

    for (*kind = 0; *kind < DOCUMENT_KINDS; ++*kind) {
        if (session->words.n > 1 &&
            strcasecmp(session->words.items[1], document_kind_name(*kind)) == 0)
            return QUERY_OK;
        text_append(valid, sizeof(valid), "%s%s", *kind ? ", " : "", document_kind_name(*kind));
    }
    return session->words.n > 1 ? session_fail(session, QUERY_USAGE,
                                               "no kind of policy is called \"%s\"; there are %s",
                                               session->words.items[1], valid)
                                : QUERY_OK;
}

int command_policy(struct session *session, const struct report *report)
{
    const struct subnet *subnet = NULL;
    enum document_kind kind;
    int rc = find_kind(session, &kind);

    (void)report;
    if (rc != QUERY_OK || (rc = session_load(session, 0, &subnet)) != QUERY_OK)
        return rc;
    const struct config *config = stored_policy_config(subnet);

    if (!subnet->policy[DOCUMENT_OPTIONS])
        rc = session_fail(session, QUERY_FAILED,
                          "no policy is stored: no sqlsmd has managed this subnet");
    else if (!config)
        rc = session_fail(session, QUERY_FAILED, "the stored policy cannot be read");
    else if (kind == DOCUMENT_KINDS)
        write_every_kind(subnet, config, session->file);
    else
        export_policy(subnet, config, kind, session->file);
    cow_release(config);
    cow_release(subnet);
    return rc;
}
