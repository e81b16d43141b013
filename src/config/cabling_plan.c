#include "sqlsm/config/cabling_plan.h"

#include "bundle.h"
#include "cabling_sheet.h"
#include "reader.h"
#include "sqlsm/config/file.h"
#include "sqlsm/config/topology_file.h"

#include <stdio.h>
#include <string.h>

/* It has a node's line, such as `Switch 36 "leaf1"`. */
static bool is_topology_file(const struct blob *text)
{
    struct reader reader = reader_open("", text);
    bool found = false;

    for (char *line; !found && (line = reader_line(&reader));) {
        char word[8];
        int end = 0;

        found = sscanf(line, "%7[A-Za-z] %*[0-9] \"%n", word, &end) == 1 && end &&
                (same_word(word, "Switch") || same_word(word, "Ca") || same_word(word, "Hca") ||
                 same_word(word, "Rt"));
    }
    free(reader_close(&reader));
    return found;
}

/* As node_is_built_in. */
static bool is_built_in(const struct topology_file_node *node)
{
    enum { AGGREGATION_NODE = 0xcf09 };
    const struct topology_file_node *owner = node->ports[1].peer;

    return node->type == IB_CA && node->n_ports == 1 && owner && owner->type == IB_SWITCH &&
           node->system_guid && node->system_guid != node->guid &&
           node->system_guid == owner->system_guid &&
           (node->ports[1].peer_port == owner->n_ports || node->device_id == AGGREGATION_NODE);
}

static const struct cabling_plan *plan_of_topology(const struct topology_file *file)
{
    struct cabling_plan *plan = bundle_new(sizeof(*plan));
    struct planned_node *nodes = bundle_copy(plan, NULL, file->n_nodes * sizeof(*nodes));
    ARRAY(struct planned_cable) cables = {0};

    bundle_hold(plan, file);
    for (size_t i = 0; i < file->n_nodes; i++) {
        const struct topology_file_node *node = &file->nodes[i];

        nodes[i] = (struct planned_node){node->description, node->guid, node->type};
        for (unsigned number = 1; number <= node->n_ports; number++) {
            const struct topology_file_port *port = &node->ports[number];

            if (!port->peer || port->peer < node ||
                (port->peer == node && port->peer_port < number))
                continue;
            struct planned_end near = {i, (uint8_t)number};
            struct planned_end far = {(size_t)(port->peer - file->nodes), port->peer_port};
            bool turn = node->type != IB_SWITCH ||
                        (port->peer->type == IB_SWITCH && port->peer->guid < node->guid);

            if (!is_built_in(node) && !is_built_in(port->peer))
                array_push(&cables, (struct planned_cable){{turn ? far : near, turn ? near : far},
                                                           port->line});
        }
    }
    plan->nodes = nodes;
    plan->n_nodes = file->n_nodes;
    plan->cables = bundle_array(plan, &cables);
    plan->n_cables = cables.n;
    plan->is_whole = true;
    array_free(&cables);
    return plan;
}

const struct cabling_plan *cabling_plan_parse(const char *path, const struct blob *text,
                                              char **error)
{
    if (!is_topology_file(text))
        return cabling_sheet_parse(path, text, error);
    const struct topology_file *file = topology_file_parse(path, text, error);

    return file ? plan_of_topology(file) : NULL;
}

const struct cabling_plan *cabling_plan_read(const char *path, char **error)
{
    const struct document *document = file_read(path);
    const struct cabling_plan *plan = NULL;

    if (document->error)
        *error = xstrdup((const char *)document->error->bytes);
    else if (!document->text)
        *error = xasprintf("%s: there is no such file", path);
    else
        plan = cabling_plan_parse(path, document->text, error);
    cow_release(document);
    return plan;
}
