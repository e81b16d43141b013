/* What the views and `history` say of a switch with two hosts. */
#include "support/store_rig.h"

#include <string.h>

#define SWITCH "0xf000000000000010"
#define HOST_A "0x0000000000000020"
#define PORT_A "0x0000000000000021"
#define HOST_B "0x0000000000000030"
#define PORT_B "0x0000000000000031"

static const struct port_ref switch0 = {1, 0}, switch3 = {1, 3}, switch17 = {1, 17};
static const struct port_ref host_a = {2, 1}, host_b = {3, 1};

static void add_node(struct subnet *live, uint64_t guid, unsigned n_ports, const char *description)
{
    uint8_t info[IB_NODE_INFO_SIZE] = {0};
    bool is_switch = n_ports > 2;

    ib_put(info, NI_TYPE, is_switch ? IB_SWITCH : IB_CA);
    ib_put(info, NI_N_PORTS, n_ports);
    ib_put(info, NI_NODE_GUID, guid);
    struct node *node = subnet_add_node(live, 0, info);
    struct port_ref end = {node->id, !is_switch};

    node->present = true;
    ib_put(node->switch_info, SI_LFT_TOP, is_switch ? 420 : 0);
    memcpy(node->description, description, strlen(description) + 1);
    for (unsigned port = end.port; port <= (is_switch ? n_ports : 1); port++)
        node->ports[port].has_info = true;
    subnet_set_port_guid(live, end, guid + end.port);
    subnet_set_lid(live, end, node->id, 0);
}

static void plug(struct subnet *live, struct port_ref a, struct port_ref b)
{
    subnet_connect(live, a, b);
    for (int end = 0; end < 2; end++) {
        uint8_t *info = subnet_edit_port(live, end ? a : b)->info;

        ib_put(info, PI_STATE, IB_ACTIVE);
        ib_put(info, PI_WIDTH_ACTIVE, 2);
        ib_put(info, PI_SPEED_ACTIVE, 4);
        ib_put(info, PI_NEIGHBOR_MTU, 4);
    }
}

/* Changes bytes of a table, and marks their block as confirmed. */
static void poke(struct rig *rig, struct port_ref ref, enum table_kind kind, size_t at,
                 const char *bytes, size_t size)
{
    uint32_t block = at / table_block_size(kind);
    struct table *table = subnet_edit_table(rig->live, ref, kind, block + 1);

    memcpy(table_edit_bytes(table, at), bytes, size);
    table_set_flags(table, block, BLOCK_KNOWN);
}
#define POKE(rig, ref, kind, at, bytes) poke(rig, ref, kind, at, bytes, sizeof(bytes) - 1)

static void claim(struct rig *rig, struct port_ref ref, enum membership membership)
{
    struct pkey_claims *claims = cow_new(sizeof(*claims) + sizeof(claims->items[0]), NULL);

    claims->items[claims->n++] = (struct pkey_claim){0x42, membership, 33, PKEY_NO_INDEX, 0};
    cow_replace(&subnet_edit_port(rig->live, ref)->pkeys, claims);
}

static int setup(void **state)
{
    struct rig *rig = *state = rig_new(1);

    add_node(rig->live, 0xf000000000000010, 18, "leaf");
    add_node(rig->live, 0x20, 2, "a \"x\",\x1b[2J\xff\xc3\xa9");
    add_node(rig->live, 0x30, 1, "");
    plug(rig->live, switch3, host_a);
    plug(rig->live, switch17, host_b);
    rig_commit(rig, "cold start");
    return 0;
}

#define assert_last_change(rig, expected)                                                          \
    assert_query(rig,                                                                              \
                 "SELECT object || ' ' || summary || ';' FROM history "                            \
                 "WHERE change = (SELECT max(id) FROM changes) ORDER BY 1",                        \
                 expected)

