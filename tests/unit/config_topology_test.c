/* ibnetdiscover's and ibsim's topology files. */
#include "sqlsm/config/topology_file.h"
#include "support/config_test.h"

static const struct topology_file *parse(const char *text, char **error)
{
    const struct blob *blob = blob_new(text, strlen(text));
    const struct topology_file *file = topology_file_parse("f", blob, error);

    cow_release(blob);
    return file;
}

static const struct topology_file *parse_good(const char *text)
{
    char *error;
    const struct topology_file *file = parse(text, &error);

    assert_string_equal(error ? error : "", "");
    return file;
}

static void ibnetdiscovers_output_is_read_whole(void **state)
{
    const struct topology_file *file = parse_good(
        "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110\n"
        "# Initiated from node 00000000000000a0 port 00000000000000a2\n\n"
        "Chassis 1 (guid 0x1f)\nvendid=0x2c9\ndevid=0xd2f2\nsysimgguid=0x1f\t\t# Chassis 1\n"
        "switchguid=0x10(11)\n"
        "Switch\t65 \"S-0000000000000010\"\t\t# \"a \"b\" #1\" enhanced port 0 lid 73 lmc 1\n"
        "[3][ext 9]\t\"H-00000000000000A0\"[2](a2) \t\t# \"1xSDR lid 9\" lid 8 2xNDR s=4 w=2\n\n"
        "Non-Chassis Nodes\ncaguid=0xa0\nCa\t2 \"H-00000000000000a0\"\t\t# \"1xSDR lid 9\"\r\n"
        "[2](a2) \t\"S-0000000000000010\"[3][ext 9]\t\t# lid 8 lmc 2 \"a\" lid 73 2xNDR\r\n");
    const struct topology_file_node *leaf = &file->nodes[0], *host = &file->nodes[1];

    (void)state;
    assert_int_equal(file->n_nodes, 2);
    assert_int_equal(file->origin_port_guid, 0xa2);
    assert_string_equal(leaf->description, "a \"b\" #1");
    assert_true(leaf->type == IB_SWITCH && leaf->n_ports == 65 && leaf->enhanced_port0);
    assert_true(leaf->guid == 0x10 && leaf->system_guid == 0x1f && leaf->ports[0].guid == 0x11);
    assert_true(leaf->vendor_id == 0x2c9 && leaf->device_id == 0xd2f2);
    assert_true(leaf->ports[0].lid == 73 && leaf->ports[0].lmc == 1);
    assert_true(leaf->ports[3].peer == host && leaf->ports[3].peer_port == 2);
    assert_int_equal(leaf->ports[3].lanes, 2);
    assert_string_equal(leaf->ports[3].speed, "NDR");
    assert_true(host->type == IB_CA && host->guid == 0xa0 && host->device_id == 0);
    assert_null(host->ports[1].peer);
    assert_true(host->ports[2].guid == 0xa2 && host->ports[2].lid == 8 && host->ports[2].lmc == 2);
    cow_release(file);
}

static void ibsims_short_form_needs_a_cable_at_one_end_only(void **state)
{
    const struct topology_file *file =
        parse_good("switch 8 \"leaf\"\n [4] \"host\" [1] w=2 # 4xfdr10\nHCA 1 \"host\"\n");
    const struct topology_file_node *host = &file->nodes[1];

    (void)state;
    assert_string_equal(host->description, "host");
    assert_true(host->guid == 0 && host->ports[1].lid == 0);
    assert_true(host->ports[1].peer == &file->nodes[0] && host->ports[1].peer_port == 4);
    assert_string_equal(host->ports[1].speed, "FDR10");
    cow_release(file);
}

static void faults_are_refused_with_their_line(void **state)
{
    static const struct refusal refusals[] = {
        {"# nothing\n", "f: there is no Switch"},
        {"[1] \"a\"[1]", "f:1: a port comes before"},
        {"Switch 255 \"a\"", "f:1: the number of ports must be a number from 1 to 254"},
        {"Switch 2 a", "f:1: a node's name in double quotes"},
        {"Switch 2 \"a\"\n[3] \"a\"[1]", "f:2: the port must be a number from 1 to 2"},
        {"Switch 2 \"a\"\n[1] \"b\"[1]", "f:2: the file has no node \"b\""},
        {"Switch 2 \"a\"\n[1] \"a\"[3]", "f:2: \"a\" has no port 3"},
        {"Switch 2 \"a\"\n[1] \"a\"[1]", "f:2: the port is cabled to itself"},
        {"Switch 2 \"a\"\n[1] \"a\"[2] 4xQDR", "follows the far port"},
        {"Switch 3 \"a\"\n[1] \"a\"[2]\n[1] \"a\"[3]", "f:3: port 1 of \"a\" is on line 2 too"},
        {"Switch 3 \"a\"\n[1] \"a\"[2]\n[3] \"a\"[2]", "f:3: another line has \"a\"[2] cabled"},
        {"Ca 1 \"a\"\n\nCa 1 \"a\"", "f:3: \"a\" is on line 1 too"},
        {"caguid=5\nCa 1 \"a\"\ncaguid=5\nCa 1 \"b\"", "f:4: GUID 0x0000000000000005 is on line 2"},
        {"Ca 1 \"a\"\n[1](5) \"b\"[1]\nCa 1 \"b\"\n[1] \"a\"[1](6)", "f:4: the port GUID is 0x"},
        {"caguid=0xfg", "f:1: the node GUID must be a hexadecimal number"},
        {"include \"more\"", "f:1: 'include \"more\"' is no node"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        char *error;

        assert_null(parse(refusals[i].text, &error));
        assert_contains(error, refusals[i].error);
        free(error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ibnetdiscovers_output_is_read_whole),
        cmocka_unit_test(ibsims_short_form_needs_a_cable_at_one_end_only),
        cmocka_unit_test(faults_are_refused_with_their_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
