#include "sqlsm/base/document.h"

static void document_children(const void *object, void (*visit)(const void *))
{
    const struct document *document = object;

    visit(document->path);
    visit(document->text);
    visit(document->error);
}

struct document *document_new(void)
{
    struct document *document = cow_new(sizeof(*document), document_children);

    document->owner_uid = document->loaded_by_uid = -1;
    return document;
}

const char *document_kind_name(enum document_kind kind)
{
    static const char *const names[DOCUMENT_KINDS] = {
        "options",  "partitions",    "qos_policy", "drain",      "root_guids",   "io_guids",
        "cn_guids", "routing_order", "lft_dump",   "node_names", "cabling_plan",
    };

    return names[kind];
}
