#include "sqlsm/base/text.h"
#include "sqlsm/config/guid2lid.h"
#include "support/config_test.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { FOUND_SIZE = 512 };

static void the_drain_file_names_hardware_by_guid_or_name(void **state)
{
    const struct config *config = load_with_file(
        "drain_file f",
        "cable 0x2c9/24 new optic # Friday\n SWITCH\tspine7\n"
        "cable \"MF0;leaf #3:SX6036/U1\"/08  \"ticket #12\"\n"
        "switch MF0;core:CS7500/S01/U1 fan\x1b\nretire \"rack/7\"\nretire leaf3/2\n");
    char found[FOUND_SIZE] = "";

    (void)state;
    for (size_t i = 0; i < config->drain->n; i++) {
        const struct drain_entry *entry = &config->drain->entries[i];

        text_append(found, sizeof(found), "%d|%" PRIx64 "|%s|%u|%s\n", entry->kind, entry->guid,
                    entry->name ? entry->name : "", entry->port, entry->reason);
    }
    assert_string_equal(found,
                        "0|2c9||24|new optic\n1|0|spine7|0|\n"
                        "0|0|MF0;leaf #3:SX6036/U1|8|ticket #12\n"
                        "1|0|MF0;core:CS7500/S01/U1|0|fan\\x1b\n2|0|rack/7|0|\n3|0|leaf3|2|\n");
    cow_release(config);
}

static void a_bad_drain_line_is_refused(void **state)
{
    static const struct refusal refusals[] = {
        {"\ncable leaf3 24", "f:2: a line is `cable NODE/PORT`"},
        {"switch leaf3/24", "a line is"},
        {"drain leaf3", "a line is"},
        {"switch", "needs a GUID or a name"},
        {"cable leaf3/255", "1 to 254"},
        {"cable leaf3/0", "bad port '0'"},
        {"switch \"leaf 3", "write a name with spaces"},
        {"retire 0xg", "bad GUID"},
    };

    (void)state;
    assert_refusals("drain_file f", DOCUMENT_DRAIN, refusals, COUNT_OF(refusals));
}

static void a_guid_list_keeps_its_order_and_drops_repeats(void **state)
{
    const struct config *config =
        load_with_file("guid_routing_order_file f", "0x9 spine\r\n\n# c\n 0X3\n0x9\n7");

    (void)state;
    assert_int_equal(config->routing_order.n, 3);
    assert_memory_equal(config->routing_order.guids, ((uint64_t[]){9, 3, 7}), 24);
    cow_release(config);
}

static void the_node_name_map_gives_printable_names(void **state)
{
    const struct config *config = load_with_file(
        "node_name_map_name f", "0x9 \"leaf #9\" # c\n0x3\tspine 3\n0x9 \"again\"\n0x4 \"a\x07\"");

    (void)state;
    assert_string_equal(node_names_find(config->node_names, 9), "leaf #9");
    assert_string_equal(node_names_find(config->node_names, 3), "spine 3");
    assert_string_equal(node_names_find(config->node_names, 4), "a\\x07");
    assert_null(node_names_find(config->node_names, 5));
    cow_release(config);
}

#define HEADING "Unicast lids [0-3] of switch Lid 2 guid 0x0000000000000009 ('leaf guid 1'):\n"

static void lft_dumps_are_read_in_both_forms(void **state)
{
    const struct config *config = load_with_file(
        "lfts_file f", HEADING "0x0001 010 # Channel Adapter portguid 0x00000000000000a1: 'n1'\n"
                               "0x0002 000\n0x0003 UNREACHABLE\n3 lids dumped\n"
                               "Unicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 guid "
                               "0x0000000000000004 (spine):\n  Lid  Out   Destination\n"
                               "       Port     Info \n0x001f 008 : (Switch portguid 0x9: 'leaf')\n"
                               "1 valid lids dumped \n\n*** WARNING ***: this command has been "
                               "replaced by dump_fts\n\n\n");
    const struct lft_dump_switch *leaf = lft_dump_find(config->lft_dump, 9);
    const struct lft_dump_switch *spine = lft_dump_find(config->lft_dump, 4);

    (void)state;
    assert_int_equal(leaf->n_routes, 2);
    assert_int_equal(leaf->routes[0].port, 10);
    assert_int_equal(leaf->routes[0].port_guid, 0xa1);
    assert_int_equal(leaf->routes[1].port_guid, 0);
    assert_int_equal(spine->routes[0].lid, 0x1f);
    assert_int_equal(spine->routes[0].port, 8);
    assert_null(lft_dump_find(config->lft_dump, 5));
    cow_release(config);
}

static void a_bad_lft_dump_is_refused(void **state)
{
    static const struct refusal refusals[] = {
        {"0x0001 001", "f:1: a route comes before"},
        {HEADING "0xc000 001", "f:2: a route is a LID"},
        {HEADING "0x0001 256", "a route is a LID"},
        {HEADING "0x0001", "a route is a LID"},
        {HEADING HEADING, "has two tables"},
        {"Unicast lids of nothing", "no switch GUID"},
        {"lmc 0", "neither"},
    };

    (void)state;
    assert_refusals("lfts_file f", DOCUMENT_LFT_DUMP, refusals, COUNT_OF(refusals));
}

