/* The part of a bundle that brings the subnet back to life elsewhere: its policy and its topology.
 */
#include "bundle.h"

#include "stored_policy.h"

#include "sqlsm/base/byte_order_mark.h"
#include "sqlsm/base/status.h"
#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/query/export.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const char *text_of(const struct document *document)
{
    return document && document->text ? (const char *)document->text->bytes : NULL;
}

/* Only on an SM's own host is the path that of its options file. */
static void read_own_options(struct bundle *bundle)
{
    const struct document *load = bundle->subnet->last_load[DOCUMENT_OPTIONS];
    const char *path = load && load->path ? (const char *)load->path->bytes : "";
    struct session *session = bundle->session;
    struct status_file status;

    if (*path == '/' && access(path, F_OK) == 0 && session->may_use_files &&
        status_file_read(session->db_file, &status) == 0 &&
        !own_options_read(path, &bundle->own_options))
        session_fail(session, QUERY_FAILED, "this SM's own options cannot be read from %s", path);
    for_each_item (key, &bundle->own_options.keys)
        array_push(&bundle->redactor.keys, *key);
    for_each_item (option, &bundle->own_options.written)
        if (option->is_sites_text && bundle->redactor.anonymous)
            redactor_teach_kind(&bundle->redactor, option->value,
                                *option->value == '/' ? "/path" : "value");
}

void bundle_read_policy(struct bundle *bundle)
{
    const char *texts[DOCUMENT_KINDS];

    for (size_t kind = 0; kind < DOCUMENT_KINDS; kind++)
        texts[kind] = kind == DOCUMENT_LFT_DUMP ? NULL : text_of(bundle->subnet->policy[kind]);
    if (!(bundle->policy = stored_policy_parse_all(texts)))
        session_fail(bundle->session, QUERY_FAILED, "the stored policy cannot be read");
    for (size_t kind = 0; bundle->policy && kind < DOCUMENT_KINDS; kind++)
        for (size_t i = 0; i < bundle->policy->guid_mentions[kind].n; i++)
            guid_aliases_add(&bundle->redactor.guids,
                             bundle->policy->guid_mentions[kind].items[i].guid);
    read_own_options(bundle);
}

static uint64_t shown_guid(struct bundle *bundle, uint64_t guid)
{
    return bundle->redactor.anonymous ? guid_alias(&bundle->redactor.guids, guid) : guid;
}

/* Anything may have been noted in a comment. Lines keep their numbers, which messages cite. */
static void write_without_comments(struct bundle *bundle, FILE *file, const char *text)
{
    text += byte_order_mark_length(text);
    while (*text) {
        char *line = xasprintf("%.*s\n", (int)strcspn(text, "#\r\n"), text);

        bundle_write_redacted(bundle, file, line, REDACT_POLICY);
        free(line);
        text += strcspn(text, "\r\n");
        text += text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0';
    }
}

/* These files' bad lines are skipped, so their text may be anything: only what was read is shown.
 */
static void write_guids(struct bundle *bundle, FILE *file, struct guid_list list)
{
    for (size_t i = 0; i < list.n; i++)
        fprintf(file, "0x%016" PRIx64 "\n", shown_guid(bundle, list.guids[i]));
}

static void write_node_names(struct bundle *bundle, FILE *file)
{
    for_each_node (node, bundle->subnet) {
        if (!node->name)
            continue;
        fprintf(file, "0x%016" PRIx64 " \"", shown_guid(bundle, node->guid));
        bundle_write_redacted(bundle, file, (const char *)node->name->bytes, REDACT_MESSAGE);
        fputs("\"\n", file);
    }
}