static void hardware_shows_while_it_is_there(void **state)
{
    struct rig *rig = *state;

    assert_query(rig, "SELECT guid, type, description, lid FROM nodes ORDER BY guid",
                 HOST_A "|ca|a \"x\",\\x1b[2J\\xff\xc3\xa9|2 " HOST_B "|ca||3 " SWITCH
                        "|switch|leaf|1");
    assert_query(rig, "SELECT name FROM nodes WHERE lid = 3", HOST_B);
    assert_query(rig, "SELECT count(*), count(lid), count(port_guid) FROM ports", "21|3|3");
    assert_query(rig,
                 "SELECT node_guid, port, lid, state, mbps, speed, mtu, peer_guid, peer_port "
                 "FROM ports WHERE port_guid = '" PORT_A "'",
                 HOST_A "|1|2|active|40000|QDR|2048|" SWITCH "|3");
    assert_query(rig, "SELECT a_guid, a_port, b_guid, b_port FROM links ORDER BY 1",
                 HOST_A "|1|" SWITCH "|3 " HOST_B "|1|" SWITCH "|17");

    subnet_set_cable(rig->live, switch17, (struct cable){host_b, .losses = 1});
    subnet_edit_node(rig->live, host_b.node)->present = false;
    ib_put(subnet_edit_port(rig->live, switch17)->info, PI_STATE, IB_DOWN);
    rig_commit(rig, "link down");
    assert_query(rig, "SELECT count(*) FROM nodes UNION ALL SELECT count(*) FROM links", "2 1");
    assert_query(rig, "SELECT state, losses FROM cables ORDER BY a_guid", "live|0 dead|1");
    assert_query(rig, "SELECT lid, present FROM known_ports WHERE node_guid = '" HOST_B "'", "3|0");
    assert_query(rig, "SELECT live, since, until FROM cable_history WHERE port = 17", "1|1|2 0|2|");
    assert_query(rig,
                 "SELECT object, summary FROM history WHERE change = 2 AND node_guid = '" SWITCH
                 "' AND (object <> 'ports' OR key LIKE '%state') ORDER BY 1",
                 "cables|port 17 losses: 0 -> 1 links|port 17: " HOST_B "/1 -> none "
                 "ports|port 17 state: active -> down");

    subnet_remove_node(rig->live, host_b.node);
    rig_commit(rig, "retired");
    assert_query(rig, "SELECT * FROM node_changes WHERE node_guid = '" HOST_B "'",
                 HOST_B "|1 " HOST_B "|2 " HOST_B "|3");
    assert_query(rig, "SELECT old, new FROM history WHERE change = 3 AND key = 'port 1 lid'", "3|");
}

static void fields_that_no_column_shows_are_in_history(void **state)
{
    struct rig *rig = *state;
    struct port *port = subnet_edit_port(rig->live, host_a);

    ib_put(port->info, PI_SM_LID, 0x1234);
    ib_put(port->info, PI_HOQ_LIFE, 18);
    ib_put(port->info, PI_SPEED_EXT_ENABLED, 30);
    ib_put(port->info, PI_CAP_MASK, IB_CAP_IS_SM);
    ib_put(subnet_edit_node(rig->live, 1)->switch_info, SI_MFT_TOP, 0xc003);
    rig_commit(rig, "settings");
    assert_last_change(rig, "nodes MulticastFDBTop: 0 -> 49155; "
                            "ports port 1 CapabilityMask: 0x00000000 -> 0x00000002; "
                            "ports port 1 HOQLife: 0 -> 18; "
                            "ports port 1 LinkSpeedExtEnabled: 0 -> 30; "
                            "ports port 1 MasterSMLID: 0 -> 4660;");
}

static void forwarding_tables_are_opened_up(void **state)
{
    struct rig *rig = *state;

    POKE(rig, switch0, TABLE_LFT, 1, "\x00\x03\xfe");
    POKE(rig, switch0, TABLE_LFT, 412, "\x07");
    POKE(rig, switch0, TABLE_LFT, 421, "\x07"); /* Above LinearFDBTop. */
    POKE(rig, switch0, TABLE_MFT, 2, "\x01\x08");
    POKE(rig, switch0, TABLE_MFT, 3 * 64 + 62, "\x00\x02");
    rig_commit(rig, "routed");
    assert_query(rig, "SELECT lid, port FROM routes WHERE switch_guid = '" SWITCH "'",
                 "1|0 2|3 3|254 412|7");
    assert_query(rig, "SELECT printf('%x', mlid), port FROM mft ORDER BY 1, 2",
                 "c001|3 c001|8 c03f|17");

    POKE(rig, switch0, TABLE_LFT, 412, "\x09\x00");
    POKE(rig, switch0, TABLE_LFT, 3, "\xff");
    POKE(rig, switch0, TABLE_MFT, 2, "\x00\x09");
    rig_commit(rig, "repaired");
    assert_last_change(rig, "mft mlid 0xc001 port 0: none -> forwards; "
                            "mft mlid 0xc001 port 8: forwards -> none; "
                            "routes lid 3: port 254 -> none; routes lid 412: port 7 -> 9; "
                            "routes lid 413: none -> port 0;");
}

