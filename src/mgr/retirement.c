/* A replacement inherits its predecessor's name, and a new cable its port. So a `retire` line that
 * gives either is looked up once, by the load that adds it. If the hardware is still there, a note
 * on it keeps that choice until it goes. Only a node's GUID always means the same thing. */
#include "drain_private.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/disable.h"

#include <inttypes.h>
#include <string.h>

struct line_label {
    char text[NODE_NAME_SIZE + 32];
};

static bool is_standing(const struct drain_entry *entry)
{
    return entry->kind == DRAIN_RETIRE_NODE && !entry->name;
}

static bool is_retirement(const struct drain_entry *entry)
{
    return entry->kind == DRAIN_RETIRE_NODE || entry->kind == DRAIN_RETIRE_CABLE;
}

/* Tells a line from the others, wherever it moves and whatever its reason. Notes start with it. */
static struct line_label label_of(const struct drain_entry *entry)
{
    struct line_label label = {"`retire "};

    if (entry->name)
        text_append(label.text, sizeof(label.text), "\"%.*s\"", NODE_NAME_SIZE, entry->name);
    else
        text_append(label.text, sizeof(label.text), "0x%016" PRIx64, entry->guid);
    if (entry->port)
        text_append(label.text, sizeof(label.text), "/%u", entry->port);
    text_append(label.text, sizeof(label.text), "`");
    return label;
}

static struct cow_key label_key(const char *text)
{
    return (struct cow_key){0, hash_bytes(0, text, (size_t)(strrchr(text, '`') - text))};
}

static const struct cow_map *labels_of(const struct config *config)
{
    const struct cow_map *labels = NULL;

    for (size_t i = 0; config && i < config->drain->n; i++)
        if (is_retirement(&config->drain->entries[i]))
            cow_map_put(&labels, label_key(label_of(&config->drain->entries[i]).text));
    return labels;
}

static bool is_there(const struct subnet *subnet, struct port_ref target)
{
    return target.port ? subnet_port(subnet, target)->cable.live
                       : subnet_node(subnet, target.node)->present;
}

/* A built-in adapter goes with its switch. Left behind, it would pass for a missing host. */
static void retire_built_in(struct subnet *subnet, node_id id,
                            void (*retire)(void *context, node_id node), void *context)
{
    for (unsigned port = 1; port <= subnet_node(subnet, id)->n_ports; port++) {
        const struct node *peer =
            subnet_node(subnet, subnet_node(subnet, id)->ports[port].cable.peer.node);

        if (peer && !peer->present && node_is_built_in(subnet, peer))
            retire(context, peer->id);
    }
}

static void retire(struct subnet *subnet, const struct drain_request *request,
                   struct port_ref target)
{
    const struct node *node = subnet_node(subnet, target.node);

    for (unsigned port = 1; port <= node->n_ports; port++)
        if (!target.port || port == target.port)
            disable_outlast_cable(subnet, (struct port_ref){target.node, (uint8_t)port});
    if (target.port) {
        log_info("the cable at %s is retired", port_label(subnet, target).text);
        subnet_forget_cable(subnet, target);
        return;
    }
    log_info("%s is retired, and its LIDs are free; `smq log 0x%016" PRIx64 "` shows its history",
             node_label(node).text, node->guid);
    retire_built_in(subnet, target.node, request->retire, request->context);
    request->retire(request->context, target.node);
}

/* Returns why the new line cannot be followed, or NULL. */
static const char *take_up(struct subnet *subnet, const struct drain_request *request,
                           const struct drain_entry *entry, struct port_ref target)
{
    const char *fault = drain_target_fault(subnet, target);

    if (fault || is_standing(entry))
        return fault;
    if (!request->before && is_there(subnet, target))
        return "the database is new, so the hardware that is there may be a replacement";
    subnet_note(subnet, NOTE_RETIREMENT, target, request->now_at_ms,
                "%s will forget this %s as soon as it is missing", label_of(entry).text,
                target.port ? "cable" : "node");
    return NULL;
}

static const char *take_up_all(struct subnet *subnet, const struct drain_request *request,
                               const struct drain_entry *entry, const struct drain_target *target)
{
    const char *why = take_up(subnet, request, entry, target->port);

    for_each_item (sibling, &target->siblings)
        if (!why)
            why = take_up(subnet, request, entry, (struct port_ref){*sibling, 0});
    return why;
}