static void add_policy_file(struct bundle *bundle, enum document_kind kind, const char *text)
{
    const struct config *policy = bundle->policy;
    const struct guid_list *lists[DOCUMENT_KINDS] = {[DOCUMENT_ROOT_GUIDS] = &policy->root_guids,
                                                     [DOCUMENT_IO_GUIDS] = &policy->io_guids,
                                                     [DOCUMENT_CN_GUIDS] = &policy->cn_guids,
                                                     [DOCUMENT_ROUTING_ORDER] =
                                                         &policy->routing_order};
    char *name = xasprintf("policy/%s.conf", document_kind_name(kind));

    if (kind == DOCUMENT_OPTIONS) /* Written by us: numbers, and the names of engines. */
        fputs(text, bundle_add_file(bundle, name));
    else if (kind == DOCUMENT_PARTITIONS || kind == DOCUMENT_QOS_POLICY || kind == DOCUMENT_DRAIN)
        write_without_comments(bundle, bundle_add_file(bundle, name), text);
    else if (kind == DOCUMENT_NODE_NAMES)
        write_node_names(bundle, bundle_add_file(bundle, name));
    else if (lists[kind])
        write_guids(bundle, bundle_add_file(bundle, name), *lists[kind]);
    free(name);
}

static char *exported_text(const struct subnet *subnet, const struct config *config,
                           enum document_kind kind)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);

    export_policy(subnet, config, kind, file);
    fclose(file);
    return text;
}

void bundle_add_policy(struct bundle *bundle)
{
    const struct config *edited =
        bundle->policy ? config_with_edits(bundle->policy, &bundle->subnet->edits) : NULL;

    for (enum document_kind kind = 0; edited && kind < DOCUMENT_KINDS; kind++) {
        if (!export_has_policy(bundle->subnet, kind))
            continue;
        char *text = exported_text(bundle->subnet, edited, kind);

        add_policy_file(bundle, kind, text);
        free(text);
    }
    cow_release(edited);
    FILE *file = bundle->own_options.written.n ? bundle_add_file(bundle, "own-options.conf") : NULL;

    for_each_item (option, &bundle->own_options.written) {
        fprintf(file, "%s ", option->name);
        bundle_write_redacted(bundle, file, option->value, REDACT_MESSAGE);
        fputc('\n', file);
    }
}

/* The subnet's indices keep the real GUIDs, so this copy is good only for export_topology. */
static void disguise(struct bundle *bundle, struct node *node)
{
    char description[4 * sizeof(node->description) + 1];

    text_printable(description, sizeof(description), node->description, sizeof(node->description));
    char *shown = redact(&bundle->redactor, description, REDACT_MESSAGE);

    memset(node->description, 0, sizeof(node->description));
    memcpy(node->description, shown, MIN(strlen(shown), sizeof(node->description)));
    free(shown);
    node->guid = shown_guid(bundle, node->guid);
    ib_put(node->info, NI_SYSTEM_GUID, shown_guid(bundle, ib_get(node->info, NI_SYSTEM_GUID)));
    for_each_port (number, node)
        node->ports[number].guid = shown_guid(bundle, node->ports[number].guid);
}

/* ibsim has room for only a small fabric unless it is told. */
static void add_replay_script(struct bundle *bundle)
{
    unsigned nodes = 1, switches = 1, ports = 1;

    for_each_node (node, bundle->subnet) {
        nodes++;
        switches += node->type == IB_SWITCH;
        ports += node->n_ports + 1u;
    }
    fprintf(bundle_add_file(bundle, "ibsim.sh"),
            "#!/bin/sh\nexec ibsim -s -N %u -S %u -P %u -L %d \"$@\" \"$(dirname "
            "\"$0\")/fabric.topo\"\n",
            nodes, switches, ports, IB_LID_UNICAST_LAST + 1);
}

void bundle_add_topology(struct bundle *bundle)
{
    struct subnet *copy = subnet_fork(bundle->subnet);

    for_each_node (node, bundle->subnet)
        disguise(bundle, subnet_edit_node(copy, node->id));
    export_topology(copy, bundle_add_file(bundle, "fabric.topo"));
    cow_release(copy);
    add_replay_script(bundle);
}