static void partitions_show_with_their_audit_trail(void **state)
{
    struct rig *rig = *state;
    struct partition *partition = cow_new(sizeof(*partition), NULL);
    struct document *file = document_new(), *bad = document_new();

    partition->key = 0x42;
    memcpy(partition->name, "blue", sizeof("blue"));
    cow_map_put(&rig->live->partitions, (struct cow_key){0, 0x42})->object = partition;
    file->path = blob_new("p.conf", 6);
    file->text = blob_new("abc", 3);
    file->owner_uid = 0;
    file->loaded_by_uid = 1000;
    rig->live->policy[DOCUMENT_PARTITIONS] = file;
    rig->live->last_load[DOCUMENT_PARTITIONS] = cow_retain(file);
    claim(rig, host_a, MEMBER_FULL);
    POKE(rig, host_a, TABLE_PKEY, 0, "\xff\xff\x80\x00");
    POKE(rig, host_a, TABLE_PKEY, 66, "\x80\x42");
    POKE(rig, host_b, TABLE_PKEY, 2000, "\x01\x00");
    POKE(rig, switch3, TABLE_PKEY, 0, "\x80\x42");
    rig_commit(rig, "reload");
    assert_query(rig, "SELECT * FROM pkeys ORDER BY 1, 2",
                 PORT_A "|0|65535 " PORT_A "|33|32834 " PORT_B "|1000|256");
    assert_query(rig, "SELECT * FROM partition_members", "blue|66|" PORT_A "|full");
    assert_query(rig, "SELECT kind, path, owner_uid, loaded_by_uid, change, text FROM policy",
                 "partitions|p.conf|0|1000|2|abc");

    bad->text = blob_new("", 0);
    bad->error = blob_new("empty", 5);
    cow_replace(&rig->live->last_load[DOCUMENT_PARTITIONS], bad);
    claim(rig, host_a, MEMBER_NONE);
    POKE(rig, host_a, TABLE_PKEY, 66, "\0\0");
    rig_commit(rig, "reload");
    assert_query(rig, "SELECT count(*) FROM partition_members", "0");
    assert_query(rig, "SELECT * FROM pkey_claims", PORT_A "|66|none|33|");
    assert_query(rig, "SELECT change, accepted, error, text FROM policy_loads ORDER BY 1",
                 "2|1||abc 3|0|empty|");
    assert_query(rig, "SELECT node_guid, port, idx FROM membership_history", HOST_A "|1|33");
    assert_query(rig,
                 "SELECT name, pkey, port_guid, membership, since, until, from_at, until_at, "
                 "load_change FROM membership_history",
                 "blue|66|" PORT_A "|full|2|3|2027-01-15T08:00:02.000Z|2027-01-15T08:00:03.000Z|2");
    assert_last_change(rig, "partition_members pkey 0x0042 port " PORT_A ": full -> none; "
                            "pkeys port 1 index 33: 0x8042 -> none; "
                            "policy_loads partitions: p.conf (ba7816bf8f01) by uid 1000 -> "
                            "partitions (e3b0c44298fc) by uid -1, refused: empty;");
}

static void qos_and_congestion_tables_are_opened_up(void **state)
{
    struct rig *rig = *state;

    for (unsigned in = 1; in <= 18; in++)
        POKE(rig, switch3, TABLE_SL2VL, 8 * in, "\x01\x23\x45\x67\x89\xab\xcd\xef");
    POKE(rig, host_a, TABLE_VLARB, 2, "\x02\x40");
    POKE(rig, host_a, TABLE_VLARB, 130, "\x00\x04");
    POKE(rig, switch0, TABLE_CC, 68, "\xf0\x20");
    POKE(rig, host_a, TABLE_CC, 12, "\x01\x02");
    POKE(rig, host_a, TABLE_CC, 2 * 132 + 6, "\x40\x01");
    rig_commit(rig, "qos");
    assert_query(rig, "SELECT count(*), min(in_port), sum(sl = vl) FROM sl2vl", "288|1|288");
    assert_query(rig, "SELECT count(*), length(data) FROM sl2vl_table", "1|8");
    assert_query(rig, "SELECT priority, idx, vl, weight FROM vlarb", "low|1|2|64 high|1|0|4");
    assert_query(rig,
                 "SELECT setting, value FROM cc_settings WHERE value > 0 AND "
                 "typeof(value) = 'integer' ORDER BY 1",
                 "PacketSize|32 Threshold|15 sl 1 CCTI_Timer|258 table entry 65|16385");

    POKE(rig, switch3, TABLE_SL2VL, 8 * 5, "\xf1");
    POKE(rig, host_a, TABLE_VLARB, 3, "\x20");
    POKE(rig, switch0, TABLE_CC, 68, "\x70");
    POKE(rig, host_a, TABLE_GUIDS, 8, "\x00\x02\xc9");
    subnet_edit_port(rig->live, host_b)->cc.timeouts = 4;
    subnet_edit_port(rig->live, host_b)->cc.unavailable = true;
    rig_commit(rig, "qos");
    assert_query(rig, "SELECT in_port, out_port, sl, vl FROM sl2vl WHERE sl <> vl", "5|3|0|15");
    assert_query(rig, "SELECT * FROM cc_ports WHERE timeouts", PORT_B "|4|1|");
    assert_last_change(rig,
                       "cc_ports port 1 timeouts: 0 -> 4; cc_ports port 1 unavailable: 0 -> 1; "
                       "cc_settings port 0 Threshold: 15 -> 7; "
                       "ports port 1 GUIDInfo 1: none -> 0x0002c90000000000; "
                       "sl2vl in port 5 out port 3: vls 0123456789abcdef -> vls f123456789abcdef; "
                       "vlarb port 1 low 1: vl 2 weight 64 -> vl 2 weight 32;");
}

