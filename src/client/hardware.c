/* NODE [PORT], for the commands that act on a switch, an adapter or a cable. */
#include "parts.h"
#include "sqlsm/query/naming.h"

#include <inttypes.h>

static int find(struct client *client, const char *node, const char *port, struct named_nodes *out)
{
    enum command_verb verb = client->command.verb;
    bool needs_port = verb == COMMAND_DISABLE || verb == COMMAND_ENABLE;
    char *name = port && !needs_port ? xasprintf("%s/%s", node, port) : xstrdup(node);
    struct session session = {0};
    int64_t number = 1;
    int rc = port && (!parse_up_to(port, UINT8_MAX, &number) || number == 0)
                 ? client_misused(client, "\"%s\" is not the number of a port with a cable", port)
                 : client_open_database(client, &session);

    if (rc == CLIENT_DONE) {
        int found = needs_port ? naming_find_ports(&session, name, port, out)
                               : naming_find(&session, name, NAMING_PAST_TOO, out);

        if (found != QUERY_OK)
            client_fail_as_session(
                client, found == QUERY_USAGE ? COMMAND_INVALID : COMMAND_NOT_FOUND, &session);
        rc = found == QUERY_OK ? CLIENT_DONE : found == QUERY_USAGE ? CLIENT_USAGE : CLIENT_FAILED;
    }
    session_close(&session);
    free(name);
    return rc;
}

/* Even if a LID or a port's GUID names it, as in the drain file. `undrain` withdraws a `retire`. */
static bool is_for_whole_node(const struct command *command, const struct named_node *node)
{
    return (command->verb == COMMAND_RETIRE || command->verb == COMMAND_UNDRAIN) &&
           !node->port_typed;
}

static int aim_at(struct client *client, const struct named_node *node)
{
    struct command *command = &client->command;
    int port = node->port;

    if (node->port_typed && port == 0)
        return client_misused(client, "port 0 of %s is the switch's own, and has no cable",
                              node->name.text);
    if (is_for_whole_node(command, node))
        port = 0;
    else if (!node->is_switch && node->n_ports == 1)
        port = 1;
    command->node_guid = node->guid;
    command->port = (uint8_t)MAX(port, 0);
    return CLIENT_DONE;
}

static int aim_at_only(struct client *client, const char *name, const struct named_nodes *nodes)
{
    if (nodes->list.n == 1)
        return aim_at(client, nodes->list.items);
    for_each_item (adapter, &nodes->list)
        client_note(client, "%s  %s%s", adapter->guid_text, adapter->name.text,
                    adapter->is_missing ? " (missing)" : "");
    return client_fail(client, COMMAND_INVALID, "%s has %zu adapters; name one of these:", name,
                       nodes->list.n);
}

/* As in the drain file, a host is retired with all its adapters. Each is a change. */
static int submit_each(struct client *client, const struct named_nodes *nodes)
{
    int rc = CLIENT_DONE;

    for (size_t i = 0; rc == CLIENT_DONE && i < nodes->list.n; i++) {
        if (client->result.change)
            client_note(client, "change %" PRId64 ": %s", client->result.change,
                        client->result.text);
        if ((rc = aim_at(client, &nodes->list.items[i])) == CLIENT_DONE)
            rc = client_submit(client);
    }
    return rc;
}

int client_change_hardware(struct client *client, const char *node, const char *port)
{
    struct named_nodes nodes = {0};
    int rc = find(client, node, port, &nodes);

    if (rc == CLIENT_DONE && nodes.list.n && is_for_whole_node(&client->command, nodes.list.items))
        rc = submit_each(client, &nodes);
    else if (rc == CLIENT_DONE && (rc = aim_at_only(client, node, &nodes)) == CLIENT_DONE)
        rc = client_submit(client);
    array_free(&nodes.list);
    return rc;
}
