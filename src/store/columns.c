#include "columns.h"

#include "packing.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

enum {
    M_KEY_SIZE = 8,
    SERVICE_GID_AT = 8,
    SERVICE_KEY_AT = 32,
    SERVICE_NAME_AT = 48,
    SERVICE_DATA_AT = 112,
    SERVICE_ID = IB_FIELD(0, 64),
    SERVICE_PKEY = IB_FIELD(192, 16),
    INFORM_FIRST_LID = IB_FIELD(128, 16),
    INFORM_LAST_LID = IB_FIELD(144, 16),
    INFORM_IS_GENERIC = IB_FIELD(176, 8),
    INFORM_TYPE = IB_FIELD(192, 16),
    INFORM_TRAP = IB_FIELD(208, 16),
    INFORM_PRODUCER = IB_FIELD(264, 24),
};

#define NAME_OF(names, index) ((index) < COUNT_OF(names) ? (names)[index] : NULL)

static void put_wire(struct row *row, const char *name, const void *attribute, ib_field field)
{
    put_int(row, name, (int64_t)ib_get(attribute, field));
}

static void put_words(struct row *row, const char *name, const struct blob *blob)
{
    put_printable(row, name, blob ? blob->bytes : NULL, blob ? blob->size : 0);
}

static void format_hex(char *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

static void only_key(struct row *row, const struct place *place)
{
    (void)place;
    put_int(row, "id", 1);
}

static void port_key(struct row *row, const struct place *place)
{
    put_int(row, "port", place->port);
}

static void entry_key(struct row *row, const struct place *place)
{
    put_int(row, "key_high", (int64_t)place->entry->key.high);
    put_int(row, "key_low", (int64_t)place->entry->key.low);
    put_int(row, "raw_value", (int64_t)place->entry->value);
}

static void fabric_columns(struct row *row, void *object)
{
    struct subnet *subnet = object;

    row_guid(row, "master_guid", &subnet->master_guid);
    row_guid(row, "prefix", &subnet->prefix);
    row_string(row, "routing_engine", SQLITE_TEXT, subnet->routing_engine,
               sizeof(subnet->routing_engine));
    row_int(row, "lft_top", subnet->lft_top);
    row_int(row, "raw_node_limit", subnet->node_limit);
}

static void fabric_memo_columns(struct row *row, void *object)
{
    struct subnet *subnet = object;

    row_int(row, "distrusted", subnet->distrusted);
    row_guid(row, "handed_to", &subnet->handed_to);
    row_blob(row, "outdated_files", &subnet->outdated_files);
}

static void router_memory_columns(struct row *row, void *object)
{
    row_blob(row, "memory", &((struct subnet *)object)->router_memory);
}

static void node_columns(struct row *row, void *object)
{
    struct node *node = object;

    row_bytes(row, "raw_info", node->info, sizeof(node->info));
    row_bytes(row, "raw_switch_info", node->switch_info, sizeof(node->switch_info));
    row_int(row, "raw_has_switch_info", node->has_switch_info);
    row_bytes(row, "raw_description", node->description, sizeof(node->description));
    row_blob(row, "raw_name", &node->name);
    row_blob(row, "raw_drain_reason", &node->drain_reason);
    row_int(row, "present", node->present);
    row_int(row, "drained", node->drained);
    row_int(row, "refuses_sl2vl_wildcard", node->refuses_sl2vl_wildcard);
}

static void put_identity(struct row *row, const struct node *node)
{
    static const char *const types[] = {
        [IB_CA] = "ca", [IB_SWITCH] = "switch", [IB_ROUTER] = "router"};

    put_guid(row, "guid", node->guid);
    put_text(row, "type", NAME_OF(types, node->type));
    put_int(row, "n_ports", node->n_ports);
}

static void put_guid_as_name(struct row *row, const struct node *node)
{
    struct label guid = node_label(node);

    put_printable(row, "name", guid.text, sizeof(guid.text));
}

static void node_name_derived(struct row *row, const struct place *place)
{
    const struct node *node = place->node;

    put_identity(row, node);
    if (!node_is_named(node))
        put_guid_as_name(row, node);
    else if (node->name)
        put_words(row, "name", node->name);
    else
        put_printable(row, "name", node->description, sizeof(node->description));
}

static void node_derived(struct row *row, const struct place *place)
{
    const struct node *node = place->node;
    unsigned lid = 0;

    for (unsigned port = 0; port <= node->n_ports && !lid; port++)
        lid = node->ports[port].lid;
    put_identity(row, node);
    put_printable(row, "description", node->description, sizeof(node->description));
    if (node_is_named(node))
        put_words(row, "name", node->name);
    else
        put_guid_as_name(row, node);
    put_words(row, "drain_reason", node->drain_reason);
    put_guid(row, "system_guid", ib_get(node->info, NI_SYSTEM_GUID));
    put_wire(row, "vendor_id", node->info, NI_VENDOR_ID);
    put_wire(row, "device_id", node->info, NI_DEVICE_ID);
    put_nonzero(row, "lid", lid);
    put_wire(row, "lft_top", node->switch_info, SI_LFT_TOP);
}

static void nominal_routes_columns(struct row *row, void *object)
{
    row_blob(row, "plan", &((struct node *)object)->nominal_routes);
}

static void intent_columns(struct row *row, void *object)
{
    struct node *node = object;

    row_int(row, "needs_read", node->needs_read);
    row_int(row, "switch_info_doubt", node->switch_info_dirty);
    row_int(row, "switch_unkept", node->switch_ignored_fields);
    row_int(row, "switch_unkept_digest", node->switch_ignored_digest);
    row_dirty_ports(row, "port_doubts", node);
}

static void port_columns(struct row *row, void *object)
{
    struct port *port = object;

    row_guid(row, "guid", &port->guid);
    row_nonzero(row, "lid", port->lid);
    row_int(row, "lmc", port->lmc);
    row_int(row, "raw_has_info", port->has_info);
    row_bytes(row, "raw_info", port->info + M_KEY_SIZE, sizeof(port->info) - M_KEY_SIZE);
    row_time(row, "away_since", &port->away_since_at_ms);
    row_blob(row, "raw_aliases", &port->aliases);
    row_int(row, "raw_peer_node", port->cable.peer.node);
    row_int(row, "raw_peer_port", port->cable.peer.port);
    row_int(row, "raw_live", port->cable.live);
    row_int(row, "cable_drained", port->cable.drained);
    row_blob(row, "raw_drain_reason", &port->drain_reason);
    row_int(row, "cable_damped", port->cable.damped);
    row_int(row, "cable_damp_level", port->cable.damp_level);
    row_time(row, "cable_damped_until", &port->cable.damped_until_at_ms);
    row_int(row, "cable_losses", port->cable.losses);
    row_int(row, "cable_best_mbps", port->cable.best_mbps);
    row_time(row, "cable_lost_at", &port->cable.lost_at_ms[0]);
    row_time(row, "raw_lost_at_2", &port->cable.lost_at_ms[1]);
    row_time(row, "raw_lost_at_3", &port->cable.lost_at_ms[2]);
    row_int(row, "cc_timeouts", port->cc.timeouts);
    row_int(row, "cc_unavailable", port->cc.unavailable);
    row_time(row, "cc_flagged_at", &port->cc.flagged_at_ms);
}

static void put_aliases(struct row *row, const char *name, const struct blob *aliases)
{
    size_t n = aliases ? MIN(aliases->size / 8, UINT8_MAX + 1) : 0, used = 0;
    char *text = row_scratch(row, n * CELL_GUID_SIZE);

    for (size_t i = 0; i < n; i++) {
        if (!cell_guid(text + used, ib_get(aliases->bytes + 8 * i, IB_FIELD(0, 64))).bytes)
            continue;
        if (used)
            text[used - 1] = ' ';
        used += CELL_GUID_SIZE;
    }
    put_text(row, name, used ? text : NULL);
}

static void port_derived(struct row *row, const struct place *place)
{
    static const char *const states[] = {"down", "down", "init", "armed", "active"};
    const struct port *port = place->object;
    const struct node *peer = subnet_node(place->subnet, port->cable.peer.node);
    unsigned state = MIN(port_state(port), IB_ACTIVE);
    struct ib_link_rate rate = {0};
    bool up = state > IB_DOWN;

    if (up)
        rate = node_link_rate(place->node, place->port);
    put_int(row, "present", node_port_present(place->node, place->port));
    put_text(row, "state", states[state]);
    put_nonzero(row, "mbps", rate.mbps);
    put_nonzero(row, "lanes", rate.lanes);
    put_text(row, "speed", rate.mbps ? rate.speed : NULL);
    put_nonzero(row, "mtu", up ? ib_mtu_bytes(ib_get(port->info, PI_NEIGHBOR_MTU)) : 0);
    put_nonzero(row, "mtu_cap", ib_mtu_bytes(ib_get(port->info, PI_MTU_CAP)));
    put_nonzero(row, "vls", up ? ib_data_vls(ib_get(port->info, PI_OPERATIONAL_VLS)) : 0);
    put_int(row, "pkey_capacity", node_pkey_capacity(place->node, place->port));
    put_aliases(row, "aliases", port->aliases);
    put_guid(row, "cable_peer_guid", peer ? peer->guid : 0);
    put_words(row, "cable_drain_reason", port->drain_reason);
}

static void port_memo_columns(struct row *row, void *object)
{
    struct port *port = object;
    /* Which memberships are provisional is not stored, so a successor asks the port again. */
    bool owed = port->reregister || port->renewing;

    row_int(row, "reregister", owed);
    if (row->query)
        port->reregister = owed;
    row_int(row, "unkept", port->ignored_fields);
    row_int(row, "unkept_digest", port->ignored_digest);
}

static void claim_columns(struct row *row, void *object)
{
    struct pkey_claim *claim = object;

    row_int(row, "pkey", claim->key);
    row_int(row, "raw_membership", claim->membership);
    row_int(row, "idx", claim->index);
    row_int(row, "both_idx", claim->both_index);
    row_int(row, "raw_freed", claim->freed);
}

static void claim_derived(struct row *row, const struct place *place)
{
    const struct pkey_claim *claim = place->object;

    put_text(row, "membership", membership_name(claim->membership));
    put_guid(row, "port_guid", place->node->ports[place->port].guid);
}

static void document_key(struct row *row, const struct place *place)
{
    put_int(row, "in_force", place->index / DOCUMENT_KINDS);
    put_int(row, "kind_number", place->index % DOCUMENT_KINDS);
}

static void document_columns(struct row *row, void *object)
{
    struct document *document = object;

    row_blob(row, "raw_path", &document->path);
    row_blob(row, "raw_error", &document->error);
    row_int(row, "owner_uid", document->owner_uid);
    row_time(row, "modified_at", &document->modified_at_ms);
    row_time(row, "loaded_at", &document->loaded_at_ms);
    row_int(row, "loaded_by_uid", document->loaded_by_uid);
}

void document_digest(const struct blob *text, char digest[SHA256_TEXT_SIZE])
{
    uint8_t bytes[SHA256_DIGEST_LENGTH];

    format_hex(digest, SHA256(text->bytes, text->size, bytes), sizeof(bytes));
}

static void document_derived(struct row *row, const struct place *place)
{
    const struct document *document = place->object;
    char *digest = document->text ? row_scratch(row, SHA256_TEXT_SIZE) : NULL;

    if (digest)
        document_digest(document->text, digest);
    put_text(row, "sha256", digest);
    put_text(row, "kind", document_kind_name(place->index % DOCUMENT_KINDS));
    put_words(row, "path", document->path);
    put_words(row, "error", document->error);
}

static void partition_columns(struct row *row, void *object)
{
    struct partition *partition = object;

    row_int(row, "pkey", partition->key);
    row_int(row, "key_chosen", partition->key_chosen);
    row_int(row, "ipoib", partition->ipoib);
    row_int(row, "sl", partition->sl);
    row_string(row, "raw_name", SQLITE_BLOB, partition->name, sizeof(partition->name));
}

static void partition_derived(struct row *row, const struct place *place)
{
    const struct partition *partition = place->object;

    put_printable(row, "name", partition->name, sizeof(partition->name));
}

static void edited_partition_columns(struct row *row, void *object)
{
    struct partition_edit *edit = object;

    row_int(row, "pkey", edit->key);
    row_string(row, "raw_name", SQLITE_BLOB, edit->name, sizeof(edit->name));
    row_int(row, "ipoib", edit->settings.ipoib);
    row_int(row, "raw_has_sl", edit->settings.has_sl);
    row_int(row, "raw_sl", edit->settings.sl);
    row_nonzero(row, "mtu", edit->settings.mtu);
    row_nonzero(row, "rate", edit->settings.rate);
    row_int(row, "goes_with_last_member", edit->goes_with_last_member);
}

static void edited_partition_derived(struct row *row, const struct place *place)
{
    const struct partition_edit *edit = place->object;

    put_printable(row, "name", edit->name, sizeof(edit->name));
    put_cell(row, "sl", edit->settings.has_sl ? cell_int(edit->settings.sl) : cell_text(NULL));
}

static void edited_member_columns(struct row *row, void *object)
{
    struct member_edit *edit = object;

    row_guid(row, "port_guid", &edit->guid);
    row_int(row, "pkey", edit->key);
    row_int(row, "raw_membership", edit->membership);
    row_int(row, "raw_index0_rank", edit->index0_rank);
}

static void edited_member_derived(struct row *row, const struct place *place)
{
    const struct member_edit *edit = place->object;

    put_text(row, "membership", membership_name(edit->membership));
}

static void edited_hardware_columns(struct row *row, void *object)
{
    struct hardware_edit *edit = object;

    row_guid(row, "guid", &edit->node_guid);
    row_int(row, "port", edit->port);
    row_int(row, "raw_kind", edit->kind);
    row_int(row, "automatic", edit->automatic);
    row_blob(row, "raw_reason", &edit->reason);
    if (row->query && !edit->reason) /* An empty blob has no bytes to come back as. */
        edit->reason = blob_new("", 0);
}

static void edited_hardware_derived(struct row *row, const struct place *place)
{
    static const char *const kinds[] = {"drain", "retire", "disable"};
    const struct hardware_edit *edit = place->object;

    put_text(row, "kind", NAME_OF(kinds, edit->kind));
    put_words(row, "reason", edit->reason);
}

static void group_columns(struct row *row, void *object)
{
    struct mcast_group *group = object;

    row_gid(row, "mgid", group->mgid);
    row_int(row, "mlid", group->mlid);
    row_int(row, "pkey", group->pkey);
    row_int(row, "qkey", group->qkey);
    row_int(row, "flow_label", group->flow_label);
    row_int(row, "raw_mtu", group->mtu);
    row_int(row, "raw_rate", group->rate);
    row_int(row, "packet_life", group->packet_life);
    row_int(row, "sl", group->sl);
    row_int(row, "traffic_class", group->traffic_class);
    row_int(row, "hop_limit", group->hop_limit);
    row_int(row, "scope", group->scope);
    row_int(row, "configured", group->configured);
}

static void group_derived(struct row *row, const struct place *place)
{
    const struct mcast_group *group = place->object;
    int64_t members = 0;

    for (size_t i = 0; i < group->n_members; i++)
        members += group->members[i].join_state != 0;
    put_nonzero(row, "mtu", ib_mtu_bytes(group->mtu));
    put_nonzero(row, "mbps", ib_rate_mbps(group->rate));
    put_int(row, "raw_members", members);
}

static void member_key(struct row *row, const struct place *place)
{
    put_gid(row, "mgid", ((const struct mcast_group *)place->owner)->mgid);
}

static void member_columns(struct row *row, void *object)
{
    struct mcast_member *member = object;

    if (!row->query && member->guid == 0) /* A key may not be NULL. */
        put_text(row, "guid", "0x0000000000000000");
    else
        row_guid(row, "guid", &member->guid);
    row_int(row, "port", member->port.port);
    row_int(row, "join_state", member->join_state);
    row_int(row, "proxy", member->proxy);
    row_time(row, "linger_until", &member->linger_until_at_ms);
}

static void service_columns(struct row *row, void *object)
{
    struct service *service = object;

    row_int(row, "port", service->port.port);
    row_time(row, "expires_at", &service->expires_at_ms);
    row_int(row, "has_service_key", service->has_service_key);
    row_int(row, "raw_key_id", service->key_id);
    row_bytes(row, "raw_head", service->record, SERVICE_KEY_AT);
    row_bytes(row, "raw_tail", service->record + SERVICE_NAME_AT,
              SERVICE_RECORD_SIZE - SERVICE_NAME_AT);
}

static void service_derived(struct row *row, const struct place *place)
{
    const uint8_t *record = ((const struct service *)place->object)->record;
    size_t size = SERVICE_RECORD_SIZE - SERVICE_DATA_AT;
    char *data = row_scratch(row, 2 * size + 1);

    while (size && !record[SERVICE_DATA_AT + size - 1])
        size--;
    format_hex(data, record + SERVICE_DATA_AT, size);
    put_guid(row, "service_id", ib_get(record, SERVICE_ID));
    put_gid(row, "gid", record + SERVICE_GID_AT);
    put_wire(row, "pkey", record, SERVICE_PKEY);
    put_printable(row, "name", record + SERVICE_NAME_AT, SERVICE_DATA_AT - SERVICE_NAME_AT);
    put_text(row, "data", size ? data : NULL);
}

static void subscription_columns(struct row *row, void *object)
{
    struct subscription *subscription = object;
    struct ib_address *address = &subscription->address;

    row_int(row, "port", subscription->port.port);
    row_bytes(row, "raw_inform_info", subscription->inform_info, INFORM_INFO_SIZE);
    row_int(row, "lid", address->lid);
    row_int(row, "qpn", address->qpn);
    row_int(row, "pkey", subscription->pkey);
    row_int(row, "sl", address->sl);
    row_int(row, "has_grh", address->has_grh);
    row_gid(row, "gid", address->gid);
    row_int(row, "flow_label", address->flow_label);
    row_int(row, "hop_limit", address->hop_limit);
    row_int(row, "traffic_class", address->traffic_class);
}

static void subscription_derived(struct row *row, const struct place *place)
{
    const uint8_t *info = ((const struct subscription *)place->object)->inform_info;

    put_gid(row, "about_gid", info);
    put_wire(row, "first_lid", info, INFORM_FIRST_LID);
    put_wire(row, "last_lid", info, INFORM_LAST_LID);
    put_wire(row, "is_generic", info, INFORM_IS_GENERIC);
    put_wire(row, "type", info, INFORM_TYPE);
    put_wire(row, "trap", info, INFORM_TRAP);
    put_wire(row, "producer", info, INFORM_PRODUCER);
}

static void sm_columns(struct row *row, void *object)
{
    struct known_sm *sm = object;

    row_int(row, "port", sm->port.port);
    row_guid(row, "guid", &sm->guid);
    row_int(row, "priority", sm->priority);
    row_int(row, "raw_state", sm->state);
}

static void sm_derived(struct row *row, const struct place *place)
{
    static const char *const states[] = {"not active", "discovering", "standby", "master"};

    put_text(row, "state", NAME_OF(states, ((const struct known_sm *)place->object)->state));
}

static void imported_lid_columns(struct row *row, void *object)
{
    struct imported_lid *imported = object;

    row_guid(row, "guid", &imported->guid);
    row_int(row, "lid", imported->lid);
    row_int(row, "lmc", imported->lmc);
}

static void note_columns(struct row *row, void *object)
{
    struct note *note = object;

    row_int(row, "port", note->port.port);
    row_int(row, "raw_kind", note->kind);
    row_time(row, "noted_at", &note->noted_at_ms);
}

static void note_derived(struct row *row, const struct place *place)
{
    const struct note *note = place->object;

    put_cell(row, "raw_text", cell_blob(note->text, strlen(note->text)));
    put_text(row, "kind", note_kind_name(note->kind));
    put_printable(row, "text", note->text, strlen(note->text));
}

#define IN_MAP(map, type) .map_at = offsetof(struct subnet, map), .record_size = sizeof(type)
#define AT_PORT(type) .port_at = offsetof(type, port)

struct sql_table sql_tables[SQL_TABLES] = {
    [TABLE_LFT] = {.derived = put_lft_block},
    [TABLE_MFT] = {.derived = put_mft_block},
    [SQL_FABRIC] = {"fabric", 1, false, KEEP_HISTORY, fabric_columns, .key = only_key},
    [SQL_NODE] = {"node", 1, true, KEEP_HISTORY, node_columns, .derived = node_derived},
    [SQL_NODE_NAME] = {"node_name", 1, true, KEEP_AUDIT, .derived = node_name_derived},
    [SQL_PORT] = {"port", 2, true, KEEP_HISTORY, port_columns, port_key, .derived = port_derived},
    [SQL_CLAIM] = {"pkey_claim", 3, true, KEEP_AUDIT, claim_columns, port_key,
                   .derived = claim_derived},
    [SQL_DOCUMENT] = {"document", 2, false, KEEP_AUDIT, document_columns, document_key,
                      .derived = document_derived},
    [SQL_MEMBER] = {"mcast_member", 3, true, KEEP_HISTORY, member_columns, member_key,
                    AT_PORT(struct mcast_member)},
    [SQL_PARTITION] = {"partition", 2, false, KEEP_AUDIT, partition_columns, entry_key,
                       partition_derived, IN_MAP(partitions, struct partition)},
    [SQL_EDITED_PARTITION] = {"edited_partition", 2, false, KEEP_AUDIT, edited_partition_columns,
                              entry_key, edited_partition_derived,
                              IN_MAP(edits.partitions, struct partition_edit)},
    [SQL_EDITED_MEMBER] = {"edited_member", 2, false, KEEP_AUDIT, edited_member_columns, entry_key,
                           edited_member_derived, IN_MAP(edits.members, struct member_edit)},
    [SQL_EDITED_HARDWARE] = {"edited_hardware", 2, false, KEEP_AUDIT, edited_hardware_columns,
                             entry_key, edited_hardware_derived,
                             IN_MAP(edits.hardware, struct hardware_edit)},
    [SQL_GROUP] = {"mcast_group", 2, false, KEEP_HISTORY, group_columns, entry_key, group_derived,
                   IN_MAP(groups, struct mcast_group)},
    [SQL_SERVICE] = {"service", 3, true, KEEP_HISTORY, service_columns, entry_key, service_derived,
                     IN_MAP(services, struct service), AT_PORT(struct service)},
    [SQL_SUBSCRIPTION] = {"subscription", 3, true, KEEP_HISTORY, subscription_columns, entry_key,
                          subscription_derived, IN_MAP(subscriptions, struct subscription),
                          AT_PORT(struct subscription)},
    [SQL_SM] = {"sm", 3, true, KEEP_HISTORY, sm_columns, entry_key, sm_derived,
                IN_MAP(sms, struct known_sm), AT_PORT(struct known_sm)},
    [SQL_NOTE] = {"note", 3, true, KEEP_HISTORY, note_columns, entry_key, note_derived,
                  IN_MAP(notes, struct note), AT_PORT(struct note)},
    [SQL_FABRIC_MEMO] = {"fabric_memo", 1, false, KEEP_LATEST, fabric_memo_columns,
                         .key = only_key},
    [SQL_ROUTER_MEMORY] = {"router_memory", 1, false, KEEP_LATEST, router_memory_columns,
                           .key = only_key},
    [SQL_NOMINAL_ROUTES] = {"nominal_routes", 1, true, KEEP_LATEST,
                            .columns = nominal_routes_columns},
    [SQL_INTENT] = {"intent", 1, true, KEEP_LATEST, intent_columns, .derived = put_block_flags},
    [SQL_PORT_MEMO] = {"port_memo", 2, true, KEEP_LATEST, port_memo_columns, .key = port_key},
    [SQL_IMPORTED_LID] = {"imported_lid", 2, false, KEEP_LATEST, imported_lid_columns, entry_key,
                          IN_MAP(imported_lids, struct imported_lid)},
};

/* A device's table has a row for each port, unless it says otherwise above. */
__attribute__((constructor)) static void describe_device_tables(void)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        struct sql_table *sql_table = &sql_tables[kind];

        if (!sql_table->derived)
            *sql_table = (struct sql_table){.key = port_key, .derived = put_table};
        sql_table->name = table_descriptors[kind].sql_table;
        sql_table->n_keys = 2;
        sql_table->by_node = true;
    }
}

void sql_table_fill(const struct sql_table *sql_table, const struct place *place, struct row *row)
{
    row_clear(row);
    if (!place->object)
        return;
    if (sql_table->by_node)
        put_int(row, "node",
                place->node ? place->node->id : sql_table_port(sql_table, place->object)->node);
    if (sql_table->key)
        sql_table->key(row, place);
    if (sql_table->columns)
        sql_table->columns(row, (void *)place->object); /* A row being written only reads it. */
    if (sql_table->derived)
        sql_table->derived(row, place);
    if (sql_table->retention == KEEP_LATEST && row_is_blank(row, sql_table->n_keys))
        row_clear(row);
}