static void a_member_that_lingers_is_hidden(void **state)
{
    struct rig *rig = *state;
    struct cow_key key = {0xff12401bffff0000, 0xffffffff};
    struct mcast_group *group = cow_new(sizeof(*group) + 2 * sizeof(group->members[0]), NULL);

    ib_put(group->mgid, IB_FIELD(0, 64), key.high);
    ib_put(group->mgid, IB_FIELD(64, 64), key.low);
    group->mlid = 0xc000;
    group->pkey = 0xffff;
    group->mtu = 4;
    group->rate = 3;
    group->members[group->n_members++] = (struct mcast_member){host_a, 0x21, .join_state = 1};
    group->members[group->n_members++] = (struct mcast_member){host_b, 0x31, .join_state = 9};
    cow_map_put(&rig->live->groups, key)->object = group;
    rig_commit(rig, "joins");
    group = cow_edit(&cow_map_put(&rig->live->groups, key)->object);
    group->members[0].join_state = 0;
    subnet_note(rig->live, NOTE_JOIN_REFUSED, host_a, RIG_START_AT_MS, "too slow");
    rig_commit(rig, "leave");
    assert_query(rig, "SELECT mgid, mlid, pkey, members, mtu, mbps FROM mcast_groups",
                 "ff12:401b:ffff::ffff:ffff|49152|65535|1|2048|10000");
    assert_query(rig, "SELECT * FROM mcast_members", "ff12:401b:ffff::ffff:ffff|" PORT_B "|9|0");
    assert_query(rig, "SELECT * FROM notes",
                 "join_refused|" HOST_A "|1|2027-01-15T08:00:00.000Z|too slow");
    assert_last_change(rig,
                       "mcast_members ff12:401b:ffff::ffff:ffff port " PORT_A
                       ": join_state 1 -> lingering; notes port 1 join_refused: none -> too slow;");
}

static void every_view_and_column_is_explained(void **state)
{
    struct rig *rig = *state;
    char *columns = xstrdup(rig_query(
        rig, "SELECT s.name, c.cid + 1, c.name FROM sqlite_schema s, pragma_table_info(s.name) c "
             "WHERE s.type = 'view' AND s.name NOT GLOB '*_edit' AND s.name NOT GLOB '*_diff' "
             "AND s.name NOT GLOB '*_lines' "
             "AND s.name NOT IN ('hardware_history', 'table_history', 'record_history') "
             "ORDER BY 1, 2"));

    assert_query(rig, "SELECT view, position, name FROM schema_help WHERE position ORDER BY 1, 2",
                 columns);
    assert_query(rig, "SELECT meaning FROM schema_help WHERE view = 'nodes' AND position < 2",
                 "The nodes in the fabric now. Node GUID.");
    free(columns);
}

static void the_views_work_in_a_stock_shell(void **state)
{
    struct rig *rig = rig_new(2);

    (void)state;
    rig_commit_edits(rig, 300);
    assert_true(rig_shell(rig, "sqlite3 -readonly db \"SELECT DISTINCT 'SELECT * FROM ' || view || "
                               "';' FROM schema_help\" | sqlite3 -bail -readonly db >/dev/null"));
    assert_query(rig, "SELECT DISTINCT object FROM history EXCEPT SELECT view FROM schema_help",
                 "");
    rig_free(rig);
}

#define fabric_test(test) cmocka_unit_test_setup_teardown(test, setup, rig_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        fabric_test(hardware_shows_while_it_is_there),
        fabric_test(fields_that_no_column_shows_are_in_history),
        fabric_test(forwarding_tables_are_opened_up),
        fabric_test(partitions_show_with_their_audit_trail),
        fabric_test(qos_and_congestion_tables_are_opened_up),
        fabric_test(a_member_that_lingers_is_hidden),
        rig_test(every_view_and_column_is_explained),
        cmocka_unit_test(the_views_work_in_a_stock_shell),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
