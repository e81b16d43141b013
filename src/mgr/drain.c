#include "drain_private.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"

#include <string.h>

struct match {
    node_id node;
    struct label name;
};

struct candidate {
    ARRAY(struct match) matches; /* One node, or adapters of one host. */
    bool ambiguous;
    unsigned rank; /* The lowest is the best. */
    size_t next;   /* 1 more than the index of another entry with the same key, or 0. */
};

struct search {
    const struct drain_list *drain;
    const struct cow_map *by_key; /* 1 more than the index of an entry. */
    struct candidate *candidates; /* One for each entry. */
    const struct node *node;
    const char *name;
};

static void add_match(struct candidate *best, const struct search *search, bool may_be_several)
{
    struct match match = {.node = search->node->id};

    if (best->matches.n && best->matches.items[best->matches.n - 1].node == match.node)
        return;
    for_each_item (other, &best->matches)
        best->ambiguous |= !may_be_several || search->node->type == IB_SWITCH ||
                           !naming_are_siblings(other->name.text, search->name);
    text_append(match.name.text, sizeof(match.name.text), "%s", search->name);
    if (!best->ambiguous)
        array_push(&best->matches, match);
}

/* A replacement often has its predecessor's name: draining means the one that is here, and
 * retiring the one that is not. */
static void consider(void *context, uint64_t key)
{
    struct search *search = context;
    const struct cow_entry *first = cow_map_find(search->by_key, (struct cow_key){0, key});

    for (size_t at = first ? first->value : 0; at; at = search->candidates[at - 1].next) {
        const struct drain_entry *entry = &search->drain->entries[at - 1];
        struct candidate *best = &search->candidates[at - 1];
        enum name_match match = naming_match(entry->name, search->name);
        unsigned rank = 2 * match + (search->node->present == (entry->kind == DRAIN_RETIRE_NODE));

        if (match == NAME_UNLIKE || (best->matches.n && rank > best->rank))
            continue;
        if (rank < best->rank) {
            best->matches.n = 0;
            best->ambiguous = false;
        }
        best->rank = rank;
        add_match(best, search, entry->kind == DRAIN_RETIRE_NODE && match >= NAME_HOST);
    }
}

static void consider_node(struct search *search, const struct node *node)
{
    char description[sizeof(node->description) + 1] = "";
    size_t length = strnlen((const char *)node->description, sizeof(node->description));

    while (length > 0 && node->description[length - 1] == ' ')
        length--;
    memcpy(description, node->description, length);
    search->node = node;
    naming_visit_keys(search->name = description, consider, search);
    if (node->name)
        naming_visit_keys(search->name = (const char *)node->name->bytes, consider, search);
    search->name = NULL;
}

static node_id node_of_guid(const struct subnet *subnet, uint64_t guid)
{
    node_id id = subnet_find_node(subnet, guid);

    return id ? id : subnet_find_port(subnet, guid).node;
}

static void take_matches(struct candidate *best, struct drain_target *target)
{
    if (best->matches.n)
        target->port.node = best->ambiguous ? DRAIN_AMBIGUOUS : best->matches.items->node;
    for (size_t i = 1; i < best->matches.n; i++)
        array_push(&target->siblings, best->matches.items[i].node);
    array_free(&best->matches);
}

/* One for each entry, for the caller to free. */
static struct drain_target *find_targets(const struct subnet *subnet,
                                         const struct drain_list *drain)
{
    struct search search = {drain, .candidates = xcalloc(drain->n + 1, sizeof(struct candidate))};
    struct drain_target *targets = xcalloc(drain->n + 1, sizeof(*targets));

    for (size_t i = 0; i < drain->n; i++) {
        if (!drain->entries[i].name)
            continue;
        struct cow_entry *first =
            cow_map_put(&search.by_key, (struct cow_key){0, naming_key(drain->entries[i].name)});

        search.candidates[i].next = first->value;
        first->value = i + 1;
    }
    if (search.by_key)
        for_each_node (node, subnet)
            consider_node(&search, node);
    for (size_t i = 0; i < drain->n; i++) {
        const struct drain_entry *entry = &drain->entries[i];

        if (entry->name)
            take_matches(&search.candidates[i], &targets[i]);
        else
            targets[i].port.node = node_of_guid(subnet, entry->guid);
        targets[i].port.port = (uint8_t)entry->port;
    }
    cow_release(search.by_key);
    free(search.candidates);
    return targets;
}

static void free_targets(struct drain_target *targets, const struct drain_list *drain)
{
    for (size_t i = 0; i < drain->n; i++)
        array_free(&targets[i].siblings);
    free(targets);
}

const char *drain_target_fault(const struct subnet *subnet, struct port_ref target)
{
    const struct port *port = subnet_port(subnet, target);

    if (target.node == DRAIN_AMBIGUOUS)
        return "several nodes have that name; give it in full, or use a GUID";
    if (!subnet_node(subnet, target.node))
        return "no such node is known";
    if (!port)
        return "the node has no such port";
    return target.port && !port->cable.peer.node ? "no cable is known at that port" : NULL;
}

void drain_object(const struct drain_request *request, const struct drain_entry *entry,
                  const char *why, char objections[DRAIN_OBJECTIONS_SIZE])
{
    const struct blob *blob = request->config->documents[DOCUMENT_DRAIN]->path;
    const char *path = blob_text(blob);

    if (request->before != request->config)
        log_warn("%s:%u: %s; the line has no effect", path, entry->line, why);
    text_append(objections, DRAIN_OBJECTIONS_SIZE, "%s%s:%u: %s", objections[0] ? "; " : "", path,
                entry->line, why);
}

