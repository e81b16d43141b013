/* NODE [PORT], for the commands that act on a switch, an adapter or a cable. */
#include "parts.h"
#include "sqlsm/query/naming.h"

#include <string.h>

static int choose(struct client *client, const char *name, const struct named_nodes *nodes)
{
    struct command *command = &client->command;
    const struct named_node *node = nodes->list.items;
    int port = node->port;

    if (nodes->list.n > 1) {
        for_each_item (adapter, &nodes->list)
            client_note(client, "%s  %s%s", adapter->guid_text, adapter->name.text,
                        adapter->is_missing ? " (missing)" : "");
        return client_fail(client, COMMAND_INVALID, "%s has %zu adapters; name one of these:", name,
                           nodes->list.n);
    }
    if (node->port_typed && port == 0)
        return client_misused(client, "port 0 of %s is the switch's own, and has no cable",
                              node->name.text);
    if (command->verb == COMMAND_RETIRE && !node->port_typed)
        port = 0; /* A LID or a port's GUID stands for its node here, as in the drain file. */
    else if (!node->is_switch && node->n_ports == 1)
        port = 1;
    command->node_guid = node->guid;
    command->port = (uint8_t)MAX(port, 0);
    return CLIENT_DONE;
}

int client_name_hardware(struct client *client, const char *node, const char *port)
{
    enum command_verb verb = client->command.verb;
    bool needs_port = verb == COMMAND_DISABLE || verb == COMMAND_ENABLE;
    char *name = port && !needs_port ? xasprintf("%s/%s", node, port) : xstrdup(node);
    struct named_nodes nodes = {0};
    struct session session = {0};
    int64_t number = 1;
    int rc = port && (!parse_up_to(port, UINT8_MAX, &number) || number == 0)
                 ? client_misused(client, "\"%s\" is not the number of a port with a cable", port)
                 : client_open_database(client, &session);

    if (rc == CLIENT_DONE) {
        int found = needs_port ? naming_find_ports(&session, name, port, &nodes)
                               : naming_find(&session, name, NAMING_PAST_TOO, &nodes);

        if (found == QUERY_OK)
            rc = choose(client, node, &nodes);
        else
            rc = client_fail_as_session(
                client, found == QUERY_USAGE ? COMMAND_INVALID : COMMAND_NOT_FOUND, &session);
        rc = found == QUERY_USAGE ? CLIENT_USAGE : rc;
    }
    array_free(&nodes.list);
    session_close(&session);
    free(name);
    return rc;
}
