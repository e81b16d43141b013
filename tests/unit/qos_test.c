#include "sqlsm/mgr/qos.h"
#include "support/planning.h"

#include <string.h>

#define PLAIN "qos TRUE\n"
#define OPTIMIZED PLAIN "use_optimized_slvl TRUE\n"

static struct subnet *subnet;
static uint32_t modifiers[4]; /* Of the first SL2VL Sets of the last plan. */

static int set_up(void **state)
{
    (void)state;
    subnet = subnet_new();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cow_release(subnet);
    return 0;
}

static node_id add_switch(unsigned n_ports, bool enhanced)
{
    struct node *node = subnet_edit_node(subnet, planning_add_node(subnet, IB_SWITCH, n_ports));

    ib_put(node->switch_info, SI_OPTIMIZED_SL2VL, 1);
    ib_put(node->switch_info, SI_ENHANCED_PORT0, enhanced);
    return node->id;
}

static void set_field(node_id id, unsigned port, ib_field field, unsigned value)
{
    ib_put(subnet_edit_port(subnet, (struct port_ref){id, port})->info, field, value);
}

static size_t program(const char *options, node_id id, enum table_kind counted)
{
    const struct config *config = planning_config(options, NULL);
    const struct node *node = subnet_node(subnet, id);
    struct outbox out = {0};
    size_t n = 0;

    qos_plan(config, node, &out);
    for_each_item (write, &out.writes)
        if (write->kind == TABLE_SL2VL && n < COUNT_OF(modifiers))
            modifiers[n++] =
                table_descriptors[TABLE_SL2VL].modifier(node, write->port, write->block) |
                write->wildcard << 16;
    cow_release(config);
    return planning_confirm(subnet, &out, counted);
}

static const struct table *table_of(node_id id, unsigned port, enum table_kind kind)
{
    return subnet_node(subnet, id)->ports[port].tables[kind];
}

/* A hexadecimal digit for each SL, or all ones if the pair is not certain. */
static uint64_t map_of(node_id id, unsigned input, unsigned output)
{
    const struct table *table = table_of(id, output, TABLE_SL2VL);

    return table_certain(table, input) ? ib_get(table_block(table, input), IB_FIELD(0, 64))
                                       : UINT64_MAX;
}

static void nothing_is_sent_with_qos_off(void **state)
{
    (void)state;
    assert_int_equal(program(NULL, add_switch(4, true), TABLE_SL2VL), 0);
}

static void vls_fold_into_the_operational_range_but_15_still_drops(void **state)
{
    (void)state;
    node_id id = planning_add_node(subnet, IB_CA, 1);

    set_field(id, 1, PI_OPERATIONAL_VLS, 3);
    program(PLAIN "qos_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", id, TABLE_SL2VL);
    assert_int_equal(map_of(id, 0, 1), 0x012301230123012f);
    program(PLAIN "qos_max_vls 3", id, TABLE_SL2VL);
    assert_int_equal(map_of(id, 0, 1), 0x0120120120120121);
}

static void each_kind_of_port_has_its_own_options(void **state)
{
    (void)state;
    const char *options = PLAIN "qos_ca_max_vls 1\nqos_rtr_max_vls 2\nqos_sw0_max_vls 4\n";
    node_id adapter = planning_add_node(subnet, IB_CA, 1), sw = add_switch(2, true);
    node_id router = planning_add_node(subnet, IB_ROUTER, 1);

    for (node_id id = 1; id <= router; id++)
        program(options, id, TABLE_SL2VL);
    assert_int_equal(map_of(adapter, 0, 1), 0);
    assert_int_equal(map_of(router, 0, 1), 0x0101010101010101);
    assert_int_equal(map_of(sw, 2, 0), 0x0123012301230123);
    assert_int_equal(map_of(sw, 0, 2), 0x0123456701234567);
}

static void arbitration_follows_the_capacities(void **state)
{
    (void)state;
    const char *options = PLAIN "qos_vlarb_low 1:8,9:16,2:32\nqos_vlarb_high 0:64";
    node_id id = planning_add_node(subnet, IB_CA, 3);

    set_field(id, 1, PI_VLARB_LOW_CAP, 2);
    set_field(id, 2, PI_VLARB_LOW_CAP, 33);
    set_field(id, 2, PI_VLARB_HIGH_CAP, 64);
    set_field(id, 3, PI_VLARB_LOW_CAP, 8);
    set_field(id, 3, PI_VL_CAP, 1);
    assert_int_equal(program(options, id, TABLE_VLARB), 1 + 4);
    assert_memory_equal(table_block(table_of(id, 1, TABLE_VLARB), 0), "\1\x08\1\x10\0\0", 6);
    assert_memory_equal(table_block(table_of(id, 2, TABLE_VLARB), 2), "\0\x40\0\0", 4);
    assert_int_equal(program(options, id, TABLE_VLARB), 0);
}

static void a_device_without_sl_mapping_is_skipped(void **state)
{
    (void)state;
    node_id id = add_switch(4, true);

    set_field(id, 0, PI_CAP_MASK, 0);
    assert_int_equal(program(PLAIN, id, TABLE_SL2VL) + program(OPTIMIZED, id, TABLE_SL2VL), 0);
}