/* A line that found nothing stays a problem while it is in the file, in the note on no node. */
static void take_up_new_lines(struct subnet *subnet, const struct drain_request *request,
                              const struct drain_target *targets)
{
    const struct port_ref nowhere = {0};
    const struct note *failed = subnet_find_note(subnet, NOTE_RETIREMENT, nowhere);
    const struct drain_list *drain = request->config->drain;
    const struct cow_map *old = labels_of(request->before);
    char labels[DRAIN_OBJECTIONS_SIZE] = "";

    for (size_t i = 0; i < drain->n; i++) {
        const struct drain_entry *entry = &drain->entries[i];
        struct line_label label = label_of(entry);
        char logged[DRAIN_OBJECTIONS_SIZE] = "";
        const char *why = NULL;

        if (!is_retirement(entry))
            continue;
        if (!cow_map_find(old, label_key(label.text)))
            why = take_up_all(subnet, request, entry, &targets[i]);
        else if (failed && strstr(failed->text, label.text))
            why = "it found nothing to retire when it was added";
        if (why)
            drain_object(request, entry, why, logged);
        if (why && request->before) /* Old lines mean nothing to a new database. */
            text_append(labels, sizeof(labels), "%s%s", labels[0] ? ", " : "", label.text);
    }
    if (labels[0])
        subnet_note(subnet, NOTE_RETIREMENT, nowhere, request->now_at_ms,
                    "%s found nothing to retire; correct or remove it", labels);
    else
        subnet_clear_note(subnet, NOTE_RETIREMENT, nowhere);
    cow_release(old);
}

static void follow_notes(struct subnet *subnet, const struct drain_request *request)
{
    const struct cow_map *notes = cow_retain(subnet->notes);
    bool loaded = request->before != request->config;
    const struct cow_map *listed = loaded ? labels_of(request->config) : NULL;

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind != NOTE_RETIREMENT || !subnet_port(subnet, note->port))
            continue;
        bool withdrawn = loaded && !cow_map_find(listed, label_key(note->text));

        if (withdrawn || !is_there(subnet, note->port))
            subnet_clear_note(subnet, NOTE_RETIREMENT, note->port);
        if (withdrawn)
            continue;
        if (!is_there(subnet, note->port))
            retire(subnet, request, note->port);
        else if (loaded)
            log_warn("0x%016" PRIx64 " is in the fabric: %s",
                     subnet_node(subnet, note->port.node)->guid, note->text);
    }
    cow_release(listed);
    cow_release(notes);
}

/* A command's row goes once it is carried out, and every row goes with the node that it names. */
static void follow_commands(struct subnet *subnet, const struct drain_request *request)
{
    const struct cow_map *rows = cow_retain(subnet->edits.hardware);

    for_each_entry (entry, rows) {
        const struct hardware_edit *edit = entry->object;
        struct port_ref target = {subnet_find_node(subnet, edit->node_guid), edit->port};

        if (edit->kind != EDIT_RETIRE || !subnet_port(subnet, target) || is_there(subnet, target))
            continue;
        cow_map_remove(&subnet->edits.hardware, entry->key);
        retire(subnet, request, target);
    }
    for_each_entry (entry, rows)
        if (!subnet_find_node(subnet, ((const struct hardware_edit *)entry->object)->node_guid))
            cow_map_remove(&subnet->edits.hardware, entry->key);
    cow_release(rows);
}

void retirement_apply(struct subnet *subnet, const struct drain_request *request,
                      const struct drain_target *targets, char objections[DRAIN_OBJECTIONS_SIZE])
{
    const struct drain_list *drain = request->config->drain;

    if (request->before != request->config)
        take_up_new_lines(subnet, request, targets);
    follow_notes(subnet, request);
    for (size_t i = 0; i < drain->n; i++) {
        if (!is_standing(&drain->entries[i]) || !subnet_node(subnet, targets[i].port.node))
            continue;
        if (is_there(subnet, targets[i].port))
            drain_object(request, &drain->entries[i],
                         "the node is in the fabric, and only a missing one is retired",
                         objections);
        else
            retire(subnet, request, targets[i].port);
    }
    follow_commands(subnet, request);
}
