#include "support/planning.h"
#include "sqlsm/mgr/qos.h"

#include <string.h>

struct texts {
    const char *options, *partitions;
};

static struct document *read_text(void *context, const char *path)
{
    const struct texts *texts = context;
    const char *text = strcmp(path, "options") == 0      ? texts->options
                       : strcmp(path, "partitions") == 0 ? texts->partitions
                                                         : NULL;
    struct document *document = document_new();

    if (text)
        document->text = blob_new(text, strlen(text));
    return document;
}

const struct config *planning_config(const char *options, const char *partitions)
{
    struct texts texts = {options ? options : "", partitions};
    struct config_override override = {"partition_config_file", "partitions", "-P"};
    struct config_source source = {.file = "options",
                                   .overrides = &override,
                                   .n_overrides = 1,
                                   .read = read_text,
                                   .read_context = &texts};
    char *error = NULL;
    const struct config *config = config_load(&source, &error);

    if (!config)
        fail_msg("%s", error);
    if (config->documents[DOCUMENT_PARTITIONS]->error)
        fail_msg("%s", (const char *)config->documents[DOCUMENT_PARTITIONS]->error->bytes);
    return config;
}

node_id planning_add_node(struct subnet *subnet, enum ib_node_type type, unsigned n_ports)
{
    uint8_t info[IB_NODE_INFO_SIZE] = {0};

    ib_put(info, NI_TYPE, type);
    ib_put(info, NI_N_PORTS, n_ports);
    ib_put(info, NI_NODE_GUID, UINT64_C(0x100) * subnet->node_limit);
    ib_put(info, NI_PARTITION_CAP, 64);
    struct node *node = subnet_add_node(subnet, 0, info);

    node->present = true;
    for_each_port (number, node) {
        struct port *port = &node->ports[number];

        port->has_info = true;
        ib_put(port->info, PI_STATE, IB_ACTIVE);
        ib_put(port->info, PI_CAP_MASK, IB_CAP_SL_MAPPING);
        ib_put(port->info, PI_VL_CAP, 4);
        ib_put(port->info, PI_OPERATIONAL_VLS, 4);
        if (node_is_end_port(node, number))
            subnet_set_port_guid(subnet, (struct port_ref){node->id, number}, node->guid + number);
    }
    return node->id;
}

size_t planning_confirm(struct subnet *subnet, struct outbox *out, enum table_kind kind)
{
    size_t n = 0;

    for_each_item (write, &out->writes) {
        struct port_ref ref = {write->node, write->port};

        if (write->kind == TABLE_SL2VL)
            qos_apply_sl2vl(subnet, write, BLOCK_KNOWN);
        else
            table_put(subnet_edit_table(subnet, ref, write->kind, write->block + 1), write->block,
                      write->data, BLOCK_KNOWN);
        n += write->kind == kind;
    }
    outbox_free(out);
    return n;
}