static void one_set_programs_a_switch_whose_ports_then_share_one_table(void **state)
{
    (void)state;
    node_id id = add_switch(36, false);

    assert_int_equal(program(OPTIMIZED, id, TABLE_SL2VL), 1);
    assert_int_equal(modifiers[0], 0x30000);
    assert_int_equal(map_of(id, 36, 1), 0x0123456701234567);
    assert_int_equal(map_of(id, 0, 1), UINT64_MAX);
    assert_null(table_of(id, 0, TABLE_SL2VL));
    assert_ptr_equal(table_of(id, 1, TABLE_SL2VL), table_of(id, 36, TABLE_SL2VL));
    assert_int_equal(program(OPTIMIZED, id, TABLE_SL2VL), 0);
}

static void outputs_that_need_another_table_follow_with_one_set_each(void **state)
{
    (void)state;
    node_id id = add_switch(8, true);

    set_field(id, 1, PI_OPERATIONAL_VLS, 2);
    assert_int_equal(program(OPTIMIZED "qos_sw0_max_vls 1", id, TABLE_SL2VL), 3);
    assert_memory_equal(modifiers, ((uint32_t[]){0x30000, 0x20000, 0x20001}), 3 * sizeof(uint32_t));
    set_field(id, 5, PI_OPERATIONAL_VLS, 1);
    assert_int_equal(program(OPTIMIZED "qos_sw0_max_vls 1", id, TABLE_SL2VL), 1);
    assert_int_equal(modifiers[0], 0x20005);
}

static void a_port_that_goes_down_costs_no_set(void **state)
{
    (void)state;
    node_id id = add_switch(4, false);

    set_field(id, 2, PI_OPERATIONAL_VLS, 2);
    program(PLAIN, id, TABLE_SL2VL);
    set_field(id, 2, PI_STATE, IB_DOWN);
    set_field(id, 2, PI_OPERATIONAL_VLS, 1);
    assert_int_equal(program(PLAIN, id, TABLE_SL2VL) + program(OPTIMIZED, id, TABLE_SL2VL), 0);
}

static void either_wildcard_alone_covers_its_row_or_column(void **state)
{
    (void)state;
    struct write write = {.node = add_switch(3, false), .data = (const uint8_t[8]){0}};

    write.wildcard = WRITE_ALL_OUTPUTS;
    write.block = 2;
    qos_apply_sl2vl(subnet, &write, BLOCK_KNOWN);
    write.wildcard = WRITE_ALL_INPUTS;
    write.port = 3;
    qos_apply_sl2vl(subnet, &write, BLOCK_KNOWN);
    for (unsigned input = 0; input <= 3; input++)
        for (unsigned output = 0; output <= 3; output++)
            assert_int_equal(map_of(1, input, output) == 0,
                             input && output && (input == 2 || output == 3));
    write.wildcard = WRITE_ALL_INPUTS | WRITE_ALL_OUTPUTS;
    qos_apply_sl2vl(subnet, &write, BLOCK_DIRTY);
    assert_int_equal(table_flags(table_of(1, 1, TABLE_SL2VL), 2), BLOCK_KNOWN | BLOCK_DIRTY);
    assert_int_equal(table_flags(table_of(1, 1, TABLE_SL2VL), 1), 0);
}

static void wildcards_reach_the_same_tables_as_pairs_in_no_more_sets(void **state)
{
    (void)state;
    uint64_t random = 1;

    for (int round = 0; round < 40; round++) {
        unsigned n_ports = 1 + random_below(&random, 9), first = random_below(&random, 2);
        node_id fast = add_switch(n_ports, first == 0), slow = add_switch(n_ports, first == 0);

        subnet_edit_node(subnet, slow)->refuses_sl2vl_wildcard = true;
        for (int step = 0; step < 4; step++) {
            for (unsigned n = random_below(&random, 2 * n_ports); n > 0; n--) {
                unsigned port = random_below(&random, n_ports + 1);
                unsigned code = 1 + random_below(&random, 4);

                set_field(fast, port, PI_OPERATIONAL_VLS, code);
                set_field(slow, port, PI_OPERATIONAL_VLS, code);
            }
            size_t by_pairs = program(OPTIMIZED, slow, TABLE_SL2VL);

            assert_in_range(program(OPTIMIZED, fast, TABLE_SL2VL), 0, MIN(by_pairs, n_ports + 1));
            assert_int_equal(program(OPTIMIZED, fast, TABLE_SL2VL), 0);
            for (unsigned input = first; input <= n_ports; input++)
                for (unsigned output = first; output <= n_ports; output++)
                    assert_int_equal(map_of(fast, input, output), map_of(slow, input, output));
        }
    }
}

#define test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(nothing_is_sent_with_qos_off),
        test(vls_fold_into_the_operational_range_but_15_still_drops),
        test(each_kind_of_port_has_its_own_options),
        test(arbitration_follows_the_capacities),
        test(a_device_without_sl_mapping_is_skipped),
        test(one_set_programs_a_switch_whose_ports_then_share_one_table),
        test(outputs_that_need_another_table_follow_with_one_set_each),
        test(a_port_that_goes_down_costs_no_set),
        test(either_wildcard_alone_covers_its_row_or_column),
        test(wildcards_reach_the_same_tables_as_pairs_in_no_more_sets),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