const char *drain_why_not(const struct subnet *subnet, struct port_ref target)
{
    const char *fault = drain_target_fault(subnet, target);

    if (fault)
        return fault;
    bool is_switch = subnet_node(subnet, target.node)->type == IB_SWITCH;

    if (!target.port)
        return is_switch ? NULL : "the node is not a switch";
    node_id peer = subnet_port(subnet, target)->cable.peer.node;

    return is_switch && subnet_node(subnet, peer)->type == IB_SWITCH
               ? NULL
               : "the cable stays in use, as draining it would strand a host";
}

/* `marks` maps a packed port to the reason for draining it; port 0 is a whole switch. */
static void mark(const struct cow_map **marks, struct port_ref ref, const char *reason)
{
    cow_replace(&cow_map_put(marks, (struct cow_key){0, port_ref_pack(ref)})->object,
                blob_new(reason, strlen(reason)));
}

static void mark_target(const struct cow_map **marks, const struct subnet *subnet,
                        struct port_ref target, const char *reason)
{
    mark(marks, target, reason);
    if (target.port)
        mark(marks, subnet_port(subnet, target)->cable.peer, reason);
}

static void follow_marks(struct subnet *subnet, node_id id, const struct cow_map *marks)
{
    for (unsigned number = 0; number <= subnet_node(subnet, id)->n_ports; number++) {
        struct port_ref ref = {id, (uint8_t)number};
        const struct blob *reason = cow_map_get(marks, (struct cow_key){0, port_ref_pack(ref)});
        const struct node *node = subnet_node(subnet, id);
        const struct port *port = &node->ports[number];

        if (number == 0 &&
            (node->drained != (reason != NULL) || !blob_equal(node->drain_reason, reason))) {
            struct node *edited = subnet_edit_node(subnet, id);

            edited->drained = reason != NULL;
            cow_replace(&edited->drain_reason, cow_retain(reason));
        } else if (number != 0 && (port->cable.drained != (reason != NULL) ||
                                   !blob_equal(port->drain_reason, reason))) {
            struct port *edited = subnet_edit_port(subnet, ref);

            edited->cable.drained = reason != NULL;
            cow_replace(&edited->drain_reason, cow_retain(reason));
        }
    }
}

/* The router speaks only of what is new, so a second try at the same drain would pass in silence.
 * After a change of the file, it is left to say afresh what still holds. */
static void repeat_unmet_drains(struct subnet *subnet, const struct drain_request *request)
{
    const struct cow_map *notes = cow_retain(subnet->notes);
    bool same_file = blob_equal(request->before->documents[DOCUMENT_DRAIN]->text,
                                request->config->documents[DOCUMENT_DRAIN]->text);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;

        if (note->kind != NOTE_DRAIN_UNMET || !note->port.node)
            continue;
        if (same_file)
            log_warn("%s is %s", port_or_node_label(subnet, note->port).text, note->text);
        else
            subnet_clear_note(subnet, NOTE_DRAIN_UNMET, note->port);
    }
    cow_release(notes);
}

void drain_apply(struct subnet *subnet, const struct drain_request *request)
{
    const struct drain_list *drain = request->config->drain;
    struct drain_target *targets = find_targets(subnet, drain);
    struct port_ref nowhere = {0};
    const struct cow_map *marks = NULL;
    char objections[DRAIN_OBJECTIONS_SIZE] = "";
    bool loaded = request->before != request->config;

    if (loaded && request->before)
        repeat_unmet_drains(subnet, request);
    retirement_apply(subnet, request, targets, objections);
    for (size_t i = 0; i < drain->n; i++) {
        const struct drain_entry *entry = &drain->entries[i];

        if (entry->kind != DRAIN_CABLE && entry->kind != DRAIN_SWITCH)
            continue;
        const char *why = drain_why_not(subnet, targets[i].port);

        if (why) {
            drain_object(request, entry, why, objections);
            continue;
        }
        mark_target(&marks, subnet, targets[i].port, entry->reason);
    }
    for_each_entry (entry, subnet->edits.hardware) {
        const struct hardware_edit *edit = entry->object;
        struct port_ref target = {subnet_find_node(subnet, edit->node_guid), edit->port};

        if (edit->kind == EDIT_DRAIN && !drain_why_not(subnet, target))
            mark_target(&marks, subnet, target, (const char *)edit->reason->bytes);
    }
    /* So that the routes have left a cable by the time that it is disabled. */
    for_each_entry (entry, subnet->notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_DISABLED && !drain_why_not(subnet, note->port))
            mark_target(&marks, subnet, note->port, note->text);
    }
    for_each_node (node, subnet)
        follow_marks(subnet, node->id, marks);
    if (!objections[0])
        subnet_clear_note(subnet, NOTE_DRAIN_UNMET, nowhere);
    else if (subnet_note(subnet, NOTE_DRAIN_UNMET, nowhere, request->now_at_ms, "%s", objections) &&
             !loaded)
        log_warn("lines of the drain file have no effect: %s", objections);
    cow_release(marks);
    free_targets(targets, drain);
}

unsigned drain_line_for(const struct subnet *subnet, const struct config *config,
                        struct port_ref target)
{
    const struct drain_list *drain = config->drain;
    struct drain_target *targets = find_targets(subnet, drain);
    struct port_ref peer = target.port ? subnet_port(subnet, target)->cable.peer : target;
    unsigned line = 0;

    for (size_t i = 0; !line && i < drain->n; i++) {
        enum drain_kind kind = drain->entries[i].kind;
        struct port_ref named = targets[i].port;

        if ((kind == DRAIN_CABLE || kind == DRAIN_SWITCH) && !drain_why_not(subnet, named) &&
            (port_ref_equal(named, target) || port_ref_equal(named, peer)))
            line = drain->entries[i].line;
    }
    free_targets(targets, drain);
    return line;
}