static void note_lid(void *found, uint64_t guid, unsigned lid)
{
    text_append(found, FOUND_SIZE, "%" PRIx64 "=%u ", guid, lid);
}

static void guid2lid_is_found_where_opensm_keeps_it(void **state)
{
    char folder[] = "/tmp/sqlsm-cache-XXXXXX", found[FOUND_SIZE] = "";
    char *path = xasprintf("%s/guid2lid", mkdtemp(folder));
    const struct config *config = load_with_file("", "");

    (void)state;
    setenv("OSM_CACHE_DIR", folder, true);
    assert_int_equal(guid2lid_read(config, note_lid, found), 0);
    assert_string_equal(config_files_log(), "");
    FILE *file = fopen(path, "w");

    fputs("0x00000000000000a1 0x0010 0x0013\n\n0xa2 0xc000 0xc000\n\n0xa3 0x0002 0x0002\n", file);
    fclose(file);
    assert_int_equal(guid2lid_read(config, note_lid, found), 2);
    assert_string_equal(found, "a1=16 a3=2 ");
    assert_contains(config_files_log(), "guid2lid:3: the line is not");
    unlink(path);
    rmdir(folder);
    free(path);
    cow_release(config);
}

static void a_bad_line_of_labels_or_hints_is_skipped_with_a_warning(void **state)
{
    const struct config *config = load_with_file("root_guid_file f", "0x9\nspine1\n0x3");

    (void)state;
    assert_contains(config_files_log(), "f:2: bad GUID 'spine1'");
    assert_true(config_check(config));
    assert_int_equal(config->root_guids.n, 2);
    cow_release(config);
    config = load_with_file("node_name_map_name f", "TBD \"on order\"\n0x9\n0x3 \"spine\"");
    assert_contains(config_files_log(), "f:1: bad GUID 'TBD'");
    assert_contains(config_files_log(), "f:2: the GUID has no name");
    assert_true(config_check(config));
    assert_int_equal(config->node_names->n, 1);
    assert_string_equal(node_names_find(config->node_names, 3), "spine");
    cow_release(config);
}

static void curly_quotes_are_quotes(void **state)
{
    static const char *const names[] = {"leaf #1", "leaf 2", "leaf 3",        "Jo’s leaf",
                                        "leaf 5",  "leaf 6", "the “old” one", "Jo’s"};
    const struct config *config =
        load_with_file("node_name_map_name f",
                       "1 “leaf #1” # c\n2 „leaf 2“\n3 \"leaf 3”\n4 ‘Jo’s leaf’\n5 “leaf 5\"\n"
                       "6 'leaf 6'\n7 \"the “old” one\"\n8 Jo’s");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(node_names_find(config->node_names, i + 1), names[i]);
    cow_release(config);
    config = load_with_file("drain_file f", "cable “leaf 1”/7 why\ncable 'leaf 2'/8");
    assert_string_equal(config->drain->entries[0].name, "leaf 1");
    assert_int_equal(config->drain->entries[0].port, 7);
    assert_string_equal(config->drain->entries[1].name, "leaf 2");
    cow_release(config);
}

static void a_guid_may_be_pasted_from_any_tool(void **state)
{
    const struct config *config = load_with_file(
        "root_guid_file f", "0X0002C90300A1B2C3\n0002:c903:00a1:b2c4\n0002000300010005");

    (void)state;
    assert_memory_equal(config->root_guids.guids,
                        ((uint64_t[]){0x2c90300a1b2c3, 0x2c90300a1b2c4, 0x2000300010005}), 24);
    cow_release(config);
    config = load_with_file("drain_file f", "cable S-0002C90300A1B2C3/4\nswitch S-1");
    assert_int_equal(config->drain->entries[0].guid, 0x2c90300a1b2c3);
    assert_int_equal(config->drain->entries[0].port, 4);
    assert_string_equal(config->drain->entries[1].name, "S-1");
    cow_release(config);
}

static void a_no_break_space_is_one_space(void **state)
{
    const struct config *config =
        load_with_file("drain_file f", "retire\u00a0\"node17\u00a0HCA-1\"");

    (void)state;
    assert_string_equal(config->drain->entries[0].name, "node17 HCA-1");
    cow_release(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_drain_file_names_hardware_by_guid_or_name),
        cmocka_unit_test(a_bad_drain_line_is_refused),
        cmocka_unit_test(a_guid_list_keeps_its_order_and_drops_repeats),
        cmocka_unit_test(the_node_name_map_gives_printable_names),
        cmocka_unit_test(lft_dumps_are_read_in_both_forms),
        cmocka_unit_test(a_bad_lft_dump_is_refused),
        cmocka_unit_test(guid2lid_is_found_where_opensm_keeps_it),
        cmocka_unit_test(a_bad_line_of_labels_or_hints_is_skipped_with_a_warning),
        cmocka_unit_test(curly_quotes_are_quotes),
        cmocka_unit_test(a_guid_may_be_pasted_from_any_tool),
        cmocka_unit_test(a_no_break_space_is_one_space),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
