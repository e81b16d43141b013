#include "sqlsm/mgr/unknown_guids.h"

#include "sqlsm/base/log.h"

#include <inttypes.h>

enum { MOST_NAMED = 20 };

static void check_file(const struct subnet *subnet, const char *path, struct guid_mentions mentions,
                       const struct cow_map *imported)
{
    size_t n_unknown = 0;

    for (size_t i = 0; i < mentions.n; i++) {
        const struct guid_mention *mention = &mentions.items[i];

        if (subnet_find_port(subnet, mention->guid).node ||
            subnet_find_node(subnet, mention->guid) ||
            cow_map_find(subnet->imported_lids, (struct cow_key){0, mention->guid}) ||
            cow_map_find(imported, (struct cow_key){0, mention->guid}))
            continue;
        if (++n_unknown <= MOST_NAMED)
            log_warn("%s:%u: 0x%016" PRIx64 " has never been seen in this subnet, or was retired; "
                     "check it, unless the hardware is yet to come",
                     path, mention->line, mention->guid);
    }
    if (n_unknown > MOST_NAMED)
        log_warn("%s: %zu more GUIDs have never been seen", path, n_unknown - MOST_NAMED);
}

void unknown_guids_warn(const struct subnet *subnet, const struct config *config,
                        const struct cow_map *imported)
{
    for (enum document_kind kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct blob *path = config->documents[kind]->path;

        /* One map often serves several subnets, and the drain file has objections of its own. */
        if (path && kind != DOCUMENT_NODE_NAMES && kind != DOCUMENT_DRAIN)
            check_file(subnet, (const char *)path->bytes, config->guid_mentions[kind], imported);
    }
}
